//! Formats a timeline's rows, which the terminal and the page share.

use super::steps::{CallRecord, Step, by_whom};
use crate::base::json::{self, Node};
use crate::base::text::{count, one_line};
use crate::journal::record::{Record, RecordedEffect};
use crate::journal::views::path_change::PathChange;
use crate::message::{Detail, FileChange, text_of};
use crate::tools::label;

/// An entry is one row of a timeline.
pub struct Entry {
    pub kind: EntryKind,
    pub title: String,
    pub remark: String,
    pub body: String,
    pub is_diff: bool,
}

#[derive(Clone, Copy)]
pub enum EntryKind {
    User,
    Model,
    Call,
    Failure,
    Denied,
    Note,
}

pub fn ending(outcome: &str, error: &Option<String>) -> String {
    outcome.replace('_', " ")
        + &error.as_ref().map(|error| format!(": {error}")).unwrap_or_default()
}

pub fn describe(change: &FileChange) -> String {
    let short =
        |hash: &Option<String>| hash.as_ref().map_or("none".into(), |hash| one_line(hash, 12));
    let FileChange { path, before, after, .. } = change;
    format!("{} {path} ({} → {})", change.kind(), short(before), short(after))
}

fn of_call(record: &CallRecord) -> Entry {
    let label = label(&record.call);
    let arguments = &record.call.arguments;
    let subject =
        if label.subject.is_empty() && arguments != "{}" { arguments } else { &label.subject };
    let title = format!("{} {}", label.tool, one_line(subject, 160)).trim_end().to_owned();
    let mut remark = record.permission();
    let Some(outcome) = &record.outcome else {
        remark += "; no result is recorded";
        let kind = EntryKind::Failure;
        return Entry { kind, title, remark, body: String::new(), is_diff: false };
    };
    let kind = if record.is_denied() {
        EntryKind::Denied
    } else if record.is_deferred() {
        EntryKind::Note
    } else if outcome.is_error {
        EntryKind::Failure
    } else {
        EntryKind::Call
    };
    if let Some(Detail::Changed { diff, .. }) = &outcome.detail {
        return Entry { kind, title, remark, body: diff.clone(), is_diff: true };
    }
    if let Some(Detail::Ran { exit_code: Some(code), .. }) = outcome.detail {
        remark += &format!("; exit {code}");
    }
    let arguments =
        Node::parse(arguments).map_or(arguments.clone(), |node| json::indented(&node, ""));
    Entry { kind, title, remark, body: format!("{arguments}\n\n{}", outcome.text), is_diff: false }
}

pub fn entries(step: &Step) -> Vec<Entry> {
    of_record(&step.record).into_iter().chain(step.calls.iter().map(of_call)).collect()
}

fn of_record(record: &Record) -> Option<Entry> {
    let mut kind = EntryKind::Note;
    let mut remark = String::new();
    let mut body = String::new();
    let mut list = |title: &str, files: &mut dyn Iterator<Item = FileChange>| {
        let lines: Vec<_> = files.map(|file| describe(&file)).collect();
        body = lines.join("\n");
        format!("{title}: {}", count(lines.len(), "file"))
    };
    let title = match record {
        Record::User(message) => {
            let media: Vec<_> = record.media().iter().map(|media| media.mime.as_str()).collect();
            remark = media.join(", ");
            body = text_of(&message.parts);
            kind = if message.automatic { EntryKind::Note } else { EntryKind::User };
            if message.automatic { "Treadle told the model" } else { "User" }.into()
        }
        Record::Reply(reply) => {
            kind = EntryKind::Model;
            body = reply.text();
            if body.trim().is_empty() {
                return None;
            }
            "Model".into()
        }
        Record::Guards(guards) => {
            body = [&guards.rules[..], &guards.hooks].concat().join("\n");
            let rules = count(guards.rules.len(), "rule");
            format!("Guards: sandbox {}, {rules}", guards.sandbox.name())
        }
        Record::Settings(settings) => {
            let tools: Vec<_> = settings.tools.iter().map(|tool| tool.name.as_str()).collect();
            let guards = settings.rules.iter().chain(&settings.hooks);
            let guards: String = guards.map(|guard| format!("{guard}\n")).collect();
            body = format!("Tools: {}\n{guards}\n{}", tools.join(", "), settings.system_prompt());
            let mode = settings.mode.name();
            let sandbox = settings.sandbox.name();
            format!("Settings: {}, {mode} mode, sandbox {sandbox}", settings.model.id)
        }
        Record::Compaction(compaction) => {
            body = compaction.summary.clone().unwrap_or_default();
            "The context was compacted".into()
        }
        Record::Agent(run) => {
            body = format!("{}\n\n{}", run.task, run.result);
            format!("Subagent {}: {}", run.path, json::word(&run.state))
        }
        Record::Checkpoint { seal, .. } => format!("Checkpoint of {}", count(seal.files, "file")),
        Record::Changes { files, .. } => {
            list("The turn changed", &mut files.iter().filter_map(PathChange::of_file))
        }
        Record::Touched { by, files } => {
            list(&format!("Changed by {by}"), &mut files.iter().cloned())
        }
        Record::Effect { origin, what: RecordedEffect::Spawn { command, folder } } => {
            body = format!("{command:?} in {folder}");
            format!("Started for {origin}: {}", one_line(&command.join(" "), 160))
        }
        Record::Effect { origin, what: RecordedEffect::Fetch { address } } => {
            format!("Connected for {origin}: {address}")
        }
        Record::Effect { origin, what: RecordedEffect::Restore { paths, .. } } => {
            body = paths.join("\n");
            format!("Put back by {origin}: {}", count(paths.len(), "path"))
        }
        Record::Effect { origin, what: RecordedEffect::Other { subject } } => {
            format!("Done for {origin}: {}", one_line(subject, 160))
        }
        Record::Mode { mode, by } => format!("The mode was set to {} {}", mode.name(), by_whom(by)),
        Record::Commit(commit) => {
            body = commit.files.join("\n");
            format!("To commit on {}: {}", commit.branch, count(commit.files.len(), "file"))
        }
        Record::Undone { since, by, not_restored, .. } => {
            for it in not_restored {
                body += &format!("Not put back: {} ({})\n", it.path, it.reason);
            }
            format!("The changes since line {since} were taken back ({by})")
        }
        Record::Checkout { to, .. } => format!("The conversation went back to line {to}"),
        Record::Clear {} => "The conversation was cleared".into(),
        Record::Fork { from, .. } => format!("Forked from {from}"),
        Record::Torn { .. } => "Half a line, left by a crash, was set aside".into(),
        Record::Note { text } => text.clone(),
        Record::Examples { exchanges } => {
            format!("The model was shown {}", count(exchanges.len(), "made-up example"))
        }
        Record::Decided { id, allowed, .. } => {
            format!("The user {} {id}", if *allowed { "allowed" } else { "denied" })
        }
        Record::End { outcome, error, .. } => {
            kind = if outcome == "done" { EntryKind::Note } else { EntryKind::Failure };
            format!("End: {}", ending(outcome, error))
        }
        _ => return None,
    };
    Some(Entry { kind, title, remark, body, is_diff: false })
}
