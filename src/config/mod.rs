//! Settings, resolved once at the door: flag > environment > trusted project > user > default.
//! Nothing here opens a connection or starts a process.

pub mod catalog;
pub mod edit;
pub mod file;
pub mod grants;
pub mod hooks;
pub mod import;
pub mod keys;
pub mod mcp;
mod mode;
pub mod model;
pub mod paths;
pub mod plugins;
pub mod presets;
#[cfg(test)]
mod properties;
pub mod provider;
pub mod provider_selection;
pub mod rule;
pub mod system;
pub mod table;
pub mod trust;

use crate::base::json::{Node, Raw};
pub use mode::{Mode, Sandbox};
use paths::Home;
use provider::Providers;
use provider_selection::Choice;
use std::path::{Path, PathBuf};
use std::time::Duration;
use table::KEYS;
use trust::Trust;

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

/// A variable's value. Empty counts as unset, since that is how CI systems leave them.
pub fn env(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}

impl Settings {
    /// Reads the settings for a project. `overrides` are config keys with values, and rank as
    /// flags do. The error names the file or variable, the key and the cause.
    pub fn load(project: &Path, overrides: &[(&str, &str)]) -> Result<Self, String> {
        Self::load_changed(project, overrides, Vec::new())
    }

    /// Settings under which nothing is started or saved.
    pub(crate) fn inert(project: PathBuf) -> Self {
        Self { project, bare: true, ephemeral: true, ..Self::default() }
    }

    fn load_changed(
        project: &Path,
        overrides: &[(&str, &str)],
        changes: Vec<(&'static str, String)>,
    ) -> Result<Self, String> {
        let mut settings = Self {
            project: paths::folder(project).map_err(|cause| format!("project {cause}"))?,
            home: Home::find(),
            overrides: overrides
                .iter()
                .map(|(key, value)| (key.to_string(), value.to_string()))
                .collect(),
            retries: 4,
            check_retries: 2,
            check_timeout: Duration::from_secs(1800),
            retry_wait: Duration::from_millis(500),
            idle_timeout: Duration::from_secs(600),
            shell_timeout: Duration::from_secs(120),
            ..Self::default()
        };
        if let Some((name, _)) = overrides.iter().find(|(name, _)| table::find(name).is_none()) {
            return Err(keys::unknown(name, &mut KEYS.iter().map(|key| key.name)));
        }
        // These decide which files are read at all.
        settings.apply_overrides(overrides, true)?;
        if !settings.bare {
            settings.apply_files()?;
        }
        settings.choice.begin_layer();
        for key in KEYS.iter().filter(|key| !key.env.is_empty()) {
            if let Some(value) = env(key.env) {
                (key.set)(&mut settings, &Node::Text(value.into()))
                    .map_err(|cause| format!("{}: {cause}", key.env))?;
            }
        }
        settings.choice.begin_layer();
        settings.apply_overrides(overrides, false)?;
        for (key, value) in &changes {
            settings.apply_change(key, value).map_err(|cause| format!("{key}: {cause}"))?;
        }
        settings.changes = changes;
        settings.apply_system_policy()?;
        Ok(settings)
    }

    fn apply_overrides(&mut self, overrides: &[(&str, &str)], early: bool) -> Result<(), String> {
        for key in KEYS.iter().filter(|key| key.early == early) {
            for (_, value) in overrides.iter().filter(|(name, _)| *name == key.name) {
                self.source = format!("--{}", key.flag);
                (key.set)(self, &Node::Text((*value).into()))
                    .map_err(|cause| format!("--{}: {cause}", key.flag))?;
            }
        }
        Ok(())
    }

    /// The settings read again, for this project or another, with further changes.
    pub(crate) fn read_again(
        &self,
        project: &Path,
        new: &[(&'static str, String)],
    ) -> Result<Self, String> {
        if let Some(checkout) = self.checkout.as_ref().filter(|_| project == self.project) {
            return Ok(self.read_again(checkout, new)?.working_in(project));
        }
        let is_new = |key: &str| new.iter().any(|(changed, _)| *changed == key);
        let is_early = |key: &str| table::find(key).is_some_and(|key| key.early);
        // `--trust` was meant for the project that it was given with.
        let is_kept = |key: &str| {
            !(is_early(key) && is_new(key)) && (key != "trust" || project == self.origin())
        };
        let overrides = self.overrides.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let earlier = self
            .changes
            .iter()
            .filter(|(key, _)| !(is_new(key) || *key == "model" && is_new("provider")));
        let mut settings = Self::load_changed(
            project,
            &overrides.filter(|(key, _)| is_kept(key)).collect::<Vec<_>>(),
            earlier.chain(new).cloned().collect(),
        )?;
        settings.keep_client_servers(self).map(|()| settings)
    }

    /// The folder that settings, trust, notes and saved sessions belong to.
    pub(crate) fn origin(&self) -> &Path {
        self.checkout.as_ref().unwrap_or(&self.project)
    }

    pub(crate) fn working_in(&self, folder: &Path) -> Self {
        let checkout = Some(self.origin().into()).filter(|origin| origin != folder);
        Self { project: folder.into(), checkout, ..self.clone() }
    }

    fn apply_change(&mut self, key: &str, value: &str) -> Result<(), String> {
        self.source = "a client".into();
        match key {
            "provider" => self.switch_to(value),
            "model" => self.switch_model(value),
            _ => table::find(key).map_or(Ok(()), |key| (key.set)(self, &Node::Text(value.into()))),
        }
    }

    pub(crate) fn sandbox(&self) -> Sandbox {
        self.sandbox.unwrap_or_default()
    }

    fn apply_files(&mut self) -> Result<(), String> {
        if let Some(folder) = self.home.config.clone() {
            self.apply_folder(&folder)?;
        }
        self.apply_desktop()?;
        self.apply_plugins();
        self.rules.extend(grants::load(&self.home, &self.project)?);
        self.trust = trust::look_up(&self.home, &self.project, self.trust_flag)?;
        let (folder, own_hooks) = (self.project.join(".treadle"), self.hooks.len());
        if let Trust::Given(_) = self.trust {
            self.apply_mcp_file(&self.project.join(".mcp.json"))?;
        }
        let state = match self.trust {
            _ if self.home.is_own_folder(&folder) => return Ok(()),
            Trust::NotNeeded => return Ok(()),
            Trust::Given(_) => {
                self.apply_folder(&folder)?;
                self.hooks[own_hooks..].iter_mut().for_each(|hook| hook.of_project = true);
                return Ok(());
            }
            Trust::Lapsed => "have changed since they were trusted",
            Trust::Undecided | Trust::Declined => "are not trusted",
        };
        let advice = "run `treadle trust` there, or pass --trust";
        let warning = format!(
            "this project's .treadle/config.json, hooks, skills and MCP servers {state}, so only their deny and ask rules apply; {advice}"
        );
        self.warnings.extend((self.trust != Trust::Declined).then_some(warning));
        self.read_json(&folder.join("config.json"), &|settings, root| {
            settings.add_rule_lists(root, false)
        })
    }

    fn apply_folder(&mut self, folder: &Path) -> Result<(), String> {
        self.apply_file(&folder.join("config.json"))?;
        self.read_json(&folder.join("hooks.json"), &Self::add_hooks)
    }

    pub(crate) fn apply_file(&mut self, path: &Path) -> Result<(), String> {
        self.read_json(path, &Self::apply_json)
    }

    fn read_json(
        &mut self,
        path: &Path,
        apply: &dyn Fn(&mut Self, &Node) -> Result<(), String>,
    ) -> Result<(), String> {
        let Some(text) = file::read(path)? else { return Ok(()) };
        self.source = path.to_string_lossy().into();
        apply(self, &file::parse_object(path, &text)?)
            .map_err(|cause| format!("{}: {cause}", path.display()))
    }

    fn apply_json(&mut self, root: &Node) -> Result<(), String> {
        let known = || KEYS.iter().filter(|key| !key.early);
        let names: Vec<_> = known().map(|key| key.name).chain(["$schema"]).collect();
        keys::check_names(root, &names)?;
        self.choice.begin_layer();
        for key in known() {
            keys::field(root, key.name, &mut |value| (key.set)(self, value))?;
        }
        // An address, key or model in a file belongs to the provider that the file chose. It
        // must not follow when a flag chooses another.
        let given = std::mem::take(&mut self.choice.given);
        self.choice.named_outside_files = false;
        let entry = self.providers.entry(self.choice.provider.as_deref().unwrap_or(""));
        *entry = given.over(entry);
        Ok(())
    }
}
