//! Encodes a conversation as a Responses request.

use crate::base::json::{self, List, Object};
use crate::config::families::Habit;
use crate::config::model::Model;
use crate::message::{Block, Media, Message, Part, Reply};
use crate::provider::arguments::{for_replay, plain_id};
use crate::provider::request::{Request, own_opaque, write_data_url, write_tool};

const MAX_ID: usize = 64;
const MIN_OUTPUT_TOKENS: u64 = 16;

pub fn body(request: &Request) -> Vec<u8> {
    let model = request.model;
    json::object(|body| {
        body.put("model", &model.id).put("stream", &true).put("store", &false);
        body.put("instructions", request.system);
        let limit = model.max_output_tokens.map(|limit| limit.max(MIN_OUTPUT_TOKENS));
        body.put_some("max_output_tokens", limit);
        body.put_some("prompt_cache_key", request.cache_key());
        if !model.has(Habit::CannotReason) {
            body.put("include", &["reasoning.encrypted_content"]);
        }
        if let Some(effort) = &model.effort {
            body.object("reasoning").put("effort", effort).put_text("summary", "auto");
        }
        if !request.tools.is_empty() {
            let mut tools = body.list("tools");
            for tool in request.tools {
                let mut entry = tools.object();
                write_tool(entry.put_text("type", "function"), tool, "parameters");
                // `strict` defaults to true, and the model then fills in every optional argument.
                entry.put("strict", &false);
            }
        }
        let mut input = body.list("input");
        for message in request.messages {
            match message {
                Message::User(user) => {
                    let mut item = input.object();
                    let mut content =
                        item.put_text("type", "message").put_text("role", "user").list("content");
                    for part in &user.parts {
                        match part {
                            Part::Text(text) => write_text(&mut content, text),
                            Part::Media(media) => write_media(&mut content.object(), media),
                        }
                    }
                }
                Message::Reply(reply) => write_reply(&mut input, reply, model),
                Message::Result(result) => {
                    let mut item = input.object();
                    item.put_text("type", "function_call_output")
                        .put_text("call_id", &plain_id(&result.call, MAX_ID));
                    if result.outcome.media.is_empty() {
                        item.put_text("output", &result.outcome.text);
                    } else {
                        let mut output = item.list("output");
                        write_text(&mut output, &result.outcome.text);
                        for media in &result.outcome.media {
                            write_media(&mut output.object(), media);
                        }
                    }
                }
            }
        }
    })
}

fn write_text(content: &mut List, text: &str) {
    content.object().put_text("type", "input_text").put("text", text);
}

fn write_media(part: &mut Object, media: &Media) {
    if media.is_image() {
        part.put_text("type", "input_image").put_text("detail", "auto");
        write_data_url(part, "image_url", media);
    } else {
        part.put_text("type", "input_file").put_text("filename", "document.pdf");
        write_data_url(part, "file_data", media);
    }
}

/// Writes a reply's items without their ids. With nothing stored, an id only ties an item to
/// reasoning that may have been dropped.
fn write_reply(input: &mut List, reply: &Reply, model: &Model) {
    let own = reply.origin == model.origin();
    let says_something = |block: &Block| match block {
        Block::Text(passage) => !passage.text.trim().is_empty(),
        Block::Call(_) => true,
        Block::Reasoning(_) => false,
    };
    // Reasoning is refused unless something follows from it.
    let end = reply.blocks.iter().rposition(says_something).map_or(0, |last| last + 1);
    for block in &reply.blocks[..end] {
        match block {
            Block::Reasoning(passage) => {
                if own && let Some(item) = &passage.opaque {
                    input.push(item);
                }
            }
            Block::Text(passage) if says_something(block) => {
                let opaque = own_opaque(&passage.opaque, own);
                let mut item = input.object();
                item.put_text("type", "message")
                    .put_text("role", "assistant")
                    .put_some("phase", opaque["phase"].as_str());
                if model.dialect.is_some() {
                    // By the API's types, only an item with an id may have parts of output.
                    item.put("content", &passage.text);
                } else {
                    let mut content = item.list("content");
                    content.object().put_text("type", "output_text").put("text", &passage.text);
                }
            }
            Block::Text(_) => {}
            Block::Call(call) => {
                let mut item = input.object();
                item.put_text("type", "function_call")
                    .put_text("call_id", &plain_id(&call.id, MAX_ID));
                item.put_text("name", &call.name).put("arguments", for_replay(&call.arguments));
            }
        }
    }
}
