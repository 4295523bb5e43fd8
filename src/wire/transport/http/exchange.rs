//! One request and its response. No read or write waits without a limit, and a body is read only
//! when it is asked for, so that nobody without the token can make the server hold one.

use crate::base::text::percent_decode;
use crate::sys::io::readable;
use crate::wire::transport::lines::MAX_LINE_BYTES as MAX_BODY_BYTES;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};
use ureq::http::StatusCode;

const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
/// For the whole head, and for the whole body, however the bytes trickle.
const HEAD_TIME: Duration = Duration::from_secs(10);
const BODY_TIME: Duration = Duration::from_secs(120);
/// A client that takes nothing for this long is dropped.
const WRITE_TIME: Duration = Duration::from_secs(30);
/// Closing with input unread resets the connection, and the client may lose the response.
const LINGER: Duration = Duration::from_secs(2);

const TEXT: &str = "Content-Type: text/plain; charset=utf-8\r\n";
const MALFORMED: Refused = Refused(400, "the request is not well-formed HTTP/1.1");
const INCOMPLETE: Refused = Refused(408, "the request did not arrive whole in time");
const LARGE_HEAD: Refused = Refused(431, "the headers pass the limit of 16 KiB or 64 lines");
const LARGE_BODY: Refused = Refused(413, "the body is larger than the limit of 16 MiB");

/// A status, and its cause for a person.
pub struct Refused(pub u16, pub &'static str);

impl Refused {
    pub const NO_FILES: Self = Self(503, "too many files are open");
}

pub struct Exchange {
    pub method: String,
    pub path: String,
    /// It came as `Authorization: Bearer` or as `?token=`.
    pub has_token: bool,
    query: String,
    headers: Vec<(String, String)>,
    input: BufReader<Timed>,
}

struct Timed {
    stream: TcpStream,
    until: Instant,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // With no time left this fails, since a timeout cannot be zero.
        self.stream.set_read_timeout(Some(self.until.saturating_duration_since(Instant::now())))?;
        self.stream.read(buffer)
    }
}

impl Exchange {
    pub fn on(stream: TcpStream) -> Self {
        let _ = stream.set_nodelay(true).and(stream.set_write_timeout(Some(WRITE_TIME)));
        let input = BufReader::new(Timed { stream, until: Instant::now() + HEAD_TIME });
        let (method, path, query, headers) = Default::default();
        Self { method, path, has_token: false, query, headers, input }
    }

    /// Adds a line to `bytes`, which may not outgrow a head.
    fn read_line(&mut self, bytes: &mut Vec<u8>) -> Result<(), Refused> {
        let room = MAX_HEAD_BYTES - bytes.len();
        match (&mut self.input).take(room as u64).read_until(b'\n', bytes) {
            Ok(1..) if bytes.ends_with(b"\n") => Ok(()),
            Ok(count) if count == room => Err(LARGE_HEAD),
            _ => Err(INCOMPLETE),
        }
    }

    pub fn read_head(&mut self, token: &str) -> Result<(), Refused> {
        let mut head = Vec::new();
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            self.read_line(&mut head)?;
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&head) {
            Ok(httparse::Status::Complete(_)) => {}
            Err(httparse::Error::TooManyHeaders) => return Err(LARGE_HEAD),
            _ => return Err(MALFORMED),
        }
        let target = request.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        self.method = request.method.unwrap_or_default().into();
        (self.path, self.query) = (path.into(), query.into());
        for httparse::Header { name, value } in request.headers {
            let name = name.to_ascii_lowercase();
            // With two of these, a proxy and this server might each go by another.
            if ["host", "origin", "content-length"].contains(&&*name)
                && self.header(&name).is_some()
            {
                return Err(MALFORMED);
            }
            self.headers.push((name, String::from_utf8_lossy(value).into()));
        }
        let bearer = self.header("authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let given = bearer.map(|(_, token)| token.trim().into()).or_else(|| self.query("token"));
        self.has_token = given.is_some_and(|given| same_secret(&given, token));
        Ok(())
    }

    /// Finds a header by its name in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = self.query.split('&').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| percent_decode(value))
    }

    pub fn body(&mut self) -> Result<Vec<u8>, Refused> {
        self.input.get_mut().until = Instant::now() + BODY_TIME;
        let length = match (self.header("transfer-encoding"), self.header("content-length")) {
            (None, length) => Some(length.unwrap_or("0").parse().map_err(|_| MALFORMED)?),
            (Some(coding), None) if coding.eq_ignore_ascii_case("chunked") => None,
            _ => return Err(MALFORMED),
        };
        if self.header("expect").is_some() && length <= Some(MAX_BODY_BYTES as u64) {
            let _ = self.write(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
        let mut body = Vec::new();
        if let Some(length) = length {
            return self.read_piece(length, &mut body).map(|()| body);
        }
        loop {
            let mut line = Vec::new();
            self.read_line(&mut line)?;
            match httparse::parse_chunk_size(&line) {
                Ok(httparse::Status::Complete((_, 0))) => return Ok(body),
                Ok(httparse::Status::Complete((_, size))) => self.read_piece(size, &mut body)?,
                _ => return Err(MALFORMED),
            }
            self.read_line(&mut line)?;
        }
    }

    fn read_piece(&mut self, size: u64, body: &mut Vec<u8>) -> Result<(), Refused> {
        if size > (MAX_BODY_BYTES - body.len()) as u64 {
            return Err(LARGE_BODY);
        }
        let read = (&mut self.input).take(size).read_to_end(body);
        if read.is_ok_and(|count| count as u64 == size) { Ok(()) } else { Err(INCOMPLETE) }
    }

    /// Waits until `done` has closed, and says whether the client hung up first.
    pub fn is_gone_before(&mut self, done: &impl AsRawFd) -> bool {
        while !readable([done.as_raw_fd(), self.input.get_ref().stream.as_raw_fd()], None)[0] {
            self.input.get_mut().until = Instant::now() + LINGER;
            match self.input.fill_buf().map(<[u8]>::len) {
                Ok(unread @ 1..) => self.input.consume(unread),
                _ => return true,
            }
        }
        false
    }

    /// `headers` are whole lines, and never hold what a client sent.
    pub fn respond(&self, status: u16, headers: &str, body: &[u8]) {
        let length = match status {
            204 => String::new(),
            _ => format!("Content-Length: {}\r\n", body.len()),
        };
        let _ = self.write(head(status, &(length + headers)).as_bytes());
        let _ = self.write(if self.method == "HEAD" { b"" } else { body });
    }

    /// Begins a response of server-sent events, which [`Exchange::write`] then adds to.
    pub fn begin_events(&self) -> io::Result<()> {
        let headers = "Content-Type: text/event-stream\r\nX-Accel-Buffering: no\r\n";
        self.write((head(200, headers) + ": connected\n\n").as_bytes())
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.input.get_ref().stream).write_all(bytes)
    }

    pub(super) fn finish(mut self, handled: Result<(), Refused>) {
        if let Err(Refused(status, cause)) = handled {
            self.respond(status, TEXT, format!("{cause}\n").as_bytes());
        }
        let _ = self.input.get_ref().stream.shutdown(Shutdown::Write);
        self.input.get_mut().until = Instant::now() + LINGER;
        while let Ok(unread @ 1..) = self.input.fill_buf().map(<[u8]>::len) {
            self.input.consume(unread);
        }
    }
}

/// Never waits: a new socket has room for this much.
pub(super) fn turn_away(mut stream: &TcpStream) {
    let refusal = head(503, TEXT) + "too many connections are open; close some\n";
    let _ = stream.write_all(refusal.as_bytes()).and(stream.shutdown(Shutdown::Write));
}

fn head(status: u16, headers: &str) -> String {
    let reason = StatusCode::from_u16(status).ok().and_then(|it| it.canonical_reason());
    format!(
        "HTTP/1.1 {status} {}\r\n{headers}Connection: close\r\nCache-Control: no-store\r\n\
         X-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\n\r\n",
        reason.unwrap_or_default()
    )
}

/// Takes as long wherever the first difference is.
fn same_secret(given: &str, secret: &str) -> bool {
    let pairs = given.bytes().zip(secret.bytes());
    let difference = pairs.fold(0, |seen, (a, b)| std::hint::black_box(seen | (a ^ b)));
    given.len() == secret.len() && difference == 0
}
