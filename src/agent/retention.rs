//! Keeps the state folder within `max_state_size`, by pruning before and after each turn.

use super::context::TurnContext;
use super::prune::{self, Retention, prunable_bytes, size_of};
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
    if limit == 0 || settings.ephemeral || !turn.is_main() || size_of(state) <= limit {
        return;
    }
    if let Err(cause) = prune_oldest(turn, state) {
        turn.warn_once(format!("max_state_size: {cause}"));
    } else if size_of(state) > limit {
        turn.warn_once(format!(
            "{} is larger than max_state_size, and all that is left in it is in use or is not a \
             session; start a new session, remove worktrees, or raise the limit",
            state.display()
        ));
    }
}

fn prune_oldest(turn: &TurnContext, state: &Path) -> Result<(), String> {
    let store = Store::at(state);
    let session = &turn.session().shared;
    // A quarter is left free, so that the next turns have room and need not prune again.
    let target = turn.settings().max_state_size / 4 * 3;
    let other_files = size_of(state).saturating_sub(prunable_bytes(state));
    let retention = Retention {
        bytes: Some(target.saturating_sub(other_files)),
        own: Some((session.id.to_string(), session.opened)),
        ..Retention::default()
    };
    let plan = prune::plan(&store, &retention)?;
    if plan.is_empty() {
        return Ok(());
    }
    let subject = format!("remove unused blobs, and the sessions [{}]", plan.sessions.join(", "));
    let effect = Effect::External { subject, class: EffectClass::Actuator };
    turn.env.authorize(Origin::Operator("prune"), effect)?;
    plan.carry_out(&store, false)?;
    if !plan.sessions.is_empty() {
        let sessions = count(plan.sessions.len(), "old session");
        turn.emit(Kind::Notice(format!("removed {sessions} to stay within max_state_size")));
    }
    Ok(())
}
