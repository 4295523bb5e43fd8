//! Saves a repository's state before a turn, and puts it back. Objects are only added by git, so
//! they need no copy.

use super::refs::{self, KEPT, Refs};
use crate::base::cancel::Cancel;
use crate::gate::effect::git::Git;
use crate::gate::{Gate, Origin};
use crate::journal::views::path_change::{SavedRepository, Seal};
use crate::sys::folder::list;
use crate::tools::git;
use crate::workspace::git_index::{git_folder, staged_digest};
use crate::workspace::ignore::Ignore;
use crate::workspace::path_state::{changed_at, held, identity, path_of};
use crate::workspace::repository_root;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// This name stands among the refs for the digest of what is staged.
pub const INDEX: &str = "index";
/// `--worktree` gives each session a branch here.
const SESSION_BRANCHES: &str = "refs/heads/treadle/";

const PARTS: [&str; 2] = ["worktrees/", "modules/"];

pub struct Repository {
    pub checkout: PathBuf,
    pub folder: PathBuf,
    identity: i64,
    pub before: BTreeMap<String, String>,
}

/// What became of the refs in a rollback.
#[derive(Default)]
pub struct Restored {
    pub names: Vec<String>,
    /// The run's commits are below this ref.
    pub kept: Option<String>,
    pub left: Vec<(String, &'static str)>,
    pub failed: Vec<(String, String)>,
}

/// Returns the top of the checkout that holds a project, unless that ignores the whole project.
pub fn checkout_above(project: &Path) -> Option<&Path> {
    repository_root(project)
        .filter(|top| *top == project || !Ignore::above(project, project).hide_all_of(project))
}

/// Returns a git that can reach no other repository: none above `checkout`, and no remote.
pub fn git_in(
    checkout: &Path,
    gate: &Arc<Gate>,
    origin: fn() -> Origin<'static>,
) -> Result<Git, String> {
    let mut git = git::find(gate.clone(), origin, checkout)?;
    let above = checkout.parent().unwrap_or(checkout);
    git.environment
        .retain(|(name, _)| name != "GIT_CEILING_DIRECTORIES" && name != "GIT_ALLOW_PROTOCOL");
    git.environment.extend([
        ("GIT_CEILING_DIRECTORIES".into(), above.into()),
        ("GIT_ALLOW_PROTOCOL".into(), "none".into()),
    ]);
    Ok(git)
}

impl Repository {
    pub fn read(git: &Git, cancel: &Cancel) -> Result<Self, String> {
        let folder = git_folder(&git.folder).ok_or("its `.git` leads nowhere")?;
        let identity = identity(&folder.metadata().map_err(|error| error.to_string())?);
        let mut repository =
            Self { checkout: git.folder.clone(), folder, identity, before: BTreeMap::new() };
        repository.before = repository.now(git, cancel)?.values;
        Ok(repository)
    }

    pub fn from_saved(saved: &SavedRepository) -> Self {
        let mut before = BTreeMap::new();
        for [name, value] in &saved.refs {
            before.insert(name.clone(), value.clone());
        }
        Self {
            checkout: path_of(&saved.checkout),
            folder: path_of(&saved.folder),
            identity: saved.identity,
            before,
        }
    }

    pub fn to_saved(&self, seal: &Seal) -> SavedRepository {
        SavedRepository {
            checkout: held(&self.checkout),
            folder: held(&self.folder),
            identity: self.identity,
            seal: seal.clone(),
            refs: self.before.iter().map(|(name, value)| [name.clone(), value.clone()]).collect(),
        }
    }

    /// Says whether git's folder is still the one that was saved, with its objects.
    pub fn exists(&self) -> bool {
        git_folder(&self.checkout).as_ref() == Some(&self.folder)
            && self.folder.metadata().is_ok_and(|it| identity(&it) == self.identity)
    }

    pub fn is_restaged(&self) -> bool {
        self.before.get(INDEX) != Some(&staged_digest(&self.folder))
    }

    pub fn now(&self, git: &Git, cancel: &Cancel) -> Result<Refs, String> {
        let mut refs = refs::read(git, cancel)?;
        refs.values.insert(INDEX.into(), staged_digest(&self.folder));
        // These are too large to copy, or in use by others, so only their presence is noted.
        for part in PARTS {
            for (name, _) in list(&self.folder.join(part)).unwrap_or_default() {
                let name = name.to_string_lossy();
                if !refs.values.contains_key(&format!("{SESSION_BRANCHES}{name}")) {
                    refs.values.insert(format!("{part}{name}"), "present".into());
                }
            }
        }
        Ok(refs)
    }

    /// Lists the names whose values differ from the saved ones, each with its value now.
    pub fn differences(&self, now: &Refs) -> Vec<[String; 2]> {
        let mut names = BTreeSet::new();
        names.extend(self.before.keys().chain(now.values.keys()));
        let is_own = |name: &str| [&self.before, &now.values].map(refs::branch).contains(&name);
        names.retain(|name| {
            self.before.get(*name) != now.values.get(*name)
                && (!name.starts_with(SESSION_BRANCHES) || is_own(name))
        });
        names
            .into_iter()
            .map(|name| [name.clone(), now.values.get(name).cloned().unwrap_or_default()])
            .collect()
    }

    /// Returns the latest time at which a ref may have been set.
    pub fn date_of(&self, name: &str) -> i64 {
        let shared = std::fs::read_to_string(self.folder.join("commondir")).unwrap_or_default();
        let common = self.folder.join(shared.trim_end());
        let places = [
            self.folder.join(name),
            common.join(name),
            common.join("reftable/tables.list"),
            common.join("packed-refs"),
        ];
        places.iter().find_map(|file| file.metadata().ok()).map_or(0, |file| changed_at(&file))
    }

    /// Gives the names that `is_wanted` accepts their old values. New commits get refs of their own
    /// first, below the name of the `attempt`.
    pub fn restore(
        &self,
        git: &Git,
        attempt: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Restored, String> {
        let now = self.now(git, &Cancel::default())?;
        let own = ["HEAD", refs::branch(&self.before), refs::branch(&now.values)];
        let is_shared = self.folder.join("commondir").exists()
            || now.elsewhere.iter().any(|it| it.starts_with(SESSION_BRANCHES));
        let known: BTreeSet<_> = self.before.values().flat_map(|value| refs::ids(value)).collect();
        let mut restored = Restored::default();
        let mut keeping = String::new();
        let mut deleting = String::new();
        for [name, value] in
            self.differences(&now).into_iter().filter(|[name, _]| name != INDEX && is_wanted(name))
        {
            if PARTS.iter().any(|part| name.starts_with(part)) {
                restored.left.push((name, "the run added or removed this worktree or submodule"));
            } else if now.elsewhere.contains(&name) {
                restored.left.push((name, "this branch is checked out in another worktree"));
            } else if name.starts_with("refs/remotes/") {
                restored
                    .left
                    .push((name, "it follows a remote, and no fetch or push is taken back"));
            } else if is_shared && !own.contains(&name.as_str()) {
                restored.left.push((name, "a run in another worktree may have changed this ref"));
            } else {
                for (at, id) in refs::ids(&value).filter(|id| !known.contains(id)).enumerate() {
                    keeping += &refs::keeping(
                        attempt,
                        &if at == 0 { name.clone() } else { format!("{name}-{at}") },
                        id,
                    );
                }
                if !self.before.contains_key(&name) {
                    deleting += &format!("delete {name}\n");
                }
                restored.names.push(name);
            }
        }
        if !keeping.is_empty() {
            restored.kept = Some(format!("{KEPT}{attempt}"));
        }
        refs::update(git, keeping)?;
        refs::update(git, deleting)?;
        restored.names.retain(|name| {
            let set = self.before.get(name).map_or(Ok(()), |value| refs::set(git, name, value));
            set.map_err(|cause| restored.failed.push((name.clone(), cause))).is_ok()
        });
        Ok(restored)
    }
}
