//! Changes to an open session's settings. They touch the disk, so they run as jobs, and hold from
//! the next turn on.

use super::dispatcher::{Caller, Dispatcher, Handled, Sequel, then};
use super::service::models::{known_models, log_in, refresh_models};
use super::setup::WHOLE_PROMPT;
use crate::agent::session::{ResolvedConfig, SessionHandle};
use crate::api::{Answer, CommandError, ConfigChange, Input};
use crate::base::cancel::Cancel;
use crate::base::json::Raw;
use crate::base::lock;
use crate::base::text::clip;
use crate::config::{Mode, Settings, edit, import, mcp, presets, trust};
use crate::journal::record::{Record, RequestSettings};
use crate::journal::views::session_state::SessionMetadata;
use crate::tools::registry::own_tools;
use crate::workspace::repository_root;

impl Dispatcher {
    pub(crate) fn configure(
        &mut self,
        caller: Caller,
        desk: SessionHandle,
        change: ConfigChange,
    ) -> Handled {
        let cancel = self.jobs.clone();
        let work = move || {
            let anew = match &change {
                ConfigChange::Server { name, edit: mcp::Edit::Set(..) } => Some(Some(name.clone())),
                ConfigChange::Reconnect(name) => Some(name.clone()),
                _ => None,
            };
            let settings =
                apply(&desk.config.settings, change, &cancel).map_err(|mut refusal| {
                    desk.config.secrets.mask(&mut refusal.message);
                    refusal
                })?;
            anew.into_iter().for_each(|name| desk.shared.mcp.close(name.as_deref()));
            adopt(desk, Some(settings), None)
        };
        self.job(Caller { ordered: true, ..caller }, Box::new(work))
    }

    /// With an input, that is then sent, and gives the answer.
    pub(crate) fn label(
        &mut self,
        caller: Caller,
        desk: SessionHandle,
        mut label: SessionMetadata,
        input: Option<Input>,
    ) -> Handled {
        let (cancel, held) = (self.jobs.clone(), desk.shared.id.clone());
        let work = move || {
            let (settings, mode) =
                (labelled(&desk.config.settings, &mut label, &cancel)?, label.mode);
            desk.shared.journal.record_durably(&Record::Label(label))?;
            let (id, adopted) = (desk.shared.id.clone(), adopt(desk, settings, mode)?);
            let Some(input) = input else { return Ok(adopted) };
            then(move |engine| adopted(engine).and_then(|_| engine.send(caller, &id, input)))
        };
        self.job_on(caller, &held, Box::new(work))
    }
}

fn adopt(
    mut desk: SessionHandle,
    settings: Option<Settings>,
    mode: Option<Mode>,
) -> Result<Sequel, CommandError> {
    if let Some(settings) = settings {
        desk.config = ResolvedConfig::new(settings.into())?;
        super::mcp::configure(&desk.shared.mcp, &desk.config);
        desk.shared.mcp.start();
    }
    let mut profile = desk.profile();
    profile.mode = mode.unwrap_or(profile.mode);
    then(move |engine| {
        let id = desk.shared.id.clone();
        lock(&desk.shared.policy).rules = desk.config.rules.clone();
        engine.slot(&id)?.desk = desk;
        mode.map_or(Ok(()), |mode| engine.set_mode(&id, mode))?;
        Ok(Some(Answer::Profile(profile.into())))
    })
}

pub fn changes_in(label: &SessionMetadata) -> Vec<(&'static str, String)> {
    let given = [("model", &label.model), ("effort", &label.effort)].into_iter();
    given.filter_map(|(key, value)| Some((key, value.clone()?))).collect()
}

/// A session that could not even read files does not gain tools by being resumed.
pub(crate) fn changes_back_to(
    setup: &RequestSettings,
    now: &Settings,
) -> Vec<(&'static str, String)> {
    let (mut changes, model) = (Vec::new(), &setup.model);
    if presets::find(&model.provider).is_some() || now.known_providers().contains(&model.provider) {
        changes.push(("model", format!("{}/{}", model.provider, model.id)));
    }
    let whole = setup.prompt.iter().find(|section| section.source == WHOLE_PROMPT);
    changes.extend(whole.map(|section| ("system_prompt", section.text.clone())));
    let had = |name: &&str| setup.tools.iter().any(|tool| tool.name == *name);
    if !had(&"read") {
        let kept = own_tools().map(|tool| tool.name).filter(|it| had(it) && now.tools.is_none());
        let names: Vec<_> = kept.chain(["none"]).collect();
        changes.push(("tools", names.join(",")));
    }
    changes
}

/// Checks a label, and returns the settings that it leads to if they are others.
pub(crate) fn labelled(
    settings: &Settings,
    label: &mut SessionMetadata,
    cancel: &Cancel,
) -> Result<Option<Settings>, CommandError> {
    label.mode.map_or(Ok(()), |mode| settings.permit_mode(mode)).map_err(CommandError::invalid)?;
    label.model = label.model.as_deref().map(|id| qualified(settings, id, cancel)).transpose()?;
    let changes = changes_in(label);
    if changes.is_empty() {
        return Ok(None);
    }
    let changed =
        settings.read_again(&settings.project, &changes).map_err(CommandError::invalid)?;
    label
        .model
        .iter()
        .try_for_each(|_| changed.model().map(drop))
        .map_err(CommandError::invalid)?;
    Ok(Some(changed))
}

/// A model as `provider/id`. A bare id must be listed, or a slip would be noticed only later.
fn qualified(settings: &Settings, id: &str, cancel: &Cancel) -> Result<String, CommandError> {
    let (current, providers) = (settings.provider_in_force().ok(), settings.known_providers());
    let lists = |provider: &&String| known_models(settings, provider).iter().any(|it| it.id == id);
    let names_provider = id.split_once('/').is_some_and(|(name, _)| {
        presets::find(name).is_some() || providers.iter().any(|it| it == name)
    });
    let now_lists = |provider: &&String| {
        refresh_models(settings, provider, true, cancel)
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
            "unknown model: {}; no provider lists it, so to use it anyway write PROVIDER/ID, with one of `treadle providers`",
            clip(id, 200)
        ))
    })
}

fn apply(
    settings: &Settings,
    change: ConfigChange,
    cancel: &Cancel,
) -> Result<Settings, CommandError> {
    let changes = match change {
        ConfigChange::Reload | ConfigChange::Reconnect(None) => Vec::new(),
        ConfigChange::Reconnect(Some(name)) => {
            settings.mcp_server(&name).map(|_| Vec::new()).map_err(CommandError::invalid)?
        }
        ConfigChange::Server { name, edit } => settings
            .edit_server(&name, &edit)
            .map(|()| Vec::new())
            .map_err(CommandError::invalid)?,
        ConfigChange::Set(key, value) => vec![(key, value)],
        ConfigChange::Trust { trusted, whole_repository } => {
            let root = repository_root(settings.origin()).filter(|_| whole_repository);
            for folder in root.into_iter().chain([settings.origin()]) {
                trust::decide(&settings.home, folder, trusted)?;
            }
            vec![("trust", "false".into())]
        }
        ConfigChange::SubagentModel { id, note } => {
            edit::set(
                &settings.home,
                &["subagent_models", &id],
                note.map(|note| Raw::of(&note)).as_ref(),
            )?;
            Vec::new()
        }
        ConfigChange::LogIn { provider, key } => {
            log_in(settings, &provider, &key, cancel)?;
            vec![("provider", provider)]
        }
        ConfigChange::Model { id, effort, save } => {
            let mut label = SessionMetadata { model: id, effort, ..SessionMetadata::default() };
            let changed =
                labelled(settings, &mut label, cancel)?.unwrap_or_else(|| settings.clone());
            // The Desktop client's providers are in its own file, which the config cannot name.
            if save && !settings.bare && import::desktop_file().is_none() {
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
                config.choose_provider(
                    &model.provider,
                    &before.provider_in_force().unwrap_or_default(),
                )?;
            }
            config.set(&["providers", &model.provider, "model"], Some(&Raw::of(&model.id)))?;
        }
        label.effort.iter().try_for_each(|effort| config.set(&["effort"], Some(&Raw::of(effort))))
    })
}
