//! The help that a model with a small window gets, and that a larger one does not.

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
fn a_claim_of_work_that_was_not_done_is_questioned_once() {
    let claim = || text("I have updated it.");
    let heard = requests(&Place::new(), &[SMALL, "Fix it"], [claim(), claim()]);
    assert_has(&heard[1].users[1], "No file has been changed");
    let heard = requests(
        &Place::new(),
        &[SMALL, "Make b.txt"],
        [shell("touch c"), text("Created b.txt."), text("No.")],
    );
    assert_has(&heard[2].users[1], "b.txt does not exist");
    assert_eq!(requests(&Place::new(), &[SMALL, "Fix it"], [shell("touch c"), claim()]).len(), 2);
    assert_eq!(requests(&Place::new(), &["Fix it"], [claim()]).len(), 1);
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
fn an_edit_that_was_ordered_and_skipped_is_pointed_out() {
    let place = Place::new();
    place.write("a.py", "x");
    let heard = requests(&place, &[SMALL, "Look. Then edit a.py."], [text("Ok."), text("No.")]);
    assert_has(&heard[1].users[1], "You skipped a step");
    assert_eq!(requests(&place, &[SMALL, "Do not edit a.py."], [text("Ok.")]).len(), 1);
    assert_eq!(requests(&place, &[SMALL, "Edit a.py"], [shell("rm a.py"), text("Ok.")]).len(), 2);
}

#[test]
fn examples_fit_the_task_and_are_journalled_as_made_up() {
    let shown = |flags: &[&str]| requests(&Place::new(), flags, [text("ok")]).remove(0).replies;
    assert_has(&shown(&[SMALL, "Move a to b."]).concat(), "I copied");
    assert_has(&shown(&[SMALL, "Create b.txt."]).concat(), "I created");
    for flags in [
        &["How many are there?"][..],
        &[SMALL, "Is it countable?"],
        &[SMALL, "Run `make`."],
        &[SMALL, "--plan", "Move a to b."],
    ] {
        assert_eq!(shown(flags), [""; 0], "{flags:?}");
    }
    for api in ["chat", "responses", "anthropic", "gemini"] {
        let (place, api) = (Place::new(), &format!("--api-type={api}"));
        let first =
            requests(&place, &[SMALL, api, "How many are there?"], [text("Two.")]).remove(0);
        assert_eq!((first.results.len(), &*first.users[3]), (3, "How many are there?"));
        let again = requests(&place, &[SMALL, api, "-c", "Count again."], [text("Two.")]);
        assert_eq!(again[0].results, first.results);
        let journal = place.journal();
        let count = |kind: &str| journal.iter().filter(|it| it["type"] == kind).count();
        assert_eq!([count("examples"), count("reply"), count("result")], [1, 2, 0]);
        let verified = place.treadle(&["audit", "verify", &place.session()]).output().unwrap();
        assert!(verified.status.success(), "{verified:?}");
    }
}

#[test]
fn a_word_that_was_renamed_in_only_some_places_is_pointed_out() {
    let heard = |task| {
        let place = Place::new();
        place.write("a.py", "def old(): pass\nolder = old()\n");
        let edit = json!({"path": "a.py", "old_string": "def old", "new_string": "def new"});
        let steps = [call("edit", edit), text("Ok."), text("No.")];
        requests(&place, &[SMALL, task], steps).pop().unwrap().users
    };
    assert_has(
        &heard("In a.py, rename old to new.")[1],
        "still has old. Edit it too:\nolder = old()",
    );
    assert_eq!(heard("In a.py, call the first old new.").len(), 1);
}

#[test]
fn examples_reach_no_summary_and_no_larger_model() {
    let (place, long) = (Place::new(), "word ".repeat(2000));
    let server = Server::with(move |request| match request.number {
        0..4 if !request.tools.is_empty() => shell("true").saying(&long),
        _ => text("ok"),
    });
    let said = place.run(&server, &[SMALL, "--output-format=stream-json", "Copy a."]).exited(0);
    assert_has(&said.stdout, "messages_updated");
    assert_lacks(&said.stdout, "p.txt");
    let heard = server.requests();
    let summary = heard.iter().position(|it| it.tools.is_empty()).unwrap();
    let has_examples = |it: &Request| it.json.to_string().contains("p.txt");
    assert!(
        heard[..summary].iter().all(has_examples) && !heard[summary..].iter().any(has_examples)
    );

    let place = Place::new();
    assert!(has_examples(&requests(&place, &[SMALL, "Copy a."], [text("ok")])[0]));
    let larger = requests(&place, &["--context-window=200000", "-c", "Go on."], [text("ok")]);
    assert!(!has_examples(&larger[0]));
}

#[test]
fn work_that_is_right_is_not_questioned() {
    for (task, path, old, new) in [
        ("Remove every unused import from m.py, everywhere", "m.py", "import os\n", ""),
        ("Fix the bug in util.py", "src/util.py", "os", "re"),
    ] {
        let place = Place::new();
        place.write(path, "import os\nimport sys\n");
        let edit = call("edit", json!({"path": path, "old_string": old, "new_string": new}));
        let steps = [edit, text("I fixed m.py or util.py.")];
        assert_eq!(requests(&place, &[SMALL, task], steps).len(), 2, "{task}");
    }
}
