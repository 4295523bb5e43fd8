//! A session's MCP servers, as the engine uses them: a turn waits for them before each request,
//! and follows changes to their tools.

use super::ask::no_model;
use super::outbox::Outbox;
use super::turn::Turn;
use crate::agent::session::ResolvedConfig;
use crate::api::{Ending, Kind, ServerState, SessionId};
use crate::base::cancel::Cancel;
use crate::config::model::Model;
use crate::ext::mcp::McpClients;
use crate::journal::record::RequestSettings;
use crate::tools::external::ExternalTool;
use crate::tools::registry::{Offer, takes_mcp};
use std::sync::Arc;

/// Its servers are not started yet.
pub(crate) fn hub(id: SessionId, outbox: Arc<Outbox>, config: &ResolvedConfig) -> Arc<McpClients> {
    let hub = McpClients::new(Arc::new(move |status, closing: &Cancel| {
        outbox.wait_for_room(closing, None);
        outbox.push(Some(&id), Kind::Server(status));
    }));
    configure(&hub, config);
    hub.into()
}

pub(crate) fn configure(
    hub: &McpClients,
    ResolvedConfig { settings, secrets, .. }: &ResolvedConfig,
) {
    hub.configure(settings, secrets, &|_| takes_mcp(settings));
}

impl Turn<'_> {
    /// Waits for the servers, and says whether the turn's tools have changed.
    pub(crate) fn await_servers(&mut self, model: Option<&Model>) -> Result<bool, Ending> {
        let hub = &self.link.shared.mcp;
        hub.settle(&self.link.cancel)?;
        for status in hub.list().statuses().into_iter().filter(|_| self.link.role.is_main()) {
            let failure =
                matches!(status.state, ServerState::Failed(_)).then(|| status.to_string());
            failure
                .into_iter()
                .chain(status.offers.warnings.clone())
                .for_each(|it| self.warn_once(it));
        }
        let address = |tool: &Arc<ExternalTool>| Arc::as_ptr(tool);
        let now = hub.tools();
        let is_same = now.iter().map(address).eq(self.mcp_tools.iter().map(address));
        if !is_same {
            (self.mcp_tools, self.tools) = (now, self.link.tools(model, &self.link.role));
        }
        Ok(!is_same)
    }

    pub(crate) fn follow_servers(&mut self) -> Result<(), Ending> {
        let model = self.model()?.clone();
        if self.await_servers(Some(&model))? {
            let setup = self.history().setup.clone().ok_or_else(no_model)?;
            let tools = self.tools.iter().map(Offer::spec).collect();
            self.record_setup(Box::new(RequestSettings { tools, ..*setup }))?;
        }
        Ok(())
    }
}
