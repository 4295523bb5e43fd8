//! Git's part in a tracked turn: its state is saved and put back, and a good turn is committed.

pub mod commit;
mod refs;
pub mod repository;
