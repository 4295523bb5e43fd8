//! Effects.

pub mod git;
