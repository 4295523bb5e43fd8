//! The agent loop, and the seam through which extensions take part in it. Nothing here names an
//! extension or knows a protocol.

mod acceptance;
pub mod budget;
mod checkout;
mod compaction;
pub mod context;
pub mod conversation;
pub mod extension;
mod file_edits;
pub mod handle;
pub mod link;
mod loop_detector;
pub mod model;
mod news;
pub mod prompt;
pub mod prune;
pub mod requirements;
mod retention;
pub mod sandbox_gaps;
pub mod session;
mod situation;
pub mod tool_calls;
pub mod toolset;
pub mod turn;
mod user_input;
