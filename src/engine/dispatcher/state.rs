//! Holds the dispatcher's state, and hands work to other threads.

use super::queue::Queue;
use crate::agent::conversation::Conversation;
use crate::agent::link::{EngineLink, OpenRequest, WorkerMsg};
use crate::agent::requirements;
use crate::agent::session::SessionHandle;
use crate::api::{Answer, Cause, Command, CommandError, ErrorKind, Kind, SessionId, Summary};
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::base::spawn;
use crate::engine::table::EngineTable;
use crossbeam_channel::Sender;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// Past this many threads, commands wait for each job.
const MAX_OVERLAPPING: usize = 256;

pub struct Dispatcher {
    pub table: &'static EngineTable,
    pub link: Arc<EngineLink>,
    messages: Sender<DispatcherMsg>,
    pub sessions: Vec<SessionEntry>,
    /// The session that each client opened last.
    pub latest: Vec<(&'static str, SessionId)>,
    /// The one table of open requests to clients.
    pub requests: Vec<OpenRequest>,
    pub last_request: u64,
    pub last_ticket: u64,
    /// The sessions that a job is opening, changing or closing.
    pub held: Vec<String>,
    /// The commands that wait for one of those sessions.
    pub parked: Vec<Command>,
    /// The commands that go before any new one.
    pub backlog: VecDeque<Command>,
    pub threads: usize,
    /// Later commands are waiting for this many jobs.
    pub awaited: usize,
    pub stopping: Option<Cause>,
}

pub struct SessionEntry {
    pub session: SessionHandle,
    pub queue: Queue,
    /// The worker has the conversation while a turn runs.
    pub conversation: Option<Box<Conversation>>,
    /// The ticket of the input that started the latest turn.
    pub ticket: u64,
    pub cancel: Cancel,
    /// Somebody answers the session's requests.
    pub is_answered: bool,
    pub is_attended: bool,
    /// The calls that run beside the conversation.
    pub side_calls: Vec<(ReplyTo, Cancel)>,
    /// This command waits for the session to close, which happens when its turn has ended.
    pub closing: Option<ReplyTo>,
}

/// A message from another thread to the dispatcher.
pub enum DispatcherMsg {
    Stop(Cause),
    Worker(WorkerMsg),
    // Each variant below is the last message of a thread that the dispatcher started.
    JobEnded { reply_to: ReplyTo, held: Option<String>, result: JobResult },
    TurnEnded(SessionId, Box<Conversation>, Box<Summary>),
}

/// Says where a command's answer goes.
#[derive(Clone, Copy, PartialEq)]
pub struct ReplyTo {
    pub client: &'static str,
    /// There is no tag if nobody waits for an answer.
    pub tag: Option<u64>,
    /// Later commands wait for this one's job.
    pub ordered: bool,
}

/// The session that a command goes to, and where its answer goes.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub reply_to: ReplyTo,
    pub id: &'a SessionId,
}

/// Says when a command gets its answer. An `Err` in its place means that nothing has changed.
pub enum Reply {
    Now(Answer),
    /// The answer has been sent already, or a job will send it.
    Later,
}

pub type Handled = Result<Reply, CommandError>;

pub const DONE: Handled = Ok(Reply::Now(Answer::Done));

/// A continuation is what the dispatcher does when a job has ended.
pub type Continuation = Box<dyn FnOnce(&mut Dispatcher) -> Handled + Send>;

pub type JobResult = Result<Continuation, CommandError>;

type Work = Box<dyn FnOnce() -> JobResult + Send>;

pub fn then(continuation: impl FnOnce(&mut Dispatcher) -> Handled + Send + 'static) -> JobResult {
    Ok(Box::new(continuation))
}

pub fn then_answer(answer: Answer) -> JobResult {
    then(|_| Ok(Reply::Now(answer)))
}

impl ReplyTo {
    pub const NOBODY: Self = Self { client: "", tag: None, ordered: true };

    pub fn in_order(self) -> Self {
        Self { ordered: true, ..self }
    }
}

impl Dispatcher {
    pub fn new(table: &'static EngineTable, messages: Sender<DispatcherMsg>) -> Self {
        let from_workers = messages.clone();
        Self {
            table,
            link: EngineLink::new(Box::new(move |message| {
                drop(from_workers.send(DispatcherMsg::Worker(message)))
            })),
            messages,
            sessions: Vec::new(),
            latest: Vec::new(),
            requests: Vec::new(),
            last_request: 0,
            last_ticket: 0,
            held: Vec::new(),
            parked: Vec::new(),
            backlog: VecDeque::new(),
            threads: 0,
            awaited: 0,
            stopping: None,
        }
    }

    pub fn emit(&self, session: &SessionId, kind: Kind) {
        self.link.outbox.push(Some(session), kind);
    }

    pub fn answer(&self, ReplyTo { client, tag, .. }: ReplyTo, handled: Handled) {
        let result = match handled {
            Ok(Reply::Later) => return,
            Ok(Reply::Now(answer)) => Ok(answer),
            Err(error) => Err(error),
        };
        if let Some(tag) = tag {
            self.link.outbox.push(None, Kind::Answered { client, tag, result });
        }
    }

    pub fn entry(&mut self, id: &str) -> Result<&mut SessionEntry, CommandError> {
        let found = self.sessions.iter_mut().find(|entry| &*entry.session.shared.id == id);
        found.ok_or_else(|| ErrorKind::UnknownSession.because("that session is not open"))
    }

    pub fn latest_of(&self, client: &str) -> Option<SessionId> {
        self.latest.iter().find(|(known, _)| *known == client).map(|(_, id)| id.clone())
    }

    /// Refuses `what` unless this binary has the extension.
    pub fn require(&self, extension: &str, what: &str) -> Result<(), CommandError> {
        requirements::require(self.table.extensions, extension, what).map_err(CommandError::invalid)
    }

    /// Runs `work` on a thread of its own. If no thread can be started, the work is dropped.
    pub fn start_thread(
        &mut self,
        name: &str,
        work: Box<dyn FnOnce() -> DispatcherMsg + Send>,
    ) -> Result<(), String> {
        let messages = self.messages.clone();
        spawn(name, move || drop(messages.send(work())))?;
        self.threads += 1;
        Ok(())
    }

    /// Runs `work` on a thread, and then its continuation here, which gives the answer.
    pub fn job(&mut self, reply_to: ReplyTo, work: Work) -> Handled {
        self.job_on(reply_to, None, work)
    }

    /// Runs a job that one session's later commands wait for, even if other sessions' do not.
    pub fn job_on(&mut self, mut reply_to: ReplyTo, session: Option<&str>, work: Work) -> Handled {
        reply_to.ordered |= self.threads > MAX_OVERLAPPING;
        let held = session.map(Into::into);
        let run = move || {
            let result = catch_unwind(AssertUnwindSafe(work));
            let result = result.unwrap_or_else(|_| Err(CommandError::internal()));
            DispatcherMsg::JobEnded { reply_to, held, result }
        };
        self.start_thread("job", Box::new(run))?;
        self.awaited += usize::from(reply_to.ordered);
        if let Some(id) = session {
            self.held.push(id.into());
        }
        Ok(Reply::Later)
    }

    /// Ends a job's claims on the dispatcher and on the `held` session, even if it has panicked.
    pub fn end_job(&mut self, reply_to: ReplyTo, held: Option<String>, result: JobResult) {
        self.threads -= 1;
        self.awaited -= usize::from(reply_to.ordered);
        if let Some(at) = self.held.iter().position(|id| Some(id) == held.as_ref()) {
            self.held.remove(at);
            for command in self.parked.drain(..).rev() {
                self.backlog.push_front(command);
            }
        }
        let ended = (reply_to.client, reply_to.tag);
        for entry in &mut self.sessions {
            entry.side_calls.retain(|(owner, _)| (owner.client, owner.tag) != ended);
        }
        let handled = result.and_then(|continuation| continuation(self));
        self.answer(reply_to, handled);
    }
}

/// The cleanup also runs if the dispatcher panics, so that no client waits for ever.
impl Drop for Dispatcher {
    fn drop(&mut self) {
        let cause = if std::thread::panicking() {
            Cause::InternalError
        } else {
            self.stopping.unwrap_or(Cause::Shutdown)
        };
        self.link.closing.cancel();
        for entry in &mut self.sessions {
            entry.interrupt(cause);
        }
        // Nobody is served any more, so waiting for the sessions' processes to end is harmless.
        self.sessions.clear();
        self.link.outbox.stop(cause);
    }
}

impl SessionEntry {
    pub fn new(session: SessionHandle, conversation: Box<Conversation>, is_answered: bool) -> Self {
        Self {
            session,
            queue: Queue::default(),
            conversation: Some(conversation),
            ticket: 0,
            cancel: Cancel::default(),
            is_answered,
            is_attended: true,
            side_calls: Vec::new(),
            closing: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.conversation.is_some()
    }

    pub fn interrupt(&mut self, cause: Cause) {
        if !self.is_idle() {
            lock(&self.session.shared.interrupted).get_or_insert(cause);
            self.cancel.cancel();
        }
        if cause != Cause::Promotion {
            for (_, cancel) in &self.side_calls {
                cancel.cancel();
            }
        }
    }

    pub fn require_idle(&self) -> Result<(), CommandError> {
        if self.is_idle() {
            return Ok(());
        }
        Err(ErrorKind::Busy
            .because("a turn is already running; interrupt it or wait for it to end"))
    }

    pub fn require_no_side_call(&self) -> Result<(), CommandError> {
        if self.side_calls.is_empty() {
            return Ok(());
        }
        Err(ErrorKind::Busy
            .because("an action is still running; interrupt it or wait for it to end"))
    }
}
