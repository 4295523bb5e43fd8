//! Decodes Responses events into a reply. Deltas are shown as they come; the finished items are the
//! authority, and supply whatever the deltas left out.

use crate::base::json::{Node, Raw};
use crate::base::text::one_line;
use crate::message::Usage;
use crate::provider::codec::{Decoded, Decoder};
use crate::provider::failure::Failure;
use crate::provider::reply_builder::{CallSlot, ReplyBuilder};

#[derive(Default)]
pub struct Stream {
    calls: Vec<StreamedCall>,
    /// Deltas have come since the last finished item of that kind.
    streamed_text: bool,
    streamed_reasoning: bool,
    finished_items: usize,
}

struct StreamedCall {
    /// The ids are the item's and the call's. llama.cpp has only the second, and uses it for both.
    ids: [String; 2],
    index: Option<u64>,
    slot: CallSlot,
    finished: bool,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Node, builder: &mut ReplyBuilder) -> Decoded {
        let delta = event["delta"].str();
        let item = &event["item"];
        match event["type"].str().trim_start_matches("response.") {
            "refusal.delta" => {
                self.streamed_text |= !delta.is_empty();
                builder.refuse(delta);
            }
            "output_text.delta" => {
                self.streamed_text |= !delta.is_empty();
                builder.text(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.streamed_reasoning |= !delta.is_empty();
                builder.reasoning(delta);
            }
            "reasoning_summary_part.added" if self.streamed_reasoning => builder.reasoning("\n\n"),
            "output_item.added" if item["type"].str() == "function_call" => {
                let at = self.open(event, item, builder);
                builder.arguments(self.calls[at].slot, item["arguments"].str());
            }
            "function_call_arguments.delta" => {
                if let Some(at) = self.find(event, &Node::Null).or(self.calls.len().checked_sub(1))
                {
                    builder.arguments(self.calls[at].slot, delta);
                }
            }
            "function_call_arguments.done" => {
                if let Some(at) = self.find(event, &Node::Null) {
                    builder.settle_arguments(self.calls[at].slot, &event["arguments"].to_text());
                }
            }
            "output_item.done" => self.finish_item(event, item, builder),
            "completed" | "incomplete" | "failed" | "done" => {
                return self.end(&event["response"], event["type"].str(), builder);
            }
            // A server that does not stream sends the response alone.
            "" if !event["output"].is_null() => return self.end(event, "", builder),
            _ => {}
        }
        Ok(())
    }
}

impl Stream {
    fn open(&mut self, event: &Node, item: &Node, builder: &mut ReplyBuilder) -> usize {
        let slot = builder.open_call();
        if !item["name"].str().is_empty() {
            name_call(slot, item, builder);
        }
        let ids = [&item["id"], &item["call_id"]].map(|id| id.to_text().into_owned());
        let index = event["output_index"].count();
        self.calls.push(StreamedCall { ids, index, slot, finished: false });
        self.calls.len() - 1
    }

    /// Finds the unfinished call that an event is about: by an id if one fits, else by its index.
    fn find(&self, event: &Node, item: &Node) -> Option<usize> {
        let ids = [&event["item_id"], &item["id"], &item["call_id"]].map(Node::to_text);
        let find = |test: &dyn Fn(&StreamedCall) -> bool| {
            self.calls.iter().position(|call| !call.finished && test(call))
        };
        let by_id = find(&|call| {
            call.ids.iter().any(|known| !known.is_empty() && ids.iter().any(|id| id == known))
        });
        by_id.or_else(|| find(&|call| call.index == event["output_index"].count()))
    }

    fn finish_item(&mut self, event: &Node, item: &Node, builder: &mut ReplyBuilder) {
        self.finished_items += 1;
        let texts = |parts: &Node| {
            let parts = parts.items().iter();
            parts.map(|part| part["text"].or(part).str()).collect::<String>()
        };
        match item["type"].str() {
            "function_call" => {
                let at = self.find(event, item).unwrap_or_else(|| self.open(event, item, builder));
                let call = &mut self.calls[at];
                call.finished = true;
                name_call(call.slot, item, builder);
                builder.settle_arguments(call.slot, &item["arguments"].to_text());
            }
            "message" => {
                if !std::mem::take(&mut self.streamed_text) {
                    builder.text(&texts(&item["content"]));
                    for part in item["content"].items() {
                        builder.refuse(part["refusal"].str());
                    }
                }
                if let Some(phase) = item["phase"].as_str() {
                    builder.seal_text(Raw::object(|opaque| _ = opaque.put("phase", phase)));
                }
            }
            "reasoning" => {
                if !std::mem::take(&mut self.streamed_reasoning) {
                    builder.reasoning(&(texts(&item["summary"]) + &texts(&item["content"])));
                }
                // An item with no content only points at something that was not stored.
                let is_encrypted = !item["encrypted_content"].str().is_empty();
                if is_encrypted || !item["content"].items().is_empty() {
                    let entries = item.entries().iter();
                    let kept = entries.filter(|(key, value)| key != "status" && !value.is_null());
                    builder.seal_reasoning(Raw::of(&Node::Map(kept.cloned().collect())));
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, response: &Node, event: &str, builder: &mut ReplyBuilder) -> Decoded {
        let usage = &response["usage"];
        let details = &usage["input_tokens_details"];
        builder.usage(Usage {
            input: usage["input_tokens"].count(),
            output: usage["output_tokens"].count(),
            cache_read: details["cached_tokens"].count(),
            cache_write: details["cache_write_tokens"].count(),
            reasoning: usage["output_tokens_details"]["reasoning_tokens"].count(),
        });
        let is = |state: &str| event.ends_with(state) || response["status"].str() == state;
        if is("failed") {
            let mut failure = Failure::in_stream(&response["error"]);
            if let Some(id) = response["id"].as_str() {
                failure.message += &format!(" (response {})", one_line(id, 128));
            }
            return Err(failure);
        }
        for item in response["output"].items().iter().skip(self.finished_items) {
            self.finish_item(&Node::Null, item, builder);
            builder.check_size()?;
        }
        match response["incomplete_details"]["reason"].as_str() {
            reason if is("incomplete") => builder.stop(reason.unwrap_or("incomplete")),
            _ if is("cancelled") => builder.stop("cancelled"),
            _ => builder.stop("completed"),
        }
        builder.end();
        Ok(())
    }
}

fn name_call(slot: CallSlot, item: &Node, builder: &mut ReplyBuilder) {
    builder.name_call(slot, &item["call_id"].or(&item["id"]).to_text(), item["name"].str());
}
