//! The writing end of a journal. Whatever works for a session shares it: the worker, subagents
//! and jobs. Writing waits for the disk, so the dispatcher uses nothing here but the state.

use super::chain::{Chain, FORMAT};
use super::record::{Record, RecordedEffect};
use super::store::{Store, new_id};
use super::views::fold::Loaded;
use super::views::payloads::AgentRun;
use super::views::session_state::SessionState;
use crate::base::{VERSION, lock, now_ms};
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Mutex;

pub struct JournalWriter {
    pub id: String,
    pub project: String,
    /// The session that started this one as a subagent.
    parent: Option<String>,
    /// An ephemeral session has no store.
    pub store: Option<Store>,
    tail: Mutex<Tail>,
    state: Mutex<SessionState>,
}

#[derive(Default)]
struct Tail {
    chain: Chain,
    /// The file is locked. It is created with the first record, so that an unused session leaves nothing.
    file: Option<File>,
    length: u64,
    /// The last line that this process has found in the file or has signed.
    signed_seq: u64,
    is_name_synced: bool,
    /// The journal holds more than the effects of opening and closing a session.
    is_used: bool,
    /// After a failed sync the kernel may drop the unwritten pages and report success next time,
    /// so the failure is kept, and nothing more is written.
    sync_failure: Option<String>,
    /// The file was removed or replaced, so nobody could read what is written to it.
    is_gone: bool,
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
        Self {
            id: new_id(),
            project,
            parent: None,
            store,
            tail: Mutex::default(),
            state: Mutex::default(),
        }
    }

    pub fn child(&self) -> Self {
        Self {
            parent: Some(self.id.clone()),
            ..Self::new(self.project.clone(), self.store.clone())
        }
    }

    fn after(loaded: Loaded, store: Option<&Store>) -> Self {
        let Loaded { state, project, chain, length, .. } = loaded;
        let tail = Mutex::new(Tail {
            signed_seq: chain.seq,
            chain,
            length,
            is_used: true,
            ..Tail::default()
        });
        Self { tail, state: state.into(), ..Self::new(project, store.cloned()) }
    }

    pub(super) fn resume(
        store: &Store,
        id: &str,
        file: File,
        mut loaded: Loaded,
    ) -> Result<Self, String> {
        let torn = std::mem::take(&mut loaded.torn);
        let writer = Self { id: id.into(), ..Self::after(loaded, Some(store)) };
        lock(&writer.tail).file = Some(file);
        if !torn.is_empty() {
            let sha256 = writer.explained(store.blobs().put(&torn))?;
            writer.explained(lock(&writer.tail).cut_back())?;
            writer.record(&Record::Torn { sha256 })?;
        }
        Ok(writer)
    }

    /// The new file opens with the old one's lines, so its chain proves where it came from.
    pub(super) fn fork(
        store: &Store,
        id: &str,
        keep: bool,
        loaded: Loaded,
    ) -> Result<Self, String> {
        let mut source = store.open(id)?.take(loaded.length);
        let writer = Self::after(loaded, keep.then_some(store));
        if keep {
            let mut file = writer.explained(store.create(&writer.id))?;
            writer.explained(io::copy(&mut source, &mut file))?;
            lock(&writer.tail).file = Some(file);
        }
        writer.record(&Record::Fork { id: writer.id.clone(), from: id.into() })?;
        Ok(writer)
    }

    /// Returns the state for reading. It must not be held while anything waits.
    pub fn state(&self) -> impl Deref<Target = SessionState> {
        lock(&self.state)
    }

    /// Shows a subagent's progress between its records.
    pub fn show_agent(&self, run: AgentRun) {
        lock(&self.state).note_agent(run);
    }

    /// Returns the head once the session is saved and can be resumed.
    pub fn head(&self) -> Option<Head> {
        if lock(&self.tail).is_used { self.file_head() } else { None }
    }

    /// Returns the head once there is a file, even if it holds only effects.
    pub fn file_head(&self) -> Option<Head> {
        let tail = lock(&self.tail);
        let path = tail.file.as_ref().and(self.store.as_ref())?.path(&self.id);
        if tail.is_gone {
            return None;
        }
        Some(Head { path, seq: tail.chain.seq, hash: tail.chain.head.clone() })
    }

    pub fn is_unsigned(&self) -> bool {
        let tail = lock(&self.tail);
        tail.file.is_some() && tail.signed_seq < tail.chain.seq
    }

    pub fn note_signed(&self, head: &Head) {
        lock(&self.tail).signed_seq = head.seq;
    }

    fn header(&self, provider: Option<String>) -> Record {
        Record::Session {
            format: FORMAT,
            id: self.id.clone(),
            version: VERSION.into(),
            project: self.project.clone(),
            parent: self.parent.clone(),
            provider,
        }
    }

    /// Records that a provider is about to be asked for its models. Most sessions begin with that,
    /// and then it takes no line of its own.
    pub fn record_model_list(&self, address: String) -> Result<(), String> {
        let mut tail = lock(&self.tail);
        if tail.chain.is_empty() {
            return self.explained(self.append(&mut tail, &self.header(Some(address))));
        }
        drop(tail);
        self.record(&Record::Effect {
            origin: "models".into(),
            what: RecordedEffect::Fetch { address },
        })
        .map(drop)
    }

    /// Returns the record's `seq`.
    pub fn record(&self, record: &Record) -> Result<u64, String> {
        let mut tail = lock(&self.tail);
        if let Some(failure) = &tail.sync_failure {
            return Err(failure.clone());
        }
        if tail.chain.is_empty() {
            self.explained(self.append(&mut tail, &self.header(None)))?;
        }
        self.explained(self.append(&mut tail, record))?;
        tail.is_used |= !matches!(record, Record::Effect { .. });
        lock(&self.state).apply(record);
        Ok(tail.chain.seq)
    }

    /// Returns once the record, and all before it, would survive a loss of power.
    pub fn record_durably(&self, record: &Record) -> Result<(), String> {
        self.record(record)?;
        self.sync()
    }

    pub fn sync(&self) -> Result<(), String> {
        let mut tail = lock(&self.tail);
        if tail.sync_failure.is_none()
            && let Some(store) = &self.store
            && let Err(error) = tail.sync(store, &self.id)
        {
            let advice = if tail.is_gone {
                "Start a new one, with TREADLE_HOME outside the project"
            } else {
                "Its last records may be lost; check the disk, then resume it"
            };
            tail.sync_failure = Some(format!(
                "cannot write the journal {}: {error}, so this session does nothing more. {advice}",
                store.path(&self.id).display()
            ));
        }
        tail.sync_failure.clone().map_or(Ok(()), Err)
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
    fn sync(&mut self, store: &Store, id: &str) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let inode = file.metadata()?.ino();
        self.is_gone = !store.path(id).metadata().is_ok_and(|named| named.ino() == inode);
        if self.is_gone {
            return Err(io::Error::other("it has been removed"));
        }
        file.sync_data()?;
        if !self.is_name_synced {
            store.sync_names()?;
            self.is_name_synced = true;
        }
        Ok(())
    }

    fn cut_back(&mut self) -> io::Result<()> {
        let cut = self.file.as_ref().map_or(Ok(()), |file| file.set_len(self.length));
        // Without its file the journal refuses further records: creating it again fails.
        cut.inspect_err(|_| self.file = None)
    }
}
