//! The only place where a [`Permit`] is made. It fails closed: there is a permit only once the
//! decision is in the journal.

use super::calls::{self, Screening, ToolCall};
use super::effect::Effect;
use super::preview::{self, HunkChoice};
use super::session::SessionGate;
use crate::base::cancel::Cancelled;
use crate::config::hooks::HookEvent;
use crate::config::keys::name_of;
use crate::config::{Mode, Settings};
use crate::journal::Journal;
use crate::journal::record::{Record, RecordedEffect};
use crate::journal::writer::JournalWriter;
use crate::message::Call;
use crate::policy::assess::Assessor;
use crate::policy::rules::Rules;
use crate::policy::secrets::Secrets;
use crate::policy::{Policy, Verdict, sandbox};
use crate::sandbox::confinement::Confinement;
use crate::workspace::file_edit::FileEdit;
use crate::workspace::scope::Scope;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

/// The gate under one set of settings. A turn has one of its own.
pub struct Gate {
    pub settings: Arc<Settings>,
    pub secrets: Arc<Secrets>,
    pub scope: Scope,
    pub(super) session: Arc<SessionGate>,
    private: OnceLock<Vec<PathBuf>>,
    /// The sandbox is set up for the first command that needs it, and again when it is stale.
    pub(super) sandbox: Mutex<Option<(Arc<Rules>, Arc<Confinement>)>>,
}

/// Proof that an effect was allowed and recorded. It cannot be copied, and it owns the effect, so
/// what is done is what was judged.
pub struct Permit {
    effect: Effect,
    /// The hunks that the user left out of the edits, if they chose among them.
    choice: Option<HunkChoice>,
}

/// Who wants an effect.
pub enum Origin<'a> {
    /// A tool call, by the model or by another [`super::Caller`].
    Call(ToolCall<'a>, Box<Screening>),
    /// An extension acts by itself. It is judged as this tool would be, but nobody is asked.
    Extension(&'static str),
    /// The loop sends a request to the model. The record identifies the request's bytes.
    Request(&'a mut Journal, Box<Record>),
    /// A provider is asked for its list of models.
    ModelList,
    /// The command of `--check` runs as this call.
    Check(&'a Call),
    Hook(HookEvent),
    Rollback(Rollback),
    /// The operator has set up or asked for something else, such as a trusted MCP server.
    Operator(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rollback {
    Atomic,
    Undo,
    Rewind,
    /// A command has changed what a rule protects.
    Protect,
    /// What the run has staged gives way to its commit.
    Commit,
}

/// Why there is no permit.
pub enum Denied {
    /// The effect is not allowed. The text is for the model.
    Refused(String),
    /// The effect would need an approval, and its origin cannot ask for one.
    NeedsApproval,
    /// The call was put off as the action with this id.
    Deferred(String),
    Interrupted,
    /// The engine is stopping, and the call stays open for a later client.
    Suspended,
    /// The journal could not be written, for this reason.
    Unrecorded(String),
}

impl Gate {
    pub fn new(session: &Arc<SessionGate>, settings: Arc<Settings>, secrets: Arc<Secrets>) -> Self {
        let scope = Scope {
            project: settings.project.clone(),
            added: settings.add_dirs.clone(),
            spill: session.spill.clone(),
            extra_readable: Mutex::default(),
        };
        let session = session.clone();
        Self {
            settings,
            secrets,
            scope,
            session,
            private: OnceLock::new(),
            sandbox: Mutex::default(),
        }
    }

    /// Returns a gate for the operator's own effects on a session that is not open.
    pub fn on_journal(settings: &Settings, journal: &Arc<JournalWriter>) -> Self {
        let policy = Policy::new(Mode::Plan, Arc::default());
        let session = SessionGate::new(journal.clone(), policy, PathBuf::new(), PathBuf::new());
        Self::new(&session.into(), settings.clone().into(), Secrets::of(settings).into())
    }

    /// Returns a gate for what the operator asks outside any session, such as `treadle login`.
    /// There is no journal to record that in.
    pub fn without_session(settings: &Settings) -> Self {
        Self::on_journal(settings, &JournalWriter::new(String::new(), None).into())
    }

    /// Judges an effect, asks if need be, records the decision and syncs the intent.
    pub fn authorize(&self, origin: Origin, mut effect: Effect) -> Result<Permit, Denied> {
        let mut choice = None;
        match origin {
            Origin::Call(mut call, screening) => {
                let hunks = calls::decide(self, &mut call, *screening, &effect)?;
                if let (Some(hunks), Effect::WriteFiles(edits)) = (hunks, &mut effect) {
                    choice = Some(preview::keep_hunks(edits, &hunks, &self.secrets));
                }
                calls::record_intent(self, &mut call, &effect)?;
            }
            Origin::Extension(tool) => {
                match self.session.judge(&self.assessor().assess(tool, effect.action(tool), "")) {
                    Verdict::Allow(_) => self.record(tool, &effect).map_err(Denied::Unrecorded)?,
                    Verdict::Ask(_) => return Err(Denied::NeedsApproval),
                    Verdict::Deny(by) => return Err(Denied::Refused(calls::refusal(&by, ""))),
                }
            }
            // The operator chose these, so no rule judges them. They are recorded like the rest.
            Origin::Request(..)
            | Origin::ModelList
            | Origin::Check(_)
            | Origin::Hook(_)
            | Origin::Rollback(_)
            | Origin::Operator(_) => {
                self.record_for_operator(origin, &effect).map_err(Denied::Unrecorded)?
            }
        }
        Ok(Permit { effect, choice })
    }

    fn record_for_operator(&self, origin: Origin, effect: &Effect) -> Result<(), String> {
        match origin {
            // These two change nothing on this machine, so they are not worth a sync.
            Origin::Request(journal, record) => journal.record(*record).map(drop),
            Origin::ModelList => match effect.recorded(&self.secrets) {
                RecordedEffect::Fetch { address } => {
                    self.session.journal.record_model_list(address)
                }
                _ => self.record("models", effect),
            },
            Origin::Check(call) => calls::record_check(&self.session.journal, call),
            Origin::Hook(event) => self.record(name_of(event, &HookEvent::NAMES), effect),
            Origin::Rollback(Rollback::Atomic) => {
                // The `checkpoint` record has announced this, so even a full disk does not stop it.
                let _ = self.record(Rollback::Atomic.name(), effect);
                Ok(())
            }
            Origin::Rollback(rollback) => self.record(rollback.name(), effect),
            Origin::Operator(name) => self.record(name, effect),
            Origin::Call(..) | Origin::Extension(_) => {
                Err("only the operator skips the rules".into())
            }
        }
    }

    /// Records an effect that is no tool call, and returns once the record is on the disk.
    fn record(&self, origin: &str, effect: &Effect) -> Result<(), String> {
        let journal = &self.session.journal;
        let record = match effect {
            Effect::WriteFiles(edits) => {
                Record::Touched { by: origin.into(), files: calls::keep_old_bytes(journal, edits)? }
            }
            _ => Record::Effect { origin: origin.into(), what: effect.recorded(&self.secrets) },
        };
        journal.record_durably(&record)
    }

    /// Keeps other processes out of the session for as long as the result lives.
    pub fn keep_session(&self) -> Result<impl Send + use<>, String> {
        Ok(self.session.journal.hold()?)
    }

    /// Returns Treadle's own keys and journals, which the sandbox hides.
    pub fn private_paths(&self) -> &[PathBuf] {
        self.private.get_or_init(|| sandbox::private_paths(&self.settings))
    }

    /// Returns an assessor on the rules as they are now.
    pub(super) fn assessor(&self) -> Assessor<'_> {
        Assessor {
            settings: &self.settings,
            rules: self.session.rules(),
            scope: &self.scope,
            private: self.private_paths(),
            mode: self.session.mode(),
        }
    }

    /// Says whether a tool that was let into a folder may show what it meets there.
    pub fn may_show(&self, tool: &str, path: &Path, content: bool) -> bool {
        self.assessor().may_show(tool, path, content)
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.session.rules()
    }
}

impl Permit {
    pub fn effect(&self) -> &Effect {
        &self.effect
    }

    pub fn edits(&self) -> &[FileEdit] {
        if let Effect::WriteFiles(edits) = &self.effect { edits } else { &[] }
    }

    /// Narrows the permit to the edits that `keep` accepts.
    pub fn retain_edits(&mut self, keep: impl FnMut(&FileEdit) -> bool) {
        if let Effect::WriteFiles(edits) = &mut self.effect {
            edits.retain(keep);
        }
    }

    pub fn take_choice(&mut self) -> Option<HunkChoice> {
        self.choice.take()
    }
}

impl Rollback {
    pub fn name(self) -> &'static str {
        match self {
            Self::Atomic => "atomic",
            Self::Undo => "undo",
            Self::Rewind => "rewind",
            Self::Protect => "protect",
            Self::Commit => "commit",
        }
    }
}

impl From<Cancelled> for Denied {
    fn from(_: Cancelled) -> Self {
        Self::Interrupted
    }
}

impl From<Denied> for String {
    fn from(denied: Denied) -> Self {
        match denied {
            Denied::Refused(message) | Denied::Unrecorded(message) => message,
            Denied::NeedsApproval | Denied::Deferred(_) => "it needs an approval".into(),
            Denied::Interrupted | Denied::Suspended => "interrupted".into(),
        }
    }
}
