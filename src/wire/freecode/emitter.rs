//! How events are worded, and where they go: to standard output, or to subscribers over HTTP.

use super::names;
use super::on_reply::OwnAnswer;
use super::types::*;
use crate::api::{
    AgentRun, AgentState, Decision, Plan, Request, RequestKind, Resolution, ServerState,
    ServerStatus, SessionId, Waiting,
};
use crate::base::json::{self, Raw};
use crate::config::keys::name_of;
use crate::message::Call;
use crate::wire::Output;
use crate::wire::jsonrpc::{notify, tag_of};

/// Takes events in place of standard output, and numbers them. It must never wait.
pub trait Subscribers: Send {
    fn publish(&self, session: Option<SessionId>, event: &[u8]);
    fn last(&self) -> u64;
}

pub struct EventSink {
    pub notifies: bool,
    pub subscribers: Option<Box<dyn Subscribers>>,
}

/// Hands on each event of one session, with whether Treadle has added it to the protocol.
pub struct Emitter<'a>(pub &'a mut dyn FnMut(Vec<u8>, bool));

impl Emitter<'_> {
    pub fn say(&mut self, event: Out) {
        (self.0)(json::to_string(&event).into(), false);
    }

    pub fn add(&mut self, event: Added) {
        (self.0)(json::to_string(&event).into(), true);
    }

    pub fn queue(&mut self, waiting: &[Waiting]) {
        let messages =
            waiting.iter().map(|it| QueuedMessage { id: it.ticket.to_string(), content: &it.text });
        self.add(Added::QueueChanged { messages: messages.collect() });
    }

    pub fn plan(&mut self, Plan { id, title, markdown, status }: &Plan) {
        self.add(Added::Plan { id, title, content: markdown, status: json::word(status) });
    }

    pub fn start_call(&mut self, call: &Call) {
        let ToolUse { name, args } = &names::shown(call);
        self.say(Out::ToolStart { tool_call_id: &call.id, tool_name: name, args });
    }

    pub fn ask(&mut self, request: &Request) {
        let request_id = request.number.to_string();
        match &request.want {
            RequestKind::Approval(approval) => {
                let ToolUse { name, args } = &names::shown(&request.call);
                self.say(Out::PermissionAsked {
                    request_id,
                    tool_name: name,
                    args,
                    description: &approval.subject,
                    reason: &approval.reason,
                    suggested_rule: names::suggested_rule(approval),
                    diff: approval.diff.as_deref(),
                    subagent_id: request.agent.as_deref(),
                });
            }
            RequestKind::Answers(questions) => {
                let questions = questions.iter().map(|it| Question {
                    question: &it.text,
                    header: &it.header,
                    options: it
                        .options
                        .iter()
                        .map(|(label, description)| Choice { label, description })
                        .collect(),
                    multiple: it.multiple,
                    custom: true,
                });
                self.say(Out::QuestionAsked { request_id, questions: questions.collect() });
            }
            RequestKind::Result(_) | RequestKind::Text { .. } => {}
        }
    }

    /// `own` is this client's own answer, if it has one under way.
    pub fn settled(&mut self, request: &Request, how: &Resolution, own: Option<&OwnAnswer>) {
        let request_id = request.number.to_string();
        self.say(match (&request.want, how, own) {
            (RequestKind::Result(_), ..) => return,
            (RequestKind::Answers(_), Resolution::Answered(answers), _) => Out::QuestionAnswered {
                request_id,
                answers: answers.iter().map(|it| it.join(", ")).collect(),
            },
            (RequestKind::Answers(_), ..) => Out::QuestionRejected { request_id },
            (_, Resolution::Decided(Decision::Deny), Some(OwnAnswer::Rejected)) => {
                Out::PermissionRejected { request_id }
            }
            (_, Resolution::Decided(decision), _) => {
                let decision = match decision {
                    Decision::AllowSame | Decision::AllowTool => "allow-session",
                    other => name_of(*other, Permission::MEANINGS),
                };
                let edited_rule = match own {
                    Some(OwnAnswer::Decided { edited_rule }) => edited_rule.as_deref(),
                    _ => None,
                };
                Out::PermissionAnswered { request_id, answer: Verdict { decision, edited_rule } }
            }
            _ => Out::PermissionRejected { request_id },
        });
    }

    pub fn server(&mut self, ServerStatus { name: server, state, offers, .. }: &ServerStatus) {
        self.say(match state {
            ServerState::Connecting => return,
            ServerState::Connected => Out::ServerStarted { server, tool_count: offers.tools.len() },
            ServerState::Disabled => Out::ServerStopped { server },
            ServerState::Failed(error) => Out::ServerFailed { server, error },
        });
    }

    pub fn agent(&mut self, run: &AgentRun, parent_id: &str) {
        let subagent_id = &*run.path;
        let subagent_type = if run.read_only { "explorer" } else { "general" };
        if run.state == AgentState::Running {
            let task = &run.task;
            return self.say(Out::AgentStarted { subagent_id, subagent_type, parent_id, task });
        }
        let success = run.state == AgentState::Completed;
        let message = &run.result;
        self.say(Out::AgentCompleted { subagent_id, subagent_type, parent_id, success, message });
    }
}

pub fn stamp(event: &mut Vec<u8>, session: Option<&SessionId>) {
    if let Some(id) = session {
        json::Object::reopen(event).put_text("sessionId", id);
    }
}

impl EventSink {
    pub fn say(&self, session: Option<&SessionId>, event: &Out, out: &mut Output) {
        self.send(session, json::to_string(event).into(), out);
    }

    pub fn send(&self, session: Option<&SessionId>, mut event: Vec<u8>, out: &mut Output) {
        stamp(&mut event, session);
        match &self.subscribers {
            Some(subscribers) => subscribers.publish(session.cloned(), &event),
            None if self.notifies => {
                let event = Raw::from_bytes(event);
                notify(out, tag_of(&event), &event);
            }
            None => out.line_with(&mut |line| line.append(&mut event)),
        }
    }
}
