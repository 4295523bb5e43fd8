//! Loads the settings that a query runs with, and answers the queries about the config.

use super::recent;
use crate::api::{
    CommandError, ConfigSummary, EndpointSummary, ProviderSummary, QueryContext, QueryResult,
};
use crate::base::json::Raw;
use crate::config::model::{Endpoint, SCRIPT};
use crate::config::paths::{expand, folder};
use crate::config::presets::{self, PRESETS};
use crate::config::{Mode, Settings, edit};
use std::sync::Arc;

/// Returns the client's settings, read again if it has asked for that.
pub fn current(context: &QueryContext) -> Result<Arc<Settings>, CommandError> {
    let base = &context.settings;
    let Some(changes) = &context.reload else { return Ok(base.clone()) };
    let project = match &context.project {
        Some(path) => folder(&base.project.join(expand(path)))
            .map_err(|cause| CommandError::invalid(format!("projectPath: {cause}")))?,
        None => base.project.clone(),
    };
    Ok(base.read_again(&project, changes)?.into())
}

/// Lists the presets, then the user's own providers.
pub fn endpoints(settings: &Settings) -> Vec<Endpoint> {
    let mut own = settings.known_providers();
    own.retain(|name| presets::find(name).is_none() && name != SCRIPT);
    let names = PRESETS.iter().map(|preset| preset.name).chain(own.iter().map(String::as_str));
    names.filter_map(|name| settings.endpoint(name).ok()).collect()
}

/// Summarises the config from the fields that may be shown, so that no key or header slips in.
pub fn describe(settings: &Settings) -> ConfigSummary {
    let endpoint = |endpoint: Endpoint| EndpointSummary {
        has_key: endpoint.has_key(),
        provider: endpoint.provider,
        base_url: endpoint.base_url,
    };
    let provider = |name: String| {
        let (set, _) = settings.provider(&name).ok()?;
        Some(ProviderSummary { name, has_key: set.api_key.is_some(), model: set.model })
    };
    ConfigSummary {
        project: settings.project.clone(),
        mode: settings.mode_or(Mode::Manual),
        recent_mode: recent::mode(&settings.home),
        in_force: settings.model().ok().map(|(model, _)| model),
        endpoints: endpoints(settings).into_iter().map(endpoint).collect(),
        providers: settings.known_providers().into_iter().filter_map(provider).collect(),
    }
}

/// Checks a new session's folder and model. A project that does not exist is replaced by the
/// process's own.
pub fn check_start(
    mut context: QueryContext,
    provider: Option<String>,
    model: Option<String>,
) -> Result<QueryResult, CommandError> {
    context.project.take_if(|path| !context.settings.project.join(expand(path)).is_dir());
    let mut settings = current(&context)?;
    let changes = match (provider, model) {
        (Some(provider), Some(id)) => {
            vec![("provider", provider.clone()), ("model", format!("{provider}/{id}"))]
        }
        (Some(provider), None) => vec![("provider", provider)],
        (None, Some(id)) => vec![("model", id)],
        (None, None) => Vec::new(),
    };
    let is_chosen = !changes.is_empty();
    if is_chosen {
        let chosen = settings.read_again(&settings.project, &changes);
        settings = chosen.map_err(CommandError::invalid)?.into();
    }
    let (model, _) =
        settings.model().map_err(|cause| format!("No provider configured. {cause}"))?;
    let model = is_chosen.then(|| format!("{}/{}", model.provider, model.id));
    Ok(QueryResult::Start { project: settings.project.clone(), model })
}

pub fn save_key(
    settings: &Settings,
    provider: &str,
    key: &str,
    model: Option<&str>,
) -> Result<(), CommandError> {
    settings.endpoint(provider).map_err(CommandError::invalid)?;
    edit::check(&["api_key"], &Raw::of(key)).map_err(CommandError::invalid)?;
    edit::update(&settings.home, &mut |config| {
        // A key at the top of the file would win over the provider's own.
        if config.get(&["api_key"]).is_some()
            && settings.provider_in_force().is_ok_and(|it| it == provider)
        {
            config.choose_provider(provider, provider)?;
        }
        config.set(&["providers", provider, "api_key"], Some(&Raw::of(key.trim())))?;
        if let Some(model) = model {
            config.set(&["providers", provider, "model"], Some(&Raw::of(model)))?;
        }
        Ok(())
    })?;
    Ok(())
}
