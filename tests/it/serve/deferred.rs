//! Sessions that nobody attends: calls that would ask are put off, and decided later.

use super::*;

const APPEND: &str = "echo ran >> log; echo out";

pub fn attend(attended: bool) -> Value {
    json!({"op": "set_attended", "attended": attended})
}

pub fn decide(action: &Value, decision: &str) -> Value {
    json!({"op": "decide_action", "action": action["id"], "decision": decision})
}

fn unattended(place: &Place, server: &Server) -> Live {
    let mut host = serve(place, server, &[]);
    assert_eq!(answer(&mut host, attend(false), "attended")["attended"], false);
    host
}

#[test]
fn a_call_is_put_off_once_and_its_decision_is_reported_and_reused() {
    for (decision, log) in [("allow", "ran\nran\n"), ("deny", "")] {
        let same = call("bash", json!(format!(r#"{{ "command" : "{APPEND}" }}"#)));
        let steps = [shell(APPEND), same, text("waiting"), shell(APPEND), text("done")];
        let (place, server) = (Place::new(), Server::play(steps));
        place.write("log", "");
        let mut host = unattended(&place, &server);
        let lines = turn(&mut host, "go");
        assert_has(&outline(&lines), "tool_start action_deferred tool_output");
        let [action] = of_type(&lines, "action_deferred")[..] else { panic!("{lines:?}") };
        let id = format!("act-{}-{}", action["created_at"], &string(&action["digest"])[..8]);
        let expected = json!({"id": id, "session_id": place.session(), "cwd": place.project,
            "call_id": "call_1", "name": "bash", "summary": APPEND, "subagent_id": null,
            "arguments": json!({"command": APPEND}).to_string()});
        assert_fits(action, expected);
        server
            .request(2)
            .results
            .iter()
            .for_each(|told| assert_in_order(told, &["confirmation", &id]));
        assert_eq!(place.read("log"), "");

        assert_refused(&mut host, decide(action, "maybe"), "decision must be");
        host.send(decide(action, decision));
        let lines = host.until(state("ready"));
        assert!(outline(&lines).starts_with("action_decided user_message"), "{lines:?}");
        assert_fits(&lines[0], json!({"id": id, "decision": decision, "is_error": false}));
        match decision {
            "allow" => assert_eq!(card(&lines[0])["stdout"], "out\n"),
            _ => assert!(lines[0]["output"].is_null()),
        }
        assert_has(&server.request(3).users[1], &id);
        assert!(of_type(&lines, "action_deferred").is_empty());
        assert_eq!(place.read("log"), log);
        assert_refused(&mut host, decide(action, "allow"), "unknown deferred action");
    }
}

#[test]
fn going_unattended_puts_off_a_waiting_request_and_attending_asks_again() {
    let (place, server) = (Place::new(), Server::play([shell(APPEND), shell("touch b").held()]));
    let mut host = serve(&place, &server, &[]);
    host.send(message("go"));
    host.expect("approval_request");
    host.send(attend(false));
    assert_eq!(host.until("attended")[0]["type"], "action_deferred");
    host.send(approve("call_1", "allow"));
    host.expect("error");
    host.send(attend(true));
    host.expect(json!({"attended": true}));
    server.release();
    assert_eq!(host.expect("approval_request")["call_id"], "call_2");
    assert!(!place.has("log"));
}

#[test]
fn an_action_survives_a_kill_and_runs_at_most_once() {
    let server = Server::with(|it| if it.number == 0 { shell(APPEND) } else { text("ok") });
    let place = Place::new();
    let mut host = unattended(&place, &server);
    host.send(message("go"));
    let action = host.expect("action_deferred");
    host.signal("KILL");
    host.wait();

    let mut host = serve(&place, &server, &["--continue"]);
    assert_eq!(host.expect("action_deferred"), action);
    host.send(decide(&action, "allow"));
    host.expect("action_decided");
    host.signal("KILL");
    host.wait();

    let mut host = serve(&place, &server, &[]);
    let resumed = ask(&mut host, format!("/resume {}", place.session()));
    assert!(of_type(&resumed, "action_deferred").is_empty());
    assert_refused(&mut host, decide(&action, "allow"), "unknown deferred action");
    assert_eq!(place.read("log"), "ran\n");
}

#[test]
fn an_outcome_queues_behind_a_turn_and_a_deny_rule_still_binds() {
    let (place, server) =
        (Place::new(), Server::play([write("a", "x"), text("1"), text("2").held(), text("3")]));
    let mut host = unattended(&place, &server);
    let action = of_type(&turn(&mut host, "go"), "action_deferred")[0].clone();
    host.close().exited(0);
    let mut host = serve(&place, &server, &["--continue", "--deny=edit(a)"]);
    host.send(message("meanwhile"));
    host.expect("connecting");
    host.send(decide(&action, "allow"));
    let lines = host.until(state("queued: 1"));
    assert_eq!(of_type(&lines, "action_decided")[0]["is_error"], true);
    server.release();
    assert_in_order(&server.request(3).users[2], &["failed", "Denied by the rule"]);
    assert!(!place.has("a"));
}

#[test]
fn a_new_session_is_still_unattended_and_a_subagents_call_is_put_off_too() {
    let place = Place::new();
    let spawn = json!({"name": "spawn_agent", "arguments": {"task_name": "a", "message": "m"}});
    let touch = json!({"name": "write", "arguments": {"path": "made", "content": "x"}});
    let script = json!({"replies": [{"calls": [spawn, {"name": "wait_agent"}]}, "done", "noted"],
        "agents": {"a": [{"calls": [touch]}, "put off"]}});
    let mut host = scripted(&place, script, &[]);
    ask(&mut host, attend(false));
    ask(&mut host, "/new");
    let action = of_type(&turn(&mut host, "go"), "action_deferred")[0].clone();
    assert_eq!(action["subagent_id"], "/root/a");
    host.send(decide(&action, "allow"));
    assert_fits(&card(&host.expect("action_decided")), json!({"path": "made", "written_bytes": 1}));
    assert!(place.has("made"));
}

#[test]
fn an_action_does_not_overwrite_what_the_user_has_saved_meanwhile() {
    let steps = [call("read", json!({"path": "a"})), write("a", "model"), text("1"), text("2")];
    let (place, server) = (Place::new(), Server::play(steps));
    place.write("a", "old");
    let mut host = unattended(&place, &server);
    let action = of_type(&turn(&mut host, "go"), "action_deferred")[0].clone();
    place.write("a", "user");
    host.send(decide(&action, "allow"));
    assert_has(string(&card(&host.expect("action_decided"))["error"]), "changed since you read it");
    assert_eq!(place.read("a"), "user");
}

#[test]
fn a_running_action_holds_up_only_a_switch_and_can_be_interrupted() {
    let steps = [shell("echo > entered; sleep 600"), text("1"), text("2"), text("3")];
    let (place, server) = (Place::new(), Server::play(steps));
    place.sh("mkfifo entered");
    let mut host = unattended(&place, &server);
    let action = of_type(&turn(&mut host, "go"), "action_deferred")[0].clone();
    host.send(decide(&action, "allow"));
    place.sh("cat entered");
    turn(&mut host, "meanwhile");
    assert_refused(&mut host, "/new", "an action is still running");
    host.send(op("interrupt"));
    assert_fits(&host.expect("action_decided"), json!({"decision": "allow", "is_error": true}));
    assert_has(&server.request(3).users[2], "failed");
}
