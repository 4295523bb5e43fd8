//! Looks up host names, and refuses private addresses for requests that must stay public.

use crate::base::lock;
use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use ureq::Error;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

/// Caches a lookup for a minute. ureq would repeat it for each request, even on a kept connection.
#[derive(Debug)]
pub struct CachingResolver {
    /// Private addresses are refused here, since these are the very addresses that ureq connects
    /// to.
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
            for address in &addresses {
                refuse_private(address.ip())?;
            }
        }
        *lock(&self.last) = Some((uri.clone(), Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}

/// Refuses a private host before a proxy is asked for it. An unknown name is left to the proxy.
pub fn refuse_private_name(uri: &Uri) -> io::Result<()> {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    for address in (host, 0).to_socket_addrs().unwrap_or_default() {
        refuse_private(address.ip())?;
    }
    Ok(())
}

fn refuse_private(address: IpAddr) -> io::Result<()> {
    if is_public(address) {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "{address} is a private address, which only the user's setting web_allow_private opens"
    )))
}

/// Says whether an address is on the open internet, and so not this machine, its network or its host.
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
