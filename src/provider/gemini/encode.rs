//! Encodes a conversation as a Gemini request.

use crate::base::json::{self, List, Object, Raw};
use crate::config::families::Habit;
use crate::config::model::Model;
use crate::message::{Block, CallResult, Media, Message, Part, Reply};
use crate::provider::arguments::parsed_for_replay;
use crate::provider::request::{Request, UNSIGNED, own_opaque, thinking_tokens, write_tool};

pub fn body(request: &Request) -> Vec<u8> {
    let model = request.model;
    let mut turns = request.turns();
    // A paused reply goes on from the same request with its token, not from its text.
    let last_reply = request.messages.last().and_then(Message::reply);
    let paused = last_reply.filter(|reply| reply.paused && reply.origin == model.origin());
    if paused.is_some() {
        while turns.last().and_then(|last| last.reply()).is_some_and(|reply| reply.paused) {
            turns.pop();
        }
    }
    json::object(|body| {
        body.object("systemInstruction").list("parts").object().put("text", request.system);
        body.put_some("continuationToken", paused.and_then(|reply| reply.opaque.as_ref()));
        if model.max_output_tokens.is_some() || model.effort.is_some() {
            write_config(&mut body.object("generationConfig"), model);
        }
        if !request.tools.is_empty() {
            let mut tools = body.list("tools");
            let mut group = tools.object();
            let mut declarations = group.list("functionDeclarations");
            for tool in request.tools {
                write_tool(&mut declarations.object(), tool, "parametersJsonSchema");
            }
        }
        let mut contents = body.list("contents");
        let mut writer =
            Writer { origin: model.origin(), is_old: model.has(Habit::OldGemini), answered: None };
        // The answers to one reply's calls must be a turn of their own.
        for turn in turns.chunk_by(|a, b| std::mem::discriminant(*a) == std::mem::discriminant(*b))
        {
            let mut entry = contents.object();
            entry.put("role", if turn[0].is_reply() { "model" } else { "user" });
            writer.turn(&mut entry.list("parts"), turn);
        }
    })
}

fn write_config(config: &mut Object, model: &Model) {
    config.put_some("maxOutputTokens", model.max_output_tokens);
    let Some(effort) = model.effort.as_deref() else { return };
    let mut thinking = config.object("thinkingConfig");
    thinking.put("includeThoughts", &(effort != "none"));
    match effort {
        _ if model.thinking_budget.unwrap_or(model.has(Habit::OldGemini)) => {
            thinking.put("thinkingBudget", &thinking_tokens(effort))
        }
        "none" => thinking.put_text("thinkingLevel", "minimal"),
        "xhigh" | "max" => thinking.put_text("thinkingLevel", "high"),
        level => thinking.put("thinkingLevel", level),
    };
}

struct Writer<'a> {
    origin: String,
    is_old: bool,
    /// The model's own last reply supplies the ids that it gave its calls.
    answered: Option<&'a Reply>,
}

impl<'a> Writer<'a> {
    fn turn(&mut self, parts: &mut List, messages: &[&'a Message]) {
        let mut beside = Vec::new();
        for message in messages {
            match message {
                Message::User(user) => {
                    for part in &user.parts {
                        match part {
                            Part::Text(text) => {
                                parts.object().put("text", text);
                            }
                            Part::Media(media) => write_media(parts, media),
                        }
                    }
                }
                Message::Reply(reply) => self.reply(parts, reply),
                Message::Result(result) => {
                    self.result(parts, result);
                    if self.is_old {
                        beside.extend(&result.outcome.media);
                    }
                }
            }
        }
        for media in beside {
            write_media(parts, media);
        }
    }

    fn reply(&mut self, parts: &mut List, reply: &'a Reply) {
        let own = reply.origin == self.origin;
        self.answered = own.then_some(reply);
        for block in &reply.blocks {
            match block {
                Block::Text(passage) | Block::Reasoning(passage) => {
                    let opaque = own_opaque(&passage.opaque, own);
                    let is_thought = matches!(block, Block::Reasoning(_));
                    let signature = opaque["thoughtSignature"].as_str();
                    if signature.is_some() || !(is_thought || passage.text.is_empty()) {
                        let mut part = parts.object();
                        part.put("text", &passage.text)
                            .put_some("thought", is_thought.then_some(true))
                            .put_some("thoughtSignature", signature);
                    }
                }
                Block::Call(call) => {
                    let opaque = own_opaque(&call.opaque, own);
                    let mut part = parts.object();
                    part.object("functionCall")
                        .put_text("name", &call.name)
                        .put("args", &parsed_for_replay(&call.arguments))
                        .put_some("id", opaque["id"].as_str());
                    if own {
                        part.put_some("thoughtSignature", opaque["thoughtSignature"].as_str());
                    } else if !self.is_old {
                        part.put("thoughtSignature", UNSIGNED);
                    }
                }
            }
        }
    }

    fn result(&self, parts: &mut List, result: &CallResult) {
        let call =
            self.answered.and_then(|reply| reply.calls().find(|call| call.id == result.call));
        let opaque = call.and_then(|call| call.opaque.as_ref()).map(Raw::node).unwrap_or_default();
        let outcome = &result.outcome;
        let mut part = parts.object();
        let mut response = part.object("functionResponse");
        response.put("name", &result.tool).put_some("id", opaque["id"].as_str());
        let key = if outcome.is_error { "error" } else { "output" };
        response.object("response").put(key, &outcome.text);
        if !outcome.media.is_empty() && !self.is_old {
            let mut inner = response.list("parts");
            for media in &outcome.media {
                write_media(&mut inner, media);
            }
        }
    }
}

fn write_media(parts: &mut List, media: &Media) {
    let mut part = parts.object();
    part.object("inlineData").put("mimeType", &media.mime).put_base64("data", "", &media.data);
}
