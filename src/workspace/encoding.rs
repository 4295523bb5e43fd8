//! Converts a file's bytes to text and back without loss, whatever its byte order mark, its
//! encoding or its stray bytes.

use crate::base::text::{BOM, from_saved, from_utf16};
use crate::sys::io::open_regular;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;

/// No larger file is edited, or held whole for any other reason.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// A byte that is not UTF-8 is held as this private character plus its value.
const STRAY_BASE: u32 = 0x10_FF00;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
    /// The file is in some legacy encoding. Each of its bytes is shown, and written, as in Latin-1.
    Latin1,
}

#[derive(Default)]
pub struct Document {
    pub encoding: Encoding,
    pub text: String,
}

fn stray(byte: &u8) -> Option<char> {
    char::from_u32(STRAY_BASE + u32::from(*byte))
}

/// Returns the byte that `c` stands for, if it stands for a stray one.
pub fn stray_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(STRAY_BASE)?).ok()
}

/// Turns any bytes into text, from which [`Encoding::Utf8`] gives them back.
pub fn hold_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += &Encoding::Utf8.hold(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(stray));
    }
    text
}

/// Returns `text` as the model sees it, with stray bytes read as Latin-1.
pub fn visible(text: &str) -> String {
    text.chars().map(|c| stray_byte(c).map_or(c, char::from)).collect()
}

impl Encoding {
    fn marked(start: &[u8]) -> Self {
        match start {
            [0xEF, 0xBB, 0xBF, ..] => Self::Utf8WithMark,
            [0xFF, 0xFE, ..] => Self::Utf16Le,
            [0xFE, 0xFF, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 | Self::Utf8WithMark => "utf-8",
            Self::Utf16Le => "utf-16le",
            Self::Utf16Be => "utf-16be",
            Self::Latin1 => "latin-1",
        }
    }

    fn is_utf16(self) -> bool {
        matches!(self, Self::Utf16Le | Self::Utf16Be)
    }

    /// Escapes real text for a document. A private character that would pass for a stray byte is
    /// held as its own four bytes.
    pub fn hold(self, text: &str) -> Cow<'_, str> {
        if self.is_utf16() || !text.as_bytes().contains(&0xF4) {
            return text.into();
        }
        let mut held = String::with_capacity(text.len());
        for c in text.chars() {
            match stray_byte(c) {
                Some(_) => held.extend(c.to_string().as_bytes().iter().filter_map(stray)),
                None => held.push(c),
            }
        }
        held.into()
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| {
            [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(bytes).collect()
        };
        let mut bytes = match self {
            Self::Utf16Le => return utf16(u16::to_le_bytes),
            Self::Utf16Be => return utf16(u16::to_be_bytes),
            Self::Utf8WithMark => BOM.to_vec(),
            Self::Utf8 | Self::Latin1 => Vec::new(),
        };
        bytes.reserve_exact(text.len());
        for c in text.chars() {
            let latin1 = if self == Self::Latin1 { u8::try_from(c).ok() } else { None };
            match stray_byte(c).or(latin1) {
                Some(byte) => bytes.push(byte),
                None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        bytes
    }
}

/// Applies git's test, a NUL among the first 8,000 bytes. UTF-16 is full of them, and is text.
pub fn is_binary(start: &[u8]) -> bool {
    !Encoding::marked(start).is_utf16() && start[..start.len().min(8000)].contains(&0)
}

impl Document {
    /// Decodes a file's bytes. Returns `None` for a binary file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let encoding = Encoding::marked(bytes);
        if encoding.is_utf16() {
            return from_utf16(bytes).map(|text| Self { encoding, text });
        } else if is_binary(bytes) {
            return None;
        }
        let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
        if encoding != Encoding::Utf8 || !is_legacy(bytes) {
            return Some(Self { encoding, text: hold_bytes(bytes) });
        }
        let held = |byte: &u8| if byte.is_ascii() { Some(char::from(*byte)) } else { stray(byte) };
        Some(Self { encoding: Encoding::Latin1, text: bytes.iter().filter_map(held).collect() })
    }

    /// Finds text in `new` that a file in a legacy encoding might read as something else.
    pub fn cannot_hold(&self, new: &str) -> Option<String> {
        if self.encoding != Encoding::Latin1 {
            return None;
        }
        let [old, new] = [&self.text, new].map(visible);
        let known: BTreeSet<_> = old.split(|c: char| c.is_ascii()).collect();
        let takes_latin1 = is_western(&old);
        let fits = |run: &str| {
            run.is_empty()
                || known.contains(run)
                || takes_latin1 && run.chars().all(|c| c <= '\u{FF}')
        };
        new.split(|c: char| c.is_ascii()).find(|run| !fits(run)).map(String::from)
    }
}

/// Says whether text that was read as Latin-1 reads like a Western language. Its accented letters
/// then come singly, or as a pair within a word, and it has none of Latin-1's control codes but
/// those that Windows uses for punctuation.
fn is_western(text: &str) -> bool {
    let is_control = |c| matches!(c, '\u{81}'..='\u{83}' | '\u{86}'..='\u{90}');
    let fits = |word: &str| {
        let longest = word.split(|c: char| c.is_ascii()).map(|run| run.chars().count()).max();
        longest < Some(if word.contains(|c: char| c.is_ascii()) { 3 } else { 2 })
    };
    !text.contains(is_control)
        && text.split(|c: char| c.is_ascii() && !c.is_ascii_alphabetic()).all(fits)
}

/// Says whether most of what is not ASCII is not UTF-8 either.
fn is_legacy(bytes: &[u8]) -> bool {
    if str::from_utf8(bytes).is_ok() {
        return false;
    }
    let mut lead = 0isize;
    for chunk in bytes.utf8_chunks() {
        lead += chunk.invalid().len() as isize;
        lead -= chunk.valid().chars().filter(|c| !c.is_ascii()).count() as isize;
    }
    lead > 0
}

/// Says whether most lines of `text` end in CRLF.
pub fn uses_crlf(text: &str) -> bool {
    text.matches("\r\n").count() * 2 > text.matches('\n').count()
}

pub fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// Reads at most `limit` bytes of a file as people save it. Returns the text and the metadata.
pub fn read_start(path: &Path, limit: usize) -> io::Result<(String, Metadata)> {
    let file = open_regular(path)?;
    let mut bytes = Vec::with_capacity(limit);
    let metadata = file.metadata()?;
    file.take(limit as u64).read_to_end(&mut bytes)?;
    // The cut may have fallen between the halves of a UTF-16 character.
    if metadata.len() > limit as u64 && from_utf16(&bytes).is_none() {
        bytes.truncate(limit - 2);
    }
    Ok((from_saved(&bytes), metadata))
}

/// Streams a file's text, without its mark and with UTF-16 converted. Returns `None` if binary.
pub fn text_stream<'a>(
    mut file: impl BufRead + 'a,
) -> io::Result<Option<(Encoding, Box<dyn BufRead + 'a>)>> {
    let start = file.fill_buf()?;
    let encoding = Encoding::marked(start);
    if is_binary(start) {
        return Ok(None);
    } else if encoding.is_utf16() {
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        return Ok(from_utf16(&bytes).map(|text| (encoding, Box::new(Cursor::new(text)) as _)));
    } else if encoding == Encoding::Utf8WithMark {
        file.consume(BOM.len());
    }
    Ok(Some((encoding, Box::new(file))))
}
