//! A session's own git worktree. The user's files, index and branch are only read, and a worktree
//! is removed only if it is, byte for byte, as this process made it.

#![allow(
    clippy::disallowed_methods,
    reason = "the worktree and its scratch index are in Treadle's own folder"
)]

use crate::base::cancel::Cancel;
use crate::base::{copy_and_hash, hex};
use crate::config::Settings;
use crate::config::trust::{self, Trust};
use crate::gate::effect::git::Git;
use crate::gate::{Gate, Origin};
use crate::sys::folder::list;
use crate::sys::io::{create_private_dir, open_regular};
use crate::tools::git;
use crate::workspace::repository_root;
use crate::workspace::scope::real_path;
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub struct Worktree {
    /// The project's counterpart, which is below the top if the project is below its repository's.
    pub project: PathBuf,
    top: PathBuf,
    id: String,
    /// The state at creation is unknown for a worktree that an earlier process left with work in
    /// it.
    made: Option<Made>,
}

struct Made {
    /// Git runs in the user's checkout, since the session can rewrite the worktree's `.git`.
    git: Git,
    commit: String,
    /// The worktree's index file, and the tree that is staged there.
    index: PathBuf,
    staged: String,
    /// One digest is of the names and sizes, which is quick, and the other of the contents too.
    digests: [String; 2],
}

impl Worktree {
    /// Locates a session's worktree, whether or not it exists.
    fn of(settings: &Settings, id: &str) -> Result<Self, String> {
        let project = &settings.project;
        let folder = settings.home.state()?.join("worktrees");
        let top = real_path(&folder).unwrap_or(folder).join(id);
        let root = repository_root(project).unwrap_or(project);
        let mut inside = top.clone();
        inside.extend(project.strip_prefix(root).into_iter().flatten());
        Ok(Self { project: inside, top, id: id.into(), made: None })
    }

    /// Returns the id of the session whose worktree holds this folder, or held it.
    pub fn owner<'a>(settings: &Settings, folder: &'a Path) -> Option<&'a str> {
        let below = folder.strip_prefix(&Self::of(settings, "").ok()?.top).ok()?;
        if folder == settings.project {
            return None;
        }
        below.iter().next()?.to_str()
    }

    /// Finds the worktree that a session left.
    pub fn find(settings: &Settings, id: &str) -> Option<Self> {
        Self::of(settings, id).ok().filter(|it| it.top.join(".git").exists() && it.project.is_dir())
    }

    /// Creates a worktree that copies the user's checkout, or `like`, with uncommitted changes.
    pub fn create(
        settings: &Settings,
        gate: Gate,
        id: &str,
        like: Option<&Self>,
        cancel: &Cancel,
    ) -> Result<Self, String> {
        let failed =
            |cause: &str| format!("cannot make a worktree: {cause}, or pass --no-worktree");
        let root = repository_root(&settings.project).ok_or_else(|| {
            let project = settings.project.display();
            failed(&format!("{project} is not in a git repository; run `git init` and commit"))
        })?;
        let git = git::find(gate.into(), || Origin::Operator("worktree"), root)
            .map_err(|cause| failed(&cause))?;
        let source = git.at(like.map_or(root, |like| &like.top));
        let mend = |cause: String| failed(&format!("{cause}; mend that"));
        let commit = source
            .run(&["rev-list", "-1", "--ignore-missing", "HEAD", "--"], cancel)
            .map_err(mend)?;
        if commit.is_empty() {
            return Err(failed("the repository has no commit yet; make one"));
        }
        let mut worktree = Self::of(settings, id)?;
        let folder = worktree.top.with_file_name("");
        let top = worktree.top.to_string_lossy().into_owned();
        let branch = worktree.branch();
        create_private_dir(&folder)
            .map_err(|error| mend(format!("{}: {error}", folder.display())))?;
        // The worktree's folder was deleted, and its branch may hold work.
        if !git.run(&["branch", "--list", &branch], cancel).map_err(mend)?.is_empty() {
            git.run(&["worktree", "add", "--quiet", "--force", &top, &branch], cancel)
                .map_err(mend)?;
            fs::create_dir_all(&worktree.project).map_err(|error| mend(error.to_string()))?;
            return Ok(worktree);
        }
        let trees =
            snapshot(&source, &worktree.top.with_extension("index"), cancel).map_err(mend)?;
        let add = ["worktree", "add", "--quiet", "--no-checkout", "-b", &branch, &top, &commit];
        git.run(&add, cancel).map_err(mend)?;
        match worktree.fill(settings, &git, &commit, &trees, cancel) {
            Ok(made) => worktree.made = Some(made),
            Err(cause) => {
                let _ = worktree.remove(&git, &commit);
                return Err(mend(cause));
            }
        }
        Ok(worktree)
    }

    fn fill(
        &self,
        settings: &Settings,
        git: &Git,
        commit: &str,
        [staged, files]: &[String; 2],
        cancel: &Cancel,
    ) -> Result<Made, String> {
        let inside = git.at(&self.top);
        inside.run(&["read-tree", "--reset", "-u", "--no-recurse-submodules", files], cancel)?;
        inside.run(&["read-tree", "--reset", staged], cancel)?;
        let index = index_of(&inside, cancel)?;
        let staged = inside.run(&["write-tree"], cancel)?;
        let finish = || {
            fs::create_dir_all(&self.project)?;
            self.copy_trusted(settings)?;
            io::Result::Ok([digest(&self.top, false)?, digest(&self.top, true)?])
        };
        let digests = finish().map_err(|error| format!("{}: {error}", self.top.display()))?;
        Ok(Made { git: git.clone(), commit: commit.into(), index, staged, digests })
    }

    /// Copies the trusted files. Trust covers the whole set, so those that git ignores come too.
    fn copy_trusted(&self, settings: &Settings) -> io::Result<()> {
        let Settings { home, project, trust: Trust::Given(_), .. } = settings else {
            return Ok(());
        };
        for name in trust::files(home, project).map_err(io::Error::other)? {
            let from = project.join(&name);
            let to = real_path(&self.project.join(&name))?;
            if from.exists() && !to.exists() && to.starts_with(&self.top) {
                fs::create_dir_all(to.with_file_name(""))?;
                fs::copy(from, to)?;
            }
        }
        Ok(())
    }

    fn branch(&self) -> String {
        format!("treadle/{}", self.id.get(..8).unwrap_or(&self.id))
    }

    pub fn whereabouts(&self) -> String {
        format!("the worktree {}, on the branch {}", self.top.display(), self.branch())
    }

    /// Removes the worktree if nothing in it has changed. Otherwise, says where it is.
    pub fn close(mut self) -> Option<String> {
        if self.remove_if_unchanged() {
            return None;
        }
        Some(format!("this session's work is in {}", self.whereabouts()))
    }

    fn remove_if_unchanged(&mut self) -> bool {
        let unchanged = self.made.take().filter(|made| self.is_as(made));
        unchanged.is_some_and(|made| self.remove(&made.git, &made.commit).is_ok())
    }

    /// Says whether the worktree is as it was made. In doubt, it is not.
    fn is_as(&self, made: &Made) -> bool {
        let same = |(kept, contents): (&String, bool)| {
            digest(&self.top, contents).is_ok_and(|now| now == *kept)
        };
        let head = format!("worktrees/{}/HEAD", self.id);
        // Work can also be in commits that have been left behind, which only the log still names.
        let visited = ["rev-list", "--walk-reflogs", &head, "--"];
        let heads = ["rev-parse", &head, &format!("refs/heads/{}", self.branch())];
        let stayed = |args: &[&str]| {
            let commits = made.git.run(args, &Cancel::default());
            commits.is_ok_and(|commits| commits.lines().all(|commit| commit == made.commit))
        };
        made.digests.iter().zip([false, true]).all(same)
            && stayed(&heads)
            && stayed(&visited)
            && made.git.with_index(&made.index).run(&["write-tree"], &Cancel::default()).as_ref()
                == Ok(&made.staged)
    }

    /// Removes the worktree. It needs `--force` for the copy of the user's uncommitted changes.
    fn remove(&self, git: &Git, commit: &str) -> Result<(), String> {
        let top = self.top.to_string_lossy();
        let cancel = Cancel::default();
        git.run(&["worktree", "remove", "--force", &top], &cancel)?;
        git.run(&["update-ref", "-d", &format!("refs/heads/{}", self.branch()), commit], &cancel)
            .map(drop)
    }
}

/// Dropping a worktree cleans up after a session that failed to open.
impl Drop for Worktree {
    fn drop(&mut self) {
        self.remove_if_unchanged();
    }
}

/// Hashes everything below `top`, ignored files included, which git would not count as a change.
fn digest(top: &Path, contents: bool) -> io::Result<String> {
    let mut hash = Sha256::new();
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let about = path.symlink_metadata()?;
        let size = if about.is_dir() { 0 } else { about.len() };
        hash.update(format!("{path:?} {} {size}\n", about.mode()));
        if about.is_dir() {
            pending.extend(list(&path)?.into_iter().map(|(name, _)| path.join(name)));
        } else if about.is_symlink() {
            hash.update(path.read_link()?.as_os_str().as_encoded_bytes());
        } else if contents {
            hash.update(copy_and_hash(&mut open_regular(&path)?, &mut io::sink())?.0);
        }
    }
    Ok(hex(&hash.finalize()))
}

fn index_of(git: &Git, cancel: &Cancel) -> Result<PathBuf, String> {
    Ok(git.folder.join(git.run(&["rev-parse", "--git-path", "index"], cancel)?))
}

/// Returns the trees of what is staged and of the files, by way of a copy of the index at
/// `scratch`.
fn snapshot(source: &Git, scratch: &Path, cancel: &Cancel) -> Result<[String; 2], String> {
    let index = index_of(source, cancel)?;
    // By the index's own time, git knows which of its entries it cannot rely on.
    let copied = index.metadata().and_then(|original| {
        fs::copy(&index, scratch)?;
        File::open(scratch)?.set_modified(original.modified()?)
    });
    if let Err(error) = copied
        && index.exists()
    {
        return Err(format!("cannot copy {}: {error}", index.display()));
    }
    let git = source.with_index(scratch);
    // An index with conflicts has no tree.
    let staged = git.run(&["write-tree"], cancel).unwrap_or("HEAD".into());
    // Treadle's own folder may be in the repository. Git refuses to exclude what it ignores.
    let state = scratch.ancestors().nth(2);
    let state = state.and_then(|state| state.strip_prefix(&source.folder).ok()?.to_str());
    let state =
        state.filter(|state| git.run(&["check-ignore", "--quiet", "--", state], cancel).is_err());
    let but_state = state.map_or(".".into(), |state| format!(":(exclude,literal){state}"));
    let added = git.run(&["add", "--all", "--", ".", &but_state], cancel);
    let files = added.and_then(|_| git.run(&["write-tree"], cancel));
    let _ = fs::remove_file(scratch);
    Ok([staged, files?])
}
