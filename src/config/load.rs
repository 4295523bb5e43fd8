//! Loads settings in layers: the user's files, a trusted project's, variables, flags, clients'
//! changes, and last the system policy.

use super::claude::CLAUDE_SETTINGS;
use super::mcp::Author;
use super::paths::{self, Home};
use super::plugins::{self, Plugin};
use super::table::{self, KEYS};
use super::trust::{self, Trust};
use super::{Settings, env, file, grants, keys};
use crate::base::json::Node;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// A key, and the value that a flag gave it.
type Override = (String, String);
type Apply<'a> = &'a dyn Fn(&mut Settings, &Node) -> Result<(), String>;

impl Settings {
    /// Reads the settings for a project. `overrides` are config keys with values, and rank as
    /// flags do. The error names the file or variable, the key and the cause.
    pub fn load(project: &Path, overrides: &[(&str, &str)]) -> Result<Self, String> {
        let owned = overrides.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        Self::load_changed(project, owned.collect(), Vec::new())
    }

    fn load_changed(
        project: &Path,
        overrides: Vec<Override>,
        changes: Vec<(&'static str, String)>,
    ) -> Result<Self, String> {
        let mut settings = Self {
            project: paths::folder(project).map_err(|cause| format!("project {cause}"))?,
            home: Home::find(),
            retries: 4,
            check_retries: 2,
            check_timeout: Duration::from_secs(1800),
            retry_wait: Duration::from_millis(500),
            idle_timeout: Duration::from_secs(600),
            api_key_max_age: Duration::from_secs(300),
            shell_timeout: Duration::from_secs(120),
            ..Self::default()
        };
        if let Some((name, _)) = overrides.iter().find(|(name, _)| table::find(name).is_none()) {
            return Err(keys::unknown(name, &mut KEYS.iter().map(|key| key.name)));
        }
        // The early keys decide which files are read at all.
        settings.apply_overrides(&overrides, true)?;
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
        settings.apply_overrides(&overrides, false)?;
        for (key, value) in &changes {
            settings.apply_change(key, value).map_err(|cause| format!("{key}: {cause}"))?;
        }
        settings.overrides = overrides;
        settings.changes = changes;
        settings.apply_system_policy()?;
        Ok(settings)
    }

    fn apply_overrides(&mut self, overrides: &[Override], early: bool) -> Result<(), String> {
        for key in KEYS.iter().filter(|key| key.early == early) {
            for (_, value) in overrides.iter().filter(|(name, _)| name == key.name) {
                self.source = format!("--{}", key.flag);
                (key.set)(self, &Node::Text(value.into()))
                    .map_err(|cause| format!("--{}: {cause}", key.flag))?;
            }
        }
        Ok(())
    }

    /// Loads the settings again, for this project or another, with the changes in `new`.
    pub(crate) fn read_again(
        &self,
        project: &Path,
        new: &[(&'static str, String)],
    ) -> Result<Self, String> {
        if let Some(checkout) = &self.checkout
            && project == self.project
        {
            return Ok(self.read_again(checkout, new)?.working_in(project));
        }
        let is_new = |key: &str| new.iter().any(|(changed, _)| *changed == key);
        let is_early = |key: &str| table::find(key).is_some_and(|key| key.early);
        // `--trust` was meant for the project that it was given with.
        let is_kept = |key: &str| {
            !(is_early(key) && is_new(key)) && (key != "trust" || project == self.origin())
        };
        let mut overrides = self.overrides.clone();
        overrides.retain(|(key, _)| is_kept(key));
        let mut changes = self.changes.clone();
        changes.retain(|(key, _)| !(is_new(key) || *key == "model" && is_new("provider")));
        changes.extend_from_slice(new);
        let mut settings = Self::load_changed(project, overrides, changes)?;
        // No file has the servers that a client gave.
        for server in self.mcp_entries.iter().filter(|server| server.author == Author::Client) {
            settings.add_server(server.clone())?;
        }
        Ok(settings)
    }

    fn apply_change(&mut self, key: &str, value: &str) -> Result<(), String> {
        self.source = "a client".into();
        match key {
            "provider" => self.switch_to(value),
            "model" => self.switch_model(value),
            _ => match table::find(key) {
                Some(key) => (key.set)(self, &Node::Text(value.into())),
                None => Ok(()),
            },
        }
    }

    fn apply_files(&mut self) -> Result<(), String> {
        if let Some(folder) = self.home.config.clone() {
            self.apply_folder(&folder)?;
        }
        self.apply_desktop()?;
        self.apply_plugins();
        let granted = grants::load(&self.home, &self.project)?;
        Arc::make_mut(&mut self.rules).extend(granted);
        self.trust = trust::look_up(&self.home, &self.project, self.trust_flag)?;
        let project = self.project.clone();
        let top = paths::repository_root(&project).filter(|top| *top != project);
        for folder in top.into_iter().chain([&*project]) {
            for name in CLAUDE_SETTINGS {
                self.read_json(&folder.join(name), &|it, root| {
                    it.apply_claude_settings(root, folder)
                })?;
            }
        }
        let folder = self.project.join(".treadle");
        if let Trust::Given(_) = self.trust {
            self.apply_mcp_file(&self.project.join(".mcp.json"))?;
        }
        let state = match self.trust {
            _ if self.home.is_own_folder(&folder) => return Ok(()),
            Trust::NotNeeded => return Ok(()),
            Trust::Given(_) => {
                let own_hooks = self.hooks.len();
                self.apply_folder(&folder)?;
                for hook in &mut self.hooks[own_hooks..] {
                    hook.of_project = true;
                }
                return Ok(());
            }
            Trust::Lapsed => "have changed since they were trusted",
            Trust::Undecided | Trust::Declined => "are not trusted",
        };
        let advice = "run `treadle trust` there, or pass --trust";
        let warning = format!(
            "this project's .treadle/config.json, hooks, skills and MCP servers {state}, so only their deny and ask rules apply; {advice}"
        );
        if self.trust != Trust::Declined {
            self.warnings.push(warning);
        }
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

    fn read_json(&mut self, path: &Path, apply: Apply) -> Result<(), String> {
        let Some(text) = file::read(path)? else { return Ok(()) };
        self.source = path.to_string_lossy().into();
        apply(self, &file::parse_object(path, &text)?)
            .map_err(|cause| format!("{}: {cause}", path.display()))
    }

    pub(super) fn apply_json(&mut self, root: &Node) -> Result<(), String> {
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

    /// Applies the installed plugins. A damaged one only warns, so that `plugin remove` can start.
    fn apply_plugins(&mut self) {
        let installed = plugins::installed(&self.home, &self.project);
        for (at, plugin) in installed.iter().enumerate() {
            let name = &plugin.name;
            let is_hidden = installed[..at].iter().any(|earlier| earlier.name == *name);
            if !is_hidden && let Err(cause) = self.apply_plugin(plugin) {
                self.warnings.push(format!("plugin {name} is not used: {cause}; install it again"));
            }
        }
    }

    fn apply_plugin(&mut self, plugin: &Plugin) -> Result<(), String> {
        plugin.record.as_ref()?;
        if plugin.is_enabled() {
            self.hooks.extend(plugin.hooks()?);
            self.add_plugin_servers(plugin)?;
            self.plugins.push(plugin.clone());
        }
        Ok(())
    }
}
