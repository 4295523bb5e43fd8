//! Reads and sets a repository's refs, `HEAD` and stash, with the real git.

use crate::base::cancel::Cancel;
use crate::gate::effect::git::Git;
use std::collections::{BTreeMap, BTreeSet};

/// Refs below this keep the commits that a rollback has taken off their branches.
pub const KEPT: &str = "refs/treadle/";
const STASH: &str = "refs/stash";
const SYMBOLIC: &str = "ref: ";

pub struct Refs {
    /// A value is an object's id or `ref: NAME`. The stash has a line for each entry, newest first.
    pub values: BTreeMap<String, String>,
    /// These branches are checked out in other worktrees.
    pub elsewhere: BTreeSet<String>,
}

pub fn read(git: &Git, cancel: &Cancel) -> Result<Refs, String> {
    let format = "--format=%(refname)\t%(objectname)\t%(symref)\t%(HEAD)\t%(if)%(worktreepath)%(then)+%(end)";
    let mut values = BTreeMap::new();
    let mut elsewhere = BTreeSet::new();
    let mut head = None;
    for line in
        git.run(&["for-each-ref", format], cancel)?.lines().filter(|it| !it.starts_with(KEPT))
    {
        let [name, id, target, mark, worktree] = line.split('\t').collect::<Vec<_>>()[..] else {
            continue;
        };
        values.insert(
            name.into(),
            if target.is_empty() { id.into() } else { [SYMBOLIC, target].concat() },
        );
        if mark == "*" {
            head = Some(name.to_owned());
        } else if !worktree.is_empty() {
            elsewhere.insert(name.into());
        }
    }
    // `HEAD` may also be on a branch that has no commit yet, or detached.
    let head = match head.or_else(|| git.run(&["symbolic-ref", "--quiet", "HEAD"], cancel).ok()) {
        Some(branch) => [SYMBOLIC, &branch].concat(),
        None => git.run(&["rev-parse", "--verify", "HEAD"], cancel)?,
    };
    values.insert("HEAD".into(), head);
    if let Some(stash) = values.get_mut(STASH) {
        *stash = git.run(
            &["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH, "--"],
            cancel,
        )?;
    }
    Ok(Refs { values, elsewhere })
}

/// Returns the branch that `HEAD` is on, or `HEAD` itself if it is detached.
pub fn branch(values: &BTreeMap<String, String>) -> &str {
    values.get("HEAD").and_then(|head| head.strip_prefix(SYMBOLIC)).unwrap_or("HEAD")
}

pub fn ids(value: &str) -> impl Iterator<Item = &str> {
    value
        .lines()
        .filter(|line| !line.starts_with(SYMBOLIC))
        .filter_map(|line| line.split(' ').next())
}

/// Returns the line for `git update-ref --stdin` that keeps what `name` pointed at.
pub fn keeping(attempt: &str, name: &str, id: &str) -> String {
    format!("update {KEPT}{attempt}/{} {id}\n", name.trim_start_matches("refs/"))
}

pub fn update(git: &Git, lines: String) -> Result<(), String> {
    if !lines.is_empty() {
        git.feed(&["update-ref", "--no-deref", "--stdin"], lines.into(), &Cancel::default())?;
    }
    Ok(())
}

pub fn set(git: &Git, name: &str, value: &str) -> Result<(), String> {
    let run = |args: &[&str]| git.run(args, &Cancel::default()).map(drop);
    if let Some(target) = value.strip_prefix(SYMBOLIC) {
        return run(&["symbolic-ref", "-m", "treadle: roll back", name, target]);
    }
    if name != STASH {
        return run(&["update-ref", "--no-deref", "-m", "treadle: roll back", name, value]);
    }
    let mut stored = run(&["update-ref", "-d", STASH]);
    for (id, message) in value.lines().rev().filter_map(|line| line.split_once(' ')) {
        stored = stored.and(run(&["update-ref", "--create-reflog", "-m", message, STASH, id]));
    }
    stored
}
