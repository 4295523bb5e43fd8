//! Lists the turns that changed files and have not been undone, by a pure fold of the records.

use crate::gate::Rollback;
use crate::journal::record::Record;
use crate::journal::views::path_change::{
    OtherChanges, PathChange, PlannedCommit, SavedRepository, Seal,
};
use crate::journal::views::tree::Line;
use crate::message::{FileChange, net_changes};
use std::ops::RangeInclusive;

#[derive(Default)]
pub struct Run {
    /// The run is named by its first journal line that has to do with files.
    pub since: u64,
    pub at: u64,
    pub project: String,
    pub checkpoint: Option<(String, Seal)>,
    pub repositories: Vec<SavedRepository>,
    /// A survey at the run's end is recorded on these lines. A turn that was killed has none.
    pub surveyed: Option<RangeInclusive<u64>>,
    pub other: OtherChanges,
    pub commit: Option<PlannedCommit>,
    /// A rollback has begun, and may have left a path half done.
    pub is_half_undone: bool,
    /// The file tools set out to make these changes, in order.
    pub intents: Vec<FileChange>,
    changes: Vec<FileChange>,
    has_changes: bool,
}

#[derive(Default)]
pub struct Runs {
    pub in_effect: Vec<Run>,
    /// Each run keeps what its survey found, which takes memory for every file.
    keeps_changes: bool,
    project: String,
    is_open: bool,
}

impl Run {
    pub fn files(&self) -> Vec<FileChange> {
        if self.surveyed.is_some() {
            return self.changes.clone();
        }
        let mut files = Vec::new();
        net_changes(&mut files, &self.intents);
        files
    }

    pub fn can_be_undone(&self) -> bool {
        self.checkpoint.is_some() || self.files().iter().any(|it| it.before != it.after)
    }
}

impl Runs {
    pub fn with_changes() -> Self {
        Self { keeps_changes: true, ..Self::default() }
    }

    pub fn take(&mut self, Line { seq, at, record, .. }: Line) {
        match record {
            Record::Session { project, .. } => self.project = project,
            Record::Settings(setup) => self.project = setup.project,
            Record::Checkpoint { name, project, seal, repositories, .. } => {
                self.project = project;
                self.is_open = false;
                let run = self.current(seq, at);
                run.checkpoint = Some((name, seal));
                run.repositories = repositories;
            }
            Record::Intent { files, .. } | Record::Touched { files, .. } if !files.is_empty() => {
                self.current(seq, at).intents.extend(files)
            }
            Record::Commit(commit) => self.current(seq, at).commit = Some(commit),
            Record::Changes { files, more, other, .. } => {
                let kept = if self.keeps_changes { &files[..] } else { &[] };
                let run = self.current(seq, at);
                run.changes.extend(kept.iter().filter_map(PathChange::of_file));
                run.has_changes |= !files.is_empty() || other.can_be_undone();
                run.other = other;
                if !more && run.has_changes {
                    run.surveyed = Some(run.since..=seq);
                } else if !more {
                    self.in_effect.pop();
                    self.is_open = false;
                }
            }
            Record::Effect { origin, .. }
                if [Rollback::Atomic, Rollback::Undo].iter().any(|it| it.name() == origin) =>
            {
                if let Some(run) = self.in_effect.iter_mut().rfind(|run| run.can_be_undone()) {
                    run.is_half_undone = true;
                }
            }
            Record::End { .. } | Record::Checkout { .. } => self.is_open = false,
            Record::Undone { since, unfinished: false, .. } => {
                self.in_effect.retain(|run| run.since != since);
                self.is_open = false;
            }
            _ => {}
        }
    }

    fn current(&mut self, since: u64, at: u64) -> &mut Run {
        if !self.is_open {
            self.is_open = true;
            self.in_effect.push(Run { since, at, project: self.project.clone(), ..Run::default() });
        }
        let last = self.in_effect.len() - 1;
        &mut self.in_effect[last]
    }
}
