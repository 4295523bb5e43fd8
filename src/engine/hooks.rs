//! Where in a session's life each kind of hook runs, and what its word counts for.

use super::link::Link;
use super::turn::Turn;
use crate::agent::session::ResolvedConfig;
use crate::api::{Ending, Fault, Kind};
use crate::base::cancel::Cancel;
use crate::base::json::{Node, Object};
use crate::config::hooks::HookEvent;
use crate::config::keys::name_of;
use crate::gate::hooks::{HookDecision, HookOutput, Hooks, claude_name};
use crate::journal::record::Record;
use crate::message::{Call, Outcome};
use crate::tools::registry::Offer;

fn run(
    config: &ResolvedConfig,
    session: &str,
    cancel: &Cancel,
    when: HookEvent,
    tool: &[&str],
    fill: &dyn Fn(&mut Object),
) -> Vec<HookOutput> {
    let hooks = Hooks {
        settings: &config.settings,
        session,
        environment: &|| config.secrets.child_environment(),
        cancel,
    };
    let mut all = hooks.run(when, tool, fill);
    for said in &mut all {
        config.secrets.mask(&mut said.text);
        config.secrets.mask(&mut said.command);
    }
    all
}

/// Runs the hooks that cannot block, and returns what they have to tell the user.
pub(crate) fn notify(
    config: &ResolvedConfig,
    session: &str,
    cancel: &Cancel,
    when: HookEvent,
) -> Vec<String> {
    let spoke = run(config, session, cancel, when, &[], &|_| {})
        .into_iter()
        .filter(|said| !said.text.is_empty());
    spoke
        .map(|said| format!("hook ({}): {}", name_of(when, &HookEvent::NAMES), said.text))
        .collect()
}

pub(crate) fn after_turn(link: &Link) {
    notify(&link.config, &link.shared.id, &link.cancel, HookEvent::Stop)
        .into_iter()
        .for_each(|text| link.emit(Kind::Notice(text)));
}

impl Turn<'_> {
    pub(crate) fn guard_prompt(&mut self, prompt: &str) -> Result<(), Ending> {
        let (config, id, cancel) = (&self.link.config, &self.link.shared.id, &self.link.cancel);
        let said = run(config, id, cancel, HookEvent::UserPromptSubmit, &[], &|input| {
            _ = input.put("prompt", prompt)
        });
        let Some(blocked) = said.into_iter().find(|said| said.stance != HookDecision::Passes)
        else {
            return Ok(());
        };
        cancel.check()?;
        self.record(Record::Note {
            text: format!("the hook `{}` blocked a message", blocked.command),
        })?;
        Err(Ending::Failed(Fault::Blocked, format!("a hook blocked the message: {}", blocked.text)))
    }

    pub(crate) fn tool_hooks(
        &self,
        when: HookEvent,
        call: &Call,
        tool: &Offer,
        outcome: Option<&Outcome>,
    ) -> Vec<HookOutput> {
        let (config, id, cancel) = (&self.link.config, &self.link.shared.id, &self.link.cancel);
        if config.settings.hooks.is_empty() {
            return Vec::new();
        }
        // Under their declared names, so that another spelling cannot slip past a guard.
        let arguments = tool.regular_arguments(&call.arguments);
        let mut for_claude = arguments.entries().to_vec();
        let path = arguments["path"].as_str().map(|path| config.settings.project.join(path));
        for_claude.extend(path.map(|path| {
            ("file_path".into(), Node::Text(path.to_string_lossy().into_owned().into()))
        }));
        let (for_claude, name) = (Node::Map(for_claude), claude_name(tool.name()));
        let names: Vec<_> = tool.names().into_iter().chain([name.as_str()]).collect();
        run(config, id, cancel, when, &names, &|input| {
            input
                .put("tool", tool.name())
                .put("arguments", &arguments)
                .put("tool_name", &name)
                .put("tool_input", &for_claude);
            let text = outcome.map(|outcome| &outcome.text);
            input
                .put("tool_use_id", &call.id)
                .put_some("output", text)
                .put_some("tool_response", text);
        })
    }

    /// The call has run, so a hook can no longer stop it; the model hears its objection.
    pub(crate) fn after_tool(&self, call: &Call, tool: &Offer, outcome: &mut Outcome) {
        for said in self.tool_hooks(HookEvent::PostToolUse, call, tool, Some(outcome)) {
            if said.stance != HookDecision::Passes && self.link.cancel.check().is_ok() {
                outcome.text += &format!("\n[hook: {}]", said.text);
            }
        }
    }
}
