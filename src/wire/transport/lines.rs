//! Bytes into lines. No line, however long or malformed, stops the reading or is held whole.

use crate::base::text::BOM;
use std::fmt;
use std::io::{BufRead, Read};

pub const MAX_LINE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BadLine {
    TooLong,
    NotUtf8,
}

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::TooLong => {
                "the line is longer than the limit of 16 MiB; send large content as a file"
            }
            Self::NotUtf8 => "the line is not valid UTF-8; send JSON in UTF-8",
        })
    }
}

pub struct Lines<R> {
    input: R,
    line: Vec<u8>,
    /// The rest of a refused line is still to come.
    skipping: bool,
    limit: usize,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R, limit: usize) -> Self {
        Self { input, line: Vec::new(), skipping: false, limit }
    }

    /// As much of the latest line as was kept.
    pub fn kept(&self) -> &[u8] {
        &self.line
    }

    /// The next line, without its mark or its ending. A last line needs no newline.
    pub fn next_line(&mut self) -> Option<Result<&str, BadLine>> {
        self.line.clear();
        self.line.shrink_to(64 << 10);
        if std::mem::take(&mut self.skipping) {
            self.input.skip_until(b'\n').ok()?;
        }
        // An error ends the line, as the end of the input does.
        let _ = (&mut self.input).take(self.limit as u64 + 1).read_until(b'\n', &mut self.line);
        if self.line.is_empty() {
            return None;
        }
        self.line.pop_if(|last| *last == b'\n');
        if self.line.len() > self.limit {
            self.skipping = true;
            return Some(Err(BadLine::TooLong));
        }
        let line = self.line.strip_prefix(BOM).unwrap_or(&self.line);
        Some(str::from_utf8(line.strip_suffix(b"\r").unwrap_or(line)).map_err(|_| BadLine::NotUtf8))
    }
}

/// Escapes U+0085, U+2028 and U+2029 in the JSON from `start` on: some clients split lines at them.
pub fn escape_separators(json: &mut Vec<u8>, start: usize) {
    if memchr::memchr3(0x85, 0xA8, 0xA9, &json[start..]).is_some() {
        let text = String::from_utf8_lossy(&json[start..]);
        let escaped = text
            .replace('\u{85}', "\\u0085")
            .replace('\u{2028}', "\\u2028")
            .replace('\u{2029}', "\\u2029");
        json.truncate(start);
        json.extend_from_slice(escaped.as_bytes());
    }
}
