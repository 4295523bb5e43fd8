//! A goal: an objective that turns go on with by themselves, until the model or the user ends it,
//! its budget is spent, or it stops getting anywhere.

use super::turn::{Turn, journal_failure};
use crate::agent::session::SessionHandle;
use crate::api::{Ending, Input, Kind, Summary};
use crate::base::text::clip;
use crate::base::{lock, now_ms};
use crate::journal::record::Record;
use crate::journal::views::session_state::{Goal, GoalStatus};

const MAX_OBJECTIVE_BYTES: usize = 16 << 10;
const MAX_IDLE_TURNS: u32 = 3;

pub fn current(desk: &SessionHandle) -> Option<Goal> {
    desk.shared.journal.state().goal.clone()
}

pub fn active(desk: &SessionHandle) -> Option<Goal> {
    current(desk).filter(|goal| goal.status == GoalStatus::Active)
}

/// The user and the worker may both change the goal, and neither may undo the other.
fn change(
    desk: &SessionHandle,
    edit: &mut dyn FnMut(Option<Goal>) -> Result<Option<Goal>, String>,
) -> Result<Option<Goal>, String> {
    let _alone = lock(&desk.shared.goal_lock);
    let old = current(desk);
    let mut goal = edit(old.clone())?;
    if goal != old {
        goal.iter_mut().for_each(|goal| goal.updated_at = now_ms());
        desk.shared.journal.record(&Record::Goal { goal: goal.clone() })?;
    }
    Ok(goal)
}

pub fn set(
    desk: &SessionHandle,
    objective: String,
    token_budget: Option<u64>,
) -> Result<Option<Goal>, String> {
    let mut objective = clip(objective.trim(), MAX_OBJECTIVE_BYTES).into_owned();
    desk.config.secrets.mask(&mut objective);
    let (status, created_at) = (GoalStatus::Active, now_ms());
    let goal = Goal {
        objective,
        status,
        token_budget,
        tokens_used: 0,
        time_used_ms: 0,
        created_at,
        updated_at: created_at,
    };
    change(desk, &mut |_| Ok(Some(goal.clone())))
}

pub fn set_status(
    desk: &SessionHandle,
    status: Option<GoalStatus>,
) -> Result<Option<Goal>, String> {
    change(desk, &mut |goal| match (goal, status) {
        (_, None) => Ok(None),
        (None, _) => Err("there is no goal; set one first".into()),
        (Some(goal), Some(GoalStatus::Active)) if is_spent(&goal) => {
            Err("the goal's budget is spent; set it again with a larger one".into())
        }
        (Some(goal), Some(status)) => Ok(Some(Goal { status, ..goal })),
    })
}

fn is_spent(goal: &Goal) -> bool {
    goal.token_budget.is_some_and(|budget| goal.tokens_used >= budget)
}

/// Counts what has been used and not yet charged.
pub fn is_overdrawn(desk: &SessionHandle) -> bool {
    active(desk).is_some_and(|mut goal| {
        let spending = lock(&desk.shared.spending);
        goal.tokens_used = goal.tokens_used.saturating_add(spending.tokens - spending.charged);
        is_spent(&goal)
    })
}

/// The objective that the next turn should go on with.
pub fn to_continue(desk: &SessionHandle, summary: &Summary) -> Option<String> {
    let went_well =
        matches!(summary.ending, Ending::Done(_)) && summary.steps > 0 && !summary.proposed_plan;
    active(desk).filter(|_| went_well && desk.shared.capabilities.goals).map(|goal| goal.objective)
}

pub fn continuation(objective: &str) -> Input {
    Input::automatic(format!(
        "[Go on with the goal: {objective}\nWhen it is reached, or you cannot get further, say so with update_goal.]"
    ))
}

impl Turn<'_> {
    /// Charges the goal for what the session has used since this was last called, and says whether
    /// that has spent its budget.
    pub(crate) fn charge_goal(&mut self) -> Result<bool, Ending> {
        if !self.link.role.is_main() {
            return Ok(false);
        }
        let (tokens, now) = (lock(&self.link.shared.spending).take_uncharged(), now_ms());
        let time = now.saturating_sub(std::mem::replace(&mut self.charged_at, now));
        if !std::mem::replace(&mut self.has_goal, active(self.link).is_some()) {
            return Ok(false);
        }
        let charged = change(self.link, &mut |mut goal| {
            if let Some(goal) = &mut goal {
                goal.tokens_used = goal.tokens_used.saturating_add(tokens);
                goal.time_used_ms += time;
                if goal.status == GoalStatus::Active && is_spent(goal) {
                    goal.status = GoalStatus::BudgetLimited;
                }
            }
            Ok(goal)
        });
        Ok(charged
            .map_err(journal_failure)?
            .is_some_and(|goal| goal.status == GoalStatus::BudgetLimited))
    }

    pub(crate) fn settle_goal(&mut self, ending: &Ending, automatic: bool) -> Result<(), Ending> {
        self.charge_goal()?;
        let was_idle = automatic && self.summary.calls == 0;
        self.session.idle_turns = if was_idle { self.session.idle_turns + 1 } else { 0 };
        if self.has_goal && *ending == Ending::OverBudget {
            set_status(self.link, Some(GoalStatus::UsageLimited)).map_err(journal_failure)?;
        } else if self.has_goal && self.session.idle_turns >= MAX_IDLE_TURNS {
            self.link.emit(Kind::Notice(
                "the goal is paused: three turns in a row called no tool".into(),
            ));
            set_status(self.link, Some(GoalStatus::Paused)).map_err(journal_failure)?;
        }
        if let Some(goal) = current(self.link).filter(|_| self.link.role.is_main()) {
            self.link.emit(Kind::Goal(Some(goal.into())));
        }
        Ok(())
    }
}
