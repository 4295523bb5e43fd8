//! Names the wire formats in which providers are spoken to, and the levels of reasoning effort.

use super::keys::name_of;
use serde::{Deserialize, Serialize};

pub const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Api {
    pub const NAMES: [(&str, Self); 9] = [
        ("chat", Self::Chat),
        ("responses", Self::Responses),
        ("anthropic", Self::Anthropic),
        ("gemini", Self::Gemini),
        ("openai", Self::Chat),
        ("chat-completions", Self::Chat),
        ("openai-responses", Self::Responses),
        ("messages", Self::Anthropic),
        ("google", Self::Gemini),
    ];

    pub fn name(self) -> &'static str {
        name_of(self, &Self::NAMES)
    }
}
