//! Responses events into a draft. Deltas are shown as they come; the finished items are the
//! authority, and supply whatever the deltas left out.

use crate::base::json::{Node, Raw};
use crate::message::Usage;
use crate::provider::codec::Decoder;
use crate::provider::failure::Failure;
use crate::provider::reply_builder::{CallSlot, ReplyBuilder};

#[derive(Default)]
pub struct Stream {
    calls: Vec<Streamed>,
    /// Whether deltas have come since the last finished item of that kind.
    streamed_text: bool,
    streamed_reasoning: bool,
    finished_items: usize,
}

struct Streamed {
    /// Its item id and its call id. llama.cpp has only the second, and uses it as the first.
    ids: [String; 2],
    index: Option<u64>,
    slot: CallSlot,
    finished: bool,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Node, draft: &mut ReplyBuilder) -> Result<(), Failure> {
        let (delta, item) = (event["delta"].str(), &event["item"]);
        match event["type"].str().trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => {
                self.streamed_text |= !delta.is_empty();
                draft.text(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.streamed_reasoning |= !delta.is_empty();
                draft.reasoning(delta);
            }
            "reasoning_summary_part.added" if self.streamed_reasoning => draft.reasoning("\n\n"),
            "output_item.added" if item["type"].str() == "function_call" => {
                let at = self.open(event, item, draft);
                draft.arguments(self.calls[at].slot, item["arguments"].str());
            }
            "function_call_arguments.delta" => {
                let at = self.find(event, &Node::Null).or(self.calls.len().checked_sub(1));
                at.into_iter().for_each(|at| draft.arguments(self.calls[at].slot, delta));
            }
            "function_call_arguments.done" => {
                let at = self.find(event, &Node::Null);
                at.into_iter().for_each(|at| {
                    draft.settle_arguments(self.calls[at].slot, &event["arguments"].to_text())
                });
            }
            "output_item.done" => self.finish_item(event, item, draft),
            "completed" | "incomplete" | "failed" | "done" => {
                return self.end(&event["response"], event["type"].str(), draft);
            }
            // A server that does not stream sends the response alone.
            "" if !event["output"].is_null() => return self.end(event, "", draft),
            _ => {}
        }
        Ok(())
    }
}

impl Stream {
    fn open(&mut self, event: &Node, item: &Node, draft: &mut ReplyBuilder) -> usize {
        let slot = draft.open_call();
        if !item["name"].str().is_empty() {
            draft.name_call(slot, &item["call_id"].or(&item["id"]).to_text(), item["name"].str());
        }
        let ids = [&item["id"], &item["call_id"]].map(|id| id.to_text().into_owned());
        self.calls.push(Streamed {
            ids,
            index: event["output_index"].count(),
            slot,
            finished: false,
        });
        self.calls.len() - 1
    }

    /// The unfinished call that an event is about: by an id if one fits, else by its index.
    fn find(&self, event: &Node, item: &Node) -> Option<usize> {
        let ids = [&event["item_id"], &item["id"], &item["call_id"]].map(Node::to_text);
        let find = |test: &dyn Fn(&Streamed) -> bool| {
            self.calls.iter().position(|call| !call.finished && test(call))
        };
        let by_id = find(&|call| {
            call.ids.iter().any(|known| !known.is_empty() && ids.iter().any(|id| id == known))
        });
        by_id.or_else(|| find(&|call| call.index == event["output_index"].count()))
    }

    fn finish_item(&mut self, event: &Node, item: &Node, draft: &mut ReplyBuilder) {
        self.finished_items += 1;
        let texts = |parts: &Node| {
            parts
                .items()
                .iter()
                .map(|part| part["text"].or(&part["refusal"]).or(part).str())
                .collect::<String>()
        };
        match item["type"].str() {
            "function_call" => {
                let at = self.find(event, item).unwrap_or_else(|| self.open(event, item, draft));
                let call = &mut self.calls[at];
                call.finished = true;
                draft.name_call(
                    call.slot,
                    &item["call_id"].or(&item["id"]).to_text(),
                    item["name"].str(),
                );
                draft.settle_arguments(call.slot, &item["arguments"].to_text());
            }
            "message" => {
                if !std::mem::take(&mut self.streamed_text) {
                    draft.text(&texts(&item["content"]));
                }
                if let Some(phase) = item["phase"].as_str() {
                    draft.seal_text(Raw::object(|opaque| _ = opaque.put("phase", phase)));
                }
            }
            "reasoning" => {
                if !std::mem::take(&mut self.streamed_reasoning) {
                    draft.reasoning(&(texts(&item["summary"]) + &texts(&item["content"])));
                }
                // With neither, the item only points at something that was not stored.
                if !item["encrypted_content"].str().is_empty()
                    || !item["content"].items().is_empty()
                {
                    let kept = item
                        .entries()
                        .iter()
                        .filter(|(key, value)| key != "status" && !value.is_null());
                    draft.seal_reasoning(Raw::of(&Node::Map(kept.cloned().collect())));
                }
            }
            _ => {}
        }
    }

    fn end(
        &mut self,
        response: &Node,
        event: &str,
        draft: &mut ReplyBuilder,
    ) -> Result<(), Failure> {
        let (usage, details) = (&response["usage"], &response["usage"]["input_tokens_details"]);
        draft.usage(Usage {
            input: usage["input_tokens"].count(),
            output: usage["output_tokens"].count(),
            cache_read: details["cached_tokens"].count(),
            cache_write: details["cache_write_tokens"].count(),
            reasoning: usage["output_tokens_details"]["reasoning_tokens"].count(),
        });
        let is = |state: &str| event.ends_with(state) || response["status"].str() == state;
        if is("failed") {
            return Err(Failure::in_stream(&response["error"]));
        }
        for item in response["output"].items().iter().skip(self.finished_items) {
            self.finish_item(&Node::Null, item, draft);
            draft.check_size()?;
        }
        match response["incomplete_details"]["reason"].as_str() {
            reason if is("incomplete") => draft.stop(reason.unwrap_or("incomplete"), true),
            _ => draft.stop("completed", false),
        }
        draft.end();
        Ok(())
    }
}
