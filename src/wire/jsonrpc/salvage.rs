//! Finds whom to answer in a line that is not JSON, so that no client waits for ever.

use crate::base::json::{Node, Raw};
use serde::Deserialize;

/// An id is echoed whatever its size, so a long one is refused.
pub const MAX_ID_BYTES: usize = 1024;

/// Returns the message's id, if that much of it can be read.
pub fn id(line: &[u8]) -> Option<Raw> {
    let value = member(line, br#""id""#)?;
    let value = String::from_utf8_lossy(&value[..value.len().min(MAX_ID_BYTES)]);
    let id = Node::deserialize(&mut serde_json::Deserializer::from_str(&value)).ok()?;
    matches!(id, Node::Number(_) | Node::Text(_)).then(|| Raw::of(&id))
}

pub fn is_request(line: &[u8]) -> bool {
    member(line, br#""method""#).is_some()
}

/// Returns all that follows a key of the outermost object.
fn member<'a>(line: &'a [u8], quoted_key: &[u8]) -> Option<&'a [u8]> {
    let mut depth = 0;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for (at, byte) in line.iter().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' if is_in_string => is_in_string = false,
            _ if is_in_string => {}
            b'"' => {
                let rest = line[at..].strip_prefix(quoted_key).filter(|_| depth == 1);
                if let Some(value) = rest.and_then(|it| it.trim_ascii_start().strip_prefix(b":")) {
                    return Some(value);
                }
                is_in_string = true;
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[test]
fn fuzz_salvage() {
    use crate::base::testing::*;

    let seeds = [r#"{"jsonrpc":"2.0","params":{"id":1,"a":["\"}"]},"id":"é","method":"m""#];
    fuzz("salvage", &seeds, |line| usize::from(is_request(line)) + id(line).map_or(0, |_| 1));
}
