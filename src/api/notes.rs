//! A project's notes, which the memory extension keeps.

use crate::config::keys::{name_of, one_of};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    User,
    Feedback,
    #[default]
    Project,
    Reference,
}

impl Kind {
    const NAMES: [(&str, Self); 4] = [
        ("user", Self::User),
        ("feedback", Self::Feedback),
        ("project", Self::Project),
        ("reference", Self::Reference),
    ];

    pub fn parse(name: &str) -> Result<Self, String> {
        one_of(name, &Self::NAMES).map_err(|cause| format!("type: {cause}"))
    }

    pub fn name(self) -> &'static str {
        name_of(self, &Self::NAMES)
    }
}

/// A note is identified by its kind and its name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    pub name: String,
    pub description: String,
    pub kind: Kind,
    pub content: String,
    /// In milliseconds since 1970. Saving fills in a time that is 0.
    pub created_at: u64,
    pub updated_at: u64,
    pub tags: Vec<String>,
    /// The names of notes that this one makes obsolete.
    pub supersedes: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Stats {
    pub notes: usize,
    pub answers: usize,
    /// The pairs in which one note supersedes another.
    pub links: usize,
    /// How many kinds have a note.
    pub kinds: usize,
}
