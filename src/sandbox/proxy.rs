//! The HTTP proxy through which a confined command reaches the hosts of `--allow-net` by name. It
//! takes only connections that the supervisor has made itself, so no other process can use it.

use super::watch::Watch;
use crate::base::text::percent_decode;
use crate::base::url::checked_host;
use crate::base::{lock, spawn};
use crate::config::system::lists_host;
use crate::journal::views::observed::Act;
use crate::net::proxy;
use crate::net::resolver::is_public;
use crate::sys::socket::Socket;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::io::{self, BufRead, BufReader, Error, Read, Result, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::Mutex;
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

const MAX_HEAD_BYTES: u64 = 64 << 10;
/// These headers are for this hop, or are written anew.
const HOP_HEADERS: [&str; 4] = ["connection", "proxy-connection", "proxy-authorization", "host"];

pub fn listen(command: &mut Command) -> Result<TcpListener> {
    let listener = TcpListener::bind(SocketAddr::from(([127, 0, 0, 1], 0)))?;
    let url = format!("http://{}", listener.local_addr()?);
    let local = "localhost,127.0.0.1,::1,0.0.0.0";
    for (name, value) in [("http", &*url), ("https", &url), ("all", &url), ("no", local)] {
        let name = format!("{name}_proxy");
        command.env(name.to_ascii_uppercase(), value).env(name, value);
    }
    // npm prefers its own settings to the usual variables, and Node heeds them only if told to.
    command.env("npm_config_proxy", &url).env("npm_config_https_proxy", &url);
    command.env("NODE_USE_ENV_PROXY", "1");
    Ok(listener)
}

pub fn is_at(watch: &Watch, address: SocketAddr) -> bool {
    watch.proxy.as_ref().is_some_and(|it| it.local_addr().ok() == Some(address))
}

/// Spells an address as the host of a URL.
pub fn host_of(ip: IpAddr) -> String {
    if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() }
}

/// Connects a command's socket to the proxy, and returns the proxy's end.
pub fn accept(watch: &Watch, socket: &Socket, address: &[u8]) -> Result<TcpStream> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    let listener = watch.proxy.as_ref().ok_or(io::ErrorKind::NotFound)?;
    match socket.connect(address) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
        _ if socket.option(libc::SO_TYPE)? != libc::SOCK_STREAM => return Err(watch.refuse("udp")),
        _ => {}
    }
    let own = TcpStream::from(OwnedFd::from(socket.0.try_clone()?)).local_addr()?;
    loop {
        let (client, from) = listener.accept()?;
        if (from.ip(), from.port()) == (own.ip().to_canonical(), own.port()) {
            return Ok(client);
        }
    }
}

/// Serves one tunnel or one request.
pub fn serve(watch: &Watch, mut client: TcpStream) {
    if let Err(error) = client.try_clone().and_then(|it| forward(watch, BufReader::new(it))) {
        let is_refusal = error.kind() == io::ErrorKind::PermissionDenied;
        let status = if is_refusal { "403 Forbidden" } else { "502 Bad Gateway" };
        let text = format!("Treadle's sandbox: {error}\n");
        let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length");
        let _ = client.write_all(format!("{head}: {}\r\n\r\n{text}", text.len()).as_bytes());
    }
}

fn read_head(from: &mut BufReader<TcpStream>) -> Result<Vec<String>> {
    let mut head = Vec::new();
    for line in from.take(MAX_HEAD_BYTES).lines() {
        match line? {
            line if line.is_empty() && !head.is_empty() => return Ok(head),
            line if line.is_empty() || line.contains('\r') => break,
            line => head.push(line),
        }
    }
    Err(Error::other("that is not HTTP"))
}

fn forward(watch: &Watch, mut client: BufReader<TcpStream>) -> Result<()> {
    let head = read_head(&mut client)?;
    let (method, rest) = head[0].split_once(' ').unwrap_or_default();
    let uri: Uri = rest.split(' ').next().unwrap_or_default().parse().map_err(Error::other)?;
    let host = uri.host().and_then(checked_host).ok_or(Error::other("the URL has no host"))?;
    let is_tunnel = method == "CONNECT";
    let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
    let target = format!("{host}:{port}");
    let url = format!("{}://{target}", if is_tunnel { "https" } else { "http" });
    let upstream = proxy::choose(&url.parse().map_err(Error::other)?);
    let upstream = upstream.map_err(Error::other)?;
    let mut server = BufReader::new(open(watch, &host, port, upstream.as_ref())?);
    watch.report(Act::Reached, &target);
    let login = upstream.as_ref().and_then(login).unwrap_or_default();
    let mut body_bytes = u64::MAX;
    if is_tunnel {
        if upstream.is_some() {
            let request = format!("CONNECT {target} HTTP/1.1\r\nhost: {target}\r\n{login}\r\n");
            server.get_mut().write_all(request.as_bytes())?;
            let status = &read_head(&mut server)?[0];
            if status.split(' ').nth(1) != Some("200") {
                return Err(Error::other(format!("your proxy answered {status}")));
            }
        }
        client.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        let origin = if upstream.is_some() { &url } else { "" };
        let path = uri.path_and_query().map_or("/", |it| it.as_str());
        let named = if port == 80 { &host } else { &target };
        let mut request = format!("{method} {origin}{path} HTTP/1.1\r\nhost: {named}\r\n{login}");
        let length = copy_headers(&head[1..], &mut request);
        if upstream.is_some() {
            // A second request on this connection would reach the user's proxy unjudged.
            body_bytes = length.ok_or(Error::other("a request to your proxy needs a length"))?;
        }
        server.get_mut().write_all(format!("{request}connection: close\r\n\r\n").as_bytes())?;
    }
    let mut to_client = client.get_ref().try_clone()?;
    let mut to_server = server.get_ref().try_clone()?;
    let upload = move || {
        // A proxy may take the end of the input for a client that has left.
        if pump(&mut client.take(body_bytes), &mut to_server) < body_bytes {
            let _ = to_server.shutdown(Shutdown::Write);
        }
    };
    spawn("upload", upload).map_err(Error::other)?;
    pump(&mut server, &mut to_client);
    let _ = to_client.shutdown(Shutdown::Both);
    Ok(())
}

fn pump(from: &mut dyn Read, to: &mut dyn Write) -> u64 {
    io::copy(from, to).unwrap_or(0)
}

/// Adds the end-to-end headers to a request, and returns its body's length if they give one.
fn copy_headers(headers: &[String], request: &mut String) -> Option<u64> {
    let mut lengths = Vec::new();
    for header in headers {
        let (name, value) = header.split_once(':').unwrap_or_default();
        match name.trim().to_ascii_lowercase().as_str() {
            name if HOP_HEADERS.contains(&name) => continue,
            "content-length" | "transfer-encoding" => lengths.push(value.trim().parse().ok()),
            _ => {}
        }
        *request += &format!("{header}\r\n");
    }
    match lengths[..] {
        [] => Some(0),
        [length] => length,
        _ => None,
    }
}

/// Connects to a listed host, or to the user's proxy for it. A name that is unknown here is left
/// to that proxy.
fn open(watch: &Watch, host: &str, port: u16, upstream: Option<&Proxy>) -> Result<TcpStream> {
    let refusal = |address: String, cause: &str| {
        watch.refuse(&address);
        Error::new(io::ErrorKind::PermissionDenied, format!("{cause}; see --allow-net {address}"))
    };
    if !lists_host(&watch.hosts, host, port) {
        return Err(refusal(format!("{host}:{port}"), "this host is not allowed"));
    }
    let mut addresses = Vec::new();
    match (host.trim_matches(['[', ']']), port).to_socket_addrs() {
        Err(error) if upstream.is_none() => return Err(error),
        found => addresses.extend(found.unwrap_or_default()),
    }
    let is_allowed = |it: &SocketAddr| {
        is_public(it.ip()) || lists_host(&watch.hosts, &host_of(it.ip().to_canonical()), port)
    };
    // The user's proxy chooses among the addresses itself, so then each must be allowed.
    if let Some(private) = addresses.iter().find(|it| !is_allowed(it))
        && (upstream.is_some() || !addresses.iter().any(is_allowed))
    {
        return Err(refusal(private.to_string(), &format!("{host} leads to a private address")));
    }
    addresses.retain(is_allowed);
    match upstream {
        None => TcpStream::connect(&addresses[..]),
        Some(proxy) if proxy.protocol() == ProxyProtocol::Http => {
            let (host, port) = (proxy.host().trim_matches(['[', ']']), proxy.port());
            let failed =
                |error| Error::other(format!("cannot reach your proxy {host}:{port}: {error}"));
            TcpStream::connect((host, port)).map_err(failed)
        }
        Some(_) => Err(Error::other("commands can only use a proxy whose URL begins with http://")),
    }
}

fn login(proxy: &Proxy) -> Option<String> {
    let pair = format!("{}:{}", proxy.username()?, proxy.password().unwrap_or_default());
    let pair = BASE64_STANDARD.encode(percent_decode(&pair));
    Some(format!("proxy-authorization: Basic {pair}\r\n"))
}
