//! Resolves the provider in force to the model that a turn talks to, and to its address.

use super::Settings;
pub use super::api::Api;
use super::catalog::{self, ModelInfo, Price};
use super::presets::{self, COMPATIBLE, PRESETS, Preset};
use super::provider::TlsFiles;
use crate::base::text::nearest;
use serde::{Deserialize, Serialize};

pub const SCRIPT: &str = "script";
pub const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// Holds what shapes a request and prices its reply. It is journalled, so it holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub api: Api,
    pub base_url: String,
    pub context_window: Option<u64>,
    /// The user set this limit, or an error forced it.
    pub max_output_tokens: Option<u64>,
    /// The model can write this many tokens at most. Some APIs must be given a limit.
    pub output_capacity: Option<u64>,
    pub effort: Option<String>,
    pub thinking_budget: Option<bool>,
    pub price: Option<Price>,
}

/// Says how to reach a provider. It is never journalled or printed.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub provider: String,
    pub api: Api,
    pub base_url: String,
    /// The source is `flag or variable`, `config` or `preset`.
    pub base_url_source: &'static str,
    /// The base URL's query includes its `?`, and may hold a key.
    pub query: String,
    pub key: Option<String>,
    pub headers: Vec<(String, String)>,
    pub tls: TlsFiles,
    /// The system's policies say which hosts may be contacted.
    pub policies: Vec<super::system::SystemPolicy>,
}

/// Names the variable that holds a provider's key.
pub fn key_variable(provider: &str) -> String {
    format!("{}_API_KEY", provider.to_ascii_uppercase().replace(['.', '-'], "_"))
}

/// Splits off the endpoint's own path, and says which API it belongs to.
fn without_endpoint(address: &str) -> Option<(&str, Api)> {
    let suffixes = [
        ("/chat/completions", Api::Chat),
        ("/responses", Api::Responses),
        ("/messages", Api::Anthropic),
    ];
    let gemini =
        address.rsplit_once("/models/").filter(|(_, rest)| rest.ends_with("enerateContent"));
    let plain =
        suffixes.into_iter().find_map(|(suffix, api)| Some((address.strip_suffix(suffix)?, api)));
    let found = plain.or(gemini.map(|(base, _)| (base, Api::Gemini)));
    found.filter(|(base, _)| base.matches('/').count() >= 2)
}

/// Adds the version path that people, and the providers' own SDKs, leave out.
fn with_version(address: &str, api: Api, preset: &Preset) -> String {
    // People paste the model list's address. Without a version before it, `/models` can be a base.
    let versioned = |base: &&str| base.ends_with("/v1") || base.ends_with("/v1beta");
    let address = address.strip_suffix("/models").filter(versioned).unwrap_or(address);
    let is_origin = address.matches('/').count() == 2;
    let path = match api {
        Api::Anthropic if !address.ends_with("/v1") => "/v1",
        _ if preset.name == "azure" && address.ends_with("/openai") => "/v1",
        _ if !is_origin => "",
        Api::Gemini => "/v1beta",
        _ if preset.name == "azure" => "/openai/v1",
        _ => "/v1",
    };
    format!("{address}{path}")
}

impl Settings {
    pub(crate) fn endpoint(&self, name: &str) -> Result<Endpoint, String> {
        let (configured, address_is_outside) = self.provider(name)?;
        let preset = presets::find(name).unwrap_or(&COMPATIBLE);
        let url = configured.base_url.as_deref().unwrap_or(preset.base_url);
        if url.is_empty() && name != SCRIPT {
            let addressed = PRESETS.iter().filter(|preset| !preset.base_url.is_empty());
            let presets: Vec<_> = addressed.map(|preset| preset.name).collect();
            let own = self.providers.iter().filter(|(_, entry)| entry.base_url.is_some());
            let mut usable = own.map(|(name, _)| name.as_str()).chain(presets.iter().copied());
            let hint = nearest(name, &mut usable).map(|near| format!(". Did you mean `{near}`?"));
            return Err(format!(
                "provider `{name}` needs --base-url or TREADLE_BASE_URL; these have their own: {}{}",
                presets.join(", "),
                hint.unwrap_or_default()
            ));
        }
        let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let address = address.trim_end_matches('/');
        let stripped = without_endpoint(address);
        let usual = match preset.api {
            // Few servers but OpenAI's own have Responses, and Google has a compatible path.
            Api::Responses if !preset.base_url.starts_with(address) => Api::Chat,
            Api::Gemini if address.ends_with("/openai") => Api::Chat,
            usual => usual,
        };
        let api = configured.api.or(stripped.map(|(_, api)| api)).unwrap_or(usual);
        let base_url = match stripped {
            _ if name == SCRIPT => String::new(),
            Some((base, _)) => base.into(),
            None => with_version(address, api, preset),
        };
        let in_file = if configured.base_url.is_some() { "config" } else { "preset" };
        let base_url_source = if address_is_outside { "flag or variable" } else { in_file };
        Ok(Endpoint {
            provider: name.into(),
            api,
            base_url,
            base_url_source,
            query: query.into(),
            key: configured.api_key,
            headers: configured.headers,
            tls: configured.tls,
            policies: self.policies.clone(),
        })
    }

    /// Says whether `model` counts as small, and so gets fewer tools and a plainer prompt.
    pub(crate) fn is_small(&self, model: &Model) -> bool {
        self.small_model.unwrap_or(model.context_window.is_some_and(|window| window <= 16_384))
    }

    /// Says whether `model` gets hints and examples. A user's own tools or prompt turn them off.
    pub(crate) fn coaches(&self, model: &Model) -> bool {
        self.is_small(model) && self.tools.is_none() && self.system_prompt.is_none() && !self.chat
    }

    /// Returns the model to use. The error says how to configure one.
    pub(crate) fn model(&self) -> Result<(Model, Endpoint), String> {
        self.resolve_model(true)
    }

    pub(crate) fn model_with_or_without_key(&self) -> Result<(Model, Endpoint), String> {
        self.resolve_model(false)
    }

    fn resolve_model(&self, needs_key: bool) -> Result<(Model, Endpoint), String> {
        let name = self.provider_in_force()?;
        let endpoint = self.endpoint(&name)?;
        let (configured, _) = self.provider(&name)?;
        let preset = presets::find(&name).unwrap_or(&COMPATIBLE);
        let lacks_key = preset.needs_key && endpoint.key.is_none();
        if needs_key && lacks_key && endpoint.base_url == preset.base_url {
            return Err(format!(
                "provider `{name}` needs a key: set {}, or run `treadle login --provider {name}`",
                key_variable(&name)
            ));
        }
        let first = configured.models.first().map(|model| model.id.clone());
        let id = configured.model.or(first).unwrap_or_else(|| preset.model.into());
        if id.is_empty() {
            let advice = "pass --model or set TREADLE_MODEL";
            return Err(format!("no model is chosen for `{name}`: {advice}"));
        }
        let entries = configured.models.iter().filter(|model| model.id == id);
        let own = entries.fold(ModelInfo::default(), ModelInfo::over);
        let given = &self.choice.given;
        let mut model = Model {
            api: endpoint.api,
            base_url: endpoint.base_url.clone(),
            context_window: given
                .context_window
                .or(own.context_window)
                .or(configured.context_window),
            max_output_tokens: configured.max_output_tokens,
            output_capacity: own.max_output_tokens,
            effort: self.effort.map(Into::into),
            thinking_budget: own.thinking_budget,
            price: self.price.or(own.price),
            provider: name,
            id,
        };
        // A saved list is this machine's, and a manifest must be the same on another.
        if !self.bare && needs_key {
            model.learn(&catalog::saved(&self.home, &model.provider, &model.base_url));
        }
        Ok((model, endpoint))
    }
}

impl Model {
    /// Names the maker of opaque reasoning, which no other model may be sent.
    pub fn origin(&self) -> String {
        format!("{}/{}/{}", self.provider, self.api.name(), self.id)
    }

    pub fn preset(&self) -> &'static Preset {
        presets::habits(&self.provider, &self.base_url)
    }

    /// Fills in what the user left unsaid from a provider's list. A server with a single model
    /// answers to any name.
    pub fn learn(&mut self, list: &[ModelInfo]) {
        let only = match list {
            [only] if !self.preset().needs_key => Some(only),
            _ => None,
        };
        let Some(listed) = list.iter().find(|listed| listed.id == self.id).or(only) else { return };
        self.context_window = self.context_window.or(listed.context_window);
        self.output_capacity = self.output_capacity.or(listed.max_output_tokens);
        self.thinking_budget = self.thinking_budget.or(listed.thinking_budget);
        self.price = self.price.or(listed.price);
    }

    /// Returns the size at which the context is compacted.
    pub fn context_limit(&self) -> Option<u64> {
        self.context_window.map(|window| window / 4 * 3)
    }
}
