//! Lists the turns that changed files and have not been undone, by a pure fold of the records.

use crate::journal::path_change::PathChange;
use crate::journal::record::{Record, Seal};
use crate::message::{FileChange, net_changes};

#[derive(Default)]
pub struct Run {
    /// The run is named by its first journal line that has to do with files.
    pub since: u64,
    pub project: String,
    pub checkpoint: Option<(String, Seal)>,
    /// A survey at the run's end found these changes. A turn that was killed has none.
    pub changes: Option<Vec<PathChange>>,
    /// The file tools set out to make these changes, in order.
    pub intents: Vec<FileChange>,
}

#[derive(Default)]
pub struct Runs {
    pub in_effect: Vec<Run>,
    project: String,
    is_open: bool,
}

impl Run {
    pub fn files(&self) -> Vec<FileChange> {
        let Some(changes) = &self.changes else {
            let mut files = Vec::new();
            net_changes(&mut files, &self.intents);
            return files;
        };
        changes.iter().filter_map(PathChange::of_file).collect()
    }
}

impl Runs {
    pub fn take(&mut self, seq: u64, record: Record) {
        match record {
            Record::Session { project, .. } => self.project = project,
            Record::Settings(setup) => self.project = setup.project,
            Record::Checkpoint { name, project, seal, .. } => {
                self.project = project;
                self.is_open = false;
                self.current(seq).checkpoint = Some((name, seal));
            }
            Record::Intent { files, .. } | Record::Touched { files, .. } if !files.is_empty() => {
                self.current(seq).intents.extend(files)
            }
            Record::Changes { files, .. } if files.is_empty() => {
                self.in_effect.pop();
                self.is_open = false;
            }
            Record::Changes { files, .. } => self.current(seq).changes = Some(files),
            Record::End { .. } | Record::Checkout { .. } => self.is_open = false,
            Record::Undone { since, .. } => {
                self.in_effect.retain(|run| run.since != since);
                self.is_open = false;
            }
            _ => {}
        }
    }

    fn current(&mut self, since: u64) -> &mut Run {
        if !self.is_open {
            self.is_open = true;
            self.in_effect.push(Run { since, project: self.project.clone(), ..Run::default() });
        }
        let last = self.in_effect.len() - 1;
        &mut self.in_effect[last]
    }
}
