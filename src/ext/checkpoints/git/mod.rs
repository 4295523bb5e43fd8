//! Git's part in a tracked turn: its state is saved and put back, and a good turn is committed.

pub mod commit;
mod local;
pub mod refs;
pub mod repository;

pub use local::{LocalGit, checkout_above};
