//! Walks the files under a folder that git would not ignore, in name order. Links are listed and
//! never followed, so a walk cannot leave its folder or go round in circles.

use super::git_index::GitIndex;
use super::ignore::Ignore;
use super::repository_root;
use crate::sys::folder::list;
use std::ffi::OsString;
use std::fs::FileType;
use std::io;
use std::path::{Path, PathBuf};

pub struct Entry {
    pub path: PathBuf,
    pub kind: FileType,
}

pub struct Walk {
    ignore: Ignore,
    open: Vec<Folder>,
    max_depth: usize,
    /// Each checkout's index is read when its rules first hide something, if tracked files count.
    indexes: Option<Vec<(PathBuf, Option<GitIndex>)>>,
}

struct Folder {
    path: PathBuf,
    entries: std::vec::IntoIter<(OsString, FileType)>,
    entered: usize,
}

impl Walk {
    pub fn new(folder: &Path, project: &Path) -> io::Result<Self> {
        let ignore = Ignore::above(folder, project);
        let mut walk = Self { ignore, open: Vec::new(), max_depth: usize::MAX, indexes: None };
        walk.enter(folder, false)?;
        Ok(walk)
    }

    /// Limits the walk to `max_depth`, where depth 1 is the folder's own entries.
    pub fn down_to(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// Adds the files that git tracks although a rule matches them.
    pub fn with_tracked(self) -> Self {
        Self { indexes: Some(Vec::new()), ..self }
    }

    fn is_tracked(&mut self, path: &Path, is_folder: bool) -> Option<bool> {
        let indexes = self.indexes.as_mut()?;
        let root = repository_root(path.parent()?)?;
        if indexes.iter().all(|(known, _)| known != root) {
            let start = &self.open.first()?.path;
            let index = GitIndex::above(if start.starts_with(root) { start } else { root });
            indexes.push((root.into(), index));
        }
        Some(indexes.iter().find(|(known, _)| known == root)?.1.as_ref()?.has(path, is_folder))
    }

    /// In a folder that the rules hide, only the tracked files count.
    fn enter(&mut self, path: &Path, is_hidden: bool) -> io::Result<()> {
        let entries = list(path)?.into_iter();
        let entered =
            if is_hidden { self.ignore.enter_with(path, b"*") } else { self.ignore.enter(path) };
        self.open.push(Folder { path: path.into(), entries, entered });
        Ok(())
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            let folder = self.open.last_mut()?;
            let Some((name, kind)) = folder.entries.next() else {
                self.ignore.leave(folder.entered);
                self.open.pop();
                continue;
            };
            let path = folder.path.join(name);
            let is_hidden = self.ignore.hides(&path, kind.is_dir());
            if is_hidden && self.is_tracked(&path, kind.is_dir()) != Some(true) {
                continue;
            }
            if kind.is_dir() && self.open.len() < self.max_depth {
                // A folder that cannot be read is listed as if empty.
                let _ = self.enter(&path, is_hidden);
            }
            return Some(Entry { path, kind });
        }
    }
}
