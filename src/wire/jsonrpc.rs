//! JSON-RPC 2.0's envelopes, and what else the protocols that use them share.

use super::Output;
use super::transport::lines::BadLine;
use crate::base::json::{Node, Object, Raw};
use crate::base::text::printable;
use serde::Serialize;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;

/// An id is echoed whatever its size, so a long one is refused.
const MAX_ID_BYTES: usize = 1024;

pub enum Incoming<'a> {
    Request {
        id: Raw,
        method: &'a str,
        params: &'a Node<'a>,
    },
    Notification {
        method: &'a str,
        params: &'a Node<'a>,
    },
    /// The client's answer to a request of ours. An error has no result.
    Response {
        id: &'a Node<'a>,
        result: Option<&'a Node<'a>>,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Error {
    pub code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Raw>,
}

impl Error {
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub fn with(self, data: Raw) -> Self {
        Self { data: Some(data), ..self }
    }
}

/// What reading params fails with.
impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(INVALID_PARAMS, message)
    }
}

/// The start of an id would do for the engine, and could name a session that is open.
pub fn is_whole_id(id: &str) -> bool {
    id.len() == 36 && id.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f' | b'-'))
}

pub fn no_id() -> Raw {
    Raw::of(&Node::Null)
}

/// The result of a request that has nothing to say.
pub fn nothing() -> Raw {
    Raw::object(|_| {})
}

/// The error is to be sent under [`no_id`].
pub fn parse(line: Result<&str, BadLine>) -> Result<Node<'_>, Error> {
    match line.map(Node::parse) {
        Ok(Ok(message)) => Ok(message),
        Ok(Err(error)) => Err(Error::new(PARSE_ERROR, format!("the line is not JSON: {error}"))),
        Err(why @ BadLine::NotUtf8) => Err(Error::new(PARSE_ERROR, why.to_string())),
        Err(why) => Err(Error::new(INVALID_REQUEST, why.to_string())),
    }
}

/// A message that is none of the three is an `Err` with the id to refuse it under.
pub fn classify<'a>(message: &'a Node<'a>) -> Result<Incoming<'a>, Raw> {
    let (given, params) = (&message["id"], &message["params"]);
    let id = match given {
        Node::Null => None,
        Node::Number(_) => Some(Raw::of(given)),
        Node::Text(text) if text.len() <= MAX_ID_BYTES => Some(Raw::of(given)),
        _ => return Err(no_id()),
    };
    let has = |key: &str| message.entries().iter().any(|(name, _)| name == key);
    match (message["method"].as_str(), id) {
        (Some(method), Some(id)) => Ok(Incoming::Request { id, method, params }),
        (Some(method), None) => Ok(Incoming::Notification { method, params }),
        (None, Some(_)) if !has("method") => Ok(Incoming::Response {
            id: given,
            result: message["error"].is_null().then(|| &message["result"]),
        }),
        (None, id) => Err(id.unwrap_or_else(no_id)),
    }
}

pub fn write_response(out: &mut Vec<u8>, id: &Raw, result: Result<&Raw, &Error>) {
    let mut response = Object::open(out);
    response.put("jsonrpc", "2.0").put("id", id);
    match result {
        Ok(result) => response.put("result", result),
        Err(error) => response.put("error", error),
    };
}

/// The responses to one message or one batch, which leave together.
#[cfg(any(feature = "ipc", feature = "mcp-serve"))]
#[derive(Default)]
pub struct Responses {
    pub is_batch: bool,
    /// Whole JSON after each [`Responses::add`], and empty before the first.
    pub json: Vec<u8>,
}

#[cfg(any(feature = "ipc", feature = "mcp-serve"))]
impl Responses {
    pub fn add(&mut self, id: &Raw, result: Result<&Raw, &Error>) {
        if self.is_batch {
            let lead = if self.json.pop().is_some() { b',' } else { b'[' };
            self.json.push(lead);
        }
        write_response(&mut self.json, id, result);
        self.json.extend(self.is_batch.then_some(b']'));
    }

    pub fn send(&mut self, out: &mut Output) {
        if !self.json.is_empty() {
            out.line_with(&mut |line| line.append(&mut self.json));
        }
    }
}

/// Of an event that was written from a tagged enum, and so opens with its tag.
#[cfg(any(feature = "ipc", feature = "rpc"))]
pub fn tag_of(event: &Raw) -> &str {
    event.text().split('"').nth(3).unwrap_or_default()
}

impl Output {
    /// For a person who reads the host's log.
    pub fn warn(&mut self, text: &str) {
        self.stderr += &format!("treadle: {}\n", printable(text));
    }

    pub fn respond(&mut self, id: &Raw, result: Result<Raw, Error>) {
        self.line_with(&mut |out| write_response(out, id, result.as_ref()));
    }

    pub fn notify(&mut self, method: &str, params: &impl Serialize) {
        self.line_with(&mut |out| {
            _ = Object::open(out).put("jsonrpc", "2.0").put("method", method).put("params", params)
        });
    }

    pub fn request(&mut self, id: &Raw, method: &str, params: &Raw) {
        self.line_with(&mut |out| {
            _ = Object::open(out)
                .put("jsonrpc", "2.0")
                .put("id", id)
                .put("method", method)
                .put("params", params)
        });
    }
}
