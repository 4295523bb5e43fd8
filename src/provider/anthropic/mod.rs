//! Speaks Anthropic's Messages API.

pub mod decode;
pub mod encode;
