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

/// A writer, and the history that its records add up to. The history changes only by
/// [`Journal::record`], after the write, so it never holds what the file does not.
pub struct Journal {
    pub writer: Arc<JournalWriter>,
    history: History,
}

/// What a saved journal comes to.
#[derive(Default)]
pub struct Loaded {
    pub history: History,
    state: SessionState,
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
    let mut loaded = Loaded::default();
    while reader.chain.seq < last
        && let Some(record) = reader.next_record().map_err(damaged)?
    {
        if let Record::Session { project, .. } = &record {
            loaded.project.clone_from(project);
        }
        loaded.state.apply(&record);
        loaded.history.count(&record);
        if branch.holds(reader.chain.seq) {
            loaded.history.apply(record);
        }
    }
    loaded.history.load_media(&blobs).map_err(damaged)?;
    for run in loaded.state.agents.iter_mut().filter(|run| run.state == AgentState::Running) {
        run.state = AgentState::Interrupted;
    }
    Ok(Loaded { chain: reader.chain, length: reader.length, torn: reader.line, ..loaded })
}

impl Journal {
    pub fn on(writer: Arc<JournalWriter>, history: History) -> Self {
        Self { writer, history }
    }

    /// Opens a saved session to go on with it. A torn last line is set aside; any other damage
    /// is an error, and the file stays as it is.
    pub fn resume(store: &Store, id: &str) -> Result<Self, ResumeError> {
        let file = store.lock(id)?;
        let mut loaded = fold(store, id, u64::MAX)?;
        let history = std::mem::take(&mut loaded.history);
        Ok(Self::on(JournalWriter::resume(store, id, file, loaded)?.into(), history))
    }

    /// Goes on from a saved session under a new id. The original may be in use.
    pub fn fork(store: &Store, id: &str, keep: bool) -> Result<Self, String> {
        let mut loaded = fold(store, id, u64::MAX)?;
        let history = std::mem::take(&mut loaded.history);
        Ok(Self::on(JournalWriter::fork(store, id, keep, loaded)?.into(), history))
    }

    /// Returns an empty journal for a subagent of this session.
    pub fn child(&self) -> Self {
        Self::on(self.writer.child().into(), History::default())
    }

    /// Returns an empty journal that is kept nowhere.
    pub fn ephemeral() -> Self {
        Self::on(JournalWriter::new(String::new(), None).into(), History::default())
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Returns the record's `seq`.
    pub fn record(&mut self, record: Record) -> Result<u64, String> {
        let seq = self.writer.record(&record)?;
        self.history.count(&record);
        self.history.apply(record);
        Ok(seq)
    }
}
