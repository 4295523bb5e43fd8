//! `--commit`: commits a turn's changes, and none of the user's other work.

use super::local::LocalGit;
use super::refs;
use super::repository::{Repository, is_index};
use crate::base::cancel::Cancel;
use crate::base::text::{one_line, printable};
use crate::config::Sandbox;
use crate::ext::checkpoints::attempt::remove_own;
use crate::ext::checkpoints::copy::survey::Change;
use crate::ext::checkpoints::rollback::{Rollback, listed};
use crate::gate::Permit;
use crate::journal::views::path_change::{PlannedCommit, is_same};
use crate::workspace::path_state::{has_content, state_at};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub const SESSION_TRAILER: &str = "Treadle-Session: ";
pub const HEAD_TRAILER: &str = "Treadle-Journal: ";
const UNFINISHED: &str = "MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply";
const STATUS: &str = "--no-optional-locks status --porcelain -z --no-renames \
    --untracked-files=all --ignore-submodules=all";
const DIFF: &str = "diff-tree -r -z --raw --root --no-commit-id --no-renames --no-abbrev \
    --ignore-submodules=none";
const IGNORED: &str = "ls-files -z --others --ignored --exclude-standard --directory";

pub struct Committer {
    git: LocalGit,
    /// These paths, from the top of the checkout, had changes of the user's when the turn began.
    dirty: BTreeSet<String>,
}

/// A commit that lacks only its message. Its permits are recorded before the turn's end, so that
/// the message can name the journal's last line.
pub struct Prepared {
    pub plan: PlannedCommit,
    permits: [Permit; 2],
    /// The branch must still have this value.
    tip: String,
    keeping: String,
}

/// Each list has paths from the top of the checkout, with a NUL after each.
#[derive(Default)]
struct Paths {
    removed: Vec<u8>,
    present: Vec<u8>,
}

impl Paths {
    fn stage(&self, git: &LocalGit) -> Result<(), String> {
        git.feed("update-index -z --force-remove --stdin", &self.removed)?;
        git.feed("update-index -z --add --replace --stdin", &self.present)
    }
}

fn split(output: &str) -> impl Iterator<Item = &str> {
    output.split_terminator('\0')
}

/// Lists what a commit changes, or how two trees differ, as [`PlannedCommit::files`] has it.
pub fn raw_changes(git: &LocalGit, sides: &[&str]) -> Result<Vec<String>, String> {
    let output = git.run(DIFF, &[sides, &["--"]].concat())?;
    Ok(split(&output).collect::<Vec<_>>().chunks(2).map(|pair| pair.join("\t")).collect())
}

impl Committer {
    /// Fails before any work is done if there could be no commit at the end.
    pub fn new(git: LocalGit, repository: &Repository, cancel: &Cancel) -> Result<Self, String> {
        let asking = LocalGit { cancel: cancel.clone(), ..git.clone() };
        check_is_at_rest(repository)?;
        let unknown = "git does not know who commits; set user.name and user.email in its config";
        for identity in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            asking.run("var", &[identity]).or(Err(unknown))?;
        }
        let status = asking.run(STATUS, &[])?;
        let listed = asking.run("ls-files -v -z", &[])?;
        // Git has been told not to look at these, so they may hold anything.
        let unwatched = split(&listed).filter(|it| !it.starts_with('H')).map(|it| it.get(2..));
        let names = split(&status).map(|it| it.get(3..)).chain(unwatched).flatten();
        let mut dirty = BTreeSet::new();
        dirty.extend(names.map(String::from));
        Ok(Self { git, dirty })
    }

    /// Stages the changes, in place of whatever the run has staged. Returns no commit if git sees
    /// no difference. The notes of `rollback` then name the changes that git ignores.
    pub fn prepare(
        &self,
        repository: &Repository,
        changes: &[Change],
        rollback: &mut Rollback,
    ) -> Result<Option<Prepared>, String> {
        let git = &self.git;
        let mut own_files = repository.changed_files().map_err(|error| error.to_string())?;
        // Git runs outside the sandbox, and its settings can name programs.
        let is_setting = |path: &str| path.starts_with("config") || path == "commondir";
        let has_new_settings = own_files.iter().any(|it| is_setting(&it.record.path));
        let is_confined = rollback.gate.settings.sandbox() != Sandbox::Off;
        if is_confined && (has_new_settings || !repository.exists()) {
            return Err("a confined command changed git's settings".into());
        }
        check_is_at_rest(repository)?;
        let (now, _) = refs::read(git)?;
        let [old_branch, branch] = [&repository.before, &now].map(refs::branch);
        let parent = repository.before.get(old_branch);
        let tip = now.get(branch);
        if branch != old_branch && (branch == "HEAD" || repository.before.contains_key(branch)) {
            return Err(format!("the run left {old_branch} for {branch}"));
        }
        let mut keeping = String::new();
        if let Some(tip) = tip.filter(|tip| Some(*tip) != parent) {
            self.check_can_replace(parent, branch)?;
            keeping = refs::keeping(&rollback.attempt.id, branch, tip);
        }
        let base =
            parent.cloned().map_or_else(|| git.run("hash-object -t tree --stdin", &[]), Ok)?;
        let scratch = repository.copy.path.with_extension("index");
        let written = self.write_tree(&base, changes, &scratch, rollback);
        remove_own(&scratch);
        let (tree, paths) = written?;
        let files = raw_changes(git, &[&base, &tree])?;
        if files.is_empty() {
            return Ok(None);
        }
        own_files.retain(|it| is_index(&it.record.path));
        repository.restore_files(rollback, own_files).map_err(|error| error.to_string())?;
        paths.stage(git)?;
        let mut commit = vec!["commit-tree", &tree];
        commit.extend(parent.iter().flat_map(|parent| ["-p", parent]));
        if git.run("config --type=bool commit.gpgSign", &[]).is_ok_and(|value| value == "true") {
            commit.push("-S");
        }
        let advance = ["update-ref", "-m", "treadle: commit", "--stdin"];
        let permits = [git.git.authorize(&commit)?, git.git.authorize(&advance)?];
        let tip = tip.cloned().unwrap_or("0".repeat(tree.len()));
        let plan = PlannedCommit { branch: branch.into(), tree, files };
        Ok(Some(Prepared { plan, permits, tip, keeping }))
    }

    /// Returns the new commit's id.
    pub fn commit(
        &self,
        prepared: Prepared,
        answer: &str,
        session: &str,
        head: &str,
    ) -> Result<String, String> {
        let Prepared { permits: [make, advance], tip, keeping, .. } = prepared;
        let run =
            |permit, input: String| self.git.git.output(permit, input.into(), &self.git.cancel);
        let trailers = format!("{SESSION_TRAILER}{session}\n{HEAD_TRAILER}{head}");
        let id =
            run(make, format!("{}\n\n{trailers}\n", message_of(answer)))?.trim_end().to_owned();
        run(advance, format!("update HEAD {id} {tip}\n{keeping}")).map(|_| id)
    }

    /// The run's own commits give way to the one, unless they are on other branches too.
    fn check_can_replace(&self, parent: Option<&String>, branch: &str) -> Result<(), String> {
        let git = &self.git;
        let range = parent.map_or("HEAD".into(), |parent| format!("{parent}..HEAD"));
        let is_behind = |old: &String| git.run("merge-base --is-ancestor", &[old, "HEAD"]).is_ok();
        let own = format!("--exclude={}", branch.trim_start_matches("refs/heads/"));
        let unshared =
            git.run("rev-list", &[&range, "--not", &own, "--branches", "--remotes", "--"])?;
        if !parent.is_none_or(is_behind) || unshared != git.run("rev-list", &[&range, "--"])? {
            return Err(format!("the run reset, merged into or pushed {branch}"));
        }
        Ok(())
    }

    /// Applies the changes to `base`, in an index at `scratch`.
    fn write_tree(
        &self,
        base: &str,
        changes: &[Change],
        scratch: &Path,
        rollback: &mut Rollback,
    ) -> Result<(String, Paths), String> {
        let top = &self.git.git.folder;
        let git = LocalGit { git: self.git.git.with_index(scratch), ..self.git.clone() };
        git.run("read-tree", &[base])?;
        let ignored: BTreeSet<PathBuf> =
            split(&git.run(IGNORED, &[])?).map(|it| top.join(it)).collect();
        let mut paths = Paths::default();
        let [mut skipped, mut shared, mut nested] = [Vec::new(), Vec::new(), Vec::new()];
        let mut taken = Vec::new();
        for change @ Change { record, .. } in changes {
            let path = change.path(rollback.project);
            let mut inside = path.ancestors().take_while(|above| above != top);
            let name = path.strip_prefix(top).unwrap_or(&path);
            if record.of_file().is_none() && !path.ends_with(".git") {
                continue;
            } else if name.is_absolute() || inside.clone().any(|above| ignored.contains(above)) {
                skipped.push(record.path.clone());
            } else if inside.any(|above| above.ends_with(".git") || above.join(".git").exists()) {
                nested.push(record.path.clone());
            } else if self.dirty.contains(&*name.to_string_lossy()) {
                shared.push(record.path.clone());
            } else {
                let exists = record.after.as_ref().is_some_and(has_content);
                let list = if exists { &mut paths.present } else { &mut paths.removed };
                list.extend(name.as_os_str().as_encoded_bytes().iter().chain(b"\0"));
                taken.push((path, record));
            }
        }
        refuse("you had changed these too", &shared)?;
        refuse("these are in another repository", &nested)?;
        paths.stage(&git)?;
        taken.retain(|(path, record)| !is_same(&state_at(path), &record.after));
        let changing = Vec::from_iter(taken.iter().map(|it| it.1.path.clone()));
        refuse("these are still changing", &changing)?;
        if !skipped.is_empty() {
            let note = format!("not committed, since git ignores them: {}", listed(&skipped));
            rollback.report.notes.push(note);
        }
        Ok((git.run("write-tree", &[])?, paths))
    }
}

fn refuse(fault: &str, paths: &[String]) -> Result<(), String> {
    if paths.is_empty() { Ok(()) } else { Err(format!("{fault}: {}", listed(paths))) }
}

fn check_is_at_rest(repository: &Repository) -> Result<(), String> {
    match UNFINISHED.split(' ').find(|name| repository.copy.root.join(name).exists()) {
        Some(name) => Err(format!("git is in an operation ({name}); finish or abort it")),
        None => Ok(()),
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
