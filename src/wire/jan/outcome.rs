//! How a turn ended, and what it came to, in Jan's terms.

use super::events::arguments;
use super::types::{
    CheckResult, Denial, FileChange, NotRestored, PROTOCOL_VERSION, Problem, RunResult,
    StreamEvent, Usage,
};
use crate::api::{Cause, Ending, Fault, Leftover, Summary};
use crate::config::Settings;
use crate::frontend::journal_head;
use crate::message::{self, Call};
use std::sync::Arc;

pub fn last_event(summary: &Summary) -> StreamEvent<'_> {
    match problem(&summary.ending) {
        Some(Problem { code, message }) => StreamEvent::Error { code, message },
        None => StreamEvent::Done {
            stop_reason: stop_reason(&summary.ending),
            usage: summary.last_usage.into(),
        },
    }
}

pub fn result<'a>(
    summary: &'a Summary,
    session: Option<&'a str>,
    model: Option<&'a str>,
    settings: Option<&'a Settings>,
) -> RunResult<'a> {
    let error = problem(&summary.ending);
    let denial =
        |call: &'a Arc<Call>| Denial { id: &call.id, tool_name: &call.name, args: arguments(call) };
    let left = |it: &'a Leftover| NotRestored { path: &it.path, reason: &it.reason };
    let mut usage = summary.usage;
    // These two are always numbers here; only the cache counts may be missing.
    usage.input.get_or_insert(0);
    usage.output.get_or_insert(0);
    RunResult {
        r#type: "result",
        protocol_version: PROTOCOL_VERSION,
        is_error: error.is_some(),
        result: &summary.answer,
        stop_reason: stop_reason(&summary.ending),
        error,
        session_id: session,
        model: model.unwrap_or_default(),
        duration_ms: summary.duration.as_millis() as u64,
        num_turns: summary.steps,
        usage: Usage { estimated_cost_usd: summary.cost_usd, ..usage.into() },
        permission_denials: (!summary.denied.is_empty())
            .then(|| summary.denied.iter().map(denial).collect()),
        journal: journal_head(summary),
        changes: changes(summary),
        attempt: summary.attempt.as_ref().map(|it| it.to_string_lossy()),
        project: settings.map(|it| it.project.to_string_lossy()),
        exit_code: summary.exit_code(settings.is_some_and(|it| it.strict)),
        check: summary.check.as_ref().map(|it| CheckResult {
            command: it.command.clone(),
            passed: it.passed,
            tries: it.tries,
        }),
        rolled_back: summary.rolled_back,
        not_restored: (!summary.not_restored.is_empty())
            .then(|| summary.not_restored.iter().map(left).collect()),
        commit: summary.commit.as_deref(),
    }
}

pub fn changes(summary: &Summary) -> Vec<FileChange<'_>> {
    let changes = summary.changes.iter().map(|file| FileChange {
        path: &file.path,
        kind: file.kind(),
        before: file.before.as_deref(),
        after: file.after.as_deref(),
    });
    changes.collect()
}

fn stop_reason(ending: &Ending) -> &str {
    match ending {
        Ending::Done(reason) => reason,
        Ending::OverBudget => "budget_exceeded",
        Ending::Interrupted(Cause::Timeout) | Ending::TurnCap(_) | Ending::Failed(..) => "error",
        Ending::Interrupted(_) => "aborted",
    }
}

fn problem(ending: &Ending) -> Option<Problem> {
    let code = match ending {
        // The client asked for it.
        Ending::Interrupted(Cause::User) => return None,
        Ending::Failed(Fault::Setup, _) => "setup_error",
        Ending::Failed(Fault::Upstream, _) => "upstream_error",
        Ending::Failed(Fault::Overflow, _) => "context_overflow",
        Ending::Failed(Fault::Diverged, _) => "diverged",
        Ending::Interrupted(Cause::Timeout) => "timeout",
        Ending::Interrupted(_) => "interrupted",
        _ => "error",
    };
    ending.problem().map(|message| Problem { code, message })
}

impl From<message::Usage> for Usage {
    fn from(usage: message::Usage) -> Self {
        Self {
            prompt_tokens: usage.input,
            completion_tokens: usage.output,
            total_tokens: usage.total(),
            cached_tokens: usage.cache_read,
            cache_write_tokens: usage.cache_write,
            estimated_cost_usd: None,
        }
    }
}
