//! Resolves settings once, in this order: flag > environment > trusted project > user > default.
//! Nothing here opens a connection or starts a process.

#![allow(clippy::disallowed_methods, reason = "settings, trust and grants are Treadle's own files")]

mod api;
pub mod catalog;
pub mod claude;
pub mod edit;
pub mod endpoint;
pub mod families;
pub mod file;
pub mod grants;
pub mod hooks;
pub mod import;
pub mod keys;
mod load;
pub mod mcp;
mod mcp_servers;
mod mode;
pub mod model;
pub mod paths;
pub mod plugins;
pub mod presets;
#[cfg(test)]
mod properties;
pub mod provider;
mod provider_selection;
pub mod rule;
mod settings;
pub mod system;
pub mod table;
pub mod trust;

pub use mode::{Mode, Sandbox};
pub use settings::Settings;

/// Reads an environment variable. An empty one counts as unset, since CI systems leave them so.
pub fn env(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}
