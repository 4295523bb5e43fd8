//! Undoes a saved session's last changes, unless somebody has worked on those files since.

use super::attempt::{Attempt, own_file};
use super::copy::survey::{Change, Options, Sink};
use super::copy::{Checkpoint, Scope, moves};
use super::git::repository::{INDEX, Repository, is_index};
use super::git::{LocalGit, refs};
use super::project_lock;
use super::rollback::{Rollback, listed};
use super::tracked::{Saved, repository_copy};
use super::undo_stack::{Run, Runs};
use crate::base::cancel::Cancel;
use crate::base::copy_and_hash;
use crate::config::Settings;
use crate::gate::effect::restore::STAGED;
use crate::gate::signing::sign;
use crate::gate::{self, Gate, Origin};
use crate::journal::Journal;
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::path_change::{Leftover, PathChange, PathState, is_same};
use crate::journal::views::{session_info, tree};
use crate::message::FileChange;
use crate::sys::birth;
use crate::workspace::path_state::{changed_at, held, modified_at, path_of, state_at};
use std::fs::Metadata;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const WITH_UNCOPIED: Options = Options { unlocks: false, with_uncopied: true, protected: None };

type NoteLater<'a> = &'a mut dyn FnMut(&Change);

struct Undo<'a> {
    store: &'a Store,
    id: &'a str,
    run: Run,
    saved: Saved,
    /// A killed run began at the first time, and its last command ended at the second.
    span: Option<(i64, i64)>,
}

fn last_run(store: &Store, id: &str) -> Result<Option<Run>, String> {
    let mut runs = Runs::default();
    tree::walk(store, id, &mut |line| runs.take(line))?;
    Ok(runs.in_effect.into_iter().rfind(Run::can_be_undone))
}

/// Finds the session that has the project's last run which is still in effect.
pub fn last_session(store: &Store, project: &Path) -> Result<String, String> {
    let mut last: Option<(u64, String)> = None;
    for session in session_info::list(store, Some(project)) {
        if last.as_ref().is_some_and(|(at, _)| *at > session.updated_at) {
            break;
        }
        let Some(run) = last_run(store, &session.id)? else { continue };
        // A fork has its original's runs too, but not their copies.
        let is_original = session.forked_from.is_none();
        if last.as_ref().is_none_or(|(at, _)| run.at > *at || (run.at == *at && is_original)) {
            last = Some((run.at, session.id));
        }
    }
    let none = || format!("no run in {} has changes left to undo", project.display());
    last.map(|(_, id)| id).ok_or_else(none)
}

/// Undoes the last run that changed something. With `force`, later work is undone too. Whatever is
/// undone is kept as a patch. `tell` hears of a wait, and of all that is not put back.
pub fn undo(
    settings: &Settings,
    store: &Store,
    id: &str,
    force: bool,
    tell: &dyn Fn(String),
) -> Result<String, String> {
    let journal = Journal::resume(store, id)?;
    let run = last_run(store, id)?.ok_or("the session has no changes left to undo")?;
    let project = &Path::new(&run.project).to_owned();
    if !project.is_dir() && !force {
        let advice = "Move it back, or pass --force to make it anew";
        return Err(format!("nothing was undone, because {} is gone. {advice}", run.project));
    }
    let gate = Arc::new(Gate::on_journal(settings, &journal.writer));
    let _locks = project_lock::acquire(project, gate.private_paths(), &Cancel::default(), tell);
    let undo = Undo::open(store, id, run)
        .map_err(|error| format!("cannot use the run's checkpoint: {error}"))?;
    let later = undo.later_work(&gate).map_err(|error| format!("nothing was undone: {error}"))?;
    if !later.is_empty() && !force {
        let advice = "Pass --force to take that work back too; it is then kept in a patch";
        let changed = format!("these have changed since the run: {}", listed(&later));
        let refusal = format!("nothing was undone, because {changed}. {advice}");
        return sign(settings, &journal.writer).and(Err(refusal));
    }
    let since = undo.run.since;
    let text = format!("undoing the changes since line {since}");
    journal.writer.record(&Record::Note { text })?;
    let attempt = Attempt::new(journal.writer.store.as_ref(), &journal.writer.id);
    let mut rollback = Rollback::new(&gate, gate::Rollback::Undo, project, attempt);
    let repositories = undo.run.surveyed.as_ref().map(|_| &undo.run.other.repositories[..]);
    undo.saved.roll_back(&mut rollback, repositories, &|sink| undo.changes(sink, &mut |_| {}));
    let recorded = journal.writer.record_durably(&rollback.sync(since));
    let recorded = recorded.and(sign(settings, &journal.writer));
    for line in rollback.report.left_lines() {
        tell(line);
    }
    let summary = rollback.summary();
    recorded.map_err(|cause| format!("{summary}; but {cause}"))?;
    if rollback.report.is_unfinished {
        let advice = format!("mend that, and run `treadle undo {id}` again");
        return Err(format!("{summary}, but cannot put back all; {advice}"));
    }
    undo.saved.discard();
    Ok(summary)
}

impl<'a> Undo<'a> {
    fn open(store: &'a Store, id: &'a str, run: Run) -> io::Result<Self> {
        let project = PathBuf::from(&run.project);
        let mut saved = Saved { project, blobs: Some(store.blobs()), ..Saved::default() };
        let mut span = None;
        if let Some((name, seal)) = &run.checkpoint {
            let path = own_file(Some(store), id, "checkpoints", name);
            let opened = Checkpoint::open(&saved.project, Scope::Project, path.clone(), seal);
            if run.surveyed.is_some() {
                saved.files = opened.ok().filter(|files| files.listing().is_ok());
            } else {
                let named = |error| io::Error::other(format!("{}: {error}", path.display()));
                let file = &saved.files.insert(opened.map_err(named)?).file;
                // Supervisors hold this lock until their commands are gone, and then stamp the file.
                file.lock()?;
                let about = file.metadata()?;
                span = Some((birth::of(file).unwrap_or(modified_at(&about)), changed_at(&about)));
            }
            for (number, record) in run.repositories.iter().enumerate() {
                // The copy of a repository that did not change has been dropped.
                let has_changed =
                    run.other.repositories.iter().any(|it| it.checkout == record.checkout);
                match Repository::open(record, repository_copy(&path, number)) {
                    Err(error) if has_changed => return Err(error),
                    opened => saved.repositories.extend(opened),
                }
            }
        }
        Ok(Self { store, id, run, saved, span })
    }

    /// Gives `sink` the run's paths that are not as they were before it, each with its state now.
    /// `note_later` hears of those that are not as the run left them. Returns what has no copy.
    fn changes(&self, sink: Sink, note_later: NoteLater) -> io::Result<Vec<Leftover>> {
        let Some(lines) = &self.run.surveyed else { return self.survey(sink, note_later) };
        let mut listing = self.saved.files.as_ref().map(Checkpoint::listing).transpose()?;
        let mut compare = |recorded: Vec<PathChange>, at: u64| {
            let mut batch = Vec::new();
            for PathChange { path, before, after } in recorded {
                let name = path_of(&path);
                let entry = listing.as_mut().map(|it| it.find(&name)).transpose()?.flatten();
                let full = self.saved.project.join(name);
                let forms = entry.as_ref().zip(full.symlink_metadata().ok());
                let has_other_form = forms.is_some_and(|(old, file)| old.has_other_form(&file));
                let record = PathChange { path, before, after: state_at(&full) };
                let is_back = is_same(&record.after, &record.before);
                let is_touched = !is_back && !is_same(&record.after, &after);
                let change = Change { record, entry: entry.filter(|it| it.state.is_some()) };
                // A repository that the run made is one change, which only its log can date.
                let is_newer = |log: Metadata| changed_at(&log) / 1_000_000 > at as i64;
                let log = full.ends_with(".git").then(|| full.join("logs/HEAD").metadata());
                if log.is_some_and(|it| it.is_ok_and(is_newer))
                    || (is_touched && !self.is_half_done(&change))
                {
                    note_later(&change);
                }
                if !is_back || has_other_form {
                    batch.push(change);
                }
            }
            sink(batch)
        };
        let mut done = Ok(());
        let walked = tree::walk(self.store, self.id, &mut |line| {
            if let Record::Changes { files, .. } = line.record
                && lines.contains(&line.seq)
                && done.is_ok()
            {
                done = compare(files, line.at);
            }
        });
        walked.map_err(io::Error::other).and(done)?;
        if !self.run.other.has_moves {
            return Ok(self.run.other.uncopied.clone());
        }
        // What has been moved back is no longer a difference.
        Ok(self.saved.survey(&[], &WITH_UNCOPIED, &mut |_| Ok(()))?.uncopied)
    }

    /// Surveys a turn that was killed or not tracked.
    fn survey(&self, sink: Sink, note_later: NoteLater) -> io::Result<Vec<Leftover>> {
        let mut pass_on = |batch: Vec<Change>| {
            for change in batch.iter().filter(|it| !self.is_the_runs(it) && !self.is_half_done(it))
            {
                note_later(change);
            }
            sink(batch)
        };
        let found = self.saved.survey(&self.run.files(), &WITH_UNCOPIED, &mut pass_on)?;
        pass_on(found.rest).map(|()| found.uncopied)
    }

    /// A change is the turn's if a file tool set out to make it, or if it is no newer than the end
    /// of the turn's last command.
    fn is_the_runs(&self, change: &Change) -> bool {
        let PathChange { after, .. } = &change.record;
        let is_intended = |it: &FileChange| {
            it.path == change.record.path && is_same(&PathState::of_hash(&it.after), after)
        };
        let path = change.path(&self.saved.project);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_ours = name == STAGED || (name.starts_with(".treadle-") && name.ends_with(".tmp"));
        let date = |path: &Path| path.symlink_metadata().ok().map(|it| changed_at(&it));
        // A file that is older than the turn came in a folder, which has the date of that move.
        let folders = path.ancestors().take_while(|it| *it != self.saved.project);
        let is_of_turn = self.span.zip(date(&path)).is_some_and(|((began, ended), own)| {
            let is_in_old_folders = folders.flat_map(date).all(|it| it <= ended);
            own <= ended && (own > began || self.run.is_half_undone || is_in_old_folders)
        });
        // A removal has no date, and putting a file back overwrites nothing.
        let holds_nothing = self.span.is_some() && after.as_ref().is_none_or(PathState::is_folder);
        self.run.intents.iter().any(is_intended) || is_ours || holds_nothing || is_of_turn
    }

    /// Says whether a rollback that was killed may have left the path so: with nothing, a folder,
    /// or the start of its old content.
    fn is_half_done(&self, change: &Change) -> bool {
        let is_start_of_old = |now: &PathState| {
            let size = change.path(&self.saved.project).symlink_metadata()?.len();
            let mut old = self.saved.source().open(change)?.take(size);
            io::Result::Ok(copy_and_hash(&mut old, &mut io::sink())?.0 == now.sha256)
        };
        let is_on_the_way =
            |now: &PathState| now.is_folder() || is_start_of_old(now).unwrap_or(false);
        self.run.is_half_undone && change.record.after.as_ref().is_none_or(is_on_the_way)
    }

    /// Lists what somebody has changed since the run, of all that undoing it would touch.
    fn later_work(&self, gate: &Arc<Gate>) -> io::Result<Vec<String>> {
        let mut later = Vec::new();
        let moved = match &self.saved.files {
            Some(files) => moves::find(files)?.found,
            None => Vec::new(),
        };
        self.changes(&mut |_| Ok(()), &mut |change| {
            if !moved.iter().any(|it| change.path(&self.saved.project).starts_with(&it.now)) {
                later.push(change.record.path.clone());
            }
        })?;
        for repository in self.saved.existing_repositories() {
            let names = self.later_in(repository, gate).map_err(io::Error::other)?;
            let folder = repository.checkout.join(".git");
            let folder = folder.strip_prefix(&self.saved.project).unwrap_or(&folder);
            later.extend(names.iter().map(|name| held(&folder.join(name))));
        }
        Ok(later)
    }

    fn later_in(&self, repository: &Repository, gate: &Arc<Gate>) -> Result<Vec<String>, String> {
        let git = LocalGit::new(&repository.checkout, gate, || Origin::Operator("undo"))?;
        let recorded = repository.find_in(&self.run.other.repositories);
        let is_our_commit = |name: &str, id: &str| {
            let Some(plan) = self.run.commit.as_ref().filter(|it| it.branch == name) else {
                return false;
            };
            let commit = git.run("cat-file commit", &[id]).unwrap_or_default();
            commit.starts_with(&format!("tree {}", plan.tree)) && commit.contains(self.id)
        };
        let mut later = Vec::new();
        for [name, value] in repository.changed_refs(refs::read(&git)?.0) {
            let left = recorded.and_then(|it| it.value_of(&name));
            let is_later = match self.span {
                // The stash is put back an entry at a time.
                _ if self.run.is_half_undone && name == refs::STASH => false,
                // Any `git status` dates the index anew, so its date tells nothing.
                Some((_, ended)) => name != INDEX && repository.date_of(&name) > ended,
                None => left.is_some_and(|left| *left != value) && !is_our_commit(&name, &value),
            };
            if is_later {
                later.push(name);
            }
        }
        for file in recorded.iter().flat_map(|it| &it.files).filter(|it| !is_index(&it.path)) {
            let now = state_at(&repository.copy.root.join(path_of(&file.path)));
            if now.is_some() && !is_same(&now, &file.before) && !is_same(&now, &file.after) {
                later.push(file.path.clone());
            }
        }
        Ok(later)
    }
}
