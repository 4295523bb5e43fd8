//! A project's notes are Markdown files in Treadle's state folder, which people may edit too. The
//! files are the only state, and a note's name is never taken as a path.

#![allow(clippy::disallowed_methods, reason = "notes are in Treadle's own folder")]

mod automatic;
mod extension;
mod note;
#[cfg(test)]
mod properties;
mod rank;
mod tools;

pub use crate::api::notes::{Kind, Note, Stats};

use crate::base::text::{count, slug};
use crate::base::{now_ms, sha256};
use crate::config::Settings;
use crate::config::file::unwritable;
use crate::sys::folder::{children, is_hidden};
use crate::sys::io::{open_regular, replace_private};
use crate::workspace::front_matter::is_markdown;
pub use extension::MemoryExtension;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

const MAX_NOTES: usize = 500;
const MAX_PROMPT_BYTES: usize = 32 << 10;

/// A function that is told what is about to be done to which file, and can refuse it.
type Authorize<'a> = &'a mut dyn FnMut(&str) -> Result<(), String>;

pub struct Memory {
    /// Without a home folder this is an error: there are no notes, and saving says why.
    folder: Result<PathBuf, String>,
}

impl Memory {
    pub fn of(settings: &Settings) -> Self {
        Self { folder: settings.home.of_project("memory", settings.origin()) }
    }

    /// Lists the notes, latest first. Here and below, empty `kinds` means all kinds.
    pub fn list(&self, kinds: &[Kind]) -> Vec<Note> {
        let notes = self.stored().into_iter().map(|(_, note)| note);
        notes.filter(|note| kinds.is_empty() || kinds.contains(&note.kind)).collect()
    }

    /// Finds a note by name. Letter case, `-`, `_` and spaces do not matter.
    pub fn get(&self, name: &str, kind: Option<Kind>) -> Option<Note> {
        self.list(kind.as_slice()).into_iter().find(|note| note.is_named(name))
    }

    /// Saves a note, replacing any of the same kind and name. Returns its file.
    pub fn save(&self, note: Note) -> Result<PathBuf, String> {
        self.save_if_allowed(note, &mut |_| Ok(()))
    }

    fn save_if_allowed(&self, mut note: Note, authorize: Authorize) -> Result<PathBuf, String> {
        let folder = self.folder.clone()?;
        let stored = self.stored();
        let earlier = stored.iter().find(|(_, it)| it.kind == note.kind && it.is_named(&note.name));
        if earlier.is_none() && stored.len() >= MAX_NOTES {
            let folder = folder.display();
            return Err(format!(
                "there are {MAX_NOTES} notes, the limit; delete some from {folder}"
            ));
        }
        let path = earlier.map_or_else(|| new_path(&folder, &note), |(path, _)| path.clone());
        let given = |time: u64| Some(time).filter(|time| *time > 0);
        note.updated_at = given(note.updated_at).unwrap_or_else(now_ms);
        let first_saved = earlier.map(|(_, earlier)| earlier.created_at);
        note.created_at = given(note.created_at).or(first_saved).unwrap_or(note.updated_at);
        let modified = UNIX_EPOCH + Duration::from_millis(note.updated_at);
        let text = note.render()?;
        authorize(&format!("save {}", path.display()))?;
        replace_private(&path, text.as_bytes())
            .and_then(|()| open_regular(&path)?.set_modified(modified))
            .map_err(unwritable(&path))?;
        Ok(path)
    }

    /// Deletes a note, and says whether it existed.
    pub fn delete(&self, name: &str, kind: Kind) -> Result<bool, String> {
        let mut stored = self.stored();
        stored.retain(|(_, note)| note.kind == kind && note.is_named(name));
        stored.iter().try_for_each(|(path, _)| remove(path))?;
        Ok(!stored.is_empty())
    }

    /// Returns the notes that share keywords with the query, best first.
    pub fn recall(&self, query: &str, limit: usize, kinds: &[Kind]) -> Vec<Note> {
        rank::best(query, self.current(kinds), limit, 0.0)
    }

    /// Formats the latest notes for a model, `whole` or a line each. No notes give an empty text.
    pub fn prompt(&self, kinds: &[Kind], limit: usize, whole: bool) -> String {
        let notes = self.current(kinds);
        let mut text = String::new();
        for (shown, note) in notes.iter().take(limit).enumerate() {
            let entry =
                if whole { format!("\n\n{}", note.text()) } else { format!("\n{}", note.line()) };
            if shown > 0 && text.len() + entry.len() > MAX_PROMPT_BYTES {
                text += &format!("\n[{} not shown.]", count(notes.len() - shown, "older note"));
                break;
            }
            text += &entry;
        }
        if text.is_empty() { text } else { format!("Notes from earlier sessions:{text}") }
    }

    pub fn stats(&self) -> Stats {
        let notes = self.list(&[]);
        let links = |old| notes.iter().filter(|new| supersedes(new, old)).count();
        let kinds = notes.iter().fold(0u8, |seen, note| seen | 1 << note.kind as u8);
        Stats {
            notes: notes.len(),
            answers: self.answers().files().len(),
            links: notes.iter().map(links).sum(),
            kinds: kinds.count_ones() as usize,
        }
    }

    /// Lists the notes that no other note supersedes.
    fn current(&self, kinds: &[Kind]) -> Vec<Note> {
        let notes = self.list(&[]);
        let wanted = |old: &&Note| {
            (kinds.is_empty() || kinds.contains(&old.kind))
                && !notes.iter().any(|new| supersedes(new, old))
        };
        notes.iter().filter(wanted).cloned().collect()
    }

    fn files(&self) -> Vec<PathBuf> {
        let mut files = self.folder.as_deref().map(children).unwrap_or_default();
        files.retain(|path| is_markdown(path) && !is_hidden(path));
        // People and other processes may have added a few beyond the limit.
        files.truncate(2 * MAX_NOTES);
        files
    }

    fn stored(&self) -> Vec<(PathBuf, Note)> {
        let mut stored: Vec<(PathBuf, Note)> = Vec::new();
        for path in self.files() {
            let Some(note) = Note::read(&path) else { continue };
            let before = |it: &(PathBuf, Note)| (it.1.updated_at, &path) > (note.updated_at, &it.0);
            stored.insert(stored.partition_point(before), (path, note));
        }
        stored
    }
}

/// Of two notes that name each other, the later one stands.
fn supersedes(new: &Note, old: &Note) -> bool {
    let names = |a: &Note, b: &Note| a.supersedes.iter().any(|name| b.is_named(name));
    names(new, old) && !(names(old, new) && old.updated_at >= new.updated_at)
}

/// Picks a path for a new note. It is never that of an existing file, whatever that holds.
fn new_path(folder: &Path, note: &Note) -> PathBuf {
    let mut stem = format!("{}-{}", note.kind.name(), slug(&note.name));
    while folder.join(format!("{stem}.md")).symlink_metadata().is_ok() {
        stem += &format!("-{}", &sha256(note.name.as_bytes())[..8]);
    }
    folder.join(stem + ".md")
}

fn remove(path: &Path) -> Result<(), String> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(format!("cannot delete {}: {error}", path.display()))
        }
        _ => Ok(()),
    }
}
