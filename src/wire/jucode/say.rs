//! Writing JuCode's events, on the writer's thread or in a view.

use super::cards;
use super::types::{Agent, Goal, Out, Step};
use crate::api::{AgentRun, AgentState, ContextUsage, Deferred, Plan};
use crate::base::{json, now_ms};
use crate::journal::views::session_state;
use crate::tools::label;
use crate::wire::Output;

pub struct Speaker<'a> {
    /// On every line but `hello`, unless it is headless.
    pub session: Option<&'a str>,
    pub out: &'a mut Output,
}

impl Speaker<'_> {
    pub fn say(&mut self, event: Out) {
        self.out.line_with(&mut |line| {
            json::write(line, &event);
            if let Some(id) = self.session {
                json::Object::reopen(line).put_text("session", id);
            }
        });
    }

    pub fn info(&mut self, message: &str) {
        self.say(Out::Info { message });
    }

    pub fn error(&mut self, message: &str) {
        self.say(Out::Error { message });
    }

    pub fn status(&mut self, message: &str) {
        self.say(Out::Status { message, journal: None });
    }

    pub fn context(&mut self, ContextUsage { tokens, cost_usd, .. }: ContextUsage) {
        self.say(Out::ContextUsage { tokens, tokenizer: "estimate", cost: cost_usd });
    }

    pub fn plan(&mut self, Plan { id, title, markdown, status }: &Plan) {
        self.say(Out::ProposedPlan { id, title, markdown, status: &json::word(status) });
    }

    pub fn checklist(&mut self, steps: &[session_state::Step]) {
        let plan = steps.iter().map(|it| Step { step: &it.step, status: json::word(&it.status) });
        self.say(Out::Plan { plan: plan.collect() });
    }

    pub fn goal(&mut self, goal: Option<&session_state::Goal>) {
        let goal = goal.map(|goal| Goal {
            objective: &goal.objective,
            status: json::word(&goal.status),
            token_budget: goal.token_budget,
            tokens_used: goal.tokens_used,
            time_used_seconds: goal.time_used_ms / 1000,
            created_at: goal.created_at / 1000,
            updated_at: goal.updated_at / 1000,
        });
        self.say(Out::Goal { goal });
    }

    pub fn deferred(&mut self, action: &Deferred, session_id: &str, cwd: &str) {
        self.say(Out::ActionDeferred {
            id: &action.id,
            session_id,
            cwd,
            call_id: &action.call.id,
            name: cards::name(&label(&action.call)),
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
            duration_ms: if run.state == AgentState::Running {
                now_ms().saturating_sub(run.started_at)
            } else {
                run.duration_ms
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
        self.say(Out::AgentRuns { workflows: &[], agents: agents.collect() });
    }

    pub fn lifecycle(&mut self, run: &AgentRun, message: &str) {
        self.say(Out::SubagentLifecycle {
            path: &run.path,
            status: &json::word(&run.state),
            message,
            label: run.name(),
            model: &run.model,
            tool_use_id: &run.call,
        });
    }
}
