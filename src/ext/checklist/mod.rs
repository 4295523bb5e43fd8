//! The model's checklist for a task of several steps, which clients show.

use crate::agent::context::TurnContext;
use crate::agent::extension::{CallError, Extension, ParsedCall};
use crate::agent::session::SessionHandle;
use crate::agent::toolset::{ToolGroup, Toolset};
use crate::api::{Kind, Step, StepStatus};
use crate::base::json::Node;
use crate::config::keys::one_of;
use crate::journal::record::Record;
use crate::tools::args;
use crate::tools::optional::UPDATE_PLAN;

const MAX_STEPS: usize = 100;

#[derive(Default)]
pub struct Checklist;

impl Extension for Checklist {
    fn tools(&self, _: &SessionHandle, toolset: &mut Toolset) {
        toolset.add(&UPDATE_PLAN, ToolGroup::Roomy);
    }

    fn run_tool(&self, turn: &mut TurnContext, parsed: ParsedCall) -> Result<String, CallError> {
        let steps = args::each(&parsed.args.list("plan")?, MAX_STEPS, step)?;
        let result = format!(r#"{{"ok":true,"steps":{}}}"#, steps.len());
        turn.record(Record::Checklist { steps: steps.clone() })?;
        turn.emit(Kind::Checklist(steps));
        Ok(result)
    }
}

fn step(entry: &Node) -> Result<Step, String> {
    let status = one_of(entry["status"].as_str().unwrap_or("pending"), &StepStatus::NAMES);
    let status = status.map_err(|cause| format!("status: {cause}."))?;
    Ok(Step { step: args::text_in(entry, "step")?, status })
}
