//! Builds and records what a turn's requests open with: the system prompt and the tools.

use super::checkout::CheckoutState;
use super::context::TurnContext;
use super::extension::{PromptContext, TurnResult};
use super::situation;
use crate::base::json::{Object, Raw};
use crate::base::{VERSION, lock};
use crate::config::model::Model;
use crate::config::{Mode, Sandbox};
use crate::gate::Gate;
use crate::gate::effect::process::shell_program;
use crate::journal::record::{Record, RequestSettings, Section};
use crate::journal::views::payloads::Guards;
use crate::sys::machine;
use crate::workspace::prompt::{self, ENVIRONMENT, Prompt};

/// The source of a prompt that the user gave in place of ours.
pub const WHOLE_PROMPT: &str = "system prompt";
const APPENDED: &str = "appended";
const PLANNING: &str = "This is plan mode: read and search, and change nothing.";

/// Builds the system prompt. `earlier` is the prompt so far, of which some is kept.
pub fn build(context: &PromptContext, gate: &Gate, earlier: &[Section]) -> Prompt {
    let settings = &gate.settings;
    let is_main = context.caller.is_main();
    let mut prompt = Prompt::default();
    if let Some(whole) = &settings.system_prompt
        && is_main
    {
        prompt.add(WHOLE_PROMPT, whole.clone());
    } else {
        let visible = |path: &_, content| gate.may_show("read", path, content);
        prompt = prompt::build(settings, context.model, shell_program(), earlier, &visible);
        for extension in context.session.extensions() {
            extension.prompt(context, &mut prompt);
        }
        if context.session.mode() == Mode::Plan {
            let how = prompt
                .plan_tool
                .map_or("answer with your plan".into(), |tool| format!("call {tool}"));
            prompt.add("plan mode", format!("{PLANNING} When you know what to do, {how}."));
        }
    }
    if let Some(text) = &settings.append_system_prompt {
        prompt.add(APPENDED, text.clone());
    }
    if let Some(schema) = &settings.output_schema
        && is_main
    {
        let demand = "Your final answer must be JSON alone, valid under this schema:";
        prompt.add("output schema", format!("{demand} {}", schema.text()));
    }
    for section in &mut prompt.sections {
        gate.secrets.mask(&mut section.text);
    }
    prompt
}

/// Records the settings in force, unless they are those that the journal already has.
pub(super) fn record(turn: &mut TurnContext, model: Model) -> TurnResult {
    let session = turn.session();
    let settings = turn.settings();
    let project = settings.project.to_string_lossy().into_owned();
    let earlier = turn.history().setup.as_ref().filter(|earlier| earlier.project == project);
    let context =
        PromptContext { session, model: &model, caller: &turn.agent.caller, tools: &turn.tools };
    let earlier_prompt = earlier.map_or(&[][..], |earlier| &earlier.prompt);
    let mut prompt = build(&context, &turn.env, earlier_prompt);
    // A prompt without the environment is the user's own, or one for a model that needs it bare.
    if prompt.sections.iter().any(|section| section.source == ENVIRONMENT) {
        let appended = prompt.sections.iter().position(|section| section.source == APPENDED);
        let at = appended.unwrap_or(prompt.sections.len());
        for section in situation::sections(turn, earlier_prompt).into_iter().rev() {
            prompt.sections.insert(at, section);
        }
    }
    let mut warnings = prompt.warnings;
    if let Some(was) = earlier.map(|it| it.sandbox)
        && was != Sandbox::Off
        && settings.sandbox.is_none()
        && settings.sandbox() == Sandbox::Off
    {
        warnings.push(format!(
            "this session was confined, and is not now; --sandbox={} keeps it so",
            was.name()
        ));
    }
    for warning in warnings {
        turn.warn_once(warning);
    }
    let Guards { sandbox, network, rules, hooks } = guards(turn);
    let mut facts = None;
    if turn.is_main() && !settings.ephemeral {
        facts = Some(Raw::object(|it| add_facts(turn, it)));
    }
    turn.record_settings(RequestSettings {
        version: VERSION.into(),
        project,
        tools: turn.tool_specs(&model),
        model,
        mode: session.mode(),
        sandbox,
        network,
        facts,
        rules,
        hooks,
        prompt: prompt.sections,
    })
}

fn add_facts(turn: &TurnContext, facts: &mut Object) {
    facts.put("account", &machine::account()).put("uid", &machine::user_id());
    facts.put("kernel", &machine::kernel_fact("osrelease")).put("build_id", &machine::build_id());
    if let Some(checkout) = CheckoutState::of(turn) {
        checkout.add_facts(&mut facts.object("git"));
    }
    for extension in turn.session().extensions() {
        extension.add_facts(turn, facts);
    }
}

/// Records what the next call is held to, if that has changed since the journal last said.
pub(super) fn record_guards(turn: &mut TurnContext) -> TurnResult {
    let now = guards(turn);
    if turn.conversation.journal.writer.state().guards.as_ref().is_some_and(|last| *last != now) {
        turn.record(Record::Guards(now))?;
    }
    Ok(())
}

/// The rules are the session's latest. The sandbox and the hooks are the turn's own.
fn guards(turn: &TurnContext) -> Guards {
    let masked = |setting: &dyn ToString| {
        let mut text = setting.to_string();
        turn.env.secrets.mask(&mut text);
        text
    };
    let latest = lock(&turn.session().shared.latest_settings).clone();
    Guards {
        sandbox: turn.settings().sandbox(),
        network: Some(turn.settings().network()),
        rules: latest.rules.iter().map(|rule| masked(rule)).collect(),
        hooks: turn.settings().hooks.iter().map(|hook| masked(hook)).collect(),
    }
}
