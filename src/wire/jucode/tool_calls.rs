//! Tool calls and results with the names and shapes that JuCode's clients render.

use super::types::{AgentItem, Item};
use crate::api::{self, Entry, Transcript};
use crate::base::json::{self, Node, Object};
use crate::base::text::{head, head_and_tail, tail};
use crate::config::import::desktop_file;
use crate::frontend::CallTitle;
use crate::message::{Block, Detail, Outcome};

const MAX_AGENT_ITEMS: usize = 300;
const MAX_AGENT_BYTES: usize = 256_000;
const MAX_FIELD_BYTES: usize = 4000;

pub fn name(title: &CallTitle) -> &str {
    match title.tool.as_str() {
        "shell" => "bash",
        "grep" => "ripgrep",
        // The Desktop client has a card only for this name.
        "edit" if desktop_file().is_some() => "str_replace",
        same => same,
    }
}

/// Writes a result as the JSON text that goes in `output`.
pub fn output(title: &CallTitle, outcome: &Outcome) -> String {
    // The planning tools answer in the very shape that clients expect.
    if title.is_planning() && matches!(Node::parse(&outcome.text), Ok(Node::Map(_))) {
        return outcome.text.clone();
    }
    let card = json::object(|card| {
        match (&outcome.detail, outcome.media.first()) {
            (Some(detail), _) => describe(card, title, detail, &outcome.text),
            (None, Some(media)) => {
                card.put("path", &title.subject)
                    .put("kind", if media.is_image() { "image" } else { "binary" });
                card.put("mime", &media.mime);
                // A transcript does not load images.
                if !media.data.is_empty() {
                    card.put("bytes", &media.data.len()).put_base64("base64", "", &media.data);
                }
            }
            (None, None) => {
                card.put(if outcome.is_error { "error" } else { "content" }, &outcome.text);
                card.put(subject_key(title), &title.subject);
                card.put_some("kind", (!outcome.is_error).then_some("text"));
            }
        }
        card.put("truncated", &outcome.truncated);
    });
    String::from_utf8(card).unwrap_or_default()
}

fn subject_key(title: &CallTitle) -> &'static str {
    match title.tool.as_str() {
        "shell" => "command",
        "grep" | "find" => "pattern",
        "read" | "write" | "edit" | "apply_patch" | "ls" => "path",
        "web_fetch" => "url",
        _ => "subject",
    }
}

fn describe(card: &mut Object, title: &CallTitle, detail: &Detail, text: &str) {
    match detail {
        Detail::Read { path, encoding, offset, lines, .. } => {
            let numbered = text.split('\n').take(*lines);
            let unnumbered =
                numbered.map(|line| line.split_once('|').map_or(line, |parts| parts.1));
            card.put("path", path).put("kind", "text");
            card.put("encoding", encoding).put("offset", offset);
            card.put("lines_read", lines)
                .put("content", &unnumbered.flat_map(|line| [line, "\n"]).collect::<String>());
        }
        Detail::Listed { entries } if title.tool == "grep" => {
            card.put("pattern", &title.subject).put("exit_code", &u8::from(*entries == 0));
            let stdout = if *entries == 0 { "" } else { text };
            card.put("stdout", stdout).put("stderr", "").put("timed_out", &false);
        }
        Detail::Listed { entries } => {
            let subject = if title.subject.is_empty() { "." } else { &title.subject };
            card.put(subject_key(title), subject);
            card.put("entries", &text.lines().take(*entries).collect::<Vec<_>>());
        }
        Detail::Changed { files, diff, hunks } => {
            if let Some([applied, rejected]) = hunks {
                card.put("applied_hunks", applied).put("rejected_hunks", rejected);
            }
            if title.tool == "apply_patch" {
                card.put("applied", &true).put("exit_code", &0);
                card.put("stdout", text).put("stderr", "");
            }
            card.put_some("path", files.first().map(|file| &file.path));
            card.put("paths", &files.iter().map(|file| file.path.as_str()).collect::<Vec<_>>());
            card.put("written_bytes", &files.iter().map(|file| file.bytes).sum::<usize>())
                .put("diff", diff);
        }
        Detail::Ran { exit_code, timed_out, job, stdout, stderr, streams } => {
            let (out, rest) = text.split_at_checked(*stdout).unwrap_or((text, ""));
            let in_turn = [out, rest.get(..*stderr).unwrap_or("")];
            let [out, errors] = streams.as_ref().map_or(in_turn, |[out, errors]| [out, errors]);
            card.put("command", &title.subject);
            card.put("exit_code", exit_code).put("timed_out", timed_out);
            card.put("stdout", out).put("stderr", errors);
            card.put_some("session_id", *job).put_some("running", job.map(|_| true));
        }
    }
}

pub fn transcript(transcript: &Transcript) -> Vec<Item<'_>> {
    transcript.entries().filter_map(item).collect()
}

fn item(Entry { at, item, .. }: &Entry) -> Option<Item<'_>> {
    let at = *at;
    Some(match item {
        api::Item::User(user) if !user.automatic => {
            Item::User { content: user.shown(), images: &user.images, files: &user.files, at }
        }
        api::Item::Reply(reply) => Item::Assistant {
            content: Some(reply.text()).filter(|text| !text.trim().is_empty())?,
            at,
        },
        api::Item::Call(call, Some(outcome)) => {
            let title = CallTitle::of(call);
            Item::Tool { name: name(&title).into(), output: output(&title, outcome), at }
        }
        api::Item::Branch(label) => Item::Branch { label, at },
        api::Item::Plan(plan) => Item::Plan {
            id: &plan.id,
            title: &plan.title,
            content: &plan.markdown,
            status: json::word(&plan.status),
            at,
        },
        _ => return None,
    })
}

/// Lists a subagent's task, and as many of the latest steps as the protocol's caps allow.
pub fn agent_items(transcript: &Transcript) -> Vec<AgentItem> {
    let cut = |text: &str| head_and_tail(text, MAX_AGENT_BYTES / 8).into_owned();
    let mut items = Vec::new();
    for entry in transcript.entries() {
        match &entry.item {
            api::Item::User(user) if !user.automatic => {
                items.push(AgentItem::User { content: cut(&user.shown()) })
            }
            api::Item::Reply(reply) => {
                items.extend(reply.blocks.iter().filter_map(|block| match block {
                    Block::Text(it) if !it.text.is_empty() => {
                        Some(AgentItem::Assistant { content: cut(&it.text) })
                    }
                    Block::Reasoning(it) if !it.text.is_empty() => {
                        Some(AgentItem::Reasoning { content: cut(&it.text) })
                    }
                    _ => None,
                }))
            }
            api::Item::Call(call, outcome) => items.push(AgentItem::Tool {
                call_id: call.id.clone(),
                name: name(&CallTitle::of(call)).into(),
                input: head(&call.arguments, MAX_FIELD_BYTES).into(),
                output: outcome.as_ref().map_or("", |it| tail(&it.text, MAX_FIELD_BYTES)).into(),
                running: outcome.is_none(),
                is_error: outcome.as_ref().is_some_and(|it| it.is_error),
            }),
            _ => {}
        }
    }
    let size = |item: &AgentItem| json::to_string(item).len() + 1;
    let mut bytes = items.first().map_or(0, size) + 200;
    let fits = |item: &&AgentItem| {
        bytes += size(item);
        bytes <= MAX_AGENT_BYTES
    };
    let kept = items.iter().skip(1).rev().take_while(fits).count();
    if items.len() > MAX_AGENT_ITEMS || kept + 1 < items.len() {
        let trimmed = AgentItem::Assistant { content: "… earlier steps trimmed".into() };
        items.splice(1..items.len() - kept.min(MAX_AGENT_ITEMS - 2), [trimmed]);
    }
    items
}
