//! Speaks OpenAI's Responses API. The provider stores nothing: each request has the whole history.

pub mod decode;
pub mod encode;
