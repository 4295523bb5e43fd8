//! Saved sessions: lists, resuming, labels, travel between machines, and Claude Code's.

use super::*;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

#[test]
fn a_session_of_another_protocol_resumes_in_build_mode_and_goes_back() {
    let place = Place::new();
    let server = Server::play([
        shell("echo hi"),
        text("first"),
        shell("touch a"),
        text("second"),
        text("third"),
    ]);
    place.run(&server, &["begin"]).exited(0);
    let (session, mut client) = (json!(place.session()), Client::start(&place, &server));
    client.fails(
        "session.send",
        json!({"sessionId": session, "message": "x"}),
        -32603,
        "Session not found",
    );
    let resumed = client.call("session.resume", json!({"sessionId": session}));
    assert_fits(
        &resumed["messages"],
        json!([
            {"role": "user", "parts": [{"type": "text", "content": "begin"}]},
            {"role": "assistant", "parts": [{"type": "tool", "tool": {"name": "bash", "args": {"command": "echo hi"}}, "success": true}]},
            {"role": "assistant", "parts": [{"content": "first"}]},
        ]),
    );
    let sent = client.say(&session, "go on");
    client.decide("allow-once");
    client.result(sent);
    let page = client.call("session.read", json!({"sessionId": session, "turns": 1}));
    assert_eq!(
        (&page["hasOlder"], &page["messages"][0]["parts"][0]["content"]),
        (&json!(true), &json!("go on"))
    );
    let older = client
        .call("session.read", json!({"sessionId": session, "before": page["messages"][0]["id"]}));
    assert_eq!(older["messages"], resumed["messages"]);
    client.live.close().exited(0);
    place.run(&server, &["-c", "last"]).exited(0);
    assert_eq!(server.request(4).users, ["begin", "go on", "last"]);
}

#[test]
fn a_secret_in_signed_reasoning_is_masked_when_it_is_read() {
    let (place, server) = (Place::new(), Server::play([text("Hi").thinking("seal")]));
    let flags = ["--secret-env=HUSH", "--api-type=anthropic"];
    let mut client =
        Client::of(place.treadle(&["ipc"]).args(flags).env("HUSH", THOUGHT).model(&server));
    let session = client.session("danger");
    client.turn(&session, "go");
    let read = client.call("session.read", json!({"sessionId": session}));
    assert_eq!(read["messages"][1]["thinking"], "[secret:HUSH]");
}

#[test]
fn after_a_crash_the_session_is_interrupted_and_keeps_its_model_but_not_its_mode() {
    let (place, server) = (Place::new(), Server::play([text("half").stall(), text("ok")]));
    let mut client = Client::start(&place, &server);
    assert_eq!(client.call("session.getInterrupted", json!({})), Value::Null);
    let session =
        client.call("session.start", json!({"model": "big", "agentMode": "danger"}))["sessionId"]
            .clone();
    client.say(&session, "go");
    client.event("text_delta");
    assert_fits(
        &client.call("session.list", json!({})),
        json!([{"status": "active", "running": true}]),
    );
    client.live.signal("KILL");
    client.live.wait();
    let mut client = Client::start(&place, &server);
    let found = client.call("session.getInterrupted", json!({}));
    let resumed = client.call("session.resume", json!({"sessionId": found["sessionId"]}));
    assert_fits(
        &resumed["messages"],
        json!([{"id": found["messageId"], "interrupted": true}, {"role": "user"}]),
    );
    assert_eq!(client.turn(&session, "go on")["finalState"]["agentMode"], "build");
    assert_eq!(server.request(1).json["model"], "big");
}

#[test]
fn sessions_are_listed_forked_archived_and_deleted() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    let other = place.write(place.root.join("other/file"), "").parent().unwrap().to_owned();
    let mut client = Client::start(&place, &server);
    let away = client.call("session.start", json!({"projectPath": other}))["sessionId"].clone();
    let here = client.call("session.start", json!({"projectPath": "/no/such/folder"}))["sessionId"]
        .clone();
    let listed = client.call("session.list", json!({"projectPath": other}));
    assert_fits(
        &listed,
        json!([{"id": away, "title": format!("Session {}", string(&away)), "turnCount": 0, "messages": []}]),
    );
    client.turn(&here, "hello there");
    client.call("session.switch", json!({"sessionId": here}));
    let listed = client.call("session.list", json!({"projectPath": place.project}));
    assert_fits(
        &listed,
        json!([{"id": here, "title": "hello there", "turnCount": 1, "current": true}]),
    );

    let fork = client.call("session.fork", json!({"sessionId": here}));
    assert_eq!(
        client.call("session.resume", json!({"sessionId": fork}))["messages"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    client.call("session.delete", json!({"sessionId": fork}));
    client.fails(
        "session.send",
        json!({"sessionId": fork, "message": "x"}),
        -32603,
        "Session not found",
    );
    let today = place.sh("date +%F");
    assert_fits(
        &client.call("usage.get", json!({})),
        json!([{"date": today.trim(), "tokencount": 15, "inputTokens": 10}]),
    );
    client.live.close().exited(0);

    let mut client = Client::start(&place, &server);
    client.call("session.archive", json!({"sessionId": away}));
    assert_fits(&client.call("session.list", json!({"status": "archived"})), json!([{"id": away}]));
    assert_fits(
        &client.call("session.list", json!({"status": "deleted"})),
        json!([{"id": fork, "parentId": here}]),
    );
    assert_eq!(client.call("session.list", json!({})).as_array().unwrap().len(), 2);
    for method in ["resume", "fork", "switch", "archive", "delete", "export", "read", "compact"] {
        client.fails(
            &format!("session.{method}"),
            json!({"sessionId": "../config"}),
            -32603,
            "Session not found",
        );
    }
    place.journal_of(string(&away));
}

/// Takes one upload, and serves it to whoever has the same key.
fn sync_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (named, mut kept) = (json!({"url": format!("{url}/kept")}).to_string(), Vec::new());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let lines =
                (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
            let (status, body) =
                match head.lines().find_map(|line| line.strip_prefix("content-length: ")) {
                    Some(length) => {
                        kept = vec![0; length.parse().unwrap()];
                        stream.read_exact(&mut kept).unwrap();
                        (200, named.as_bytes())
                    }
                    None if head.contains("/odd") => (200, &b"{}"[..]),
                    None if head.contains("/public") || head.contains("bearer sesame") => {
                        (200, &kept[..])
                    }
                    None => (401, &b""[..]),
                };
            let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.get_mut().write_all(&[head.as_bytes(), body].concat()).unwrap();
        }
    });
    url
}

#[test]
fn a_session_travels_to_another_machine_under_the_host_policy() {
    let (place, server, url) = (
        Place::new(),
        Server::play([call("ls", json!({})), text("4217"), text("ok")]),
        sync_server(),
    );
    let mut client = Client::start(&place, &server);
    let session = client.session("build");
    client.turn(&session, "the code?");
    client
        .call("memory.save", json!({"entry": {"name": "n", "type": "user", "content": "a fact"}}));
    let export = client.call("session.export", json!({"sessionId": session}));
    assert_fits(
        &export,
        json!({"version": 1, "memories": [{"name": "n"}], "messages": [{"content": "the code?"}, {"content": "[tool: ls]"}, {"content": "4217"}]}),
    );
    let kept = client
        .call("session.upload", json!({"sessionId": session, "endpoint": url, "apiKey": "sesame"}));

    let elsewhere = Place::new();
    let mut client = Client::start(&elsewhere, &server);
    client.fails("session.import", json!({"url": kept}), -32603, "answered 401");
    client.fails(
        "session.import",
        json!({"url": format!("{url}/odd")}),
        -32603,
        "not an exported session",
    );
    let copy = client.call("session.download", json!({"url": kept, "apiKey": "sesame"}));
    client.call("session.import", json!({"url": format!("{url}/public")}));
    assert_fits(&client.call("memory.list", json!({})), json!([{"content": "a fact"}]));
    client.call("session.resume", json!({"sessionId": copy}));
    client.turn(&copy, "again?");
    assert_has(&server.request(2).replies.concat(), "4217");
    assert_eq!(elsewhere.journal_of(string(&copy))[0]["project"], json!(elsewhere.project));
    elsewhere.treadle(&["audit", "verify", string(&copy)]).finish().exited(0);

    let policy = place.write(place.root.join("policy.json"), r#"{"allowed_hosts": []}"#);
    let mut client = Client::of(place.treadle(&["ipc"]).env("TREADLE_POLICY", policy));
    client.fails(
        "session.upload",
        json!({"sessionId": session, "endpoint": url}),
        -32603,
        "allowed_hosts",
    );
    client.fails("session.import", json!({"url": kept}), -32603, "allowed_hosts");
}

#[test]
fn claude_codes_sessions_are_read() {
    let place = Place::new();
    let line = |kind: &str, content: Value| json!({"type": kind, "cwd": "/work/app", "timestamp": "2024-02-29T01:02:03.456Z", "message": {"model": "opus", "content": content}});
    let lines = [
        line("user", json!("Fix the bug")),
        json!({"type": "user", "isSidechain": true, "message": {"content": "aside"}}),
        json!("torn"),
        line(
            "assistant",
            json!([{"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "a"}}]),
        ),
        line(
            "user",
            json!([{"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": "its text"}]}]),
        ),
        line("assistant", json!([{"type": "text", "text": "Fixed"}])),
    ];
    let text: String = lines.iter().map(|line| format!("{line}\r\n")).collect();
    let file = place
        .write(place.home.join(".claude/projects/-work-app/abc.jsonl"), format!("\u{FEFF}{text}"));
    place.write(file.with_file_name("agent-1.jsonl"), &text);
    let mut client = Client::of(&mut place.treadle(&["ipc"]));
    assert_fits(
        &client.call("session.claudeList", json!({"projectPath": "/work/app"})),
        json!([{
            "id": "abc", "title": "Fix the bug", "provider": "claude-code", "model": "opus", "turnCount": 1,
            "createdAt": 1_709_168_523_456u64, "fullPath": file,
        }]),
    );
    assert_eq!(client.call("session.claudeList", json!({"projectPath": "/other"})), json!([]));
    assert_fits(
        &client.call("session.claudeTranscript", json!({"sessionId": "abc"}))["messages"],
        json!([
            {"role": "user"},
            {"parts": [{"tool": {"name": "read", "args": {"filePath": "a"}}, "result": "its text"}]},
            {"parts": [{"content": "Fixed"}]},
        ]),
    );
    client.fails(
        "session.claudeTranscript",
        json!({"sessionId": "../abc"}),
        -32603,
        "Session not found",
    );
}

#[test]
fn a_bounded_state_folder_keeps_the_idle_sessions_of_the_same_process() {
    let place = Place::new();
    let server = Server::play(["1", "2", "3"].map(|it| text(&it.repeat(50_000))));
    let mut ipc = place.treadle(&["ipc"]);
    let mut client = Client::of(ipc.model(&server).env("TREADLE_MAX_STATE_SIZE", "64K"));
    let (first, second) = (client.session("build"), client.session("build"));
    for session in [&first, &second, &first] {
        client.turn(session, "go");
    }
    assert_eq!(place.sessions().len(), 2);
}
