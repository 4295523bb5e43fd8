//! A running turn as items. Each one that the host sees start, it sees complete before the turn does.

use super::codex::CodexThread;
use super::items::{self, CHANGE, COMMAND, ItemAnchor, MESSAGE, REASONING};
use super::types::{Item, ItemDelta, ItemNews, Notification, Turn, TurnError, Usage};
use crate::api::{
    Cause, Compaction, Delta, Ending, Fault, Kind, PlanStatus, Replied, Summary, Task,
};
use crate::base::{json, now_ms};
use crate::frontend::journal_head;
use crate::message::Call;
use crate::wire::Output;
use std::sync::Arc;

#[derive(Default)]
pub struct RunningTurn {
    pub is_cancelling: bool,
    anchor: ItemAnchor,
    /// The turn was started only to compact.
    compacts: bool,
    is_compacting: bool,
    /// Each call comes with whether the host has seen it start.
    calls: Vec<(Arc<Call>, bool)>,
    message: Option<Passage>,
    reasoning: Option<Passage>,
    /// How many passages of reasoning the reply has had.
    thoughts: u64,
}

struct Passage {
    id: String,
    text: String,
    is_shown: bool,
}

/// Sends the notifications of one thread and turn, if the host listens.
pub struct Emitter<'a> {
    pub thread: &'a str,
    pub turn_id: &'a str,
    pub listens: bool,
    pub codex: Option<&'a CodexThread>,
    pub out: &'a mut Output,
}

impl Emitter<'_> {
    pub fn say(&mut self, notification: &Notification) {
        if let Some(codex) = self.codex {
            codex.say(notification, self.thread, self.turn_id, self.out);
        } else if self.listens {
            self.out.line_with(&mut |line| {
                json::write(line, notification);
                // The params are its last value.
                line.pop();
                json::Object::reopen(line).put_text("threadId", self.thread);
                line.extend(br#","jsonrpc":"2.0"}"#);
            });
        }
    }

    fn start(&mut self, item: &Item) {
        self.say(&Notification::ItemStarted(ItemNews { turn_id: self.turn_id, item }));
    }

    fn complete(&mut self, item: &Item) {
        self.say(&Notification::ItemCompleted(ItemNews { turn_id: self.turn_id, item }));
    }

    fn whole(&mut self, item: &Item) {
        self.start(item);
        self.complete(item);
    }

    fn close(&mut self, passage: Option<Passage>, r#type: &str) {
        if let Some(Passage { id, text, is_shown: true }) = passage {
            self.complete(&items::text(id, r#type, text.into()));
        }
    }

    fn usage(&mut self, Replied { model, usage, cost_usd, .. }: &Replied) {
        let output = usage.output.unwrap_or(0);
        let reasoning = usage.reasoning.unwrap_or(0);
        let last = Usage {
            input_tokens: usage.input.unwrap_or(0),
            output_tokens: output.saturating_sub(reasoning),
            reasoning_output_tokens: reasoning.min(output),
            cached_input_tokens: usage.cache_read.unwrap_or(0),
            cache_write_tokens: usage.cache_write.unwrap_or(0),
            total_tokens: usage.total().unwrap_or(0),
            cost_micros: cost_usd.map(|usd| (usd * 1e6).round() as u64),
        };
        self.say(&Notification::Usage { turn_id: self.turn_id, model, last });
    }
}

impl RunningTurn {
    pub fn new(number: u64, task: &Task) -> Self {
        let anchor = ItemAnchor { turn: number, after: 0 };
        Self { anchor, compacts: *task == Task::Compact, ..Self::default() }
    }

    pub fn state(&self) -> &'static str {
        match &self.calls[..] {
            _ if self.is_compacting || self.compacts => "compacting",
            [] => "generating",
            _ => "tool",
        }
    }

    fn grow(&mut self, r#type: &str, delta: &str, emitter: &mut Emitter) {
        let is_message = r#type == MESSAGE;
        if is_message {
            emitter.close(self.reasoning.take(), REASONING);
        }
        let open = if is_message { &mut self.message } else { &mut self.reasoning };
        let passage = open.get_or_insert_with(|| {
            let id =
                self.anchor.id(emitter.thread, r#type, if is_message { 0 } else { self.thoughts });
            self.thoughts += u64::from(!is_message);
            emitter.start(&items::text(id.clone(), r#type, "".into()));
            Passage { id, text: String::new(), is_shown: emitter.listens }
        });
        if passage.is_shown {
            passage.text += delta;
            let delta = ItemDelta { item_id: &passage.id, delta };
            emitter.say(&match is_message {
                true => Notification::MessageDelta(delta),
                false => Notification::ReasoningDelta(delta),
            });
        }
    }

    fn end_reply(&mut self, emitter: &mut Emitter) {
        emitter.close(self.reasoning.take(), REASONING);
        emitter.close(self.message.take(), MESSAGE);
        self.thoughts = 0;
    }

    fn compaction(&mut self, state: &str, emitter: &mut Emitter) {
        self.is_compacting = state == "writing";
        let reason = if self.compacts { "manual" } else { "auto" };
        emitter.say(&Notification::Compaction { turn_id: emitter.turn_id, reason, state });
    }

    pub fn take(&mut self, kind: &Kind, emitter: &mut Emitter) {
        let Emitter { thread, turn_id, .. } = *emitter;
        match kind {
            Kind::Delta(Delta::Text(delta)) => self.grow(MESSAGE, delta, emitter),
            Kind::Delta(Delta::Reasoning(delta)) => self.grow(REASONING, delta, emitter),
            Kind::Heard { seq, message, .. } => {
                self.anchor.after = *seq;
                emitter.whole(&self.anchor.item(thread, "userMessage", message.shown().into()));
            }
            // An item that a failed request has begun starts over.
            Kind::Requesting { aside: false, .. } => {
                for item in self.message.iter_mut().chain(&mut self.reasoning) {
                    item.text.clear();
                }
            }
            Kind::Retrying { attempt, wait, cause, .. } => {
                let next_at = now_ms() + wait.as_millis() as u64;
                let attempt = *attempt;
                emitter.say(&Notification::Retrying { turn_id, attempt, next_at, message: cause });
            }
            Kind::Replied(replied) => {
                self.end_reply(emitter);
                self.anchor.after = replied.seq;
                emitter.usage(replied);
            }
            Kind::Agent { kind, .. } => {
                if let Some(replied) = kind.replied() {
                    emitter.usage(replied);
                }
            }
            Kind::Compaction(Compaction::Started) => self.compaction("writing", emitter),
            Kind::Compaction(Compaction::Skipped) => self.compaction("skipped", emitter),
            Kind::Compaction(Compaction::Ended { .. }) => {
                self.compaction("packed", emitter);
                emitter.whole(&self.anchor.compaction(thread));
            }
            Kind::CallStarted(call) => {
                self.calls.push((call.clone(), emitter.listens));
                emitter.start(&Item::Tool(items::call(thread, call)));
            }
            Kind::CallOutput { call, text }
                if self.calls.iter().any(|(open, is_shown)| *is_shown && open.id == call.id) =>
            {
                let item = items::call(thread, call);
                let delta = ItemDelta { item_id: &item.id, delta: text };
                emitter.say(&match item.r#type {
                    COMMAND => Notification::CommandDelta(delta),
                    CHANGE => Notification::ChangeDelta(delta),
                    _ => Notification::ToolDelta(delta),
                });
            }
            Kind::CallEnded { call, outcome } => {
                let ended = self.calls.extract_if(.., |(open, _)| open.id == call.id).next();
                if let Some((_, true)) = ended {
                    emitter.complete(&items::call(thread, call).ended(Some(outcome)));
                }
            }
            Kind::Plan(plan) if plan.status == PlanStatus::Pending => {
                emitter.whole(&items::plan(thread, plan))
            }
            Kind::TurnEnded(summary) => self.end(summary, emitter),
            _ => {}
        }
    }

    fn end(&mut self, summary: &Summary, emitter: &mut Emitter) {
        self.end_reply(emitter);
        for (call, _) in self.calls.iter().filter(|(_, is_shown)| *is_shown) {
            emitter.complete(&items::call(emitter.thread, call).ended(None));
        }
        let turn = ended(emitter.turn_id.into(), &summary.ending);
        if self.is_compacting || (self.compacts && turn.status == "failed") {
            self.compaction(turn.status, emitter);
        }
        emitter.say(&Notification::TurnCompleted { turn, journal: journal_head(summary) });
    }
}

fn ended(id: String, ending: &Ending) -> Turn<'static> {
    let code = match ending {
        Ending::Done(_) => return Turn::new(id, "completed"),
        Ending::Interrupted(cause) => {
            let reason = match cause {
                Cause::User => "user",
                Cause::Promotion => "promotion",
                Cause::Shutdown | Cause::Signal(_) | Cause::InternalError => "restart",
                Cause::ClientGone | Cause::Unread => "transport",
                Cause::Timeout => "stream_idle",
            };
            return Turn { reason: Some(reason), ..Turn::new(id, "interrupted") };
        }
        Ending::TurnCap(_) => "turn_cap",
        Ending::OverBudget => "over_budget",
        Ending::Failed(Fault::Setup, _) => "setup",
        Ending::Failed(Fault::Upstream, _) => "provider",
        Ending::Failed(Fault::Overflow, _) => "context_overflow",
        Ending::Failed(..) => "failed",
    };
    let message = ending.problem().unwrap_or_else(|| "the cost cap is reached".into());
    Turn { error: Some(TurnError { code, message }), ..Turn::new(id, "failed") }
}
