//! Gives a session the memory tools and, if the user has turned that on, recall before a turn and
//! notes after it. A failure here is reported, and never fails the turn.

use super::tools::{LIST, READ, RECALL, WRITE};
use super::{Kind as NoteKind, Memory};
use crate::agent::context::TurnContext;
use crate::agent::extension::{Extension, HooksResult, TurnHooks, TurnResult};
use crate::agent::model::request::auxiliary_request;
use crate::agent::session::SessionHandle;
use crate::agent::toolset::{ToolGroup, Toolset};
use crate::api::Kind;
use crate::config::Settings;
use crate::gate::{Denied, Effect, Gate, Origin};
use crate::journal::views::payloads::Purpose;
use crate::message::{Message, UserMessage};
use crate::policy::EffectClass;
use crate::tools::Tool;
use std::sync::Arc;

#[derive(Default)]
pub struct MemoryExtension;

impl Extension for MemoryExtension {
    fn tools(&self, _: &SessionHandle, toolset: &mut Toolset) {
        let Settings { memory, auto_memory, bare, .. } = *toolset.settings;
        let keeps_notes =
            memory || auto_memory || !(bare || Memory::of(toolset.settings).files().is_empty());
        for tool in [&LIST, &READ, &WRITE, &RECALL] {
            if keeps_notes || toolset.is_named(tool) {
                toolset.add(tool, ToolGroup::Wanted);
            }
        }
    }

    fn turn_started(self: Arc<Self>, turn: &mut TurnContext) -> HooksResult {
        let settings = turn.settings();
        if !settings.auto_memory || settings.ephemeral || !turn.is_main() {
            return Ok(None);
        }
        Ok(Some(Box::new(Memory::of(settings))))
    }
}

/// Asks the gate for what `tool` would do. The user has turned automatic memory on, so no mode asks
/// for approval. Rules still apply, and so does plan mode if the tool writes.
fn authorize(gate: &Gate, tool: &Tool, subject: &str) -> Result<(), String> {
    let class = if tool.looks_only { EffectClass::Free } else { EffectClass::Gated };
    let effect = Effect::External { subject: subject.into(), class };
    let cause = match gate.authorize(Origin::Extension(tool.name), effect) {
        Ok(_) => return Ok(()),
        Err(Denied::Unrecorded(cause)) => cause,
        Err(_) => format!("the rules or plan mode do not allow {} without asking", tool.name),
    };
    Err(format!("automatic memory did not {subject}: {cause}"))
}

/// Asks the gate, and tells the user of a refusal.
fn is_allowed(turn: &mut TurnContext, tool: &Tool, subject: &str) -> bool {
    let Err(refusal) = authorize(&turn.env, tool, subject) else { return true };
    turn.warn_once(refusal);
    false
}

fn named(notes: Vec<(NoteKind, String)>) -> Vec<(String, String)> {
    notes.into_iter().map(|(kind, name)| (kind.name().into(), name)).collect()
}

impl TurnHooks for Memory {
    fn message_recorded(&mut self, turn: &mut TurnContext, message: &UserMessage) -> TurnResult {
        if !message.automatic
            && let Some((text, notes)) = self.recall_for(&message.shown())
            && is_allowed(turn, &RECALL, "recall notes")
        {
            turn.inject_message(text)?;
            turn.emit(Kind::Recalled(named(notes)));
        }
        Ok(())
    }

    fn answer_accepted(&mut self, turn: &mut TurnContext) -> TurnResult {
        let messages = turn.history().messages.iter().rev();
        let last_asked = messages.enumerate().find_map(|(back, message)| match message {
            Message::User(user) if !user.automatic => Some((back + 1, user.shown())),
            _ => None,
        });
        let Some((recent, question)) = last_asked else { return Ok(()) };
        if !is_allowed(turn, &WRITE, "save the answer and its notes") {
            return Ok(());
        }
        // Each file is authorized again by itself, so that the journal names it.
        let env = turn.env.clone();
        let each_file = &mut |subject: &str| authorize(&env, &WRITE, subject);
        if let Err(cause) = self.index_answer(&question, &turn.summary.answer, each_file) {
            turn.warn_once(cause);
        }
        if turn.check_budget().is_ok()
            && let Some(notes) = auxiliary_request(turn, Purpose::Memory { recent })?
        {
            turn.summary.remembered = named(self.save_extracted(&notes, each_file));
        }
        Ok(())
    }
}
