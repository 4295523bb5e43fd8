//! Splits a server's output into lines, in bounded memory.

use crate::tools::output::keep_last;

/// This much is kept of each end of a line that is too long.
const EDGE_BYTES: usize = 128;

type OnLine<'a> = &'a mut dyn FnMut(Result<&[u8], Option<u64>>);

pub struct Splitter {
    limit: usize,
    /// This buffer holds the line so far or, if the line is too long, its end.
    line: Vec<u8>,
    /// The start is kept only of a line that is too long.
    start: Option<Vec<u8>>,
}

impl Splitter {
    pub fn new(limit: usize) -> Self {
        Self { limit, line: Vec::new(), start: None }
    }

    /// Hands each line to `take`. For one that is too long, `take` gets only the id at its start or
    /// its end, where servers put it.
    pub fn feed(&mut self, bytes: &[u8], take: OnLine) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.start.is_none() && self.line.len() + piece.len() > self.limit {
                let start = self.line.iter().chain(piece).take(EDGE_BYTES);
                self.start = Some(start.copied().collect());
            }
            match self.start {
                Some(_) => keep_last(&mut self.line, piece, EDGE_BYTES),
                None => self.line.extend_from_slice(piece),
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                match self.start.take() {
                    Some(start) => take(Err(outer_id(&start, &line))),
                    None => take(Ok(&line)),
                }
            }
        }
    }
}

/// Finds a reply's `id` before the first nested value, or after the last.
fn outer_id(start: &[u8], end: &[u8]) -> Option<u64> {
    let start = String::from_utf8_lossy(start);
    let end = String::from_utf8_lossy(end);
    if start.contains("\"method\"") {
        return None;
    }
    let outside = [start.split(['{', '[']).nth(1), end.rsplit(['}', ']']).nth(1)];
    let number = |text: &str| {
        let after = text.split_once("\"id\"")?.1.trim_start_matches([':', ' ', '"']);
        after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    outside.into_iter().flatten().find_map(number)
}
