//! Builds each request from the one before it. A conversation mostly grows at its end, so only
//! that is encoded and hashed. The bytes are those of [`request_body`].

use super::request_body::{of_messages, request_body};
use crate::base::{hex, sha256};
use crate::journal::views::history::History;
use crate::journal::views::payloads::{DroppedContent, Purpose};
use crate::message::Message;
use crate::provider::Request;
use sha2::{Digest, Sha256};
use std::ops::Range;
use std::sync::Arc;

/// On every API, a body ends with its list of messages.
const END: &[u8] = b"]}";

pub struct Body {
    pub bytes: Arc<Vec<u8>>,
    pub sha256: String,
}

#[derive(Default)]
pub struct Encoder {
    body: Arc<Vec<u8>>,
    revision: u64,
    /// No later message changes how this many are encoded. They end after `length` bytes.
    settled: usize,
    length: usize,
    hash: Sha256,
}

impl Encoder {
    pub fn next(&mut self, history: &History, purpose: Option<&Purpose>) -> Option<Body> {
        let messages = &history.messages;
        let dialect = history.setup.as_ref()?.model.dialect.as_ref();
        // A paused reply can change the start of a body, and a marker for the cache moves. Images
        // are too large to keep twice.
        if purpose.is_some()
            || messages.last().is_none_or(Message::is_reply)
            || dialect.is_some_and(|it| it.marks_blocks)
            || history.holds(DroppedContent::Media)
        {
            *self = Self::default();
            let bytes = request_body(history, purpose)?;
            return Some(Body { sha256: sha256(&bytes), bytes: bytes.into() });
        }
        if self.revision != history.revision {
            *self = Self { revision: history.revision, ..Self::default() };
        }
        // No encoder carries anything over to a reply that follows another kind of message.
        let starts_afresh = |at: &usize| {
            messages[*at].reply().is_some_and(|it| !it.is_blank()) && !messages[at - 1].is_reply()
        };
        let body = Arc::make_mut(&mut self.body);
        body.truncate(self.length);
        if let Some(at) = (self.settled + 1..messages.len()).rfind(starts_afresh) {
            append(body, history, self.settled..at)?;
            self.hash.update(&body[self.length..]);
            self.settled = at;
            self.length = body.len();
        }
        append(body, history, self.settled..messages.len())?;
        body.extend(END);
        let sha256 = hex(&self.hash.clone().chain_update(&body[self.length..]).finalize());
        Some(Body { bytes: self.body.clone(), sha256 })
    }
}

/// Adds messages to a body, and leaves its list open.
fn append(body: &mut Vec<u8>, history: &History, range: Range<usize>) -> Option<()> {
    let messages = &history.messages[range];
    if body.is_empty() {
        *body = of_messages(history, messages)?;
    } else {
        let model = &history.setup.as_ref()?.model;
        let encode = |messages| Request { model, system: "", tools: &[], messages }.body();
        let opening = encode(&[]).len() - END.len();
        let encoded = encode(messages);
        if encoded[opening] != b',' {
            body.push(b',');
        }
        body.extend(&encoded[opening..]);
    }
    body.truncate(body.len() - END.len());
    Some(())
}

#[test]
fn a_body_built_in_steps_is_the_one_built_whole() {
    use crate::base::testing::*;
    use crate::config::Settings;
    use crate::journal::record::{Record, RequestSettings};
    use serde_json::json;

    let call = json!({"call": {"id": "c/1", "name": "ls", "arguments": "{}", "opaque": {"id": 1}}});
    let reply = |blocks, paused| {
        let origin = "ORIGIN";
        json!({"reply": {"blocks": blocks, "stop_reason": "", "usage": {}, "origin": origin,
            "paused": paused, "opaque": "token"}})
    };
    let image = json!({"mime": "image/png", "sha256": ""});
    let result = |media| json!({"result": {"call": "c/1", "tool": "ls", "outcome": {"text": "r", "media": media}}});
    let records = [
        json!({"user": {"parts": [{"text": "u"}]}}),
        json!({"user": {"parts": [{"media": image}]}}),
        reply(json!([call]), false),
        reply(json!([{"reasoning": {"text": "t", "opaque": {"signature": "s"}}}, call]), false),
        reply(json!([{"text": {"text": "a"}}]), true),
        reply(json!([{"text": {"text": " "}}]), false),
        result(json!([])),
        result(json!([image])),
        json!({"compaction": {"keep": 2, "summary": "s"}}),
        json!({"forget": {"what": "media"}}),
        json!({"examples": {"exchanges": [
            {"request": "q", "call": call["call"], "result": "r", "answer": "a"}]}}),
        json!({"clear": {}}),
    ];
    let models = ["mistral/m", "ollama/m", "openai/gpt-5", "anthropic/m", "gemini/gemini-2"];
    let choices = vec(prop_oneof![6 => 0..8usize, 1 => 8..12usize], 1..30);
    check(600, (select(models.to_vec()), choices), |(model, choices)| {
        let settings = Settings::load("/".as_ref(), &[("bare", "true"), ("model", model)]).unwrap();
        let (model, _) = settings.model_with_or_without_key().unwrap();
        let origin = model.origin();
        let setup = json!({"version": "", "project": "", "model": model, "mode": "plan",
            "sandbox": "off", "rules": [], "hooks": [], "prompt": [], "tools": []});
        let setup: RequestSettings = serde_json::from_str(&setup.to_string()).unwrap();
        let mut history = History::default();
        history.apply(Record::Settings(setup.into()));
        let mut encoder = Encoder::default();
        for choice in choices {
            let record = records[choice].to_string().replace("ORIGIN", &origin);
            history.apply(serde_json::from_str(&record).unwrap());
            let body = encoder.next(&history, None).unwrap();
            let whole = request_body(&history, None).unwrap();
            assert_eq!(str::from_utf8(&body.bytes), str::from_utf8(&whole));
            assert_eq!(body.sha256, sha256(&whole));
        }
    });
}
