//! Asking whether a call may run, and keeping an answer that is meant to last. Silence, an error or
//! a closed pipe never approves.

use super::authorize::{Denied, Gate};
use super::calls::{Caller, ToolCall};
use super::effect::Effect;
use super::preview;
use super::session::PermissionDecision;
use crate::api::{Approval, ClientCapabilities, Decision, Kind};
use crate::config::grants;
use crate::journal::record::{DecidedBy, LastingGrant, Record};
use crate::message::Call;
use crate::policy::assess::Assessment;
use crate::policy::rules::Rules;
use crate::policy::{Action, Grant};
use crate::workspace::scope::Scope;
use std::sync::Arc;

/// The client, as the gate sees it.
pub trait Approver {
    fn capabilities(&self) -> ClientCapabilities;

    fn emit(&self, kind: Kind);

    /// Waits for an answer. With the assessment, a new mode or grant can settle the request.
    fn ask(&self, call: &Arc<Call>, approval: Approval, assessment: Assessment) -> ApprovalReply;
}

pub enum ApprovalReply {
    Decided(PermissionDecision),
    /// Nobody attends, so the call was put off as the action with this id.
    Deferred(String),
    /// The engine is stopping, and the call stays open for a later client.
    Suspended,
    /// The turn was interrupted, or the client's time ran out.
    Withdrawn,
}

pub(super) fn ask(
    gate: &Gate,
    request: &mut ToolCall,
    assessment: &Assessment,
    reason: &str,
    effect: &Effect,
) -> Result<PermissionDecision, Denied> {
    if let Caller::Deferred(by) = request.caller {
        return Ok(PermissionDecision::new(Decision::AllowOnce, by.clone()));
    }
    let capabilities = request.approver.capabilities();
    let mut approval = Approval {
        subject: subject(&assessment.action, &gate.scope),
        action: assessment.action.clone(),
        reason: reason.into(),
        can_last: assessment.must_ask.is_none(),
        diff: None,
        hunks: Vec::new(),
    };
    if let Effect::WriteFiles(edits) = effect
        && !edits.is_empty()
    {
        approval.diff = Some(preview::diff(edits, &gate.secrets));
        if capabilities.hunks {
            approval.hunks = preview::hunks(edits, &gate.secrets);
        }
    }
    let call = &request.call.id;
    if capabilities.keeps_approvals {
        request.journal.record(Record::Asked { call: call.clone() }).map_err(Denied::Unrecorded)?;
    }
    let (by, denied) = match request.approver.ask(request.call, approval, assessment.clone()) {
        ApprovalReply::Decided(answer) => return Ok(answer),
        ApprovalReply::Suspended => return Err(Denied::Suspended),
        ApprovalReply::Deferred(action) => (DecidedBy::deferral(&action), Denied::Deferred(action)),
        ApprovalReply::Withdrawn if request.cancel.check().is_err() => {
            (DecidedBy::Nobody("the turn ended first".into()), Denied::Interrupted)
        }
        ApprovalReply::Withdrawn => {
            return Ok(PermissionDecision::nobody("no answer came in time"));
        }
    };
    request
        .journal
        .record(Record::denial(call, by, Some(reason.into())))
        .map_err(Denied::Unrecorded)?;
    Err(denied)
}

fn subject(action: &Action, scope: &Scope) -> String {
    match action {
        Action::Read(path) => scope.show(path),
        Action::Write(paths) => {
            paths.iter().map(|path| scope.show(path)).collect::<Vec<_>>().join(", ")
        }
        Action::Shell { command, folder: Some(folder), .. } => {
            format!("{command}\n(in {})", scope.show(folder))
        }
        Action::Input(input) => {
            format!("{}\n(typed to job {}: {})", input.lines().trim_end(), input.job, input.command)
        }
        Action::Shell { command: text, .. } | Action::Other { subject: text, .. } => text.clone(),
    }
}

/// Describes, for the journal, what an answer allows beyond this one call.
pub(super) fn lasting_grant(
    gate: &Gate,
    call: &Assessment,
    answer: &PermissionDecision,
) -> Option<LastingGrant> {
    let mut covers = match (&answer.rule, answer.grant(call)) {
        (Some(rule), _) => vec![rule.text.clone()],
        (None, Some(Grant::Tool(tool))) => vec![tool],
        (None, Some(Grant::Exactly(action))) => action.as_rules(),
        (None, None) => return None,
    };
    for rule in &mut covers {
        gate.secrets.mask(rule);
    }
    let lasts = match answer.decision {
        Decision::AllowProject => "project",
        Decision::AllowAlways => "always",
        _ => "session",
    };
    Some(LastingGrant { lasts: lasts.into(), covers })
}

/// Does the part of a lasting approval that needs the disk.
pub(super) fn keep_grant(
    gate: &Gate,
    action: &Action,
    answer: &PermissionDecision,
) -> Result<(), String> {
    let settings = &gate.settings;
    if let Some(rule) = &answer.rule {
        gate.session.grant_rules(Rules::compile(std::slice::from_ref(rule), settings)?);
    }
    let project = match answer.decision {
        Decision::AllowProject => Some(settings.origin()),
        Decision::AllowAlways => None,
        _ => return Ok(()),
    };
    let rules =
        answer.rule.as_ref().map_or_else(|| action.as_rules(), |rule| vec![rule.text.clone()]);
    rules.iter().try_for_each(|rule| grants::save(&settings.home, project, rule))
}
