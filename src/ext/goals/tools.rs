//! The tools with which the model manages a goal.

use crate::api::{Goal, GoalStatus};
use crate::base::json::{self, Raw};
use crate::config::keys::one_of;
use crate::tools::args::Args;

pub(super) fn ending(args: &Args) -> Result<GoalStatus, String> {
    let endings = [("complete", GoalStatus::Complete), ("blocked", GoalStatus::Blocked)];
    let given = args.text("status");
    let status =
        one_of(given.trim_end_matches('d'), &endings).or_else(|_| one_of(&given, &endings));
    status.map_err(|cause| format!("status: {cause}."))
}

pub(super) fn describe(goal: Option<&Goal>) -> String {
    let goal = goal.map(|goal| {
        Raw::object(|object| {
            object.put("objective", &goal.objective).put("status", &goal.status);
            object.put("tokenBudget", &goal.token_budget).put("tokensUsed", &goal.tokens_used);
            object.put("timeUsedSeconds", &(goal.time_used_ms / 1000));
            object
                .put("createdAt", &(goal.created_at / 1000))
                .put("updatedAt", &(goal.updated_at / 1000));
        })
    });
    format!(r#"{{"goal":{}}}"#, json::to_string(&goal))
}
