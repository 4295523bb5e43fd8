//! The optional capabilities, a folder for each. None imports another.

mod checklist;
pub mod checkpoints;
mod deferred;
mod editor_buffers;
mod goals;
pub mod mcp;
#[cfg_attr(not(feature = "ipc"), allow(dead_code, reason = "only its clients manage notes"))]
pub mod memory;
mod plans;
pub mod plugins;
mod questions;
mod replay;
pub mod skills;
mod small_model;
mod subagents;
pub mod web;
mod worktree;

use crate::agent::extension::ExtensionEntry;

/// The list of all extensions. Their tools, prompt sections and turn hooks come in this order.
pub static ALL: &[ExtensionEntry] = &[
    ExtensionEntry { name: "worktree", open: worktree::open },
    ExtensionEntry { name: "checkpoints", open: checkpoints::open },
    ExtensionEntry { name: "subagents", open: subagents::open },
    ExtensionEntry { name: "checklist", open: checklist::open },
    ExtensionEntry { name: "questions", open: questions::open },
    ExtensionEntry { name: "goals", open: goals::open },
    ExtensionEntry { name: "skills", open: skills::open },
    ExtensionEntry { name: "memory", open: memory::open },
    ExtensionEntry { name: "web", open: web::open },
    ExtensionEntry { name: "plans", open: plans::open },
    ExtensionEntry { name: "mcp", open: mcp::open },
    ExtensionEntry { name: "small_model", open: small_model::open },
    ExtensionEntry { name: "deferred", open: deferred::open },
    ExtensionEntry { name: "editor_buffers", open: editor_buffers::open },
    ExtensionEntry { name: "replay", open: replay::open },
];
