//! What commands write by themselves, outside any protocol.

use super::stop::Stop;
use crate::base::json::{self, Node};
use crate::base::text::printable;
use crate::config::Settings;
use crate::policy::secrets::Secrets;
use crate::sys::io::Standard;
use std::io::Write;

/// Stands for a value that may be a secret.
pub const HIDDEN: &str = "[hidden]";

/// A closed output is no error: the reader has seen what it wanted.
pub fn print(text: &str) -> Result<u8, Stop> {
    match { Standard::OUT }.write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(0),
    }
}

/// Prints JSON with an entry a line. What could steer a terminal is escaped.
pub fn print_json(document: &[u8]) -> Result<u8, Stop> {
    let document = String::from_utf8_lossy(document);
    let mut text = String::new();
    for c in json::indented(&Node::parse(&document).map_err(|error| error.to_string())?, "").chars()
    {
        match c {
            '\u{7F}'..='\u{9F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => {
                text += &format!("\\u{:04x}", u32::from(c));
            }
            _ => text.push(c),
        }
    }
    print(&(text + "\n"))
}

/// Prints as [`print_json`] does, and masks the secrets that the settings know.
pub fn print_masked(settings: &Settings, document: &[u8]) -> Result<u8, Stop> {
    let mut document = String::from_utf8_lossy(document).into_owned();
    Secrets::of(settings).mask(&mut document);
    print_json(document.as_bytes())
}

/// Writes to standard error, for a person.
pub fn tell(text: &str) {
    let _ = { Standard::ERROR }.write_all(printable(text).as_bytes());
}
