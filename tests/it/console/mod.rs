//! The console, on a real pseudo-terminal.

mod daily;
mod person;

use crate::harness::*;
use person::Person;

fn sent(server: &Server, number: usize) -> String {
    String::from_utf8(server.request(number).body).unwrap()
}

fn write(path: &str, content: &str) -> Step {
    call("write", json!({"path": path, "content": content}))
}

#[test]
fn a_turn_streams_in_full_access_and_leaves_a_clean_screen() {
    let place = Place::new();
    let server =
        Server::play([shell("touch made").saying("Let me see."), text("One.\nTwo.").held()]);
    let mut person = Person::at(&place, &server, &[]);
    person.says("make it").sees("(exit 0)").sees("Waiting for the model");
    server.release();
    person.rests_after("Two.");
    let screen = person.leaves();
    assert_in_order(
        &screen,
        &[
            "approval mode: full-access",
            "model: ",
            "\n\n› make it\n\nLet me see.\n✓ shell touch made (exit 0)\n\nOne.\nTwo.\n\n2 turns · 1 tool call",
        ],
    );
    assert!(
        screen.ends_with(&format!(" s\nResume with: treadle --resume {}", &place.session()[..8])),
        "{screen}"
    );
    assert!(place.has("made"));
}

#[test]
fn ctrl_c_interrupts_and_never_exits() {
    let place = Place::new();
    let server = Server::play([
        text("Half a").stall(),
        shell("echo started; sleep 99"),
        text("Still here."),
    ]);
    let mut person = Person::at(&place, &server, &["--task", "first"]);
    person.sees("Half a").types("\x03").rests_after("interrupted");
    server.wait_closed(1);
    person.says("second").sees("s · started").process.signal("INT");
    person.rests_after("✗ shell");
    person.types("dropped").sees("› dropped").types("\x03\x03").sees("\nCtrl-D leaves.");
    person.says("third").rests_after("Still here.");
    assert_lacks(&person.leaves(), "dropped");
    assert_lacks(&sent(&server, 2), "dropped");
}

#[test]
fn a_line_can_be_edited_recalled_and_pasted() {
    let (place, server) = (Place::new(), Server::play(["A.", "B.", "C.", "D."].map(text)));
    let mut person = Person::at(&place, &server, &[]);
    person.says("wörld xx\x17\x7f\x01helo\x1b[Dl\x1b[C \x05!").rests_after("A.");
    assert_has(&sent(&server, 0), "\"hello wörld!\"");
    person.types("\x1b[A\\").sees("› hello wörld!\\").says("");
    person
        .waits_until("a new line", &|it| !it.contains('\\'))
        .says("more\x1b\rlast")
        .rests_after("B.");
    assert_has(&sent(&server, 1), r#""hello wörld!\nmore\nlast""#);
    // Longer than the line that a terminal's own editor holds.
    let long = "x".repeat(5000);
    person
        .types(&format!("\x1b[200~/a/b\r\tb\r{long}\rend\r\x1b[201~"))
        .sees("\n  end")
        .says("")
        .rests_after("C.");
    assert_has(&sent(&server, 2), &format!(r#""/a/b\n\tb\n{long}\nend""#));
    person.types("not\rmarked").sees("› not\n  marked").says("").rests_after("D.");
    person.leaves();
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn control_characters_are_shown_and_not_obeyed() {
    let (place, evil) = (Place::new(), "a\x1b[2J\x07\u{9B}b");
    let made = [
        ("shell", json!({"command": format!("echo '{evil}'")})),
        ("write", json!({"path": evil, "content": evil})),
        ("ask_user", json!({"questions": [{"question": evil, "options": [evil]}]})),
        ("update_plan", json!({"plan": [{"step": evil}]})),
        (evil, json!({})),
    ];
    let server = Server::play([calls(made).saying(evil), text("Done.")]);
    let mut person = Person::at(&place, &server, &["--safe", "--task", evil]);
    person
        .sees("Allow shell")
        .says("y")
        .sees("Allow write")
        .says("y")
        .sees("A number")
        .says("1")
        .rests_after("Done.");
    person.says("/transcript").sees("· ask_user").says("/tree").sees("take an ID");
    assert_has(&person.leaves(), r"+a\u{1b}[2J\u{7}\u{9b}b");
}

#[test]
fn an_approval_shows_a_coloured_diff_and_other_words_refuse_it() {
    let place = Place::new();
    place.write("f", "old\n");
    let server = Server::play([
        write("f", "new\n"),
        write("g", "x"),
        write("h", "x"),
        text("Done."),
        write("i", "x"),
    ]);
    let mut person = Person::at(&place, &server, &["--safe"]);
    person.says("go").sees("Allow write: f").says("y").sees("Allow write: g").says("");
    person.sees("Allow write: h").says("use a patch").rests_after("Done.");
    assert_in_order(&String::from_utf8_lossy(&person.bytes), &["\x1b[31m-old", "\x1b[32m+new"]);
    assert_has(&sent(&server, 3), "use a patch");
    person.says("again").sees("Allow write: i").types("\x03").rests_after("interrupted");
    assert_eq!(person.leaves().matches("use a patch").count(), 1);
    assert!(place.read("f") == "new\n" && !["g", "h", "i"].iter().any(|name| place.has(name)));
}

#[test]
fn a_line_under_way_cannot_answer_an_approval() {
    let (place, server) =
        (Place::new(), Server::play([shell("touch made").held(), text("One."), text("Two.")]));
    let mut person = Person::at(&place, &server, &["--safe", "--task", "go"]);
    person.types("y").sees("› y");
    server.request(0);
    server.release();
    person.sees("A question is waiting").says("").sees("Allow shell").says("n").rests_after("Two.");
    assert_in_order(&person.leaves(), &["? n", "One.", "› y", "Two."]);
    assert!(!place.has("made"));
}

#[test]
fn a_queued_message_can_be_handed_to_the_running_turn() {
    let (place, server) = (Place::new(), Server::play([shell("true").held(), text("Done.")]));
    let mut person = Person::at(&place, &server, &["--task", "go"]);
    server.request(0);
    person
        .says("also this")
        .sees("1 queued")
        .says("")
        .waits_until("no queue", &|it| !it.contains("queued"));
    server.release();
    person.rests_after("Done.");
    assert_in_order(&person.leaves(), &["› go", "› also this", "Done."]);
    assert_has(&sent(&server, 1), "also this");
}

#[test]
fn questions_take_numbers_or_words() {
    let questions = json!([
        {"question": "Which?", "options": ["red", "green", "blue"], "multiple": true},
        {"question": "Why?", "options": ["speed"]},
    ]);
    let (place, server) = (
        Place::new(),
        Server::play([call("ask_user", json!({"questions": questions})), text("Done.")]),
    );
    let mut person = Person::at(&place, &server, &["--task", "go"]);
    person.sees("  3. blue").says("1, 3").sees("Why?").says("2 reasons").rests_after("Done.");
    assert_eq!(server.request(1).results, ["Which?\nred, blue\n\nWhy?\n2 reasons"]);
}

#[test]
fn a_plan_is_revised_and_then_carried_out() {
    let plan = |text: &str| call("propose_plan", json!({"title": "Tidy", "plan": text}));
    let (place, server) = (
        Place::new(),
        Server::play([plan("First try"), plan("Second try"), write("f", "x"), text("Done.")]),
    );
    let mut person = Person::at(&place, &server, &["--plan", "--task", "go"]);
    person.sees("Carry out this plan?").says("shorter");
    person
        .waits_until("two questions", &|it| it.matches("Carry out").count() == 2)
        .says("y")
        .rests_after("Done.");
    assert_in_order(
        &person.leaves(),
        &["Tidy\nFirst try", "? shorter", "Second try", "approval mode: auto-edit", "✓ write f"],
    );
    assert_has(&sent(&server, 1), "shorter");
}

#[test]
fn slash_commands_are_those_of_serve() {
    let place = Place::new();
    place.write("../state/commands/greet.md", "Say hello to $ARGUMENTS");
    let server = Server::play([write("f", "x"), text("Hello.")]);
    let mut person = Person::at(&place, &server, &[]);
    person.types("/gr").sees("/greet · Say hello").types("\t").says("").rests_after("Hello.");
    person.says("/rewind").sees("/rewind ID");
    let screen = person.screen();
    let id = screen
        .rsplit_once("\n* ")
        .or(screen.rsplit_once("\n  e"))
        .unwrap()
        .1
        .split(' ')
        .next()
        .unwrap();
    for (command, shown) in [
        (&*format!("/rewind {id}"), "restored 1 file"),
        ("/help", "/compact [focus]"),
        ("/nonsense", "unknown command: /nonsense"),
        ("/permissions manual", "approval mode: manual"),
        ("/goal", "there is no goal"),
        ("/context", "System prompt: "),
        ("/new", "\nnew session"),
        ("/resume", &format!("\n  {} ", &place.session()[..8])),
        ("/doctor", "nothing saved yet"),
    ] {
        person.says(command).sees(shown);
    }
    person.says("/quit");
    assert_lacks(&person.ends_with(0), "Resume with");
    assert!(!place.has("f"));
    assert_has(&sent(&server, 0), "Say hello to");
}

#[test]
fn a_key_is_neither_shown_nor_recalled() {
    let (place, server) = (Place::new(), Server::play([]));
    let mut person = Person::at(&place, &server, &[]);
    person
        .says("/goal")
        .sees("no goal")
        .types("/login a SECRET b")
        .sees("/login a ********")
        .says("")
        .sees("usage");
    person
        .types("\x1b[A")
        .waits_until("the line before", &|it| it.contains("\n\n› /goal\n  /goal"));
    assert_lacks(&String::from_utf8_lossy(&person.bytes), "SECRET");
}

#[test]
fn resuming_shows_the_conversation_and_an_image_goes_with_the_first_message() {
    let (place, server) =
        (Place::new(), Server::play([shell("true"), text("Earlier."), text("Later.")]));
    place.run(&server, &["before"]).exited(0);
    place.write("a.png", b"\x89PNG\r\n\x1a\n");
    let mut person =
        Person::at(&place, &server, &["--resume", &place.session()[..8], "--image", "a.png"]);
    person.sees("Earlier.\n\n›").says("look").rests_after("Later.");
    assert_in_order(&person.leaves(), &["› before\n· shell true\n\nEarlier.\n\n› look"]);
    assert_in_order(&sent(&server, 2), &["before", "look", "image/png"]);
}

#[test]
fn the_terminal_is_given_back_at_the_end_and_on_a_signal() {
    for (signal, code) in [(false, "code 0"), (true, "code 143")] {
        let (place, server) = (Place::new(), Server::play([silence()]));
        let script = r#"before=$(stty -g); sh -c 'echo $$ >pid; exec "$0" --task go' "$0"; echo code $?; [ $before = $(stty -g) ]"#;
        let mut person =
            Person::running(&server, |it| it.program(&place, "sh", &["-c", script, TREADLE]));
        server.request(0);
        if signal {
            drop(place.sh("kill $(cat pid)"))
        } else {
            _ = person.types("\x04")
        }
        person.sees(code);
        assert_in_order(
            &String::from_utf8_lossy(&person.bytes),
            &["\x1b[?2004h", "\x1b[?2004l", code],
        );
        assert_has(&person.ends_with(0), "Resume with");
    }
}

#[test]
fn a_dumb_terminal_gets_no_control_sequence() {
    let (place, server) = (Place::new(), Server::play([shell("true"), text("Done.")]));
    let mut person =
        Person::running(&server, |it| it.program(&place, "env", &["TERM=dumb", TREADLE, "--safe"]));
    person.says("go").sees("[N]o?\n?").says("y").sees(" s\n›");
    assert!(!person.bytes.contains(&0x1B));
    assert_in_order(&person.leaves(), &["› go\n", "? y\n✓ shell true (exit 0)\n\nDone.\n"]);
}

#[test]
fn what_cannot_start_says_why() {
    let place = Place::new();
    assert_has(&place.treadle(&[]).finish().exited(2).stderr, "treadle run");
    for (flags, code, said) in [
        (["--resume", "abc"], 1, "abc"),
        (["--image", "none.png"], 2, "none.png"),
        (["--tsak", "x"], 2, "--task"),
    ] {
        let mut terminal = Terminal::new();
        let process = terminal.treadle(&place, &flags).start();
        assert_has(&terminal.read_to_end(), said);
        process.wait().exited(code);
    }
}

#[test]
fn each_session_keeps_to_its_own_worktree_and_says_where_its_work_is() {
    let place = Place::new();
    place.sh(
        "git init -q; git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m x",
    );
    let server = Server::play([write("f", "x"), text("One."), shell("pwd; ls"), text("Two.")]);
    let mut person = Person::at(&place, &server, &["--worktree"]);
    // This reads the settings again.
    person.says("/effort low").sees("test-model low").says("go").rests_after("One.");
    let first = place.state.join("worktrees").join(place.session());
    person
        .says("/new")
        .sees(&format!("work is in the worktree {}", first.display()))
        .says("go")
        .rests_after("Two.");
    assert_eq!(person.leaves().matches("work is in").count(), 1);
    let second = server.request(3).results.remove(0);
    assert!(
        second.contains("/worktrees/")
            && !second.contains(first.to_str().unwrap())
            && !second.contains("\nf\n"),
        "{second}"
    );
    assert!(place.has(first.join("f")) && !place.has("f"));
}

#[test]
fn an_mcp_server_that_fails_is_told_of_unasked() {
    let (place, server) = (Place::new(), Server::play([]));
    place.configure(json!({"mcp_servers": {"broken": {"command": "false"}}}));
    let mut person = Person::at(&place, &server, &[]);
    person.sees("failed");
    assert_in_order(&person.leaves(), &["broken", "failed"]);
}
