//! The second half of a call's way through the gate: the decision, an approval, and the records.

use super::approvals::{self, Approver};
use super::authorize::{Denied, Gate};
use super::effect::Effect;
use super::session::PermissionDecision;
use crate::api::{Decision, Kind};
use crate::base::cancel::Cancel;
use crate::config::Mode;
use crate::journal::Journal;
use crate::journal::record::{DecidedBy, Record};
use crate::journal::writer::JournalWriter;
use crate::message::{Call, FileChange};
use crate::policy::Verdict;
use crate::policy::assess::Assessment;
use crate::workspace::file_edit::FileEdit;
use std::path::PathBuf;
use std::sync::Arc;

/// A call, with what the gate needs in order to judge and record it.
pub struct ToolCall<'a> {
    pub call: &'a Arc<Call>,
    pub caller: &'a Caller,
    /// The journal of the agent that makes the call.
    pub journal: &'a mut Journal,
    pub approver: &'a dyn Approver,
    pub cancel: &'a Cancel,
}

/// Who makes a tool call. The rules are the same for all.
#[derive(Clone)]
pub enum Caller {
    Model,
    /// The subagent has a path such as `/root/find_tests`.
    Subagent {
        path: Arc<str>,
        read_only: bool,
    },
    /// A client calls a tool itself, outside the conversation.
    Client,
    /// The call was put off, and has now been approved. Deny rules and hooks still bind it.
    Deferred(DecidedBy),
    /// A replay runs a recorded call again.
    Replay,
}

/// Proof that no deny rule and no hook objects to a call.
pub struct Screening {
    pub(super) call: String,
    pub(super) assessment: Assessment,
    /// The path as the call gave it, before links were followed.
    pub(super) named: String,
}

impl Caller {
    /// Says whether this is the session's own agent.
    pub fn is_main(&self) -> bool {
        matches!(self, Self::Model)
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Subagent { read_only: true, .. })
    }

    /// Returns a subagent's path.
    pub fn subagent(&self) -> Option<&Arc<str>> {
        if let Self::Subagent { path, .. } = self { Some(path) } else { None }
    }

    /// Says whether the caller's calls are part of a conversation.
    pub fn converses(&self) -> bool {
        matches!(self, Self::Model | Self::Subagent { .. })
    }
}

impl Screening {
    pub fn only_reads(&self) -> bool {
        self.assessment.only_reads()
    }

    pub fn guards_content(&self) -> bool {
        self.assessment.guards_content()
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.assessment.paths
    }
}

/// Decides on a call and records the decision. Returns the hunks that may be applied, if not all.
pub(super) fn decide(
    gate: &Gate,
    request: &mut ToolCall,
    Screening { call, assessment, named }: Screening,
    effect: &Effect,
) -> Result<Option<Vec<String>>, Denied> {
    if call != request.call.id || !effect.is_within(&assessment) {
        let by = DecidedBy::Guard("the call would do more than was judged".into());
        return Err(deny(request, by, None, ""));
    }
    let assessment = under_current_rules(gate, assessment, &named);
    let mut asked = None;
    let answer = match gate.session.judge(&assessment) {
        Verdict::Allow(by) => PermissionDecision::new(Decision::AllowOnce, by),
        Verdict::Deny(by) => PermissionDecision::new(Decision::Deny, by),
        Verdict::Ask(reason) => {
            approvals::ask(gate, request, &assessment, asked.insert(reason), effect)?
        }
    };
    if answer.decision == Decision::Deny {
        return Err(deny(request, answer.by, asked.clone(), asked.as_deref().unwrap_or_default()));
    }
    // An approval can take minutes, and does not outrank a deny rule that came meanwhile.
    let assessment = under_current_rules(gate, assessment, &named);
    if let Some(by) = &assessment.denied {
        return Err(deny(request, by.clone(), asked, ""));
    }
    let record = Record::Permission {
        call,
        allowed: true,
        by: answer.by.clone(),
        who: answer.by.who(),
        asked,
        hunks: answer.hunks.clone(),
        grant: approvals::lasting_grant(gate, &assessment, &answer),
    };
    request.journal.record(record).map_err(Denied::Unrecorded)?;
    if let Err(cause) = approvals::keep_grant(gate, &assessment.action, &answer) {
        request.approver.emit(Kind::Notice(format!("the approval was not saved: {cause}")));
    }
    request.approver.emit(Kind::CallJudged { call: request.call.clone(), allowed: true });
    Ok(answer.hunks)
}

/// Assesses a call again if a reload has swapped the rules. What had to ask still asks.
fn under_current_rules(gate: &Gate, old: Assessment, named: &str) -> Assessment {
    if Arc::ptr_eq(&old.rules, &gate.session.rules()) {
        return old;
    }
    let mut new = gate.assessor().assess(&old.tool, old.action, named);
    new.denied = new.denied.or(old.denied);
    new.must_ask = new.must_ask.or(old.must_ask);
    new
}

pub(super) fn deny(
    request: &mut ToolCall,
    by: DecidedBy,
    asked: Option<String>,
    remark: &str,
) -> Denied {
    let message = refusal(&by, remark);
    if let Err(cause) = request.journal.record(Record::denial(&request.call.id, by, asked)) {
        return Denied::Unrecorded(cause);
    }
    request.approver.emit(Kind::CallJudged { call: request.call.clone(), allowed: false });
    Denied::Refused(message)
}

/// Syncs the record that a call is about to take effect, unless the call only looks.
pub(super) fn record_intent(
    gate: &Gate,
    request: &mut ToolCall,
    effect: &Effect,
) -> Result<(), Denied> {
    if effect.only_looks() {
        return Ok(());
    }
    let mut files = Vec::new();
    if let Effect::WriteFiles(edits) = effect {
        files = keep_old_bytes(&request.journal.writer, edits).map_err(Denied::Unrecorded)?;
    }
    request.cancel.check()?;
    if let Some(path) = request.caller.subagent()
        && !files.is_empty()
    {
        // This makes the session's own journal enough to undo the change.
        let touched = Record::Touched { by: path.to_string(), files: files.clone() };
        gate.session.journal.record_durably(&touched).map_err(Denied::Unrecorded)?;
    }
    let intent = Record::Intent { call: request.call.id.clone(), files };
    request.journal.record(intent).map_err(Denied::Unrecorded)?;
    request.journal.writer.sync().map_err(Denied::Unrecorded)
}

/// Stores what the files hold now, so that the edits can be undone. Returns the edits' hashes.
pub(super) fn keep_old_bytes(
    journal: &JournalWriter,
    edits: &[FileEdit],
) -> Result<Vec<FileChange>, String> {
    for old in edits.iter().filter_map(|edit| edit.before.as_ref()) {
        journal.snapshot(old)?;
    }
    Ok(edits.iter().map(FileEdit::summary).collect())
}

/// Records the command of `--check` as a call that the user has allowed.
pub(super) fn record_check(journal: &JournalWriter, call: &Call) -> Result<(), String> {
    journal.record(&Record::SideCall(call.clone()))?;
    journal.record(&Record::Permission {
        call: call.id.clone(),
        allowed: true,
        by: DecidedBy::check(),
        who: None,
        asked: None,
        hunks: None,
        grant: None,
    })?;
    journal.record_durably(&Record::Intent { call: call.id.clone(), files: Vec::new() })
}

/// Returns what the model is told of a denial.
pub(super) fn refusal(by: &DecidedBy, remark: &str) -> String {
    const NO_DETOUR: &str =
        "Do not try to get around it; do what you can without it, and say what is left.";
    match by {
        DecidedBy::Mode(Mode::Plan) => "Denied: this is plan mode, in which nothing may change. \
            Keep to reading and searching, then give your plan."
            .into(),
        DecidedBy::Rule { rule, source } => {
            format!("Denied by the rule {rule} ({source}). {NO_DETOUR}")
        }
        DecidedBy::Hook(_) => format!("Denied: a hook blocked this call: {remark}"),
        DecidedBy::Guard(cause) => format!("Denied: {cause}. {NO_DETOUR}"),
        DecidedBy::Nobody(_) => format!(
            "Denied: this call needs approval ({remark}), and nobody is there to give it. {NO_DETOUR}"
        ),
        _ => "Denied: the user did not allow this call. \
            Do not repeat it; find another way, or ask what they want."
            .into(),
    }
}
