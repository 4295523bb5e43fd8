//! Connects a running agent to the rest of the engine: its session, its events, and its requests to
//! clients.

use super::link::inbox::Inbox;
use super::link::{ClientReply, OpenRequest, WorkerMsg};
use super::session::{SessionHandle, SessionShared};
use crate::api::{Approval, Cause, ClientCapabilities, Delta, Event, Kind, Request, RequestKind};
use crate::base::cancel::Cancel;
use crate::gate::{ApprovalReply, Approver, Caller};
use crate::message::{Block, Call, Reply};
use crate::policy::assess::Assessment;
use crossbeam_channel::{Receiver, after, bounded, never, select_biased};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Clone)]
pub struct AgentHandle {
    pub session: SessionHandle,
    pub cancel: Cancel,
    pub inbox: Arc<Inbox>,
    pub caller: Caller,
}

/// A request that has been sent to the dispatcher, and awaits its reply.
pub struct PendingReply {
    ticket: usize,
    reply: Receiver<ClientReply>,
    expires: bool,
}

/// Returns this caller's event as clients get it, if they get it at all.
fn announce(caller: &Caller, kind: Kind) -> Option<Kind> {
    match (caller, kind) {
        (Caller::Subagent { path, .. }, kind) => {
            Some(Kind::Agent { path: path.clone(), kind: kind.into() })
        }
        (Caller::Model, kind) | (_, kind @ Kind::Notice(_)) => Some(kind),
        _ => None,
    }
}

fn deltas_of(block: &Block) -> Vec<Delta> {
    match block {
        Block::Text(passage) | Block::Reasoning(passage) if passage.text.is_empty() => Vec::new(),
        Block::Text(passage) => vec![Delta::Text(passage.text.clone())],
        Block::Reasoning(passage) => vec![Delta::Reasoning(passage.text.clone())],
        Block::Call(Call { id, name, arguments, .. }) => vec![
            Delta::CallBegan { id: id.clone(), name: name.clone() },
            Delta::CallArguments { id: id.clone(), text: arguments.clone() },
        ],
    }
}

impl AgentHandle {
    /// Returns a handle with an inbox of its own.
    pub fn new(session: SessionHandle, cancel: Cancel, caller: Caller) -> Self {
        Self { session, cancel, inbox: Arc::default(), caller }
    }

    /// Sends an event, once the client has read enough of the earlier ones.
    pub fn emit(&self, kind: Kind) {
        self.wait_for_client();
        if let Some(kind) = announce(&self.caller, kind) {
            self.session.emit(kind);
        }
    }

    /// Drains `deltas` into the outbox. The main turn sends one batch, since a reply has thousands.
    pub fn emit_deltas(&self, deltas: &mut Vec<Delta>) {
        let kinds = deltas.drain(..).map(Kind::Delta);
        if !self.caller.is_main() {
            for kind in kinds {
                self.emit(kind);
            }
            return;
        }
        self.wait_for_client();
        let shared = &self.session.shared;
        let events = kinds.map(|kind| Event { session: Some(shared.id.clone()), kind });
        shared.engine.outbox.push_all(events.collect());
    }

    /// Sends a reply that was not streamed as if it had been.
    pub fn emit_whole(&self, reply: &Reply) {
        let deltas = [Delta::Began].into_iter().chain(reply.blocks.iter().flat_map(deltas_of));
        self.emit_deltas(&mut deltas.collect());
    }

    fn wait_for_client(&self) {
        let SessionShared { id, engine, capabilities, .. } = &*self.session.shared;
        if !engine.outbox.wait_for_room(&self.cancel, capabilities.reader_timeout) {
            (engine.tell_dispatcher)(WorkerMsg::Interrupt(id.clone(), Cause::Unread));
            engine.outbox.wait_for_room(&self.cancel, None);
        }
    }

    /// Returns a function that shows a call's output. Waiting for a slow client would hold up a
    /// command's timeout, so the output is dropped instead.
    pub(super) fn live_output(&self, call: Arc<Call>) -> impl Fn(String) + use<> {
        let outbox = self.session.shared.engine.outbox.clone();
        let id = self.session.shared.id.clone();
        let caller = self.caller.clone();
        move |text| {
            if outbox.has_room()
                && let Some(kind) = announce(&caller, Kind::CallOutput { call: call.clone(), text })
            {
                outbox.push(Some(&id), kind);
            }
        }
    }

    pub(super) fn send_request(
        &self,
        call: &Arc<Call>,
        want: RequestKind,
        assessment: Option<Assessment>,
    ) -> PendingReply {
        static TICKETS: AtomicUsize = AtomicUsize::new(0);
        let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
        let (reply_to, reply) = bounded(1);
        let expires = !matches!(want, RequestKind::Result(_));
        let request =
            Request { number: 0, call: call.clone(), agent: self.caller.subagent().cloned(), want };
        let shared = &self.session.shared;
        let session = shared.id.clone();
        let open = OpenRequest { session, ticket, request: request.into(), assessment, reply_to };
        (shared.engine.tell_dispatcher)(WorkerMsg::Ask(open.into()));
        PendingReply { ticket, reply, expires }
    }

    /// Waits for the client's reply. There is none after an interrupt or a timeout.
    pub(super) fn wait_for(&self, pending: &PendingReply) -> Option<ClientReply> {
        let shared = &self.session.shared;
        let timeout = if pending.expires { shared.capabilities.timeout } else { None };
        let reply = select_biased! {
            recv(pending.reply) -> reply => reply.ok(),
            recv(self.cancel.closed()) -> _ => None,
            recv(timeout.map_or_else(never, after)) -> _ => None,
        };
        if reply.is_none() {
            (shared.engine.tell_dispatcher)(WorkerMsg::Withdraw(pending.ticket));
            // The client must hear of the withdrawal before it hears how the call ended.
            let _ = pending.reply.recv();
        }
        reply
    }

    /// Asks the client for something other than an approval, and waits for its reply.
    pub fn request(&self, call: &Arc<Call>, want: RequestKind) -> Option<ClientReply> {
        self.wait_for(&self.send_request(call, want, None))
    }
}

impl Approver for AgentHandle {
    fn capabilities(&self) -> ClientCapabilities {
        self.session.shared.capabilities
    }

    fn emit(&self, kind: Kind) {
        Self::emit(self, kind);
    }

    fn ask(&self, call: &Arc<Call>, approval: Approval, assessment: Assessment) -> ApprovalReply {
        let pending = self.send_request(call, RequestKind::Approval(approval), Some(assessment));
        match self.wait_for(&pending) {
            Some(ClientReply::Approval(reply)) => reply,
            _ => ApprovalReply::Withdrawn,
        }
    }
}
