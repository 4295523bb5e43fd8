//! Saves a repository's state before a turn, and puts it back. Git only adds objects, until it
//! prunes them, so they are not copied.

use super::local::LocalGit;
use super::refs::{self, KEPT, Values};
use crate::ext::checkpoints::copy::survey::{Change, Options, all_changes};
use crate::ext::checkpoints::copy::{Checkpoint, Scope};
use crate::ext::checkpoints::pass::Pass;
use crate::ext::checkpoints::patch::Source;
use crate::ext::checkpoints::rollback::{Rollback, listed};
use crate::journal::views::path_change::{RepositoryChanges, SavedRepository};
use crate::sys::folder::list;
use crate::workspace::git_index::{git_folder, staged_digest};
use crate::workspace::path_state::{changed_at, held, identity, path_of};
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

/// This name stands among the refs for the digest of what is staged.
pub const INDEX: &str = "index";
/// `--worktree` gives each session a branch here.
const SESSION_BRANCHES: &str = "refs/heads/treadle/";
/// What is in these is too large to copy, or in use by others, so only its presence is noted.
const PARTS: [&str; 2] = ["worktrees/", "modules/"];
const CHECK_INDEX: &str = "rev-list --quiet --objects --indexed-objects --missing=allow-promisor";

pub struct Repository {
    pub checkout: PathBuf,
    /// This is a copy of the state in git's own folder.
    pub copy: Checkpoint,
    identity: i64,
    pub before: Values,
}

pub fn is_index(path: &str) -> bool {
    path == INDEX || path.starts_with("sharedindex.")
}

/// Git's folder may be a link, which this follows.
fn folder_identity(folder: &Path) -> io::Result<i64> {
    Ok(identity(&folder.join("."), &folder.metadata()?))
}

impl Repository {
    /// Copies git's own files to `path`, and reads the refs.
    pub fn save(git: &LocalGit, path: PathBuf) -> io::Result<Self> {
        let checkout = git.git.folder.clone();
        let folder = git_folder(&checkout).ok_or(io::ErrorKind::NotFound)?;
        let identity = folder_identity(&folder)?;
        let (mut before, _) = refs::read(git).map_err(io::Error::other)?;
        let copy = Checkpoint::of_git(&folder, path, &git.cancel)?;
        add_others(&mut before, &copy);
        Ok(Self { checkout, copy, identity, before })
    }

    pub fn open(saved: &SavedRepository, path: PathBuf) -> io::Result<Self> {
        let copy = Checkpoint::open(&path_of(&saved.folder), Scope::GitFolder, path, &saved.seal)?;
        let mut before = Values::new();
        before.extend(saved.refs.iter().map(|[name, value]| (name.clone(), value.clone())));
        Ok(Self { checkout: path_of(&saved.checkout), copy, identity: saved.identity, before })
    }

    pub fn to_saved(&self) -> SavedRepository {
        SavedRepository {
            checkout: held(&self.checkout),
            folder: held(&self.copy.root),
            identity: self.identity,
            seal: self.copy.seal.clone(),
            refs: self.before.iter().map(|(name, value)| [name.clone(), value.clone()]).collect(),
        }
    }

    /// Says whether git's folder is still the one that was saved, with its objects.
    pub fn exists(&self) -> bool {
        git_folder(&self.checkout).as_ref() == Some(&self.copy.root)
            && folder_identity(&self.copy.root).is_ok_and(|it| it == self.identity)
    }

    pub fn find_in<'a>(&self, all: &'a [RepositoryChanges]) -> Option<&'a RepositoryChanges> {
        all.iter().find(|it| it.checkout == held(&self.checkout))
    }

    /// Lists the changes in git's own folder. Git also rewrites its index when it only looks.
    pub fn changed_files(&self) -> io::Result<Vec<Change>> {
        let is_restaged = self.before.get(INDEX) != Some(&staged_digest(&self.copy.root));
        let mut files = all_changes(&self.copy, &Options::default(), &mut |_| true)?;
        files.retain(|it| is_restaged || !is_index(&it.record.path));
        Ok(files)
    }

    /// Lists the names whose values differ from the saved ones, each with its value `now`.
    pub fn changed_refs(&self, mut now: Values) -> Vec<[String; 2]> {
        add_others(&mut now, &self.copy);
        let own = [&self.before, &now].map(refs::branch);
        let mut names = BTreeSet::new();
        names.extend(self.before.keys().chain(now.keys()));
        names.retain(|name| self.before.get(*name) != now.get(*name));
        names.retain(|name| !name.starts_with(SESSION_BRANCHES) || own.contains(&name.as_str()));
        let with_value = |name: &String| [name.clone(), now.get(name).cloned().unwrap_or_default()];
        names.into_iter().map(with_value).collect()
    }

    /// Returns the latest time at which a ref may have been set.
    pub fn date_of(&self, name: &str) -> i64 {
        let own = &self.copy.root;
        let shared = std::fs::read_to_string(own.join("commondir")).unwrap_or_default();
        let common = own.join(shared.trim_end());
        let shared = [name, "reftable/tables.list", "packed-refs"].map(|it| common.join(it));
        let mut places = [own.join(name)].into_iter().chain(shared);
        places.find_map(|file| file.metadata().ok()).map_or(0, |file| changed_at(&file))
    }

    pub fn restore_files(&self, rollback: &mut Rollback, files: Vec<Change>) -> io::Result<()> {
        let counted = rollback.report.files;
        let source = Source { root: &self.copy.root, checkpoint: Some(&self.copy), blobs: None };
        let mut pass = Pass::new(rollback, source);
        pass.restore(files).and_then(|()| pass.finish())?;
        rollback.report.files = counted;
        Ok(())
    }

    /// Puts back what is `recorded`, or else all that differs.
    pub fn restore(
        &self,
        rollback: &mut Rollback,
        recorded: Option<&RepositoryChanges>,
    ) -> Result<(), String> {
        let mut files = self.changed_files().map_err(|error| error.to_string())?;
        if let Some(recorded) = recorded {
            files.retain(|it| recorded.files.iter().any(|file| file.path == it.record.path));
        }
        let mut names: Vec<_> = files.iter().map(|it| it.record.path.clone()).collect();
        // The settings go back first, since git is about to read them.
        self.restore_files(rollback, files).map_err(|error| error.to_string())?;
        let git = LocalGit::new(&self.checkout, rollback.gate, rollback.origin())?;
        let folder = rollback.name(&self.checkout.join(".git"));
        if names.iter().any(|it| is_index(it)) && git.run(CHECK_INDEX, &[]).is_err() {
            let reason = "some of what was staged has been pruned; `git reset` mends the index";
            rollback.report.leave(format!("{folder}/{INDEX}"), reason);
        }
        let (now, elsewhere) = refs::read(&git)?;
        let own = ["HEAD", refs::branch(&self.before), refs::branch(&now)];
        let is_shared = self.copy.root.join("commondir").exists()
            || elsewhere.iter().any(|it| it.starts_with(SESSION_BRANCHES));
        let mut wanted = Vec::new();
        for [name, value] in self.changed_refs(now.clone()) {
            if name == INDEX || recorded.is_some_and(|it| it.value_of(&name).is_none()) {
                continue;
            }
            let reason = if PARTS.iter().any(|part| name.starts_with(part)) {
                "the run added or removed this worktree or submodule"
            } else if elsewhere.contains(&name) {
                "this branch is checked out in another worktree"
            } else if name.starts_with("refs/remotes/") {
                "it follows a remote, and no fetch or push is taken back"
            } else if is_shared && !own.contains(&name.as_str()) {
                "a run in another worktree may have changed this ref"
            } else {
                wanted.push([name, value]);
                continue;
            };
            rollback.report.leave(format!("{folder}/{name}"), reason);
        }
        self.clear_refs(&git, &wanted, rollback)?;
        for [name, _] in wanted {
            match self.before.get(&name).map(|old| refs::set(&git, &name, old)) {
                Some(Err(cause)) => rollback.report.fail(format!("{folder}/{name}"), &cause),
                _ => names.push(name),
            }
        }
        if !names.is_empty() {
            rollback.report.notes.push(format!("in {folder}, put back {}", listed(&names)));
        }
        Ok(())
    }

    /// Gives the run's commits refs of their own, and then deletes the refs that are new.
    fn clear_refs(
        &self,
        git: &LocalGit,
        changed: &[[String; 2]],
        rollback: &mut Rollback,
    ) -> Result<(), String> {
        let attempt = &rollback.attempt.id;
        let known: BTreeSet<_> = self.before.values().flat_map(|value| refs::ids(value)).collect();
        let mut keeping = String::new();
        let mut deleting = String::new();
        for [name, value] in changed {
            for (at, id) in refs::ids(value).filter(|id| !known.contains(id)).enumerate() {
                let name = if at == 0 { name.clone() } else { format!("{name}-{at}") };
                keeping += &refs::keeping(attempt, &name, id);
            }
            if !self.before.contains_key(name) {
                deleting += &format!("delete {name}\n");
            }
        }
        git.feed("update-ref --no-deref --stdin", keeping.as_bytes())?;
        if !keeping.is_empty() {
            rollback.report.notes.push(format!("the run's commits are kept under {KEPT}{attempt}"));
        }
        git.feed("update-ref --no-deref --stdin", deleting.as_bytes())
    }
}

/// Adds what is no ref, but is compared like one.
fn add_others(values: &mut Values, git: &Checkpoint) {
    values.insert(INDEX.into(), staged_digest(&git.root));
    for part in PARTS {
        for (name, _) in list(&git.root.join(part)).unwrap_or_default() {
            let name = name.to_string_lossy();
            // A session's branch is named after the start of its worktree's name.
            let branch = format!("{SESSION_BRANCHES}{}", name.get(..8).unwrap_or(&name));
            if !values.contains_key(&branch) {
                values.insert(format!("{part}{name}"), "present".into());
            }
        }
    }
}
