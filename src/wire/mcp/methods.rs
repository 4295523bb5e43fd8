//! Which revision a request is in, what it asks for, and its result.

use super::{Labels, McpServer};
use crate::api::Answer;
use crate::api::mcp::{
    BAD_VERSION, HANDSHAKE, META_CAPABILITIES, META_VERSION, STATELESS, WRAPPING, introduce,
};
use crate::base::json::{self, Node, Object, Raw};
use crate::base::text::clip;
use crate::message::Outcome;
use crate::tools::registry::own_tools;
use crate::wire::jsonrpc::{Error, INVALID_PARAMS, METHOD_NOT_FOUND};
use crate::wire::params::{Filled, Param, check_object, params, within};
use base64::prelude::{BASE64_STANDARD, Engine};

const HEADER_MISMATCH: i32 = -32020;
/// The tools never change while the process runs, but the next one may have others.
const TTL_MS: u64 = 60_000;

params! {
    Initialize<'a> { revision as "protocolVersion": Filled<'a> }
    CallTool<'a> { name: Filled<'a> }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

pub enum Wanted {
    Initialize(&'static str),
    Discover,
    Ping,
    Tools,
    Call { tool: String, arguments: String },
}

impl Labels {
    pub(super) fn is_stateless(&self) -> bool {
        self.revision.as_deref().is_some_and(|revision| !HANDSHAKE.contains(&revision))
    }

    /// A proxy may have gone by the headers, so they must say what the body does.
    fn check(&self, revision: &str, method: &str, params: &Node) -> Result<(), Error> {
        let name = params["name"].as_str().filter(|_| method == "tools/call");
        let given = self.name.as_deref().and_then(decode);
        let differs = match () {
            () if self.revision.as_deref() != Some(revision) => "MCP-Protocol-Version",
            () if self.method.as_deref() != Some(method) => "Mcp-Method",
            () if name.is_some() && name != given.as_deref() => "Mcp-Name",
            () => return Ok(()),
        };
        Err(Error::new(
            HEADER_MISMATCH,
            format!("the header {differs} is missing, or does not match the body"),
        ))
    }
}

/// A header's value, which may be wrapped as base64.
fn decode(value: &str) -> Option<String> {
    match value.strip_prefix(WRAPPING[0]).and_then(|rest| rest.strip_suffix(WRAPPING[1])) {
        Some(wrapped) => String::from_utf8(BASE64_STANDARD.decode(wrapped).ok()?).ok(),
        None => Some(value.into()),
    }
}

impl McpServer {
    pub(super) fn era(
        &self,
        method: &str,
        params: &Node,
        labels: Option<&Labels>,
    ) -> Result<Era, Error> {
        let (meta, is_opening) = (&params["_meta"], ["initialize", "ping"].contains(&method));
        let may_be_older =
            labels.map_or(self.has_shaken_hands || is_opening, |it| !it.is_stateless());
        if may_be_older && meta[META_VERSION].is_null() && method != "server/discover" {
            return Ok(Era::Handshake);
        }
        let (Some(revision), Node::Map(_)) =
            (meta[META_VERSION].as_str(), &meta[META_CAPABILITIES])
        else {
            let advice = format!(
                "params._meta needs {META_VERSION} and {META_CAPABILITIES}; in older revisions, send initialize first"
            );
            return Err(advice.into());
        };
        labels.map_or(Ok(()), |labels| labels.check(revision, method, params))?;
        if revision != STATELESS {
            let data = Raw::object(|data| {
                _ = data.put("supported", &[STATELESS][..]).put("requested", &clip(revision, 80))
            });
            return Err(Error::new(BAD_VERSION, "unsupported protocol version").with(data));
        }
        Ok(Era::Stateless)
    }

    pub(super) fn read(&mut self, method: &str, params: &Node, era: Era) -> Result<Wanted, Error> {
        Ok(match (method, era) {
            ("initialize", Era::Handshake) => {
                let asked = Initialize::read(params)?.revision.0;
                self.has_shaken_hands = true;
                Wanted::Initialize(
                    HANDSHAKE.into_iter().find(|it| *it == asked).unwrap_or(HANDSHAKE[0]),
                )
            }
            ("ping", Era::Handshake) => Wanted::Ping,
            ("server/discover", _) => Wanted::Discover,
            ("tools/list", _) => Wanted::Tools,
            ("tools/call", _) => {
                let (tool, arguments) = (CallTool::read(params)?.name.0, &params["arguments"]);
                let offered = self.open.settings.tools.as_deref().unwrap_or_default();
                if !offered.iter().any(|name| name == tool) {
                    let message = format!(
                        "unknown tool: {}; the tools are {}",
                        clip(tool, 200),
                        offered.join(", ")
                    );
                    return Err(Error::new(INVALID_PARAMS, message));
                }
                check_object(arguments, None).map_err(|cause| within("arguments", &cause))?;
                let arguments = json::to_string(arguments.or(&Node::Map(Vec::new())));
                Wanted::Call { tool: tool.into(), arguments }
            }
            _ => {
                return Err(Error::new(
                    METHOD_NOT_FOUND,
                    format!("method not found: {}", clip(method, 200)),
                ));
            }
        })
    }

    pub(super) fn result(&self, wanted: &Wanted, era: Era, answer: &Answer) -> Raw {
        Raw::object(|result| {
            match (wanted, answer) {
                (Wanted::Initialize(revision), _) => {
                    introduce(&mut result.put("protocolVersion", *revision).object("serverInfo"));
                    result.object("capabilities").object("tools");
                }
                (Wanted::Discover, _) => {
                    result
                        .put("supportedVersions", &[STATELESS][..])
                        .object("capabilities")
                        .object("tools");
                }
                (Wanted::Tools, _) => self.list_tools(result),
                (_, Answer::Called(outcome)) => show(outcome, result),
                _ => {}
            }
            if era == Era::Stateless {
                if !matches!(wanted, Wanted::Call { .. }) {
                    result.put("ttlMs", &TTL_MS).put("cacheScope", "private");
                }
                let mut meta = result.put("resultType", "complete").object("_meta");
                introduce(&mut meta.object("io.modelcontextprotocol/serverInfo"));
            }
        })
    }

    fn list_tools(&self, result: &mut Object) {
        let mut tools = result.list("tools");
        for spec in self.tools.iter().flatten() {
            let only_looks = own_tools().any(|tool| tool.name == spec.name && tool.looks_only);
            let mut entry = tools.object();
            entry.put("name", &spec.name).put("description", &spec.description);
            entry
                .put("inputSchema", &spec.parameters)
                .object("annotations")
                .put("readOnlyHint", &only_looks);
        }
    }
}

fn show(outcome: &Outcome, result: &mut Object) {
    let mut content = result.put("isError", &outcome.is_error).list("content");
    content.object().put("type", "text").put("text", &outcome.text);
    for media in &outcome.media {
        let mut block = content.object();
        if media.is_image() {
            block.put("type", "image").put("mimeType", &media.mime).put_base64(
                "data",
                "",
                &media.data,
            );
        } else {
            let mut resource = block.put("type", "resource").object("resource");
            resource
                .put("uri", &format!("urn:sha256:{}", media.sha256))
                .put("mimeType", &media.mime);
            resource.put_base64("blob", "", &media.data);
        }
    }
}
