//! Decodes Chat Completions chunks into a reply.

use crate::base::json::{Node, Raw};
use crate::message::{Call, Usage};
use crate::provider::arguments::{clean_name, for_replay};
use crate::provider::codec::{Decoded, Decoder};
use crate::provider::failure::Failure;
use crate::provider::reply_builder::{CallSlot, ReplyBuilder};

/// Mistral's reasoning comes, and goes back, as a chunk of the content.
pub const IN_CONTENT: &str = "content";
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

#[derive(Default)]
pub struct Stream {
    calls: Vec<StreamedCall>,
    has_text: bool,
    /// This name came again after complete arguments. If more arguments follow, it began a call.
    echoed: String,
    /// Reasoning goes back under the name that it came with.
    reasoning_field: Option<&'static str>,
    signature: Option<String>,
    /// These are OpenRouter's `reasoning_details`, with the pieces of each joined.
    details: Vec<Vec<(String, Field)>>,
}

#[derive(PartialEq, serde::Serialize)]
#[serde(untagged)]
enum Field {
    Text(String),
    Other(Raw),
}

/// Tracks a call by what the server identifies it with.
struct StreamedCall {
    index: Option<u64>,
    id: String,
    slot: CallSlot,
}

impl Decoder for Stream {
    fn event(&mut self, event: &Node, builder: &mut ReplyBuilder) -> Decoded {
        let choice = &event["choices"][0];
        // A server that does not stream sends one whole `message`, and some end a stream with it.
        let delta = choice["delta"].or(&choice["message"]);
        let is_recap = self.has_text && choice["delta"].is_null();
        self.has_text |= !choice["delta"]["content"].str().is_empty();
        if !is_recap {
            self.content(delta, builder)?;
        }
        for call in delta["tool_calls"].or(&delta["function_call"]).items() {
            self.call(call, builder);
            builder.check_size()?;
        }
        let usage = event["usage"].or(&event["x_groq"]["usage"]).or(&choice["usage"]);
        if !usage.is_null() {
            builder.usage(read_usage(usage));
        }
        if let Some(usd) = usage["cost"].number().filter(|usd| *usd >= 0.0) {
            builder.cost(usd);
        }
        match choice["finish_reason"].str() {
            "" | "null" => {}
            "error" | "insufficient_system_resource" => {
                return Err(Failure::in_stream(choice["error"].or(&choice["finish_reason"])));
            }
            reason => builder.stop(reason),
        }
        Ok(())
    }

    fn lone_text<'a>(&self, event: &'a Node) -> Option<&'a str> {
        let choice = &event["choices"][0];
        let is_idle =
            |(key, value): &(_, Node)| value.is_null() || key == "content" || key == "role";
        let is_alone =
            choice["delta"].entries().iter().all(is_idle) && choice["finish_reason"].is_null();
        choice["delta"]["content"].as_str().filter(|text| is_alone && !text.is_empty())
    }

    fn finish(&mut self, builder: &mut ReplyBuilder) {
        if self.reasoning_field.is_none() && self.details.is_empty() {
            return;
        }
        builder.seal_reply(Raw::object(|opaque| {
            opaque.put_some("signature", self.signature.as_ref());
            let mut details = opaque.put_some("field", self.reasoning_field).list("details");
            for detail in &self.details {
                let mut entry = details.object();
                for (key, field) in detail {
                    entry.put(key, field);
                }
            }
        }));
    }
}

impl Stream {
    fn content(&mut self, delta: &Node, builder: &mut ReplyBuilder) -> Decoded {
        let is_filled = |field: &&str| !delta[*field].str().is_empty();
        if let Some(field) = REASONING_FIELDS.into_iter().find(is_filled) {
            self.reasoning_field = Some(field);
            builder.reasoning(delta[field].str());
        }
        for piece in delta["reasoning_details"].items() {
            self.detail(piece, builder)?;
        }
        for part in delta["content"].items() {
            for thought in part["thinking"].items() {
                self.reasoning_field.get_or_insert(IN_CONTENT);
                builder.reasoning(thought["text"].or(thought).str());
            }
            if let Some(signature) = part["signature"].as_str() {
                self.signature = Some(signature.into());
            }
            match part {
                Node::Map(_) => builder.text(part["text"].str()),
                plain => builder.text(&plain.to_text()),
            }
        }
        builder.refuse(delta["refusal"].str());
        Ok(())
    }

    fn detail(&mut self, piece: &Node, builder: &mut ReplyBuilder) -> Decoded {
        let field = |value: &Node| match value.as_str() {
            Some(text) => Field::Text(text.into()),
            None => Field::Other(Raw::of(value)),
        };
        let agrees = |known: &Vec<(String, Field)>, key: &str| {
            piece[key].is_null()
                || known.iter().all(|(name, value)| name != key || *value == field(&piece[key]))
        };
        let is_same = |known: &Vec<_>| ["type", "index", "id"].iter().all(|key| agrees(known, key));
        let at = self.details.iter().rposition(is_same).unwrap_or(self.details.len());
        self.details.resize_with(self.details.len().max(at + 1), Vec::new);
        for (key, value) in piece.entries().iter().filter(|(_, value)| !value.is_null()) {
            builder.count_bytes(value.str().len() + 8);
            match self.details[at].iter_mut().find(|(name, _)| name == key) {
                Some((_, Field::Text(text))) if matches!(&**key, "text" | "summary" | "data") => {
                    *text += value.str()
                }
                Some(_) if value.as_str() == Some("") => {}
                Some((_, known)) => *known = field(value),
                None => {
                    builder.count_part()?;
                    self.details[at].push((key.to_string(), field(value)))
                }
            }
        }
        if self.reasoning_field.is_none() {
            builder.reasoning(piece["text"].or(&piece["summary"]).str());
        }
        Ok(())
    }

    fn call(&mut self, piece: &Node, builder: &mut ReplyBuilder) {
        let function = piece["function"].or(piece);
        let index = piece["index"].count();
        let id = piece["id"].to_text();
        let name = function["name"].str().trim();
        let arguments = function["arguments"].to_text();
        let echoed = std::mem::take(&mut self.echoed);
        let name = if name.is_empty() && arguments.starts_with('{') { &echoed } else { name };
        let at = match self.continued(index, &id, name, &arguments, builder) {
            Some(at) => at,
            None if id.is_empty() && name.is_empty() && arguments.is_empty() => return,
            None => {
                let slot = builder.open_call();
                self.calls.push(StreamedCall { index, id: String::new(), slot });
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[at];
        if call.id.is_empty() {
            call.id = id.into_owned();
        }
        if arguments.is_empty() && has_complete_arguments(builder.call(call.slot)) {
            self.echoed = name.into();
        }
        if !name.is_empty() {
            builder.name_call(call.slot, &call.id, name);
        }
        builder.arguments(call.slot, &arguments);
        if !piece["extra_content"].is_null() {
            builder.seal_call(call.slot, Raw::of(&piece["extra_content"]));
        }
    }

    /// Finds the call that a piece belongs to, unless it opens a new one. Servers leave out indexes
    /// and ids, or repeat them, so neither alone decides.
    fn continued(
        &self,
        index: Option<u64>,
        id: &str,
        name: &str,
        arguments: &str,
        builder: &mut ReplyBuilder,
    ) -> Option<usize> {
        let same_index = |call: &StreamedCall| index.is_none() || call.index == index;
        let same_id = |call: &StreamedCall| !id.is_empty() && call.id == id;
        let find = |test: &dyn Fn(&StreamedCall) -> bool| self.calls.iter().rposition(test);
        let at = find(&|call| same_index(call) && same_id(call)).or_else(|| find(&same_index));
        if name.is_empty() {
            // Some servers give each piece a new index. Only the unfinished last call can be meant.
            let is_open = |last: &StreamedCall| !has_complete_arguments(builder.call(last.slot));
            let stray = id.is_empty() && self.calls.last().is_some_and(is_open);
            let last = if stray { Some(self.calls.len() - 1) } else { None };
            return at.or_else(|| find(&same_id)).or(last);
        }
        let call = &self.calls[at?];
        let other_id = !id.is_empty() && !call.id.is_empty() && call.id != id;
        let so_far = builder.call(call.slot);
        let other_name = so_far.name != clean_name(name);
        let repeated = same_id(call) && !other_name && arguments == so_far.arguments;
        let opens_arguments = arguments.trim_start().starts_with('{');
        let starts_again =
            !repeated && (opens_arguments || other_name) && has_complete_arguments(so_far)
                || other_name && so_far.arguments == "{}";
        if !so_far.name.is_empty() && (other_id || starts_again) { None } else { at }
    }
}

/// Says whether a call has arguments, and they are complete.
fn has_complete_arguments(call: &Call) -> bool {
    let so_far = call.arguments.trim();
    so_far.ends_with('}') && for_replay(so_far) != "{}"
}

fn read_usage(usage: &Node) -> Usage {
    let details = &usage["prompt_tokens_details"];
    Usage {
        input: usage["prompt_tokens"].count(),
        output: usage["completion_tokens"].count(),
        cache_read: details["cached_tokens"].or(&usage["prompt_cache_hit_tokens"]).count(),
        cache_write: details["cache_write_tokens"].count(),
        reasoning: usage["completion_tokens_details"]["reasoning_tokens"].count(),
    }
}
