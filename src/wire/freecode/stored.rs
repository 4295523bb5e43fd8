//! Saved sessions in FreeCode's shapes: lists, messages and usage. All of it runs in jobs.

use super::jobs::{Here, ListSessions, Made};
use super::types::{DayUsage, History, Interrupted, Message, Part, SessionMeta, Usage};
use super::{names, session_not_found};
use crate::api::{CommandError, SessionInfo, SessionMetadata, Transcript, Window};
use crate::base::{json, now_ms};
use crate::config::paths::{expand, folder};
use crate::engine::service::claude_code;
use crate::engine::store;
use crate::frontend::{diff_of, reasoning};
use crate::journal::Journal;
use crate::journal::blobs::Blobs;
use crate::journal::record::Record;
use crate::journal::views::transcript::{Entry, Item};
use crate::message;
use crate::policy::secrets::Secrets;
use crate::sys::date::local_date;
use base64::Engine;
use std::ops::ControlFlow::Continue;
use std::path::PathBuf;

/// In the order of `jobs::Status`.
const STATUSES: [&str; 4] = ["active", "interrupted", "archived", "deleted"];
const CARRY_ON: &str = "Your last turn was interrupted. Carry on from where it stopped.";
/// Further images are named and not sent, the oldest first.
const MAX_IMAGE_BYTES: usize = 8 << 20;

impl Here {
    /// The id must be whole, and is never used as a path before it is found.
    pub fn listing(&self, id: &str) -> Result<SessionInfo, CommandError> {
        let store = store(&self.base).ok().filter(|it| it.find(id).is_ok_and(|found| found == id));
        let unsaved = self.open.iter().find(|(open, _)| open.id == id).map(|it| Ok(it.0.clone()));
        Ok(store
            .map(|store| store.describe(id))
            .or(unsaved)
            .ok_or_else(|| session_not_found(id))??)
    }

    /// A config that has been broken since the start must not hide a conversation.
    fn secrets(&self) -> Secrets {
        Secrets::of(self.settings(None).as_ref().unwrap_or(&self.base))
    }

    fn is_running(&self, id: &str) -> bool {
        self.open.iter().any(|(open, is_busy)| open.id == id && *is_busy)
    }

    pub fn meta(&self, mut listing: SessionInfo) -> SessionMeta {
        let is_running = self.is_running(&listing.id);
        listing.unfinished &= !is_running;
        if let Some((open, _)) = self.open.iter().find(|(open, _)| open.id == listing.id) {
            (listing.provider, listing.model) = (open.provider.clone(), open.model.clone());
        }
        let current = (self.marked.as_deref() == Some(&listing.id)).then_some(true);
        SessionMeta { running: is_running.then_some(true), current, ..meta(listing) }
    }
}

fn meta(listing: SessionInfo) -> SessionMeta {
    let SessionMetadata { archived, deleted, .. } = listing.label;
    let holds = [true, listing.unfinished, archived == Some(true), deleted == Some(true)];
    let labelled = listing.label.model.as_deref().and_then(|it| it.split_once('/'));
    let (provider, model) = labelled
        .filter(|_| listing.model.is_empty())
        .unwrap_or((&listing.provider, &listing.model));
    SessionMeta {
        title: if listing.title().is_empty() {
            format!("Session {}", listing.id)
        } else {
            listing.title().into()
        },
        provider: provider.into(),
        model: (!model.is_empty()).then(|| model.into()),
        status: STATUSES[holds.iter().rposition(|holds| *holds).unwrap_or(0)],
        id: listing.id,
        project_path: listing.project,
        created_at: listing.created_at,
        updated_at: listing.updated_at,
        last_turn_at: listing.updated_at,
        turn_count: listing.turns,
        messages: Vec::new(),
        parent_id: listing.forked_from,
        running: None,
        current: None,
        full_path: None,
    }
}

impl ListSessions<'_> {
    /// A folder that is gone may still have sessions.
    fn folder(&self) -> Option<PathBuf> {
        self.project
            .filter(|path| !path.is_empty())
            .map(expand)
            .map(|path| folder(&path).unwrap_or(path))
    }
}

pub fn list(here: &Here, given: ListSessions) -> Result<Vec<SessionMeta>, CommandError> {
    let (store, project) = (store(&here.base).ok(), given.folder());
    let is_unsaved =
        |it: &&SessionInfo| store.as_ref().is_none_or(|store| !store.path(&it.id).exists());
    let is_there = |it: &&SessionInfo| {
        project.as_ref().is_none_or(|path| it.project == path.to_string_lossy())
    };
    let unsaved = here.open.iter().map(|it| &it.0).filter(is_unsaved).filter(is_there).cloned();
    let saved = store.iter().flat_map(|store| store.list_with_deleted(project.as_deref()));
    let is_conversation = |it: &SessionInfo| {
        !it.title().is_empty()
            || it.label.archived.is_some()
            || here.open.iter().any(|open| open.0.id == it.id)
    };
    let is_wanted = |it: &SessionMeta| {
        given.status.map_or(it.status != "deleted", |status| it.status == STATUSES[status as usize])
    };
    let all =
        unsaved.chain(saved.filter(is_conversation)).map(|it| here.meta(it)).filter(is_wanted);
    Ok(all.take(given.limit.unwrap_or(u64::MAX) as usize).collect())
}

pub fn interrupted(here: &Here) -> Result<Option<Interrupted>, CommandError> {
    let wanted = ListSessions {
        project: None,
        status: Some(super::jobs::Status::Interrupted),
        limit: Some(1),
    };
    let Some(SessionMeta { id, .. }) = list(here, wanted)?.pop() else { return Ok(None) };
    let last = Transcript::read(&store(&here.base)?, &id, Window { turns: 1, ..Window::LATEST })?;
    let message = messages(&mut last.entries(), None, &here.secrets()).pop();
    Ok(Some(Interrupted {
        session_id: id,
        message_id: message.map(|it| it.id).unwrap_or_default(),
    }))
}

pub fn label(here: &Here, id: &str, label: SessionMetadata) -> Made {
    here.listing(id)?;
    Journal::resume(&store(&here.base)?, id)?.writer.record_durably(&Record::Label(label))?;
    Ok(b"null".into())
}

/// See `Ipc::read`.
pub fn history(here: &Here, id: &str, page: Option<(Option<u64>, Option<u64>)>) -> Made {
    let (listing, (before, turns)) = (here.listing(id)?, page.unwrap_or_default());
    let window = Window { before, after: None, turns: turns.unwrap_or(u64::MAX).max(1) as usize };
    let store = store(&here.base).ok().filter(|_| listing.last_seq > 0);
    let transcript = store
        .as_ref()
        .map(|store| Transcript::read(store, id, window))
        .transpose()?
        .unwrap_or_default();
    let mut messages =
        messages(&mut transcript.entries(), store.map(|it| it.blobs()).as_ref(), &here.secrets());
    if listing.unfinished && !here.is_running(id) && before.is_none() {
        messages.last_mut().into_iter().for_each(|last| last.interrupted = Some(true));
        let carry_on = said(listing.last_seq + 1, now_ms(), "user", CARRY_ON.into());
        messages.extend(page.is_none().then_some(carry_on));
    }
    let (mut all, mut last) = <(message::Usage, _)>::default();
    for entry in transcript.turns.back().into_iter().flatten() {
        if let Item::Reply(reply) = &entry.item {
            last = reply.usage;
            all.add(last);
        }
    }
    let (has_older, usage) = (transcript.has_older, Usage::of(all, last));
    Ok(json::to_string(&History { session_id: id.into(), messages, has_older, usage, live: None })
        .into())
}

fn said(seq: u64, timestamp: u64, role: &'static str, content: String) -> Message {
    let parts = Vec::from_iter((!content.is_empty()).then_some(Part::Text { content }));
    Message {
        id: seq.to_string(),
        role,
        parts,
        timestamp,
        interrupted: None,
        thinking: None,
        error: None,
    }
}

fn messages(
    entries: &mut dyn Iterator<Item = &Entry>,
    blobs: Option<&Blobs>,
    secrets: &Secrets,
) -> Vec<Message> {
    let (mut all, mut images) = (Vec::<Message>::new(), Vec::new());
    for Entry { seq, at, item } in entries {
        match (item, all.last_mut()) {
            (Item::User(user), _) if !user.automatic => {
                let message = said(*seq, *at, "user", user.shown());
                let media = user.parts.iter().filter_map(message::Part::media);
                images.extend(media.map(|media| (all.len(), message.parts.len(), media)));
                all.push(message);
            }
            (Item::Reply(reply), _) => {
                let thinking = Some(reasoning(reply, secrets)).filter(|text| !text.is_empty());
                all.push(Message { thinking, ..said(*seq, *at, "assistant", reply.text()) });
            }
            (Item::Call(call, outcome), Some(last)) => last.parts.push(Part::Tool {
                tool: names::shown(call),
                tool_call_id: call.id.clone(),
                result: outcome.as_ref().map(|it| it.text.clone()),
                success: outcome.as_ref().map(|it| !it.is_error),
                diff: outcome.as_ref().and_then(diff_of).map(Into::into),
            }),
            (Item::End { outcome, error }, Some(last)) => {
                last.interrupted = last.interrupted.or((outcome == "interrupted").then_some(true));
                last.error = last.error.take().or(error.clone());
            }
            _ => {}
        }
    }
    let mut room = MAX_IMAGE_BYTES;
    for (at, after_text, media) in images.into_iter().rev() {
        let data = blobs.filter(|_| room > 0).and_then(|blobs| blobs.get(&media.sha256).ok());
        room = room.saturating_sub(data.as_ref().map_or(0, Vec::len));
        let part = match data {
            Some(data) => Part::Image {
                data: base64::prelude::BASE64_STANDARD.encode(data),
                media_type: media.mime.clone(),
            },
            None => Part::Text { content: format!("[{}]", media.mime) },
        };
        all[at].parts.insert(after_text, part);
    }
    all
}

pub fn of_claude(given: &ListSessions) -> Vec<SessionMeta> {
    let project = given.folder();
    let is_there =
        |it: &SessionInfo| project.as_ref().is_none_or(|path| it.project == path.to_string_lossy());
    let described = claude_code::files().into_iter().filter_map(|path| {
        let listing = claude_code::read(&path, &mut |_| ()).filter(is_there)?;
        Some(SessionMeta { full_path: Some(path.to_string_lossy().into()), ..meta(listing) })
    });
    described.take(given.limit.unwrap_or(u64::MAX) as usize).collect()
}

pub fn claude_history(here: &Here, id: &str) -> Result<History, CommandError> {
    let file = claude_code::files()
        .into_iter()
        .find(|path| path.file_stem().is_some_and(|stem| stem == id));
    let secrets = Secrets::of(&here.settings(None)?);
    let (entries, has_older) =
        claude_code::entries(&file.ok_or_else(|| session_not_found(id))?, &secrets);
    Ok(History {
        session_id: id.into(),
        messages: messages(&mut entries.iter(), None, &secrets),
        has_older,
        usage: None,
        live: None,
    })
}

/// Oldest first.
pub fn usage(here: &Here) -> Result<Vec<DayUsage>, CommandError> {
    let (store, mut days) = (store(&here.base)?, Vec::<(String, message::Usage)>::new());
    let blobs = store.blobs();
    for id in store.newest_first() {
        let mut own = Vec::new();
        let _ = store.skim(&id, &mut |line| {
            match line.kind {
                // What came before is counted in the original.
                "fork" => own.clear(),
                "reply" | "aside" => {
                    if let Ok(Record::Reply(reply) | Record::Aside(reply)) = line.record(&blobs) {
                        own.extend(reply.usage.total().map(|_| (line.at, reply.usage)))
                    }
                }
                _ => {}
            }
            Continue(())
        });
        for (date, usage) in own.into_iter().map(|(at, usage)| (local_date(at), usage)) {
            match days.binary_search_by(|(day, _)| day.cmp(&date)) {
                Ok(at) => days[at].1.add(usage),
                Err(at) => days.insert(at, (date, usage)),
            }
        }
    }
    let day = |(date, it): (String, message::Usage)| {
        let [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens] =
            [it.input, it.output, it.cache_read, it.cache_write, it.reasoning]
                .map(Option::unwrap_or_default);
        let (tokencount, output_visible_tokens) =
            (it.total().unwrap_or(0), output_tokens.saturating_sub(reasoning_tokens));
        DayUsage {
            date,
            tokencount,
            input_tokens,
            output_tokens,
            output_visible_tokens,
            cache_read_tokens,
            cache_write_tokens,
            reasoning_tokens,
        }
    };
    Ok(days.into_iter().map(day).collect())
}
