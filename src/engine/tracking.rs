//! Knowing all that a turn changed, and taking it back: at once if an atomic turn fails, or later.

use super::link::Link;
use super::turn::journal_failure;
use crate::api::{Ending, Fault, Kind, Summary};
use crate::base::lock;
use crate::base::text::{clip, count};
use crate::ext::checkpoints::patch::write_patch;
use crate::ext::checkpoints::restore::restore;
use crate::ext::checkpoints::{Checkpoint, content, path_of, state_at};
use crate::journal::path_change::{PathChange, is_same};
use crate::journal::record::Record;
use crate::journal::store::new_id;
use crate::journal::writer::JournalWriter;
use crate::message::FileChange;
use crate::policy::sandbox::private_paths;
use crate::sys::io::{create_private_dir, private_file};
use crate::workspace::encoding::visible;
use std::fs;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

/// With more changed files than this, keeping the whole checkpoint is quicker than a blob for each.
const MAX_SNAPSHOTS: usize = 200;

/// How many checkpoints are in use in this process, which must not exit in the middle of a rollback.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

pub fn is_under_way() -> bool {
    UNDER_WAY.load(Ordering::Relaxed) > 0
}

/// The changes of one turn, and where the old bytes are.
pub struct Changes<'a> {
    ledger: &'a JournalWriter,
    /// The line on which they begin, which names them.
    since: u64,
    pub checkpoint: Option<Checkpoint>,
    pub shifts: Vec<PathChange>,
}

impl Drop for Changes<'_> {
    fn drop(&mut self) {
        UNDER_WAY.fetch_sub(1, Ordering::Relaxed);
    }
}

impl<'a> Changes<'a> {
    pub fn new(ledger: &'a JournalWriter, since: u64) -> Self {
        UNDER_WAY.fetch_add(1, Ordering::Relaxed);
        Self { ledger, since, checkpoint: None, shifts: Vec::new() }
    }

    /// Takes a checkpoint, if the settings ask for one.
    pub(crate) fn begin(link: &'a Link) -> Result<Option<Self>, Ending> {
        let (settings, ledger) = (&link.config.settings, &*link.shared.journal);
        if !link.role.is_main()
            || !(settings.atomic || settings.track_changes || settings.check.is_some())
        {
            return Ok(None);
        }
        let name = new_id();
        let path = own_file(ledger, "checkpoints", &name);
        let cannot = |error| {
            let advice = "free some space there, or ignore large files in .gitignore";
            journal_failure(format!(
                "cannot copy the project to {}: {error}; {advice}",
                path.display()
            ))
        };
        let mut changes = Self::new(ledger, 0);
        let taken = Checkpoint::take(
            &settings.project,
            &private_paths(settings),
            path.clone(),
            &link.cancel,
        );
        if taken.is_err() && link.cancel.check().is_err() {
            // The turn still saves its message, and ends before its first step.
            return Ok(None);
        }
        let (checkpoint, seal) = taken.map_err(cannot)?;
        let project = settings.project.to_string_lossy().into();
        let record = Record::Checkpoint { name, project, seal, atomic: settings.atomic };
        let since = ledger.record(&record).inspect_err(|_| drop(fs::remove_file(&path)));
        (changes.since, changes.checkpoint) = (since.map_err(journal_failure)?, Some(checkpoint));
        *lock(&link.shared.witness) = Some(path);
        Ok(Some(changes))
    }

    /// Compares the project with the checkpoint. `by_tools` adds what the checkpoint left alone.
    pub fn survey(&mut self, project: &Path, by_tools: &[FileChange], unlocks: bool) {
        self.shifts = self.checkpoint.as_ref().map(|it| it.changes(unlocks)).unwrap_or_default();
        for change in by_tools {
            let (path, checkpoint) = (Path::new(&change.path), self.checkpoint.as_ref());
            // An ephemeral session keeps no copy of what the checkpoint left alone.
            let is_unseen = change.before.is_none()
                || (self.ledger.store.is_some()
                    && checkpoint.is_none_or(|it| it.leaves_alone(path)));
            let shift = PathChange { after: state_at(&project.join(path)), ..change.into() };
            let is_new = self.shifts.iter().all(|it| it.path != shift.path);
            if is_unseen && is_new && !is_same(&shift.before, &shift.after) {
                self.shifts.push(shift);
            }
        }
    }

    fn old_content(&self, shift: &PathChange) -> io::Result<Box<dyn Read>> {
        let copied = self.checkpoint.as_ref().and_then(|it| it.content(&path_of(&shift.path)).ok());
        let stored = || {
            let file =
                self.ledger.store.as_ref()?.blobs().open(&shift.before.as_ref()?.sha256).ok()?;
            Some(Box::new(file) as Box<dyn Read>)
        };
        copied.or_else(stored).ok_or_else(|| {
            io::Error::other(format!(
                "this session has no copy of the old {}; if it is a fork, undo its original",
                shift.path
            ))
        })
    }

    fn strays(&self) -> Vec<[PathBuf; 2]> {
        self.checkpoint.as_ref().map(Checkpoint::strays).unwrap_or_default()
    }

    /// In the temporary folder, if the state folder has no room.
    pub fn keep_attempt(&self, project: &Path) -> Result<PathBuf, String> {
        let name = format!("{}.patch", &new_id()[..8]);
        self.write_attempt(project, own_file(self.ledger, "attempts", &name)).or_else(|cause| {
            self.write_attempt(project, temporary(self.ledger, "attempts").join(name))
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
            write_patch(project, &self.shifts, &|it| self.old_content(it), &keep, &mut out)?;
            out.get_ref().sync_data()
        };
        write().map_err(|error| {
            remove(&path);
            format!("cannot keep what is taken back in {}: {error}", path.display())
        })?;
        Ok(path)
    }

    /// The checkpoint goes only once all is back, so that a second try is possible.
    pub fn roll_back(
        &self,
        project: &Path,
        by: &str,
        patch: Option<&Path>,
    ) -> Result<String, String> {
        let failures = restore(project, &self.shifts, &self.strays(), &|it| self.old_content(it));
        if !failures.is_empty() {
            let advice = self
                .ledger
                .store
                .as_ref()
                .map(|_| format!("; mend that, and run `treadle undo {}`", self.ledger.id));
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
        let recorded = self.ledger.record_durably(&Record::Undone {
            since: self.since,
            by: by.into(),
            patch: shown,
        });
        self.discard();
        let files = count(self.shifts.iter().filter_map(PathChange::of_file).count(), "file");
        let unrecorded = recorded.err().map(|cause| format!("; but {cause}"));
        Ok(format!(
            "put back {files}{}{}",
            attempt.unwrap_or_default(),
            unrecorded.unwrap_or_default()
        ))
    }

    fn discard(&self) {
        self.checkpoint.iter().for_each(|it| remove(&it.path));
    }

    /// Records what the turn has changed, and what is needed to undo it later.
    pub(crate) fn record(&mut self, link: &Link, summary: &mut Summary) -> Result<(), String> {
        let fails = is_to_be_undone(link, summary);
        if fails {
            link.shared.jobs.stop_all();
        }
        *lock(&link.shared.witness) = None;
        self.survey(&link.config.settings.project, &summary.changes, fails);
        summary.changes = self.shifts.iter().filter_map(PathChange::of_file).collect();
        summary.changes.iter_mut().for_each(|change| change.path = visible(&change.path));
        let old = self.shifts.iter().filter_map(|it| Some((it, &it.before.as_ref()?.sha256)));
        let mut old = old.filter(|(_, hash)| !hash.is_empty());
        let snapshots = !fails
            && old.clone().count() <= MAX_SNAPSHOTS
            && self.ledger.store.as_ref().is_none_or(|store| {
                old.all(|(it, hash)| {
                    self.old_content(it)
                        .and_then(|mut it| store.blobs().put_from(hash, &mut it))
                        .is_ok()
                })
            });
        self.ledger.record_durably(&Record::Changes { files: self.shifts.clone(), snapshots })?;
        Ok(())
    }

    /// The checkpoint's record is the intent to roll back, so even a full disk does not stop it.
    pub(crate) fn roll_back_if_failed(&self, link: &Link, summary: &mut Summary) -> bool {
        let project = &link.config.settings.project;
        if !is_to_be_undone(link, summary) {
            return false;
        } else if self.shifts.is_empty() {
            self.discard();
            return true;
        }
        link.shared.jobs.stop_all();
        let patch = self
            .keep_attempt(project)
            .inspect_err(|cause| link.emit(Kind::Notice(cause.clone())))
            .ok();
        match self.roll_back(project, "atomic", patch.as_deref()) {
            Ok(report) => {
                summary.attempt = patch;
                summary.changes.clear();
                link.emit(Kind::Notice(format!("the run failed, so --atomic {report}")));
            }
            Err(cause) => {
                let why = summary.ending.problem().unwrap_or_default();
                summary.ending =
                    Ending::Failed(Fault::Journal, format!("{why}; and --atomic {cause}"));
            }
        }
        true
    }

    /// Drops the checkpoint of a turn that stands, unless it is all that can undo the turn.
    pub(crate) fn release(&self) {
        let is_saved = |it: &PathChange| match self.ledger.store.as_ref().zip(it.before.as_ref()) {
            Some((store, old)) => old.sha256.is_empty() || store.blobs().open(&old.sha256).is_ok(),
            None => true,
        };
        if self.ledger.store.is_none()
            || (self.shifts.iter().all(is_saved) && self.strays().is_empty())
        {
            self.discard();
        }
    }
}

fn is_to_be_undone(link: &Link, summary: &Summary) -> bool {
    link.config.settings.atomic && summary.is_failure(link.config.settings.strict)
}

/// With its folder, if that is then empty.
fn remove(file: &Path) {
    let _ = fs::remove_file(file).and_then(|()| fs::remove_dir(file.parent().unwrap_or(file)));
}

fn temporary(ledger: &JournalWriter, kind: &str) -> PathBuf {
    std::env::temp_dir().join(format!("treadle-{}-{kind}", ledger.id))
}

pub fn own_file(ledger: &JournalWriter, kind: &str, name: &str) -> PathBuf {
    ledger
        .store
        .as_ref()
        .map_or_else(|| temporary(ledger, kind), |store| store.folder_of(kind, &ledger.id))
        .join(name)
}
