//! The owner of the sessions, their queues and the open requests. It waits for nothing but its
//! `select!`: whatever touches the disk, the network or a process goes to another thread.

use super::opening::MAX_PARKED;
use super::outbox::Outbox;
use super::queue::Queue;
use super::requests::Pending;
use super::service::{self, views};
use super::session::Session;
use crate::agent::session::SessionHandle;
use crate::api::{
    Answer, Cause, Command, CommandError, ConfigChange, ErrorKind, InternalOp, Kind, Op, SessionId,
    Summary,
};
use crate::base::cancel::Cancel;
use crate::base::{lock, spawn};
use crate::config::Mode;
use crate::journal::views::session_state::Deferred;
use crossbeam_channel::{Receiver, Sender, never, select_biased};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// Past this many threads, commands wait for each job.
const MAX_OVERLAPPING: usize = 256;

/// What other threads tell the dispatcher.
pub enum Note {
    Stop(Cause),
    Interrupt(SessionId, Cause),
    Ask(Box<Pending>),
    /// The worker no longer waits for this request.
    Withdraw(u64),
    // Each of the rest is the last word of a thread that the dispatcher started.
    JobEnded(Caller, Result<Sequel, CommandError>),
    TurnEnded(SessionId, Box<Session>, Box<Summary>),
}

/// Whom a command's answer goes to.
#[derive(Clone, Copy, PartialEq)]
pub struct Caller {
    pub client: &'static str,
    /// None once it has had its answer.
    pub tag: Option<u64>,
    pub ordered: bool,
}

/// None if the answer has been sent, or will be. A refusal means that nothing has changed.
pub type Handled = Result<Option<Answer>, CommandError>;

/// What is left for the dispatcher to do when a job has ended.
pub type Sequel = Box<dyn FnOnce(&mut Dispatcher) -> Handled + Send>;

pub(crate) const DONE: Handled = Ok(Some(Answer::Done));

pub(crate) fn then(
    sequel: impl FnOnce(&mut Dispatcher) -> Handled + Send + 'static,
) -> Result<Sequel, CommandError> {
    Ok(Box::new(sequel))
}

pub(crate) struct Slot {
    pub desk: SessionHandle,
    pub queue: Queue,
    /// None while a turn has it.
    pub session: Option<Box<Session>>,
    /// Of the input that began its latest turn.
    pub ticket: u64,
    pub cancel: Cancel,
    pub interrupted: Option<Cause>,
    /// Somebody answers its requests.
    pub answered: bool,
    pub attended: bool,
    pub deferred: Vec<Arc<Deferred>>,
    /// The digests of deferred actions that have been allowed or denied.
    pub decided: Vec<(String, bool)>,
    /// The calls that run beside the conversation.
    pub side_calls: Vec<(Caller, Cancel)>,
    /// Who waits for it to close, which it does when its turn has ended.
    pub closing: Option<Caller>,
}

pub struct Dispatcher {
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) notes: Sender<Note>,
    pub(crate) slots: Vec<Slot>,
    /// The session that each client opened last.
    pub(crate) latest: Vec<(&'static str, SessionId)>,
    pub(crate) requests: Vec<Pending>,
    pub(crate) last_request: u64,
    pub(crate) last_ticket: u64,
    /// The sessions that a job is opening, changing or closing, and the commands that wait for that.
    pub(crate) in_transit: Vec<String>,
    pub(crate) parked: Vec<Command>,
    /// Commands that go before any new one.
    pub(crate) backlog: VecDeque<Command>,
    /// Ends the jobs when the engine stops.
    pub(crate) jobs: Cancel,
    threads: usize,
    /// Jobs that later commands wait for.
    awaited: usize,
    pub(crate) stopping: Option<Cause>,
}

impl Dispatcher {
    pub fn new(outbox: Arc<Outbox>, notes: Sender<Note>) -> Self {
        Self {
            outbox,
            notes,
            slots: Vec::new(),
            latest: Vec::new(),
            requests: Vec::new(),
            last_request: 0,
            last_ticket: 0,
            in_transit: Vec::new(),
            parked: Vec::new(),
            backlog: VecDeque::new(),
            jobs: Cancel::default(),
            threads: 0,
            awaited: 0,
            stopping: None,
        }
    }

    pub fn run(mut self, commands: &Receiver<Command>, notes: &Receiver<Note>) {
        let no_commands = never();
        while self.stopping.is_none() || self.threads > 0 {
            let is_free =
                self.stopping.is_none() && self.awaited == 0 && self.parked.len() < MAX_PARKED;
            if let Some(command) = self.backlog.pop_front_if(|_| is_free) {
                self.command(command);
                continue;
            }
            select_biased! {
                recv(notes) -> note => note.into_iter().for_each(|note| self.note(note)),
                recv(if is_free { commands } else { &no_commands }) -> command => match command {
                    Ok(command) => self.command(command),
                    Err(_) => self.stop(Cause::ClientGone),
                },
            }
        }
        // Nobody is served any more, so waiting for background jobs to end is harmless.
        self.slots.drain(..).for_each(|slot| drop(slot.desk.sign()));
        self.emit(None, Kind::Stopped(self.stopping.unwrap_or(Cause::Shutdown)));
    }

    pub(crate) fn emit(&self, session: Option<&SessionId>, kind: Kind) {
        self.outbox.push(session, kind);
    }

    pub(crate) fn answer(&self, Caller { client, tag, .. }: Caller, handled: Handled) {
        if let (Some(tag), Some(result)) = (tag, handled.transpose()) {
            self.emit(None, Kind::Answered { client, tag, result });
        }
    }

    pub(crate) fn slot(&mut self, id: &str) -> Result<&mut Slot, CommandError> {
        let found = self.slots.iter_mut().find(|slot| &*slot.desk.shared.id == id);
        found.ok_or_else(|| ErrorKind::UnknownSession.because("that session is not open"))
    }

    pub(crate) fn latest_of(&self, client: &str) -> Option<SessionId> {
        self.latest.iter().find(|(known, _)| *known == client).map(|(_, id)| id.clone())
    }

    /// Runs `work` on a thread of its own. If there can be none, it is dropped.
    pub(crate) fn start(
        &mut self,
        name: &str,
        work: Box<dyn FnOnce() -> Note + Send>,
    ) -> Result<(), String> {
        let notes = self.notes.clone();
        spawn(name, move || drop(notes.send(work())))?;
        self.threads += 1;
        Ok(())
    }

    /// Runs `work` on a thread, then its sequel here, which gives the answer.
    pub(crate) fn job(
        &mut self,
        mut caller: Caller,
        work: Box<dyn FnOnce() -> Result<Sequel, CommandError> + Send>,
    ) -> Handled {
        caller.ordered |= self.threads > MAX_OVERLAPPING;
        let bug = |_| Err(CommandError::internal());
        let work = move || catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(bug);
        self.start("job", Box::new(move || Note::JobEnded(caller, work())))?;
        self.awaited += usize::from(caller.ordered);
        Ok(None)
    }

    /// A job that only makes an answer.
    pub(crate) fn errand(
        &mut self,
        caller: Caller,
        work: impl FnOnce() -> Result<Answer, CommandError> + Send + 'static,
    ) -> Handled {
        self.job(caller, Box::new(move || work().and_then(|answer| then(|_| Ok(Some(answer))))))
    }

    fn command(&mut self, command: Command) {
        let Some(Command { tag, session, op, client, ordered }) = self.park_if_in_transit(command)
        else {
            return;
        };
        let caller = Caller { client, tag: Some(tag).filter(|_| !client.is_empty()), ordered };
        let handled = match op {
            Op::Ping => DONE,
            Op::Shutdown => {
                self.answer(caller, DONE);
                return self.stop(Cause::Shutdown);
            }
            Op::Open(open) => self.open(caller, *open),
            Op::Decide { request, decision } => self.decide(client, request, decision),
            Op::More(InternalOp::Respond { request, response }) => {
                self.respond(client, request, response)
            }
            Op::More(InternalOp::Job(work)) => {
                let cancel = self.jobs.clone();
                self.errand(caller, move || work(&cancel))
            }
            Op::More(InternalOp::Query(query)) => {
                let cancel = self.jobs.clone();
                let held = if query.locks_session() { session } else { None };
                let work = move || {
                    service::answer_all(query, &cancel)
                        .and_then(|answer| then(|_| Ok(Some(answer))))
                };
                self.job_on(caller, &held.unwrap_or_default(), Box::new(work))
            }
            Op::More(InternalOp::Offline(work)) => {
                let cancel = self.jobs.clone();
                let work = move || work(&cancel).and_then(|answer| then(|_| Ok(Some(answer))));
                self.job_on(caller, &session.unwrap_or_default(), Box::new(work))
            }
            op => {
                let id = session.or_else(|| self.latest_of(client)).unwrap_or_default();
                self.session_command(caller, &id, op)
            }
        };
        self.answer(caller, handled);
    }

    fn session_command(&mut self, caller: Caller, id: &SessionId, op: Op) -> Handled {
        let slot = self.slot(id)?;
        let desk = slot.desk.clone();
        match op {
            Op::Close => return self.close(caller, id),
            Op::Send(input) => return self.send(caller, id, input),
            Op::Interrupt => slot.interrupt(Cause::User),
            Op::More(InternalOp::InterruptTurn(ticket)) => {
                if slot.session.is_some() || ticket.is_some_and(|meant| meant != slot.ticket) {
                    return Err(ErrorKind::Idle.because("no such turn is running"));
                }
                slot.interrupt(Cause::User)
            }
            Op::SetMode(mode) => self.set_mode(id, mode)?,
            Op::More(InternalOp::Queue(op)) => return self.change_queue(id, op),
            Op::More(InternalOp::Attend(attended)) => return self.attend(caller, id, attended),
            Op::More(InternalOp::Leave) => {
                slot.answered = false;
                self.judge_again(id);
            }
            Op::More(InternalOp::DecideAction { id: action, allow }) => {
                return self.decide_action(caller, id, &action, allow);
            }
            Op::More(InternalOp::SetTools(tools)) => {
                slot.require_idle()?;
                *lock(&desk.shared.host_tools) = tools;
                return self.errand(caller, move || Ok(Answer::Profile(desk.profile().into())));
            }
            Op::More(InternalOp::Call { tool, arguments }) => {
                return self.call(caller, id, tool, arguments);
            }
            Op::More(InternalOp::CancelCall(tag)) => {
                let meant = |by: &Caller| by.client == caller.client && by.tag == Some(tag);
                slot.side_calls.iter().filter(|(by, _)| meant(by)).for_each(|it| it.1.cancel());
            }
            Op::More(InternalOp::Configure(change)) => {
                if let ConfigChange::LogIn { .. } = change {
                    slot.require_idle()?;
                }
                return self.configure(caller, desk, change);
            }
            Op::More(InternalOp::Label(label)) => return self.label(caller, desk, *label, None),
            Op::More(InternalOp::Amend(amendment)) => return self.amend(caller, id, amendment),
            Op::More(InternalOp::Travel(travel)) => {
                slot.require_idle()?;
                return self.travel(caller, desk, travel);
            }
            Op::More(InternalOp::View(view)) => {
                return self.errand(caller, move || views::answer(&desk, view));
            }
            Op::More(InternalOp::ViewWith(view)) => {
                return self.errand(caller, move || view(&desk));
            }
            Op::Ping | Op::Open(_) | Op::Shutdown | Op::Decide { .. } => {}
            Op::More(
                InternalOp::Respond { .. }
                | InternalOp::Job(_)
                | InternalOp::Query(_)
                | InternalOp::Offline(_),
            ) => {}
        }
        DONE
    }

    pub(crate) fn set_mode(&mut self, id: &SessionId, mode: Mode) -> Result<(), CommandError> {
        let SessionHandle { config, shared } = &self.slot(id)?.desk;
        config.settings.permit_mode(mode).map_err(CommandError::invalid)?;
        lock(&shared.policy).mode = mode;
        self.emit(Some(id), Kind::ModeChanged(mode));
        self.judge_again(id);
        Ok(())
    }

    fn note(&mut self, note: Note) {
        match note {
            Note::Stop(cause) => self.stop(cause),
            Note::Interrupt(id, cause) => {
                self.slot(&id).into_iter().for_each(|slot| slot.interrupt(cause))
            }
            Note::Ask(pending) => self.ask(*pending),
            Note::Withdraw(ticket) => self.withdraw(ticket),
            Note::JobEnded(caller, sequel) => {
                self.threads -= 1;
                self.awaited -= usize::from(caller.ordered);
                let handled = sequel.and_then(|sequel| sequel(self));
                self.answer(caller, handled);
            }
            Note::TurnEnded(id, session, summary) => {
                self.threads -= 1;
                self.end_turn(&id, session, summary);
            }
        }
    }

    fn stop(&mut self, cause: Cause) {
        self.stopping.get_or_insert(cause);
        self.jobs.cancel();
        self.suspend_approvals();
        self.slots.iter_mut().for_each(|slot| slot.interrupt(cause));
    }
}

impl Slot {
    pub fn interrupt(&mut self, cause: Cause) {
        if self.session.is_none() {
            self.interrupted.get_or_insert(cause);
            self.cancel.cancel();
        }
        if cause != Cause::Promotion {
            self.side_calls.iter().for_each(|(_, cancel)| cancel.cancel());
        }
    }

    pub fn require_idle(&self) -> Result<(), CommandError> {
        let advice = "a turn is already running; interrupt it or wait for it to end";
        self.session.as_ref().map(drop).ok_or_else(|| ErrorKind::Busy.because(advice))
    }
}
