//! Gemini events into a draft.

use crate::base::json::{Node, Raw};
use crate::message::Usage;
use crate::provider::codec::Decoder;
use crate::provider::failure::{Failure, Kind};
use crate::provider::reply_builder::ReplyBuilder;

/// Stops that mean the model fumbled, and may do better on another try.
const FUMBLES: [&str; 3] =
    ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"];

/// Stops that leave a reply unfinished: the output limit, and the filters.
const CUTS: [&str; 8] = [
    "MAX_TOKENS",
    "SAFETY",
    "RECITATION",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "LANGUAGE",
    "OTHER",
];

#[derive(Default)]
pub struct Stream {
    /// As reported here, `output` leaves the thoughts out.
    usage: Usage,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Node, draft: &mut ReplyBuilder) -> Result<(), Failure> {
        self.note_usage(&event["usageMetadata"], draft);
        if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
            return Err(Failure::fatal(format!(
                "the provider blocked the prompt ({reason}). Reword the task, or start a new session."
            )));
        }
        let candidate = &event["candidates"][0];
        for part in candidate["content"]["parts"].items() {
            read_part(part, draft);
            draft.check_size()?;
        }
        if !candidate["continuationToken"].is_null() {
            draft.seal_reply(Raw::of(&candidate["continuationToken"]));
        }
        match candidate["finishReason"].str() {
            "" | "FINISH_REASON_UNSPECIFIED" => {}
            reason if FUMBLES.contains(&reason) => {
                return Err(Failure::new(
                    Kind::Fumbled,
                    format!("the model wrote a reply that the provider could not read ({reason})"),
                ));
            }
            "CONTINUATION" => draft.pause("CONTINUATION"),
            reason => draft.stop(reason, CUTS.contains(&reason)),
        }
        Ok(())
    }
}

fn read_part(part: &Node, draft: &mut ReplyBuilder) {
    let (call, signature) = (&part["functionCall"], part["thoughtSignature"].as_str());
    let seal = || {
        Raw::object(|seal| {
            _ = seal.put_some("thoughtSignature", signature).put_some("id", call["id"].as_str())
        })
    };
    if !call.is_null() {
        let slot = draft.open_call();
        draft.name_call(slot, &call["id"].to_text(), call["name"].str());
        draft.arguments(slot, call["args"].or(&Node::Map(Vec::new())).to_text().as_ref());
        draft.seal_call(slot, seal());
        return;
    }
    let is_thought = part["thought"].flag() == Some(true);
    if signature.is_some() {
        // A signature belongs to this very part, so its text must not join the text before it.
        draft.close_passage();
    }
    if is_thought {
        draft.reasoning(part["text"].str())
    } else {
        draft.text(part["text"].str())
    }
    match signature {
        Some(_) if is_thought => draft.seal_reasoning(seal()),
        Some(_) => draft.seal_text(seal()),
        None => {}
    }
}

impl Stream {
    fn note_usage(&mut self, usage: &Node, draft: &mut ReplyBuilder) {
        let reported = Usage {
            input: usage["promptTokenCount"].count(),
            output: usage["candidatesTokenCount"].count(),
            cache_read: usage["cachedContentTokenCount"].count(),
            cache_write: None,
            reasoning: usage["thoughtsTokenCount"].count(),
        };
        self.usage = self.usage.merge(reported, |_, newer| newer);
        let output = [self.usage.output, self.usage.reasoning]
            .into_iter()
            .flatten()
            .reduce(u64::saturating_add);
        draft.usage(Usage { output, ..self.usage });
    }
}
