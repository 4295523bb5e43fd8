//! What a session holds beside its conversation: a goal, plans, deferred actions, subagents. Like
//! the history it is a pure fold of the records, but going back in the tree does not undo it.

use crate::config::Mode;
use crate::journal::record::Record;
use crate::message::Call;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const MAX_PLANS: usize = 16;
const MAX_PAST_AGENTS: usize = 24;

#[derive(Clone, Debug, Default)]
pub struct SessionState {
    pub label: SessionMetadata,
    pub goal: Option<Goal>,
    pub checklist: Vec<Step>,
    pub plans: Vec<Arc<Plan>>,
    /// Names of skills whose bodies are in the system prompt.
    pub pins: Vec<String>,
    pub deferred: Vec<Arc<Deferred>>,
    pub agents: Vec<AgentRun>,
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

impl SessionState {
    pub(in crate::journal) fn apply(&mut self, record: &Record) {
        match record {
            // The original keeps what only one session may act on.
            Record::Fork { .. } => {
                (self.deferred, self.label) = (Vec::new(), self.label.clone().inherited())
            }
            Record::Label(label) => self.label.take(label),
            Record::Goal { goal } => self.goal.clone_from(goal),
            Record::Checklist { steps } => self.checklist.clone_from(steps),
            Record::Plan(plan) => {
                self.plans.retain(|old| old.id != plan.id);
                self.plans.drain(..self.plans.len().saturating_sub(MAX_PLANS));
                self.plans.push(plan.clone());
            }
            Record::Pins { skills } => self.pins.clone_from(skills),
            Record::Deferred(action) => self.deferred.push(action.clone()),
            Record::Decided { id, .. } => self.deferred.retain(|action| action.id != *id),
            Record::Agent(run) => self.note_agent((**run).clone()),
            _ => {}
        }
    }

    pub fn note_agent(&mut self, run: AgentRun) {
        match self.agents.iter_mut().find(|old| old.session == run.session) {
            Some(old) => *old = run,
            None => {
                self.agents.retain(|old| old.path != run.path);
                self.agents.push(run);
            }
        }
        let past = |run: &AgentRun| run.state != AgentState::Running;
        if self.agents.iter().filter(|run| past(run)).count() > MAX_PAST_AGENTS {
            self.agents.iter().position(past).map(|oldest| self.agents.remove(oldest));
        }
    }
}
