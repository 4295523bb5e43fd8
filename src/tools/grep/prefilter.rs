//! Speeds `grep` up: finds text that every match must hold, and drops the files that lack it.

use crate::sys::io::open_regular;
use memchr::memmem::Finder;
use std::io::Read;
use std::path::{Path, PathBuf};

/// A larger file is passed unread, since the search itself streams it.
const MAX_READ_BYTES: usize = 256 << 10;
const MAX_THREADS: usize = 4;

pub struct Prefilter {
    /// Every match holds one of these needles. With none, every file passes.
    pub needles: Vec<Finder<'static>>,
    /// The needles are in lower case, and must be looked for in lower-case text.
    pub folds: bool,
}

impl Prefilter {
    pub fn of(pattern: &str) -> Self {
        let rest = pattern.strip_prefix("(?i)");
        let needle = |mut text: String| {
            if rest.is_some() {
                text.make_ascii_lowercase();
            }
            Finder::new(&text).into_owned()
        };
        let needles = required_texts(rest.unwrap_or(pattern)).into_iter().map(needle).collect();
        Self { needles, folds: rest.is_some() }
    }

    /// Drops the files that cannot match, reading them side by side.
    pub fn retain_candidates(&self, files: &mut Vec<PathBuf>) {
        if self.needles.is_empty() {
            return;
        }
        let threads =
            std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
        let share = files.len().div_ceil(threads).max(32);
        let mut fails = vec![false; files.len()];
        std::thread::scope(|scope| {
            for (files, fails) in files.chunks(share).zip(fails.chunks_mut(share)) {
                // If a thread cannot be started, its files pass.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                    let mut buffer = vec![0; MAX_READ_BYTES];
                    for (file, fails) in files.iter().zip(fails) {
                        *fails = self.may_match(file, &mut buffer) == Some(false);
                    }
                });
            }
        });
        let mut fails = fails.into_iter();
        files.retain(|_| fails.next() != Some(true));
    }

    fn may_match(&self, path: &Path, buffer: &mut [u8]) -> Option<bool> {
        let mut file = open_regular(path).ok()?;
        let mut length = 0;
        while let count @ 1.. = file.read(&mut buffer[length..]).ok()? {
            length += count;
        }
        let is_utf16 = matches!(buffer[..length], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
        if self.folds {
            buffer[..length].make_ascii_lowercase();
        }
        let is_found = |needle: &Finder| needle.find(&buffer[..length]).is_some();
        Some(length == buffer.len() || is_utf16 || self.needles.iter().any(is_found))
    }
}

/// Returns the longest plain text that each top-level alternative requires. The list is empty if
/// one has none, or if the pattern has anything that this does not fully understand.
fn required_texts(pattern: &str) -> Vec<String> {
    if pattern.split("(?").skip(1).any(|group| !group.starts_with(':')) {
        return Vec::new();
    }
    let mut alternatives = Vec::new();
    let mut runs = Vec::new();
    let mut run = String::new();
    let mut chars = pattern.chars();
    let mut depth = 0;
    loop {
        let next = chars.next();
        let mut plain = None;
        match next {
            Some('\\') => match chars.next() {
                Some(c) if c.is_ascii_punctuation() && c != '<' && c != '>' => plain = Some(c),
                Some(c) if "bBdDsSwWAztnr<>".contains(c) => {}
                _ => return Vec::new(),
            },
            Some('[') => match chars.as_str().split_once(']') {
                Some((class, rest))
                    if !matches!(class, "" | "^")
                        && !class.contains('[')
                        && !class.ends_with('\\') =>
                {
                    chars = rest.chars()
                }
                _ => return Vec::new(),
            },
            Some('(') => depth += 1,
            Some(')') => depth -= 1,
            Some(repeat @ ('?' | '*' | '{')) => {
                run.pop();
                if repeat == '{' {
                    chars.find(|c| *c == '}');
                }
            }
            // `a+?`, `a+*` and `a++` parse as a repeat of the repeat.
            Some('+') if chars.as_str().starts_with(['?', '*', '{', '+']) => {
                run.pop();
            }
            // The file may have a non-ASCII letter in Latin-1.
            Some(c) if c.is_ascii() && !".+^$|".contains(c) => plain = Some(c),
            _ => {}
        }
        match plain {
            Some(c) if depth == 0 => run.push(c),
            _ => runs.push(std::mem::take(&mut run)),
        }
        if next.is_none() || (next == Some('|') && depth == 0) {
            alternatives.push(runs.drain(..).max_by_key(String::len).unwrap_or_default());
        }
        if next.is_none() {
            let has_empty = alternatives.iter().any(String::is_empty);
            return if has_empty { Vec::new() } else { alternatives };
        }
    }
}
