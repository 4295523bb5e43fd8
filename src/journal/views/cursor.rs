//! Reads a journal forwards, a record at a time, checking each link and loading its media.

use crate::journal::chain::Reader;
use crate::journal::record::Record;
use crate::journal::store::Store;
use crate::message::Part;
use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

pub struct Cursor {
    pub reader: Reader<BufReader<File>>,
    path: PathBuf,
    next: Option<Record>,
    pub is_damaged: bool,
}

impl Cursor {
    pub fn open(store: &Store, id: &str) -> Result<Self, String> {
        Ok(Self { reader: store.reader(id)?, path: store.path(id), next: None, is_damaged: false })
    }

    /// Returns the number of the line that was last taken or peeked at.
    pub fn seq(&self) -> u64 {
        self.reader.chain.seq
    }

    pub fn peek(&mut self) -> Result<Option<&Record>, String> {
        self.next = self.take()?;
        Ok(self.next.as_ref())
    }

    pub fn take(&mut self) -> Result<Option<Record>, String> {
        if self.next.is_some() {
            return Ok(self.next.take());
        }
        let record = self.read();
        self.is_damaged |= record.is_err();
        record.map_err(|cause| format!("{}: {cause}", self.path.display()))
    }

    fn read(&mut self) -> Result<Option<Record>, String> {
        let Some(mut record) = self.reader.next_record()? else { return Ok(None) };
        let blobs = &self.reader.blobs;
        let loaded = match &mut record {
            Record::User(user) => {
                blobs.load(&mut user.parts.iter_mut().filter_map(Part::media_mut))
            }
            Record::Result(result) | Record::SideResult(result) => {
                blobs.load(&mut result.outcome.media.iter_mut())
            }
            _ => Ok(()),
        };
        loaded.map_err(|cause| format!("line {}: {cause}", self.seq()))?;
        Ok(Some(record))
    }
}
