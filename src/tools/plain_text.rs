//! Turns what a program prints for a terminal into plain lines. Escape sequences are dropped, and a
//! line that was drawn again and again is given as its last frame.

use crate::base::text::complete_len;
use crate::policy::secrets::Secrets;
use memchr::{memchr3, memrchr};

const ESCAPE: u8 = 0x1B;
const BELL: u8 = 0x07;
const BACKSPACE: u8 = 0x08;
/// A longer line is passed on before it has ended.
const MAX_LINE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct PlainText {
    state: State,
    /// This is the line that has not ended yet.
    line: Vec<u8>,
    /// The cursor is back at the start of the line, so the next text is a new frame.
    has_returned: bool,
    /// Something has been taken out of the line, which may have joined the halves of a secret.
    is_edited: bool,
}

/// The states are those of ECMA-48's sequences.
#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Text,
    Escape,
    /// A control sequence, with the value of its first number.
    Control(u8),
    /// A string such as a window's title, which a bell or another escape ends.
    String,
}

impl PlainText {
    /// Appends to `out` the lines that `bytes` complete.
    pub fn push(&mut self, secrets: &Secrets, mut bytes: &[u8], out: &mut Vec<u8>) {
        let is_plain = self.state == State::Text
            && !self.has_returned
            && !self.is_edited
            && memchr3(ESCAPE, b'\r', BACKSPACE, bytes).is_none();
        if is_plain {
            if let Some(end) = memrchr(b'\n', bytes) {
                out.append(&mut self.line);
                out.extend_from_slice(&bytes[..=end]);
                bytes = &bytes[end + 1..];
            }
            self.line.extend_from_slice(bytes);
        } else {
            for &byte in bytes {
                self.take(byte);
                if byte == b'\n' {
                    self.flush(secrets, out);
                }
            }
        }
        if self.line.len() > MAX_LINE_BYTES {
            self.flush(secrets, out);
        }
    }

    /// Returns the line that has not ended, such as a prompt.
    pub fn unfinished(&self) -> &[u8] {
        &self.line
    }

    /// Says whether the output has stopped in a line that is not being redrawn.
    pub fn is_at_prompt(&self) -> bool {
        !self.line.is_empty() && !self.has_returned
    }

    /// Appends to `out` the line so far, up to its last whole character.
    pub fn flush(&mut self, secrets: &Secrets, out: &mut Vec<u8>) {
        let whole = complete_len(&self.line);
        if std::mem::take(&mut self.is_edited) {
            secrets.replace(&self.line[..whole], whole, out);
        } else {
            out.extend_from_slice(&self.line[..whole]);
        }
        self.line.drain(..whole);
    }

    /// Appends to `out` all that is left.
    pub fn finish(&mut self, secrets: &Secrets, out: &mut Vec<u8>) {
        self.flush(secrets, out);
        out.append(&mut self.line);
    }

    fn take(&mut self, byte: u8) {
        self.state = match (self.state, byte) {
            // No sequence spans lines, so a stray escape cannot swallow what follows.
            (_, b'\n') => {
                self.line.push(byte);
                self.has_returned = false;
                State::Text
            }
            (_, ESCAPE) => State::Escape,
            (State::Escape, b'[') => State::Control(0),
            (State::Escape, b']' | b'P' | b'X' | b'^' | b'_') => State::String,
            (State::Escape, b' '..=b'/') => State::Escape,
            (State::Control(number), b'0'..=b'9') => {
                State::Control(number.saturating_mul(10).saturating_add(byte - b'0'))
            }
            (State::Control(_), b' '..=b'?') => self.state,
            // These move the cursor to the first column, or erase the whole line.
            (State::Control(0 | 1), b'G') | (State::Control(2), b'K') => {
                self.has_returned = true;
                State::Text
            }
            (State::Escape | State::Control(_), _) | (State::String, BELL) => State::Text,
            (State::String, _) => State::String,
            (State::Text, _) => return self.take_text(byte),
        };
        self.is_edited |= byte != b'\n';
    }

    fn take_text(&mut self, byte: u8) {
        match byte {
            b'\r' => self.has_returned = true,
            BELL => {}
            BACKSPACE => {
                let start = self.line.iter().rposition(|byte| byte & 0xC0 != 0x80);
                self.line.truncate(start.unwrap_or(0));
            }
            _ => {
                if std::mem::take(&mut self.has_returned) {
                    self.line.clear();
                }
                return self.line.push(byte);
            }
        }
        self.is_edited = true;
    }
}

#[test]
fn fuzz_plain_text() {
    use crate::base::testing::*;

    let seeds =
        ["\x1b[1;31mé\x1b[0m 1%\r50%\x1b[K\r\n\x1b]0;title\x07ab\x08c\x1b[2A\x1bP1\x1b\\> "];
    fuzz("plain_text", &seeds, |bytes| {
        let (mut text, secrets, mut out) = (PlainText::default(), Secrets::default(), Vec::new());
        bytes.chunks(7).for_each(|piece| text.push(&secrets, piece, &mut out));
        text.finish(&secrets, &mut out);
        assert!(!out.contains(&0x1B));
        out.len()
    });
}
