//! Takes a checkpoint when a turn starts, and holds the project to the rules while it runs.

use super::attempt::own_file;
use super::git::commit::Committer;
use super::git::{LocalGit, checkout_above};
use super::outcome::Outcome;
use super::rollback::listed;
use super::tracked::Saved;
use super::{project_lock, protect};
use crate::agent::context::TurnContext;
use crate::agent::extension::{Extension, Flow, OpenResult, Opening, TurnHooks};
use crate::agent::link::ExitGuard;
use crate::api::{Ending, Fault, Kind};
use crate::base::lock;
use crate::config::Settings;
use crate::config::rule::Target;
use crate::gate::{Gate, Origin, Rollback as By};
use crate::journal::record::Record;
use crate::journal::store::{Store, new_id};
use crate::message::Call;
use std::fs::File;
use std::sync::Arc;

struct Checkpoints;

pub fn open(_: &mut Opening) -> OpenResult {
    Ok(Some(Arc::new(Checkpoints)))
}

fn tracks_changes(settings: &Settings) -> bool {
    let Settings { atomic, track_changes, commit, patch, check, .. } = settings;
    *atomic || *track_changes || *commit || patch.is_some() || check.is_some()
}

impl Extension for Checkpoints {
    fn turn_started(
        self: Arc<Self>,
        turn: &mut TurnContext,
    ) -> Result<Option<Box<dyn TurnHooks>>, Ending> {
        if !turn.is_main() || !tracks_changes(turn.settings()) {
            return Ok(None);
        }
        match TrackedTurn::start(turn) {
            // The turn still saves its message, and ends before its first step.
            Err(_) if turn.agent.cancel.check().is_err() => Ok(None),
            started => Ok(Some(Box::new(started?))),
        }
    }
}

struct TrackedTurn {
    outcome: Outcome,
    /// A change that a rule forbids is laid to this call.
    last_call: Option<Arc<Call>>,
    has_new_calls: bool,
    _locks: Vec<File>,
    _exit_guard: ExitGuard,
}

impl TrackedTurn {
    fn start(turn: &mut TurnContext) -> Result<Self, Ending> {
        let settings = turn.settings();
        let shared = &turn.session().shared;
        let cancel = &turn.agent.cancel;
        let gate = Arc::new(turn.session().gate());
        let patch_folder = settings.patch.as_ref().and_then(|it| it.parent());
        if let Some(folder) = patch_folder.filter(|it| !it.is_dir()) {
            let problem = format!("--patch: there is no folder {}; make it", folder.display());
            return Err(Ending::setup_failure(problem));
        }
        let tell = &|text| turn.emit(Kind::Notice(text));
        let _locks = project_lock::acquire(&settings.project, gate.private_paths(), cancel, tell)?;
        let _exit_guard = ExitGuard::new(shared.engine.clone());
        let name = new_id();
        let store = shared.journal.store.as_ref();
        let path = own_file(store, &shared.id, "checkpoints", &name);
        let mut saved = Saved::take(&gate, &path, cancel).map_err(|error| {
            let advice = "free some space there, or ignore large files in .gitignore";
            let problem = format!("cannot copy the project to {}: {error}", path.display());
            Ending::journal_failure(format!("{problem}; {advice}"))
        })?;
        saved.blobs = store.map(Store::blobs);
        if settings.atomic && !saved.gaps.is_empty() {
            tell(format!("git's state cannot be put back in {}", listed(&saved.gaps)));
        }
        let mut begin = || {
            let refused = |cause| Ending::setup_failure(format!("--commit: {cause}"));
            let committer = committer(turn, &gate, &saved).map_err(refused)?;
            let record = Record::Checkpoint {
                name: name.clone(),
                project: settings.project.to_string_lossy().into(),
                seal: saved.files.as_ref().ok_or_else(Ending::internal_error)?.seal.clone(),
                atomic: settings.atomic,
                repositories: saved.repositories.iter().map(|it| it.to_saved()).collect(),
            };
            turn.record(record).map(|since| (committer, since))
        };
        let (committer, since) = begin().inspect_err(|_| saved.discard())?;
        *lock(&shared.gate.checkpoint_path) = Some(path);
        let outcome = Outcome::new(gate, saved, since, committer);
        Ok(Self { outcome, last_call: None, has_new_calls: false, _locks, _exit_guard })
    }

    /// Puts back what a rule protects. New files that the user's own check made are no denial.
    fn enforce_rules(&self, turn: &mut TurnContext, is_after_check: bool) -> Result<(), Ending> {
        let Outcome { gate, saved, .. } = &self.outcome;
        let is_on_paths = |target: &Target| matches!(target, Target::Editing | Target::Reading);
        if gate.rules().tightening(&is_on_paths).is_none() {
            return Ok(());
        }
        let mut rollback = self.outcome.rollback(turn, By::Protect);
        let unmet = |cause: String| {
            Ending::Failed(Fault::Unmet, format!("a command changed what a rule protects; {cause}"))
        };
        let changes =
            protect::put_back(saved, &mut rollback).map_err(|it| unmet(it.to_string()))?;
        if changes.is_empty() {
            return Ok(());
        }
        let paths = listed(&Vec::from_iter(changes.iter().map(|it| it.path.clone())));
        let text = format!("a rule denies writing {paths}, so Treadle {}", rollback.summary());
        turn.record_notice(text)?;
        if !is_after_check || changes.iter().any(|it| it.before.is_some()) {
            lock(&turn.session().shared.spending).turn.denied.extend(self.last_call.clone());
            turn.inject_message(format!(
                "[Denied: a rule forbids changing {paths}. Your command changed that, and it has \
                 been put back. Do not try again; solve the task without changing it.]"
            ))?;
        }
        let left = rollback.report.left_lines();
        if left.is_empty() { Ok(()) } else { Err(unmet(left.join("; "))) }
    }
}

fn committer(
    turn: &TurnContext,
    gate: &Arc<Gate>,
    saved: &Saved,
) -> Result<Option<Committer>, String> {
    if !gate.settings.commit {
        return Ok(None);
    }
    saved.blobs.as_ref().ok_or("a commit names its journal, so leave out --ephemeral")?;
    let top = checkout_above(&saved.project).ok_or("this is not in a git repository; make one")?;
    let repository = saved.repositories.first().filter(|it| it.checkout == top);
    let repository = repository.ok_or_else(|| listed(&saved.gaps))?;
    let git = LocalGit::new(top, gate, || Origin::Operator("commit"))?;
    Committer::new(git, repository, &turn.agent.cancel).map(Some)
}

impl TurnHooks for TrackedTurn {
    fn call_started(&mut self, _: &TurnContext, call: &Call) {
        if call.name == "shell" || !self.has_new_calls {
            self.last_call = Some(call.clone().into());
        }
        self.has_new_calls = true;
    }

    fn after_step(&mut self, turn: &mut TurnContext) -> Result<Flow, Ending> {
        if std::mem::take(&mut self.has_new_calls) && turn.has_acted() {
            self.enforce_rules(turn, false)?;
        }
        Ok(Flow::Continue)
    }

    fn before_check(&mut self, turn: &mut TurnContext) -> Result<(), Ending> {
        self.enforce_rules(turn, false)
    }

    fn after_check(&mut self, turn: &mut TurnContext) -> Result<(), Ending> {
        self.enforce_rules(turn, true)
    }

    /// A command in the background may have gone on since its step.
    fn loop_ended(&mut self, turn: &mut TurnContext, _: &Ending) -> Result<(), Ending> {
        if turn.history().open_calls.is_empty() && turn.has_acted() {
            self.enforce_rules(turn, false)?;
        }
        Ok(())
    }

    fn turn_ended(&mut self, turn: &mut TurnContext) {
        self.outcome.before_end(turn);
    }

    fn end_recorded(&mut self, turn: &mut TurnContext) {
        self.outcome.after_end(turn);
    }
}
