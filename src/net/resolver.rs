//! Looking names up, and keeping a request that must stay on the open internet there.

use crate::base::lock;
use std::io;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use ureq::Error;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

/// ureq looks a name up for every request, even on a kept connection. This does it once a minute.
#[derive(Debug)]
pub struct CachingResolver {
    /// Judged here, since these are the very addresses that are connected to.
    public_only: bool,
    last: Mutex<Option<(Uri, Instant, ResolvedSocketAddrs)>>,
}

impl CachingResolver {
    pub fn new(public_only: bool) -> Self {
        Self { public_only, last: Mutex::default() }
    }
}

impl Resolver for CachingResolver {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        if let Some((known, at, addresses)) = &*lock(&self.last)
            && known == uri
            && at.elapsed() < Duration::from_secs(60)
        {
            return Ok(addresses.clone());
        }
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        if self.public_only {
            addresses.iter().try_for_each(|address| refuse_private(address.ip()))?;
        }
        *lock(&self.last) = Some((uri.clone(), Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}

/// A proxy looks names up for itself. A name that is unknown here is left to it.
pub fn refuse_private_name(uri: &Uri) -> io::Result<()> {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let addresses = std::net::ToSocketAddrs::to_socket_addrs(&(host, 0));
    addresses.into_iter().flatten().try_for_each(|address| refuse_private(address.ip()))
}

fn refuse_private(address: IpAddr) -> io::Result<()> {
    if is_public(address) {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "{address} is a private address, which only the user's setting web_allow_private opens"
    )))
}

/// Whether an address is on the open internet, and so not this machine, its network or its host.
pub fn is_public(address: IpAddr) -> bool {
    let v4 = |high: u16, low: u16| {
        is_public(IpAddr::from((u32::from(high) << 16 | u32::from(low)).to_be_bytes()))
    };
    match address {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [168, 63, 129, 16]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0 | 2, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside.
            [0, 0, 0, 0, 0, 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => v4(high, low),
            [0x2001, 0..0x200 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}
