//! Makes the connections that ureq speaks HTTP on. Its own have no TCP keep-alive, no deadline that
//! a drip of bytes cannot push back, and no way through a proxy but a tunnel.

use super::tls::Tls;
use crate::base::lock;
use crate::sys::socket::keep_alive;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use ureq::http::Uri;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, LazyBuffers, NextTimeout,
    ShutdownHandle, Transport,
};
use ureq::{Error, Timeout};

pub const BUFFER_BYTES: usize = 32 << 10;
/// A connection that has been quiet for this many seconds is probed.
const PROBE_AFTER: i32 = 60;

/// Ends an exchange that makes no progress, however many bytes arrive.
#[derive(Default)]
pub struct Watchdog(Mutex<Option<(Duration, Instant)>>);

pub struct Dialer {
    pub tls: Option<Tls>,
    pub watchdog: Arc<Watchdog>,
}

struct Tcp {
    stream: Arc<TcpStream>,
    buffers: LazyBuffers,
    watchdog: Arc<Watchdog>,
}

/// A connection to a proxy that relays plain HTTP, and so needs each request's whole URL.
#[derive(Debug)]
struct Relayed {
    to_proxy: Box<dyn Transport>,
    origin: String,
    /// The next bytes to go out open a request.
    is_at_start: bool,
}

impl Watchdog {
    pub fn set(&self, patience: Option<Duration>) {
        *lock(&self.0) = patience.map(|patience| (patience, Instant::now()));
    }

    pub fn note_progress(&self) {
        if let Some((_, since)) = &mut *lock(&self.0) {
            *since = Instant::now();
        }
    }

    fn time_left(&self) -> Option<Duration> {
        lock(&self.0).map(|(patience, since)| patience.saturating_sub(since.elapsed()))
    }
}

impl Connector for Dialer {
    type Out = Box<dyn Transport>;

    fn connect(&self, to: &ConnectionDetails, _: Option<()>) -> Result<Option<Self::Out>, Error> {
        let connection = match to.config.proxy() {
            None => self.secure(self.dial(&to.addrs, to)?, to.uri, to)?,
            Some(_) if to.needs_tls() => {
                // This comes back here for the connection to the proxy.
                let tunnel = ConnectProxyConnector::default().connect(to, None::<()>)?;
                self.secure(Box::new(tunnel.ok_or(Error::ConnectionFailed)?), to.uri, to)?
            }
            Some(proxy) => {
                let addresses = to.resolver.resolve(proxy.uri(), to.config, to.timeout)?;
                let to_proxy = self.secure(self.dial(&addresses, to)?, proxy.uri(), to)?;
                let host = to.uri.authority().ok_or(Error::HostNotFound)?;
                Box::new(Relayed { to_proxy, origin: format!("http://{host}"), is_at_start: true })
            }
        };
        Ok(Some(connection))
    }
}

impl Dialer {
    /// Connects to the first address that answers. Each but the last may take half the time left.
    fn dial(
        &self,
        addresses: &[SocketAddr],
        to: &ConnectionDetails,
    ) -> Result<Box<dyn Transport>, Error> {
        let started = Instant::now();
        let mut failure = Error::HostNotFound;
        for (at, address) in addresses.iter().enumerate() {
            let left = to.timeout.after.saturating_sub(started.elapsed());
            let share = if at + 1 == addresses.len() { left } else { left / 2 };
            match TcpStream::connect_timeout(address, share.max(Duration::from_millis(1))) {
                Err(error) => failure = or_timeout(error, Timeout::Connect),
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    keep_alive(&stream, PROBE_AFTER)?;
                    let stream = Arc::new(stream);
                    let handle: Arc<dyn ShutdownHandle> = stream.clone();
                    (to.register_shutdown)(Arc::downgrade(&handle))?;
                    let watchdog = self.watchdog.clone();
                    return Ok(Box::new(Tcp { stream, buffers: buffers(), watchdog }));
                }
            }
        }
        Err(failure)
    }

    fn secure(
        &self,
        plain: Box<dyn Transport>,
        peer: &Uri,
        to: &ConnectionDetails,
    ) -> Result<Box<dyn Transport>, Error> {
        if peer.scheme_str() != Some("https") {
            return Ok(plain);
        }
        let host = peer.host().unwrap_or_default().trim_matches(['[', ']']);
        self.tls.as_ref().ok_or(Error::TlsRequired)?.wrap(plain, host, to)
    }
}

pub(super) fn buffers() -> LazyBuffers {
    LazyBuffers::new(2 * BUFFER_BYTES, BUFFER_BYTES)
}

fn or_timeout(error: io::Error, reason: Timeout) -> Error {
    // On an open connection, `TimedOut` is the kernel's word that its probes went unanswered.
    let timed_out =
        if reason == Timeout::Connect { ErrorKind::TimedOut } else { ErrorKind::WouldBlock };
    if [timed_out, ErrorKind::WouldBlock].contains(&error.kind()) {
        return Error::Timeout(reason);
    }
    error.into()
}

impl Transport for Tcp {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let timeout = timeout.for_write();
        if timeout.after.is_zero() {
            return Err(Error::Timeout(timeout.reason));
        }
        self.stream.set_write_timeout(Some(*timeout.after))?;
        let written = (&*self.stream).write_all(&self.buffers.output()[..amount]);
        self.watchdog.note_progress();
        written.map_err(|error| or_timeout(error, timeout.reason))
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let timeout = timeout.for_read();
        let (wait, reason) = match self.watchdog.time_left() {
            Some(left) if left < *timeout.after => (left, Timeout::RecvBody),
            _ => (*timeout.after, timeout.reason),
        };
        let started = Instant::now();
        loop {
            let left = wait.saturating_sub(started.elapsed());
            if left.is_zero() {
                return Err(Error::Timeout(reason));
            }
            self.stream.set_read_timeout(Some(left))?;
            match (&*self.stream).read(self.buffers.input_append_buf()) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(or_timeout(error, reason)),
                Ok(count) => {
                    self.buffers.input_appended(count);
                    return Ok(count > 0);
                }
            }
        }
    }

    /// An idle connection that can be read from has been closed, or is out of step.
    fn is_open(&mut self) -> bool {
        let socket = std::os::fd::AsRawFd::as_raw_fd(&*self.stream);
        crate::sys::io::readable([socket], Some(Instant::now())) == [false]
    }
}

impl Transport for Relayed {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.to_proxy.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        if !std::mem::take(&mut self.is_at_start) {
            return self.to_proxy.transmit_output(amount, timeout);
        }
        let head = &self.to_proxy.buffers().output()[..amount];
        let (method, rest) = head.split_at(head.iter().position(|it| *it == b'/').unwrap_or(0));
        for piece in [method, self.origin.as_bytes(), rest].concat().chunks(BUFFER_BYTES) {
            self.to_proxy.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.to_proxy.transmit_output(piece.len(), timeout)?;
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.is_at_start = true;
        self.to_proxy.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.to_proxy.is_open()
    }
}

impl fmt::Debug for Dialer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Dialer")
    }
}

impl fmt::Debug for Tcp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Tcp")
    }
}
