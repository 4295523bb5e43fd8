//! A call is judged by one whole set of rules, and an approval reaches no further than was said.

use super::*;

/// Rewrites the config, and returns once the session has read it again.
fn reload(place: &Place, host: &mut Live, config: Value) {
    place.configure(config);
    let lines = ask(host, "/effort low");
    assert!(of_type(&lines, "error").is_empty(), "{lines:?}");
}

fn is_verdict(line: &Value) -> bool {
    line["type"] == "approval_request" || line["type"] == "tool_output"
}

#[test]
fn rules_that_change_during_a_turn_change_as_one() {
    for (key, verdict) in [("deny", "tool_output"), ("ask", "approval_request")] {
        let place = Place::new();
        let server = Server::play([shell("touch x").held(), text("ok")]);
        let mut host = serve(&place, &server, &[]);
        host.send(message("go"));
        server.request(0);
        // The old rules ask about the command, and the new ones do not let it run unasked either.
        reload(&place, &mut host, json!({"allow": ["shell"], key: ["shell(touch:*)"]}));
        server.release();
        let line = host.until_true("a verdict", is_verdict).pop().unwrap();
        assert!(!place.has("x"), "it ran against the {key} rule");
        assert_eq!(line["type"], verdict);
    }
}

#[test]
fn an_approval_does_not_outrank_a_deny_rule_that_came_while_it_was_awaited() {
    let place = Place::new();
    let server = Server::play([shell("touch x"), text("ok")]);
    let mut host = serve(&place, &server, &[]);
    host.send(message("go"));
    host.expect("approval_request");
    reload(&place, &mut host, json!({"deny": ["shell(touch:*)"]}));
    host.send(approve("call_1", "allow"));
    assert_has(&server.request(1).results[0], "Denied by the rule");
    assert!(!place.has("x"));
}

#[test]
fn a_lasting_grant_is_recorded_with_how_long_it_lasts_and_what_it_covers() {
    let exactly = |lasts: &str| json!({"lasts": lasts, "covers": ["shell(touch x)"]});
    for (scope, grant) in [
        ("once", Value::Null),
        ("session", exactly("session")),
        ("tool", json!({"lasts": "session", "covers": ["shell"]})),
        ("project", exactly("project")),
        ("always", exactly("always")),
    ] {
        let place = Place::new();
        let server = Server::play([shell("touch x"), text("ok")]);
        let mut host = serve(&place, &server, &[]);
        host.send(message("go"));
        host.expect("approval_request");
        host.send(
            json!({"op": "approve", "call_id": "call_1", "decision": "allow", "scope": scope}),
        );
        host.expect(state("ready"));
        let journal = place.journal();
        let [permission] = of_type(&journal, "permission")[..] else { panic!("{journal:?}") };
        assert_eq!((&permission["allowed"], &permission["grant"]), (&json!(true), &grant));
    }
}
