//! Follows a small model's turn: builds what it is shown with its task, and tracks the files that
//! the task names.

use super::text::{names_in, orders_edit, quoted};
use super::{claim_checks, examples};
use crate::agent::context::TurnContext;
use crate::agent::extension::{Flow, TurnHooks, TurnResult};
use crate::base::lock;
use crate::config::Mode;
use crate::config::hooks::HookEvent;
use crate::gate::Gate;
use crate::journal::record::Record;
use crate::message::{Part, UserMessage};
use crate::sys::io::read_limited;
use crate::workspace::encoding::{Document, visible};
use crate::workspace::file_edit::FileEdit;
use crate::workspace::path_state::changed_at;
use crate::workspace::prompt::listing;
use std::path::Path;

const MAX_NUDGES: usize = 2;
const MAX_SHOWN_FILES: usize = 3;
const MAX_SHOWN_BYTES: usize = 1500;

#[derive(Default)]
pub struct SmallModelHints {
    pub task: String,
    /// The files whose content came with the message, and that content.
    pub shown: Vec<(String, String)>,
    /// The files that the message names and that did not exist.
    pub awaited: Vec<String>,
    /// The files that the message says to edit, and when each last changed.
    pub to_edit: Vec<(String, i64)>,
    nudges: Vec<String>,
}

pub fn last_changed(path: &Path) -> Option<i64> {
    path.metadata().ok().as_ref().map(changed_at)
}

fn is_coached(turn: &TurnContext) -> bool {
    turn.model().is_ok_and(|model| turn.settings().coaches(model))
}

fn may_change(turn: &TurnContext) -> bool {
    turn.session().mode() != Mode::Plan && !turn.agent.caller.is_read_only()
}

/// Reads a short text file, if that needs no approval and no hook could object.
pub fn short_text(gate: &Gate, name: &str) -> Option<String> {
    let path = gate.scope.readable(name).ok()?;
    let is_guarded = gate.settings.hooks.iter().any(|hook| hook.when == HookEvent::PreToolUse);
    if is_guarded || !gate.may_show("read", &path, true) {
        return None;
    }
    let mut text = visible(&Document::decode(&read_limited(&path, MAX_SHOWN_BYTES).ok()?)?.text);
    gate.secrets.mask(&mut text);
    Some(text.replace("\r\n", "\n"))
}

impl SmallModelHints {
    fn has_shown(&self, name: &str) -> bool {
        self.shown.iter().any(|(known, _)| known == name)
    }

    /// Notes the state of each named file, and returns the excerpts that are to be shown.
    fn look_at_named_files(&mut self, gate: &Gate, task: &str) -> String {
        let mut excerpts = String::new();
        for name in names_in(task) {
            let Ok(path) = gate.scope.readable(name) else { continue };
            if orders_edit(task, name)
                && let Some(time) = last_changed(&path)
            {
                self.to_edit.push((name.into(), time));
            }
            let shown = gate.scope.show(&path);
            if !path.exists() {
                self.awaited.push(name.into());
            } else if self.shown.len() < MAX_SHOWN_FILES
                && !self.has_shown(&shown)
                && let Some(text) = short_text(gate, name)
            {
                excerpts += &quoted(name, &text);
                self.shown.push((shown, text));
            }
        }
        excerpts
    }
}

/// An overflow can reveal in mid-turn that the model is small, so each hook checks again.
impl TurnHooks for SmallModelHints {
    /// Prefixes a message with the content of the files that it names. A session's first message
    /// also gets a list of the project's files, and examples.
    fn prepare_message(&mut self, turn: &mut TurnContext, message: &mut UserMessage) -> TurnResult {
        if !is_coached(turn) || message.automatic {
            return Ok(());
        }
        self.task = message.shown();
        let env = turn.env.clone();
        let mut preface = self.look_at_named_files(&env, &message.shown());
        if turn.history().messages.is_empty() {
            if let Some(files) =
                listing(&env.scope.project, &|path, content| env.may_show("read", path, content))
            {
                preface.insert_str(0, &format!("Existing files: {files}\n"));
            }
            let exchanges = examples::for_task(&self.task, !self.awaited.is_empty());
            if may_change(turn) && self.to_edit.is_empty() && !exchanges.is_empty() {
                turn.record(Record::Examples { exchanges })?;
            }
        }
        if !preface.is_empty() {
            env.secrets.mask(&mut preface);
            message.parts.insert(0, Part::Text(preface));
            message.typed = Some(self.task.clone());
        }
        Ok(())
    }

    /// Refuses to replace a file that the model has not seen.
    fn check_edit(&self, turn: &TurnContext, edit: &FileEdit) -> Result<(), String> {
        let name = &edit.shown;
        let is_seen = turn.history().seen.contains_key(name) || self.has_shown(name);
        let destroys = edit.overwrites && edit.before.as_ref().is_some_and(|old| !old.is_empty());
        if !is_coached(turn) || !destroys || is_seen {
            return Ok(());
        }
        Err(match self.awaited.iter().find(|meant| !Path::new(name).ends_with(meant)) {
            Some(meant) => format!(
                "Nothing was written: {name} is another file, which you have not read. Write to \
                 the path {meant} instead."
            ),
            None => format!(
                "Nothing was written: that would destroy what is in {name}. Read it first, or \
                 give another path."
            ),
        })
    }

    fn model_finished(&mut self, turn: &mut TurnContext) -> TurnResult<Flow> {
        // After a denial, stopping is right.
        let was_denied = !lock(&turn.session().shared.spending).turn.denied.is_empty();
        if is_coached(turn)
            && may_change(turn)
            && !was_denied
            && self.nudges.len() < MAX_NUDGES
            && let Some(doubt) = claim_checks::doubt(self, turn)
            && !self.nudges.contains(&doubt)
        {
            self.nudges.push(doubt.clone());
            turn.inject_message(doubt)?;
            return Ok(Flow::Continue);
        }
        Ok(Flow::Finish)
    }
}
