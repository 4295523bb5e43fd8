//! The gate: no effect takes place unless it was allowed, and the journal says so first.

mod deferred;
mod memory;
mod ordering;
mod records;
mod rules;
#[cfg(any(feature = "app-server", feature = "ipc"))]
mod signatures;
mod strace;

use crate::harness::*;
use crate::serve::deferred::{attend, decide};
use crate::serve::{
    FULL, answer, approve, ask, assert_refused, command, each, message, op, serve, set_mode, state,
    turn, write,
};

const HOOK_EVENTS: [&str; 5] =
    ["session_start", "user_prompt_submit", "pre_tool_use", "post_tool_use", "stop"];

/// Returns a config's `hooks`, with the command that `command_for` gives for each event.
fn hook_on_every_event(command_for: impl Fn(&str) -> String) -> Value {
    HOOK_EVENTS.iter().map(|event| (*event, json!([command_for(event)]))).collect()
}

/// Runs a turn, and returns the one action that it put off.
#[track_caller]
fn deferred_by(host: &mut Live, content: &str) -> Value {
    let lines = turn(host, content);
    let [action] = of_type(&lines, "action_deferred")[..] else { panic!("{lines:?}") };
    action.clone()
}

/// Returns the command that goes back to before the first message.
#[track_caller]
fn rewind_to_start(host: &mut Live) -> String {
    let points = answer(host, "/rewind", "checkpoint_view");
    format!("/rewind {}", each(&points["items"], "id")[0])
}
