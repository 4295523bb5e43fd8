//! Defers the calls that need approval while nobody attends. Each becomes an action, which the user
//! decides on later. The action then passes the same gate, outside the conversation.

use crate::agent::extension::{Extension, Followup, OpenResult, Opening};
use crate::agent::handle::AgentHandle;
use crate::agent::session::SessionHandle;
use crate::agent::tool_calls::run_side_call;
use crate::api::{CommandError, Decision, Deferred, ErrorKind, ExtensionOp, Input, Kind, Request};
use crate::base::text::clip;
use crate::base::{lock, now_ms, sha256};
use crate::gate::{ApprovalReply, Caller, PermissionDecision};
use crate::journal::record::{DecidedBy, Record};
use crate::journal::views::fold::fold;
use crate::journal::views::history::History;
use crate::message::{Call, Outcome};
use crate::provider::provenance::canonical;
use crate::tools::label;
use std::sync::{Arc, Mutex};

const MAX_ACTIONS: usize = 256;

/// The open actions are in the journal's state, and change only under this lock. The lock holds the
/// digests of the decided actions, each with whether it was allowed.
#[derive(Default)]
struct Actions(Mutex<Vec<(String, bool)>>);

pub fn open(_: &mut Opening) -> OpenResult {
    Ok(Some(Arc::new(Actions::default())))
}

impl Extension for Actions {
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

        let decided = lock(&self.0);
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

    fn handle(
        self: Arc<Self>,
        session: &SessionHandle,
        op: ExtensionOp,
        client: &str,
    ) -> Result<Vec<Followup>, CommandError> {
        let ExtensionOp::DecideAction { id, allow } = op else { return Ok(Vec::new()) };
        let journal = &session.shared.journal;
        let mut decided = lock(&self.0);
        let found = journal.state().deferred.iter().find(|action| action.id == id).cloned();
        let action = found.ok_or_else(|| {
            ErrorKind::NotPending.because(format!("unknown deferred action: {}", clip(&id, 80)))
        })?;
        let by = DecidedBy::Client(client.into());
        // The decision is recorded first, so that a crash never makes the call run a second time.
        journal.record_durably(&Record::Decided { id, allowed: allow, by: by.clone() })?;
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
    let what = format!(
        "deferred action {} ({}: {})",
        action.id,
        action.call.name,
        clip(&action.subject, 200)
    );
    let text = match &outcome {
        None => format!("I denied {what}, and it did not run."),
        Some(outcome) => {
            let verb = if outcome.is_error { "failed" } else { "ran" };
            format!(
                "[The user allowed {what}, and it {verb}. Its result, which the user did not \
                 write, follows.]\n{}",
                outcome.text
            )
        }
    };
    let input = Input { is_report: true, ..Input::automatic(text) };
    vec![Followup::Report(input), Followup::Emit(Kind::ActionDecided { action, outcome })]
}
