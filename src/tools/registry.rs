//! The tools that a turn can offer, and finding the one that a call means.

use super::env::ToolEnv;
use super::external::ExternalTool;
use super::job::Job;
use super::shell::job_tool;
use super::tool::Tool;
use super::{apply_patch, args, edit, find, grep, ls, optional, read, shell, write};
use crate::base::text::{clip, nearest, same_name};
use crate::config::Settings;
use crate::config::model::Model;
use crate::message::{Call, ToolSpec};
use std::borrow::Cow;
use std::sync::Arc;

/// The order is fixed, so that providers can cache it.
pub static CORE: [&Tool; 9] = [
    &read::TOOL,
    &write::TOOL,
    &edit::TOOL,
    &apply_patch::TOOL,
    &shell::TOOL,
    &grep::TOOL,
    &find::TOOL,
    &ls::TOOL,
    &job_tool::TOOL,
];

/// Says whether a core tool is in the default set for a model, which gets one way to edit.
pub fn suits(tool: &Tool, model: Option<&Model>) -> bool {
    let prefers_patches = model.is_some_and(|model| apply_patch::suits(&model.id));
    let other = if prefers_patches { &edit::TOOL } else { &apply_patch::TOOL };
    tool.name != other.name
}

/// Returns the core tools, and then the declarations of the extensions' tools.
pub fn own_tools() -> impl Iterator<Item = &'static Tool> {
    CORE.iter().copied().chain(optional::TOOLS.iter().flat_map(|(_, tools)| *tools))
}

pub fn core_tool(name: &str) -> Option<&'static Tool> {
    CORE.iter().copied().find(|tool| tool.answers_to(name))
}

/// Says whether the `tools` setting names a set, such as `default` or `mcp`.
pub fn takes_set(settings: &Settings, set: &str) -> bool {
    let given = settings.tools.as_ref();
    given.map_or(set == "default", |names| names.iter().any(|name| same_name(name, set)))
}

/// Refuses a `tools` setting that names what does not exist.
pub fn check_names(names: &[String]) -> Result<(), String> {
    let is_set = |name: &str| {
        ["default", "core", "agents", "mcp", "none"].iter().any(|set| same_name(set, name))
    };
    let is_known = |name: &str| is_set(name) || own_tools().any(|tool| tool.answers_to(name));
    match names.iter().find(|name| !is_known(name)) {
        Some(unknown) => Err(format!(
            "tools: there is no tool `{}`; use default, core, agents, mcp, none, or any of {}",
            clip(unknown, 64),
            own_tools().map(|tool| tool.name).collect::<Vec<_>>().join(", ")
        )),
        None => Ok(()),
    }
}

#[derive(Clone)]
pub enum OfferedTool {
    Own(&'static Tool),
    /// The tool is shown with this description, and without its optional parameters, which still
    /// work.
    Plain(&'static Tool, &'static str),
    External(Arc<ExternalTool>),
}

impl OfferedTool {
    pub fn name(&self) -> &str {
        match self {
            Self::Own(tool) | Self::Plain(tool, _) => tool.name,
            Self::External(tool) => &tool.spec.name,
        }
    }

    /// Returns its name and those that other agents have for it.
    pub fn names(&self) -> Vec<&str> {
        if let Self::Own(tool) | Self::Plain(tool, _) = self {
            tool.names().collect()
        } else {
            vec![self.name()]
        }
    }

    pub fn spec(&self) -> ToolSpec {
        match self {
            Self::Own(tool) => tool.spec(),
            Self::Plain(tool, description) => tool.plain_spec(description),
            Self::External(tool) => tool.spec.clone(),
        }
    }

    pub fn looks_only(&self) -> bool {
        match self {
            Self::Own(tool) | Self::Plain(tool, _) => tool.looks_only,
            Self::External(tool) => tool.class.only_looks(),
        }
    }

    pub fn prepare(&self, arguments: &str, env: &ToolEnv) -> Result<Job, String> {
        match self {
            Self::Own(tool) | Self::Plain(tool, _) => tool.prepare(arguments, env),
            Self::External(tool) => tool.prepare(arguments),
        }
    }
}

const NO_SUCH_TOOL: &str = "There is no tool named";

/// Returns the offered tool that a call means.
pub fn find<'a>(offered: &'a [OfferedTool], name: &str) -> Result<&'a OfferedTool, String> {
    let exact = offered.iter().find(|tool| tool.name() == name);
    let loose = |tool: &&OfferedTool| tool.names().iter().any(|known| same_name(known, name));
    exact.or_else(|| offered.iter().find(loose)).ok_or_else(|| {
        let near = nearest(name, &mut offered.iter().map(OfferedTool::name));
        let hint = near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        match offered.iter().map(OfferedTool::name).collect::<Vec<_>>().join(", ") {
            all if all.is_empty() => {
                format!("{NO_SUCH_TOOL} {name}, nor any other. Answer in text.")
            }
            all => format!("{NO_SUCH_TOOL} {name}.{hint} The tools are: {all}."),
        }
    })
}

/// Returns the tool that runs a call, and the call as that tool takes it.
pub fn resolve<'a>(
    offered: &[OfferedTool],
    call: &'a Call,
) -> Result<(OfferedTool, Cow<'a, Call>), String> {
    let tool = find(offered, &call.name)?;
    Ok(match apply_patch::typed_as_command(call) {
        Some(patch) if tool.name() == shell::TOOL.name => {
            (OfferedTool::Own(&apply_patch::TOOL), Cow::Owned(patch))
        }
        _ => (tool.clone(), Cow::Borrowed(call)),
    })
}

/// Describes a call as clients show it, whatever spelling the model used.
pub struct CallSummary {
    pub tool: String,
    /// The subject is the first argument: a path, a command or a pattern. A patch gives its paths.
    pub subject: String,
}

pub fn label(call: &Call) -> CallSummary {
    if let Some(patch) = apply_patch::typed_as_command(call) {
        return label(&patch);
    }
    let Some(tool) = own_tools().find(|tool| tool.answers_to(&call.name)) else {
        return CallSummary { tool: call.name.clone(), subject: String::new() };
    };
    let mut subject = args::subject(&call.arguments, tool.name, tool.params.first());
    if tool.name == apply_patch::TOOL.name {
        subject = tool.parse(&call.arguments).map_or(String::new(), |it| apply_patch::subject(&it));
    } else if tool.name == job_tool::TOOL.name
        && let Some(input) = tool.parse(&call.arguments).ok().and_then(|it| it.given("input"))
    {
        subject = format!("{subject} {}", input.trim_end()).trim_start().into();
    }
    CallSummary { tool: tool.name.into(), subject }
}
