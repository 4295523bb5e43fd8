//! Lists the providers that Treadle knows by name. Whatever differs between them is data here.

use super::api::Api;

pub struct Preset {
    pub name: &'static str,
    /// The base URL is empty where each user has their own.
    pub base_url: &'static str,
    /// The provider's own tools read the address from this variable.
    pub url_variable: &'static str,
    /// This variable may hold the key, beside `<NAME>_API_KEY`.
    pub key_variable: &'static str,
    pub api: Api,
    /// This model is used when none is chosen. It is empty where there is no obvious one.
    pub model: &'static str,
    pub needs_key: bool,
    /// This header takes the bare key, in place of `Authorization: Bearer`.
    pub key_header: &'static str,
    /// The provider's model list gives context windows, so it is fetched when one is unknown.
    pub lists_windows: bool,
    pub max_tools: usize,
    pub chat: ChatQuirks,
}

/// Says how a server's Chat Completions differs from the usual.
pub struct ChatQuirks {
    pub output_limit_field: &'static str,
    pub effort: EffortField,
    /// The server refuses unknown fields, ids other than nine letters or digits, and a user message
    /// right after a tool message.
    pub mistral_rules: bool,
    /// Every assistant message must have `reasoning_content`.
    pub requires_reasoning: bool,
    pub takes_pdf: bool,
    /// Claude models behind this server cache only when asked to.
    pub cache_control: bool,
}

pub enum EffortField {
    ReasoningEffort,
    /// The effort is sent as `reasoning: {effort}`.
    Reasoning,
    /// `thinking: {type}` turns reasoning on or off, beside `reasoning_effort`.
    Thinking,
}

const CHAT: ChatQuirks = ChatQuirks {
    output_limit_field: "max_tokens",
    effort: EffortField::ReasoningEffort,
    mistral_rules: false,
    requires_reasoning: false,
    takes_pdf: false,
    cache_control: false,
};
const OPENAI_CHAT: ChatQuirks =
    ChatQuirks { output_limit_field: "max_completion_tokens", takes_pdf: true, ..CHAT };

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

/// This preset serves any other provider that has a base URL.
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
        chat: ChatQuirks {
            effort: EffortField::Reasoning,
            takes_pdf: true,
            cache_control: true,
            ..CHAT
        },
        ..hosted("openrouter", "https://openrouter.ai/api/v1", "openrouter/auto")
    },
    Preset {
        lists_windows: false,
        chat: ChatQuirks { effort: EffortField::Thinking, requires_reasoning: true, ..CHAT },
        ..hosted("deepseek", "https://api.deepseek.com/v1", "deepseek-chat")
    },
    Preset {
        max_tools: 128,
        ..hosted("groq", "https://api.groq.com/openai/v1", "openai/gpt-oss-120b")
    },
    Preset {
        chat: ChatQuirks { mistral_rules: true, ..CHAT },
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

/// Finds a provider's preset by its name or, if the user named it, by its address.
pub fn habits(name: &str, base_url: &str) -> &'static Preset {
    let by_address = || {
        PRESETS
            .iter()
            .find(|preset| preset.needs_key && !base_url.is_empty() && preset.base_url == base_url)
    };
    find(name).or_else(by_address).unwrap_or(&COMPATIBLE)
}
