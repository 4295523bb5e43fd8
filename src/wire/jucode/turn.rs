//! The events of a turn and of its queue, in JuCode's order.

use super::say::Speaker;
use super::types::{Hunk, Out};
use super::{Serve, cards};
use crate::api::{
    AgentState, Cause, Compaction, ContextUsage, Delta, Ending, Kind, Next, QueueChange, Replied,
    Request, Summary, Task, Waiting,
};
use crate::base::text::tail;
use crate::frontend::journal_head;
use crate::tools::label;
use crate::wire::Output;
use std::sync::Arc;

/// A progress snapshot replaces the one before, so it holds only the latest output.
const SNAPSHOT_BYTES: usize = 8 << 10;

/// What the client has been shown of the running turn.
#[derive(Default)]
pub struct Display {
    reply_is_open: bool,
    /// The client has been told that a turn is under way.
    is_streaming: bool,
    compacts: bool,
    /// Of the one call that can be printing: commands run one at a time.
    snapshot: String,
    /// Clients answer by call id, and the engine by request number.
    asked: Vec<(String, Arc<Request>)>,
    /// Each running subagent's path, with what it was last said to do.
    activities: Vec<(String, String)>,
    /// A switch of sessions must clear each of these three that the client has been shown.
    pub has_goal: bool,
    pub has_checklist: bool,
    pub has_agents: bool,
    queue: Vec<Waiting>,
    pub context: ContextUsage,
}

impl Display {
    pub fn request_for(&self, call_id: &str) -> Option<u64> {
        self.asked.iter().find(|(call, _)| call == call_id).map(|(_, request)| request.number)
    }
}

impl Serve {
    pub(super) fn turn_event(&mut self, kind: &Kind, out: &mut Output) {
        let session = self.session.clone();
        let (mut speaker, turn) = (
            Speaker { session: session.as_deref().filter(|_| self.task.is_none()), out },
            &mut self.turn,
        );
        match kind {
            Kind::Delta(Delta::Text(delta)) => {
                if !std::mem::replace(&mut turn.reply_is_open, true) {
                    speaker.say(Out::AssistantStart);
                }
                speaker.say(Out::AssistantDelta { delta });
            }
            Kind::Delta(Delta::Reasoning(delta)) => speaker.say(Out::ReasoningDelta { delta }),
            Kind::Delta(Delta::Began) => speaker.say(Out::ThinkingStart),
            Kind::QueueChanged { waiting, change } => self.queue_changed(waiting, *change, out),
            Kind::TurnStarted { task, .. } => {
                (turn.is_streaming, turn.compacts) = (false, *task == Task::Compact)
            }
            Kind::Heard { message, steered, .. } => {
                speaker.say(Out::UserMessage { content: &message.shown(), files: &message.files });
                if *steered { self.show_queue(out) } else { self.stream(out) }
            }
            Kind::Step { .. } => self.stream(out),
            Kind::Compaction(Compaction::Started) => {
                if turn.compacts {
                    speaker.context(turn.context);
                    speaker.status("compacting");
                }
                speaker.say(Out::CompactionStart);
            }
            Kind::Compaction(Compaction::Writing(tokens)) => {
                speaker.say(Out::CompactionProgress { output_tokens: *tokens })
            }
            Kind::Compaction(Compaction::Ended { .. }) => speaker.say(Out::CompactionEnd),
            Kind::Compaction(Compaction::Abandoned) => {
                speaker.say(Out::CompactionFailed { error: "interrupted" })
            }
            Kind::Compaction(skipped) => {
                skipped.outcome().iter().for_each(|text| speaker.info(text))
            }
            Kind::Requesting { aside: false, .. } => {
                turn.reply_is_open = false;
                speaker.say(Out::Connecting);
            }
            Kind::Retrying { attempt, allowed, wait, cause } => speaker.say(Out::Retrying {
                attempt: *attempt,
                max_attempts: *allowed,
                reason: cause,
                delay_ms: wait.as_millis() as u64,
            }),
            Kind::Replied(replied) => {
                show_usage(replied, &mut speaker);
                if replied.has_calls {
                    speaker.context(replied.context);
                }
                if let Some(learnt) = replied.window.filter(|it| it.0 != self.status.context_window)
                {
                    (self.status.context_window, self.status.context_limit) = learnt;
                    speaker.say(Out::ModelStatus(&self.status));
                }
            }
            // What a subagent uses is paid for too.
            Kind::Agent { kind, .. } => {
                kind.replied().into_iter().for_each(|it| show_usage(it, &mut speaker))
            }
            Kind::CallStarted(call) => {
                speaker.say(Out::ToolStart { call_id: &call.id, name: cards::name(&label(call)) })
            }
            Kind::Asked(request) => self.ask(request, out),
            Kind::Settled { request, .. } => {
                turn.asked.retain(|(_, asked)| asked.number != request.number)
            }
            Kind::CallOutput { call, text } => {
                turn.snapshot =
                    tail(&(std::mem::take(&mut turn.snapshot) + text), SNAPSHOT_BYTES).into();
                speaker.say(Out::ToolUpdate {
                    call_id: &call.id,
                    name: cards::name(&label(call)),
                    output: &turn.snapshot,
                });
            }
            Kind::CallEnded { call, outcome } => {
                turn.snapshot.clear();
                let label = label(call);
                let (name, output) = (cards::name(&label), &cards::output(&label, outcome));
                speaker.say(Out::ToolOutput {
                    call_id: &call.id,
                    name,
                    output,
                    is_error: outcome.is_error,
                });
            }
            Kind::PlanDraft { id, title, append } => {
                speaker.say(Out::PlanDraft { id, title, append })
            }
            Kind::Plan(plan) => speaker.plan(plan),
            Kind::Checklist(steps) => {
                turn.has_checklist = true;
                speaker.checklist(steps)
            }
            Kind::Goal(goal) => {
                turn.has_goal = true;
                speaker.goal(goal.as_deref())
            }
            Kind::Attended(attended) => speaker.say(Out::Attended { attended: *attended }),
            Kind::Deferred(action) => speaker.deferred(
                action,
                session.as_deref().unwrap_or_default(),
                &self.settings.project.to_string_lossy(),
            ),
            Kind::ActionDecided { action, outcome } => {
                let output =
                    outcome.as_ref().map(|outcome| cards::output(&label(&action.call), outcome));
                let (decision, is_error) =
                    outcome.as_ref().map_or(("deny", false), |it| ("allow", it.is_error));
                speaker.say(Out::ActionDecided {
                    id: &action.id,
                    decision,
                    output: output.as_deref(),
                    is_error,
                });
            }
            Kind::Agents { runs, changed } => {
                let before = std::mem::take(&mut turn.activities);
                for run in runs
                    .iter()
                    .filter(|it| it.state == AgentState::Running && !it.activity.is_empty())
                {
                    let doing = (run.path.clone(), run.activity.clone());
                    if !before.contains(&doing)
                        && changed.as_ref().is_none_or(|it| it.path != run.path)
                    {
                        speaker.lifecycle(run, &run.activity);
                    }
                    turn.activities.push(doing);
                }
                if let Some(run) = changed {
                    speaker.lifecycle(
                        run,
                        if run.state == AgentState::Running { &run.task } else { &run.result },
                    );
                }
                turn.has_agents = true;
                speaker.agents(runs);
            }
            Kind::ModeChanged(mode) => {
                self.mode = *mode;
                speaker.status(&format!("approval mode: {}", mode.name()));
                speaker.say(Out::ApprovalMode { mode: mode.name() });
            }
            Kind::Notice(message) => speaker.info(message),
            Kind::TurnEnded(summary) => self.turn_ended(summary, out),
            _ => {}
        }
    }

    fn ask(&mut self, request: &Arc<Request>, out: &mut Output) {
        // A subagent's model may have chosen an id that another call has.
        let mut call_id = request.call.id.clone();
        if self.turn.request_for(&call_id).is_some() {
            call_id = format!("{call_id}-{}", request.number);
        }
        self.show_request(&call_id, request, out);
        self.turn.asked.push((call_id, request.clone()));
    }

    /// The Desktop client has one card for approvals, which a later request, an error or a status
    /// takes away. Without this the turn would wait for an answer that cannot be given.
    pub(super) fn ask_again(&self, out: &mut Output) {
        if let Some((call_id, request)) = self.turn.asked.first() {
            self.speaker(out).status("streaming");
            self.show_request(call_id, request, out);
        }
    }

    fn show_request(&self, call_id: &str, request: &Request, out: &mut Output) {
        let Some(approval) = request.approval() else { return };
        let hunks = approval.hunks.iter().map(|it| Hunk {
            id: &it.id,
            file: &it.file,
            header: &it.header,
            lines: it.body.split_terminator('\n').collect(),
        });
        self.speaker(out).say(Out::ApprovalRequest {
            call_id,
            name: cards::name(&label(&request.call)),
            summary: &approval.subject,
            reason: &approval.reason,
            subagent_id: request.agent.as_deref(),
            hunks: (!approval.hunks.is_empty()).then(|| hunks.collect()),
        });
    }

    pub(super) fn show_queue(&self, out: &mut Output) {
        self.speaker(out).say(Out::PendingMessages {
            messages: self.turn.queue.iter().map(|it| &*it.text).collect(),
        });
    }

    fn queue_changed(&mut self, waiting: &[Waiting], change: QueueChange, out: &mut Output) {
        self.turn.queue = waiting.into();
        if let QueueChange::Steered(_) = change {
            self.speaker(out).status("steering");
        }
        self.show_queue(out);
        match change {
            QueueChange::Grew => self.announce_rest(None, out),
            QueueChange::Moved => {}
            _ if waiting.is_empty() => self.set_state("streaming", out),
            _ => self.set_state(&format!("queued: {}", waiting.len()), out),
        }
    }

    fn stream(&mut self, out: &mut Output) {
        if !std::mem::replace(&mut self.turn.is_streaming, true) {
            self.speaker(out).status("streaming");
            self.set_state("streaming", out);
        }
    }

    fn turn_ended(&mut self, summary: &Summary, out: &mut Output) {
        self.turn.context = summary.context;
        self.turn.queue =
            if let Next::Queue(waiting) = &summary.next { waiting.clone() } else { Vec::new() };
        let mut speaker = self.speaker(out);
        match &summary.ending {
            Ending::Interrupted(Cause::User) => {
                speaker.info("request interrupted");
                speaker.say(Out::Status { message: "interrupted", journal: journal_head(summary) });
            }
            // Another message takes over, or the process is ending; the protocol announces neither.
            Ending::Interrupted(_) => return,
            ending => {
                ending.problem().iter().for_each(|message| speaker.error(message));
                if *ending == Ending::OverBudget {
                    speaker.info("cost ceiling reached");
                }
                if summary.steps > 0 || self.turn.compacts {
                    speaker.context(summary.context);
                }
            }
        }
        match (&summary.next, matches!(summary.ending, Ending::Interrupted(_))) {
            (Next::Goal(objective), _) => speaker.info(&format!("Continuing goal: {objective}")),
            (Next::Queue(_), true) => self.show_queue(out),
            (Next::Queue(_), false) => {
                self.show_queue(out);
                self.announce_rest(Some(summary), out);
            }
            (_, true) => self.set_state("ready", out),
            (_, false) => self.announce_rest(Some(summary), out),
        }
    }

    fn announce_rest(&mut self, ended: Option<&Summary>, out: &mut Output) {
        let state = match self.turn.queue.len() {
            0 => "ready".into(),
            waiting => format!("queued: {waiting}"),
        };
        let journal = ended.and_then(journal_head);
        self.speaker(out).say(Out::Status { message: &state, journal });
        self.set_state(&state, out);
    }

    fn set_state(&mut self, state: &str, out: &mut Output) {
        if self.status.state != state {
            self.status.state = state.into();
            self.speaker(out).say(Out::ModelStatus(&self.status));
        }
    }
}

fn show_usage(Replied { usage, .. }: &Replied, speaker: &mut Speaker) {
    if usage.total().is_some() {
        let counts = [usage.input, usage.cache_read, usage.output, usage.reasoning];
        let [input_tokens, cached_input_tokens, output_tokens, reasoning_tokens] =
            counts.map(Option::unwrap_or_default);
        speaker.say(Out::Usage {
            input_tokens,
            cached_input_tokens,
            output_tokens,
            reasoning_tokens,
        });
    }
}
