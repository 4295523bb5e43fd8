//! The folder of saved sessions. There is no index and no shared lock: each session is one
//! file, so any number of processes can share the folder.

use super::blobs::Blobs;
use super::chain::{LineHeader, MAX_LINE, Reader};
use crate::base::hex;
use crate::base::text::one_line;
use crate::sys::io::{create_private_dir, open_regular, private_file};
use crate::sys::random;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    sessions: PathBuf,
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

/// A random (version 4) UUID.
pub fn new_id() -> String {
    let mut bytes = random::<16>();
    (bytes[6], bytes[8]) = (bytes[6] & 0x0F | 0x40, bytes[8] & 0x3F | 0x80);
    [&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hex).join("-")
}

impl Store {
    pub fn at(state: &Path) -> Self {
        Self { root: state.into(), sessions: state.join("sessions"), loose: PathBuf::new() }
    }

    /// The store of a journal anywhere. Its blobs are beside it, beside its folder, or else `own`'s.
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

    /// Where a session keeps its files of one kind.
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

    pub(super) fn open(&self, id: &str) -> Result<File, String> {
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

    fn cannot_open(&self, id: &str, error: &io::Error) -> String {
        format!("cannot open {}: {error}", self.path(id).display())
    }

    fn ids(&self) -> impl Iterator<Item = String> {
        let entries = fs::read_dir(&self.sessions).into_iter().flatten().flatten();
        entries.filter_map(|entry| {
            Some(entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned())
        })
    }

    /// The one session whose id starts with `prefix`.
    pub fn find(&self, prefix: &str) -> Result<String, String> {
        let wanted = prefix.trim().to_ascii_lowercase();
        let mut matches: Vec<_> = self.ids().filter(|id| id.starts_with(&wanted)).take(5).collect();
        let shown = one_line(prefix, 80);
        match matches.len() {
            0 => Err(format!(
                "unknown session `{shown}`: none in {} has such an id",
                self.sessions.display()
            )),
            1 => Ok(matches.remove(0)),
            _ => Err(format!(
                "`{shown}` fits several sessions ({}); give more of the id",
                matches.join(", ")
            )),
        }
    }

    pub fn newest_first(&self) -> Vec<String> {
        let written = |id: &str| fs::metadata(self.path(id)).and_then(|file| file.modified()).ok();
        let mut ids: Vec<(Option<SystemTime>, String)> =
            self.ids().map(|id| (written(&id), id)).collect();
        ids.sort_unstable();
        ids.into_iter().rev().map(|(_, id)| id).collect()
    }

    /// Visits the lines without checking or parsing them, as far as they have a line's form.
    pub fn skim(
        &self,
        id: &str,
        visit: &mut dyn FnMut(&LineHeader) -> ControlFlow<()>,
    ) -> Result<(), String> {
        let (mut input, mut line) =
            (BufReader::with_capacity(64 << 10, self.open(id)?), Vec::new());
        loop {
            line.clear();
            let read = (&mut input).take(MAX_LINE).read_until(b'\n', &mut line);
            read.map_err(|error| self.cannot_open(id, &error))?;
            if LineHeader::at(&line).is_none_or(|line| visit(&line).is_break()) {
                return Ok(());
            }
        }
    }
}
