//! The MCP client holds a session's servers, and what they offer. Each server has a thread of its
//! own, so only [`McpClients::settle`] and a call ever wait for one. Nothing here decides whether a
//! call may run.

mod capabilities;
mod connection;
pub mod content;
mod extension;
pub mod headers;
mod http;
mod lines;
mod pending;
pub mod prompts;
#[cfg(test)]
mod properties;
mod server;
mod stdio;

use crate::api::{ServerList, ServerStatus};
use crate::base::cancel::{Cancel, Cancelled};
use crate::base::lock;
use crate::config::Settings;
use crate::config::mcp::Server;
use crate::gate::Gate;
use crate::tools::external::ExternalTool;
pub use extension::open;
use server::McpServer;
use std::sync::{Arc, Mutex};

/// A watcher is told of each change, on the server's thread. It may wait until it is cancelled.
pub type Watcher = Arc<dyn Fn(ServerStatus, &Cancel) + Send + Sync>;

pub struct McpClients {
    peers: Mutex<Vec<Arc<McpServer>>>,
    pub list: ServerList,
    watcher: Watcher,
}

impl McpClients {
    pub fn new(watcher: Watcher) -> Self {
        Self { peers: Mutex::default(), list: ServerList::default(), watcher }
    }

    /// Keeps the servers whose entries are unchanged, and waits for the others to end. New servers
    /// wait for [`McpClients::start`]. A server that is not `wanted` counts as disabled.
    pub fn configure(
        &self,
        settings: &Settings,
        gate: &dyn Fn() -> Gate,
        wanted: &dyn Fn(&Server) -> bool,
    ) {
        let mut peers = lock(&self.peers);
        let mut old = std::mem::take(&mut *peers);
        for server in settings.mcp_servers() {
            let on = wanted(server) && server.is_enabled();
            let kept = old.extract_if(.., |peer| peer.is_for(server, on)).next();
            let new_peer = || McpServer::new(server, on, gate(), &self.watcher, &self.list);
            peers.push(kept.unwrap_or_else(new_peer));
        }
        let mut listed = lock(&self.list.0);
        *listed = peers.iter().map(|peer| peer.status()).collect();
        drop(listed);
        drop(peers);
        end(&old);
    }

    /// Starts the servers, without waiting for them.
    pub fn start(&self) {
        for peer in self.peers() {
            peer.start();
        }
    }

    /// Ends one server, or all, and waits until nothing of them runs. The next
    /// [`McpClients::configure`] makes them anew.
    pub fn close(&self, name: Option<&str>) {
        let mut peers = self.peers();
        peers.retain(|peer| name.is_none_or(|name| peer.server.is_called(name)));
        end(&peers);
    }

    /// Waits until each server has connected or failed. The servers' timeouts bound the wait.
    pub fn settle(&self, cancel: &Cancel) -> Result<(), Cancelled> {
        let peers = self.peers();
        for peer in &peers {
            peer.revive();
        }
        peers.iter().try_for_each(|peer| peer.wait(cancel))
    }

    fn peers(&self) -> Vec<Arc<McpServer>> {
        lock(&self.peers).clone()
    }

    pub fn tools(&self) -> Vec<Arc<ExternalTool>> {
        self.peers().iter().flat_map(|peer| peer.tools()).collect()
    }
}

/// Ends the servers in parallel, since each may be slow to stop.
fn end(peers: &[Arc<McpServer>]) {
    for peer in peers {
        peer.closing.cancel();
    }
    for peer in peers {
        peer.join();
    }
}
