//! The methods that read or write saved threads. They run as jobs, and open no thread.

use super::items::{self, MESSAGE, REASONING, Spot};
use super::types::*;
use crate::api::{
    Answer, CommandError, ErrorKind, SessionInfo, SessionMetadata, Transcript, Window,
};
use crate::base::cancel::Cancel;
use crate::base::json;
use crate::config::model::EFFORTS;
use crate::config::paths::{expand, folder};
use crate::config::{Mode, Settings};
use crate::engine::service::configure::changes_in;
use crate::engine::service::models::{known_models, refresh_models};
use crate::engine::store;
use crate::frontend::reasoning;
use crate::journal::Journal;
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::transcript::{self, Entry};
use crate::policy::secrets::Secrets;
use std::collections::VecDeque;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;
use std::sync::Arc;

pub type Made = Result<Answer, CommandError>;

/// What the journal cannot say of an open thread.
pub struct Presence {
    /// As it was when the thread was opened, with the model then in force.
    pub listing: SessionInfo,
    pub state: &'static str,
    pub queued: u64,
    pub mode: Mode,
    pub is_running: bool,
}

pub struct Shelf {
    pub settings: Arc<Settings>,
    pub open: Vec<Presence>,
}

pub struct Filter {
    pub cwd: Option<String>,
    /// In lower case.
    pub search: Option<String>,
    pub with_archived: bool,
    pub limit: usize,
}

fn made(result: &impl serde::Serialize) -> Made {
    Ok(Answer::Bytes(json::to_string(result).into()))
}

pub fn thread<'a>(saved: &'a SessionInfo, open: Option<&Presence>) -> Thread<'a> {
    let (label, SessionInfo { provider, model, .. }) =
        (&saved.label, open.map_or(saved, |it| &it.listing));
    let in_force = || (!model.is_empty()).then(|| format!("{provider}/{model}"));
    Thread {
        id: &saved.id,
        cwd: &saved.project,
        title: label.title.as_deref().unwrap_or_default(),
        preview: &saved.opening,
        created_at: saved.created_at,
        updated_at: saved.updated_at,
        state: open.map_or("idle", |it| it.state),
        queued: open.map_or(0, |it| it.queued),
        last_seq: saved.last_seq,
        approval_policy: open.map(|it| it.mode).or(label.mode).map(policy_name),
        model: label.model.clone().or_else(in_force),
        agent: label.agent.as_deref(),
        parent_id: saved.parent.as_deref(),
        forked_from: saved.forked_from.as_deref(),
        archived: label.archived.filter(|archived| *archived),
    }
}

impl Shelf {
    fn presence(&self, id: &str) -> Option<&Presence> {
        self.open.iter().find(|open| open.listing.id == id)
    }

    /// The store is absent for an open thread that has no journal.
    fn find(&self, id: &str) -> Result<(SessionInfo, Option<Store>), CommandError> {
        let unknown = || ErrorKind::UnknownSession.because("");
        let Some(store) = store(&self.settings).ok().filter(|it| it.path(id).exists()) else {
            return Ok((self.presence(id).ok_or_else(unknown)?.listing.clone(), None));
        };
        let listing = Some(store.describe(id)?).filter(|it| it.label.deleted != Some(true));
        Ok((listing.ok_or_else(unknown)?, Some(store)))
    }

    pub fn list(&self, Filter { cwd, search, with_archived, limit }: Filter) -> Made {
        let store = store(&self.settings)?;
        // A project that has been removed keeps its threads.
        let project = cwd.map(|cwd| self.settings.project.join(expand(&cwd)));
        let project = project.map(|path| folder(&path).unwrap_or(path));
        let is_wanted = |it: &SessionInfo| {
            (with_archived || it.label.archived != Some(true))
                && search.as_ref().is_none_or(|words| mentions(&store, it, words))
        };
        let found: Vec<_> = store.list(project.as_deref()).filter(is_wanted).take(limit).collect();
        made(&ThreadList {
            data: found.iter().map(|it| thread(it, self.presence(&it.id))).collect(),
        })
    }

    pub fn read(&self, id: &str, window: Option<Window>) -> Made {
        let ((listing, store), open) = (self.find(id)?, self.presence(id));
        let (mut page, mut ends) = (Transcript::default(), Vec::new());
        if let (Some(store), Some(window)) = (store, window) {
            page = Transcript::read(&store, id, window)?;
            store.skim(id, &mut |line| {
                ends.extend((line.kind == "end").then_some(line.seq));
                Continue(())
            })?;
        }
        let secrets = Secrets::of(&self.settings);
        let turns = page.turns.iter().map(|entries| {
            let (first, last) = (entries[0].seq, entries[entries.len() - 1].seq);
            let number = ends.partition_point(|end| *end < first) as u64 + 1;
            let is_running = open.is_some_and(|it| it.is_running || last > it.listing.last_seq);
            turn(id, number, entries, is_running, &secrets)
        });
        let cursor = |turn: Option<&VecDeque<Entry>>| Some(turn?.front()?.seq);
        made(&ThreadPage {
            thread: thread(&listing, open),
            turns: window.map(|_| turns.collect()),
            older: cursor(page.turns.front()).filter(|_| page.has_older),
            newer: cursor(page.turns.back()).filter(|_| page.has_newer),
        })
    }

    pub fn label(&self, id: &str, label: SessionMetadata) -> Made {
        if let (_, Some(store)) = self.find(id)? {
            Journal::resume(&store, id)?.writer.record_durably(&Record::Label(label))?;
        }
        made(&Empty {})
    }

    pub fn models(&self, id: Option<&str>, cancel: &Cancel) -> Made {
        let SessionInfo { project, label, .. } = match id {
            Some(id) => self.find(id)?.0,
            None => SessionInfo::default(),
        };
        let project = if id.is_some() { Path::new(&project) } else { &self.settings.project };
        let settings = self.settings.read_again(project, &changes_in(&label))?;
        let current = settings.model().ok().map(|(model, _)| model);
        let mut lists = Vec::new();
        for provider in settings.known_providers() {
            let is_in_force = current.as_ref().is_some_and(|it| it.provider == provider);
            if is_in_force && known_models(&settings, &provider).len() <= 1 {
                // Many servers have no list, and then the model in force is all that is known.
                let _ = refresh_models(&settings, &provider, true, cancel);
            }
            lists.push((known_models(&settings, &provider), provider));
        }
        let mut data = Vec::new();
        for (models, provider) in &lists {
            data.extend(models.iter().map(|model| Model {
                id: format!("{provider}/{}", model.id),
                name: &model.id,
                efforts: &EFFORTS,
                provider,
                default_effort: settings.effort,
                context_window: model.context_window,
            }));
        }
        made(&ModelList { data, default: current.map(|it| format!("{}/{}", it.provider, it.id)) })
    }
}

/// In its title, or in what the user or the model has said.
fn mentions(store: &Store, listing: &SessionInfo, words: &str) -> bool {
    let has = |text: &str| text.to_lowercase().contains(words);
    let mut found = has(listing.title());
    let _ = store.skim(&listing.id, &mut |line| {
        let record = ["user", "reply"].contains(&line.kind).then(|| line.record(&store.blobs()));
        found |= match record {
            Some(Ok(Record::User(message))) => !message.automatic && has(&message.shown()),
            Some(Ok(Record::Reply(reply))) => has(&reply.text()),
            _ => false,
        };
        if found { Break(()) } else { Continue(()) }
    });
    found
}

fn turn<'a>(
    thread: &str,
    number: u64,
    entries: &'a VecDeque<Entry>,
    is_running: bool,
    secrets: &Secrets,
) -> Turn<'a> {
    let (status, reason, error) = match entries.back().map(|entry| &entry.item) {
        Some(transcript::Item::End { outcome, error }) => match &**outcome {
            "done" => ("completed", None, None),
            "interrupted" => ("interrupted", None, None),
            "suspended" => ("interrupted", Some("restart"), None),
            code => {
                let message = error.clone().unwrap_or_else(|| "a limit was reached".into());
                ("failed", None, Some(TurnError { code, message }))
            }
        },
        _ if is_running => ("inProgress", None, None),
        _ => ("interrupted", Some("restart"), None),
    };
    let (mut spot, mut shown) = (Spot { turn: number, after: 0 }, Vec::new());
    for Entry { seq, item, .. } in entries {
        match item {
            transcript::Item::User(message) if !message.automatic => {
                spot.after = *seq;
                shown.push(spot.item(thread, "userMessage", message.shown().into()));
            }
            transcript::Item::Reply(reply) => {
                let said = [(REASONING, reasoning(reply, secrets)), (MESSAGE, reply.text())];
                for (r#type, text) in said.into_iter().filter(|(_, text)| !text.is_empty()) {
                    shown.push(spot.item(thread, r#type, text.into()));
                }
                spot.after = *seq;
            }
            transcript::Item::Call(call, None) if status == "inProgress" => {
                shown.push(Item::Tool(items::call(thread, call)))
            }
            transcript::Item::Call(call, outcome) => {
                shown.push(items::call(thread, call).ended(outcome.as_ref()))
            }
            transcript::Item::Plan(plan) => shown.push(items::plan(thread, plan)),
            transcript::Item::Compaction(_) => shown.push(spot.compaction(thread)),
            _ => {}
        }
    }
    Turn { id: items::turn_id(thread, number), status, error, reason, items: Some(shown) }
}
