//! Holds output of any size in bounded memory and disk: the model gets its head and tail, and the
//! rest goes to a capped file that `read` and `grep` can open.

#![allow(clippy::disallowed_methods, reason = "long output is spilled to Treadle's own folder")]

use super::ToolEnv;
use crate::base::lock;
use crate::base::text::{complete_len, count};
use crate::message::{Detail, Outcome};
use crate::sys::io::{create_private_dir, private_file};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

const MAX_FILE_BYTES: usize = 8 << 20;
/// A session's older files are removed to stay under this.
const MAX_FOLDER_BYTES: u64 = 64 << 20;

/// Owns the folder that takes a session's long output.
pub struct Spill {
    pub folder: PathBuf,
    /// The folder goes when the session does.
    temporary: bool,
    numbering: Mutex<()>,
}

impl Spill {
    pub fn new(folder: PathBuf, temporary: bool) -> Self {
        Self { folder, temporary, numbering: Mutex::new(()) }
    }

    fn create(&self) -> io::Result<(File, PathBuf)> {
        let _lock = lock(&self.numbering);
        create_private_dir(&self.folder)?;
        let numbered = |entry: fs::DirEntry| {
            let number = entry.file_name().to_str()?.strip_suffix(".txt")?.parse::<u64>().ok()?;
            Some((number, entry.metadata().ok()?.len()))
        };
        let mut files: Vec<_> =
            fs::read_dir(&self.folder)?.flatten().filter_map(numbered).collect();
        files.sort_unstable();
        let path_of = |number| self.folder.join(format!("{number}.txt"));
        let mut kept = MAX_FILE_BYTES as u64;
        for (number, bytes) in files.iter().rev() {
            kept += bytes;
            if kept > MAX_FOLDER_BYTES {
                fs::remove_file(path_of(*number))?;
            }
        }
        let path = path_of(files.last().map_or(1, |(number, _)| number.saturating_add(1)));
        Ok((private_file().create_new(true).open(&path)?, path))
    }
}

impl Drop for Spill {
    fn drop(&mut self) {
        if self.temporary {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

/// Holds everything that a call printed, in order. Short output stays in memory.
pub struct Log {
    spill: Arc<Spill>,
    short: Vec<u8>,
    threshold: usize,
    file: Option<io::Result<(File, PathBuf)>>,
    written: usize,
    full: bool,
    /// At the cap the file starts again, so that its end is kept, as suits a server.
    pub is_rolling: bool,
    lines: usize,
    /// The output that the model has not been given follows this many lines, if they are still there.
    read_lines: Option<usize>,
}

impl Log {
    pub fn new(env: &ToolEnv, threshold: usize) -> Self {
        Self {
            spill: env.spill.clone(),
            short: Vec::new(),
            threshold,
            file: None,
            written: 0,
            full: false,
            is_rolling: false,
            lines: 0,
            read_lines: Some(0),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if let Some(Ok((file, _))) = &mut self.file
            && self.is_rolling
            && self.written + bytes.len() > MAX_FILE_BYTES
            && file.set_len(0).and_then(|()| file.rewind()).is_ok()
        {
            self.written = 0;
            self.full = false;
            self.lines = 0;
            self.read_lines = None;
            self.push(b"[earlier output dropped]\n");
        }
        if !self.full {
            self.lines += memchr::memchr_iter(b'\n', bytes).count();
        }
        self.write(bytes);
    }

    /// Appends `bytes`. What passes the cap is dropped, so the start is kept.
    fn write(&mut self, bytes: &[u8]) {
        if self.file.is_none() && self.short.len() + bytes.len() <= self.threshold {
            return self.short.extend_from_slice(bytes);
        }
        self.open();
        let fits = &bytes[..bytes.len().min(MAX_FILE_BYTES - self.written)];
        if !self.full
            && let Some(Ok((file, _))) = &mut self.file
        {
            self.full = file.write_all(fits).is_err() || fits.len() < bytes.len();
            self.written += fits.len();
        }
    }

    fn open(&mut self) {
        if self.file.is_none() {
            self.file = Some(self.spill.create());
            let short = std::mem::take(&mut self.short);
            self.write(&short);
        }
    }

    /// Notes that the model is given `shown` of the output that was new. If that is cut, this says
    /// how to read on.
    pub fn hand_over(&mut self, shown: &HeadTailBuffer) -> Option<String> {
        let before = self.read_lines.replace(self.lines);
        let head = shown.lines_before_cut()?;
        let whereabouts = self.whereabouts();
        Some(match before {
            Some(lines) if matches!(self.file, Some(Ok(_))) => {
                format!("read on from line {}; {whereabouts}", lines + head + 1)
            }
            _ => format!("see the rest: {whereabouts}"),
        })
    }

    /// Says where the output is, and puts it there if it was still in memory.
    pub fn whereabouts(&mut self) -> String {
        self.open();
        match &self.file {
            Some(Ok((_, path))) if self.full => {
                format!("the first {} KiB of output are in {}", self.written >> 10, path.display())
            }
            Some(Ok((_, path))) => format!("the full output is in {}", path.display()),
            Some(Err(error)) => format!("the output could not be saved: {error}"),
            None => String::new(),
        }
    }
}

/// Keeps the start and the end of one stream.
pub struct HeadTailBuffer {
    limit: usize,
    start: Vec<u8>,
    end: Vec<u8>,
    pub total: usize,
}

impl HeadTailBuffer {
    pub fn new(limit: usize) -> Self {
        Self { limit, start: Vec::new(), end: Vec::new(), total: 0 }
    }

    /// Returns what the buffer holds, and leaves it empty.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.limit))
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        self.start.extend_from_slice(&bytes[..bytes.len().min(self.limit - self.start.len())]);
        keep_last(&mut self.end, bytes, self.limit);
    }

    /// Returns the start that is shown of a stream that is cut.
    fn head(&self) -> &[u8] {
        let start = &self.start[..self.limit / 2];
        let line_end = memchr::memrchr(b'\n', start).filter(|at| *at >= self.limit / 4);
        &start[..line_end.map_or(complete_len(start), |at| at + 1)]
    }

    fn lines_before_cut(&self) -> Option<usize> {
        (self.total > self.limit).then(|| memchr::memchr_iter(b'\n', self.head()).count())
    }

    /// Returns about `limit` bytes at most, cut at line ends if possible, else between characters.
    pub fn text(&self) -> String {
        let limit = self.limit;
        if self.total <= limit {
            return String::from_utf8_lossy(&self.start).into();
        }
        let start = self.head();
        let end = &self.end[self.end.len() - limit / 2..];
        let line_start = memchr::memchr(b'\n', end).filter(|at| *at < limit / 4).map(|at| at + 1);
        let char_start = end.iter().take(3).take_while(|byte| **byte & 0xC0 == 0x80).count();
        let end = &end[line_start.unwrap_or(char_start)..];
        let cut = self.total - start.len() - end.len();
        let gap = if start.ends_with(b"\n") { "" } else { "\n" };
        let start = String::from_utf8_lossy(start);
        format!("{start}{gap}[… {cut} bytes cut …]\n{}", String::from_utf8_lossy(end))
    }
}

/// Appends `bytes`, keeping at least the last `limit` and at most twice that.
pub fn keep_last(kept: &mut Vec<u8>, bytes: &[u8], limit: usize) {
    kept.extend_from_slice(&bytes[bytes.len().saturating_sub(limit)..]);
    if kept.len() > 2 * limit || bytes.len() > limit {
        kept.drain(..kept.len() - limit);
    }
}

/// Builds a result that is a list, with one entry on each line.
pub struct Listing {
    ends: HeadTailBuffer,
    log: Log,
    pub entries: usize,
    pub limit: usize,
    /// Entries wait here, so that a long list is not one write each.
    batch: String,
}

impl Listing {
    const MAX_ENTRIES: usize = 10_000;

    pub fn new(env: &ToolEnv) -> Self {
        let ends = HeadTailBuffer::new(env.output_limit());
        Self {
            ends,
            log: Log::new(env, env.output_limit()),
            entries: 0,
            limit: Self::MAX_ENTRIES,
            batch: String::new(),
        }
    }

    pub fn push(&mut self, entry: &str) {
        self.entries += 1;
        self.batch += &entry.replace('\n', "\\n");
        self.batch.push('\n');
        if self.batch.len() > 16 << 10 {
            self.store_batch();
        }
    }

    fn store_batch(&mut self) {
        self.ends.push(self.batch.as_bytes());
        self.log.push(self.batch.as_bytes());
        self.batch.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.entries == 0
    }

    pub fn is_full(&self) -> bool {
        self.entries >= self.limit
    }

    /// Builds the result. `notes` follow the entries, and empty ones are left out.
    pub fn finish(mut self, notes: &[&str]) -> Outcome {
        self.store_batch();
        let mut text = self.ends.text();
        let entries = text.lines().count();
        let cut = self.log.hand_over(&self.ends);
        let truncated = cut.is_some() || self.is_full();
        if truncated {
            let stopped = if self.is_full() { "stopped at " } else { "" };
            let lines = count(self.entries, "line");
            let rest = cut.map(|rest| format!(", or {rest}")).unwrap_or_default();
            text += &format!("[{stopped}{lines}; narrow the search{rest}]\n");
        }
        for note in notes.iter().filter(|note| !note.is_empty()) {
            text += &format!("{note}\n");
        }
        text.pop();
        Outcome { text, truncated, detail: Some(Detail::Listed { entries }), ..Outcome::default() }
    }
}
