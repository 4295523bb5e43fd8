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
pub use crate::journal::views::path_change::Leftover;
pub use crate::journal::views::payloads::{
    AgentRun, AgentState, Deferred, Goal, GoalStatus, Plan, PlanStatus, SessionMetadata, Step,
    StepStatus,
};
pub use crate::journal::views::session_info::SessionInfo;
pub use crate::journal::views::transcript::{Entry, Item, Transcript, Window};
pub use crate::journal::views::tree::TreeNode;
pub use crate::policy::{Action, EffectClass};
// These two are pure functions: one makes a UUID, and one reads the diffs that events carry.
#[allow(unused_imports, reason = "a build may leave out the protocols that need it")]
pub use crate::{journal::store::new_id, workspace::patch::parse as parse_diff};
pub use answer::*;
pub use command::*;
pub use event::*;
pub use input::*;
pub use mcp::{McpPrompt, ServerCapabilities, ServerList, ServerState, ServerStatus};
pub use query::*;
pub use query_result::*;
#[allow(unused_imports, reason = "a build may leave out the protocols that need it")]
pub use redactor::Redactor;
pub use skills::*;
pub use summary::*;
pub use view::*;
