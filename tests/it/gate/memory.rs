//! Automatic memory passes the gate as the memory tools do.

use super::*;

const QUESTION: &str = "Where is the daemon port set?";

/// Answers a question, and then gives a note if it is asked for notes.
fn model() -> Server {
    let notes = json!([{"name": "Daemon port", "content": "The daemon listens on 8123."}]);
    Server::play([text("It is in daemon.toml."), text(&notes.to_string())])
}

#[test]
fn a_deny_rule_an_ask_rule_and_plan_mode_each_stop_it_from_saving() {
    for flag in ["--deny=memory_write", "--ask=memory_write", "--plan"] {
        let place = Place::new();
        let server = model();
        let run = place.run(&server, &["--auto-memory", flag, QUESTION]).exited(0);
        assert!(!place.has(place.state.join("memory")), "{flag}");
        assert_eq!(server.requests().len(), 1);
        assert_has(&run.stderr, "automatic memory did not save");
    }
}

#[test]
fn a_rule_stops_it_from_recalling_and_plan_mode_does_not() {
    for (flag, recalls) in
        [("--deny=memory_recall", false), ("--ask=memory_recall", false), ("--plan", true)]
    {
        let place = Place::new();
        let server = model();
        place.run(&model(), &["--auto-memory", QUESTION]).exited(0);
        place.run(&server, &["--auto-memory", flag, "Which daemon port?"]).exited(0);
        assert_eq!(server.request(0).json.to_string().contains("8123"), recalls, "{flag}");
    }
}

#[test]
fn each_file_that_it_saves_is_named_in_the_journal() {
    let place = Place::new();
    place.run(&model(), &["--auto-memory", "--safe", QUESTION]).exited(0);
    let files = place.sh(&format!("find {}/memory -type f", place.state.display()));
    assert_eq!(files.lines().count(), 2);
    let journal = place.journal();
    for file in files.lines() {
        let what = json!({"other": {"subject": format!("save {file}")}});
        let expected = json!({"type": "effect", "origin": "memory_write", "what": what});
        assert!(journal.iter().any(|record| fits(record, &expected)), "no record names {file}");
    }
}
