//! Keeps the state folder within `max_state_size`, by pruning before and after each turn.

use super::context::TurnContext;
use super::prune::{self, Retention, on_disk};
use crate::api::Kind;
use crate::base::text::count;
use crate::gate::Origin;
use crate::gate::effect::Effect;
use crate::journal::store::Store;
use crate::policy::EffectClass;
use std::path::Path;

pub fn bound_state(turn: &mut TurnContext) {
    let settings = turn.settings();
    let limit = settings.max_state_size;
    let Some(state) = &settings.home.state else { return };
    if limit == 0 || settings.ephemeral || !turn.is_main() || used(state) <= limit {
        return;
    }
    if let Err(cause) = prune_oldest(turn, state) {
        turn.warn_once(format!("max_state_size: {cause}"));
    } else if used(state) > limit {
        turn.warn_once(format!(
            "{} is larger than max_state_size, and all that is left in it is in use or is not a \
             session; start a new session, remove its caches or worktrees, or raise the limit",
            state.display()
        ));
    }
}

/// Leaves out checkpoints, which are copies of a project that last only as long as their turns.
fn used(state: &Path) -> u64 {
    on_disk(state).saturating_sub(on_disk(&state.join("checkpoints")))
}

fn prune_oldest(turn: &TurnContext, state: &Path) -> Result<(), String> {
    let store = Store::at(state);
    let session = &turn.session().shared;
    let prunable = ["sessions", "blobs", "output", "attempts"].map(|it| on_disk(&state.join(it)));
    let other_files = used(state).saturating_sub(prunable.iter().sum());
    // A quarter is left free for the next turns. Sessions keep a quarter whatever else is there.
    let quarter = turn.settings().max_state_size / 4;
    let retention = Retention {
        bytes: Some((3 * quarter).saturating_sub(other_files).max(quarter)),
        own: Some((session.id.to_string(), session.opened)),
        ..Retention::default()
    };
    let plan = prune::plan(&store, &retention)?;
    if plan.is_empty() {
        return Ok(());
    }
    let subject = format!("remove unused blobs, and the sessions [{}]", plan.sessions.join(", "));
    let effect = Effect::External { subject, class: EffectClass::Actuator };
    // On a full disk the record cannot be written, and only pruning makes room again.
    let _ = turn.env.authorize(Origin::Operator("prune"), effect);
    plan.carry_out(&store, false)?;
    if !plan.sessions.is_empty() {
        let sessions = count(plan.sessions.len(), "old session");
        turn.emit(Kind::Notice(format!("removed {sessions} to stay within max_state_size")));
    }
    Ok(())
}
