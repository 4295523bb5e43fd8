//! The message that is being typed, and those typed before.

use super::keys::{Key, Reach};
use crate::base::text::{head, printable, tail};

const MAX_HISTORY: usize = 1000;
const MAX_HISTORY_BYTES: usize = 64 << 10;
/// This much text is laid out on each side of the cursor. A screen holds no more.
const LAID_OUT_BYTES: usize = 4 << 10;

#[derive(Default)]
pub struct Editor {
    pub text: String,
    cursor: usize,
    history: Vec<String>,
    /// The history entry that is on show is kept with the draft that it stands in for.
    recalled: Option<(usize, String)>,
    /// The history is being searched for this text.
    pub search: Option<String>,
}

/// A layout has rows that each fit the terminal, and the cursor's row and column.
pub struct Layout {
    pub rows: Vec<String>,
    pub cursor: (usize, usize),
}

impl Editor {
    /// Puts the lines of earlier starts before those of this one.
    pub fn remember(&mut self, earlier: Vec<String>) {
        self.history.splice(..0, earlier);
        self.recalled = None;
    }

    /// Takes a key for the search. Any other key ends that, keeps what was found, and is returned.
    pub fn search_key(&mut self, key: Key) -> Option<Key> {
        let Some(mut wanted) = self.search.take() else { return Some(key) };
        let (at, draft) =
            self.recalled.take().unwrap_or_else(|| (self.history.len(), self.text.clone()));
        let mut before = self.history.len();
        match key {
            Key::Text(more) => wanted += head(&more, 200usize.saturating_sub(wanted.len())),
            Key::Erase(Reach::Left) => _ = wanted.pop(),
            Key::Search => before = at,
            Key::Escape | Key::Interrupt => {
                self.set(draft);
                return None;
            }
            other => return Some(other),
        }
        let lower = wanted.to_lowercase();
        let found =
            self.history[..before].iter().rposition(|it| it.to_lowercase().contains(&lower));
        let at = found.unwrap_or(before);
        self.set(self.history.get(at).cloned().unwrap_or_default());
        self.recalled = Some((at, draft));
        self.search = Some(wanted);
        None
    }

    pub fn key(&mut self, key: Key) {
        match key {
            Key::Search => self.search = Some(String::new()),
            Key::Text(text) => {
                self.text.insert_str(self.cursor, &text);
                self.cursor += text.len();
            }
            Key::Move(reach) => self.cursor = self.place(reach),
            Key::Erase(reach) => {
                let to = self.place(reach);
                self.text.drain(to.min(self.cursor)..to.max(self.cursor));
                self.cursor = to.min(self.cursor);
            }
            Key::Up | Key::Down => self.climb(key == Key::Up),
            _ => {}
        }
    }

    pub fn set(&mut self, text: String) -> String {
        self.cursor = text.len();
        std::mem::replace(&mut self.text, text)
    }

    /// Empties the line, which Up brings back unless it holds a key.
    pub fn take(&mut self) -> String {
        let text = self.set(String::new());
        if is_worth_keeping(&text) && self.history.last() != Some(&text) {
            self.history.drain(..self.history.len().saturating_sub(MAX_HISTORY));
            self.history.push(text.clone());
        }
        self.recalled = None;
        text
    }

    fn place(&self, reach: Reach) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let in_word = |c: char| !c.is_whitespace();
        let is_mark = |c| width(c) == 0;
        match reach {
            Reach::Left => before.rfind(|c| !is_mark(c)).unwrap_or(0),
            Reach::WordLeft => before.trim_end().trim_end_matches(in_word).len(),
            Reach::LineStart => before.rfind('\n').map_or(0, |at| at + 1),
            Reach::Right => {
                self.text.len()
                    - after.strip_prefix(|_| true).unwrap_or("").trim_start_matches(is_mark).len()
            }
            Reach::WordRight => {
                self.text.len() - after.trim_start().trim_start_matches(in_word).len()
            }
            Reach::LineEnd => self.cursor + after.find('\n').unwrap_or(after.len()),
        }
    }

    /// Moves to the line above or below, or past the last of them into the history.
    fn climb(&mut self, up: bool) {
        let start = self.place(Reach::LineStart);
        let end = self.place(Reach::LineEnd);
        let line =
            if up { start.checked_sub(1) } else { (end < self.text.len()).then_some(end + 1) };
        if let Some(within) = line {
            let column = self.text[start..self.cursor].chars().count();
            self.cursor = within;
            self.cursor = self.place(Reach::LineStart);
            let skipped = self.text[self.cursor..self.place(Reach::LineEnd)].chars().take(column);
            self.cursor += skipped.map(char::len_utf8).sum::<usize>();
            return;
        }
        let (at, draft) =
            self.recalled.take().unwrap_or_else(|| (self.history.len(), self.text.clone()));
        let at = if up { at.saturating_sub(1) } else { at + 1 };
        self.set(self.history.get(at).unwrap_or(&draft).clone());
        self.recalled = (at < self.history.len()).then_some((at, draft));
    }

    pub fn layout(&self, columns: usize) -> Layout {
        let (before, after) = self.text.split_at(self.cursor);
        let start = self.cursor - tail(before, LAID_OUT_BYTES).len();
        let shown = &self.text[start..self.cursor + head(after, LAID_OUT_BYTES).len()];
        let hidden = hidden_from(&self.text);
        let mut rows = Vec::new();
        let mut row = String::new();
        let mut column = 0;
        let mut cursor = (0, 0);
        for (at, c) in shown.char_indices().chain([(shown.len(), '\n')]) {
            let piece = match c {
                '\n' => String::new(),
                _ if start + at >= hidden => "*".into(),
                '\t' => "    ".into(),
                _ => printable(c.encode_utf8(&mut [0; 4])),
            };
            let needed: usize = piece.chars().map(width).sum();
            let word = shown[at..].chars().take(columns).take_while(|c| !c.is_whitespace());
            let word: usize = if row.ends_with(' ') { word.map(width).sum() } else { 0 };
            if column + needed > columns || (word < columns && column + word > columns) {
                rows.push(std::mem::take(&mut row));
                column = 0;
            }
            if start + at == self.cursor {
                cursor = (rows.len(), column);
            }
            row += &piece;
            column += needed;
            if c == '\n' {
                rows.push(std::mem::take(&mut row));
                column = 0;
            }
        }
        Layout { rows, cursor }
    }
}

pub fn is_worth_keeping(line: &str) -> bool {
    (2..MAX_HISTORY_BYTES).contains(&line.trim().len()) && hidden_from(line) == line.len()
}

/// Finds where the key in `/login PROVIDER KEY` begins. For any other line it returns the end.
pub fn hidden_from(line: &str) -> usize {
    let arguments = line.trim_start().strip_prefix("/login");
    let key = arguments.and_then(|rest| rest.trim_start().split_once(char::is_whitespace));
    line.len() - key.map_or(0, |(_, key)| key.len())
}

/// Counts the columns that a character takes. Where it is wrong, only the cursor is out of place.
pub fn width(c: char) -> usize {
    match u32::from(c) {
        0x300..=0x36F | 0x200B..=0x200F | 0x20D0..=0x20FF | 0x3099..=0x309A | 0xFE00..=0xFE0F => 0,
        0x1100..=0x115F | 0x2E80..=0xA4CF | 0xAC00..=0xD7A3 | 0xF900..=0xFAFF | 0xFF00..=0xFF60 => {
            2
        }
        0x1F300..=0x1FAFF | 0x20000..=0x3FFFD => 2,
        _ => 1,
    }
}
