//! Tracks what a turn changes, and then takes that back, writes it as a patch or commits it.
//!
//! A rollback never removes the only copy of anything that existed before the turn, and names all
//! that it cannot put back. Changes pass through in batches, so their number takes no memory.

mod attempt;
mod copy;
mod extension;
pub mod git;
mod outcome;
mod pass;
mod patch;
mod project_lock;
mod protect;
mod put_back;
mod rollback;
mod tracked;
pub mod undo;
pub mod undo_stack;

pub use extension::open;
