//! How a turn ended, and what it came to.

use super::Cause;
use crate::base::cancel::Cancelled;
use crate::journal::views::history::ContextUsage;
use crate::journal::views::path_change::Leftover;
use crate::journal::writer::Head;
use crate::message::{Call, FileChange, Usage};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    pub ending: Ending,
    /// The text of the last reply, as far as it came.
    pub answer: String,
    pub steps: u64,
    pub calls: usize,
    /// With its subagents, as the cost, the denials and the changes are.
    pub usage: Usage,
    pub last_usage: Usage,
    /// If the model has a price.
    pub cost_usd: Option<f64>,
    /// The calls that were not allowed.
    pub denied: Vec<Arc<Call>>,
    pub duration: Duration,
    /// What the file tools changed, each file once.
    pub changes: Vec<FileChange>,
    /// Commands or other programs may have changed more, since changes were not tracked.
    pub(crate) has_unseen_effects: bool,
    /// If the session is on disk and can be resumed.
    pub journal: Option<Head>,
    /// The patch that holds what an atomic turn took back.
    pub attempt: Option<PathBuf>,
    pub next: Next,
    /// An atomic turn has failed, and all that can be put back is back.
    pub(crate) rolled_back: bool,
    pub(crate) not_restored: Vec<Leftover>,
    /// `--commit` made the commit with this id.
    pub(crate) commit: Option<String>,
    pub(crate) check: Option<CheckOutcome>,
    /// A tool has ended the turn, as a proposed plan does, to wait for the user.
    pub(crate) awaits_user: bool,
    /// The kind and name of each note that was saved.
    pub(crate) remembered: Vec<(String, String)>,
    pub(crate) context: ContextUsage,
    /// The turn that is being replayed had this exit code.
    pub(crate) recorded_exit_code: u8,
}

#[derive(Debug, Default)]
pub struct CheckOutcome {
    /// Keys in the command are masked.
    pub command: String,
    /// The last try passed.
    pub passed: bool,
    pub tries: u64,
}

/// The turn that follows at once.
#[derive(Debug, Default)]
#[non_exhaustive]
pub enum Next {
    #[default]
    Nothing,
    /// For the first of these.
    Queue(Vec<super::Waiting>),
    /// For this objective.
    Goal(String),
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Ending {
    /// With the provider's own word for why the last reply ended.
    Done(String),
    /// The model was not done at this cap.
    TurnCap(u64),
    /// The cost cap was reached. This is no failure.
    OverBudget,
    Interrupted(Cause),
    Failed(Fault, String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    Setup,
    Upstream,
    Overflow,
    Journal,
    /// The answer or the work is not what the user demanded.
    Unmet,
    /// A hook refused the message, or it could not be expanded.
    Blocked,
    /// The model went round in circles.
    Stuck,
    /// A replay does not do what its journal says.
    Diverged,
    Internal,
}

impl Fault {
    /// As journals have them.
    pub(crate) const NAMES: [(&str, Self); 9] = [
        ("setup", Self::Setup),
        ("upstream", Self::Upstream),
        ("overflow", Self::Overflow),
        ("journal", Self::Journal),
        ("unmet", Self::Unmet),
        ("blocked", Self::Blocked),
        ("stuck", Self::Stuck),
        ("diverged", Self::Diverged),
        ("internal", Self::Internal),
    ];

    pub(crate) fn named(name: Option<&str>) -> Self {
        crate::config::keys::one_of(name.unwrap_or_default(), &Self::NAMES)
            .unwrap_or(Self::Upstream)
    }
}

impl Summary {
    /// Fails a turn that went well, if its records could not be written.
    pub(crate) fn fail_unless(&mut self, recorded: Result<(), String>) {
        if let Err(cause) = recorded
            && self.ending.problem().is_none()
        {
            self.ending = Ending::journal_failure(cause);
        }
    }

    /// Returns the code with which `run` exits after this turn.
    pub(crate) fn exit_code(&self, strict: bool) -> u8 {
        match self.ending {
            Ending::OverBudget if strict => 54,
            Ending::Done(_) if strict && !self.denied.is_empty() => 55,
            Ending::Done(_)
            | Ending::OverBudget
            | Ending::Interrupted(Cause::User | Cause::Promotion) => self.recorded_exit_code,
            Ending::TurnCap(_) => 53,
            Ending::Failed(Fault::Unmet, _) => 3,
            Ending::Interrupted(Cause::Timeout) => 124,
            Ending::Interrupted(Cause::Signal(number)) => 128 + number as u8,
            Ending::Interrupted(Cause::ClientGone) => 128 + libc::SIGPIPE as u8,
            Ending::Interrupted(_) | Ending::Failed(..) => 1,
        }
    }

    /// `strict` also counts a budget stop and a denied call.
    pub(crate) fn is_failure(&self, strict: bool) -> bool {
        self.ending.problem().is_some()
            || (strict && (self.ending == Ending::OverBudget || !self.denied.is_empty()))
    }
}

impl Default for Ending {
    fn default() -> Self {
        Self::Interrupted(Cause::User)
    }
}

impl From<Cancelled> for Ending {
    /// The dispatcher knows the real cause, and fills it in.
    fn from(_: Cancelled) -> Self {
        Self::Interrupted(Cause::User)
    }
}

impl Ending {
    pub(crate) fn internal_error() -> Self {
        Self::Failed(
            Fault::Internal,
            "internal error; the session is saved and can be resumed".into(),
        )
    }

    pub(crate) fn setup_failure(message: String) -> Self {
        Self::Failed(Fault::Setup, message)
    }

    pub(crate) fn journal_failure(message: String) -> Self {
        Self::Failed(Fault::Journal, message)
    }

    /// What went wrong, if the turn did not end well.
    pub fn problem(&self) -> Option<String> {
        Some(match self {
            Self::Done(_) | Self::OverBudget => return None,
            Self::TurnCap(cap) => format!(
                "reached the {cap}-turn limit (--max-turns) before the model was done; resume to go on"
            ),
            Self::Interrupted(Cause::Timeout) => "stopped by --timeout".into(),
            Self::Interrupted(Cause::Signal(number)) => format!("interrupted by signal {number}"),
            Self::Interrupted(Cause::ClientGone) => "interrupted: the output was closed".into(),
            Self::Interrupted(Cause::InternalError) => "stopped by an internal error".into(),
            Self::Interrupted(Cause::Unread) => "interrupted: the output was not read".into(),
            Self::Interrupted(Cause::User | Cause::Promotion | Cause::Shutdown) => {
                "interrupted".into()
            }
            Self::Failed(_, message) => message.clone(),
        })
    }
}
