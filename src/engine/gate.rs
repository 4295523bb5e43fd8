//! The one gate that every call passes. It fails closed: a call runs only after a decision to
//! allow it is in the journal, with its cause.

use super::calls::CallError;
use super::link::Role;
use super::requests::{PermissionDecision, Reply};
use super::turn::Turn;
use crate::api::{Approval, Decision, Ending, Hunk, Kind, RequestKind};
use crate::base::lock;
use crate::config::hooks::HookEvent;
use crate::config::{Mode, grants};
use crate::gate::hooks::HookDecision;
use crate::journal::record::{DecidedBy, Record};
use crate::message::Call;
use crate::policy::assess::Assessment;
use crate::policy::rules::Rules;
use crate::policy::{Action, Verdict};
use crate::tools::label;
use crate::tools::registry::Offer;
use std::sync::Arc;

/// What whoever is asked sees of a change to files.
pub(crate) struct Preview<'a> {
    pub diff: &'a str,
    pub hunks: &'a dyn Fn() -> Vec<Hunk>,
}

/// The hunks that may be applied, if not all.
type Passed = Result<Option<Vec<String>>, CallError>;

impl Turn<'_> {
    /// Refuses what no answer could allow, before anything is read on the call's behalf.
    pub(crate) fn screen(
        &mut self,
        call: &Arc<Call>,
        tool: &Offer,
        action: Action,
    ) -> Result<Assessment, CallError> {
        let mut assessment =
            self.bench.assessor().assess(tool.name(), action, &label(call).subject);
        if self.link.role.is_read_only() && !assessment.only_reads() {
            assessment.denied.get_or_insert(DecidedBy::Guard("this subagent may only read".into()));
        }
        if self.history().open_calls.iter().any(|open| open.waiting && open.call.id == call.id) {
            assessment
                .must_ask
                .get_or_insert("it was waiting for approval when Treadle last stopped".into());
        }
        let verdict = lock(&self.link.shared.policy).judge(&assessment);
        if let Verdict::Deny(by) = verdict {
            self.conclude(call, PermissionDecision::new(Decision::Deny, by), None, "")?;
        }
        for said in self.tool_hooks(HookEvent::PreToolUse, call, tool, None) {
            self.link.cancel.check().map_err(Ending::from)?;
            match said.stance {
                HookDecision::Blocks => {
                    let ruling =
                        PermissionDecision::new(Decision::Deny, DecidedBy::Hook(said.command));
                    self.conclude(call, ruling, None, &said.text)?;
                }
                HookDecision::Asks => {
                    assessment.must_ask = Some(format!("a hook asks: {}", said.text))
                }
                HookDecision::Passes => {}
            }
        }
        Ok(assessment)
    }

    /// Returns only if the call may run.
    pub(crate) fn gate(
        &mut self,
        call: &Arc<Call>,
        assessment: Assessment,
        preview: Option<Preview>,
    ) -> Passed {
        let verdict = lock(&self.link.shared.policy).judge(&assessment);
        let (ruling, asked) = match (verdict, &self.link.role) {
            (Verdict::Allow(by), _) => (PermissionDecision::new(Decision::AllowOnce, by), None),
            (Verdict::Deny(by), _) => (PermissionDecision::new(Decision::Deny, by), None),
            (Verdict::Ask(reason), Role::Side { approved: Some(by) }) => {
                (PermissionDecision::new(Decision::AllowOnce, by.clone()), Some(reason))
            }
            (Verdict::Ask(reason), _) => {
                (self.ask_client(call, assessment, &reason, preview)?, Some(reason))
            }
        };
        self.conclude(call, ruling, asked, "")
    }

    fn ask_client(
        &mut self,
        call: &Arc<Call>,
        assessment: Assessment,
        reason: &str,
        preview: Option<Preview>,
    ) -> Result<PermissionDecision, CallError> {
        let (action, scope) = (assessment.action.clone(), &self.bench.scope);
        let approval = Approval {
            subject: match &action {
                Action::Read(path) => scope.show(path),
                Action::Write(paths) => {
                    paths.iter().map(|it| scope.show(it)).collect::<Vec<_>>().join(", ")
                }
                Action::Shell { command: text, .. } | Action::Other { subject: text, .. } => {
                    text.clone()
                }
            },
            action: action.clone(),
            reason: reason.into(),
            can_last: assessment.must_ask.is_none(),
            diff: preview.as_ref().map(|it| it.diff.into()),
            hunks: preview.map(|it| (it.hunks)()).unwrap_or_default(),
        };
        if self.link.shared.capabilities.keeps_approvals {
            self.record(Record::Asked { call: call.id.clone() })?;
        }
        let (nobody, halt) = match self.link.wait_for(&self.link.ask(
            call,
            RequestKind::Approval(approval),
            Some(assessment),
        )) {
            Some(Reply::Ruling(ruling)) => {
                self.keep_grant(&ruling, &action);
                return Ok(ruling);
            }
            Some(Reply::Suspended) => return Err(CallError::Suspended),
            Some(Reply::Deferred(action)) => {
                (format!("deferred as {}", action.id), put_off(&action.id))
            }
            _ if self.link.cancel.check().is_err() => {
                ("the turn ended first".into(), Ending::default().into())
            }
            _ => {
                return Ok(PermissionDecision::new(
                    Decision::Deny,
                    DecidedBy::Nobody("no answer came in time".into()),
                ));
            }
        };
        let (call, by) = (call.id.clone(), DecidedBy::Nobody(nobody));
        self.record(Record::Permission {
            call,
            allowed: false,
            by,
            asked: Some(reason.into()),
            hunks: None,
        })?;
        Err(halt)
    }

    /// Journals a decision. A denial is an `Err` with what the model is told.
    fn conclude(
        &mut self,
        call: &Arc<Call>,
        ruling: PermissionDecision,
        asked: Option<String>,
        remark: &str,
    ) -> Passed {
        let PermissionDecision { decision, by, hunks, .. } = ruling;
        let refusal =
            (decision == Decision::Deny).then(|| refusal(&by, asked.as_deref().unwrap_or(remark)));
        self.record(Record::Permission {
            call: call.id.clone(),
            allowed: refusal.is_none(),
            by,
            asked,
            hunks: hunks.clone(),
        })?;
        self.link.emit(Kind::CallJudged { call: call.clone(), allowed: refusal.is_none() });
        lock(&self.link.shared.spending).turn.denied.extend(refusal.as_ref().map(|_| call.clone()));
        refusal.map_or(Ok(hunks), |message| Err(CallError::Refused(message)))
    }

    /// The part of a lasting approval that needs the disk.
    fn keep_grant(&self, ruling: &PermissionDecision, action: &Action) {
        let settings = &self.bench.settings;
        let kept = || {
            let mut rules = action.as_rules();
            if let Some(rule) = &ruling.rule {
                let compiled = Rules::compile(std::slice::from_ref(rule), settings)?;
                lock(&self.link.shared.policy).granted.push(compiled);
                rules = vec![rule.text.clone()];
            }
            let project = match ruling.decision {
                Decision::AllowProject => Some(settings.origin()),
                Decision::AllowAlways => None,
                _ => return Ok(()),
            };
            rules.iter().try_for_each(|rule| grants::save(&settings.home, project, rule))
        };
        if let Err::<_, String>(cause) = kept() {
            self.link.emit(Kind::Notice(format!("the approval was not saved: {cause}")));
        }
    }
}

fn put_off(action: &str) -> CallError {
    CallError::Deferred(format!(
        "Not run yet: this call was submitted for the user's confirmation as {action}. You will hear the outcome later. Do not repeat it; go on with what does not depend on it."
    ))
}

fn refusal(by: &DecidedBy, remark: &str) -> String {
    const NO_DETOUR: &str =
        "Do not try to get around it; do what you can without it, and say what is left.";
    match by {
        DecidedBy::Mode(Mode::Plan) => "Denied: this is plan mode, in which nothing may change. Keep to reading and searching, then give your plan.".into(),
        DecidedBy::Rule { rule, source } => format!("Denied by the rule {rule} ({source}). {NO_DETOUR}"),
        DecidedBy::Hook(_) => format!("Denied: a hook blocked this call: {remark}"),
        DecidedBy::Guard(cause) => format!("Denied: {cause}. {NO_DETOUR}"),
        DecidedBy::Nobody(_) => format!("Denied: this call needs approval ({remark}), and nobody is there to give it. {NO_DETOUR}"),
        _ => "Denied: the user did not allow this call. Do not repeat it; find another way, or ask what they want.".into(),
    }
}
