//! Ends a tracked turn. A good one is recorded, and delivered as a patch or a commit. A failed one
//! is rolled back if it is atomic.

use super::attempt::{Attempt, export, remove_own};
use super::copy::survey::{BATCH_CHANGES, Change, Options, Sink};
use super::copy::{Checkpoint, moves};
use super::git::commit::{Committer, Prepared};
use super::protect::is_protected;
use super::rollback::Rollback;
use super::tracked::Saved;
use crate::agent::context::TurnContext;
use crate::api::{Ending, Fault, Kind};
use crate::base::lock;
use crate::base::text::clip;
use crate::config::Sandbox;
use crate::gate::{self, Gate};
use crate::journal::blobs::Blobs;
use crate::journal::record::Record;
use crate::journal::views::path_change::{Leftover, OtherChanges};
use crate::message::FileChange;
use crate::workspace::encoding::visible;
use crate::workspace::open_files::OpenFiles;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// With more changed files than this, keeping the whole checkpoint is quicker than a blob for each.
const MAX_SNAPSHOTS: usize = 200;

pub struct Outcome {
    pub gate: Arc<Gate>,
    pub saved: Saved,
    /// The turn's checkpoint is on this line of the journal.
    since: u64,
    committer: Option<Committer>,
    prepared: Option<Prepared>,
    /// The file tools made these changes.
    by_tools: Vec<FileChange>,
    stage: Stage,
}

enum Stage {
    Running,
    /// The changes are recorded. To undo them takes the copies with these paths.
    Recorded(Vec<PathBuf>),
    RolledBack,
}

fn is_to_be_undone(turn: &TurnContext) -> bool {
    turn.settings().atomic && turn.summary.is_failure(turn.settings().strict)
}

/// Records a batch of changes. Only the turn's last has the `other` ones.
fn record(
    turn: &TurnContext,
    batch: &[Change],
    snapshots: bool,
    other: Option<OtherChanges>,
) -> Result<(), String> {
    let files = batch.iter().map(|it| it.record.clone()).collect();
    let more = other.is_none();
    let record = Record::Changes { files, snapshots, more, other: other.unwrap_or_default() };
    turn.session().shared.journal.record(&record).map(drop)
}

impl Outcome {
    pub fn new(gate: Arc<Gate>, saved: Saved, since: u64, committer: Option<Committer>) -> Self {
        Self {
            gate,
            saved,
            since,
            committer,
            prepared: None,
            by_tools: Vec::new(),
            stage: Stage::Running,
        }
    }

    pub fn before_end(&mut self, turn: &mut TurnContext) {
        *lock(&turn.session().shared.gate.checkpoint_path) = None;
        self.by_tools = turn.summary.changes.clone();
        if !is_to_be_undone(turn) {
            let kept = self.keep(turn);
            turn.summary.fail_unless(kept);
        }
        self.roll_back_if_failed(turn);
    }

    /// Checks again whether to roll back, since closing the journal or committing can fail too.
    pub fn after_end(&mut self, turn: &mut TurnContext) {
        let shared = &turn.session().shared;
        if let Some(prepared) = self.prepared.take()
            && let Some(head) = shared.journal.head()
            && !turn.summary.is_failure(turn.settings().strict)
        {
            let mut answer = turn.summary.answer.clone();
            self.gate.secrets.mask(&mut answer);
            match prepared.commit(&answer, &shared.id, &head.hash) {
                Ok(id) => {
                    turn.emit(Kind::Notice(format!("committed {id}")));
                    turn.summary.commit = Some(id);
                }
                Err(cause) => {
                    let text =
                        format!("--commit: nothing was committed, since git failed: {cause}");
                    let _ = shared.journal.record_durably(&Record::Note { text: text.clone() });
                    turn.summary.ending = Ending::Failed(Fault::Unmet, text);
                }
            }
        }
        self.roll_back_if_failed(turn);
        if let Stage::Recorded(needed) = &self.stage {
            for copy in self
                .saved
                .copies()
                .filter(|it| self.saved.blobs.is_none() || !needed.contains(&it.path))
            {
                remove_own(&copy.path);
            }
        }
    }

    fn survey(&self, unlocks: bool, sink: Sink) -> io::Result<(Vec<Change>, Vec<Leftover>)> {
        let rules = self.gate.rules();
        let is_protected = |path: &Path| is_protected(&rules, path);
        let options = Options { unlocks, with_uncopied: true, is_protected: Some(&is_protected) };
        self.saved.survey(&self.by_tools, &options, sink)
    }

    /// Records the changes of a turn that is not rolled back, and what is needed to undo it later.
    fn keep(&mut self, turn: &mut TurnContext) -> Result<(), String> {
        let mut all = Vec::new();
        let surveyed = self.survey(false, &mut |batch| {
            record(turn, &batch, false, None).map_err(io::Error::other)?;
            all.extend(batch);
            Ok(())
        });
        let (rest, uncopied) =
            surveyed.map_err(|error| format!("cannot find the run's changes: {error}"))?;
        let recorded = all.len();
        all.extend(rest);
        turn.summary.changes = all.iter().filter_map(|it| it.record.of_file()).collect();
        for change in &mut turn.summary.changes {
            change.path = visible(&change.path);
        }
        let snapshots = self.keep_snapshots(&all);
        let has_form = all.iter().flat_map(|it| &it.entry).any(|it| it.links > 1 || it.has_holes);
        if !turn.summary.is_failure(turn.settings().strict)
            && let Err(cause) = self.deliver(turn, &all)
        {
            turn.summary.ending = Ending::Failed(Fault::Unmet, cause);
        }
        let find_moves = |files| moves::find(files).is_ok_and(|moves| !moves.found.is_empty());
        let has_moves = !uncopied.is_empty() && self.saved.files.as_ref().is_some_and(find_moves);
        let mut repositories = self.saved.repository_changes(&self.gate);
        // Staging the commit has changed the first repository's index, so that one is listed.
        if let Some((prepared, changes)) = self.prepared.as_ref().zip(repositories.first_mut()) {
            changes.refs.retain(|[name, _]| *name != prepared.plan.branch);
            changes.refs.push([prepared.plan.branch.clone(), String::new()]);
        }
        let mut needed = self.saved.copies_for(&repositories, has_moves);
        if !snapshots || has_form || has_moves {
            needed.extend(self.saved.files.as_ref().map(|it| it.path.clone()));
        }
        self.stage = Stage::Recorded(needed);
        record(
            turn,
            &all[recorded..],
            snapshots,
            Some(OtherChanges { uncopied, has_moves, repositories }),
        )
    }

    /// Stores the old bytes as blobs, and says whether all of them are there.
    fn keep_snapshots(&self, changes: &[Change]) -> bool {
        let old = changes
            .iter()
            .filter_map(|change| Some((change, &change.record.before.as_ref()?.sha256)));
        let mut old = old.filter(|(_, hash)| !hash.is_empty());
        let store = |(change, hash): (&Change, &String)| {
            let is_dense = change.entry.as_ref().is_none_or(|it| !it.has_holes);
            let put =
                |blobs: &_| Blobs::put_from(blobs, hash, &mut self.saved.source().open(change)?);
            is_dense && self.saved.blobs.as_ref().is_none_or(|blobs| put(blobs).is_ok())
        };
        changes.len() < BATCH_CHANGES && old.clone().count() <= MAX_SNAPSHOTS && old.all(store)
    }

    /// Writes the patch, and prepares the commit.
    fn deliver(&mut self, turn: &mut TurnContext, changes: &[Change]) -> Result<(), String> {
        let settings = turn.settings();
        if settings.patch.is_none() && self.committer.is_none() {
            return Ok(());
        }
        let shared = &turn.session().shared;
        shared.jobs.stop_all();
        let tell = &|text| turn.emit(Kind::Notice(text));
        let open_files = OpenFiles::scan();
        let mut changes = changes.to_vec();
        for change in
            changes.extract_if(.., |it| open_files.is_written(&it.path(&self.saved.project)))
        {
            tell(format!(
                "{} is left out, since another program has it open for writing",
                visible(&change.record.path)
            ));
        }
        let commit = |(committer, (repository, copy)): (&Committer, &(_, Checkpoint))| {
            // Git runs outside the sandbox, and its settings can name programs.
            if settings.sandbox() != Sandbox::Off && self.saved.has_new_git_settings() {
                return Err("a confined command changed git's settings".into());
            }
            let attempt = Attempt::new(shared.journal.store.as_ref(), &shared.id);
            let scratch = copy.path.with_extension("index");
            let changes: Vec<_> = changes.iter().map(|it| &it.record).collect();
            let prepared = committer.prepare(
                repository,
                (&self.saved.project, &changes),
                &scratch,
                &attempt.id,
                tell,
            );
            remove_own(&scratch);
            if let Ok(Some(prepared)) = &prepared {
                let mut rollback =
                    Rollback::new(&self.gate, gate::Rollback::Commit, &self.saved.project, attempt);
                self.saved.unstage(&mut rollback).map_err(|error| error.to_string())?;
                prepared.stage()?;
            }
            prepared
        };
        if let Some(path) = &settings.patch {
            export(self.saved.source(), &changes, path)?;
        }
        match self.committer.as_ref().zip(self.saved.repositories.first()).map(commit) {
            Some(Ok(Some(prepared))) => {
                shared.journal.record(&Record::Commit(prepared.plan.clone()))?;
                self.prepared = Some(prepared);
            }
            Some(Ok(None)) => tell("there is nothing to commit".into()),
            Some(Err(cause)) => {
                return Err(format!("--commit: nothing was committed, because {cause}"));
            }
            None => {}
        }
        Ok(())
    }

    fn roll_back_if_failed(&mut self, turn: &mut TurnContext) {
        if matches!(self.stage, Stage::RolledBack) || !is_to_be_undone(turn) {
            return;
        }
        let shared = &turn.session().shared;
        shared.jobs.stop_all();
        let attempt = Attempt::new(shared.journal.store.as_ref(), &shared.id);
        let mut rollback =
            Rollback::new(&self.gate, gate::Rollback::Atomic, &self.saved.project, attempt);
        self.saved.roll_back(&mut rollback, None, &|sink| self.record_and_pass_on(turn, sink));
        let recorded = self.saved.conclude(&rollback, &shared.journal, self.since);
        let is_unfinished = rollback.report.is_unfinished;
        if !rollback.has_done_nothing() {
            let unrecorded = recorded.err().map(|cause| format!("; but {cause}"));
            turn.emit(Kind::Notice(format!(
                "the run failed, so --atomic {}{}",
                rollback.summary(),
                unrecorded.unwrap_or_default()
            )));
        }
        for line in rollback.report.left_lines() {
            turn.emit(Kind::Notice(line));
        }
        if is_unfinished {
            let why = turn.summary.ending.problem().unwrap_or("the run failed".into());
            let advice = self
                .saved
                .blobs
                .as_ref()
                .map(|_| format!("; mend that, and run `treadle undo {}`", shared.id));
            let left = clip(&rollback.report.left_lines().join("; "), 2000).into_owned();
            turn.summary.ending = Ending::journal_failure(format!(
                "{why}; and --atomic could not finish: {left}{}",
                advice.unwrap_or_default()
            ));
        }
        turn.summary.rolled_back = !is_unfinished;
        turn.summary.attempt = rollback.attempt.patch();
        turn.summary.changes.clear();
        turn.summary.not_restored = rollback.report.left;
        for left in &mut turn.summary.not_restored {
            left.path = visible(&left.path);
        }
        self.stage = Stage::RolledBack;
    }

    /// No failure of the journal stops a rollback, since the checkpoint's record has announced it.
    fn record_and_pass_on(&self, turn: &TurnContext, sink: Sink) -> io::Result<Vec<Leftover>> {
        let is_unrecorded = matches!(self.stage, Stage::Running);
        let (rest, uncopied) = self.survey(true, &mut |batch| {
            if is_unrecorded {
                let _ = record(turn, &batch, false, None);
            }
            sink(batch)
        })?;
        if is_unrecorded {
            let repositories = self.saved.repository_changes(&self.gate);
            let other = OtherChanges { uncopied: uncopied.clone(), has_moves: false, repositories };
            let _ = record(turn, &rest, false, Some(other));
        }
        sink(rest).map(|()| uncopied)
    }
}
