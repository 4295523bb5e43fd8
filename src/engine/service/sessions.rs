//! Lists, reads and labels saved sessions without opening them.

use super::config;
use crate::api::{
    CommandError, ErrorKind, Item, QueryContext, SavedSession, SessionContent, SessionFilter,
    SessionInfo, SessionMetadata, SessionStatus, Transcript, Window,
};
use crate::base::text::clip;
use crate::config::Settings;
use crate::config::paths::folder;
use crate::gate::signing;
use crate::journal::Journal;
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::listing::{find_session, newest_first, skim};
use crate::journal::views::session_info;
use crate::message::{Block, Part, Passage, Reply, Usage};
use crate::policy::secrets::Secrets;
use crate::sys::date::local_date;
use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};

/// Images beyond this many bytes are named and not loaded, the oldest first.
const MAX_IMAGE_BYTES: usize = 8 << 20;

pub fn store(settings: &Settings) -> Result<Store, String> {
    settings.home.state().map(Store::at)
}

pub fn unknown(id: &str) -> CommandError {
    ErrorKind::UnknownSession.because(format!("unknown session `{}`", clip(id, 200)))
}

/// Resolves a project's path. A project that has been removed keeps its sessions.
pub fn resolve(project: &Path) -> PathBuf {
    folder(project).unwrap_or_else(|_| project.into())
}

/// Makes a reply from text that another program has saved.
pub fn reply_of(text: String) -> Reply {
    Reply { blocks: vec![Block::Text(Passage { text, opaque: None })], ..Reply::default() }
}

pub fn list(context: &QueryContext, filter: &SessionFilter) -> Result<Vec<SessionInfo>, String> {
    let store = match store(&context.settings) {
        Err(_) if filter.with_unsaved => None,
        store => Some(store?),
    };
    let project = filter.project.as_deref().map(resolve);
    let open = || context.open.iter().map(|open| &open.info);
    let unsaved = open().filter(|it| {
        filter.with_unsaved
            && store.as_ref().is_none_or(|store| !store.path(&it.id).exists())
            && project.as_ref().is_none_or(|path| it.project == path.to_string_lossy())
    });
    let has_content = |it: &SessionInfo| match filter.content {
        SessionContent::Anything => true,
        SessionContent::Turn => it.turns > 0 || it.unfinished,
        SessionContent::Conversation => {
            !it.title().is_empty()
                || it.label.archived.is_some()
                || open().any(|open| open.id == it.id)
        }
    };
    let is_found = |it: &SessionInfo| match (&store, &filter.search) {
        (Some(store), Some(words)) => mentions(store, it, words),
        _ => true,
    };
    let saved =
        store.iter().flat_map(|store| session_info::list_with_deleted(store, project.as_deref()));
    let all = unsaved.cloned().chain(saved.filter(has_content)).map(|it| as_open(context, it));
    let wanted = all.filter(|it| filter.statuses.contains(&SessionStatus::of(it)) && is_found(it));
    Ok(wanted.skip(filter.skip).take(filter.limit).collect())
}

/// Adds what the journal cannot say of a session that is open.
fn as_open(context: &QueryContext, mut info: SessionInfo) -> SessionInfo {
    if let Some(open) = context.open.iter().find(|open| open.info.id == info.id) {
        info.unfinished &= !open.is_running;
        info.provider.clone_from(&open.info.provider);
        info.model.clone_from(&open.info.model);
    }
    info
}

/// Says whether `words` are in the session's title, or in what the user or the model has said.
fn mentions(store: &Store, session: &SessionInfo, words: &str) -> bool {
    let has = |text: &str| text.to_lowercase().contains(words);
    let mut found = has(session.title());
    let _ = skim(store, &session.id, &mut |line| {
        if ["user", "reply"].contains(&line.kind) {
            found |= match line.record(&store.blobs()) {
                Ok(Record::User(message)) => !message.automatic && has(&message.shown()),
                Ok(Record::Reply(reply)) => has(&reply.text()),
                _ => false,
            };
        }
        if found { Break(()) } else { Continue(()) }
    });
    found
}

/// Finds a session by its whole id, which is never used as a path before it is found. There is no
/// store for an open session that has no journal.
pub fn find(
    context: &QueryContext,
    id: &str,
) -> Result<(SessionInfo, Option<Store>), CommandError> {
    let has_it = |store: &Store| find_session(store, id).is_ok_and(|found| found == id);
    let Some(store) = store(&context.settings).ok().filter(has_it) else {
        let open = context.open.iter().find(|open| open.info.id == id);
        return Ok((open.ok_or_else(|| unknown(id))?.info.clone(), None));
    };
    let info = session_info::describe(&store, id)?;
    if info.label.deleted == Some(true) && !context.finds_deleted {
        return Err(unknown(id));
    }
    Ok((as_open(context, info), Some(store)))
}

pub fn read(
    context: &QueryContext,
    id: &str,
    window: Option<Window>,
    with_images: bool,
) -> Result<SavedSession, CommandError> {
    let (info, store) = find(context, id)?;
    let mut session = SavedSession { info, ..SavedSession::default() };
    let (Some(store), Some(window)) = (store, window) else { return Ok(session) };
    // A config that has been broken since the start must not hide a conversation.
    let settings = config::current(context).unwrap_or_else(|_| context.settings.clone());
    session.transcript = transcript(&store, id, window, &Secrets::of(&settings))?;
    skim(&store, id, &mut |line| {
        if line.kind == "end" {
            session.turn_ends.push(line.seq);
        }
        Continue(())
    })?;
    if with_images {
        load_images(&mut session.transcript, &store);
    }
    Ok(session)
}

/// Reads a transcript for a client. Signed reasoning is saved as it came, so it is masked here.
pub fn transcript(
    store: &Store,
    id: &str,
    window: Window,
    secrets: &Secrets,
) -> Result<Transcript, String> {
    let mut transcript = Transcript::read(store, id, window)?;
    for entry in transcript.turns.iter_mut().flatten() {
        let Item::Reply(reply) = &mut entry.item else { continue };
        for block in &mut reply.blocks {
            if let Block::Reasoning(passage) = block {
                secrets.mask(&mut passage.text);
            }
        }
    }
    Ok(transcript)
}

/// Loads the media of the user's own messages, the newest first.
fn load_images(transcript: &mut Transcript, store: &Store) {
    let mut room = MAX_IMAGE_BYTES;
    for entry in transcript.turns.iter_mut().flatten().rev() {
        let Item::User(message) = &mut entry.item else { continue };
        for part in message.parts.iter_mut().rev() {
            if let Part::Media(media) = part
                && !message.automatic
                && room > 0
                && let Ok(data) = store.blobs().get(&media.sha256)
            {
                room = room.saturating_sub(data.len());
                media.data = data.into();
            }
        }
    }
}

pub fn label(context: &QueryContext, id: &str, label: SessionMetadata) -> Result<(), CommandError> {
    if let (_, Some(store)) = find(context, id)? {
        let journal = Journal::resume(&store, id)?.writer;
        journal.record_durably(&Record::Label(label))?;
        signing::sign(&context.settings, &journal)?;
    }
    Ok(())
}

pub fn daily_usage(settings: &Settings) -> Result<Vec<(String, Usage)>, String> {
    let store = store(settings)?;
    let blobs = store.blobs();
    let mut days = Vec::<(String, Usage)>::new();
    for id in newest_first(&store) {
        let mut own = Vec::new();
        let _ = skim(&store, &id, &mut |line| {
            match line.kind {
                // What came before a fork is counted in the original.
                "fork" => own.clear(),
                "reply" | "aside" => {
                    if let Ok(Record::Reply(reply) | Record::Aside(reply)) = line.record(&blobs)
                        && reply.usage.total().is_some()
                    {
                        own.push((local_date(line.at), reply.usage));
                    }
                }
                _ => {}
            }
            Continue(())
        });
        for (date, usage) in own {
            match days.binary_search_by(|(day, _)| day.cmp(&date)) {
                Ok(at) => days[at].1.add(usage),
                Err(at) => days.insert(at, (date, usage)),
            }
        }
    }
    Ok(days)
}
