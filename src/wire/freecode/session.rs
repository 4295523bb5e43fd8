//! The engine's events in FreeCode's order, and what must be remembered of a session to tell them.

use super::emitter::Emitter;
use super::types::*;
use super::{names, rendering};
use crate::api::{
    Compaction, Delta, Ending, Fault, Kind, Next, Opened, Plan, PlanStatus, QueueChange, Replied,
    SessionInfo, Summary, Task,
};
use crate::base::json::Raw;
use crate::base::now_ms;
use crate::frontend::{LiveSession, diff_of, journal_head};
use crate::message::{self, Call, Outcome};
use crate::wire::jsonrpc::nothing;
use std::sync::Arc;
use std::time::Instant;

const PREVIEW_LINES: usize = 5;
const PREVIEW_CHARS: usize = 200;

pub struct Session {
    pub live: LiveSession,
    /// The session's folder and model, as lists show them.
    pub info: SessionInfo,
    pub is_own: bool,
    pub is_side: bool,
    /// The client is on standard output, where FreeCode's terminal client is.
    pub is_terminal: bool,
    /// A session is also busy between a turn and the one that follows it at once.
    pub is_busy: bool,
    /// The revision of the config when the session last read it.
    pub revision: u64,
    pub chose: Option<AgentMode>,
    plan: Option<Arc<Plan>>,
    has_cached: bool,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    /// The turn was started only to compact.
    compacts: bool,
    compacted: Option<Compacted>,
    /// The text and reasoning of the reply that is coming in, and the last whole reply's reasoning.
    text: String,
    thinking: String,
    last_thinking: String,
    /// Each call that the gate has judged, and when it began if it was allowed.
    calls: Vec<(Arc<Call>, Option<Instant>)>,
    usage: message::Usage,
    cost_usd: Option<f64>,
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

    fn show_usage(&mut self, context_tokens: u64, emitter: &mut Emitter) {
        if std::mem::take(&mut self.owes_usage) {
            emitter.say(Out::UsageTotals {
                total_input_tokens: self.usage.input.unwrap_or(0),
                total_output_tokens: self.usage.output.unwrap_or(0),
                total_cache_read_tokens: self.usage.cache_read.unwrap_or(0),
                total_cache_write_tokens: self.usage.cache_write,
                context_tokens,
                cost_usd: self.cost_usd,
            });
        }
    }

    fn end_call(
        &mut self,
        call: &Arc<Call>,
        outcome: &Outcome,
        is_terminal: bool,
        emitter: &mut Emitter,
    ) {
        let tool_call_id = &*call.id;
        let result = &*outcome.text;
        let ToolUse { name: tool_name, args } = &names::shown(call);
        let judged = self.calls.iter().position(|(known, _)| Arc::ptr_eq(known, call));
        let duration_ms = match judged.map(|at| self.calls.remove(at).1) {
            Some(None) => {
                return emitter.add(Added::CallDenied { tool_call_id, tool_name, args, result });
            }
            Some(Some(began)) => began.elapsed().as_millis() as u64,
            None => {
                emitter.start_call(call);
                0
            }
        };
        emitter.say(Out::ToolOutput { tool_call_id, content: &preview(result) });
        let drawn = if is_terminal { rendering::result(call, outcome) } else { None };
        emitter.say(Out::ToolComplete {
            tool_call_id,
            tool_name,
            result: drawn.as_deref().unwrap_or(result),
            success: !outcome.is_error,
            duration_ms,
            diff: diff_of(outcome),
            text: drawn.is_some().then_some(result),
        });
    }

    fn compaction(&mut self, progress: &Compaction, tokens: u64, emitter: &mut Emitter) {
        let trigger = if self.compacts { "manual" } else { "auto" };
        if matches!(progress, Compaction::Started | Compaction::Skipped) {
            emitter.say(Out::CompactionStart { trigger });
        }
        let (tokens_before, tokens_after, reason) = match *progress {
            Compaction::Started | Compaction::Writing(_) => return,
            Compaction::Ended { tokens_before, tokens_after } => {
                (tokens_before, tokens_after, None)
            }
            Compaction::Abandoned => (tokens, tokens, Some("interrupted")),
            Compaction::Skipped => (tokens, tokens, Some("nothing to compact")),
        };
        let compacted = reason.is_none();
        let ended =
            Out::CompactionComplete { trigger, compacted, tokens_before, tokens_after, reason };
        emitter.say(ended);
        self.compacted = Some(Compacted { compacted, tokens_before, tokens_after, reason });
    }
}

impl Session {
    pub fn new(opened: &Opened, is_own: bool, is_side: bool, revision: u64) -> Self {
        let profile = &opened.profile;
        let now = now_ms();
        let id = opened.id.to_string();
        let mut info =
            SessionInfo { id, created_at: now, updated_at: now, ..SessionInfo::default() };
        info.project = profile.settings.origin().to_string_lossy().into();
        if let Ok(model) = &profile.model {
            (info.provider, info.model) = (model.provider.clone(), model.id.clone());
        }
        Self {
            live: LiveSession::new(opened),
            info,
            is_own,
            is_side,
            is_terminal: false,
            is_busy: false,
            revision,
            chose: None,
            plan: opened.state.plans.last().cloned(),
            has_cached: false,
            turn: Turn::default(),
        }
    }

    /// Emits what an event means, before `live` has followed it.
    pub fn take(&mut self, kind: &Kind, emitter: &mut Emitter) {
        let turn = &mut self.turn;
        match kind {
            Kind::Delta(Delta::Text(delta)) => {
                turn.text += delta;
                emitter.say(Out::TextDelta { delta });
            }
            Kind::Delta(Delta::Reasoning(delta)) => {
                turn.thinking += delta;
                emitter.say(Out::ThinkingDelta { delta });
            }
            Kind::TurnStarted { task, .. } => {
                *turn = Turn { compacts: *task == Task::Compact, ..Turn::default() };
                if !std::mem::replace(&mut self.is_busy, true) && !turn.compacts {
                    emitter.say(Out::Created { project_path: &self.info.project });
                }
                emitter.add(Added::TurnStarted {});
            }
            Kind::Heard { seq, message, .. } => emitter
                .add(Added::UserMessage { content: &message.shown(), message_id: seq.to_string() }),
            Kind::QueueChanged { waiting, change } => {
                match (change, waiting.last()) {
                    (QueueChange::Grew, Some(new)) => {
                        emitter.say(Out::Queued { id: new.ticket.to_string(), content: &new.text })
                    }
                    (QueueChange::Removed(ticket), _) => {
                        emitter.say(Out::Dequeued { id: &ticket.to_string() })
                    }
                    _ => {}
                }
                emitter.queue(waiting);
            }
            Kind::ModeChanged(mode) if *mode != self.live.mode => {
                emitter.add(Added::ModeChanged { agent_mode: mode_name(*mode, self.chose) });
            }
            Kind::Recalled(named) if !named.is_empty() => {
                emitter.say(Out::MemoryInjected { memories: notes(named) })
            }
            Kind::Step { .. } => turn.show_usage(self.live.context.tokens, emitter),
            Kind::Retrying { attempt, allowed, cause, .. } => {
                (turn.text, turn.thinking) = Default::default();
                let content = &format!("Trying again ({attempt} of {allowed}): {cause}");
                emitter.say(Out::Notice { level: "warn", content, retry: Some(*attempt) });
            }
            Kind::Replied(replied) => self.replied(replied, emitter),
            Kind::Agent { kind, .. } => {
                if let Some(replied) = kind.replied() {
                    turn.count(replied);
                }
            }
            Kind::Agents { changed: Some(run), .. } => emitter.agent(run, &self.live.id),
            Kind::Server(status) => emitter.server(status),
            Kind::Compaction(progress) => {
                turn.compaction(progress, self.live.context.tokens, emitter)
            }
            Kind::Asked(request) => {
                // It counts as denied until the gate says otherwise, which an interrupt prevents.
                if self.is_busy && request.agent.is_none() && request.approval().is_some() {
                    turn.calls.push((request.call.clone(), None));
                }
                emitter.ask(request);
            }
            Kind::CallJudged { call, allowed } => {
                turn.calls.retain(|(asked, _)| !Arc::ptr_eq(asked, call));
                turn.calls.push((call.clone(), allowed.then(Instant::now)));
                if *allowed {
                    emitter.start_call(call);
                }
            }
            Kind::CallOutput { call, text } => {
                emitter.add(Added::CallProgress { tool_call_id: &call.id, delta: text })
            }
            Kind::CallEnded { call, outcome } => {
                turn.end_call(call, outcome, self.is_terminal, emitter)
            }
            Kind::Plan(plan) => emitter.plan(self.plan.insert(plan.clone())),
            Kind::Notice(content) => {
                emitter.say(Out::Notice { level: "info", content, retry: None })
            }
            Kind::Closed => {
                for queued in &self.live.queue {
                    emitter.say(Out::Dequeued { id: &queued.ticket.to_string() });
                }
            }
            _ => {}
        }
    }

    fn replied(&mut self, replied: &Replied, emitter: &mut Emitter) {
        let turn = &mut self.turn;
        let text = std::mem::take(&mut turn.text);
        let thinking = std::mem::take(&mut turn.thinking);
        if !thinking.is_empty() {
            emitter.say(Out::Thinking { content: &thinking, message_id: replied.seq.to_string() });
        }
        if !text.is_empty() {
            emitter.say(Out::Text { content: &text, message_id: replied.seq.to_string() });
        }
        turn.last_thinking = thinking;
        turn.count(replied);
        let cache_read_tokens = replied.usage.cache_read;
        let cache_write_tokens = replied.usage.cache_write;
        let state = match (cache_read_tokens, cache_write_tokens) {
            (Some(1..), _) => "warm",
            _ if self.has_cached => "miss",
            (_, Some(1..)) => "cold",
            _ => return,
        };
        self.has_cached = true;
        emitter.say(Out::CacheStatus { state, cache_read_tokens, cache_write_tokens });
    }

    /// Returns the result of the call that began the turn.
    pub fn end_turn(&mut self, summary: &Summary, emitter: &mut Emitter) -> Result<Raw, String> {
        let mut turn = std::mem::take(&mut self.turn);
        turn.show_usage(self.live.context.tokens, emitter);
        self.is_busy = !matches!(summary.next, Next::Nothing);
        if turn.compacts {
            emitter.add(Added::TurnEnded {});
            let result = turn.compacted.map(|it| Raw::of(&it));
            return result.ok_or(summary.ending.problem().unwrap_or_default());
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
                let action = match (&it.before, &it.after) {
                    (None, _) => "create",
                    (_, None) => "delete",
                    _ => "update",
                };
                FileAction { path: &it.path, action }
            });
            emitter.say(Out::Changed { diff: diff.collect() });
        }
        let success = status != "error";
        let steps = summary.steps;
        emitter.say(if success { Out::Updated {} } else { Out::Failed { error: &message } });
        emitter.say(Out::Done { content: &message, journal: journal_head(summary) });
        if !summary.remembered.is_empty() {
            emitter.say(Out::MemorySaved { memories: notes(&summary.remembered) });
        }
        emitter.add(Added::TurnEnded {});
        Ok(Raw::of(&LoopResult {
            success,
            message: &message,
            content: &summary.answer,
            turn_count: steps,
            iteration_count: steps,
            final_state: FinalState {
                status,
                session_id: &self.live.id,
                project_path: &self.info.project,
                turn_count: steps,
                iteration_count: steps,
                agent_mode: mode_name(self.live.mode, self.chose),
                loop_health: nothing(),
                pending_tool_calls: &[],
            },
            thinking: Some(&*turn.last_thinking).filter(|text| !text.is_empty()),
            usage: Usage::of(summary.usage, summary.last_usage),
            journal: journal_head(summary),
        }))
    }

    /// Emits what brings a client that has only the journal up to date.
    pub fn recap(&self, emitter: &mut Emitter) {
        let Turn { text, thinking, calls, .. } = &self.turn;
        if self.is_busy {
            emitter.add(Added::TurnStarted {});
            emitter.queue(&self.live.queue);
        }
        if !thinking.is_empty() {
            emitter.say(Out::ThinkingDelta { delta: thinking });
        }
        if !text.is_empty() {
            emitter.say(Out::TextDelta { delta: text });
        }
        for (call, _) in calls.iter().filter(|(_, began)| began.is_some()) {
            emitter.start_call(call);
        }
        for request in &self.live.requests {
            emitter.ask(request);
        }
        if let Some(plan) = &self.plan
            && plan.status == PlanStatus::Pending
        {
            emitter.plan(plan);
        }
    }
}
