//! What all of a session's gates share: its policy and its journal. The main turn and its
//! subagents use the same one, so a change holds from the next call on, and no subagent can do more.

use crate::api::Decision;
use crate::base::lock;
use crate::config::Mode;
use crate::config::rule::Rule;
use crate::journal::record::{DecidedBy, Record};
use crate::journal::writer::JournalWriter;
use crate::policy::assess::Assessment;
use crate::policy::rules::Rules;
use crate::policy::{Action, Grant, Policy, Verdict};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub struct SessionGate {
    policy: Mutex<Policy>,
    pub(super) journal: Arc<JournalWriter>,
    /// The folder of long outputs, which the model may read.
    pub(super) spill: PathBuf,
    /// The sandbox keeps its temporary files and its notes here. It is made when first needed.
    pub temp: PathBuf,
    /// The running turn's checkpoint, on which supervisors note when their commands ended.
    pub checkpoint_path: Mutex<Option<PathBuf>>,
}

/// Whether a call may run, and who said so.
pub struct PermissionDecision {
    pub decision: Decision,
    pub by: DecidedBy,
    /// If this is set, only these hunks may be applied.
    pub hunks: Option<Vec<String>>,
    /// What a lasting decision covers, if not just this call's command or path.
    pub rule: Option<Rule>,
}

impl PermissionDecision {
    pub fn new(decision: Decision, by: DecidedBy) -> Self {
        Self { decision, by, hunks: None, rule: None }
    }

    pub fn nobody(reason: &str) -> Self {
        Self::new(Decision::Deny, DecidedBy::Nobody(reason.into()))
    }

    /// Returns what the decision allows for the rest of the session, unless it has its own rule.
    pub(super) fn grant(&self, call: &Assessment) -> Option<Grant> {
        let exactly = Grant::Exactly(call.action.clone());
        let whole_tool = Grant::Tool(call.tool.clone());
        match self.decision {
            Decision::Deny | Decision::AllowOnce => None,
            _ if self.rule.is_some() => None,
            _ if call.guards_content() => Some(exactly),
            Decision::AllowSession if !matches!(call.action, Action::Shell { .. }) => {
                Some(whole_tool)
            }
            Decision::AllowTool => Some(whole_tool),
            _ => Some(exactly),
        }
    }
}

impl SessionGate {
    pub fn new(journal: Arc<JournalWriter>, policy: Policy, spill: PathBuf, temp: PathBuf) -> Self {
        Self { policy: policy.into(), journal, spill, temp, checkpoint_path: Mutex::default() }
    }

    pub fn mode(&self) -> Mode {
        lock(&self.policy).mode
    }

    /// Records a change of mode, and then makes it. A session that is not saved yet needs no
    /// record, since its first `settings` record has the mode.
    pub fn set_mode(&self, mode: Mode, by: DecidedBy) -> Result<(), String> {
        if mode != self.mode() && self.journal.head().is_some() {
            self.journal.record(&Record::Mode { mode, by })?;
        }
        lock(&self.policy).mode = mode;
        Ok(())
    }

    pub fn rules(&self) -> Arc<Rules> {
        lock(&self.policy).rules.clone()
    }

    pub fn set_rules(&self, rules: Arc<Rules>) {
        lock(&self.policy).rules = rules;
    }

    /// Judges a call by the mode and the grants as they are now. This never waits.
    pub fn judge(&self, call: &Assessment) -> Verdict {
        lock(&self.policy).judge(call)
    }

    /// Lets a lasting answer cover the session's later calls. This never waits.
    pub fn grant(&self, call: &Assessment, answer: &PermissionDecision) {
        if let Some(grant) = answer.grant(call) {
            lock(&self.policy).grants.push(grant);
        }
    }

    pub(super) fn grant_rules(&self, rules: Rules) {
        lock(&self.policy).granted.push(rules);
    }
}
