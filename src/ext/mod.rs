//! The optional capabilities, a folder for each. None imports another.

mod checklist;
pub mod checkpoints;
mod deferred;
mod editor_buffers;
mod goals;
pub mod manifest;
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

use crate::agent::extension::{Extension, ExtensionEntry, OpenResult, Opening};
use std::sync::Arc;

/// The list of all extensions. Their tools, prompt sections and turn hooks come in this order.
pub static ALL: &[ExtensionEntry] = &[
    ExtensionEntry { name: "worktree", open: worktree::open },
    ExtensionEntry { name: "checkpoints", open: checkpoints::open },
    ExtensionEntry { name: "subagents", open: always::<subagents::Subagents> },
    ExtensionEntry { name: "checklist", open: always::<checklist::Checklist> },
    ExtensionEntry { name: "questions", open: always::<questions::Questions> },
    ExtensionEntry { name: "goals", open: always::<goals::Goals> },
    ExtensionEntry { name: "skills", open: always::<skills::Skills> },
    ExtensionEntry { name: "memory", open: always::<memory::MemoryExtension> },
    ExtensionEntry { name: "web", open: always::<web::Web> },
    ExtensionEntry { name: "plans", open: plans::open },
    ExtensionEntry { name: "mcp", open: mcp::open },
    ExtensionEntry { name: "small_model", open: always::<small_model::SmallModel> },
    ExtensionEntry { name: "deferred", open: deferred::open },
    ExtensionEntry { name: "editor_buffers", open: editor_buffers::open },
    ExtensionEntry { name: "manifest", open: manifest::open },
    ExtensionEntry { name: "replay", open: replay::open },
];

/// Opens an extension that every session has.
fn always<E: Extension + Default + 'static>(_: &mut Opening) -> OpenResult {
    Ok(Some(Arc::new(E::default())))
}
