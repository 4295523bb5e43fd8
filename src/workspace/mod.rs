//! Finds, reads and changes the user's files faithfully. Nothing here decides what is allowed, or
//! knows a tool's arguments.

pub mod buffer;
pub mod diff;
pub mod encoding;
pub mod file_edit;
pub mod front_matter;
mod git_config;
pub mod git_index;
pub mod glob;
pub mod ignore;
pub mod instructions;
pub mod open_files;
pub mod patch;
pub mod path_state;
pub mod prompt;
#[cfg(test)]
mod properties;
pub mod scope;
pub mod walk;

use std::path::Path;

/// Finds the top of the git checkout that holds `folder`, without running git.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}
