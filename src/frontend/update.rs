//! The typed results of a user's commands, which each client renders in its own way.

use crate::api::{
    AgentRun, Answer, Breakdown, CommandError, ContextUsage, Deferred, Goal, Plan, ProviderStatus,
    SessionInfo, Step, Transcript, TreeNode,
};
use crate::base::now_ms;
use crate::config::catalog::ModelInfo;
use crate::config::model::{Model, key_variable};
use crate::message::UserMessage;
use std::sync::Arc;

/// A variant that holds nothing is rendered from the [`LiveSession`](super::LiveSession).
pub enum Update {
    Info(String),
    Status(String),
    Error(String),
    /// The first session could not be opened, or its task was refused.
    CannotStart(String),
    /// The first session is open.
    Started,
    /// Another session has taken the place of the last one.
    Switched,
    /// The settings were read again. `is_chosen` says that the user has just chosen the model.
    Model {
        is_chosen: bool,
    },
    Mode,
    Commands,
    Servers,
    TrustPrompt,
    Context(ContextUsage),
    Breakdown(Result<Breakdown, String>),
    Transcript(Transcript),
    Diff(String),
    /// The user has typed these before, oldest first. Only the console asks for them.
    #[cfg_attr(not(feature = "console"), allow(dead_code))]
    Prompts(Vec<String>),
    /// The conversation now stands before this message, which the user may edit and send again.
    Undone(UserMessage),
    Unqueued(UserMessage),
    Goal(Option<Goal>),
    Checklist(Vec<Step>),
    Plan(Arc<Plan>),
    Deferred(Arc<Deferred>),
    Agents(Vec<AgentRun>),
    AgentTranscript {
        path: String,
        transcript: Result<Transcript, String>,
    },
    Sessions(Vec<SessionInfo>),
    Models {
        known: Vec<ModelInfo>,
        in_force: Model,
    },
    Providers(Vec<ProviderStatus>),
    Tree(Vec<TreeNode>),
    /// These are the user's messages that `/rewind` can go back to.
    Checkpoints(Vec<TreeNode>),
}

/// Says whether an answer holds something that the user asked to see.
pub fn is_lookup(result: &Result<Answer, CommandError>) -> bool {
    matches!(result, Ok(Answer::Viewed(_) | Answer::Page(_) | Answer::Queried(_)))
}

pub fn describe_age(place: &TreeNode) -> String {
    match now_ms().saturating_sub(place.at) / 60_000 {
        minutes @ ..120 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

pub fn describe_key(provider: &ProviderStatus) -> String {
    if provider.has_key {
        "has a key".into()
    } else {
        format!("no key; {} is read too", key_variable(&provider.name))
    }
}
