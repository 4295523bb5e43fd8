//! The journal is the session: one append-only chain of records, of which everything else is
//! a view. Nothing here talks to a model or touches the project.

pub mod blobs;
pub mod chain;
pub mod cursor;
pub mod path_change;
pub mod prune;
pub mod record;
pub mod store;
pub mod views;
pub mod writer;

use chain::Chain;
use record::Record;
use std::sync::Arc;
use store::{ResumeError, Store};
use views::history::History;
use views::session_state::{AgentState, SessionState};
use views::tree::Branch;
use writer::JournalWriter;

/// A ledger, and the history that its records add up to. The history changes only by
/// [`Journal::record`], after the write, so it never holds what the file does not.
pub struct Journal {
    pub ledger: Arc<JournalWriter>,
    history: History,
}

/// What a saved journal comes to.
#[derive(Default)]
pub struct Loaded {
    pub history: History,
    standing: SessionState,
    project: String,
    chain: Chain,
    /// Bytes in its whole lines.
    length: u64,
    /// A last line that has no newline.
    torn: Vec<u8>,
}

/// Reads a journal up to and including line `last`, and checks each link.
pub fn fold(store: &Store, id: &str, last: u64) -> Result<Loaded, String> {
    let damaged = |cause| {
        format!(
            "{}: {cause}. The file was left as it is; start a new session",
            store.path(id).display()
        )
    };
    let (branch, blobs) = (Branch::ending_at(store, id, last)?, store.blobs());
    let mut reader = store.reader(id)?;
    let mut folded = Loaded::default();
    while reader.chain.seq < last
        && let Some(record) = reader.next_record().map_err(damaged)?
    {
        if let Record::Session { project, .. } = &record {
            folded.project.clone_from(project);
        }
        folded.standing.apply(&record);
        folded.history.count(&record);
        if branch.holds(reader.chain.seq) {
            folded.history.apply(record);
        }
    }
    folded.history.load_media(&blobs).map_err(damaged)?;
    for run in folded.standing.agents.iter_mut().filter(|run| run.state == AgentState::Running) {
        run.state = AgentState::Interrupted;
    }
    Ok(Loaded { chain: reader.chain, length: reader.length, torn: reader.line, ..folded })
}

impl Journal {
    pub fn on(ledger: Arc<JournalWriter>, history: History) -> Self {
        Self { ledger, history }
    }

    /// Opens a saved session to go on with it. A torn last line is set aside; any other damage
    /// is an error, and the file stays as it is.
    pub fn resume(store: &Store, id: &str) -> Result<Self, ResumeError> {
        let file = store.lock(id)?;
        let mut folded = fold(store, id, u64::MAX)?;
        let history = std::mem::take(&mut folded.history);
        Ok(Self::on(JournalWriter::resume(store, id, file, folded)?.into(), history))
    }

    /// Goes on from a saved session under a new id. The original may be in use.
    pub fn fork(store: &Store, id: &str, keep: bool) -> Result<Self, String> {
        let mut folded = fold(store, id, u64::MAX)?;
        let history = std::mem::take(&mut folded.history);
        Ok(Self::on(JournalWriter::fork(store, id, keep, folded)?.into(), history))
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Returns the record's `seq`.
    pub fn record(&mut self, record: Record) -> Result<u64, String> {
        let seq = self.ledger.record(&record)?;
        self.history.count(&record);
        self.history.apply(record);
        Ok(seq)
    }
}
