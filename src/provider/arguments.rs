//! Repairs tool calls as models really write them, and makes them valid before they are sent back.

use crate::base::json::Node;
use crate::base::sha256;
use crate::base::text::head;
use serde::de::IgnoredAny;
use std::borrow::Cow;

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Makes a name that every API accepts, with no namespace before it or template marker after it.
pub fn clean_name(name: &str) -> String {
    let mut name = name.trim_start_matches(|c| !is_name_char(c));
    for prefix in [
        "tool_call>",
        "function=",
        "functions.",
        "functions:",
        "default_api.",
        "default_api:",
        "tools.",
    ] {
        name = name.strip_prefix(prefix).unwrap_or(name).trim_start();
    }
    let name = name.split(|c| !is_name_char(c)).next().unwrap_or_default();
    let lead =
        if name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { "" } else { "_" };
    head(&format!("{lead}{name}"), 64).into()
}

/// Returns `id` if it is plain and at most `limit` long. Otherwise derives one from it, which is
/// the same for a call and for its result.
pub fn plain_id(id: &str, limit: usize) -> Cow<'_, str> {
    if id.len() <= limit && id.bytes().all(|byte| is_name_char(byte.into())) {
        id.into()
    } else {
        sha256(id.as_bytes())[..limit.min(32)].to_owned().into()
    }
}

fn is_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Returns the arguments to send back. Servers refuse a history in which they are no JSON object.
pub fn for_replay(arguments: &str) -> &str {
    if is_object(arguments) { arguments } else { "{}" }
}

pub fn parsed_for_replay(arguments: &str) -> Node<'_> {
    Node::parse(for_replay(arguments)).unwrap_or(Node::Map(Vec::new()))
}

/// Returns the one object that `text` clearly means. Doubtful text is returned as it is, and the
/// model is then told to correct it.
pub fn repair(text: &str) -> Cow<'_, str> {
    if is_object(text) {
        return crate::base::json::without_lone_surrogates(text);
    }
    match Node::parse(text) {
        _ if text.trim().is_empty() => "{}".into(),
        Ok(Node::Null) => "{}".into(),
        Ok(Node::Text(inner)) if is_object(&inner) => inner.into_owned().into(),
        Ok(_) => text.into(),
        Err(_) => only_object(&escape_raw_controls(text))
            .map_or(text.into(), |object| object.to_owned().into()),
    }
}

/// Finds an object among fences and markers. It may be repeated, or follow an empty `{}`.
fn only_object(text: &str) -> Option<&str> {
    let mut found = None;
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        let mut values =
            serde_json::Deserializer::from_str(&rest[start..]).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let (object, after) = rest[start..].split_at(values.byte_offset());
        // More fields after the brace mean that it closed too early.
        if after.contains('"') && !after.trim_start().starts_with('{') {
            return None;
        }
        match found {
            None | Some("{}") => found = Some(object),
            Some(earlier) if earlier == object || object == "{}" => {}
            Some(_) => return None,
        }
        rest = after;
    }
    found
}

/// Escapes the raw newlines and tabs that small models put inside JSON strings.
fn escape_raw_controls(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut in_string = false;
    let mut escaped = false;
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' if in_string && !escaped => out.extend(c.escape_default()),
            _ => out.push(c),
        }
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
    out
}
