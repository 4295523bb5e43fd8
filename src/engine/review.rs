//! What the user demands of a finished turn. The model hears what is wrong, a few times at most.

use super::turn::{Turn, setup_failure};
use crate::api::{Ending, Fault, Kind};
use crate::base::json::{Node, Raw};
use crate::base::schema::all_faults;
use crate::base::text::{clip, head_and_tail};
use crate::journal::record::{DecidedBy, Record};
use crate::journal::store::new_id;
use crate::message::{Call, CallResult, Outcome};
use crate::tools::{CallContext, Work, shell};

const SCHEMA_RETRIES: u32 = 2;
/// How the id of a check's call begins.
pub const CHECK_ID: &str = "check-";

impl Turn<'_> {
    /// False if the model has been told to try again.
    pub(crate) fn review_answer(&mut self) -> Result<bool, Ending> {
        Ok(self.review_claims()?
            && self.review_work(self.link.config.settings.check_retries)?
            && self.review_form()?)
    }

    /// A budget stop is no failure, so it must not get past the check.
    pub(crate) fn review_unfinished(&mut self, ending: Ending) -> Result<Ending, Ending> {
        if ending == Ending::OverBudget {
            self.review_work(0)?;
        }
        Ok(ending)
    }

    fn review_work(&mut self, retries: u64) -> Result<bool, Ending> {
        let link = self.link;
        let Some(command) = link.config.settings.check.as_ref().filter(|_| link.role.is_main())
        else {
            return Ok(true);
        };
        let outcome = self.run_check(command)?;
        let verdict = if outcome.is_error { "failed" } else { "passed" };
        let mut report = format!("the check `{}` {verdict}", clip(command, 200));
        self.bench.secrets.mask(&mut report);
        if outcome.is_error && self.failed_checks >= retries {
            return Err(Ending::Failed(
                Fault::Unmet,
                format!("{report}:\n{}", head_and_tail(&outcome.text, 4000)),
            ));
        } else if outcome.is_error {
            self.failed_checks += 1;
            self.tell(format!(
                "[You are not done: {report}. Find the cause and fix it.]\n{}",
                outcome.text
            ))?;
        }
        link.emit(Kind::Notice(report));
        Ok(!outcome.is_error)
    }

    /// The command is the user's own, so no rule judges it. It runs the model's code, so it is
    /// confined as the model's commands are.
    fn run_check(&mut self, command: &str) -> Result<Outcome, Ending> {
        let timeout = self.link.config.settings.check_timeout.as_secs().max(1);
        let arguments = Raw::object(|it| _ = it.put("command", command).put("timeout", &timeout));
        let mut call = Call {
            id: format!("{CHECK_ID}{}", new_id()),
            name: "shell".into(),
            arguments: arguments.text().into(),
            opaque: None,
        };
        let job = shell::TOOL.prepare(&call.arguments, &self.bench.scope).map_err(setup_failure)?;
        self.bench.secrets.mask(&mut call.arguments);
        self.record(Record::SideCall(call.clone()))?;
        let by = DecidedBy::Client("--check".into());
        self.record(Record::Permission {
            call: call.id.clone(),
            allowed: true,
            by,
            asked: None,
            hunks: None,
        })?;
        self.record_intent(&call, Vec::new())?;
        let Work::Run(task) = job.work else { unreachable!("the shell only runs") };
        let outcome = task(&CallContext {
            bench: self.bench.clone(),
            progress: Box::new(drop),
            buffers: Vec::new(),
        })
        .unwrap_or_else(Outcome::error);
        self.record(Record::SideResult(CallResult {
            call: call.id,
            tool: call.name,
            outcome: outcome.clone(),
        }))?;
        self.link.cancel.check()?;
        Ok(outcome)
    }

    fn review_form(&mut self) -> Result<bool, Ending> {
        let link = self.link;
        let Some(schema) =
            link.config.settings.output_schema.as_ref().filter(|_| link.role.is_main())
        else {
            return Ok(true);
        };
        let answer = unfenced(&self.summary.answer).to_owned();
        let faults = match Node::parse(&answer) {
            Ok(value) => all_faults(&schema.node(), &value).join("; "),
            Err(error) => format!("it is not JSON ({error})"),
        };
        if faults.is_empty() {
            self.summary.answer = answer;
            return Ok(true);
        } else if self.corrections == SCHEMA_RETRIES {
            return Err(Ending::Failed(
                Fault::Unmet,
                format!("the answer does not match --output-schema: {faults}"),
            ));
        }
        self.corrections += 1;
        self.tell(format!(
            "[Your answer does not match the schema: {faults}. Answer again, with the JSON alone.]"
        ))?;
        Ok(false)
    }
}

/// Models put JSON in a Markdown fence whatever they are told.
fn unfenced(answer: &str) -> &str {
    let inside = || answer.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n');
    inside().map_or(answer, |(_language, text)| text).trim()
}
