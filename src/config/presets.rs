//! Lists the providers that Treadle knows by name. Whatever differs between them is data here.

use super::api::Api;

pub const SCRIPT: &str = "script";
/// In this header, a key goes out as a bearer token.
pub const BEARER: &str = "authorization";

pub struct Preset {
    pub name: &'static str,
    /// The base URL is empty where each user has their own. A cloud's names variables in braces.
    pub base_url: &'static str,
    /// A cloud serves each maker's models under a path of their own. The first that fits decides.
    pub routes: &'static [Route],
    /// The provider's own tools read the address from these variables. The last wins.
    pub url_variables: &'static [&'static str],
    /// This variable may hold the key, beside `<NAME>_API_KEY`.
    pub key_variable: &'static str,
    /// This variable may hold a bearer token, which is used if no variable holds a key.
    pub token_variable: &'static str,
    /// Each variable holds the value of this header or, with none named, `Name: value` lines.
    pub header_variables: &'static [(&'static str, &'static str)],
    /// A key command gives a bearer token, and no key for the key's own header.
    pub issues_tokens: bool,
    pub api: Api,
    /// This model is used when none is chosen. It is empty where there is no obvious one.
    pub model: &'static str,
    pub needs_key: bool,
    /// This header takes the bare key, in place of `Authorization: Bearer`.
    pub key_header: &'static str,
    /// The provider's model list gives context windows, so it is fetched when one is unknown.
    pub lists_windows: bool,
    /// The list also says which efforts each model takes.
    pub lists_efforts: bool,
    /// The list of models says how many parameters each has.
    pub lists_sizes: bool,
    /// The server cuts a prompt to its window without a word, and names that window at this path.
    pub loaded_models: &'static str,
    pub max_tools: usize,
    /// Requests may carry a `prompt_cache_key`.
    pub takes_cache_key: bool,
    /// On Messages, the server refuses a `cache_control` at the top of a request.
    pub marks_blocks: bool,
    /// Each reply says what it cost, so a cap on spending needs no price.
    pub reports_cost: bool,
    pub chat: ChatQuirks,
}

pub struct Route {
    /// The route is for the models whose ids open with this.
    pub models: &'static str,
    pub api: Api,
    pub path: &'static str,
}

/// Says how a server's Chat Completions differs from the usual.
pub struct ChatQuirks {
    pub output_limit_field: &'static str,
    pub effort: EffortField,
    /// The server refuses unknown fields, and ids other than nine letters or digits.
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
        routes: &[],
        url_variables: &[],
        key_variable: "",
        token_variable: "",
        header_variables: &[],
        issues_tokens: false,
        api: Api::Chat,
        model: "",
        needs_key: false,
        key_header: "",
        lists_windows: true,
        lists_efforts: false,
        lists_sizes: false,
        loaded_models: "",
        max_tools: usize::MAX,
        takes_cache_key: false,
        marks_blocks: false,
        reports_cost: false,
        chat: CHAT,
    }
}

const fn hosted(name: &'static str, base_url: &'static str, model: &'static str) -> Preset {
    Preset { model, needs_key: true, ..local(name, base_url) }
}

const fn cloud(name: &'static str, base_url: &'static str, model: &'static str) -> Preset {
    Preset { issues_tokens: true, lists_windows: false, ..hosted(name, base_url, model) }
}

const CLAUDE: Route = Route { models: "", api: Api::Anthropic, path: "/anthropic/v1" };

/// These locations of Vertex have hosts that break the pattern.
pub const REGIONAL_HOSTS: [(&str, &str); 3] = [
    ("//global-aiplatform.", "//aiplatform."),
    ("//us-aiplatform.", "//aiplatform.us.rep."),
    ("//eu-aiplatform.", "//aiplatform.eu.rep."),
];

/// This preset serves any other provider that has a base URL.
pub static COMPATIBLE: Preset = local("", "");

pub static PRESETS: [Preset; 16] = [
    Preset {
        api: Api::Responses,
        url_variables: &["OPENAI_BASE_URL"],
        header_variables: &[
            ("OPENAI_ORG_ID", "openai-organization"),
            ("OPENAI_PROJECT_ID", "openai-project"),
        ],
        takes_cache_key: true,
        lists_windows: false,
        max_tools: 128,
        chat: OPENAI_CHAT,
        ..hosted("openai", "https://api.openai.com/v1", "gpt-5.5")
    },
    Preset {
        api: Api::Anthropic,
        url_variables: &["ANTHROPIC_BASE_URL"],
        token_variable: "ANTHROPIC_AUTH_TOKEN",
        header_variables: &[("ANTHROPIC_CUSTOM_HEADERS", "")],
        lists_efforts: true,
        ..hosted("anthropic", "https://api.anthropic.com/v1", "claude-sonnet-5-6")
    },
    Preset {
        api: Api::Gemini,
        url_variables: &["GOOGLE_GEMINI_BASE_URL"],
        key_variable: "GOOGLE_API_KEY",
        ..hosted("gemini", "https://generativelanguage.googleapis.com/v1beta", "gemini-3.5-flash")
    },
    Preset {
        api: Api::Responses,
        url_variables: &["AZURE_OPENAI_ENDPOINT"],
        token_variable: "AZURE_OPENAI_AD_TOKEN",
        key_variable: "AZURE_OPENAI_API_KEY",
        key_header: "api-key",
        max_tools: 128,
        chat: OPENAI_CHAT,
        ..cloud("azure", "", "")
    },
    Preset {
        chat: ChatQuirks {
            effort: EffortField::Reasoning,
            takes_pdf: true,
            cache_control: true,
            ..CHAT
        },
        reports_cost: true,
        ..hosted("openrouter", "https://openrouter.ai/api/v1", "openrouter/auto")
    },
    Preset {
        lists_windows: false,
        chat: ChatQuirks { effort: EffortField::Thinking, requires_reasoning: true, ..CHAT },
        ..hosted("deepseek", "https://api.deepseek.com/v1", "deepseek-flash")
    },
    Preset {
        max_tools: 128,
        ..hosted("groq", "https://api.groq.com/openai/v1", "openai/gpt-oss-120b")
    },
    Preset {
        chat: ChatQuirks { mistral_rules: true, ..CHAT },
        takes_cache_key: true,
        ..hosted("mistral", "https://api.mistral.ai/v1", "mistral-large-latest")
    },
    Preset {
        url_variables: &["TOKAMAK_BASE_URL"],
        ..hosted("tokamak", "https://api.tokamak.sh/v1", "tokamak-1-preview")
    },
    Preset {
        url_variables: &["OLLAMA_HOST"],
        lists_windows: false,
        loaded_models: "/api/ps",
        ..local("ollama", "http://127.0.0.1:11434/v1")
    },
    Preset { model: "default", lists_sizes: true, ..local("llamacpp", "http://127.0.0.1:8080/v1") },
    local("vllm", "http://127.0.0.1:8000/v1"),
    local("lmstudio", "http://127.0.0.1:1234/v1"),
    Preset {
        routes: &[Route { models: "openai.", api: Api::Responses, path: "/openai/v1" }, CLAUDE],
        url_variables: &["ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL"],
        token_variable: "AWS_BEARER_TOKEN_BEDROCK",
        key_header: BEARER,
        marks_blocks: true,
        ..cloud(
            "bedrock",
            "https://bedrock-runtime.{AWS_REGION|AWS_DEFAULT_REGION}.amazonaws.com",
            "global.anthropic.claude-sonnet-5-5",
        )
    },
    Preset {
        routes: &[
            Route {
                models: "claude",
                api: Api::Anthropic,
                path: "/v1/projects/{ANTHROPIC_VERTEX_PROJECT_ID|GOOGLE_CLOUD_PROJECT}\
                       /locations/{CLOUD_ML_REGION|GOOGLE_CLOUD_LOCATION|global}\
                       /publishers/anthropic",
            },
            Route {
                models: "",
                api: Api::Gemini,
                path: "/v1beta1/projects/{GOOGLE_CLOUD_PROJECT|ANTHROPIC_VERTEX_PROJECT_ID}\
                       /locations/{CLOUD_ML_REGION|GOOGLE_CLOUD_LOCATION|global}\
                       /publishers/google",
            },
        ],
        url_variables: &["ANTHROPIC_VERTEX_BASE_URL", "GOOGLE_VERTEX_BASE_URL"],
        key_header: BEARER,
        marks_blocks: true,
        ..cloud(
            "vertex",
            "https://{CLOUD_ML_REGION|GOOGLE_CLOUD_LOCATION|global}-aiplatform.googleapis.com",
            "gemini-3.5-flash",
        )
    },
    Preset {
        routes: &[CLAUDE],
        url_variables: &["ANTHROPIC_FOUNDRY_BASE_URL"],
        key_variable: "ANTHROPIC_FOUNDRY_API_KEY",
        ..cloud("foundry", "https://{ANTHROPIC_FOUNDRY_RESOURCE}.services.ai.azure.com", "")
    },
];

/// So many presets were in 0.1.0. A key for a later one must not unsettle a choice among them.
pub const FIRST_PRESETS: usize = 12;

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
