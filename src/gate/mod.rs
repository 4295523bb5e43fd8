//! The gate.

pub mod effect;
pub mod hooks;
