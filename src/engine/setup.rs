//! What a turn's requests open with, the system prompt and the tools, and the record of it.

use super::ask::no_model;
use super::goal;
use super::link::Role;
use super::turn::Turn;
use crate::agent::session::SessionHandle;
use crate::api::{Ending, ServerStatus, SkillKind};
use crate::base::{VERSION, lock};
use crate::config::Mode;
use crate::config::model::Model;
use crate::journal::record::{Record, RequestSettings, Section};
use crate::tools::registry::Offer;
use crate::tools::{ToolEnv, shell};
use crate::workspace::prompt::{self, Prompt};

/// The source of a prompt that the user gave in place of ours.
pub(crate) const WHOLE_PROMPT: &str = "system prompt";
const PLANNING: &str = "This is plan mode: read and search, and change nothing.";
const SUBAGENT: &str = "You are a subagent with one task. Your last message is all that the agent who sent you will see.";

impl SessionHandle {
    /// `earlier` is the prompt so far, of which some is kept.
    pub(crate) fn prompt(
        &self,
        model: &Model,
        role: &Role,
        tools: &[Offer],
        bench: &ToolEnv,
        earlier: &[Section],
    ) -> Prompt {
        let settings = &self.config.settings;
        let visible = |path: &_, content| bench.may_show("read", path, content);
        let mut prompt = Prompt::default();
        match &settings.system_prompt {
            Some(whole) if role.is_main() => prompt.add(WHOLE_PROMPT, whole.clone()),
            _ => {
                prompt = prompt::build(settings, model, shell::program(), earlier, &visible);
                self.add_circumstances(&mut prompt, role, tools);
            }
        }
        settings.append_system_prompt.iter().for_each(|text| prompt.add("appended", text.clone()));
        if let Some(schema) = settings.output_schema.as_ref().filter(|_| role.is_main()) {
            let demand = "Your final answer must be JSON alone, valid under this schema:";
            prompt.add("output schema", format!("{demand} {}", schema.text()));
        }
        prompt.sections.iter_mut().for_each(|section| bench.secrets.mask(&mut section.text));
        prompt
    }

    fn add_circumstances(&self, prompt: &mut Prompt, role: &Role, tools: &[Offer]) {
        let (library, offers) =
            (&self.config.library, |name| tools.iter().any(|it| it.name() == name));
        library
            .skill_index()
            .into_iter()
            .filter(|_| offers("skill"))
            .for_each(|index| prompt.add("skills", index));
        let pins = self.shared.journal.state().pins.clone();
        for name in pins {
            match library.find(SkillKind::Skill, &name).map(|skill| skill.expand("")) {
                Some(Ok(body)) => prompt.add(&format!("pinned skill {name}"), body),
                Some(Err(cause)) => prompt.warnings.push(cause),
                None => prompt.warnings.push(format!("the pinned skill {name} is no longer there")),
            }
        }
        for ServerStatus { name, offers: own, .. } in self.shared.mcp.list().statuses() {
            if !own.instructions.is_empty()
                && own.tools.iter().any(|(_, tool)| tools.iter().any(|it| it.name() == tool.name))
            {
                let text =
                    format!("The MCP server {name} says of its tools:\n{}", own.instructions);
                prompt.add(&format!("MCP server {name}"), text);
            }
        }
        let models = &self.config.settings.subagent_models;
        if offers("spawn_agent") && !models.is_empty() {
            let lines: String =
                models.iter().map(|(id, note)| format!("\n- {id}: {note}")).collect();
            prompt
                .add("subagent models", format!("A subagent may use one of these models:{lines}"));
        }
        if role.agent().is_some() {
            prompt.add("subagent", SUBAGENT.into());
        } else if let Some(goal) = goal::active(self) {
            prompt.add("goal", format!("The goal of this session: {}", goal.objective));
        }
        if self.mode() == Mode::Plan {
            let how =
                if offers("propose_plan") { "call propose_plan" } else { "answer with your plan" };
            prompt.add("plan mode", format!("{PLANNING} When you know what to do, {how}."));
        }
    }
}

impl Turn<'_> {
    /// Records the settings in force, unless they are those that the journal already has.
    pub(crate) fn record_settings(&mut self, model: Model) -> Result<(), Ending> {
        let (link, settings) = (self.link, &self.link.config.settings);
        let project = settings.project.to_string_lossy().into_owned();
        let earlier = self.history().setup.as_ref().filter(|setup| setup.project == project);
        let earlier = earlier.map_or(&[][..], |setup| &setup.prompt);
        let prompt = link.prompt(&model, &link.role, &self.tools, &self.bench, earlier);
        prompt.warnings.into_iter().for_each(|warning| self.warn_once(warning));
        let masked = |setting: &dyn ToString| {
            let mut text = setting.to_string();
            link.config.secrets.mask(&mut text);
            text
        };
        self.record_setup(Box::new(RequestSettings {
            version: VERSION.into(),
            project,
            model,
            mode: link.mode(),
            sandbox: settings.sandbox(),
            rules: settings.rules.iter().map(|rule| masked(rule)).collect(),
            hooks: settings.hooks.iter().map(|hook| masked(hook)).collect(),
            prompt: prompt.sections,
            tools: self.tools.iter().map(Offer::spec).collect(),
        }))
    }

    /// For the rest of the turn.
    pub(crate) fn adjust_model(&mut self, model: Model) -> Result<(), Ending> {
        let setup = self.history().setup.clone().ok_or_else(no_model)?;
        *lock(&self.bench.window) = model.context_window;
        self.record_setup(Box::new(RequestSettings { model, ..*setup }))
    }

    pub(crate) fn record_setup(&mut self, setup: Box<RequestSettings>) -> Result<(), Ending> {
        if self.history().setup.as_ref() == Some(&setup) {
            Ok(())
        } else {
            self.record(Record::Settings(setup))
        }
    }
}
