//! A goal is an objective that turns pursue by themselves, until the model or the user ends it, its
//! budget is spent, or it stops making progress.

use crate::agent::context::TurnContext;
use crate::agent::extension::{
    CallError, Extension, Flow, Followup, HooksResult, ParsedCall, PromptContext, Reaction,
    TurnHooks, TurnResult,
};
use crate::agent::handle::AgentHandle;
use crate::agent::session::SessionHandle;
use crate::agent::toolset::{ToolGroup, Toolset};
use crate::api::{CommandError, Ending, ExtensionOp, Goal, GoalStatus, Input, Kind, Next, Summary};
use crate::base::json::{self, Raw};
use crate::base::text::clip;
use crate::base::{lock, now_ms};
use crate::config::keys::one_of;
use crate::journal::record::Record;
use crate::tools::args::Args;
use crate::tools::optional::{CREATE_GOAL, GET_GOAL, UPDATE_GOAL};
use crate::workspace::prompt::Prompt;
use std::mem::replace;
use std::sync::{Arc, Mutex};

const MAX_OBJECTIVE_BYTES: usize = 16 << 10;
const MAX_IDLE_TURNS: u32 = 3;

/// The goal itself is in the journal's state.
#[derive(Default)]
pub struct Goals {
    /// The user and the worker may both change the goal, and neither may undo the other.
    changing: Mutex<()>,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    /// The session's tokens when the goal was last charged, and the time of that.
    charged_tokens: u64,
    charged_at: u64,
    /// The goal was active when it was last charged.
    was_active: bool,
    /// This many turns in a row have continued the goal and called no tool.
    idle_turns: u32,
}

fn current(session: &SessionHandle) -> Option<Goal> {
    session.shared.journal.state().goal.clone()
}

fn active(session: &SessionHandle) -> Option<Goal> {
    current(session).filter(|goal| goal.status == GoalStatus::Active)
}

fn is_spent(goal: &Goal) -> bool {
    goal.token_budget.is_some_and(|budget| goal.tokens_used >= budget)
}

fn tokens_used(session: &SessionHandle) -> u64 {
    lock(&session.shared.spending).tokens
}

impl Goals {
    fn change(
        &self,
        session: &SessionHandle,
        edit: &dyn Fn(Option<Goal>) -> Result<Option<Goal>, String>,
    ) -> Result<Option<Goal>, String> {
        let _alone = lock(&self.changing);
        let old = current(session);
        let mut goal = edit(old.clone())?;
        if goal != old {
            if let Some(goal) = &mut goal {
                goal.updated_at = now_ms();
            }
            session.shared.journal.record(&Record::Goal { goal: goal.clone() })?;
        }
        Ok(goal)
    }

    fn set(
        &self,
        session: &SessionHandle,
        objective: &str,
        token_budget: Option<u64>,
    ) -> Result<Option<Goal>, String> {
        let mut objective = clip(objective.trim(), MAX_OBJECTIVE_BYTES).into_owned();
        session.config.secrets.mask(&mut objective);
        let created_at = now_ms();
        let goal = Goal {
            objective,
            status: GoalStatus::Active,
            token_budget,
            tokens_used: 0,
            time_used_ms: 0,
            created_at,
            updated_at: created_at,
        };
        self.change(session, &|_| Ok(Some(goal.clone())))
    }

    /// Sets the goal's status or, with none, clears the goal.
    fn set_status(
        &self,
        session: &SessionHandle,
        status: Option<GoalStatus>,
    ) -> Result<Option<Goal>, String> {
        self.change(session, &|goal| match (goal, status) {
            (_, None) => Ok(None),
            (None, _) => Err("there is no goal; set one first".into()),
            (Some(goal), Some(GoalStatus::Active)) if is_spent(&goal) => {
                Err("the goal's budget is spent; set it again with a larger one".into())
            }
            (Some(goal), Some(status)) => Ok(Some(Goal { status, ..goal })),
        })
    }

    /// Charges the goal for what the session has used since the last time, and says whether that
    /// has spent its budget.
    fn charge(&self, session: &SessionHandle) -> TurnResult<bool> {
        let used = tokens_used(session);
        let is_active = active(session).is_some();
        let now = now_ms();
        let mut account = lock(&self.account);
        let tokens = used - replace(&mut account.charged_tokens, used);
        let time = now.saturating_sub(replace(&mut account.charged_at, now));
        if !replace(&mut account.was_active, is_active) {
            return Ok(false);
        }
        drop(account);
        let charged = self.change(session, &|mut goal| {
            if let Some(goal) = &mut goal {
                goal.tokens_used = goal.tokens_used.saturating_add(tokens);
                goal.time_used_ms += time;
                if goal.status == GoalStatus::Active && is_spent(goal) {
                    goal.status = GoalStatus::BudgetLimited;
                }
            }
            Ok(goal)
        });
        let goal = charged.map_err(Ending::journal_failure)?;
        Ok(goal.is_some_and(|goal| goal.status == GoalStatus::BudgetLimited))
    }
}

impl Extension for Goals {
    fn tools(&self, session: &SessionHandle, toolset: &mut Toolset) {
        if session.shared.capabilities.goals && toolset.caller.is_main() {
            toolset.add(&GET_GOAL, ToolGroup::Roomy);
            toolset.add(&CREATE_GOAL, ToolGroup::Roomy);
            // However small the window, a model must be able to end its goal.
            let group =
                if active(session).is_some() { ToolGroup::Wanted } else { ToolGroup::Roomy };
            toolset.add(&UPDATE_GOAL, group);
        }
    }

    fn prompt(&self, context: &PromptContext, prompt: &mut Prompt) {
        if context.caller.is_main()
            && let Some(goal) = active(context.session)
        {
            prompt.add("goal", format!("The goal of this session: {}", goal.objective));
        }
    }

    fn handle(self: Arc<Self>, session: &SessionHandle, op: ExtensionOp, _: &str) -> Reaction {
        let goal = match op {
            ExtensionOp::SetGoal { objective, token_budget } => {
                self.set(session, &objective, token_budget)?
            }
            ExtensionOp::GoalStatus(status) => {
                self.set_status(session, status).map_err(CommandError::invalid)?
            }
            _ => return Ok(Vec::new()),
        };
        Ok(vec![Followup::Emit(Kind::Goal(goal.map(Box::new)))])
    }

    fn run_tool(&self, turn: &mut TurnContext, parsed: ParsedCall) -> Result<String, CallError> {
        let ParsedCall { tool, args, .. } = parsed;
        let session = turn.session();
        let goal = if tool == GET_GOAL.name {
            return Ok(describe(current(session).as_ref()));
        } else if tool == UPDATE_GOAL.name {
            self.set_status(session, Some(final_status(args)?))?
        } else if active(session).is_some() {
            let refusal = "There is a goal already. End it with update_goal first.";
            return Err(CallError::Refused(refusal.into()));
        } else {
            self.set(session, &args.filled("objective")?, args.count("token_budget"))?
        };
        let result = describe(goal.as_ref());
        turn.emit(Kind::Goal(goal.map(Box::new)));
        Ok(result)
    }

    fn turn_started(self: Arc<Self>, turn: &mut TurnContext) -> HooksResult {
        if !turn.is_main() {
            return Ok(None);
        }
        let charged_tokens = tokens_used(turn.session());
        let was_active = active(turn.session()).is_some();
        let mut account = lock(&self.account);
        *account = Account { charged_tokens, charged_at: now_ms(), was_active, ..*account };
        Ok(Some(Box::new(self.clone())))
    }

    /// Subagents check the goal's budget themselves, since the parent may be blocked.
    fn is_over_budget(&self, agent: &AgentHandle) -> bool {
        agent.caller.subagent().is_some()
            && active(&agent.session).is_some_and(|mut goal| {
                let charged = lock(&self.account).charged_tokens;
                goal.tokens_used =
                    goal.tokens_used.saturating_add(tokens_used(&agent.session) - charged);
                is_spent(&goal)
            })
    }

    fn next_turn(&self, session: &SessionHandle, summary: &Summary) -> Option<(Next, Input)> {
        let went_well =
            matches!(summary.ending, Ending::Done(_)) && summary.steps > 0 && !summary.awaits_user;
        if !went_well || !session.shared.capabilities.goals {
            return None;
        }
        let objective = active(session)?.objective;
        let input = Input::automatic(format!(
            "[Go on with the goal: {objective}\nWhen it is reached, or you cannot get further, \
             say so with update_goal.]"
        ));
        Some((Next::Goal(objective), input))
    }
}

fn final_status(args: &Args) -> Result<GoalStatus, String> {
    let endings = [("complete", GoalStatus::Complete), ("blocked", GoalStatus::Blocked)];
    let given = args.text("status");
    let status =
        one_of(given.trim_end_matches('d'), &endings).or_else(|_| one_of(&given, &endings));
    status.map_err(|cause| format!("status: {cause}."))
}

fn describe(goal: Option<&Goal>) -> String {
    let goal = goal.map(|goal| {
        Raw::object(|object| {
            object.put("objective", &goal.objective).put("status", &goal.status);
            object.put("tokenBudget", &goal.token_budget).put("tokensUsed", &goal.tokens_used);
            object.put("timeUsedSeconds", &(goal.time_used_ms / 1000));
            object.put("createdAt", &(goal.created_at / 1000));
            object.put("updatedAt", &(goal.updated_at / 1000));
        })
    });
    format!(r#"{{"goal":{}}}"#, json::to_string(&goal))
}

impl TurnHooks for Arc<Goals> {
    fn after_step(&mut self, turn: &mut TurnContext) -> TurnResult<Flow> {
        Ok(if self.charge(turn.session())? { Flow::Finish } else { Flow::Continue })
    }

    fn loop_ended(&mut self, turn: &mut TurnContext, ending: &Ending) -> TurnResult {
        let session = turn.session();
        self.charge(session)?;
        let mut account = lock(&self.account);
        let was_idle = turn.is_automatic && turn.summary.calls == 0;
        account.idle_turns = if was_idle { account.idle_turns + 1 } else { 0 };
        let Account { was_active, idle_turns, .. } = *account;
        drop(account);
        let stop = |status| self.set_status(session, Some(status)).map_err(Ending::journal_failure);
        if was_active && *ending == Ending::OverBudget {
            stop(GoalStatus::UsageLimited)?;
        } else if was_active && idle_turns >= MAX_IDLE_TURNS {
            let notice = "the goal is paused: three turns in a row called no tool";
            turn.emit(Kind::Notice(notice.into()));
            stop(GoalStatus::Paused)?;
        }
        if let Some(goal) = current(session) {
            turn.emit(Kind::Goal(Some(goal.into())));
        }
        Ok(())
    }
}
