//! The parts of records that only views read: no effect depends on them. They are a stored format,
//! under the same rules as [`crate::journal::record`].

use crate::config::{Mode, Sandbox};
use crate::message::{Call, ToolSpec};
use serde::{Deserialize, Serialize};

/// What calls are held to, spelt as in a `settings` record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guards {
    pub sandbox: Sandbox,
    pub network: Option<Vec<String>>,
    pub rules: Vec<String>,
    pub hooks: Vec<String>,
}

/// A made-up exchange that 0.1.0 showed a small model as if it had taken place. Nothing was run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Example {
    pub request: String,
    pub call: Call,
    pub result: String,
    pub answer: String,
}

/// Why a request is made, if not for the conversation's next reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Of all but the last `keep` messages.
    Summary {
        keep: usize,
        transcript_bytes: usize,
        max_tokens: u64,
        /// What the user wants kept.
        #[serde(skip_serializing_if = "Option::is_none")]
        focus: Option<String>,
    },
    /// Notes worth remembering from the last `recent` messages.
    Memory {
        recent: usize,
    },
    Question(Box<Question>),
}

/// A short request that has nothing of the conversation, so its record holds all of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub system: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    /// The reply is begun with this, and ends at `stop`.
    pub opening: Option<String>,
    pub stop: Option<String>,
    pub max_tokens: u64,
    pub temperature: f64,
}

impl Question {
    /// Unless the reply is to be random, it is the one that the model finds most likely.
    pub fn new(system: &str, text: String, max_tokens: usize, is_random: bool) -> Self {
        Self {
            system: system.into(),
            text,
            tools: Vec::new(),
            opening: None,
            stop: None,
            max_tokens: max_tokens as u64,
            temperature: if is_random { 0.8 } else { 0.0 },
        }
    }
}

/// All but the last `keep` messages give way to `summary`, or without one lose their tool output.
#[derive(Debug, Serialize, Deserialize)]
pub struct Compaction {
    pub keep: usize,
    pub summary: Option<String>,
    /// The kept results are cut to this many bytes.
    pub clip: Option<usize>,
    /// The newest instructions among the messages stay whole, up to this many bytes in all.
    #[serde(default)]
    pub instructions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DroppedContent {
    Reasoning,
    Media,
}

/// What a client has said about a session as a whole. A field that is absent stays as it was.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archived: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// As `provider/id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Goal {
    pub objective: String,
    pub status: GoalStatus,
    pub token_budget: Option<u64>,
    pub tokens_used: u64,
    pub time_used_ms: u64,
    pub created_at: u64,
    pub updated_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GoalStatus {
    Active,
    Paused,
    Blocked,
    /// The cost cap stopped it.
    UsageLimited,
    /// Its own budget of tokens is spent.
    BudgetLimited,
    Complete,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    pub step: String,
    pub status: StepStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepStatus {
    Pending,
    InProgress,
    Completed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    pub id: String,
    pub title: String,
    pub markdown: String,
    pub status: PlanStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlanStatus {
    Pending,
    Approved,
    Revising,
}

/// A call that needed approval while nobody attended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deferred {
    pub id: String,
    pub call: Call,
    pub subject: String,
    pub agent: Option<String>,
    /// Of the tool, its arguments and the project's folder.
    pub digest: String,
    pub created_at: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentRun {
    /// As in `/root/find_tests`.
    pub path: String,
    /// The id of its own journal, and that journal's head when this was recorded.
    pub session: String,
    pub head: String,
    /// The call that started it.
    pub call: String,
    pub task: String,
    pub model: String,
    pub effort: Option<String>,
    pub read_only: bool,
    pub state: AgentState,
    pub started_at: u64,
    pub duration_ms: u64,
    pub tokens: u64,
    pub calls: u64,
    /// Its answer, or what went wrong.
    pub result: String,
    #[serde(skip)]
    pub activity: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentState {
    #[default]
    Running,
    Completed,
    Errored,
    Interrupted,
    Closed,
}

impl StepStatus {
    pub const NAMES: [(&str, Self); 4] = [
        ("pending", Self::Pending),
        ("in_progress", Self::InProgress),
        ("completed", Self::Completed),
        ("done", Self::Completed),
    ];
}

impl AgentRun {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl SessionMetadata {
    pub(in crate::journal) fn take(&mut self, new: &Self) {
        let old = std::mem::take(self);
        *self = Self {
            title: new.title.clone().or(old.title),
            archived: new.archived.or(old.archived),
            deleted: new.deleted.or(old.deleted),
            agent: new.agent.clone().or(old.agent),
            mode: new.mode.or(old.mode),
            model: new.model.clone().or(old.model),
            effort: new.effort.clone().or(old.effort),
        };
    }

    /// What a fork keeps.
    pub(in crate::journal) fn inherited(self) -> Self {
        Self { archived: None, deleted: None, ..self }
    }
}
