//! Holds providers' settings as the user gave them, in `providers` or in flags and variables.

use super::api::Api;
use super::catalog::ModelInfo;
use super::keys::{fields, map, one_of, text, tokens};
use super::paths::expand;
use super::presets::Preset;
use crate::base::json::Node;
use std::path::PathBuf;

#[derive(Clone, Default)]
pub struct Provider {
    pub base_url: Option<String>,
    pub api_key: Option<String>,
    pub api_key_env: Option<String>,
    pub api_key_command: Option<String>,
    pub api_key_header: Option<String>,
    pub api: Option<Api>,
    pub model: Option<String>,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    /// The headers' names are in lower case.
    pub headers: Vec<(String, String)>,
    pub tls: TlsFiles,
    pub models: Vec<ModelInfo>,
}

/// Holds the provider in force, and what flags and variables say about it.
#[derive(Clone, Default)]
pub struct Choice {
    pub provider: Option<String>,
    pub given: Provider,
    /// Jan's variables for an address and headers apply only to a provider named for this run.
    pub named_outside_files: bool,
    /// While the provider is pinned, a model's `provider/` prefix does not change it.
    pub(super) pinned: bool,
}

impl Choice {
    /// A provider that came with a key or an address stays pinned, or they would go to another.
    pub fn begin_layer(&mut self) {
        let Provider { api_key, api_key_command, base_url, .. } = &self.given;
        self.pinned &= api_key.is_some() || api_key_command.is_some() || base_url.is_some();
    }

    pub fn set_provider(&mut self, name: &str) -> Result<(), String> {
        self.provider = Some(checked_name(name)?);
        self.pinned = true;
        self.named_outside_files = true;
        Ok(())
    }
}

/// Names a provider's PEM files.
#[derive(Clone, Default, PartialEq)]
pub struct TlsFiles {
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

/// Holds providers in order of name. Settings that named no provider are under the empty name.
#[derive(Clone, Default)]
pub struct Providers(Vec<(String, Provider)>);

impl Providers {
    pub fn get(&self, name: &str) -> Option<&Provider> {
        self.iter().find(|(own, _)| own == name).map(|(_, provider)| provider)
    }

    /// Returns the provider called `name`, which is added if it is new.
    pub fn entry(&mut self, name: &str) -> &mut Provider {
        let at = self.0.partition_point(|(own, _)| **own < *name);
        if self.get(name).is_none() {
            self.0.insert(at, (name.into(), Provider::default()));
        }
        &mut self.0[at].1
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (String, Provider)> {
        self.0.iter()
    }

    pub fn names(&self) -> Vec<String> {
        self.iter().map(|(name, _)| name).filter(|name| !name.is_empty()).cloned().collect()
    }
}

impl Provider {
    pub const KEYS: [&str; 14] = [
        "base_url",
        "api_key",
        "api_key_env",
        "api_key_command",
        "api_key_header",
        "api_type",
        "model",
        "context_window",
        "max_output_tokens",
        "headers",
        "ca_file",
        "client_cert",
        "client_key",
        "models",
    ];

    pub fn parse(object: &Node) -> Result<Self, String> {
        let mut provider = Self::default();
        fields(object, &Self::KEYS, &mut |key, value| provider.set(key, value))?;
        Ok(provider)
    }

    /// Sets `key`, which is one of [`Provider::KEYS`].
    pub fn set(&mut self, key: &str, value: &Node) -> Result<(), String> {
        let path = || text(value).map(|path| Some(expand(&path)));
        match key {
            "base_url" => self.base_url = Some(checked_url(text(value)?)?),
            "api_key" => self.api_key = Some(checked_key(value.str())?),
            "api_key_env" => self.api_key_env = Some(text(value)?),
            "api_key_command" => self.api_key_command = Some(text(value)?),
            "api_key_header" => self.api_key_header = Some(checked_header(&text(value)?)?),
            "api_type" => self.api = Some(one_of(&text(value)?, &Api::NAMES)?),
            "model" => self.model = Some(text(value)?),
            "context_window" => self.context_window = tokens(value)?,
            "max_output_tokens" => self.max_output_tokens = tokens(value)?,
            "headers" => add_headers(&mut self.headers, value)?,
            "ca_file" => self.tls.ca = path()?,
            "client_cert" => self.tls.certificate = path()?,
            "client_key" => self.tls.key = path()?,
            _ => {
                self.models =
                    value.items().iter().map(ModelInfo::parse).collect::<Result<_, _>>()?
            }
        }
        Ok(())
    }

    /// Returns the id of the model that a turn would use, which is empty if there is none.
    pub fn model_id(&self, preset: &Preset) -> String {
        let first = self.models.first().map(|model| model.id.as_str());
        self.model.as_deref().or(first).unwrap_or(preset.model).into()
    }

    /// Fills the gaps in these settings from `lower`.
    pub fn over(mut self, lower: &Self) -> Self {
        let mut lower = lower.clone();
        lower.headers.retain(|(name, _)| self.headers.iter().all(|(own, _)| own != name));
        self.headers.append(&mut lower.headers);
        self.models.append(&mut lower.models);
        Self {
            base_url: self.base_url.or(lower.base_url),
            api_key: self.api_key.or(lower.api_key),
            api_key_env: self.api_key_env.or(lower.api_key_env),
            api_key_command: self.api_key_command.or(lower.api_key_command),
            api_key_header: self.api_key_header.or(lower.api_key_header),
            api: self.api.or(lower.api),
            model: self.model.or(lower.model),
            context_window: self.context_window.or(lower.context_window),
            max_output_tokens: self.max_output_tokens.or(lower.max_output_tokens),
            tls: TlsFiles {
                ca: self.tls.ca.or(lower.tls.ca),
                certificate: self.tls.certificate.or(lower.tls.certificate),
                key: self.tls.key.or(lower.tls.key),
            },
            ..self
        }
    }
}

/// Adds headers from an object or `Name: value` lines. Errors hide values, which may be keys.
pub(super) fn add_headers(headers: &mut Vec<(String, String)>, given: &Node) -> Result<(), String> {
    let mut add = |name: &str, value: &str| {
        let name = checked_header(name)?;
        let value = value.trim();
        if !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(format!("the value of `{name}` must be one line of ASCII"));
        }
        headers.retain(|(known, _)| *known != name);
        headers.push((name, value.into()));
        Ok(())
    };
    if let Some(lines) = given.as_str() {
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let (name, value) = line.split_once(':').ok_or("expected `Name: value`")?;
            add(name, value)?;
        }
    } else {
        for (name, value) in map(given)? {
            add(name, &value.to_text())?;
        }
    }
    Ok(())
}

fn checked_header(name: &str) -> Result<String, String> {
    let name = name.trim().to_ascii_lowercase();
    if name.parse::<ureq::http::HeaderName>().is_err() {
        return Err("a header's name may have only letters, digits and `-`".into());
    }
    Ok(name)
}

pub fn checked_name(name: &str) -> Result<String, String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if !is_plain || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err(format!("{name:?} is no provider name: use letters, digits, `.`, `_` and `-`"));
    }
    Ok(name.to_ascii_lowercase())
}

fn checked_key(key: &str) -> Result<String, String> {
    match key.trim() {
        key if !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(key.into()),
        _ => Err("a key is one word of printable ASCII, in quotes; copy it again".into()),
    }
}

pub fn checked_url(url: String) -> Result<String, String> {
    let uri = url.parse::<ureq::http::Uri>().ok();
    match uri.as_ref().and_then(|uri| uri.scheme_str().zip(uri.authority())) {
        Some((_, host)) if host.as_str().contains('@') => {
            Err("a URL with a password would end up in journals; use api_key or headers".into())
        }
        Some((scheme @ ("http" | "https"), _)) => Ok(format!("{scheme}{}", &url[scheme.len()..])),
        _ => Err("expected a URL such as http://127.0.0.1:8080/v1".into()),
    }
}
