//! Jan's JSON-RPC: many sessions, one turn at a time. Every response passes through the engine, so
//! that it keeps its place among the events, and every turn gets exactly one `turn/completed`.

mod methods;

use super::events::Events;
use super::types::FileChange;
use super::{host_tools, outcome};
use crate::api::{
    Answer, Cause, Command, CommandError, Ending, ErrorKind, Event, Kind, Op, Open, Profile,
    SessionId, Summary,
};
use crate::base::json::{Node, Object, Raw};
use crate::frontend::{JournalHead, journal_head};
use crate::wire::jsonrpc::{self, Error, Incoming, no_id, nothing};
use crate::wire::transport::lines::BadLine;
use crate::wire::{Awaiting, Output, Protocol};
use serde::Serialize;
use std::time::Duration;

pub const SCHEMA: &str = include_str!("schema.json");

const BUSY: i32 = -32001;
const NOT_INITIALIZED: i32 = -32002;
const OVERLOADED_AFTER: Duration = Duration::from_secs(5);

pub struct Rpc {
    /// What every session starts from.
    base: Open,
    handshake: Handshake,
    sessions: Vec<Session>,
    /// The latest archived ids, which are gone for this process though their journals remain.
    archived: Vec<SessionId>,
    /// From the line that starts it, so that a second one is refused however soon it comes.
    turn: Option<Turn>,
    events: Events,
    awaiting: Awaiting<(Raw, Then)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Handshake {
    Due,
    Answered,
    Done,
}

#[derive(Clone, Default)]
struct Session {
    id: SessionId,
    model: String,
    turns: u64,
    host_tools: u64,
    /// The host decides on calls of its own tools.
    gated: bool,
    /// The names and the host's specs, as last reported.
    tools: Vec<(&'static str, Raw)>,
}

struct Turn {
    id: String,
    session: SessionId,
    /// The ids of requests to interrupt it, which are answered once it has ended.
    interrupts: Vec<Raw>,
}

/// What makes the response to a request, once the engine has answered.
enum Then {
    Say(Result<Raw, Error>),
    Start(Session),
    Fork(Session),
    Resume(SessionId),
    List,
    Archive(SessionId),
    /// With the number of host tools, if they were replaced.
    Tools(SessionId, Option<u64>),
    Model(SessionId),
    TurnStart,
    /// The turn with this id.
    Interrupt(String),
    ToolAnswer,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    session_id: &'a str,
    turn_id: &'a str,
    #[cfg_attr(test, schemars(with = "super::types::StreamEvent"))]
    event: &'a Raw,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct TurnCompleted<'a> {
    session_id: &'a str,
    turn_id: &'a str,
    #[cfg_attr(test, schemars(extend("enum" = ["completed", "error", "interrupted"])))]
    stop_reason: &'a str,
    error: Option<String>,
    journal: Option<JournalHead<'a>>,
    changes: Vec<FileChange<'a>>,
}

fn of_kind(kind: &str, message: String) -> Error {
    Error::from(message).with(Raw::object(|data| _ = data.put("kind", kind)))
}

fn busy(kind: Option<&str>, message: &str) -> Error {
    let data = Raw::object(|data| _ = data.put("retryable", &true).put_some("kind", kind));
    Error::new(BUSY, message).with(data)
}

fn refused(CommandError { reason, message, .. }: CommandError) -> Error {
    match reason {
        ErrorKind::Busy => busy(None, &message),
        ErrorKind::Failed => Error::new(jsonrpc::INTERNAL_ERROR, message),
        _ => message.into(),
    }
}

/// Jan's errors always have `data`.
fn respond(id: &Raw, result: Result<Raw, Error>, out: &mut Output) {
    let with_data =
        |error: Error| Error { data: error.data.or_else(|| Some(Raw::of(&Node::Null))), ..error };
    out.respond(id, result.map_err(with_data));
}

impl Session {
    fn take_on(&mut self, profile: &Profile) -> Result<(), String> {
        let (names, specs) = (Raw::of(&profile.tool_names()), Raw::of(&host_tools::specs(profile)));
        self.tools = vec![("tools", names), ("toolSpecs", specs)];
        self.model.clone_from(&profile.model.as_ref()?.id);
        Ok(())
    }

    fn put_tools(&self, result: &mut Object) {
        self.tools.iter().for_each(|(key, value)| _ = result.put(key, value));
    }

    fn put_state(&self, id_key: &str, result: &mut Object) {
        result.put(id_key, &*self.id).put("model", &self.model).put("turns", &self.turns);
    }
}

impl Turn {
    fn say(&self, event: &super::types::StreamEvent, out: &mut Output) {
        let event = &Raw::of(event);
        let method = format!("item/{}", jsonrpc::tag_of(event));
        out.notify(&method, &Item { session_id: &self.session, turn_id: &self.id, event });
    }

    fn complete(self, summary: &Summary, out: &mut Output) {
        let (stop_reason, error) = match &summary.ending {
            Ending::Interrupted(Cause::Unread) => {
                ("error", Some("RPC output queue overloaded".into()))
            }
            Ending::Interrupted(_) => ("interrupted", None),
            ending => {
                self.say(&outcome::last_event(summary), out);
                ending.problem().map_or(("completed", None), |problem| ("error", Some(problem)))
            }
        };
        let (journal, changes) = (journal_head(summary), outcome::changes(summary));
        let (session_id, turn_id) = (&*self.session, &*self.id);
        out.notify(
            "turn/completed",
            &TurnCompleted { session_id, turn_id, stop_reason, error, journal, changes },
        );
        self.interrupts.iter().for_each(|id| respond(id, Ok(nothing()), out));
    }
}

impl Rpc {
    pub fn new(mut base: Open) -> Self {
        let can = &mut base.capabilities;
        (can.provenance, can.history, can.restores, can.restores_setup) = (true, true, true, true);
        (can.reader_patience, base.answers) = (Some(OVERLOADED_AFTER), true);
        Self {
            base,
            handshake: Handshake::Due,
            sessions: Vec::new(),
            archived: Vec::new(),
            turn: None,
            events: Events::new("interrupted"),
            awaiting: Awaiting::new(),
        }
    }

    fn session(&mut self, id: &str) -> Result<&mut Session, Error> {
        self.sessions
            .iter_mut()
            .find(|session| *session.id == *id)
            .ok_or_else(|| methods::unknown(id))
    }

    /// A notification needs no response.
    fn read(&mut self, line: Result<&str, BadLine>) -> Option<(Raw, Result<methods::Ask, Error>)> {
        let message = match jsonrpc::parse(line) {
            Ok(message) => message,
            Err(error) => return Some((no_id(), Err(error))),
        };
        let id = match (jsonrpc::classify(&message), message["jsonrpc"].str() == "2.0") {
            (Ok(Incoming::Request { id, method, params }), true) => {
                return Some((id, self.request(method, params)));
            }
            (Ok(Incoming::Notification { method, .. }), true) => {
                if method == "initialized" && self.handshake == Handshake::Answered {
                    self.handshake = Handshake::Done;
                }
                return None;
            }
            (Ok(Incoming::Request { id, .. }) | Err(id), _) => id,
            (Ok(Incoming::Notification { .. } | Incoming::Response { .. }), _) => {
                Raw::of(&message["id"])
            }
        };
        let shape = r#"a message must be one object with "jsonrpc":"2.0" and a method"#;
        Some((id, Err(Error::new(jsonrpc::INVALID_REQUEST, shape))))
    }

    /// Adds the session that the engine has opened. One with no model is of no use, and is closed.
    fn admit(
        &mut self,
        mut session: Session,
        answer: Answer,
        out: &mut Output,
    ) -> Result<&mut Session, Error> {
        let Answer::Opened(opened) = answer else { return self.session(&session.id) };
        opened.profile.notices.iter().for_each(|notice| out.warn(notice));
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

    fn refreshed(&mut self, id: &str, answer: &Answer) -> Result<&mut Session, Error> {
        let session = self.session(id)?;
        if let Answer::Profile(profile) = answer {
            session.take_on(profile)?;
        }
        Ok(session)
    }

    fn result(&mut self, then: Then, answer: Answer, out: &mut Output) -> Result<Raw, Error> {
        Ok(match then {
            Then::Say(result) => result?,
            Then::Start(session) => {
                let session = self.admit(session, answer, out)?;
                Raw::object(|it| {
                    session
                        .put_tools(it.put("sessionId", &*session.id).put("model", &session.model))
                })
            }
            Then::Fork(session) => {
                let session = self.admit(session, answer, out)?;
                session.turns = 0;
                Raw::object(|it| _ = it.put("sessionId", &*session.id))
            }
            Then::Resume(id) => {
                let session = self.admit(Session { id, ..Session::default() }, answer, out)?;
                Raw::object(|it| session.put_state("sessionId", it))
            }
            Then::List => Raw::object(|it| {
                let mut rows = it.list("sessions");
                for session in &self.sessions {
                    let mut row = rows.object();
                    session.put_state("id", &mut row);
                    row.put("hostTools", &session.host_tools);
                }
            }),
            Then::Archive(id) => {
                self.sessions.retain(|session| session.id != id);
                nothing()
            }
            Then::Tools(id, count) => {
                let session = self.refreshed(&id, &answer)?;
                session.host_tools = count.unwrap_or(session.host_tools);
                Raw::object(|it| session.put_tools(it))
            }
            Then::Model(id) => {
                let session = self.refreshed(&id, &answer)?;
                Raw::object(|it| _ = it.put("model", &session.model))
            }
            Then::TurnStart => {
                Raw::object(|it| _ = it.put_some("turnId", self.turn.as_ref().map(|turn| &turn.id)))
            }
            Then::Interrupt(_) | Then::ToolAnswer => nothing(),
        })
    }
}

impl Protocol for Rpc {
    fn name(&self) -> &'static str {
        "rpc"
    }

    fn write_size(&self) -> usize {
        libc::PIPE_BUF
    }

    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        let Some((id, ask)) = self.read(line) else { return };
        let (session, op, then) =
            ask.unwrap_or_else(|error| (None, Op::Ping, Then::Say(Err(error))));
        commands.push(Command { session, ..Command::new(self.awaiting.tag((id, then)), op) });
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        commands.push(Command::new(0, Op::Shutdown));
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        let Some((id, then)) = self.awaiting.take(tag) else { return };
        if let (Then::Interrupt(meant), Ok(_), Some(turn)) = (&then, &result, &mut self.turn)
            && turn.id == *meant
        {
            return turn.interrupts.push(id);
        }
        let result = match (then, result) {
            (Then::ToolAnswer, Err(refusal)) => Err(of_kind("not_pending", refusal.message)),
            (then, Err(refusal)) => {
                self.turn.take_if(|_| matches!(then, Then::TurnStart));
                Err(refused(refusal))
            }
            (then, Ok(answer)) => self.result(then, answer, out),
        };
        respond(&id, result, out);
    }

    fn event(&mut self, event: &Event, out: &mut Output) {
        let is_its = |turn: &&Turn| event.session.as_ref() == Some(&turn.session);
        match (&event.kind, self.turn.as_ref().filter(is_its)) {
            (Kind::TurnEnded(summary), Some(turn)) => {
                let own = self.sessions.iter_mut().filter(|session| session.id == turn.session);
                own.for_each(|session| session.turns += 1);
                self.turn.take().into_iter().for_each(|turn| turn.complete(summary, out));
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
        let (item, completed) = (types.sent::<Item>(), types.sent::<TurnCompleted>());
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
