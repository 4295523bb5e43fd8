//! Threads: starting, listing, reading, forking and resuming them.

use super::*;

fn echo() -> Server {
    Server::with(|request| text(&format!("re {}", request.users.last().unwrap())))
}

#[test]
fn a_thread_outlives_the_process_with_all_that_it_was_given() {
    let (place, server) = (Place::new(), echo());
    place.write("sub/f", "");
    let mut host = Host::start(&place, &server);
    let plain = host.call("thread/start", json!({}));
    let unset =
        json!({"title": "", "approvalPolicy": "ask", "model": "test/test-model", "queued": 0});
    assert_fits(&plain["thread"], unset);
    assert!(host.lines.is_empty() && plain["thread"].get("archived").is_none());
    assert_eq!(host.hear("thread/started"), with(plain.clone(), of(&plain["thread"]["id"])));

    let given = json!({"title": "Work", "model": "test/other", "agent": "build", "approvalPolicy": "smart"});
    let id =
        host.call("thread/start", with(given.clone(), json!({"cwd": "sub", "effort": "high"})));
    let id = id["thread"]["id"].clone();
    host.turn(&id, "one");
    host.close();

    let mut host = Host::of(place.treadle(&["app-server"]).current_dir(&place.home).model(&server));
    let expected =
        with(given, json!({"id": id, "cwd": place.path("sub"), "state": "idle", "preview": "one"}));
    assert_fits(&host.state(&id), expected.clone());
    let resumed = host.call("thread/resume", of(&id))["thread"].take();
    assert_fits(&resumed, expected);
    let journal = place.journal_of(string(&id));
    let (first, last) = (&journal[0], journal.last().unwrap());
    assert_fits(
        &resumed,
        json!({"createdAt": first["at"], "updatedAt": last["at"], "lastSeq": last["seq"]}),
    );
    host.hear("thread/started");
    assert_eq!(host.turn(&id, "two")[0]["method"], "turn/started");
    let request = server.request(1);
    assert_eq!(request.users, ["one", "two"]);
    assert_fits(&request.json, json!({"model": "other", "reasoning_effort": "high"}));
    host.close();
}

#[test]
fn a_refused_start_leaves_nothing() {
    let place = Place::new();
    let mut host = Host::start(&place, &Server::play([]));
    host.fails("thread/start", json!({"cwd": "gone"}), -32602, "gone");
    host.fails("thread/start", json!({"model": "nope"}), -32602, "unknown model: nope");
    host.fails("thread/start", json!({"effort": "huge"}), -32602, "effort");
    host.fails("thread/start", json!({"title": " "}), -32602, "title must be a non-empty string");
    assert!(place.sessions().is_empty());
}

#[test]
fn lists_are_filtered_and_archiving_can_be_undone() {
    let (place, server) = (Place::new(), echo());
    place.write("sub/f", "");
    let mut host = Host::start(&place, &server);
    let (first, second) = (host.thread("ask"), host.thread("full"));
    let third = host.call("thread/start", json!({"cwd": "sub"}))["thread"]["id"].take();
    host.call("thread/name/set", with(of(&second), json!({"name": "Über alles"})));
    host.turn(&first, "hello");
    host.turn(&first, "Marigold");
    let list = |host: &mut Host, params| -> Vec<Value> {
        each(&host.call("thread/list", params)["data"], "id").into_iter().map(Value::from).collect()
    };
    let (one, two, three) = ([first.clone()], [second.clone()], [third]);
    assert_eq!(list(&mut host, json!({})).len(), 3);
    assert_eq!(list(&mut host, json!({"limit": 0})), one);
    assert_eq!(list(&mut host, json!({"cwd": "sub/../sub"})), three);
    assert_eq!(list(&mut host, json!({"search": "über"})), two);
    assert_eq!(list(&mut host, json!({"search": "RE MARI"})), one);

    assert_eq!(host.call("thread/archive", of(&second)), json!({}));
    assert!(!list(&mut host, json!({})).contains(&second));
    assert!(list(&mut host, json!({"archived": true})).contains(&second));
    assert_fits(&host.state(&second), json!({"archived": true, "approvalPolicy": "full"}));
    // Archiving has let go of it, so another process can have it.
    place.run(&server, &[&format!("--resume={}", string(&second)), "more"]).exited(0);
    host.call("thread/archive", with(of(&second), json!({"restore": true})));
    assert!(list(&mut host, json!({})).contains(&second));
    assert!(host.state(&second).get("archived").is_none());
    host.close();
}

#[test]
fn turns_are_read_in_pages_with_the_ids_that_the_stream_gave() {
    let (place, server) = (Place::new(), echo());
    let (mut host, mut streamed) = (Host::start(&place, &server), Vec::new());
    let id = host.thread("ask");
    assert_eq!(host.turns(&id), json!([]));
    for number in 0..5 {
        if number == 3 {
            host.close();
            host = Host::start(&place, &server);
        }
        let lines = host.turn(&id, &number.to_string());
        let turn = named(&lines, "turn/completed")[0]["turn"].clone();
        streamed.push(with(turn, json!({"items": completed(&lines)})));
    }
    assert!(host.call("thread/read", of(&id)).get("turns").is_none());
    let mut page = |more: Value| {
        let params = json!({"threadId": id, "includeTurns": true, "limit": 2});
        host.call("thread/read", with(params, more))
    };
    let newest = page(json!({}));
    let middle = page(json!({"before": newest["older"], "after": 0}));
    let oldest = page(json!({"before": middle["older"]}));
    let onward = page(json!({"after": oldest["newer"]}));
    for (page, range) in [(&newest, 3..5), (&middle, 1..3), (&oldest, 0..1), (&onward, 1..3)] {
        assert_eq!(
            (page["older"].is_u64(), page["newer"].is_u64()),
            (range.start > 0, range.end < 5)
        );
        assert_eq!(page["turns"], json!(streamed[range]));
    }
}

#[test]
fn a_fork_goes_its_own_way() {
    let (place, server) = (Place::new(), echo());
    let mut host = Host::start(&place, &server);
    let id = host.thread("edits");
    host.turn(&id, "shared");
    let fork = host.call("thread/fork", with(of(&id), json!({"title": "Copy"})))["thread"].take();
    assert_fits(&fork, json!({"title": "Copy", "forkedFrom": id, "approvalPolicy": "edits"}));
    assert_eq!(host.hear("thread/started")["thread"], fork);
    let lines = host.turn(&fork["id"], "mine");
    host.turn(&id, "yours");
    assert_eq!(server.request(1).users, ["shared", "mine"]);
    assert_eq!(server.request(2).users, ["shared", "yours"]);
    assert_eq!(host.turns(&fork["id"])[1]["items"], json!(completed(&lines)));
    assert_eq!(host.state(&id)["title"], "");
    host.close();
}

#[test]
fn a_thread_that_another_process_runs_can_be_read_and_forked_but_not_taken() {
    let (place, server) = (Place::new(), Server::play([text("ok").held(), text("ok")]));
    let (mut owner, mut other) = (Host::start(&place, &server), Host::start(&place, &server));
    let id = owner.thread("ask");
    owner.say(&id, "one");
    server.request(0);
    for method in ["thread/resume", "turn/start", "thread/archive"] {
        assert_eq!(other.fails(method, saying(&id, "two"), -32010, "in use"), "busy");
    }
    other.call("thread/fork", of(&id));
    server.release();
    owner.finish();
    assert_eq!(other.turns(&id), owner.turns(&id));
    other.turn(&id, "two");
    assert_eq!(server.request(1).users, ["one", "two"]);
}

#[test]
fn a_listed_model_can_be_chosen() {
    let listing = r#"{"data": [{"id": "test-model"}, {"id": "big", "context_length": 64000}]}"#;
    let (place, server) = (Place::new(), echo().listing(status(200, &[], listing)));
    let mut host = Host::start(&place, &server);
    let models = host.call("model/list", json!({}));
    assert_eq!(models["default"], "test/test-model");
    let big = models["data"].as_array().unwrap().iter().find(|it| it["name"] == "big").unwrap();
    assert_fits(big, json!({"id": "test/big", "provider": "test", "contextWindow": 64000}));
    let id = host.thread("ask");
    host.call("turn/start", with(saying(&id, "hi"), json!({"model": big["id"], "effort": "low"})));
    assert_eq!(named(&host.finish(), "thread/tokenUsage/updated")[0]["model"], "test/big");
    let models = host.call("model/list", of(&id));
    assert_eq!(
        (&models["default"], &models["data"][0]["defaultEffort"]),
        (&big["id"], &json!("low"))
    );
}

#[test]
fn an_ephemeral_server_writes_nothing() {
    let place = Place::new();
    let mut host = Host::of(place.treadle(&["app-server", "--ephemeral"]).model(&echo()));
    let id = host.thread("plan");
    assert_fits(
        &host.state(&id),
        json!({"id": id, "cwd": place.project, "approvalPolicy": "plan"}),
    );
    host.close();
    assert!(!place.state.exists());
}
