//! Defines the settings of a session. `load` fills them in.

use super::mode::{Mode, Sandbox};
use super::paths::Home;
use super::provider::{Choice, Providers};
use super::trust::Trust;
use super::{catalog, hooks, mcp, plugins, rule, system};
use crate::base::json::Raw;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Everything that governs a session.
#[derive(Clone, Default)]
pub struct Settings {
    /// Absolute, with links resolved. Tools work here.
    pub(crate) project: PathBuf,
    /// The user's own folder, while `project` is its counterpart in a worktree.
    pub(crate) checkout: Option<PathBuf>,
    /// Unset, a saved session goes on as it was.
    pub(crate) worktree: Option<bool>,
    pub(crate) home: Home,
    pub(crate) choice: Choice,
    pub(crate) providers: Providers,
    /// Unset, each protocol has its own default.
    pub(crate) mode: Option<Mode>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) add_dirs: Vec<PathBuf>,
    pub(crate) effort: Option<&'static str>,
    pub(crate) price: Option<catalog::Price>,
    /// Unset, the window decides.
    pub(crate) small_model: Option<bool>,
    pub(crate) max_turns: u64,
    pub(crate) max_budget_usd: Option<f64>,
    pub(crate) max_session_tokens: u64,
    pub(crate) strict: bool,
    pub(crate) retries: u64,
    pub(crate) retry_wait: Duration,
    pub(crate) idle_timeout: Duration,
    pub(crate) shell_timeout: Duration,
    pub(crate) ephemeral: bool,
    /// A command that must succeed before a turn may end.
    pub(crate) check: Option<String>,
    pub(crate) check_retries: u64,
    pub(crate) check_timeout: Duration,
    pub(crate) atomic: bool,
    pub(crate) track_changes: bool,
    pub(crate) signing_key: Option<PathBuf>,
    /// Offers the memory tools before the project has any note.
    pub(crate) memory: bool,
    pub(crate) auto_memory: bool,
    pub(crate) web: bool,
    pub(crate) web_search_url: Option<String>,
    pub(crate) web_allow_private: bool,
    pub(crate) rules: Vec<rule::Rule>,
    /// Unset is off, but only a level that was asked for can conflict with the system's policy.
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) sandbox_network: bool,
    pub(crate) allow_escalation: bool,
    /// Names of variables, which may have wildcards.
    pub(crate) secret_env: Vec<String>,
    pub(crate) hooks: Vec<hooks::Hook>,
    /// Those in use.
    pub(crate) plugins: Vec<plugins::Plugin>,
    pub(crate) marketplaces: Vec<String>,
    /// Read through [`Settings::mcp_servers`].
    pub(crate) mcp_entries: Vec<mcp::Server>,
    pub(crate) limits: Vec<system::SystemPolicy>,
    /// No file of the user's or the project's is read.
    pub(crate) bare: bool,
    pub(crate) trust: Trust,
    pub(crate) trust_flag: bool,
    pub(crate) overrides: Vec<(String, String)>,
    /// What clients have changed since the start. It ranks above the flags.
    pub(crate) changes: Vec<(&'static str, String)>,
    /// For conversation, with nothing of the project's.
    pub(crate) chat: bool,
    pub(crate) system_prompt: Option<String>,
    pub(crate) append_system_prompt: Option<String>,
    pub(crate) output_schema: Option<Raw>,
    pub(crate) no_subagents: bool,
    /// Each with a note on what it is good for.
    pub(crate) subagent_models: Vec<(String, String)>,
    /// The file or flag that is being applied.
    pub(crate) source: String,
    /// Worth telling the user, and no reason to stop.
    pub(crate) warnings: Vec<String>,
}

impl Settings {
    /// Settings under which nothing is started or saved.
    pub(crate) fn inert(project: PathBuf) -> Self {
        Self { project, bare: true, ephemeral: true, ..Self::default() }
    }

    /// The folder that settings, trust, notes and saved sessions belong to.
    pub(crate) fn origin(&self) -> &Path {
        self.checkout.as_ref().unwrap_or(&self.project)
    }

    pub(crate) fn working_in(&self, folder: &Path) -> Self {
        let checkout = Some(self.origin().into()).filter(|origin| origin != folder);
        Self { project: folder.into(), checkout, ..self.clone() }
    }

    pub(crate) fn sandbox(&self) -> Sandbox {
        self.sandbox.unwrap_or_default()
    }
}
