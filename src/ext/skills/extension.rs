//! Gives a session its skills and commands: the prompt's index, the `skill` tool, `/name` and pins.

use super::entry::{expand, expand_with, folder_of};
use super::{discover, skill_index};
use crate::agent::context::TurnContext;
use crate::agent::extension::{CallError, Extension, ParsedCall, PromptContext, Reaction};
use crate::agent::handle::AgentHandle;
use crate::agent::session::SessionHandle;
use crate::agent::tool_calls::run_side_call;
use crate::agent::toolset::{ToolGroup, Toolset};
use crate::api::{
    CommandError, ConfigChange, ExtensionOp, Kind, Profile, SkillKind, SkillRegistry,
};
use crate::base::json::Raw;
use crate::base::lock;
use crate::base::text::clip;
use crate::gate::Caller;
use crate::journal::record::Record;
use crate::journal::store::new_id;
use crate::journal::views::history::History;
use crate::message::{Call, Part};
use crate::tools::{Job, Tool, optional};
use crate::workspace::prompt::Prompt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

static TOOL: Tool =
    Tool { prepare: |args, _| Ok(Job::InSession(args.text("name"))), ..optional::SKILL };

#[derive(Default)]
pub struct Skills(Mutex<Arc<SkillRegistry>>);

impl Skills {
    fn registry(&self) -> Arc<SkillRegistry> {
        lock(&self.0).clone()
    }
}

impl Extension for Skills {
    fn configure(&self, session: &SessionHandle, _: Option<&ConfigChange>) {
        let registry = discover(&session.config.settings);
        *lock(&self.0) = registry.into();
    }

    fn describe(&self, profile: &mut Profile) {
        profile.skills = self.registry();
        profile.notices.extend(profile.skills.warnings.iter().cloned());
    }

    fn tools(&self, _: &SessionHandle, toolset: &mut Toolset) {
        if skill_index(&self.registry()).is_some() {
            toolset.add(&TOOL, ToolGroup::Wanted);
        }
    }

    fn prompt(&self, context: &PromptContext, prompt: &mut Prompt) {
        let registry = self.registry();
        if context.offers(TOOL.name)
            && let Some(index) = skill_index(&registry)
        {
            prompt.add("skills", index);
        }
        let pins = context.session.shared.journal.state().pins.clone();
        for name in pins {
            match registry.find(SkillKind::Skill, &name).map(|skill| expand(skill, "")) {
                Some(Ok(body)) => prompt.add(&format!("pinned skill {name}"), body),
                Some(Err(cause)) => prompt.warnings.push(cause),
                None => prompt.warnings.push(format!("the pinned skill {name} is no longer there")),
            }
        }
    }

    fn readable_folders(&self) -> Vec<PathBuf> {
        self.registry().entries.iter().filter_map(folder_of).map(Into::into).collect()
    }

    fn has_command(&self, name: &str) -> bool {
        self.registry().invoked(name).is_some()
    }

    fn expand(
        &self,
        name: &str,
        arguments: &str,
        agent: &AgentHandle,
    ) -> Result<Vec<Part>, String> {
        let registry = self.registry();
        let skill = registry
            .invoked(name)
            .ok_or_else(|| format!("unknown command: /{}", clip(name, 200)))?;
        Ok(vec![Part::Text(expand_with(skill, arguments, &mut |it| run_inline(agent, it))?)])
    }

    fn handle(self: Arc<Self>, session: &SessionHandle, op: ExtensionOp, _: &str) -> Reaction {
        let ExtensionOp::Pin(name) = op else { return Ok(Vec::new()) };
        let registry = self.registry();
        let skill = registry.find(SkillKind::Skill, name.trim_start_matches('/'));
        let skill = skill
            .ok_or_else(|| CommandError::invalid(format!("unknown skill: {}", clip(&name, 80))))?;
        expand(skill, "")?;
        let mut skills = session.shared.journal.state().pins.clone();
        if !skills.contains(&skill.name) {
            skills.push(skill.name.clone());
        }
        session.shared.journal.record_durably(&Record::Pins { skills })?;
        Ok(Vec::new())
    }

    fn run_tool(&self, turn: &mut TurnContext, parsed: ParsedCall) -> Result<String, CallError> {
        match self.registry().find(SkillKind::Skill, parsed.args.text("name").trim()) {
            Some(skill) if !skill.unlisted => {
                let arguments = parsed.args.text("arguments");
                Ok(expand_with(skill, &arguments, &mut |it| run_inline(turn.agent, it))?)
            }
            _ => Err(CallError::Refused(
                "There is no such skill. Use a name from your instructions.".into(),
            )),
        }
    }
}

/// Runs a body's inline command as a call of `shell`, and returns what takes its place.
fn run_inline(agent: &AgentHandle, command: &str) -> String {
    let shown = clip(command, 200);
    if agent.caller.is_read_only() {
        return format!("[`{shown}` was not run: you may only read]");
    }
    let arguments = Raw::object(|arguments| {
        arguments.put("command", command);
    });
    let id = format!("inline-{}", new_id());
    let call = Call { id, name: "shell".into(), arguments: arguments.text().into(), opaque: None };
    let caller = AgentHandle::new(agent.session.clone(), agent.cancel.clone(), Caller::Client);
    let outcome = run_side_call(&caller, History::default(), call);
    if outcome.detail.is_none() {
        let mut notice = format!("the inline command `{shown}` did not run: {}", outcome.text);
        agent.session.config.secrets.mask(&mut notice);
        agent.emit(Kind::Notice(notice));
        return format!("[`{shown}` did not run. {}]", outcome.text);
    }
    outcome.text.strip_suffix("[exit 0]").unwrap_or(&outcome.text).trim_end().into()
}
