//! Starting, changing, forking and resuming sessions.

use super::*;

fn chatty() -> Server {
    Server::with(|_| text("ok"))
}

#[test]
fn the_options_of_a_session_shape_its_requests() {
    let (place, server) = (Place::new(), chatty());
    let mut client = Client::new(&place, &server, &[]);
    let options = json!({"cwd": ".", "model": "other", "builtins": false, "tools": declarations(), "systemPrompt": " Beep.\n"});
    let started = client.call("session/start", options);
    assert_fits(
        &started,
        json!({"model": "other", "tools": ["host__camera", "host__arm", "host__log"]}),
    );
    client.turn(&started["sessionId"], "go");
    assert_fits(&server.request(0).json, json!({"model": "other", "tools": started["toolSpecs"]}));
    assert_eq!(server.request(0).system, " Beep.\n");
    for (options, reads, spawns) in [
        (json!({"cwd": "."}), true, true),
        (json!({"cwd": ".", "subagents": false}), true, false),
        (json!({"cwd": ".", "builtins": false, "subagents": true}), false, true),
    ] {
        let tools = client.call("session/start", options)["tools"].to_string();
        assert_eq!((tools.contains("\"read\""), tools.contains("spawn_agent")), (reads, spawns));
    }
}

#[test]
fn each_session_works_in_its_own_folder() {
    let (place, server) = (Place::new(), Server::play([shell("touch here"), text("ok")]));
    place.write("sub/file", "");
    let mut client = Client::new(&place, &server, &[]);
    let session =
        client.call("session/start", json!({"cwd": place.path("sub")}))["sessionId"].clone();
    client.turn(&session, "go");
    assert!(place.has("sub/here"));
}

#[test]
fn a_session_that_cannot_start_leaves_nothing() {
    let (place, server) = (Place::new(), Server::play([]));
    place.write("file", "");
    let mut client = Client::new(&place, &server, &[]);
    for cwd in ["nowhere", "file"] {
        assert_has(&client.invalid("session/start", json!({"cwd": cwd})), cwd);
    }

    let options = json!({"cwd": ".", "tools": [{"name": "ok"}, {"name": "read"}]});
    assert_has(
        &client.refused("session/start", options, -32602, json!({"kind": "invalid_tools"})),
        "tools[1] `read`",
    );
    for method in [
        "session/resume",
        "session/fork",
        "session/archive",
        "session/reset",
        "session/tools/get",
        "turn/interrupt",
    ] {
        for id in ["", "00000000-0000-4000-8000-000000000000"] {
            assert_has(&client.invalid(method, of(&json!(id))), "unknown session");
        }
    }
    assert_eq!(client.call("session/list", json!({})), json!({"sessions": []}));
    let mut client = Client::new(&place, &server, &["--provider=script"]);
    assert_has(
        &client.invalid("session/start", json!({"cwd": ".", "model": "none.json"})),
        "none.json",
    );
    assert_eq!(client.call("session/list", json!({})), json!({"sessions": []}));
    assert!(place.sessions().is_empty());
}

#[test]
fn a_fork_copies_history_model_and_tools_and_then_goes_its_own_way() {
    for ephemeral in [false, true] {
        let (place, server) = (Place::new(), chatty());
        let mut client = Client::new(&place, &server, &[]);
        let first = client.session(json!({"model": "m2", "builtins": false, "tools": declarations(), "ephemeral": ephemeral}));
        let blank = client.call("session/fork", of(&first))["sessionId"].clone();
        assert_eq!(client.turn(&first, "one")["journal"].is_null(), ephemeral);
        let fork = client.call("session/fork", of(&first))["sessionId"].clone();
        let row = |id, turns| json!({"id": id, "model": "m2", "turns": turns, "hostTools": 3});
        let rows = json!({"sessions": [row(&first, 1), row(&blank, 0), row(&fork, 0)]});
        assert_eq!(client.call("session/list", json!({})), rows);
        for (session, input) in [(&fork, "two"), (&first, "three"), (&blank, "four")] {
            client.turn(session, input);
        }
        let users: Vec<_> = server.requests().iter().map(|it| it.users.join(" ")).collect();
        assert_eq!(users, ["one", "one two", "one three", "four"]);
        assert!(server.requests().iter().all(|it| it.tools.len() == 3 && it.json["model"] == "m2"));
        assert_eq!(place.sessions().len(), if ephemeral { 0 } else { 3 });
    }
}

#[test]
fn reset_tools_and_model_each_change_one_thing() {
    for ephemeral in [false, true] {
        let models = status(200, &[], r#"{"data": [{"id": "test-model"}, {"id": "large"}]}"#);
        let (place, server) = (Place::new(), chatty().listing(models));
        let mut client = Client::new(&place, &server, &[]);
        let session = client
            .session(json!({"builtins": false, "tools": declarations(), "ephemeral": ephemeral}));
        client.turn(&session, "one");
        let with = |key: &str, value: Value| json!({"sessionId": session, key: value});
        let tools = client.call("session/tools/set", with("tools", json!([{"name": "bell"}])));
        assert_fits(
            &tools,
            json!({"tools": ["host__bell"], "toolSpecs": [{"function": {"name": "host__bell"}}]}),
        );
        client.refused(
            "session/tools/set",
            with("tools", json!([{}])),
            -32602,
            json!({"kind": "invalid_tools"}),
        );
        assert_has(
            &client.invalid("session/model/set", with("model", json!("typo"))),
            "unknown model",
        );
        assert_eq!(
            client.call("session/model/set", with("model", json!("test/any"))),
            json!({"model": "any"})
        );
        assert_eq!(
            client.call("session/model/set", with("model", json!("large"))),
            json!({"model": "large"})
        );
        client.turn(&session, "two");
        assert_eq!(client.call("session/reset", of(&session)), tools);
        assert_eq!(client.call("session/tools/get", of(&session)), tools);
        client.turn(&session, "three");
        assert_eq!(
            (server.request(1).users.len(), server.request(2).users),
            (2, vec!["three".into()])
        );
        assert_eq!(
            (server.request(2).tools, &server.request(2).json["model"]),
            (vec!["host__bell".into()], &json!("large"))
        );
        assert_eq!(client.call("session/list", json!({}))["sessions"][0]["hostTools"], 1);
    }
}

#[test]
fn an_archived_session_is_gone_but_a_later_process_resumes_it_as_it_was() {
    let (place, server) = (Place::new(), chatty());
    let mut client = Client::new(&place, &server, &[]);
    let session =
        client.session(json!({"model": "m2", "builtins": false, "systemPrompt": "Beep."}));
    client.turn(&session, "one");
    let state = json!({"sessionId": session, "model": "m2", "turns": 1});
    assert_eq!(client.call("session/resume", of(&session)), state);
    let mut later = Client::new(&place, &server, &[]);
    assert_eq!(client.call("session/archive", of(&session)), json!({}));
    client.invalid("session/resume", of(&session));
    client.invalid("turn/start", json!({"sessionId": session, "input": "two"}));

    later.child.send(request(100, "session/resume", of(&session)));
    later.begin(&session, "two");
    assert_eq!(later.heard[0]["result"], state);
    later.until("turn/completed");
    let Request { users, tools, system, json, .. } = server.request(1);
    assert_eq!(
        (users.join(" "), tools.len(), &*system, &json["model"]),
        ("one two".into(), 0, "Beep.", &json!("m2"))
    );
    assert_eq!(later.call("session/resume", of(&session))["turns"], 2);
}

#[test]
fn an_ephemeral_session_keeps_notes_and_recalls_no_earlier_answer() {
    let server = Server::with(|request| match (&*request.users[0], request.results.len()) {
        ("note", 0) => {
            call("memory_write", json!({"name": "Deploys", "content": "Use make ship."}))
        }
        _ => text("The daemon port is 8123."),
    });
    let place = Place::new();
    let mut client = Client::new(&place, &server, &["--auto-memory", "--memory"]);
    let mut ask = |ephemeral: bool, input: &str| {
        let (session, first) =
            (client.session(json!({"ephemeral": ephemeral})), server.requests().len());
        client.turn(&session, input);
        server.request(first).json.to_string()
    };
    ask(true, "note");
    assert_has(&ask(false, "How do deploys work?"), "make ship");
    ask(false, "Where is the daemon port set?");
    assert_lacks(&ask(true, "Which daemon port?"), "8123");
    assert_has(&ask(false, "Which daemon port?"), "8123");
}

#[test]
fn with_worktrees_each_session_and_fork_has_its_own() {
    let server = Server::with(|request| match request.users.len() > request.results.len() {
        true => shell("echo x >> made; cat made"),
        false => text("ok"),
    });
    let place = Place::new();
    place
        .sh("git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m first");
    let mut client = Client::new(&place, &server, &["--worktree"]);
    let first = client.session(json!({}));
    client.turn(&first, "go");
    let fork = client.call("session/fork", of(&first))["sessionId"].clone();
    let other = client.session(json!({}));
    for (session, seen) in [(&fork, "x\nx\n"), (&first, "x\nx\n"), (&other, "x\n")] {
        client.turn(session, "go");
        assert_eq!(
            server.requests().pop().unwrap().results.pop().unwrap(),
            format!("{seen}[exit 0]")
        );
    }
    assert_has(&client.child.close().exited(0).stderr, "treadle/");
    assert!(!place.has("made"));
}
