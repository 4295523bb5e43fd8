//! What a person does all day: looks at changes, takes them back, and types with help.

use super::*;

#[test]
fn changes_and_output_are_shown_and_can_be_undone() {
    let place = Place::new();
    place.write("a.txt", "one\ntwo\n");
    let edit = call("edit", json!({"path": "a.txt", "old_string": "two", "new_string": "TWO"}));
    let job = call("shell", json!({"command": "sleep 99", "background": true}));
    let server = Server::play([edit, shell("seq 9"), job, text("Done."), text("Fresh.")]);
    let mut person = Person::at(&place, &server, &[]);
    person.says("/undo").sees("there is nothing to undo");
    person.says("change it").rests_after("Done.");
    assert_in_order(
        &person.screen(),
        &[
            "(+1 -1)\n@@ -1,2 +1,2 @@\n one\n-two\n+TWO\n",
            "(exit 0)\n  … 4 earlier lines\n  5\n",
            "  9\n",
        ],
    );
    person.says("/diff").sees("+++ b/a.txt").sees("what commands changed is not shown");
    person.says("/jobs").sees("(`sleep 99`)");
    person.says("/cost").sees("tokens: ").sees("cost: none is known");
    person.says("/undo").sees("restored 1 file");
    assert_eq!(place.read("a.txt"), "one\ntwo\n");
    person.says("/diff").sees("no edit has changed a file");
    person.says("/clear").sees("cleared the conversation");
    person.says("/init").rests_after("Fresh.");
    assert_has(&sent(&server, 4), "AGENTS.md");
    assert_lacks(&sent(&server, 4), "change it");
    person.leaves();
}

#[test]
fn a_command_runs_without_the_model_and_escape_interrupts() {
    let place = Place::new();
    let server = Server::play([text("Half a reply ").stall(), text("Next.")]);
    let mut person = Person::at(&place, &server, &["--deny", "shell(rm:*)"]);
    person.says("!echo $((6 * 7))").sees("\n42");
    person.says("!rm x").sees("shell(rm:*)");
    assert_eq!(of_type(&place.journal(), "side_call").len(), 2);
    person.says("first").sees("Half a reply").types("\x1b").rests_after("interrupted");
    person.says("second").rests_after("Next.");
    assert_lacks(&sent(&server, 0), "6 * 7");
    person.leaves();
}

#[test]
fn paths_are_completed_and_history_lasts() {
    let place = Place::new();
    place.write("source/main.rs", "");
    place.write("source/make.rs", "");
    let server = Server::play([text("One."), text("Two."), text("Three.")]);
    let mut person = Person::at(&place, &server, &[]);
    person.types("read @so").sees("  source/").types("\t").sees("  source/make.rs");
    person.types("mai\t").sees("› read @source/main.rs").says("and sou\t").rests_after("One.");
    assert_has(&sent(&server, 0), "read @source/main.rs and source/");
    person.says("something else").rests_after("Two.");
    person.leaves();

    let mut person = Person::at(&place, &server, &[]);
    person.says("/jobs").sees("there is no job");
    person.types("draft\x12else").sees("Searching for: else").sees("› something else");
    person.types("\x03").sees("› draft").types("\x15\x12READ").sees("› read @source/main.rs");
    person.types("\r").rests_after("Three.");
    assert_has(&sent(&server, 2), "read @source/main.rs and source/");
    person.leaves();
}

#[test]
fn a_reply_is_wrapped_at_words_and_styled_without_losing_a_character() {
    let place = Place::new();
    let item = format!("- {}", "several words ".repeat(30));
    let code = "x ".repeat(100);
    let reply = format!("# Title\n**bold** `code` src/**/*.rs\n{item}\n```\n{code}\n```\nEnd.");
    let server = Server::play([text(&reply)]);
    let mut person = Person::at(&place, &server, &[]);
    person.says("go").rests_after("End.");
    let bytes = String::from_utf8_lossy(&person.bytes).into_owned();
    assert_in_order(&bytes, &["[1;4mTitle", "[1m**bold**", "[36m`code`", "[0m src/**/*.rs"]);
    let screen = person.leaves();
    assert_has(&screen, code.trim_end());
    let rows: Vec<_> = screen.lines().filter(|row| row.contains("several")).collect();
    assert!(rows.len() > 2 && rows[1].starts_with("  "), "{screen}");
    assert!(rows.iter().all(|row| row.ends_with("several") || row.ends_with("words")), "{screen}");
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&words(&screen), &words(&reply));
}
