//! The agent loop, and the seam through which extensions take part in it.

pub mod session;
