//! FreeCode's IPC, which is what `treadle ipc` and `treadle web` speak. See `docs/ipc.md`.

mod documents;
mod emitter;
mod methods;
mod names;
mod notes;
mod on_reply;
mod queries;
mod rendering;
mod replies;
mod results;
mod session;
mod stored;
mod types;
#[cfg(feature = "web")]
pub mod web;

use super::jsonrpc::{
    Answered, Dialect, Endpoint, EngineRequest, Error, Incoming, PARSE_ERROR, Received, Responder,
    Translated, Unreadable,
};
use super::{Output, Protocol};
use crate::api::{
    Answer, ClientCapabilities, Command, CommandError, Event, InternalOp, Kind, Op, Open,
    OpenSession, Opened, QueryContext, QueryKind, SessionId, Source,
};
use crate::base::json::Raw;
use crate::base::text::clip;
use crate::config::Mode;
use emitter::{Emitter, EventSink, stamp};
use on_reply::OnReply;
use session::Session;
use std::time::Duration;
use types::{Current, Live, mode_name};

pub const SCHEMA: &str = include_str!("schema.json");

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub struct Ipc {
    /// Every session is opened from this.
    template: Open,
    sink: EventSink,
    /// These are all the open sessions, whoever opened them.
    sessions: Vec<Session>,
    side: SideSession,
    /// Archiving has closed these sessions, which were in these modes. They open again when used.
    archived: Vec<(SessionId, Mode)>,
    /// The model that a client has made the default.
    current: Option<Current>,
    /// How often the config has changed.
    revision: u64,
    /// The session that `session.switch` named last.
    marked: Option<SessionId>,
    incoming: Incoming<OnReply>,
    /// Each running turn that this client started, by its ticket, with the call that waits for it.
    waiters: Vec<(u64, Responder)>,
    /// Warnings wait here for the next answer, since only an answer can write.
    complaints: String,
}

/// The session for what FreeCode does without one. It is saved only once a tool is called in it.
enum SideSession {
    /// The session is being opened if any call waits for it.
    Wanted(Vec<EngineRequest<OnReply>>),
    Open(SessionId),
}

impl Ipc {
    /// With `notifies`, events are JSON-RPC notifications.
    pub fn new(mut template: Open, notifies: bool) -> Self {
        template.default_mode = Mode::Manual;
        template.answers = true;
        template.capabilities = ClientCapabilities {
            questions: true,
            restores: true,
            resets_mode: true,
            timeout: Some(REQUEST_TIMEOUT),
            ..ClientCapabilities::default()
        };
        Self {
            template,
            sink: EventSink { notifies, subscribers: None },
            sessions: Vec::new(),
            side: SideSession::Wanted(Vec::new()),
            archived: Vec::new(),
            current: None,
            revision: 0,
            marked: None,
            incoming: Incoming::new(),
            waiters: Vec::new(),
            complaints: String::new(),
        }
    }

    fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.iter().find(|session| *session.live.id == *id)
    }

    fn session_mut(&mut self, id: &str) -> Option<&mut Session> {
        self.sessions.iter_mut().find(|session| *session.live.id == *id)
    }

    fn changes(&self) -> Vec<(&'static str, String)> {
        Vec::from_iter(self.current.as_ref().map(|model| ("model", model.qualified())))
    }

    /// Opens a session with the settings as the files have them now.
    fn fresh(&self) -> Open {
        let project = Some(self.template.settings.project.clone());
        Open { project, changes: self.changes(), ..self.template.clone() }
    }

    /// Makes a query that reads the settings as the files have them then.
    fn query(
        &self,
        project: Option<&str>,
        kind: QueryKind,
        on_reply: OnReply,
    ) -> EngineRequest<OnReply> {
        let shown = self.sessions.iter().filter(|session| !session.is_side);
        let open = shown.map(|it| OpenSession { info: it.info.clone(), is_running: it.is_busy });
        let context = QueryContext {
            settings: self.template.settings.clone(),
            reload: Some(self.changes()),
            project: project.filter(|path| !path.is_empty()).map(Into::into),
            open: open.collect(),
            finds_deleted: true,
        };
        EngineRequest::new(InternalOp::Query(context.query(kind)), on_reply)
    }

    fn enter(&mut self, opened: &Opened, is_own: bool, commands: &mut Vec<Command>) {
        if self.session(&opened.id).is_none() {
            let is_side = matches!(&self.side, SideSession::Open(id) if *id == opened.id);
            let mut session = Session::new(opened, is_own, is_side, self.revision);
            session.is_terminal = self.sink.subscribers.is_none();
            self.sessions.push(session);
        }
        self.archived.retain(|(id, _)| *id != opened.id);
        if self.incoming.has_ended {
            commands.push(leave(&opened.id));
        }
    }

    fn translate_event(&mut self, id: &SessionId, kind: &Kind, out: &mut Output) {
        let Some(at) = self.sessions.iter().position(|it| it.live.id == *id) else { return };
        let session = &mut self.sessions[at];
        let topic = if session.is_side { None } else { Some(id) };
        let mut emitter = Emitter(&mut |event, is_added| {
            if !is_added || self.sink.subscribers.is_some() {
                self.sink.send(topic, event, out);
            }
        });
        match kind {
            Kind::TurnEnded(summary) => {
                let waiter = self.waiters.iter().position(|it| Some(it.0) == session.live.running);
                let result = session.end_turn(summary, &mut emitter);
                if let Some(at) = waiter {
                    self.waiters.remove(at).1.respond(result.map_err(Error::internal), out);
                }
            }
            Kind::Settled { request, how } => {
                let own = self.incoming.iter().find_map(|(_, on_reply)| match on_reply {
                    OnReply::Answered(number, own) if *number == request.number => Some(own),
                    _ => None,
                });
                emitter.settled(request, how, own);
            }
            _ => session.take(kind, &mut emitter),
        }
        session.live.apply(kind);
        if let Kind::Closed = kind {
            self.sessions.remove(at);
        }
    }

    /// Describes what the journal does not yet hold of a session.
    fn live(&self, id: &str) -> Live {
        let session = self.session(id);
        let mut events = Vec::new();
        if let Some(session) = session {
            session.recap(&mut Emitter(&mut |mut event, _| {
                stamp(&mut event, Some(&session.live.id));
                events.push(Raw::from_bytes(event));
            }));
        }
        Live {
            event_id: self.sink.subscribers.as_ref().map_or(0, |it| it.last()),
            events,
            agent_mode: session.map(|it| mode_name(it.live.mode, it.chose)),
            model: session.map(|it| it.info.model.clone()),
        }
    }

    /// The end of the input cancels nothing.
    fn stop_if_done(&mut self, out: &mut Output) {
        let is_busy = !self.waiters.is_empty() || self.sessions.iter().any(|it| it.is_busy);
        self.incoming.stop_if(self.incoming.is_empty() && !is_busy, &mut out.commands);
    }
}

fn leave(session: &SessionId) -> Command {
    Command::overlapping(0, Some(session.clone()), InternalOp::Leave.into())
}

impl Endpoint for Ipc {
    type OnReply = OnReply;

    const DIALECT: Dialect = Dialect {
        max_batch: 256,
        skips_blank_lines: true,
        needs_version: false,
        refuses_responses: true,
        runs_notifications: true,
        invalid_request: "A request is an object with a method",
        invalid_batch: Some("A batch holds 1 to 256 requests"),
        unknown_method: |method| format!("Method not found: {}", clip(method, 200)),
        invalid_params: |_, cause| cause.within("params").into(),
    };

    fn incoming(&mut self) -> &mut Incoming<OnReply> {
        &mut self.incoming
    }

    fn request(&mut self, Received { method, params, .. }: Received) -> Translated<OnReply> {
        self.dispatch(methods::find(method).or_else(|| queries::find(method)), method, params)
    }

    fn settle(&mut self, call: Answered<OnReply>, out: &mut Output) -> Translated<OnReply> {
        replies::settle(self, call, out)
    }

    fn unreadable(&mut self, cause: Unreadable, commands: &mut Vec<Command>) -> Option<Error> {
        // FreeCode's own clients expect no response.
        if matches!(cause, Unreadable::Json(_)) && !self.sink.notifies {
            self.complaints += &format!("treadle: dropped a line that is not JSON: {cause}\n");
            commands.push(Command::new(0, Op::Ping));
            return None;
        }
        Some(Error::new(PARSE_ERROR, format!("Parse error: {cause}")))
    }

    /// A call that needs a session and names none goes to the side session.
    fn submit(&mut self, mut request: EngineRequest<OnReply>, commands: &mut Vec<Command>) {
        if !matches!(request.op, Op::Open(_) | Op::Close | Op::More(InternalOp::Query(_)))
            && let Some(at) =
                self.archived.iter().position(|it| request.session.as_ref() == Some(&it.0))
        {
            let (id, default_mode) = self.archived.remove(at);
            let open = Open { source: Source::Saved(id.to_string()), default_mode, ..self.fresh() };
            self.incoming.submit(EngineRequest::new(open, OnReply::Respond).on(&id), commands);
        }
        let needs_session = matches!(
            request.op,
            Op::More(InternalOp::Call { .. } | InternalOp::View(_) | InternalOp::Configure(_))
        );
        match &mut self.side {
            _ if request.session.is_some() || !needs_session => {}
            SideSession::Open(id) => request.session = Some(id.clone()),
            SideSession::Wanted(waiting) => {
                waiting.push(request);
                if waiting.len() == 1 {
                    let mut open = self.fresh();
                    open.changes.push(("worktree", "false".into()));
                    self.incoming.submit(EngineRequest::new(open, OnReply::SideOpened), commands);
                }
                return;
            }
        }
        self.incoming.submit(request, commands);
    }
}

impl Protocol for Ipc {
    fn name(&self) -> &'static str {
        if self.sink.subscribers.is_some() { "web" } else { "ipc" }
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        self.incoming.has_ended = true;
        commands.extend(self.sessions.iter().map(|session| leave(&session.live.id)));
        commands.push(Command::new(0, Op::Ping));
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        out.stderr += &std::mem::take(&mut self.complaints);
        self.receive_answer(tag, result, out);
        self.stop_if_done(out);
    }

    fn event(&mut self, Event { session, kind }: &Event, out: &mut Output) {
        if let Some(id) = session {
            self.translate_event(id, kind, out);
        }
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
        methods.extend(queries::schemas(types));
        let gap = json!({"properties": {"type": {"const": "stream_gap"}}, "required": ["type", "from", "to"]});
        let events = [types.sent::<types::Out>(), types.sent::<types::Added>(), gap];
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
