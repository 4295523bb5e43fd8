//! Reads the records of installed plugins, which `ext::plugins` writes. They lie in Treadle's own
//! folder, never in a project, where a command could rewrite them.

use super::paths::{Home, project_key};
use super::{file, hooks};
use crate::base::json::{self, Node, Raw};
use crate::sys::folder::children;
use std::path::{Path, PathBuf};

pub const RECORD: &str = "installed.json";
pub const FILES: &str = "files";
/// A plugin's hooks, servers and prompts find its files through this variable.
pub const ROOT_VARIABLE: &str = "CLAUDE_PLUGIN_ROOT";

#[derive(Clone)]
pub struct Plugin {
    pub name: String,
    /// The folder holds [`RECORD`] and [`FILES`].
    pub folder: PathBuf,
    /// The plugin is installed for every project.
    pub global: bool,
    /// The record says where the plugin came from and what it offers.
    pub record: Result<Raw, String>,
}

/// Returns the folder of a project's plugins or, with no project, of the global ones.
pub fn shelf(home: &Home, project: Option<&Path>) -> Result<PathBuf, String> {
    let name = project.map_or("global".into(), project_key);
    Ok(home.config()?.join("plugins").join(name))
}

/// Lists the project's plugins and then the global ones, each in order of name.
pub fn installed(home: &Home, project: &Path) -> Vec<Plugin> {
    let mut plugins = Vec::new();
    for owner in [Some(project), None] {
        let folders = shelf(home, owner).map(|shelf| children(&shelf)).unwrap_or_default();
        let folders = folders.into_iter().filter(|folder| folder.is_dir());
        plugins.extend(folders.map(|folder| Plugin::read(folder, owner.is_none())));
    }
    plugins
}

impl Plugin {
    pub fn read(folder: PathBuf, global: bool) -> Self {
        let name = folder.file_name().unwrap_or_default();
        let path = folder.join(RECORD);
        let record = file::read(&path).and_then(|text| {
            let text = text.ok_or_else(|| format!("{} is missing", path.display()))?;
            Ok(Raw::of(&file::parse(&path, &text)?))
        });
        Self { name: name.to_string_lossy().into(), folder, global, record }
    }

    pub fn root(&self) -> PathBuf {
        self.folder.join(FILES)
    }

    pub fn node(&self) -> Node<'_> {
        self.record.as_ref().map(Raw::node).unwrap_or_default()
    }

    pub fn is_enabled(&self) -> bool {
        self.node()["enabled"].flag() != Some(false)
    }

    /// Returns the paths that the record lists under `key`: skills' folders or commands' files.
    pub fn paths(&self, key: &str) -> Vec<PathBuf> {
        self.node()[key].items().iter().map(|path| self.root().join(path.str())).collect()
    }

    /// Returns the plugin's MCP servers by name, with its folder filled in.
    pub fn servers(&self) -> Raw {
        let root = json::to_string(&self.root().to_string_lossy());
        let servers = json::to_string(&self.node()["mcpServers"]);
        Raw::from_text(with_root(&servers, &root[1..root.len() - 1]))
    }

    pub fn hooks(&self) -> Result<Vec<hooks::Hook>, String> {
        let mut all = Vec::new();
        for events in self.node()["hooks"].items() {
            all.extend(hooks::parse(events)?.hooks);
        }
        for hook in &mut all {
            hook.plugin_root = Some(self.root());
            hook.is_for_bash = true;
        }
        Ok(all)
    }
}

/// Replaces [`ROOT_VARIABLE`] in a plugin's `text` by its folder.
pub fn with_root(text: &str, root: &str) -> String {
    text.replace(&format!("${{{ROOT_VARIABLE}}}"), root)
}

/// The names that a skill's file may have.
pub const SKILL_FILES: [&str; 4] = ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"];
