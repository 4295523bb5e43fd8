//! Messages events into a draft.

use crate::base::json::{Node, Raw};
use crate::message::Usage;
use crate::provider::codec::Decoder;
use crate::provider::failure::Failure;
use crate::provider::reply_builder::{CallSlot, ReplyBuilder};

#[derive(Default)]
pub struct Stream {
    /// Each call with the index of its block.
    calls: Vec<(Option<u64>, CallSlot)>,
    /// Of the thinking block that is open.
    signature: Option<String>,
    /// As reported here, `input` leaves the cached tokens out.
    usage: Usage,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Node, draft: &mut ReplyBuilder) -> Result<(), Failure> {
        let (index, delta) = (event["index"].count(), &event["delta"]);
        match event["type"].str() {
            "message_start" => self.note_usage(&event["message"]["usage"], draft),
            "content_block_start" => self.open(index, &event["content_block"], draft),
            "content_block_delta" => {
                self.content(delta, draft);
                let call =
                    self.calls.iter().rfind(|(known, _)| *known == index).or(self.calls.last());
                call.into_iter()
                    .for_each(|(_, slot)| draft.arguments(*slot, &delta["partial_json"].to_text()));
            }
            "content_block_stop" => self.finish(draft),
            "message_delta" => return self.stop(delta, &event["usage"], draft),
            "message_stop" => draft.end(),
            // A server that does not stream sends the message alone.
            "message" => {
                for block in event["content"].items() {
                    self.open(None, block, draft);
                    draft.check_size()?;
                }
                return self.stop(event, &event["usage"], draft);
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, draft: &mut ReplyBuilder) {
        if let Some(signature) = self.signature.take() {
            draft.seal_reasoning(Raw::object(|seal| _ = seal.put("signature", &signature)));
        }
    }
}

impl Stream {
    fn open(&mut self, index: Option<u64>, block: &Node, draft: &mut ReplyBuilder) {
        self.finish(draft);
        match block["type"].str() {
            "tool_use" => {
                let slot = draft.open_call();
                draft.name_call(slot, &block["id"].to_text(), block["name"].str());
                // Usually `{}`, with the real arguments to follow.
                if !block["input"].entries().is_empty() || !block["input"].str().is_empty() {
                    draft.arguments(slot, &block["input"].to_text());
                }
                self.calls.push((index, slot));
            }
            "redacted_thinking" => draft.seal_reasoning(Raw::of(block)),
            kind => {
                self.signature = (kind == "thinking").then(String::new);
                self.content(block, draft);
            }
        }
    }

    fn content(&mut self, piece: &Node, draft: &mut ReplyBuilder) {
        draft.text(piece["text"].str());
        draft.reasoning(piece["thinking"].str());
        if let Some(signature) = &mut self.signature {
            draft.count_bytes(piece["signature"].str().len());
            *signature += piece["signature"].str();
        }
    }

    fn stop(
        &mut self,
        holder: &Node,
        usage: &Node,
        draft: &mut ReplyBuilder,
    ) -> Result<(), Failure> {
        self.note_usage(usage, draft);
        match holder["stop_reason"].str() {
            "" => {}
            "schema_enforcement_failed" => {
                return Err(Failure::passing(
                    "the model's reply did not fit the tools' schemas".into(),
                ));
            }
            "pause_turn" => draft.pause("pause_turn"),
            reason => draft.stop(
                reason,
                matches!(reason, "max_tokens" | "model_context_window_exceeded" | "refusal"),
            ),
        }
        Ok(())
    }

    fn note_usage(&mut self, usage: &Node, draft: &mut ReplyBuilder) {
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
        draft.usage(Usage {
            input: self.usage.input.map(|fresh| fresh.saturating_add(cached)),
            ..self.usage
        });
    }
}
