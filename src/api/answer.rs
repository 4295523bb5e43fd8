//! What the engine answers to a command.

use super::{QueryResult, ServerList, SessionId, SkillRegistry, ViewResult};
use crate::config::model::Model;
use crate::config::{Mode, Settings};
use crate::journal::store::ResumeError;
use crate::journal::views::history::ContextUsage;
use crate::journal::views::session_info::SessionInfo;
use crate::journal::views::session_state::SessionState;
use crate::journal::views::transcript::Transcript;
use crate::journal::views::tree::TreeNode;
use crate::message::{Outcome, ToolSpec, UserMessage};
use std::sync::Arc;

#[non_exhaustive]
pub enum Answer {
    Done,
    Opened(Box<Opened>),
    /// `ticket` names the input in events.
    #[non_exhaustive]
    Sent {
        ticket: u64,
        queued: bool,
    },
    #[doc(hidden)]
    Profile(Box<Profile>),
    #[doc(hidden)]
    Unqueued(Box<UserMessage>),
    #[doc(hidden)]
    Called(Box<Outcome>),
    #[doc(hidden)]
    Travelled(Box<BranchResult>),
    #[doc(hidden)]
    Page(Box<Transcript>),
    #[doc(hidden)]
    Viewed(Box<ViewResult>),
    #[doc(hidden)]
    Queried(Box<QueryResult>),
    /// Whatever a view or a job made.
    #[doc(hidden)]
    Bytes(Vec<u8>),
}

#[derive(Debug)]
#[non_exhaustive]
pub struct CommandError {
    pub reason: ErrorKind,
    pub message: String,
    #[allow(dead_code, reason = "a build may leave out the protocols that act on it")]
    pub(crate) detail: Option<ErrorDetail>,
}

/// Tells apart the failures that share [`ErrorKind::Failed`] and that some client acts on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ErrorDetail {
    /// Another process has the session's journal open.
    SessionInUse,
    /// Treadle has a bug.
    Internal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The command names what does not exist, or does not fit.
    Invalid,
    UnknownSession,
    /// It needs an idle session, or room in the queue.
    Busy,
    /// It needs a running turn.
    Idle,
    /// The request was settled already, or never made.
    NotPending,
    Failed,
}

#[non_exhaustive]
pub struct Opened {
    pub id: SessionId,
    pub profile: Profile,
    pub(crate) state: SessionState,
    pub(crate) transcript: Transcript,
    pub(crate) context: ContextUsage,
    pub(crate) saved: bool,
    /// Of a saved session, for a client that restores them.
    pub listing: SessionInfo,
}

/// What a session's settings come to.
#[derive(Clone)]
#[non_exhaustive]
pub struct Profile {
    pub mode: Mode,
    /// Warnings, and what hooks had to say.
    pub notices: Vec<String>,
    pub(crate) tools: Vec<ToolSpec>,
    /// Or what the user must do to get one.
    pub(crate) model: Result<Model, String>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) skills: Arc<SkillRegistry>,
    /// The servers as they are whenever it is asked, with their tools and prompts.
    pub(crate) servers: ServerList,
    pub(crate) repository: Option<String>,
}

#[derive(Default)]
pub struct BranchResult {
    pub transcript: Transcript,
    pub context: ContextUsage,
    pub places: Vec<TreeNode>,
    /// The message that the conversation now stands just before.
    pub undone: Option<UserMessage>,
    /// What became of the files.
    pub report: String,
}

impl Profile {
    /// Whether `/name` is a skill, a custom command or an MCP prompt.
    pub(crate) fn can_invoke(&self, name: &str) -> bool {
        self.skills.invoked(name).is_some() || self.servers.may_have_prompt(name)
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }
}

impl ErrorKind {
    pub(crate) fn because(self, message: impl Into<String>) -> CommandError {
        CommandError { reason: self, message: message.into(), detail: None }
    }
}

impl CommandError {
    pub(crate) fn internal() -> Self {
        Self { detail: Some(ErrorDetail::Internal), ..ErrorKind::Failed.because("internal error") }
    }

    pub(crate) fn invalid(cause: String) -> Self {
        ErrorKind::Invalid.because(cause)
    }
}

impl From<String> for CommandError {
    fn from(message: String) -> Self {
        ErrorKind::Failed.because(message)
    }
}

impl From<ResumeError> for CommandError {
    fn from(error: ResumeError) -> Self {
        match error {
            ResumeError::InUse(message) => {
                Self { detail: Some(ErrorDetail::SessionInUse), ..message.into() }
            }
            ResumeError::Failed(message) => message.into(),
        }
    }
}

/// Settings hold keys, so nothing of an answer is printed.
impl std::fmt::Debug for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Answer")
    }
}
