//! What a user can ask for, whether with a slash command, a key or one of a protocol's ops.

use crate::api::{
    BranchOp, ConfigChange, Decision, ExtensionOp, InternalOp, Op, QueryKind, QueueOp, Source, View,
};
use crate::config::mcp::Edit;
use crate::config::{Mode, Settings};
use std::sync::Arc;

/// Every variant but `Engine` needs what the `Controller` knows of the session.
pub enum UserCommand {
    Engine(Op, OnReply),
    Message { text: String, images: Vec<String>, files: Vec<String> },
    AttachImage(String),
    Approve { call_id: String, decision: Decision, hunks: Option<Vec<String>> },
    Switch(Source),
    NextEffort,
    Trust { trusted: bool, whole_repository: bool },
    ListSessions,
    ListModels,
    Query(QueryKind, OnReply),
}

/// What to show once the engine has answered a command.
pub enum OnReply {
    /// Shows what the answer holds, which may be nothing.
    Answer,
    /// The client cannot go on if this command fails.
    Start,
    Switched {
        is_new: bool,
    },
    Error(String),
    Info(String),
    Status(String),
    /// Shows a status, if there is one, and asks for the new size of the context.
    ContextChanged(Option<String>),
    /// Shows a status, if there is one, and the new list of commands.
    CommandsChanged(Option<String>),
    /// Shows a status, if there is one, then the MCP servers and the commands.
    ServersChanged(Option<String>),
    /// Has the settings read again. Later commands do not wait for the plugin's change.
    PluginChanged,
    SandboxChanged,
    Travelled(BranchOp),
    /// Hands back the message that was taken out of the queue.
    Unqueued,
    /// An image that cannot be used is not kept for the next message.
    Image(String),
    /// Shows the models that were listed with these settings. Later commands do not wait for them.
    Models(Arc<Settings>),
    Help,
    Mode,
    Trust,
    Servers,
    DescribeServers {
        with_tools: bool,
        only: Option<String>,
    },
    Checkpoints,
    /// Rewinds to before the user's last message.
    #[cfg(feature = "console")]
    Undo,
    ContextSize,
    ContextReport,
    Sandbox,
    Config,
    Doctor,
    SubagentModels,
}

impl UserCommand {
    pub fn plain(op: impl Into<Op>) -> Self {
        Self::Engine(op.into(), OnReply::Answer)
    }

    /// Makes a command that asks nothing of the engine. Its ping keeps its place among the events.
    pub fn show(on_reply: OnReply) -> Self {
        Self::Engine(Op::Ping, on_reply)
    }

    pub fn view(view: View, on_reply: OnReply) -> Self {
        Self::Engine(InternalOp::View(view).into(), on_reply)
    }

    pub fn configure(change: ConfigChange, on_reply: OnReply) -> Self {
        Self::Engine(InternalOp::Configure(change).into(), on_reply)
    }

    pub fn travel(op: BranchOp) -> Self {
        Self::Engine(InternalOp::Branch(op).into(), OnReply::Travelled(op))
    }

    pub fn queue(op: QueueOp) -> Self {
        Self::plain(InternalOp::Queue(op))
    }

    pub fn choose_model(id: Option<&str>, effort: Option<&str>) -> Self {
        let id = id.map(Into::into);
        let effort = effort.map(Into::into);
        Self::configure(ConfigChange::Model { id, effort, save: true }, OnReply::Answer)
    }

    /// Without a mode, the plan is carried out in `auto-edit`.
    pub fn approve_plan(id: &str, mode: Option<Mode>, notes: &str) -> Self {
        let mode = mode.unwrap_or(Mode::AutoEdit);
        let approval = ExtensionOp::ApprovePlan { id: id.into(), mode, notes: notes.into() };
        Self::plain(InternalOp::Extension(approval))
    }

    pub fn revise_plan(id: &str, feedback: &str) -> Self {
        let revision = ExtensionOp::RevisePlan { id: id.into(), feedback: feedback.into() };
        Self::plain(InternalOp::Extension(revision))
    }

    pub fn edit_server(name: &str, edit: Edit) -> Self {
        let status = match edit {
            Edit::Enable(true) => Some(format!("MCP server {name} enabled")),
            Edit::Enable(false) => Some(format!("MCP server {name} disabled")),
            _ => None,
        };
        let change = ConfigChange::Server { name: name.into(), edit };
        Self::configure(change, OnReply::ServersChanged(status))
    }
}

pub fn parse_mode(name: &str) -> Result<Mode, String> {
    Mode::parse(name).map_err(|cause| format!("unknown approval mode: {cause}"))
}
