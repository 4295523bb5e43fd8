//! What real clients send and need, and several of them on one session.

use super::*;

#[test]
fn half_an_emoji_is_a_replacement_character_and_a_broken_request_is_answered() {
    let place = Place::new();
    let cut = r#"{"choices":[{"delta":{"content":"x\ud83d"},"finish_reason":"stop"}]}"#;
    let server = Server::play([sse([format!("data: {cut}\n\ndata: [DONE]\n\n")])]);
    let mut client = Client::start(&place, &server);
    let session = client.session("danger");
    let params = format!(r#"{{"sessionId":{session},"message":"a\ud83d \\ud83d \ud83d\ude00"}}"#);
    client
        .live
        .send_bytes(format!("{{\"id\":70,\"method\":\"session.send\",\"params\":{params}}}\n"));
    assert_eq!(client.take(json!({"id": 70}))["result"]["content"], "x\u{FFFD}");
    assert_has(&String::from_utf8(server.request(0).body).unwrap(), "a\u{FFFD} \\\\ud83d 😀");

    let lines: [(&[u8], Value); 3] = [
        (br#"{"method":"x","params":{"id":1,"a":NaN,"b":"\"id\":2"},"id":"late"}"#, json!("late")),
        (b"{\"id\": 71, \"method\":\"x\",\"params\":\"\xFF\"}", json!(71)),
        (br#"{"id":72,"method":"session.list","params":{"#, json!(72)),
    ];
    for (line, id) in lines {
        client.live.send_bytes([line, b"\n"].concat());
        assert_eq!(client.take(json!({"id": id}))["error"]["code"], -32700);
    }
}

#[test]
fn processes_take_turns_in_an_idle_session_and_only_work_makes_it_busy() {
    let place = Place::new();
    let job = call("shell", json!({"command": "sleep 99", "background": true}));
    let server = Server::play([
        text("One"),
        text("Two"),
        text("Three").held(),
        job,
        text("Started"),
        text("Last"),
    ]);
    let mut first = Client::start(&place, &server);
    let session = first.session("danger");
    let of = json!({"sessionId": session});
    first.turn(&session, "from the first");
    let mut second = Client::start(&place, &server);
    second.call("session.resume", of.clone());
    second.turn(&session, "from the second");

    let running = first.say(&session, "the first again");
    let sent = String::from_utf8(server.request(2).body).unwrap();
    assert_in_order(&sent, &["from the first", "One", "from the second", "Two", "first again"]);
    assert_has(string(&second.turn(&session, "too early")["message"]), "in use by another process");
    server.release();
    first.result(running);

    first.turn(&session, "start a job");
    assert_has(string(&second.turn(&session, "too early")["message"]), "has live jobs");
    first.call("session.archive", of);
    assert_eq!(second.turn(&session, "now")["content"], "Last");
    assert_lacks(&json!(place.journal()).to_string(), "too early");
    place.treadle(&["audit", "verify", string(&session)]).start().wait().exited(0);
}

#[test]
fn an_archived_session_is_closed_and_still_takes_a_message_in_its_mode() {
    let place = Place::new();
    let server = Server::play([text("One"), shell("touch made"), text("Two")]);
    let mut client = Client::start(&place, &server);
    let session = client.session("danger");
    client.turn(&session, "first");
    client.call("session.rename", json!({"sessionId": session, "title": "A name"}));
    client.call("session.archive", json!({"sessionId": session}));
    assert_fits(
        &client.call("session.list", json!({}))[0],
        json!({"title": "A name", "status": "archived"}),
    );
    assert_eq!(client.turn(&session, "second")["content"], "Two");
    assert!(place.has("made"));
    client.call("session.archive", json!({"sessionId": session, "restore": true}));
    assert_eq!(client.call("session.list", json!({}))[0]["status"], "active");
}

#[test]
fn the_terminal_client_gets_checklists_numbered_diffs_and_init() {
    let place = Place::new();
    place.write("a.sql", "one\n-- two\nthree\n");
    let steps = json!([{"step": "first", "status": "completed"}, {"step": "second", "status": "in_progress"}]);
    let edit = json!({"path": "a.sql", "old_string": "-- two", "new_string": "2\n3"});
    let server = Server::play([
        call("update_plan", json!({"plan": steps})),
        call("edit", edit),
        text("Done"),
    ]);
    let mut client = Client::start(&place, &server);
    let session = client.session("danger");
    client.turn(&session, "go");
    let list = client.event("tool_complete");
    assert_eq!(list["result"], "[x] first\n[~] second");
    assert!(string(&list["text"]).starts_with('{'), "{list}");
    let change = client.event("tool_complete");
    let numbered = "\n 1 one\n-2 -- two\n+2 2\n+3 3\n 4 three\n";
    assert_eq!(change["result"], format!("{}{numbered}", string(&change["text"])));

    assert_eq!(client.call("commands.list", json!({}))[0]["name"], "init");
    let init = json!({"name": "init", "args": ["in", "German"]});
    assert_in_order(
        string(&client.call("commands.resolve", init.clone())["prompt"]),
        &["AGENTS.md", "in German"],
    );
    place.write(place.configure(json!({})).with_file_name("commands/init.md"), "My own");
    assert_has(string(&client.call("commands.resolve", init)["prompt"]), "My own");
    assert_eq!(client.call("commands.list", json!({})).as_array().unwrap().len(), 1);
}
