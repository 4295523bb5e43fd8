//! Finds saved sessions, and skims their lines without checking them.

use crate::base::text::one_line;
use crate::journal::blobs::Blobs;
use crate::journal::chain::{MAX_LINE, decode};
use crate::journal::record::Record;
use crate::journal::store::Store;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;

/// Holds the start of a line, which always has these fields in this order.
pub struct LineHeader<'a> {
    pub seq: u64,
    pub at: u64,
    pub kind: &'a str,
    line: &'a [u8],
}

type Visit<'a> = &'a mut dyn FnMut(&LineHeader) -> ControlFlow<()>;

impl<'a> LineHeader<'a> {
    fn at(line: &'a [u8]) -> Option<Self> {
        let line = line.strip_suffix(b"\n")?;
        let start = str::from_utf8(line.get(..96)?).ok()?;
        let (seq, rest) = start.strip_prefix(r#"{"seq":"#)?.split_once(r#","at":"#)?;
        let (at, rest) = rest.split_once(r#","type":""#)?;
        let (kind, _) = rest.split_once('"')?;
        Some(Self { seq: seq.parse().ok()?, at: at.parse().ok()?, kind, line })
    }

    /// Says whether the record has this text, or is in a blob and so may have it.
    pub fn may_hold(&self, text: &str) -> bool {
        [text, "\"blob\""].iter().any(|it| memchr::memmem::find(self.line, it.as_bytes()).is_some())
    }

    pub fn record(&self, blobs: &Blobs) -> Result<Record, String> {
        decode(self.line, blobs)
    }
}

fn ids(store: &Store) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(&store.sessions).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned()))
}

/// Returns the id of the one session that starts with `prefix`.
pub fn find_session(store: &Store, prefix: &str) -> Result<String, String> {
    let wanted = prefix.trim().to_ascii_lowercase();
    let mut matches: Vec<_> = ids(store).filter(|id| id.starts_with(&wanted)).take(5).collect();
    let shown = one_line(prefix, 80);
    let folder = store.sessions.display();
    let fitting = matches.join(", ");
    match matches.len() {
        0 => Err(format!("unknown session `{shown}`: none in {folder} has such an id")),
        1 => Ok(matches.remove(0)),
        _ => Err(format!("`{shown}` fits several sessions ({fitting}); give more of the id")),
    }
}

pub fn newest_first(store: &Store) -> Vec<String> {
    let written = |id: &str| fs::metadata(store.path(id)).and_then(|file| file.modified()).ok();
    let mut ids: Vec<_> = ids(store).map(|id| (written(&id), id)).collect();
    ids.sort_unstable();
    ids.into_iter().rev().map(|(_, id)| id).collect()
}

/// Visits the lines without checking or parsing them, as far as they have a line's form.
pub fn skim(store: &Store, id: &str, visit: Visit) -> Result<(), String> {
    let mut input = BufReader::with_capacity(64 << 10, store.open(id)?);
    let mut line = Vec::new();
    loop {
        line.clear();
        let read = (&mut input).take(MAX_LINE).read_until(b'\n', &mut line);
        read.map_err(|error| store.cannot_open(id, &error))?;
        if LineHeader::at(&line).is_none_or(|line| visit(&line).is_break()) {
            return Ok(());
        }
    }
}
