//! All that is saved of a project before a turn: its files, and the state of its repositories.

use super::attempt::remove_own;
use super::copy::survey::{Change, Options, Sink, survey};
use super::copy::{Checkpoint, Entry, Scope};
use super::git::repository::{INDEX, Repository, checkout_above, git_in};
use super::pass::Pass;
use super::patch::Source;
use super::rollback::Rollback;
use crate::base::cancel::Cancel;
use crate::base::text::clip;
use crate::gate::{self, Gate, Origin};
use crate::journal::blobs::Blobs;
use crate::journal::record::Record;
use crate::journal::views::path_change::{Leftover, PathChange, RepositoryChanges, is_same};
use crate::journal::writer::JournalWriter;
use crate::message::FileChange;
use crate::sys::io::sync_filesystem;
use crate::workspace::encoding::visible;
use crate::workspace::open_files::OpenFiles;
use crate::workspace::path_state::{held, path_of, state_at};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Saved {
    pub project: PathBuf,
    /// A turn that was not tracked has none, and a good turn's is dropped once blobs can undo it.
    pub files: Option<Checkpoint>,
    pub blobs: Option<Blobs>,
    /// The checkout that holds the project is the first, if there is one.
    pub repositories: Vec<(Repository, Checkpoint)>,
}

/// Names the checkpoint of a turn's repository with this number.
pub fn repository_copy(files: &Path, number: usize) -> PathBuf {
    files.with_added_extension(format!("git{number}"))
}

impl Saved {
    /// Copies the project to `path`. `tell` hears of each repository whose state cannot be saved.
    pub fn take(
        gate: &Arc<Gate>,
        path: &Path,
        is_protected: &dyn Fn(&Path) -> bool,
        cancel: &Cancel,
        tell: &dyn Fn(String),
    ) -> io::Result<Self> {
        let project = &gate.settings.project;
        let files = Checkpoint::take(
            (project, Scope::Project),
            gate.private_paths(),
            is_protected,
            path.into(),
            cancel,
        )?;
        let checkouts = checkouts(&files);
        let mut saved = Self {
            project: project.clone(),
            files: Some(files),
            blobs: None,
            repositories: Vec::new(),
        };
        let add_repositories = || {
            for checkout in checkouts? {
                let git = git_in(&checkout, gate, || Origin::Operator("checkpoint"));
                match git.and_then(|git| Repository::read(&git, cancel)) {
                    Ok(repository) => {
                        let path = repository_copy(path, saved.repositories.len());
                        let copy = Checkpoint::take(
                            (&repository.folder, Scope::GitFolder),
                            &[],
                            &|_| false,
                            path,
                            cancel,
                        )?;
                        saved.repositories.push((repository, copy));
                    }
                    Err(cause) => {
                        cancel.check()?;
                        tell(format!(
                            "git's state in {} cannot be put back: {cause}",
                            checkout.display()
                        ));
                    }
                }
            }
            io::Result::Ok(())
        };
        add_repositories().inspect_err(|_| saved.discard())?;
        Ok(saved)
    }

    pub fn source(&self) -> Source<'_> {
        Source { root: &self.project, checkpoint: self.files.as_ref(), blobs: self.blobs.as_ref() }
    }

    pub fn copies(&self) -> impl Iterator<Item = &Checkpoint> {
        self.files.iter().chain(self.repositories.iter().map(|(_, copy)| copy))
    }

    pub fn discard(&self) {
        for copy in self.copies() {
            remove_own(&copy.path);
        }
    }

    /// Returns the paths of the repositories' copies that it takes to undo these changes. A
    /// repository that was moved away could not be compared, so moves take them all.
    pub fn copies_for(&self, changes: &[RepositoryChanges], has_moves: bool) -> Vec<PathBuf> {
        let is_needed = |it: &Repository| {
            has_moves || changes.iter().any(|changed| changed.checkout == held(&it.checkout))
        };
        self.repositories
            .iter()
            .filter(|(it, _)| is_needed(it))
            .map(|(_, copy)| copy.path.clone())
            .collect()
    }

    /// Says whether this is a `.git` whose state can be put back, though it is not copied whole.
    fn covers_repository(&self, path: &str) -> bool {
        self.repositories.iter().any(|(it, _)| {
            it.checkout.join(".git") == self.project.join(path_of(path)) && it.exists()
        })
    }

    /// Gives the project's repository its old index again, if the run has staged anything.
    pub fn unstage(&self, rollback: &mut Rollback) -> io::Result<()> {
        let Some((_, copy)) = self.repositories.first().filter(|(it, _)| it.is_restaged()) else {
            return Ok(());
        };
        let mut files = all_changes(copy)?;
        files.retain(|it| is_index(&it.record));
        restore_git_files(rollback, copy, files, &OpenFiles::scan())
    }

    pub fn has_new_git_settings(&self) -> bool {
        let is_unchanged =
            |changes: Vec<Change>| changes.iter().all(|it| !it.record.path.starts_with("config"));
        self.repositories
            .iter()
            .any(|(it, copy)| !it.exists() || !all_changes(copy).is_ok_and(is_unchanged))
    }

    /// Finds all changes, among them those `by_tools` to files that the checkpoint has no copy of.
    /// Full batches go to `sink`. Returns the rest, and the differences that cannot be put back.
    pub fn survey(
        &self,
        by_tools: &[FileChange],
        options: &Options,
        sink: Sink,
    ) -> io::Result<(Vec<Change>, Vec<Leftover>)> {
        let mut unseen = BTreeMap::new();
        // An ephemeral session keeps no copy of what a tool changes.
        for change in by_tools.iter().filter(|it| it.before.is_none() || self.blobs.is_some()) {
            unseen.insert(Path::new(&change.path), change);
        }
        let mut rest = Vec::new();
        let mut uncopied = Vec::new();
        if let Some(files) = &self.files {
            let above = uncopied_above(files, &unseen)?;
            unseen.retain(|path, change| {
                change.before.is_none()
                    || path.is_absolute()
                    || path.ancestors().any(|it| above.contains(it))
            });
            let mut note_seen = |batch: &[Change]| {
                for change in batch {
                    unseen.remove(Path::new(&change.record.path));
                }
            };
            let found = survey(files, options, &mut |batch| {
                note_seen(&batch);
                sink(batch)
            })?;
            note_seen(&found.rest);
            rest = found.rest;
            uncopied = found.uncopied;
        }
        uncopied.retain(|it| {
            !unseen.contains_key(Path::new(&it.path)) && !self.covers_repository(&it.path)
        });
        for (path, change) in unseen {
            let record = PathChange { after: state_at(&self.project.join(path)), ..change.into() };
            if !is_same(&record.before, &record.after) {
                rest.push(Change { record, entry: None });
            }
        }
        Ok((rest, uncopied))
    }

    /// Lists what has changed in each repository. One that git cannot read counts as unchanged.
    pub fn repository_changes(&self, gate: &Arc<Gate>) -> Vec<RepositoryChanges> {
        let changes_of = |(repository, copy): &(Repository, Checkpoint)| {
            let git = git_in(&repository.checkout, gate, || Origin::Operator("checkpoint")).ok()?;
            let refs = repository.differences(&repository.now(&git, &Cancel::default()).ok()?);
            let mut files: Vec<_> =
                all_changes(copy).ok()?.into_iter().map(|it| it.record).collect();
            // Git also rewrites its index when it only looks.
            if refs.iter().all(|[name, _]| name != INDEX) {
                files.retain(|file| !is_index(file));
            }
            let has_changes = !refs.is_empty() || !files.is_empty();
            has_changes.then(|| RepositoryChanges {
                checkout: held(&repository.checkout),
                refs,
                files,
            })
        };
        self.repositories
            .iter()
            .filter(|(repository, _)| repository.exists())
            .filter_map(changes_of)
            .collect()
    }

    /// Takes back the changes that `find` gives to its sink, and then git's state: what is `recorded`
    /// of it, or else all that differs. `find` returns what cannot be put back.
    pub fn roll_back(
        &self,
        rollback: &mut Rollback,
        recorded: Option<&[RepositoryChanges]>,
        find: &dyn Fn(Sink) -> io::Result<Vec<Leftover>>,
    ) {
        let open_files = &OpenFiles::scan();
        let mut restore_files = || {
            if let Some(files) = &self.files {
                rollback.move_back(files, &|_| true)?;
            }
            let mut pass = Pass::new(rollback, self.source(), open_files);
            let uncopied = find(&mut |batch| pass.restore(batch))?;
            pass.finish().map(|()| uncopied)
        };
        match restore_files() {
            Ok(uncopied) => rollback.name_uncopied(uncopied),
            Err(error) => return rollback.report.fail(".".into(), &error),
        }
        for (repository, copy) in
            self.repositories.iter().filter(|(repository, _)| repository.exists())
        {
            let name = rollback.name(&repository.checkout.join(".git"));
            let own =
                recorded.map(|all| all.iter().find(|it| it.checkout == held(&repository.checkout)));
            if matches!(own, Some(None)) {
                continue;
            }
            if let Err(cause) =
                restore_repository(rollback, (repository, copy), own.flatten(), open_files)
            {
                rollback.report.fail(name, &cause);
            }
        }
    }

    /// Ends a rollback of the turn that began on line `since`, and records it. The
    /// checkpoint stays while a second try could put more back.
    pub fn conclude(
        &self,
        rollback: &Rollback,
        journal: &JournalWriter,
        since: u64,
    ) -> Result<(), String> {
        let report = &rollback.report;
        sync_filesystem(&self.project);
        let record = Record::Undone {
            since,
            by: rollback.by.name().into(),
            patch: rollback.attempt.patch().map(|it| it.to_string_lossy().into()),
            not_restored: report.left.clone(),
            unfinished: report.is_unfinished,
        };
        let recorded = if rollback.has_done_nothing() && rollback.by == gate::Rollback::Atomic {
            Ok(())
        } else {
            journal.record_durably(&record)
        };
        if !report.is_unfinished {
            self.discard();
        }
        recorded
    }
}

/// Returns the paths that were not copied, of those that are or hold one of `paths`.
fn uncopied_above(
    files: &Checkpoint,
    paths: &BTreeMap<&Path, &FileChange>,
) -> io::Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    let mut listing = files.listing()?;
    while !paths.is_empty()
        && let Some(Entry { path, state, .. }) = listing.next()?
    {
        if state.is_none() && paths.keys().any(|it| it.starts_with(&path)) {
            found.insert(path);
        }
    }
    Ok(found)
}

pub fn is_index(file: &PathChange) -> bool {
    file.path == INDEX || file.path.starts_with("sharedindex.")
}

fn checkouts(files: &Checkpoint) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::from_iter(checkout_above(&files.root).map(PathBuf::from));
    let mut ignored = None::<PathBuf>;
    let mut listing = files.listing()?;
    while let Some(Entry { path, state, .. }) = listing.next()? {
        if ignored.as_ref().is_some_and(|top| path.starts_with(top)) {
            continue;
        }
        if let Some(folder) =
            path.parent().filter(|it| path.ends_with(".git") && *it != Path::new(""))
        {
            found.push(files.root.join(folder));
        }
        if state.is_none() {
            ignored = Some(path);
        }
    }
    Ok(found)
}

fn all_changes(copy: &Checkpoint) -> io::Result<Vec<Change>> {
    let mut all = Vec::new();
    let rest = survey(copy, &Options::default(), &mut |batch| {
        all.extend(batch);
        Ok(())
    })?
    .rest;
    all.extend(rest);
    Ok(all)
}

fn restore_git_files(
    rollback: &mut Rollback,
    copy: &Checkpoint,
    files: Vec<Change>,
    open_files: &OpenFiles,
) -> io::Result<()> {
    let counted = rollback.report.files;
    let source = Source { root: &copy.root, checkpoint: Some(copy), blobs: None };
    let mut pass = Pass::new(rollback, source, open_files);
    pass.restore(files).and_then(|()| pass.finish())?;
    rollback.report.files = counted;
    Ok(())
}

fn restore_repository(
    rollback: &mut Rollback,
    (repository, copy): (&Repository, &Checkpoint),
    recorded: Option<&RepositoryChanges>,
    open_files: &OpenFiles,
) -> Result<(), String> {
    let mut files = all_changes(copy).map_err(|error| error.to_string())?;
    files.retain(|it| {
        recorded.is_none_or(|own| own.files.iter().any(|file| file.path == it.record.path))
    });
    let is_restaged = repository.is_restaged();
    if !is_restaged {
        files.retain(|it| !is_index(&it.record));
    }
    // The settings go back first, since git is about to read them.
    let mut names: Vec<_> =
        files.iter().map(|it| it.record.path.clone()).filter(|it| !it.contains('/')).collect();
    restore_git_files(rollback, copy, files, open_files).map_err(|error| error.to_string())?;
    let git = git_in(&repository.checkout, rollback.gate, rollback.origin())?;
    let is_wanted =
        |name: &str| recorded.is_none_or(|own| own.refs.iter().any(|[it, _]| it == name));
    let restored = repository.restore(&git, &rollback.attempt.id, &is_wanted)?;
    let folder = rollback.name(&repository.checkout.join(".git"));
    let report = &mut rollback.report;
    let objects =
        ["rev-list", "--quiet", "--objects", "--indexed-objects", "--missing=allow-promisor"];
    if is_restaged && git.run(&objects, &Cancel::default()).is_err() {
        report.leave(
            format!("{folder}/{INDEX}"),
            "some of what was staged has been pruned; `git reset` mends the index",
        );
    }
    for (name, reason) in restored.left {
        report.leave(format!("{folder}/{name}"), reason);
    }
    for (name, cause) in restored.failed {
        report.fail(format!("{folder}/{name}"), &cause);
    }
    names.extend(restored.names);
    if !names.is_empty() {
        report.notes.push(format!(
            "in {}, put back {}",
            visible(&folder),
            clip(&names.join(", "), 400)
        ));
    }
    report
        .notes
        .extend(restored.kept.map(|refs| format!("the run's commits are kept under {refs}")));
    Ok(())
}
