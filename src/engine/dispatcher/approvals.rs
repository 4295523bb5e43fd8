//! Keeps the open requests to clients. Answering removes the entry, so nothing is answered twice.
//! Silence, an error or a closed pipe never approves.

use super::state::{DONE, Dispatcher, Handled, Reply, ReplyTo, Route, SessionEntry, then};
use crate::agent::link::{ClientReply, OpenRequest};
use crate::api::{
    Cause, Command, CommandError, Decision, ErrorKind, Hunk, InternalOp, Kind, RequestKind,
    Resolution, Response, SessionId,
};
use crate::base::lock;
use crate::base::text::clip;
use crate::config::rule::{Rule, RuleKind};
use crate::gate::{ApprovalReply, PermissionDecision};
use crate::journal::record::DecidedBy;
use crate::message::Outcome;
use crate::policy::Verdict;
use std::sync::Arc;

fn not_pending() -> CommandError {
    ErrorKind::NotPending.because("that request is not pending")
}

fn find(dispatcher: &Dispatcher, number: u64) -> Result<usize, CommandError> {
    let at = dispatcher.requests.iter().position(|open| open.request.number == number);
    at.ok_or_else(not_pending)
}

pub fn ask(dispatcher: &mut Dispatcher, mut open: OpenRequest) {
    let id = open.session.clone();
    if open.assessment.is_some() && dispatcher.entry(&id).is_ok_and(|entry| !entry.is_attended) {
        return defer(dispatcher, open);
    }
    dispatcher.last_request += 1;
    if let Some(request) = Arc::get_mut(&mut open.request) {
        request.number = dispatcher.last_request;
    }
    dispatcher.emit(&id, Kind::Asked(open.request.clone()));
    dispatcher.requests.push(open);
    // The mode may have changed since the worker looked, or the client may have gone.
    reevaluate(dispatcher, &id);
}

pub fn decide(
    dispatcher: &mut Dispatcher,
    client: &str,
    number: u64,
    decision: Decision,
) -> Handled {
    let answer = PermissionDecision::new(decision, DecidedBy::Client(client.into()));
    answer_approval(dispatcher, find(dispatcher, number)?, answer)
}

fn answer_approval(dispatcher: &mut Dispatcher, at: usize, answer: PermissionDecision) -> Handled {
    let id = dispatcher.requests[at].session.clone();
    let gate = dispatcher.entry(&id)?.session.shared.gate.clone();
    gate.grant(dispatcher.requests[at].assessment.as_ref().ok_or_else(not_pending)?, &answer);
    settle_approval(dispatcher, at, answer);
    reevaluate(dispatcher, &id);
    DONE
}

pub fn respond(
    dispatcher: &mut Dispatcher,
    client: &str,
    number: u64,
    response: Response,
) -> Handled {
    let at = find(dispatcher, number)?;
    let by_client = |decision| PermissionDecision::new(decision, DecidedBy::Client(client.into()));
    let answered = Resolution::Answered(Vec::new());
    match (response, &dispatcher.requests[at].request.want) {
        (Response::Hunks(chosen), RequestKind::Approval(approval)) => {
            check_hunks(&chosen, &approval.hunks).map_err(CommandError::invalid)?;
            let answer =
                PermissionDecision { hunks: Some(chosen), ..by_client(Decision::AllowOnce) };
            return answer_approval(dispatcher, at, answer);
        }
        (Response::Rule(decision, rule), _) => {
            let rule = Rule::parse(RuleKind::Allow, &rule, "an approval")
                .map_err(CommandError::invalid)?;
            let mut answer = by_client(decision);
            if !matches!(decision, Decision::Deny | Decision::AllowOnce) {
                answer.rule = Some(rule);
            }
            return answer_approval(dispatcher, at, answer);
        }
        (Response::Abort, RequestKind::Approval(_)) => {
            // The interrupt comes first, or the turn's next call could start in between.
            let id = dispatcher.requests[at].session.clone();
            dispatcher.entry(&id)?.interrupt(Cause::User);
            return answer_approval(dispatcher, at, by_client(Decision::Deny));
        }
        (Response::Answers(answers), RequestKind::Answers(_)) => {
            let how =
                answers.clone().map_or(Resolution::Decided(Decision::Deny), Resolution::Answered);
            settle(dispatcher, at, how, ClientReply::Answers(answers));
        }
        (Response::Result(outcome), RequestKind::Result(_)) => {
            settle(dispatcher, at, answered, ClientReply::Result(outcome))
        }
        (Response::Text(text), RequestKind::Text { .. }) => {
            settle(dispatcher, at, answered, ClientReply::Text(text))
        }
        _ => return Err(not_pending()),
    }
    DONE
}

fn check_hunks(chosen: &[String], offered: &[Hunk]) -> Result<(), String> {
    if offered.is_empty() {
        return Err("this call has no hunks to choose from".into());
    }
    if chosen.is_empty() {
        return Err("choose at least one hunk, or deny the call".into());
    }
    match chosen.iter().find(|id| offered.iter().all(|hunk| hunk.id != **id)) {
        Some(unknown) => Err(format!("there is no hunk `{}`", clip(unknown, 40))),
        None => Ok(()),
    }
}

pub fn attend(dispatcher: &mut Dispatcher, route: Route, is_attended: bool) -> Handled {
    let Route { reply_to, id } = route;
    if !is_attended {
        dispatcher.require("deferred", "an unattended session")?;
    }
    dispatcher.entry(id)?.is_attended = is_attended;
    let waiting = dispatcher.requests.len();
    reevaluate(dispatcher, id);
    if let Some(tag) = reply_to.tag
        && dispatcher.requests.len() < waiting
    {
        // The command runs again once the calls that it has deferred are recorded and announced.
        let again =
            Command::overlapping(tag, Some(id.clone()), InternalOp::Attend(is_attended).into());
        dispatcher.backlog.push_front(Command { client: reply_to.client, ..again });
        return Ok(Reply::Later);
    }
    dispatcher.emit(id, Kind::Attended(is_attended));
    DONE
}

/// Settles the session's requests that no longer need a client, or can no longer have one.
pub fn reevaluate(dispatcher: &mut Dispatcher, id: &SessionId) {
    let Ok(entry) = dispatcher.entry(id) else { return };
    let SessionEntry { is_answered, is_attended, .. } = *entry;
    let gate = entry.session.shared.gate.clone();
    let gone = Resolution::Withdrawn(Cause::ClientGone);
    let mut at = 0;
    while let Some(open) = dispatcher.requests.get(at) {
        if open.session != *id {
            at += 1;
            continue;
        }
        match (open.assessment.as_ref().map(|call| gate.judge(call)), &open.request.want) {
            (Some(Verdict::Allow(by)), _) => {
                settle_approval(dispatcher, at, PermissionDecision::new(Decision::AllowOnce, by))
            }
            (Some(Verdict::Deny(by)), _) => {
                settle_approval(dispatcher, at, PermissionDecision::new(Decision::Deny, by))
            }
            (Some(_), _) if !is_attended => {
                let open = remove(dispatcher, at, Resolution::Deferred);
                defer(dispatcher, open);
            }
            (_, RequestKind::Answers(_)) if !is_attended || !is_answered => {
                settle(dispatcher, at, gone.clone(), ClientReply::Answers(None))
            }
            _ if is_answered => at += 1,
            (Some(_), _) => {
                settle_approval(dispatcher, at, PermissionDecision::nobody("no client can answer"))
            }
            (None, _) => {
                let left = Outcome::error(
                    "The call was cancelled: the client that runs this tool has left.",
                );
                settle(dispatcher, at, gone.clone(), ClientReply::Result(left.into()));
            }
        }
    }
}

/// Hands an approval to the extension that stands in while nobody attends.
fn defer(dispatcher: &mut Dispatcher, open: OpenRequest) {
    let OpenRequest { session: id, request, reply_to, .. } = open;
    let Ok(entry) = dispatcher.entry(&id) else { return };
    let session = entry.session.clone();
    let work = move || {
        let deferred =
            session.extensions().find_map(|extension| extension.defer(&session, &request));
        then(move |dispatcher| {
            if let Some((reply, event)) = deferred {
                if let Some(event) = event {
                    dispatcher.emit(&id, event);
                }
                let _ = reply_to.send(ClientReply::Approval(reply));
            }
            DONE
        })
    };
    // If the job cannot start, the agent's channel closes, and the call is denied.
    let _ = dispatcher.job(ReplyTo::NOBODY, Box::new(work));
}

pub fn withdraw(dispatcher: &mut Dispatcher, ticket: usize) {
    let Some(at) = dispatcher.requests.iter().position(|open| open.ticket == ticket) else {
        return;
    };
    let id = dispatcher.requests[at].session.clone();
    let cause =
        dispatcher.entry(&id).ok().and_then(|entry| *lock(&entry.session.shared.interrupted));
    // The agent goes on when its channel closes, which is after the event.
    remove(dispatcher, at, Resolution::Withdrawn(cause.unwrap_or(Cause::Timeout)));
}

/// Leaves approvals open in the journal, for clients that are asked again at their next start.
pub fn suspend(dispatcher: &mut Dispatcher) {
    let keeps_approvals = |id: &SessionId| {
        let mut all = dispatcher.sessions.iter().map(|entry| &entry.session.shared);
        all.any(|shared| shared.id == *id && shared.capabilities.keeps_approvals)
    };
    let is_kept = |open: &mut OpenRequest| {
        open.assessment.is_some() && open.request.agent.is_none() && keeps_approvals(&open.session)
    };
    for open in dispatcher.requests.extract_if(.., is_kept) {
        let _ = open.reply_to.send(ClientReply::Approval(ApprovalReply::Suspended));
    }
}

fn remove(dispatcher: &mut Dispatcher, at: usize, how: Resolution) -> OpenRequest {
    let open = dispatcher.requests.remove(at);
    dispatcher.emit(&open.session, Kind::Settled { request: open.request.clone(), how });
    open
}

fn settle(dispatcher: &mut Dispatcher, at: usize, how: Resolution, reply: ClientReply) {
    let _ = remove(dispatcher, at, how).reply_to.send(reply);
}

fn settle_approval(dispatcher: &mut Dispatcher, at: usize, answer: PermissionDecision) {
    let how = Resolution::Decided(answer.decision);
    settle(dispatcher, at, how, ClientReply::Approval(ApprovalReply::Decided(answer)));
}
