//! What each method asks of the engine, and its result.

use super::revision::Revision;
use crate::api::mcp::{HANDSHAKE, STATELESS, introduce};
use crate::api::{Answer, InternalOp, Op};
use crate::base::json::{self, Node, Object, Raw};
use crate::base::text::clip;
use crate::message::{Outcome, ToolSpec};
use crate::tools::registry::own_tools;
use crate::wire::params::{Filled, Param, check_object, params};

/// The tools never change while the process runs, but the next one may have others.
const TTL_MS: u64 = 60_000;

params! {
    Initialize<'a> { revision as "protocolVersion": Filled<'a> }
    CallTool<'a> { name: Filled<'a> }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// The client is offered this revision.
    Initialize(&'static str),
    Discover,
    Ping,
    Tools,
    Call,
}

/// Returns nothing if the revision has no such method.
pub fn read(
    name: &str,
    params: &Node,
    revision: Revision,
    offered: &[String],
) -> Result<Option<(Method, Op)>, String> {
    let method = match (name, revision) {
        ("initialize", Revision::Handshake) => {
            let asked = Initialize::read(params)?.revision.0;
            let known = HANDSHAKE.into_iter().find(|it| *it == asked);
            Method::Initialize(known.unwrap_or(HANDSHAKE[0]))
        }
        ("ping", Revision::Handshake) => Method::Ping,
        ("server/discover", _) => Method::Discover,
        ("tools/list", _) => Method::Tools,
        ("tools/call", _) => return Ok(Some((Method::Call, call(params, offered)?))),
        _ => return Ok(None),
    };
    Ok(Some((method, Op::Ping)))
}

fn call(params: &Node, offered: &[String]) -> Result<Op, String> {
    let tool = CallTool::read(params)?.name.0;
    if !offered.iter().any(|name| name == tool) {
        let offered = offered.join(", ");
        return Err(format!("unknown tool: {}; the tools are {offered}", clip(tool, 200)));
    }
    let arguments = &params["arguments"];
    check_object(arguments, None).map_err(|cause| cause.within("arguments"))?;
    let arguments = json::to_string(arguments.or(&Node::Map(Vec::new())));
    Ok(InternalOp::Call { tool: tool.into(), arguments }.into())
}

pub fn result(method: Method, revision: Revision, answer: &Answer, tools: &[ToolSpec]) -> Raw {
    Raw::object(|result| {
        match (method, answer) {
            (Method::Initialize(revision), _) => {
                introduce(&mut result.put("protocolVersion", revision).object("serverInfo"));
                result.object("capabilities").object("tools");
            }
            (Method::Discover, _) => {
                result.put("supportedVersions", &[STATELESS][..]);
                result.object("capabilities").object("tools");
            }
            (Method::Tools, _) => list_tools(tools, result),
            (_, Answer::Called(outcome)) => show(outcome, result),
            _ => {}
        }
        if revision == Revision::Stateless {
            if method != Method::Call {
                result.put("ttlMs", &TTL_MS).put("cacheScope", "private");
            }
            let mut meta = result.put("resultType", "complete").object("_meta");
            introduce(&mut meta.object("io.modelcontextprotocol/serverInfo"));
        }
    })
}

fn list_tools(specs: &[ToolSpec], result: &mut Object) {
    let mut tools = result.list("tools");
    for spec in specs {
        let only_looks = own_tools().any(|tool| tool.name == spec.name && tool.looks_only);
        let mut entry = tools.object();
        entry.put("name", &spec.name).put("description", &spec.description);
        entry.put("inputSchema", &spec.parameters);
        entry.object("annotations").put("readOnlyHint", &only_looks);
    }
}

fn show(outcome: &Outcome, result: &mut Object) {
    let mut content = result.put("isError", &outcome.is_error).list("content");
    content.object().put("type", "text").put("text", &outcome.text);
    for media in &outcome.media {
        let mut block = content.object();
        if media.is_image() {
            block.put("type", "image").put("mimeType", &media.mime);
            block.put_base64("data", "", &media.data);
        } else {
            let mut resource = block.put("type", "resource").object("resource");
            let uri = format!("urn:sha256:{}", media.sha256);
            resource.put("uri", &uri).put("mimeType", &media.mime);
            resource.put_base64("blob", "", &media.data);
        }
    }
}
