//! Lists a provider's models and saves its key, outside any turn. No error here holds a key.

use super::configure::changes_in;
use super::{config, sessions};
use crate::api::{CommandError, Input, KnownModels, QueryContext, Refresh};
use crate::base::cancel::Cancel;
use crate::base::json::{Node, Raw};
use crate::config::catalog::{self, ModelInfo};
use crate::config::model::{Endpoint, Model, SCRIPT, key_variable};
use crate::config::provider::{Provider, checked_name};
use crate::config::{Settings, edit, presets};
use crate::gate::{Gate, Origin};
use crate::message::Message;
use crate::provider::failure::Failure;
use crate::provider::reply_builder::ReplyBuilder;
use crate::provider::{Client, Request};
use std::path::Path;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Lists models. Only one provider is asked for its list: the named one, or else the one in force.
pub fn list(
    context: &QueryContext,
    provider: Option<String>,
    session: Option<String>,
    refresh: Refresh,
    cancel: &Cancel,
) -> Result<KnownModels, CommandError> {
    let settings = match session {
        Some(id) => {
            let (info, _) = sessions::find(context, &id)?;
            context.settings.read_again(Path::new(&info.project), &changes_in(&info.label))?.into()
        }
        None => config::current(context)?,
    };
    let in_force = settings.model().ok().map(|(model, _)| model);
    let set_up = settings.known_providers();
    if let Some(asked) = provider.as_ref().or(in_force.as_ref().map(|model| &model.provider)) {
        let is_due = match refresh {
            Refresh::Never => false,
            Refresh::IfSparse => set_up.contains(asked) && known_models(&settings, asked).len() < 2,
            Refresh::Always => true,
        };
        if is_due && !settings.bare {
            // Many servers have no list, and the models that are known are still worth showing.
            let _ = refresh_models(&Gate::without_session(&settings), asked, true, cancel);
        }
    }
    let names = provider.map_or(set_up, |name| vec![name]);
    let providers = names.into_iter().map(|name| (name.clone(), known_models(&settings, &name)));
    Ok(KnownModels { providers: providers.collect(), in_force, effort: settings.effort })
}

pub fn context_window(settings: &Settings, provider: &str, id: &str) -> Option<u64> {
    let changes = [("provider", provider.into()), ("model", format!("{provider}/{id}"))];
    let chosen = settings.read_again(&settings.project, &changes).and_then(|it| it.model());
    let listed = || known_models(settings, provider).iter().find(|it| it.id == id)?.context_window;
    chosen.ok().and_then(|(model, _)| model.context_window).or_else(listed)
}

/// Lists the models in the config, then those of the saved list, then the one in force. It asks
/// no server.
pub fn known_models(settings: &Settings, provider: &str) -> Vec<ModelInfo> {
    let set = settings.provider(provider).map(|(set, _)| set).unwrap_or_default();
    let chosen = usual_model(provider, &set).map(|id| ModelInfo { id, ..ModelInfo::default() });
    let endpoint = if settings.bare { None } else { settings.endpoint(provider).ok() };
    let saved = endpoint.map(|it| catalog::saved(&settings.home, provider, &it.base_url));
    merged(&mut set.models.into_iter().chain(saved.unwrap_or_default()).chain(chosen))
}

/// Fetches a provider's list and saves it, in place of the old one or with `keep_old` added to
/// it. An empty answer is a failure, and a failure changes nothing.
pub fn refresh_models(
    gate: &Gate,
    provider: &str,
    keep_old: bool,
    cancel: &Cancel,
) -> Result<Vec<ModelInfo>, String> {
    let settings = &gate.settings;
    let endpoint = settings.endpoint(provider)?;
    let mut client = connect(settings, endpoint.clone())?;
    let listed = client.list_models(gate, TIMEOUT.min(settings.idle_timeout), cancel);
    let mut models = listed.map_err(|failure| explain(failure, &endpoint, cancel))?;
    if models.is_empty() {
        return Err("the provider lists no models, so the saved list stays as it is".into());
    } else if keep_old {
        let old = catalog::saved(&settings.home, provider, &endpoint.base_url);
        models = merged(&mut models.into_iter().chain(old));
    }
    catalog::save(&settings.home, provider, &endpoint.base_url, &models)?;
    Ok(models)
}

/// Tries a key, saves it, and makes its provider the one in force in the user's config. An
/// address, API or model that was given for this run is saved with it. The gate's settings do not
/// change.
pub fn log_in(gate: &Gate, provider: &str, key: &str, cancel: &Cancel) -> Result<(), String> {
    let settings = &gate.settings;
    let name = checked_name(provider)?;
    let mut given = Provider::default();
    given.set("api_key", &Node::Text(key.into()))?;
    let endpoint = Endpoint { key: given.api_key, key_command: None, ..settings.endpoint(&name)? };
    let (set, _) = settings.provider(&name)?;
    let known = usual_model(&name, &set);
    let models = try_key(gate, &mut connect(settings, endpoint.clone())?, known, cancel).map_err(
        |failure| format!("the key was not saved: {}", explain(failure, &endpoint, cancel)),
    )?;

    let filed = settings.providers.get(&name).cloned().unwrap_or_default();
    let entries = [
        ("base_url", set.base_url.as_deref().filter(|url| filed.base_url.as_deref() != Some(url))),
        ("api_type", set.api.filter(|api| filed.api != Some(*api)).map(|api| api.name())),
        ("model", set.model.as_deref().filter(|model| filed.model.as_deref() != Some(model))),
        ("api_key", endpoint.key.as_deref()),
    ];
    let former = settings.provider_in_force().unwrap_or_else(|_| name.clone());
    edit::update(&settings.home, &mut |config| {
        config.choose_provider(&name, &former)?;
        for (key, value) in entries.iter().filter(|(_, value)| value.is_some()) {
            config.set(&["providers", &name, key], Some(&Raw::of(value)))?;
        }
        Ok(())
    })?;
    if !models.is_empty() {
        // The list is only a cache, so a failure to save it does not fail the login.
        let _ = catalog::save(&settings.home, &name, &endpoint.base_url, &models);
    }
    Ok(())
}

/// Returns the model that a turn would use with this provider.
fn usual_model(provider: &str, set: &Provider) -> Option<String> {
    Some(set.model_id(presets::habits(provider, ""))).filter(|id| !id.is_empty())
}

fn connect(settings: &Settings, endpoint: Endpoint) -> Result<Client, String> {
    let name = &endpoint.provider;
    if name == SCRIPT {
        return Err("a script has no key and no list of models".into());
    } else if endpoint.lacks_key() {
        let variable = key_variable(name);
        return Err(format!(
            "it has no key: set {variable}, or run `treadle login --provider {name}`"
        ));
    }
    Client::new(endpoint, "", TIMEOUT.min(settings.idle_timeout))
}

/// Tests a key. Some servers list their models to anybody and some have no list, so a model is also
/// asked for a few tokens. Once there is a list, only a refusal of the key counts against it.
fn try_key(
    gate: &Gate,
    client: &mut Client,
    model: Option<String>,
    cancel: &Cancel,
) -> Result<Vec<ModelInfo>, Failure> {
    let listed = match client.list_models(gate, TIMEOUT, cancel) {
        Err(failure) if !matches!(failure.status, Some(404 | 405)) => return Err(failure),
        other => other,
    };
    let first = listed.iter().flatten().next().map(|model| model.id.clone());
    let Some(id) = model.or(first) else { return listed };
    let Endpoint { provider, api, base_url, .. } = client.endpoint.clone();
    let model = Model {
        provider,
        id,
        api,
        base_url,
        context_window: None,
        max_output_tokens: Some(16),
        output_capacity: None,
        parameters: None,
        effort: None,
        thinking_budget: None,
        price: None,
        dialect: Some(Default::default()),
    };
    let messages = &[Message::User(Input::text("Hi").message)];
    let body =
        Request { model: &model, system: "Answer in one word.", tools: &[], messages }.body();
    let ids = Default::default();
    let mut unseen = |deltas: &mut Vec<_>| deltas.clear();
    let permit = gate.authorize(Origin::Operator("login"), client.effect());
    let permit = permit.map_err(|denied| Failure::fatal(denied.into()))?;
    let mut builder = ReplyBuilder::new(&ids, &mut unseen);
    let asked = client.stream(permit, &model.id, body.into(), None, &mut builder, cancel);
    cancel.check()?;
    match asked {
        Err(failure) if listed.is_err() || failure.status == Some(401) => Err(failure),
        _ => Ok(listed.unwrap_or_default()),
    }
}

fn explain(failure: Failure, endpoint: &Endpoint, cancel: &Cancel) -> String {
    match &endpoint.key {
        _ if cancel.check().is_err() => "interrupted".into(),
        // Some servers quote the key that they refuse.
        Some(key) if key.len() > 3 => failure.message.replace(key, "[key]"),
        _ => failure.message,
    }
}

/// Merges the entries that share an id. A later entry fills in what an earlier one leaves out.
fn merged(models: &mut dyn Iterator<Item = ModelInfo>) -> Vec<ModelInfo> {
    let mut all: Vec<ModelInfo> = Vec::new();
    for model in models {
        match all.iter_mut().find(|known| known.id == model.id) {
            Some(known) => *known = std::mem::take(known).over(&model),
            None => all.push(model),
        }
    }
    all
}
