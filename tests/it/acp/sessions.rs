//! Opening, listing and closing sessions, and their options.

use super::*;

fn option<'a>(result: &'a Value, id: &str) -> &'a Value {
    result["configOptions"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap()
}

#[test]
fn load_replays_before_its_response_and_resume_replays_nothing() {
    let checklist = json!({"plan": [{"step": "Look", "status": "completed"}]});
    let steps = [
        edit("a.txt", "one", "two").thinking("seal"),
        call("update_plan", checklist),
        text("Done"),
    ];
    let (place, server) = (Place::new(), Server::play(steps.into_iter().chain([text("Yes")])));
    place.write("a.txt", "one\n");
    let mut first = Editor::new(&place, &server);
    first.result("session/set_mode", json!({"modeId": "full-access"}));
    first.turn("Change it");
    let saved = json!({"sessionId": first.session, "cwd": place.project, "mcpServers": []});
    first.child.close().exited(0);

    let mut editor = Editor::start(place.treadle(&["acp"]).model(&server), json!({}));
    let lines = editor.exchange("session/load", saved.clone());
    assert_eq!((&*chunks(&lines, "user_message_chunk"), &*said(&lines)), ("Change it", "Done"));
    assert_eq!(chunks(&lines, "agent_thought_chunk"), THOUGHT);
    let diff = json!([{"path": place.path("a.txt"), "oldText": "one\n", "newText": "two\n"}]);
    assert_fits(
        updates(&lines, "tool_call_update")[0],
        json!({"status": "completed", "content": diff}),
    );
    assert_fits(updates(&lines, "plan")[0], json!({"entries": [{"content": "Look"}]}));
    assert_eq!(lines.last().unwrap()["result"]["modes"]["currentModeId"], "manual");
    assert_eq!(said(&editor.exchange("session/load", saved.clone())), "Done");

    editor.session = saved["sessionId"].clone();
    editor.result("session/close", json!({}));
    assert_eq!(said(&editor.exchange("session/resume", saved)), "");
    editor.turn("Sure?");
    assert_eq!(server.request(3).users, ["Change it", "Sure?"]);
}

#[test]
fn a_secret_in_signed_reasoning_is_masked_when_it_is_replayed() {
    let (place, server) = (Place::new(), Server::play([text("Hi").thinking("seal")]));
    place.run(&server, &["--api-type=anthropic", "go"]).exited(0);
    let mut command = place.treadle(&["acp", "--secret-env=HUSH"]);
    let mut editor = Editor::start(command.env("HUSH", THOUGHT).model(&server), json!({}));
    let saved = json!({"sessionId": place.session(), "cwd": place.project});
    assert_eq!(
        chunks(&editor.exchange("session/load", saved), "agent_thought_chunk"),
        "[secret:HUSH]"
    );
}

#[test]
fn a_provider_that_is_slow_to_list_its_models_keeps_no_closed_session_locked() {
    let place = Place::new();
    place.run(&Server::play([text("Hi")]), &["go"]).exited(0);
    let server = Server::play([]).listing(silence());
    let mut editor = Editor::start(place.treadle(&["acp"]).model(&server), json!({}));
    let saved = json!({"sessionId": place.session(), "cwd": place.project});
    for method in ["session/resume", "session/close", "session/resume"] {
        editor.result(method, saved.clone());
    }
}

#[test]
fn a_long_conversation_is_replayed_whole() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    let mut editor = Editor::new(&place, &server);
    let messages = ["a", "b", "c", "d", "e"].map(|letter| format!("{letter} ").repeat(600_000));
    messages.iter().for_each(|message| drop(editor.turn(message)));
    let lines = editor.exchange("session/load", json!({"cwd": place.project}));
    assert!(chunks(&lines, "user_message_chunk") == messages.concat());
}

#[test]
fn a_session_is_loaded_only_by_its_whole_id_and_in_its_own_folder() {
    let (place, server) = (Place::new(), Server::play([text("Hi")]));
    place.run(&server, &["hello"]).exited(0);
    let (id, cwd) = (place.session(), &place.project);
    let mut editor = Editor::start(place.treadle(&["acp"]).model(&server), json!({}));
    for wrong in ["", &id[..8], &format!("{:36}", &id[..8]), &"0".repeat(36)] {
        editor.refused("session/load", json!({"sessionId": wrong, "cwd": cwd}), -32002, "session");
    }
    editor.refused(
        "session/load",
        json!({"sessionId": id, "cwd": place.home}),
        -32602,
        "belongs to",
    );
    assert_eq!(said(&editor.exchange("session/load", json!({"sessionId": id, "cwd": cwd}))), "Hi");
}

#[test]
fn the_list_comes_in_pages_and_by_folder() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    let mut editor = Editor::new(&place, &server);
    editor.result("session/set_config_option", json!({"configId": "effort", "value": "low"}));
    for number in 0..51 {
        editor.open(json!({"cwd": place.project}));
        editor.turn(&format!("Task {number}"));
        editor.result("session/close", json!({}));
    }
    let first = editor.result("session/list", json!({"cwd": place.project}));
    let rest = editor.result("session/list", json!({"cursor": first["nextCursor"]}));
    let titles = [&first, &rest].map(|page| column(&page["sessions"], "title")).concat();
    assert!(titles.len() == 51 && (0..51).all(|it| titles.contains(&&*format!("Task {it}"))));
    assert_fits(&rest["sessions"], json!([{"cwd": place.project}]));
    assert!(rest["nextCursor"].is_null());
    assert_eq!(
        editor.result("session/list", json!({"cwd": place.path("gone")})),
        json!({"sessions": []})
    );
}

#[test]
fn closing_cancels_only_that_sessions_turn_and_can_be_repeated() {
    let (place, server) = (Place::new(), Server::play([text("Wait").stall(), text("Other")]));
    let mut editor = Editor::new(&place, &server);
    let (stalled, prompt) = (json!({"sessionId": editor.session}), editor.say("one"));
    editor.update(json!({"sessionUpdate": "agent_message_chunk"}));
    editor.open(json!({"cwd": place.home}));
    assert_eq!(said(&editor.turn("two")), "Other");
    let closing = editor.send("session/close", stalled.clone());
    editor.ended(prompt, "cancelled");
    editor.until_response(closing);
    server.wait_closed(1);
    editor.result("session/close", stalled.clone());
    editor.refused("session/prompt", stalled, -32002, "no session");
    editor.result("session/set_mode", json!({"modeId": "plan"}));
}

#[test]
fn a_listed_model_can_be_chosen_and_stays_with_the_session() {
    let list = status(200, &[], r#"{"data":[{"id":"test-model"},{"id":"larger"}]}"#);
    let (place, server) = (Place::new(), Server::with(|_| text("ok")).listing(list));
    let mut editor = Editor::new(&place, &server);
    let offer = editor.update(json!({"sessionUpdate": "config_option_update"}));
    assert_eq!(
        column(&option(&offer, "model")["options"], "value"),
        ["test/test-model", "test/larger"]
    );
    for (id, value) in [("model", "test/larger"), ("effort", "high"), ("mode", "auto")] {
        let result =
            editor.result("session/set_config_option", json!({"configId": id, "value": value}));
        assert_eq!(option(&result, id)["currentValue"], value);
    }
    editor.turn("hi");
    assert_fits(&server.request(0).json, json!({"model": "larger", "reasoning_effort": "high"}));
    editor.result("session/close", json!({}));
    let resumed = editor.result("session/resume", json!({"cwd": place.project}));
    assert_eq!(option(&resumed, "model")["currentValue"], "test/larger");
    let fresh = editor.open(json!({"cwd": place.project}));
    assert_eq!(option(&fresh, "model")["currentValue"], "test/test-model");
}

#[test]
fn the_clients_mcp_servers_give_tools_and_commands_and_their_variables_stay_unseen() {
    let steps =
        [call("mcp__db__look", json!({"text": "marigold"})), text("Seen"), text("Reviewed")];
    let (place, server) = (Place::new(), Server::play(steps));
    let mut editor = Editor::start(place.treadle(&["acp"]).model(&server), json!({}));
    let mut entry = crate::mcp::local(&[]);
    (entry["name"], entry["env"]) = (json!("db"), json!([{"name": "TOKEN", "value": "hush-hush"}]));
    editor.open(json!({"cwd": place.project, "mcpServers": [entry]}));
    editor.child.until_true("its prompt", |line| line.to_string().contains("mcp__db__review"));
    editor.result("session/set_mode", json!({"modeId": "full-access"}));
    editor.turn("Look");
    assert_has(&server.request(1).results[0], "marigold");
    editor.turn("/mcp__db__review a.rs");
    assert_has(&server.request(2).users[1], r#"Review {"file":"a.rs"}"#);
    assert_has(&said(&editor.turn("/mcp")), "MCP server db connected");
    let done = editor.child.close().exited(0);
    assert_lacks(
        &(done.stdout + &done.stderr + &place.read(place.journal_path(&place.session()))),
        "hush-hush",
    );
}
