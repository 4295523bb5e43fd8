//! What a user may say of a session's goal, plans and pinned skills.

use super::dispatcher::{Caller, DONE, Dispatcher, Handled, Sequel, then};
use super::goal;
use crate::agent::session::SessionHandle;
use crate::api::{Amendment, CommandError, ErrorKind, Input, Kind, SessionId, SkillKind};
use crate::base::text::clip;
use crate::config::Mode;
use crate::journal::record::Record;
use crate::journal::views::session_state::{Plan, PlanStatus};
use std::sync::Arc;

impl Dispatcher {
    pub(crate) fn amend(
        &mut self,
        caller: Caller,
        id: &SessionId,
        amendment: Amendment,
    ) -> Handled {
        let slot = self.slot(id)?;
        match amendment {
            Amendment::Pin(_) => slot.require_idle()?,
            Amendment::ApprovePlan { .. } | Amendment::RevisePlan { .. } => {
                slot.queue.check_room(&Input::default())?
            }
            _ => {}
        }
        let (desk, caller) = (slot.desk.clone(), Caller { ordered: true, ..caller });
        self.job(caller, Box::new(move || carry_out(&desk, caller, amendment)))
    }
}

fn carry_out(
    desk: &SessionHandle,
    caller: Caller,
    amendment: Amendment,
) -> Result<Sequel, CommandError> {
    let (id, ledger) = (desk.shared.id.clone(), &desk.shared.journal);
    let goal = match amendment {
        Amendment::SetGoal { objective, token_budget } => goal::set(desk, objective, token_budget)?,
        Amendment::GoalStatus(status) => {
            goal::set_status(desk, status).map_err(CommandError::invalid)?
        }
        Amendment::Pin(name) => {
            let skill = desk.config.library.find(SkillKind::Skill, name.trim_start_matches('/'));
            let skill = skill.ok_or_else(|| {
                CommandError::invalid(format!("unknown skill: {}", clip(&name, 80)))
            })?;
            skill.expand("")?;
            let mut skills = ledger.state().pins.clone();
            skills.extend((!skills.contains(&skill.name)).then(|| skill.name.clone()));
            ledger.record_durably(&Record::Pins { skills })?;
            return then(|_| DONE);
        }
        Amendment::ApprovePlan { id, mode, notes } => {
            let mode = if mode == Mode::Plan { Mode::AutoEdit } else { mode };
            desk.config.settings.permit_mode(mode).map_err(CommandError::invalid)?;
            return review(desk, caller, &id, Some(mode), &notes);
        }
        Amendment::RevisePlan { feedback, .. } if feedback.trim().is_empty() => {
            return Err(CommandError::invalid(
                "revising a plan needs feedback that says what to change".into(),
            ));
        }
        Amendment::RevisePlan { id, feedback } => {
            return review(desk, caller, &id, None, &feedback);
        }
    };
    then(move |engine| {
        engine.emit(Some(&id), Kind::Goal(goal.map(Box::new)));
        DONE
    })
}

/// With a mode to carry it out in, the plan is approved.
fn review(
    desk: &SessionHandle,
    caller: Caller,
    id: &str,
    mode: Option<Mode>,
    words: &str,
) -> Result<Sequel, CommandError> {
    let found = desk.shared.journal.state().plans.iter().find(|plan| plan.id == id).cloned();
    let plan = found
        .ok_or_else(|| ErrorKind::NotPending.because(format!("unknown plan: {}", clip(id, 80))))?;
    if plan.status == PlanStatus::Approved {
        return Err(ErrorKind::NotPending.because(format!("plan {id} is already approved")));
    }
    let status = if mode.is_some() { PlanStatus::Approved } else { PlanStatus::Revising };
    let plan = Arc::new(Plan { status, ..(*plan).clone() });
    desk.shared.journal.record_durably(&Record::Plan(plan.clone()))?;
    let (title, words) = (&plan.title, words.trim());
    let typed = match mode {
        None => format!("Revise the plan \"{title}\": {words}"),
        Some(_) if words.is_empty() => format!("I approve the plan \"{title}\"."),
        Some(_) => format!("I approve the plan \"{title}\". Notes: {words}"),
    };
    let mut input = Input::text(match mode {
        None => format!("{typed}\n\nCall propose_plan again with the whole new plan."),
        Some(_) => {
            format!("{typed}\n\nPlan mode is over. Carry the plan out now:\n\n{}", plan.markdown)
        }
    });
    input.message.typed = Some(typed);
    let session = desk.shared.id.clone();
    // After a restart the session may no longer be in plan mode, which a new plan needs.
    let mode = mode.or((desk.mode() != Mode::Plan).then_some(Mode::Plan));
    then(move |engine| {
        engine.emit(Some(&session), Kind::Plan(plan));
        mode.map_or(Ok(()), |mode| engine.set_mode(&session, mode))?;
        engine.send(caller, &session, input)
    })
}
