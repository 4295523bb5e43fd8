//! Running the user's hooks. A guard passes only by ending in time, with success, and without
//! objecting; anything else blocks.

use super::authorize::{Gate, Origin};
use super::effect::process::{self, Finished, set_variable};
use super::effect::{Effect, Program};
use crate::base::cancel::Cancel;
use crate::base::json::{self, Node, Object, Raw};
use crate::base::text::clip;
use crate::config::Settings;
use crate::config::hooks::{Hook, HookEvent};
use crate::config::keys::name_of;
use crate::config::plugins::ROOT_VARIABLE;
use crate::config::rule::Rule;
use crate::config::trust::{self, Trust};
use crate::message::Call;
use std::path::Path;

const MAX_OUTPUT_BYTES: usize = 4000;

/// What one hook came to, with secrets masked.
pub struct HookOutput {
    pub command: String,
    pub decision: HookDecision,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HookDecision {
    Pass,
    Ask,
    Block,
}

/// A call's tool as hooks see it.
pub struct HookedTool<'a> {
    pub name: &'a str,
    /// The name, those that other agents have for the tool, and those of the tools that it acts as.
    pub names: Vec<&'a str>,
    /// The arguments have their declared names, so that no spelling slips past a guard.
    pub arguments: Node<'a>,
    /// The call does what these calls of other tools would do, as a patch edits each of its files.
    pub parts: Vec<(&'static str, Raw)>,
}

/// Runs the hooks that cannot block, and returns what they have to tell the user. `cause` says why
/// a session starts.
pub fn notify(gate: &Gate, event: HookEvent, cause: Option<&str>, cancel: &Cancel) -> Vec<String> {
    let name = name_of(event, &HookEvent::NAMES);
    let fill = |input: &mut Object| {
        input.put_some("source", cause);
    };
    let outputs =
        run(gate, event, &|hook| hook.is_for(cause.as_slice()), &fill, cancel).into_iter();
    outputs
        .filter(|output| !output.text.is_empty())
        .map(|output| format!("hook ({name}): {}", output.text))
        .collect()
}

/// Returns the output of the hook that objects to a user's message, if one does.
pub fn guard_prompt(gate: &Gate, prompt: &str, cancel: &Cancel) -> Option<HookOutput> {
    let fill = |input: &mut Object| {
        input.put("prompt", prompt);
    };
    let outputs = run(gate, HookEvent::UserPromptSubmit, &|_| true, &fill, cancel);
    outputs.into_iter().find(|output| output.decision != HookDecision::Pass)
}

/// Runs the hooks before a call. `may_cover` says whether a hook's condition may hold for it.
pub(super) fn guard_call(
    gate: &Gate,
    call: &Call,
    tool: &HookedTool,
    may_cover: &dyn Fn(&Rule) -> bool,
    cancel: &Cancel,
) -> Vec<HookOutput> {
    around_call(gate, call, tool, None, may_cover, cancel)
}

pub fn after_call(
    gate: &Gate,
    call: &Call,
    tool: &HookedTool,
    output: &str,
    cancel: &Cancel,
) -> Vec<HookOutput> {
    around_call(gate, call, tool, Some(output), &|_| true, cancel)
}

/// Runs the hooks once for each part of a call, or else for the call itself.
fn around_call(
    gate: &Gate,
    call: &Call,
    tool: &HookedTool,
    output: Option<&str>,
    may_cover: &dyn Fn(&Rule) -> bool,
    cancel: &Cancel,
) -> Vec<HookOutput> {
    let event = if output.is_some() { HookEvent::PostToolUse } else { HookEvent::PreToolUse };
    let own_name = claude_name(tool.name);
    let names = [&tool.names[..], &[&own_name]].concat();
    let wanted = |hook: &Hook| hook.is_for(&names) && hook.condition.as_ref().is_none_or(may_cover);
    let mut parts: Vec<_> = tool.parts.iter().map(|(name, part)| (*name, part.node())).collect();
    if parts.is_empty() {
        parts.push((tool.name, Node::Null));
    }
    let mut outputs: Vec<HookOutput> = Vec::new();
    for (name, part) in parts {
        let fill = |input: &mut Object| {
            input.put("tool", tool.name).put("arguments", &tool.arguments);
            input.put("tool_name", &claude_name(name)).put("tool_use_id", &call.id);
            input.put_some("output", output).put_some("tool_response", output);
            let mut for_claude = input.object("tool_input");
            let others = tool.arguments.entries().iter().filter(|(key, _)| part[&**key].is_null());
            for (key, value) in others.chain(part.entries()) {
                for_claude.put(key, value);
            }
            if let Some(path) = part["path"].or(&tool.arguments["path"]).as_str() {
                for_claude.put("file_path", &gate.settings.project.join(path).to_string_lossy());
            }
        };
        outputs.extend(run(gate, event, &wanted, &fill, cancel));
        if event.guards() && outputs.iter().any(|it| it.decision == HookDecision::Block) {
            break;
        }
    }
    outputs
}

/// Spells `pre_tool_use` as `PreToolUse`.
fn capitalised(name: &str) -> String {
    name.split('_')
        .map(|word| word.get(..1).unwrap_or("").to_ascii_uppercase() + word.get(1..).unwrap_or(""))
        .collect()
}

/// Returns what Claude Code calls a tool, which is what scripts written for it compare against.
fn claude_name(tool: &str) -> String {
    match tool {
        "shell" => "Bash".into(),
        "find" => "Glob".into(),
        "ls" => "LS".into(),
        outside if outside.contains("__") => outside.into(),
        own => capitalised(own),
    }
}

/// Runs the wanted hooks for an event in order, up to the first that blocks. `fill` adds the event's
/// own fields.
fn run(
    gate: &Gate,
    event: HookEvent,
    wanted: &dyn Fn(&Hook) -> bool,
    fill: &dyn Fn(&mut Object),
    cancel: &Cancel,
) -> Vec<HookOutput> {
    let name = name_of(event, &HookEvent::NAMES);
    let mut outputs = Vec::new();
    for hook in gate.settings.hooks.iter().filter(|hook| hook.when == event && wanted(hook)) {
        let input = json::object(|input| {
            input.put("event", name).put("hook_event_name", &capitalised(name));
            input.put("session_id", &gate.session.journal.id);
            fill(input.put("cwd", &gate.settings.project.to_string_lossy()));
        });
        let (decision, mut text) =
            run_one(gate, hook, input, cancel).unwrap_or_else(|cause| (HookDecision::Block, cause));
        let mut command = hook.command.clone();
        gate.secrets.mask(&mut command);
        gate.secrets.mask(&mut text);
        outputs.push(HookOutput {
            command,
            decision,
            text: clip(text.trim(), MAX_OUTPUT_BYTES).into(),
        });
        if decision == HookDecision::Block && event.guards() {
            break;
        }
    }
    outputs
}

fn run_one(
    gate: &Gate,
    hook: &Hook,
    mut input: Vec<u8>,
    cancel: &Cancel,
) -> Result<(HookDecision, String), String> {
    let Settings { home, project, trust, .. } = &*gate.settings;
    // A hook runs outside the sandbox, and a command may have rewritten its script.
    if hook.of_project && *trust != Trust::Given(trust::fingerprint(home, project)?) {
        return Err(
            "it did not run: the project's Treadle files have changed since they were trusted"
                .into(),
        );
    }
    let event = name_of(hook.when, &HookEvent::NAMES);
    let mut environment = gate.secrets.child_environment();
    set_variable(&mut environment, "TREADLE_HOOK_EVENT", event.as_ref());
    set_variable(&mut environment, "JUCODE_HOOK_EVENT", event.as_ref());
    set_variable(&mut environment, "CLAUDE_PROJECT_DIR", project.as_os_str());
    if let Some(root) = &hook.plugin_root {
        set_variable(&mut environment, ROOT_VARIABLE, root.as_os_str());
    }
    let shell = if hook.is_for_bash { process::shell_program() } else { Path::new("sh") };
    let command = vec![shell.into(), "-c".into(), (&hook.command).into()];
    let program = Program { command, unexpanded: None, folder: project.clone(), environment };
    let permit = gate
        .authorize(Origin::Hook(hook.when), Effect::Spawn(program))
        .map_err(|denied| format!("it did not run: {}", String::from(denied)))?;
    input.push(b'\n');
    let Finished { code, stdout, stderr } = process::run(permit, input, hook.timeout, cancel)
        .map_err(|error| format!("it failed: {error}"))?;
    if code != 0 {
        let printed = [stderr.trim(), stdout.trim()].into_iter().find(|text| !text.is_empty());
        return Err(printed.map_or(format!("it exited with {code}"), Into::into));
    }
    Ok(find_objection(&stdout)?.unwrap_or((HookDecision::Pass, stdout)))
}

/// The answer is the first object that starts a line. Scripts print other things around it.
fn find_objection(stdout: &str) -> Result<Option<(HookDecision, String)>, String> {
    let stdout = stdout.trim_start_matches('\u{FEFF}');
    let before =
        stdout.split_inclusive('\n').take_while(|line| !line.trim_start().starts_with('{'));
    let rest = &stdout[before.map(str::len).sum()..];
    match serde_json::Deserializer::from_str(rest).into_iter().next() {
        Some(Ok(answer)) => Ok(objection(&answer)),
        Some(Err(error)) => Err(format!("its answer is not valid JSON ({error}): {rest}")),
        None => Ok(None),
    }
}

/// Claude Code's hooks may also object in JSON. Its "allow" is ignored: a hook only tightens.
fn objection(output: &Node) -> Option<(HookDecision, String)> {
    let specific = &output["hookSpecificOutput"];
    let decision = specific["permissionDecision"].or(&output["decision"]).to_text();
    let verdict = match decision.to_ascii_lowercase().as_str() {
        _ if output["continue"].flag() == Some(false) => HookDecision::Block,
        "" | "allow" | "approve" => return None,
        "ask" => HookDecision::Ask,
        _ => HookDecision::Block,
    };
    Some((
        verdict,
        specific["permissionDecisionReason"]
            .or(&output["reason"])
            .or(&output["stopReason"])
            .str()
            .into(),
    ))
}
