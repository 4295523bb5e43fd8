//! The user's files: finding, reading and changing them faithfully. Nothing here decides what
//! is allowed, or knows a tool's arguments.

pub mod buffer;
pub mod change;
pub mod checkpoint;
#[cfg(feature = "ipc")]
pub mod claude_code;
pub mod diff;
pub mod document;
pub mod front_matter;
mod git;
pub mod git_index;
pub mod glob;
pub mod hooks;
pub mod ignore;
pub mod library;
#[cfg_attr(not(feature = "ipc"), allow(dead_code, reason = "only its clients manage notes"))]
pub mod memory;
pub mod patch;
pub mod plugins;
pub mod prompt;
#[cfg(feature = "ipc")]
pub mod recent;
pub mod scope;
pub mod walk;
pub mod worktree;

use std::path::Path;

/// The top of the git checkout that holds `folder`, found without running git.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}
