//! Speaks Google's Gemini API, through `streamGenerateContent`.

pub mod decode;
pub mod encode;
