//! Calls outside the conversation: those that a client makes itself, and those that were put off
//! while nobody attended. They pass the same gate and are in the same journal.

use super::dispatcher::{Caller, DONE, Dispatcher, Handled, then};
use super::link::{Link, Role};
use super::requests::{Pending, PermissionDecision, Reply};
use super::session::Session;
use super::turn::Turn;
use crate::agent::session::SessionHandle;
use crate::api::{
    Answer, Command, Decision, ErrorKind, Input, InternalOp, Kind, Op, SessionId, Summary,
};
use crate::base::cancel::Cancel;
use crate::base::text::clip;
use crate::base::{now_ms, sha256};
use crate::journal::record::{DecidedBy, Record};
use crate::journal::store::new_id;
use crate::journal::views::history::History;
use crate::journal::views::session_state::Deferred;
use crate::journal::{Journal, fold};
use crate::message::{Call, Outcome};
use crate::provider::provenance::canonical;
use crate::tools::label;
use std::sync::Arc;

const MAX_DEFERRED: usize = 256;

impl Dispatcher {
    pub(crate) fn attend(&mut self, caller: Caller, id: &SessionId, attended: bool) -> Handled {
        self.slot(id)?.attended = attended;
        let waiting = self.requests.len();
        self.judge_again(id);
        if let (Some(tag), true) = (caller.tag, self.requests.len() < waiting) {
            // It comes round again once the calls that it has put off are recorded and announced.
            let again =
                Command::overlapping(tag, Some(id.clone()), InternalOp::Attend(attended).into());
            self.backlog.push_front(Command { client: caller.client, ..again });
            return Ok(None);
        }
        self.emit(Some(id), Kind::Attended(attended));
        DONE
    }

    /// The same call again gets the open action, or the decision already made. A new action is on
    /// the disk before anybody hears of it, so that no decision can be recorded ahead of it.
    pub(crate) fn defer(&mut self, Pending { session, request, worker, .. }: Pending) {
        let Ok(slot) = self.slot(&session) else { return };
        let (call, ledger) = (&request.call, slot.desk.shared.journal.clone());
        let parts = [&label(call).tool, &canonical(&call.arguments), &ledger.project];
        let digest = sha256(parts.map(String::as_str).join("\0").as_bytes());
        let known = if let Some(open) = slot.deferred.iter().find(|it| it.digest == digest) {
            Some(Reply::Deferred(open.clone()))
        } else if let Some((_, allowed)) = slot.decided.iter().rfind(|it| it.0 == digest) {
            let decision = if *allowed { Decision::AllowOnce } else { Decision::Deny };
            let by = DecidedBy::Grant(format!("action {}", &digest[..8]));
            Some(Reply::Ruling(PermissionDecision::new(decision, by)))
        } else {
            (slot.deferred.len() >= MAX_DEFERRED).then(|| refused("too many actions wait already"))
        };
        if let Some(reply) = known {
            return drop(worker.send(reply));
        }
        let created_at = now_ms();
        let action = Arc::new(Deferred {
            id: format!("act-{created_at}-{}", &digest[..8]),
            call: (**call).clone(),
            subject: request.approval().map(|it| it.subject.clone()).unwrap_or_default(),
            agent: request.agent.as_deref().map(Into::into),
            digest,
            created_at,
        });
        slot.deferred.push(action.clone());
        let work = move || {
            let recorded = ledger.record_durably(&Record::Deferred(action.clone()));
            then(move |engine| {
                let reply = if let Err(cause) = recorded {
                    engine.slot(&session)?.deferred.retain(|open| open.id != action.id);
                    refused(&cause)
                } else {
                    engine.emit(Some(&session), Kind::Deferred(action.clone()));
                    Reply::Deferred(action)
                };
                let _ = worker.send(reply);
                DONE
            })
        };
        let _ = self.job(Caller { client: "", tag: None, ordered: true }, Box::new(work));
    }

    pub(crate) fn decide_action(
        &mut self,
        caller: Caller,
        id: &SessionId,
        action: &str,
        allowed: bool,
    ) -> Handled {
        let slot = self.slot(id)?;
        let action =
            slot.deferred.extract_if(.., |open| open.id == action).next().ok_or_else(|| {
                ErrorKind::NotPending
                    .because(format!("unknown deferred action: {}", clip(action, 80)))
            })?;
        slot.decided.drain(..slot.decided.len().saturating_sub(MAX_DEFERRED));
        slot.decided.push((action.digest.clone(), allowed));
        let (desk, cancel, id) = (slot.desk.clone(), Cancel::default(), id.clone());
        slot.side_calls.push((caller, cancel.clone()));
        let work = move || {
            let by = DecidedBy::Client(caller.client.into());
            // Recorded first, so that after a crash the call is never run a second time.
            let decided = Record::Decided { id: action.id.clone(), allowed, by: by.clone() };
            let recorded = desk.shared.journal.record_durably(&decided);
            let call = Call { id: action.id.clone(), ..action.call.clone() };
            let outcome = (allowed && recorded.is_ok()).then(|| {
                let known = known_files(&desk, action.agent.as_deref());
                Box::new(run(desk, known, cancel, call, Some(by)))
            });
            then(move |engine| {
                engine.forget_side_call(&id, caller);
                recorded?;
                let op = Op::Send(Input::text(report(&action, outcome.as_deref())));
                engine.backlog.push_back(Command {
                    session: Some(id.clone()),
                    client: "",
                    ..Command::new(0, op)
                });
                engine.emit(Some(&id), Kind::ActionDecided { action, outcome });
                DONE
            })
        };
        self.job(Caller { ordered: !allowed, ..caller }, Box::new(work))
    }

    pub(crate) fn call(
        &mut self,
        caller: Caller,
        id: &SessionId,
        name: String,
        arguments: String,
    ) -> Handled {
        let (slot, cancel, id) = (self.slot(id)?, Cancel::default(), id.clone());
        slot.side_calls.push((caller, cancel.clone()));
        let desk = slot.desk.clone();
        let work = move || {
            let call = Call { id: format!("side-{}", new_id()), name, arguments, opaque: None };
            let outcome = run(desk, History::default(), cancel, call, None);
            then(move |engine| {
                engine.forget_side_call(&id, caller);
                Ok(Some(Answer::Called(outcome.into())))
            })
        };
        self.job(Caller { ordered: false, ..caller }, Box::new(work))
    }

    fn forget_side_call(&mut self, id: &SessionId, caller: Caller) {
        self.slot(id).into_iter().for_each(|slot| slot.side_calls.retain(|(by, _)| *by != caller));
    }
}

fn refused(why: &str) -> Reply {
    Reply::Ruling(PermissionDecision::new(Decision::Deny, DecidedBy::Nobody(why.into())))
}

/// An action may wait for days, and must not overwrite what the user has saved meanwhile.
fn known_files(desk: &SessionHandle, agent: Option<&str>) -> History {
    let (ledger, mut known) = (&desk.shared.journal, History::default());
    let run = ledger.state().agents.iter().find(|run| Some(&*run.path) == agent).cloned();
    let id = run.as_ref().map_or(&ledger.id, |run| &run.session);
    if let Some(Ok(folded)) = ledger.store.as_ref().map(|store| fold(store, id, u64::MAX)) {
        known.seen = folded.history.seen;
    }
    known
}

/// `approved` stands for an answer given before the call; deny rules and hooks still bind it.
pub(crate) fn run(
    desk: SessionHandle,
    known: History,
    cancel: Cancel,
    mut call: Call,
    approved: Option<DecidedBy>,
) -> Outcome {
    let journal = Journal::on(desk.shared.journal.clone(), known);
    let mut session = Session::new(journal, desk.shared.jobs.clone());
    let link = Link::new(desk, cancel, Arc::default(), Role::Side { approved });
    link.config.secrets.mask(&mut call.arguments);
    let model = link.config.settings.model().ok().map(|(model, _)| model);
    if call.name.starts_with("mcp__") {
        let _ = link.shared.mcp.settle(&link.cancel);
    }
    let mut summary = Summary::default();
    let ran = Turn::begin(&mut session, &link, model.as_ref(), &mut summary).run_side_call(call);
    ran.unwrap_or_else(|ending| Outcome::error(ending.problem().unwrap_or_default()))
}

fn report(action: &Deferred, outcome: Option<&Outcome>) -> String {
    let what = format!(
        "deferred action {} ({}: {})",
        action.id,
        action.call.name,
        clip(&action.subject, 200)
    );
    match outcome {
        None => format!("I denied {what}, and it did not run."),
        Some(outcome) if outcome.is_error => {
            format!("I allowed {what}, and it failed:\n{}", outcome.text)
        }
        Some(outcome) => format!("I allowed {what}, and it ran:\n{}", outcome.text),
    }
}
