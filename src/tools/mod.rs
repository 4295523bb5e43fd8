//! The tools. Each turns checked arguments into a [`Job`]: what it would do, for the gate to
//! judge, and the work itself. A tool never asks for permission and never touches a session.

mod agents;
mod apply_patch;
pub mod args;
mod edit;
pub mod external;
mod find;
mod grep;
mod ls;
pub mod matching;
mod memory;
pub mod order;
pub mod output;
mod planning;
#[cfg(test)]
mod properties;
mod read;
pub mod registry;
pub mod shell;
mod skill;
mod write;

use crate::api::SkillRegistry;
use crate::base::cancel::{Cancel, Cancelled};
use crate::base::json::Node;
use crate::base::lock;
use crate::base::text::same_name;
use crate::config::Settings;
use crate::message::{Outcome, ToolSpec};
use crate::policy::assess::Assessor;
use crate::policy::rules::Rules;
use crate::policy::sandbox::Confinement;
use crate::policy::secrets::Secrets;
use crate::policy::{Action, Policy};
use crate::workspace::buffer::{self, Buffer};
use crate::workspace::file_edit::{self, FileEdit};
use crate::workspace::scope::Scope;
use args::{Args, Param};
use output::Spill;
pub use registry::label;
use shell::background::Jobs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    /// What other agents call it, and so what models may call it by mistake.
    pub aliases: &'static [&'static str],
    pub description: &'static str,
    pub params: &'static [Param],
    /// It changes nothing, so it may run beside others of its kind.
    pub looks_only: bool,
    pub prepare: fn(&Args, &Scope) -> Result<Job, String>,
}

pub struct Job {
    pub action: Action,
    pub work: Work,
}

/// An `Err` is a message that tells the model what to do instead.
pub type Task<T> = Box<dyn FnOnce(&CallContext) -> Result<T, String> + Send>;

pub enum Work {
    Run(Task<Outcome>),
    /// Works out changes to files without making them. The engine shows, records and makes them.
    Plan(Task<Vec<FileEdit>>),
    Engine(order::Order),
}

/// What the tools of one turn share.
pub struct ToolEnv {
    pub settings: Arc<Settings>,
    pub scope: Scope,
    pub library: Arc<SkillRegistry>,
    pub secrets: Arc<Secrets>,
    pub rules: Arc<Rules>,
    pub policy: Arc<Mutex<Policy>>,
    /// Set up for the turn's first command, if the sandbox is on.
    pub sandbox: OnceLock<Result<Confinement, String>>,
    pub temp: PathBuf,
    /// The checkpoint, if the turn has one.
    pub witness: Option<PathBuf>,
    /// Treadle's own keys and journals.
    pub private: Vec<PathBuf>,
    pub spill: Arc<Spill>,
    pub jobs: Arc<Jobs>,
    /// The model's window in tokens, which an overflow can reveal in the middle of a turn.
    pub window: Mutex<Option<u64>>,
    pub cancel: Cancel,
}

impl ToolEnv {
    /// The most bytes that one result may put before the model: about an eighth of its window.
    pub fn output_limit(&self) -> usize {
        crate::base::lock(&self.window).map_or(u64::MAX, |tokens| tokens / 2).clamp(2_000, 30_000)
            as usize
    }
}

/// In a file to change. A diff or a patch holds dozens of bytes for each, however short.
const MAX_LINES: usize = 1_000_000;

/// What one call may use.
pub struct CallContext {
    pub bench: Arc<ToolEnv>,
    /// Shows output while the call runs. It never waits.
    pub progress: Box<dyn Fn(String) + Send>,
    /// The call's files, where an editor holds them.
    pub buffers: Vec<Buffer>,
}

impl CallContext {
    /// A file's bytes, with what the user has not saved yet. None if it does not exist.
    fn current(&self, path: &Path) -> std::io::Result<Option<Vec<u8>>> {
        let bytes = buffer::find(&self.buffers, path)
            .map_or_else(|| file_edit::current(path), |it| Ok(it.bytes()))?;
        match memchr::memchr_iter(b'\n', bytes.as_deref().unwrap_or_default()).count() {
            0..=MAX_LINES => Ok(bytes),
            _ => Err(std::io::Error::other(
                "it has more than 1,000,000 lines; change it with a command",
            )),
        }
    }
}

impl ToolEnv {
    pub fn assessor(&self) -> Assessor<'_> {
        Assessor {
            settings: &self.settings,
            rules: &self.rules,
            scope: &self.scope,
            private: &self.private,
            mode: lock(&self.policy).mode,
        }
    }

    /// Whether a tool that was let into a folder may show what it meets there.
    pub fn may_show(&self, tool: &str, path: &Path, content: bool) -> bool {
        self.assessor().may_show(tool, path, content)
    }
}

impl std::ops::Deref for CallContext {
    type Target = ToolEnv;

    fn deref(&self) -> &ToolEnv {
        &self.bench
    }
}

pub const INTERRUPTED: &str = "Interrupted before it finished.";

impl From<Cancelled> for String {
    fn from(_: Cancelled) -> Self {
        INTERRUPTED.into()
    }
}

impl Job {
    pub fn run(
        action: Action,
        task: impl FnOnce(&CallContext) -> Result<Outcome, String> + Send + 'static,
    ) -> Self {
        Self { action, work: Work::Run(Box::new(task)) }
    }
}

impl Tool {
    pub fn spec(&self) -> ToolSpec {
        self.spec_saying(self.description)
    }

    fn spec_saying(&self, description: &str) -> ToolSpec {
        ToolSpec {
            name: self.name.into(),
            description: description.into(),
            parameters: args::schema(self.params),
        }
    }

    fn plain_spec(&self, description: &str) -> ToolSpec {
        let params = self.params.iter().take_while(|param| param.required).count();
        Self { params: &self.params[..params], ..*self }.spec_saying(description)
    }

    pub fn prepare(&self, arguments: &str, scope: &Scope) -> Result<Job, String> {
        let args = Args::parse(arguments, self)
            .map_err(|cause| format!("{cause} {}", args::usage(self)))?;
        (self.prepare)(&args, scope)
    }

    /// The arguments under their declared names.
    pub fn regular_arguments<'a>(&self, arguments: &'a str) -> Node<'a> {
        Args::parse(arguments, self).map(Args::into_node).unwrap_or_default()
    }

    pub fn names<'a>(&self) -> impl Iterator<Item = &'a str> {
        [self.name].into_iter().chain(self.aliases.iter().copied())
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.names().any(|known| same_name(known, name))
    }
}
