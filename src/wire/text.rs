//! Events for a person: the answer on standard output, everything else on standard error. Text
//! from models and tools never reaches a terminal with its control characters.

use super::Output;
use crate::api::{AgentState, Approval, Cause, Decision, Delta, Ending, Kind, Summary};
use crate::base::text::{count, diff_lines, one_line, printable};
use crate::config::env;
use crate::frontend::CallTitle;
use crate::message::{Call, Detail, FileChange, Outcome};
use std::io::{IsTerminal, stderr, stdout};

pub const DIM: &str = "2";
pub const BOLD: &str = "1";
pub const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";

pub struct TextFormatter {
    /// A terminal sees text as it comes. A pipe or a file gets only the answer, once it is known
    /// to be the answer: what was written there could not be taken back after a retry.
    streams: bool,
    colour: bool,
    /// This holds the last character shown on a terminal, and elsewhere the reply so far.
    reply: String,
}

/// Reads a line as the answer to [`TextFormatter::prompt`].
pub fn decision(line: &str) -> Option<Decision> {
    Some(match line.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Decision::AllowOnce,
        "s" | "session" => Decision::AllowSession,
        "p" | "project" => Decision::AllowProject,
        "a" | "always" => Decision::AllowAlways,
        "n" | "no" | "" => Decision::Deny,
        _ => return None,
    })
}

impl TextFormatter {
    pub fn new() -> Self {
        let colour = stderr().is_terminal()
            && env("NO_COLOR").is_none()
            && env("TERM").as_deref() != Some("dumb");
        Self { streams: stdout().is_terminal(), colour, reply: String::new() }
    }

    pub fn paint(&self, style: &str, text: &str) -> String {
        if self.colour && !style.is_empty() && !text.is_empty() {
            format!("\x1b[{style}m{text}\x1b[0m")
        } else {
            text.into()
        }
    }

    fn note(&self, style: &str, text: &str, out: &mut Output) {
        out.stderr += &self.paint(style, &printable(text));
        out.stderr.push('\n');
    }

    pub fn warn(&self, text: &str, out: &mut Output) {
        self.note(YELLOW, &format!("treadle: {text}"), out);
    }

    pub fn event(&mut self, kind: &Kind, out: &mut Output) {
        match kind {
            Kind::Delta(Delta::Text(text)) if self.streams => {
                out.stdout.extend(printable(text).bytes());
                self.reply = text.chars().last().into_iter().collect();
            }
            Kind::Delta(Delta::Text(text)) => self.reply += text,
            Kind::Replied(replied) if replied.has_calls => {
                let aside = self.end_reply(out);
                if !aside.trim().is_empty() {
                    self.note(DIM, aside.trim(), out);
                }
            }
            Kind::Retrying { attempt, allowed, wait, cause } => {
                self.end_reply(out);
                let seconds = wait.as_secs_f32();
                let warning = format!("{cause} (retry {attempt} of {allowed} in {seconds:.1} s)");
                self.warn(&warning, out);
            }
            Kind::CallEnded { call, outcome } => self.call("", call, outcome, out),
            Kind::Agent { path, kind } => {
                let Kind::CallEnded { call, outcome } = &**kind else { return };
                self.end_reply(out);
                self.call(&format!("  {}: ", path.trim_start_matches("/root/")), call, outcome, out)
            }
            Kind::Agents { changed: Some(run), .. } if run.state == AgentState::Errored => {
                self.end_reply(out);
                self.warn(&format!("subagent {} failed: {}", run.name(), run.result), out);
            }
            Kind::Compaction(progress) => {
                if let Some(text) = progress.outcome() {
                    self.note(DIM, &text, out);
                }
            }
            Kind::Notice(text) => {
                self.end_reply(out);
                self.warn(text, out);
            }
            _ => {}
        }
    }

    /// Ends the line on a terminal. Elsewhere, returns the text that was held back.
    fn end_reply(&mut self, out: &mut Output) -> String {
        let reply = std::mem::take(&mut self.reply);
        if self.streams && !reply.is_empty() && reply != "\n" {
            out.stdout.push(b'\n');
        }
        if self.streams { String::new() } else { reply }
    }

    fn call(&self, by: &str, call: &Call, outcome: &Outcome, out: &mut Output) {
        let result = match &outcome.detail {
            Some(Detail::Read { lines, .. } | Detail::Listed { entries: lines }) => {
                count(*lines, "line")
            }
            Some(Detail::Changed { diff, .. }) => {
                let [added, removed] = ['+', '-']
                    .map(|sign| diff_lines(diff).iter().filter(|it| it.0 == sign).count());
                format!("+{added} -{removed}")
            }
            Some(Detail::Ran { exit_code: Some(code), .. }) => format!("exit {code}"),
            Some(Detail::Ran { timed_out: true, .. }) => "timed out".into(),
            Some(Detail::Ran { job, .. }) => {
                if job.is_some() { "in the background" } else { "stopped" }.into()
            }
            None if outcome.is_fitted => one_line(
                outcome.text.rsplit('[').next().unwrap_or_default().trim_end_matches(']'),
                120,
            ),
            None if !outcome.is_error && outcome.text.starts_with('{') => "done".into(),
            None => one_line(outcome.text.lines().next().unwrap_or_default(), 120),
        };
        let title = CallTitle::of(call);
        let mark = if outcome.is_error { self.paint(RED, "✗") } else { self.paint(GREEN, "✓") };
        let tool = self.paint(BOLD, &one_line(&title.tool, 80));
        let what = format!("{tool} {}", one_line(&title.subject, 100));
        out.stderr += &self.paint(DIM, &printable(by));
        out.stderr +=
            &format!("{mark} {} {}\n", what.trim_end(), self.paint(DIM, &format!("({result})")));
    }

    pub fn diff(&self, diff: &str, out: &mut Output) {
        for (sign, line) in diff_lines(diff) {
            let style = match sign {
                '+' => GREEN,
                '-' => RED,
                _ => DIM,
            };
            self.note(style, line.trim_end_matches(['\r', '\n']), out);
        }
    }

    /// Shows all of what would be allowed, since the user answers for all of it.
    pub fn prompt(&self, call: &Call, approval: &Approval, out: &mut Output) {
        self.diff(approval.diff.as_deref().unwrap_or_default(), out);
        let title = CallTitle::of(call);
        let lasting =
            if approval.can_last { "for this [s]ession, this [p]roject, [a]lways, " } else { "" };
        let question = format!("Allow {}: {}", title.tool, printable(&approval.subject));
        let question = self.paint(BOLD, &question);
        let reason = self.paint(DIM, &printable(&approval.reason));
        out.stderr += &format!("{question}\n{reason}\n[y]es, {lasting}[N]o? ");
    }

    /// Ends a turn with its answer and its figures. An empty `session` leaves out how to resume.
    pub fn finish(&mut self, summary: &Summary, session: &str, out: &mut Output) {
        self.end_reply(out);
        if summary.ending == Ending::Interrupted(Cause::ClientGone) {
            return;
        }
        if !self.streams && !summary.answer.is_empty() {
            out.stdout.extend(summary.answer.bytes());
            if !summary.answer.ends_with('\n') {
                out.stdout.push(b'\n');
            }
        }
        if let Some(problem) = summary.ending.problem() {
            self.note(RED, &format!("treadle: {problem}"), out);
        }
        if summary.ending == Ending::OverBudget {
            self.note(YELLOW, "[cost ceiling reached]", out);
        }
        if summary.steps == 0 {
            return;
        }
        if !session.is_empty() {
            self.note(DIM, &changed_files(summary), out);
        }
        let mut facts =
            vec![count(summary.steps as usize, "turn"), count(summary.calls, "tool call")];
        if !summary.denied.is_empty() {
            facts.push(format!("{} denied", summary.denied.len()));
        }
        facts.extend(summary.usage.total().map(|tokens| count(tokens as usize, "token")));
        facts.extend(summary.cost_usd.map(|usd| format!("${usd:.4}")));
        facts.push(format!("{:.1} s", summary.duration.as_secs_f32()));
        if summary.journal.is_some() && !session.is_empty() {
            facts.push(format!("resume with --resume={session}"));
        }
        self.note(DIM, &facts.join(" · "), out);
    }
}

/// Says from the record which files a turn has changed, whatever the model has claimed.
fn changed_files(summary: &Summary) -> String {
    const MAX_NAMED: usize = 20;
    let name = |file: &FileChange| format!("{} {}", file.kind(), one_line(&file.path, 200));
    let mut named: Vec<_> = summary.changes.iter().take(MAX_NAMED).map(name).collect();
    if summary.changes.len() > MAX_NAMED {
        named.push(format!("and {} more", summary.changes.len() - MAX_NAMED));
    }
    let unseen = "what commands changed is seen only with --track-changes";
    match (named.join(", "), summary.has_unseen_effects) {
        (none, false) if none.is_empty() => "no file changed".into(),
        (none, true) if none.is_empty() => format!("{unseen}; there was no edit"),
        (files, false) => files,
        (files, true) => format!("{files}; {unseen}"),
    }
}
