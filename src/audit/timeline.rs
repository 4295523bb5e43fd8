//! Formats a timeline's rows, which the terminal and the page share.

use super::steps::{CallRecord, Step, by_whom};
use crate::base::json::{self, Node, Raw};
use crate::base::text::{count, one_line};
use crate::config::Sandbox;
use crate::journal::record::{Record, RecordedEffect};
use crate::journal::views::observed::Act;
use crate::journal::views::path_change::PathChange;
use crate::message::{Detail, FileChange, text_of};
use crate::tools::label;

/// An entry is one row of a timeline.
pub struct Entry {
    pub at: u64,
    pub kind: EntryKind,
    pub title: String,
    pub remark: String,
    pub body: String,
    pub is_diff: bool,
    /// Even a short report shows the body.
    pub is_shown: bool,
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

impl Entry {
    fn new(at: u64, title: String) -> Self {
        let [remark, body] = Default::default();
        Self { at, kind: EntryKind::Note, title, remark, body, is_diff: false, is_shown: false }
    }
}

pub fn sandbox(level: Sandbox, network: &Option<Vec<String>>) -> String {
    let network = match network.as_deref() {
        _ if level == Sandbox::Off => return "off".into(),
        None => "its network is not recorded".into(),
        Some([]) => "network closed".into(),
        Some([any]) if any == "*" => "network open to any host".into(),
        Some(hosts) => format!("network open only to {}", hosts.join(", ")),
    };
    format!("{}, {network}", level.name())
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

fn of_call(record: &CallRecord) -> Vec<Entry> {
    let label = label(&record.call);
    let arguments = &record.call.arguments;
    let subject =
        if label.subject.is_empty() && arguments != "{}" { arguments } else { &label.subject };
    let title = format!("{} {subject}", label.tool).trim_end().to_owned();
    let mut entry = Entry { remark: record.permission(), ..Entry::new(record.began, title) };
    let Some(outcome) = &record.outcome else {
        entry.remark +=
            if record.is_cut_off { "; its result is unknown" } else { "; no result is recorded" };
        return vec![Entry { kind: EntryKind::Failure, ..entry }];
    };
    entry.kind = if record.is_denied() {
        EntryKind::Denied
    } else if record.is_deferred() {
        EntryKind::Note
    } else if outcome.is_error {
        EntryKind::Failure
    } else {
        EntryKind::Call
    };
    if let Some(Detail::Changed { diff, .. }) = &outcome.detail {
        return vec![Entry { body: diff.clone(), is_diff: true, ..entry }];
    }
    if let Some(Detail::Ran { exit_code, .. }) = outcome.detail {
        entry.remark.extend(exit_code.map(|code| format!("; exit {code}")));
        entry.remark +=
            &format!("; {:.2} s", record.ended.saturating_sub(record.began) as f64 / 1000.0);
    }
    let arguments =
        Node::parse(arguments).map_or(arguments.clone(), |node| json::indented(&node, ""));
    entry.body = format!("{arguments}\n\n{}", outcome.text);
    let seen = outcome.observed.as_ref().map(|it| of_observed(record.ended, "    Seen", it));
    [entry].into_iter().chain(seen).collect()
}

fn of_observed(at: u64, lead: &str, observed: &Raw) -> Entry {
    let observed = observed.node();
    let mut counts = Vec::new();
    let mut body = String::new();
    for (name, _) in Act::NAMES.iter().filter(|(name, _)| !observed[*name].is_null()) {
        let items = observed[*name].items();
        let omitted = observed[&*format!("{name}_omitted")].count();
        let more = omitted.map(|calls| format!(" and {calls} calls more")).unwrap_or_default();
        let name = name.replace('_', " ");
        counts.push(format!("{name} {}{more}", items.len()));
        body.extend(
            items.iter().map(|item| format!("{name}: {}\n", one_line(item.str(), usize::MAX))),
        );
    }
    Entry { body, ..Entry::new(at, format!("{lead}: {}", counts.join(", "))) }
}

pub fn entries(step: &Step) -> Vec<Entry> {
    let mut entries = Vec::from_iter(of_record(step.at, &step.record));
    if let Record::Changes { diff, .. } = &step.record
        && !diff.is_empty()
    {
        let edits = Entry::new(step.at, "Commands made these edits".into());
        entries.push(Entry { body: diff.clone(), is_diff: true, is_shown: true, ..edits });
    }
    entries.extend(step.calls.iter().flat_map(of_call));
    entries
}

fn of_record(at: u64, record: &Record) -> Option<Entry> {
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
            format!("Guards: sandbox {}, {rules}", sandbox(guards.sandbox, &guards.network))
        }
        Record::Settings(settings) => {
            let tools: Vec<_> = settings.tools.iter().map(|tool| tool.name.as_str()).collect();
            let guards = settings.rules.iter().chain(&settings.hooks);
            let guards: String = guards.map(|guard| format!("{guard}\n")).collect();
            body =
                format!("Tools: {}\n{guards}\n{}\n\n", tools.join(", "), settings.system_prompt());
            body.extend(settings.facts.as_ref().map(|it| json::indented(&it.node(), "")));
            let mode = settings.mode.name();
            let sandbox = sandbox(settings.sandbox, &settings.network);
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
            format!("Started for {origin}: {}", command.join(" "))
        }
        Record::Effect { origin, what: RecordedEffect::Fetch { address } } => {
            format!("Connected for {origin}: {address}")
        }
        Record::Effect { origin, what: RecordedEffect::Restore { paths, .. } } => {
            body = paths.join("\n");
            format!("Put back by {origin}: {}", count(paths.len(), "path"))
        }
        Record::Effect { origin, what: RecordedEffect::Other { subject } } => {
            format!("Done for {origin}: {subject}")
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
        Record::Decided { id, allowed, who, .. } => {
            let who = who.as_ref().map(|who| format!(" ({who})")).unwrap_or_default();
            format!("The user {} {id}{who}", if *allowed { "allowed" } else { "denied" })
        }
        Record::JobEnded { job, exit_code } => {
            let code = exit_code.map(|code| format!(" with exit code {code}"));
            format!("Job {job} had ended{}", code.unwrap_or_default())
        }
        Record::Observed { job, observed } => {
            return Some(of_observed(at, &format!("Job {job} was seen"), observed));
        }
        Record::End { outcome, error, exit_code, .. } => {
            let code =
                exit_code.filter(|code| *code != 0).map(|code| format!("; exit code {code}"));
            kind = if outcome == "done" && code.is_none() {
                EntryKind::Note
            } else {
                EntryKind::Failure
            };
            format!("End: {}{}", ending(outcome, error), code.unwrap_or_default())
        }
        Record::Exit { code } => format!("The run then failed, with exit code {code}"),
        _ => return None,
    };
    Some(Entry { kind, remark, body, ..Entry::new(at, title) })
}
