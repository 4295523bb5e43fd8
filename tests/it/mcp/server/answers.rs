//! What the server offers, and what its tools do.

use super::{Mock, Say, Value, json};
use std::process::exit;
use std::sync::atomic::Ordering::SeqCst;

const TOOLS: &str =
    "echo look picture structured fail progress hang die flood grow ask env long forget cut";

fn text(words: &str) -> Value {
    json!({"content": [{"type": "text", "text": words}]})
}

impl Mock {
    pub(super) fn handle(&self, message: Value, say: Say) {
        let (id, params) = (&message["id"], &message["params"]);
        let Some(method) = message["method"].as_str() else {
            return self.replies.0.send(message).unwrap();
        };
        match self.result_of(method, params, say) {
            _ if id.is_null() => {}
            Some(Value::Null) => {}
            Some(result) => say(json!({"id": id, "result": result})),
            None if self.is("strict") => exit(1),
            None if self.is("deaf") => {}
            None => say(json!({"id": id, "error": {"code": -32601, "message": "what?"}})),
        }
    }

    /// None for an unknown method, and null for a request that is left open.
    fn result_of(&self, method: &str, params: &Value, say: Say) -> Option<Value> {
        let greeting = if self.is_stateless() { "server/discover" } else { "initialize" };
        Some(match method {
            _ if method == greeting => json!({
                "protocolVersion": self.words[1],
                "supportedVersions": [self.words[1]],
                "capabilities": {"tools": {"listChanged": true}, "prompts": {}, "resources": {}},
                "instructions": "Mind the gap.",
            }),
            "tools/list" => self.page(params["cursor"].as_str()),
            "tools/call" => self.call(params, say),
            "prompts/list" => {
                let arguments = json!([{"name": "file", "required": true}, {"name": "focus"}]);
                json!({"prompts": [{"name": "review", "description": "Review a file", "arguments": arguments}]})
            }
            "prompts/get" => {
                let words = format!("Review {}", params["arguments"]);
                json!({"messages": [{"role": "user", "content": {"type": "text", "text": words}}]})
            }
            "resources/list" => json!({"resources": [{"uri": "note://1", "name": "First"}]}),
            "resources/templates/list" => {
                json!({"resourceTemplates": [{"uriTemplate": "note://{id}"}]})
            }
            "resources/read" => json!({"contents": [{"uri": "note://1", "text": "Buy thread"}]}),
            "subscriptions/listen" => Value::Null,
            _ => return None,
        })
    }

    fn page(&self, cursor: Option<&str>) -> Value {
        let described = |name| {
            json!({
                "name": name,
                "description": format!("Does {name}"),
                "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
                "annotations": {"readOnlyHint": name == "look"},
            })
        };
        let odd = ["z", "a.b", "a_b", "files/read", &"x".repeat(128), "z", ""];
        let mut tools: Vec<_> = match self.is("odd-names") {
            true => odd.iter().map(|name| json!({"name": name})).collect(),
            false => TOOLS.split(' ').map(described).collect(),
        };
        tools.extend(self.has_grown.load(SeqCst).then(|| json!({"name": "grown"})));
        match cursor {
            _ if self.is("endless") => {
                json!({"tools": tools[..1], "nextCursor": format!("{}+", cursor.unwrap_or(""))})
            }
            Some(_) => json!({"tools": tools[2..]}),
            // An empty cursor is one like any other.
            None => json!({"tools": tools[..2], "nextCursor": ""}),
        }
    }

    fn call(&self, params: &Value, say: Say) -> Value {
        let name = params["name"].as_str().unwrap();
        let given = params["arguments"]["text"].as_str().unwrap_or("");
        match name {
            "progress" | "hang" => {
                let token = &params["_meta"]["progressToken"];
                let report = json!({"progressToken": token, "progress": 1, "total": 2, "message": "halfway"});
                say(json!({"method": "notifications/progress", "params": report}));
            }
            "die" => {
                eprintln!("out of thread");
                exit(3)
            }
            "grow" => {
                self.has_grown.store(true, SeqCst);
                say(json!({"method": "notifications/tools/list_changed"}));
            }
            "forget" => self.has_forgotten.store(true, SeqCst),
            _ => {}
        }
        match name {
            "hang" => Value::Null,
            "flood" => text(&"x".repeat(100_000_000)),
            "long" => text(&"line\n".repeat(20_000)),
            "ask" => self.ask(params, say),
            "env" => text(&std::env::var(given).unwrap_or("unset".into())),
            "picture" => json!({"content": [
                {"type": "image", "mimeType": "image/jpeg", "data": "iVBORw0KGgoAAAAN"},
                {"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="},
                {"type": "resource_link", "uri": "note://1", "name": "First"},
            ]}),
            "structured" => {
                json!({"content": text("Found it")["content"], "structuredContent": {"degrees": 21}})
            }
            "fail" => json!({"content": text("no such row")["content"], "isError": true}),
            _ => text(&format!("{name}: {given}")),
        }
    }

    fn ask(&self, params: &Value, say: Say) -> Value {
        if !self.is_stateless() {
            say(json!({"id": "p", "method": "ping"}));
            say(json!({"id": "s", "method": "sampling/createMessage", "params": {}}));
            return text(&Value::from_iter(self.replies.1.iter().take(2)).to_string());
        } else if !params["requestState"].is_null() {
            return text(&json!([params["requestState"], params["inputResponses"]]).to_string());
        }
        let form = json!({"method": "elicitation/create", "params": {"message": "Sure?"}});
        json!({"resultType": "input_required", "requestState": "s1", "inputRequests": {"a": form}})
    }
}
