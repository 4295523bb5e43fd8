//! Goes back in a session, with or without its files. Nothing is lost: the conversation's old
//! branch stays in the journal, and a file's bytes are kept before it is put back.

use super::changes::{Since, restore, since};
use super::views::{store_of, transcript, tree_nodes};
use crate::agent::session::SessionHandle;
use crate::api::{BranchOp, BranchResult, CommandError, ErrorKind};
use crate::base::text::clip;
use crate::journal::record::Record;
use crate::journal::views::fold::fold;
use crate::journal::views::history::History;
use crate::journal::views::transcript::Window;

/// Returns the history at the new place. `empty` is the history without its conversation.
pub fn go(
    session: &SessionHandle,
    op: BranchOp,
    empty: History,
) -> Result<(History, BranchResult), CommandError> {
    let journal = &session.shared.journal;
    let _hold = journal.hold()?;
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
