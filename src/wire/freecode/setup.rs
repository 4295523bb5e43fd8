//! Providers, models and the config in FreeCode's shapes. All of it runs in jobs.

use super::jobs::{Here, Made, invalid};
use super::types::{Config, Current, Limit, ModelInfo, ProviderInfo, mode_name};
use crate::api::CommandError;
use crate::base::json::{self, Raw};
use crate::config::model::Endpoint;
use crate::config::paths::expand;
use crate::config::{Mode, Settings, catalog, edit};
use crate::engine::service::models::{known_models, refresh_models};
use crate::engine::service::recent;
use crate::frontend::endpoints;

const HIDDEN: &str = "[hidden]";

/// Gives the session's folder and, if the client chose one, its model as `provider/id`.
pub fn check_start(
    here: &Here,
    project: Option<&str>,
    provider: Option<String>,
    model: Option<String>,
) -> Made {
    let exists = |path: &&str| here.base.project.join(expand(path)).is_dir();
    let mut settings = here.settings(project.filter(exists))?;
    let is_chosen = provider.is_some() || model.is_some();
    if is_chosen {
        let model =
            model.map(|id| provider.iter().fold(id, |id, provider| format!("{provider}/{id}")));
        let changes = [("provider", provider), ("model", model)].into_iter();
        let changes: Vec<_> = changes.filter_map(|(key, value)| Some((key, value?))).collect();
        settings = settings.read_again(&settings.project, &changes).map_err(invalid)?;
    }
    let (model, _) =
        settings.model().map_err(|cause| format!("No provider configured. {cause}"))?;
    Ok(json::object(|found| {
        found.put("project", &settings.project.to_string_lossy());
        found.put_some("model", is_chosen.then(|| format!("{}/{}", model.provider, model.id)));
    }))
}

pub fn save_key(here: &Here, provider: &str, key: &str, model: Option<&str>) -> Made {
    let settings = here.settings(None)?;
    settings.endpoint(provider).map_err(invalid)?;
    edit::check(&["api_key"], &Raw::of(key)).map_err(invalid)?;
    edit::update(&settings.home, &mut |config| {
        // A key at the top of the file would win over the provider's own.
        if config.get(&["api_key"]).is_some()
            && settings.provider_in_force().is_ok_and(|it| it == provider)
        {
            config.choose_provider(provider, provider)?;
        }
        config.set(&["providers", provider, "api_key"], Some(&Raw::of(key.trim())))?;
        model.iter().try_for_each(|model| {
            config.set(&["providers", provider, "model"], Some(&Raw::of(*model)))
        })
    })?;
    Ok(Vec::new())
}

pub fn providers(settings: &Settings) -> Vec<ProviderInfo> {
    let info = |it: Endpoint| ProviderInfo {
        id: it.provider.clone(),
        name: it.provider,
        description: it.base_url,
        has_api_key: it.key.is_some(),
    };
    endpoints(settings).into_iter().map(info).collect()
}

/// A provider that the user has set up is asked once, if little is known of it.
pub fn models(here: &Here, provider: &str) -> Result<Vec<ModelInfo>, CommandError> {
    let settings = here.settings(None)?;
    let is_set_up = settings.known_providers().iter().any(|it| it == provider);
    if is_set_up && !settings.bare && known_models(&settings, provider).len() < 2 {
        let _ = refresh_models(&settings, provider, true, &here.cancel);
    }
    let info = |it: catalog::ModelInfo| ModelInfo {
        limit: it
            .context_window
            .map(|context| Limit { context, output: it.max_output_tokens.unwrap_or(0) }),
        name: it.id.clone(),
        id: it.id,
    };
    Ok(known_models(&settings, provider).into_iter().map(info).collect())
}

/// 0 if it is not known.
pub fn context_limit(settings: &Settings, provider: &str, id: &str) -> u64 {
    let changes = [("provider", provider.into()), ("model", format!("{provider}/{id}"))];
    let chosen = settings.read_again(&settings.project, &changes).and_then(|it| it.model());
    let listed = || known_models(settings, provider).iter().find(|it| it.id == id)?.context_window;
    chosen.ok().and_then(|(model, _)| model.context_window).or_else(listed).unwrap_or(0)
}

pub fn current(settings: &Settings) -> Option<Current> {
    settings.model().ok().map(|(model, _)| Current { provider: model.provider, model: model.id })
}

/// Made from what may be shown, so that no key, header or address can slip in.
pub fn config(settings: &Settings) -> Config {
    let providers = Raw::object(|providers| {
        for name in settings.known_providers() {
            let Ok((set, _)) = settings.provider(&name) else { continue };
            let key = if set.api_key.is_some() { HIDDEN } else { "" };
            providers.object(&name).put("apiKey", key).put_some("model", set.model);
        }
    });
    Config {
        providers,
        project_path: settings.project.to_string_lossy().into(),
        agent_mode: mode_name(settings.mode_or(Mode::Manual), None),
        current: current(settings),
        last_agent_mode: recent::mode(&settings.home),
    }
}
