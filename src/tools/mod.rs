//! The core tools. Each turns checked arguments into a [`Job`]: an effect for the gate to judge,
//! and the work that its permit unlocks. A tool never asks for permission or touches a session.

mod apply_patch;
pub mod args;
pub mod download;
mod edit;
mod env;
pub mod external;
mod file_error;
mod find;
pub mod git;
mod grep;
pub mod hooked;
mod job;
mod ls;
pub mod masking;
pub mod matching;
pub mod optional;
pub mod output;
mod plain_text;
#[cfg(test)]
mod properties;
mod read;
pub mod registry;
pub mod shell;
mod tool;
mod write;

pub use env::{CallContext, ToolEnv};
pub use job::{INTERRUPTED, Job, Task};
pub use read::unnumbered;
pub use registry::{CallSummary, label};
pub use tool::Tool;
