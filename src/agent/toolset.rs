//! Chooses the tools that an agent is offered. The order is fixed, so that providers can cache it.

use crate::config::model::Model;
use crate::config::rule::RuleKind;
use crate::config::{Mode, Sandbox, Settings};
use crate::gate::Caller;
use crate::policy::rules::Rules;
use crate::tools::external::ExternalTool;
use crate::tools::registry::{self, OfferedTool, takes_set};
use crate::tools::{Tool, shell};
use std::sync::Arc;

/// The tools that have been chosen so far, and what they are chosen for.
pub struct Toolset<'a> {
    pub settings: &'a Settings,
    pub model: Option<&'a Model>,
    pub caller: &'a Caller,
    pub builtin: Vec<OfferedTool>,
    /// The tools that the host or a server runs. They follow the built-in ones.
    pub external: Vec<Arc<ExternalTool>>,
}

/// Says which values of the `tools` setting include a tool, apart from its own name.
#[derive(Clone, Copy, PartialEq)]
pub enum ToolGroup {
    Core,
    /// The tool is in `agents`, and in `default` unless the window is small.
    Agents,
    /// The tool is in `default` unless the window is small.
    Roomy,
    /// The tool is in `default` at any size, since the user has set up something that needs it.
    Wanted,
}

impl<'a> Toolset<'a> {
    /// Starts with the core tools.
    pub fn new(
        settings: &'a Settings,
        model: Option<&'a Model>,
        caller: &'a Caller,
        may_escalate: bool,
    ) -> Self {
        let mut toolset =
            Self { settings, model, caller, builtin: Vec::new(), external: Vec::new() };
        let confined = if may_escalate { &shell::CONFINED } else { &shell::CONFINED_FOR_GOOD };
        for tool in registry::CORE {
            if settings.sandbox() != Sandbox::Off && tool.name == shell::TOOL.name {
                toolset.add(confined, ToolGroup::Core);
            } else if registry::suits(tool, model) || toolset.is_named(tool) {
                toolset.add(tool, ToolGroup::Core);
            }
        }
        toolset
    }

    /// Says whether the `tools` setting names this very tool.
    pub fn is_named(&self, tool: &Tool) -> bool {
        self.settings.tools.iter().flatten().any(|name| tool.answers_to(name))
    }

    /// Offers a tool if the `tools` setting includes it.
    pub fn add(&mut self, tool: &'static Tool, group: ToolGroup) {
        let settings = self.settings;
        let is_cramped =
            settings.tools.is_none() && self.model.is_some_and(|model| settings.is_small(model));
        let in_default = takes_set(settings, "default");
        let in_a_set = match group {
            ToolGroup::Core => in_default || takes_set(settings, "core"),
            ToolGroup::Agents => (in_default && !is_cramped) || takes_set(settings, "agents"),
            ToolGroup::Roomy => in_default && !is_cramped,
            ToolGroup::Wanted => in_default,
        };
        if in_a_set || self.is_named(tool) {
            self.builtin.push(OfferedTool::Own(tool));
        }
    }

    /// Returns all of the tools, without the external ones that could never run.
    pub fn finish(self, mode: Mode, rules: &Rules) -> Vec<OfferedTool> {
        let only_looks = mode == Mode::Plan || self.caller.is_read_only();
        let mut tools = self.builtin;
        for tool in self.external {
            let is_denied = rules.on_tool(RuleKind::Deny, &tool.spec.name).is_some();
            if !is_denied && (tool.class.only_looks() || !only_looks) {
                tools.push(OfferedTool::External(tool));
            }
        }
        tools.truncate(self.model.map_or(usize::MAX, |model| model.preset().max_tools));
        tools
    }
}
