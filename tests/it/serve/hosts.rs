//! The other ways in: `--headless`, `--chat`, and with the Desktop client as the host.

use super::*;

fn desktop(place: &Place, server: &Server) -> Live {
    let config = json!({"provider": "desk", "base_url": server.url(), "protocol": "chat",
        "model": "a", "models": [{"name": "a"}, {"name": "b"}]});
    place.write(place.home.join(".jucode/config.json"), config.to_string());
    let mut host = place.treadle(&["serve"]).env("JUCODE_DESKTOP", "1").start();
    host.expect("agent_runs");
    host
}

#[test]
fn headless_denies_what_would_ask_and_ends_with_a_result() {
    let (place, server) = (Place::new(), Server::play([shell("touch made"), text("I could not.")]));
    let ran = place.treadle(&["--headless", "make", "it"]).model(&server).start().wait().exited(0);
    let lines = ran.lines();
    assert!(
        lines[0]["type"] == "startup" && lines.iter().all(|line| line.get("session").is_none())
    );
    assert_has(&outline(&lines), "approval_request tool_output");
    let result = json!({"type": "final_result", "status": "ready", "result": "I could not.", "denied": 1,
        "tool_calls": 1, "input_tokens": 20, "output_tokens": 10, "session_id": place.session()});
    assert_fits(&ran.last(), result);
    assert_eq!((server.request(0).users, place.has("made")), (vec!["make it".into()], false));
}

#[test]
fn headless_reads_its_task_from_stdin_and_waits_for_its_subagents() {
    let place = Place::new();
    let spawn = json!({"name": "spawn_agent", "arguments": {"task_name": "a", "message": "m"}});
    let touch = json!({"name": "write", "arguments": {"path": "made", "content": "x"}});
    let script = json!({"replies": [{"calls": [spawn]}, "early", "late"], "agents": {"a": [{"calls": [touch]}, "ok"]}});
    place.write("../script.json", script.to_string());
    let mut child =
        place.treadle(&["--headless", FULL, "--provider=script", "--model=../script.json"]).start();
    child.send_bytes("the task\n");
    let ran = child.close().exited(0);
    assert_eq!(joined(&ran.lines(), "user_message", "content").trim(), "the task");
    assert_eq!((&ran.last()["result"], place.has("made")), (&json!("late"), true));
}

#[test]
fn headless_exits_with_1_after_an_error() {
    let (place, server) = (Place::new(), Server::play([status(401, &[], "bad key")]));
    let with = |args: &[&str]| place.treadle(args).model(&server).finish();
    let without_model = place.treadle(&["--headless", "go"]).finish();
    for ran in
        [with(&["--headless", "go"]), with(&["--headless", "--resume=0123", "go"]), without_model]
    {
        let ran = ran.exited(1);
        assert_eq!(of_type(&ran.lines(), "error").len(), 1);
        assert_fits(&ran.last(), json!({"type": "final_result", "status": "error"}));
    }
}

#[test]
fn chat_leaves_the_project_and_its_instructions_behind() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    let chats = place.state.join("chats");
    place.write("AGENTS.md", "Project rules.");
    place.write(chats.join("AGENTS.md"), "Project rules.");
    let mut below = place.treadle(&["serve"]);
    below.current_dir(&chats);
    for mut command in [place.treadle(&["serve", "--chat"]), below] {
        let mut host = command.model(&server).start();
        assert_eq!(host.expect("startup")["cwd"], json!(chats));
        ask(&mut host, "/new");
        turn(&mut host, "hello");
        assert_lacks(&server.requests().pop().unwrap().system, "Project rules.");
    }
}

#[test]
fn a_model_chosen_in_the_desktop_client_leaves_treadles_config_alone() {
    let (place, server) = (Place::new(), Server::play([text("ok")]));
    let mut host = desktop(&place, &server);
    assert_fits(
        &answer(&mut host, "/model b high", "model_status"),
        json!({"provider": "desk", "model": "b"}),
    );
    turn(&mut host, "go");
    assert_eq!(server.request(0).json["model"], "b");
    assert!(!place.has(place.state.join("config.json")));
}

#[test]
fn the_desktop_client_gets_back_an_approval_card_that_it_has_dismissed() {
    let (place, server) = (Place::new(), Server::play([shell("touch made"), text("1"), text("2")]));
    let mut host = desktop(&place, &server);
    host.send(message("one"));
    let request = host.expect("approval_request");
    for (sent, before) in [(message("two"), "pending_messages <queued: 1>"), (op("fly"), "error")] {
        host.send(sent);
        let lines = host.until("approval_request");
        assert_eq!(outline(&lines), format!("{before} <streaming> approval_request"));
        assert_eq!(lines.last(), Some(&request));
    }
    host.send(set_mode("full-auto"));
    assert!(of_type(&host.until(state("ready")), "approval_request").is_empty());
    assert!(place.has("made"));
}

#[test]
fn only_the_desktop_client_gets_its_own_names_counts_and_chats() {
    for (is_desktop, edit, usages) in [("1", "str_replace", 4), ("0", "edit", 5)] {
        let place = Place::new();
        let chats = place.home.join(".jucode/chats");
        place.write(chats.join("AGENTS.md"), "PROJECT RULES");
        place.write("a", "one\n");
        let calling = |name, arguments| json!({"calls": [{"name": name, "arguments": arguments}], "usage": {"input": 1}});
        let done = json!({"text": "ok", "usage": {"input": 1}});
        let replies = [
            calling("edit", json!({"path": "a", "old_string": "one", "new_string": "1"})),
            calling("spawn_agent", json!({"task_name": "a", "message": "m"})),
            calling("wait_agent", json!({})),
            done.clone(),
        ];
        let script = json!({"replies": replies, "agents": {"a": [done]}});
        let script = place.write("../script.json", script.to_string());
        let start = |folder: &std::path::Path| {
            let mut command = place.treadle(&["serve", FULL, "--provider=script", "--model"]);
            command.arg(&script).env("JUCODE_DESKTOP", is_desktop).current_dir(folder).start()
        };
        let lines = turn(&mut start(&place.path(".")), "go");
        let outputs = of_type(&lines, "tool_output");
        assert_eq!((string(&outputs[0]["name"]), of_type(&lines, "usage").len()), (edit, usages));
        assert_eq!(card(outputs[2])["kind"], "text");

        let context = joined(&ask(&mut start(&chats), "/context"), "info", "message");
        assert_eq!(context.contains("Memory files"), is_desktop == "0");
    }
}
