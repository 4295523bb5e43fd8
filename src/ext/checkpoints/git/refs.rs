//! Reads and sets a repository's refs, `HEAD` and stash, with the real git.

use super::local::LocalGit;
use std::collections::{BTreeMap, BTreeSet};

/// Refs below this keep the commits that a rollback has taken off their branches.
pub const KEPT: &str = "refs/treadle/";
pub const STASH: &str = "refs/stash";
const SYMBOLIC: &str = "ref: ";
const LIST: &str = "for-each-ref \
    --format=%(refname)\t%(objectname)\t%(symref)\t%(HEAD)\t%(if)%(worktreepath)%(then)+%(end)";

/// A value is an object's id or `ref: NAME`. The stash has a line for each entry, newest first.
pub type Values = BTreeMap<String, String>;

/// Also returns the branches that are checked out in other worktrees.
pub fn read(git: &LocalGit) -> Result<(Values, BTreeSet<String>), String> {
    let mut values = Values::new();
    let mut elsewhere = BTreeSet::new();
    let mut head = None;
    for line in git.run(LIST, &[])?.lines().filter(|it| !it.starts_with(KEPT)) {
        let fields: Vec<_> = line.split('\t').collect();
        let [name, id, target, mark, worktree] = fields[..] else { continue };
        let value = if target.is_empty() { id.into() } else { [SYMBOLIC, target].concat() };
        values.insert(name.into(), value);
        if mark == "*" {
            head = Some(name.to_owned());
        } else if !worktree.is_empty() {
            elsewhere.insert(name.into());
        }
    }
    // `HEAD` may also be on a branch that has no commit yet, or detached.
    let head = match head.or_else(|| git.run("symbolic-ref --quiet HEAD", &[]).ok()) {
        Some(branch) => [SYMBOLIC, &branch].concat(),
        None => git.run("rev-parse --verify HEAD", &[])?,
    };
    values.insert("HEAD".into(), head);
    if let Some(stash) = values.get_mut(STASH) {
        *stash = git.run("log -g --no-show-signature", &["--format=%H %gs", STASH, "--"])?;
    }
    Ok((values, elsewhere))
}

/// Returns the branch that `HEAD` is on, or `HEAD` itself if it is detached.
pub fn branch(values: &Values) -> &str {
    values.get("HEAD").and_then(|head| head.strip_prefix(SYMBOLIC)).unwrap_or("HEAD")
}

pub fn ids(value: &str) -> impl Iterator<Item = &str> {
    value.lines().filter(|it| !it.starts_with(SYMBOLIC)).filter_map(|it| it.split(' ').next())
}

/// Returns the line for `git update-ref --stdin` that keeps what `name` pointed at.
pub fn keeping(attempt: &str, name: &str, id: &str) -> String {
    format!("update {KEPT}{attempt}/{} {id}\n", name.trim_start_matches("refs/"))
}

pub fn set(git: &LocalGit, name: &str, value: &str) -> Result<String, String> {
    if let Some(target) = value.strip_prefix(SYMBOLIC) {
        return git.run("symbolic-ref -m rollback", &[name, target]);
    }
    if name != STASH {
        return git.run("update-ref --no-deref -m rollback", &[name, value]);
    }
    let mut stored = git.run("update-ref -d", &[STASH]);
    for (id, message) in value.lines().rev().filter_map(|line| line.split_once(' ')) {
        stored = stored.and(git.run("update-ref --create-reflog -m", &[message, STASH, id]));
    }
    stored
}
