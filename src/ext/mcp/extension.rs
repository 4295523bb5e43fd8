//! A session's MCP servers as an extension: a turn waits for them before each request, and follows
//! changes to their tools.

use super::McpClients;
use crate::agent::context::TurnContext;
use crate::agent::extension::{
    Extension, HooksResult, OpenResult, Opening, PromptContext, TurnHooks, TurnResult,
};
use crate::agent::handle::AgentHandle;
use crate::agent::session::SessionHandle;
use crate::agent::toolset::Toolset;
use crate::api::{ConfigChange, Kind, Profile, ServerStatus, SessionId};
use crate::base::cancel::{Cancel, Cancelled};
use crate::base::text::clip;
use crate::config::mcp::Edit;
use crate::message::Part;
use crate::tools::external::ExternalTool;
use crate::tools::registry::takes_set;
use crate::workspace::prompt::Prompt;
use std::sync::Arc;

pub fn open(opening: &mut Opening) -> OpenResult {
    let id = SessionId::from(opening.journal.writer.id.as_str());
    let outbox = opening.engine.outbox.clone();
    let clients = McpClients::new(Arc::new(move |status, closing: &Cancel| {
        outbox.wait_for_room(closing, None);
        outbox.push(Some(&id), Kind::Server(status));
    }));
    Ok(Some(Arc::new(Mcp(clients))))
}

struct Mcp(McpClients);

impl Extension for Mcp {
    fn configure(&self, session: &SessionHandle, change: Option<&ConfigChange>) {
        match change {
            Some(ConfigChange::Server { name, edit: Edit::Set(..) }) => self.0.close(Some(name)),
            Some(ConfigChange::Reconnect(name)) => self.0.close(name.as_deref()),
            _ => {}
        }
        let settings = &session.config.settings;
        // If the `tools` setting leaves their tools out, no server is even started.
        let is_wanted = takes_set(settings, "default") || takes_set(settings, "mcp");
        self.0.configure(settings, &|| session.gate(), &|_| is_wanted);
    }

    fn start(&self) {
        self.0.start();
    }

    fn settle(&self, cancel: &Cancel) {
        let _ = self.0.settle(cancel);
    }

    fn close(&self) -> Option<String> {
        self.0.close(None);
        None
    }

    fn describe(&self, profile: &mut Profile) {
        profile.servers = self.0.list.clone();
    }

    fn tools(&self, _: &SessionHandle, toolset: &mut Toolset) {
        toolset.external.extend(self.0.tools());
    }

    fn prompt(&self, context: &PromptContext, prompt: &mut Prompt) {
        for ServerStatus { name, offers, .. } in self.0.list.statuses() {
            if !offers.instructions.is_empty()
                && offers.tools.iter().any(|(_, tool)| context.offers(&tool.name))
            {
                let text =
                    format!("The MCP server {name} says of its tools:\n{}", offers.instructions);
                prompt.add(&format!("MCP server {name}"), text);
            }
        }
    }

    fn has_command(&self, name: &str) -> bool {
        self.0.list.may_have_prompt(name)
    }

    fn expand(
        &self,
        name: &str,
        arguments: &str,
        agent: &AgentHandle,
    ) -> Result<Vec<Part>, String> {
        let cancel = &agent.cancel;
        self.0.settle(cancel)?;
        for peer in self.0.peers() {
            if let Some(prompt) = peer.status().offers.prompts.iter().find(|it| it.command == name)
            {
                return prompt.get(&peer, arguments, cancel);
            }
        }
        Err(format!("unknown command: /{}", clip(name, 200)))
    }

    fn turn_started(self: Arc<Self>, turn: &mut TurnContext) -> HooksResult {
        // An interrupt during the wait must not lose the message, so the loop is left to notice it.
        let tools = self.await_tools(turn).unwrap_or_default();
        Ok(Some(Box::new(McpTurn { mcp: self, tools })))
    }
}

impl Mcp {
    fn await_tools(&self, turn: &mut TurnContext) -> Result<Vec<Arc<ExternalTool>>, Cancelled> {
        self.0.settle(&turn.agent.cancel)?;
        if turn.is_main() {
            for status in self.0.list.statuses() {
                if status.state.error().is_some() {
                    turn.warn_once(status.to_string());
                }
                for warning in &status.offers.warnings {
                    turn.warn_once(warning.clone());
                }
            }
        }
        Ok(self.0.tools())
    }
}

struct McpTurn {
    mcp: Arc<Mcp>,
    /// The servers had these tools when the turn's tools were chosen.
    tools: Vec<Arc<ExternalTool>>,
}

impl TurnHooks for McpTurn {
    fn before_step(&mut self, turn: &mut TurnContext) -> TurnResult {
        let tools = self.mcp.await_tools(turn)?;
        if !tools.iter().map(Arc::as_ptr).eq(self.tools.iter().map(Arc::as_ptr)) {
            self.tools = tools;
            turn.refresh_tools()?;
        }
        Ok(())
    }
}
