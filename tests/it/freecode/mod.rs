//! `treadle ipc` and `treadle web`. Every result is checked against its method's schema.

mod clients;
mod methods;
mod sessions;
mod turns;
#[cfg(feature = "web")]
pub mod web;

use crate::harness::*;
use std::process::Command;
use std::sync::LazyLock;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../src/wire/freecode/schema.json")).unwrap()
});

const PNG: &str = "iVBORw0KGgoAAAANSUhEUg==";

fn validator(schema: &Value) -> jsonschema::Validator {
    jsonschema::draft202012::new(&json!({"allOf": [schema], "$defs": SCHEMA["$defs"]})).unwrap()
}

fn request(id: u64, method: &str, params: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

#[track_caller]
fn result_of(method: &str, params: &Value, response: &Value) -> Value {
    let Some(result) = response.get("result") else { panic!("{method}: {response}") };
    for (part, value) in [("params", params), ("result", result)] {
        let schema = &SCHEMA["x-methods"][method][part];
        assert!(validator(schema).is_valid(value), "{method}: not in the schema: {value}");
    }
    result.clone()
}

/// As FreeCode's clients are: it matches responses by id, and takes any other line as an event.
struct Client {
    live: Live,
    asked: Vec<(String, Value)>,
    /// The lines that have come and have not been taken.
    lines: Vec<Value>,
}

impl Client {
    fn of(command: &mut Command) -> Self {
        Self { live: command.start(), asked: Vec::new(), lines: Vec::new() }
    }

    fn start(place: &Place, server: &Server) -> Self {
        Self::of(place.treadle(&["ipc"]).model(server))
    }

    fn ask(&mut self, method: &str, params: Value) -> u64 {
        let id = self.asked.len() as u64;
        self.live.send(request(id, method, &params));
        self.asked.push((method.into(), params));
        id
    }

    /// The first line that fits, whenever it came.
    #[track_caller]
    fn take(&mut self, pattern: Value) -> Value {
        if !self.lines.iter().any(|line| fits(line, &pattern)) {
            self.lines.extend(self.live.until(pattern.clone()));
        }
        let at = self.lines.iter().position(|line| fits(line, &pattern)).unwrap();
        self.lines.remove(at)
    }

    #[track_caller]
    fn event(&mut self, kind: &str) -> Value {
        self.take(json!({"type": kind}))
    }

    #[track_caller]
    fn result(&mut self, id: u64) -> Value {
        let response = self.take(json!({"jsonrpc": "2.0", "id": id}));
        let (method, params) = &self.asked[id as usize];
        result_of(method, params, &response)
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        self.result(id)
    }

    #[track_caller]
    fn fails(&mut self, method: &str, params: Value, code: i64, words: &str) {
        let id = self.ask(method, params);
        let response = self.take(json!({"jsonrpc": "2.0", "id": id}));
        assert_eq!(response["error"]["code"], code, "{response}");
        assert_has(string(&response["error"]["message"]), words);
    }

    #[track_caller]
    fn session(&mut self, mode: &str) -> Value {
        self.call("session.start", json!({"agentMode": mode}))["sessionId"].clone()
    }

    fn say(&mut self, session: &Value, message: &str) -> u64 {
        self.ask("session.send", json!({"sessionId": session, "message": message}))
    }

    #[track_caller]
    fn turn(&mut self, session: &Value, message: &str) -> Value {
        let id = self.say(session, message);
        self.result(id)
    }

    /// Answers the next prompt, and returns it.
    #[track_caller]
    fn decide(&mut self, decision: &str) -> Value {
        let asked = self.event("permission_asked");
        self.call(
            "permission.answer",
            json!({"requestId": asked["requestId"], "decision": decision}),
        );
        asked
    }

    fn events(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.lines)
    }
}

#[test]
fn the_schema_names_every_method_and_a_test_calls_each() {
    let printed = Place::new().treadle(&["ipc", "--schema"]).output().unwrap().stdout;
    assert_eq!(serde_json::from_slice::<Value>(&printed).unwrap(), *SCHEMA);
    let methods = SCHEMA["x-methods"].as_object().unwrap();
    let added =
        ["session.read", "session.setMode", "session.rename", "plan.answer", "events.configure"];
    assert_eq!(methods.keys().filter(|name| !added.contains(&name.as_str())).count(), 49);
    let tests = [
        include_str!("mod.rs"),
        include_str!("clients.rs"),
        include_str!("methods.rs"),
        include_str!("sessions.rs"),
        include_str!("turns.rs"),
        include_str!("web.rs"),
    ];
    let tests: String = tests.concat().split_whitespace().collect();
    for name in methods.keys() {
        let is_called =
            ["call", "ask"].iter().any(|how| tests.contains(&format!(".{how}(\"{name}\"")));
        assert!(is_called, "no test calls {name}");
    }
}

#[test]
fn bad_lines_and_bad_params_cost_only_themselves() {
    let place = Place::new();
    let mut client = Client::start(&place, &Server::play([]));
    client.live.send_bytes("\n{oops\n\u{FEFF}{\"id\":\"a\",\"method\":\"graph.explore\"}\r\n");
    assert_eq!(
        client.live.next(),
        json!({"jsonrpc": "2.0", "id": "a", "result": {"error": "not-installed"}})
    );
    client.live.send_bytes(b"\xFF\n7\n");
    assert_fits(&client.live.next(), json!({"id": null, "error": {"code": -32700}}));
    assert_fits(&client.live.next(), json!({"id": null, "error": {"code": -32600}}));
    client.fails("nope", json!({}), -32601, "Method not found: nope");
    client.fails(
        "session.send",
        json!({"sessionId": "x"}),
        -32602,
        "params.message must be a string",
    );
    client.fails("session.start", json!({"agentMode": "wild"}), -32602, "one of build, plan");
    client.fails("memory.save", json!({"entry": {"name": "n"}}), -32602, "params.entry.type");
    client.fails(
        "session.send",
        json!({"sessionId": "x", "message": "hi"}),
        -32603,
        "Session not found: x",
    );
    for method in SCHEMA["x-methods"].as_object().unwrap().keys() {
        client.fails(method, json!([1]), -32602, "params must be an object");
    }
    client.live.send_bytes(r#"{"id":"last","method":"history.list"}"#);
    let end = client.live.close().exited(0);
    assert_fits(&end.last(), json!({"id": "last", "result": []}));
    assert_has(&end.stderr, "dropped a line that is not JSON");
}

#[test]
fn a_batch_is_answered_as_one_and_a_notification_not_at_all() {
    let place = Place::new();
    let mut client = Client::start(&place, &Server::play([]));
    let append = |text| json!({"method": "history.append", "params": {"text": text}});
    client.live.send(json!([append("one")]));
    client.live.send(append("two"));
    client.live.send(json!([
        request(1, "history.list", &json!({})),
        append("three"),
        request(2, "nope", &json!({})),
        5
    ]));
    let responses = client.live.next();
    let has = |pattern| responses.as_array().unwrap().iter().any(|it| fits(it, &pattern));
    assert_eq!(responses.as_array().unwrap().len(), 3);
    assert!(
        has(json!({"id": 2, "error": {"code": -32601}}))
            && has(json!({"id": null, "error": {"code": -32600}}))
    );
    assert!(
        responses.as_array().unwrap().iter().any(|it| it["id"] == 1 && it["result"][1] == "two")
    );
    client.live.send(json!([]));
    assert_fits(&client.live.next(), json!({"error": {"code": -32600}}));
}

#[test]
fn events_become_notifications_on_request() {
    let (place, server) = (Place::new(), Server::with(|_| text("hi")));
    let mut client = Client::of(place.treadle(&["ipc", "--notifications"]).model(&server));
    let session = client.session("build");
    client.turn(&session, "go");
    let events = client.events();
    assert!(events.iter().all(|it| it["jsonrpc"] == "2.0" && it["method"] == it["params"]["type"]));
    assert_fits(
        events.last().unwrap(),
        json!({"method": "done", "params": {"sessionId": session}}),
    );
    client.live.send_bytes("{oops\n");
    assert_fits(&client.live.next(), json!({"error": {"code": -32700}}));
    client.call("events.configure", json!({"notifications": false}));
    client.turn(&session, "again");
    assert_eq!(types(&client.events()).last(), Some(&"done"));
}
