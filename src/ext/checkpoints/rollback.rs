//! One rollback: what it has kept, what it has moved back, and what it has had to leave.

use super::attempt::Attempt;
use super::copy::Checkpoint;
use super::copy::moves::{self, Move};
use super::copy::survey::{BATCH_CHANGES, NEW};
use crate::base::text::{clip, count};
use crate::gate::effect::Restore;
use crate::gate::effect::restore::{Step, apply};
use crate::gate::{Effect, Gate, Origin, Permit, Rollback as By};
use crate::journal::record::Record;
use crate::journal::views::path_change::Leftover;
use crate::sys::io::sync_filesystem;
use crate::workspace::encoding::visible;
use crate::workspace::open_files::OpenFiles;
use crate::workspace::path_state::{held, path_of};
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file that was moved within a moved folder is found in a later round.
const MOVE_ROUNDS: usize = 8;

pub struct Rollback<'a> {
    pub gate: &'a Arc<Gate>,
    pub by: By,
    pub project: &'a Path,
    pub attempt: Attempt,
    pub open_files: LazyCell<OpenFiles>,
    /// Ignored files have been destroyed, so a new file may hold the only copy of one.
    pub has_lost: bool,
    pub report: Report,
}

#[derive(Default)]
pub struct Report {
    pub files: usize,
    /// These sentences say what else was put back or kept.
    pub notes: Vec<String>,
    pub left: Vec<Leftover>,
    /// Something failed that a second try may manage.
    pub is_unfinished: bool,
}

/// Lists paths for a message.
pub fn listed(paths: &[String]) -> String {
    clip(&visible(&paths.join(", ")), 2000).into()
}

impl Report {
    pub fn leave(&mut self, path: String, reason: &str) {
        self.left.push(Leftover { path, reason: reason.into() });
    }

    pub fn fail(&mut self, path: String, cause: &dyn ToString) {
        self.leave(path, &cause.to_string());
        self.is_unfinished = true;
    }

    /// Returns a line for each reason, with its paths.
    pub fn left_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut left: Vec<_> = self.left.iter().collect();
        left.sort_unstable_by_key(|it| (&it.reason, &it.path));
        for alike in left.chunk_by(|a, b| a.reason == b.reason) {
            let paths: Vec<_> = alike.iter().map(|it| visible(&it.path)).collect();
            lines.push(format!("not put back ({}): {}", alike[0].reason, paths.join(", ")));
        }
        lines
    }
}

impl<'a> Rollback<'a> {
    pub fn new(gate: &'a Arc<Gate>, by: By, project: &'a Path, attempt: Attempt) -> Self {
        let open_files = LazyCell::new(OpenFiles::of_other_processes as _);
        let report = Report::default();
        Self { gate, by, project, attempt, open_files, has_lost: false, report }
    }

    /// Syncs the project, and returns the record that the turn from line `since` was taken back.
    pub fn sync(&self, since: u64) -> Record {
        sync_filesystem(self.project);
        Record::Undone {
            since,
            by: self.by.name().into(),
            patch: self.attempt.patch().map(|it| it.to_string_lossy().into()),
            not_restored: self.report.left.clone(),
            unfinished: self.report.is_unfinished,
        }
    }

    /// Says what was done, in words that follow the rollback's name.
    pub fn summary(&self) -> String {
        let mut parts = vec![format!("put back {}", count(self.report.files, "file"))];
        parts.extend(
            self.attempt.patch().map(|it| format!("what was taken back is in {}", it.display())),
        );
        [parts, self.report.notes.clone()].concat().join("; ")
    }

    pub fn has_done_nothing(&self) -> bool {
        let Report { files, notes, left, .. } = &self.report;
        *files == 0 && notes.is_empty() && left.is_empty() && self.attempt.patch().is_none()
    }

    pub fn origin(&self) -> fn() -> Origin<'static> {
        match self.by {
            By::Atomic => || Origin::Rollback(By::Atomic),
            _ => || Origin::Rollback(By::Undo),
        }
    }

    pub fn name(&self, path: &Path) -> String {
        held(path.strip_prefix(self.project).unwrap_or(path))
    }

    pub fn authorize(&self, paths: BTreeSet<PathBuf>) -> io::Result<Permit> {
        let effect = Effect::Restore(Restore { project: self.project.into(), paths });
        let permit = self.gate.authorize(Origin::Rollback(self.by), effect);
        permit.map_err(|it| io::Error::other(String::from(it)))
    }

    /// Names the differences in what was not copied, unless they have been taken back since.
    pub fn name_uncopied(&mut self, uncopied: Vec<Leftover>) {
        let exists =
            |it: &Leftover| self.project.join(path_of(&it.path)).symlink_metadata().is_ok();
        self.report.left.extend(uncopied.into_iter().filter(|it| it.reason != NEW || exists(it)));
    }

    /// Moves back what the checkpoint has no copy of. What stays astray is named by the next steps.
    pub fn move_back(
        &mut self,
        checkpoint: &Checkpoint,
        is_wanted: &dyn Fn(&Path) -> bool,
    ) -> io::Result<()> {
        for _ in 0..MOVE_ROUNDS {
            let mut moves = moves::find(checkpoint)?;
            moves.found.retain(|it| is_wanted(&it.now));
            let astray: BTreeSet<_> = moves.found.iter().map(|it| &it.now).collect();
            let done_before = self.report.files;
            self.has_lost = moves.has_lost;
            for batch in moves.found.chunks(BATCH_CHANGES) {
                let paths = batch.iter().flat_map(|it| [it.now.clone(), it.home.clone()]);
                let permit = self.authorize(paths.collect())?;
                // A home that holds another stray is free in the next round.
                let is_free = |it: &&Move| {
                    let next = astray.range::<&PathBuf, _>(&it.home..).next();
                    !next.is_some_and(|next| next.starts_with(&it.home))
                };
                for stray in batch.iter().filter(is_free) {
                    self.report.files += usize::from(self.move_home(&permit, stray).is_ok());
                }
            }
            if self.report.files == done_before {
                break;
            }
        }
        Ok(())
    }

    fn move_home(&mut self, permit: &Permit, stray: &Move) -> io::Result<()> {
        let Move { now, home, is_linked } = stray;
        now.symlink_metadata()?;
        if home.symlink_metadata().is_ok() {
            self.set_aside(permit, home)?;
        }
        apply(permit, home.parent().unwrap_or(home), Step::MakeFolder)?;
        apply(permit, home, if *is_linked { Step::HardLinkTo(now) } else { Step::MoveFrom(now) })
    }

    /// Removes what stands in another's place, once there is a copy of it.
    pub fn set_aside(&mut self, permit: &Permit, path: &Path) -> io::Result<()> {
        let copy = self.attempt.keep(path)?;
        let name = visible(&self.name(path));
        self.report.notes.push(format!("the new {name} is kept as {}", copy.display()));
        let is_folder = path.symlink_metadata()?.is_dir();
        apply(permit, path, if is_folder { Step::RemoveTree } else { Step::RemoveFile })
    }
}
