//! A walk over the project in the order of its paths, which says of each whether git ignores it.

use crate::sys::folder::list;
use crate::workspace::git_index::GitIndex;
use crate::workspace::ignore::Ignore;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub struct Seen<'a> {
    pub full: &'a Path,
    /// From the project, whose own is empty.
    pub path: &'a Path,
    pub file: &'a Metadata,
    pub is_ignored: bool,
}

/// Enters a folder's ignore rules, as [`Ignore::enter`] does.
type Rules<'a> = &'a dyn Fn(&mut Ignore, &Path) -> usize;
/// Says whether to go into a folder.
type Visit<'a> = &'a mut dyn FnMut(Seen) -> bool;

struct Tour<'a> {
    /// How much of a path is the project, with its slash.
    base: usize,
    ignore: Ignore,
    /// Of the checkouts that hold the current folder.
    indexes: Vec<GitIndex>,
    rules: Rules<'a>,
    visit: Visit<'a>,
}

pub fn tour(project: &Path, rules: Rules, visit: Visit) {
    let Ok(file) = &fs::metadata(project) else { return };
    if visit(Seen { full: project, path: "".as_ref(), file, is_ignored: false }) {
        let (base, ignore) = (project.join("").as_os_str().len(), Ignore::above(project, project));
        Tour { base, ignore, indexes: Vec::new(), rules, visit }.enter(project, true, false);
    }
}

impl Tour<'_> {
    /// A folder that is ignored but for the tracked files in it has `only_tracked`.
    fn enter(&mut self, folder: &Path, is_top: bool, only_tracked: bool) {
        let (entries, checkouts) = (list(folder).unwrap_or_default(), self.indexes.len());
        if is_top || entries.iter().any(|(name, _)| name == ".git") {
            self.indexes.extend(GitIndex::above(folder));
        }
        let entered = match only_tracked {
            true => self.ignore.enter_with(folder, b"*"),
            false => (self.rules)(&mut self.ignore, folder),
        };
        for (name, _) in entries {
            let full = &folder.join(name);
            let Ok(file) = &fs::symlink_metadata(full) else { continue };
            let is_hidden = self.ignore.hides(full, file.is_dir());
            let is_tracked = is_hidden && self.indexes.iter().any(|it| it.has(full, file.is_dir()));
            let path = OsStr::from_bytes(&full.as_os_str().as_bytes()[self.base..]).as_ref();
            let seen = Seen { full, path, file, is_ignored: is_hidden && !is_tracked };
            if (self.visit)(seen) && file.is_dir() {
                self.enter(full, false, is_tracked);
            }
        }
        self.ignore.leave(entered);
        self.indexes.truncate(checkouts);
    }
}
