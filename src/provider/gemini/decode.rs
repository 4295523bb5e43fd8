//! Decodes Gemini events into a reply.

use crate::base::json::{Node, Raw};
use crate::message::Usage;
use crate::provider::codec::{Decoded, Decoder};
use crate::provider::failure::{Failure, Kind};
use crate::provider::reply_builder::ReplyBuilder;

/// These stops mean that the model's output was malformed, and another try may do better.
const MALFORMED_STOPS: [&str; 3] =
    ["MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"];

#[derive(Default)]
pub struct Stream {
    /// This API's `output` leaves the thoughts out.
    usage: Usage,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Node, builder: &mut ReplyBuilder) -> Decoded {
        self.note_usage(&event["usageMetadata"], builder);
        if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
            builder.refuse(&format!("the prompt was blocked as {reason}. "));
            builder.explain(event["promptFeedback"]["blockReasonMessage"].str());
        }
        let candidate = &event["candidates"][0];
        for part in candidate["content"]["parts"].items() {
            read_part(part, builder);
            builder.check_size()?;
        }
        if !candidate["continuationToken"].is_null() {
            builder.seal_reply(Raw::of(&candidate["continuationToken"]));
        }
        builder.explain(candidate["finishMessage"].str());
        match candidate["finishReason"].str() {
            "" | "FINISH_REASON_UNSPECIFIED" => {}
            reason if MALFORMED_STOPS.contains(&reason) => {
                let cause =
                    format!("the model wrote a reply that the provider could not read ({reason})");
                return Err(Failure::new(Kind::Fumbled, cause));
            }
            "CONTINUATION" => builder.pause("CONTINUATION"),
            reason => builder.stop(reason),
        }
        Ok(())
    }
}

fn read_part(part: &Node, builder: &mut ReplyBuilder) {
    let call = &part["functionCall"];
    let signature = part["thoughtSignature"].as_str();
    let opaque = || {
        Raw::object(|opaque| {
            opaque.put_some("thoughtSignature", signature).put_some("id", call["id"].as_str());
        })
    };
    if !call.is_null() {
        let slot = builder.open_call();
        builder.name_call(slot, &call["id"].to_text(), call["name"].str());
        builder.arguments(slot, call["args"].or(&Node::Map(Vec::new())).to_text().as_ref());
        builder.seal_call(slot, opaque());
        return;
    }
    let is_thought = part["thought"].flag() == Some(true);
    if signature.is_some() {
        // A signature belongs to this very part, so its text must not join the text before it.
        builder.close_passage();
    }
    if is_thought {
        builder.reasoning(part["text"].str())
    } else {
        builder.text(part["text"].str())
    }
    match signature {
        Some(_) if is_thought => builder.seal_reasoning(opaque()),
        Some(_) => builder.seal_text(opaque()),
        None => {}
    }
}

impl Stream {
    fn note_usage(&mut self, usage: &Node, builder: &mut ReplyBuilder) {
        let reported = Usage {
            input: usage["promptTokenCount"].count(),
            output: usage["candidatesTokenCount"].count(),
            cache_read: usage["cachedContentTokenCount"].count(),
            cache_write: None,
            reasoning: usage["thoughtsTokenCount"].count(),
        };
        self.usage = self.usage.merge(reported, |_, newer| newer);
        let written = [self.usage.output, self.usage.reasoning];
        let output = written.into_iter().flatten().reduce(u64::saturating_add);
        builder.usage(Usage { output, ..self.usage });
    }
}
