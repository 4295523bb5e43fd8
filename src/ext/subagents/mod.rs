//! A subagent is a turn on a thread of its own, with its own journal, under the session's one
//! policy and one budget. None outlives the turn that started it.

mod team;
mod tools;

use crate::agent::context::TurnContext;
use crate::agent::extension::{
    CallError, Extension, Flow, HooksResult, ParsedCall, PromptContext, TurnHooks, TurnResult,
};
use crate::agent::session::SessionHandle;
use crate::agent::toolset::{ToolGroup, Toolset};
use crate::api::{Ending, Kind};
use crate::base::text::one_line;
use crate::message::Call;
use crate::tools::optional::{CLOSE_AGENT, LIST_AGENTS, SEND_MESSAGE, SPAWN_AGENT, WAIT_AGENT};
use crate::tools::{CallSummary, label};
use crate::workspace::prompt::Prompt;
use std::sync::Arc;
pub use team::Subagents;

const MAX_DEPTH: usize = 2;
const ROLE: &str = "You are a subagent with one task. Your last message is all that the agent who sent you will \
     see.";

impl Extension for Subagents {
    fn tools(&self, _: &SessionHandle, toolset: &mut Toolset) {
        let depth = team::path_of(toolset.caller).matches('/').count();
        if toolset.caller.converses() && depth <= MAX_DEPTH && !toolset.settings.no_subagents {
            for tool in [&SPAWN_AGENT, &WAIT_AGENT, &LIST_AGENTS, &SEND_MESSAGE, &CLOSE_AGENT] {
                toolset.add(tool, ToolGroup::Agents);
            }
        }
    }

    fn prompt(&self, context: &PromptContext, prompt: &mut Prompt) {
        let models = &context.session.config.settings.subagent_models;
        if context.offers(SPAWN_AGENT.name) && !models.is_empty() {
            let lines: String =
                models.iter().map(|(id, note)| format!("\n- {id}: {note}")).collect();
            prompt
                .add("subagent models", format!("A subagent may use one of these models:{lines}"));
        }
        if context.caller.subagent().is_some() {
            prompt.add("subagent", ROLE.into());
        }
    }

    fn run_tool(&self, turn: &mut TurnContext, parsed: ParsedCall) -> Result<String, CallError> {
        let ParsedCall { call, tool, args } = parsed;
        match tool {
            "spawn_agent" => tools::spawn_agent(self, turn, call, args),
            "wait_agent" => Ok(tools::wait_agent(self, turn, args)?),
            "send_message" => tools::send_message(self, turn, args),
            "close_agent" => Ok(tools::close_agent(self, turn.agent, args)?),
            _ => Ok(tools::list(turn.agent, &|_| true)),
        }
    }

    fn turn_started(self: Arc<Self>, _: &mut TurnContext) -> HooksResult {
        Ok(Some(Box::new((*self).clone())))
    }
}

impl TurnHooks for Subagents {
    fn reply_recorded(&mut self, turn: &TurnContext) {
        let tokens = turn.summary.last_usage.total().unwrap_or(0);
        self.show_progress(turn.agent, &|run| run.tokens = run.tokens.saturating_add(tokens));
    }

    fn call_started(&mut self, turn: &TurnContext, call: &Call) {
        self.show_progress(turn.agent, &|run| {
            let CallSummary { tool, subject } = label(call);
            run.calls += 1;
            run.activity = one_line(&format!("{tool} {subject}"), 80);
        });
    }

    /// Gives the model the answers that it has not waited for.
    fn model_finished(&mut self, turn: &mut TurnContext) -> TurnResult<Flow> {
        let paths = self.unheard(turn.agent);
        if paths.is_empty() || turn.session().shared.capabilities.dismisses_agents {
            return Ok(Flow::Finish);
        }
        turn.emit(Kind::Parked);
        self.wait(turn.agent, &paths, None);
        turn.agent.cancel.check()?;
        turn.inject_message(format!("[Your subagents report:]\n{}", self.collect(turn, &paths)))?;
        Ok(Flow::Continue)
    }

    fn loop_ended(&mut self, turn: &mut TurnContext, _: &Ending) -> TurnResult {
        self.stop(turn.agent, &|path| team::reports_to(path, turn.agent));
        Ok(())
    }
}
