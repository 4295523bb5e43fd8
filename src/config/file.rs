//! Reads JSON as people save it: with a byte order mark, UTF-16, CRLF, comments or trailing commas.

use crate::base::json::Node;
use crate::base::text::from_saved;
use crate::sys::folder::is_absence;
use crate::sys::io::{read_limited, replace_private};
use std::path::Path;

pub const MAX_BYTES: usize = 4 << 20;

/// Reads a file as strict JSON with every position unchanged. Returns `None` if it is absent.
pub fn read(path: &Path) -> Result<Option<String>, String> {
    Ok(read_bytes(path)?.map(|bytes| blank_extras(from_saved(&bytes))))
}

pub(super) fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>, String> {
    match read_limited(path, MAX_BYTES) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if is_absence(&error) => Ok(None),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

/// Replaces one of Treadle's own files atomically.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    replace_private(path, bytes).map_err(unwritable(path))
}

pub fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("cannot write {}: {error}", path.display())
}

pub fn parse<'a>(path: &Path, text: &'a str) -> Result<Node<'a>, String> {
    Node::parse(text).map_err(|error| format!("{} is not valid JSON: {error}", path.display()))
}

/// Parses a file that must hold an object. An empty file is an empty object.
pub fn parse_object<'a>(path: &Path, text: &'a str) -> Result<Node<'a>, String> {
    match parse(path, if text.trim().is_empty() { "{}" } else { text })? {
        object @ Node::Map(_) => Ok(object),
        _ => Err(format!("{} must hold a JSON object, in braces", path.display())),
    }
}

/// Overwrites comments with spaces and trailing commas with tabs, so that an edit can tell which
/// was which.
pub fn blank_extras(text: String) -> String {
    let mut bytes = text.into_bytes();
    let mut at = 0;
    let mut last_comma = None;
    while at < bytes.len() {
        let rest = &bytes[at..];
        let comment = match rest {
            [b'/', b'/', ..] | [b'#', ..] => memchr::memchr(b'\n', rest).or(Some(rest.len())),
            [b'/', b'*', inner @ ..] => memchr::memmem::find(inner, b"*/").map(|end| end + 4),
            _ => None,
        };
        if let Some(length) = comment {
            for byte in bytes[at..at + length].iter_mut().filter(|byte| **byte != b'\n') {
                *byte = b' ';
            }
            at += length;
            continue;
        }
        let byte = bytes[at];
        if let (b'}' | b']', Some(comma)) = (byte, last_comma) {
            bytes[comma] = b'\t';
        }
        if !byte.is_ascii_whitespace() {
            last_comma = (byte == b',').then_some(at);
        }
        at += 1;
        if byte == b'"' {
            while bytes.get(at).is_some_and(|byte| *byte != b'"') {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            at += 1;
        }
    }
    String::from_utf8(bytes).unwrap_or_default()
}
