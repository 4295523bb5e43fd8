//! Decodes Messages events into a reply.

use crate::base::json::{Node, Raw};
use crate::message::Usage;
use crate::provider::codec::{Decoded, Decoder};
use crate::provider::failure::Failure;
use crate::provider::reply_builder::{CallSlot, ReplyBuilder};

#[derive(Default)]
pub struct Stream {
    /// Each call is paired with the index of its block.
    calls: Vec<(Option<u64>, CallSlot)>,
    /// The signature belongs to the thinking block that is open.
    signature: Option<String>,
    /// This API's `input` leaves the cached tokens out.
    usage: Usage,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Node, builder: &mut ReplyBuilder) -> Decoded {
        let index = event["index"].count();
        let delta = &event["delta"];
        match event["type"].str() {
            "message_start" => self.note_usage(&event["message"]["usage"], builder),
            "content_block_start" => self.open(index, &event["content_block"], builder),
            "content_block_delta" => {
                self.content(delta, builder);
                let call =
                    self.calls.iter().rfind(|(known, _)| *known == index).or(self.calls.last());
                if let Some((_, slot)) = call {
                    builder.arguments(*slot, &delta["partial_json"].to_text());
                }
            }
            "content_block_stop" => self.finish(builder),
            "message_delta" => return self.stop(delta, event, builder),
            "message_stop" => builder.end(),
            // A server that does not stream sends the message alone.
            "message" => {
                for block in event["content"].items() {
                    self.open(None, block, builder);
                    builder.check_size()?;
                }
                return self.stop(event, event, builder);
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, builder: &mut ReplyBuilder) {
        if let Some(signature) = self.signature.take() {
            builder.seal_reasoning(Raw::object(|opaque| _ = opaque.put("signature", &signature)));
        }
    }
}

impl Stream {
    fn open(&mut self, index: Option<u64>, block: &Node, builder: &mut ReplyBuilder) {
        self.finish(builder);
        match block["type"].str() {
            "tool_use" => {
                let slot = builder.open_call();
                builder.name_call(slot, &block["id"].to_text(), block["name"].str());
                // The input is usually `{}` here, and the real arguments follow.
                if !block["input"].entries().is_empty() || !block["input"].str().is_empty() {
                    builder.arguments(slot, &block["input"].to_text());
                }
                self.calls.push((index, slot));
            }
            "redacted_thinking" => builder.seal_reasoning(Raw::of(block)),
            kind => {
                self.signature = (kind == "thinking").then(String::new);
                self.content(block, builder);
            }
        }
    }

    fn content(&mut self, piece: &Node, builder: &mut ReplyBuilder) {
        builder.text(piece["text"].str());
        builder.reasoning(piece["thinking"].str());
        if let Some(signature) = &mut self.signature {
            builder.count_bytes(piece["signature"].str().len());
            *signature += piece["signature"].str();
        }
    }

    fn stop(&mut self, holder: &Node, event: &Node, builder: &mut ReplyBuilder) -> Decoded {
        self.note_usage(&event["usage"], builder);
        match holder["stop_reason"].str() {
            "" => {}
            "schema_enforcement_failed" => {
                let cause = "the model's reply did not fit the tools' schemas";
                return Err(Failure::passing(cause.into()));
            }
            "pause_turn" => builder.pause("pause_turn"),
            reason => builder.stop(reason),
        }
        let details = holder["stop_details"].or(&event["stop_details"]);
        builder.explain(details["explanation"].str());
        if let Some(category) = details["category"].as_str() {
            builder.explain(&format!(" (category: {category})"));
        }
        Ok(())
    }

    fn note_usage(&mut self, usage: &Node, builder: &mut ReplyBuilder) {
        let reported = Usage {
            input: usage["input_tokens"].count(),
            output: usage["output_tokens"].count(),
            cache_read: usage["cache_read_input_tokens"].count(),
            cache_write: usage["cache_creation_input_tokens"].count(),
            reasoning: usage["output_tokens_details"]["thinking_tokens"].count(),
        };
        self.usage = self.usage.merge(reported, |_, newer| newer);
        let cached =
            self.usage.cache_read.unwrap_or(0).saturating_add(self.usage.cache_write.unwrap_or(0));
        let input = self.usage.input.map(|fresh| fresh.saturating_add(cached));
        builder.usage(Usage { input, ..self.usage });
    }
}
