//! Lists the settings that need an extension. A binary without that extension refuses the setting
//! by name, and never ignores it.

use super::extension::ExtensionEntry;
use crate::base::text::same_name;
use crate::config::{Settings, table};
use crate::tools::optional;

/// A setting, the extension that it needs, and whether it is in use.
type Requirement = (&'static str, &'static str, fn(&Settings) -> bool);

static SETTINGS: &[Requirement] = &[
    ("atomic", "checkpoints", |settings| settings.atomic),
    ("track_changes", "checkpoints", |settings| settings.track_changes),
    ("patch", "checkpoints", |settings| settings.patch.is_some()),
    ("commit", "checkpoints", |settings| settings.commit),
    ("worktree", "worktree", |settings| settings.worktree == Some(true)),
    ("subagent_models", "subagents", |settings| !settings.subagent_models.is_empty()),
    ("memory", "memory", |settings| settings.memory),
    ("auto_memory", "memory", |settings| settings.auto_memory),
    ("chat", "web", |settings| settings.chat),
    ("web", "web", |settings| settings.web),
    ("web_search_url", "web", |settings| settings.web_search_url.is_some()),
    ("web_allow_private", "web", |settings| settings.web_allow_private),
    ("small_model", "small_model", |settings| settings.small_model == Some(true)),
    ("guided", "small_model", |settings| settings.guided == Some(true)),
    ("plugins", "skills", |settings| !settings.plugins.is_empty()),
    ("marketplaces", "skills", |settings| !settings.marketplaces.is_empty()),
    // The servers of these files join `mcp_servers`.
    ("mcp_config", "mcp", |_| false),
    ("mcp_servers", "mcp", |settings| settings.mcp_servers().any(|server| server.is_enabled())),
];

fn has(table: &[ExtensionEntry], extension: &str) -> bool {
    table.iter().any(|entry| entry.name == extension)
}

/// Says whether the table has all that the setting with this key needs.
pub fn is_available(table: &[ExtensionEntry], key: &str) -> bool {
    SETTINGS.iter().all(|(setting, extension, _)| *setting != key || has(table, extension))
}

/// Refuses `what` unless the table has the extension.
pub fn require(table: &[ExtensionEntry], extension: &str, what: &str) -> Result<(), String> {
    if has(table, extension) {
        return Ok(());
    }
    Err(format!(
        "{what} needs the `{extension}` extension, which treadle-core leaves out; use `treadle`"
    ))
}

pub fn check_settings(table: &[ExtensionEntry], settings: &Settings) -> Result<(), String> {
    for (key, extension, is_used) in SETTINGS {
        if is_used(settings) {
            let flag = table::find(key).map(|key| key.flag).filter(|flag| !flag.is_empty());
            let flag = flag.map(|flag| format!(" (--{flag})")).unwrap_or_default();
            require(table, extension, &format!("the setting `{key}`{flag}"))?;
        }
    }
    for name in settings.tools.iter().flatten() {
        let extension = match optional::find(name) {
            Some((extension, _)) => extension,
            None if same_name(name, "agents") => "subagents",
            None if same_name(name, "mcp") => "mcp",
            None => continue,
        };
        require(table, extension, &format!("`{name}` in the setting `tools` (--tools)"))?;
    }
    Ok(())
}
