//! Writes JuCode's lines, and builds the events that both a turn and a command can lead to.

use super::tool_calls;
use super::types::{Agent, Goal, Hunk, McpServer, McpTool, Out, Step};
use crate::api::{
    self, AgentRun, AgentState, ContextUsage, Deferred, Plan, Profile, Request, Waiting,
};
use crate::base::{json, now_ms};
use crate::frontend::{CallTitle, Controller, LiveSession, list_commands};
use crate::message::Usage;
use crate::wire::Output;

pub struct Emitter<'a> {
    /// The session's id goes on every line once there is a session, unless the server is headless.
    session: Option<&'a str>,
    out: &'a mut Output,
}

impl<'a> Emitter<'a> {
    pub fn new(controller: &'a Controller, is_headless: bool, out: &'a mut Output) -> Self {
        let session = if is_headless { None } else { controller.session.as_ref() };
        Self { session: session.map(|session| &*session.id), out }
    }

    pub fn emit(&mut self, event: Out) {
        self.out.line_with(&mut |line| {
            // Most events are deltas, for which serde's many small writes are too slow.
            if let Out::AssistantDelta { delta } = event {
                line.extend_from_slice(br#"{"type":"assistant_delta","delta":"#);
                json::write_text(line, delta);
                line.push(b'}');
            } else {
                json::write(line, &event);
            }
            if let Some(id) = self.session {
                json::Object::reopen(line).put_text("session", id);
            }
        });
    }

    pub fn info(&mut self, message: &str) {
        self.emit(Out::Info { message });
    }

    pub fn error(&mut self, message: &str) {
        self.emit(Out::Error { message });
    }

    pub fn status(&mut self, message: &str) {
        self.emit(Out::Status { message, journal: None });
    }

    pub fn context(&mut self, ContextUsage { tokens, cost_usd, .. }: ContextUsage) {
        self.emit(Out::ContextUsage { tokens, tokenizer: "estimate", cost: cost_usd });
    }

    pub fn plan(&mut self, Plan { id, title, markdown, status }: &Plan) {
        self.emit(Out::ProposedPlan { id, title, markdown, status: &json::word(status) });
    }

    pub fn checklist(&mut self, steps: &[api::Step]) {
        let plan = steps.iter().map(|it| Step { step: &it.step, status: json::word(&it.status) });
        self.emit(Out::Plan { plan: plan.collect() });
    }

    pub fn goal(&mut self, goal: Option<&api::Goal>) {
        let goal = goal.map(|goal| Goal {
            objective: &goal.objective,
            status: json::word(&goal.status),
            token_budget: goal.token_budget,
            tokens_used: goal.tokens_used,
            time_used_seconds: goal.time_used_ms / 1000,
            created_at: goal.created_at / 1000,
            updated_at: goal.updated_at / 1000,
        });
        self.emit(Out::Goal { goal });
    }

    pub fn deferred(&mut self, action: &Deferred, session: &LiveSession) {
        self.emit(Out::ActionDeferred {
            id: &action.id,
            session_id: &session.id,
            cwd: &session.profile.settings.project.to_string_lossy(),
            call_id: &action.call.id,
            name: tool_calls::name(&CallTitle::of(&action.call)),
            arguments: &action.call.arguments,
            summary: &action.subject,
            subagent_id: action.agent.as_deref(),
            digest: &action.digest,
            created_at: action.created_at,
        });
    }

    pub fn agents(&mut self, runs: &[AgentRun]) {
        let agents = runs.iter().map(|run| Agent {
            id: &run.path,
            label: run.name(),
            model: &run.model,
            effort: run.effort.as_deref().unwrap_or_default(),
            state: json::word(&run.state),
            started_at: run.started_at,
            duration_ms: match run.state {
                AgentState::Running => now_ms().saturating_sub(run.started_at),
                _ => run.duration_ms,
            },
            tokens: run.tokens,
            tool_calls: run.calls,
            prompt: &run.task,
            result: (run.state == AgentState::Completed).then_some(&run.result),
            error: (run.state == AgentState::Errored).then_some(&run.result),
            r#type: "subagent",
            tool_use_id: &run.call,
            activity: &run.activity,
        });
        self.emit(Out::AgentRuns { workflows: &[], agents: agents.collect() });
    }

    pub fn lifecycle(&mut self, run: &AgentRun, message: &str) {
        self.emit(Out::SubagentLifecycle {
            path: &run.path,
            status: &json::word(&run.state),
            message,
            label: run.name(),
            model: &run.model,
            tool_use_id: &run.call,
        });
    }

    pub fn queue(&mut self, waiting: &[Waiting]) {
        self.emit(Out::PendingMessages { messages: waiting.iter().map(|it| &*it.text).collect() });
    }

    pub fn usage(&mut self, usage: Usage) {
        if usage.total().is_some() {
            self.emit(Out::Usage {
                input_tokens: usage.input.unwrap_or(0),
                cached_input_tokens: usage.cache_read.unwrap_or(0),
                output_tokens: usage.output.unwrap_or(0),
                reasoning_tokens: usage.reasoning.unwrap_or(0),
            });
        }
    }

    pub fn approval(&mut self, call_id: &str, request: &Request) {
        let Some(approval) = request.approval() else { return };
        let hunks = approval.hunks.iter().map(|hunk| Hunk {
            id: &hunk.id,
            file: &hunk.file,
            header: &hunk.header,
            lines: hunk.body.split_terminator('\n').collect(),
        });
        self.emit(Out::ApprovalRequest {
            call_id,
            name: tool_calls::name(&CallTitle::of(&request.call)),
            summary: &approval.subject,
            reason: &approval.reason,
            subagent_id: request.agent.as_deref(),
            hunks: (!approval.hunks.is_empty()).then(|| hunks.collect()),
        });
    }

    pub fn commands(&mut self, profile: &Profile) {
        self.emit(Out::CommandList { commands: &list_commands(profile) });
    }

    pub fn servers(&mut self, profile: &Profile) {
        let statuses = profile.servers.statuses();
        let servers = statuses.iter().map(|server| {
            let tools = server.offers.tools.iter();
            let tools = tools.map(|(name, tool)| McpTool { name, description: &tool.description });
            McpServer {
                name: &server.name,
                transport: server.transport.name(),
                state: server.state.name(),
                tools: tools.collect(),
                error: server.state.error(),
            }
        });
        self.emit(Out::McpServers { servers: servers.collect() });
    }
}
