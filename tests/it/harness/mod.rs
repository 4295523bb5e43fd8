//! What every test uses: a [`Place`] to work in, the binary as a [`Live`] child or a [`Finished`]
//! one, and a [`Server`] that plays the model. Nothing sleeps, and no wait is without a limit.

#![allow(dead_code, unused_imports, reason = "which parts are used depends on the features")]

mod anthropic;
mod api;
mod chat;
mod child;
mod gemini;
mod needs;
mod place;
mod responses;
mod schemas;
mod server;
mod step;
mod terminal;

pub use api::{THOUGHT, Usage};
pub use child::{Finished, Launch, Live};
pub use needs::{lacks_landlock, lacks_program, lacks_strace, skipped_unless};
pub use place::{Place, TREADLE, TREADLE_CORE, verified};
pub use serde_json::{Value, json};
pub use server::{Request, Server};
pub use step::{Step, bytes, call, calls, shell, silence, sse, status, text};
pub use terminal::Terminal;

use sha2::{Digest, Sha256};
use std::time::Duration;

/// How long any one wait may take before the test fails.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Does something that could block for ever, and fails the test if it does.
#[track_caller]
pub fn within<T: Send + 'static>(what: &str, work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = std::sync::mpsc::channel();
    std::thread::spawn(move || done.send(work()));
    let Ok(value) = result.recv_timeout(PATIENCE) else { panic!("could not {what}") };
    value
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A JSON value that must be a string.
#[track_caller]
pub fn string(value: &Value) -> &str {
    let Some(text) = value.as_str() else { panic!("expected a string, found {value}") };
    text
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text:.4000}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "expected no {part:?} in:\n{text:.4000}");
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    let found = parts.iter().try_fold(text, |rest, part| Some(rest.split_once(part)?.1));
    assert!(found.is_some(), "expected {parts:?}, in that order, in:\n{text:.4000}");
}

/// Whether `value` has all that `pattern` has. Objects may have further keys, at any depth.
pub fn fits(value: &Value, pattern: &Value) -> bool {
    match (value, pattern) {
        (Value::Object(value), Value::Object(pattern)) => {
            pattern.iter().all(|(key, part)| value.get(key).is_some_and(|it| fits(it, part)))
        }
        (Value::Array(value), Value::Array(pattern)) => {
            value.len() == pattern.len() && value.iter().zip(pattern).all(|(a, b)| fits(a, b))
        }
        _ => value == pattern,
    }
}

#[track_caller]
pub fn assert_fits(value: &Value, pattern: Value) {
    assert!(fits(value, &pattern), "expected {pattern}\n   found {:.4000}", value.to_string());
}

/// The lines or records of one `type`.
pub fn of_type<'a>(lines: &'a [Value], kind: &str) -> Vec<&'a Value> {
    lines.iter().filter(|line| line["type"] == kind).collect()
}

pub fn types(lines: &[Value]) -> Vec<&str> {
    lines.iter().map(|line| string(&line["type"])).collect()
}

/// One text field of all the lines of a `type`, such as the deltas of a reply.
pub fn joined(lines: &[Value], kind: &str, field: &str) -> String {
    of_type(lines, kind).iter().map(|line| string(&line[field])).collect()
}
