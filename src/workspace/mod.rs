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

pub use crate::config::paths::repository_root;
