//! Undoes a saved session's last changes, unless somebody has worked on those files since.

use super::Checkpoint;
use super::rollback::{TurnChanges, own_file};
use super::undo_stack::{Run, Runs};
use crate::base::text::clip;
use crate::config::Settings;
use crate::gate::effect::restore::STAGED;
use crate::gate::signing::sign;
use crate::gate::{Gate, Rollback};
use crate::journal::Journal;
use crate::journal::path_change::{FOLDER, PathChange, PathState, is_same};
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::tree;
use crate::message::FileChange;
use crate::workspace::path_state::{born_at, changed_at, path_of, state_at};
use std::fs::{self, File};
use std::path::Path;

/// Undoes the last run that changed something. With `force`, later work is undone too. Whatever is
/// undone is kept as a patch.
pub fn undo(settings: &Settings, store: &Store, id: &str, force: bool) -> Result<String, String> {
    let journal = Journal::resume(store, id)?;
    let mut runs = Runs::default();
    tree::walk(store, id, &mut |line| runs.take(line.seq, line.record))?;
    let has_changes =
        |run: &Run| run.checkpoint.is_some() || run.files().iter().any(|it| it.before != it.after);
    let run = runs
        .in_effect
        .into_iter()
        .rfind(has_changes)
        .ok_or("the session has no changes left to undo")?;
    let project = Path::new(&run.project);
    if !project.is_dir() && !force {
        return Err(format!(
            "nothing was undone, because {} is gone. Move it back, or pass --force to make it anew",
            run.project
        ));
    }
    let mut changes = TurnChanges::new(&journal, run.since, None);
    if let Some((name, seal)) = &run.checkpoint {
        let path = own_file(Some(store), id, "checkpoints", name);
        changes.checkpoint = match Checkpoint::open(project, path.clone(), seal) {
            Err(error) if run.changes.is_none() => {
                return Err(format!("cannot use the checkpoint {}: {error}", path.display()));
            }
            opened => opened.ok(),
        };
    }
    let later = match &run.changes {
        Some(recorded) => compare(project, recorded, &mut changes.paths),
        None => survey(project, &run, &mut changes)?,
    };
    if !later.is_empty() && !force {
        let advice = "Pass --force to take that work back too; it is then kept in a patch";
        return Err(format!(
            "nothing was undone, because these have changed since the run: {}. {advice}",
            clip(&later.join(", "), 2000)
        ));
    }
    let patch = if changes.paths.is_empty() { None } else { Some(changes.keep_attempt(project)?) };
    let shown = patch.as_ref().map(|it| it.display().to_string()).unwrap_or_default();
    let text = format!("undoing the changes since line {}; they are kept in {shown}", run.since);
    journal.writer.record(&Record::Note { text })?;
    let gate = Gate::on_journal(settings, &journal.writer);
    let report = changes.roll_back(&gate, &journal, project, Rollback::Undo, patch.as_deref());
    sign(settings, &journal.writer).and(report)
}

/// Compares a turn whose changes are recorded. Returns the paths that are not as it left them.
fn compare(project: &Path, recorded: &[PathChange], to_undo: &mut Vec<PathChange>) -> Vec<String> {
    let mut later = Vec::new();
    for change in recorded {
        let now = state_at(&project.join(path_of(&change.path)));
        if !is_same(&now, &change.before) {
            if !is_same(&now, &change.after) {
                later.push(change.path.clone());
            }
            to_undo.push(PathChange { after: now, ..change.clone() });
        }
    }
    later
}

/// Surveys a turn that was killed or not tracked. A change is the turn's if a file tool set out to
/// make it, or if it is no newer than the end of the turn's last command, which the supervisor
/// stamps on the checkpoint.
fn survey(project: &Path, run: &Run, changes: &mut TurnChanges) -> Result<Vec<String>, String> {
    let stamp = |checkpoint: &Checkpoint| {
        let file = File::open(&checkpoint.path)?;
        // Supervisors hold this lock until their commands are gone, which takes 2 s at most.
        file.lock()?;
        file.metadata().map(|it| (born_at(&it), changed_at(&it)))
    };
    let span =
        changes.checkpoint.as_ref().map(stamp).transpose().map_err(|error| error.to_string())?;
    changes.survey(project, &run.files(), false);
    let is_later = |change: &&PathChange| {
        let is_intended = |it: &FileChange| {
            it.path == change.path && is_same(&PathState::of_hash(&it.after), &change.after)
        };
        let path = project.join(path_of(&change.path));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_ours = name == STAGED || (name.starts_with(".treadle-") && name.ends_with(".tmp"));
        let date = |path: &Path| fs::symlink_metadata(path).ok().map(|it| changed_at(&it));
        // A file that is older than the turn came in a folder, which has the date of that move.
        let folders = path.ancestors().take_while(|it| *it != project);
        let is_of_turn = |(began, ended)| {
            date(&path).is_some_and(|own| {
                own <= ended && (own > began || folders.flat_map(date).all(|it| it <= ended))
            })
        };
        // A removal has no date, and putting a file back overwrites nothing.
        let holds_nothing =
            span.is_some() && change.after.as_ref().is_none_or(|it| it.kind() == FOLDER);
        !(run.intents.iter().any(is_intended)
            || is_ours
            || holds_nothing
            || span.is_some_and(is_of_turn))
    };
    Ok(changes.paths.iter().filter(is_later).map(|it| it.path.clone()).collect())
}
