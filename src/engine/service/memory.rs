//! Reads and changes a project's notes for a client.

use crate::api::notes::Note;
use crate::api::{MemoryQuery, QueryResult};
use crate::config::Settings;
use crate::ext::memory::Memory;
use crate::policy::secrets::Secrets;

pub fn answer(settings: &Settings, query: MemoryQuery) -> Result<QueryResult, String> {
    let memory = Memory::of(settings);
    Ok(match query {
        MemoryQuery::List(kinds) => QueryResult::Notes(memory.list(&kinds)),
        MemoryQuery::Get(name, kind) => {
            QueryResult::Notes(Vec::from_iter(memory.get(&name, Some(kind))))
        }
        MemoryQuery::Save(note) => {
            memory.save(masked(note, &Secrets::of(settings)))?;
            QueryResult::Done
        }
        MemoryQuery::Delete(name, kind) => QueryResult::Deleted(memory.delete(&name, kind)?),
        MemoryQuery::Recall { words, kinds, limit } => {
            QueryResult::Notes(memory.recall(&words, limit, &kinds))
        }
        MemoryQuery::Prompt { kinds, limit, whole } => {
            QueryResult::Text(memory.prompt(&kinds, limit, whole))
        }
        MemoryQuery::Stats => QueryResult::MemoryStats(memory.stats()),
    })
}

pub fn masked(mut note: Note, secrets: &Secrets) -> Note {
    let texts = [&mut note.name, &mut note.description, &mut note.content];
    for text in texts.into_iter().chain(&mut note.tags).chain(&mut note.supersedes) {
        secrets.mask(text);
    }
    note
}
