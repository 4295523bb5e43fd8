//! Masks secrets in a stream, where one may be split between two chunks.

use crate::policy::secrets::Secrets;
use std::io::{self, BufRead, Read};

const MAX_RELEASED_BYTES: usize = 3;

/// Wraps `input` in a reader that masks secrets.
pub fn masked<'a>(secrets: &'a Secrets, input: Box<dyn BufRead + 'a>) -> Box<dyn BufRead + 'a> {
    if secrets.is_empty() {
        return input;
    }
    let masker = Masker::default();
    Box::new(MaskedReader { secrets, input, masker, ready: Vec::new(), taken: 0 })
}

/// Holds back the end of a chunk while it could be the start of a secret.
#[derive(Default)]
pub struct Masker {
    held: Vec<u8>,
    /// This many of the held bytes have been passed on all the same.
    released: usize,
}

impl Masker {
    /// Appends to `out` what is safe to pass on. An empty chunk ends the stream.
    pub fn push(&mut self, secrets: &Secrets, chunk: &[u8], out: &mut Vec<u8>) {
        self.held.extend_from_slice(chunk);
        let end =
            if chunk.is_empty() { self.held.len() } else { secrets.undecided_from(&self.held) };
        let start = out.len();
        let done = secrets.replace(&self.held, end, out);
        let repeated = self.released.min(done);
        if repeated > 0 && out[start..].starts_with(&self.held[..repeated]) {
            out.drain(start..start + repeated);
        }
        self.released -= repeated;
        self.held.drain(..done);
    }

    /// Returns what is held back, if it is too short to give a secret away. A prompt may end so.
    pub fn harmless_end(&self) -> &[u8] {
        if self.held.len() <= MAX_RELEASED_BYTES { &self.held[self.released..] } else { &[] }
    }

    /// Passes that end on.
    pub fn release(&mut self) -> Vec<u8> {
        let end = self.harmless_end().to_vec();
        self.released += end.len();
        end
    }

    /// Replaces `piece` by the text that is safe to pass on, as [`Masker::push`] does for bytes.
    pub fn push_text(&mut self, secrets: &Secrets, piece: &mut String) {
        let is_clear =
            self.held.is_empty() && secrets.undecided_from(piece.as_bytes()) == piece.len();
        if is_clear {
            return secrets.mask(piece);
        }
        let mut safe = Vec::new();
        self.push(secrets, piece.as_bytes(), &mut safe);
        *piece = String::from_utf8_lossy(&safe).into();
    }
}

struct MaskedReader<'a> {
    secrets: &'a Secrets,
    input: Box<dyn BufRead + 'a>,
    masker: Masker,
    ready: Vec<u8>,
    taken: usize,
}

impl BufRead for MaskedReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.taken == self.ready.len() {
            self.ready.clear();
            self.taken = 0;
            let chunk = self.input.fill_buf()?;
            self.masker.push(self.secrets, chunk, &mut self.ready);
            match chunk.len() {
                0 => break,
                length => self.input.consume(length),
            }
        }
        Ok(&self.ready[self.taken..])
    }

    fn consume(&mut self, count: usize) {
        self.taken += count;
    }
}

impl Read for MaskedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
