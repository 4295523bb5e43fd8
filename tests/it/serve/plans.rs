//! Plan mode, from the draft to the turn that carries the plan out, and the checklist.

use super::*;

const MARKDOWN: &str =
    "# Steps\n1. Say \"hi\" \\ é 🙂\n2. Stop, and take a long look at the result";

pub fn propose(title: &str) -> Step {
    call("propose_plan", json!(format!(r#"{{"title":"{title}","plan":{}}}"#, json!(MARKDOWN))))
}

pub fn review(id: &Value, decision: &str, mode: Option<&str>, feedback: Option<&str>) -> Value {
    json!({"op": "approve_plan", "id": id, "decision": decision, "mode": mode, "feedback": feedback})
}

/// A child in plan mode whose first turn has ended, and the id of its plan.
pub fn planned(place: &Place, server: &Server) -> (Live, Value) {
    let mut host = serve(place, server, &["--approval-mode=plan"]);
    let id = of_type(&turn(&mut host, "go"), "proposed_plan")[0]["id"].clone();
    (host, id)
}

#[test]
fn a_plan_streams_as_a_draft_and_ends_the_turn_in_which_nothing_changes() {
    let steps = [write("a", "x"), shell("touch b"), shell("ls"), propose("Greet")];
    let (place, server) = (Place::new(), Server::play(steps));
    let mut host = serve(&place, &server, &["--approval-mode=plan"]);
    answer(&mut host, "/plan", "info");
    let lines = turn(&mut host, "go");
    let failed: Vec<_> =
        of_type(&lines, "tool_output").iter().map(|it| it["is_error"] == true).collect();
    assert_eq!((failed, place.sh("ls")), (vec![true, true, false, false], String::new()));
    assert_has(&server.request(1).results[0], "plan mode");
    assert_has(&outline(&lines), "plan_draft usage tool_start proposed_plan tool_output <ready>");
    let (drafts, plan) = (of_type(&lines, "plan_draft"), of_type(&lines, "proposed_plan")[0]);
    assert_fits(plan, json!({"title": "Greet", "markdown": MARKDOWN, "status": "pending"}));
    assert_eq!(joined(&lines, "plan_draft", "append"), MARKDOWN);
    assert!(
        drafts.len() > 1
            && drafts.iter().all(|it| it["id"] == plan["id"] && it["title"] == "Greet")
    );
    assert_eq!(string(&plan["id"]).strip_prefix("plan-").unwrap().len(), 16);
    assert_fits(
        &card(of_type(&lines, "tool_output")[3]),
        json!({"status": "proposed", "id": plan["id"]}),
    );
    assert_eq!(&answer(&mut host, "/plan", "proposed_plan"), plan);
}

#[test]
fn approving_switches_the_mode_and_starts_the_work_once() {
    for (asked, mode) in
        [(None, "auto-edit"), (Some("plan"), "auto-edit"), (Some("full-auto"), "full-access")]
    {
        let (place, server) =
            (Place::new(), Server::play([propose("Greet"), write("a", "x"), text("ok")]));
        let (mut host, id) = planned(&place, &server);
        assert_refused(
            &mut host,
            review(&id, "approve", Some("yolo"), None),
            "unknown approval mode",
        );
        host.send(review(&id, "approve", asked, Some("be brief")));
        let lines = host.until(state("ready"));
        let start =
            format!("proposed_plan <approval mode: {mode}> approval_mode user_message <streaming>");
        assert!(outline(&lines).starts_with(&start), "{lines:?}");
        assert_fits(&lines[0], json!({"id": id, "status": "approved"}));
        let request = server.request(1);
        assert_in_order(&request.users[1], &["be brief", MARKDOWN]);
        assert!(place.has("a") && !request.tools.contains(&"propose_plan".into()));
        assert_refused(&mut host, review(&id, "approve", None, None), "already approved");
        let items = answer(&mut host, "/transcript", "transcript")["items"].take();
        assert_fits(
            &items[2],
            json!({"role": "plan", "id": id, "content": MARKDOWN, "status": "approved"}),
        );
    }
}

#[test]
fn revising_asks_for_a_new_plan_even_after_a_restart() {
    let (place, server) =
        (Place::new(), Server::play([propose("A"), propose("B"), propose("C"), text("ok")]));
    let (mut host, first) = planned(&place, &server);
    assert_refused(&mut host, review(&first, "revise", None, None), "feedback");
    host.send(review(&first, "revise", None, Some("shorter")));
    let lines = host.until(state("ready"));
    assert!(outline(&lines).starts_with("proposed_plan user_message"), "{lines:?}");
    let plans = json!(of_type(&lines, "proposed_plan"));
    assert_fits(
        &plans,
        json!([{"id": first, "status": "revising"}, {"title": "B", "status": "pending"}]),
    );
    assert_in_order(&server.request(1).users[1], &["shorter", "whole new plan"]);
    host.close().exited(0);

    let mut host = serve(&place, &server, &["--continue"]);
    host.send(command(&format!("/plan {} revise no  tests", string(&plans[1]["id"]))));
    let third = host.expect(json!({"type": "proposed_plan", "title": "C"}));
    host.expect(state("ready"));
    host.send(command(&format!("/plan {} approve auto with care", string(&third["id"]))));
    host.expect(state("approval mode: auto"));
    let users = server.request(3).users;
    assert_in_order(&users.join("\n"), &["no  tests", "Notes: with care"]);
}

#[test]
fn the_checklist_is_shown_cleared_by_a_switch_and_shown_again_on_resuming() {
    let steps =
        json!([{"step": "a", "status": "completed"}, {"step": "b", "status": "in_progress"}]);
    let server = Server::play([call("update_plan", json!({"plan": steps})), text("ok")]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[]);
    let lines = turn(&mut host, "go");
    assert_eq!(of_type(&lines, "plan")[0]["plan"], steps);
    assert_eq!(card(of_type(&lines, "tool_output")[0]), json!({"ok": true, "steps": 2}));
    assert_eq!(of_type(&ask(&mut host, "/new"), "plan")[0]["plan"], json!([]));
    let resumed = ask(&mut host, format!("/resume {}", place.session()));
    assert_eq!(of_type(&resumed, "plan")[0]["plan"], steps);
}

#[test]
fn a_plan_that_a_newer_one_has_replaced_cannot_be_approved() {
    let (place, server) = (Place::new(), Server::play([propose("Old"), propose("New")]));
    let (mut host, old) = planned(&place, &server);
    turn(&mut host, "another");
    assert_refused(&mut host, review(&old, "approve", None, None), "a newer plan has replaced");
}
