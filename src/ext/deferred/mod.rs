//! Defers the calls that need approval while nobody attends. Each becomes an action, which the user
//! decides on later. The action then passes the same gate, outside the conversation.

use crate::agent::context::TurnContext;
use crate::agent::extension::{
    Extension, Followup, HooksResult, OpenResult, Opening, Reaction, TurnHooks, TurnResult,
};
use crate::agent::handle::AgentHandle;
use crate::agent::session::SessionHandle;
use crate::agent::tool_calls::{UNKNOWN, run_side_call};
use crate::api::{Decision, Deferred, ErrorKind, ExtensionOp, Input, Kind, Request};
use crate::base::text::clip;
use crate::base::{lock, now_ms, sha256};
use crate::gate::{ApprovalReply, Caller, PermissionDecision};
use crate::journal::record::{DecidedBy, Record};
use crate::journal::views::fold::fold;
use crate::journal::views::history::History;
use crate::journal::views::session_state::Unreported;
use crate::message::{Call, Outcome};
use crate::provider::provenance::canonical;
use crate::tools::label;
use std::sync::{Arc, Mutex};

const MAX_ACTIONS: usize = 256;

struct Actions {
    /// The open actions are in the journal's state, and change only under this lock. It holds the
    /// digests of the decided actions, each with whether it was allowed.
    decided: Mutex<Vec<(String, bool)>>,
    /// An earlier process ended before it could tell the model these things.
    overdue: Mutex<Vec<String>>,
}

pub fn open(opening: &mut Opening) -> OpenResult {
    let mut overdue = Vec::new();
    for Unreported { action, allowed, outcome } in &opening.journal.writer.state().unreported {
        let unknown = Outcome::error(UNKNOWN);
        if *allowed && outcome.is_none() {
            opening
                .notices
                .push(format!("{} was cut off, and may have taken effect", name_of(action)));
        }
        overdue.push(report_text(action, allowed.then(|| outcome.as_ref().unwrap_or(&unknown))));
    }
    Ok(Some(Arc::new(Actions { decided: Mutex::default(), overdue: overdue.into() })))
}

impl TurnHooks for Arc<Actions> {
    fn before_step(&mut self, turn: &mut TurnContext) -> TurnResult {
        let overdue = std::mem::take(&mut *lock(&self.overdue));
        overdue.into_iter().try_for_each(|text| turn.inject_message(text))
    }
}

impl Extension for Actions {
    fn turn_started(self: Arc<Self>, turn: &mut TurnContext) -> HooksResult {
        Ok(if turn.is_main() { Some(Box::new(self)) } else { None })
    }

    /// A new action is on the disk before anybody hears of it, so that no decision can be recorded
    /// ahead of it. The same call again gets the open action, or the decision already made.
    fn defer(
        &self,
        session: &SessionHandle,
        request: &Request,
    ) -> Option<(ApprovalReply, Option<Kind>)> {
        let approval = request.approval()?;
        let journal = &session.shared.journal;
        let call = &request.call;
        let parts = [&label(call).tool, &canonical(&call.arguments), &journal.project];
        let digest = sha256(parts.map(String::as_str).join("\0").as_bytes());
        let refused =
            |reason: &str| Some((ApprovalReply::Decided(PermissionDecision::nobody(reason)), None));

        let decided = lock(&self.decided);
        let open = journal.state().deferred.clone();
        if let Some(action) = open.iter().find(|action| action.digest == digest) {
            return Some((ApprovalReply::Deferred(action.id.clone()), None));
        }
        // Under an ask rule, one approval is one run.
        if let Some(&(_, allowed)) = decided.iter().rfind(|(known, _)| *known == digest)
            && (approval.can_last || !allowed)
        {
            let decision = if allowed { Decision::AllowOnce } else { Decision::Deny };
            let by = DecidedBy::Grant(format!("action {}", &digest[..8]));
            return Some((ApprovalReply::Decided(PermissionDecision::new(decision, by)), None));
        }
        if open.len() >= MAX_ACTIONS {
            return refused("too many actions wait already");
        }
        let created_at = now_ms();
        let action = Arc::new(Deferred {
            id: format!("act-{created_at}-{}", &digest[..8]),
            call: (**call).clone(),
            subject: approval.subject.clone(),
            agent: request.agent.as_deref().map(Into::into),
            digest,
            created_at,
        });
        if let Err(cause) = journal.record_durably(&Record::Deferred(action.clone())) {
            return refused(&cause);
        }
        Some((ApprovalReply::Deferred(action.id.clone()), Some(Kind::Deferred(action))))
    }

    fn handle(self: Arc<Self>, session: &SessionHandle, op: ExtensionOp, client: &str) -> Reaction {
        let ExtensionOp::DecideAction { id, allow } = op else { return Ok(Vec::new()) };
        let journal = &session.shared.journal;
        let mut decided = lock(&self.decided);
        let found = journal.state().deferred.iter().find(|action| action.id == id).cloned();
        let action = found.ok_or_else(|| {
            ErrorKind::NotPending.because(format!("unknown deferred action: {}", clip(&id, 80)))
        })?;
        let by = DecidedBy::Client(client.into());
        // The decision is recorded first, so that a crash never makes the call run a second time.
        journal.record_durably(&Record::Decided {
            id,
            allowed: allow,
            who: by.who(),
            by: by.clone(),
        })?;
        if decided.len() > MAX_ACTIONS {
            decided.remove(0);
        }
        decided.push((action.digest.clone(), allow));
        if !allow {
            return Ok(report(action, None));
        }
        Ok(vec![Followup::Run(Box::new(move |session, cancel| {
            let agent = AgentHandle::new(session.clone(), cancel, Caller::Deferred(by));
            let call = Call { id: action.id.clone(), ..action.call.clone() };
            let outcome =
                run_side_call(&agent, known_files(session, action.agent.as_deref()), call);
            report(action, Some(outcome.into()))
        }))])
    }
}

/// Returns the history that says which files the agent has seen. An action may wait for days, and
/// must not overwrite what the user has saved meanwhile.
fn known_files(session: &SessionHandle, agent: Option<&str>) -> History {
    let journal = &session.shared.journal;
    let run = journal.state().agents.iter().find(|run| Some(&*run.path) == agent).cloned();
    let id = run.as_ref().map_or(&journal.id, |run| &run.session);
    let mut known = History::default();
    if let Some(store) = &journal.store
        && let Ok(loaded) = fold(store, id, u64::MAX)
    {
        known.seen = loaded.history.seen;
    }
    known
}

/// Tells clients and the model what became of an action. The message is marked as Treadle's,
/// since a command's output must not count as the user's words.
fn report(action: Arc<Deferred>, outcome: Option<Box<Outcome>>) -> Vec<Followup> {
    let input =
        Input { is_report: true, ..Input::automatic(report_text(&action, outcome.as_deref())) };
    vec![Followup::Report(input), Followup::Emit(Kind::ActionDecided { action, outcome })]
}

/// An action that was denied has no outcome.
fn report_text(action: &Deferred, outcome: Option<&Outcome>) -> String {
    let what = name_of(action);
    let Some(outcome) = outcome else { return format!("I denied {what}, and it did not run.") };
    let verb = if outcome.is_error { "failed" } else { "ran" };
    format!(
        "[The user allowed {what}, and it {verb}. Its result, which the user did not write, \
         follows.]\n{}",
        outcome.text
    )
}

fn name_of(action: &Deferred) -> String {
    format!("deferred action {} ({}: {})", action.id, action.call.name, clip(&action.subject, 200))
}
