//! The one table of open requests to clients. Answering removes the entry, so nothing is
//! answered twice. Silence, an error or a closed pipe never approves.

use super::dispatcher::{DONE, Dispatcher, Handled};
use crate::api::{
    Cause, CommandError, Decision, ErrorKind, Kind, Request, RequestKind, Resolution, Response,
    SessionId,
};
use crate::base::lock;
use crate::base::text::clip;
use crate::config::rule::{Rule, RuleKind};
use crate::journal::record::DecidedBy;
use crate::journal::views::session_state::Deferred;
use crate::message::Outcome;
use crate::policy::assess::Assessment;
use crate::policy::{Action, Grant, Verdict};
use crossbeam_channel::Sender;
use std::sync::Arc;

/// Whether a call may run, and who said so.
pub struct PermissionDecision {
    pub decision: Decision,
    pub by: DecidedBy,
    /// Only these hunks may be applied.
    pub hunks: Option<Vec<String>>,
    /// What a lasting decision covers, if not just this call's command or path.
    pub rule: Option<Rule>,
}

/// What wakes a worker.
pub enum Reply {
    Ruling(PermissionDecision),
    Deferred(Arc<Deferred>),
    /// The engine is stopping, and the call stays open for a later client.
    Suspended,
    Answers(Option<Vec<Vec<String>>>),
    Result(Box<Outcome>),
    Text(Result<Option<String>, String>),
}

pub struct Pending {
    pub session: SessionId,
    /// The worker's own name for it.
    pub ticket: u64,
    pub request: Arc<Request>,
    /// Of an approval.
    pub assessment: Option<Assessment>,
    /// Has room for the one reply, so sending never blocks.
    pub worker: Sender<Reply>,
}

impl PermissionDecision {
    pub fn new(decision: Decision, by: DecidedBy) -> Self {
        Self { decision, by, hunks: None, rule: None }
    }
}

fn not_pending() -> CommandError {
    ErrorKind::NotPending.because("that request is not pending")
}

impl Dispatcher {
    pub(crate) fn ask(&mut self, mut pending: Pending) {
        let id = pending.session.clone();
        if pending.assessment.is_some() && self.slot(&id).is_ok_and(|slot| !slot.attended) {
            return self.defer(pending);
        }
        self.last_request += 1;
        Arc::get_mut(&mut pending.request).into_iter().for_each(|it| it.number = self.last_request);
        self.emit(Some(&id), Kind::Asked(pending.request.clone()));
        self.requests.push(pending);
        // The mode may have changed since the worker looked, or the client may have gone.
        self.judge_again(&id);
    }

    fn find_request(&self, number: u64) -> Result<usize, CommandError> {
        self.requests.iter().position(|it| it.request.number == number).ok_or_else(not_pending)
    }

    pub(crate) fn decide(&mut self, client: &str, number: u64, decision: Decision) -> Handled {
        self.rule_on(number, PermissionDecision::new(decision, DecidedBy::Client(client.into())))
    }

    fn rule_on(&mut self, number: u64, ruling: PermissionDecision) -> Handled {
        let at = self.find_request(number)?;
        let id = self.requests[at].session.clone();
        let desk = self.slot(&id)?.desk.clone();
        let assessment = self.requests[at].assessment.as_ref().ok_or_else(not_pending)?;
        let Assessment { tool, action, .. } = assessment;
        let mut policy = lock(&desk.shared.policy);
        match (ruling.decision, &ruling.rule) {
            // The worker takes a rule in, since that reads the disk.
            (Decision::Deny | Decision::AllowOnce, _) | (_, Some(_)) => {}
            _ if assessment.guards_content() => policy.grants.push(Grant::Exactly(action.clone())),
            (Decision::AllowSession, _) if !matches!(action, Action::Shell { .. }) => {
                policy.grants.push(Grant::Tool(tool.clone()))
            }
            (Decision::AllowTool, _) => policy.grants.push(Grant::Tool(tool.clone())),
            _ => policy.grants.push(Grant::Exactly(action.clone())),
        }
        drop(policy);
        self.settle(at, Resolution::Decided(ruling.decision), Some(Reply::Ruling(ruling)));
        self.judge_again(&id);
        DONE
    }

    pub(crate) fn respond(&mut self, client: &str, number: u64, response: Response) -> Handled {
        let at = self.find_request(number)?;
        let by = |decision| PermissionDecision::new(decision, DecidedBy::Client(client.into()));
        let (how, reply) = match (response, &self.requests[at].request.want) {
            (Response::Hunks(chosen), RequestKind::Approval(approval)) => {
                let is_offered = |id: &String| approval.hunks.iter().any(|hunk| hunk.id == *id);
                let problem = match chosen.iter().find(|id| !is_offered(id)) {
                    _ if approval.hunks.is_empty() => {
                        "this call has no hunks to choose from".into()
                    }
                    Some(unknown) => format!("there is no hunk `{}`", clip(unknown, 40)),
                    None if chosen.is_empty() => {
                        "choose at least one hunk, or deny the call".into()
                    }
                    None => {
                        return self.rule_on(
                            number,
                            PermissionDecision { hunks: Some(chosen), ..by(Decision::AllowOnce) },
                        );
                    }
                };
                return Err(ErrorKind::Invalid.because(problem));
            }
            (Response::Rule(decision, rule), _) => {
                let rule = Rule::parse(RuleKind::Allow, &rule, "an approval")
                    .map_err(CommandError::invalid)?;
                let lasts = !matches!(decision, Decision::Deny | Decision::AllowOnce);
                return self.rule_on(
                    number,
                    PermissionDecision { rule: lasts.then_some(rule), ..by(decision) },
                );
            }
            (Response::Abort, RequestKind::Approval(_)) => {
                // First, or the turn's next call could start in between.
                let id = self.requests[at].session.clone();
                self.slot(&id)?.interrupt(Cause::User);
                return self.rule_on(number, by(Decision::Deny));
            }
            (Response::Answers(answers), RequestKind::Answers(_)) => {
                let how = answers
                    .clone()
                    .map_or(Resolution::Decided(Decision::Deny), Resolution::Answered);
                (how, Reply::Answers(answers))
            }
            (Response::Result(outcome), RequestKind::Result(_)) => {
                (Resolution::Answered(Vec::new()), Reply::Result(outcome))
            }
            (Response::Text(text), RequestKind::Text { .. }) => {
                (Resolution::Answered(Vec::new()), Reply::Text(text))
            }
            _ => return Err(not_pending()),
        };
        self.settle(at, how, Some(reply));
        DONE
    }

    /// Settles the session's requests that no longer need a client, or can no longer have one.
    pub(crate) fn judge_again(&mut self, id: &SessionId) {
        let mut at = 0;
        while at < self.requests.len() {
            let settled = (self.requests[at].session == *id).then(|| self.without_client(at));
            match settled.flatten() {
                Some((how, reply)) => self.settle(at, how, reply),
                None => at += 1,
            }
        }
    }

    fn without_client(&mut self, at: usize) -> Option<(Resolution, Option<Reply>)> {
        let id = self.requests[at].session.clone();
        let slot = self.slot(&id).ok()?;
        let (policy, answered, attended) =
            (slot.desk.shared.policy.clone(), slot.answered, slot.attended);
        let gone = Resolution::Withdrawn(Cause::ClientGone);
        let verdict = self.requests[at].assessment.as_ref().map(|it| lock(&policy).judge(it));
        let ruling = match (verdict, &self.requests[at].request.want) {
            (Some(Verdict::Allow(by)), _) => PermissionDecision::new(Decision::AllowOnce, by),
            (Some(Verdict::Deny(by)), _) => PermissionDecision::new(Decision::Deny, by),
            (Some(_), _) if !attended => return Some((Resolution::Deferred, None)),
            (_, RequestKind::Answers(_)) if !attended || !answered => {
                return Some((gone, Some(Reply::Answers(None))));
            }
            _ if answered => return None,
            (Some(_), _) => PermissionDecision::new(
                Decision::Deny,
                DecidedBy::Nobody("no client can answer".into()),
            ),
            (None, _) => {
                let left = Outcome::error(
                    "The call was cancelled: the client that runs this tool has left.",
                );
                return Some((gone, Some(Reply::Result(left.into()))));
            }
        };
        Some((Resolution::Decided(ruling.decision), Some(Reply::Ruling(ruling))))
    }

    pub(crate) fn withdraw(&mut self, ticket: u64) {
        let Some(at) = self.requests.iter().position(|it| it.ticket == ticket) else { return };
        // The worker goes on when its channel closes, at the end of this function.
        let Pending { session, request, worker: _worker, .. } = self.requests.remove(at);
        let cause = self.slot(&session).ok().and_then(|slot| slot.interrupted);
        let how = Resolution::Withdrawn(cause.unwrap_or(Cause::Timeout));
        self.emit(Some(&session), Kind::Settled { request, how });
    }

    pub(crate) fn suspend_approvals(&mut self) {
        let keeps = |id: &SessionId| {
            let mut all = self.slots.iter().map(|slot| &slot.desk.shared);
            all.any(|shared| shared.id == *id && shared.capabilities.keeps_approvals)
        };
        let kept = |it: &mut Pending| {
            it.assessment.is_some() && it.request.agent.is_none() && keeps(&it.session)
        };
        self.requests.extract_if(.., kept).for_each(|it| drop(it.worker.send(Reply::Suspended)));
    }

    /// With no reply for its worker, the call is put off.
    fn settle(&mut self, at: usize, how: Resolution, reply: Option<Reply>) {
        let pending = self.requests.remove(at);
        self.emit(Some(&pending.session), Kind::Settled { request: pending.request.clone(), how });
        match reply {
            Some(reply) => drop(pending.worker.send(reply)),
            None => self.defer(pending),
        }
    }
}
