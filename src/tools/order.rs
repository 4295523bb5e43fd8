//! What a tool can ask the engine to do, since no tool may touch a session itself.

use super::{Job, Tool, Work};
use crate::api::Question;
use crate::journal::views::session_state::{GoalStatus, Step};
use crate::policy::{Action, EffectClass};
use std::time::Duration;

pub enum Order {
    UpdatePlan(Vec<Step>),
    ProposePlan {
        title: String,
        markdown: String,
    },
    GetGoal,
    CreateGoal {
        objective: String,
        token_budget: Option<u64>,
    },
    UpdateGoal(GoalStatus),
    Ask(Vec<Question>),
    /// Hands the call to the client, which knows the tool by this name.
    Host(String),
    Team(TeamOrder),
}

pub enum TeamOrder {
    Spawn(Brief),
    Wait { targets: Vec<String>, timeout: Option<Duration> },
    List,
    Message { target: String, text: String },
    Close { target: String },
}

pub struct Brief {
    pub name: String,
    pub task: String,
    pub model: Option<String>,
    pub read_only: bool,
}

impl Order {
    /// An order changes no file and starts no program, so only a rule or a hook stops it.
    pub(super) fn by(self, tool: &Tool) -> Result<Job, String> {
        let action = Action::Other {
            tool: tool.name.into(),
            subject: String::new(),
            nature: EffectClass::Free,
        };
        Ok(Job { action, work: Work::Engine(self) })
    }
}
