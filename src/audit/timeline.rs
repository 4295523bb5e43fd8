//! The words of a timeline, which the terminal and the page share.

use super::steps::{Act, Scene};
use crate::base::json::{self, Node};
use crate::base::text::{count, one_line};
use crate::journal::path_change::PathChange;
use crate::journal::record::Record;
use crate::message::{Detail, FileChange, text_of};
use crate::tools::label;

/// One row of a timeline.
pub struct Entry {
    /// `user`, `model`, `call`, `bad`, `denied` or `note`.
    pub kind: &'static str,
    pub title: String,
    pub remark: String,
    pub body: String,
    pub is_diff: bool,
}

pub fn ending(outcome: &str, error: &Option<String>) -> String {
    outcome.replace('_', " ") + &error.as_ref().map(|it| format!(": {it}")).unwrap_or_default()
}

pub fn describe(change: &FileChange) -> String {
    let short = |hash: &Option<String>| hash.as_ref().map_or("none".into(), |it| one_line(it, 12));
    format!(
        "{} {} ({} → {})",
        change.kind(),
        change.path,
        short(&change.before),
        short(&change.after)
    )
}

fn entry(kind: &'static str, title: String, body: String) -> Entry {
    Entry { kind, title, remark: String::new(), body, is_diff: false }
}

fn of_act(act: &Act) -> Entry {
    let (label, arguments) = (label(&act.call), &act.call.arguments);
    let subject =
        if label.subject.is_empty() && arguments != "{}" { arguments } else { &label.subject };
    let title = format!("{} {}", label.tool, one_line(subject, 160)).trim_end().to_owned();
    let mut shown = Entry { remark: act.permission(), ..entry("bad", title, String::new()) };
    let Some(outcome) = &act.outcome else {
        return Entry { remark: shown.remark + "; no result is recorded", ..shown };
    };
    shown.kind = match outcome.is_error {
        _ if act.is_denied() => "denied",
        _ if act.is_deferred() => "note",
        true => "bad",
        false => "call",
    };
    let arguments = Node::parse(arguments).map_or(arguments.clone(), |it| json::indented(&it, ""));
    match &outcome.detail {
        Some(Detail::Changed { diff, .. }) => (shown.body, shown.is_diff) = (diff.clone(), true),
        _ => shown.body = format!("{arguments}\n\n{}", outcome.text),
    }
    if let Some(Detail::Ran { exit_code: Some(code), .. }) = outcome.detail {
        shown.remark += &format!("; exit {code}");
    }
    shown
}

pub fn entries(scene: &Scene) -> Vec<Entry> {
    of_record(&scene.record).into_iter().chain(scene.acts.iter().map(of_act)).collect()
}

fn of_record(record: &Record) -> Option<Entry> {
    let (mut kind, mut remark, mut body) = ("note", String::new(), String::new());
    let mut list = |title: &str, files: &mut dyn Iterator<Item = FileChange>| {
        let lines: Vec<_> = files.map(|it| describe(&it)).collect();
        body = lines.join("\n");
        format!("{title}: {}", count(lines.len(), "file"))
    };
    let title = match record {
        Record::User(message) => {
            let media = message.parts.iter().filter_map(|it| it.media()).map(|it| it.mime.as_str());
            (remark, body) = (media.collect::<Vec<_>>().join(", "), text_of(&message.parts));
            kind = if message.automatic { "note" } else { "user" };
            if message.automatic { "Treadle told the model" } else { "User" }.into()
        }
        Record::Reply(reply) => {
            (kind, body) = ("model", Some(reply.text()).filter(|it| !it.trim().is_empty())?);
            "Model".into()
        }
        Record::Settings(setup) => {
            let tools: Vec<_> = setup.tools.iter().map(|it| it.name.as_str()).collect();
            let guards: String =
                setup.rules.iter().chain(&setup.hooks).map(|it| format!("{it}\n")).collect();
            body = format!("Tools: {}\n{guards}\n{}", tools.join(", "), setup.system_prompt());
            let (mode, sandbox) = (setup.mode.name(), setup.sandbox.name());
            format!("Settings: {}, {mode} mode, sandbox {sandbox}", setup.model.id)
        }
        Record::Compaction(it) => {
            body = it.summary.clone().unwrap_or_default();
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
        Record::Undone { since, by, .. } => {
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
            kind = if outcome == "done" { "note" } else { "bad" };
            format!("End: {}", ending(outcome, error))
        }
        _ => return None,
    };
    Some(Entry { remark, ..entry(kind, title, body) })
}
