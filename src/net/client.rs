//! The one HTTP client: a kept-alive connection to one origin, under the system's host policy and
//! the user's proxy. Every wait has a time limit and ends on cancel. It follows no redirect and
//! adds no credential.

use super::connection::{BUFFER_BYTES, Dialer, Watchdog};
use super::resolver::{CachingResolver, refuse_private_name};
use super::tls::Tls;
use crate::base::cancel::{Abandoned, Cancel, Cancelled, Registration};
use crate::base::{VERSION, lock};
use crate::config::provider::TlsFiles;
use crate::config::system::{SystemPolicy, permit_host};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use ureq::config::Config;
use ureq::http::{self, HeaderMap, Uri};
use ureq::{Agent, BodyReader, Error, Proxy, ProxyProtocol};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// This is below the time after which NATs commonly forget a connection without a word.
const KEEP_ALIVE: Duration = Duration::from_secs(180);
/// The connection is kept if a body that is no longer wanted ends within this time.
const END_OF_BODY: Duration = Duration::from_millis(250);

pub struct Options<'a> {
    pub policies: &'a [SystemPolicy],
    pub tls: &'a TlsFiles,
    /// The server may stay silent for this long.
    pub idle_timeout: Duration,
    /// Refuses an address that is not on the open internet.
    pub public_only: bool,
    /// The user's proxy is not for this server.
    pub is_direct: bool,
}

/// Requests may overlap. Each then has a connection of its own, and one is kept.
pub struct Net {
    origin: Uri,
    config: Config,
    tls: Option<Tls>,
    public_only: bool,
    /// Shutting an agent down is final, so each cancel is followed by a new one.
    idle: Mutex<Option<(Agent, Arc<Watchdog>)>>,
}

#[derive(Default)]
pub struct Request<'a> {
    pub method: &'a str,
    /// The URL must be at the client's origin.
    pub url: &'a str,
    /// Each of these headers is sent unless `headers` has one of the same name.
    pub usual: &'a [(&'a str, &'a str)],
    pub headers: &'a [(String, String)],
    pub body: Option<Arc<Vec<u8>>>,
    /// The timeout covers the whole exchange, the body included.
    pub timeout: Option<Duration>,
    /// The response may go this long without a call of [`Response::note_progress`].
    pub patience: Option<Duration>,
}

/// A response that is dropped before the end of its body closes the connection.
pub struct Response<'a> {
    pub status: u16,
    headers: HeaderMap,
    body: Option<BodyReader<'static>>,
    buffer: Vec<u8>,
    lease: Lease<'a>,
}

/// An agent in use. It goes back to its client only if the exchange ended cleanly.
struct Lease<'a> {
    net: &'a Net,
    agent: Agent,
    watchdog: Arc<Watchdog>,
    reusable: bool,
    cancel: &'a Cancel,
    close_on_cancel: Option<Registration<'a>>,
}

#[derive(Debug)]
pub enum Fault {
    Cancelled,
    /// `host` also names the proxy, if there is one.
    Failed {
        host: String,
        error: Error,
    },
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, url: &'a str) -> Self {
        Self { method, url, ..Self::default() }
    }
}

/// Returns the proxy for an address, once the system's policy has allowed both.
pub fn permitted_proxy(policies: &[SystemPolicy], address: &Uri) -> Result<Option<Proxy>, String> {
    let proxy = super::proxy::choose(address)?;
    permit_host(policies, address)?;
    proxy.iter().try_for_each(|proxy| permit_host(policies, proxy.uri()))?;
    Ok(proxy)
}

impl Net {
    /// Makes a client for the origin of `url`. It reads the certificates, and opens no connection yet.
    pub fn new(url: &str, options: &Options) -> Result<Self, String> {
        let &Options { policies, tls, idle_timeout, public_only, is_direct } = options;
        let origin: Uri = url.parse().map_err(|error| format!("bad URL: {error}"))?;
        permit_host(policies, &origin)?;
        let proxy = if is_direct { None } else { permitted_proxy(policies, &origin)? };
        let uses_tls = origin.scheme_str() == Some("https")
            || proxy.as_ref().is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Https);
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy)
            .user_agent(format!("treadle/{VERSION}"))
            .timeout_connect(Some(CONNECT_TIMEOUT.min(idle_timeout)))
            .timeout_per_read(Some(idle_timeout))
            .timeout_per_write(Some(idle_timeout))
            .max_idle_age(KEEP_ALIVE);
        let tls = if uses_tls { Some(Tls::new(tls)?) } else { None };
        Ok(Self { origin, config: config.build(), tls, public_only, idle: Mutex::default() })
    }

    /// Returns once the headers are in, whatever the status.
    pub fn send<'a>(&'a self, request: Request, cancel: &'a Cancel) -> Result<Response<'a>, Fault> {
        let head = self.head(&request).map_err(|error| self.fault(error))?;
        let lease = self.lease(cancel);
        lease.watchdog.set(request.patience);
        let agent = lease.agent.clone();
        let body = request.body;
        let head = agent.configure_request(head).timeout_global(request.timeout).build();
        let proxy_resolves = self.public_only && self.config.proxy().is_some();
        let send = move || {
            if proxy_resolves {
                refuse_private_name(head.uri())?;
            }
            match &body {
                Some(body) => agent.run(head.map(|()| body.as_slice())),
                None => agent.run(head),
            }
        };
        let (head, body) = match cancel.detached(None, send) {
            Ok(sent) => sent.map_err(|error| lease.fault(error))?.into_parts(),
            Err(Abandoned::Failed(cause)) => return Err(self.fault(io::Error::other(cause).into())),
            Err(Abandoned::Cancelled | Abandoned::TimedOut) => return Err(Fault::Cancelled),
        };
        let status = head.status.as_u16();
        let body = Some(body.into_reader());
        Ok(Response { status, headers: head.headers, body, buffer: vec![0; BUFFER_BYTES], lease })
    }

    fn head(&self, request: &Request) -> Result<http::Request<()>, Error> {
        let own = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let usual = request.usual.iter().copied();
        let usual =
            usual.filter(|(name, _)| !own.clone().any(|it| it.0.eq_ignore_ascii_case(name)));
        let mut head = http::Request::builder().method(request.method).uri(request.url);
        if let Some(proxy) = self.relay()
            && let Some(user) = proxy.username()
        {
            let login = format!("{user}:{}", proxy.password().unwrap_or_default());
            let value = format!("Basic {}", BASE64_STANDARD.encode(login));
            head = head.header("proxy-authorization", value.as_str());
        }
        let head =
            usual.chain(own.clone()).fold(head, |head, it| head.header(it.0, it.1)).body(())?;
        // The policy and the proxy were settled for one origin.
        let asked = head.uri();
        let own = &self.origin;
        if (asked.scheme(), asked.authority()) != (own.scheme(), own.authority()) {
            return Err(Error::BadUri("it leads to another server".into()));
        }
        Ok(head)
    }

    /// Returns the proxy that reads each request, and may answer in the server's place.
    pub fn relay(&self) -> Option<&Proxy> {
        self.config.proxy().filter(|_| self.origin.scheme_str() == Some("http"))
    }

    fn lease<'a>(&'a self, cancel: &'a Cancel) -> Lease<'a> {
        let (agent, watchdog) = lock(&self.idle).take().unwrap_or_else(|| {
            // With a proxy, the only name that is looked up is the proxy's.
            let public_only = self.public_only && self.config.proxy().is_none();
            let resolver = CachingResolver::new(public_only);
            let watchdog = Arc::<Watchdog>::default();
            let dialer = Dialer { tls: self.tls.clone(), watchdog: watchdog.clone() };
            (Agent::with_parts(self.config.clone(), dialer, resolver), watchdog)
        });
        let closer = agent.clone();
        let close_on_cancel = Some(cancel.on_cancel(move || closer.shutdown()));
        Lease { net: self, agent, watchdog, reusable: false, cancel, close_on_cancel }
    }

    pub fn fault(&self, error: Error) -> Fault {
        let mut host = self.origin.authority().map(ToString::to_string).unwrap_or_default();
        if let Some(proxy) = self.config.proxy() {
            host += &format!(" (through the proxy {}:{})", proxy.host(), proxy.port());
        }
        Fault::Failed { host, error }
    }
}

impl Response<'_> {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    pub fn note_progress(&self) {
        self.lease.watchdog.note_progress();
    }

    /// Returns the next bytes of the body as soon as there are any, and none at the end.
    pub fn piece(&mut self) -> Result<&[u8], Fault> {
        let Some(body) = &mut self.body else { return Ok(&[]) };
        let count = loop {
            match body.read(&mut self.buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => break read.map_err(|error| self.lease.fault(error.into()))?,
            }
        };
        // A cancelled socket can read as a clean end.
        self.lease.cancel.check()?;
        if count == 0 {
            self.body = None;
            self.lease.reusable = true;
        }
        Ok(&self.buffer[..count])
    }

    /// Reads until `bytes` holds `limit`, and says whether that was the whole body.
    pub fn read_into(&mut self, bytes: &mut Vec<u8>, limit: usize) -> Result<bool, Fault> {
        while bytes.len() <= limit {
            match self.piece()? {
                [] => return Ok(true),
                piece => bytes.extend_from_slice(piece),
            }
        }
        bytes.truncate(limit);
        Ok(false)
    }

    /// Discards the rest of the body if it comes at once, which keeps the connection.
    pub fn finish(mut self) {
        if let Some(mut body) = self.body.take() {
            let drain = move || io::copy(&mut body, &mut io::sink()).is_ok();
            let drained = self.lease.cancel.detached(Some(END_OF_BODY), drain);
            self.lease.reusable = drained.unwrap_or(false);
        }
    }
}

impl Lease<'_> {
    fn fault(&self, error: Error) -> Fault {
        self.cancel.check().map_or(Fault::Cancelled, |()| self.net.fault(error))
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.close_on_cancel = None;
        if self.reusable && self.cancel.check().is_ok() {
            *lock(&self.net.idle) = Some((self.agent.clone(), self.watchdog.clone()));
        } else {
            self.agent.clone().shutdown();
        }
    }
}

impl From<Cancelled> for Fault {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<Fault> for String {
    fn from(fault: Fault) -> Self {
        let Fault::Failed { host, error } = fault else { return Cancelled.into() };
        match error {
            Error::Timeout(_) => format!("{host} did not answer in time"),
            Error::Io(error) => format!("the connection to {host} failed: {error}"),
            other => format!("the request to {host} failed: {other}"),
        }
    }
}
