//! The writing end of a journal. Whatever works for a session shares it: the worker, subagents
//! and jobs. Writing waits for the disk, so the dispatcher uses nothing here but the state.
//!
//! Several processes can have a journal open, and take turns. One writes only while it has a hold,
//! and on taking that it first reads what the others have added.

use super::chain::{Chain, FORMAT};
use super::record::{Record, RecordedEffect};
use super::store::{ResumeError, Store, new_id};
use super::views::fold::{Loaded, fold};
use super::views::payloads::AgentRun;
use super::views::session_state::SessionState;
use crate::base::{VERSION, lock, now_ms};
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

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
    /// The file is created with the first record, so that an unused session leaves nothing.
    file: Option<File>,
    /// The file is locked through this, as long as there are any `holds`.
    lock: Option<File>,
    holds: usize,
    /// Another process has added lines that the conversation does not have yet.
    has_news: bool,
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

/// Other processes cannot write to the journal while this lives.
pub struct Hold(Arc<JournalWriter>);

impl Drop for Hold {
    fn drop(&mut self) {
        lock(&self.0.tail).let_go();
    }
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
            tail: Mutex::new(Tail { holds: 1, ..Tail::default() }),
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

    pub(super) fn share(store: &Store, id: &str, loaded: Loaded) -> Result<Self, String> {
        let writer = Self { id: id.into(), ..Self::after(loaded, Some(store)) };
        lock(&writer.tail).file = Some(store.open_to_append(id)?);
        Ok(writer)
    }

    pub fn hold(self: &Arc<Self>) -> Result<Hold, ResumeError> {
        self.keep_hold().map(|()| Hold(self.clone()))
    }

    /// Takes a hold that lasts as long as the writer.
    pub(super) fn keep_hold(&self) -> Result<(), ResumeError> {
        self.take_hold(&mut lock(&self.tail))
    }

    fn take_hold(&self, tail: &mut Tail) -> Result<(), ResumeError> {
        if let (0, Some(_), Some(store)) = (tail.holds, &tail.file, &self.store) {
            let locked = store.lock(&self.id)?;
            let torn = self.read_news(tail)?;
            // With the lock free, half a line can only be that of a process that has died.
            if !torn.is_empty() {
                let sha256 = self.explained(store.blobs().put(&torn))?;
                self.explained(tail.cut_back())?;
                self.append_after_header(tail, Some(&Record::Torn { sha256 }), None)?;
            }
            tail.lock = Some(locked);
        }
        tail.holds += 1;
        Ok(())
    }

    /// Brings the state up to what other processes have added.
    pub fn refresh(&self) -> Result<(), String> {
        let mut tail = lock(&self.tail);
        if tail.holds > 0 { Ok(()) } else { self.read_news(&mut tail).map(drop) }
    }

    /// Reads the file again if it has grown. Returns its last line, if that is not whole.
    fn read_news(&self, tail: &mut Tail) -> Result<Vec<u8>, String> {
        let (Some(file), Some(store)) = (&tail.file, &self.store) else { return Ok(Vec::new()) };
        if self.explained(file.metadata())?.len() == tail.length {
            return Ok(Vec::new());
        }
        let Loaded { state, chain, length, torn, .. } = fold(store, &self.id, u64::MAX)?;
        tail.has_news |= length != tail.length;
        tail.is_used = true;
        if tail.signed_seq == tail.chain.seq {
            tail.signed_seq = chain.seq;
        }
        tail.chain = chain;
        tail.length = length;
        *lock(&self.state) = state;
        Ok(torn)
    }

    pub(super) fn take_news(&self) -> bool {
        std::mem::take(&mut lock(&self.tail).has_news)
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
        if lock(&self.tail).chain.is_empty() {
            return self.write(None, Some(address)).map(drop);
        }
        self.record(&Record::Effect {
            origin: "models".into(),
            what: RecordedEffect::Fetch { address },
        })
        .map(drop)
    }

    /// Returns the record's `seq`.
    pub fn record(&self, record: &Record) -> Result<u64, String> {
        self.write(Some(record), None)
    }

    /// Writes the header if the journal is new, and then the record.
    fn append_after_header(
        &self,
        tail: &mut Tail,
        record: Option<&Record>,
        provider: Option<String>,
    ) -> Result<(), String> {
        let header = tail.chain.is_empty().then(|| self.header(provider));
        self.explained(header.iter().chain(record).try_for_each(|record| self.append(tail, record)))
    }

    fn write(&self, record: Option<&Record>, provider: Option<String>) -> Result<u64, String> {
        let tail = &mut *lock(&self.tail);
        if let Some(failure) = &tail.sync_failure {
            return Err(failure.clone());
        }
        self.take_hold(tail)?;
        let written = self.append_after_header(tail, record, provider);
        tail.let_go();
        written?;
        if let Some(record) = record {
            tail.is_used |= !matches!(record, Record::Effect { .. });
            lock(&self.state).apply(record);
        }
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
            none => {
                let file = store.create(&self.id)?;
                tail.lock =
                    Some(store.lock(&self.id).map_err(|it| io::Error::other(String::from(it)))?);
                none.insert(file)
            }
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
    fn let_go(&mut self) {
        self.holds -= 1;
        if self.holds == 0 {
            self.lock = None;
        }
    }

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
