//! Reads a checkpoint. Its file stays open, so it outlasts a command that removes the state folder.

use super::entry::Entry;
use super::walk::Scope;
use crate::base::copy_and_hash;
use crate::journal::views::path_change::Seal;
use crate::sys::io::open_regular;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Split};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub struct Checkpoint {
    /// The file holds the contents one after another, and then the entries in the order of paths.
    pub file: File,
    pub path: PathBuf,
    pub seal: Seal,
    /// This is the folder that was copied.
    pub root: PathBuf,
    pub scope: Scope,
}

impl Checkpoint {
    pub fn open(root: &Path, scope: Scope, path: PathBuf, seal: &Seal) -> io::Result<Self> {
        Ok(Self { file: open_regular(&path)?, path, seal: seal.clone(), root: root.into(), scope })
    }

    /// A list with entries missing would make their files look new, so it is checked before use.
    pub fn listing(&self) -> io::Result<Listing<'_>> {
        let list = || Section(&self.file, self.seal.bytes);
        if copy_and_hash(&mut list(), &mut io::sink())?.0 != self.seal.sha256 {
            return Err(io::Error::other(format!("{} is damaged", self.path.display())));
        }
        Ok(Listing { lines: BufReader::new(list()).split(0), ahead: None })
    }

    pub fn content(&self, entry: &Entry) -> impl Read + use<'_> {
        Section(&self.file, entry.offset).take(entry.size)
    }
}

/// Reads a file from an offset of its own.
struct Section<'a>(&'a File, u64);

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|count| self.1 += *count as u64)
    }
}

pub struct Listing<'a> {
    lines: Split<BufReader<Section<'a>>>,
    ahead: Option<Entry>,
}

impl Listing<'_> {
    pub fn next(&mut self) -> io::Result<Option<Entry>> {
        self.next_if(&|_| true)
    }

    /// Returns the next entry if `is_wanted` accepts its path.
    pub fn next_if(&mut self, is_wanted: &dyn Fn(&Path) -> bool) -> io::Result<Option<Entry>> {
        if self.ahead.is_none()
            && let Some(line) = self.lines.next()
        {
            self.ahead = Some(Entry::parse(&line?).ok_or(io::ErrorKind::InvalidData)?);
        }
        Ok(self.ahead.take_if(|entry| is_wanted(&entry.path)))
    }

    /// Finds a path's entry. Paths must be asked for in their order.
    pub fn find(&mut self, path: &Path) -> io::Result<Option<Entry>> {
        while self.next_if(&|next| next < path)?.is_some() {}
        self.next_if(&|next| next == path)
    }
}
