//! `treadle mcp serve`, on stdio and on HTTP.

use super::*;
use std::io::{Read, Write};
use std::net::TcpStream;

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn stateless(id: u32, method: &str, mut params: Value) -> Value {
    params["_meta"] =
        json!({VERSION_KEY: STATELESS, "io.modelcontextprotocol/clientCapabilities": {}});
    request(id, method, params)
}

fn use_tool(id: u32, name: &str, arguments: Value) -> Value {
    stateless(id, "tools/call", json!({"name": name, "arguments": arguments}))
}

fn cancel(id: u32) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

fn start(place: &Place, flags: &[&str]) -> Live {
    place.treadle(&["mcp", "serve"]).args(flags).start()
}

fn ask(host: &mut Live, message: Value) -> Value {
    host.send(message);
    host.next()
}

/// Whether the call failed, and its text.
#[track_caller]
fn outcome(host: &mut Live, name: &str, arguments: Value) -> (bool, String) {
    let result = ask(host, use_tool(1, name, arguments))["result"].take();
    (result["isError"].as_bool().unwrap(), string(&result["content"][0]["text"]).into())
}

/// A command that says when it runs, and whose end closes the FIFO that the child reads.
fn lasting_command(place: &Place) -> (Value, Live) {
    place.sh("rm -f fifo; mkfifo fifo");
    (
        json!({"command": "exec 9> fifo; echo {} >&9; sleep 120"}),
        place.program("cat").arg("fifo").start(),
    )
}

#[test]
fn the_flags_alone_choose_the_tools() {
    let place = Place::new();
    place.configure(json!({"tools": "default", "web": true, "mcp_servers": {"db": local(&[])}}));
    for (flags, expected) in [
        (&[][..], "read grep find ls"),
        (&["--allow-write"], "read write! edit! grep find ls"),
        (&["--allow-exec"], "read shell! grep find ls"),
        (&["--allow-write", "--tool=edit", "--tool=ls"], "edit! ls"),
    ] {
        let listed = ask(&mut start(&place, flags), stateless(1, "tools/list", json!({})));
        let name = |tool: &Value| {
            string(&tool["name"]).to_owned()
                + if tool["annotations"]["readOnlyHint"] == true { "" } else { "!" }
        };
        assert_eq!(
            listed["result"]["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(name)
                .collect::<Vec<_>>()
                .join(" "),
            expected
        );
    }
    assert!(!place.has("heard.jsonl"));
    for (flag, cause) in [
        ("--tool=shell", "needs --allow-exec"),
        ("--tool=x", "choose from"),
        ("--port=1", "--transport http"),
    ] {
        assert_has(&start(&place, &[flag]).close().exited(2).stderr, cause);
    }
}

#[test]
fn the_flag_that_a_refusal_suggests_lets_that_folder_in_and_no_other() {
    let place = Place::new();
    place.write("../added/a.txt", "inside");
    place.write("../configured/a.txt", "outside");
    place.configure(json!({"add_dirs": [place.path("../configured")]}));
    let mut host = start(&place, &["--add-dir=../added"]);
    assert_has(&outcome(&mut host, "read", json!({"path": "../added/a.txt"})).1, "inside");
    assert_has(&outcome(&mut host, "read", json!({"path": "../configured/a.txt"})).1, "--add-dir");
    assert_has(&place.treadle(&["help", "mcp", "serve"]).finish().exited(0).stdout, "--add-dir");
}

#[test]
fn both_kinds_of_revision_are_served_and_bad_requests_get_errors() {
    let place = Place::new();
    place.write("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\r");
    let mut host = start(&place, &[]);
    let mut foreign = stateless(1, "tools/list", json!({}));
    foreign["params"]["_meta"][VERSION_KEY] = json!("2099-01-01");
    let greet = |revision: &str| request(1, "initialize", json!({"protocolVersion": revision}));
    let error = |code: i32| json!({"error": {"code": code}});
    for (message, expected) in [
        (request(1, "tools/list", json!({})), error(-32602)),
        (
            stateless(1, "server/discover", json!({})),
            json!({"result": {"supportedVersions": [STATELESS], "resultType": "complete"}}),
        ),
        (foreign, json!({"error": {"code": -32022, "data": {"supported": [STATELESS]}}})),
        (stateless(1, "ping", json!({})), error(-32601)),
        (use_tool(1, "write", json!({})), error(-32602)),
        (use_tool(1, "read", json!("a.png")), error(-32602)),
        (use_tool(1, "read", json!({})), json!({"result": {"isError": true}})),
        (
            greet("2024-11-05"),
            json!({"result": {"protocolVersion": "2024-11-05", "serverInfo": {"name": "treadle"}}}),
        ),
        (greet("1999-01-01"), json!({"result": {"protocolVersion": HANDSHAKE}})),
        (
            request(1, "tools/call", json!({"name": "read", "arguments": {"path": "a.png"}})),
            json!({"result": {"content": [{"type": "text"}, {"type": "image", "data": "iVBORw0KGgoAAAAN"}]}}),
        ),
        (request(1, "prompts/list", json!({})), error(-32601)),
        (
            json!([request(1, "ping", json!({})), cancel(9), 5]),
            json!([{"id": 1, "result": {}}, error(-32600)]),
        ),
        (json!([]), error(-32600)),
    ] {
        assert_fits(&ask(&mut host, message), expected);
    }
    for line in [&b"{\"id\n"[..], b"\xFF\n"] {
        host.send_bytes(line);
        assert_fits(&host.next(), error(-32700));
    }
    host.send_bytes(format!("\u{FEFF}{}\r\n", request(7, "tools/call", json!({"name": "ls"}))));
    assert_has(&host.close().exited(0).last()["result"].to_string(), "a.png");
}

#[test]
fn calls_stay_in_the_project_pass_the_gate_and_are_journalled() {
    let place = Place::new();
    ["a.txt", "k.pem", ".env", "../outside.txt"]
        .iter()
        .for_each(|name| _ = place.write(name, "old\n"));
    place.sh("ln -s ../outside.txt link");
    place.configure(
        json!({"approval_mode": "full-access", "add_dirs": [place.root], "deny": ["read(*.pem)"]}),
    );
    let mut host = start(&place, &["--allow-write"]);
    for path in ["../outside.txt", "link", "k.pem", ".env"] {
        let (failed, text) = outcome(&mut host, "read", json!({"path": path}));
        assert!(failed && !text.contains("old\n"), "{path}: {text}");
    }
    for path in ["../new.txt", ".treadle/hooks.json"] {
        assert!(
            outcome(&mut host, "write", json!({"path": path, "content": "{}"})).0
                && !place.has(path)
        );
    }
    assert!(!outcome(&mut host, "read", json!({"path": "a.txt"})).0);
    assert!(!outcome(&mut host, "write", json!({"path": "a.txt", "content": "new\n"})).0);
    assert!(
        !outcome(
            &mut host,
            "edit",
            json!({"path": "a.txt", "old_string": "new", "new_string": "newer"})
        )
        .0
    );
    host.close().exited(0);
    assert_eq!(place.read("a.txt"), "newer\n");
    let journal = place.journal();
    assert_eq!(
        ["side_call", "side_result", "intent"].map(|kind| of_type(&journal, kind).len()),
        [9, 9, 2]
    );
}

#[test]
fn commands_are_confined_and_write_only_if_that_is_allowed() {
    let place = Place::new();
    place.configure(json!({"allow_escalation": true, "allow": ["shell"]}));
    for flags in [&["--allow-exec"][..], &["--allow-exec", "--allow-write"]] {
        let mut host = start(&place, flags);
        assert_has(
            &outcome(&mut host, "shell", json!({"command": "echo ran; touch in ../out"})).1,
            "ran",
        );
        assert!(
            outcome(
                &mut host,
                "shell",
                json!({"command": "touch ../out", "escalate": true, "justification": "x"})
            )
            .0
        );
        assert_eq!((place.has("in"), place.has("../out")), (flags.len() == 2, false));
    }
}

#[test]
fn a_cancelled_call_is_ended_and_gets_no_response() {
    let place = Place::new();
    let (mut host, (command, mut fifo)) =
        (start(&place, &["--allow-exec", "--allow-write"]), lasting_command(&place));
    host.send(use_tool(1, "shell", command));
    fifo.next();
    assert_eq!(ask(&mut host, use_tool(2, "ls", json!({})))["id"], 2);
    host.send(cancel(1));
    fifo.wait().exited(0);
    assert_eq!(host.close().exited(0).lines().len(), 1);
}

struct Site {
    host: Live,
    address: String,
    token: String,
}

impl Site {
    fn new(place: &Place, flags: &[&str]) -> Self {
        let mut host = start(place, &[&["--transport=http"], flags].concat());
        let banner = host.next();
        let address =
            string(&banner["url"]).strip_prefix("http://").unwrap().strip_suffix("/mcp").unwrap();
        Self { host, address: address.into(), token: banner["token"].as_str().unwrap_or("").into() }
    }

    fn post(&self, headers: &str, message: &Value) -> TcpStream {
        let (Self { address, token, .. }, body) = (self, message.to_string());
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let head = format!(
            "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n{headers}"
        );
        write!(stream, "{head}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream
    }
}

fn response(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

fn labels(method: &str, name: &str) -> String {
    format!("MCP-Protocol-Version: {STATELESS}\r\nMcp-Method: {method}\r\nMcp-Name: {name}\r\n")
}

#[test]
fn http_wants_the_token_its_own_origin_and_headers_that_match() {
    let place = Place::new();
    let (mut site, ls) = (Site::new(&place, &[]), use_tool(1, "ls", json!({})));
    assert!(site.address.starts_with("127.0.0.1:") && site.token.len() >= 32);
    for (headers, message, expected) in [
        (labels("tools/call", "=?base64?bHM=?="), &ls, ["200", "\"isError\":false"]),
        (labels("tools/call", "read"), &ls, ["400", "-32020"]),
        (String::new(), &ls, ["400", "-32020"]),
        (labels("x", ""), &stateless(1, "x", json!({})), ["404", "-32601"]),
        ("Origin: http://elsewhere.example\r\n".into(), &ls, ["403", "Origin"]),
        (
            String::new(),
            &request(1, "initialize", json!({"protocolVersion": HANDSHAKE})),
            ["200", "Mcp-Session-Id"],
        ),
        (String::new(), &cancel(1), ["202", ""]),
    ] {
        assert_in_order(&response(site.post(&headers, message)), &expected);
    }
    site.token.pop();
    assert_has(&response(site.post(&labels("tools/call", "ls"), &ls)), "401");
    site.host.signal("TERM");
    site.host.wait().exited(143);
    assert_eq!(of_type(&place.journal(), "side_call").len(), 1);
}

#[test]
fn on_http_a_call_is_cancelled_by_hanging_up_or_by_its_own_session() {
    let place = Place::new();
    let site = Site::new(&place, &["--allow-exec", "--allow-write"]);
    let (command, mut fifo) = lasting_command(&place);
    let stream = site.post(&labels("tools/call", "shell"), &use_tool(1, "shell", command));
    fifo.next();
    drop(stream);
    fifo.wait().exited(0);

    let call = |command| request(1, "tools/call", json!({"name": "shell", "arguments": command}));
    let (command, mut fifo) = lasting_command(&place);
    let stream = site.post("Mcp-Session-Id: a\r\n", &call(command));
    fifo.next();
    response(site.post("Mcp-Session-Id: a\r\n", &cancel(1)));
    assert_has(&response(stream), "202");
    fifo.wait().exited(0);

    place.sh("mkfifo go");
    let mut fifo = place.program("cat").arg("fifo").start();
    let stream =
        site.post("Mcp-Session-Id: a\r\n", &call(json!({"command": "echo {} > fifo; cat go"})));
    fifo.next();
    response(site.post("Mcp-Session-Id: b\r\n", &cancel(1)));
    place.sh("echo finished > go");
    assert_has(&response(stream), "finished");
}

#[test]
fn treadle_is_its_own_client_on_both_transports() {
    let (served, place) = (Place::new(), Place::new());
    served.write("theirs.txt", "");
    let site = Site::new(&served, &["--token=chosen-by-me"]);
    assert_eq!(site.token, "");
    place.configure(json!({"mcp_servers": {
        "far": {"url": format!("http://{}/mcp", site.address), "bearer_token": "chosen-by-me"},
        "near": {"command": TREADLE, "args": ["mcp", "serve", "--project", served.project]},
    }}));
    assert_eq!(
        place.results(["mcp__far__ls", "mcp__near__ls"].map(|it| (it, json!({})))),
        ["theirs.txt"; 2]
    );
}
