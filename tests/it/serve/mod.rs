//! `treadle serve`: JuCode's protocol 2.

pub mod agents;
mod approvals;
mod audit;
mod commands;
pub mod deferred;
mod goals;
mod hosts;
mod hunks;
pub mod plans;
mod queue;
mod random;
mod tree;

use crate::harness::*;
use std::io::Read;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
pub const FULL: &str = "--approval-mode=full-access";

/// A way to make the process exit, and the code that it should give.
type Exit = (fn(&mut Live), i32);

/// A child whose start-up batch has been read.
pub fn serve(place: &Place, server: &Server, flags: &[&str]) -> Live {
    let mut host = place.treadle(&["serve"]).args(flags).model(server).start();
    host.expect("agent_runs");
    host
}

pub fn message(content: &str) -> Value {
    json!({"op": "user_message", "content": content})
}

pub fn state(message: &str) -> Value {
    json!({"type": "status", "message": message})
}

pub fn command(input: &str) -> Value {
    json!({"op": "command", "input": input})
}

pub fn op(name: &str) -> Value {
    json!({"op": name})
}

pub fn approve(call: &str, decision: &str) -> Value {
    json!({"op": "approve", "call_id": call, "decision": decision})
}

pub fn set_mode(mode: &str) -> Value {
    json!({"op": "set_approval_mode", "mode": mode})
}

pub fn write(path: &str, content: &str) -> Step {
    call("write", json!({"path": path, "content": content}))
}

/// A child that plays a script, with its start-up batch read.
fn scripted(place: &Place, script: Value, flags: &[&str]) -> Live {
    let path = place.write(place.root.join("script.json"), script.to_string());
    let mut command = place.treadle(&["serve", "--provider=script", "--model"]);
    let mut host = command.arg(path).args(flags).start();
    host.expect("agent_runs");
    host
}

/// All that an op is answered with: an unknown op behind it marks the end. A string is a command.
#[track_caller]
pub fn ask(host: &mut Live, sent: impl Into<Value>) -> Vec<Value> {
    let sent = sent.into();
    host.send(sent.as_str().map_or(sent.clone(), command));
    host.send(op("end"));
    let mut lines = host.until(json!({"type": "error", "message": "unknown op: end"}));
    lines.pop();
    // One follows the `ready` of a turn, and may not have been read.
    if lines.len() > 1 && lines[0]["type"] == "model_status" {
        lines.remove(0);
    }
    lines
}

/// The one line that an op is answered with, which must have this type.
#[track_caller]
pub fn answer(host: &mut Live, sent: impl Into<Value>, kind: &str) -> Value {
    let mut lines = ask(host, sent);
    assert_eq!(types(&lines), [kind], "{lines:?}");
    lines.remove(0)
}

#[track_caller]
pub fn assert_refused(host: &mut Live, sent: impl Into<Value>, cause: &str) {
    assert_has(string(&answer(host, sent, "error")["message"]), cause);
}

/// The JSON inside `output`.
#[track_caller]
fn card(line: &Value) -> Value {
    string(&line["output"]).parse().unwrap()
}

/// One field of each element of a list.
#[track_caller]
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap_or("")).collect()
}

#[track_caller]
pub fn turn(host: &mut Live, content: &str) -> Vec<Value> {
    host.send(message(content));
    host.until(state("ready"))
}

/// The types in order, with each status spelled out, less repeats and the two gauges.
fn outline(lines: &[Value]) -> String {
    let name = |line: &Value| match string(&line["type"]) {
        "model_status" | "context_usage" => None,
        "status" => Some(format!("<{}>", string(&line["message"]))),
        kind => Some(kind.to_owned()),
    };
    let mut names: Vec<_> = lines.iter().filter_map(name).collect();
    names.dedup();
    names.join(" ")
}

#[test]
fn the_start_up_batch_comes_unasked_and_in_order() {
    let (place, server) = (Place::new(), Server::play([]));
    let mut host = place.treadle(&["serve", "--context-window=8000"]).model(&server).start();
    let hello = host.next();
    assert_fits(
        &hello,
        json!({"type": "hello", "protocol": 2, "version": env!("CARGO_PKG_VERSION")}),
    );
    assert!(hello.get("session").is_none());
    let batch = host.until("agent_runs");
    let expected = json!([
        {"type": "startup", "cwd": place.project, "model": "test-model", "context_window": 8000,
         "profile_dir": place.state, "config_path": place.state.join("config.json")},
        {"type": "model_status", "provider": "test", "state": "ready", "context_limit": 6000},
        {"type": "command_list"},
        {"type": "approval_mode", "mode": "manual"},
        {"type": "mcp_servers", "servers": []},
        {"type": "pending_messages", "messages": []},
        {"type": "agent_runs", "agents": []},
    ]);
    assert_fits(&json!(batch), expected);
    assert!(batch.iter().all(|line| line["session"] == string(&batch[0]["session_id"])));
    host.close().exited(0);
    assert_eq!((server.connections(), place.sessions().len()), (0, 0));
}

#[test]
fn a_turn_reports_its_events_in_order() {
    let (place, server) = (Place::new(), Server::play([shell("echo hi"), text("All done.")]));
    let lines = turn(&mut serve(&place, &server, &[FULL]), "go");
    let expected = "user_message <streaming> connecting thinking_start usage tool_start \
        tool_update tool_output connecting thinking_start assistant_start assistant_delta usage \
        <ready>";
    assert_eq!(outline(&lines), expected);
    assert_eq!(lines[lines.len() - 2]["type"], "context_usage");
    assert_eq!(joined(&lines, "assistant_delta", "delta"), "All done.");
    assert_fits(of_type(&lines, "usage")[0], json!({"input_tokens": 10, "output_tokens": 5}));
    let output = of_type(&lines, "tool_output")[0];
    assert_fits(output, json!({"call_id": "call_1", "name": "bash", "is_error": false}));
    let card = json!({"command": "echo hi", "exit_code": 0, "stdout": "hi\n", "stderr": ""});
    assert_fits(&string(&output["output"]).parse().unwrap(), card);
    assert!(lines.iter().all(|line| line["session"] == place.session()));
}

#[test]
fn file_tools_are_shown_as_the_cards_that_clients_render() {
    let cards = [
        ("write", json!({"path": "a", "content": "x|y\n"}), "write", json!({"written_bytes": 4})),
        ("read", json!({"path": "a"}), "read", json!({"kind": "text", "content": "x|y\n"})),
        ("grep", json!({"pattern": "x"}), "ripgrep", json!({"exit_code": 0})),
        ("ls", json!({}), "ls", json!({"entries": ["a", "b.png"], "truncated": false})),
        (
            "read",
            json!({"path": "b.png"}),
            "read",
            json!({"kind": "image", "mime": "image/png", "base64": "iVBORw0KGgoAAAANSUhEUg=="}),
        ),
        (
            "edit",
            json!({"path": "a", "old_string": "y", "new_string": "z"}),
            "edit",
            json!({"path": "a", "paths": ["a"]}),
        ),
        (
            "shell",
            json!({"command": "echo a; echo b >&2; exit 3"}),
            "bash",
            json!({"stdout": "a\n", "stderr": "b\n", "exit_code": 3}),
        ),
        (
            "shell",
            json!({"command": "sleep 600", "background": true}),
            "bash",
            json!({"running": true}),
        ),
    ];
    let made = calls(cards.iter().map(|card| (card.0, card.1.clone())));
    let (place, server) = (Place::new(), Server::play([made, text("ok")]));
    place.write("b.png", PNG);
    let mut host = serve(&place, &server, &[FULL]);
    host.send(message("go"));
    for (_, _, name, expected) in cards {
        let shown = host.expect("tool_output");
        assert_eq!(shown["name"], name);
        assert_fits(&card(&shown), expected);
    }
}

#[test]
fn a_failed_turn_ends_ready_and_the_next_one_works() {
    let (place, server) = (Place::new(), Server::play([status(401, &[], "bad key"), text("ok")]));
    let mut host = serve(&place, &server, &[]);
    let lines = turn(&mut host, "one");
    assert_eq!(types(&lines[lines.len() - 3..]), ["error", "context_usage", "status"]);
    assert_has(&joined(&lines, "error", "message"), "bad key");
    assert_eq!(joined(&turn(&mut host, "two"), "assistant_delta", "delta"), "ok");
}

#[test]
fn with_no_model_it_starts_and_each_message_gets_an_error() {
    let place = Place::new();
    let mut host = place.treadle(&["serve"]).start();
    assert_has(string(&host.expect("info")["message"]), "TREADLE_BASE_URL");
    assert_eq!(outline(&turn(&mut host, "go")), "error <ready>");
    host.close().exited(0);
}

#[test]
fn messages_sent_during_a_turn_queue_and_start_by_themselves() {
    let (place, server) = (Place::new(), Server::play([text("1").held(), text("2"), text("3")]));
    let mut host = serve(&place, &server, &[]);
    host.send(message("one"));
    host.expect("connecting");
    host.send(message("two"));
    host.send(message("three"));
    let lines = host.until(state("queued: 2"));
    assert_eq!(outline(&lines), "pending_messages <queued: 1> pending_messages <queued: 2>");
    assert_eq!(of_type(&lines, "pending_messages")[1]["messages"], json!(["two", "three"]));
    server.release();
    let between = outline(&host.until("user_message"));
    assert_has(&between, "usage pending_messages <queued: 2> pending_messages user_message");
    assert_eq!(joined(&host.until(state("ready")), "assistant_delta", "delta"), "23");
    assert_eq!(server.request(2).users, ["one", "two", "three"]);
}

#[test]
fn interrupt_closes_the_socket_and_no_ready_follows() {
    for step in [silence(), text("Half").stall()] {
        let (place, server) = (Place::new(), Server::play([step, text("ok")]));
        let mut host = serve(&place, &server, &[]);
        host.send(message("one"));
        server.request(0);
        host.send(json!({"op": "interrupt"}));
        host.expect(json!({"type": "info", "message": "request interrupted"}));
        assert_fits(&host.next(), state("interrupted"));
        server.wait_closed(1);
        // With nothing running, this one is to have no effect.
        host.send(json!({"op": "interrupt"}));
        let next = turn(&mut host, "two");
        assert!(outline(&next).starts_with("user_message"), "{next:?}");
        assert_eq!(joined(&next, "assistant_delta", "delta"), "ok");
    }
}

#[test]
fn new_and_resume_switch_sessions() {
    let (place, server) =
        (Place::new(), Server::with(|request| text(&format!("r{}", request.number))));
    let mut host = serve(&place, &server, &[]);
    turn(&mut host, "one");
    let first = place.session();
    host.send(command("/new"));
    host.expect(json!({"type": "transcript", "items": []}));
    let lines = host.until("status");
    assert_eq!(types(&lines), ["pending_messages", "model_status", "context_usage", "status"]);
    let second = string(&lines[3]["session"]);
    assert_fits(&lines[3], state(&format!("new session {second}")));
    turn(&mut host, "two");
    assert_eq!(server.request(1).users, ["two"]);

    host.send(command("/resume"));
    let items = host.expect("resume_view")["items"].as_array().unwrap().clone();
    assert_eq!(items.len(), 2);
    assert!(items.contains(&json!({"id": first, "label": "one", "active": false})), "{items:?}");
    host.send(command(&format!("/resume {second}")));
    assert_fits(&host.next(), state(&format!("already on session {second}")));
    host.send(command("/resume 0123-none"));
    assert_fits(&host.next(), json!({"type": "error", "session": second}));
    host.send(command(&format!("/resume {first}")));
    let items = json!([{"role": "user", "content": "one"}, {"role": "assistant", "content": "r0"}]);
    assert_fits(&host.next(), json!({"type": "transcript", "items": items, "session": first}));
    host.expect(state(&format!("resumed session {first}")));
}

#[test]
fn a_message_right_behind_a_switch_goes_to_the_session_switched_to() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    place.run(&server, &["saved"]).exited(0);
    let resume = command(&format!("/resume {}", place.session()));
    let mut host = place.treadle(&["serve"]).model(&server).start();
    for (switch, content, users) in [
        (resume, "a", ["saved", "a"].as_slice()),
        (command("/new"), "b", &["b"]),
        (command("/resume 0123-none"), "c", &["b", "c"]),
    ] {
        host.send_bytes(format!("{switch}\n{}\n", message(content)));
        host.expect(state("ready"));
        assert_eq!(server.requests().pop().unwrap().users, users);
    }
}

#[test]
fn a_session_that_was_just_left_can_be_resumed_at_once() {
    let (place, server) = (Place::new(), Server::play([text("ok")]));
    let mut host = serve(&place, &server, &[]);
    turn(&mut host, "one");
    let id = place.session();
    for _ in 0..20 {
        host.send_bytes(format!("{}\n{}\n", command("/new"), command(&format!("/resume {id}"))));
        host.expect("status");
        assert_fits(&host.next(), json!({"type": "transcript", "session": id}));
        host.expect("status");
    }
}

#[test]
fn a_switch_is_refused_during_a_turn() {
    let (place, server) = (Place::new(), Server::play([text("ok").held()]));
    let mut host = serve(&place, &server, &[]);
    host.send(message("go"));
    host.expect("connecting");
    host.send(command("/new"));
    assert_eq!(host.next()["type"], "error");
    server.release();
    assert_eq!(host.expect("assistant_delta")["session"], place.session());
}

#[test]
fn every_way_out_ends_a_running_turn_without_waiting_for_it() {
    let ways: [Exit; 7] = [
        (|host| host.send(json!({"op": "shutdown"})), 0),
        (|host| host.send(command("/quit")), 0),
        (|host| host.send(command("/exit")), 0),
        (Live::close_stdin, 0),
        (|host| host.signal("HUP"), 129),
        (|host| host.signal("INT"), 130),
        (|host| host.signal("TERM"), 143),
    ];
    for (leave, code) in ways {
        let (place, server) = (Place::new(), Server::play([silence()]));
        let mut host = serve(&place, &server, &[]);
        host.send(message("go"));
        server.request(0);
        leave(&mut host);
        let ended = host.wait().exited(code);
        assert_eq!((string(&ended.last()["type"]), &*ended.stderr), ("connecting", ""));
        assert_eq!(place.journal().last().unwrap()["type"], "end");
    }
}

#[test]
fn a_bad_line_gets_one_error_and_the_process_goes_on() {
    let (place, server) = (Place::new(), Server::play([text("ok")]));
    let mut host = serve(&place, &server, &[]);
    let lines: [(Vec<u8>, &str); 10] = [
        ("{not json".into(), "invalid command: "),
        (b"{\"op\":\"user_message\",\"content\":\"\xff\"}".into(), "UTF-8"),
        (message(&"x".repeat(17 << 20)).to_string().into(), "16 MiB"),
        ("[".repeat(200_000).into(), "invalid command: "),
        (r#"{"a":"#.repeat(200_000).into(), "invalid command: "),
        ("\0".into(), "invalid command: "),
        ("{}".into(), "unknown op: "),
        (r#"{"op":"fly"}"#.into(), "unknown op: fly"),
        (r#"{"op":"user_message","content":7}"#.into(), "content"),
        (command("/fly").to_string().into(), "unknown command: /fly"),
    ];
    for (line, error) in lines {
        host.send_bytes([line, "\n".into()].concat());
        assert_has(&joined(&[host.next()], "error", "message"), error);
    }
    assert!(outline(&turn(&mut host, "go")).starts_with("user_message"));
    host.close().exited(0);
}

#[test]
fn a_bom_crlf_blank_lines_and_line_separators_just_work() {
    let odd = "a\u{2028}b\u{2029}c";
    let (place, server) = (Place::new(), Server::play([text(odd)]));
    let mut host = serve(&place, &server, &[]);
    host.send_bytes(format!("\n \r\n\u{feff}{}\r\n", message(odd)));
    // The harness refuses any line that holds a separator unescaped.
    assert_fits(&host.next(), json!({"type": "user_message", "content": odd}));
    assert_eq!(host.expect("assistant_delta")["delta"], odd);
}

#[test]
fn a_client_that_stops_reading_cannot_block_an_exit() {
    let ways: [Exit; 2] = [(|host| host.signal("TERM"), 143), (Live::close_stdin, 0)];
    for (leave, code) in ways {
        let (place, server) = (Place::new(), Server::play([text(&"x".repeat(2 << 20)).stall()]));
        let (mut reader, writer) = std::io::pipe().unwrap();
        let mut host = place.treadle(&["serve"]).model(&server).start_writing_to(writer);
        host.send(message("go"));
        // This ends inside the one long delta, most of which the pipe cannot hold.
        let read = move || reader.read_exact(&mut [0; 16 << 10]).map(|()| reader);
        let _unread = within("read the start of the reply", read).unwrap();
        leave(&mut host);
        host.wait().exited(code);
    }
}

#[test]
fn a_closed_stdout_ends_an_idle_process_quietly() {
    let place = Place::new();
    let (mut reader, writer) = std::io::pipe().unwrap();
    let host = place.treadle(&["serve"]).start_writing_to(writer);
    within("read the greeting", move || reader.read_exact(&mut [0])).unwrap();
    assert_eq!(host.wait().exited(0).stderr, "");
}
