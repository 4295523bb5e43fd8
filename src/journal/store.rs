//! The folder of saved sessions. There is no index and no shared lock: each session is one
//! file, so any number of processes can share the folder.

use super::blobs::Blobs;
use super::chain::Reader;
use crate::base::hex;
use crate::sys::io::{create_private_dir, open_regular, private_file};
use crate::sys::random;
use std::fs::{File, TryLockError};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    pub sessions: PathBuf,
    /// A journal that was named by its file. Its id here is the empty one.
    loose: PathBuf,
}

/// Why a saved journal could not be opened for writing.
pub enum ResumeError {
    InUse(String),
    Failed(String),
}

impl From<String> for ResumeError {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

impl From<ResumeError> for String {
    fn from((ResumeError::InUse(message) | ResumeError::Failed(message)): ResumeError) -> Self {
        message
    }
}

/// Returns a random (version 4) UUID.
pub fn new_id() -> String {
    let mut bytes = random::<16>();
    bytes[6] = bytes[6] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    [&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hex).join("-")
}

impl Store {
    pub fn at(state: &Path) -> Self {
        Self { root: state.into(), sessions: state.join("sessions"), loose: PathBuf::new() }
    }

    /// Opens a journal anywhere. Its blobs are beside it, beside its folder, or else `own`'s.
    pub fn around(journal: &Path, own: Option<Self>) -> Self {
        let sessions = journal.parent().unwrap_or(journal).to_owned();
        let roots =
            [sessions.clone(), sessions.join("..")].into_iter().chain(own.map(|it| it.root));
        let root = { roots }.find(|it| it.join("blobs").is_dir()).unwrap_or_default();
        Self { root, sessions, loose: journal.into() }
    }

    pub fn blobs(&self) -> Blobs {
        Blobs(self.root.join("blobs"))
    }

    pub fn path(&self, id: &str) -> PathBuf {
        if id.is_empty() { self.loose.clone() } else { self.sessions.join(format!("{id}.jsonl")) }
    }

    /// Returns where a session keeps its files of one kind.
    pub fn folder_of(&self, kind: &str, id: &str) -> PathBuf {
        self.root.join(kind).join(id)
    }

    pub(super) fn reader(&self, id: &str) -> Result<Reader<BufReader<File>>, String> {
        Ok(Reader::new(BufReader::with_capacity(64 << 10, self.open(id)?), self.blobs()))
    }

    pub(super) fn create(&self, id: &str) -> io::Result<File> {
        create_private_dir(&self.sessions)?;
        let file = private_file().append(true).create_new(true).open(self.path(id))?;
        file.lock()?;
        Ok(file)
    }

    /// Syncing a new journal is of no use if its name is lost.
    pub(super) fn sync_names(&self) -> io::Result<()> {
        File::open(&self.sessions)?.sync_all()
    }

    pub fn open(&self, id: &str) -> Result<File, String> {
        open_regular(&self.path(id)).map_err(|error| self.cannot_open(id, &error))
    }

    /// Opens a journal as its one writer.
    pub(super) fn lock(&self, id: &str) -> Result<File, ResumeError> {
        let file = File::options().read(true).append(true).open(self.path(id));
        let file = file.map_err(|error| self.cannot_open(id, &error))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(ResumeError::InUse(format!(
                "session {id} is in use by another process; wait for it, or go on in a fork (on the command line, --fork-session)"
            ))),
            Err(TryLockError::Error(error)) => Err(self.cannot_open(id, &error).into()),
        }
    }

    /// Keeps every writer out of a journal for as long as the result lives.
    pub fn hold(&self, id: &str) -> Result<impl Sized + use<>, String> {
        Ok(self.lock(id)?)
    }

    pub(super) fn cannot_open(&self, id: &str, error: &io::Error) -> String {
        format!("cannot open {}: {error}", self.path(id).display())
    }
}
