//! The project's notes, to and from FreeCode's shapes.

use super::types::MemoryEntry;
use crate::api::notes::{Kind, Note};
use crate::wire::params::{Filled, params, words};

words! {
    NoteType for Kind { "user" => User, "feedback" => Feedback, "project" => Project, "reference" => Reference }
}

params! {
    NewNote<'a> {
        name: Filled<'a>,
        description: Option<&'a str>,
        kind as "type": NoteType,
        content: &'a str,
        created_at as "createdAt": Option<u64>,
        updated_at as "updatedAt": Option<u64>,
        tags: Option<Vec<&'a str>>,
        supersedes: Option<Vec<&'a str>>,
    }
}

pub fn kinds(words: Option<Vec<NoteType>>) -> Vec<Kind> {
    words.into_iter().flatten().map(NoteType::meaning).collect()
}

pub fn entry(note: Note) -> MemoryEntry {
    let Note { name, description, kind, content, created_at, updated_at, tags, supersedes } = note;
    let kind = kind.name();
    MemoryEntry { name, description, kind, content, created_at, updated_at, tags, supersedes }
}

pub fn entries(notes: Vec<Note>) -> Vec<MemoryEntry> {
    notes.into_iter().map(entry).collect()
}

impl NewNote<'_> {
    pub fn note(&self) -> Note {
        let all = |texts: &Option<Vec<&str>>| texts.iter().flatten().map(|&it| it.into()).collect();
        Note {
            name: self.name.0.into(),
            description: self.description.unwrap_or_default().into(),
            kind: self.kind.meaning(),
            content: self.content.into(),
            created_at: self.created_at.unwrap_or(0),
            updated_at: self.updated_at.unwrap_or(0),
            tags: all(&self.tags),
            supersedes: all(&self.supersedes),
        }
    }
}
