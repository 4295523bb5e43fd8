//! Writes the results of the client's commands as JuCode's events.

use super::emitter::Emitter;
use super::tool_calls;
use super::turn::TurnDisplay;
use super::types::{
    Breakdown, Checkpoint, LoginEntry, MemoryFile, ModelEntry, Out, ResumeItem, TreeNode,
};
use crate::api::{self, SectionKind};
use crate::base::VERSION;
use crate::config::catalog::ModelInfo;
use crate::config::model::{EFFORTS, Model};
use crate::frontend::{LiveSession, Update, context_shares, describe_age, describe_key, place_id};
use std::path::Path;

pub fn show(
    update: &Update,
    session: &LiveSession,
    display: &mut TurnDisplay,
    emitter: &mut Emitter,
) {
    match update {
        Update::Info(message) | Update::Diff(message) => emitter.info(message),
        Update::Prompts(_) => {}
        Update::Status(message) => emitter.status(message),
        Update::Error(message) | Update::CannotStart(message) => emitter.error(message),
        Update::Started => {
            *display = TurnDisplay::new(session);
            start_up(session, display, emitter);
        }
        Update::Switched => {
            *display = TurnDisplay::new(session);
            emitter.queue(&[]);
            display.show_model(emitter);
            emitter.context(session.context);
        }
        Update::Model { is_chosen } => {
            if display.set_model(session) || *is_chosen {
                display.show_model(emitter);
            }
        }
        Update::Mode => emitter.emit(Out::ApprovalMode { mode: session.mode.name() }),
        Update::Commands => emitter.commands(&session.profile),
        Update::Servers => emitter.servers(&session.profile),
        Update::TrustPrompt => emitter.emit(Out::TrustPrompt {
            cwd: &session.profile.settings.origin().to_string_lossy(),
            repo_root: session.profile.repository.as_deref(),
        }),
        Update::Context(usage) => emitter.context(*usage),
        Update::Breakdown(Ok(parts)) => emitter.emit(Out::ContextBreakdown(breakdown(parts))),
        Update::Breakdown(Err(error)) => {
            emitter.emit(Out::ContextBreakdown(Breakdown::Failed { error }))
        }
        Update::Transcript(transcript) => {
            emitter.emit(Out::Transcript { items: tool_calls::transcript(transcript) })
        }
        Update::Undone(message) => {
            emitter.emit(Out::FillInput { content: &message.shown(), files: &message.files })
        }
        Update::Unqueued(message) => emitter.emit(Out::Unqueued {
            content: &message.shown(),
            images: &message.images,
            files: &message.files,
        }),
        Update::Goal(goal) => emitter.goal(goal.as_ref()),
        Update::Checklist(steps) => emitter.checklist(steps),
        Update::Plan(plan) => emitter.plan(plan),
        Update::Deferred(action) => emitter.deferred(action, session),
        Update::Agents(runs) => emitter.agents(runs),
        Update::AgentTranscript { path, transcript } => emitter.emit(Out::SubagentTranscript {
            agent_id: path,
            items: transcript.as_ref().ok().map(tool_calls::agent_items),
            error: transcript.as_ref().err().cloned(),
        }),
        Update::Sessions(saved) => {
            let items = saved.iter().map(|info| ResumeItem {
                id: &info.id,
                label: info.title(),
                active: info.id == *session.id,
            });
            emitter.emit(Out::ResumeView { items: items.collect() });
        }
        Update::Models { known, in_force } => emitter.emit(Out::ModelView {
            models: known.iter().map(|model| model_entry(model, in_force)).collect(),
            active_effort: in_force.effort.as_deref().unwrap_or_default(),
        }),
        Update::Providers(providers) => {
            let providers = providers.iter().map(|provider| LoginEntry {
                id: &provider.name,
                label: &provider.name,
                detail: describe_key(provider),
                active: provider.is_in_force,
                wants_key: provider.needs_key || provider.has_key,
            });
            emitter.emit(Out::LoginPicker { providers: providers.collect() });
        }
        Update::Tree(nodes) => {
            let nodes = nodes.iter().map(|node| TreeNode {
                id: place_id(node.seq),
                parent_id: node.parent.map(place_id),
                label: &node.label,
                active: node.active,
            });
            emitter.emit(Out::TreeView { nodes: nodes.collect() });
        }
        Update::Checkpoints(nodes) => {
            let items = nodes.iter().map(|node| Checkpoint {
                id: place_id(node.seq),
                label: &node.label,
                detail: describe_age(node),
            });
            emitter.emit(Out::CheckpointView { items: items.collect() });
        }
    }
}

fn start_up(session: &LiveSession, display: &TurnDisplay, emitter: &mut Emitter) {
    let settings = &session.profile.settings;
    emitter.emit(Out::Startup {
        version: VERSION,
        session_id: &session.id,
        profile_dir: &settings.home.config.as_deref().unwrap_or(Path::new("")).to_string_lossy(),
        config_path: &settings.home.config_file().unwrap_or_default().to_string_lossy(),
        cwd: &settings.project.to_string_lossy(),
        model: session.model().map_or("", |model| &model.id),
        context_window: session.window.unwrap_or(0),
    });
    display.show_model(emitter);
    emitter.commands(&session.profile);
    emitter.emit(Out::ApprovalMode { mode: session.mode.name() });
    emitter.servers(&session.profile);
    emitter.queue(&[]);
}

fn breakdown(parts: &api::Breakdown) -> Breakdown<'_> {
    let files = parts.sections_of(SectionKind::File);
    Breakdown::Figures {
        total: parts.total(),
        max: parts.window.unwrap_or(0),
        categories: context_shares(parts).into(),
        memory_files: files.map(|(path, tokens)| MemoryFile { path, tokens: *tokens }).collect(),
    }
}

fn model_entry<'a>(model: &'a ModelInfo, in_force: &Model) -> ModelEntry<'a> {
    let active = model.id == in_force.id;
    let configured_window = if active { in_force.context_window } else { None };
    ModelEntry {
        model: &model.id,
        label: &model.id,
        active,
        context_window: model.context_window.or(configured_window).unwrap_or(0),
        max_output_tokens: model.max_output_tokens.unwrap_or(0),
        reasoning_efforts: &EFFORTS,
    }
}
