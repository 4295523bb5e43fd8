//! MendCode's other ways in: `--dir`, `run --format json`, `session events` and `generate`.

use super::*;
use std::io::Write;

#[test]
fn generate_prints_the_schema() {
    let printed = Place::new().treadle(&["generate"]).finish().exited(0).stdout;
    assert_eq!(printed.parse::<Value>().unwrap(), *SCHEMA);
}

#[test]
fn dir_and_cwd_say_where_to_keep_threads_and_where_to_work() {
    let place = Place::new();
    let flags = ["app-server", "--dir", "data", "--cwd", "project"];
    let mut host = Host::of(place.treadle(&flags).current_dir(&place.root));
    let id = host.thread("ask");
    assert_eq!(host.state(&id)["cwd"], json!(place.project));
    assert!(place.has(format!("../data/sessions/{}.jsonl", string(&id))) && !place.state.exists());
    let events = place.treadle(&["session", "events", string(&id), "--dir=../data"]).finish();
    assert_eq!(types(&events.exited(0).lines()), ["session", "label"]);
    for (bad, named) in
        [("extra", "`extra`"), ("--connect=x", "--connect"), ("--cwd=gone", "--cwd: ")]
    {
        let refused = place.treadle(&["app-server", bad]).finish().exited(2);
        assert_eq!(refused.stdout, "");
        assert_has(&refused.stderr, named);
    }
}

#[test]
fn run_prints_a_turns_events() {
    let (place, server) = (Place::new(), Server::play([shell("true"), text("ok")]));
    let lines = place.run(&server, &["--format", "json", "go"]).exited(0).lines();
    assert_in_order(&types(&lines).join(" "), &["init", "tool_call", "tool_result", "result"]);
    assert_has(&place.run(&server, &["--format=xml", "go"]).exited(2).stderr, "text, json");
}

#[test]
fn a_session_is_followed_from_another_process() {
    let (place, server) = (Place::new(), Server::play([shell("true"), text("a\u{2028}b")]));
    let mut host = Host::start(&place, &server);
    let thread = host.thread("ask");
    let id = string(&thread);
    let mut follower = place.treadle(&["session", "events", &id[..8], "--follow"]).start();
    follower.expect("label");
    host.say(&thread, "go");
    follower.expect("asked");
    host.decide(COMMAND, "accept");
    follower.expect("end");
    host.close();
    let journal = place.journal();
    let after = (journal.len() - 1).to_string();
    let last = place.treadle(&["session", "events", id, "--after", &after]).finish().exited(0);
    assert_eq!(types(&last.lines()), ["end"]);

    let mut file = std::fs::File::options().append(true).open(place.journal_path(id)).unwrap();
    file.write_all(br#"{"seq":99,"at":1,"ty"#).unwrap();
    drop(file);
    assert_eq!(place.treadle(&["session", "events", id]).finish().exited(0).lines(), journal);
    let mut host = Host::start(&place, &server);
    host.call("thread/resume", of(&thread));
    assert_eq!(follower.next()["type"], "torn");
    host.close();
    let journal = place.journal();
    place.treadle(&["threads", "delete", id]).finish().exited(0);
    assert_eq!(follower.wait().exited(0).lines(), journal);
    assert_has(
        &place.treadle(&["session", "events", id]).finish().exited(1).stderr,
        "unknown session",
    );
}

#[test]
fn a_follower_ends_when_its_reader_has_gone() {
    let place = Place::new();
    place.run(&Server::play([text("ok")]), &["go"]).exited(0);
    let (reader, writer) = std::io::pipe().unwrap();
    let args = ["session", "events", &place.session(), "-f", "--after=999"];
    let follower = place.treadle(&args).start_writing_to(writer);
    drop(reader);
    follower.wait().exited(0);
}
