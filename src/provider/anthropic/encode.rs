//! Encodes a conversation as a Messages request.

use crate::base::json::{self, List, Object, Raw};
use crate::config::endpoint::is_claude_on_vertex;
use crate::config::families::Habit;
use crate::config::model::Model;
use crate::message::{Block, Media, Message, Part, Passage, Reply};
use crate::provider::arguments::{parsed_for_replay, plain_id};
use crate::provider::request::{Request, output_limit, thinking_tokens, write_tool};

const MAX_ID: usize = 128;
const MIN_THINKING_TOKENS: u64 = 1024;

pub fn body(request: &Request) -> Vec<u8> {
    let model = request.model;
    let origin = model.origin();
    json::object(|body| {
        let limit = output_limit(model).unwrap_or_default();
        if model.dialect.is_some() && is_claude_on_vertex(&model.base_url) {
            body.put_text("anthropic_version", "vertex-2023-10-16");
        } else {
            body.put("model", &model.id);
        }
        body.put("stream", &true).put("max_tokens", &limit);
        write_thinking(body, model, limit);
        body.put("system", request.system);
        let marks_blocks = model.dialect.as_ref().is_some_and(|it| it.marks_blocks);
        if !marks_blocks {
            // Here it caches up to the last message, so nothing in the history moves.
            ask_for_caching(body);
        }
        if !request.tools.is_empty() {
            let mut tools = body.list("tools");
            for tool in request.tools {
                write_tool(&mut tools.object(), tool, "input_schema");
            }
        }
        let mut messages = body.list("messages");
        let turns = request.turns();
        let mut turns = turns.chunk_by(|a, b| a.is_reply() == b.is_reply()).peekable();
        while let Some(turn) = turns.next() {
            let mut entry = messages.object();
            let role = if turn[0].is_reply() { "assistant" } else { "user" };
            let mut content = entry.put("role", role).list("content");
            for message in turn {
                write_message(&mut content, message, &origin);
            }
            if marks_blocks
                && turns.peek().is_none()
                && !turn[0].is_reply()
                && let Some(mut block) = content.last_object()
            {
                ask_for_caching(&mut block);
            }
        }
    })
}

fn ask_for_caching(holder: &mut Object) {
    holder.object("cache_control").put_text("type", "ephemeral");
}

fn write_thinking(body: &mut Object, model: &Model, limit: u64) {
    let Some(effort) = model.effort.as_deref() else { return };
    if effort == "none" {
        // Even `disabled` is an error on a model that lacks it.
        if let Some(off) = model.dialect.as_ref().and_then(|it| it.thinking_off.as_ref()) {
            body.object("thinking").put("type", off);
        }
    } else if !model.thinking_budget.unwrap_or(model.has(Habit::ThinkingBudget)) {
        body.object("thinking").put_text("type", "adaptive").put_text("display", "summarized");
        body.object("output_config")
            .put("effort", if effort == "minimal" { "low" } else { effort });
    } else if limit > MIN_THINKING_TOKENS {
        let budget = thinking_tokens(effort).min(limit / 4 * 3).max(MIN_THINKING_TOKENS);
        body.object("thinking").put_text("type", "enabled").put("budget_tokens", &budget);
    }
}

fn write_message(content: &mut List, message: &Message, origin: &str) {
    match message {
        Message::User(user) => {
            for part in &user.parts {
                match part {
                    Part::Text(text) => write_text(content, text),
                    Part::Media(media) => write_media(content, media),
                }
            }
        }
        Message::Reply(reply) => write_reply(content, reply, reply.origin == origin),
        Message::Result(result) => {
            let mut block = content.object();
            let outcome = &result.outcome;
            let id = plain_id(&result.call, MAX_ID);
            block.put_text("type", "tool_result").put_text("tool_use_id", &id);
            block.put_some("is_error", outcome.is_error.then_some(true));
            if outcome.media.is_empty() {
                block.put_text("content", &outcome.text);
            } else {
                let mut inner = block.list("content");
                write_text(&mut inner, &outcome.text);
                for media in &outcome.media {
                    write_media(&mut inner, media);
                }
            }
        }
    }
}

/// Writes a text block, unless it is blank, which this API refuses.
fn write_text(content: &mut List, text: &str) {
    if !text.trim().is_empty() {
        content.object().put_text("type", "text").put("text", text);
    }
}

fn write_media(content: &mut List, media: &Media) {
    let mut block = content.object();
    let mut source =
        block.put("type", if media.is_image() { "image" } else { "document" }).object("source");
    source.put_text("type", "base64").put("media_type", &media.mime);
    source.put_base64("data", "", &media.data);
}

/// Sends reasoning back with its signature or, if it was redacted, as the block that came.
fn write_reasoning(content: &mut List, passage: &Passage) {
    let Some(opaque) = passage.opaque.as_ref().map(Raw::node) else { return };
    if opaque["type"].is_null() {
        let mut block = content.object();
        block.put_text("type", "thinking").put("thinking", &passage.text);
        block.put("signature", &opaque["signature"]);
    } else {
        content.push(&opaque);
    }
}

fn write_reply(content: &mut List, reply: &Reply, own: bool) {
    for block in &reply.blocks {
        match block {
            Block::Text(passage) => write_text(content, &passage.text),
            Block::Reasoning(passage) if own => write_reasoning(content, passage),
            Block::Reasoning(_) => {}
            Block::Call(call) => {
                let mut block = content.object();
                block.put_text("type", "tool_use").put_text("id", &plain_id(&call.id, MAX_ID));
                block
                    .put_text("name", &call.name)
                    .put("input", &parsed_for_replay(&call.arguments));
            }
        }
    }
}
