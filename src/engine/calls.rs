//! A reply's tool calls: check, gate, record, run. Each gets exactly one result, and none has an
//! effect before its permission and its intent are on disk.

use super::link::{Role, Waiter};
use super::turn::{Turn, journal_failure};
use crate::api::{Ending, Kind};
use crate::base::text::head_and_tail;
use crate::base::{aside, lock};
use crate::journal::record::Record;
use crate::journal::views::history::OpenCall;
use crate::message::{Call, CallResult, Detail, FileChange, Outcome};
use crate::policy::Action;
use crate::tools::registry::{Offer, find};
use crate::tools::{CallContext, INTERRUPTED, Job, Task, Work};
use crate::workspace::buffer::Buffer;
use crate::workspace::file_edit::{self, FileEdit};
use crossbeam_channel::{Receiver, never, select_biased};
use std::path::PathBuf;
use std::sync::Arc;

const MAX_SIDE_BY_SIDE: usize = 8;

const NOT_RUN: &str = "Not run: the turn ended before this call started.";
const CUT_OFF: &str = "Not run: your reply reached the token limit inside this call. Send it again, in smaller pieces if it is long.";
const UNKNOWN: &str = "Interrupted: outcome unknown. Treadle stopped while this call was running, so it may or may not have taken effect. Check before you repeat it.";

/// A task on its thread.
pub(crate) struct Running<T> {
    result: Receiver<Result<T, String>>,
    /// It changes nothing, so an interrupt need not wait for it.
    harmless: bool,
}

/// A call that has passed the gate.
pub(crate) enum Started {
    Running(Running<Outcome>),
    WithClient(Waiter),
    Done(Outcome),
    /// In a replay. It is final as it is.
    Recorded(Outcome),
}

/// Why a call did not get as far as running.
pub(crate) enum CallError {
    /// The model is told this, and the turn goes on.
    Refused(String),
    /// As that, but it is no error.
    Deferred(String),
    Turn(Ending),
    /// The turn ends, and leaves this call and the later ones open for a later client.
    Suspended,
}

impl From<String> for CallError {
    fn from(message: String) -> Self {
        Self::Refused(message)
    }
}

impl From<Ending> for CallError {
    fn from(ending: Ending) -> Self {
        Self::Turn(ending)
    }
}

impl Turn<'_> {
    /// Calls that only look run side by side; the others run alone, in the model's order.
    pub(crate) fn run_calls(&mut self, reply_was_cut: bool) -> Result<(), Ending> {
        let calls: Vec<_> =
            self.history().open_calls.iter().map(|open| Arc::new(open.call.clone())).collect();
        let half_call = calls.last().filter(|_| reply_was_cut).map(|call| call.id.clone());
        let offered = self.tools.clone();
        let looks_only = |call: &Call| find(&offered, &call.name).is_ok_and(Offer::looks_only);
        let (mut ended, mut suspended) = (self.check_budget().err(), false);
        let runs = calls.chunk_by(|a, b| looks_only(a) && looks_only(b));
        for batch in runs.flat_map(|run| run.chunks(MAX_SIDE_BY_SIDE)) {
            let mut started = Vec::new();
            for call in batch {
                if suspended {
                    break;
                }
                self.link.emit(Kind::CallStarted(call.clone()));
                self.report_activity(Some(call));
                let may_start = ended.is_none() && !self.summary.proposed_plan;
                let start = match self.link.cancel.check() {
                    Ok(()) if self.is_replay() && ended.is_none() => self.recorded_result(call),
                    Ok(()) if half_call.as_ref() == Some(&call.id) => {
                        Err(CallError::Refused(CUT_OFF.into()))
                    }
                    Ok(()) if may_start => self.start(call),
                    _ => Err(CallError::Refused(NOT_RUN.into())),
                };
                match &start {
                    Err(CallError::Turn(ending)) => ended = Some(ending.clone()),
                    Err(CallError::Suspended) => suspended = true,
                    _ => {}
                }
                started.extend((!suspended).then_some(start));
            }
            for (call, start) in batch.iter().zip(started) {
                let outcome = self.outcome_of(call, start);
                ended = ended.or(self.finish(call, outcome).err());
            }
        }
        ended.or(suspended.then(Ending::default)).map_or(Ok(()), Err)?;
        Ok(self.link.cancel.check()?)
    }

    pub(crate) fn run_side_call(&mut self, call: Call) -> Result<Outcome, Ending> {
        self.record(Record::SideCall(call.clone()))?;
        let call = Arc::new(call);
        let start = match self.start(&call) {
            Err(CallError::Turn(failure @ Ending::Failed(..))) => return Err(failure),
            start => start,
        };
        let outcome = self.outcome_of(&call, start);
        self.record_result(&call, outcome.clone())?;
        Ok(outcome)
    }

    fn start(&mut self, call: &Arc<Call>) -> Result<Started, CallError> {
        let tool = find(&self.tools, &call.name)?.clone();
        let Job { action, work } = tool.prepare(&call.arguments, &self.bench.scope)?;
        let files = match &action {
            Action::Read(path) if tool.name() == "read" => vec![path.clone()],
            Action::Write(paths) => paths.clone(),
            _ => Vec::new(),
        };
        let (assessment, mut buffers) = (self.screen(call, &tool, action)?, Vec::new());
        let acts = !assessment.only_reads();
        let task = match work {
            Work::Engine(order) => {
                self.gate(call, assessment, None)?;
                self.coach.has_acted |= acts;
                return self.obey(call, &tool, order);
            }
            Work::Run(task) => {
                self.gate(call, assessment, None)?;
                match tool.looks_only() {
                    true => buffers = self.buffers(call, &files)?,
                    false => self.record_intent(call, Vec::new())?,
                }
                task
            }
            Work::Plan(plan) => match self.plan(call, plan, &files) {
                Ok((changes, held)) => self.prepare_changes(call, assessment, changes, &held)?,

                // The error may quote the file, which needs whatever reading it would need.
                Err(message) if assessment.guards_content() => {
                    return Err(self.gate(call, assessment, None).err().unwrap_or(message.into()));
                }
                Err(message) => return Err(message.into()),
            },
        };
        self.coach.has_acted |= acts;
        Ok(Started::Running(self.spawn(call, task, buffers, tool.looks_only())?))
    }

    fn plan(
        &self,
        call: &Arc<Call>,
        plan: Task<Vec<FileEdit>>,
        files: &[PathBuf],
    ) -> Result<(Vec<FileEdit>, Vec<Buffer>), String> {
        let buffers = self.buffers(call, files)?;
        Ok((self.wait(&self.spawn(call, plan, buffers.clone(), true)?)?, buffers))
    }

    pub(crate) fn record_intent(
        &mut self,
        call: &Call,
        files: Vec<FileChange>,
    ) -> Result<(), Ending> {
        self.link.cancel.check()?;
        if let (Some(path), false) = (self.link.role.agent(), files.is_empty()) {
            // So that the session's own journal is enough to undo it.
            let touched = Record::Touched { by: path.to_string(), files: files.clone() };
            self.link.shared.journal.record_durably(&touched).map_err(journal_failure)?;
        }
        self.record(Record::Intent { call: call.id.clone(), files })?;
        self.session.journal.ledger.sync().map_err(journal_failure)
    }

    fn spawn<T: Send + 'static>(
        &self,
        call: &Arc<Call>,
        task: Task<T>,
        buffers: Vec<Buffer>,
        harmless: bool,
    ) -> Result<Running<T>, String> {
        let progress = Box::new(self.link.live_output(call.clone()));
        let context = CallContext { bench: self.bench.clone(), progress, buffers };
        Ok(Running { result: aside(move || task(&context))?, harmless })
    }

    fn wait<T>(&self, running: &Running<T>) -> Result<T, String> {
        let panicked = |_| Err("The tool failed with an internal error. Try another way.".into());
        let patient = never();
        select_biased! {
            recv(running.result) -> result => result.unwrap_or_else(panicked),
            recv(if running.harmless { self.link.cancel.closed() } else { &patient }) -> _ => Err(INTERRUPTED.into()),
        }
    }

    fn outcome_of(&mut self, call: &Call, start: Result<Started, CallError>) -> Outcome {
        let ran = find(&self.tools, &call.name).ok().filter(|_| start.is_ok());
        let mut outcome = match start {
            Ok(Started::Running(running)) => self.wait(&running).unwrap_or_else(Outcome::error),
            Ok(Started::WithClient(waiter)) => self.client_outcome(&waiter),
            Ok(Started::Done(outcome)) => outcome,
            Ok(Started::Recorded(outcome)) => return outcome,
            Err(CallError::Refused(message)) => Outcome::error(message),
            Err(CallError::Deferred(message)) => Outcome::text(message),
            Err(CallError::Turn(_) | CallError::Suspended) => Outcome::error(NOT_RUN),
        };
        outcome.is_unknown_tool = find(&self.tools, &call.name).is_err();
        self.bench.secrets.mask(&mut outcome.text);
        ran.into_iter().for_each(|tool| self.after_tool(call, tool, &mut outcome));
        match &outcome.detail {
            None => outcome.text = head_and_tail(&outcome.text, self.bench.output_limit()).into(),
            Some(Detail::Changed { files, .. }) => {
                lock(&self.link.shared.spending).turn.note_changes(files)
            }
            Some(_) => {}
        }
        outcome
    }

    fn finish(&mut self, call: &Arc<Call>, mut outcome: Outcome) -> Result<(), Ending> {
        if !self.is_replay() {
            self.repeats.note(call, &mut outcome);
        }
        self.summary.calls += 1;
        let recorded = self.record_result(call, outcome.clone());
        self.link.emit(Kind::CallEnded { call: call.clone(), outcome: Box::new(outcome) });
        recorded
    }

    fn record_result(&mut self, call: &Call, outcome: Outcome) -> Result<(), Ending> {
        let result = CallResult { call: call.id.clone(), tool: call.name.clone(), outcome };
        let is_side = matches!(self.link.role, Role::Side { .. });
        self.record(if is_side { Record::SideResult(result) } else { Record::Result(result) })
    }

    /// Answers the calls that a crash left without a result. One that may have run is never run
    /// again. If one was waiting for approval, those that never started can be `kept` for this turn.
    pub(crate) fn close_leftover_calls(&mut self, kept: bool) -> Result<(), Ending> {
        let open = self.history().open_calls.clone();
        let kept = kept && open.iter().any(|it| it.waiting);
        for OpenCall { call, intent, .. } in
            open.into_iter().filter(|it| !kept || it.intent.is_some())
        {
            let mut text = if intent.is_some() { UNKNOWN } else { NOT_RUN }.to_owned();
            for file in intent.iter().flatten() {
                let Ok(path) = self.bench.scope.writable(&file.path) else { continue };
                if let Some(backup) =
                    file_edit::recover(&path, file, &self.session.journal.ledger.id)
                {
                    text += &format!(
                        " {} may be half written; its old content is in {}.",
                        file.path,
                        backup.display()
                    );
                }
            }
            self.record_result(&call, Outcome::error(text))?;
        }
        Ok(())
    }
}
