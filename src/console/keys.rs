//! Decodes a terminal's bytes into keys. Nothing in a paste is a key, so no paste sends itself.

use crate::base::text::complete_len;
use memchr::memmem;

pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    Text(String),
    /// A paste was above the limit.
    TooLong,
    Enter,
    Tab,
    Move(Reach),
    Erase(Reach),
    Up,
    Down,
    Interrupt,
    Escape,
    Search,
    /// This key is Ctrl-D.
    End,
    Clear,
    Suspend,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
}

pub struct Decoder {
    /// The terminal sends whole lines.
    by_line: bool,
    pending: Vec<u8>,
    /// During a paste, this says whether some of it has been dropped.
    paste: Option<bool>,
}

impl Decoder {
    pub fn new(by_line: bool) -> Self {
        Self { by_line, pending: Vec::new(), paste: None }
    }

    pub fn holds_escape(&self) -> bool {
        self.paste.is_none() && self.pending == [0x1B]
    }

    /// Decodes the bytes of one read.
    pub fn take(&mut self, bytes: &[u8]) -> Vec<Key> {
        // Ctrl-C by itself also gets out of a paste that never ends.
        if bytes == b"\x03" {
            *self = Self::new(self.by_line);
        }
        let mut keys = Vec::new();
        let searched = self.pending.len().saturating_sub(PASTE_END.len());
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend(bytes);
        let mut at = 0;
        loop {
            let used = match self.paste {
                Some(_) => self.pasted(&pending[at..], searched.saturating_sub(at), &mut keys),
                None => self.typed(&pending[at..], &mut keys),
            };
            match used {
                Some(used) => at += used,
                None => break,
            }
        }
        pending.drain(..at);
        self.pending = pending;
        keys
    }

    /// This and `typed` return how many bytes they used, or none if they need more.
    fn pasted(&mut self, bytes: &[u8], searched: usize, keys: &mut Vec<Key>) -> Option<usize> {
        let Some(found) = memmem::find(&bytes[searched..], PASTE_END) else {
            let is_over = bytes.len() > MAX_MESSAGE_BYTES + PASTE_END.len();
            self.paste = self.paste.map(|dropped| dropped || is_over);
            return is_over.then(|| bytes.len() - PASTE_END.len());
        };
        let text = String::from_utf8_lossy(&bytes[..searched + found]);
        let text = Key::Text(text.replace("\r\n", "\n").replace('\r', "\n"));
        keys.push(if self.paste.take()? { Key::TooLong } else { text });
        Some(searched + found + PASTE_END.len())
    }

    fn typed(&mut self, bytes: &[u8], keys: &mut Vec<Key>) -> Option<usize> {
        let used = match bytes {
            [] | [0x1B] | [0x1B, b'O'] => return None,
            [0x1B, b'[', rest @ ..] => {
                match rest.iter().position(|byte| !(0x20..0x40).contains(byte)) {
                    Some(at) => 2 + at + usize::from(rest[at] >= 0x40),
                    None if rest.len() < 32 => return None,
                    None => bytes.len(),
                }
            }
            [0x1B, b'O', b'A'..=b'Z', ..] => 3,
            [0x1B, b'b' | b'f' | b'd' | b'\r' | 0x7F, ..] | [b'\r', b'\n', ..] => 2,
            [..0x20 | 0x7F, ..] => 1,
            _ => {
                let end =
                    bytes.iter().position(u8::is_ascii_control).unwrap_or(complete_len(bytes));
                if end == 0 {
                    return None;
                }
                keys.push(Key::Text(String::from_utf8_lossy(&bytes[..end]).into()));
                return Some(end);
            }
        };
        match &bytes[..used] {
            b"\x1b[200~" => self.paste = Some(false),
            b"\n" if self.by_line => keys.push(Key::Enter),
            // Nobody types that fast: it is a paste, on a terminal that does not mark them.
            b"\r" if bytes.len() > 1 => keys.push(Key::Text("\n".into())),
            sequence => keys.extend(named(sequence)),
        }
        Some(used)
    }
}

fn named(sequence: &[u8]) -> Option<Key> {
    use {Key::*, Reach::*};
    let key = match sequence {
        [0x1B, b'[' | b'O', rest @ ..] => match rest {
            b"A" => Up,
            b"B" => Down,
            b"C" => Move(Right),
            b"D" => Move(Left),
            [.., b'C'] => Move(WordRight),
            [.., b'D'] => Move(WordLeft),
            b"H" | b"1~" | b"7~" => Move(LineStart),
            b"F" | b"4~" | b"8~" => Move(LineEnd),
            b"3~" => Erase(Right),
            b"13;2u" | b"27;2;13~" => Text("\n".into()),
            _ => return None,
        },
        b"\x1b\r" | b"\n" | b"\r\n" => Text("\n".into()),
        b"\x1bb" => Move(WordLeft),
        b"\x1bf" => Move(WordRight),
        b"\x1bd" => Erase(WordRight),
        b"\x1b\x7f" => Erase(WordLeft),
        b"\x7f" => Erase(Left),
        // These letters are typed with Ctrl.
        _ => match sequence.first()? + b'@' {
            b'A' => Move(LineStart),
            b'B' => Move(Left),
            b'C' => Interrupt,
            b'D' => End,
            b'E' => Move(LineEnd),
            b'F' => Move(Right),
            b'H' => Erase(Left),
            b'I' => Tab,
            b'K' => Erase(LineEnd),
            b'L' => Clear,
            b'M' => Enter,
            b'N' => Down,
            b'P' => Up,
            b'R' => Search,
            b'U' => Erase(LineStart),
            b'W' => Erase(WordLeft),
            b'Z' => Suspend,
            _ => return None,
        },
    };
    Some(key)
}
