//! Encodes a conversation as a Chat Completions request.

use super::decode::IN_CONTENT;
use crate::base::json::{self, List, Node, Object};
use crate::base::sha256;
use crate::config::families::Habit;
use crate::config::presets::{ChatQuirks, EffortField};
use crate::message::{Block, Media, Message, Part, Reply};
use crate::provider::arguments::{for_replay, plain_id};
use crate::provider::request::{Request, UNSIGNED, own_opaque, write_data_url};
use std::borrow::Cow;

pub fn body(request: &Request) -> Vec<u8> {
    let model = request.model;
    let quirks = &model.preset().chat;
    json::object(|body| {
        body.put("model", &model.id)
            .put("stream", &true)
            .put_some(quirks.output_limit_field, model.max_output_tokens);
        if !quirks.mistral_rules {
            body.object("stream_options").put("include_usage", &true);
        }
        body.put_some("prompt_cache_key", request.cache_key());
        if quirks.cache_control && model.has(Habit::CachesOnRequest) {
            body.object("cache_control").put_text("type", "ephemeral");
        }
        write_effort(body, request, quirks);
        if !request.tools.is_empty() {
            let mut tools = body.list("tools");
            for tool in request.tools {
                tools.object().put_text("type", "function").put("function", tool);
            }
        }
        let out = body.list("messages");
        let alternates = model.dialect.is_some();
        let mut messages =
            Messages { out, quirks, origin: model.origin(), alternates, filler: None };
        messages.out.object().put_text("role", "system").put("content", request.system);
        let is_result = |message: &Message| matches!(message, Message::Result(_));
        for run in request.messages.chunk_by(|a, b| is_result(a) && is_result(b)) {
            messages.run(run);
        }
    })
}

fn write_effort(body: &mut Object, request: &Request, quirks: &ChatQuirks) {
    let tools_forbid = !request.tools.is_empty() && request.model.has(Habit::ChatToolsForbidEffort);
    let effort = if tools_forbid { Some("none") } else { request.model.effort.as_deref() };
    let Some(effort) = effort else { return };
    match quirks.effort {
        EffortField::ReasoningEffort => {
            body.put("reasoning_effort", effort);
        }
        EffortField::Reasoning => {
            body.object("reasoning").put("effort", effort);
        }
        EffortField::Thinking if effort == "none" => {
            body.object("thinking").put_text("type", "disabled");
        }
        EffortField::Thinking => {
            body.put("reasoning_effort", effort).object("thinking").put_text("type", "enabled");
        }
    }
}

struct Messages<'a> {
    out: List<'a>,
    quirks: &'a ChatQuirks,
    origin: String,
    /// Many chat templates refuse a request unless, calls and results aside, user and assistant
    /// take turns.
    alternates: bool,
    /// This stands in for the assistant's turn, if a user's message comes next.
    filler: Option<&'static str>,
}

fn call_id<'a>(id: &'a str, quirks: &ChatQuirks) -> Cow<'a, str> {
    let fits_mistral = id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if quirks.mistral_rules && !fits_mistral {
        sha256(id.as_bytes())[..9].to_owned().into()
    } else {
        plain_id(id, 40)
    }
}

impl Messages<'_> {
    /// Writes one message, or the results of one reply's calls.
    fn run(&mut self, run: &[Message]) {
        // A tool message takes no images, so they follow in a user message.
        let mut attached = Vec::new();
        for message in run {
            match message {
                Message::User(user) => self.user(&user.parts),
                Message::Reply(reply) => self.reply(reply),
                Message::Result(result) => {
                    let id = call_id(&result.call, self.quirks);
                    let mut entry = self.out.object();
                    entry.put_text("role", "tool").put_text("tool_call_id", &id);
                    entry.put_text("content", &result.outcome.text);
                    if self.alternates || self.quirks.mistral_rules {
                        self.filler = Some("I have the tool results.");
                    }
                    for media in &result.outcome.media {
                        attached.push(Part::Text(format!("From tool call {id}:")));
                        attached.push(Part::Media(media.clone()));
                    }
                }
            }
        }
        if !attached.is_empty() {
            self.user(&attached);
        }
    }

    fn user(&mut self, parts: &[Part]) {
        if let Some(words) = self.filler {
            let mut filler = self.out.object();
            filler.put_text("role", "assistant").put_text("content", words);
            filler.put_some("reasoning_content", self.quirks.requires_reasoning.then_some(""));
        }
        self.filler = self.alternates.then_some("Noted.");
        let mut message = self.out.object();
        message.put_text("role", "user");
        if let [Part::Text(text)] = parts {
            message.put("content", text);
            return;
        }
        let mut content = message.list("content");
        for part in parts {
            match part {
                Part::Text(text) => {
                    content.object().put_text("type", "text").put("text", text);
                }
                Part::Media(media) => write_media(&mut content.object(), media, self.quirks),
            }
        }
    }

    fn reply(&mut self, reply: &Reply) {
        let text = reply.text();
        let has_calls = reply.calls().next().is_some();
        let own = reply.origin == self.origin;
        if text.trim().is_empty() && !has_calls {
            return;
        }
        self.filler = None;
        let mut message = self.out.object();
        message.put_text("role", "assistant");
        let opaque = own_opaque(&reply.opaque, own);
        let reasoning = reply.blocks.iter().filter_map(|block| match block {
            Block::Reasoning(passage) if own => Some(passage.text.as_str()),
            _ => None,
        });
        let reasoning: String = reasoning.collect();
        let field = opaque["field"].as_str();
        if field == Some(IN_CONTENT) {
            write_chunks(&mut message.list("content"), &reasoning, &opaque, &text);
        } else {
            message.put("content", &Some(text).filter(|text| !text.is_empty()));
        }
        if !opaque["details"].items().is_empty() {
            message.put("reasoning_details", &opaque["details"]);
        } else if self.quirks.requires_reasoning {
            message.put("reasoning_content", &reasoning);
        } else if let Some(field) = field.filter(|field| *field != IN_CONTENT) {
            message.put(field, &reasoning);
        }
        if has_calls {
            let mut calls = message.list("tool_calls");
            for call in reply.calls() {
                let mut entry = calls.object();
                entry.put_text("id", &call_id(&call.id, self.quirks)).put_text("type", "function");
                let arguments = for_replay(&call.arguments);
                entry.object("function").put_text("name", &call.name).put("arguments", arguments);
                if own {
                    entry.put_some("extra_content", call.opaque.as_ref());
                } else if self.origin.starts_with("gemini/") {
                    let mut extra = entry.object("extra_content");
                    extra.object("google").put("thought_signature", UNSIGNED);
                }
            }
        }
    }
}

fn write_chunks(content: &mut List, reasoning: &str, opaque: &Node, text: &str) {
    let mut chunk = content.object();
    chunk.put_text("type", "thinking").put_some("signature", opaque["signature"].as_str());
    chunk.list("thinking").object().put_text("type", "text").put("text", reasoning);
    drop(chunk);
    if !text.is_empty() {
        content.object().put_text("type", "text").put("text", text);
    }
}

fn write_media(part: &mut Object, media: &Media, quirks: &ChatQuirks) {
    if media.is_image() {
        write_data_url(&mut part.put_text("type", "image_url").object("image_url"), "url", media);
    } else if quirks.takes_pdf {
        let mut file = part.put_text("type", "file").object("file");
        write_data_url(file.put_text("filename", "document.pdf"), "file_data", media);
    } else {
        let note = "[A PDF, which this API does not take. Extract its text with a shell command.]";
        part.put_text("type", "text").put("text", note);
    }
}
