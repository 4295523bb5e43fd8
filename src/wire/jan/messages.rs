//! A conversation as Jan shows it: as chat messages, and as the messages of a saved thread. Images
//! are named and not sent.

use crate::base::json::{self, Object};
use crate::message::{Message, Part};

pub(super) fn as_chat(messages: &[Message]) -> String {
    let list = json::list(|list| {
        for message in messages {
            let mut entry = list.object();
            let text = all_but_text(&mut entry, message);
            entry.put("content", &text);
        }
    });
    String::from_utf8(list).unwrap_or_default()
}

/// Writes a message of a saved thread. `seq` and `at` are those of its record in the journal.
pub fn in_thread(entry: &mut Object, thread: &str, (seq, at): (u64, u64), message: &Message) {
    entry.put("id", &seq.to_string()).put("object", "thread.message").put("thread_id", thread);
    entry.put("status", "ready").put("created_at", &at);
    let text = all_but_text(entry, message);
    let mut content = entry.list("content");
    let mut part = content.object();
    part.put("type", "text").object("text").put("value", &text).list("annotations");
}

/// Writes a message's role and calls. It returns the text, which each form writes in its own way.
fn all_but_text(entry: &mut Object, message: &Message) -> String {
    match message {
        Message::User(user) => {
            entry.put("role", "user");
            let shown = |part: &Part| match part {
                Part::Text(text) => text.clone(),
                Part::Media(media) => format!("({} {})", media.mime, media.sha256),
            };
            user.parts.iter().map(shown).collect::<Vec<_>>().join("\n")
        }
        Message::Reply(reply) => {
            entry.put("role", "assistant");
            if reply.calls().next().is_some() {
                let mut calls = entry.list("tool_calls");
                for call in reply.calls() {
                    let mut made = calls.object();
                    made.put("id", &call.id).put("type", "function");
                    let mut function = made.object("function");
                    function.put("name", &call.name).put("arguments", &call.arguments);
                }
            }
            reply.text()
        }
        Message::Result(result) => {
            entry.put("role", "tool").put("tool_call_id", &result.call);
            result.outcome.text.clone()
        }
    }
}
