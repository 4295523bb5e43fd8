//! MendCode's app-server: many threads side by side, over JSON-RPC. Requests overlap, except that
//! those for one thread keep their order. See `docs/app-server.md`.

mod items;
mod live;
mod methods;
mod stored;
mod turn;
mod types;

use super::jsonrpc::{self, Error, Incoming, no_id};
use super::transport::lines::BadLine;
use super::{Awaiting, Output, Protocol};
use crate::api::{
    Answer, ClientCapabilities, Command, CommandError, ErrorDetail, ErrorKind, Event, InternalOp,
    Kind, Op, Open, Opened, SessionId,
};
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use crate::config::Mode;
use crate::policy::secrets::Secrets;
use live::Live;
use types::{Notification, ThreadPage, Turn, TurnAccepted};

pub const SCHEMA: &str = include_str!("schema.json");

const NOT_INITIALIZED: i32 = -32002;
const ALREADY_INITIALIZED: i32 = -32003;
const UNKNOWN_THREAD: i32 = -32004;
const REFUSED: i32 = -32010;
const MAX_MESSAGE_BYTES: usize = 2000;

pub struct AppServer {
    /// What every thread is opened from.
    template: Open,
    secrets: Secrets,
    is_initialized: bool,
    /// All that are open, whoever opened them.
    threads: Vec<Live>,
    awaiting: Awaiting<Pending>,
    /// Why a thread could not be opened, for the requests that were sent on behind that attempt.
    unopened: Option<(SessionId, CommandError)>,
    input_has_ended: bool,
}

/// What a request asks of the engine.
struct Ask {
    thread: Option<SessionId>,
    op: Op,
    then: Then,
}

struct Pending {
    /// Of the request, if it is the host's.
    id: Option<Raw>,
    thread: Option<SessionId>,
    then: Then,
}

/// What to do when the engine has answered.
enum Then {
    Say(Result<Raw, Error>),
    /// Responds with what a job has made, or with nothing.
    Relay,
    /// For the sake of the request behind it.
    Attach,
    Show {
        sets_policy: bool,
    },
    ShowFork,
    /// An open thread has its new policy, and is now to be shown.
    Rejoin,
    Archived,
    Sent,
    Interrupted {
        was_named: bool,
    },
}

impl Ask {
    fn new(op: impl Into<Op>, then: Then) -> Self {
        Self { thread: None, op: op.into(), then }
    }
}

fn with_code(error: Error, code: &str) -> Error {
    error.with(Raw::object(|data| _ = data.put("code", code)))
}

fn backend(code: &str, message: String) -> Error {
    with_code(Error::new(REFUSED, message), code)
}

fn unknown_thread(id: &str) -> Error {
    let message = format!("unknown thread {id}; thread/list shows those that there are");
    with_code(Error::new(UNKNOWN_THREAD, message), "unknown_session")
}

fn refused(
    CommandError { reason, message, detail }: &CommandError,
    thread: &str,
    then: &Then,
) -> Error {
    let message = message.clone();
    match (reason, then) {
        (ErrorKind::UnknownSession, _) => unknown_thread(thread),
        (ErrorKind::Idle, Then::Interrupted { was_named: true }) => methods::not_that_turn(),
        (ErrorKind::Invalid | ErrorKind::Idle, _) => message.into(),
        (ErrorKind::Busy, _) => backend("busy", message),
        _ if *detail == Some(ErrorDetail::SessionInUse) => backend("busy", message),
        _ if *detail == Some(ErrorDetail::Internal) => Error::new(jsonrpc::INTERNAL_ERROR, message),
        (_, Then::Sent) => backend("invalid_command", message),
        _ => backend("internal", message),
    }
}

impl AppServer {
    pub fn new(mut template: Open) -> Self {
        (template.default_mode, template.answers) = (Mode::Manual, true);
        template.capabilities = ClientCapabilities {
            questions: true,
            plans: true,
            keeps_approvals: true,
            restores: true,
            ..ClientCapabilities::default()
        };
        Self {
            secrets: Secrets::of(&template.settings),
            template,
            is_initialized: false,
            threads: Vec::new(),
            awaiting: Awaiting::new(),
            unopened: None,
            input_has_ended: false,
        }
    }

    fn thread(&mut self, id: &str) -> Option<&mut Live> {
        self.threads.iter_mut().find(|thread| *thread.id == *id)
    }

    fn pending_on(&self, id: &str) -> impl Iterator<Item = &Then> {
        let all = self.awaiting.iter().map(|(_, pending)| pending);
        all.filter(move |it| it.thread.as_deref() == Some(id)).map(|it| &it.then)
    }

    /// It is open or being opened. The engine holds back commands until it is.
    fn has(&self, id: &str) -> bool {
        self.threads.iter().any(|thread| *thread.id == *id)
            || self.pending_on(id).any(|then| matches!(then, Then::Attach | Then::Show { .. }))
    }

    fn submit(&mut self, id: Option<Raw>, ask: Ask, commands: &mut Vec<Command>) {
        let Ask { thread, op, then } = ask;
        if let (Some(meant), Op::Send(_) | Op::More(InternalOp::InterruptTurn(_))) = (&thread, &op)
            && !self.thread(meant).is_some_and(|it| it.is_attached)
        {
            let op = if self.has(meant) { Op::Ping } else { self.saved(meant).into() };
            self.submit(None, Ask { thread: thread.clone(), op, then: Then::Attach }, commands);
        }
        let tag = self.awaiting.tag(Pending { id, thread: thread.clone(), then });
        commands.push(Command::overlapping(tag, thread, op));
    }

    /// With the id to respond under. A notification asks nothing.
    fn read(&mut self, line: Result<&str, BadLine>) -> Option<(Option<Raw>, Result<Ask, Error>)> {
        let failed = |id, code, message| Some((Some(id), Err(Error::new(code, message))));
        let message = match line.map(Node::parse) {
            _ if line.is_ok_and(|line| line.trim().is_empty()) => return None,
            Ok(Ok(message)) => message,
            Ok(Err(_)) | Err(BadLine::NotUtf8) => {
                return failed(no_id(), jsonrpc::PARSE_ERROR, "parse error".into());
            }
            Err(why) => {
                return failed(
                    no_id(),
                    jsonrpc::INVALID_REQUEST,
                    format!("invalid request: {why}"),
                );
            }
        };
        match jsonrpc::classify(&message) {
            Err(id) => failed(id, jsonrpc::INVALID_REQUEST, "invalid request".into()),
            Ok(Incoming::Notification { .. }) => None,
            Ok(Incoming::Response { id, result }) => {
                Some((None, Ok(Ask::new(self.reply(id, result)?, Then::Relay))))
            }
            Ok(Incoming::Request { id, method, .. })
                if !self.is_initialized && method != "initialize" =>
            {
                failed(id, NOT_INITIALIZED, "send initialize first".into())
            }
            Ok(Incoming::Request { id, method, params }) => {
                let params = if let Node::Map(_) = params { params } else { &Node::Null };
                Some((Some(id), self.translate(method, params)))
            }
        }
    }

    fn respond(&self, id: Option<&Raw>, mut result: Result<Raw, Error>, out: &mut Output) {
        if let Err(Error { message, .. }) = &mut result {
            // Before it is cut, which could leave half a secret.
            self.secrets.mask(message);
            *message = clip(message, MAX_MESSAGE_BYTES).into();
        }
        if let Some(id) = id {
            out.respond(id, result);
        }
    }

    fn enter(&mut self, opened: &Opened, by_host: bool) -> usize {
        let known = self.threads.iter().position(|thread| thread.id == opened.id);
        let at = known.unwrap_or(self.threads.len());
        self.threads.extend(known.is_none().then(|| Live::new(opened)));
        self.threads[at].is_own = by_host && (known.is_none() || self.threads[at].is_own);
        at
    }

    /// The host has opened a thread. With a request's id, it is shown.
    fn admit(&mut self, id: Option<&Raw>, opened: &Opened, then: &Then, out: &mut Output) {
        opened.profile.notices.iter().for_each(|notice| out.warn(notice));
        let at = self.enter(opened, true);
        let live = &mut self.threads[at];
        let was_attached = std::mem::replace(&mut live.is_attached, true);
        if let Some(id) = id {
            let open = live.presence();
            let listing = if opened.saved { &opened.listing } else { &open.listing };
            let thread = stored::thread(listing, Some(&open));
            let page = ThreadPage { thread, turns: None, older: None, newer: None };
            out.respond(id, Ok(Raw::of(&page)));
            live.say(&Notification::ThreadStarted { thread: &page.thread }, out);
        }
        if let Then::Show { sets_policy: true } = then {
            live.say_policy(out);
        }
        if !was_attached {
            live.ask_again(out);
        }
    }

    fn settle(&mut self, pending: Pending, result: Result<Answer, CommandError>, out: &mut Output) {
        let Pending { id, thread, then } = pending;
        let (name, nothing) = (thread.clone().unwrap_or_default(), jsonrpc::nothing());
        let result = match (then, result) {
            (Then::Say(result), _) => result,
            (then, Err(refusal)) => {
                let is_unknown = refusal.reason == ErrorKind::UnknownSession;
                let cause = self.unopened.as_ref().filter(|(of, _)| is_unknown && *of == name);
                let error = refused(cause.map_or(&refusal, |(_, cause)| cause), &name, &then);
                if let Then::Attach | Then::Show { .. } = then {
                    self.unopened = Some((name.clone(), refusal));
                }
                Err(error)
            }
            (then, Ok(Answer::Opened(opened))) => {
                return self.admit(id.as_ref(), &opened, &then, out);
            }
            (Then::Rejoin, _) => {
                let sets_policy = !self.thread(&name).is_some_and(|it| it.is_attached);
                let (op, then) = (self.saved(&name).into(), Then::Show { sets_policy });
                return self.submit(id, Ask { thread, op, then }, &mut out.commands);
            }
            // No method closes a thread, so this is what frees its journal and its processes.
            (Then::Archived, _)
                if self.pending_on(&name).next().is_none()
                    && self.thread(&name).is_some_and(|it| it.is_own && it.turn.is_none()) =>
            {
                let ask = Ask { thread, op: Op::Close, then: Then::Say(Ok(nothing)) };
                return self.submit(id, ask, &mut out.commands);
            }
            (_, Ok(Answer::Bytes(made))) => Ok(Raw::from_bytes(made)),
            (then, Ok(answer)) => Ok(self
                .thread(&name)
                .and_then(|it| taken(it, &then, &answer, out))
                .unwrap_or(nothing)),
        };
        self.unopened
            .take_if(|(of, _)| self.awaiting.iter().all(|it| it.1.thread.as_ref() != Some(of)));
        self.respond(id.as_ref(), result, out);
    }
}

/// What an answer means for an open thread, and the result if it has one.
fn taken(thread: &mut Live, then: &Then, answer: &Answer, out: &mut Output) -> Option<Raw> {
    match (then, answer) {
        (Then::Sent, &Answer::Sent { ticket, queued }) => {
            let turn = (!queued).then(|| Turn::new(thread.turn_id.clone(), "inProgress"));
            let queue_id = thread.numbered("que", ticket);
            return Some(Raw::of(&TurnAccepted { queue_id, queued, turn }));
        }
        (Then::Interrupted { .. }, _) => thread.turn.as_mut()?.is_cancelling = true,
        (Then::Attach, _) if !thread.is_attached => {
            thread.is_attached = true;
            thread.ask_again(out);
        }
        _ => {}
    }
    None
}

impl Protocol for AppServer {
    fn name(&self) -> &'static str {
        "app-server"
    }

    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        if let Some((id, ask)) = self.read(line) {
            let ask = ask.unwrap_or_else(|error| Ask::new(Op::Ping, Then::Say(Err(error))));
            self.submit(id, ask, commands);
        }
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        self.input_has_ended = true;
        self.submit(None, Ask::new(Op::Ping, Then::Relay), commands);
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        let Some(pending) = self.awaiting.take(tag) else { return };
        self.settle(pending, result, out);
        // Every request that came before the end of the input has its response.
        if self.input_has_ended && self.awaiting.iter().next().is_none() {
            out.commands.push(Command::new(0, Op::Shutdown));
        }
    }

    fn event(&mut self, Event { session, kind }: &Event, out: &mut Output) {
        match (kind, self.thread(session.as_deref().unwrap_or_default())) {
            (Kind::Notice(text), _) => out.warn(text),
            (Kind::Closed | Kind::Stopped(_), _) => {
                let is_meant = |it: &mut Live| session.as_ref().is_none_or(|id| *id == it.id);
                self.threads.extract_if(.., is_meant).for_each(|it| it.close(out));
            }
            (_, Some(thread)) => thread.take(kind, out),
            (_, None) => {}
        }
    }

    fn overhear(&mut self, opened: &Opened) {
        self.enter(opened, false);
    }
}

#[test]
fn schema_is_current() {
    use serde_json::{Value, json};
    let object = |properties: Value| {
        let required: Vec<_> = properties.as_object().unwrap().keys().cloned().collect();
        json!({"type": "object", "properties": properties, "required": required})
    };
    super::schemas::check("mendcode/schema.json", |types| {
        let (text, asked) = (json!({"type": "string"}), types.sent::<types::ApprovalRequest>());
        let (questions, decided) =
            (types.sent::<types::InputRequest>(), types.taken::<methods::ApprovalAnswer>());
        let each = object(json!({"answers": {"type": "array", "items": text}}));
        let answers = object(json!({"answers": {"type": "object", "additionalProperties": each}}));
        let mut requests = json!({live::QUESTIONS: {"params": questions, "result": answers}});
        for method in live::APPROVALS {
            requests[method] = json!({"params": asked, "result": decided});
        }
        let of_thread = object(json!({"params": object(json!({"threadId": text}))}));
        let notification = json!({"allOf": [types.sent::<Notification>(), of_thread]});
        let mut output = object(json!({"jsonrpc": {"const": "2.0"}}));
        output["oneOf"] = json!([
            object(json!({"id": true, "result": {"type": "object"}})),
            object(json!({"id": true, "error": types.sent::<Error>()})),
            object(json!({"id": text, "method": {"enum": live::APPROVALS}, "params": asked})),
            object(json!({"id": text, "method": {"const": live::QUESTIONS}, "params": questions})),
            notification,
        ]);
        json!({
            "title": types::PROTOCOL,
            "methods": serde_json::Map::from_iter(methods::schemas(types)),
            "serverRequests": requests,
            "notification": notification,
            "output": output,
        })
    });
}
