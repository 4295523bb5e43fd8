//! Running the user's hooks. A guard passes only by ending in time, with success, and without
//! objecting; anything else blocks.

use crate::base::cancel::Cancel;
use crate::base::json::{self, Node, Object};
use crate::base::text::clip;
use crate::config::Settings;
use crate::config::hooks::{Hook, HookEvent};
use crate::config::keys::name_of;
use crate::config::plugins::ROOT_VARIABLE;
use crate::config::trust::{self, Trust};
use crate::sys::process::{Finished, Launch};
use std::ffi::OsString;

const MAX_SAID_BYTES: usize = 4000;

pub struct Hooks<'a> {
    pub settings: &'a Settings,
    pub session: &'a str,
    /// Called only if there is a hook to run.
    pub environment: &'a dyn Fn() -> Vec<(OsString, OsString)>,
    pub cancel: &'a Cancel,
}

/// What one hook came to.
pub struct HookOutput {
    pub command: String,
    pub stance: HookDecision,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HookDecision {
    Passes,
    Asks,
    Blocks,
}

/// `pre_tool_use` as `PreToolUse`.
fn capitalised(name: &str) -> String {
    name.split('_')
        .map(|word| word.get(..1).unwrap_or("").to_ascii_uppercase() + word.get(1..).unwrap_or(""))
        .collect()
}

/// What Claude Code calls a tool, which is what scripts written for it compare against.
pub fn claude_name(tool: &str) -> String {
    match tool {
        "shell" => "Bash".into(),
        "find" => "Glob".into(),
        "ls" => "LS".into(),
        outside if outside.contains("__") => outside.into(),
        own => capitalised(own),
    }
}

impl Hooks<'_> {
    /// Runs the hooks for an event in order, up to the first that blocks. `tool` has the names of
    /// the tool that it is about, and `fill` adds the event's own fields.
    pub fn run(
        &self,
        when: HookEvent,
        tool: &[&str],
        fill: &dyn Fn(&mut Object),
    ) -> Vec<HookOutput> {
        let (event, mut said) = (name_of(when, &HookEvent::NAMES), Vec::new());
        for hook in self.settings.hooks.iter().filter(|hook| hook.when == when && hook.is_for(tool))
        {
            let input = json::object(|input| {
                input
                    .put("event", event)
                    .put("hook_event_name", &capitalised(event))
                    .put("session_id", self.session);
                fill(input.put("cwd", &self.settings.project.to_string_lossy()));
            });
            let (stance, text) = self
                .run_one(hook, event, input)
                .unwrap_or_else(|cause| (HookDecision::Blocks, cause));
            said.push(HookOutput {
                command: hook.command.clone(),
                stance,
                text: clip(text.trim(), MAX_SAID_BYTES).into(),
            });
            if stance == HookDecision::Blocks
                && matches!(when, HookEvent::UserPromptSubmit | HookEvent::PreToolUse)
            {
                break;
            }
        }
        said
    }

    fn run_one(
        &self,
        hook: &Hook,
        event: &str,
        mut input: Vec<u8>,
    ) -> Result<(HookDecision, String), String> {
        let Settings { home, project, trust, .. } = self.settings;
        // A hook runs outside the sandbox, and a command may have rewritten its script.
        if hook.of_project && *trust != Trust::Given(trust::fingerprint(home, project)?) {
            return Err(
                "it did not run: the project's Treadle files have changed since they were trusted"
                    .into(),
            );
        }
        let mut environment = (self.environment)();
        let own = [
            ("TREADLE_HOOK_EVENT", event.as_ref()),
            ("JUCODE_HOOK_EVENT", event.as_ref()),
            ("CLAUDE_PROJECT_DIR", project.as_os_str()),
        ];
        let root = hook.plugin_root.as_ref().map(|root| (ROOT_VARIABLE, root.as_os_str()));
        for (name, value) in own.into_iter().chain(root) {
            environment.retain(|(old, _)| old != name);
            environment.push((name.into(), value.into()));
        }
        let command = ["sh".as_ref(), "-c".as_ref(), hook.command.as_ref()];
        input.push(b'\n');
        let launch =
            Launch { command: &command, folder: project, environment: &environment, sandbox: None };
        let Finished { code, stdout, stderr } = launch
            .run(input, hook.timeout, self.cancel)
            .map_err(|error| format!("it failed: {error}"))?;
        if code != 0 {
            let printed = [stderr.trim(), stdout.trim()].into_iter().find(|text| !text.is_empty());
            return Err(printed.map_or(format!("it exited with {code}"), Into::into));
        }
        Ok(find_objection(&stdout)?.unwrap_or((HookDecision::Passes, stdout)))
    }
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
    let stance = match decision.to_ascii_lowercase().as_str() {
        _ if output["continue"].flag() == Some(false) => HookDecision::Blocks,
        "" | "allow" | "approve" => return None,
        "ask" => HookDecision::Asks,
        _ => HookDecision::Blocks,
    };
    Some((
        stance,
        specific["permissionDecisionReason"]
            .or(&output["reason"])
            .or(&output["stopReason"])
            .str()
            .into(),
    ))
}
