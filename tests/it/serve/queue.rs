//! Messages that wait for a turn, join it or replace it, and what comes attached to them.

use super::*;

fn at(name: &str, index: i64) -> Value {
    json!({"op": name, "index": index})
}

/// A turn for "first" that waits for its model, with these behind it.
fn busy(place: &Place, server: &Server, queued: &[&str]) -> Live {
    let mut host = serve(place, server, &[FULL]);
    host.send(message("first"));
    host.expect("connecting");
    server.request(0);
    queued.iter().for_each(|content| drop(ask(&mut host, message(content))));
    host
}

fn pending(lines: &[Value]) -> &Value {
    &of_type(lines, "pending_messages").last().unwrap()["messages"]
}

#[test]
fn a_steered_message_is_read_between_the_calls_and_the_next_request() {
    let steps = [shell("echo ran").held(), text("ok"), text("later")];
    let (place, server) = (Place::new(), Server::play(steps));
    let mut host = busy(&place, &server, &["a", "b"]);
    let lines = ask(&mut host, at("steer", -1));
    assert_eq!(outline(&lines), "<steering> pending_messages");
    assert_eq!(pending(&lines), &json!(["a"]));
    server.release();
    let lines = host.until("connecting");
    assert_has(&outline(&lines), "tool_output user_message pending_messages connecting");
    host.expect(state("ready"));
    assert_eq!(server.request(1).users, ["first", "b"]);
    assert_has(&server.request(1).results[0], "ran");
    assert_eq!(server.request(2).users, ["first", "b", "a"]);
    assert_eq!(of_type(&place.journal(), "end").len(), 2);
}

#[test]
fn a_steered_message_that_is_not_read_is_the_next_turn() {
    let (place, server) = (Place::new(), Server::play([text("1").held(), text("2"), text("3")]));
    let mut host = busy(&place, &server, &["a", "b"]);
    ask(&mut host, at("steer", 1));
    server.release();
    assert_eq!(pending(&host.until(state("queued: 2"))), &json!(["b", "a"]));
    host.expect(state("ready"));
    assert_eq!(server.request(2).users, ["first", "b", "a"]);
}

#[test]
fn a_steered_message_that_a_hook_holds_up_outlives_an_interrupt() {
    let (place, server) = (Place::new(), Server::play([shell("true").held(), text("ok")]));
    place.sh("mkfifo entered");
    let hook = "if grep -q slow && mkdir once; then echo > entered; sleep 600; fi";
    place.configure(json!({"hooks": {"user_prompt_submit": [{"command": hook}]}}));
    let mut host = busy(&place, &server, &["slow"]);
    ask(&mut host, op("steer"));
    server.release();
    place.sh("cat entered");
    host.send(op("interrupt"));
    host.expect(state("interrupted"));
    host.expect(state("ready"));
    assert_eq!(server.request(1).users, ["first", "slow"]);
}

#[test]
fn steering_an_image_or_interrupting_with_an_index_starts_that_message_at_once() {
    for (sent, images) in [(at("steer", 1), json!(["a.png"])), (at("interrupt", 1), json!([]))] {
        let (place, server) = (Place::new(), Server::play([silence(), text("2"), text("3")]));
        place.write("a.png", PNG);
        let mut host = busy(&place, &server, &["a"]);
        ask(&mut host, json!({"op": "user_message", "content": "b", "images": images}));
        host.send(sent);
        let lines = host.until("user_message");
        assert_eq!(outline(&lines), "<steering> pending_messages user_message");
        assert_eq!(pending(&lines), &json!(["a"]));
        host.expect(state("ready"));
        assert_eq!(server.request(2).users, ["first", "b", "a"]);
    }
}

#[test]
fn unqueue_hands_a_message_back_and_queue_move_reorders() {
    let (place, server) = (Place::new(), Server::play([text("1").held(), text("2"), text("3")]));
    let image = place.write("a.png", PNG);
    let mut host = busy(&place, &server, &["a", "b", "c"]);
    let attached = json!({"content": "d", "images": [image], "files": [image]});
    host.send(json!({"op": "user_message", "content": "d", "images": [image], "files": [image]}));
    host.expect(json!({"type": "model_status", "state": "queued: 4"}));
    let lines = ask(&mut host, at("unqueue", -1));
    assert_eq!(outline(&lines), "pending_messages unqueued");
    assert_fits(lines.last().unwrap(), attached);
    for (index, to, order) in
        [(0, 2, ["b", "c", "a"]), (-1, 0, ["a", "b", "c"]), (1, -1, ["a", "c", "b"])]
    {
        let moved = json!({"op": "queue_move", "index": index, "to": to});
        assert_eq!(answer(&mut host, moved, "pending_messages")["messages"], json!(order));
    }
    let lines = ask(&mut host, json!({"op": "unqueue", "discard": true}));
    assert_eq!(outline(&lines), "pending_messages");
    server.release();
    host.expect(state("ready"));
    assert_eq!(server.request(2).users, ["first", "c", "b"]);
}

#[test]
fn an_op_with_nothing_to_act_on_is_silent() {
    let (place, server) = (Place::new(), Server::play([silence()]));
    let mut host = serve(&place, &server, &[]);
    for sent in [op("steer"), op("unqueue"), op("interrupt"), at("interrupt", 0)] {
        assert_eq!(outline(&ask(&mut host, sent)), "");
    }
    let mut host = busy(&place, &server, &["a"]);
    for index in [1, -2, i64::MAX, i64::MIN] {
        let moves = [(index, 0), (0, index)]
            .map(|it| json!({"op": "queue_move", "index": it.0, "to": it.1}));
        for sent in
            ["steer", "unqueue", "interrupt"].map(|name| at(name, index)).into_iter().chain(moves)
        {
            assert_eq!(outline(&ask(&mut host, sent)), "");
        }
    }
    assert_eq!(pending(&ask(&mut host, message("b"))), &json!(["a", "b"]));
}

#[test]
fn an_invalid_op_leaves_the_request_and_the_queue_as_they_were() {
    let steps = [shell("touch made"), text("1"), text("2"), text("3")];
    let (place, server) = (Place::new(), Server::play(steps));
    let mut host = serve(&place, &server, &[]);
    host.send(message("first"));
    host.expect("approval_request");
    ask(&mut host, message("a"));
    for (sent, cause) in [
        (op("user_message"), "content must be a string"),
        (message(" \n"), "empty"),
        (json!({"op": "user_message", "content": "x", "images": "a.png"}), "images must be a list"),
        (json!({"op": "user_message", "content": "x", "files": [1]}), "files[0] must be a string"),
        (op("command"), "input must be"),
        (json!({"op": "steer", "index": "0"}), "index must be a whole number"),
        (json!({"op": "interrupt", "index": 0.5}), "index must be a whole number"),
        (json!({"op": "unqueue", "discard": "yes"}), "discard must be true or false"),
        (at("queue_move", 0), "to must be"),
        (op("continue"), "a turn is already running"),
        (op("set_approval_mode"), "mode must be"),
        (set_mode("yolo"), "unknown approval mode"),
        (json!({"op": "approve_plan", "id": "plan-0", "decision": "approve"}), "unknown plan"),
        (json!({"op": "set_attended", "attended": 0}), "attended must be"),
        (
            json!({"op": "decide_action", "action": "act-0", "decision": "allow"}),
            "unknown deferred",
        ),
        (op("subagent_transcript"), "agent_id must be"),
        (json!(["interrupt"]), "unknown op"),
        (json!("/approve call_1"), "usage: /approve"),
        (json!("/fly"), "unknown command: /fly"),
    ] {
        assert_refused(&mut host, sent, cause);
    }
    for line in
        ["/new", "/resume other", "/rewind e1", "/checkout e1", "/compact", "/pin a", "/login a b"]
    {
        assert_refused(&mut host, line, "a turn is already running");
    }
    assert_eq!(pending(&ask(&mut host, message("b"))), &json!(["a", "b"]));
    host.send(approve("call_1", "allow"));
    host.expect(state("ready"));
    assert!(place.has("made"));
    assert_eq!(server.request(3).users, ["first", "a", "b"]);
}

#[test]
fn a_full_queue_refuses_and_keeps_what_it_has() {
    let (place, server) = (Place::new(), Server::play([silence()]));
    let mut host = busy(&place, &server, &["m"; 256]);
    assert_refused(&mut host, message("one more"), "the queue is full");
    assert_eq!(pending(&ask(&mut host, op("unqueue"))), &json!(vec!["m"; 255]));
}

#[test]
fn continue_runs_a_turn_on_the_history_as_it_is() {
    let steps = [status(401, &[], "no"), text("answer"), text("more")];
    let (place, server) = (Place::new(), Server::play(steps));
    let mut host = serve(&place, &server, &[]);
    assert_refused(&mut host, op("continue"), "nothing to continue");
    turn(&mut host, "go");
    for reply in ["answer", "more"] {
        host.send(op("continue"));
        let lines = host.until(state("ready"));
        assert!(outline(&lines).starts_with("<streaming> connecting"), "{lines:?}");
        assert_eq!(joined(&lines, "assistant_delta", "delta"), reply);
    }
    assert_eq!(server.request(1).body, server.request(0).body);
}

#[test]
fn images_go_to_the_model_and_an_unusable_one_is_skipped() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    let (image, _) = (place.write("a.png", PNG), place.write("b.png", "text"));
    let images = |number| {
        String::from_utf8(server.request(number).body).unwrap().matches("image/png").count()
    };
    let mut host = serve(&place, &server, &["--api-type=anthropic"]);
    host.send(json!({"op": "user_message", "content": "", "images": ["gone.png", image, "b.png"]}));
    let lines = host.until(state("ready"));
    assert_in_order(
        &joined(&lines, "info", "message"),
        &["skipped attachment", "gone.png", "b.png"],
    );
    assert_eq!(images(0), 1);

    assert_refused(&mut host, "/image b.png", "not a PNG");
    answer(&mut host, "/image \"a.png\"", "info");
    assert!(outline(&turn(&mut host, "two")).starts_with("user_message"));
    turn(&mut host, "three");
    assert_eq!((images(1), images(2)), (2, 2));
    assert_eq!(
        answer(&mut host, "/transcript", "transcript")["items"][0]["images"],
        json!([image])
    );
}

#[test]
fn an_image_past_the_limit_is_refused_and_displaces_none() {
    let (place, server) = (Place::new(), Server::play([]));
    place.write("a.png", PNG);
    let mut host = serve(&place, &server, &[]);
    (0..32).for_each(|_| drop(answer(&mut host, "/image a.png", "info")));
    assert_refused(&mut host, "/image a.png", "32 images are attached already");
}

#[test]
fn files_are_named_to_the_model_which_may_read_them_and_are_listed_beside_the_text() {
    let place = Place::new();
    let file = place.write(place.root.join("elsewhere/notes.csv"), "a,b\n");
    let server = Server::play([call("read", json!({"path": file})), text("ok")]);
    let mut host = serve(&place, &server, &[]);
    host.send(json!({"op": "user_message", "content": "look", "files": [file]}));
    let shown = json!({"content": "look", "files": [file]});
    assert_fits(&host.until(state("ready"))[0], shown.clone());
    let line = format!("[Attached file \"notes.csv\" is saved at: {}]", file.display());
    assert_in_order(&server.request(0).users[0], &["look", "\n", &line]);
    assert_has(&server.request(1).results[0], "a,b");
    assert_fits(&answer(&mut host, "/transcript", "transcript")["items"][0], shown);
}
