//! Ends a tracked turn. A good one is recorded, and delivered as a patch or a commit. A failed one
//! is rolled back if it is atomic.

use super::attempt::{Attempt, export, remove_own};
use super::copy::moves;
use super::copy::survey::{BATCH_CHANGES, Change, Found, Options, Sink};
use super::git::commit::{Committer, Prepared};
use super::git::repository::Repository;
use super::patch::readable_diff;
use super::rollback::{Rollback, listed};
use super::tracked::Saved;
use crate::agent::context::TurnContext;
use crate::api::{Ending, Fault, Kind};
use crate::base::lock;
use crate::gate::{Gate, Rollback as By};
use crate::journal::blobs::Blobs;
use crate::journal::record::Record;
use crate::journal::views::path_change::{Leftover, OtherChanges, PathState};
use crate::message::FileChange;
use crate::policy::assess::is_secret_file;
use crate::workspace::encoding::visible;
use std::cell::Cell;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

/// With more changed files than this, keeping the whole checkpoint is quicker than a blob for each.
const MAX_SNAPSHOTS: usize = 200;

const MAX_DIFF_BYTES: usize = 4 << 20;

const NO_COMMIT: &str = "--commit: nothing was committed, because";

pub struct Outcome {
    pub gate: Arc<Gate>,
    pub saved: Saved,
    /// The turn's checkpoint is on this line of the journal.
    since: u64,
    committer: Option<Committer>,
    prepared: Option<Prepared>,
    /// The file tools made these changes.
    by_tools: Vec<FileChange>,
    diff_bytes: Cell<usize>,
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

impl Outcome {
    pub fn new(gate: Arc<Gate>, saved: Saved, since: u64, committer: Option<Committer>) -> Self {
        let stage = Stage::Running;
        Self {
            gate,
            saved,
            since,
            committer,
            prepared: None,
            by_tools: Vec::new(),
            diff_bytes: Cell::new(0),
            stage,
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
        if let Some((committer, prepared)) = self.committer.as_ref().zip(self.prepared.take())
            && let Some(head) = shared.journal.head()
            && !turn.summary.is_failure(turn.settings().strict)
        {
            let mut answer = turn.summary.answer.clone();
            self.gate.secrets.mask(&mut answer);
            match committer.commit(prepared, &answer, &shared.id, &head.hash) {
                Ok(id) => {
                    turn.emit(Kind::Notice(format!("committed {id}")));
                    turn.summary.commit = Some(id);
                }
                Err(cause) => {
                    let text = format!("{NO_COMMIT} git failed: {cause}");
                    let _ = shared.journal.record_durably(&Record::Note { text: text.clone() });
                    turn.summary.ending = Ending::Failed(Fault::Unmet, text);
                }
            }
        }
        self.roll_back_if_failed(turn);
        if let Stage::Recorded(needed) = &self.stage {
            let is_needed = |path| self.saved.blobs.is_some() && needed.contains(path);
            for copy in self.saved.copies().filter(|it| !is_needed(&it.path)) {
                remove_own(&copy.path);
            }
        }
    }

    /// Records a batch of changes. Only the turn's last has the `other` ones.
    fn record(
        &self,
        turn: &TurnContext,
        batch: &[Change],
        snapshots: bool,
        other: Option<OtherChanges>,
    ) -> Result<(), String> {
        let files = batch.iter().map(|it| it.record.clone()).collect();
        let more = other.is_none();
        let other = other.unwrap_or_default();
        let diff =
            if self.saved.blobs.is_some() { self.diff_of_commands(batch) } else { String::new() };
        turn.session()
            .shared
            .journal
            .record(&Record::Changes { files, snapshots, more, other, diff })
            .map(drop)
    }

    /// Returns the edits that the file tools' own records do not show.
    fn diff_of_commands(&self, batch: &[Change]) -> String {
        let mut diff = String::new();
        let mut left_out = 0;
        for change in batch {
            let Some(FileChange { path, before, after, .. }) = change.record.of_file() else {
                continue;
            };
            if self
                .by_tools
                .iter()
                .any(|it| (&it.path, &it.before, &it.after) == (&path, &before, &after))
            {
                continue;
            } else if self.diff_bytes.get() > MAX_DIFF_BYTES {
                left_out += 1;
                continue;
            }
            let real = change.path(&self.saved.project);
            let shown = if self.gate.may_show("read", &real, true) && !is_secret_file(&real) {
                readable_diff(self.saved.source(), change).ok_or("it is not text, or too large")
            } else {
                Err("it may hold secrets")
            };
            let mut shown =
                shown.unwrap_or_else(|why| format!("# {} is not shown: {why}\n", visible(&path)));
            self.gate.secrets.mask(&mut shown);
            self.diff_bytes.set(self.diff_bytes.get() + shown.len());
            diff += &shown;
        }
        if left_out > 0 {
            diff += &format!("# {left_out} more are not shown: a turn's diffs end after 4 MiB\n");
        }
        diff
    }

    fn survey(&self, unlocks: bool, sink: Sink) -> io::Result<Found> {
        let options = Options { unlocks, with_uncopied: true, protected: Some(self.gate.rules()) };
        self.saved.survey(&self.by_tools, &options, sink)
    }

    /// Records the changes of a turn that is not rolled back, and what is needed to undo it later.
    fn keep(&mut self, turn: &mut TurnContext) -> Result<(), String> {
        let mut all = Vec::new();
        let surveyed = self.survey(false, &mut |batch| {
            self.record(turn, &batch, false, None).map_err(io::Error::other)?;
            all.extend(batch);
            Ok(())
        });
        let Found { rest, uncopied } =
            surveyed.map_err(|error| format!("cannot find the run's changes: {error}"))?;
        let recorded = all.len();
        all.extend(rest);
        turn.summary.has_unseen_effects = false;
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
        // A repository that was moved away could not be compared, so moves keep every copy.
        let is_needed = |it: &&Repository| has_moves || it.find_in(&repositories).is_some();
        let kept = self.saved.repositories.iter().filter(is_needed);
        let mut needed: Vec<_> = kept.map(|it| it.copy.path.clone()).collect();
        if !snapshots || has_form || has_moves {
            needed.extend(self.saved.files.as_ref().map(|it| it.path.clone()));
        }
        self.stage = Stage::Recorded(needed);
        self.record(
            turn,
            &all[recorded..],
            snapshots,
            Some(OtherChanges { uncopied, has_moves, repositories }),
        )
    }

    /// Stores the old bytes as blobs, and says whether all of them are there.
    fn keep_snapshots(&self, changes: &[Change]) -> bool {
        let blobs = self.saved.blobs.as_ref();
        let mut old = changes.iter().filter_map(|it| Some((it, it.record.before.as_ref()?)));
        let store = |(change, old): (&Change, &PathState)| {
            let put =
                |blobs: &Blobs| blobs.put_from(&old.sha256, &mut self.saved.source().open(change)?);
            let is_dense = change.entry.as_ref().is_none_or(|it| !it.has_holes);
            old.sha256.is_empty() || (is_dense && blobs.is_none_or(|blobs| put(blobs).is_ok()))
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
        let mut rollback = self.rollback(turn, By::Commit);
        let project = rollback.project;
        let mut changes = changes.to_vec();
        for open in changes.extract_if(.., |it| rollback.open_files.is_written(&it.path(project))) {
            let path = visible(&open.record.path);
            turn.emit(Kind::Notice(format!("{path} is left out, since a program has it open")));
        }
        if let Some(path) = &settings.patch {
            export(self.saved.source(), &changes, path)?;
        }
        let Some(committer) = &self.committer else { return Ok(()) };
        let repository = self.saved.repositories.first().ok_or(NO_COMMIT)?;
        let prepared = committer.prepare(repository, &changes, &mut rollback);
        let mut notes = rollback.report.notes;
        self.prepared = prepared.map_err(|cause| format!("{NO_COMMIT} {cause}"))?;
        match &self.prepared {
            Some(prepared) => _ = shared.journal.record(&Record::Commit(prepared.plan.clone()))?,
            None => notes.push("there is nothing to commit".into()),
        }
        for note in notes {
            turn.emit(Kind::Notice(note));
        }
        Ok(())
    }

    fn roll_back_if_failed(&mut self, turn: &mut TurnContext) {
        if matches!(self.stage, Stage::RolledBack) || !is_to_be_undone(turn) {
            return;
        }
        let shared = &turn.session().shared;
        shared.jobs.stop_all();
        let mut rollback = self.rollback(turn, By::Atomic);
        self.saved.roll_back(&mut rollback, None, &|sink| self.record_and_pass_on(turn, sink));
        if !rollback.has_done_nothing() {
            let mut text = format!("the run failed, so --atomic {}", rollback.summary());
            let recorded = shared.journal.record_durably(&rollback.sync(self.since));
            text.extend(recorded.err().map(|cause| format!("; but {cause}")));
            turn.emit(Kind::Notice(text));
        }
        let left = rollback.report.left_lines();
        for line in &left {
            turn.emit(Kind::Notice(line.clone()));
        }
        let is_unfinished = rollback.report.is_unfinished;
        if is_unfinished {
            let why = turn.summary.ending.problem().unwrap_or("the run failed".into());
            let mut text = format!("{why}; and --atomic could not finish: {}", listed(&left));
            if self.saved.blobs.is_some() {
                text += &format!("; mend that, and run `treadle undo {}`", shared.id);
            }
            turn.summary.ending = Ending::journal_failure(text);
        } else {
            self.saved.discard();
        }
        turn.summary.rolled_back = !is_unfinished;
        turn.summary.attempt = rollback.attempt.patch();
        turn.summary.changes.clear();
        turn.summary.has_unseen_effects = is_unfinished;
        turn.summary.not_restored = rollback.report.left;
        for left in &mut turn.summary.not_restored {
            left.path = visible(&left.path);
        }
        self.stage = Stage::RolledBack;
    }

    pub fn rollback(&self, turn: &TurnContext, by: By) -> Rollback<'_> {
        let journal = &turn.session().shared.journal;
        let attempt = Attempt::new(journal.store.as_ref(), &journal.id);
        Rollback::new(&self.gate, by, &self.saved.project, attempt)
    }

    /// No failure of the journal stops a rollback, since the checkpoint's record has announced it.
    fn record_and_pass_on(&self, turn: &TurnContext, sink: Sink) -> io::Result<Vec<Leftover>> {
        let is_unrecorded = matches!(self.stage, Stage::Running);
        let Found { rest, uncopied } = self.survey(true, &mut |batch| {
            if is_unrecorded {
                let _ = self.record(turn, &batch, false, None);
            }
            sink(batch)
        })?;
        if is_unrecorded {
            let repositories = self.saved.repository_changes(&self.gate);
            let other = OtherChanges { uncopied: uncopied.clone(), has_moves: false, repositories };
            let _ = self.record(turn, &rest, false, Some(other));
        }
        sink(rest).map(|()| uncopied)
    }
}
