//! MendCode's app-server: many threads side by side, over JSON-RPC. Requests overlap, except that
//! those for one thread keep their order. See `docs/app-server.md`.

mod codex;
mod items;
mod methods;
mod replies;
mod results;
mod thread;
mod turn;
mod types;

use super::jsonrpc::{
    self, Answered, Dialect, Endpoint, EngineRequest, Error, Incoming, Received, Translated,
    Unreadable,
};
use super::transport::lines::BadLine;
use super::{Output, Protocol};
use crate::api::{
    Answer, ClientCapabilities, Command, CommandError, Event, InternalOp, Kind, Op, Open, Opened,
    Redactor, SessionId, Source,
};
use crate::base::json::Node;
use crate::base::text::clip;
use crate::config::Mode;
use replies::OnReply;
use thread::LiveThread;

pub const SCHEMA: &str = include_str!("schema.json");

const NOT_INITIALIZED: i32 = -32002;
const MAX_MESSAGE_BYTES: usize = 2000;

pub struct AppServer {
    /// Every thread is opened from this.
    template: Open,
    redactor: Redactor,
    is_codex: bool,
    is_initialized: bool,
    /// These are all the open threads, whoever opened them.
    threads: Vec<LiveThread>,
    incoming: Incoming<OnReply>,
    /// Why a thread could not be opened, for the requests that were sent on behind that attempt.
    unopened: Option<(SessionId, CommandError)>,
}

impl AppServer {
    pub fn new(mut template: Open, is_codex: bool) -> Self {
        template.default_mode = Mode::Manual;
        template.answers = true;
        template.capabilities = ClientCapabilities {
            questions: !is_codex,
            plans: !is_codex,
            keeps_approvals: !is_codex,
            restores: true,
            ..ClientCapabilities::default()
        };
        Self {
            redactor: Redactor::of(&template.settings),
            template,
            is_codex,
            is_initialized: false,
            threads: Vec::new(),
            incoming: Incoming::new(),
            unopened: None,
        }
    }

    fn thread(&mut self, id: &str) -> Option<&mut LiveThread> {
        self.threads.iter_mut().find(|thread| *thread.live.id == *id)
    }

    /// Says whether the thread is open or being opened. The engine holds back commands until it is.
    fn has(&self, id: &str) -> bool {
        self.threads.iter().any(|thread| *thread.live.id == *id)
            || self.incoming.iter().any(|(thread, it)| thread == Some(id) && it.opens())
    }

    fn saved(&self, id: &str) -> Open {
        Open { source: Source::Saved(id.into()), ..self.template.clone() }
    }

    /// Notes that a thread has been opened, by the host or by another client.
    fn enter(&mut self, opened: &Opened, by_host: bool) -> &mut LiveThread {
        let at = self.threads.iter().position(|it| it.live.id == opened.id).unwrap_or_else(|| {
            self.threads.push(LiveThread::new(opened));
            self.threads.len() - 1
        });
        self.threads[at].is_own &= by_host;
        &mut self.threads[at]
    }
}

impl Endpoint for AppServer {
    type OnReply = OnReply;

    const DIALECT: Dialect = Dialect { skips_blank_lines: true, ..Dialect::PLAIN };

    fn incoming(&mut self) -> &mut Incoming<OnReply> {
        &mut self.incoming
    }

    fn request(&mut self, Received { method, params, .. }: Received) -> Translated<OnReply> {
        if !self.is_initialized && method != "initialize" {
            return Err(Error::new(NOT_INITIALIZED, "send initialize first"));
        }
        let params = if let Node::Map(_) = params { params } else { &Node::Null };
        if self.is_codex
            && let Some(request) = codex::methods::run(self, method, params)
        {
            return request;
        }
        self.dispatch(methods::find(method), method, params)
    }

    fn settle(&mut self, call: Answered<OnReply>, out: &mut Output) -> Translated<OnReply> {
        replies::settle(self, call, out)
    }

    fn response(&mut self, id: &Node, result: Result<&Node, &Node>, commands: &mut Vec<Command>) {
        for thread in &mut self.threads {
            if let Some(request) = thread.outgoing.close(id) {
                let is_narrow = self.is_codex || thread.live.mode == Mode::Auto;
                let op = methods::reply(&request, is_narrow, result.unwrap_or(&Node::Null));
                return commands.push(Command::new(0, op));
            }
        }
    }

    fn unreadable(&mut self, cause: Unreadable, _: &mut Vec<Command>) -> Option<Error> {
        Some(match cause {
            Unreadable::Line(BadLine::TooLong) => {
                Error::new(jsonrpc::INVALID_REQUEST, format!("invalid request: {cause}"))
            }
            _ => Error::new(jsonrpc::PARSE_ERROR, "parse error"),
        })
    }

    /// A message is masked before it is cut, which could leave half a secret.
    fn finish_error(&self, Error { message, .. }: &mut Error) {
        self.redactor.mask(message);
        *message = clip(message, MAX_MESSAGE_BYTES).into();
    }

    /// Starting or interrupting a turn first attaches the host to the thread.
    fn submit(&mut self, request: EngineRequest<OnReply>, commands: &mut Vec<Command>) {
        if let Op::Send(_) | Op::More(InternalOp::InterruptTurn(_)) = &request.op
            && !self.is_codex
            && let Some(id) = &request.session
            && !self.thread(id).is_some_and(|it| it.is_attached)
        {
            let op = if self.has(id) { Op::Ping } else { self.saved(id).into() };
            self.incoming.submit(EngineRequest::new(op, OnReply::Attach).on(id), commands);
        }
        self.incoming.submit(request, commands);
    }
}

impl Protocol for AppServer {
    fn name(&self) -> &'static str {
        "app-server"
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        self.incoming.has_ended = true;
        commands.push(Command::new(0, Op::Ping));
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        self.receive_answer(tag, result, out);
        self.unopened.take_if(|(thread, _)| !self.incoming.has_any_on(thread));
        // Every request that came before the end of the input has its response.
        self.incoming.stop_if(self.incoming.is_empty(), &mut out.commands);
    }

    fn event(&mut self, Event { session, kind }: &Event, out: &mut Output) {
        match (kind, self.thread(session.as_deref().unwrap_or_default())) {
            (Kind::Notice(text), _) => out.warn(text),
            (Kind::Closed | Kind::Stopped(_), _) => {
                let is_meant =
                    |it: &mut LiveThread| session.as_ref().is_none_or(|id| *id == it.live.id);
                for thread in self.threads.extract_if(.., is_meant) {
                    thread.close(out);
                }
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
        let text = json!({"type": "string"});
        let asked = types.sent::<types::ApprovalRequest>();
        let (questions, decided) =
            (types.sent::<types::InputRequest>(), types.taken::<methods::ApprovalAnswer>());
        let each = object(json!({"answers": {"type": "array", "items": text}}));
        let answers = object(json!({"answers": {"type": "object", "additionalProperties": each}}));
        let mut requests = json!({thread::QUESTIONS: {"params": questions, "result": answers}});
        for method in thread::APPROVALS {
            requests[method] = json!({"params": asked, "result": decided});
        }
        let of_thread = object(json!({"params": object(json!({"threadId": text}))}));
        let notification = json!({"allOf": [types.sent::<types::Notification>(), of_thread]});
        let mut output = object(json!({"jsonrpc": {"const": "2.0"}}));
        output["oneOf"] = json!([
            object(json!({"id": true, "result": {"type": "object"}})),
            object(json!({"id": true, "error": types.sent::<Error>()})),
            object(json!({"id": text, "method": {"enum": thread::APPROVALS}, "params": asked})),
            object(
                json!({"id": text, "method": {"const": thread::QUESTIONS}, "params": questions})
            ),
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
