//! Keeps what front-ends remember between runs: the prompts that were typed, and the last mode.

#![allow(clippy::disallowed_methods, reason = "recent prompts and the mode are Treadle's own")]

use crate::base::json::{self, Node};
use crate::base::now_ms;
use crate::base::text::from_saved;
use crate::config::paths::Home;
use crate::config::{Settings, file};
use crate::policy::secrets::Secrets;
use crate::sys::folder;
use crate::sys::io::read_limited;

const PROMPTS: &str = "history.jsonl";
const MODE: &str = "last-mode";
const MAX_PROMPTS: usize = 1000;
const MAX_PROMPT_BYTES: usize = 64 << 10;
const MAX_KEPT_BYTES: usize = 1 << 20;
const MAX_FILE_BYTES: usize = 16 << 20;

fn read(home: &Home, name: &str) -> String {
    let bytes =
        home.state().ok().and_then(|state| read_limited(&state.join(name), MAX_FILE_BYTES).ok());
    from_saved(&bytes.unwrap_or_default())
}

fn write(home: &Home, name: &str, text: &str) -> Result<(), String> {
    file::write(&home.state()?.join(name), text.as_bytes())
}

pub fn mode(home: &Home) -> Option<String> {
    Some(read(home, MODE).trim().to_owned()).filter(|mode| !mode.is_empty())
}

pub fn set_mode(home: &Home, mode: &str) -> Result<(), String> {
    write(home, MODE, mode)
}

/// Returns the saved prompts, oldest first.
pub fn prompts(home: &Home) -> Vec<String> {
    let text_of = |line| Some(Node::parse(line).ok()?["text"].as_str()?.to_owned());
    read(home, PROMPTS).lines().filter_map(text_of).collect()
}

/// Saves a prompt, unless it is blank or too long to recall. The oldest prompts make room.
pub fn add_prompt(settings: &Settings, mut text: String) -> Result<(), String> {
    Secrets::of(settings).mask(&mut text);
    if settings.ephemeral || text.trim().is_empty() || text.len() > MAX_PROMPT_BYTES {
        return Ok(());
    }
    let home = &settings.home;
    let state = home.state()?;
    let _turn =
        folder::lock(state).map_err(|error| format!("cannot lock {}: {error}", state.display()))?;
    let old = read(home, PROMPTS);
    let mut bytes = 0;
    let new = format!(r#"{{"text":{},"at":{}}}"#, json::to_string(&text), now_ms());
    let fits = |line: &&str| {
        bytes += line.len();
        bytes <= MAX_KEPT_BYTES
    };
    let mut kept: Vec<_> =
        old.lines().chain([&*new]).rev().take(MAX_PROMPTS).take_while(fits).collect();
    kept.reverse();
    write(home, PROMPTS, &(kept.join("\n") + "\n"))
}
