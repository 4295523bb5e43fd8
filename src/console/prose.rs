//! Wraps a reply at its words as it comes, and styles its headings, code and emphasis. Markdown's
//! marks stay in the text, so that a star in a path is never lost, and nothing needs colour.

use super::editor::width;
use crate::wire::text::{BOLD, TextFormatter};
use std::mem::take;

const HEADING: &str = "1;4";
const CODE: &str = "36";
const SLANTED: &str = "3";
/// Most words are narrower than this.
const WORD_COLUMNS: usize = 16;

#[derive(Default)]
pub struct Prose {
    /// This is the terminal's width. With 0, nothing is wrapped.
    pub columns: usize,
    /// The next word and the space before it wait until the word's width is known.
    space: String,
    word: String,
    is_fenced: bool,
    line: Line,
}

#[derive(Default)]
struct Line {
    column: usize,
    /// Wrapped rows begin in this column.
    indent: usize,
    /// The line is a heading, or code that is not to be wrapped.
    style: &'static str,
    is_in_code: bool,
    /// This mark has opened an emphasis.
    emphasis: &'static str,
}

impl Prose {
    /// Takes printable text, and returns what can be shown so far.
    pub fn push(&mut self, text: &str, paint: &TextFormatter) -> String {
        let mut shown = String::new();
        for c in text.chars() {
            if matches!(c, ' ' | '\t' | '\n') {
                shown += &self.place_word(paint);
                self.space.push(c);
            } else {
                self.word.push(c);
            }
            if c == '\n' {
                shown += &take(&mut self.space);
                self.line = Line::default();
            }
            // Chinese and Japanese can be broken after any character.
            if width(c) == 2 || self.word.len() > self.columns.max(WORD_COLUMNS) {
                shown += &self.place_word(paint);
            } else if self.space.len() > self.columns.max(WORD_COLUMNS) {
                shown += &take(&mut self.space);
            }
        }
        shown
    }

    /// Shows the start of a word while the model pauses, if the rest is likely to fit as well.
    pub fn pause(&mut self, paint: &TextFormatter) -> String {
        let has_room = self.columns == 0 || self.line.column + WORD_COLUMNS < self.columns;
        let is_plain = self.word.ends_with(|c| !matches!(c, '`' | '~' | '#' | '*' | '_'));
        if has_room && is_plain { self.place_word(paint) } else { String::new() }
    }

    pub fn finish(&mut self, paint: &TextFormatter) -> String {
        let shown = self.place_word(paint);
        *self = Self { columns: self.columns, ..Self::default() };
        shown
    }

    fn place_word(&mut self, paint: &TextFormatter) -> String {
        if self.word.is_empty() {
            return String::new();
        }
        let word = take(&mut self.word);
        let mut space = take(&mut self.space);
        let is_first = self.line.column == 0;
        if is_first {
            self.begin_line(&space, &word);
        }
        let needed: usize = word.chars().map(width).sum();
        let line = &mut self.line;
        line.column += space.len() + needed;
        if !is_first && line.style != CODE && (1..=line.column).contains(&self.columns) {
            space = format!("\n{}", " ".repeat(line.indent));
            line.column = line.indent + needed;
        }
        space + &paint.paint(line.style_of(&word), &word)
    }

    fn begin_line(&mut self, space: &str, word: &str) {
        let is_fence = word.starts_with("```") || word.starts_with("~~~");
        let is_made_of = |marks: &str| word.chars().all(|c| marks.contains(c));
        let is_item =
            ["-", "*", "+"].contains(&word) || (is_made_of("0123456789.") && word.ends_with('.'));
        if self.is_fenced || is_fence {
            self.line.style = CODE;
        } else if is_made_of("#") {
            self.line.style = HEADING;
        }
        self.is_fenced ^= is_fence;
        let indent = space.len() + if is_item { word.len() + 1 } else { 0 };
        self.line.indent = indent.min(self.columns / 2);
    }
}

impl Line {
    /// Returns a word's style, and notes the spans that it opens or closes.
    fn style_of(&mut self, word: &str) -> &'static str {
        if !self.style.is_empty() {
            return self.style;
        }
        let ticks = word.matches('`').count();
        let is_code = self.is_in_code || ticks > 0;
        self.is_in_code ^= ticks % 2 == 1;
        let bare = word.trim_matches(|c| "()[]\"',.:;!?".contains(c));
        let opens = |mark: &&str| {
            bare.strip_prefix(mark)
                .is_some_and(|it| it.starts_with(|c: char| c.is_alphanumeric() || c == '`'))
        };
        if self.emphasis.is_empty() {
            self.emphasis = ["**", "*"].into_iter().find(opens).unwrap_or_default();
        }
        let style = match self.emphasis {
            _ if is_code => CODE,
            "**" => BOLD,
            "*" => SLANTED,
            _ => "",
        };
        if bare.ends_with(self.emphasis) {
            self.emphasis = "";
        }
        style
    }
}
