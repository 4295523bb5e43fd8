//! The commands that set Treadle up and show what it would do.

mod config;
mod first_contact;
mod import;
mod login;
mod models;

use crate::harness::*;
use std::process::Command;

const KEY: &str = "sk-never-to-be-shown";

/// What a command that succeeds prints. Neither stream may have the key.
#[track_caller]
fn output(command: &mut Command) -> String {
    let done = command.finish().exited(0);
    assert_lacks(&format!("{}{}", done.stdout, done.stderr), KEY);
    done.stdout
}

#[track_caller]
fn document(command: &mut Command) -> Value {
    serde_json::from_str(&output(command)).unwrap()
}

/// The user's config, which must be plain JSON.
#[track_caller]
fn saved(place: &Place) -> Value {
    serde_json::from_str(&place.read(place.state.join("config.json"))).unwrap()
}

#[test]
fn status_shows_providers_and_guards_and_no_secret() {
    let place = Place::new();
    let entry = json!({
        "base_url": format!("http://127.0.0.1:9/v1/?key={KEY}"),
        "api_key": KEY,
        "headers": {"X-Team": "header-value"},
        "models": ["small\u{9b}", "large"],
    });
    let hooks = json!({"stop": [format!("notify {KEY}")]});
    let file = place.configure(json!({"providers": {"own": entry}, "hooks": hooks}));
    place.write(".treadle/config.json", r#"{"deny": ["read(*.pem)"]}"#);
    let policy =
        place.write("../policy.json", r#"{"max_mode": "auto", "allowed_hosts": ["a.test"]}"#);
    let mut command = place.treadle(&["cli", "agent", "status", "--ask", "shell(git push:*)"]);
    let shown = output(command.env("TREADLE_POLICY", &policy));
    ["header-value", "\u{9b}"].iter().for_each(|part| assert_lacks(&shown, part));
    let status: Value = serde_json::from_str(&shown).unwrap();
    let provider = json!({
        "provider": "own", "api_type": "chat", "base_url": "http://127.0.0.1:9/v1",
        "base_url_source": "config", "has_api_key": true, "header_names": ["x-team"],
    });
    let expected = json!({
        "project": place.project, "config_file": file, "provider": "own", "model": "small\u{9b}",
        "providers": [provider], "mode": "auto", "trust": "undecided",
        "sandbox": {"enabled": false, "backend": "none", "network": true},
        "rules": [{"effect": "deny", "rule": "read(*.pem)"}, {"effect": "ask", "source": "--ask"}],
        "hooks": [{"event": "stop", "command": "notify [secret:own api_key]"}],
        "system_policy": [{"file": policy, "max_mode": "auto", "allowed_hosts": ["a.test"]}],
    });
    assert_fits(&status, expected);
    assert!(status["capabilities"].as_array().unwrap().contains(&json!("run")));
    assert_has(string(&status["warnings"][0]), "treadle trust");
}

#[test]
fn status_works_with_no_model_and_writes_nothing() {
    let place = Place::new();
    let status = document(&mut place.treadle(&["status"]));
    assert_fits(&status, json!({"provider": null, "model": null, "providers": []}));
    assert_has(string(&status["model_error"]), "treadle login");
    assert!(!place.has(&place.state));
}

#[test]
fn a_mistyped_provider_is_pointed_to_the_one_that_is_set_up() {
    let place = Place::new();
    place.configure(
        json!({"provider": "own.", "providers": {"own": {"base_url": "http://127.0.0.1:9"}}}),
    );
    assert_has(string(&document(&mut place.treadle(&["status"]))["model_error"]), "mean `own`?");
}

#[test]
fn a_deny_rule_copied_with_a_no_break_space_still_denies() {
    let place = Place::new();
    place.configure(json!({"deny": ["shell(touch\u{A0}made:*)"]}));
    assert_has(&place.result("shell", json!({"command": "touch made"})), "shell(touch made:*)");
    assert!(!place.has("made"));
}

#[test]
fn update_says_how_to_reinstall() {
    let place = Place::new();
    for args in [&["update"][..], &["update", "--check"], &["update", "--force"]] {
        assert_in_order(
            &output(&mut place.treadle(args)),
            &["no update channel", "tarball", "cargo install"],
        );
    }
    place.treadle(&["update", "--check", "--force"]).finish().exited(2);
}

#[test]
fn the_commands_about_providers_take_no_flag_of_a_run() {
    let place = Place::new();
    for command in ["login", "models", "providers"] {
        let help = output(&mut place.treadle(&[command, "--help"]));
        assert_has(&help, "--base-url");
        assert_lacks(&help, "--max-turns");
        assert_has(
            &place.treadle(&[command, "--atomic"]).finish().exited(2).stderr,
            "unknown flag",
        );
    }
}

fn demo(place: &Place) -> Command {
    let mut command = place.program("sh");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/demo/run.sh"));
    command.env("TREADLE_BIN", TREADLE);
    command
}

#[test]
fn the_demo_fixes_a_copy_with_the_bundled_script_and_leaves_nothing() {
    let place = Place::new();
    // The second run would not see a failure if the first had changed the original.
    for _ in 0..2 {
        assert_in_order(&output(&mut demo(&place)), &["bundled script", "FAIL", "after\nPASS"]);
    }
    assert_eq!(place.sh("ls -A . ../tmp | grep -v : | tr -d '\\n'"), "");
    assert!(!place.has(&place.state));
}

#[test]
fn the_demo_uses_a_configured_model_and_fails_if_that_does() {
    let fix = shell("sed -i 's/total - /total + /' total.sh");
    let (place, server) = (Place::new(), Server::play([fix, text("Fixed."), text("No idea.")]));
    let shown = output(demo(&place).model(&server));
    assert_in_order(&shown, &["your model, test-model", "FAIL", "Fixed.", "after\nPASS"]);
    assert_has(&demo(&place).model(&server).finish().exited(1).stdout, "after\nFAIL");
}
