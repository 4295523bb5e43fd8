//! Which tools a turn offers. The order is fixed, so that providers can cache it.

use super::external::ExternalTool;
use super::{
    Job, Tool, agents, apply_patch, edit, find, grep, ls, memory, planning, read, shell, skill,
    write,
};
use crate::base::json::Node;
use crate::base::text::{clip, nearest, same_name};
use crate::config::model::Model;
use crate::config::{Mode, Sandbox, Settings};
use crate::ext::memory::Memory;
use crate::ext::web;
use crate::message::{Call, ToolSpec};
use crate::workspace::scope::Scope;
use std::sync::Arc;

/// What decides whether a tool can be used.
pub struct Situation<'a> {
    pub settings: &'a Settings,
    pub model: Option<&'a Model>,
    pub mode: Mode,
    pub has_skills: bool,
    pub may_spawn: bool,
    /// The client answers questions, reviews plans, follows goals.
    pub questions: bool,
    pub plans: bool,
    pub goals: bool,
    pub has_goal: bool,
}

#[derive(PartialEq)]
enum Set {
    Core,
    /// In the default set, unless the window is small.
    Roomy,
    /// In the default set at any size, since the user has set up something that needs it.
    Wanted,
}

type Usable = fn(&Situation) -> bool;

static TABLE: &[(&Tool, Set, Usable)] = &[
    (&read::TOOL, Set::Core, |_| true),
    (&write::TOOL, Set::Core, |_| true),
    (&edit::TOOL, Set::Core, |now| !now.prefers_patches()),
    (&apply_patch::TOOL, Set::Core, |now| now.prefers_patches()),
    (&shell::TOOL, Set::Core, |_| true),
    (&grep::TOOL, Set::Core, |_| true),
    (&find::TOOL, Set::Core, |_| true),
    (&ls::TOOL, Set::Core, |_| true),
    (&agents::SPAWN, Set::Roomy, |now| now.may_spawn),
    (&agents::WAIT, Set::Roomy, |now| now.may_spawn),
    (&agents::LIST, Set::Roomy, |now| now.may_spawn),
    (&agents::MESSAGE, Set::Roomy, |now| now.may_spawn),
    (&agents::CLOSE, Set::Roomy, |now| now.may_spawn),
    (&planning::UPDATE_PLAN, Set::Roomy, |_| true),
    (&planning::ASK, Set::Roomy, |now| now.questions),
    (&planning::GET_GOAL, Set::Roomy, |now| now.goals),
    (&planning::CREATE_GOAL, Set::Roomy, |now| now.goals),
    (&planning::UPDATE_GOAL, Set::Roomy, |now| now.goals),
    (&skill::TOOL, Set::Wanted, |now| now.has_skills),
    (&memory::LIST, Set::Wanted, |now| now.keeps_notes()),
    (&memory::READ, Set::Wanted, |now| now.keeps_notes()),
    (&memory::WRITE, Set::Wanted, |now| now.keeps_notes()),
    (&memory::RECALL, Set::Wanted, |now| now.keeps_notes()),
    (&web::FETCH, Set::Wanted, |now| now.settings.web),
    (&web::SEARCH, Set::Wanted, |now| now.settings.web && now.settings.web_search_url.is_some()),
    (&planning::PROPOSE_PLAN, Set::Wanted, |now| now.plans && now.mode == Mode::Plan),
];

/// In place of the core set. A small model fills in every parameter that it is shown, and chooses
/// worse among more tools.
static PLAIN: [(&Tool, &str); 4] = [
    (
        &shell::TOOL,
        "Run a command. Use it to run scripts (python3, sh), rename or move (mv), copy (cp), delete (rm), search (grep -rn) and count (wc -l).",
    ),
    (&write::TOOL, "Create a file, or change a file by writing its whole new content."),
    (&read::TOOL, "Read a file or list a folder."),
    (&edit::TOOL, "Only for files of over 50 lines: replace one piece of text."),
];

impl Situation<'_> {
    fn prefers_patches(&self) -> bool {
        self.model.is_some_and(|model| apply_patch::suits(&model.id))
    }

    fn keeps_notes(&self) -> bool {
        let Settings { memory, auto_memory, bare, .. } = *self.settings;
        memory || auto_memory || !(bare || Memory::of(self.settings).is_empty())
    }

    /// Whether the `tools` setting takes in a word or a set.
    fn names(&self, word: &str) -> bool {
        takes(self.settings, word)
    }

    fn offers(&self, tool: &Tool, set: &Set, usable: Usable) -> bool {
        let given = self.settings.tools.as_deref();
        // However small the window, a model must be able to end its goal.
        let is_needed = self.has_goal && tool.name == planning::UPDATE_GOAL.name;
        let cramped = given.is_none()
            && self.model.is_some_and(|it| self.settings.is_small(it))
            && !is_needed;
        let in_set = (self.names("default") && !(cramped && *set == Set::Roomy))
            || (self.names("core") && *set == Set::Core)
            || (self.names("agents") && agents::ALL.iter().any(|it| it.name == tool.name));
        let by_name = given.unwrap_or_default().iter().any(|name| tool.answers_to(name));
        let from_outside = matches!(*set, Set::Core) || tool.name.starts_with("memory_");
        (by_name && from_outside) || ((by_name || in_set) && usable(self))
    }

    pub fn select(&self) -> Vec<Offer> {
        let settings = self.settings;
        let may_escalate =
            settings.sandbox() != Sandbox::Off && settings.sandbox_required_by().is_none();
        let chosen = TABLE.iter().filter(|(tool, set, usable)| self.offers(tool, set, *usable));
        let offer = |&(tool, ..): &(&'static Tool, _, _)| {
            Offer::Own(if may_escalate && tool.name == "shell" { &shell::ESCALATING } else { tool })
        };
        if !self.model.is_some_and(|model| settings.coaches(model)) {
            return chosen.map(offer).collect();
        }
        let others = chosen.filter(|(_, set, _)| *set != Set::Core).map(offer);
        PLAIN
            .iter()
            .map(|(tool, description)| Offer::Plain(tool, description))
            .chain(others)
            .collect()
    }
}

fn takes(settings: &Settings, word: &str) -> bool {
    let given = settings.tools.as_ref();
    given.map_or(word == "default", |names| names.iter().any(|name| same_name(name, word)))
}

/// If not, no MCP server is even started.
pub fn takes_mcp(settings: &Settings) -> bool {
    takes(settings, "default") || takes(settings, "mcp")
}

pub fn own_tools() -> impl Iterator<Item = &'static Tool> {
    TABLE.iter().map(|row| row.0)
}

/// Refuses a `tools` setting that names what does not exist.
pub fn check_names(names: &[String]) -> Result<(), String> {
    let is_set = |name: &str| {
        ["default", "core", "agents", "mcp", "none"].iter().any(|set| same_name(set, name))
    };
    let is_known = |name: &str| is_set(name) || own_tools().any(|tool| tool.answers_to(name));
    names.iter().find(|name| !is_known(name)).map_or(Ok(()), |unknown| {
        Err(format!(
            "tools: there is no tool `{}`; use default, core, agents, mcp, none, or any of {}",
            clip(unknown, 64),
            own_tools().map(|tool| tool.name).collect::<Vec<_>>().join(", ")
        ))
    })
}

#[derive(Clone)]
pub enum Offer {
    Own(&'static Tool),
    /// With this description, and without its optional parameters, which still work.
    Plain(&'static Tool, &'static str),
    Foreign(Arc<ExternalTool>),
}

impl Offer {
    pub fn name(&self) -> &str {
        match self {
            Self::Own(tool) | Self::Plain(tool, _) => tool.name,
            Self::Foreign(tool) => &tool.spec.name,
        }
    }

    /// Its name and those that other agents have for it.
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
            Self::Foreign(tool) => tool.spec.clone(),
        }
    }

    pub fn looks_only(&self) -> bool {
        match self {
            Self::Own(tool) | Self::Plain(tool, _) => tool.looks_only,
            Self::Foreign(tool) => tool.nature.only_looks(),
        }
    }

    pub fn prepare(&self, arguments: &str, scope: &Scope) -> Result<Job, String> {
        match self {
            Self::Own(tool) | Self::Plain(tool, _) => tool.prepare(arguments, scope),
            Self::Foreign(tool) => tool.prepare(arguments),
        }
    }

    /// The arguments under their declared names.
    pub fn regular_arguments<'a>(&self, arguments: &'a str) -> Node<'a> {
        match self {
            Self::Own(tool) | Self::Plain(tool, _) => tool.regular_arguments(arguments),
            Self::Foreign(_) => Node::parse(arguments).unwrap_or_default(),
        }
    }
}

const NO_SUCH_TOOL: &str = "There is no tool named";

/// The offered tool that a call means.
pub fn find<'a>(offered: &'a [Offer], name: &str) -> Result<&'a Offer, String> {
    let exact = offered.iter().find(|tool| tool.name() == name);
    let loose = |tool: &&Offer| tool.names().iter().any(|known| same_name(known, name));
    exact.or_else(|| offered.iter().find(loose)).ok_or_else(|| {
        let near = nearest(name, &mut offered.iter().map(Offer::name));
        let hint = near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        match offered.iter().map(Offer::name).collect::<Vec<_>>().join(", ") {
            all if all.is_empty() => {
                format!("{NO_SUCH_TOOL} {name}, nor any other. Answer in text.")
            }
            all => format!("{NO_SUCH_TOOL} {name}.{hint} The tools are: {all}."),
        }
    })
}

/// A call as clients show it, whatever spelling the model used.
pub struct CallSummary {
    pub tool: String,
    /// Its first argument: the path, the command or the pattern. For a patch, its paths.
    pub subject: String,
}

fn own_tool(call: &Call) -> Option<&'static Tool> {
    own_tools().find(|tool| tool.answers_to(&call.name))
}

pub fn label(call: &Call) -> CallSummary {
    let Some(tool) = own_tool(call) else {
        return CallSummary { tool: call.name.clone(), subject: String::new() };
    };
    let first = super::args::subject(&call.arguments, tool);
    let is_patch = tool.name == apply_patch::TOOL.name;
    let subject = if is_patch { apply_patch::subject(&first) } else { first };
    CallSummary { tool: tool.name.into(), subject }
}
