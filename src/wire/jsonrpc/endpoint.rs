//! Turns a client's lines into commands, and the engine's answers into responses.

use super::message::*;
use super::open_requests::{EngineRequest, Incoming, Next, PendingCall};
use super::responder::{Responder, SharedBatch};
use crate::api::Command;
use crate::base::json::{Node, Raw};
use crate::base::lock;
use crate::wire::Output;
use crate::wire::params::BadParam;
use crate::wire::transport::lines::BadLine;

/// Where protocols differ in which messages they take, and in how they word a refusal.
pub struct Dialect {
    /// The most messages in a batch. With 0, a list is no message.
    pub max_batch: usize,
    pub skips_blank_lines: bool,
    /// A message must say `"jsonrpc":"2.0"`.
    pub needs_version: bool,
    /// A response from the client is refused as an invalid request.
    pub refuses_responses: bool,
    /// A notification is carried out as a request is, and gets no response.
    pub runs_notifications: bool,
    pub invalid_request: &'static str,
    /// Refuses a list that is empty or too long. Without it, `invalid_request` does.
    pub invalid_batch: Option<&'static str>,
    /// Words the error for a method that does not exist.
    pub unknown_method: fn(&str) -> String,
    /// Words the error for params that do not fit, from the method and the cause.
    pub invalid_params: fn(&str, BadParam) -> String,
}

/// Why a line is not JSON.
pub enum Unreadable {
    Line(BadLine),
    Json(serde_json::Error),
}

/// What a method makes of a request. An error is the response.
pub type Translated<T> = Result<EngineRequest<T>, Error>;

/// A row of a `methods!` table. It fails if the params do not fit.
type Method<E> = fn(&mut E, &Node) -> Result<Translated<<E as Endpoint>::OnReply>, BadParam>;

pub trait Endpoint: Sized {
    /// Says what the protocol does when the engine has answered a request.
    type OnReply;

    const DIALECT: Dialect;

    fn incoming(&mut self) -> &mut Incoming<Self::OnReply>;

    /// Translates a request. A protocol that responds from elsewhere takes the responder, and any
    /// commands that it adds go ahead of the request's own.
    fn request(
        &mut self,
        method: &str,
        params: &Node,
        responder: &mut Responder,
        commands: &mut Vec<Command>,
    ) -> Translated<Self::OnReply>;

    fn notification(&mut self, _method: &str, _params: &Node, _: &mut Vec<Command>) {}

    /// Takes the client's result, or its error, for a request of Treadle's.
    fn response(&mut self, _id: &Node, _result: Result<&Node, &Node>, _: &mut Vec<Command>) {}

    /// Returns the response to a line that is not JSON, if it gets one.
    fn unreadable(&mut self, cause: Unreadable, _: &mut Vec<Command>) -> Option<Error> {
        Some(cause.into())
    }

    /// Puts the last touch to an error that [`Endpoint::respond`] is about to send.
    fn finish_error(&self, _: &mut Error) {}

    fn submit(
        &mut self,
        responder: Responder,
        request: EngineRequest<Self::OnReply>,
        commands: &mut Vec<Command>,
    ) {
        self.incoming().submit(responder, request, commands);
    }

    fn receive_line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        if !(Self::DIALECT.skips_blank_lines && line.is_ok_and(|line| line.trim().is_empty())) {
            self.receive(parse(line), &SharedBatch::default(), commands);
        }
    }

    /// Takes a message or a batch, whose responses are gathered in `batch`.
    fn receive(
        &mut self,
        parsed: Result<Node, Unreadable>,
        batch: &SharedBatch,
        commands: &mut Vec<Command>,
    ) {
        let Dialect { max_batch, invalid_batch, .. } = Self::DIALECT;
        match (parsed, invalid_batch) {
            (Ok(Node::List(messages)), _) if (1..=max_batch).contains(&messages.len()) => {
                lock(batch).is_list = true;
                for message in &messages {
                    receive_message(self, message, batch, commands);
                }
            }
            (Ok(Node::List(_)), Some(advice)) => {
                refuse(self, no_id(), Error::new(INVALID_REQUEST, advice), batch, commands)
            }
            (Ok(message), _) => receive_message(self, &message, batch, commands),
            (Err(cause), _) => {
                if let Some(error) = self.unreadable(cause, commands) {
                    refuse(self, no_id(), error, batch, commands);
                }
            }
        }
        let mut batch = lock(batch);
        if batch.unanswered == 0 {
            batch.waiter = None;
        }
    }

    /// Runs what a `methods!` table has `found` for the method.
    fn dispatch(
        &mut self,
        found: Option<Method<Self>>,
        method: &str,
        params: &Node,
    ) -> Translated<Self::OnReply> {
        let run = found.ok_or_else(|| Self::unknown_method(method))?;
        run(self, params).map_err(|cause| (Self::DIALECT.invalid_params)(method, cause))?
    }

    fn unknown_method(method: &str) -> Error {
        Error::new(METHOD_NOT_FOUND, (Self::DIALECT.unknown_method)(method))
    }

    /// Takes the request that the engine has answered. If its response was known already, that is
    /// sent, and nothing is left for the protocol to do.
    fn answered(&mut self, tag: u64, out: &mut Output) -> Option<PendingCall<Self::OnReply>> {
        let PendingCall { responder, session, on_reply } = self.incoming().0.take(tag)?;
        match on_reply {
            Next::Protocol(on_reply) => Some(PendingCall { responder, session, on_reply }),
            Next::Respond(result) => {
                self.respond(responder, result, out);
                None
            }
        }
    }

    fn respond(&self, responder: Responder, mut result: Result<Raw, Error>, out: &mut Output) {
        if let Err(error) = &mut result {
            self.finish_error(error);
        }
        responder.respond(result, out);
    }
}

pub fn parse(line: Result<&str, BadLine>) -> Result<Node<'_>, Unreadable> {
    Node::parse(line.map_err(Unreadable::Line)?).map_err(Unreadable::Json)
}

fn receive_message<E: Endpoint>(
    endpoint: &mut E,
    message: &Node,
    batch: &SharedBatch,
    commands: &mut Vec<Command>,
) {
    let dialect = E::DIALECT;
    let classified = match classify(message) {
        Ok(_) if dialect.needs_version && message["jsonrpc"].str() != "2.0" => {
            Err(Raw::of(&message["id"]))
        }
        Ok(Message::Response { id, .. }) if dialect.refuses_responses => Err(Raw::of(id)),
        classified => classified,
    };
    let (id, method, params) = match classified {
        Ok(Message::Request { id, method, params }) => (Some(id), method, params),
        Ok(Message::Notification { method, params }) if dialect.runs_notifications => {
            (None, method, params)
        }
        Ok(Message::Notification { method, params }) => {
            return endpoint.notification(method, params, commands);
        }
        Ok(Message::Response { id, result }) => return endpoint.response(id, result, commands),
        Err(id) => {
            let error = Error::new(INVALID_REQUEST, dialect.invalid_request);
            return refuse(endpoint, id, error, batch, commands);
        }
    };
    let mut responder = Responder::new(id, batch);
    let request = endpoint.request(method, params, &mut responder, commands);
    let request = request.unwrap_or_else(|error| EngineRequest::reply(Err(error)));
    endpoint.submit(responder, request, commands);
}

fn refuse<E: Endpoint>(
    endpoint: &mut E,
    id: Raw,
    error: Error,
    batch: &SharedBatch,
    commands: &mut Vec<Command>,
) {
    endpoint.submit(Responder::new(Some(id), batch), EngineRequest::reply(Err(error)), commands);
}

impl Dialect {
    /// This dialect takes single messages, and a protocol changes what it does otherwise.
    pub const PLAIN: Self = Self {
        max_batch: 0,
        skips_blank_lines: false,
        needs_version: false,
        refuses_responses: false,
        runs_notifications: false,
        invalid_request: "invalid request",
        invalid_batch: None,
        unknown_method: |method| format!("method not found: {method}"),
        invalid_params: |_, cause| cause.into(),
    };
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Line(why) => why.fmt(f),
            Self::Json(error) => error.fmt(f),
        }
    }
}

impl From<Unreadable> for Error {
    fn from(cause: Unreadable) -> Self {
        match cause {
            Unreadable::Json(_) => Self::new(PARSE_ERROR, format!("the line is not JSON: {cause}")),
            Unreadable::Line(BadLine::NotUtf8) => Self::new(PARSE_ERROR, cause.to_string()),
            Unreadable::Line(BadLine::TooLong) => Self::new(INVALID_REQUEST, cause.to_string()),
        }
    }
}
