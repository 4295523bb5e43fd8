//! Resolves a provider's settings to its address, its API and its key.

use super::api::Api;
use super::families::{self, Habit};
use super::presets::{self, BEARER, COMPATIBLE, PRESETS, Preset, REGIONAL_HOSTS, SCRIPT};
use super::provider::{Provider, TlsFiles};
use super::{Settings, env};
use crate::base::text::nearest;
use std::time::Duration;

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
    /// This command prints a key, which is good for this long. It takes the place of `key`.
    pub key_command: Option<(String, Duration)>,
    pub key_header: String,
    /// The maker runs this server, and so it wants a key.
    pub is_makers: bool,
    /// A local preset's own server is reached without the user's proxy.
    pub is_direct: bool,
    pub headers: Vec<(String, String)>,
    pub tls: TlsFiles,
    /// The system's policies say which hosts may be contacted.
    pub policies: Vec<super::system::SystemPolicy>,
}

impl Endpoint {
    pub fn has_key(&self) -> bool {
        self.key.is_some() || self.key_command.is_some()
    }

    pub fn lacks_key(&self) -> bool {
        self.is_makers && !self.has_key() && self.headers.iter().all(|it| it.0 != self.key_header)
    }
}

impl Settings {
    pub(crate) fn endpoint(&self, name: &str) -> Result<Endpoint, String> {
        let (configured, source) = self.provider(name)?;
        let mut preset = presets::find(name).unwrap_or(&COMPATIBLE);
        let id = configured.model_id(preset);
        let is_users = configured.base_url.is_some() && !source.is_makers_variable;
        let mut url = configured.base_url.clone().unwrap_or_else(|| preset.base_url.into());
        let mut api = usual_api(preset, &url, &id);
        if let Some(route) = preset.routes.iter().find(|route| id.starts_with(route.models)) {
            api = route.api;
            if !is_users {
                url = cloud_address(name, &url, route.path)?;
            } else if !url.contains("/anthropic") && !url.contains("/publishers/") {
                // The name was free in 0.1.0, and may be the user's for any server.
                (preset, api) = (&COMPATIBLE, Api::Chat);
            } else if url.contains("/anthropic") {
                api = Api::Anthropic;
            }
        }
        if url.is_empty() && name != SCRIPT {
            return Err(self.lacks_address(name));
        }
        let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let address = address.trim_end_matches('/');
        let stripped = without_endpoint(address);
        let api = configured.api.or(stripped.map(|(_, api)| api)).unwrap_or(api);
        let base_url = match stripped {
            _ if name == SCRIPT => String::new(),
            Some((base, _)) => base.into(),
            None => with_version(address, api, preset),
        };
        let in_file = if configured.base_url.is_some() { "config" } else { "preset" };
        let is_own = configured.base_url.is_none() || base_url == preset.base_url;
        let is_here = ["//127.", "//localhost:", "//0.0.0.0:", "//[::"].map(|it| url.contains(it));
        Ok(Endpoint {
            provider: name.into(),
            api,
            base_url_source: if source.is_outside { "flag or variable" } else { in_file },
            query: query.into(),
            key_header: key_header(&configured, preset, api),
            is_makers: preset.needs_key && is_own,
            is_direct: !preset.needs_key && (is_own || !is_users) && is_here.contains(&true),
            base_url,
            key: configured.api_key,
            key_command: configured.api_key_command.map(|it| (it, self.api_key_max_age)),
            headers: configured.headers,
            tls: configured.tls,
            policies: self.policies.clone(),
        })
    }

    fn lacks_address(&self, name: &str) -> String {
        let addressed = PRESETS.iter().filter(|preset| !preset.base_url.is_empty());
        let presets: Vec<_> = addressed.map(|preset| preset.name).collect();
        let own = self.providers.iter().filter(|(_, entry)| entry.base_url.is_some());
        let mut usable = own.map(|(name, _)| name.as_str()).chain(presets.iter().copied());
        let hint = nearest(name, &mut usable).map(|near| format!(". Did you mean `{near}`?"));
        format!(
            "provider `{name}` needs --base-url or TREADLE_BASE_URL; these have their own: {}{}",
            presets.join(", "),
            hint.unwrap_or_default()
        )
    }
}

fn usual_api(preset: &Preset, url: &str, model: &str) -> Api {
    let path = url.split('?').next().unwrap_or_default().trim_end_matches('/');
    let has_responses = preset.base_url.is_empty()
        || format!("{path}/").contains("api.openai.com/")
        || families::has(model, Habit::NeedsResponses);
    match preset.api {
        // Few gateways have Responses, nor has Azure under the path of one deployment.
        Api::Responses if !has_responses || path.contains("/deployments/") => Api::Chat,
        // Google has a compatible path.
        Api::Gemini if path.ends_with("/openai") => Api::Chat,
        usual => usual,
    }
}

fn key_header(configured: &Provider, preset: &Preset, api: Api) -> String {
    let usual = match api {
        _ if preset.key_header == BEARER => BEARER,
        _ if preset.issues_tokens && configured.api_key_command.is_some() => BEARER,
        Api::Anthropic => "x-api-key",
        Api::Gemini => "x-goog-api-key",
        Api::Chat | Api::Responses if preset.key_header.is_empty() => BEARER,
        Api::Chat | Api::Responses => preset.key_header,
    };
    configured.api_key_header.clone().unwrap_or_else(|| usual.into())
}

/// Puts a route's path on a cloud's address, and fills in each `{A|B|default}` from the first of
/// those variables that is set.
fn cloud_address(provider: &str, base: &str, path: &str) -> Result<String, String> {
    // The makers' variables come with and without these.
    let mut base = base.trim_end_matches('/');
    for suffix in ["/v1", "/v1beta1", "/anthropic"] {
        base = base.strip_suffix(suffix).unwrap_or(base);
    }
    let mut url = format!("{base}{path}");
    while let Some((before, rest)) = url.split_once('{')
        && let Some((names, after)) = rest.split_once('}')
    {
        let is_variable = |name: &str| name.starts_with(char::is_uppercase);
        let value = |name| if is_variable(name) { env(name) } else { Some(name.into()) };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        let Some(value) = names.split('|').find_map(value).filter(|it| it.chars().all(is_plain))
        else {
            let names: Vec<_> = names.split('|').filter(|name| is_variable(name)).collect();
            let names = names.join(" or ");
            return Err(format!("provider `{provider}` needs {names}, set to one plain word"));
        };
        url = format!("{before}{value}{after}");
    }
    Ok(REGIONAL_HOSTS.iter().fold(url, |url, (usual, own)| url.replace(usual, own)))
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

/// Says whether an address is Claude's on Vertex, which has the model in the path of a request,
/// and the API's version in its body.
pub fn is_claude_on_vertex(base_url: &str) -> bool {
    base_url.ends_with("/publishers/anthropic")
}

/// Adds the version path that people, and the providers' own SDKs, leave out.
fn with_version(address: &str, api: Api, preset: &Preset) -> String {
    // People paste the model list's address. Without a version before it, `/models` can be a base.
    let versioned = |base: &&str| base.ends_with("/v1") || base.ends_with("/v1beta");
    let address = address.strip_suffix("/models").filter(versioned).unwrap_or(address);
    let is_origin = address.matches('/').count() == 2;
    let path = match api {
        Api::Anthropic if !address.ends_with("/v1") && !is_claude_on_vertex(address) => "/v1",
        _ if preset.name == "azure" && address.ends_with("/openai") => "/v1",
        _ if !is_origin => "",
        Api::Gemini => "/v1beta",
        _ if preset.name == "azure" => "/openai/v1",
        _ => "/v1",
    };
    format!("{address}{path}")
}
