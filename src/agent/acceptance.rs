//! Checks a finished turn against the user's demands. The model is told what is wrong, a few times
//! at most.

use super::context::TurnContext;
use super::extension::{Hooks, TurnResult};
use crate::api::{Ending, Fault, Kind};
use crate::base::json::{Node, Raw};
use crate::base::schema::all_faults;
use crate::base::text::{clip, head_and_tail};
use crate::gate::Origin;
use crate::journal::record::{CHECK_ID, Record};
use crate::journal::store::new_id;
use crate::message::{Call, CallResult, Outcome};
use crate::tools::{CallContext, Job, shell};
use std::time::Duration;

const SCHEMA_RETRIES: u32 = 2;

#[derive(Default)]
pub(super) struct Acceptance {
    failed_checks: u64,
    /// The final answer has been sent back this many times for its form.
    corrections: u32,
}

impl Acceptance {
    /// Returns false if the model has been told to try again.
    pub fn accepts(&mut self, turn: &mut TurnContext, hooks: &mut Hooks) -> TurnResult<bool> {
        if !turn.is_main() {
            return Ok(true);
        }
        Ok(self.passes_check(turn, hooks, turn.settings().check_retries)?
            && self.fits_schema(turn)?)
    }

    pub fn passes_check(
        &mut self,
        turn: &mut TurnContext,
        hooks: &mut Hooks,
        retries: u64,
    ) -> TurnResult<bool> {
        let Some(command) = &turn.settings().check else { return Ok(true) };
        for hook in hooks.iter_mut() {
            hook.before_check(turn)?;
        }
        let outcome = run_check(turn, command)?;
        let check = turn.summary.check.get_or_insert_default();
        check.tries += 1;
        check.passed = !outcome.is_error;
        for hook in hooks.iter_mut() {
            hook.after_check(turn)?;
        }
        let verdict = if outcome.is_error { "failed" } else { "passed" };
        let mut report = format!("the check `{}` {verdict}", clip(command, 200));
        turn.env.secrets.mask(&mut report);
        if outcome.is_error {
            if self.failed_checks >= retries {
                let output = head_and_tail(&outcome.text, 4000);
                return Err(Ending::Failed(Fault::Unmet, format!("{report}:\n{output}")));
            }
            self.failed_checks += 1;
            turn.inject_message(format!(
                "[You are not done: {report}. Find the cause and fix it.]\n{}",
                outcome.text
            ))?;
        }
        turn.emit(Kind::Notice(report));
        Ok(!outcome.is_error)
    }

    fn fits_schema(&mut self, turn: &mut TurnContext) -> TurnResult<bool> {
        let Some(schema) = &turn.settings().output_schema else { return Ok(true) };
        let answer = unfenced(&turn.summary.answer).to_owned();
        let faults = match Node::parse(&answer) {
            Ok(value) => all_faults(&schema.node(), &value).join("; "),
            Err(error) => format!("it is not JSON ({error})"),
        };
        if faults.is_empty() {
            turn.summary.answer = answer;
            return Ok(true);
        }
        if self.corrections == SCHEMA_RETRIES {
            let problem = format!("the answer does not match --output-schema: {faults}");
            return Err(Ending::Failed(Fault::Unmet, problem));
        }
        self.corrections += 1;
        turn.inject_message(format!(
            "[Your answer does not match the schema: {faults}. Answer again, with the JSON alone.]"
        ))?;
        Ok(false)
    }
}

/// Runs the check command. It is the user's own, so no rule judges it. It runs the model's code, so
/// it is confined as the model's commands are.
fn run_check(turn: &mut TurnContext, command: &str) -> TurnResult<Outcome> {
    let timeout = turn.settings().check_timeout.as_secs().max(1);
    let arguments = Raw::object(|arguments| {
        arguments.put("command", command).put("timeout", &timeout);
    });
    let job =
        shell::plain_job(command, Duration::from_secs(timeout)).map_err(Ending::setup_failure)?;
    let Job::Run(effect, work) = job else { return Err(Ending::internal_error()) };
    let id = format!("{CHECK_ID}{}", new_id());
    let mut call =
        Call { id, name: "shell".into(), arguments: arguments.text().into(), opaque: None };
    turn.env.secrets.mask(&mut call.arguments);
    turn.agent.cancel.check()?;
    let permit = turn.env.authorize(Origin::Check(&call), effect);
    let permit = permit.map_err(|denied| Ending::journal_failure(denied.into()))?;
    let context =
        CallContext { env: turn.env.clone(), progress: Box::new(drop), buffers: Vec::new() };
    let outcome = work(permit, &context).unwrap_or_else(Outcome::error);
    let result = CallResult { call: call.id, tool: call.name, outcome: outcome.clone() };
    turn.record(Record::SideResult(result))?;
    turn.agent.cancel.check()?;
    Ok(outcome)
}

/// Strips the Markdown fence that models put around JSON, whatever they are told.
fn unfenced(answer: &str) -> &str {
    let inside = || answer.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n');
    inside().map_or(answer, |(_language, text)| text).trim()
}
