//! `--commit`: commits a turn's changes, and none of the user's other work.

use super::refs;
use super::repository::Repository;
use crate::base::cancel::Cancel;
use crate::base::text::{clip, one_line, printable};
use crate::gate::Permit;
use crate::gate::effect::git::Git;
use crate::journal::views::path_change::{PathChange, PlannedCommit, is_same};
use crate::workspace::encoding::visible;
use crate::workspace::path_state::{has_content, path_of, state_at};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub const SESSION_TRAILER: &str = "Treadle-Session: ";
pub const HEAD_TRAILER: &str = "Treadle-Journal: ";
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

pub struct Committer {
    git: Git,
    /// These paths, from the top of the checkout, had changes of the user's when the turn began.
    dirty: BTreeSet<String>,
}

/// A commit that lacks only its message. Its permits are recorded before the turn's end, so that
/// the message can name the journal's last line.
pub struct Prepared {
    pub plan: PlannedCommit,
    git: Git,
    permits: [Permit; 2],
    /// The branch must still have this value.
    tip: String,
    keeping: String,
    paths: Paths,
}

/// Each list has paths from the top of the checkout, with a NUL after each.
#[derive(Default)]
struct Paths {
    removed: Vec<u8>,
    present: Vec<u8>,
}

impl Paths {
    fn stage(&self, git: &Git) -> Result<(), String> {
        let cancel = &Cancel::default();
        git.feed(
            &["update-index", "-z", "--force-remove", "--stdin"],
            self.removed.clone(),
            cancel,
        )?;
        git.feed(
            &["update-index", "-z", "--add", "--replace", "--stdin"],
            self.present.clone(),
            cancel,
        )
        .map(drop)
    }
}

fn split(output: &str) -> impl Iterator<Item = &str> {
    output.split_terminator('\0')
}

/// Lists what `git diff-tree` finds between `sides`, as [`PlannedCommit::files`] has it.
pub fn raw_changes(git: &Git, sides: &[&str]) -> Result<Vec<String>, String> {
    let args = [
        "diff-tree",
        "-r",
        "-z",
        "--raw",
        "--root",
        "--no-commit-id",
        "--no-renames",
        "--no-abbrev",
        "--ignore-submodules=none",
    ];
    let output = git.run(&[&args[..], sides, &["--"]].concat(), &Cancel::default())?;
    Ok(split(&output).collect::<Vec<_>>().chunks(2).map(|pair| pair.join("\t")).collect())
}

impl Committer {
    /// Fails before any work is done if there could be no commit at the end.
    pub fn new(git: Git, repository: &Repository, cancel: &Cancel) -> Result<Self, String> {
        check_is_at_rest(repository)?;
        for identity in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            git.run(&["var", identity], cancel).map_err(
                |_| "git does not know who commits; set user.name and user.email with `git config`",
            )?;
        }
        let status = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=all",
        ];
        let mut dirty = BTreeSet::new();
        dirty.extend(
            split(&git.run(&status, cancel)?).filter_map(|line| line.get(3..)).map(String::from),
        );
        // Git has been told not to look at these, so they may hold anything.
        let listed = git.run(&["ls-files", "-v", "-z"], cancel)?;
        dirty.extend(
            split(&listed)
                .filter(|line| !line.starts_with('H'))
                .filter_map(|line| line.get(2..))
                .map(String::from),
        );
        Ok(Self { git, dirty })
    }

    /// Stages the changes below `project`, by way of an index at `scratch`. Returns no commit if
    /// git sees no difference. `tell` hears of changes that git ignores.
    pub fn prepare(
        &self,
        repository: &Repository,
        (project, changes): (&Path, &[&PathChange]),
        scratch: &Path,
        attempt: &str,
        tell: &dyn Fn(String),
    ) -> Result<Option<Prepared>, String> {
        let run = |args: &[&str]| self.git.run(args, &Cancel::default());
        check_is_at_rest(repository)?;
        let now = repository.now(&self.git, &Cancel::default())?.values;
        let [old_branch, branch] = [&repository.before, &now].map(refs::branch);
        let parent = repository.before.get(old_branch);
        let tip = now.get(branch);
        if branch != old_branch && (branch == "HEAD" || repository.before.contains_key(branch)) {
            return Err(format!("the run left {old_branch} for {branch}"));
        }
        let mut keeping = String::new();
        if let Some(tip) = tip.filter(|tip| Some(*tip) != parent) {
            self.check_can_replace(parent, branch)?;
            keeping = refs::keeping(attempt, branch, tip);
        }
        let base = parent
            .map_or_else(|| run(&["hash-object", "-t", "tree", "--stdin"]), |id| Ok(id.clone()))?;
        let (tree, paths) = self.write_tree(&base, (project, changes), scratch, tell)?;
        let files = raw_changes(&self.git, &[&base, &tree])?;
        if files.is_empty() {
            return Ok(None);
        }
        let mut commit = vec!["commit-tree", &tree];
        if let Some(parent) = parent {
            commit.extend(["-p", parent]);
        }
        if run(&["config", "--type=bool", "commit.gpgSign"]).is_ok_and(|value| value == "true") {
            commit.push("-S");
        }
        let permits = [
            self.git.authorize(&commit)?,
            self.git.authorize(&["update-ref", "-m", "treadle: commit", "--stdin"])?,
        ];
        let tip = tip.cloned().unwrap_or("0".repeat(tree.len()));
        let plan = PlannedCommit { branch: branch.into(), tree, files };
        Ok(Some(Prepared { plan, git: self.git.clone(), permits, tip, keeping, paths }))
    }

    /// The run's own commits give way to the one, unless they are on other branches too.
    fn check_can_replace(&self, parent: Option<&String>, branch: &str) -> Result<(), String> {
        let run = |args: &[&str]| self.git.run(args, &Cancel::default());
        let range = parent.map_or("HEAD".into(), |parent| format!("{parent}..HEAD"));
        let is_ahead = parent
            .is_none_or(|parent| run(&["merge-base", "--is-ancestor", parent, "HEAD"]).is_ok());
        let own = format!("--exclude={}", branch.trim_start_matches("refs/heads/"));
        let unshared = run(&["rev-list", &range, "--not", &own, "--branches", "--remotes", "--"])?;
        if !is_ahead || unshared != run(&["rev-list", &range, "--"])? {
            return Err(format!("the run reset, merged into or pushed {branch}"));
        }
        Ok(())
    }

    fn write_tree(
        &self,
        base: &str,
        (project, changes): (&Path, &[&PathChange]),
        scratch: &Path,
        tell: &dyn Fn(String),
    ) -> Result<(String, Paths), String> {
        let cancel = &Cancel::default();
        let top = &self.git.folder;
        let git = self.git.with_index(scratch);
        git.run(&["read-tree", base], cancel)?;
        let ignored = git.run(
            &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"],
            cancel,
        )?;
        let ignored: BTreeSet<PathBuf> = split(&ignored).map(|name| top.join(name)).collect();
        let mut paths = Paths::default();
        let [mut skipped, mut shared, mut nested] = [Vec::new(), Vec::new(), Vec::new()];
        let mut files = Vec::new();
        for change in changes
            .iter()
            .filter(|it| it.of_file().is_some() || path_of(&it.path).ends_with(".git"))
        {
            let path = project.join(path_of(&change.path));
            let mut inside = path.ancestors().take_while(|above| above != top);
            let name = path.strip_prefix(top).unwrap_or(&path);
            if name.is_absolute() || inside.clone().any(|above| ignored.contains(above)) {
                skipped.push(visible(&change.path));
            } else if inside.any(|above| above.ends_with(".git") || above.join(".git").exists()) {
                nested.push(visible(&change.path));
            } else if self.dirty.contains(&*name.to_string_lossy()) {
                shared.push(visible(&change.path));
            } else {
                let list = if change.after.as_ref().is_some_and(has_content) {
                    &mut paths.present
                } else {
                    &mut paths.removed
                };
                list.extend(name.as_os_str().as_encoded_bytes().iter().chain(b"\0"));
                files.push((path, change));
            }
        }
        for (paths, fault) in
            [(shared, "you had changed these too"), (nested, "these are in another repository")]
        {
            if !paths.is_empty() {
                return Err(format!("{fault}: {}", clip(&paths.join(", "), 2000)));
            }
        }
        paths.stage(&git)?;
        if let Some((_, change)) =
            files.iter().find(|(path, change)| !is_same(&state_at(path), &change.after))
        {
            return Err(format!("{} is still being changed", visible(&change.path)));
        }
        if !skipped.is_empty() {
            tell(format!(
                "not committed, since git ignores them: {}",
                clip(&skipped.join(", "), 2000)
            ));
        }
        Ok((git.run(&["write-tree"], cancel)?, paths))
    }
}

fn check_is_at_rest(repository: &Repository) -> Result<(), String> {
    match UNFINISHED.iter().find(|name| repository.folder.join(name).exists()) {
        Some(name) => {
            Err(format!("git is in the middle of an operation ({name}); finish or abort it"))
        }
        None => Ok(()),
    }
}

impl Prepared {
    /// Stages the commit's paths in the user's own index, which keeps all else that it has.
    pub fn stage(&self) -> Result<(), String> {
        self.paths.stage(&self.git)
    }

    /// Returns the new commit's id.
    pub fn commit(self, answer: &str, session: &str, head: &str) -> Result<String, String> {
        let [make, advance] = self.permits;
        let message =
            format!("{}\n\n{SESSION_TRAILER}{session}\n{HEAD_TRAILER}{head}\n", message_of(answer));
        let id = self.git.output(make, message.into(), &Cancel::default())?.trim_end().to_owned();
        let updates = format!("update HEAD {id} {}\n{}", self.tip, self.keeping);
        self.git.output(advance, updates.into(), &Cancel::default()).map(|_| id)
    }
}

/// The answer's first line is the subject. If that had to be cut, the body has all of it.
fn message_of(answer: &str) -> String {
    let answer = printable(answer.trim());
    let (first, rest) = answer.split_once('\n').unwrap_or((&answer, ""));
    let title = first.trim_start_matches(['#', ' ']).trim();
    let subject = if title.is_empty() { "Changes by Treadle".into() } else { one_line(title, 69) };
    let body = if subject == title { rest } else { &answer };
    format!("{subject}\n\n{}", body.trim()).trim_end().into()
}
