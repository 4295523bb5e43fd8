//! What a session holds beside its conversation: a goal, plans, deferred actions, subagents. Like
//! the history it is a pure fold of the records, but going back in the tree does not undo it.

use super::payloads::{AgentRun, AgentState, Deferred, Goal, Plan, SessionMetadata, Step};
use crate::journal::record::Record;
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

impl SessionState {
    pub(in crate::journal) fn apply(&mut self, record: &Record) {
        match record {
            // The original keeps what only one session may act on.
            Record::Fork { .. } => {
                self.deferred.clear();
                self.label = self.label.clone().inherited();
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
        if self.agents.iter().filter(|run| past(run)).count() > MAX_PAST_AGENTS
            && let Some(oldest) = self.agents.iter().position(past)
        {
            self.agents.remove(oldest);
        }
    }
}
