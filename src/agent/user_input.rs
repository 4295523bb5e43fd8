//! Adds a message to the conversation: expands it, masks it, runs the hooks, and records it.

use super::context::TurnContext;
use super::extension::{Hooks, TurnResult};
use crate::api::{Ending, Fault, Input, Kind, Task};
use crate::base::lock;
use crate::gate::hooks;
use crate::journal::record::Record;
use crate::message::{Part, UserMessage};
use crate::tools::ToolEnv;
use crate::tools::shell::capture::Capture;
use crate::workspace::scope::{Scope, real_path};
use std::path::Path;

/// Records an input's message. A `steered` one joins a turn under way.
pub(super) fn accept(
    turn: &mut TurnContext,
    hooks: &mut Hooks,
    input: Input,
    steered: bool,
) -> TurnResult {
    let mut message = match admit(turn, &input) {
        Err(interrupted @ Ending::Interrupted(_)) => {
            if steered {
                turn.agent.inbox.put_back(input);
            } else {
                let text = "the turn ended before it took its message; send that again";
                turn.emit(Kind::Notice(text.into()));
            }
            return Err(interrupted);
        }
        other => other?,
    };
    for hooks in hooks.iter_mut() {
        hooks.prepare_message(turn, &mut message)?;
    }
    let seq = turn.record(Record::User(message.clone()))?;
    if !message.automatic || input.is_report {
        let message = message.clone().into();
        turn.emit(Kind::Heard { ticket: input.ticket, seq, message, steered });
    }
    hooks.iter_mut().try_for_each(|hooks| hooks.message_recorded(turn, &message))
}

/// Accepts the waiting messages. One that a hook blocks is dropped, and the turn goes on.
pub(super) fn accept_steering(turn: &mut TurnContext, hooks: &mut Hooks) -> TurnResult {
    while let Some(input) = turn.agent.inbox.take_first() {
        match accept(turn, hooks, input, true) {
            Err(Ending::Failed(Fault::Blocked, cause)) => turn.emit(Kind::Notice(cause)),
            other => other?,
        }
    }
    Ok(())
}

fn admit(turn: &mut TurnContext, input: &Input) -> TurnResult<UserMessage> {
    let cancel = &turn.agent.cancel;
    let mut message = input.message.clone();
    if input.task == Task::Invocation {
        let line = message.shown();
        let command = turn.session().find_command(&line);
        let body = command
            .and_then(|(extension, name, arguments)| extension.expand(name, arguments, turn.agent));
        cancel.check()?;
        message.parts.retain(|part| part.media().is_some());
        message.parts.splice(..0, body.map_err(|cause| Ending::Failed(Fault::Blocked, cause))?);
        message.typed = Some(line);
        message.lasts = true;
    }
    let mut guarded = message.shown();
    if let Some(piped) = &input.piped {
        guarded += &format!("\n{piped}");
        message.typed = Some(message.shown());
        message.parts.push(Part::Text(quote_piped(piped, &turn.env)));
    }
    attach_files(&turn.env.scope, &mut message);
    for text in message.parts.iter_mut().filter_map(Part::text_mut).chain(&mut message.typed) {
        turn.env.secrets.mask(text);
    }
    turn.env.secrets.mask(&mut guarded);
    if turn.is_main()
        && !message.automatic
        && let Some(objection) = hooks::guard_prompt(&turn.env, &guarded, cancel)
    {
        cancel.check()?;
        let text = format!("the hook `{}` blocked a message", objection.command);
        turn.record(Record::Note { text })?;
        let problem = format!("a hook blocked the message: {}", objection.text);
        return Err(Ending::Failed(Fault::Blocked, problem));
    }
    Ok(message)
}

/// Quotes what was piped in, as a command's output is shown. It may take a quarter of the window.
fn quote_piped(piped: &str, env: &ToolEnv) -> String {
    let limit = lock(&env.window).unwrap_or(u64::MAX).clamp(2_000, 200_000);
    let mut capture = Capture::new(env, limit as usize);
    for bytes in [piped.as_bytes(), &[]] {
        capture.push(0, bytes);
    }
    let printed = capture.take();
    let rest = printed.rest.map(|rest| format!("\n[{rest}]")).unwrap_or_default();
    format!("Standard input:\n<stdin>\n{}\n</stdin>{rest}", printed.text.trim_end())
}

/// Tells the model where the attached files are, and lets it read them there.
fn attach_files(scope: &Scope, message: &mut UserMessage) {
    if message.files.is_empty() {
        return;
    }
    let mut lines = String::new();
    for file in &mut message.files {
        let path = scope.project.join(&*file);
        let real = real_path(&path).unwrap_or(path);
        let name = Path::new(file).file_name().unwrap_or_default().display().to_string();
        *file = real.to_string_lossy().into();
        lines += &format!("\n[Attached file \"{name}\" is saved at: {file}]");
        lock(&scope.extra_readable).push(real);
    }
    message.typed = Some(message.shown());
    message.parts.push(Part::Text(lines));
}
