//! Decides which provider is in force, and merges what files, variables and flags say of it.

use super::keys::text;
use super::model::{SCRIPT, key_variable};
use super::presets::{self, COMPATIBLE, PRESETS, Preset};
use super::provider::{Provider, checked_name};
use super::{Settings, env};
use crate::base::json::Node;

const NO_MODEL: &str = "no model is configured. Set one in any of these ways:
  export OPENAI_API_KEY=…    (or ANTHROPIC_API_KEY, GEMINI_API_KEY, …)
  export TREADLE_BASE_URL=http://127.0.0.1:8080/v1 TREADLE_MODEL=NAME
  treadle login --provider NAME";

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
        let keyed = PRESETS.iter().filter(has_key).map(|preset| preset.name.to_owned());
        for name in keyed.chain(self.named_provider()) {
            if !names.contains(&name) {
                names.push(name);
            }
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

    /// Merges a provider's settings, and says whether its address came from outside a file.
    pub(crate) fn provider(&self, name: &str) -> Result<(Provider, bool), String> {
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
        let weakest_first = [
            ("api_key", jan("JAN_API_KEY", true)),
            ("api_key", preset.key_variable),
            ("api_key", &key_variable(name)),
            ("api_key", from_files.api_key_env.as_deref().unwrap_or("")),
            ("base_url", jan("JAN_BASE_URL", self.choice.named_outside_files)),
            ("base_url", preset.url_variable),
            ("headers", jan("JAN_CUSTOM_HEADERS", self.choice.named_outside_files)),
        ];
        let mut outside = Provider::default();
        for (key, variable) in weakest_first {
            let Some(value) = env(variable) else { continue };
            let value = Node::Text(value.into());
            outside.set(key, &value).map_err(|cause| format!("{variable}: {cause}"))?;
        }
        if in_force {
            outside = self.choice.given.clone().over(&outside);
        }
        let address_is_outside = outside.base_url.is_some();
        Ok((outside.over(&from_files), address_is_outside))
    }
}
