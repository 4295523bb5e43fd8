//! Writes lines for a person. Text from users, models and tools is made printable here.

use super::editor::hidden_from;
use super::screen::Screen;
use crate::base::text::{count, printable};
use crate::wire::Output;
use crate::wire::text::{BOLD, TextFormatter};

pub const CYAN: &str = "1;36";
const ECHOED_LINES: usize = 12;

pub struct Printer {
    pub screen: Screen,
    pub text: TextFormatter,
}

impl Printer {
    pub fn say(&mut self, style: &str, text: &str) {
        self.screen.line(&self.text.paint(style, printable(text).trim_end()));
    }

    /// Shows a line of the user's after `mark`, without the key of a `/login`.
    pub fn echo(&mut self, mark: &str, line: &str) {
        let (open, key) = line.split_at(hidden_from(line));
        let mut shown = open.lines().take(ECHOED_LINES).collect::<Vec<_>>().join("\n  ");
        shown += if key.is_empty() { "" } else { "********" };
        if let left @ 1.. = open.lines().count().saturating_sub(ECHOED_LINES) {
            shown += &format!("\n  … {}", count(left, "more line"));
        }
        let shown = self.text.paint(BOLD, &printable(&shown));
        self.screen.line(&format!("{} {shown}", self.text.paint(CYAN, mark)));
    }

    pub fn message(&mut self, text: &str) {
        self.screen.gap();
        self.echo("›", text);
    }

    /// Shows something as `treadle run` does on standard error.
    pub fn as_run(&mut self, write: &dyn Fn(&mut TextFormatter, &mut Output)) {
        let mut out = Output::default();
        write(&mut self.text, &mut out);
        self.screen.line(&out.stderr);
    }
}
