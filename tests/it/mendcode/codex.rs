//! Codex's dialect grants no more than was asked. `make interop` checks its shapes, with the SDK.

use super::*;

fn start(place: &Place, server: &Server) -> Live {
    let mut live = place.treadle(&["app-server", "--listen", "stdio://"]).model(server).start();
    assert_has(string(&ask(&mut live, "initialize", json!({}))["result"]["userAgent"]), "treadle/");
    live
}

fn ask(live: &mut Live, method: &str, params: Value) -> Value {
    live.send(json!({"id": method, "method": method, "params": params}));
    live.expect(json!({"id": method}))
}

/// Accepts whatever is asked, as the SDK does, and returns how often that was.
fn turn(live: &mut Live, params: Value) -> usize {
    assert_fits(
        &ask(live, "turn/start", params),
        json!({"result": {"turn": {"status": "inProgress"}}}),
    );
    let mut asked = 0;
    loop {
        let line = live.next();
        if line["method"] == "turn/completed" {
            return asked;
        } else if line["id"].is_string() {
            live.send(json!({"id": line["id"], "result": {"decision": "acceptForSession"}}));
            asked += 1;
        }
    }
}

fn attempts() -> Vec<Step> {
    let escalated = json!({"command": "touch escalated", "escalate": true, "justification": "x"});
    vec![
        write("written"),
        shell("touch touched ../outside"),
        call("shell", escalated),
        text("Done"),
    ]
}

fn made(place: &Place) -> String {
    place
        .sh("mv ../outside . 2>/dev/null; ls; rm -f ./*")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_policy_and_sandbox_allows_what_it_names() {
    if lacks_landlock() {
        return;
    }
    let all = "escalated touched written";
    for (policy, reviewer, sandbox, prompts, files) in [
        ("never", "user", "read-only", 0, ""),
        ("never", "user", "workspace-write", 0, "touched written"),
        ("never", "user", "danger-full-access", 0, "outside touched written"),
        ("on-request", "user", "workspace-write", 1, all),
        ("on-request", "auto_review", "workspace-write", 0, "touched written"),
        ("untrusted", "user", "workspace-write", 3, all),
    ] {
        let place = Place::new();
        let server = Server::play(attempts());
        let mut live = start(&place, &server);
        let access = json!({"approvalPolicy": policy, "approvalsReviewer": reviewer});
        let started =
            ask(&mut live, "thread/start", with(access.clone(), json!({"sandbox": sandbox})));
        assert_fits(&started["result"], access);
        let asked = turn(&mut live, saying(&started["result"]["thread"]["id"], "go"));
        assert_eq!((asked, &*made(&place)), (prompts, files), "{policy} {reviewer} {sandbox}");
    }
}

#[test]
fn a_turn_can_narrow_the_sandbox_and_a_resumed_thread_keeps_that() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let server = Server::play(attempts().into_iter().chain(attempts()));
    let mut live = start(&place, &server);
    let full = json!({"approvalPolicy": "never", "sandbox": "danger-full-access"});
    let thread = ask(&mut live, "thread/start", full)["result"]["thread"]["id"].clone();
    for (key, value) in [("outputSchema", json!({"type": "object"})), ("cwd", json!("/"))] {
        let refusal =
            ask(&mut live, "turn/start", with(saying(&thread, "go"), json!({key: value})));
        assert_has(string(&refusal["error"]["message"]), key);
    }
    turn(&mut live, with(saying(&thread, "go"), json!({"sandboxPolicy": {"type": "readOnly"}})));
    live.close().exited(0);

    let mut live = start(&place, &server);
    let unloaded = ask(&mut live, "turn/start", saying(&thread, "go"));
    assert_has(string(&unloaded["error"]["message"]), "thread/resume");
    let resumed = ask(&mut live, "thread/resume", of(&thread));
    assert_fits(
        &resumed["result"],
        json!({"approvalPolicy": "never", "sandbox": {"type": "readOnly"}}),
    );
    assert_eq!((turn(&mut live, saying(&thread, "again")), made(&place)), (0, String::new()));
}
