//! The MCP client: a session's servers, and what they offer it. Each server is looked after by a
//! thread of its own, so only [`Hub::settle`] and a call ever wait for one. Nothing here decides
//! whether a call may run.

mod board;
mod connection;
pub mod content;
pub mod headers;
mod http;
mod lines;
mod offers;
mod peer;
pub mod prompts;
mod stdio;

use crate::base::cancel::{Cancel, Cancelled};
use crate::base::json::Object;
use crate::base::text::{clip, count};
use crate::base::{VERSION, lock};
use crate::config::Settings;
use crate::config::mcp::{Server, Transport};
use crate::message::Part;
use crate::policy::secrets::Secrets;
use crate::tools::foreign::Foreign;
use peer::Peer;
use prompts::Prompt;
use std::sync::{Arc, Mutex};
#[cfg(test)]
pub use {lines::Splitter, offers::safe_names};

/// The revision without a handshake.
pub const STATELESS: &str = "2026-07-28";
/// The revisions with one, newest first.
pub const HANDSHAKE: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub const META_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const META_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const BAD_VERSION: i32 = -32022;

/// Told of each change, on the server's thread. It may wait, until the [`Cancel`] ends.
pub type Watcher = Arc<dyn Fn(Status, &Cancel) + Send + Sync>;

pub struct Hub {
    peers: Mutex<Vec<Arc<Peer>>>,
    watcher: Watcher,
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Disabled,
    Connecting,
    Connected,
    /// With the cause, and the server's last words.
    Failed(String),
}

/// One server at one moment.
#[derive(Clone)]
pub struct Status {
    pub name: String,
    pub transport: Transport,
    pub state: State,
    /// Empty unless it is connected.
    pub offers: Arc<Offers>,
}

#[derive(Default)]
pub struct Offers {
    pub revision: &'static str,
    /// What the server wants the model to know.
    pub instructions: String,
    /// In order of name, each with the name that its server has for it.
    pub tools: Vec<(String, Arc<Foreign>)>,
    pub prompts: Vec<Prompt>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
    /// Of the lists as the server gave them.
    digest: String,
}

impl Hub {
    pub fn new(watcher: Watcher) -> Self {
        Self { peers: Mutex::default(), watcher }
    }

    /// Keeps the servers whose entries are as before, and waits for the others to end. New ones
    /// wait for [`Hub::start`]. One that is not `wanted` counts as disabled.
    pub fn configure(
        &self,
        settings: &Arc<Settings>,
        secrets: &Arc<Secrets>,
        wanted: &dyn Fn(&Server) -> bool,
    ) {
        let mut peers = lock(&self.peers);
        let mut old = std::mem::take(&mut *peers);
        for server in settings.mcp_servers() {
            let on = wanted(server) && server.is_enabled();
            let kept = old.extract_if(.., |peer| peer.is_for(server, on)).next();
            peers.push(
                kept.unwrap_or_else(|| Peer::new(server, on, settings, secrets, &self.watcher)),
            );
        }
        drop(peers);
        end(&old);
    }

    /// Never waits.
    pub fn start(&self) {
        self.peers().iter().for_each(Peer::start);
    }

    /// Ends one server, or all, and waits until nothing of them runs. The next
    /// [`Hub::configure`] makes them anew.
    pub fn close(&self, name: Option<&str>) {
        let mut peers = self.peers();
        peers.retain(|peer| name.is_none_or(|name| peer.server.is_called(name)));
        end(&peers);
    }

    /// Waits until each server is connected or has failed, which its timeout sees to.
    pub fn settle(&self, cancel: &Cancel) -> Result<(), Cancelled> {
        let peers = self.peers();
        peers.iter().for_each(|peer| peer.revive());
        peers.iter().try_for_each(|peer| peer.wait(cancel))
    }

    fn peers(&self) -> Vec<Arc<Peer>> {
        lock(&self.peers).clone()
    }

    /// In the order of the settings. Like the next three, it never waits.
    pub fn statuses(&self) -> Vec<Status> {
        self.peers().iter().map(|peer| peer.status()).collect()
    }

    pub fn tools(&self) -> Vec<Arc<Foreign>> {
        let statuses = self.statuses();
        statuses.iter().flat_map(|it| &it.offers.tools).map(|(_, tool)| tool.clone()).collect()
    }

    pub fn prompts(&self) -> Vec<Prompt> {
        self.statuses().iter().flat_map(|it| it.offers.prompts.clone()).collect()
    }

    /// Whether a command is a prompt, or may turn out to be one when its server has connected.
    pub fn may_have_prompt(&self, command: &str) -> bool {
        self.peers().iter().any(|peer| {
            let Status { state, offers, .. } = peer.status();
            let is_pending = state == State::Connecting && command.starts_with(&peer.prefix());
            is_pending || offers.prompts.iter().any(|prompt| prompt.command == command)
        })
    }

    /// What the model is given for a prompt's command, without its slash.
    pub fn expand(&self, command: &str, words: &str, cancel: &Cancel) -> Result<Vec<Part>, String> {
        self.settle(cancel)?;
        for peer in self.peers() {
            if let Some(prompt) =
                peer.status().offers.prompts.iter().find(|it| it.command == command)
            {
                return prompt.get(&peer, words, cancel);
            }
        }
        Err(format!("unknown command: /{}", clip(command, 200)))
    }
}

/// How Treadle names itself, as a client and as a server.
pub fn introduce(info: &mut Object) {
    info.put("name", "treadle").put("version", VERSION);
}

/// Side by side, since each may take its time.
fn end(peers: &[Arc<Peer>]) {
    peers.iter().for_each(|peer| peer.closing.cancel());
    peers.iter().for_each(|peer| peer.join());
}

impl State {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::Connecting => "connecting",
            Self::Connected => "connected",
            Self::Failed(_) => "failed",
        }
    }

    pub fn error(&self) -> Option<&str> {
        if let Self::Failed(cause) = self { Some(cause) } else { None }
    }
}

/// A line for people.
impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "MCP server {} {}", self.name, self.state.name())?;
        match &self.state {
            State::Connected => {
                write!(f, ": {}", count(self.offers.tools.len(), "tool"))
            }
            State::Failed(cause) => write!(f, ": {cause}"),
            _ => Ok(()),
        }
    }
}

impl std::fmt::Debug for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
