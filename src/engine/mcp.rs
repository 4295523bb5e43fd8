//! A session's MCP servers, as the engine uses them: a turn waits for them before each request,
//! and follows changes to their tools.

use super::ask::no_model;
use super::command::SessionId;
use super::desk::Ground;
use super::event::{Ending, Kind};
use super::outbox::Outbox;
use super::turn::Turn;
use crate::base::cancel::Cancel;
use crate::config::model::Model;
use crate::journal::record::Setup;
use crate::mcp::{Hub, State};
use crate::tools::catalog::{Offer, takes_mcp};
use crate::tools::foreign::Foreign;
use std::sync::Arc;

/// Its servers are not started yet.
pub(super) fn hub(id: SessionId, outbox: Arc<Outbox>, ground: &Ground) -> Arc<Hub> {
    let hub = Hub::new(Arc::new(move |status, closing: &Cancel| {
        outbox.wait_for_room(closing, None);
        outbox.push(Some(&id), Kind::Server(status));
    }));
    configure(&hub, ground);
    hub.into()
}

pub(super) fn configure(hub: &Hub, Ground { settings, secrets, .. }: &Ground) {
    hub.configure(settings, secrets, &|_| takes_mcp(settings));
}

impl Turn<'_> {
    /// Waits for the servers, and says whether the turn's tools have changed.
    pub(super) fn await_servers(&mut self, model: Option<&Model>) -> Result<bool, Ending> {
        let hub = &self.link.shared.mcp;
        hub.settle(&self.link.cancel)?;
        for status in hub.statuses().into_iter().filter(|_| self.link.role.is_main()) {
            let failure = matches!(status.state, State::Failed(_)).then(|| status.to_string());
            failure
                .into_iter()
                .chain(status.offers.warnings.clone())
                .for_each(|it| self.warn_once(it));
        }
        let address = |tool: &Arc<Foreign>| Arc::as_ptr(tool);
        let now = hub.tools();
        let is_same = now.iter().map(address).eq(self.mcp_tools.iter().map(address));
        if !is_same {
            (self.mcp_tools, self.tools) = (now, self.link.tools(model, &self.link.role));
        }
        Ok(!is_same)
    }

    pub(super) fn follow_servers(&mut self) -> Result<(), Ending> {
        let model = self.model()?.clone();
        if self.await_servers(Some(&model))? {
            let setup = self.history().setup.clone().ok_or_else(no_model)?;
            let tools = self.tools.iter().map(Offer::spec).collect();
            self.record_setup(Box::new(Setup { tools, ..*setup }))?;
        }
        Ok(())
    }
}
