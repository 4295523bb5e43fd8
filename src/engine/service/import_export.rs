//! Exports and imports a session as a document: a conversation as plain text, and its project's
//! notes. The protocol that asks gives the document its form.

use super::memory::masked;
use super::{config, sessions};
use crate::api::{
    CommandError, Entry, ImportedMessage, Input, Item, QueryContext, SessionExport, SessionImport,
    SessionMetadata,
};
use crate::base::cancel::Cancel;
use crate::base::text::{from_saved, one_line};
use crate::config::Settings;
use crate::ext::memory::Memory;
use crate::gate::signing;
use crate::journal::record::Record;
use crate::journal::views::tree;
use crate::journal::writer::JournalWriter;
use crate::message::Block;
use crate::policy::secrets::Secrets;
use crate::tools::download::exchange;
use std::sync::Arc;

pub fn export(context: &QueryContext, id: &str) -> Result<SessionExport, CommandError> {
    let (info, store) = sessions::find(context, id)?;
    let mut entries = Vec::new();
    if let Some(store) = store {
        tree::walk(&store, id, &mut |line| {
            let item = match line.record {
                Record::Clear {} => return entries.clear(),
                Record::User(user) if line.on_branch && !user.automatic => Item::User(user),
                Record::Reply(mut reply) if line.on_branch => {
                    reply.blocks.retain(|block| !matches!(block, Block::Reasoning(_)));
                    Item::Reply(reply)
                }
                _ => return,
            };
            entries.push(Entry { seq: line.seq, at: line.at, item });
        })?;
    }
    let mut of_project = Settings::clone(&*config::current(context)?);
    of_project.project = info.project.clone().into();
    let secrets = Secrets::of(&of_project);
    // People edit notes by hand, so these may never have been masked.
    let notes = Memory::of(&of_project).list(&[]).into_iter().map(|note| masked(note, &secrets));
    Ok(SessionExport { info, entries, notes: notes.collect() })
}

/// Uploads `json`. With none it downloads a document, unless that could not then be imported.
pub fn transfer(
    settings: &Settings,
    url: &str,
    key: Option<String>,
    json: Option<Vec<u8>>,
    cancel: &Cancel,
) -> Result<String, String> {
    if json.is_none() && settings.ephemeral {
        return Err("an ephemeral process saves no session; drop --ephemeral to import one".into());
    }
    Ok(from_saved(&exchange(settings, url, key.as_deref(), json, cancel)?))
}

/// Imports a session, and returns its new id.
pub fn import(settings: &Settings, session: SessionImport) -> Result<String, String> {
    let secrets = Secrets::of(settings);
    let memory = Memory::of(settings);
    for note in session.notes.into_iter().map(|note| masked(note, &secrets)) {
        if memory.get(&note.name, Some(note.kind)).is_none() {
            memory.save(note).map_err(|cause| format!("a note cannot be imported: {cause}"))?;
        }
    }
    let project = settings.project.to_string_lossy().into();
    let journal = Arc::new(JournalWriter::new(project, Some(sessions::store(settings)?)));
    journal.record(&Record::Label(SessionMetadata {
        title: session.title.map(|title| one_line(&title, 200)),
        archived: Some(false),
        ..SessionMetadata::default()
    }))?;
    let end = Record::End { outcome: "done".into(), error: None, fault: None, exit_code: None };
    let mut has_begun = false;
    for ImportedMessage { is_user, mut text } in session.messages {
        if text.trim().is_empty() {
            continue;
        }
        if has_begun && is_user {
            journal.record(&end)?;
        }
        has_begun = true;
        secrets.mask(&mut text);
        journal.record(&if is_user {
            Record::User(Input::text(text).message)
        } else {
            Record::Reply(sessions::reply_of(text))
        })?;
    }
    if has_begun {
        journal.record(&end)?;
    }
    journal.sync()?;
    signing::sign(settings, &journal)?;
    Ok(journal.id.clone())
}
