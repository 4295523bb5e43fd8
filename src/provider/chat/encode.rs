//! A conversation as a Chat Completions request.

use crate::base::json::{self, List, Object};
use crate::base::sha256;
use crate::config::presets::{ChatHabits, EffortField};
use crate::message::{Block, Media, Message, Part, Reply};
use crate::provider::arguments::{for_replay, plain_id};
use crate::provider::request::{Request, UNSIGNED};
use std::borrow::Cow;

pub fn body(request: &Request) -> Vec<u8> {
    let (model, habits) = (request.model, &request.model.preset().chat);
    json::object(|body| {
        body.put("model", &model.id)
            .put("stream", &true)
            .put_some(habits.output_limit_field, model.max_output_tokens);
        if !habits.mistral_rules {
            body.object("stream_options").put("include_usage", &true);
        }
        if habits.cache_control && model.id.contains("claude") {
            body.object("cache_control").put_text("type", "ephemeral");
        }
        write_effort(body, request, habits);
        if !request.tools.is_empty() {
            let mut tools = body.list("tools");
            for tool in request.tools {
                tools.object().put_text("type", "function").put("function", tool);
            }
        }
        let mut messages = Messages {
            out: body.list("messages"),
            habits,
            origin: model.origin(),
            after_tool: false,
        };
        messages.out.object().put_text("role", "system").put("content", request.system);
        let is_result = |message: &Message| matches!(message, Message::Result(_));
        request
            .messages
            .chunk_by(|a, b| is_result(a) && is_result(b))
            .for_each(|run| messages.run(run));
    })
}

fn write_effort(body: &mut Object, request: &Request, habits: &ChatHabits) {
    // On this API these refuse tools unless they are told not to reason.
    let tools_forbid = !request.tools.is_empty()
        && ["gpt-5.6", "gpt-6"].iter().any(|name| request.model.id.starts_with(name));
    let Some(effort) = (if tools_forbid { Some("none") } else { request.model.effort.as_deref() })
    else {
        return;
    };
    match habits.effort {
        EffortField::ReasoningEffort => _ = body.put("reasoning_effort", effort),
        EffortField::Reasoning => _ = body.object("reasoning").put("effort", effort),
        EffortField::Thinking if effort == "none" => {
            _ = body.object("thinking").put_text("type", "disabled")
        }
        EffortField::Thinking => {
            _ = body.put("reasoning_effort", effort).object("thinking").put_text("type", "enabled")
        }
    }
}

struct Messages<'a> {
    out: List<'a>,
    habits: &'a ChatHabits,
    origin: String,
    after_tool: bool,
}

fn call_id<'a>(id: &'a str, habits: &ChatHabits) -> Cow<'a, str> {
    let fits_mistral = id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if habits.mistral_rules && !fits_mistral {
        sha256(id.as_bytes())[..9].to_owned().into()
    } else {
        plain_id(id, 40)
    }
}

impl Messages<'_> {
    /// One message, or the results of one reply's calls.
    fn run(&mut self, run: &[Message]) {
        // A tool message takes no images, so they follow in a user message.
        let mut attached = Vec::new();
        for message in run {
            match message {
                Message::User(user) => self.user(&user.parts),
                Message::Reply(reply) => self.reply(reply),
                Message::Result(result) => {
                    let id = call_id(&result.call, self.habits);
                    self.out
                        .object()
                        .put_text("role", "tool")
                        .put_text("tool_call_id", &id)
                        .put_text("content", &result.outcome.text);
                    self.after_tool = true;
                    for media in &result.outcome.media {
                        attached.extend([
                            Part::Text(format!("From tool call {id}:")),
                            Part::Media(media.clone()),
                        ]);
                    }
                }
            }
        }
        if !attached.is_empty() {
            self.user(&attached);
        }
    }

    fn user(&mut self, parts: &[Part]) {
        if std::mem::take(&mut self.after_tool) && self.habits.mistral_rules {
            self.out
                .object()
                .put_text("role", "assistant")
                .put_text("content", "I have the tool results.");
        }
        let mut message = self.out.object();
        message.put_text("role", "user");
        if let [Part::Text(text)] = parts {
            message.put("content", text);
            return;
        }
        let mut content = message.list("content");
        for part in parts {
            match part {
                Part::Text(text) => _ = content.object().put_text("type", "text").put("text", text),
                Part::Media(media) => write_media(&mut content.object(), media, self.habits),
            }
        }
    }

    fn reply(&mut self, reply: &Reply) {
        let (text, has_calls, own) =
            (reply.text(), reply.calls().next().is_some(), reply.origin == self.origin);
        if text.trim().is_empty() && !has_calls {
            return;
        }
        self.after_tool = false;
        let mut message = self.out.object();
        message
            .put_text("role", "assistant")
            .put("content", &Some(text).filter(|text| !text.is_empty()));
        let opaque = reply.opaque.as_ref().filter(|_| own).map(json::Raw::node).unwrap_or_default();
        let reasoning = reply.blocks.iter().filter_map(|block| match block {
            Block::Reasoning(passage) if own => Some(passage.text.as_str()),
            _ => None,
        });
        if !opaque["details"].items().is_empty() {
            message.put("reasoning_details", &opaque["details"]);
        } else if let Some(field) = self
            .habits
            .requires_reasoning
            .then_some("reasoning_content")
            .or(opaque["field"].as_str())
        {
            message.put(field, &reasoning.collect::<String>());
        }
        if has_calls {
            let mut calls = message.list("tool_calls");
            for call in reply.calls() {
                let mut entry = calls.object();
                entry.put_text("id", &call_id(&call.id, self.habits)).put_text("type", "function");
                entry
                    .object("function")
                    .put_text("name", &call.name)
                    .put("arguments", for_replay(&call.arguments));
                match call.opaque.as_ref().filter(|_| own) {
                    Some(extra) => _ = entry.put("extra_content", extra),
                    None if self.origin.starts_with("gemini/") && !own => {
                        entry
                            .object("extra_content")
                            .object("google")
                            .put("thought_signature", UNSIGNED);
                    }
                    None => {}
                }
            }
        }
    }
}

fn write_media(part: &mut Object, media: &Media, habits: &ChatHabits) {
    if media.is_image() {
        part.put_text("type", "image_url").object("image_url").put_base64(
            "url",
            &media.url_prefix(),
            &media.data,
        );
    } else if habits.takes_pdf {
        part.put_text("type", "file")
            .object("file")
            .put_text("filename", "document.pdf")
            .put_base64("file_data", &media.url_prefix(), &media.data);
    } else {
        part.put_text("type", "text").put(
            "text",
            "[A PDF, which this API does not take. Extract its text with a shell command.]",
        );
    }
}
