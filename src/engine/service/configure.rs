//! Changes an open session's settings. A change touches the disk, so it runs as a job, and it holds
//! from the next turn on.

use super::models::{known_models, log_in, refresh_models};
use crate::agent::prompt::WHOLE_PROMPT;
use crate::agent::session::SessionHandle;
use crate::api::{CommandError, ConfigChange};
use crate::base::cancel::Cancel;
use crate::base::json::Raw;
use crate::base::text::clip;
use crate::config::{Settings, edit, import, presets, trust};
use crate::gate::Gate;
use crate::journal::record::RequestSettings;
use crate::journal::views::payloads::SessionMetadata;
use crate::tools::registry::own_tools;
use crate::workspace::repository_root;

pub fn changes_in(label: &SessionMetadata) -> Vec<(&'static str, String)> {
    let given = [("model", &label.model), ("effort", &label.effort)].into_iter();
    given.filter_map(|(key, value)| Some((key, value.clone()?))).collect()
}

/// Lists the changes that restore a resumed session's recorded settings. A session that could not
/// even read files does not gain tools by being resumed.
pub fn changes_back_to(setup: &RequestSettings, now: &Settings) -> Vec<(&'static str, String)> {
    let mut changes = Vec::new();
    let model = &setup.model;
    if presets::find(&model.provider).is_some() || now.known_providers().contains(&model.provider) {
        changes.push(("model", format!("{}/{}", model.provider, model.id)));
    }
    if let Some(whole) = setup.prompt.iter().find(|section| section.source == WHOLE_PROMPT) {
        changes.push(("system_prompt", whole.text.clone()));
    }
    let had = |name: &&str| setup.tools.iter().any(|tool| tool.name == *name);
    if !had(&"read") {
        let kept = own_tools().map(|tool| tool.name).filter(|it| had(it) && now.tools.is_none());
        let names: Vec<_> = kept.chain(["none"]).collect();
        changes.push(("tools", names.join(",")));
    }
    changes
}

/// Checks a label, and returns the new settings if it changes them.
pub fn labelled(
    gate: &Gate,
    label: &mut SessionMetadata,
    cancel: &Cancel,
) -> Result<Option<Settings>, CommandError> {
    let settings = &gate.settings;
    if let Some(mode) = label.mode {
        settings.permit_mode(mode).map_err(CommandError::invalid)?;
    }
    label.model = label.model.as_deref().map(|id| qualified(gate, id, cancel)).transpose()?;
    let changes = changes_in(label);
    if changes.is_empty() {
        return Ok(None);
    }
    let changed =
        settings.read_again(&settings.project, &changes).map_err(CommandError::invalid)?;
    if label.model.is_some() {
        changed.model().map_err(CommandError::invalid)?;
    }
    Ok(Some(changed))
}

/// Returns a model as `provider/id`. A bare id must be listed, or a typo would show only later.
fn qualified(gate: &Gate, id: &str, cancel: &Cancel) -> Result<String, CommandError> {
    let settings = &gate.settings;
    let current = settings.provider_in_force().ok();
    let providers = settings.known_providers();
    let lists = |provider: &&String| known_models(settings, provider).iter().any(|it| it.id == id);
    let names_provider = id.split_once('/').is_some_and(|(name, _)| {
        presets::find(name).is_some() || providers.iter().any(|it| it == name)
    });
    let now_lists = |provider: &&String| {
        refresh_models(gate, provider, true, cancel)
            .is_ok_and(|list| list.iter().any(|it| it.id == id))
    };
    let provider = match current.iter().find(lists) {
        None if names_provider => return Ok(id.into()),
        found => found
            .or_else(|| providers.iter().find(lists))
            .or_else(|| current.iter().find(now_lists)),
    };
    provider.map(|provider| format!("{provider}/{id}")).ok_or_else(|| {
        CommandError::invalid(format!(
            "unknown model: {}; no provider lists it, so to use it anyway write PROVIDER/ID, with \
             one of `treadle providers`",
            clip(id, 200)
        ))
    })
}

/// Carries a change out, and returns the settings that it leads to.
pub fn apply(session: &SessionHandle, change: &ConfigChange) -> Result<Settings, CommandError> {
    changed(&session.gate(), change, &session.shared.engine.closing).map_err(|mut error| {
        session.config.secrets.mask(&mut error.message);
        error
    })
}

fn changed(gate: &Gate, change: &ConfigChange, cancel: &Cancel) -> Result<Settings, CommandError> {
    let settings = &*gate.settings;
    let changes = match change {
        ConfigChange::Reload | ConfigChange::Reconnect(None) => Vec::new(),
        ConfigChange::Reconnect(Some(name)) => {
            settings.mcp_server(name).map(|_| Vec::new()).map_err(CommandError::invalid)?
        }
        ConfigChange::Server { name, edit } => {
            settings.edit_server(name, edit).map(|()| Vec::new()).map_err(CommandError::invalid)?
        }
        ConfigChange::Set(key, value) => vec![(*key, value.clone())],
        ConfigChange::Trust { trusted, whole_repository } => {
            if *whole_repository && let Some(root) = repository_root(settings.origin()) {
                trust::decide(&settings.home, root, *trusted)?;
            }
            trust::decide(&settings.home, settings.origin(), *trusted)?;
            vec![("trust", "false".into())]
        }
        ConfigChange::SubagentModel { id, note } => {
            let note = note.as_ref().map(Raw::of);
            edit::set(&settings.home, &["subagent_models", id], note.as_ref())?;
            Vec::new()
        }
        ConfigChange::LogIn { provider, key } => {
            log_in(gate, provider, key, cancel)?;
            vec![("provider", provider.clone())]
        }
        ConfigChange::Model { id, effort, save } => {
            let mut label = SessionMetadata {
                model: id.clone(),
                effort: effort.clone(),
                ..SessionMetadata::default()
            };
            let changed = labelled(gate, &mut label, cancel)?.unwrap_or_else(|| settings.clone());
            // The Desktop client's providers are in its own file, which the config cannot name.
            if *save && !settings.bare && import::desktop_file().is_none() {
                save_model(settings, &changed, &label)?;
            }
            return Ok(changed);
        }
    };
    settings.read_again(&settings.project, &changes).map_err(CommandError::invalid)
}

/// A provider that only flags or variables describe is not saved: the config could not reach it.
fn save_model(before: &Settings, after: &Settings, label: &SessionMetadata) -> Result<(), String> {
    edit::update(&before.home, &mut |config| {
        if let (Some(_), Ok((model, endpoint))) = (&label.model, after.model()) {
            if endpoint.base_url_source != "flag or variable" && model.provider != "custom" {
                let former = before.provider_in_force().unwrap_or_default();
                config.choose_provider(&model.provider, &former)?;
            }
            config.set(&["providers", &model.provider, "model"], Some(&Raw::of(&model.id)))?;
        }
        if let Some(effort) = &label.effort {
            config.set(&["effort"], Some(&Raw::of(effort)))?;
        }
        Ok(())
    })
}
