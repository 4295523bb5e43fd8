//! Compares a folder with its checkpoint, in one walk beside the checkpoint's list.

use super::checkpoint::Checkpoint;
use super::entry::Entry;
use super::walk::{Seen, Walk};
use crate::base::text::count;
use crate::journal::views::path_change::{Leftover, PathChange, PathState, is_same};
use crate::policy::rules::Rules;
use crate::workspace::ignore::Ignore;
use crate::workspace::path_state::{describe, held, path_of, version};
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub const BATCH_CHANGES: usize = 1000;
/// In one ignored folder, the differences after this many are only counted.
const NAMED_IN_A_FOLDER: usize = 10;
pub const NEW: &str = "new, and ignored by git";
const CHANGED: &str = "changed, and the checkpoint has no copy";
const REMOVED: &str = "removed, and the checkpoint has no copy";

#[derive(Clone)]
pub struct Change {
    pub record: PathChange,
    /// The checkpoint has the old content at this entry.
    pub entry: Option<Entry>,
}

impl Change {
    pub fn path(&self, root: &Path) -> PathBuf {
        root.iter().chain(&path_of(&self.record.path)).collect()
    }
}

#[derive(Default)]
pub struct Options {
    /// What has been made unreadable is opened, since it could be neither seen nor kept.
    pub unlocks: bool,
    /// The paths that were not copied are compared too.
    pub with_uncopied: bool,
    /// The checkpoint was taken with these, if with any.
    pub protected: Option<Arc<Rules>>,
}

pub type Sink<'a> = &'a mut dyn FnMut(Vec<Change>) -> io::Result<()>;

#[derive(Default)]
pub struct Found {
    /// These are the changes after the last full batch.
    pub rest: Vec<Change>,
    /// These differences cannot be put back.
    pub uncopied: Vec<Leftover>,
}

struct Survey<'a> {
    options: &'a Options,
    sink: Sink<'a>,
    found: Found,
    /// The walk is in this path, which was not copied, and has seen this many differences there.
    group: (Option<PathBuf>, usize),
    /// The walk is in this repository, which is new, so that nothing in it is worth sparing.
    clone: Option<PathBuf>,
}

/// Gives the changes to `sink` in the order of their paths, a full batch at a time. The ignore
/// rules are the checkpoint's, or else a new rule would hide a new file.
pub fn survey(checkpoint: &Checkpoint, options: &Options, sink: Sink) -> io::Result<Found> {
    let Checkpoint { root, scope, .. } = checkpoint;
    let mut ignore_files = BTreeMap::new();
    let mut listing = checkpoint.listing()?;
    while let Some(entry) = listing.next()? {
        if entry.path.ends_with(".gitignore") {
            ignore_files.insert(root.join(&entry.path), entry);
        }
    }
    let rules = &|ignore: &mut Ignore, folder: &Path| {
        let mut text = Vec::new();
        match ignore_files.get(&folder.join(".gitignore")) {
            Some(Entry { state: None, .. }) => return ignore.enter(folder),
            Some(entry) => drop(checkpoint.content(entry).read_to_end(&mut text)),
            None => {}
        }
        ignore.enter_with(folder, &text)
    };
    let found = Found::default();
    let mut survey = Survey { options, sink, found, group: (None, 0), clone: None };
    let mut listing = checkpoint.listing()?;
    Walk { root, scope: *scope, rules, protected: options.protected.clone() }.run(&mut |seen| {
        while let Some(gone) = listing.next_if(&|next| next < seen.path)? {
            survey.take_gone(gone)?;
        }
        survey.take_present(&seen, listing.next_if(&|next| next == seen.path)?)
    })?;
    while let Some(gone) = listing.next()? {
        survey.take_gone(gone)?;
    }
    survey.end_group();
    Ok(survey.found)
}

/// Collects the changes that `is_wanted` accepts.
pub fn all_changes(
    checkpoint: &Checkpoint,
    options: &Options,
    is_wanted: &mut dyn FnMut(&Change) -> bool,
) -> io::Result<Vec<Change>> {
    let mut all = Vec::new();
    let mut add = |batch: Vec<Change>| {
        all.extend(batch.into_iter().filter(|it| is_wanted(it)));
        Ok(())
    };
    survey(checkpoint, options, &mut add).and_then(|found| add(found.rest))?;
    Ok(all)
}

impl Survey<'_> {
    fn take_gone(&mut self, entry: Entry) -> io::Result<()> {
        if entry.state.is_some() {
            return self.push(&entry.path.clone(), Some(entry), None);
        }
        if self.options.with_uncopied && entry.stamp != 0 {
            self.note_uncopied(&entry.path, Some(REMOVED));
        }
        Ok(())
    }

    /// Returns whether to go into the path.
    fn take_present(&mut self, seen: &Seen, known: Option<Entry>) -> io::Result<bool> {
        let Seen { full, path, file, is_ignored } = *seen;
        let is_git = path.ends_with(".git");
        match &known {
            Some(entry @ Entry { state: None, .. }) => {
                let is_compared = self.options.with_uncopied && entry.inode != 0;
                if is_compared {
                    self.note_uncopied(path, (!entry.is_unchanged(full, file)).then_some(CHANGED));
                }
                return Ok(is_compared && !is_git);
            }
            Some(entry) if entry.stamp == version(file) => return Ok(true),
            Some(_) => {}
            None => {
                let is_below =
                    |top: &Option<PathBuf>| top.as_ref().is_some_and(|top| path.starts_with(top));
                if is_below(&self.group.0) || (is_ignored && !is_git && !is_below(&self.clone)) {
                    if self.options.with_uncopied {
                        self.note_uncopied(path, Some(NEW));
                    }
                    return Ok(false);
                }
                if !is_below(&self.clone) && file.is_dir() && full.join(".git").exists() {
                    self.clone = Some(path.into());
                }
            }
        }
        let before = known.as_ref().and_then(|entry| entry.state.clone());
        if self.options.unlocks && before.as_ref().is_none_or(|old| old.mode != file.mode()) {
            unlock(seen);
        }
        let unreadable = PathState { mode: file.mode(), ..PathState::default() };
        let after =
            Some(describe(full, file, &mut io::sink()).map_or(unreadable, |(state, _)| state));
        let has_other_form = known.as_ref().is_some_and(|entry| entry.has_other_form(file));
        if has_other_form || !is_same(&before, &after) {
            self.push(path, known, after)?;
        }
        // A new repository's own folder counts as one change.
        Ok(!is_git)
    }

    fn push(
        &mut self,
        path: &Path,
        entry: Option<Entry>,
        after: Option<PathState>,
    ) -> io::Result<()> {
        if self.found.rest.len() == BATCH_CHANGES {
            (self.sink)(std::mem::take(&mut self.found.rest))?;
        }
        let before = entry.as_ref().and_then(|entry| entry.state.clone());
        let record = PathChange { path: held(path), before, after };
        self.found.rest.push(Change { record, entry });
        Ok(())
    }

    fn note_uncopied(&mut self, path: &Path, difference: Option<&str>) {
        if !self.group.0.as_ref().is_some_and(|top| path.starts_with(top)) {
            self.end_group();
            self.group = (Some(path.into()), 0);
        }
        let Some(reason) = difference else { return };
        self.group.1 += 1;
        if self.group.1 <= NAMED_IN_A_FOLDER {
            self.found.uncopied.push(Leftover { path: held(path), reason: reason.into() });
        }
    }

    fn end_group(&mut self) {
        if let (Some(top), seen) = &self.group
            && *seen > NAMED_IN_A_FOLDER
        {
            let more = count(seen - NAMED_IN_A_FOLDER, "more difference");
            let reason = format!("ignored by git, with {more}");
            self.found.uncopied.push(Leftover { path: held(top), reason });
        }
    }
}

#[allow(clippy::disallowed_methods, reason = "an atomic rollback must read what it takes back")]
fn unlock(Seen { full, file, .. }: &Seen) {
    let needed = if file.is_dir() { 0o500 } else { 0o400 };
    if file.mode() & needed != needed && !file.is_symlink() {
        let _ = fs::set_permissions(full, Permissions::from_mode((file.mode() | needed) & 0o7777));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is a unit test, since the binary would have to wait until the files are old enough to
    /// trust.
    #[test]
    fn files_with_one_time_have_different_stamps() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str| {
            fs::write(folder.path().join(name), name).unwrap();
            folder.path().join(name).metadata().unwrap()
        };
        for _ in 0..100 {
            assert_ne!(version(&write("a")), version(&write("b")));
        }
    }
}
