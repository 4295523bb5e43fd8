//! Converts a server's result to text and media for the model. Content that no model accepts is
//! named, not sent.

use crate::api::content_blocks;
use crate::base::json::{self, Node};
use crate::base::text::head_and_tail;
use crate::message::{Outcome, Part, text_of};
use crate::tools::CallContext;
use crate::tools::output::Log;

/// This much room is left for the note that says where the rest of a long result is.
const NOTE_BYTES: usize = 600;

pub fn of_call(result: &Node, context: &CallContext) -> Outcome {
    let mut parts = Vec::new();
    for block in result["content"].items() {
        content_blocks::add(block, &mut parts);
    }
    let structured = &result["structuredContent"];
    if !structured.is_null()
        && (parts.is_empty() || !repeats(&text_of(&parts), structured, &mut 32))
    {
        parts.push(Part::Text(json::to_string(structured)));
    }
    Outcome { is_error: result["isError"].flag() == Some(true), ..outcome(parts, context) }
}

/// Says whether the text has the first of a value's strings and numbers. Most servers repeat their
/// structured content as text, but some give only a summary.
fn repeats(text: &str, value: &Node, looks_left: &mut u32) -> bool {
    match value {
        _ if *looks_left == 0 => true,
        Node::List(items) => items.iter().all(|item| repeats(text, item, looks_left)),
        Node::Map(entries) => entries.iter().all(|(_, item)| repeats(text, item, looks_left)),
        plain => {
            *looks_left -= 1;
            text.contains(&*plain.to_text()) || text.contains(&json::to_string(plain))
        }
    }
}

pub fn outcome(parts: Vec<Part>, context: &CallContext) -> Outcome {
    let mut text = text_of(&parts);
    let limit = context.output_limit();
    let media: Vec<_> = parts.iter().filter_map(Part::media).cloned().collect();
    drop(parts);
    context.secrets.mask(&mut text);
    let truncated = text.len() > limit;
    if truncated {
        let mut log = Log::new(context, limit);
        log.push(text.as_bytes());
        text = format!("{}\n[{}]", head_and_tail(&text, limit - NOTE_BYTES), log.whereabouts());
    } else if text.is_empty() {
        text = if media.is_empty() { "[no output]" } else { "[see the attachment]" }.into();
    }
    Outcome { text, truncated, media, ..Outcome::default() }
}
