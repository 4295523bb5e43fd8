//! Which revision of MCP a request is in, by its body and by its HTTP headers.

use crate::api::mcp::{
    BAD_VERSION, HANDSHAKE, META_CAPABILITIES, META_VERSION, STATELESS, WRAPPING,
};
use crate::base::json::Node;
use crate::base::text::clip;
use crate::wire::jsonrpc::Error;
use base64::prelude::{BASE64_STANDARD, Engine};

const HEADER_MISMATCH: i32 = -32020;

#[derive(Clone, Copy, PartialEq)]
pub enum Revision {
    Handshake,
    Stateless,
}

/// What the headers of an HTTP request say of its body.
#[derive(Default)]
pub struct Post {
    pub client: String,
    pub revision: Option<String>,
    pub method: Option<String>,
    pub name: Option<String>,
    /// Its latest request was refused before the method was looked at.
    pub has_bad_revision: bool,
}

impl Revision {
    pub fn of(
        method: &str,
        params: &Node,
        post: Option<&Post>,
        has_shaken_hands: bool,
    ) -> Result<Self, Error> {
        let meta = &params["_meta"];
        let is_opening = ["initialize", "ping"].contains(&method);
        let may_be_older = post.map_or(has_shaken_hands || is_opening, |it| !it.is_stateless());
        if may_be_older && meta[META_VERSION].is_null() && method != "server/discover" {
            return Ok(Self::Handshake);
        }
        let version = meta[META_VERSION].as_str();
        let (Some(revision), Node::Map(_)) = (version, &meta[META_CAPABILITIES]) else {
            let advice = format!(
                "params._meta needs {META_VERSION} and {META_CAPABILITIES}; in older revisions, send initialize first"
            );
            return Err(advice.into());
        };
        if let Some(post) = post {
            post.check(revision, method, params)?;
        }
        if revision != STATELESS {
            let error = Error::new(BAD_VERSION, "unsupported protocol version");
            return Err(error.with_data(|data| {
                data.put("supported", &[STATELESS][..]).put("requested", &clip(revision, 80));
            }));
        }
        Ok(Self::Stateless)
    }
}

impl Post {
    pub fn is_stateless(&self) -> bool {
        self.revision.as_deref().is_some_and(|revision| !HANDSHAKE.contains(&revision))
    }

    /// A proxy may have gone by the headers, so they must say what the body does.
    fn check(&self, revision: &str, method: &str, params: &Node) -> Result<(), Error> {
        let name = if method == "tools/call" { params["name"].as_str() } else { None };
        let given = self.name.as_deref().and_then(decode);
        let differs = if self.revision.as_deref() != Some(revision) {
            "MCP-Protocol-Version"
        } else if self.method.as_deref() != Some(method) {
            "Mcp-Method"
        } else if name.is_some() && name != given.as_deref() {
            "Mcp-Name"
        } else {
            return Ok(());
        };
        let message = format!("the header {differs} is missing, or does not match the body");
        Err(Error::new(HEADER_MISMATCH, message))
    }
}

/// Decodes a header's value, which may be wrapped as base64.
fn decode(value: &str) -> Option<String> {
    match value.strip_prefix(WRAPPING[0]).and_then(|rest| rest.strip_suffix(WRAPPING[1])) {
        Some(wrapped) => String::from_utf8(BASE64_STANDARD.decode(wrapped).ok()?).ok(),
        None => Some(value.into()),
    }
}
