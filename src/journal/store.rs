//! The folder of saved sessions. There is no index and no shared lock: each session is one
//! file, so any number of processes can share the folder.

use super::blobs::Blobs;
use super::chain::Reader;
use crate::base::cancel::Cancel;
use crate::base::hex;
use crate::sys::io::{create_private_dir, open_regular, private_file};
use crate::sys::random;
use std::fs::{File, TryLockError};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

const LOCK_PATIENCE: Duration = Duration::from_millis(250);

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
        private_file().append(true).create_new(true).open(self.path(id))
    }

    /// Syncing a new journal is of no use if its name is lost.
    pub(super) fn sync_names(&self) -> io::Result<()> {
        File::open(&self.sessions)?.sync_all()
    }

    pub fn open(&self, id: &str) -> Result<File, String> {
        open_regular(&self.path(id)).map_err(|error| self.cannot_open(id, &error))
    }

    pub(super) fn open_to_append(&self, id: &str) -> Result<File, String> {
        let file = File::options().read(true).append(true).open(self.path(id));
        file.map_err(|error| self.cannot_open(id, &error))
    }

    /// Keeps every other writer out of a journal for as long as the result lives.
    pub fn lock(&self, id: &str) -> Result<File, ResumeError> {
        let file = self.open_to_append(id)?;
        let locked = match file.try_lock() {
            Ok(()) => return Ok(file),
            // Another process may only be adding a line, which is soon done.
            Err(TryLockError::WouldBlock) => {
                Cancel::default().detached(Some(LOCK_PATIENCE), move || file.lock().map(|()| file))
            }
            Err(TryLockError::Error(error)) => Ok(Err(error)),
        };
        match locked {
            Ok(file) => Ok(file.map_err(|error| self.cannot_open(id, &error))?),
            Err(_) => Err(ResumeError::InUse(format!(
                "session {id} is in use by another process, which is running a turn or has live jobs; \
                 wait for it, or go on in a fork (on the command line, --fork-session)"
            ))),
        }
    }

    pub(super) fn cannot_open(&self, id: &str, error: &io::Error) -> String {
        format!("cannot open {}: {error}", self.path(id).display())
    }
}
