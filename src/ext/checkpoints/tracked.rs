//! All that is saved of a project before a turn: its files, and the state of its repositories.

use super::attempt::remove_own;
use super::copy::survey::{Change, Found, Options, Sink, survey};
use super::copy::{Checkpoint, Entry};
use super::git::repository::Repository;
use super::git::{LocalGit, checkout_above, refs};
use super::pass::Pass;
use super::patch::Source;
use super::rollback::Rollback;
use crate::base::cancel::Cancel;
use crate::gate::{Gate, Origin};
use crate::journal::blobs::Blobs;
use crate::journal::views::path_change::{Leftover, PathChange, RepositoryChanges, is_same};
use crate::message::FileChange;
use crate::workspace::path_state::{held, path_of, state_at};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Default)]
pub struct Saved {
    pub project: PathBuf,
    /// A turn that was not tracked has none, and a good turn's is dropped once blobs can undo it.
    pub files: Option<Checkpoint>,
    pub blobs: Option<Blobs>,
    /// The checkout that holds the project is the first, if there is one.
    pub repositories: Vec<Repository>,
    /// Each sentence says why a repository could not be saved.
    pub gaps: Vec<String>,
}

/// Gives the changes to take back to its sink, and returns what cannot be put back.
pub type Finder<'a> = &'a dyn Fn(Sink) -> io::Result<Vec<Leftover>>;

/// Names the checkpoint of a turn's repository with this number.
pub fn repository_copy(files: &Path, number: usize) -> PathBuf {
    files.with_added_extension(format!("git{number}"))
}

impl Saved {
    /// Copies the project to `path`.
    pub fn take(gate: &Arc<Gate>, path: &Path, cancel: &Cancel) -> io::Result<Self> {
        let files = Checkpoint::of_project(gate, path.into(), cancel)?;
        let checkouts = checkouts(&files).inspect_err(|_| remove_own(path))?;
        let mut saved = Self { project: files.root.clone(), files: Some(files), ..Self::default() };
        for top in checkouts {
            let copy = repository_copy(path, saved.repositories.len());
            let git = LocalGit::new(&top, gate, || Origin::Operator("checkpoint"));
            let save = |git| Repository::save(&LocalGit { cancel: cancel.clone(), ..git }, copy);
            match git.map_err(io::Error::other).and_then(save) {
                Ok(repository) => saved.repositories.push(repository),
                Err(cause) => saved.gaps.push(format!("{}: {cause}", top.display())),
            }
            cancel.check().inspect_err(|_| saved.discard())?;
        }
        Ok(saved)
    }

    pub fn source(&self) -> Source<'_> {
        Source { root: &self.project, checkpoint: self.files.as_ref(), blobs: self.blobs.as_ref() }
    }

    pub fn copies(&self) -> impl Iterator<Item = &Checkpoint> {
        self.files.iter().chain(self.repositories.iter().map(|it| &it.copy))
    }

    pub fn discard(&self) {
        for copy in self.copies() {
            remove_own(&copy.path);
        }
    }

    pub fn existing_repositories(&self) -> impl Iterator<Item = &Repository> {
        self.repositories.iter().filter(|it| it.exists())
    }

    /// Finds all changes, among them those `by_tools` to files that the checkpoint has no copy of.
    pub fn survey(&self, by_tools: &[FileChange], how: &Options, sink: Sink) -> io::Result<Found> {
        let mut unseen = BTreeMap::new();
        // An ephemeral session keeps no copy of what a tool changes.
        for change in by_tools.iter().filter(|it| it.before.is_none() || self.blobs.is_some()) {
            unseen.insert(Path::new(&change.path), change);
        }
        let mut found = Found::default();
        if let Some(files) = &self.files {
            let uncopied = uncopied_among(files, &Vec::from_iter(unseen.keys().copied()))?;
            unseen.retain(|path, change| change.before.is_none() || uncopied.contains(path));
            let mut note_seen = |batch: &[Change]| {
                for change in batch {
                    unseen.remove(Path::new(&change.record.path));
                }
            };
            found = survey(files, how, &mut |batch| {
                note_seen(&batch);
                sink(batch)
            })?;
            note_seen(&found.rest);
        }
        // The state of these can be put back, though they are not copied whole.
        let gits: Vec<_> =
            self.existing_repositories().map(|it| it.checkout.join(".git")).collect();
        found.uncopied.retain(|it| !gits.contains(&self.project.join(path_of(&it.path))));
        found.uncopied.retain(|it| !unseen.contains_key(Path::new(&it.path)));
        for (path, change) in unseen {
            let record = PathChange { after: state_at(&self.project.join(path)), ..change.into() };
            if !is_same(&record.before, &record.after) {
                found.rest.push(Change { record, entry: None });
            }
        }
        Ok(found)
    }

    /// Lists what has changed in each repository. One that git cannot read counts as unchanged.
    pub fn repository_changes(&self, gate: &Arc<Gate>) -> Vec<RepositoryChanges> {
        let changes_of = |it: &Repository| {
            let git = LocalGit::new(&it.checkout, gate, || Origin::Operator("checkpoint")).ok()?;
            let refs = it.changed_refs(refs::read(&git).ok()?.0);
            let files = it.changed_files().ok()?.into_iter().map(|file| file.record).collect();
            Some(RepositoryChanges { checkout: held(&it.checkout), refs, files })
        };
        let all = self.existing_repositories().filter_map(changes_of);
        all.filter(|it| !it.refs.is_empty() || !it.files.is_empty()).collect()
    }

    /// Takes back the files, and then git's state: what is recorded in `git`, or else all of it.
    pub fn roll_back(
        &self,
        rollback: &mut Rollback,
        git: Option<&[RepositoryChanges]>,
        find: Finder,
    ) {
        let mut restore_files = || {
            if let Some(files) = &self.files {
                rollback.move_back(files, &|_| true)?;
            }
            let mut pass = Pass::new(rollback, self.source());
            let uncopied = find(&mut |batch| pass.restore(batch))?;
            pass.finish().map(|()| uncopied)
        };
        match restore_files() {
            Ok(uncopied) => rollback.name_uncopied(uncopied),
            Err(error) => return rollback.report.fail(".".into(), &error),
        }
        for repository in self.existing_repositories() {
            let recorded = git.and_then(|all| repository.find_in(all));
            if recorded.is_some() == git.is_some()
                && let Err(cause) = repository.restore(rollback, recorded)
            {
                rollback.report.fail(rollback.name(&repository.checkout.join(".git")), &cause);
            }
        }
    }
}

/// Returns those of the paths that the checkpoint does not cover.
fn uncopied_among<'a>(files: &Checkpoint, paths: &[&'a Path]) -> io::Result<BTreeSet<&'a Path>> {
    let mut found = BTreeSet::new();
    found.extend(paths.iter().filter(|it| it.is_absolute()));
    let mut listing = files.listing()?;
    while let Some(Entry { path, state, .. }) = listing.next_if(&|_| !paths.is_empty())? {
        found.extend(paths.iter().filter(|it| state.is_none() && it.starts_with(&path)));
    }
    Ok(found)
}

fn checkouts(files: &Checkpoint) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::from_iter(checkout_above(&files.root).map(PathBuf::from));
    let mut listing = files.listing()?;
    while let Some(Entry { path, state, .. }) = listing.next()? {
        if path.ends_with(".git") && path != Path::new(".git") {
            found.extend(path.parent().map(|folder| files.root.join(folder)));
        }
        // A repository inside an ignored folder is not saved.
        while state.is_none() && listing.next_if(&|next| next.starts_with(&path))?.is_some() {}
    }
    Ok(found)
}
