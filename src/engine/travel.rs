//! Going back in a session, with or without its files. Nothing is lost by it: the conversation's
//! old branch stays in the journal, and a file's bytes are kept before it is put back.

use super::dispatcher::{Caller, Dispatcher, Handled, then};
use crate::agent::session::SessionHandle;
use crate::api::{Answer, BranchOp, BranchResult, CommandError, ErrorKind};
use crate::base::lock;
use crate::base::text::count;
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::journal::views::history::History;
use crate::journal::views::transcript::Window;
use crate::journal::{Journal, fold};
use crate::message::{FileChange, UserMessage};
use crate::workspace::file_edit::{self, FileEdit};

impl Dispatcher {
    pub(crate) fn travel(
        &mut self,
        caller: Caller,
        desk: SessionHandle,
        travel: BranchOp,
    ) -> Handled {
        let old =
            self.slot(&desk.shared.id)?.session.as_ref().map(|it| it.journal.history().emptied());
        let work = move || {
            let (history, mut travelled) = go(&desk, travel, old.unwrap_or_default())?;
            *lock(&desk.shared.gauge) = history.context_usage();
            travelled.context = desk.context_usage();
            then(move |engine| {
                if let Some(session) = &mut engine.slot(&desk.shared.id)?.session {
                    session.journal = Journal::on(desk.shared.journal.clone(), history);
                }
                Ok(Some(Answer::Travelled(travelled.into())))
            })
        };
        // Ordered, so that no turn begins meanwhile.
        self.job(Caller { ordered: true, ..caller }, Box::new(work))
    }
}

fn go(
    desk: &SessionHandle,
    travel: BranchOp,
    empty: History,
) -> Result<(History, BranchResult), CommandError> {
    let ledger = &desk.shared.journal;
    let (BranchOp::Checkout(seq)
    | BranchOp::Fork(seq)
    | BranchOp::Delete(seq)
    | BranchOp::Rewind(seq)) = travel
    else {
        ledger.record_durably(&Record::Clear {})?;
        return Ok((empty, BranchResult::default()));
    };
    let (rewinds, deletes) = (travel == BranchOp::Rewind(seq), travel == BranchOp::Delete(seq));
    let place = desk
        .places()?
        .into_iter()
        .find(|it| it.seq == seq && (!rewinds || (it.is_user && it.active)));
    let (Some(place), Some(store)) = (place, desk.store()?) else {
        let list = if rewinds { "/rewind" } else { "/tree" };
        return Err(
            ErrorKind::Invalid.because(format!("unknown id: {seq}; {list} lists those there are"))
        );
    };
    let (undone, files) = since(store, &ledger.id, seq)?;
    let report = if rewinds { restore(desk, store, &files)? } else { String::new() };
    if deletes {
        ledger.record_durably(&Record::Prune { place: seq })?;
    }
    let to = match place.is_user {
        true => seq - 1,
        // Deleting an answer takes its calls with it, back to the place before.
        false if deletes => place.parent.unwrap_or(1),
        false => seq,
    };
    if !deletes || place.active {
        let label = (travel == BranchOp::Fork(seq)).then(|| format!("fork of {}", place.label));
        ledger.record_durably(&Record::Checkout { to, label })?;
    }
    let history = fold(store, &ledger.id, u64::MAX)?.history;
    let (transcript, places) = (desk.transcript(Window::LATEST)?, desk.places()?);
    Ok((history, BranchResult { transcript, places, undone, report, ..BranchResult::default() }))
}

/// The user's message at line `first`, if it is one, and the changes to files from there on.
fn since(
    store: &Store,
    id: &str,
    first: u64,
) -> Result<(Option<UserMessage>, Vec<FileChange>), String> {
    let (mut undone, mut changes) = (None, Vec::new());
    store.walk(id, &mut |line| match line.record {
        Record::User(message) if line.seq == first => undone = Some(message),
        // On any branch: files do not follow a checkout.
        Record::Intent { files, .. } | Record::Touched { files, .. } if line.seq > first => {
            changes.extend(files)
        }
        _ => {}
    })?;
    Ok((undone, changes))
}

/// A file that somebody else has changed since is left as it is.
fn restore(desk: &SessionHandle, store: &Store, changes: &[FileChange]) -> Result<String, String> {
    let scope = desk.bench(None, &desk.shared.jobs, &Default::default()).scope;
    let (mut restored, mut left) = (0, Vec::new());
    for (at, first) in changes.iter().enumerate() {
        let of_this_file = |change: &&FileChange| change.path == first.path;
        if changes[..at].iter().any(|it| of_this_file(&it)) {
            continue;
        }
        let read = |path: std::path::PathBuf| Some((file_edit::current(&path).ok()?, path));
        let Some((before, path)) = scope.writable(&first.path).ok().and_then(read) else {
            left.push(first.path.as_str());
            continue;
        };
        let after = first.before.as_ref().map(|hash| store.blobs().get(hash)).transpose()?;
        let change =
            FileEdit { path, shown: first.path.clone(), before, after, ..FileEdit::default() };
        let now = change.summary();
        if now.before == now.after {
            continue;
        } else if !changes.iter().filter(of_this_file).any(|it| it.after == now.before) {
            left.push(first.path.as_str());
            continue;
        }
        change.before.iter().try_for_each(|bytes| desk.shared.journal.snapshot(bytes))?;
        desk.shared
            .journal
            .record_durably(&Record::Touched { by: "rewind".into(), files: vec![now] })?;
        file_edit::commit(&[change], &desk.shared.id)?;
        restored += 1;
    }
    let mut report = format!("rewound the conversation, and restored {}", count(restored, "file"));
    if !left.is_empty() {
        report += &format!(
            "; left as they are, since something else has changed them: {}",
            left.join(", ")
        );
    }
    Ok(report)
}
