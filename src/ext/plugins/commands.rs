//! Manages plugins on behalf of commands and protocols. A change may wait on the network, so it is
//! never made on the dispatcher, and a session sees it once its settings are loaded again.

use super::Plugins;
use crate::base::cancel::Cancel;
use crate::base::text::{head, one_line};
use crate::config::Settings;
use crate::config::plugins::Plugin;

pub fn open<'a>(settings: &'a Settings, cancel: &'a Cancel) -> Plugins<'a> {
    Plugins { settings, cancel }
}

/// Does `install`, `update`, `remove` (or `uninstall`), `enable` or `disable` to the plugin that
/// `what` names. Returns the plugin and a line that says what was done.
pub fn change(
    plugins: &Plugins,
    action: &str,
    what: &str,
    global: bool,
) -> Result<(Plugin, String), String> {
    let (plugin, done) = match action {
        "install" => (plugins.install(what, global)?, "installed"),
        "update" => (plugins.update(what, global)?, "updated"),
        "remove" | "uninstall" => (plugins.remove(what, global)?, "removed"),
        "enable" => (plugins.set_enabled(what, global, true)?, "enabled"),
        "disable" => (plugins.set_enabled(what, global, false)?, "disabled"),
        _ => return Err("use list, install, update, uninstall, enable or disable".into()),
    };
    let line = format!("{done} {}", summary(&plugin));
    Ok((plugin, line))
}

/// Describes a plugin in one line, as in `/skills list`.
pub fn summary(plugin: &Plugin) -> String {
    let record = plugin.node();
    let global = if plugin.global { ", global" } else { "" };
    let commit = record["commit"].as_str().map_or("damaged", |commit| head(commit, 12));
    let state = if plugin.is_enabled() { "" } else { ", off" };
    one_line(&format!("{} ({commit}{global}{state})", plugin.name), 200)
}
