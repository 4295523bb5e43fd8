//! What a session holds beside its conversation: a goal, plans, deferred actions, subagents. Like
//! the history it is a pure fold of the records, but going back in the tree does not undo it.

use super::payloads::{AgentRun, AgentState, Deferred, Goal, Guards, Plan, SessionMetadata, Step};
use crate::journal::record::{Record, RequestSettings};
use crate::message::{Outcome, text_of};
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
    /// These actions are decided, and no message has told the model yet.
    pub unreported: Vec<Unreported>,
    pub agents: Vec<AgentRun>,
    pub guards: Option<Guards>,
}

#[derive(Clone, Debug)]
pub struct Unreported {
    pub action: Arc<Deferred>,
    pub allowed: bool,
    pub outcome: Option<Outcome>,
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
            Record::Decided { id, allowed, .. } => {
                for action in self.deferred.extract_if(.., |action| action.id == *id) {
                    self.unreported.push(Unreported { action, allowed: *allowed, outcome: None });
                }
            }
            Record::SideResult(result) => {
                if let Some(it) = self.unreported.iter_mut().find(|it| it.action.id == result.call)
                {
                    it.outcome = Some(result.outcome.clone());
                }
            }
            // A report names its action's id.
            Record::User(message) => {
                self.unreported.retain(|it| !text_of(&message.parts).contains(&it.action.id))
            }
            Record::Settings(settings) => {
                let RequestSettings { sandbox, network, rules, hooks, .. } = (**settings).clone();
                self.guards = Some(Guards { sandbox, network, rules, hooks });
            }
            Record::Guards(guards) => self.guards = Some(guards.clone()),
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
