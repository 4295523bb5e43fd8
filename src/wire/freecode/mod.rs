//! FreeCode's IPC, which is what `treadle ipc` and `treadle web` speak. See `docs/ipc.md`.

mod calls;
mod events;
mod jobs;
mod methods;
mod names;
mod notes;
mod setup;
mod stored;
mod sync;
mod types;
mod voice;
#[cfg(feature = "web")]
pub mod web;

use super::jsonrpc::{Error, INTERNAL_ERROR, INVALID_PARAMS, PARSE_ERROR};
use super::transport::lines::BadLine;
use super::{Awaiting, Output, Protocol};
use crate::api::{
    Answer, ClientCapabilities, Command, CommandError, ErrorKind, Event, InternalOp, Op, Open,
    Opened, SessionId, SessionMetadata,
};
use crate::base::json::{Node, Object, Raw};
use crate::base::text::clip;
use crate::config::Mode;
use crate::frontend::diff_of;
use crate::message::{Call, Detail, Outcome};
use calls::{Caller, Envelope};
use events::Session;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;
use types::{Accepted, AgentMode, Current, Out, Removed, SessionRef, ToolFacts, ToolResult};
use voice::Voice;

pub const SCHEMA: &str = include_str!("schema.json");

const ALREADY_RESOLVED: i32 = -32002;
const PATIENCE: Duration = Duration::from_secs(30 * 60);

pub struct Ipc {
    /// What every session is opened from.
    template: Open,
    voice: Voice,
    /// All that are open, whoever opened them.
    sessions: Vec<Session>,
    side: Side,
    /// The model that a client has made the default, and how often the config has changed.
    current: Option<Current>,
    revision: u64,
    /// By `session.switch`.
    marked: Option<SessionId>,
    envelopes: Vec<Envelope>,
    awaiting: Awaiting<Pending>,
    /// Who waits for the end of the turn with this ticket.
    waiters: Vec<(u64, Option<Caller>)>,
    input_has_ended: bool,
    complaints: String,
}

/// The session for what FreeCode does without one. It is saved only once a tool is called in it.
enum Side {
    /// It is being opened if anything waits for it.
    Wanted(Vec<(Option<Caller>, Ask)>),
    Open(SessionId),
}

/// What a call asks of the engine.
struct Ask {
    session: Option<SessionId>,
    op: Op,
    then: Then,
    /// Later calls see what it has written.
    is_ordered: bool,
}

struct Pending {
    caller: Option<Caller>,
    session: Option<SessionId>,
    then: Then,
}

/// What to do when the engine has answered.
enum Then {
    /// Responds with what a job has made, or with nothing.
    Relay,
    /// Responds with this, whatever the engine says.
    Give(Result<Raw, Error>),
    Start(Option<AgentMode>),
    Started(Option<AgentMode>),
    Resumed,
    Read,
    Forked,
    Deleted,
    Switched,
    SideOpened,
    Sent {
        waits: bool,
        revision: u64,
        mode: Option<AgentMode>,
        model: Option<Current>,
    },
    Dequeued(String),
    /// With the request, and the rule as the client has edited it.
    Answered(u64, Option<String>),
    Rejected(u64),
    Called(Call),
    Configured(Option<Current>),
}

impl Ask {
    fn new(op: impl Into<Op>, then: Then) -> Self {
        Self { session: None, op: op.into(), then, is_ordered: false }
    }

    fn on(self, session: &str) -> Self {
        Self { session: Some(session.into()), ..self }
    }
}

impl Ipc {
    /// With `notifies`, events are JSON-RPC notifications.
    pub fn new(mut template: Open, notifies: bool) -> Self {
        (template.default_mode, template.answers) = (Mode::Manual, true);
        template.capabilities = ClientCapabilities {
            questions: true,
            restores: true,
            resets_mode: true,
            patience: Some(PATIENCE),
            ..ClientCapabilities::default()
        };
        Self {
            template,
            voice: Voice { notifies, subscribers: None },
            sessions: Vec::new(),
            side: Side::Wanted(Vec::new()),
            current: None,
            revision: 0,
            marked: None,
            envelopes: Vec::new(),
            awaiting: Awaiting::new(),
            waiters: Vec::new(),
            input_has_ended: false,
            complaints: String::new(),
        }
    }

    fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.iter().find(|session| &*session.id == id)
    }

    /// With the settings as the files have them now.
    fn fresh(&self) -> Open {
        let model = |it: &Current| ("model", it.qualified());
        let (project, changes) =
            (self.template.settings.project.clone(), self.current.iter().map(model));
        Open { project: Some(project), changes: changes.collect(), ..self.template.clone() }
    }

    fn submit(&mut self, caller: Option<Caller>, mut ask: Ask, commands: &mut Vec<Command>) {
        let needs_session = matches!(
            ask.op,
            Op::More(InternalOp::Call { .. } | InternalOp::ViewWith(_) | InternalOp::Configure(_))
        );
        match &mut self.side {
            _ if ask.session.is_some() || !needs_session => {}
            Side::Open(id) => ask.session = Some(id.clone()),
            Side::Wanted(waiting) => {
                waiting.push((caller, ask));
                if waiting.len() == 1 {
                    let mut open = self.fresh();
                    open.changes.push(("worktree", "false".into()));
                    self.submit(None, Ask::new(open, Then::SideOpened), commands);
                }
                return;
            }
        }
        let Ask { session, op, then, is_ordered } = ask;
        let tag = self.awaiting.tag(Pending { caller, session: session.clone(), then });
        commands.push(Command { ordered: is_ordered, ..Command::overlapping(tag, session, op) });
    }

    fn enter(&mut self, opened: &Opened, is_own: bool, commands: &mut Vec<Command>) {
        if self.session(&opened.id).is_none() {
            let is_side = matches!(&self.side, Side::Open(id) if *id == opened.id);
            self.sessions.push(Session::new(opened, is_own, is_side, self.revision));
        }
        if self.input_has_ended {
            commands.push(Command::overlapping(
                0,
                Some(opened.id.clone()),
                InternalOp::Leave.into(),
            ));
        }
    }

    /// Goes on with what is to be asked next for a call, or breaks with its result.
    fn follow_up(
        &mut self,
        id: Option<SessionId>,
        then: Then,
        answer: Answer,
        out: &mut Output,
    ) -> ControlFlow<Result<Raw, Error>, Ask> {
        let (name, void) = (id.as_deref().unwrap_or_default(), Raw::of(&()));
        let give = |result: Raw| Then::Give(Ok(result));
        Break(Ok(match (then, answer) {
            (Then::Start(mode), Answer::Bytes(found)) => {
                let found = Raw::from_bytes(found);
                let (found, mut open) = (found.node(), self.fresh());
                let model = found["model"].as_str().map(Into::into);
                open.project = Some(found["project"].str().into());
                // Saying that it is not archived tells it from a session that only ran tools.
                let archived = Some(false);
                open.label = Some(SessionMetadata {
                    mode: mode.map(AgentMode::mode),
                    model,
                    archived,
                    ..SessionMetadata::default()
                });
                return Continue(Ask::new(open, Then::Started(mode)));
            }
            (Then::Started(mode), Answer::Opened(opened)) => {
                self.sessions
                    .iter_mut()
                    .filter(|it| it.id == opened.id)
                    .for_each(|it| it.chose = mode);
                Raw::of(&SessionRef { session_id: opened.id.to_string() })
            }
            (Then::Resumed, Answer::Opened(opened)) => {
                return Continue(self.read(&opened.id, None));
            }
            (Then::Read, Answer::Bytes(mut history)) => {
                Object::reopen(&mut history).put("live", &self.live(name));
                Raw::from_bytes(history)
            }
            // An ephemeral session would be lost.
            (Then::Forked, Answer::Opened(opened)) if !opened.saved => Raw::of(&*opened.id),
            (Then::Forked, Answer::Opened(opened)) => {
                return Continue(Ask::new(Op::Close, give(Raw::of(&*opened.id))).on(&opened.id));
            }
            (Then::Deleted, _) => return Continue(Ask::new(Op::Close, give(void)).on(name)),
            (Then::Switched, _) => {
                self.marked = id;
                void
            }
            (Then::Dequeued(queued), answer) => {
                let removed = matches!(answer, Answer::Unqueued(_));
                if !removed {
                    self.voice.say(id.as_ref(), &Out::Dequeued { id: &queued }, out);
                }
                Raw::of(&Removed { removed })
            }
            (Then::Called(call), Answer::Called(outcome)) => return Break(called(&call, &outcome)),
            (Then::Configured(current), _) => {
                (self.current, self.revision) =
                    (current.or(self.current.take()), self.revision + 1);
                void
            }
            (_, Answer::Bytes(result)) => Raw::from_bytes(result),
            _ => void,
        }))
    }

    fn side_opened(&mut self, result: Result<Answer, CommandError>, out: &mut Output) {
        let next = match &result {
            Ok(Answer::Opened(opened)) => Side::Open(opened.id.clone()),
            _ => Side::Wanted(Vec::new()),
        };
        let Side::Wanted(waiting) = std::mem::replace(&mut self.side, next) else { return };
        if let Ok(Answer::Opened(opened)) = &result {
            self.enter(opened, true, &mut out.commands);
        }
        for (caller, ask) in waiting {
            match &result {
                Ok(_) => self.submit(caller, ask, &mut out.commands),
                Err(refusal) => self.respond(caller, Err(failure(&refusal.message)), out),
            }
        }
    }

    fn settle(&mut self, pending: Pending, result: Result<Answer, CommandError>, out: &mut Output) {
        let Pending { caller, session, then } = pending;
        let result = match (then, result) {
            (Then::Give(result), _) => result,
            (Then::SideOpened, result) => return self.side_opened(result, out),
            (_, Err(refusal)) => Err(error_for(refusal, session.as_deref())),
            (Then::Sent { waits, revision, mode, model }, Ok(Answer::Sent { ticket, queued })) => {
                if !queued {
                    if let Some(it) =
                        self.sessions.iter_mut().find(|it| Some(&it.id) == session.as_ref())
                    {
                        (it.revision, it.chose) = (revision, mode.or(it.chose));
                        if let Some(Current { provider, model }) = model {
                            (it.listing.provider, it.listing.model) = (provider, model);
                        }
                    }
                    if waits {
                        return self.waiters.push((ticket, caller));
                    }
                    self.waiters.push((ticket, None));
                }
                Ok(Raw::of(&Accepted { queued, id: ticket.to_string() }))
            }
            (then, Ok(answer)) => {
                if let Answer::Opened(opened) = &answer {
                    self.enter(opened, true, &mut out.commands);
                    for content in &opened.profile.notices {
                        self.voice.say(
                            Some(&opened.id),
                            &Out::Notice { level: "warn", content, retry: None },
                            out,
                        );
                    }
                }
                match self.follow_up(session, then, answer, out) {
                    Break(result) => result,
                    Continue(next) => return self.submit(caller, next, &mut out.commands),
                }
            }
        };
        self.respond(caller, result, out);
    }

    /// The end of the input cancels nothing.
    fn stop_if_done(&mut self, out: &mut Output) {
        if self.input_has_ended
            && self.envelopes.is_empty()
            && self.waiters.is_empty()
            && !self.sessions.iter().any(|session| session.is_busy)
        {
            self.input_has_ended = false;
            out.commands.push(Command::new(0, Op::Shutdown));
        }
    }
}

fn failure(message: &str) -> Error {
    Error::new(INTERNAL_ERROR, message)
}

fn session_not_found(id: &str) -> String {
    format!("Session not found: {}", clip(id, 200))
}

fn error_for(CommandError { reason, message, .. }: CommandError, session: Option<&str>) -> Error {
    match reason {
        ErrorKind::UnknownSession => failure(&session.map_or(message, session_not_found)),
        ErrorKind::NotPending => Error::new(ALREADY_RESOLVED, "Request already resolved"),
        ErrorKind::Invalid => Error::new(INVALID_PARAMS, message),
        _ => failure(&message),
    }
}

/// A command that ran to its end has a result, whatever its exit code.
fn called(call: &Call, outcome: &Outcome) -> Result<Raw, Error> {
    let exit_code =
        if let Some(Detail::Ran { exit_code, .. }) = outcome.detail { exit_code } else { None };
    let label = crate::tools::label(call);
    let name = names::tool_name(&label.tool);
    if outcome.is_error && exit_code.is_none() {
        let not_found = format!("Tool not found: {}", clip(name, 200));
        return Err(failure(if outcome.is_unknown_tool { &not_found } else { &outcome.text }));
    }
    Ok(Raw::of(&ToolResult {
        title: &clip(if label.subject.is_empty() { name } else { &label.subject }, 200),
        output: &outcome.text,
        metadata: ToolFacts { truncated: outcome.truncated, exit_code, diff: diff_of(outcome) },
    }))
}

impl Protocol for Ipc {
    fn name(&self) -> &'static str {
        if self.voice.subscribers.is_some() { "web" } else { "ipc" }
    }

    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        let unreadable = |cause| Err(Error::new(PARSE_ERROR, format!("Parse error: {cause}")));
        match line.map(|line| (line, Node::parse(line))) {
            Ok((line, _)) if line.trim().is_empty() => {}
            Ok((_, Ok(message))) => self.receive(Ok(&message), None, commands),
            // FreeCode's own clients expect no response.
            Ok((_, Err(error))) if !self.voice.notifies => {
                self.complaints += &format!("treadle: dropped a line that is not JSON: {error}\n");
                commands.push(Command::new(0, Op::Ping));
            }
            Ok((_, Err(error))) => self.receive(unreadable(error.to_string()), None, commands),
            Err(bad) => self.receive(unreadable(bad.to_string()), None, commands),
        }
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        self.input_has_ended = true;
        let leave =
            |it: &Session| Command::overlapping(0, Some(it.id.clone()), InternalOp::Leave.into());
        commands.extend(self.sessions.iter().map(leave).chain([Command::new(0, Op::Ping)]));
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        out.stderr += &std::mem::take(&mut self.complaints);
        if let Some(pending) = self.awaiting.take(tag) {
            self.settle(pending, result, out);
        }
        self.stop_if_done(out);
    }

    fn event(&mut self, event: &Event, out: &mut Output) {
        self.translate_event(event, out);
        self.stop_if_done(out);
    }

    fn overhear(&mut self, opened: &Opened) {
        self.enter(opened, false, &mut Vec::new());
    }
}

#[test]
fn schema_is_current() {
    use serde_json::json;
    super::schemas::check("freecode/schema.json", |types| {
        let mut methods = serde_json::Map::from_iter(methods::schemas(types));
        methods.extend(jobs::schemas(types));
        let gap = json!({"properties": {"type": {"const": "stream_gap"}}, "required": ["type", "from", "to"]});
        let events = [types.sent::<Out>(), types.sent::<types::Added>(), gap];
        let event = json!({"anyOf": events, "properties": {"sessionId": {"type": "string"}, "jsonrpc": false}});
        let response = json!({
            "properties": {"jsonrpc": {"const": "2.0"}, "error": types.sent::<Error>()},
            "required": ["jsonrpc", "id"],
            "oneOf": [{"required": ["result"]}, {"required": ["error"]}],
        });
        let notification =
            json!({"properties": {"params": event}, "required": ["jsonrpc", "method", "params"]});
        let batch = json!({"type": "array", "items": response});
        json!({
            "title": "treadle ipc",
            "x-methods": methods,
            "properties": {"output": {"anyOf": [{"type": "object", "anyOf": [event, response, notification]}, batch]}},
        })
    });
}
