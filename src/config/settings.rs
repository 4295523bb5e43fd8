//! Defines the settings of a session. `load` fills them in.

use super::mode::{Mode, Sandbox};
use super::paths::Home;
use super::provider::{Choice, Providers};
use super::trust::Trust;
use super::{catalog, hooks, mcp, plugins, rule, system};
use crate::base::json::Raw;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// Holds everything that governs a session.
#[derive(Clone, Default)]
pub struct Settings {
    /// Tools work in this folder. Its path is absolute, with links resolved.
    pub(crate) project: PathBuf,
    /// This is the user's own folder while `project` is its counterpart in a worktree.
    pub(crate) checkout: Option<PathBuf>,
    /// If this is unset, a saved session keeps or lacks its worktree as before.
    pub(crate) worktree: Option<bool>,
    pub(crate) home: Home,
    pub(crate) choice: Choice,
    pub(crate) providers: Providers,
    /// If the mode is unset, each protocol has its own default.
    pub(crate) mode: Option<Mode>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) add_dirs: Vec<PathBuf>,
    pub(crate) effort: Option<&'static str>,
    pub(crate) price: Option<catalog::Price>,
    /// If this is unset, the size of the context window decides.
    pub(crate) small_model: Option<bool>,
    /// If this is unset, the number of the model's parameters decides.
    pub(crate) guided: Option<bool>,
    pub(crate) max_turns: u64,
    pub(crate) max_budget_usd: Option<f64>,
    pub(crate) max_session_tokens: u64,
    pub(crate) strict: bool,
    pub(crate) retries: u64,
    pub(crate) retry_wait: Duration,
    pub(crate) idle_timeout: Duration,
    pub(crate) api_key_max_age: Duration,
    pub(crate) shell_timeout: Duration,
    pub(crate) ephemeral: bool,
    /// The state folder is pruned to stay within this many bytes. With 0 it never is.
    pub(crate) max_state_size: u64,
    /// This command must succeed before a turn may end.
    pub(crate) check: Option<String>,
    pub(crate) check_retries: u64,
    pub(crate) check_timeout: Duration,
    pub(crate) atomic: bool,
    pub(crate) track_changes: bool,
    pub(crate) patch: Option<PathBuf>,
    pub(crate) commit: bool,
    pub(crate) signing_key: Option<PathBuf>,
    /// The memory tools are offered even before the project has a note.
    pub(crate) memory: bool,
    pub(crate) auto_memory: bool,
    pub(crate) web: bool,
    pub(crate) web_search_url: Option<String>,
    pub(crate) web_allow_private: bool,
    /// Settings are copied often, and a file may hold very many rules.
    pub(crate) rules: Arc<Vec<rule::Rule>>,
    /// An unset sandbox is off, but only an explicit level can conflict with the system policy.
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) sandbox_network: bool,
    /// Confined commands may reach these hosts, and then no others.
    pub(crate) allow_net: Vec<String>,
    pub(crate) observe: bool,
    pub(crate) allow_escalation: bool,
    /// These variables hold secrets. A name may have wildcards.
    pub(crate) secret_env: Vec<String>,
    pub(crate) hooks: Vec<hooks::Hook>,
    /// These plugins are installed and enabled.
    pub(crate) plugins: Vec<plugins::Plugin>,
    pub(crate) marketplaces: Vec<String>,
    /// The entries include bare switches. [`Settings::mcp_servers`] lists only the servers.
    pub(crate) mcp_entries: Vec<mcp::Server>,
    pub(crate) policies: Vec<system::SystemPolicy>,
    /// No file of the user's or the project's is read.
    pub(crate) bare: bool,
    pub(crate) trust: Trust,
    pub(crate) trust_flag: bool,
    /// This file has guard hooks that cannot run, because the user has yet to decide on trust.
    pub(crate) untrusted_guards: Option<String>,
    pub(crate) overrides: Vec<(String, String)>,
    /// Clients have made these changes since the start. They rank above the flags.
    pub(crate) changes: Vec<(&'static str, String)>,
    /// The session is a plain conversation, with nothing of the project's.
    pub(crate) chat: bool,
    pub(crate) system_prompt: Option<String>,
    pub(crate) append_system_prompt: Option<String>,
    pub(crate) output_schema: Option<Raw>,
    pub(crate) no_subagents: bool,
    /// Subagents may use these models. Each has a note on what it is good for.
    pub(crate) subagent_models: Vec<(String, String)>,
    /// This names the file or flag that is being applied.
    pub(crate) source: String,
    /// The user should hear of these problems, which are no reason to stop.
    pub(crate) warnings: Vec<String>,
}

impl Settings {
    /// Makes settings under which nothing is started or saved.
    pub(crate) fn inert(project: PathBuf) -> Self {
        Self { project, bare: true, ephemeral: true, ..Self::default() }
    }

    /// Returns the folder that settings, trust, notes and saved sessions belong to.
    pub(crate) fn origin(&self) -> &Path {
        self.checkout.as_ref().unwrap_or(&self.project)
    }

    pub(crate) fn working_in(&self, folder: &Path) -> Self {
        let checkout = Some(self.origin().into()).filter(|origin| origin != folder);
        Self { project: folder.into(), checkout, ..self.clone() }
    }

    pub(crate) fn sandbox(&self) -> Sandbox {
        let implied =
            if self.allow_net.is_empty() { Sandbox::Off } else { Sandbox::WorkspaceWrite };
        self.sandbox.unwrap_or(implied)
    }

    /// Lists the hosts that commands may reach. `*` is any.
    pub(crate) fn network(&self) -> Vec<String> {
        if self.sandbox() == Sandbox::Off || (self.sandbox_network && self.allow_net.is_empty()) {
            return vec!["*".into()];
        }
        self.allow_net.clone()
    }
}
