//! Takes a checkpoint when a turn starts, and holds the project to the rules while it runs.

use super::attempt::{Attempt, own_file};
use super::git::commit::Committer;
use super::git::repository::{checkout_above, git_in};
use super::outcome::Outcome;
use super::project_lock;
use super::protect::{self, is_protected};
use super::rollback::Rollback;
use super::tracked::Saved;
use crate::agent::context::TurnContext;
use crate::agent::extension::{Extension, Flow, OpenResult, Opening, TurnHooks};
use crate::agent::link::ExitGuard;
use crate::api::{Ending, Fault, Kind};
use crate::base::lock;
use crate::base::text::clip;
use crate::config::Settings;
use crate::config::rule::Target;
use crate::gate::{self, Gate, Origin};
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
    settings.atomic
        || settings.track_changes
        || settings.commit
        || settings.patch.is_some()
        || settings.check.is_some()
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
        let agent = turn.agent;
        let tell = &|text| agent.emit(Kind::Notice(text));
        let gate = Arc::new(turn.session().gate());
        if let Some(folder) =
            settings.patch.as_ref().and_then(|it| it.parent()).filter(|it| !it.is_dir())
        {
            return Err(Ending::setup_failure(format!(
                "--patch: there is no folder {}; make it first",
                folder.display()
            )));
        }
        let locks =
            project_lock::acquire(&settings.project, gate.private_paths(), &agent.cancel, tell)?;
        let exit_guard = ExitGuard::new(shared.engine.clone());
        let name = new_id();
        let store = shared.journal.store.as_ref();
        let path = own_file(store, &shared.id, "checkpoints", &name);
        let rules = gate.rules();
        let tell_if_atomic = &|text| {
            if settings.atomic {
                tell(text)
            }
        };
        let taken = Saved::take(
            &gate,
            &path,
            &|path| is_protected(&rules, path),
            &agent.cancel,
            tell_if_atomic,
        );
        let mut saved = taken.map_err(|error| {
            let advice = "free some space there, or ignore large files in .gitignore";
            Ending::journal_failure(format!(
                "cannot copy the project to {}: {error}; {advice}",
                path.display()
            ))
        })?;
        saved.blobs = store.map(Store::blobs);
        let mut begin = || {
            let committer = settings.commit.then(|| committer(turn, &gate, &saved)).transpose();
            let committer =
                committer.map_err(|cause| Ending::setup_failure(format!("--commit: {cause}")))?;
            let since = turn.record(Record::Checkpoint {
                name: name.clone(),
                project: settings.project.to_string_lossy().into(),
                seal: saved.files.as_ref().ok_or_else(Ending::internal_error)?.seal.clone(),
                atomic: settings.atomic,
                repositories: saved
                    .repositories
                    .iter()
                    .map(|(it, copy)| it.to_saved(&copy.seal))
                    .collect(),
            })?;
            Ok::<_, Ending>((committer, since))
        };
        let (committer, since) = begin().inspect_err(|_| saved.discard())?;
        *lock(&shared.gate.checkpoint_path) = Some(path);
        let outcome = Outcome::new(gate, saved, since, committer);
        Ok(Self {
            outcome,
            last_call: None,
            has_new_calls: false,
            _locks: locks,
            _exit_guard: exit_guard,
        })
    }

    /// Puts back what a rule protects. New files that the user's own check made are no denial.
    fn enforce_rules(
        &mut self,
        turn: &mut TurnContext,
        is_after_check: bool,
    ) -> Result<(), Ending> {
        let Outcome { gate, saved, .. } = &self.outcome;
        if gate
            .rules()
            .tightening(&|target| matches!(target, Target::Editing | Target::Reading))
            .is_none()
        {
            return Ok(());
        }
        let shared = &turn.session().shared;
        let attempt = Attempt::new(shared.journal.store.as_ref(), &shared.id);
        let mut rollback = Rollback::new(gate, gate::Rollback::Protect, &saved.project, attempt);
        let unmet = |cause: String| {
            Ending::Failed(Fault::Unmet, format!("a command changed what a rule protects; {cause}"))
        };
        let violations =
            protect::put_back(saved, &mut rollback).map_err(|error| unmet(error.to_string()))?;
        if violations.paths.is_empty() {
            return Ok(());
        }
        let paths = clip(&violations.paths.join(", "), 2000).into_owned();
        let text = format!("a rule denies writing {paths}, so Treadle {}", rollback.summary());
        turn.record(Record::Note { text: text.clone() })?;
        turn.emit(Kind::Notice(text));
        if !is_after_check || violations.has_old {
            lock(&shared.spending).turn.denied.extend(self.last_call.clone());
            turn.inject_message(format!(
                "[Denied: a rule forbids changing {paths}. Your command changed that, and it has \
                 been put back. Do not try again; solve the task without changing it.]"
            ))?;
        }
        match rollback.report.left_lines() {
            left if left.is_empty() => Ok(()),
            left => Err(unmet(left.join("; "))),
        }
    }
}

fn committer(turn: &TurnContext, gate: &Arc<Gate>, saved: &Saved) -> Result<Committer, String> {
    if saved.blobs.is_none() {
        return Err(
            "a commit names its journal, and --ephemeral keeps none; leave one of the two out"
                .into(),
        );
    }
    let top = checkout_above(&saved.project)
        .ok_or("the project is not in a git repository; run `git init`")?;
    let git = git_in(top, gate, || Origin::Operator("commit"))?;
    match saved.repositories.first().filter(|(it, _)| it.checkout == top) {
        Some((repository, _)) => Committer::new(git, repository, &turn.agent.cancel),
        None => Err(git
            .run(&["rev-parse", "--git-dir"], &turn.agent.cancel)
            .err()
            .unwrap_or("git cannot read the refs".into())),
    }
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
