//! The engine's events in Jan's terms, and the names that its open requests have on the wire.

use super::messages;
use super::types::{Image, Phase, StreamEvent, Todo, TodoList};
use crate::api::{
    Action, AgentRun, AgentState, Approval, Cause, Delta, EffectClass, Kind, Provenance, Request,
    RequestKind, Resolution,
};
use crate::base::json::{self, Node};
use crate::base::text::clip;
use crate::config::model::Api;
use crate::frontend::{CallTitle, diff_of};
use crate::message::{Call, Media};

pub const PERMISSION: &str = "perm-";
pub const HOST: &str = "host-";

type Emit<'s> = &'s mut dyn FnMut(&StreamEvent);

pub struct Events {
    /// Each open request has a number in the engine and an id on the wire.
    open: Vec<(u64, String)>,
    permissions: u64,
    host_calls: u64,
    /// This is the channel's word for a withdrawal that the client asked for.
    stopped: &'static str,
}

impl Events {
    pub fn new(stopped: &'static str) -> Self {
        Self { open: Vec::new(), permissions: 0, host_calls: 0, stopped }
    }

    /// Finds the engine's number for an open request whose id starts with `prefix`.
    pub fn number_of(&self, prefix: &str, id: &str) -> Result<u64, String> {
        let found = self.open.iter().find(|(_, open)| open == id && id.starts_with(prefix));
        found.map(|open| open.0).ok_or_else(|| {
            format!(
                "request `{}` is not pending: it was answered or withdrawn, or is no {prefix}N",
                clip(id, 80)
            )
        })
    }

    pub fn id_of(&self, request: &Request) -> &str {
        self.open.iter().find(|open| open.0 == request.number).map_or("", |open| &open.1)
    }

    /// Emits what Jan would, which may be nothing. The end of a turn is left to the channel.
    pub fn translate(&mut self, session: &str, kind: &Kind, emit: Emit) {
        match kind {
            Kind::Asked(request) => self.ask(request, emit),
            Kind::Settled { request, how } => {
                if let (RequestKind::Result(_), Resolution::Withdrawn(cause)) = (&request.want, how)
                {
                    let reason = match cause {
                        Cause::User => self.stopped,
                        Cause::ClientGone | Cause::Shutdown => "client_gone",
                        _ => "interrupted",
                    };
                    let request_id = self.id_of(request);
                    emit(&StreamEvent::ToolRequestCancelled { request_id, reason });
                }
                self.open.retain(|open| open.0 != request.number);
            }
            Kind::Agents { changed: Some(run), .. } => emit(&start_or_end(run)),
            Kind::Agent { path, kind } => {
                let name = path.rsplit('/').next().unwrap_or_default();
                of_a_turn(session, Some(path), kind, &mut |event| {
                    emit(&StreamEvent::Subagent { run_id: path, name, event })
                });
            }
            _ => of_a_turn(session, None, kind, emit),
        }
    }

    fn ask(&mut self, request: &Request, emit: Emit) {
        let (prefix, count) = match request.want {
            RequestKind::Result(_) => (HOST, &mut self.host_calls),
            _ => (PERMISSION, &mut self.permissions),
        };
        *count += 1;
        self.open.push((request.number, format!("{prefix}{count}")));
        let request_id = self.id_of(request);
        match &request.want {
            RequestKind::Approval(approval) => ask_permission(request_id, request, approval, emit),
            RequestKind::Result(tool_name) => emit(&StreamEvent::ToolRequest {
                request_id,
                tool_name,
                args: Node::parse(&request.call.arguments).unwrap_or(Node::Map(Vec::new())),
                run_id: request.agent.as_deref(),
            }),
            // The tool that asks is not offered, since Jan has no way to answer it.
            RequestKind::Answers(_) | RequestKind::Text { .. } => {}
        }
    }
}

/// Translates the events that a subagent has too.
fn of_a_turn(session: &str, run_id: Option<&str>, kind: &Kind, emit: Emit) {
    match kind {
        Kind::Step { index, cap } => emit(&StreamEvent::Step { index: *index, max: *cap }),
        Kind::Requesting { provenance: Some(of), .. } => emit(&provenance(session, run_id, of)),
        Kind::Delta(Delta::Text(text)) => emit(&StreamEvent::Token { text }),
        Kind::Delta(Delta::Reasoning(text)) => emit(&StreamEvent::Reasoning { text }),
        Kind::Delta(Delta::CallBegan { id, name }) => {
            emit(&StreamEvent::ToolCallStarted { id, name })
        }
        Kind::Delta(Delta::CallArguments { id, text }) => {
            emit(&StreamEvent::ToolCallArgsDelta { id, delta: text })
        }
        Kind::Retrying { attempt, allowed, wait, cause } => {
            emit(&StreamEvent::Retry {
                attempt: *attempt,
                max_attempts: *allowed,
                delay_ms: wait.as_millis() as u64,
                message: cause,
            });
            // Jan has no event for a retry, so its clients get a notice as well.
            emit(&StreamEvent::Notice { text: &format!("retry {attempt} of {allowed}: {cause}") });
        }
        Kind::Replied(replied) => emit(&StreamEvent::TurnUsage { usage: replied.usage.into() }),
        Kind::CallStarted(call) => {
            emit(&StreamEvent::ToolCall { id: &call.id, name: &call.name, args: arguments(call) })
        }
        Kind::CallOutput { call, text } => {
            emit(&StreamEvent::ToolOutputDelta { id: &call.id, delta: text })
        }
        Kind::CallEnded { call, outcome } => {
            emit(&StreamEvent::ToolResult {
                id: &call.id,
                content: &outcome.text,
                is_error: outcome.is_error,
                diff: diff_of(outcome),
            });
            if let Some(details) = &outcome.host_details {
                emit(&StreamEvent::ToolDetails { id: &call.id, details });
            }
        }
        Kind::Checklist(steps) => {
            let tasks =
                steps.iter().map(|it| Todo { content: &it.step, status: json::word(&it.status) });
            let phases = [Phase { name: "Plan", tasks: tasks.collect() }];
            emit(&StreamEvent::TodoUpdate { list: TodoList { phases } });
        }
        Kind::Compaction(progress) => {
            if let Some(text) = &progress.outcome() {
                emit(&StreamEvent::Notice { text });
            }
        }
        Kind::Rewritten(history) => {
            let list = messages::as_chat(history);
            let messages = Node::parse(&list).unwrap_or_default();
            emit(&StreamEvent::MessagesUpdated { messages });
        }
        Kind::Parked => emit(&StreamEvent::Parked),
        Kind::Notice(text) => emit(&StreamEvent::Notice { text }),
        _ => {}
    }
}

pub fn arguments(call: &Call) -> Node<'_> {
    Node::parse(&call.arguments).unwrap_or_default()
}

fn provenance<'a>(
    session_id: &'a str,
    run_id: Option<&'a str>,
    of: &'a Provenance,
) -> StreamEvent<'a> {
    let image = |(media, call): &'a (Media, Option<String>)| Image {
        sha256: &media.sha256,
        mime_type: &media.mime,
        bytes: media.data.len() as u64,
        tool_call_id: call.as_deref(),
    };
    StreamEvent::RequestProvenance {
        run_id,
        session_id,
        provider: &of.provider,
        model: &of.model,
        api_type: match of.api {
            Api::Chat => None,
            Api::Responses => Some("openai-responses"),
            Api::Anthropic => Some("anthropic"),
            Api::Gemini => Some("google"),
        },
        request_sha256: &of.canonical_sha256,
        body_bytes: of.canonical_bytes as u64,
        wire_sha256: &of.wire_sha256,
        tools_sha256: of.tools_sha256.as_deref(),
        images: (!of.images.is_empty()).then(|| of.images.iter().map(image).collect()),
    }
}

fn start_or_end(run: &AgentRun) -> StreamEvent<'_> {
    let run_id = run.path.as_str();
    let name = run.name();
    let error = match run.state {
        AgentState::Running => return StreamEvent::SubagentStart { run_id, name, task: &run.task },
        AgentState::Completed | AgentState::Closed => None,
        AgentState::Errored => Some(run.result.as_str()),
        AgentState::Interrupted => Some("interrupted"),
    };
    StreamEvent::SubagentEnd { run_id, name, error }
}

fn ask_permission(request_id: &str, request: &Request, approval: &Approval, emit: Emit) {
    let (capability, prompt_kind, path, command) = match &approval.action {
        Action::Read(path) => ("read", "read_escape", Some(path), None),
        Action::Write(paths) => ("write", "write", paths.first(), None),
        Action::Shell { .. } | Action::Input(_) => ("exec", "exec", None, Some(&*approval.subject)),
        Action::Other { class: EffectClass::Free, .. } => ("read", "mcp", None, None),
        Action::Other { class: EffectClass::Reads, .. } => ("net", "mcp", None, None),
        Action::Other { class: EffectClass::Edits, .. } => ("write", "mcp", None, None),
        Action::Other { .. } => ("exec", "mcp", None, None),
    };
    emit(&StreamEvent::PermissionRequest {
        request_id,
        tool_name: &CallTitle::of(&request.call).tool,
        capability,
        prompt_kind,
        offers_always: approval.can_last,
        reason: &approval.reason,
        tool_call_id: &request.call.id,
        run_id: request.agent.as_deref(),
        path: path.map(|path| path.to_string_lossy()).as_deref(),
        command,
        diff: approval.diff.as_deref(),
    });
}
