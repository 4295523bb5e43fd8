//! The help that a model with a small window gets, and that a larger one does not.

mod guided;

use crate::harness::*;

const SMALL: &str = "--context-window=8192";

fn requests(place: &Place, args: &[&str], steps: impl IntoIterator<Item = Step>) -> Vec<Request> {
    let server = Server::play(steps);
    place.run(&server, args).exited(0);
    server.requests()
}

#[test]
fn a_small_model_gets_plain_tools_and_the_files_that_the_task_names() {
    let place = Place::new();
    place.write("a.txt", "one\r\ntwo\r\n");
    place.write("key.pem", "private");
    place.write("long.txt", "x\n".repeat(1000));
    let task = "Compare a.txt, key.pem and long.txt.";
    let first = |flags: &[&str]| {
        requests(&place, &[flags, &["--deny=read(*.pem)", task]].concat(), [text("ok")]).remove(0)
    };
    let small = first(&[SMALL]);
    assert_eq!(small.tools, ["shell", "write", "read", "edit"]);
    assert_eq!(
        small.users[0],
        format!("Existing files: a.txt, long.txt\na.txt (2 lines):\n```\none\ntwo\n```\n{task}")
    );
    assert_eq!(first(&["--small-model"]).users, small.users);
    for flags in [&[][..], &[SMALL, "--small-model=false"], &[SMALL, "--tools=core"]] {
        assert_eq!(first(flags).users, [task]);
    }
    // A guard on reading must see every read.
    place.configure(json!({"hooks": {"pre_tool_use": "true"}}));
    assert_lacks(&first(&[SMALL]).users[0], "two");
}

#[test]
fn parameters_that_are_not_shown_still_work() {
    let place = Place::new();
    place.write("a", "one\ntwo\n");
    assert_eq!(
        place.results_with(&[SMALL], [("read", json!({"path": "a", "offset": 2}))]),
        ["2|two"]
    );
}

#[test]
fn giving_up_is_questioned_after_a_mistake_and_not_after_a_denial() {
    let heard = requests(
        &Place::new(),
        &[SMALL, "go"],
        [call("read", json!({"path": "x"})), text("No."), text("No.")],
    );
    assert_has(&heard[2].users[1], "last tool call failed");
    assert_eq!(
        requests(&Place::new(), &[SMALL, "--deny=shell", "go"], [shell("ls"), text("No.")]).len(),
        2
    );
}

#[test]
fn a_small_model_cannot_overwrite_what_it_has_not_seen() {
    let place = Place::new();
    place.write("a", "precious");
    let write = || ("write", json!({"path": "a", "content": "new"}));
    let results = place.results_with(&[SMALL], [write(), ("read", json!({"path": "a"})), write()]);
    assert_in_order(&results.join("\n"), &["Nothing was written", "precious", "Changed a"]);
}

#[test]
fn every_model_is_told_of_broken_json_and_of_a_made_up_root() {
    let place = Place::new();
    let write = |path, content| ("write", json!({"path": path, "content": content}));
    let results = place.results([
        write("a.json", "{'a': 1}"),
        write("b.json", "{}"),
        write("/path/to/src/c", ""),
    ]);
    assert_has(&results[0], "a.json is not valid JSON now");
    assert_lacks(&results[1], "JSON");
    assert_has(&results[2], "relative path, such as src/c");
}

#[test]
fn the_help_is_announced_once_and_in_status() {
    let place = Place::new();
    let told = |flags: &[&str]| {
        let server = Server::play([shell("true"), text("ok")]);
        place.run(&server, &[flags, &["go"]].concat()).exited(0).stderr
    };
    for format in ["text", "json"] {
        let told = told(&[SMALL, "--output-format", format]);
        assert_eq!(told.matches("--small-model=false").count(), 1, "{told}");
    }
    assert_lacks(&told(&["--context-window=200000"]), "small");
    let status =
        |flag| place.treadle(&["status", flag]).model(&Server::play([])).finish().exited(0).stdout;
    assert_has(&status(SMALL), "--small-model=false");
    assert_lacks(&status("--context-window=200000"), "--small-model");
}

#[test]
fn the_closing_summary_says_what_changed_whatever_the_model_claims() {
    let told = |flags: &[&str], step| {
        let place = Place::new();
        place.write("a", "1");
        let server = Server::play([step, text("I fixed b.")]);
        place.run(&server, &[flags, &["go"]].concat()).exited(0).stderr
    };
    assert_has(&told(&[], shell("cat a")), "\nno file changed\n");
    assert_has(&told(&[], call("write", json!({"path": "a", "content": "2"}))), "\nmodified a\n");
    assert_has(&told(&[], shell("touch c")), "seen only with --track-changes; there was no edit");
    assert_has(&told(&["--track-changes"], shell("touch c")), "\ncreated c\n");
}
