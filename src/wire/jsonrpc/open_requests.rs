//! The tables of open requests: the client's, which wait for the engine, and Treadle's, which wait
//! for the client.

use super::message::Error;
use super::responder::Responder;
use crate::api::{Command, Op, SessionId};
use crate::base::json::{Node, Object, Raw};
use crate::wire::{Awaiting, Output};

/// What a request asks of the engine. `T` says what the protocol does with the answer.
pub struct EngineRequest<T> {
    pub session: Option<SessionId>,
    pub op: Op,
    /// Later commands wait for its work on the disk.
    pub is_ordered: bool,
    pub responder: Responder,
    pub(super) next: Next<T>,
}

pub(super) enum Next<T> {
    /// The endpoint sends this response, whatever the engine answers.
    Respond(Result<Raw, Error>),
    Protocol(T),
}

pub(super) struct OpenRequest<T> {
    pub responder: Responder,
    pub session: Option<SessionId>,
    pub next: Next<T>,
}

/// The client's requests that wait for the engine, by the tags of their commands.
pub struct Incoming<T> {
    pub(super) requests: Awaiting<OpenRequest<T>>,
    /// The client's input has ended, and the engine is yet to be stopped.
    pub has_ended: bool,
}

/// Treadle's requests that wait for the client, by their ids.
pub struct Outgoing<T>(Vec<(Raw, T)>);

impl<T> EngineRequest<T> {
    fn of(op: Op, next: Next<T>) -> Self {
        Self { session: None, op, is_ordered: false, responder: Responder::default(), next }
    }

    pub fn new(op: impl Into<Op>, on_reply: T) -> Self {
        Self::of(op.into(), Next::Protocol(on_reply))
    }

    /// The response is known already. For a new request it waits for a ping, to keep its place
    /// among the events.
    pub fn reply(result: Raw) -> Self {
        Self::reply_after(Op::Ping, result)
    }

    /// Sends `op`, and then responds with `result` even if the engine refuses.
    pub fn reply_after(op: Op, result: Raw) -> Self {
        Self::of(op, Next::Respond(Ok(result)))
    }

    pub(super) fn refuse(error: Error) -> Self {
        Self::of(Op::Ping, Next::Respond(Err(error)))
    }

    pub fn on(self, session: &str) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    pub fn ordered(self) -> Self {
        Self { is_ordered: true, ..self }
    }
}

impl<T> Incoming<T> {
    pub fn new() -> Self {
        Self { requests: Awaiting::new(), has_ended: false }
    }

    pub fn submit(&mut self, request: EngineRequest<T>, commands: &mut Vec<Command>) {
        let EngineRequest { session, op, is_ordered, responder, next } = request;
        let tag = self.requests.tag(OpenRequest { responder, session: session.clone(), next });
        commands.push(Command { ordered: is_ordered, ..Command::overlapping(tag, session, op) });
    }

    /// Stops the engine if the input has ended and the protocol has nothing left to finish.
    pub fn stop_if(&mut self, is_done: bool, commands: &mut Vec<Command>) {
        if is_done && std::mem::take(&mut self.has_ended) {
            commands.push(Command::new(0, Op::Shutdown));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.requests.open.is_empty()
    }

    pub fn has_any_on(&self, session: &str) -> bool {
        self.requests.open.iter().any(|(_, call)| call.session.as_deref() == Some(session))
    }

    /// Visits what the protocol means to do for each request, with the session that it names.
    pub fn iter(&self) -> impl Iterator<Item = (Option<&str>, &T)> {
        self.requests.open.iter().filter_map(|(_, call)| match &call.next {
            Next::Protocol(on_reply) => Some((call.session.as_deref(), on_reply)),
            Next::Respond(_) => None,
        })
    }

    /// Lets the requests that are meant go without a response, and returns their commands' tags.
    pub fn cancel(&mut self, is_meant: &dyn Fn(&Responder, &T) -> bool) -> Vec<u64> {
        let mut tags = Vec::new();
        for (tag, OpenRequest { responder, next, .. }) in &mut self.requests.open {
            if let Next::Protocol(on_reply) = next
                && is_meant(responder, on_reply)
                && responder.id.take().is_some()
            {
                tags.push(*tag);
            }
        }
        tags
    }
}

impl<T> Outgoing<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn send(&mut self, id: Raw, method: &str, params: &Raw, about: T, out: &mut Output) {
        out.line_with(&mut |line| {
            let mut request = Object::open(line);
            request.put("jsonrpc", "2.0").put("id", &id);
            request.put("method", method).put("params", params);
        });
        self.0.push((id, about));
    }

    /// Forgets the request with this id, if it is open, and returns what it was about.
    pub fn close(&mut self, id: &Node) -> Option<T> {
        let at = self.0.iter().position(|(open, _)| open.node() == *id)?;
        Some(self.0.remove(at).1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Raw, T)> {
        self.0.iter()
    }
}
