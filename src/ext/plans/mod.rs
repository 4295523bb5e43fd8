//! Plans that the model proposes in plan mode, and that the user approves or sends back.

mod partial_json;

use crate::agent::context::TurnContext;
use crate::agent::extension::{
    CallError, Extension, Followup, HooksResult, OpenResult, Opening, ParsedCall, PromptContext,
    Reaction,
};
use crate::agent::session::SessionHandle;
use crate::agent::toolset::{ToolGroup, Toolset};
use crate::api::{CommandError, ErrorKind, ExtensionOp, Input, Kind, Plan, PlanStatus};
use crate::base::text::clip;
use crate::config::Mode;
use crate::journal::record::{DecidedBy, Record};
use crate::tools::args;
use crate::tools::optional::PROPOSE_PLAN;
use crate::workspace::prompt::Prompt;
use partial_json::{PlanDraft, plan_id};
use std::sync::Arc;

const MAX_PLAN_BYTES: usize = 256 << 10;

struct Plans;

pub fn open(opening: &mut Opening) -> OpenResult {
    if !opening.request.capabilities.plans {
        return Ok(None);
    }
    Ok(Some(Arc::new(Plans)))
}

impl Extension for Plans {
    fn tools(&self, session: &SessionHandle, toolset: &mut Toolset) {
        if toolset.caller.is_main() && session.mode() == Mode::Plan {
            toolset.add(&PROPOSE_PLAN, ToolGroup::Wanted);
        }
    }

    fn prompt(&self, context: &PromptContext, prompt: &mut Prompt) {
        if context.offers(PROPOSE_PLAN.name) {
            prompt.plan_tool = Some(PROPOSE_PLAN.name);
        }
    }

    fn turn_started(self: Arc<Self>, turn: &mut TurnContext) -> HooksResult {
        if !turn.is_main() || turn.session().mode() != Mode::Plan {
            return Ok(None);
        }
        Ok(Some(Box::new(PlanDraft::new(turn.session().shared.id.clone()))))
    }

    fn run_tool(&self, turn: &mut TurnContext, parsed: ParsedCall) -> Result<String, CallError> {
        let ParsedCall { call, args, .. } = parsed;
        let title = args::line(&args.filled("title")?);
        let markdown = args.filled("plan")?;
        if markdown.len() > MAX_PLAN_BYTES {
            let refusal = "The plan is longer than 256 KiB. Propose a shorter one.";
            return Err(CallError::Refused(refusal.into()));
        }
        let id = plan_id(&turn.session().shared.id, &call.id);
        let result = format!(
            r#"{{"status":"proposed","id":"{id}","note":"The user will approve or revise it."}}"#
        );
        let plan = Arc::new(Plan { id, title, markdown, status: PlanStatus::Pending });
        turn.record(Record::Plan(plan.clone()))?;
        turn.emit(Kind::Plan(plan));
        turn.summary.awaits_user = true;
        Ok(result)
    }

    fn handle(self: Arc<Self>, session: &SessionHandle, op: ExtensionOp, client: &str) -> Reaction {
        let (plan, mode, typed, request) = match op {
            ExtensionOp::ApprovePlan { id, mode, notes } => {
                let mode = if mode == Mode::Plan { Mode::AutoEdit } else { mode };
                session.config.settings.permit_mode(mode).map_err(CommandError::invalid)?;
                let plan = review(session, &id, PlanStatus::Approved)?;
                let mut typed = format!("I approve the plan \"{}\".", plan.title);
                if !notes.trim().is_empty() {
                    typed += &format!(" Notes: {}", notes.trim());
                }
                let request =
                    format!("Plan mode is over. Carry the plan out now:\n\n{}", plan.markdown);
                (plan, mode, typed, request)
            }
            ExtensionOp::RevisePlan { id, feedback } => {
                if feedback.trim().is_empty() {
                    return Err(ErrorKind::Invalid
                        .because("revising a plan needs feedback that says what to change"));
                }
                let plan = review(session, &id, PlanStatus::Revising)?;
                let typed = format!("Revise the plan \"{}\": {}", plan.title, feedback.trim());
                // A new plan needs plan mode, which a restart may have ended.
                (plan, Mode::Plan, typed, "Call propose_plan again with the whole new plan.".into())
            }
            _ => return Ok(Vec::new()),
        };
        let mut followups = vec![Followup::Emit(Kind::Plan(plan))];
        if mode != Mode::Plan || session.mode() != Mode::Plan {
            session.shared.gate.set_mode(mode, DecidedBy::Client(client.into()))?;
            followups.push(Followup::ModeChanged(mode));
        }
        let mut input = Input::text(format!("{typed}\n\n{request}"));
        input.message.typed = Some(typed);
        followups.push(Followup::Send(input));
        Ok(followups)
    }
}

/// Records the user's decision on a plan.
fn review(
    session: &SessionHandle,
    id: &str,
    status: PlanStatus,
) -> Result<Arc<Plan>, CommandError> {
    let journal = &session.shared.journal;
    let found = journal.state().plans.iter().find(|plan| plan.id == id).cloned();
    let plan = found
        .ok_or_else(|| ErrorKind::NotPending.because(format!("unknown plan: {}", clip(id, 80))))?;
    if plan.status == PlanStatus::Approved {
        return Err(ErrorKind::NotPending.because(format!("plan {id} is already approved")));
    }
    if journal.state().plans.last().is_some_and(|latest| latest.id != id) {
        return Err(ErrorKind::NotPending.because(format!("a newer plan has replaced plan {id}")));
    }
    let plan = Arc::new(Plan { status, ..(*plan).clone() });
    journal.record_durably(&Record::Plan(plan.clone()))?;
    Ok(plan)
}
