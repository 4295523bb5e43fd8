//! Turns a client's lines into commands, and the engine's answers into responses.

use super::message::*;
use super::open_requests::{EngineRequest, Incoming, Next, OpenRequest};
use super::responder::{Responder, SharedBatch};
use super::salvage::{self, MAX_ID_BYTES};
use crate::api::{Answer, Command, CommandError, Op, SessionId};
use crate::base::json::{Node, Raw};
use crate::base::lock;
use crate::wire::params::BadParam;
use crate::wire::transport::lines::BadLine;
use crate::wire::{LineInput, Output};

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

/// A client's request. A protocol that responds from elsewhere takes the responder, and any
/// commands that it adds go ahead of the request's own.
pub struct Received<'a> {
    pub method: &'a str,
    pub params: &'a Node<'a>,
    pub responder: &'a mut Responder,
    pub commands: &'a mut Vec<Command>,
}

/// A request that the engine has answered. Its responder may be taken in the same way.
pub struct Answered<'a, T> {
    pub responder: &'a mut Responder,
    pub session: Option<SessionId>,
    pub on_reply: T,
    pub result: Result<Answer, CommandError>,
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

    fn request(&mut self, request: Received) -> Translated<Self::OnReply>;

    /// Makes a request's response from the engine's answer, or else its next step.
    fn settle(&mut self, _: Answered<Self::OnReply>, _: &mut Output) -> Translated<Self::OnReply>;

    fn notification(&mut self, _method: &str, _params: &Node, _: &mut Vec<Command>) {}

    /// Takes the client's result, or its error, for a request of Treadle's.
    fn response(&mut self, _id: &Node, _result: Result<&Node, &Node>, _: &mut Vec<Command>) {}

    /// Returns the response to a line that is not JSON, if it gets one.
    fn unreadable(&mut self, cause: Unreadable, _: &mut Vec<Command>) -> Option<Error> {
        Some(cause.into())
    }

    /// Puts the last touch to an error that [`Endpoint::receive_answer`] is about to send.
    fn finish_error(&self, _: &mut Error) {}

    fn submit(&mut self, request: EngineRequest<Self::OnReply>, commands: &mut Vec<Command>) {
        self.incoming().submit(request, commands);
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
                self.submit(refusal(no_id(), Error::new(INVALID_REQUEST, advice), batch), commands)
            }
            (Ok(message), _) => receive_message(self, &message, batch, commands),
            (Err(cause), _) => {
                if let Some(error) = self.unreadable(cause, commands) {
                    self.submit(refusal(no_id(), error, batch), commands);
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

    /// Sends the response to the request with this tag, or asks the engine for its next step.
    fn receive_answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        let Some(open) = self.incoming().requests.take(tag) else { return };
        let OpenRequest { mut responder, session, next } = open;
        let step = match next {
            Next::Respond(response) => response.map(EngineRequest::reply),
            Next::Protocol(on_reply) => {
                self.settle(Answered { responder: &mut responder, session, on_reply, result }, out)
            }
        };
        match step {
            Ok(EngineRequest { op: Op::Ping, next: Next::Respond(response), .. }) => {
                responder.respond(response, out)
            }
            Ok(step) => self.submit(EngineRequest { responder, ..step }, &mut out.commands),
            Err(mut error) => {
                self.finish_error(&mut error);
                responder.respond(Err(error), out);
            }
        }
    }
}

impl<E: Endpoint> LineInput for E {
    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        if E::DIALECT.skips_blank_lines && line.is_ok_and(|line| line.trim().is_empty()) {
            return;
        }
        match parse(line) {
            Err(cause) => refuse_line(self, cause, line.unwrap_or_default().as_bytes(), commands),
            message => self.receive(message, &SharedBatch::default(), commands),
        }
    }

    fn bad_line(&mut self, why: BadLine, start: &[u8], commands: &mut Vec<Command>) {
        refuse_line(self, Unreadable::Line(why), start, commands);
    }
}

/// A request that cannot be read is refused under its id, and such a response counts as an error.
fn refuse_line<E: Endpoint>(
    endpoint: &mut E,
    cause: Unreadable,
    line: &[u8],
    commands: &mut Vec<Command>,
) {
    let batch = SharedBatch::default();
    let id = salvage::id(line);
    if let Some(id) = id.clone().filter(|_| salvage::is_request(line)) {
        let plain = Error::new(PARSE_ERROR, format!("Parse error: {cause}"));
        let error = endpoint.unreadable(cause, commands).unwrap_or(plain);
        return endpoint.submit(refusal(id, error, &batch), commands);
    }
    endpoint.receive(Err(cause), &batch, commands);
    if let Some(id) = id {
        endpoint.response(&id.node(), Err(&Node::Null), commands);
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
    let params = &message["params"];
    let has_good_id = match &message["id"] {
        Node::Null | Node::Number(_) => true,
        other => other.as_str().is_some_and(|text| text.len() <= MAX_ID_BYTES),
    };
    let id = if has_good_id { &message["id"] } else { &Node::Null };
    let is_valid = has_good_id && (!dialect.needs_version || message["jsonrpc"].str() == "2.0");
    let is_response = !id.is_null() && message.entries().iter().all(|(key, _)| key != "method");
    match message["method"].as_str() {
        Some(method) if is_valid && id.is_null() && !dialect.runs_notifications => {
            endpoint.notification(method, params, commands)
        }
        Some(method) if is_valid => {
            let mut responder = Responder::new((!id.is_null()).then(|| Raw::of(id)), batch);
            let received = Received { method, params, responder: &mut responder, commands };
            let request = endpoint.request(received).unwrap_or_else(EngineRequest::refuse);
            endpoint.submit(EngineRequest { responder, ..request }, commands);
        }
        None if is_valid && is_response && !dialect.refuses_responses => match &message["error"] {
            Node::Null => endpoint.response(id, Ok(&message["result"]), commands),
            error => endpoint.response(id, Err(error), commands),
        },
        _ => {
            let error = Error::new(INVALID_REQUEST, dialect.invalid_request);
            endpoint.submit(refusal(Raw::of(id), error, batch), commands);
        }
    }
}

fn refusal<T>(id: Raw, error: Error, batch: &SharedBatch) -> EngineRequest<T> {
    EngineRequest { responder: Responder::new(Some(id), batch), ..EngineRequest::refuse(error) }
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
