//! Turns records into chained lines, and back. Each line's `prev` is the SHA-256 of the line before
//! it, without its newline, so the hash of the last line vouches for them all.

use super::blobs::Blobs;
use super::record::Record;
use crate::base::typed_json::read_variant;
use crate::base::{json, sha256};
use serde::Deserialize;
use std::io::{self, BufRead, Read};

pub const FORMAT: u32 = 1;
/// The fields of a longer record go to a blob, and its line names the blob.
const MAX_INLINE: usize = 64 << 10;
pub const MAX_LINE: u64 = MAX_INLINE as u64 + 1024;

#[derive(Clone)]
pub struct Chain {
    pub seq: u64,
    pub head: String,
}

impl Default for Chain {
    fn default() -> Self {
        Self { seq: 0, head: "0".repeat(64) }
    }
}

impl Chain {
    pub fn is_empty(&self) -> bool {
        self.seq == 0
    }

    /// Encodes `record` as the next line, without its newline.
    pub fn line(&self, at: u64, record: &Record, blobs: &Blobs) -> io::Result<Vec<u8>> {
        // serde writes {"kind":{fields}}; the line has the kind as `type`, beside the fields.
        let tagged = json::to_string(record);
        let (kind, fields) = tagged[1..tagged.len() - 1].split_once(':').unwrap_or_default();
        let seq = self.seq + 1;
        let prev = &self.head;
        let mut line = format!(r#"{{"seq":{seq},"at":{at},"type":{kind},"prev":"{prev}","#);
        if fields.len() > MAX_INLINE {
            line += &format!(r#""blob":"{}"}}"#, blobs.put(fields.as_bytes())?);
        } else {
            if fields == "{}" {
                // No field follows the comma.
                line.pop();
            }
            line += &fields[1..];
        }
        Ok(line.into_bytes())
    }

    pub fn advance(&mut self, line: &[u8]) {
        self.seq += 1;
        self.head = sha256(line);
    }
}

/// Decodes one line, without checking its place in the chain.
pub(super) fn decode(line: &[u8], blobs: &Blobs) -> Result<Record, String> {
    let line = str::from_utf8(line).map_err(|error| damaged(&error))?;
    Envelope::of(line)?.record(line, blobs)
}

fn damaged(cause: &dyn std::fmt::Display) -> String {
    format!("the journal is damaged ({cause})")
}

#[derive(Deserialize)]
struct Envelope<'a> {
    seq: u64,
    at: u64,
    #[serde(rename = "type")]
    kind: &'a str,
    prev: &'a str,
    format: Option<u32>,
    blob: Option<&'a str>,
}

impl<'a> Envelope<'a> {
    fn of(line: &'a str) -> Result<Self, String> {
        serde_json::from_str(line).map_err(|error| damaged(&error))
    }

    fn record(&self, line: &str, blobs: &Blobs) -> Result<Record, String> {
        let stored = self.blob.map(|hash| blobs.get(hash)).transpose()?;
        let fields = stored.as_deref().map_or(line.into(), String::from_utf8_lossy);
        read_variant(self.kind, &fields)
            .map_err(|error| damaged(&error) + ", or needs a later Treadle")
    }
}

/// Reads a journal one line at a time, checking each link.
pub struct Reader<R> {
    input: R,
    pub blobs: Blobs,
    pub chain: Chain,
    /// This blob holds the fields of the last line read, if they were too long for the line.
    pub blob: Option<String>,
    /// The last line read was written at this time.
    pub at: u64,
    /// The complete lines read so far have this many bytes.
    pub length: u64,
    /// Once the input has ended, this holds a last line that has no newline, if there is one.
    pub line: Vec<u8>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R, blobs: Blobs) -> Self {
        let chain = Chain::default();
        Self { input, blobs, chain, blob: None, at: 0, length: 0, line: Vec::new() }
    }

    pub fn next_record(&mut self) -> Result<Option<Record>, String> {
        Ok(self.next_line(true)?.flatten())
    }

    /// Checks the next line's place in the chain without decoding it. Returns false at the end.
    pub fn next_link(&mut self) -> Result<bool, String> {
        Ok(self.next_line(false)?.is_some())
    }

    fn next_line(&mut self, decode: bool) -> Result<Option<Option<Record>>, String> {
        self.line.clear();
        let number = self.chain.seq + 1;
        let read = (&mut self.input).take(MAX_LINE).read_until(b'\n', &mut self.line);
        let length = read.map_err(|error| format!("line {number}: {error}"))? as u64;
        let Some(line) = self.line.strip_suffix(b"\n") else {
            if length >= MAX_LINE {
                return Err(format!("line {number} is too long"));
            }
            return Ok(None);
        };
        let at_line = |cause| format!("line {number}: {cause}");
        let text = str::from_utf8(line).map_err(|error| at_line(damaged(&error)))?;
        let envelope = self.check_link(text).map_err(at_line)?;
        let mut record = None;
        if decode {
            record = Some(envelope.record(text, &self.blobs).map_err(at_line)?);
        }
        self.at = envelope.at;
        self.blob = envelope.blob.map(Into::into);
        self.chain.advance(line);
        self.length += length;
        Ok(Some(record))
    }

    fn check_link<'a>(&self, line: &'a str) -> Result<Envelope<'a>, String> {
        let envelope = Envelope::of(line)?;
        if let Some(format) = envelope.format
            && format > FORMAT
        {
            Err(format!(
                "it has format {format}, and this Treadle reads up to {FORMAT}; upgrade it"
            ))
        } else if envelope.format.is_none() && self.chain.is_empty() {
            Err(damaged(&"it does not open with a format"))
        } else if envelope.prev != self.chain.head {
            Err(damaged(
                &"`prev` is not the hash of the line before, so one of the two was changed or lines between are missing",
            ))
        } else if envelope.seq != self.chain.seq + 1 {
            Err(damaged(&"`seq` is out of order"))
        } else {
            Ok(envelope)
        }
    }
}
