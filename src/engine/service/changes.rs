//! What a session has done to files, as its journal tells: to show it, and to take it back.

use crate::agent::session::SessionHandle;
use crate::api::ViewResult;
use crate::base::text::count;
use crate::gate::effect::files;
use crate::gate::{Effect, Origin, Rollback};
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::path_change::PathChange;
use crate::journal::views::tree;
use crate::message::{Detail, FileChange, UserMessage, net_changes};
use crate::workspace::encoding::visible;
use crate::workspace::file_edit::{self, FileEdit};
use std::path::PathBuf;

/// What has happened from one line of the journal on.
#[derive(Default)]
pub struct Since {
    /// That line holds this message of the user's, if it holds one.
    pub undone: Option<UserMessage>,
    /// The file tools made these changes.
    pub files: Vec<FileChange>,
    /// Tracked turns changed these paths in other ways.
    pub by_commands: Vec<String>,
    pub has_untracked: bool,
}

pub fn since(store: &Store, id: &str, first: u64) -> Result<Since, String> {
    let mut since = Since::default();
    let mut is_tracked = false;
    let mut before_turn = 0;
    tree::walk(store, id, &mut |line| match line.record {
        Record::Checkpoint { .. } => {
            is_tracked = true;
            before_turn = since.by_commands.len();
        }
        Record::End { .. } => is_tracked = false,
        Record::User(message) if line.seq == first => since.undone = Some(message),
        _ if line.seq <= first => {}
        // Changes on every branch count, since files do not follow a checkout.
        Record::Intent { files, .. } | Record::Touched { files, .. } => since.files.extend(files),
        Record::Result(result) | Record::SideResult(result) => {
            since.has_untracked |=
                !is_tracked && matches!(result.outcome.detail, Some(Detail::Ran { .. }))
        }
        Record::Changes { files, .. } => {
            let is_by_tool = |file: &FileChange| since.files.iter().any(|it| it.path == file.path);
            let others: Vec<_> =
                files.iter().filter_map(PathChange::of_file).filter(|it| !is_by_tool(it)).collect();
            since.by_commands.extend(others.iter().map(|it| visible(&it.path)));
        }
        Record::Undone { .. } if is_tracked => since.by_commands.truncate(before_turn),
        _ => {}
    })?;
    Ok(since)
}

/// Restores the files. A file that somebody else has changed since is left as it is.
pub fn restore(
    session: &SessionHandle,
    store: &Store,
    changes: &[FileChange],
) -> Result<String, String> {
    let gate = session.gate();
    let mut restored = 0;
    let mut left = Vec::new();
    let mut changed = Vec::new();
    net_changes(&mut changed, changes);
    for FileChange { path: shown, before: original, mode, .. } in changed {
        let Some((path, before)) = as_it_is(session, &shown) else {
            left.push(shown);
            continue;
        };
        let after = original.map(|hash| store.blobs().get(&hash)).transpose()?;
        let change =
            FileEdit { path, shown: shown.clone(), before, after, mode, ..FileEdit::default() };
        let now = change.summary();
        if now.before == now.after {
            continue;
        } else if !changes.iter().any(|it| it.path == shown && it.after == now.before) {
            left.push(shown);
            continue;
        }
        let permit = gate
            .authorize(Origin::Rollback(Rollback::Rewind), Effect::WriteFiles(vec![change]))
            .map_err(String::from)?;
        files::commit(permit, &session.shared.id)?;
        restored += 1;
    }
    let mut report = format!("rewound the conversation, and restored {}", count(restored, "file"));
    if !left.is_empty() {
        let left = left.join(", ");
        report += &format!("; left as they are, since something else has changed them: {left}");
    }
    Ok(report)
}

/// Compares each file that the session has edited, as it is now, with what it was before.
pub fn diff(session: &SessionHandle, store: Option<&Store>) -> Result<ViewResult, String> {
    let mut diff = String::new();
    let Some(store) = store else { return Ok(ViewResult::Diff { diff, commands_ran: false }) };
    let Since { files, by_commands, has_untracked, .. } = since(store, &session.shared.id, 0)?;
    let mut changed = Vec::new();
    net_changes(&mut changed, &files);
    for FileChange { path: shown, before, .. } in changed {
        let before = before.map(|hash| store.blobs().get(&hash)).transpose()?;
        match as_it_is(session, &shown) {
            Some((path, after)) if after != before => {
                diff += &FileEdit { path, shown, before, after, ..FileEdit::default() }.diff();
            }
            Some(_) => {}
            None => diff += &format!("{shown} can no longer be read\n"),
        }
    }
    session.config.secrets.mask(&mut diff);
    Ok(ViewResult::Diff { diff, commands_ran: has_untracked || !by_commands.is_empty() })
}

/// Returns where a file is and what it holds, if the session may still write it.
fn as_it_is(session: &SessionHandle, shown: &str) -> Option<(PathBuf, Option<Vec<u8>>)> {
    let path = session.gate().scope.writable(shown).ok()?;
    file_edit::current(&path).ok().map(|content| (path, content))
}
