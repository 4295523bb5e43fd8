//! Tracks what a turn changes, and rolls it back if the turn is atomic and fails.

use super::Checkpoint;
use super::rollback::{TurnChanges, own_file};
use crate::agent::context::TurnContext;
use crate::agent::extension::{Extension, OpenResult, Opening, TurnHooks};
use crate::agent::link::ExitGuard;
use crate::api::{Ending, Kind};
use crate::base::lock;
use crate::gate::Rollback;
use crate::journal::path_change::PathChange;
use crate::journal::record::Record;
use crate::journal::store::new_id;
use crate::workspace::encoding::visible;
use std::sync::Arc;

struct Checkpoints;

pub fn open(_: &mut Opening) -> OpenResult {
    Ok(Some(Arc::new(Checkpoints)))
}

impl Extension for Checkpoints {
    fn turn_started(
        self: Arc<Self>,
        turn: &mut TurnContext,
    ) -> Result<Option<Box<dyn TurnHooks>>, Ending> {
        let settings = turn.settings();
        if !turn.is_main()
            || !(settings.atomic || settings.track_changes || settings.check.is_some())
        {
            return Ok(None);
        }
        let shared = &turn.session().shared;
        let exit_guard = ExitGuard::new(shared.engine.clone());
        let name = new_id();
        let path = own_file(shared.journal.store.as_ref(), &shared.id, "checkpoints", &name);
        let cancel = &turn.agent.cancel;
        let (checkpoint, seal) = match Checkpoint::take(
            &settings.project,
            turn.env.private_paths(),
            path.clone(),
            cancel,
        ) {
            Ok(taken) => taken,
            // The turn still saves its message, and ends before its first step.
            Err(_) if cancel.check().is_err() => return Ok(None),
            Err(error) => {
                let advice = "free some space there, or ignore large files in .gitignore";
                let problem =
                    format!("cannot copy the project to {}: {error}; {advice}", path.display());
                return Err(Ending::journal_failure(problem));
            }
        };
        let mut changes = TurnChanges::new(&turn.conversation().journal, 0, Some(checkpoint));
        let project = settings.project.to_string_lossy().into();
        let record = Record::Checkpoint { name, project, seal, atomic: settings.atomic };
        changes.since = turn.record(record).inspect_err(|_| changes.discard())?;
        *lock(&shared.gate.checkpoint_path) = Some(path);
        Ok(Some(Box::new(TrackedTurn { changes, is_undone: false, _exit_guard: exit_guard })))
    }
}

struct TrackedTurn {
    changes: TurnChanges,
    is_undone: bool,
    _exit_guard: ExitGuard,
}

fn is_to_be_undone(turn: &TurnContext) -> bool {
    turn.settings().atomic && turn.summary.is_failure(turn.settings().strict)
}

impl TurnHooks for TrackedTurn {
    /// Records what the turn has changed, and what is needed to undo it later.
    fn turn_ended(&mut self, turn: &mut TurnContext) {
        let shared = &turn.session().shared;
        let fails = is_to_be_undone(turn);
        if fails {
            shared.jobs.stop_all();
        }
        *lock(&shared.gate.checkpoint_path) = None;
        self.changes.survey(&turn.settings().project, &turn.summary.changes, fails);
        turn.summary.changes = self.changes.paths.iter().filter_map(PathChange::of_file).collect();
        for change in &mut turn.summary.changes {
            change.path = visible(&change.path);
        }
        let snapshots = !fails && self.changes.keep_snapshots();
        let record = Record::Changes { files: self.changes.paths.clone(), snapshots };
        turn.summary.fail_unless(shared.journal.record_durably(&record));
        self.roll_back_if_failed(turn);
    }

    /// Checks again whether to roll back, since closing the journal can fail too.
    fn end_recorded(&mut self, turn: &mut TurnContext) {
        self.roll_back_if_failed(turn);
        if !self.is_undone {
            self.changes.release();
        }
    }
}

impl TrackedTurn {
    fn roll_back_if_failed(&mut self, turn: &mut TurnContext) {
        if self.is_undone || !is_to_be_undone(turn) {
            return;
        }
        self.is_undone = true;
        if self.changes.paths.is_empty() {
            return self.changes.discard();
        }
        turn.session().shared.jobs.stop_all();
        let project = &turn.settings().project;
        let patch = self
            .changes
            .keep_attempt(project)
            .inspect_err(|cause| turn.emit(Kind::Notice(cause.clone())))
            .ok();
        let journal = &turn.conversation().journal;
        match self.changes.roll_back(
            &turn.env,
            journal,
            project,
            Rollback::Atomic,
            patch.as_deref(),
        ) {
            Ok(report) => {
                turn.summary.attempt = patch;
                turn.summary.changes.clear();
                turn.emit(Kind::Notice(format!("the run failed, so --atomic {report}")));
            }
            Err(cause) => {
                let why = turn.summary.ending.problem().unwrap_or_default();
                turn.summary.ending =
                    Ending::journal_failure(format!("{why}; and --atomic {cause}"));
            }
        }
    }
}
