//! A worker's ties to the rest of the engine: what it shares, where its events go, and how it
//! asks a client.

use super::dispatcher::Note;
use super::queue::Inbox;
use super::requests::{Pending, Reply};
use crate::agent::session::SessionHandle;
use crate::api::{Cause, Delta, Event, Kind, Request, RequestKind};
use crate::base::cancel::Cancel;
use crate::journal::record::DecidedBy;
use crate::message::Call;
use crate::policy::assess::Assessment;
use crossbeam_channel::{Receiver, after, bounded, never, select_biased};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone)]
pub struct Link {
    desk: SessionHandle,
    pub cancel: Cancel,
    pub inbox: Arc<Inbox>,
    pub role: Role,
}

#[derive(Clone)]
pub enum Role {
    Main,
    Agent {
        path: Arc<str>,
        read_only: bool,
    },
    /// One call, outside the conversation.
    Side {
        approved: Option<DecidedBy>,
    },
}

/// A request that is with the dispatcher.
pub struct Waiter {
    ticket: u64,
    reply: Receiver<Reply>,
    expires: bool,
}

impl std::ops::Deref for Link {
    type Target = SessionHandle;

    fn deref(&self) -> &SessionHandle {
        &self.desk
    }
}

impl Role {
    /// What clients hear of an event in this role.
    fn announce(&self, kind: Kind) -> Option<Kind> {
        match (self, kind) {
            (Self::Main, kind) | (Self::Side { .. }, kind @ Kind::Notice(_)) => Some(kind),
            (Self::Agent { path, .. }, kind) => {
                Some(Kind::Agent { path: path.clone(), kind: kind.into() })
            }
            (Self::Side { .. }, _) => None,
        }
    }

    pub fn is_main(&self) -> bool {
        matches!(self, Self::Main)
    }

    pub fn agent(&self) -> Option<&Arc<str>> {
        if let Self::Agent { path, .. } = self { Some(path) } else { None }
    }

    pub fn path(&self) -> &str {
        self.agent().map_or("/root", |path| path)
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Agent { read_only: true, .. })
    }
}

impl Link {
    pub fn new(desk: SessionHandle, cancel: Cancel, inbox: Arc<Inbox>, role: Role) -> Self {
        Self { desk, cancel, inbox, role }
    }

    pub fn emit(&self, kind: Kind) {
        self.wait_for_client();
        if let Some(kind) = self.role.announce(kind) {
            self.shared.outbox.push(Some(&self.shared.id), kind);
        }
    }

    /// Takes them out. The main turn's go in one batch, since a reply has thousands.
    pub fn emit_deltas(&self, deltas: &mut Vec<Delta>) {
        let kinds = deltas.drain(..).map(Kind::Delta);
        if !self.role.is_main() {
            return kinds.for_each(|kind| self.emit(kind));
        }
        self.wait_for_client();
        let event = |kind| Event { session: Some(self.shared.id.clone()), kind };
        self.shared.outbox.push_all(kinds.map(event).collect());
    }

    fn wait_for_client(&self) {
        let (shared, cancel) = (&self.shared, &self.cancel);
        if !shared.outbox.wait_for_room(cancel, shared.capabilities.reader_patience) {
            let _ = shared.notes.send(Note::Interrupt(shared.id.clone(), Cause::Unread));
            shared.outbox.wait_for_room(cancel, None);
        }
    }

    /// Waiting for a slow client would hold up a command's timeout, so its output is dropped.
    pub fn live_output(&self, call: Arc<Call>) -> impl Fn(String) + use<> {
        let (outbox, id, role) =
            (self.shared.outbox.clone(), self.shared.id.clone(), self.role.clone());
        move |text| {
            let kind = role.announce(Kind::CallOutput { call: call.clone(), text });
            if let Some(kind) = kind.filter(|_| outbox.has_room()) {
                outbox.push(Some(&id), kind);
            }
        }
    }

    pub fn ask(
        &self,
        call: &Arc<Call>,
        want: RequestKind,
        assessment: Option<Assessment>,
    ) -> Waiter {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let (ticket, (worker, reply)) = (TICKETS.fetch_add(1, Ordering::Relaxed), bounded(1));
        let expires = !matches!(want, RequestKind::Result(_));
        let request =
            Request { number: 0, call: call.clone(), agent: self.role.agent().cloned(), want };
        let session = self.shared.id.clone();
        let pending = Pending { session, ticket, request: request.into(), assessment, worker };
        let _ = self.shared.notes.send(Note::Ask(pending.into()));
        Waiter { ticket, reply, expires }
    }

    /// None if the turn was interrupted, or the client's time ran out.
    pub fn wait_for(&self, waiter: &Waiter) -> Option<Reply> {
        let patience = self.shared.capabilities.patience.filter(|_| waiter.expires);
        let reply = select_biased! {
            recv(waiter.reply) -> reply => reply.ok(),
            recv(self.cancel.closed()) -> _ => None,
            recv(patience.map_or_else(never, after)) -> _ => None,
        };
        if reply.is_none() {
            let _ = self.shared.notes.send(Note::Withdraw(waiter.ticket));
            // The client must hear of the withdrawal before it hears how the call ended.
            let _ = waiter.reply.recv();
        }
        reply
    }
}
