//! Speaks OpenAI's Chat Completions API, which many servers imitate.

pub mod decode;
pub mod encode;
