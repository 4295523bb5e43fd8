//! Jan's JSON-RPC: many sessions, one turn at a time. Every response passes through the engine, so
//! that it keeps its place among the events, and every turn gets exactly one `turn/completed`.

mod methods;
mod session;

use super::events::Events;
use crate::api::{
    Answer, ClientCapabilities, Command, CommandError, ErrorKind, Event, Kind, Op, Open, SessionId,
};
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use crate::wire::jsonrpc::{
    Answered, Dialect, Endpoint, EngineRequest, Error, Incoming, Received, Translated, nothing,
};
use crate::wire::{Output, Protocol};
use session::{Session, Turn};
use std::time::Duration;

pub const SCHEMA: &str = include_str!("schema.json");

const BUSY: i32 = -32001;
const NOT_INITIALIZED: i32 = -32002;
const OVERLOADED_AFTER: Duration = Duration::from_secs(5);

pub struct Rpc {
    /// Every session starts from this.
    base: Open,
    handshake: Handshake,
    sessions: Vec<Session>,
    /// The latest archived ids, which are gone for this process though their journals remain.
    archived: Vec<SessionId>,
    /// A turn counts from the line that starts it, so that a second one is refused however soon it comes.
    turn: Option<Turn>,
    events: Events,
    incoming: Incoming<OnReply>,
}

#[derive(Clone, Copy, PartialEq)]
enum Handshake {
    Due,
    Answered,
    Done,
}

/// What makes the response to a request, once the engine has answered.
pub enum OnReply {
    /// The result is empty, unless the engine refuses.
    Done,
    Start(Session),
    Fork(Session),
    Resume(SessionId),
    List,
    Archive,
    /// The number is that of the host's tools, if they were replaced.
    Tools(Option<u64>),
    Model,
    TurnStart,
    /// The response waits for the end of the turn with this id.
    Interrupt(String),
    ToolAnswer,
}

fn of_kind(kind: &str, message: String) -> Error {
    Error::from(message).with_data(|data| _ = data.put("kind", kind))
}

fn busy(kind: Option<&str>, message: &str) -> Error {
    let error = Error::new(BUSY, message);
    error.with_data(|data| _ = data.put("retryable", &true).put_some("kind", kind))
}

fn refused(CommandError { reason, message, .. }: CommandError) -> Error {
    match reason {
        ErrorKind::Busy => busy(None, &message),
        ErrorKind::Failed => Error::internal(message),
        _ => message.into(),
    }
}

impl Rpc {
    pub fn new(mut base: Open) -> Self {
        base.answers = true;
        base.capabilities = ClientCapabilities {
            provenance: true,
            history: true,
            restores: true,
            restores_setup: true,
            reader_timeout: Some(OVERLOADED_AFTER),
            ..base.capabilities
        };
        Self {
            base,
            handshake: Handshake::Due,
            sessions: Vec::new(),
            archived: Vec::new(),
            turn: None,
            events: Events::new("interrupted"),
            incoming: Incoming::new(),
        }
    }

    fn session(&mut self, id: &str) -> Result<&mut Session, Error> {
        let found = self.sessions.iter_mut().find(|session| *session.id == *id);
        found.ok_or_else(|| methods::unknown(id))
    }

    /// A session that is still being loaded counts, so that a client need not wait for that.
    fn known(&mut self, id: &str) -> Result<Session, Error> {
        let resumes = |it: &OnReply| matches!(it, OnReply::Resume(coming) if **coming == *id);
        let is_coming = self.incoming.iter().any(|(_, on_reply)| resumes(on_reply));
        match self.session(id) {
            Err(_) if is_coming => Ok(Session { id: id.into(), ..Session::default() }),
            found => found.cloned(),
        }
    }

    fn idle(&mut self, id: &str, kind: Option<&str>) -> Result<Session, Error> {
        let advice = "the session has a turn running; interrupt it or wait for turn/completed";
        if self.turn_of(id).is_ok() { Err(busy(kind, advice)) } else { self.known(id) }
    }

    /// Returns the id of the session's running turn.
    fn turn_of(&mut self, id: &str) -> Result<String, Error> {
        self.known(id)?;
        let turn = self.turn.as_ref().filter(|turn| *turn.session == *id);
        Ok(turn.ok_or_else(|| "the session has no turn running".to_owned())?.id.clone())
    }

    /// Adds the session that the engine has opened. One with no model is of no use, and is closed.
    fn admit(
        &mut self,
        mut session: Session,
        answer: Answer,
        out: &mut Output,
    ) -> Result<&mut Session, Error> {
        let Answer::Opened(opened) = answer else { return self.session(&session.id) };
        for notice in &opened.profile.notices {
            out.warn(notice);
        }
        session.id = opened.id.clone();
        if let Err(cause) = session.take_on(&opened.profile) {
            out.commands.push(Command { session: Some(session.id), ..Command::new(0, Op::Close) });
            return Err(cause.into());
        }
        if self.session(&opened.id).is_err() {
            self.sessions.push(Session { turns: opened.listing.turns, ..session });
        }
        self.session(&opened.id)
    }
}

impl Endpoint for Rpc {
    type OnReply = OnReply;

    const DIALECT: Dialect = Dialect {
        needs_version: true,
        refuses_responses: true,
        invalid_request: r#"a message must be one object with "jsonrpc":"2.0" and a method"#,
        unknown_method: |method| format!("unknown method: {}", clip(method, 200)),
        invalid_params: |method, cause| format!("{method}: {cause}"),
        ..Dialect::PLAIN
    };

    fn incoming(&mut self) -> &mut Incoming<OnReply> {
        &mut self.incoming
    }

    fn request(&mut self, Received { method, params, .. }: Received) -> Translated<OnReply> {
        if method != "initialize" && self.handshake != Handshake::Done {
            let advice = "not initialized: send `initialize`, then the notification `initialized`";
            return Err(Error::new(NOT_INITIALIZED, advice));
        }
        self.dispatch(methods::find(method), method, params).map(EngineRequest::ordered)
    }

    fn settle(&mut self, call: Answered<OnReply>, out: &mut Output) -> Translated<OnReply> {
        let Answered { responder, session, on_reply, result } = call;
        let answer = result.map_err(|refusal| match on_reply {
            OnReply::ToolAnswer => of_kind("not_pending", refusal.message),
            OnReply::TurnStart => {
                self.turn = None;
                refused(refusal)
            }
            _ => refused(refusal),
        })?;
        let id = session.unwrap_or_default();
        if let Answer::Profile(profile) = &answer {
            self.session(&id)?.take_on(profile)?;
        }
        Ok(EngineRequest::reply(match on_reply {
            OnReply::Start(session) => {
                let session = self.admit(session, answer, out)?;
                let Session { id, model, .. } = &*session;
                Raw::object(|it| session.put_tools(it.put("sessionId", &**id).put("model", model)))
            }
            OnReply::Fork(session) => {
                let session = self.admit(session, answer, out)?;
                session.turns = 0;
                Raw::object(|it| _ = it.put("sessionId", &*session.id))
            }
            OnReply::Resume(id) => {
                let session = self.admit(Session { id, ..Session::default() }, answer, out)?;
                Raw::object(|it| session.put_state("sessionId", it))
            }
            OnReply::List => Raw::object(|it| {
                let mut rows = it.list("sessions");
                for session in &self.sessions {
                    let mut row = rows.object();
                    session.put_state("id", &mut row);
                    row.put("hostTools", &session.host_tools);
                }
            }),
            OnReply::Archive => {
                self.sessions.retain(|session| session.id != id);
                nothing()
            }
            OnReply::Tools(count) => {
                let session = self.session(&id)?;
                session.host_tools = count.unwrap_or(session.host_tools);
                Raw::object(|it| session.put_tools(it))
            }
            OnReply::Model => {
                let session = self.session(&id)?;
                Raw::object(|it| _ = it.put("model", &session.model))
            }
            OnReply::TurnStart => {
                Raw::object(|it| _ = it.put_some("turnId", self.turn.as_ref().map(|turn| &turn.id)))
            }
            OnReply::Interrupt(meant) => {
                if let Some(turn) = self.turn.as_mut().filter(|turn| turn.id == meant) {
                    turn.interrupts.push(std::mem::take(responder));
                }
                nothing()
            }
            OnReply::Done | OnReply::ToolAnswer => nothing(),
        }))
    }

    fn notification(&mut self, method: &str, _: &Node, _: &mut Vec<Command>) {
        if method == "initialized" && self.handshake == Handshake::Answered {
            self.handshake = Handshake::Done;
        }
    }

    /// Jan's errors always have `data`.
    fn finish_error(&self, error: &mut Error) {
        error.data.get_or_insert_with(|| Raw::of(&Node::Null));
    }
}

impl Protocol for Rpc {
    fn name(&self) -> &'static str {
        "rpc"
    }

    fn write_size(&self) -> usize {
        libc::PIPE_BUF
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        self.receive_answer(tag, result, out);
    }

    fn event(&mut self, event: &Event, out: &mut Output) {
        let is_its = |turn: &&Turn| event.session.as_ref() == Some(&turn.session);
        match (&event.kind, self.turn.as_ref().filter(is_its)) {
            (Kind::TurnEnded(summary), Some(_)) => {
                let Some(turn) = self.turn.take() else { return };
                if let Ok(session) = self.session(&turn.session) {
                    session.turns += 1;
                }
                turn.complete(summary, out);
            }
            (kind, Some(turn)) => {
                self.events.translate(&turn.session, kind, &mut |event| turn.say(event, out))
            }
            (Kind::Notice(text), None) => out.warn(text),
            _ => {}
        }
    }
}

#[test]
fn schema_is_current() {
    use serde_json::{Map, json};
    crate::wire::schemas::check("jan/rpc/schema.json", |types| {
        let requests = Map::from_iter(methods::schemas(types));
        let (item, completed) =
            (types.sent::<session::Item>(), types.sent::<session::TurnCompleted>());
        let version = json!({"const": "2.0"});
        let message = |mut properties: serde_json::Value| {
            properties["jsonrpc"] = version.clone();
            let required: Vec<_> = properties.as_object().unwrap().keys().cloned().collect();
            json!({"type": "object", "properties": properties, "required": required})
        };
        let mut envelope = message(json!({"method": {"type": "string"}}));
        envelope["properties"]["id"] = json!({"type": ["string", "number", "null"]});
        envelope["properties"]["params"] = json!({"type": ["object", "null"]});
        json!({
            "title": "treadle rpc",
            "protocol_version": super::types::PROTOCOL_VERSION,
            "envelope": envelope,
            "requests": requests,
            "notifications": {"initialized": {}, "item/*": item, "turn/completed": completed},
            "events": types.sent::<super::types::StreamEvent>(),
            "output": {"oneOf": [
                message(json!({"id": true, "result": {"type": "object"}})),
                message(json!({"id": true, "error": types.sent::<Error>()})),
                message(json!({"method": {"pattern": "^item/"}, "params": item})),
                message(json!({"method": {"const": "turn/completed"}, "params": completed})),
            ]},
        })
    });
}
