//! JSON-RPC 2.0's envelopes and errors, as they are read and written.

use crate::base::json::{Node, Object, Raw};
use crate::wire::Output;
use crate::wire::params::BadParam;
use serde::Serialize;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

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

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(INTERNAL_ERROR, message)
    }

    pub fn with_data(self, fill: impl FnOnce(&mut Object)) -> Self {
        Self { data: Some(Raw::object(fill)), ..self }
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

/// Declares what is sent, with names in camel case. A field after `?` is left out if it is none.
macro_rules! structs {
    ($($(#[$meta:meta])* $name:ident $(<$life:lifetime>)? {
        $($(#[$about:meta])* $($field:ident $(as $key:literal)?)? $(? $optional:ident)?: $type:ty,)*
    })*) => {$(
        #[derive(serde::Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")]
        $(#[$meta])*
        pub struct $name $(<$life>)? {$(
            $(#[$about])*
            $($(#[serde(rename = $key)])? pub $field: $type,)?
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $optional: Option<$type>,)?
        )*}
    )*};
}

pub(crate) use structs;
