//! The optional capabilities, a folder for each. None imports another.

pub mod checkpoints;
pub mod mcp;
#[cfg_attr(not(feature = "ipc"), allow(dead_code, reason = "only its clients manage notes"))]
pub mod memory;
pub mod plugins;
pub mod skills;
pub mod web;
pub mod worktree;
