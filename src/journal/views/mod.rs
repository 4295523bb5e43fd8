//! What a journal's records add up to. Each view is derived, and none is stored.

pub mod history;
pub mod session_info;
pub mod session_state;
pub mod transcript;
pub mod tree;
