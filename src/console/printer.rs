//! Writes lines for a person. Text from users, models and tools is made printable here.

use super::editor::hidden_from;
use super::prose::Prose;
use super::screen::Screen;
use crate::base::text::{clip, count, head, printable};
use crate::message::{Detail, Outcome};
use crate::wire::Output;
use crate::wire::text::{BOLD, DIM, TextFormatter};

pub const CYAN: &str = "1;36";
const ECHOED_LINES: usize = 12;
const DIFF_LINES: usize = 40;
const OUTPUT_LINES: usize = 5;
const LINE_BYTES: usize = 300;

pub struct Printer {
    pub screen: Screen,
    pub text: TextFormatter,
    pub prose: Prose,
}

impl Printer {
    pub fn say(&mut self, style: &str, text: &str) {
        self.screen.line(&self.text.paint(style, printable(text).trim_end()));
    }

    /// Shows the next piece of a reply.
    pub fn stream(&mut self, text: &str) {
        self.screen.stream(&self.prose.push(&printable(text), &self.text));
    }

    pub fn pause(&mut self) {
        self.screen.stream(&self.prose.pause(&self.text));
    }

    pub fn end_reply(&mut self) {
        self.screen.stream(&self.prose.finish(&self.text));
        self.screen.end_line();
    }

    pub fn reply(&mut self, text: &str) {
        self.stream(text.trim_end());
        self.end_reply();
    }

    pub fn diff(&mut self, diff: &str) {
        self.as_run(&|text, out| text.diff(diff, out));
    }

    /// Shows the start of a change, or the end of a command's output.
    pub fn result(&mut self, outcome: &Outcome) {
        match &outcome.detail {
            Some(Detail::Changed { diff, files, .. }) => {
                // The call's own line names a single file.
                let header = if files.len() == 1 && diff.starts_with("--- ") { 2 } else { 0 };
                let mut lines = diff.split_inclusive('\n').skip(header);
                let shown = lines.by_ref().take(DIFF_LINES);
                self.diff(
                    &shown
                        .map(|it| clip(it.trim_end(), LINE_BYTES).into_owned() + "\n")
                        .collect::<String>(),
                );
                if let left @ 1.. = lines.count() {
                    self.say(DIM, &format!("… {}, which /diff shows", count(left, "more line")));
                }
            }
            Some(Detail::Ran { stdout, stderr, .. }) => {
                let lines: Vec<_> =
                    head(&outcome.text, stdout + stderr).trim_end().lines().collect();
                let skipped = lines.len().saturating_sub(OUTPUT_LINES);
                if skipped > 0 {
                    self.say(DIM, &format!("  … {}", count(skipped, "earlier line")));
                }
                for line in &lines[skipped..] {
                    self.say(DIM, &format!("  {}", clip(line, LINE_BYTES)));
                }
            }
            _ => {}
        }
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
