//! What is no tool call is recorded too, and does not happen if it cannot be.

use super::*;
use crate::serve::plans::{planned, propose, review};
use std::process::Command;

#[test]
fn every_hook_finds_its_own_record_at_the_end_of_the_journal() {
    let place = Place::new();
    let server = Server::play([shell("true"), text("ok")]);
    let command_for = |event: &str| format!("tail -n 1 ../state/sessions/*.jsonl > {event}");
    place.configure(json!({"hooks": hook_on_every_event(command_for)}));
    place.run(&server, &["go"]).exited(0);
    for event in HOOK_EVENTS {
        let spawn = json!({"command": ["sh", "-c", command_for(event)], "folder": place.project});
        let expected = json!({"type": "effect", "origin": event, "what": {"spawn": spawn}});
        assert_fits(&place.read(event).parse().unwrap(), expected);
    }
}

/// Returns a config for each program that Treadle starts by itself. Each makes the file `started`.
fn operators_programs() -> Vec<Value> {
    let touch = "touch ../started";
    let mut configs = HOOK_EVENTS.map(|event| json!({"hooks": {event: [touch]}})).to_vec();
    configs.push(json!({"check": touch}));
    configs.push(json!({"mcp_servers": {"db": {"command": "sh", "args": ["-c", touch]}}}));
    configs
}

/// Runs a task whose only call needs no sync, and says whether the config's program started.
fn starts(place: &Place, config: &Value, treadle: &mut Command, code: i32) -> bool {
    place.configure(config.clone());
    let policy = place.write("../policy.json", json!({"require_journal": true}).to_string());
    let server = Server::play([call("ls", json!({})), text("ok")]);
    treadle.args(["run", "go"]).env("TREADLE_POLICY", policy).model(&server).finish().exited(code);
    place.has("../started")
}

#[test]
fn no_hook_check_or_server_starts_if_the_journal_cannot_be_made() {
    for config in operators_programs() {
        let place = Place::new();
        place.write(place.state.join("sessions"), "");
        assert!(!starts(&place, &config, &mut place.treadle(&[]), 1), "{config}");
        place.sh("rm ../state/sessions");
        assert!(starts(&place, &config, &mut place.treadle(&[]), 0), "{config}");
    }
}

/// Returns Treadle under `strace`, which fails each thread's syncs with the numbers in `when`.
fn with_failing_sync(place: &Place, when: &str) -> Command {
    let mut strace = place.program("strace");
    strace.args(["-f", "-o", "../trace", "--trace=fdatasync"]);
    strace.arg(format!("--inject=fdatasync:error=EIO:when={when}")).arg(TREADLE);
    strace
}

#[test]
fn no_hook_check_or_server_starts_if_its_record_cannot_be_synced() {
    if lacks_strace() {
        return;
    }
    for config in operators_programs() {
        let place = Place::new();
        assert!(!starts(&place, &config, &mut with_failing_sync(&place, "1+"), 1), "{config}");
    }
}

#[test]
fn a_failed_sync_also_stops_the_next_turn() {
    if lacks_strace() {
        return;
    }
    let touch = |name: &str| ("shell", json!({"command": format!("touch {name}")}));
    let steps = [calls(["a", "b", "c"].map(touch)), calls([touch("d")]), text("ok")];
    let place = Place::new();
    let server = Server::play(steps);
    // Only the first turn syncs three times, so the disk seems to be well again after that.
    let mut host = with_failing_sync(&place, "3").args(["serve", FULL]).model(&server).start();
    let errors = ["one", "two"].map(|it| joined(&turn(&mut host, it), "error", "message"));
    host.close();
    assert_eq!(place.read("../trace").matches("(INJECTED)").count(), 1);
    assert_eq!((place.sh("ls"), server.requests().len()), ("a\nb\n".into(), 1));
    for error in errors {
        assert_has(&error, "cannot write the journal");
    }
}

/// A function that is given a proposed plan's id, and returns the op that changes the mode.
type Route = fn(&Value) -> Value;

#[test]
fn a_change_of_mode_is_recorded_whichever_way_it_comes() {
    let routes: [(Route, &str); 4] = [
        (|_| set_mode("full-access"), "full-access"),
        (|_| command("/permissions manual"), "manual"),
        (|plan| review(plan, "approve", Some("full-access"), None), "full-access"),
        (|plan| command(&format!("/plan {} approve", string(plan))), "auto-edit"),
    ];
    for (route, mode) in routes {
        let place = Place::new();
        let server = Server::play([propose("Greet"), text("ok")]);
        let (mut host, plan) = planned(&place, &server);
        host.send(route(&plan));
        host.expect(json!({"type": "approval_mode", "mode": mode}));
        host.close().exited(0);
        let journal = place.journal();
        let [record] = of_type(&journal, "mode")[..] else { panic!("no one record of {mode}") };
        assert_eq!(record["mode"], mode);
        assert!(record["by"]["client"].is_string(), "{record}");
    }
}

#[test]
fn a_command_that_contacts_the_provider_is_recorded_in_its_session() {
    for (input, origins) in
        [("/model other", &["models"][..]), ("/login test sk-0123456789", &["models", "login"])]
    {
        let place = Place::new();
        let server = Server::with(|_| text("ok"));
        let mut host = serve(&place, &server, &[]);
        turn(&mut host, "go");
        let records = place.journal().len();
        let listings = server.listings();
        ask(&mut host, input);
        assert_eq!(server.listings(), listings + 1);
        let fetch = json!({"fetch": {"address": format!("http://{}", server.address)}});
        let expected = origins.iter().map(|origin| json!({"origin": origin, "what": fetch}));
        assert_fits(&json!(place.journal()[records..]), expected.collect());
    }
}

#[test]
fn damage_names_its_field_and_is_not_passed_over_for_an_older_session() {
    let place = Place::new();
    let server = Server::with(|_| text("ok"));
    place.run(&server, &["older"]).exited(0);
    let older = place.session();
    place.run(&server, &["newer"]).exited(0);
    let newer = place.sessions().into_iter().find(|id| *id != older).unwrap();
    let path = place.journal_path(&newer);
    let whole = place.read(&path);
    let verify = || place.treadle(&["audit", "verify", &newer]).finish();

    place.write(&path, whole.replace(r#""outcome":"done""#, r#""outcome":7"#));
    assert_has(
        &verify().exited(1).stderr,
        "(end: outcome: invalid type: integer `7`, expected a string)",
    );
    place.write(&path, whole.replace(r#""outcome":"#, r#""\u00e9":1,"outcome":"#));
    verify().exited(0);
    place.write(&path, format!("\u{feff}{whole}"));
    assert_in_order(
        &place.run(&server, &["-c", "on"]).exited(1).stderr,
        &[&newer, "line 1", "--resume=ID"],
    );
}
