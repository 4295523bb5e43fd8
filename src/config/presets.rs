//! The providers that Treadle knows by name. Whatever differs between them is data here.

use super::api::Api;

pub struct Preset {
    pub name: &'static str,
    /// Empty where each user has their own.
    pub base_url: &'static str,
    /// A variable that the provider's own tools read the address from.
    pub url_variable: &'static str,
    /// A second variable for the key, beside `<NAME>_API_KEY`.
    pub key_variable: &'static str,
    pub api: Api,
    /// Used when none is chosen. Empty where there is no obvious one.
    pub model: &'static str,
    pub needs_key: bool,
    /// The header that takes the bare key, in place of `Authorization: Bearer`.
    pub key_header: &'static str,
    /// Its model list gives windows, so it is worth fetching when the window is unknown.
    pub lists_windows: bool,
    pub max_tools: usize,
    pub chat: ChatHabits,
}

/// How a server's Chat Completions differs from the common run.
pub struct ChatHabits {
    pub output_limit_field: &'static str,
    pub effort: EffortField,
    /// It refuses fields that it does not know, ids other than nine letters or digits, and a
    /// user message right after a tool message.
    pub mistral_rules: bool,
    /// Every assistant message must have `reasoning_content`.
    pub requires_reasoning: bool,
    pub takes_pdf: bool,
    /// Claude models behind it cache only when asked to.
    pub cache_control: bool,
}

pub enum EffortField {
    ReasoningEffort,
    /// `reasoning: {effort}`.
    Reasoning,
    /// `thinking: {type}` turns it on or off, beside `reasoning_effort`.
    Thinking,
}

const CHAT: ChatHabits = ChatHabits {
    output_limit_field: "max_tokens",
    effort: EffortField::ReasoningEffort,
    mistral_rules: false,
    requires_reasoning: false,
    takes_pdf: false,
    cache_control: false,
};
const OPENAI_CHAT: ChatHabits =
    ChatHabits { output_limit_field: "max_completion_tokens", takes_pdf: true, ..CHAT };

const fn local(name: &'static str, base_url: &'static str) -> Preset {
    Preset {
        name,
        base_url,
        url_variable: "",
        key_variable: "",
        api: Api::Chat,
        model: "",
        needs_key: false,
        key_header: "",
        lists_windows: true,
        max_tools: usize::MAX,
        chat: CHAT,
    }
}

const fn hosted(name: &'static str, base_url: &'static str, model: &'static str) -> Preset {
    Preset { model, needs_key: true, ..local(name, base_url) }
}

/// Any other name with a base URL.
pub static COMPATIBLE: Preset = local("", "");

pub static PRESETS: [Preset; 12] = [
    Preset {
        api: Api::Responses,
        lists_windows: false,
        max_tools: 128,
        chat: OPENAI_CHAT,
        ..hosted("openai", "https://api.openai.com/v1", "gpt-5.5")
    },
    Preset {
        api: Api::Anthropic,
        ..hosted("anthropic", "https://api.anthropic.com/v1", "claude-sonnet-5-6")
    },
    Preset {
        api: Api::Gemini,
        key_variable: "GOOGLE_API_KEY",
        ..hosted("gemini", "https://generativelanguage.googleapis.com/v1beta", "gemini-3.5-flash")
    },
    Preset {
        url_variable: "AZURE_OPENAI_ENDPOINT",
        key_variable: "AZURE_OPENAI_API_KEY",
        key_header: "api-key",
        lists_windows: false,
        max_tools: 128,
        chat: OPENAI_CHAT,
        ..hosted("azure", "", "")
    },
    Preset {
        chat: ChatHabits {
            effort: EffortField::Reasoning,
            takes_pdf: true,
            cache_control: true,
            ..CHAT
        },
        ..hosted("openrouter", "https://openrouter.ai/api/v1", "openrouter/auto")
    },
    Preset {
        lists_windows: false,
        chat: ChatHabits { effort: EffortField::Thinking, requires_reasoning: true, ..CHAT },
        ..hosted("deepseek", "https://api.deepseek.com/v1", "deepseek-chat")
    },
    Preset {
        max_tools: 128,
        ..hosted("groq", "https://api.groq.com/openai/v1", "openai/gpt-oss-120b")
    },
    Preset {
        chat: ChatHabits { mistral_rules: true, ..CHAT },
        ..hosted("mistral", "https://api.mistral.ai/v1", "mistral-large-latest")
    },
    Preset {
        url_variable: "TOKAMAK_BASE_URL",
        ..hosted("tokamak", "https://api.tokamak.sh/v1", "tokamak-1-preview")
    },
    Preset { lists_windows: false, ..local("ollama", "http://127.0.0.1:11434/v1") },
    Preset { model: "default", ..local("llamacpp", "http://127.0.0.1:8080/v1") },
    local("vllm", "http://127.0.0.1:8000/v1"),
];

pub fn find(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name)
}

/// The preset whose habits apply: by its name, or by its address under a name of the user's.
pub fn habits(name: &str, base_url: &str) -> &'static Preset {
    let by_address = || {
        PRESETS
            .iter()
            .find(|preset| preset.needs_key && !base_url.is_empty() && preset.base_url == base_url)
    };
    find(name).or_else(by_address).unwrap_or(&COMPATIBLE)
}
