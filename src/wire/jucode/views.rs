//! The answers that need the disk. Each runs as a job, and gives the lines to write.

use super::say::Speaker;
use super::types::{
    Breakdown, Category, Checkpoint, LoginEntry, MemoryFile, ModelEntry, Out, ResumeItem,
};
use super::{Ask, Then, cards};
use crate::agent::session::SessionHandle;
use crate::api::{Answer, InternalOp, PlanStatus, SkillKind, TreeNode, Window};
use crate::base::{VERSION, now_ms};
use crate::config::Sandbox;
use crate::config::model::{EFFORTS, key_variable};
use crate::config::presets::PRESETS;
use crate::engine::service::models::{known_models, refresh_models};
use crate::engine::{plugins, store};
use crate::policy::sandbox::{not_stopped, require};
use crate::wire::Output;

const MAX_LISTED: usize = 200;

type Shown = Result<(), String>;
type Boxed = Box<dyn FnOnce(&SessionHandle, &mut Speaker) -> Shown + Send>;
pub type View = fn(&SessionHandle, &mut Speaker) -> Shown;

pub fn show(view: impl FnOnce(&SessionHandle, &mut Speaker) -> Shown + Send + 'static) -> Ask {
    boxed(Box::new(view))
}

fn boxed(view: Boxed) -> Ask {
    let lines = move |desk: &SessionHandle| {
        let mut out = Output::default();
        view(desk, &mut Speaker { session: Some(&desk.shared.id), out: &mut out })?;
        Ok(Answer::Bytes(out.stdout))
    };
    (InternalOp::ViewWith(Box::new(lines)).into(), Then::Nothing)
}

pub fn agent_runs(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    speaker.agents(&desk.shared.journal.state().agents);
    Ok(())
}

pub fn goal(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    speaker.goal(desk.shared.journal.state().goal.as_ref());
    Ok(())
}

pub fn pending_plan(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    match desk.shared.journal.state().plans.last().filter(|it| it.status == PlanStatus::Pending) {
        Some(plan) => speaker.plan(plan),
        None => speaker.info("no plan is waiting for approval"),
    }
    Ok(())
}

pub fn transcript(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    speaker.say(Out::Transcript { items: cards::transcript(&desk.transcript(Window::LATEST)?) });
    Ok(())
}

pub fn sessions(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    let settings = &desk.config.settings;
    let saved: Vec<_> = store(settings)?.list(Some(settings.origin())).take(MAX_LISTED).collect();
    let items = saved.iter().map(|it| ResumeItem {
        id: &it.id,
        label: it.title(),
        active: it.id == *desk.shared.id,
    });
    match saved[..] {
        [] => speaker.info("this project has no saved sessions"),
        _ => speaker.say(Out::ResumeView { items: items.collect() }),
    }
    Ok(())
}

pub fn tree(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    show_places(&desk.places()?, speaker);
    Ok(())
}

pub fn show_places(places: &[TreeNode], speaker: &mut Speaker) {
    let nodes = places.iter().map(|place| super::types::TreeNode {
        id: format!("e{}", place.seq),
        parent_id: place.parent.map(|seq| format!("e{seq}")),
        label: &place.label,
        active: place.active,
    });
    speaker.say(Out::TreeView { nodes: nodes.collect() });
}

pub fn checkpoints(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    let places = desk.places()?;
    let items =
        places.iter().filter(|place| place.is_user && place.active).map(|place| Checkpoint {
            id: format!("e{}", place.seq),
            label: &place.label,
            detail: match now_ms().saturating_sub(place.at) / 60_000 {
                minutes @ ..120 => format!("{minutes} min ago"),
                minutes @ ..2880 => format!("{} h ago", minutes / 60),
                minutes => format!("{} days ago", minutes / 1440),
            },
        });
    match items.collect::<Vec<_>>() {
        none if none.is_empty() => speaker.info("there is nothing to rewind to"),
        items => speaker.say(Out::CheckpointView { items }),
    }
    Ok(())
}

/// Instruction files are the sections whose source is a path.
fn categories(parts: &crate::api::Breakdown) -> (Vec<Category<'_>>, Vec<MemoryFile<'_>>) {
    let sum = |wanted: &dyn Fn(&str) -> bool| {
        parts.sections.iter().filter(|it| wanted(&it.0)).map(|it| it.1).sum()
    };
    let is_file = |source: &str| source.starts_with('/');
    let is_skill = |source: &str| !is_file(source) && source.contains("skill");
    let (window, limit) = (parts.window.unwrap_or(0), parts.limit.unwrap_or(0));
    let rows = [
        ("System prompt", sum(&|it| !is_file(it) && !is_skill(it)), "used"),
        ("Tools", parts.tools, "used"),
        ("Memory files", sum(&is_file), "used"),
        ("Skills", sum(&is_skill), "used"),
        ("Messages", parts.messages, "used"),
        ("Compaction buffer", window.saturating_sub(limit.max(parts.total())), "buffer"),
        ("Free space", limit.saturating_sub(parts.total()), "free"),
    ];
    let files = parts
        .sections
        .iter()
        .filter(|it| is_file(&it.0))
        .map(|(path, tokens)| MemoryFile { path, tokens: *tokens });
    (rows.map(|(name, tokens, kind)| Category { name, tokens, kind }).into(), files.collect())
}

pub fn breakdown(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    let parts = desk.breakdown();
    speaker.say(Out::ContextBreakdown(match &parts {
        Err(error) => Breakdown::Failed { error },
        Ok(parts) => {
            let (categories, memory_files) = categories(parts);
            Breakdown::Figures {
                total: parts.total(),
                max: parts.window.unwrap_or(0),
                categories,
                memory_files,
            }
        }
    }));
    Ok(())
}

pub fn context(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    let parts = desk.breakdown()?;
    let window = parts.window.map_or("an unknown window".into(), |tokens| tokens.to_string());
    let rows: String = categories(&parts)
        .0
        .iter()
        .filter(|it| it.tokens > 0)
        .map(|it| format!("\n{}: {}", it.name, it.tokens))
        .collect();
    speaker.info(&format!("context: about {} tokens of {window}{rows}", parts.total()));
    next_context(desk, speaker)
}

/// The size of the next request, which a pin or a goal changes before any is sent.
pub fn next_context(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    let mut gauge = desk.context_usage();
    gauge.tokens = desk.breakdown().map_or(gauge.tokens, |parts| parts.total());
    speaker.context(gauge);
    Ok(())
}

/// Later commands do not wait for it, since the provider may be slow to list its models.
pub fn models() -> Ask {
    let (op, _) = show(|desk, speaker| {
        let (settings, (model, _)) = (&desk.config.settings, desk.config.settings.model()?);
        // Without a list the models known so far are still worth showing.
        let _ = refresh_models(settings, &model.provider, true, &desk.shared.closing);
        let known = known_models(settings, &model.provider);
        let models = known.iter().map(|it| ModelEntry {
            model: &it.id,
            label: &it.id,
            active: it.id == model.id,
            context_window: it
                .context_window
                .or(model.context_window.filter(|_| it.id == model.id))
                .unwrap_or(0),
            max_output_tokens: it.max_output_tokens.unwrap_or(0),
            reasoning_efforts: &EFFORTS,
        });
        speaker.say(Out::ModelView {
            models: models.collect(),
            active_effort: model.effort.as_deref().unwrap_or_default(),
        });
        Ok(())
    });
    (op, Then::Whenever)
}

pub fn providers(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    let settings = &desk.config.settings;
    let (active, mut names) = (settings.provider_in_force().ok(), settings.known_providers());
    names.retain(|name| PRESETS.iter().all(|preset| preset.name != name));
    let providers = names
        .iter()
        .map(|name| (name.as_str(), false))
        .chain(PRESETS.iter().map(|it| (it.name, it.needs_key)));
    let providers = providers.map(|(id, needs_key)| {
        let has_key = settings.endpoint(id).is_ok_and(|endpoint| endpoint.key.is_some());
        let detail = if has_key {
            "has a key".into()
        } else {
            format!("no key; {} is read too", key_variable(id))
        };
        LoginEntry {
            id,
            label: id,
            detail,
            active: active.as_deref() == Some(id),
            wants_key: needs_key || has_key,
        }
    });
    speaker.say(Out::LoginPicker { providers: providers.collect() });
    Ok(())
}

fn list(speaker: &mut Speaker, lines: Vec<String>, none: &str) -> Shown {
    speaker.info(&if lines.is_empty() { none.into() } else { lines.join("\n") });
    Ok(())
}

pub fn skills(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    let skills = desk.config.library.entries.iter().filter(|entry| entry.sort == SkillKind::Skill);
    let installed = plugins::open(&desk.config.settings, &desk.shared.closing).list();
    let installed = installed.iter().map(|plugin| format!("plugin {}", plugins::summary(plugin)));
    list(
        speaker,
        skills.map(|it| format!("/{}: {}", it.name, it.description)).chain(installed).collect(),
        "no skills are installed",
    )
}

pub fn change_plugin(
    desk: &SessionHandle,
    speaker: &mut Speaker,
    action: &str,
    what: &str,
) -> Shown {
    let plugins = plugins::open(&desk.config.settings, &desk.shared.closing);
    speaker.status(&plugins::change(&plugins, action, what, false)?.1);
    Ok(())
}

pub fn subagent_models(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    let models =
        desk.config.settings.subagent_models.iter().map(|(id, note)| format!("{id}: {note}"));
    list(
        speaker,
        models.collect(),
        "subagents use the session's model; /subagents add <model> <note> offers them another",
    )
}

fn describe_sandbox(desk: &SessionHandle) -> String {
    let settings = &desk.config.settings;
    match (settings.sandbox(), require(settings)) {
        (Sandbox::Off, _) => "sandbox: off".into(),
        (level, Ok(version)) => {
            format!("sandbox: {} (not stopped: {})", level.name(), not_stopped(version).join(", "))
        }
        (_, Err(cause)) => format!("sandbox: {cause}"),
    }
}

pub fn sandbox(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    speaker.info(&describe_sandbox(desk));
    Ok(())
}

fn describe_settings(desk: &SessionHandle) -> Vec<String> {
    let (settings, profile) = (&desk.config.settings, desk.profile());
    let model = match (&profile.model, settings.model()) {
        (Ok(model), Ok((_, endpoint))) => {
            let key = if endpoint.key.is_some() { "with a key" } else { "with no key" };
            format!(
                "model: {}/{} ({} API at {}, {key})",
                model.provider,
                model.id,
                model.api.name(),
                model.base_url
            )
        }
        (model, _) => format!("model: {}", model.as_ref().err().map_or("none", String::as_str)),
    };
    vec![
        model,
        format!("project: {}", settings.project.display()),
        format!("config: {}", settings.home.config_file().unwrap_or_default().display()),
        format!("approval mode: {}", profile.mode.name()),
        describe_sandbox(desk),
        format!("tools: {}", profile.tool_names().join(", ")),
        format!(
            "rules: {}; hooks: {}; skills and commands: {}",
            settings.rules.len(),
            settings.hooks.len(),
            profile.skills.entries.len()
        ),
    ]
}

pub fn config(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    list(speaker, describe_settings(desk), "")
}

pub fn doctor(desk: &SessionHandle, speaker: &mut Speaker) -> Shown {
    let journal = match (desk.shared.journal.head(), &desk.shared.journal.store) {
        (Some(head), _) => head.path.display().to_string(),
        (None, Some(_)) => "nothing saved yet".into(),
        (None, None) => "ephemeral".into(),
    };
    let mut lines = vec![format!("treadle {VERSION}")];
    lines.extend(describe_settings(desk));
    lines.extend([
        format!("shell: {}", crate::tools::shell::program().display()),
        format!("journal: {journal}"),
    ]);
    lines.extend(desk.profile().notices.iter().map(|warning| format!("warning: {warning}")));
    list(speaker, lines, "")
}
