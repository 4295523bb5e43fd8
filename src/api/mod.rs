//! The commands that the engine takes and the events that it gives. They are data only, and they
//! are all that a protocol needs to know of the layers below.

mod answer;
mod command;
pub mod content_blocks;
mod event;
mod input;
pub mod mcp;
pub mod notes;
mod query;
mod query_result;
mod redactor;
mod skills;
mod summary;
mod view;

pub use crate::journal::views::history::ContextUsage;
pub use crate::journal::views::session_info::SessionInfo;
pub use crate::journal::views::session_state::*;
pub use crate::journal::views::transcript::{Entry, Item, Transcript, Window};
pub use crate::journal::views::tree::TreeNode;
pub use crate::policy::{Action, EffectClass};
pub use answer::*;
pub use command::*;
pub use event::*;
pub use input::*;
pub use mcp::{McpPrompt, ServerCapabilities, ServerList, ServerState, ServerStatus};
pub use query::*;
pub use query_result::*;
pub use redactor::Redactor;
pub use skills::*;
pub use summary::*;
pub use view::*;
