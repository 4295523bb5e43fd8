//! Makes a rule that denies writing hold by effect: what a command changed under it is put back.

use super::copy::Checkpoint;
use super::copy::survey::{Change, Options, survey};
use super::pass::Pass;
use super::rollback::Rollback;
use super::tracked::Saved;
use crate::config::rule::RuleKind;
use crate::journal::views::path_change::PathState;
use crate::policy::rules::{Access, Rules};
use crate::workspace::encoding::visible;
use crate::workspace::open_files::OpenFiles;
use std::io;
use std::path::Path;

pub fn is_protected(rules: &Rules, path: &Path) -> bool {
    rules.on_path(RuleKind::Deny, "", Access::Write, path).is_some()
}

#[derive(Default)]
pub struct Violations {
    pub paths: Vec<String>,
    /// One of the paths existed before the turn.
    pub has_old: bool,
}

pub fn put_back(saved: &Saved, rollback: &mut Rollback) -> io::Result<Violations> {
    let Some(files) = &saved.files else { return Ok(Violations::default()) };
    let rules = rollback.gate.rules();
    let (violations, _) = find(files, &rules)?;
    if !violations.paths.is_empty() {
        rollback.move_back(files, &|path| is_protected(&rules, path))?;
        let open_files = OpenFiles::scan();
        let mut pass = Pass::new(rollback, saved.source(), &open_files);
        pass.restore(find(files, &rules)?.1)?;
        pass.finish()?;
    }
    Ok(violations)
}

/// Also returns the changes that have to be taken back.
fn find(files: &Checkpoint, rules: &Rules) -> io::Result<(Violations, Vec<Change>)> {
    let mut violations = Violations::default();
    let mut wanted = Vec::new();
    // A protected file can come back only with the folders above it.
    let mut folders: Vec<Change> = Vec::new();
    let mut choose = |batch: Vec<Change>| {
        for change in batch {
            let path = change.path(&files.root);
            folders.retain(|folder| path.starts_with(folder.path(&files.root)));
            if is_protected(rules, &path) {
                violations.paths.push(visible(&change.record.path));
                violations.has_old |= change.record.before.is_some();
                wanted.append(&mut folders);
                wanted.push(change);
            } else if change.record.before.as_ref().is_some_and(PathState::is_folder) {
                folders.push(change);
            }
        }
        Ok(())
    };
    let options =
        Options { is_protected: Some(&|path| is_protected(rules, path)), ..Options::default() };
    let rest = survey(files, &options, &mut choose)?.rest;
    choose(rest)?;
    Ok((violations, wanted))
}
