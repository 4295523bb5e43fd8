//! `treadle app-server`. Every result is checked against its method's schema, and all that a
//! host has heard against the protocol's rules of order.

mod codex;
mod commands;
#[cfg(feature = "web")]
mod listen;
mod requests;
mod threads;
mod turns;

use crate::harness::*;
use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../src/wire/mendcode/schema.json")).unwrap()
});

const NOBODY: &str = "00000000-0000-4000-8000-000000000000";
const KEY: &str = "sk-test-0123456789abcdef";
const COMMAND: &str = "item/commandExecution/requestApproval";
const CHANGE: &str = "item/fileChange/requestApproval";

/// It matches responses by id, and keeps every other line until that is taken.
pub struct Host {
    live: Live,
    asked: Vec<(String, Value)>,
    lines: Vec<Value>,
}

fn of(thread: &Value) -> Value {
    json!({"threadId": thread})
}

fn with(mut params: Value, more: Value) -> Value {
    params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    params
}

fn saying(thread: &Value, words: &str) -> Value {
    json!({"threadId": thread, "input": [{"type": "text", "text": words}]})
}

fn write(path: &str) -> Step {
    call("write", json!({"path": path, "content": "new\n"}))
}

/// The params of the notifications with this name.
fn named<'a>(lines: &'a [Value], method: &str) -> Vec<&'a Value> {
    lines.iter().filter(|line| line["method"] == method).map(|line| &line["params"]).collect()
}

fn completed(lines: &[Value]) -> Vec<Value> {
    named(lines, "item/completed").iter().map(|it| it["item"].clone()).collect()
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap_or("")).collect()
}

/// Items start once, have deltas only while open, and complete before their turn.
fn assert_well_formed(lines: &[Value]) {
    let (mut open, mut seen) = (BTreeSet::new(), BTreeSet::new());
    for line in lines {
        let (method, params) = (line["method"].as_str().unwrap_or(""), &line["params"]);
        let id = params["item"]["id"].as_str().or(params["itemId"].as_str()).unwrap_or("");
        let key = (params["threadId"].as_str().unwrap_or(""), id);
        let is_right = match method {
            "item/started" => seen.insert(id) && open.insert(key),
            "item/completed" => open.remove(&key),
            "turn/completed" => open.iter().all(|(thread, _)| *thread != key.0),
            _ => !method.to_lowercase().ends_with("delta") || open.contains(&key),
        };
        assert!(is_right, "out of order: {line}");
    }
}

impl Host {
    fn raw(command: &mut Command) -> Self {
        Self { live: command.start(), asked: Vec::new(), lines: Vec::new() }
    }

    fn of(command: &mut Command) -> Self {
        let mut host = Self::raw(command);
        host.call("initialize", json!({"clientInfo": {"name": "test"}}));
        host.live.send(json!({"method": "initialized"}));
        host
    }

    pub fn start(place: &Place, server: &Server) -> Self {
        Self::of(place.treadle(&["app-server"]).model(server))
    }

    fn ask(&mut self, method: &str, params: Value) -> usize {
        self.live.send(json!({"id": self.asked.len(), "method": method, "params": params}));
        self.asked.push((method.into(), params));
        self.asked.len() - 1
    }

    /// The place of the first line that fits, whenever it came.
    #[track_caller]
    fn find(&mut self, pattern: Value) -> usize {
        if !self.lines.iter().any(|line| fits(line, &pattern)) {
            self.lines.extend(self.live.until(pattern.clone()));
        }
        self.lines.iter().position(|line| fits(line, &pattern)).unwrap()
    }

    #[track_caller]
    pub fn take(&mut self, pattern: Value) -> Value {
        let at = self.find(pattern);
        self.lines.remove(at)
    }

    #[track_caller]
    fn hear(&mut self, method: &str) -> Value {
        self.take(json!({"method": method}))["params"].clone()
    }

    #[track_caller]
    fn result(&mut self, id: usize) -> Value {
        let (response, (method, params)) = (self.take(json!({"id": id})), &self.asked[id]);
        let Some(result) = response.get("result") else { panic!("{method}: {response}") };
        for (part, value) in [("params", params), ("result", result)] {
            let root =
                json!({"allOf": [SCHEMA["methods"][method][part]], "$defs": SCHEMA["$defs"]});
            assert!(jsonschema::draft202012::is_valid(&root, value), "{method}: {value}");
        }
        result.clone()
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        self.result(id)
    }

    /// Returns the error's `data.code`.
    #[track_caller]
    fn fails(&mut self, method: &str, params: Value, code: i64, words: &str) -> Value {
        let id = self.ask(method, params);
        let response = self.take(json!({"id": id}));
        assert_eq!(response["error"]["code"], code, "{response}");
        assert_has(string(&response["error"]["message"]), words);
        response["error"]["data"]["code"].clone()
    }

    #[track_caller]
    fn thread(&mut self, policy: &str) -> Value {
        let id =
            self.call("thread/start", json!({"approvalPolicy": policy}))["thread"]["id"].take();
        self.take(json!({"method": "thread/started", "params": of(&id)}));
        self.take(json!({"method": "thread/approvalPolicy/changed", "params": of(&id)}));
        id
    }

    #[track_caller]
    pub fn say(&mut self, thread: &Value, words: &str) -> Value {
        self.call("turn/start", saying(thread, words))
    }

    /// All lines up to the end of a turn.
    #[track_caller]
    fn finish(&mut self) -> Vec<Value> {
        let end = self.find(json!({"method": "turn/completed"}));
        self.lines.drain(..=end).collect()
    }

    /// How the next turn to end did.
    #[track_caller]
    fn ending(&mut self) -> Value {
        self.finish().pop().unwrap()["params"]["turn"].take()
    }

    #[track_caller]
    fn turn(&mut self, thread: &Value, words: &str) -> Vec<Value> {
        self.say(thread, words);
        self.finish()
    }

    /// Answers the next request with this name, and returns its params.
    #[track_caller]
    pub fn answer(&mut self, method: &str, result: Value) -> Value {
        let mut request = self.take(json!({"method": method}));
        self.reply(&request, result);
        request["params"].take()
    }

    pub fn reply(&mut self, request: &Value, result: Value) {
        self.live.send(json!({"id": request["id"], "result": result}));
    }

    #[track_caller]
    fn decide(&mut self, method: &str, decision: &str) -> Value {
        self.answer(method, json!({"decision": decision}))
    }

    #[track_caller]
    fn state(&mut self, thread: &Value) -> Value {
        self.call("thread/read", of(thread))["thread"].take()
    }

    #[track_caller]
    fn turns(&mut self, thread: &Value) -> Value {
        self.call("thread/read", with(of(thread), json!({"includeTurns": true})))["turns"].take()
    }

    #[track_caller]
    pub fn close(self) -> Finished {
        let end = self.live.close().exited(0);
        assert_well_formed(&end.lines());
        end
    }
}

#[test]
fn the_handshake_comes_first_and_once() {
    let place = Place::new();
    let mut host = Host::raw(&mut place.treadle(&["app-server"]));
    host.fails("nope", json!({}), -32002, "send initialize first");
    let hello = |name| json!({"clientInfo": {"name": name, "version": "1"}, "capabilities": {}});
    host.fails("initialize", hello(" "), -32602, "clientInfo.name must be a non-empty string");
    host.fails("thread/list", json!({}), -32002, "send initialize first");
    let result = host.call("initialize", hello("me"));
    let (protocol, server) = ("mendcode-app-server@1", json!({"name": "MendCode"}));
    assert_fits(&result, json!({"protocol": protocol, "serverInfo": server, "cwd": place.project}));
    host.fails("initialize", hello("me"), -32003, "already initialized");

    let listed: BTreeSet<_> = result["methods"].as_array().unwrap().iter().map(string).collect();
    assert_eq!(listed.len(), 12);
    assert!(
        listed.iter().eq(SCHEMA["methods"].as_object().unwrap().keys().collect::<BTreeSet<_>>())
    );
    let tests = [include_str!("mod.rs"), include_str!("threads.rs"), include_str!("turns.rs")];
    let tests: String = tests.concat().split_whitespace().collect();
    listed.iter().for_each(|name| assert_has(&tests, &format!(".call(\"{name}\"")));
    host.close();
    assert!(!place.state.exists());
}

#[test]
fn a_bad_line_costs_only_itself_and_no_error_holds_a_secret() {
    let place = Place::new();
    let mut host = Host::of(place.treadle(&["app-server"]).env("OPENAI_API_KEY", KEY));
    let bad: [(&[u8], _, _); 5] = [
        (b"{oops", -32700, "parse error"),
        (b"\xFF", -32700, "parse error"),
        (b"[]", -32600, "invalid request"),
        (b"7", -32600, "invalid request"),
        (br#"{"method":5}"#, -32600, "invalid request"),
    ];
    for (line, code, message) in bad {
        host.live.send_bytes([line, b"\n"].concat());
        let error = json!({"code": code, "message": message});
        assert_eq!(host.live.next(), json!({"jsonrpc": "2.0", "id": null, "error": error}));
    }
    host.live
        .send_bytes("\n \r\n{\"method\":\"thread/start\"}\n{\"id\":\"mend-1\",\"result\":{}}\n");
    host.live.send_bytes("\u{FEFF}{\"id\":\"a\",\"method\":\"thread/list\",\"params\":[1]}\r\n");
    assert_eq!(host.live.next(), json!({"jsonrpc": "2.0", "id": "a", "result": {"data": []}}));

    host.fails(&format!("x/{KEY}"), json!({}), -32601, "method not found: x/[secret:");
    host.fails("thread/start", json!({"cwd": KEY}), -32602, "[secret:");
    host.fails("thread/read", json!({}), -32602, "threadId must be a non-empty string");
    for policy in ["untrusted", "on-request", "never"] {
        host.fails("thread/start", json!({"approvalPolicy": policy}), -32602, "one of ask, edits");
    }
    let on_threads = SCHEMA["methods"].as_object().unwrap().keys();
    for method in on_threads
        .filter(|it| !["initialize", "thread/start", "thread/list"].contains(&it.as_str()))
    {
        for id in [NOBODY, "../config", KEY] {
            let params = with(saying(&json!(id), "hi"), json!({"name": "n"}));
            assert_eq!(host.fails(method, params, -32004, "unknown thread"), "unknown_session");
        }
    }
    assert_lacks(&host.close().stdout, KEY);
    assert!(place.sessions().is_empty());
}

#[test]
fn requests_sent_before_the_input_ends_are_all_answered() {
    let (place, server) = (Place::new(), Server::play([]));
    let mut host = Host::start(&place, &server);
    let id = host.thread("ask");
    host.close();
    let mut host = Host::start(&place, &server);
    host.ask("thread/name/set", with(of(&id), json!({"name": "kept"})));
    host.ask("thread/archive", of(&id));
    host.ask("thread/resume", of(&id));
    host.ask("thread/resume", with(of(&id), json!({"approvalPolicy": "edits"})));
    let lines = host.close().lines();
    assert_eq!(lines.iter().filter(|line| line["result"].is_object()).count(), 5, "{lines:?}");
    let last = named(&lines, "thread/started").pop().unwrap();
    assert_fits(
        &last["thread"],
        json!({"title": "kept", "archived": true, "approvalPolicy": "edits"}),
    );
}
