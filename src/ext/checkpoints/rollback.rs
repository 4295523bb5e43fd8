//! Finds all that a turn changed, and rolls it back: at once if an atomic turn fails, or later.

#![allow(
    clippy::disallowed_methods,
    reason = "checkpoints and patches are in Treadle's own folders"
)]

use super::Checkpoint;
use super::patch::write_patch;
use crate::base::text::{clip, count};
use crate::gate::effect::Restore;
use crate::gate::effect::restore::restore;
use crate::gate::{Effect, Gate, Origin, Rollback};
use crate::journal::Journal;
use crate::journal::path_change::{PathChange, is_same};
use crate::journal::record::Record;
use crate::journal::store::{Store, new_id};
use crate::message::FileChange;
use crate::sys::io::{create_private_dir, private_file};
use crate::workspace::path_state::{content, path_of, state_at};
use std::fs;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};

/// With more changed files than this, keeping the whole checkpoint is quicker than a blob for each.
const MAX_SNAPSHOTS: usize = 200;

/// Holds the changes of one turn, and knows where the old bytes are.
pub struct TurnChanges {
    /// The id of the session that made the changes.
    session: String,
    store: Option<Store>,
    /// The journal line on which the changes begin, which also names them.
    pub since: u64,
    pub checkpoint: Option<Checkpoint>,
    pub paths: Vec<PathChange>,
}

impl TurnChanges {
    pub fn new(journal: &Journal, since: u64, checkpoint: Option<Checkpoint>) -> Self {
        let session = journal.writer.id.clone();
        Self { session, store: journal.writer.store.clone(), since, checkpoint, paths: Vec::new() }
    }

    /// Compares the project with the checkpoint. `by_tools` adds what the checkpoint left alone.
    pub fn survey(&mut self, project: &Path, by_tools: &[FileChange], unlocks: bool) {
        self.paths = self.checkpoint.as_ref().map(|it| it.changes(unlocks)).unwrap_or_default();
        for change in by_tools {
            let path = Path::new(&change.path);
            let checkpoint = self.checkpoint.as_ref();
            // An ephemeral session keeps no copy of what the checkpoint left alone.
            let is_unseen = change.before.is_none()
                || (self.store.is_some() && checkpoint.is_none_or(|it| it.leaves_alone(path)));
            let change = PathChange { after: state_at(&project.join(path)), ..change.into() };
            let is_new = self.paths.iter().all(|it| it.path != change.path);
            if is_unseen && is_new && !is_same(&change.before, &change.after) {
                self.paths.push(change);
            }
        }
    }

    fn old_content(&self, change: &PathChange) -> io::Result<Box<dyn Read>> {
        let copied =
            self.checkpoint.as_ref().and_then(|it| it.content(&path_of(&change.path)).ok());
        let stored = || {
            let file = self.store.as_ref()?.blobs().open(&change.before.as_ref()?.sha256).ok()?;
            Some(Box::new(file) as Box<dyn Read>)
        };
        copied.or_else(stored).ok_or_else(|| {
            io::Error::other(format!(
                "this session has no copy of the old {}; if it is a fork, undo its original",
                change.path
            ))
        })
    }

    fn strays(&self) -> Vec<[PathBuf; 2]> {
        self.checkpoint.as_ref().map(Checkpoint::strays).unwrap_or_default()
    }

    /// Keeps the changes as a patch, in the temporary folder if the state folder has no room.
    pub fn keep_attempt(&self, project: &Path) -> Result<PathBuf, String> {
        let name = format!("{}.patch", &new_id()[..8]);
        self.write_attempt(project, own_file(self.store.as_ref(), &self.session, "attempts", &name))
            .or_else(|cause| {
                self.write_attempt(project, temporary(&self.session, "attempts").join(name))
                    .or(Err(cause))
            })
    }

    fn write_attempt(&self, project: &Path, path: PathBuf) -> Result<PathBuf, String> {
        let keep = |file: &Path| {
            let copy = path.with_extension(&new_id()[..8]);
            io::copy(&mut content(file)?, &mut private_file().create_new(true).open(&copy)?)
                .inspect_err(|_| drop(fs::remove_file(&copy)))?;
            Ok(format!("kept as {}", copy.display()))
        };
        let write = || {
            create_private_dir(path.parent().unwrap_or(&path))?;
            let mut out = BufWriter::new(private_file().create_new(true).open(&path)?);
            write_patch(project, &self.paths, &|it| self.old_content(it), &keep, &mut out)?;
            out.get_ref().sync_data()
        };
        write().map_err(|error| {
            remove(&path);
            format!("cannot keep what is taken back in {}: {error}", path.display())
        })?;
        Ok(path)
    }

    /// Restores the paths. The checkpoint stays until all are back, so a second try is possible.
    pub fn roll_back(
        &self,
        gate: &Gate,
        journal: &Journal,
        project: &Path,
        by: Rollback,
        patch: Option<&Path>,
    ) -> Result<String, String> {
        let effect =
            Restore { project: project.into(), changes: self.paths.clone(), strays: self.strays() };
        let permit = gate.authorize(Origin::Rollback(by), Effect::Restore(effect))?;
        let failures = restore(permit, &|change| self.old_content(change));
        if !failures.is_empty() {
            let advice = self
                .store
                .as_ref()
                .map(|_| format!("; mend that, and run `treadle undo {}`", self.session));
            let kept = patch.map(|it| format!("; the attempt is in {}", it.display()));
            return Err(format!(
                "cannot put back {}{}{}",
                clip(&failures.join(", "), 2000),
                kept.unwrap_or_default(),
                advice.unwrap_or_default()
            ));
        }
        let shown = patch.map(|it| it.to_string_lossy().into_owned());
        let attempt = shown.as_ref().map(|it| format!("; what was taken back is in {it}"));
        let recorded = journal.writer.record_durably(&Record::Undone {
            since: self.since,
            by: by.name().into(),
            patch: shown,
        });
        self.discard();
        let files = count(self.paths.iter().filter_map(PathChange::of_file).count(), "file");
        let unrecorded = recorded.err().map(|cause| format!("; but {cause}"));
        Ok(format!(
            "put back {files}{}{}",
            attempt.unwrap_or_default(),
            unrecorded.unwrap_or_default()
        ))
    }

    pub fn discard(&self) {
        if let Some(checkpoint) = &self.checkpoint {
            remove(&checkpoint.path);
        }
    }

    /// Stores the old bytes as blobs, and says whether all of them are there.
    pub fn keep_snapshots(&self) -> bool {
        let old =
            self.paths.iter().filter_map(|change| Some((change, &change.before.as_ref()?.sha256)));
        let mut old = old.filter(|(_, hash)| !hash.is_empty());
        old.clone().count() <= MAX_SNAPSHOTS
            && self.store.as_ref().is_none_or(|store| {
                old.all(|(change, hash)| {
                    self.old_content(change)
                        .and_then(|mut bytes| store.blobs().put_from(hash, &mut bytes))
                        .is_ok()
                })
            })
    }

    /// Drops the checkpoint of a turn whose changes are kept, unless nothing else can undo them.
    pub fn release(&self) {
        let is_saved = |it: &PathChange| match self.store.as_ref().zip(it.before.as_ref()) {
            Some((store, old)) => old.sha256.is_empty() || store.blobs().open(&old.sha256).is_ok(),
            None => true,
        };
        if self.store.is_none() || (self.paths.iter().all(is_saved) && self.strays().is_empty()) {
            self.discard();
        }
    }
}

/// Removes a file, with its folder if that is then empty.
fn remove(file: &Path) {
    let _ = fs::remove_file(file).and_then(|()| fs::remove_dir(file.parent().unwrap_or(file)));
}

fn temporary(session: &str, kind: &str) -> PathBuf {
    std::env::temp_dir().join(format!("treadle-{session}-{kind}"))
}

/// Returns the path of a file that a session keeps beside its journal.
pub fn own_file(store: Option<&Store>, session: &str, kind: &str, name: &str) -> PathBuf {
    store
        .map_or_else(|| temporary(session, kind), |store| store.folder_of(kind, session))
        .join(name)
}
