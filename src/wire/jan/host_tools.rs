//! The tools that a client declares and runs itself. One bad declaration refuses them all.

use super::input::Fields;
use super::types::{Function, ToolSpec};
use crate::api::{EffectClass, HostTool, Profile};
use crate::base::json::{Node, Raw};
use crate::base::schema::TYPES;
use crate::base::sha256;
use crate::base::text::{head, one_line};
use crate::message;
use crate::wire::params::{Filled, Param, params, words};
use std::sync::Arc;

const PREFIX: &str = "host__";
const MAX_NAME: usize = 64;
const MAX_TOOLS: usize = 1024;
/// These are the names of Jan's own tools. Treadle's names stay free, since the prefix keeps a
/// host's tools apart from them.
const RESERVED: &str = "read ls find grep write edit shell bash web_search web_fetch memory_list \
memory_read memory_write skill_list skill_read skill_write ask todo monitor dispatch_subagent \
list_subagents";

words! {
    Capability { "read" => Read, "actuator" => Actuator }
}

params! {
    Declaration<'a> closed {
        name: Filled<'a>,
        description: Option<&'a str>,
        parameters: Option<Fields<'a>>,
        capability: Option<Capability>,
    }
}

/// Reads a host's declarations. With `gated` the host decides for itself, and nobody is asked.
/// The error names the entry.
pub fn declare(list: &Node, gated: bool) -> Result<Vec<Arc<HostTool>>, String> {
    let entries = match list {
        Node::List(entries) if entries.len() <= MAX_TOOLS => entries,
        _ => return Err("tools must be a list of at most 1,024 declarations".into()),
    };
    let mut tools = Vec::new();
    for (at, entry) in entries.iter().enumerate() {
        let named = |cause| format!("tools[{at}] `{}`: {cause}", one_line(entry["name"].str(), 80));
        tools.push(tool(entry, gated, &tools).map_err(named)?.into());
    }
    Ok(tools)
}

fn tool(entry: &Node, gated: bool, earlier: &[Arc<HostTool>]) -> Result<HostTool, String> {
    let Declaration { name: Filled(declared), description, parameters, capability } =
        Param::read(entry)?;
    let name = advertised(declared);
    if declared.contains(char::is_control) {
        return Err("name must have no control characters".into());
    } else if RESERVED.split(' ').any(|reserved| reserved == declared) {
        return Err("that is the name of a built-in tool; choose another".into());
    } else if let Some(at) = earlier.iter().position(|tool| tool.spec.name == name) {
        return Err(format!("tools[{at}] is {name} already; rename one of them"));
    }
    let class = match capability {
        Some(Capability::Read) => EffectClass::Free,
        _ if gated => EffectClass::Gated,
        Some(Capability::Actuator) => EffectClass::Actuator,
        None => EffectClass::Opaque,
    };
    let schema = parameters.map_or(&Node::Null, |it| it.0);
    require_checkable(schema)?;

    let parameters = Raw::object(|out| {
        // Providers refuse a schema that does not say so.
        out.put_some("type", schema["type"].is_null().then_some("object"));
        for (key, value) in schema.entries() {
            out.put(key, value);
        }
        if schema.entries().is_empty() {
            out.object("properties");
        }
    });
    let spec =
        message::ToolSpec { name, description: description.unwrap_or_default().into(), parameters };
    Ok(HostTool { name: declared.into(), spec, class })
}

/// Refuses what the checker would pass over, which would leave an actuator without its limit.
fn require_checkable(schema: &Node) -> Result<(), String> {
    const BOUNDS: &str =
        "minimum maximum exclusiveMinimum exclusiveMaximum minItems maxItems minLength maxLength";
    schema.entries().iter().try_for_each(|(keyword, given)| match (&**keyword, given) {
        ("properties", _) => given.entries().iter().try_for_each(|it| require_checkable(&it.1)),
        ("items" | "additionalProperties", _) => {
            given.items().iter().try_for_each(require_checkable)
        }
        ("type", _) if given.items().iter().any(|it| !TYPES.contains(&it.str())) => {
            Err(format!("each `type` in its parameters must be one of {}", TYPES.join(", ")))
        }
        (keyword, Node::Text(_)) if BOUNDS.split(' ').any(|bound| bound == keyword) => {
            Err(format!("`{keyword}` in its parameters must be a number, with no quotes"))
        }
        _ => Ok(()),
    })
}

/// Makes the name that the model sees. One that providers would refuse is cleaned and gets a hash.
fn advertised(declared: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    if declared.chars().all(|c| is_plain(c) || c == '_')
        && !declared.contains("__")
        && PREFIX.len() + declared.len() <= MAX_NAME
    {
        return format!("{PREFIX}{declared}");
    }
    let words: Vec<_> = declared.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect();
    let stem = if words.is_empty() { "tool".into() } else { words.join("_") };
    let hash = sha256(declared.as_bytes());
    format!("{PREFIX}{}_{}", head(&stem, 49).trim_end_matches('_'), head(&hash, 8))
}

/// Lists the host's tools that the model is offered.
pub(super) fn specs(profile: &Profile) -> Vec<ToolSpec<'_>> {
    let hosts = profile.tools.iter().filter(|tool| tool.name.starts_with(PREFIX));
    let specs = hosts.map(|message::ToolSpec { name, description, parameters }| ToolSpec {
        r#type: "function",
        function: Function { name, description, parameters },
    });
    specs.collect()
}
