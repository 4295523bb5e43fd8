//! JSON-RPC 2.0's envelopes and errors, as they are read and written.

use crate::base::json::{Node, Object, Raw};
use crate::wire::Output;
use crate::wire::params::BadParam;
use serde::Serialize;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;

/// An id is echoed whatever its size, so a long one is refused.
const MAX_ID_BYTES: usize = 1024;

pub(super) enum Message<'a> {
    Request {
        id: Raw,
        method: &'a str,
        params: &'a Node<'a>,
    },
    Notification {
        method: &'a str,
        params: &'a Node<'a>,
    },
    /// The client's answer to a request of ours, which is a result or an error.
    Response {
        id: &'a Node<'a>,
        result: Result<&'a Node<'a>, &'a Node<'a>>,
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

/// Reading params fails with a message alone.
impl From<BadParam> for Error {
    fn from(bad: BadParam) -> Self {
        bad.to_string().into()
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(INVALID_PARAMS, message)
    }
}

/// Says whether `id` is all of a session's id. The engine would also take the start of one, which
/// could name a session that is open.
pub fn is_whole_id(id: &str) -> bool {
    id.len() == 36 && id.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f' | b'-'))
}

pub fn no_id() -> Raw {
    Raw::of(&Node::Null)
}

/// Returns the result of a request that has nothing to say.
pub fn nothing() -> Raw {
    Raw::object(|_| {})
}

/// A message that is none of the three is an `Err` with the id to refuse it under.
pub(super) fn classify<'a>(message: &'a Node<'a>) -> Result<Message<'a>, Raw> {
    let given = &message["id"];
    let params = &message["params"];
    let id = match given {
        Node::Null => None,
        Node::Number(_) => Some(Raw::of(given)),
        Node::Text(text) if text.len() <= MAX_ID_BYTES => Some(Raw::of(given)),
        _ => return Err(no_id()),
    };
    let has = |key: &str| message.entries().iter().any(|(name, _)| name == key);
    match (message["method"].as_str(), id) {
        (Some(method), Some(id)) => Ok(Message::Request { id, method, params }),
        (Some(method), None) => Ok(Message::Notification { method, params }),
        (None, Some(_)) if !has("method") => Ok(Message::Response {
            id: given,
            result: match &message["error"] {
                Node::Null => Ok(&message["result"]),
                error => Err(error),
            },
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

pub fn notify(out: &mut Output, method: &str, params: &impl Serialize) {
    out.line_with(&mut |line| {
        Object::open(line).put("jsonrpc", "2.0").put("method", method).put("params", params);
    });
}

/// Returns the tag of an event that was written from a tagged enum, and so opens with it.
pub fn tag_of(event: &Raw) -> &str {
    event.text().split('"').nth(3).unwrap_or_default()
}
