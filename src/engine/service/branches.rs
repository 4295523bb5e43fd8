//! Goes back in a session, with or without its files. Nothing is lost: the conversation's old
//! branch stays in the journal, and a file's bytes are kept before it is put back.

use super::views::{store_of, transcript, tree_nodes};
use crate::agent::session::SessionHandle;
use crate::api::{BranchOp, BranchResult, CommandError, ErrorKind};
use crate::base::text::{clip, count};
use crate::gate::effect::files;
use crate::gate::{Effect, Origin, Rollback};
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::fold::fold;
use crate::journal::views::history::History;
use crate::journal::views::path_change::PathChange;
use crate::journal::views::transcript::Window;
use crate::journal::views::tree;
use crate::message::{Detail, FileChange, UserMessage, net_changes};
use crate::workspace::encoding::visible;
use crate::workspace::file_edit::{self, FileEdit};

/// Returns the history at the new place. `empty` is the history without its conversation.
pub fn go(
    session: &SessionHandle,
    op: BranchOp,
    empty: History,
) -> Result<(History, BranchResult), CommandError> {
    let journal = &session.shared.journal;
    let (BranchOp::Checkout(seq)
    | BranchOp::Fork(seq)
    | BranchOp::Delete(seq)
    | BranchOp::Rewind(seq)) = op
    else {
        journal.record_durably(&Record::Clear {})?;
        return Ok((empty, BranchResult::default()));
    };
    let rewinds = op == BranchOp::Rewind(seq);
    let deletes = op == BranchOp::Delete(seq);
    let place = tree_nodes(session)?
        .into_iter()
        .find(|it| it.seq == seq && (!rewinds || (it.is_user && it.active)));
    let (Some(place), Some(store)) = (place, store_of(session)?) else {
        let list = if rewinds { "/rewind" } else { "/tree" };
        let problem = format!("unknown id: {seq}; {list} lists those there are");
        return Err(ErrorKind::Invalid.because(problem));
    };
    let Since { undone, files, by_commands, has_untracked } = since(store, &journal.id, seq)?;
    let mut report = String::new();
    if rewinds {
        report = restore(session, store, &files)?;
        if !by_commands.is_empty() {
            report += &format!(
                "; what commands changed stays, until `treadle undo` takes it back: {}",
                clip(&by_commands.join(", "), 2000)
            );
        }
        if has_untracked {
            report += "; commands also ran, and their changes were not tracked, so those stay (see --track-changes)";
        }
    }
    if deletes {
        journal.record_durably(&Record::Prune { place: seq })?;
    }
    let to = if place.is_user {
        seq - 1
    } else if deletes {
        // Deleting an answer takes its calls with it, back to the place before.
        place.parent.unwrap_or(1)
    } else {
        seq
    };
    if !deletes || place.active {
        let label = (op == BranchOp::Fork(seq)).then(|| format!("fork of {}", place.label));
        journal.record_durably(&Record::Checkout { to, label })?;
    }
    let history = fold(store, &journal.id, u64::MAX)?.history;
    let transcript = transcript(session, Window::LATEST)?;
    let places = tree_nodes(session)?;
    Ok((history, BranchResult { transcript, places, undone, report, ..BranchResult::default() }))
}

/// What has happened from one line of the journal on.
#[derive(Default)]
struct Since {
    /// That line holds this message of the user's, if it holds one.
    undone: Option<UserMessage>,
    /// The file tools made these changes.
    files: Vec<FileChange>,
    /// Tracked turns changed these paths in other ways.
    by_commands: Vec<String>,
    has_untracked: bool,
}

fn since(store: &Store, id: &str, first: u64) -> Result<Since, String> {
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
fn restore(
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
        let read = |path: std::path::PathBuf| Some((file_edit::current(&path).ok()?, path));
        let Some((before, path)) = gate.scope.writable(&shown).ok().and_then(read) else {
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
