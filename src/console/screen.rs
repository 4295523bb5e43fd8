//! What is written to the terminal: text that scrolls and is never touched again, and below it a
//! footer that is redrawn. Whatever is handed in has been made printable.

use super::editor::Layout;

const MAX_INPUT_ROWS: usize = 12;
const MAX_HELD_BYTES: usize = 4 << 10;

pub struct Footer {
    /// The rows above and below the input are cut at the terminal's edge.
    pub above: Vec<String>,
    pub below: Vec<String>,
    /// The footer keeps an empty line between itself and the text.
    pub apart: bool,
    /// The prompt is two columns wide.
    pub prompt: String,
    pub input: Layout,
}

#[derive(Default)]
pub struct Screen {
    /// The terminal cannot move its cursor, and shows what is typed by itself.
    pub plain: bool,
    unwritten: String,
    /// The text so far lacks this many line ends to end in an empty line.
    lacking: usize,
    /// The text that has been written lacks this many.
    shown_lacking: usize,
    /// The footer is kept as it was drawn, with the number of its rows above the cursor.
    drawn: (String, usize),
}

impl Screen {
    pub fn new(plain: bool) -> Self {
        Self { plain, ..Self::default() }
    }

    pub fn stream(&mut self, text: &str) {
        // Models open their replies with empty lines.
        let text = if self.lacking == 0 { text.trim_start_matches('\n') } else { text };
        self.lacking = lacking_after(self.lacking, text);
        self.unwritten += text;
    }

    pub fn line(&mut self, text: &str) {
        if !text.is_empty() {
            self.end_line();
            self.stream(text);
            self.end_line();
        }
    }

    pub fn end_line(&mut self) {
        self.stream(&"\n"[..self.lacking / 2]);
    }

    /// Leaves an empty line, unless there is one.
    pub fn gap(&mut self) {
        self.stream(&"\n\n"[..self.lacking]);
    }

    pub fn clear(&mut self) {
        self.unwritten += "\x1b[H\x1b[2J\n";
    }

    /// Notes that a plain terminal has shown the line that was entered.
    pub fn entered(&mut self) {
        self.drawn = Default::default();
        self.lacking = 1;
        self.shown_lacking = 1;
    }

    /// Returns what to write now. Above a footer, text comes a whole line at a time.
    pub fn frame(&mut self, footer: Option<Footer>, (_, height): (usize, usize)) -> String {
        let whole = self.unwritten.rfind('\n').map_or(0, |at| at + 1);
        let holds = footer.is_some() && self.unwritten.len() - whole < MAX_HELD_BYTES;
        let mut text: String =
            self.unwritten.drain(..if holds { whole } else { self.unwritten.len() }).collect();
        self.shown_lacking = lacking_after(self.shown_lacking, &text);
        if footer.is_some() && self.shown_lacking == 2 {
            self.shown_lacking = 1;
            text.push('\n');
            self.lacking -= usize::from(self.unwritten.is_empty());
        }
        let drawn = footer.map(|it| {
            if self.plain { (it.prompt, 0) } else { it.draw(height, self.shown_lacking) }
        });
        let (old, above) = std::mem::replace(&mut self.drawn, drawn.unwrap_or_default());
        if text.is_empty() && old == self.drawn.0 {
            return text;
        }
        let erase = if old.is_empty() {
            String::new()
        } else if self.plain {
            "\n".into()
        } else {
            format!("\r{}\x1b[J", step(above, 'A'))
        };
        erase + &text + &self.drawn.0
    }
}

impl Footer {
    /// Draws the footer with wrapping off, so that its rows can be counted whatever their width.
    fn draw(self, height: usize, lacking: usize) -> (String, usize) {
        let Self { above: mut rows, below, apart, prompt, input } = self;
        if apart && lacking > 0 {
            rows.insert(0, String::new());
        }
        let room = height.max(2) - 1;
        let (row, column) = input.cursor;
        rows.truncate(room / 2);
        let visible = MAX_INPUT_ROWS.min(room - rows.len());
        let first = (row + 1).saturating_sub(visible);
        let cursor = rows.len() + row - first;
        for (at, text) in input.rows.iter().enumerate().skip(first).take(visible) {
            rows.push(format!("{}{text}", if at == 0 { &prompt } else { "  " }));
        }
        rows.extend(below);
        rows.truncate(room);
        let back = step(rows.len() - 1 - cursor, 'A');
        (format!("\x1b[?7l{}\x1b[?7h\r{back}{}", rows.join("\n"), step(column + 2, 'C')), cursor)
    }
}

fn lacking_after(before: usize, text: &str) -> usize {
    text.chars().fold(before, |lacking, c| if c == '\n' { lacking.saturating_sub(1) } else { 2 })
}

/// Moves the cursor. Terminals take a count of 0 as 1.
fn step(count: usize, direction: char) -> String {
    if count == 0 { String::new() } else { format!("\x1b[{count}{direction}") }
}
