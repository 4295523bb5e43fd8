//! Makes a rule that denies writing hold by effect: what a command changed under it is put back.

use super::copy::Checkpoint;
use super::copy::survey::{Change, Options, all_changes};
use super::pass::Pass;
use super::rollback::Rollback;
use super::tracked::Saved;
use crate::journal::views::path_change::{PathChange, PathState};
use crate::policy::rules::Rules;
use std::io;
use std::sync::Arc;

/// Returns the changes that the rules forbade.
pub fn put_back(saved: &Saved, rollback: &mut Rollback) -> io::Result<Vec<PathChange>> {
    let Some(files) = &saved.files else { return Ok(Vec::new()) };
    let rules = rollback.gate.rules();
    let mut forbidden = find(files, &rules)?;
    forbidden.retain(|it| rules.protects(&it.path(&files.root)));
    if !forbidden.is_empty() {
        rollback.move_back(files, &|path| rules.protects(path))?;
        let mut pass = Pass::new(rollback, saved.source());
        pass.restore(find(files, &rules)?)?;
        pass.finish()?;
    }
    Ok(forbidden.into_iter().map(|it| it.record).collect())
}

/// Lists the changes to protected paths, and to the folders without which they cannot come back.
fn find(files: &Checkpoint, rules: &Arc<Rules>) -> io::Result<Vec<Change>> {
    let options = Options { protected: Some(rules.clone()), ..Options::default() };
    let mut protected = Vec::new();
    let mut changes = all_changes(files, &options, &mut |change| {
        let path = change.path(&files.root);
        if rules.protects(&path) {
            protected.push(path);
            return true;
        }
        change.record.before.as_ref().is_some_and(PathState::is_folder)
    })?;
    changes.retain(|change| {
        let path = change.path(&files.root);
        // In the order of paths, what is below a folder comes right after it.
        let next = protected.get(protected.partition_point(|it| *it < path));
        next.is_some_and(|it| it.starts_with(&path))
    });
    Ok(changes)
}
