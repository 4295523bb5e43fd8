//! Walks the files under a folder that git would not ignore, in name order. Links are listed and
//! never followed, so a walk cannot leave its folder or go round in circles.

use super::ignore::Ignore;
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
}

struct Folder {
    path: PathBuf,
    entries: std::vec::IntoIter<(OsString, FileType)>,
    entered: usize,
}

impl Walk {
    pub fn new(folder: &Path, project: &Path) -> io::Result<Self> {
        let ignore = Ignore::above(folder, project);
        let mut walk = Self { ignore, open: Vec::new(), max_depth: usize::MAX };
        walk.enter(folder)?;
        Ok(walk)
    }

    /// Limits the walk to `max_depth`, where depth 1 is the folder's own entries.
    pub fn down_to(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    fn enter(&mut self, path: &Path) -> io::Result<()> {
        let entries = list(path)?.into_iter();
        self.open.push(Folder { path: path.into(), entries, entered: self.ignore.enter(path) });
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
            if self.ignore.hides(&path, kind.is_dir()) {
                continue;
            }
            if kind.is_dir() && self.open.len() < self.max_depth {
                // A folder that cannot be read is listed as if empty.
                let _ = self.enter(&path);
            }
            return Some(Entry { path, kind });
        }
    }
}
