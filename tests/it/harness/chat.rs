//! Chat Completions, as the strictest providers speak it.

use super::api::*;
use super::{Request, Value, json};

pub(super) const API: Api =
    Api { serves: |path| path.ends_with("/chat/completions"), read, render };

fn render(reply: &Reply) -> Vec<String> {
    let mut deltas = vec![json!({"role": "assistant"})];
    if let Some(seal) = &reply.seal {
        let detail = json!({"type": "reasoning.encrypted", "index": 0, "data": seal});
        deltas.push(json!({"reasoning": THOUGHT, "reasoning_details": [detail]}));
    }
    deltas.extend(reply.words().map(|word| json!({"content": word})));
    for (index, call) in reply.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        let first =
            json!({"index": index, "id": call.id, "type": "function", "function": function});
        deltas.push(json!({"tool_calls": [first]}));
        for half in call.halves() {
            deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]}));
        }
    }
    let mut events: Vec<_> = deltas.into_iter().map(|it| choice(it, None)).collect();
    if reply.finished {
        let reason = if reply.calls.is_empty() { "stop" } else { "tool_calls" };
        events.push(choice(json!({}), Some(if reply.limited { "length" } else { reason })));
        let usage = reply.usage.map(|Usage { input, output, cached }| {
            json!({"prompt_tokens": input, "completion_tokens": output,
                "prompt_tokens_details": {"cached_tokens": cached}})
        });
        events.extend([json!({"choices": [], "usage": usage}).to_string(), "[DONE]".into()]);
    }
    events.iter().map(|data| format!("data: {data}\n\n")).collect()
}

fn choice(delta: Value, reason: Option<&str>) -> String {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}).to_string()
}

fn read(request: &mut Request) -> Result<(), String> {
    let Request { json, system, tools, users, replies, results, .. } = request;
    for tool in items(&json["tools"]) {
        tools.push(declared(&tool["function"], "parameters")?);
    }
    let mut pairing = Pairing::default();
    for message in json["messages"].as_array().ok_or("no messages")? {
        let (role, content) = (message["role"].as_str(), text_of(&message["content"]));
        if role != Some("tool") {
            pairing.settled()?;
        }
        match role {
            Some("system") => *system += &content,
            Some("user") => users.push(content),
            Some("assistant") => {
                let calls = items(&message["tool_calls"]);
                require(!content.is_empty() || !calls.is_empty(), "an empty reply")?;
                // Treadle writes the last two itself, so that the roles alternate.
                let unsaid = ["", "I have the tool results.", "Noted."];
                replies.extend(Some(content).filter(|text| !unsaid.contains(&text.as_str())));
                for call in calls {
                    quoted_call(&call["function"])?;
                    pairing.call(&call["id"], 40)?;
                }
            }
            Some("tool") => {
                pairing.result(&message["tool_call_id"])?;
                require(!message["content"].is_array(), "parts in a tool message")?;
                results.push(content);
            }
            _ => return Err(format!("unknown role {role:?}")),
        }
    }
    pairing.settled()
}
