//! Writes the events of a turn and of its queue, in JuCode's order.

use super::emitter::Emitter;
use super::tool_calls;
use super::types::{ModelStatus, Out};
use crate::api::{
    AgentRun, AgentState, Cause, Compaction, Delta, Ending, Kind, Next, QueueChange, Summary, Task,
    Waiting,
};
use crate::base::text::tail;
use crate::config::import::desktop_file;
use crate::config::model::EFFORTS;
use crate::frontend::{CallTitle, Controller, LiveSession, journal_head};
use std::mem::{replace, take};

/// A progress snapshot replaces the one before, so it holds only the latest output.
const SNAPSHOT_BYTES: usize = 8 << 10;
const READY: &str = "ready";
const STREAMING: &str = "streaming";

/// What the client has been shown of the model and of the running turn.
#[derive(Default)]
pub struct TurnDisplay {
    model: ModelStatus,
    reply_is_open: bool,
    /// The client has been told that a turn is under way.
    is_streaming: bool,
    /// The turn was started only to compact the context.
    compacts: bool,
    /// The latest output of the call that is printing. Commands run one at a time.
    snapshot: String,
    /// Each running subagent's path, with what it was last said to do.
    activities: Vec<(String, String)>,
}

impl TurnDisplay {
    pub fn new(session: &LiveSession) -> Self {
        let mut display = Self::default();
        display.model.state = READY.into();
        display.set_model(session);
        display
    }

    /// Takes on the session's model, and returns whether that changes what the client is shown.
    pub fn set_model(&mut self, session: &LiveSession) -> bool {
        let state = self.model.state.clone();
        let status = match session.model() {
            None => ModelStatus { state, ..ModelStatus::default() },
            Some(model) => ModelStatus {
                provider: model.provider.clone(),
                model: model.id.clone(),
                model_label: model.id.clone(),
                reasoning_effort: model.effort.clone().unwrap_or_default(),
                context_window: session.window.unwrap_or(0),
                context_limit: session.context_limit.unwrap_or(0),
                max_output_tokens: model.max_output_tokens.or(model.output_capacity).unwrap_or(0),
                reasoning_efforts: &EFFORTS,
                state,
            },
        };
        replace(&mut self.model, status) != self.model
    }

    pub fn show_model(&self, emitter: &mut Emitter) {
        emitter.emit(Out::ModelStatus(&self.model));
    }

    /// Writes an event that the controller has followed already.
    pub fn event(&mut self, kind: &Kind, controller: &Controller, emitter: &mut Emitter) {
        let Some(session) = &controller.session else { return };
        match kind {
            Kind::Delta(Delta::Text(delta)) => {
                if !replace(&mut self.reply_is_open, true) {
                    emitter.emit(Out::AssistantStart);
                }
                emitter.emit(Out::AssistantDelta { delta });
            }
            Kind::Delta(Delta::Reasoning(delta)) => emitter.emit(Out::ReasoningDelta { delta }),
            Kind::Delta(Delta::Began) => emitter.emit(Out::ThinkingStart),
            Kind::QueueChanged { waiting, change } => self.queue_changed(waiting, *change, emitter),
            Kind::TurnStarted { task, .. } => {
                self.is_streaming = false;
                self.compacts = *task == Task::Compact;
            }
            Kind::Heard { message, steered, .. } => {
                emitter.emit(Out::UserMessage { content: &message.shown(), files: &message.files });
                if *steered { emitter.queue(&session.queue) } else { self.stream(emitter) }
            }
            Kind::Step { .. } => self.stream(emitter),
            Kind::Compaction(progress) => self.compaction(progress, session, emitter),
            Kind::Requesting { aside: false, .. } => {
                self.reply_is_open = false;
                emitter.emit(Out::Connecting);
            }
            Kind::Retrying { attempt, allowed, wait, cause } => emitter.emit(Out::Retrying {
                attempt: *attempt,
                max_attempts: *allowed,
                reason: cause,
                delay_ms: wait.as_millis() as u64,
            }),
            Kind::Replied(replied) => {
                emitter.usage(replied.usage);
                if replied.has_calls {
                    emitter.context(replied.context);
                }
                if let Some((window, limit)) = replied.window
                    && window != self.model.context_window
                {
                    self.model.context_window = window;
                    self.model.context_limit = limit;
                    self.show_model(emitter);
                }
            }
            // What a subagent uses is paid for too, but the Desktop client would show it on the
            // parent's reply. It has the tokens from `agent_runs`.
            Kind::Agent { kind, .. } => {
                if let Some(replied) = kind.replied().filter(|_| desktop_file().is_none()) {
                    emitter.usage(replied.usage);
                }
            }
            Kind::CallStarted(call) => {
                let title = CallTitle::of(call);
                emitter.emit(Out::ToolStart { call_id: &call.id, name: tool_calls::name(&title) });
            }
            Kind::Asked(request) => {
                if let Some((call_id, _)) = controller.approvals.last() {
                    emitter.approval(call_id, request);
                }
            }
            Kind::CallOutput { call, text } => {
                self.snapshot = tail(&(take(&mut self.snapshot) + text), SNAPSHOT_BYTES).into();
                let title = CallTitle::of(call);
                let name = tool_calls::name(&title);
                emitter.emit(Out::ToolUpdate { call_id: &call.id, name, output: &self.snapshot });
            }
            Kind::CallEnded { call, outcome } => {
                self.snapshot.clear();
                let title = CallTitle::of(call);
                emitter.emit(Out::ToolOutput {
                    call_id: &call.id,
                    name: tool_calls::name(&title),
                    output: &tool_calls::output(&title, outcome),
                    is_error: outcome.is_error,
                });
            }
            Kind::PlanDraft { id, title, append } => {
                emitter.emit(Out::PlanDraft { id, title, append })
            }
            Kind::Plan(plan) => emitter.plan(plan),
            Kind::Checklist(steps) => emitter.checklist(steps),
            Kind::Goal(goal) => emitter.goal(goal.as_deref()),
            Kind::Attended(attended) => emitter.emit(Out::Attended { attended: *attended }),
            Kind::Deferred(action) => emitter.deferred(action, session),
            Kind::ActionDecided { action, outcome } => {
                let title = CallTitle::of(&action.call);
                let output = outcome.as_ref().map(|outcome| tool_calls::output(&title, outcome));
                emitter.emit(Out::ActionDecided {
                    id: &action.id,
                    decision: if outcome.is_some() { "allow" } else { "deny" },
                    output: output.as_deref(),
                    is_error: outcome.as_ref().is_some_and(|outcome| outcome.is_error),
                });
            }
            Kind::Agents { runs, changed } => self.agents(runs, changed.as_deref(), emitter),
            Kind::ModeChanged(mode) => {
                emitter.status(&format!("approval mode: {}", mode.name()));
                emitter.emit(Out::ApprovalMode { mode: mode.name() });
            }
            Kind::Server(status) => {
                emitter.info(&status.to_string());
                emitter.servers(&session.profile);
                emitter.commands(&session.profile);
            }
            Kind::Notice(message) => emitter.info(message),
            Kind::TurnEnded(summary) => self.turn_ended(summary, emitter),
            _ => {}
        }
    }

    fn compaction(&self, progress: &Compaction, session: &LiveSession, emitter: &mut Emitter) {
        match progress {
            Compaction::Started => {
                if self.compacts {
                    emitter.context(session.context);
                    emitter.status("compacting");
                }
                emitter.emit(Out::CompactionStart);
            }
            Compaction::Writing(tokens) => {
                emitter.emit(Out::CompactionProgress { output_tokens: *tokens })
            }
            Compaction::Ended { .. } => emitter.emit(Out::CompactionEnd),
            Compaction::Abandoned => emitter.emit(Out::CompactionFailed { error: "interrupted" }),
            Compaction::Skipped => emitter.info(&progress.outcome().unwrap_or_default()),
        }
    }

    fn agents(&mut self, runs: &[AgentRun], changed: Option<&AgentRun>, emitter: &mut Emitter) {
        let before = take(&mut self.activities);
        for run in runs {
            if run.state != AgentState::Running || run.activity.is_empty() {
                continue;
            }
            let doing = (run.path.clone(), run.activity.clone());
            if !before.contains(&doing) && changed.is_none_or(|it| it.path != run.path) {
                emitter.lifecycle(run, &run.activity);
            }
            self.activities.push(doing);
        }
        if let Some(run) = changed {
            let message = if run.state == AgentState::Running { &run.task } else { &run.result };
            emitter.lifecycle(run, message);
        }
        emitter.agents(runs);
    }

    fn queue_changed(&mut self, waiting: &[Waiting], change: QueueChange, emitter: &mut Emitter) {
        if let QueueChange::Steered(_) = change {
            emitter.status("steering");
        }
        emitter.queue(waiting);
        match change {
            QueueChange::Grew => self.announce_rest(waiting, None, emitter),
            QueueChange::Moved => {}
            _ => self.set_state(&queued_or(STREAMING, waiting), emitter),
        }
    }

    fn stream(&mut self, emitter: &mut Emitter) {
        if !replace(&mut self.is_streaming, true) {
            emitter.status(STREAMING);
            self.set_state(STREAMING, emitter);
        }
    }

    fn turn_ended(&mut self, summary: &Summary, emitter: &mut Emitter) {
        match &summary.ending {
            Ending::Interrupted(Cause::User) => {
                emitter.info("request interrupted");
                emitter
                    .emit(Out::Status { message: "interrupted", journal: journal_head(summary) });
            }
            // Another message takes over, or the process is ending; the protocol announces neither.
            Ending::Interrupted(_) => return,
            ending => {
                if let Some(message) = ending.problem() {
                    emitter.error(&message);
                }
                if *ending == Ending::OverBudget {
                    emitter.info("cost ceiling reached");
                }
                if summary.steps > 0 || self.compacts {
                    emitter.context(summary.context);
                }
            }
        }
        let is_interrupted = matches!(summary.ending, Ending::Interrupted(_));
        match &summary.next {
            Next::Goal(objective) => emitter.info(&format!("Continuing goal: {objective}")),
            Next::Queue(waiting) => {
                emitter.queue(waiting);
                if !is_interrupted {
                    self.announce_rest(waiting, Some(summary), emitter);
                }
            }
            Next::Nothing if is_interrupted => self.set_state(READY, emitter),
            Next::Nothing => self.announce_rest(&[], Some(summary), emitter),
        }
    }

    /// Says how many messages wait, or that none does.
    fn announce_rest(&mut self, queue: &[Waiting], ended: Option<&Summary>, emitter: &mut Emitter) {
        let state = queued_or(READY, queue);
        emitter.emit(Out::Status { message: &state, journal: ended.and_then(journal_head) });
        self.set_state(&state, emitter);
    }

    fn set_state(&mut self, state: &str, emitter: &mut Emitter) {
        if replace(&mut self.model.state, state.into()) != state {
            self.show_model(emitter);
        }
    }
}

fn queued_or(state: &str, queue: &[Waiting]) -> String {
    if queue.is_empty() { state.into() } else { format!("queued: {}", queue.len()) }
}
