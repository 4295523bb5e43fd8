//! JSON-RPC's side of a call: batches, and the way back to whoever asked.

use super::{Ask, Ipc, Then};
use crate::api::{Command, Op};
use crate::base::json::{Node, Raw};
use crate::wire::Output;
use crate::wire::jsonrpc::{self, Error, INVALID_REQUEST, Incoming, Responses, no_id};
use std::sync::{Arc, OnceLock};

const MAX_BATCH: usize = 256;

/// Where a response goes instead of standard output. It is empty if there is none.
pub type Mailbox = Arc<OnceLock<Vec<u8>>>;

/// A line or a body whose calls have not all been answered.
pub struct Envelope {
    number: u64,
    unanswered: usize,
    responses: Responses,
    mailbox: Option<Mailbox>,
}

/// The right to answer one call.
pub struct Caller {
    envelope: u64,
    /// None for a notification.
    id: Option<Raw>,
}

impl Ipc {
    /// Takes a request or a batch, or the reason why there was none.
    pub(super) fn receive(
        &mut self,
        message: Result<&Node, Error>,
        mailbox: Option<Mailbox>,
        commands: &mut Vec<Command>,
    ) {
        let requests = message.and_then(|message| match message {
            Node::List(batch) if (1..=MAX_BATCH).contains(&batch.len()) => Ok((&batch[..], true)),
            Node::List(_) => Err(Error::new(INVALID_REQUEST, "A batch holds 1 to 256 requests")),
            single => Ok((std::slice::from_ref(single), false)),
        });
        let (unanswered, is_batch) = requests.as_ref().map_or((1, false), |it| (it.0.len(), it.1));
        let number = self.envelopes.last().map_or(0, |last| last.number + 1);
        let responses = Responses { is_batch, json: Vec::new() };
        self.envelopes.push(Envelope { number, unanswered, responses, mailbox });
        let mut submit = |ipc: &mut Self, id, ask: Result<Ask, Error>| {
            let ask = ask.unwrap_or_else(|error| Ask::new(Op::Ping, Then::Give(Err(error))));
            ipc.submit(Some(Caller { envelope: number, id }), ask, commands);
        };
        let requests = match requests {
            Ok((requests, _)) => requests,
            Err(error) => return submit(self, Some(no_id()), Err(error)),
        };
        for request in requests {
            let invalid =
                || Err(Error::new(INVALID_REQUEST, "A request is an object with a method"));
            let (id, ask) = match jsonrpc::classify(request) {
                Ok(Incoming::Request { id, method, params }) => {
                    (Some(id), self.translate(method, params))
                }
                Ok(Incoming::Notification { method, params }) => {
                    (None, self.translate(method, params))
                }
                Ok(Incoming::Response { id, .. }) => (Some(Raw::of(id)), invalid()),
                Err(id) => (Some(id), invalid()),
            };
            submit(self, id, ask);
        }
    }

    pub(super) fn respond(
        &mut self,
        caller: Option<Caller>,
        result: Result<Raw, Error>,
        out: &mut Output,
    ) {
        let Some(Caller { envelope, id }) = caller else { return };
        let Some(at) = self.envelopes.iter().position(|it| it.number == envelope) else { return };
        let Envelope { unanswered, responses, .. } = &mut self.envelopes[at];
        if let Some(id) = id {
            responses.add(&id, result.as_ref());
        }
        *unanswered -= 1;
        if *unanswered > 0 {
            return;
        }
        let Envelope { mut responses, mailbox, .. } = self.envelopes.remove(at);
        match mailbox {
            Some(mailbox) => drop(mailbox.set(responses.json)),
            None => responses.send(out),
        }
    }
}
