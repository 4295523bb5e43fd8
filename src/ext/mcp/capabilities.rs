//! Turns a server's lists into tools that any model API accepts. The same lists give the same names
//! in the same order, so that providers can cache them.

use super::connection::McpRequest;
use super::server::{McpServer, Opened};
use super::{content, headers};
use crate::api::mcp::STATELESS;
use crate::api::{McpPrompt, ServerCapabilities, content_blocks};
use crate::base::json::{self, Node, Raw};
use crate::base::sha256;
use crate::base::text::{clip, head, one_line};
use crate::config::mcp::Transport;
use crate::message::{Outcome, Part, ToolSpec};
use crate::policy::EffectClass;
use crate::tools::CallContext;
use crate::tools::external::{ExternalTool, Runner};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

/// The strictest model API allows a name this long.
const MAX_NAME_BYTES: usize = 64;
const MAX_TEXT_BYTES: usize = 4 << 10;
const MAX_PAGES: usize = 100;
const MAX_ENTRIES: usize = 1000;
const MAX_LIST_BYTES: usize = 4 << 20;
const RESOURCE_TOOL: &str = "read_resource";
const RESOURCE_LISTS: [[&str; 2]; 2] =
    [["resources/list", "resources"], ["resources/templates/list", "resourceTemplates"]];

type Request<'a> = &'a dyn Fn(&str, &Raw) -> Result<Raw, String>;

/// Holds what a server offers, as clients see it and as the model calls it.
#[derive(Default)]
pub struct Offered {
    pub capabilities: ServerCapabilities,
    pub tools: Vec<Arc<ExternalTool>>,
}

pub fn read(peer: &Arc<McpServer>, opened: &Opened, deadline: Instant) -> Result<Offered, String> {
    let (connection, greeting) = opened;
    let greeting = greeting.node();
    let request = |method: &str, params: &Raw| {
        let reply = connection.request(McpRequest::new(method, params, &peer.closing).by(deadline));
        reply.map_err(|failure| failure.message)
    };
    let has = |capability: &str| !greeting["capabilities"][capability].is_null();
    let mut tools = Vec::new();
    let mut prompts = Vec::new();
    let mut warnings = Vec::new();
    let mut warn = |cause: String| {
        warnings.push(peer.masked(format!("MCP server {}: {cause}", peer.server.name)))
    };
    // Some servers with tools declare nothing.
    match pages(&request, ["tools/list", "tools"], MAX_PAGES, &mut tools) {
        Err(cause) if has("tools") => return Err(cause),
        Ok(false) => {
            warn(format!("it has too many tools, so only the first {} are used", tools.len()))
        }
        _ => {}
    }
    if has("prompts")
        && let Err(cause) = pages(&request, ["prompts/list", "prompts"], MAX_PAGES, &mut prompts)
    {
        warn(format!("its prompts are not used: {cause}"));
    }
    // Many servers declare resources and have none, and a tool for those would only cost tokens.
    let has_any = |list| {
        let mut found = Vec::new();
        pages(&request, list, 1, &mut found).is_ok_and(|whole| !whole || !found.is_empty())
    };
    let has_resources = has("resources") && RESOURCE_LISTS.into_iter().any(has_any);
    if let Some(cause) = connection.board.cause() {
        return Err(cause.message);
    }

    let revision = connection.board.table().revision;
    let listed = format!("{}{}{has_resources}", json::to_string(&tools), json::to_string(&prompts));
    let digest = sha256(listed.as_bytes());
    let mirrors = revision == STATELESS && peer.server.transport == Transport::Http;
    let mut offered: Vec<(String, _)> = Vec::new();
    for (name, entry) in named(&peer.status().prefix, &tools) {
        let own = entry["name"].str();
        match tool(peer, name, &entry, mirrors) {
            Ok(tool) => offered.push((own.into(), tool)),
            Err(cause) => warn(format!("its tool {} is not used: {cause}", one_line(own, 80))),
        }
    }
    if has_resources {
        offered.push((RESOURCE_TOOL.into(), resource_tool(peer, &offered)));
    }
    let prompts = named(&peer.status().prefix, &prompts).into_iter();
    let capabilities = ServerCapabilities {
        revision,
        instructions: peer
            .masked(clip(greeting["instructions"].str().trim(), MAX_TEXT_BYTES).into()),
        tools: offered.iter().map(|(own, tool)| (own.clone(), tool.spec.clone())).collect(),
        prompts: prompts.map(|(command, entry)| McpPrompt::new(peer, command, &entry)).collect(),
        warnings,
        digest,
    };
    Ok(Offered { capabilities, tools: offered.into_iter().map(|(_, tool)| tool).collect() })
}

/// Adds a list's entries to `found`, and says whether those were all.
fn pages(
    request: Request,
    [method, key]: [&str; 2],
    most: usize,
    found: &mut Vec<Raw>,
) -> Result<bool, String> {
    let mut cursor = None::<String>;
    let mut bytes = 0;
    for _ in 0..most {
        let params = Raw::object(|params| _ = params.put_some("cursor", cursor.as_deref()));
        let page = request(method, &params)?;
        let page = page.node();
        for entry in page[key].items().iter().map(Raw::of) {
            bytes += entry.text().len();
            if bytes > MAX_LIST_BYTES || found.len() == MAX_ENTRIES {
                return Ok(false);
            }
            found.push(entry);
        }
        let next = page["nextCursor"].as_str().map(String::from);
        if next.is_none() || next == cursor {
            return Ok(true);
        }
        cursor = next;
    }
    Ok(false)
}

/// Returns the entries that have a name, sorted by it, each with the name that it gets here.
fn named<'a>(prefix: &str, entries: &'a [Raw]) -> Vec<(String, Node<'a>)> {
    let entries: Vec<_> = entries.iter().map(Raw::node).collect();
    let mut own = BTreeSet::new();
    own.extend(entries.iter().map(|it| it["name"].str().to_owned()).filter(|it| !it.is_empty()));
    let entry_of = |(own, safe): (String, String)| {
        Some((safe, entries.iter().find(|entry| entry["name"].str() == own)?.clone()))
    };
    safe_names(prefix, own).into_iter().filter_map(entry_of).collect()
}

/// Pairs each name with a safe one, made of letters, digits, `_` and `-`. A safe name that is too
/// long, or that another would share, ends in a hash. Rules ignore letter case, so case does not
/// tell two names apart.
pub fn safe_names(prefix: &str, names: BTreeSet<String>) -> Vec<(String, String)> {
    let plain = |name: &str| {
        prefix.to_owned() + &name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
    };
    let plains: Vec<_> = names.iter().map(|name| plain(name)).collect();
    let pair = |(name, plain): (&String, &String)| {
        let is_changed = plain[prefix.len()..] != name.to_ascii_lowercase();
        let is_shared = plains.iter().filter(|other| other.eq_ignore_ascii_case(plain)).count() > 1;
        if plain.len() > MAX_NAME_BYTES || (is_changed && is_shared) {
            let hash = sha256(name.as_bytes());
            (name.clone(), format!("{}_{}", head(plain, MAX_NAME_BYTES - 9), &hash[..8]))
        } else {
            (name.clone(), plain.clone())
        }
    };
    names.iter().zip(&plains).map(pair).collect()
}

fn tool(
    peer: &Arc<McpServer>,
    name: String,
    entry: &Node,
    mirrors: bool,
) -> Result<Arc<ExternalTool>, String> {
    let schema = &entry["inputSchema"];
    let hint = |name: &str| entry["annotations"][name] == Node::Bool(true);
    let mirrors = if mirrors { headers::mirrors(schema)? } else { Vec::new() };
    // Model APIs refuse a whole request for one schema that lacks either of these.
    let parameters = Raw::object(|parameters| {
        parameters.put("type", "object");
        let kept = schema.entries().iter().filter(|(key, value)| key != "type" && !value.is_null());
        for (key, value) in kept {
            parameters.put(key, value);
        }
        if schema["properties"].is_null() {
            parameters.object("properties");
        }
    });
    let description = peer.masked(entry["description"].or(&entry["title"]).str().into());
    let spec =
        ToolSpec { name, description: clip(&description, MAX_TEXT_BYTES).into(), parameters };
    let own = entry["name"].str().to_owned();
    let reads = hint("readOnlyHint");
    let repeatable = reads || hint("idempotentHint");
    let call = move |peer: &McpServer, arguments: &Node, context: &CallContext| {
        let params = Raw::object(|params| _ = params.put("name", &own).put("arguments", arguments));
        let progress = |line| (context.progress)(peer.masked(line));
        let ask = McpRequest::new("tools/call", &params, &context.cancel);
        let ask = McpRequest { mirrors: &mirrors, progress: Some(&progress), repeatable, ..ask };
        let result = peer.request(ask)?;
        Ok(content::of_call(&result.node(), context))
    };
    let class = if reads { EffectClass::Reads } else { EffectClass::Opaque };
    Ok(served_by(peer, spec, class, call))
}

/// Makes a tool that does not keep its server alive.
fn served_by(
    peer: &Arc<McpServer>,
    spec: ToolSpec,
    class: EffectClass,
    call: impl Fn(&McpServer, &Node, &CallContext) -> Result<Outcome, String> + Send + Sync + 'static,
) -> Arc<ExternalTool> {
    let peer = Arc::downgrade(peer);
    let run = move |arguments: &str, context: &CallContext| {
        let peer = peer.upgrade().ok_or("This tool's MCP server has been stopped.")?;
        call(&peer, &Node::parse(arguments).unwrap_or_default(), context)
    };
    ExternalTool { spec, class, runner: Runner::Direct(Arc::new(run)) }.into()
}

/// Makes the tool that reads a server's resources, so that the server's rules cover them.
fn resource_tool(
    peer: &Arc<McpServer>,
    others: &[(String, Arc<ExternalTool>)],
) -> Arc<ExternalTool> {
    let mut name = peer.status().prefix + RESOURCE_TOOL;
    if others.iter().any(|(_, tool)| tool.spec.name.eq_ignore_ascii_case(&name)) {
        name += "_by_uri";
    }
    let parameters = Raw::object(|schema| {
        schema.put("type", "object").object("properties").object("uri").put("type", "string");
    });
    let description = "Read one of this MCP server's resources. Without a uri, list them.".into();
    served_by(peer, ToolSpec { name, description, parameters }, EffectClass::Reads, read_resource)
}

fn read_resource(peer: &McpServer, given: &Node, context: &CallContext) -> Result<Outcome, String> {
    let uri = given["uri"].str();
    let request =
        |method: &str, params: &Raw| peer.request(McpRequest::new(method, params, &context.cancel));
    let mut parts = Vec::new();
    if !uri.is_empty() {
        let read = request("resources/read", &Raw::object(|params| _ = params.put("uri", uri)))?;
        for resource in read.node()["contents"].items() {
            content_blocks::add_resource(resource, &mut parts);
        }
        return Ok(content::outcome(parts, context));
    }
    let mut found = Vec::new();
    // A server may have only one of the two lists.
    match RESOURCE_LISTS.map(|list| pages(&request, list, MAX_PAGES, &mut found)) {
        [Err(cause), Err(_)] => return Err(cause),
        [Ok(false), _] | [_, Ok(false)] => {
            parts.push(Part::Text("[There are more than these.]".into()))
        }
        _ => {}
    }
    parts.extend(found.iter().map(|entry| Part::Text(content_blocks::describe(&entry.node()))));
    Ok(content::outcome(parts, context))
}
