//! Takes back the changes below one folder, as far as that loses nothing.

use super::copy::survey::{BATCH_CHANGES, Change};
use super::patch::Source;
use super::put_back::Restorer;
use super::rollback::Rollback;
use crate::gate::effect::restore::{Step, apply};
use crate::gate::{self, Permit};
use crate::journal::views::path_change::PathState;
use crate::sys::birth;
use crate::workspace::encoding::visible;
use crate::workspace::path_state::{has_content, modified_at};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const UNLINKED: &str = "it is back, but no longer a hard link to its ignored or outside names";
const NO_ROOM: &str = "it may hold the only copy of an older file, and there is no room to keep it";

type FileTime = fn(&Path, &Metadata) -> Option<i64>;

/// A pass rolls back the paths below one root. It gets them in batches, in the order of paths.
pub struct Pass<'a, 'b> {
    rollback: &'a mut Rollback<'b>,
    restorer: Restorer<'a>,
    /// These are the inodes of all that the checkpoint has copied, in order.
    copied: Option<Vec<u64>>,
    /// Folders are finished last, from the inside out, and so is whatever has failed once.
    postponed: Vec<Change>,
    /// These read-only folders are open for the while, and had this mode.
    unlocked: Vec<(PathBuf, u32)>,
}

impl<'a, 'b> Pass<'a, 'b> {
    pub fn new(rollback: &'a mut Rollback<'b>, source: Source<'a>) -> Self {
        let restorer = Restorer::new(source);
        Self { rollback, restorer, copied: None, postponed: Vec::new(), unlocked: Vec::new() }
    }

    pub fn restore(&mut self, batch: Vec<Change>) -> io::Result<()> {
        let batch = self.keep_attempt(batch)?;
        if batch.is_empty() {
            return Ok(());
        }
        let root = self.restorer.source.root;
        // A folder that is there, and can be worked in, is left for the end.
        let is_now = |it: &&Change| {
            it.record.after.as_ref().is_none_or(|now| !now.is_folder() || is_locked(now.mode))
        };
        let paths = batch.iter().filter(is_now).map(|it| it.path(root)).collect();
        let permit = self.rollback.authorize(paths)?;
        // Removals come first, which makes room on a full disk.
        let mut cleared = Vec::new();
        for change in batch {
            match self.clear(&permit, &change) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    self.fail(&change.path(root), &error)
                }
                _ => cleared.push(change),
            }
        }
        for change in cleared {
            let [was_folder, is_folder] = [&change.record.before, &change.record.after]
                .map(|it| it.as_ref().is_some_and(PathState::is_folder));
            if is_folder || self.put_back(&permit, &change).is_err() || was_folder {
                self.postponed.push(change);
            } else {
                self.count(&change);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let root = self.restorer.source.root;
        let postponed = std::mem::take(&mut self.postponed);
        for batch in postponed.rchunks(BATCH_CHANGES) {
            let permit = self.rollback.authorize(batch.iter().map(|it| it.path(root)).collect())?;
            for change in batch.iter().rev() {
                match self.finish_postponed(&permit, change) {
                    Ok(()) => self.count(change),
                    Err(error) => self.fail(&change.path(root), &error),
                }
            }
        }
        if !self.unlocked.is_empty() {
            let permit =
                self.rollback.authorize(self.unlocked.iter().map(|it| it.0.clone()).collect())?;
            for (folder, mode) in std::mem::take(&mut self.unlocked).iter().rev() {
                if let Err(error) = apply(&permit, folder, Step::SetMode(*mode)) {
                    self.fail(folder, &error);
                }
            }
        }
        for (path, error) in std::mem::take(&mut self.restorer.imperfect) {
            self.leave(&path, &format!("its owner or attributes cannot be set: {error}"));
        }
        for (path, links) in std::mem::take(&mut self.restorer.remade) {
            if path.symlink_metadata().is_ok_and(|file| file.nlink() < links) {
                self.leave(&path, UNLINKED);
            }
        }
        Ok(())
    }

    /// Adds to the patch, and returns the changes that may then be taken back.
    fn keep_attempt(&mut self, batch: Vec<Change>) -> io::Result<Vec<Change>> {
        let source = self.restorer.source;
        let mut allowed = Vec::new();
        for change in batch {
            match self.reason_to_leave(&change)? {
                Some(reason) => self.leave(&change.path(source.root), &reason),
                None => allowed.push(change),
            }
        }
        let Err(cause) = self.rollback.attempt.add(source, &allowed) else { return Ok(allowed) };
        if self.rollback.by != gate::Rollback::Atomic {
            return Err(io::Error::other(cause));
        }
        if !self.rollback.report.notes.contains(&cause) {
            self.rollback.report.notes.push(cause);
        }
        let mut safe = Vec::new();
        for change in allowed {
            let path = change.path(source.root);
            let is_precious = self.rollback.has_lost
                || path.ends_with(".git")
                || self.is_foreign(&path, |_, file| Some(modified_at(file)))?;
            if change.record.after.is_some() && is_precious {
                self.fail(&path, &NO_ROOM);
            } else {
                safe.push(change);
            }
        }
        Ok(safe)
    }

    fn reason_to_leave(&mut self, change: &Change) -> io::Result<Option<String>> {
        let source = self.restorer.source;
        let path = change.path(source.root);
        let Some(now) = &change.record.after else { return Ok(None) };
        if self.rollback.open_files.is_written(&path) {
            let mut reason = "another program has it open for writing".to_owned();
            if change.record.before.as_ref().is_some_and(has_content) {
                let attempt = &self.rollback.attempt;
                match source.open(change).and_then(|mut old| attempt.keep_old(&path, &mut old)) {
                    Ok(copy) => reason += &format!("; its old content is in {}", copy.display()),
                    Err(_) => self.rollback.report.is_unfinished = true,
                }
            }
            Ok(Some(reason))
        } else if has_content(now) && now.sha256.is_empty() {
            self.rollback.report.is_unfinished = true;
            Ok(Some("it cannot be read, so no patch could keep it".into()))
        } else if !self.is_foreign(&path, |path, _| birth::at(path))? {
            Ok(None)
        } else if change.record.before.is_none() {
            Ok(Some("it is older than the run, and was moved here".into()))
        } else {
            if has_content(now)
                && let Ok(copy) = self.rollback.attempt.keep(&path)
            {
                let reason =
                    format!("an older file was moved over it, and is now {}", copy.display());
                self.leave(&path, &reason);
            }
            Ok(None)
        }
    }

    /// Says whether this is the only name of something older than the checkpoint, and not in it.
    /// A move to another file system keeps only the time of modification, but so does a copy.
    fn is_foreign(&mut self, path: &Path, time: FileTime) -> io::Result<bool> {
        let Some(checkpoint) = self.restorer.source.checkpoint else { return Ok(false) };
        let Ok(file) = path.symlink_metadata() else { return Ok(false) };
        let births = time(path, &file).zip(birth::of(&checkpoint.file));
        if births.is_none_or(|(own, began)| own >= began) || (!file.is_dir() && file.nlink() > 1) {
            return Ok(false);
        }
        if self.copied.is_none() {
            let mut copied = Vec::new();
            let mut listing = checkpoint.listing()?;
            while let Some(entry) = listing.next()? {
                if entry.state.is_some() {
                    copied.push(entry.inode);
                }
            }
            copied.sort_unstable();
            self.copied = Some(copied);
        }
        // A list of version 0.1.0 has no inodes.
        let copied = self.copied.as_deref().unwrap_or_default();
        Ok(copied.last() != Some(&0) && copied.binary_search(&file.ino()).is_err())
    }

    fn unlock_folder_of(&mut self, permit: &Permit, path: &Path) {
        if let Some(folder) = path.parent().filter(|it| it.starts_with(self.restorer.source.root))
            && let Ok(file) = folder.symlink_metadata()
            && file.is_dir()
            && is_locked(file.mode())
            && apply(permit, folder, Step::SetMode(file.mode() | 0o700)).is_ok()
        {
            self.unlocked.push((folder.into(), file.mode()));
        }
    }

    /// Opens the folders that the change needs, and removes a file that has no right to be there.
    fn clear(&mut self, permit: &Permit, change: &Change) -> io::Result<()> {
        let path = change.path(self.restorer.source.root);
        self.unlock_folder_of(permit, &path);
        let Some(now) = &change.record.after else { return Ok(()) };
        let has_old_kind = change.record.before.as_ref().is_some_and(|it| it.kind() == now.kind());
        if now.is_folder() && is_locked(now.mode) {
            apply(permit, &path, Step::SetMode(now.mode | 0o700))?;
        } else if !now.is_folder() && !has_old_kind {
            apply(permit, &path, Step::RemoveFile)?;
        }
        Ok(())
    }

    fn finish_postponed(&mut self, permit: &Permit, change: &Change) -> io::Result<()> {
        let path = &change.path(self.restorer.source.root);
        let old = change.record.before.as_ref();
        self.unlock_folder_of(permit, path);
        if let Some(old) = old.filter(|old| old.is_folder()) {
            apply(permit, path, Step::MakeFolder)?;
            return self.restorer.describe(permit, path, old);
        }
        if path.symlink_metadata().is_ok_and(|file| file.is_dir()) {
            let mut removal = Step::RemoveEmptyFolder;
            if path.ends_with(".git") {
                removal = Step::RemoveTree;
                let name = visible(&self.rollback.name(path));
                self.rollback.report.notes.push(format!("the new {name} is kept beside the patch"));
            }
            match apply(permit, path, removal) {
                Err(error) if error.kind() != ErrorKind::DirectoryNotEmpty => return Err(error),
                Err(_) if old.is_some() => self.rollback.set_aside(permit, path)?,
                // What is left in a new folder has been named.
                _ => {}
            }
        }
        self.put_back(permit, change)
    }

    fn put_back(&mut self, permit: &Permit, change: &Change) -> io::Result<()> {
        let is_open = self.rollback.open_files.is_open(&change.path(self.restorer.source.root));
        self.restorer.put_back(permit, change, is_open)
    }

    fn count(&mut self, change: &Change) {
        self.rollback.report.files += usize::from(change.record.of_file().is_some());
    }

    fn leave(&mut self, path: &Path, reason: &str) {
        self.rollback.report.leave(self.rollback.name(path), reason);
    }

    fn fail(&mut self, path: &Path, cause: &dyn ToString) {
        self.rollback.report.fail(self.rollback.name(path), cause);
    }
}

fn is_locked(mode: u32) -> bool {
    mode & 0o700 != 0o700
}
