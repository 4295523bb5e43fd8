//! What is done for each call once the engine has answered it.

use super::types::{AgentMode, Current};
use crate::message::Call;

pub enum OnReply {
    /// The result is null, or a query's result in its usual shape.
    Respond,
    // These name another shape, where several methods share a query or the type of its result.
    FirstOrNull,
    Providers,
    CurrentModel,
    Commands,
    Prompt,
    SessionRef,
    Interrupted,
    /// A new session's folder and model have been checked.
    Start(Option<AgentMode>),
    Started(Option<AgentMode>),
    Resumed,
    Read(Portion),
    Forked,
    Deleted,
    Archived,
    Switched,
    SideOpened,
    Sent(Sent),
    Dequeued(String),
    /// This client has answered the approval with this number.
    Answered(u64, OwnAnswer),
    Called(Call),
    Tools,
    /// The result lists the MCP server with this name, or all of them.
    Servers(Option<String>),
    Configured(Option<Current>),
    /// The latest interrupted session has been looked for, and its last turn is to be read.
    FoundInterrupted,
    /// An exported session is to be posted.
    Upload {
        url: String,
        key: Option<String>,
    },
    /// The server at this address has answered an upload.
    Uploaded(String),
    /// A document has been fetched, and is to be imported.
    Downloaded {
        gives_ref: bool,
    },
}

/// Says which part of a conversation was asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Portion {
    /// The session is being resumed.
    Resume,
    Latest,
    Older,
}

/// What a session takes on if its message starts a turn at once.
pub struct Sent {
    /// The response waits for the turn's end.
    pub waits: bool,
    pub revision: u64,
    pub mode: Option<AgentMode>,
    pub model: Option<Current>,
}

pub enum OwnAnswer {
    Rejected,
    /// The client may have edited the rule.
    Decided {
        edited_rule: Option<String>,
    },
}
