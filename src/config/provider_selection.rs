//! Decides which provider is in force, and merges what files, variables and flags say of it.

use super::keys::text;
use super::model::{SCRIPT, key_variable};
use super::presets::BEARER;
use super::presets::{self, COMPATIBLE, FIRST_PRESETS, PRESETS, Preset};
use super::provider::{Provider, checked_name};
use super::{Settings, env};
use crate::base::json::Node;

const NO_MODEL: &str = "no model is configured. Set one in any of these ways:
  export OPENAI_API_KEY=…    (or ANTHROPIC_API_KEY, GEMINI_API_KEY, …)
  export TREADLE_BASE_URL=http://127.0.0.1:8080/v1 TREADLE_MODEL=NAME
  treadle login --provider NAME";

/// Says where a provider's address came from.
pub struct AddressSource {
    /// It came from a flag or a variable.
    pub is_outside: bool,
    pub is_makers_variable: bool,
}

impl Settings {
    /// Takes `id`, or `provider/id`. Some providers have slashes in their own ids, so an id stays
    /// whole if a provider was named beside it, or if the provider in force has it in its config.
    pub(crate) fn choose_model(&mut self, id: &str) {
        let known = |name: &str| {
            !name.is_empty()
                && (presets::find(name).is_some() || self.providers.get(name).is_some())
        };
        let current = self.choice.provider.as_deref();
        let entry = current.and_then(|name| self.providers.get(name));
        let own = entry.is_some_and(|entry| entry.models.iter().any(|model| model.id == id));
        let stays_whole = own || self.choice.pinned || current == Some(SCRIPT);
        match id.split_once('/') {
            Some((provider, id)) if !stays_whole && !id.is_empty() && known(provider) => {
                self.choice.provider = Some(provider.into());
                self.choice.given.model = Some(id.into());
            }
            _ => self.choice.given.model = Some(id.into()),
        }
    }

    /// Switches to `provider`. What flags and variables said of the former one stays with it, since
    /// its key and address must not follow a session to another.
    pub(super) fn switch_to(&mut self, provider: &str) -> Result<(), String> {
        if let Ok(former) = self.provider_in_force()
            && former != provider
        {
            let (mut configured, _) = self.provider(&former)?;
            configured.api =
                configured.api.or(self.endpoint(&former).ok().map(|former| former.api));
            *self.providers.entry(&former) = configured;
            *self.providers.entry("") = Provider::default();
            self.choice.given = Provider::default();
            self.choice.named_outside_files = false;
            self.price = None;
        }
        self.choice.provider = Some(checked_name(provider)?);
        Ok(())
    }

    /// Switches to the model `provider/id`, or to an id of the provider in force.
    pub(super) fn switch_model(&mut self, mut id: &str) -> Result<(), String> {
        let known = |name: &str| {
            presets::find(name).is_some()
                || self.known_providers().iter().any(|known| known == name)
        };
        if let Some((provider, rest)) = id.split_once('/')
            && !rest.is_empty()
            && known(provider)
        {
            self.switch_to(provider)?;
            id = rest;
        }
        self.choice.given.model = Some(text(&Node::Text(id.into()))?);
        Ok(())
    }

    /// Lists the providers that are in the config, or whose key is in the environment.
    pub(crate) fn known_providers(&self) -> Vec<String> {
        let mut names = self.providers.names();
        let has_key = |preset: &&Preset| {
            env(&key_variable(preset.name)).or_else(|| env(preset.key_variable)).is_some()
        };
        let keyed = PRESETS[..FIRST_PRESETS].iter().filter(has_key);
        for name in keyed.map(|preset| preset.name.to_owned()).chain(self.named_provider()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if names.is_empty() {
            let usable =
                PRESETS.iter().filter(|it| has_key(it) || env(it.token_variable).is_some());
            names.extend(usable.map(|preset| preset.name.to_owned()));
        }
        names
    }

    fn named_provider(&self) -> Option<String> {
        let unnamed = self.providers.get("").and_then(|entry| entry.base_url.as_ref());
        let has_address = self.choice.given.base_url.is_some() || unnamed.is_some();
        match &self.choice.provider {
            None if has_address => Some("custom".into()),
            named => named.clone(),
        }
    }

    pub(crate) fn provider_in_force(&self) -> Result<String, String> {
        match (self.named_provider(), &self.known_providers()[..]) {
            (Some(name), _) => Ok(name),
            (None, []) => Err(NO_MODEL.into()),
            (None, [only]) => Ok(only.clone()),
            (None, several) => Err(format!(
                "several providers are set up ({}); choose one with --provider or TREADLE_PROVIDER",
                several.join(", ")
            )),
        }
    }

    /// Merges a provider's settings, and says where its address came from.
    pub(crate) fn provider(&self, name: &str) -> Result<(Provider, AddressSource), String> {
        let preset = presets::find(name).unwrap_or(&COMPATIBLE);
        let in_force = self.provider_in_force().is_ok_and(|chosen| chosen == name);
        let mut from_files = self.providers.get(name).cloned().unwrap_or_default();
        let has_address = from_files.base_url.is_some() || !preset.base_url.is_empty();
        // Settings that named no provider apply too, unless they describe another server.
        if in_force
            && let Some(unnamed) = self.providers.get("")
            && (unnamed.base_url.is_none() || !has_address)
        {
            from_files = from_files.over(unnamed);
        }
        let jan = |variable, applies: bool| if in_force && applies { variable } else { "" };
        let own_variable = key_variable(name);
        let mut weakest_first = vec![
            ("api_key", preset.token_variable),
            ("api_key", jan("JAN_API_KEY", true)),
            ("api_key", preset.key_variable),
            ("api_key", &own_variable),
            ("api_key", from_files.api_key_env.as_deref().unwrap_or("")),
            ("base_url", jan("JAN_BASE_URL", self.choice.named_outside_files)),
        ];
        weakest_first.extend(preset.url_variables.iter().map(|variable| ("base_url", *variable)));
        weakest_first.extend(preset.header_variables.iter().map(|it| ("headers", it.0)));
        weakest_first.push(("headers", jan("JAN_CUSTOM_HEADERS", self.choice.named_outside_files)));
        let mut outside = Provider::default();
        let mut is_makers_variable = false;
        for (key, variable) in weakest_first {
            let Some(value) = env(variable) else { continue };
            let value = Node::Text(spelled_out(preset, variable, value).into());
            outside.set(key, &value).map_err(|cause| format!("{variable}: {cause}"))?;
            is_makers_variable |= preset.url_variables.contains(&variable);
        }
        if in_force {
            let given = &self.choice.given;
            is_makers_variable &= given.base_url.is_none();
            outside = given.clone().over(&outside);
            if given.api_key.is_some() {
                from_files.api_key_command = None;
            }
        }
        let source = AddressSource { is_outside: outside.base_url.is_some(), is_makers_variable };
        let mut merged = outside.over(&from_files);
        let token = env(preset.token_variable).filter(|_| merged.api_key_command.is_none());
        if token.is_some_and(|token| merged.api_key.as_deref() == Some(token.trim())) {
            merged.api_key_header.get_or_insert(BEARER.into());
        }
        Ok((merged, source))
    }
}

/// Returns a maker's variable in the form of Treadle's own setting.
fn spelled_out(preset: &Preset, variable: &str, value: String) -> String {
    if let Some((_, header)) = preset.header_variables.iter().find(|it| it.0 == variable)
        && !header.is_empty()
    {
        return format!("{header}: {value}");
    } else if preset.needs_key || !preset.url_variables.contains(&variable) || value.contains("://")
    {
        return value;
    }
    // A local server's variable is often a bare host, or a bare port.
    let usual = preset.base_url.split('/').nth(2).unwrap_or_default();
    let (usual_host, usual_port) = usual.split_once(':').unwrap_or_default();
    let value = value.trim().trim_end_matches('/');
    match value.rsplit_once(':') {
        Some(("", port)) => format!("http://{usual_host}:{port}"),
        Some(_) if !value.ends_with(']') => format!("http://{value}"),
        _ => format!("http://{value}:{usual_port}"),
    }
}
