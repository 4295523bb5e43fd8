//! What a journal's records add up to. Each view is derived, and none is stored.

pub mod cursor;
pub mod fold;
pub mod history;
pub mod listing;
pub mod observed;
pub mod path_change;
pub mod payloads;
pub mod session_info;
pub mod session_state;
pub mod transcript;
pub mod tree;
