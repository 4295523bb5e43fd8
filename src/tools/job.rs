//! What a call comes to once its arguments are checked.

use super::env::CallContext;
use crate::base::cancel::Cancelled;
use crate::gate::{Effect, Permit};
use crate::message::Outcome;
use crate::workspace::file_edit::FileEdit;
use std::path::{Path, PathBuf};

pub const INTERRUPTED: &str = "Interrupted before it finished.";

/// A task runs on a tool's thread. An `Err` is a message that tells the model what to do instead.
pub type Task<T> = Box<dyn FnOnce(&CallContext) -> Result<T, String> + Send>;

type Permitted = Box<dyn FnOnce(Permit, &CallContext) -> Result<Outcome, String> + Send>;

pub enum Job {
    /// The work runs once the effect is permitted.
    Run(Effect, Permitted),
    /// The task works out edits to these paths without making them. They are the effect.
    Edit(Vec<PathBuf>, Task<Vec<FileEdit>>),
    /// The client runs the call, as its tool with this name.
    Host(Effect, String),
    /// The extension that offers the tool runs the call on the session itself. Whoever is asked
    /// about the call sees this subject.
    InSession(String),
}

impl Job {
    pub fn run(
        effect: Effect,
        work: impl FnOnce(Permit, &CallContext) -> Result<Outcome, String> + Send + 'static,
    ) -> Self {
        Self::Run(effect, Box::new(work))
    }

    pub(super) fn edit(
        path: PathBuf,
        plan: impl FnOnce(PathBuf, &CallContext) -> Result<FileEdit, String> + Send + 'static,
    ) -> Self {
        Self::Edit(vec![path.clone()], Box::new(move |context| Ok(vec![plan(path, context)?])))
    }

    pub(super) fn read(
        path: PathBuf,
        work: impl FnOnce(&Path, &CallContext) -> Result<Outcome, String> + Send + 'static,
    ) -> Self {
        Self::run(Effect::Read(path.clone()), move |_, context| work(&path, context))
    }
}

impl From<Cancelled> for String {
    fn from(_: Cancelled) -> Self {
        INTERRUPTED.into()
    }
}
