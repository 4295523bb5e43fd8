//! What clients are told of MCP servers, and the words that Treadle's client and server share.

use crate::base::json::Object;
use crate::base::text::{count, one_line};
use crate::base::{VERSION, lock};
use crate::config::mcp::Transport;
use crate::message::ToolSpec;
use std::sync::{Arc, Mutex};

/// The revision without a handshake.
pub const STATELESS: &str = "2026-07-28";
/// The revisions with one, newest first.
pub const HANDSHAKE: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub const META_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const META_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const BAD_VERSION: i32 = -32022;
pub const WRAPPING: [&str; 2] = ["=?base64?", "?="];

/// A session's servers as they are now, in the order of the settings. Clones share the list.
#[derive(Clone, Default)]
pub struct ServerList(pub(crate) Arc<Mutex<Vec<ServerStatus>>>);

#[derive(Clone, Debug, PartialEq)]
pub enum ServerState {
    Disabled,
    Connecting,
    Connected,
    /// With the cause, and the server's last words.
    Failed(String),
}

/// One server at one moment.
#[derive(Clone)]
pub struct ServerStatus {
    pub name: String,
    /// What the names of its tools and prompts start with.
    pub prefix: String,
    pub transport: Transport,
    pub state: ServerState,
    /// Empty unless it is connected.
    pub offers: Arc<ServerCapabilities>,
}

#[derive(Default)]
pub struct ServerCapabilities {
    pub revision: &'static str,
    /// What the server wants the model to know.
    pub instructions: String,
    /// In order of name, each with the name that its server has for it.
    pub tools: Vec<(String, ToolSpec)>,
    pub prompts: Vec<McpPrompt>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
    /// Of the lists as the server gave them.
    pub digest: String,
}

#[derive(Clone)]
pub struct McpPrompt {
    /// Without its slash.
    pub command: String,
    pub description: String,
    pub name: String,
    /// Each with whether it is required.
    pub arguments: Vec<(String, bool)>,
}

impl ServerList {
    pub fn statuses(&self) -> Vec<ServerStatus> {
        lock(&self.0).clone()
    }

    pub fn prompts(&self) -> Vec<McpPrompt> {
        self.statuses().iter().flat_map(|it| it.offers.prompts.clone()).collect()
    }

    /// Whether a command is a prompt, or may turn out to be one when its server has connected.
    pub fn may_have_prompt(&self, command: &str) -> bool {
        lock(&self.0).iter().any(|ServerStatus { state, prefix, offers, .. }| {
            let is_pending = *state == ServerState::Connecting && command.starts_with(prefix);
            is_pending || offers.prompts.iter().any(|prompt| prompt.command == command)
        })
    }
}

impl McpPrompt {
    /// Its arguments, as in `<city> [state]`.
    pub fn hint(&self) -> String {
        let shown = |(name, required): &(String, bool)| {
            if *required { format!("<{name}>") } else { format!("[{name}]") }
        };
        one_line(&self.arguments.iter().map(shown).collect::<Vec<_>>().join(" "), 300)
    }
}

impl ServerState {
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
impl std::fmt::Display for ServerStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "MCP server {} {}", self.name, self.state.name())?;
        match &self.state {
            ServerState::Connected => {
                write!(f, ": {}", count(self.offers.tools.len(), "tool"))
            }
            ServerState::Failed(cause) => write!(f, ": {cause}"),
            _ => Ok(()),
        }
    }
}

impl std::fmt::Debug for ServerStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// How Treadle names itself, as a client and as a server.
pub fn introduce(info: &mut Object) {
    info.put("name", "treadle").put("version", VERSION);
}
