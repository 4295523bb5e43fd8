//! A small HTTP/1.1 server for any protocol: a thread and one request for each connection. It
//! caps connections, sizes and waits, and refuses what a page of another site could send.

mod exchange;
pub mod feed;
#[cfg(test)]
mod properties;

use crate::base::cancel::Cancel;
use crate::base::{hex, spawn};
use crate::sys::try_random;
pub use exchange::{Exchange, Refused};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

const MAX_CONNECTIONS: usize = 128;
/// After a failure to accept, as when descriptors have run out. Nothing signals their return.
const RESPITE: Duration = Duration::from_millis(200);

/// Answers a request whose `Host` and `Origin` have passed. Asking for the token is up to it.
pub type Handler = Box<dyn Fn(&mut Exchange) -> Result<(), Refused> + Send + Sync>;

pub struct Server {
    listener: TcpListener,
    /// Where a client on this machine finds it.
    pub address: SocketAddr,
    pub is_loopback: bool,
    pub token: String,
    /// The names that `Host` may have, beside any address.
    pub names: Vec<String>,
}

impl Server {
    /// `place` is `PORT` or `HOST:PORT`. Port 0 takes any that is free.
    #[allow(clippy::disallowed_methods, reason = "the operator asked for this server")]
    pub fn bind(place: &str) -> Result<Self, String> {
        let (host, port) = place.rsplit_once(':').unwrap_or(("", place));
        let host = if host.is_empty() { "127.0.0.1" } else { host.trim_matches(['[', ']']) };
        let failed = |cause: &dyn std::fmt::Display| {
            format!("cannot listen on {place}: {cause}; choose another port, or 0 for any")
        };
        let port: u16 = port.parse().map_err(|_| failed(&"a port is a number up to 65535"))?;
        let listener = TcpListener::bind((host, port)).map_err(|error| failed(&error))?;
        let mut address = listener.local_addr().map_err(|error| failed(&error))?;
        let is_loopback = address.ip().is_loopback();
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let names = vec!["localhost".into(), host.into()];
        let token = try_random::<24>().map_err(|error| format!("cannot make a token: {error}"))?;
        Ok(Self { listener, address, is_loopback, token: hex(&token), names })
    }

    /// Serves on a thread of its own, until the process ends.
    pub fn start(self, handler: Handler) -> Result<(), String> {
        let server = Arc::new(self);
        let handler = Arc::new(handler);
        let accept = move || {
            for stream in server.listener.incoming() {
                match stream {
                    // Each connection's thread holds one count.
                    Ok(stream) if Arc::strong_count(&server) > MAX_CONNECTIONS => {
                        exchange::turn_away(&stream)
                    }
                    Ok(stream) => {
                        let server = server.clone();
                        let handler = handler.clone();
                        let _ = spawn("http", move || server.serve(stream, &handler));
                    }
                    Err(_) => _ = Cancel::default().sleep(RESPITE),
                }
            }
        };
        spawn("accept", accept).map(drop)
    }

    fn serve(&self, stream: TcpStream, handler: &Handler) {
        let mut exchange = Exchange::on(stream);
        let handled = exchange.read_head(&self.token).and_then(|()| {
            check_site(exchange.header("host"), exchange.header("origin"), &self.names)?;
            handler(&mut exchange)
        });
        exchange.finish(handled);
    }
}

/// Another site can point a name of its own at this machine, but cannot own an address. The port
/// is not compared, since tunnels change it.
fn check_site(host: Option<&str>, origin: Option<&str>, names: &[String]) -> Result<(), Refused> {
    let host = host.ok_or(Refused(400, "the request has no Host header"))?;
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |(name, _)| name).trim_matches(['[', ']']);
    let is_own = |origin: &str| {
        let site = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
        site.is_some_and(|site| site.eq_ignore_ascii_case(host))
    };
    if name.parse::<IpAddr>().is_err() && !names.iter().any(|it| it.eq_ignore_ascii_case(name)) {
        Err(Refused(403, "this server does not go by that Host; use its address"))
    } else if !origin.is_none_or(is_own) {
        Err(Refused(403, "pages of another Origin may not use this server"))
    } else {
        Ok(())
    }
}
