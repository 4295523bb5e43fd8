//! Defines what passes between agents and the dispatcher: messages, events and requests to clients.

pub mod inbox;
pub mod outbox;

use crate::api::{Cause, Request, SessionId};
use crate::base::cancel::Cancel;
use crate::gate::ApprovalReply;
use crate::message::Outcome;
use crate::policy::assess::Assessment;
use crossbeam_channel::Sender;
use outbox::Outbox;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The ties to the engine that all of its sessions share.
pub struct EngineLink {
    pub outbox: Arc<Outbox>,
    pub tell_dispatcher: Box<dyn Fn(WorkerMsg) + Send + Sync>,
    /// This token is cancelled when the engine stops, which ends every job that waits.
    pub closing: Cancel,
    exit_guards: AtomicUsize,
}

/// While a guard lives, a turn may still have to put files back, so an exit waits longer.
pub struct ExitGuard(Arc<EngineLink>);

/// A message from a running agent to the dispatcher.
pub enum WorkerMsg {
    Interrupt(SessionId, Cause),
    Ask(Box<OpenRequest>),
    /// The agent no longer waits for the request with this ticket.
    Withdraw(usize),
}

/// A request to a client that has no answer yet.
pub struct OpenRequest {
    pub session: SessionId,
    /// The agent's own name for the request.
    pub ticket: usize,
    pub request: Arc<Request>,
    /// An approval has the assessment of its call.
    pub assessment: Option<Assessment>,
    /// The channel has room for the one reply, so sending never blocks.
    pub reply_to: Sender<ClientReply>,
}

/// A reply that wakes an agent which waits for a client.
pub enum ClientReply {
    Approval(ApprovalReply),
    Answers(Option<Vec<Vec<String>>>),
    Result(Box<Outcome>),
    Text(Result<Option<String>, String>),
}

impl EngineLink {
    pub fn new(tell_dispatcher: Box<dyn Fn(WorkerMsg) + Send + Sync>) -> Arc<Self> {
        Arc::new(Self {
            outbox: Arc::default(),
            tell_dispatcher,
            closing: Cancel::default(),
            exit_guards: 0.into(),
        })
    }

    pub fn is_exit_guarded(&self) -> bool {
        self.exit_guards.load(Ordering::Relaxed) > 0
    }
}

impl ExitGuard {
    pub fn new(engine: Arc<EngineLink>) -> Self {
        engine.exit_guards.fetch_add(1, Ordering::Relaxed);
        Self(engine)
    }
}

impl Drop for ExitGuard {
    fn drop(&mut self) {
        self.0.exit_guards.fetch_sub(1, Ordering::Relaxed);
    }
}
