//! The first half of a call's way through the gate: the deny rules and the guard hooks.

use super::authorize::{Denied, Gate};
use super::calls::{Screening, ToolCall, deny};
use super::hooks::{self, HookDecision, HookedTool};
use crate::config::rule::Rule;
use crate::journal::record::DecidedBy;
use crate::policy::assess::Assessor;
use crate::policy::rules::Rules;
use crate::policy::{Action, Verdict};

/// Refuses what no answer could allow, before anything is read on the call's behalf.
pub fn screen(
    gate: &Gate,
    request: &mut ToolCall,
    tool: &HookedTool,
    action: Action,
    named: String,
) -> Result<Box<Screening>, Denied> {
    let call = request.call;
    let mut assessment = gate.assessor().assess(tool.name, action, &named);
    if request.caller.is_read_only() && !assessment.only_reads() {
        assessment.denied.get_or_insert(DecidedBy::Guard("this subagent may only read".into()));
    }
    let open_calls = &request.journal.history().open_calls;
    if open_calls.iter().any(|open| open.waiting && open.call.id == call.id) {
        let reason = "it was waiting for approval when Treadle last stopped";
        assessment.must_ask.get_or_insert(reason.into());
    }
    if let Verdict::Deny(by) = gate.session.judge(&assessment) {
        return Err(deny(request, by, None, ""));
    }
    let may_cover = |rule: &Rule| {
        // A rule that cannot be compiled leaves its guard for every call.
        let Ok(rules) = Rules::compile(std::slice::from_ref(rule), &gate.settings) else {
            return true;
        };
        let assessor = Assessor { rules: rules.into(), ..gate.assessor() };
        assessor.assess(tool.name, assessment.action.clone(), &named).must_ask.is_some()
    };
    for output in hooks::guard_call(gate, call, tool, &may_cover, request.cancel) {
        request.cancel.check()?;
        match output.decision {
            HookDecision::Block => {
                return Err(deny(request, DecidedBy::Hook(output.command), None, &output.text));
            }
            HookDecision::Ask => {
                assessment.must_ask = Some(format!("a hook asks: {}", output.text))
            }
            HookDecision::Pass => {}
        }
    }
    Ok(Box::new(Screening { call: call.id.clone(), assessment, named }))
}
