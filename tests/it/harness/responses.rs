//! OpenAI's Responses, with nothing stored.

use super::api::*;
use super::{Request, Value, json};

pub(super) const API: Api = Api { serves: |path| path.ends_with("/responses"), read, render };

const FIELDS: &str = "model instructions input tools stream store reasoning include \
    max_output_tokens prompt_cache_key";

fn render(reply: &Reply) -> Vec<String> {
    let (mut events, mut output) = (vec![json!({"type": "response.created"})], Vec::new());
    let mut stream = |begun: Value, kind: &str, deltas: &[&str], rest: Value| {
        let (index, mut done) = (output.len(), begun.clone());
        let whole = |state: &str, item: &Value| {
            let kind = format!("response.output_item.{state}");
            json!({"type": kind, "output_index": index, "item": item})
        };
        done.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        events.push(whole("added", &begun));
        events.extend(deltas.iter().map(|delta| {
            let kind = format!("response.{kind}.delta");
            json!({"type": kind, "output_index": index, "item_id": begun["id"], "delta": delta})
        }));
        events.push(whole("done", &done));
        output.push(done);
    };
    if let Some(seal) = &reply.seal {
        let begun = json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "partial"});
        let summary = json!([{"type": "summary_text", "text": THOUGHT}]);
        let rest = json!({"summary": summary, "encrypted_content": seal});
        stream(begun, "reasoning_summary_text", &[THOUGHT], rest);
    }
    if !reply.text.is_empty() {
        let begun = json!({"type": "message", "id": "msg_1", "role": "assistant"});
        let rest = json!({"content": [{"type": "output_text", "text": reply.text}]});
        stream(begun, "output_text", &Vec::from_iter(reply.words()), rest);
    }
    for call @ Call { id, name, arguments } in &reply.calls {
        let begun = json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id,
            "name": name, "arguments": ""});
        stream(begun, "function_call_arguments", &call.halves(), json!({"arguments": arguments}));
    }
    if reply.finished {
        let status = if reply.limited { "incomplete" } else { "completed" };
        let usage = reply.usage.map(|Usage { input, output, cached }| {
            json!({"input_tokens": input, "output_tokens": output,
                "input_tokens_details": {"cached_tokens": cached}})
        });
        let why = reply.limited.then(|| json!({"reason": "max_output_tokens"}));
        let response = json!({"status": status, "output": output, "usage": usage,
            "incomplete_details": why, "error": null});
        events.push(json!({"type": format!("response.{status}"), "response": response}));
    }
    named_events(&events)
}

fn read(request: &mut Request) -> Result<(), String> {
    let Request { json, system, tools, users, replies, results, .. } = request;
    only_fields(json, FIELDS)?;
    require(json["store"] == false, "the conversation would be stored")?;
    require(json["max_output_tokens"].as_u64().is_none_or(|limit| limit >= 16), "a tiny limit")?;
    *system = text_of(&json["instructions"]);
    for tool in items(&json["tools"]) {
        tools.push(declared(tool, "parameters")?);
    }
    let (mut pairing, mut dangling) = (Pairing::default(), false);
    for item in json["input"].as_array().ok_or("no input")? {
        let parts_are = |kind: &str| {
            let fits = |part: &Value| part["type"].as_str().is_some_and(|it| it.starts_with(kind));
            require(items(&item["content"]).iter().all(fits), "a part of the wrong type")
        };
        match (item["type"].as_str(), item["role"].as_str()) {
            (Some("message"), Some("user")) if !dangling => {
                pairing.settled().and(parts_are("input_"))?;
                users.push(text_of(&item["content"]));
            }
            (Some("message"), Some("assistant")) => {
                require(item["content"].is_string(), "parts of output need an item's id")?;
                replies.push(text_of(&item["content"]));
            }
            (Some("reasoning"), _) => {
                let is_whole = item["encrypted_content"].is_string() || item["content"].is_array();
                require(is_whole && item["summary"].is_array(), "reasoning that was not stored")?;
            }
            (Some("function_call"), _) => {
                quoted_call(item)?;
                pairing.call(&item["call_id"], 64)?;
            }
            (Some("function_call_output"), _) if !dangling => {
                pairing.result(&item["call_id"])?;
                results.push(text_of(&item["output"]));
            }
            _ => return Err(format!("an item that cannot come here: {item}")),
        }
        dangling = item["type"] == "reasoning";
    }
    pairing.settled().and(require(!dangling, "reasoning with nothing after it"))
}
