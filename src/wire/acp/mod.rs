//! The Agent Client Protocol, version 1: many sessions, for an editor. Every request gets one
//! response, and a prompt's comes after the last update of its turn. See `docs/acp.md`.

mod approvals;
mod content;
mod methods;
mod options;
mod replies;
mod session;
mod stored;
mod tool_calls;
mod turn;

use super::jsonrpc::{
    Answered, Dialect, Endpoint, EngineRequest, Error, Incoming, Received, Translated, Unreadable,
};
use super::{Output, Protocol};
use crate::api::{Answer, ClientCapabilities, Command, CommandError, Event, Kind, Open};
use crate::base::json::Node;
use crate::base::text::clip;
use crate::config::Mode;
use replies::OnReply;
use session::{Asked, Session};

pub struct Acp {
    /// Every session starts from this.
    base: Open,
    shows_notices: bool,
    sessions: Vec<Session>,
    incoming: Incoming<OnReply>,
    /// A provider has been asked for its models.
    has_listed: bool,
}

impl Acp {
    pub fn new(mut base: Open) -> Self {
        base.answers = true;
        base.default_mode = Mode::Manual;
        base.capabilities = ClientCapabilities {
            plans: true,
            restores: true,
            resets_mode: true,
            ..base.capabilities
        };
        Self {
            base,
            shows_notices: false,
            sessions: Vec::new(),
            incoming: Incoming::new(),
            has_listed: false,
        }
    }

    fn session(&mut self, id: &str) -> Result<&mut Session, Error> {
        self.sessions.iter_mut().find(|it| *it.live.id == *id).ok_or_else(|| replies::unknown(id))
    }

    /// A session that is on its way in is answered first, so that piped requests work.
    fn leave_if_due(&mut self, commands: &mut Vec<Command>) {
        let is_opening = self.incoming.iter().any(|(_, it)| it.is_opening());
        self.incoming.stop_if(!is_opening, commands);
    }
}

impl Endpoint for Acp {
    type OnReply = OnReply;

    const DIALECT: Dialect = Dialect {
        invalid_request: "a message must be one object with a method, or a response",
        unknown_method: |method| format!("there is no method `{}`", clip(method, 80)),
        ..Dialect::PLAIN
    };

    fn incoming(&mut self) -> &mut Incoming<OnReply> {
        &mut self.incoming
    }

    fn request(&mut self, request: Received) -> Translated<OnReply> {
        methods::request(self, request)
    }

    fn settle(&mut self, call: Answered<OnReply>, out: &mut Output) -> Translated<OnReply> {
        replies::settle(self, call, out)
    }

    fn notification(&mut self, method: &str, params: &Node, commands: &mut Vec<Command>) {
        methods::notification(self, method, params, commands);
    }

    fn response(&mut self, id: &Node, result: Result<&Node, &Node>, commands: &mut Vec<Command>) {
        for session in &mut self.sessions {
            match (session.outgoing.close(id), session.prompts.first()) {
                (Some(Asked::Call(request)), _) => {
                    return commands.push(session.command(approvals::call_reply(&request, result)));
                }
                // An approved plan goes on as the prompt that proposed it.
                (Some(Asked::Plan(plan)), Some(prompt)) => {
                    let op = approvals::plan_verdict(&plan, result, prompt.cancelled);
                    let request =
                        EngineRequest::new(op, OnReply::Prompt(prompt.responder.id.clone()));
                    return self.incoming.submit(request.on(&session.live.id).ordered(), commands);
                }
                _ => {}
            }
        }
    }

    fn unreadable(&mut self, cause: Unreadable, commands: &mut Vec<Command>) -> Option<Error> {
        let error = cause.into();
        for session in &self.sessions {
            approvals::give_up_on_files(session, &error, commands);
        }
        Some(error)
    }
}

impl Protocol for Acp {
    fn name(&self) -> &'static str {
        "acp"
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        self.incoming.has_ended = true;
        self.leave_if_due(commands);
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        self.receive_answer(tag, result, out);
        self.leave_if_due(&mut out.commands);
    }

    fn event(&mut self, Event { session, kind }: &Event, out: &mut Output) {
        let is_meant = |it: &Session| session.as_ref().is_none_or(|id| *id == it.live.id);
        if let Kind::Closed | Kind::Stopped(_) = kind {
            for closed in self.sessions.extract_if(.., |it| is_meant(it)) {
                closed.close(out);
            }
        } else if let Some(session) = self.sessions.iter_mut().find(|it| is_meant(it)) {
            turn::event(session, kind, out);
        } else if let Kind::Notice(text) = kind {
            out.warn(text);
        }
    }
}
