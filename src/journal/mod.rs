//! The journal is the session: one append-only chain of records, of which everything else is
//! a view. Nothing here talks to a model or touches the project.

#![allow(clippy::disallowed_methods, reason = "journals and blobs are Treadle's own files")]

pub mod blobs;
pub mod chain;
pub mod record;
pub mod store;
pub mod views;
pub mod writer;

use record::Record;
use std::sync::Arc;
use store::{ResumeError, Store};
use views::fold::fold;
use views::history::History;
use writer::JournalWriter;

/// A writer, and the history that its records add up to. The history changes only by
/// [`Journal::record`], after the write, so it never holds what the file does not.
pub struct Journal {
    pub writer: Arc<JournalWriter>,
    history: History,
}

impl Journal {
    pub fn on(writer: Arc<JournalWriter>, history: History) -> Self {
        Self { writer, history }
    }

    /// Opens a saved session as its only writer. A torn last line is set aside; any other damage
    /// is an error, and the file stays as it is.
    pub fn resume(store: &Store, id: &str) -> Result<Self, ResumeError> {
        let mut journal = Self::share(store, id)?;
        journal.writer.keep_hold()?;
        journal.catch_up()?;
        Ok(journal)
    }

    /// Opens a saved session that other processes may have open too, unless one is at work in it.
    pub fn share(store: &Store, id: &str) -> Result<Self, ResumeError> {
        let mut loaded = fold(store, id, u64::MAX)?;
        let history = std::mem::take(&mut loaded.history);
        let journal = Self::on(JournalWriter::share(store, id, loaded)?.into(), history);
        journal.writer.hold().map(|_| journal)
    }

    /// Takes in what other processes have added, and says whether there was anything.
    pub fn catch_up(&mut self) -> Result<bool, String> {
        let Some(store) = self.writer.store.as_ref().filter(|_| self.writer.take_news()) else {
            return Ok(false);
        };
        self.history = fold(store, &self.writer.id, u64::MAX)?.history;
        Ok(true)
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
