//! The writing end of a journal. Whatever works for a session shares it: the worker, subagents
//! and jobs. Writing waits for the disk, so the dispatcher uses nothing here but the standing.

use super::Loaded;
use super::chain::{Chain, FORMAT};
use super::record::Record;
use super::store::{Store, new_id};
use super::views::session_state::SessionState;
use crate::base::{VERSION, lock, now_ms};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

pub struct JournalWriter {
    pub id: String,
    pub project: String,
    /// The session that started this one as a subagent.
    parent: Option<String>,
    /// None in an ephemeral session.
    pub store: Option<Store>,
    tail: Mutex<Tail>,
    standing: Mutex<SessionState>,
}

#[derive(Default)]
struct Tail {
    chain: Chain,
    /// Locked. Created with the first record, so that an unused session leaves nothing.
    file: Option<File>,
    length: u64,
    is_unsigned: bool,
    is_name_synced: bool,
}

/// Where a journal is, and the hash that vouches for it so far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Head {
    pub path: PathBuf,
    pub seq: u64,
    pub hash: String,
}

impl JournalWriter {
    pub fn new(project: String, store: Option<Store>) -> Self {
        let (tail, standing) = Default::default();
        Self { id: new_id(), project, parent: None, store, tail, standing }
    }

    pub fn child(&self) -> Self {
        Self {
            parent: Some(self.id.clone()),
            ..Self::new(self.project.clone(), self.store.clone())
        }
    }

    fn after(folded: Loaded, store: Option<&Store>) -> Self {
        let Loaded { standing, project, chain, length, .. } = folded;
        let tail = Mutex::new(Tail { chain, length, ..Tail::default() });
        Self { tail, standing: standing.into(), ..Self::new(project, store.cloned()) }
    }

    pub(super) fn resume(
        store: &Store,
        id: &str,
        file: File,
        mut folded: Loaded,
    ) -> Result<Self, String> {
        let torn = std::mem::take(&mut folded.torn);
        let ledger = Self { id: id.into(), ..Self::after(folded, Some(store)) };
        lock(&ledger.tail).file = Some(file);
        if !torn.is_empty() {
            let sha256 = ledger.explained(store.blobs().put(&torn))?;
            ledger.explained(lock(&ledger.tail).cut_back())?;
            ledger.record(&Record::Torn { sha256 })?;
        }
        Ok(ledger)
    }

    /// The new file opens with the old one's lines, so its chain proves where it came from.
    pub(super) fn fork(
        store: &Store,
        id: &str,
        keep: bool,
        folded: Loaded,
    ) -> Result<Self, String> {
        let mut source = store.open(id)?.take(folded.length);
        let ledger = Self::after(folded, keep.then_some(store));
        if keep {
            let mut file = ledger.explained(store.create(&ledger.id))?;
            ledger.explained(io::copy(&mut source, &mut file))?;
            lock(&ledger.tail).file = Some(file);
        }
        ledger.record(&Record::Fork { id: ledger.id.clone(), from: id.into() })?;
        Ok(ledger)
    }

    /// Never held while anything waits.
    pub fn state(&self) -> MutexGuard<'_, SessionState> {
        lock(&self.standing)
    }

    /// None until the session is saved.
    pub fn head(&self) -> Option<Head> {
        let tail = lock(&self.tail);
        let path = tail.file.as_ref().and(self.store.as_ref())?.path(&self.id);
        Some(Head { path, seq: tail.chain.seq, hash: tail.chain.head.clone() })
    }

    /// Whether anything has been written since this was last asked.
    pub fn take_unsigned(&self) -> bool {
        std::mem::take(&mut lock(&self.tail).is_unsigned)
    }

    /// Returns the record's `seq`.
    pub fn record(&self, record: &Record) -> Result<u64, String> {
        let mut tail = lock(&self.tail);
        if tail.chain.is_empty() {
            let first = Record::Session {
                format: FORMAT,
                id: self.id.clone(),
                version: VERSION.into(),
                project: self.project.clone(),
                parent: self.parent.clone(),
            };
            self.explained(self.append(&mut tail, &first))?;
        }
        self.explained(self.append(&mut tail, record))?;
        self.state().apply(record);
        Ok(tail.chain.seq)
    }

    /// Returns once the record, and all before it, would survive a loss of power.
    pub fn record_durably(&self, record: &Record) -> Result<(), String> {
        self.record(record)?;
        self.sync()
    }

    pub fn sync(&self) -> Result<(), String> {
        let mut tail = lock(&self.tail);
        let Some((file, store)) = tail.file.as_ref().zip(self.store.as_ref()) else {
            return Ok(());
        };
        self.explained(file.sync_data())?;
        if !tail.is_name_synced {
            self.explained(store.sync_names())?;
            tail.is_name_synced = true;
        }
        Ok(())
    }

    /// Keeps a file's bytes, so that a change to it can be undone.
    pub fn snapshot(&self, bytes: &[u8]) -> Result<(), String> {
        self.explained(self.store.iter().try_for_each(|store| store.blobs().put(bytes).map(drop)))
    }

    fn append(&self, tail: &mut Tail, record: &Record) -> io::Result<()> {
        let Some(store) = &self.store else {
            tail.chain.seq += 1;
            return Ok(());
        };
        let blobs = store.blobs();
        for media in record.media() {
            blobs.put(&media.data)?;
        }
        let mut line = tail.chain.line(now_ms(), record, &blobs)?;
        line.push(b'\n');
        let file = match &mut tail.file {
            Some(file) => file,
            none => none.insert(store.create(&self.id)?),
        };
        if let Err(error) = file.write_all(&line) {
            // Half a line would break the chain for every record after it.
            return tail.cut_back().and(Err(error));
        }
        tail.length += line.len() as u64;
        tail.is_unsigned = true;
        tail.chain.advance(&line[..line.len() - 1]);
        Ok(())
    }

    fn explained<T>(&self, written: io::Result<T>) -> Result<T, String> {
        written.map_err(|error| self.cannot_write(&error))
    }

    fn cannot_write(&self, error: &io::Error) -> String {
        let path = self.store.as_ref().map(|store| store.path(&self.id)).unwrap_or_default();
        let advice = "free some space, set TREADLE_HOME to a writable folder, or pass --ephemeral";
        format!("cannot write the journal {}: {error}; {advice}", path.display())
    }
}

impl Tail {
    fn cut_back(&mut self) -> io::Result<()> {
        let cut = self.file.as_ref().map_or(Ok(()), |file| file.set_len(self.length));
        // Without its file the journal refuses further records: creating it again fails.
        cut.inspect_err(|_| self.file = None)
    }
}
