//! The engine's events in FreeCode's order, and what must be remembered of a session to tell them.

use super::types::*;
use super::voice::{Speaker, stamp};
use super::{Ipc, Then, failure, names};
use crate::api::{
    Compaction, Delta, Ending, Event, Fault, Kind, Next, Opened, Plan, PlanStatus, QueueChange,
    Replied, Request, SessionId, SessionInfo, Summary, Task, Waiting,
};
use crate::base::json::Raw;
use crate::base::now_ms;
use crate::config::Mode;
use crate::frontend::{diff_of, journal_head};
use crate::message::{self, Call, Outcome};
use crate::wire::Output;
use std::sync::Arc;
use std::time::Instant;

const PREVIEW_LINES: usize = 5;
const PREVIEW_CHARS: usize = 200;

pub struct Session {
    pub id: SessionId,
    /// Its folder and its model.
    pub listing: SessionInfo,
    pub is_own: bool,
    pub is_side: bool,
    /// Also between a turn and the one that follows it at once.
    pub is_busy: bool,
    /// Of the config, when the session last read it.
    pub revision: u64,
    pub chose: Option<AgentMode>,
    pub prompts: Vec<Arc<Request>>,
    mode: Mode,
    queue: Vec<Waiting>,
    plan: Option<Arc<Plan>>,
    has_cached: bool,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    ticket: u64,
    /// It was started only to compact.
    compacts: bool,
    compacted: Option<Compacted>,
    /// Of the reply that is coming in, and of the last whole one.
    text: String,
    thinking: String,
    last_thinking: String,
    /// Each call that the gate has judged, and when it began if it was allowed.
    calls: Vec<(Arc<Call>, Option<Instant>)>,
    usage: message::Usage,
    cost_usd: Option<f64>,
    context: u64,
    /// The totals come after a reply's calls.
    owes_usage: bool,
}

fn notes(named: &[(String, String)]) -> Vec<NoteName<'_>> {
    named.iter().map(|(kind, name)| NoteName { kind, name }).collect()
}

fn preview(text: &str) -> String {
    let last = text.lines().rev().filter(|line| !line.trim().is_empty()).take(PREVIEW_LINES);
    let mut lines: Vec<String> =
        last.map(|line| line.chars().take(PREVIEW_CHARS).collect()).collect();
    lines.reverse();
    lines.join("\n")
}

impl Turn {
    fn count(&mut self, replied: &Replied) {
        self.usage.add(replied.usage);
        self.cost_usd =
            replied.cost_usd.map(|cost| cost + self.cost_usd.unwrap_or(0.0)).or(self.cost_usd);
        self.owes_usage |= replied.usage.total().is_some();
    }

    fn show_usage(&mut self, speaker: &mut Speaker) {
        if std::mem::take(&mut self.owes_usage) {
            speaker.say(Out::UsageTotals {
                total_input_tokens: self.usage.input.unwrap_or(0),
                total_output_tokens: self.usage.output.unwrap_or(0),
                total_cache_read_tokens: self.usage.cache_read.unwrap_or(0),
                total_cache_write_tokens: self.usage.cache_write,
                context_tokens: self.context,
                cost_usd: self.cost_usd,
            });
        }
    }

    fn end_call(&mut self, call: &Arc<Call>, outcome: &Outcome, speaker: &mut Speaker) {
        let (tool_call_id, result) = (&*call.id, &*outcome.text);
        let ToolUse { name: tool_name, args } = &names::shown(call);
        let judged = self.calls.iter().position(|(known, _)| Arc::ptr_eq(known, call));
        let duration_ms = match judged.map(|at| self.calls.remove(at).1) {
            Some(None) => {
                return speaker.add(Added::CallDenied { tool_call_id, tool_name, args, result });
            }
            Some(Some(began)) => began.elapsed().as_millis() as u64,
            None => {
                speaker.start_call(call);
                0
            }
        };
        speaker.say(Out::ToolOutput { tool_call_id, content: &preview(result) });
        let (success, diff) = (!outcome.is_error, diff_of(outcome));
        speaker.say(Out::ToolComplete {
            tool_call_id,
            tool_name,
            result,
            success,
            duration_ms,
            diff,
        });
    }

    fn compaction(&mut self, progress: &Compaction, speaker: &mut Speaker) {
        let trigger = if self.compacts { "manual" } else { "auto" };
        if matches!(progress, Compaction::Started | Compaction::Skipped) {
            speaker.say(Out::CompactionStart { trigger });
        }
        let (tokens_before, tokens_after, reason) = match *progress {
            Compaction::Started | Compaction::Writing(_) => return,
            Compaction::Ended { tokens_before, tokens_after } => {
                (tokens_before, tokens_after, None)
            }
            Compaction::Abandoned => (self.context, self.context, Some("interrupted")),
            Compaction::Skipped => (self.context, self.context, Some("nothing to compact")),
        };
        let compacted = reason.is_none();
        speaker.say(Out::CompactionComplete {
            trigger,
            compacted,
            tokens_before,
            tokens_after,
            reason,
        });
        self.compacted = Some(Compacted { compacted, tokens_before, tokens_after, reason });
    }
}

impl Session {
    pub fn new(opened: &Opened, is_own: bool, is_side: bool, revision: u64) -> Self {
        let (profile, now) = (&opened.profile, now_ms());
        let mut listing = SessionInfo {
            id: opened.id.to_string(),
            created_at: now,
            updated_at: now,
            ..SessionInfo::default()
        };
        listing.project = profile.settings.origin().to_string_lossy().into();
        if let Ok(model) = &profile.model {
            (listing.provider, listing.model) = (model.provider.clone(), model.id.clone());
        }
        Self {
            id: opened.id.clone(),
            listing,
            is_own,
            is_side,
            is_busy: false,
            revision,
            chose: None,
            prompts: Vec::new(),
            mode: profile.mode,
            queue: Vec::new(),
            plan: opened.standing.plans.last().cloned(),
            has_cached: false,
            turn: Turn { context: opened.context.tokens, ..Turn::default() },
        }
    }

    fn take(&mut self, kind: &Kind, cause: Option<&Then>, speaker: &mut Speaker) {
        let turn = &mut self.turn;
        match kind {
            Kind::Delta(Delta::Text(delta)) => {
                turn.text += delta;
                speaker.say(Out::TextDelta { delta });
            }
            Kind::Delta(Delta::Reasoning(delta)) => {
                turn.thinking += delta;
                speaker.say(Out::ThinkingDelta { delta });
            }
            Kind::TurnStarted { ticket, task } => {
                *turn = Turn {
                    ticket: *ticket,
                    compacts: *task == Task::Compact,
                    context: turn.context,
                    ..Turn::default()
                };
                if !std::mem::replace(&mut self.is_busy, true) && !turn.compacts {
                    speaker.say(Out::Created { project_path: &self.listing.project });
                }
                speaker.add(Added::TurnStarted {});
            }
            Kind::Heard { seq, message, .. } => speaker
                .add(Added::UserMessage { content: &message.shown(), message_id: seq.to_string() }),
            Kind::QueueChanged { waiting, change } => {
                match (change, waiting.last()) {
                    (QueueChange::Grew, Some(new)) => {
                        speaker.say(Out::Queued { id: new.ticket.to_string(), content: &new.text })
                    }
                    (QueueChange::Removed(ticket), _) => {
                        speaker.say(Out::Dequeued { id: &ticket.to_string() })
                    }
                    _ => {}
                }
                self.queue.clone_from(waiting);
                speaker.queue(waiting);
            }
            Kind::ModeChanged(mode) if *mode != self.mode => {
                self.mode = *mode;
                speaker.add(Added::ModeChanged { agent_mode: mode_name(*mode, self.chose) });
            }
            Kind::Recalled(named) if !named.is_empty() => {
                speaker.say(Out::MemoryInjected { memories: notes(named) })
            }
            Kind::Step { .. } => turn.show_usage(speaker),
            Kind::Retrying { attempt, allowed, cause, .. } => {
                (turn.text, turn.thinking) = Default::default();
                let content = &format!("Trying again ({attempt} of {allowed}): {cause}");
                speaker.say(Out::Notice { level: "warn", content, retry: Some(*attempt) });
            }
            Kind::Replied(replied) => self.replied(replied, speaker),
            Kind::Agent { kind, .. } => kind.replied().into_iter().for_each(|it| turn.count(it)),
            Kind::Agents { changed: Some(run), .. } => speaker.agent(run, &self.id),
            Kind::Server(status) => speaker.server(status),
            Kind::Compaction(progress) => turn.compaction(progress, speaker),
            Kind::Asked(request) => {
                // It counts as denied until the gate says otherwise, which an interrupt prevents.
                if self.is_busy && request.agent.is_none() && request.approval().is_some() {
                    turn.calls.push((request.call.clone(), None));
                }
                self.prompts.push(request.clone());
                speaker.ask(request);
            }
            Kind::Settled { request, how } => {
                self.prompts.retain(|open| open.number != request.number);
                speaker.settled(request, how, cause);
            }
            Kind::CallJudged { call, allowed } => {
                turn.calls.retain(|(asked, _)| !Arc::ptr_eq(asked, call));
                turn.calls.push((call.clone(), allowed.then(Instant::now)));
                if *allowed {
                    speaker.start_call(call);
                }
            }
            Kind::CallOutput { call, text } => {
                speaker.add(Added::CallProgress { tool_call_id: &call.id, delta: text })
            }
            Kind::CallEnded { call, outcome } => turn.end_call(call, outcome, speaker),
            Kind::Plan(plan) => speaker.plan(self.plan.insert(plan.clone())),
            Kind::Notice(content) => {
                speaker.say(Out::Notice { level: "info", content, retry: None })
            }
            Kind::Closed => self
                .queue
                .iter()
                .for_each(|it| speaker.say(Out::Dequeued { id: &it.ticket.to_string() })),
            _ => {}
        }
    }

    fn replied(&mut self, replied: &Replied, speaker: &mut Speaker) {
        let turn = &mut self.turn;
        let (text, thinking) = (std::mem::take(&mut turn.text), std::mem::take(&mut turn.thinking));
        if !thinking.is_empty() {
            speaker.say(Out::Thinking { content: &thinking, message_id: replied.seq.to_string() });
        }
        if !text.is_empty() {
            speaker.say(Out::Text { content: &text, message_id: replied.seq.to_string() });
        }
        (turn.last_thinking, turn.context) = (thinking, replied.context.tokens);
        turn.count(replied);
        let message::Usage {
            cache_read: cache_read_tokens, cache_write: cache_write_tokens, ..
        } = replied.usage;
        let is_warm = cache_read_tokens > Some(0);
        if is_warm || self.has_cached || cache_write_tokens > Some(0) {
            let state = if is_warm {
                "warm"
            } else if self.has_cached {
                "miss"
            } else {
                "cold"
            };
            self.has_cached = true;
            speaker.say(Out::CacheStatus { state, cache_read_tokens, cache_write_tokens });
        }
    }

    /// Returns the result of the call that began the turn.
    fn end_turn(&mut self, summary: &Summary, speaker: &mut Speaker) -> Result<Raw, String> {
        self.turn.show_usage(speaker);
        let next = Turn { context: summary.context.tokens, ..Turn::default() };
        let turn = std::mem::replace(&mut self.turn, next);
        self.is_busy = !matches!(summary.next, Next::Nothing);
        if turn.compacts {
            speaker.add(Added::TurnEnded {});
            return turn
                .compacted
                .map(|it| Raw::of(&it))
                .ok_or(summary.ending.problem().unwrap_or_default());
        }
        let (status, message) = match &summary.ending {
            Ending::Done(_) => ("idle", "Done".into()),
            Ending::Interrupted(_) => ("stopped", "Interrupted".into()),
            Ending::TurnCap(_) => ("stopped", "Max iterations reached".into()),
            Ending::OverBudget => ("stopped", "Stopped: the cost ceiling is reached".into()),
            Ending::Failed(Fault::Stuck, cause) => ("stopped", format!("Loop stopped: {cause}")),
            Ending::Failed(_, cause) => ("error", cause.clone()),
        };
        if !summary.changes.is_empty() {
            let diff = summary.changes.iter().map(|it| {
                let action = if it.before.is_none() {
                    "create"
                } else if it.after.is_none() {
                    "delete"
                } else {
                    "update"
                };
                FileAction { path: &it.path, action }
            });
            speaker.say(Out::Changed { diff: diff.collect() });
        }
        let (success, steps) = (status != "error", summary.steps);
        speaker.say(if success { Out::Updated {} } else { Out::Failed { error: &message } });
        speaker.say(Out::Done { content: &message, journal: journal_head(summary) });
        if !summary.remembered.is_empty() {
            speaker.say(Out::MemorySaved { memories: notes(&summary.remembered) });
        }
        speaker.add(Added::TurnEnded {});
        Ok(Raw::of(&LoopResult {
            success,
            message: &message,
            content: &summary.answer,
            turn_count: steps,
            iteration_count: steps,
            final_state: FinalState {
                status,
                session_id: &self.id,
                project_path: &self.listing.project,
                turn_count: steps,
                iteration_count: steps,
                agent_mode: mode_name(self.mode, self.chose),
                loop_health: Raw::object(|_| ()),
                pending_tool_calls: &[],
            },
            thinking: Some(&*turn.last_thinking).filter(|text| !text.is_empty()),
            usage: Usage::of(summary.usage, summary.last_usage),
            journal: journal_head(summary),
        }))
    }

    /// What brings a client that has only the journal up to date.
    fn recap(&self, speaker: &mut Speaker) {
        let Turn { text, thinking, calls, .. } = &self.turn;
        if self.is_busy {
            speaker.add(Added::TurnStarted {});
            speaker.queue(&self.queue);
        }
        if !thinking.is_empty() {
            speaker.say(Out::ThinkingDelta { delta: thinking });
        }
        if !text.is_empty() {
            speaker.say(Out::TextDelta { delta: text });
        }
        calls.iter().filter(|(_, began)| began.is_some()).for_each(|it| speaker.start_call(&it.0));
        self.prompts.iter().for_each(|request| speaker.ask(request));
        self.plan
            .iter()
            .filter(|it| it.status == PlanStatus::Pending)
            .for_each(|it| speaker.plan(it));
    }
}

impl Ipc {
    pub(super) fn translate_event(
        &mut self,
        Event { session: id, kind }: &Event,
        out: &mut Output,
    ) {
        let Some(at) = self.sessions.iter().position(|it| Some(&it.id) == id.as_ref()) else {
            return;
        };
        let (session, voice) = (&mut self.sessions[at], &self.voice);
        let topic = id.as_ref().filter(|_| !session.is_side);
        let mut speaker = Speaker(&mut |event, is_added| {
            if !is_added || voice.subscribers.is_some() {
                voice.send(topic, event, out);
            }
        });
        let Kind::TurnEnded(summary) = kind else {
            let settled =
                if let Kind::Settled { request, .. } = kind { Some(request.number) } else { None };
            let answers = |then: &&Then| match then {
                Then::Answered(request, _) | Then::Rejected(request) => Some(*request) == settled,
                _ => false,
            };
            let cause =
                settled.and_then(|_| self.awaiting.iter().map(|it| &it.1.then).find(answers));
            session.take(kind, cause, &mut speaker);
            if let Kind::Closed = kind {
                self.sessions.remove(at);
            }
            return;
        };
        let ticket = session.turn.ticket;
        let result = session.end_turn(summary, &mut speaker).map_err(|cause| failure(&cause));
        let waiter = self.waiters.iter().position(|(waited, _)| *waited == ticket);
        let caller = waiter.and_then(|at| self.waiters.remove(at).1);
        self.respond(caller, result, out);
    }

    pub(super) fn live(&self, id: &str) -> Live {
        let (session, mut events) = (self.session(id), Vec::new());
        if let Some(session) = session {
            session.recap(&mut Speaker(&mut |mut event, _| {
                stamp(&mut event, Some(&session.id));
                events.push(Raw::from_bytes(event));
            }));
        }
        Live {
            event_id: self.voice.subscribers.as_ref().map_or(0, |it| it.last()),
            events,
            agent_mode: session.map(|it| mode_name(it.mode, it.chose)),
            model: session.map(|it| it.listing.model.clone()),
        }
    }
}
