//! Follows a small model's turn: shows it the files that its task names, checks its changes, and
//! lets the guide take a tiny model's first steps.

use super::guide::Guide;
use super::project::{Named, read_text};
use super::soundness::{fault, moves_much};
use super::steps::Step;
use crate::agent::context::TurnContext;
use crate::agent::extension::{Flow, TurnHooks, TurnResult};
use crate::base::lock;
use crate::base::text::{count, head, or_latin1};
use crate::config::Mode;
use crate::message::{Message, Part, Reply, UserMessage};
use crate::workspace::file_edit::FileEdit;
use crate::workspace::prompt::listing;
use std::path::Path;

const MAX_SHOWN_FILES: usize = 3;
const MAX_SHOWN_BYTES: usize = 1500;
const MAX_SEARCHED_BYTES: usize = 4000;
/// A longer message has more in it than one action.
const MAX_GUIDED_BYTES: usize = 1000;

#[derive(Default)]
pub struct SmallModelHints {
    /// The content of these files came with the message.
    shown: Vec<String>,
    /// The message names these files, which did not exist.
    awaited: Vec<String>,
    guide: Option<Guide>,
    has_nudged: bool,
}

fn is_coached(turn: &TurnContext) -> bool {
    turn.model().is_ok_and(|model| turn.settings().coaches(model))
}

fn is_guided(turn: &TurnContext) -> bool {
    turn.model().is_ok_and(|model| turn.settings().guides(model))
}

fn may_change(turn: &TurnContext) -> bool {
    turn.session().mode() != Mode::Plan && !turn.agent.caller.is_read_only()
}

/// An overflow can reveal in mid-turn that the model is small, so each hook checks again.
impl TurnHooks for SmallModelHints {
    /// Prefixes a message with the content of the files that it names. A session's first message
    /// also gets a list of the project's files.
    fn prepare_message(&mut self, turn: &mut TurnContext, message: &mut UserMessage) -> TurnResult {
        if !is_coached(turn) || message.automatic {
            return Ok(());
        }
        let env = turn.env.clone();
        let task = message.shown();
        let named = Named::in_task(head(&task, MAX_SEARCHED_BYTES), &env);
        let is_first = turn.history().messages.is_empty();
        let mut preface = String::new();
        if is_first
            && let Some(files) =
                listing(&env.scope.project, &|path, content| env.may_show("read", path, content))
        {
            preface = format!("Existing files: {files}\n");
        }
        for name in &named.files {
            if self.shown.len() < MAX_SHOWN_FILES
                && let Some(text) =
                    read_text(&env, name).filter(|text| text.len() <= MAX_SHOWN_BYTES)
            {
                let lines = count(text.lines().count(), "line");
                preface +=
                    &format!("{name} ({lines}):\n```\n{}\n```\n", text.trim_end_matches('\n'));
                self.shown.push(name.clone());
            }
        }
        self.awaited.clone_from(&named.new);
        // The guide knows nothing of the conversation, so a later message must name its files.
        let stands_alone = (is_first || !named.files.is_empty() || !named.new.is_empty())
            && matches!(&message.parts[..], [Part::Text(text)] if *text == task)
            && task.len() <= MAX_GUIDED_BYTES
            && turn.summary.steps == 0
            && turn.settings().output_schema.is_none();
        self.guide = (is_guided(turn) && stands_alone)
            .then(|| Guide::new(task.clone(), named, may_change(turn)));
        if !preface.is_empty() {
            env.secrets.mask(&mut preface);
            message.parts.insert(0, Part::Text(preface));
            message.typed = Some(task);
        }
        Ok(())
    }

    fn before_step(&mut self, turn: &mut TurnContext) -> TurnResult {
        if turn.is_main()
            && let Some(notice) =
                turn.model().ok().and_then(|model| turn.settings().help_notice(model))
        {
            turn.warn_once(notice);
        }
        Ok(())
    }

    fn compose_reply(&mut self, turn: &mut TurnContext) -> TurnResult<Option<Reply>> {
        let Some(guide) = &mut self.guide else { return Ok(None) };
        Ok(guide.next_step(turn)?.map(Step::into_reply))
    }

    fn check_edit(&self, turn: &TurnContext, edit: &FileEdit) -> Result<(), String> {
        let name = &edit.shown;
        let (Some(old), Some(new)) = (&edit.before, &edit.after) else { return Ok(()) };
        let is_seen = turn.history().seen.contains_key(name) || self.shown.contains(name);
        if is_coached(turn) && edit.overwrites && !old.is_empty() && !is_seen {
            return Err(
                match self.awaited.iter().find(|meant| !Path::new(name).ends_with(meant)) {
                    Some(meant) => format!(
                        "Nothing was written: {name} is another file, which you have not read. Write to \
                     the path {meant} instead."
                    ),
                    None => format!(
                        "Nothing was written: that would destroy what is in {name}. Read it first, or \
                     give another path."
                    ),
                },
            );
        }
        // The guide has checked its own changes.
        let last_reply = turn.history().messages.iter().rev().find_map(Message::reply);
        if !is_guided(turn) || old.is_empty() || last_reply.is_some_and(|reply| reply.is_composed) {
            return Ok(());
        }
        let [old, new] = [old, new].map(|bytes| or_latin1(bytes));
        let much = "many other lines would change; change only those that the task needs";
        match fault(name, &old, &new)
            .or_else(|| (edit.overwrites && moves_much(&old, &new)).then_some(much))
        {
            Some(cause) => Err(format!("Nothing was written to {name}: {cause}.")),
            None => Ok(()),
        }
    }

    /// Questions a model that stops after a call that was a mistake.
    fn model_finished(&mut self, turn: &mut TurnContext) -> TurnResult<Flow> {
        // After a denial, stopping is right. A command that fails may be the very answer.
        let was_denied = !lock(&turn.session().shared.spending).turn.denied.is_empty();
        let has_erred = matches!(
            turn.history().messages.iter().nth_back(1),
            Some(Message::Result(last)) if last.outcome.is_error && last.outcome.detail.is_none()
        );
        if !is_coached(turn) || !may_change(turn) || was_denied || !has_erred || self.has_nudged {
            return Ok(Flow::Finish);
        }
        self.has_nudged = true;
        turn.inject_message("Your last tool call failed. Try again in another way.".into())?;
        Ok(Flow::Continue)
    }
}
