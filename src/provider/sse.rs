//! Splits server-sent events out of bytes that may break anywhere. Only whole lines are decoded, so
//! a read that ends inside a character does no harm.

use super::failure::Failure;
use crate::base::text::BOM;

const MAX_EVENT_BYTES: usize = 16 << 20;
/// A body that had no events at all, such as plain JSON, becomes one event of this name.
pub const NOT_A_STREAM: &str = "(body)";

pub struct Event<'a> {
    pub name: &'a str,
    pub data: &'a str,
}

type OnEvent<'a> = &'a mut dyn FnMut(Event) -> Result<(), Failure>;

#[derive(Default)]
pub struct Splitter {
    unfinished_line: Vec<u8>,
    after_cr: bool,
    name: String,
    data: Vec<u8>,
    next_id: Option<String>,
    /// Lines that are no field are kept here until a `data` field proves that this is a stream.
    other: Vec<u8>,
    is_stream: bool,
    /// The latest `id` and `retry` fields let a client resume the stream.
    pub last_id: String,
    pub retry_ms: Option<u64>,
}

impl Splitter {
    /// Hands each finished event to `take`. No bytes means the end of the stream.
    pub fn feed(&mut self, mut bytes: &[u8], take: OnEvent) -> Result<(), Failure> {
        if bytes.is_empty() {
            return self.finish(take);
        }
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let rest_of_crlf = self.after_cr && end == 0 && bytes[0] == b'\n';
            if self.unfinished_line.is_empty() && !rest_of_crlf {
                self.line(&bytes[..end], take)?;
            } else if !rest_of_crlf {
                let mut line = std::mem::take(&mut self.unfinished_line);
                line.extend_from_slice(&bytes[..end]);
                self.line(&line, take)?;
            }
            self.after_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        self.after_cr &= bytes.is_empty();
        self.unfinished_line.extend_from_slice(bytes);
        if self.unfinished_line.len() + self.data.len() + self.other.len() > MAX_EVENT_BYTES {
            let cause = "the server sent an event larger than the limit of 16 MiB";
            return Err(Failure::fatal(cause.into()));
        }
        Ok(())
    }

    /// Resets the splitter for a new connection, and keeps what resuming needs.
    pub fn restart(&mut self) {
        let last_id = std::mem::take(&mut self.last_id);
        *self = Self { last_id, retry_ms: self.retry_ms, ..Self::default() };
    }

    fn finish(&mut self, take: OnEvent) -> Result<(), Failure> {
        let line = std::mem::take(&mut self.unfinished_line);
        self.line(&line, take)?;
        if !self.is_stream {
            self.name = NOT_A_STREAM.into();
            self.data = std::mem::take(&mut self.other);
        }
        self.dispatch(take)
    }

    fn line(&mut self, line: &[u8], take: OnEvent) -> Result<(), Failure> {
        let line = line.strip_prefix(BOM).unwrap_or(line);
        let field = |name: &[u8]| {
            line.strip_prefix(name).map(|value| value.strip_prefix(b" ").unwrap_or(value))
        };
        if line.is_empty() {
            self.dispatch(take)?;
        } else if let Some(value) = field(b"data:") {
            // Some servers leave out the blank line. No JSON value goes on like this after a `}`.
            if self.data.ends_with(b"}\n") && matches!(value.first(), Some(b'{' | b'[')) {
                self.dispatch(take)?;
            }
            self.is_stream = true;
            self.data.extend_from_slice(value);
            self.data.push(b'\n');
        } else if let Some(value) = field(b"event:") {
            if !self.name.is_empty() {
                self.dispatch(take)?;
            }
            self.name.push_str(&String::from_utf8_lossy(value.trim_ascii()));
        } else if let Some(value) = field(b"error:") {
            // Older llama.cpp reports a failure in a field of this name.
            take(Event { name: "error", data: &String::from_utf8_lossy(value) })?;
        } else if let Some(value) = field(b"id:") {
            self.next_id = Some(String::from_utf8_lossy(value).into());
        } else if let Some(value) = field(b"retry:") {
            self.retry_ms = String::from_utf8_lossy(value).parse().ok();
        } else if !self.is_stream && !line.starts_with(b":") {
            self.other.extend_from_slice(line);
            self.other.push(b'\n');
        }
        Ok(())
    }

    fn dispatch(&mut self, take: OnEvent) -> Result<(), Failure> {
        let taken = match self.data.trim_ascii() {
            [] => Ok(()),
            data => match str::from_utf8(data) {
                Ok(data) => take(Event { name: &self.name, data }),
                Err(_) => take(Event { name: &self.name, data: &String::from_utf8_lossy(data) }),
            },
        };
        if let Some(id) = self.next_id.take() {
            self.last_id = id;
        }
        self.name.clear();
        self.data.clear();
        taken
    }
}
