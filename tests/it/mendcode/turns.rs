//! Turns: their items, the queue, interrupts and failures.

use super::*;

const PNG: &str = "iVBORw0KGgoAAAANSUhEUg==";

#[test]
fn a_turn_is_told_in_order_and_reads_back_the_same() {
    let looking = calls([("read", json!({"path": "a"})), ("find", json!({"pattern": "*"}))]);
    let server = Server::play([
        looking.saying("Looking now.").thinking("seal"),
        write("b"),
        shell("echo out; exit 3"),
        text("All done.").using(Usage { input: 1000, output: 100, cached: Some(400) }),
    ]);
    let place = Place::new();
    place.write("a", "old\n");
    let mut host = Host::of(place.treadle(&["app-server", "--price=2,10"]).model(&server));
    let id = host.thread("full");
    let accepted = host.say(&id, "go");
    assert!(host.lines.is_empty(), "the response comes first");
    assert_fits(&accepted, json!({"queued": false, "turn": {"status": "inProgress"}}));
    let lines = host.finish();
    let (queue, turn) = (&accepted["queueId"], &accepted["turn"]);
    assert_eq!(lines[0]["params"], json!({"threadId": id, "queueId": queue, "turn": turn}));
    assert!(string(&turn["id"]).starts_with("trn_") && string(queue).len() == 20);

    let items = json!(completed(&lines));
    let (ran, command) = (json!({"exitCode": 3}), "echo out; exit 3");
    assert_fits(
        &items,
        json!([
            {"type": "userMessage", "text": "go"},
            {"type": "reasoning", "text": THOUGHT},
            {"type": "agentMessage", "text": "Looking now."},
            {"type": "toolCall", "tool": "read", "title": "read: a", "status": "completed"},
            {"type": "toolCall", "tool": "glob", "status": "completed"},
            {"type": "fileChange", "title": "write: b", "status": "completed"},
            {"type": "commandExecution", "command": command, "status": "failed", "meta": ran},
            {"type": "agentMessage", "text": "All done."},
        ]),
    );
    assert_has(string(&items[5]["diff"]), "+new");
    let deltas =
        |method| named(&lines, method).iter().map(|it| string(&it["delta"])).collect::<String>();
    assert_eq!(deltas("item/agentMessage/delta"), "Looking now.All done.");
    assert_eq!(deltas("item/reasoning/textDelta"), THOUGHT);
    assert_eq!(deltas("item/commandExecution/outputDelta"), "out\n");
    let usage = named(&lines, "thread/tokenUsage/updated");
    let last = json!({"inputTokens": 1000, "cachedInputTokens": 400, "totalTokens": 1100, "costMicros": 3000});
    assert_eq!(usage.len(), 4);
    assert_fits(usage[3], json!({"turnId": turn["id"], "last": last}));

    let path = place.journal_path(string(&id));
    let head = sha256(place.read(&path).lines().last().unwrap());
    assert_eq!(lines.last().unwrap()["params"]["journal"], json!({"path": path, "head": head}));
    assert_eq!(host.turns(&id), json!([{"id": turn["id"], "status": "completed", "items": items}]));
    host.close();
}

#[test]
fn input_is_joined_and_checked() {
    let (place, server) = (Place::new(), Server::play([text("seen")]));
    place.write("shot.png", b"\x89PNG\r\n\x1a\n");
    let mut host = Host::start(&place, &server);
    let id = host.thread("ask");
    let input = |entries: Value| json!({"threadId": id, "input": entries});
    let image = json!({"type": "image", "name": "a.png", "data": PNG});
    for (entries, cause) in [
        (json!([]), "some text or an image"),
        (json!([{"type": "text", "text": " \n"}]), "some text or an image"),
        (json!([{"type": "audio"}]), "input[0].type must be one of"),
        (json!([{"type": "text", "text": "é".repeat(200_001)}]), "200,000 characters"),
        (json!([{"type": "image", "name": "a", "data": "aGk="}]), "input[0].data must be"),
        (json!(vec![&image; 33]), "at most 32"),
    ] {
        host.fails("turn/start", input(entries), -32602, cause);
    }
    host.fails("turn/start", with(saying(&id, "hi"), json!({"model": "nope"})), -32602, "nope");
    let gone = input(json!([{"type": "localImage", "path": "gone.png"}]));
    assert_eq!(host.fails("turn/start", gone, -32010, "gone.png"), "invalid_command");
    let (words, mention) =
        (json!({"type": "text", "text": " See"}), json!({"type": "mention", "path": "a.rs"}));
    host.call(
        "turn/start",
        input(json!([words, image, mention, {"type": "localImage", "path": "shot.png"}])),
    );
    assert_eq!(completed(&host.finish())[0]["text"], "See\n\n@a.rs");
    let sent = server.request(0).json["messages"][1]["content"].take();
    assert_eq!(each(&sent, "type"), ["text", "image_url", "image_url"]);
}

#[test]
fn a_busy_thread_queues_and_an_interrupt_ends_only_the_turn_it_means() {
    let (place, server) =
        (Place::new(), Server::play([text("half").stall(), write("a"), text("ok")]));
    let mut host = Host::start(&place, &server);
    let id = host.thread("ask");
    host.fails("turn/interrupt", of(&id), -32602, "no such turn");
    let turn = host.say(&id, "one")["turn"]["id"].take();
    host.hear("item/agentMessage/delta");
    let queued =
        host.call("turn/start", with(saying(&id, "two"), json!({"approvalPolicy": "edits"})));
    assert_fits(&queued, json!({"queued": true, "turn": null}));
    assert_eq!(host.hear("thread/approvalPolicy/changed")["approvalPolicy"], "edits");
    assert_fits(&host.state(&id), json!({"state": "generating", "queued": 1}));
    assert_fits(&host.turns(&id), json!([{"id": turn, "status": "inProgress"}]));

    let naming = |turn: &Value| with(of(&id), json!({"turnId": turn}));
    assert_eq!(
        host.fails("turn/interrupt", naming(&json!("trn_0")), -32010, "not running"),
        "target_mismatch"
    );
    assert_eq!(host.call("turn/interrupt", naming(&turn)), json!({}));
    let lines = host.finish();
    let ended = json!({"id": turn, "status": "interrupted", "reason": "user"});
    assert_eq!(named(&lines, "turn/completed")[0]["turn"], ended);
    assert_eq!(host.hear("turn/started")["queueId"], queued["queueId"]);
    host.fails("turn/interrupt", naming(&turn), -32010, "not running");
    assert_eq!(host.ending()["status"], "completed");
    assert!(place.has("a"));
    assert_fits(&host.turns(&id)[0], json!({"status": "interrupted", "items": completed(&lines)}));
    host.close();
}

#[test]
fn messages_still_queued_at_exit_are_handed_back() {
    let (place, server) = (Place::new(), Server::with(|_| silence()));
    for signal in [None, Some("TERM")] {
        let mut host = Host::start(&place, &server);
        let id = host.thread("ask");
        host.say(&id, "one");
        let queued = ["two", "three"].map(
            |text| json!({"threadId": id, "queueId": host.say(&id, text)["queueId"], "text": text}),
        );
        let end = match signal {
            None => host.close(),
            Some(name) => {
                host.live.signal(name);
                host.live.wait().exited(143)
            }
        };
        assert_eq!(json!(named(&end.lines(), "turn/dropped")), json!(queued));
        assert_has(&end.stderr, "2 queued messages that never ran");
    }
}

#[test]
fn messages_sent_without_waiting_keep_their_order_up_to_a_full_queue() {
    let (place, server) = (Place::new(), Server::play([silence(), text("ok"), silence()]));
    let mut host = Host::start(&place, &server);
    let id = host.thread("ask");
    host.close();
    let mut host = Host::start(&place, &server);
    for number in 0..300 {
        let policy = if number % 50 == 1 { json!({"approvalPolicy": "ask"}) } else { json!({}) };
        host.ask("turn/start", with(saying(&id, &number.to_string()), policy));
    }
    for request in 1..=300 {
        let response = host.take(json!({"id": request}));
        let (queued, full) = (&response["result"]["queued"], &response["error"]["data"]["code"]);
        assert!(
            if request <= 257 { *queued == (request > 1) } else { full == "busy" },
            "{response}"
        );
    }
    server.request(0);
    host.call("turn/interrupt", of(&id));
    assert_eq!(server.request(2).users.concat().replace('\n', ""), "012");
    assert_eq!(
        named(&host.close().lines(), "turn/completed").pop().unwrap()["turn"]["reason"],
        "restart"
    );
}

#[test]
fn threads_run_side_by_side() {
    let (place, server) = (Place::new(), Server::with(|it| text(&it.users[0]).stall()));
    let mut host = Host::start(&place, &server);
    let threads: Vec<_> = (0..8).map(|_| host.thread("ask")).collect();
    for id in &threads {
        host.say(id, string(id));
        host.take(json!({"params": {"threadId": id, "delta": id}}));
    }
    for id in threads.iter().rev() {
        host.call("turn/interrupt", of(id));
        assert_eq!(host.hear("turn/completed")["threadId"], *id);
    }
    host.close();
}

#[test]
fn neither_an_answer_nor_an_interrupt_waits_behind_a_slow_request() {
    let (place, server) = (Place::new(), Server::play([write("a"), silence()]).listing(silence()));
    let mut host =
        Host::of(place.treadle(&["app-server", "--context-window=99999"]).model(&server));
    let id = host.thread("ask");
    host.say(&id, "go");
    host.find(json!({"method": CHANGE}));
    // To know whether there is such a model, it must ask the server, which never says.
    let slow = host.ask("turn/start", with(saying(&id, "next"), json!({"model": "unlisted"})));
    host.decide(CHANGE, "accept");
    server.request(1);
    host.call("turn/interrupt", of(&id));
    let lines = host.finish();
    assert!(place.has("a") && lines.iter().all(|line| line["id"] != slow));
}

#[test]
fn a_retry_starts_its_item_over_and_a_failure_is_told_without_the_key() {
    let refusal = json!({"error": {"message": format!("bad key {KEY}")}}).to_string();
    let server = Server::play([text("lost words").cut(), text("kept"), status(401, &[], &refusal)]);
    let place = Place::new();
    place.configure(json!({"retry_wait": 0.001}));
    let mut host =
        Host::of(place.treadle(&["app-server"]).env("TREADLE_API_KEY", KEY).model(&server));
    let id = host.thread("ask");
    let lines = host.turn(&id, "one");
    assert_eq!(named(&lines, "turn/retrying")[0]["attempt"], 1);
    assert_eq!(each(&json!(completed(&lines)), "text"), ["one", "kept"]);
    host.say(&id, &format!("my key is {KEY}"));
    let turn = host.ending();
    assert_fits(&turn, json!({"status": "failed", "error": {"code": "provider"}}));
    assert_has(string(&turn["error"]["message"]), "bad key");
    assert_eq!(host.state(&id)["state"], "error");
    assert_eq!(host.turns(&id)[1]["error"]["message"], turn["error"]["message"]);
    host.call("thread/name/set", with(of(&id), json!({"name": KEY})));
    assert_has(string(&host.state(&id)["title"]), "[secret:");
    assert_lacks(&host.close().stdout, KEY);
}

#[test]
fn an_interrupted_command_is_completed_as_such() {
    let (place, server) = (Place::new(), Server::play([shell("echo up; sleep 600")]));
    let mut host = Host::start(&place, &server);
    let id = host.thread("full");
    host.say(&id, "go");
    host.hear("item/commandExecution/outputDelta");
    assert_eq!(host.state(&id)["state"], "tool");
    assert_eq!(host.turns(&id)[0]["items"][1]["status"], "inProgress");
    host.call("turn/interrupt", of(&id));
    assert_eq!(completed(&host.finish())[1]["status"], "interrupted");
    host.close();
}

#[test]
fn a_compaction_is_a_turn_of_its_own() {
    let long = "word ".repeat(2000);
    let server =
        Server::play([text(&long), text("short"), silence(), text("The notes."), text("ok")]);
    let place = Place::new();
    let mut host = Host::start(&place, &server);
    let id = host.thread("ask");
    let states = |lines: &[Value]| {
        let updates = json!(named(lines, "thread/compaction/updated"));
        assert!(each(&updates, "reason").iter().all(|it| *it == "manual"));
        each(&updates, "state").join(" ")
    };
    host.call("thread/compact/start", of(&id));
    assert_eq!(states(&host.finish()), "skipped");
    host.turn(&id, "one");
    host.turn(&id, "two");
    host.call("thread/compact/start", of(&id));
    server.request(2);
    assert_eq!(host.state(&id)["state"], "compacting");
    host.call("turn/interrupt", of(&id));
    assert_eq!(states(&host.finish()), "writing interrupted");
    host.call("thread/compact/start", with(of(&id), json!({"instructions": "Keep the names"})));
    let lines = host.finish();
    assert_eq!(states(&lines), "writing packed");
    assert_has(&server.request(3).users[0], "Keep the names");
    assert_eq!(completed(&lines)[0]["type"], "contextCompaction");
    assert_eq!(host.turns(&id)[4]["items"], json!(completed(&lines)));
    host.turn(&id, "three");
    assert_has(&server.request(4).users[0], "The notes.");
    host.close();
}
