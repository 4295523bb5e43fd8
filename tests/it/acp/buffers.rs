//! The editor's unsaved text.

use super::*;

const READ: &str = "fs/read_text_file";
const WRITE: &str = "fs/write_text_file";
const FREELY: &[&str] = &["--approval-mode=auto-edit"];

fn files() -> Value {
    json!({"fs": {"readTextFile": true, "writeTextFile": true}})
}

fn read(path: &str) -> Step {
    call("read", json!({"path": path}))
}

fn play(steps: impl IntoIterator<Item = Step>) -> Server {
    Server::play(steps.into_iter().chain([text("Done")]).collect::<Vec<_>>())
}

fn results(server: &Server) -> Vec<String> {
    server.requests().pop().unwrap().results
}

impl Editor {
    /// Answers the next requests for a file's text.
    #[track_caller]
    fn holds(&mut self, texts: &[&str]) {
        for text in texts {
            let request = self.request(READ);
            self.reply(&request, json!({"content": text}));
        }
    }

    /// Takes the next write, and returns its params.
    #[track_caller]
    fn takes(&mut self) -> Value {
        let mut request = self.request(WRITE);
        self.reply(&request, json!({}));
        request["params"].take()
    }

    /// Nothing more is asked of the editor.
    #[track_caller]
    fn is_left_alone(&mut self, prompt: u64) {
        let is_last = |line: &Value| !line["id"].is_null();
        let last = self.child.until_true("the end", is_last).pop().unwrap();
        assert_fits(&last, json!({"id": prompt, "result": {"stopReason": "end_turn"}}));
    }
}

#[test]
fn unsaved_text_is_read_and_kept_and_written_only_after_permission_and_intent() {
    let (place, server) = (Place::new(), play([read("a.txt"), edit("a.txt", "one", "two")]));
    let path = place.write("a.txt", "one\n");
    let mut editor = Editor::with(&place, &server, &[], files());
    let prompt = editor.say("Go");
    editor.holds(&["one\ntyped\n"; 2]);
    let asked = editor.request(ASK);
    assert_eq!(asked["params"]["toolCall"]["content"][1]["newText"], "two\ntyped\n");
    editor.choose(&asked, "once");
    editor.holds(&["one\ntyped\n"]);
    let write = editor.request(WRITE);
    assert_fits(&write["params"], json!({"path": path, "content": "two\ntyped\n"}));
    let change = json!([{"before": sha256("one\ntyped\n"), "after": sha256("two\ntyped\n")}]);
    assert_fits(place.journal().last().unwrap(), json!({"type": "intent", "files": change}));
    assert_has(&place.sh("cat $(find ../state/blobs -type f)"), "one\ntyped\n");
    editor.reply(&write, Value::Null);
    editor.is_left_alone(prompt);
    assert_eq!(results(&server)[0], "1|one\n2|typed");
    assert_has(&results(&server)[1], "Changed a.txt");
    assert_eq!(place.read("a.txt"), "one\n");
}

#[test]
fn what_is_typed_during_an_approval_or_after_a_read_is_not_overwritten() {
    let write = call("write", json!({"path": "a.txt", "content": "new\n"}));
    let (place, server) = (Place::new(), play([edit("a.txt", "one", "two"), read("a.txt"), write]));
    place.write("a.txt", "one\n");
    let mut editor = Editor::with(&place, &server, &[], files());
    let prompt = editor.say("Go");
    editor.holds(&["one\n"]);
    let asked = editor.request(ASK);
    editor.choose(&asked, "once");
    editor.holds(&["one\nmore\n", "one\nmore\n", "one\nmore\nstill more\n"]);
    editor.is_left_alone(prompt);
    assert_has(&results(&server)[0], "changed while this call waited");
    assert_has(&results(&server)[2], "has changed since you read it");
    assert_eq!(place.read("a.txt"), "one\n");
}

#[test]
fn unsaved_text_is_replaced_whole_only_once_the_model_has_read_it() {
    let write = || call("write", json!({"path": "a.txt", "content": "new\n"}));
    let (place, server) = (Place::new(), play([write(), read("a.txt"), write()]));
    let mut editor = Editor::with(&place, &server, FREELY, files());
    let prompt = editor.say("Go");
    editor.holds(&["never saved\n"; 4]);
    assert_eq!(editor.takes()["content"], "new\n");
    editor.is_left_alone(prompt);
    assert_has(&results(&server)[0], "has unsaved changes");
    assert_eq!(results(&server)[1], "1|never saved");
}

#[test]
fn the_editor_gets_text_in_the_form_in_which_it_gave_it() {
    let saved = "\u{FEFF}a\r\nb\r\n";
    for (given, expected) in [("a\nb\n", "a\nx\ny\n"), (saved, "\u{FEFF}a\r\nx\r\ny\r\n")] {
        let (place, server) = (Place::new(), play([edit("a.txt", "b", "x\ny")]));
        place.write("a.txt", saved);
        let mut editor = Editor::with(&place, &server, FREELY, files());
        let prompt = editor.say("Go");
        editor.holds(&[given; 2]);
        assert_eq!(editor.takes()["content"], expected);
        editor.is_left_alone(prompt);
        assert_eq!(of_type(&place.journal(), "intent")[0]["files"][0]["before"], sha256(saved));
    }
}

#[test]
fn the_editor_is_not_asked_for_what_is_denied_outside_or_not_utf8() {
    let place = Place::new();
    place.write("../outside.txt", "one\n");
    place.write("../added/a.txt", "one\n");
    place.write("private.txt", "one\n");
    place.write("latin.txt", b"one \xE9\n");
    let paths = ["../outside.txt", "private.txt", "../added/a.txt", "latin.txt"];
    let server = play(paths.map(|path| [read(path), edit(path, "one", "two")]).concat());
    let flags =
        [FREELY, &["--deny=read(private.txt)", "--deny=edit(private.txt)", "--add-dir=../added"]];
    let mut editor = Editor::with(&place, &server, &flags.concat(), files());
    let prompt = editor.say("Go");
    editor.is_left_alone(prompt);
    let expected = [&b"one\n"[..], b"one\n", b"two\n", b"two \xE9\n"];
    assert_eq!(paths.map(|path| place.bytes(path)), expected);
}

#[test]
fn the_disk_serves_where_the_editor_has_no_such_file_and_not_where_it_refuses() {
    let create = call("write", json!({"path": "new/b.txt", "content": "b"}));
    let steps = [
        create,
        read("a.txt"),
        edit("a.txt", "one", "1"),
        edit("a.txt", "one", "2"),
        read("a.txt"),
    ];
    let (place, server) = (Place::new(), play(steps));
    place.write("a.txt", "one\n");
    let mut editor = Editor::with(&place, &server, FREELY, files());
    let prompt = editor.say("Go");
    for code in [-32603, -32002, -32603] {
        let request = editor.request(READ);
        editor.fail(&request, code);
    }
    editor.holds(&["one\n"; 2]);
    let request = editor.request(WRITE);
    editor.fail(&request, -32603);
    let request = editor.request(READ);
    editor.child.send_bytes(format!("{{\"id\":{},\"result\":{{\"content\":\"cut\n", request["id"]));
    editor.ended(prompt, "end_turn");
    let expected = [
        "Created",
        "1|one",
        "cannot read a.txt: the editor says: Not today",
        "cannot write",
        "unreadable",
    ];
    results(&server).iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
    assert_eq!([place.read("a.txt"), place.read("new/b.txt")], ["one\n", "b"]);
}

#[test]
fn an_editor_that_takes_no_writes_has_its_unsaved_files_left_alone() {
    let (place, server) =
        (Place::new(), play([edit("a.txt", "one", "1"), edit("a.txt", "one", "2")]));
    place.write("a.txt", "one\n");
    let mut editor = Editor::with(&place, &server, FREELY, json!({"fs": {"readTextFile": true}}));
    let prompt = editor.say("Go");
    editor.holds(&["one\ntyped\n", "one\n", "one\n"]);
    editor.is_left_alone(prompt);
    assert_has(&results(&server)[0], "has unsaved changes");
    assert_eq!(place.read("a.txt"), "2\n");
}

#[test]
fn a_patch_deletes_no_unsaved_text_and_is_taken_back_if_a_write_fails() {
    let patch = |body: &str| {
        call("apply_patch", json!({"patch": format!("*** Begin Patch\n{body}*** End Patch")}))
    };
    let both = "*** Update File: a\n-a\n+A\n*** Update File: b\n-b\n+B\n";
    let (place, server) = (Place::new(), play([patch("*** Delete File: a\n"), patch(both)]));
    place.sh("echo a > a; echo b > b");
    let mut editor =
        Editor::with(&place, &server, &[FREELY, &["--tools=apply_patch"]].concat(), files());
    let prompt = editor.say("Go");
    editor.holds(&["a\ntyped\n", "a\ntyped\n", "b\n", "a\ntyped\n", "b\n"]);
    assert_eq!(editor.takes()["content"], "A\ntyped\n");
    let second = editor.request(WRITE);
    editor.fail(&second, -32603);
    assert_fits(&editor.takes(), json!({"path": place.path("a"), "content": "a\ntyped\n"}));
    editor.is_left_alone(prompt);
    assert_has(&results(&server)[0], "has unsaved changes");
    assert_has(&results(&server)[1], "cannot write b");
}

#[test]
fn paths_are_spelled_as_the_editor_does_and_a_cancel_ends_the_wait_for_it() {
    let (place, server) = (Place::new(), play([read("../other/b.txt"), read("a.txt")]));
    place.sh("echo a > a.txt; ln -s project ../link; mkdir ../other; echo b > ../other/b.txt");
    let (link, other) = (place.root.join("link"), place.root.join("other"));
    let mut editor = Editor::start(place.treadle(&["acp"]).model(&server), files());
    editor.open(json!({"cwd": link, "additionalDirectories": [other]}));
    let prompt = editor.say("Go");
    let request = editor.request(READ);
    assert_eq!(request["params"]["path"], json!(other.join("b.txt")));
    editor.reply(&request, json!({"content": "b"}));
    assert_eq!(editor.request(READ)["params"]["path"], json!(link.join("a.txt")));
    editor.cancel();
    editor.ended(prompt, "cancelled");
}
