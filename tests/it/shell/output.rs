//! What the model is shown of a command's output, and the arguments of `shell`.

use super::*;

#[test]
fn output_and_errors_keep_their_order() {
    let expected: String = (1..=200).map(|n| format!("o{n}\ne{n}\n")).collect();
    let command = "for n in $(seq 200); do echo o$n; echo e$n >&2; done";
    assert_eq!(run(&Place::new(), command), expected + "[exit 0]");
}

#[test]
fn a_client_that_shows_the_streams_apart_still_gets_each() {
    let command = "echo 1; read go < a; echo 2 >&2; read go < b; echo 3";
    let (place, server) = (Place::new(), Server::play([shell(command), text("ok")]));
    place.sh("mkfifo a b");
    let mut host = serve(&place, &server, &[FULL]);
    host.send(message("go"));
    for (shown, fifo) in [("1\n", "a"), ("2\n", "b")] {
        host.until_true(shown, |line| {
            line["type"] == "tool_update" && line.to_string().contains(&shown.replace('\n', "\\n"))
        });
        place.sh(&format!("echo > {fifo}"));
    }
    let card = serde_json::from_str(string(&host.expect("tool_output")["output"])).unwrap();
    assert_fits(&card, json!({"stdout": "1\n3\n", "stderr": "2\n"}));
    assert_eq!(server.request(1).results, ["1\n2\n3\n[exit 0]"]);
}

#[test]
fn what_is_drawn_for_a_terminal_reads_as_plain_text() {
    let place = Place::new();
    for (printed, shown) in [
        (r"\r10%%\r\033[32m100%%\033[0m\r\nend\n", "100%\nend\n"),
        (r"a long frame\rshort\r", "short\n"),
        (r"1/2\033[2K\033[1G2/2\n", "2/2\n"),
        (r"spin |\b/\bé\bok\a\n", "spin ok\n"),
        (r"\033]8;;http://a.test\033\\link\033]8;;\007 \033(B\033[?25lx\n", "link x\n"),
        (r"a\033]0;never ended\nb\n", "a\nb\n"),
    ] {
        assert_eq!(run(&place, &format!("printf '{printed}'")), format!("{shown}[exit 0]"));
    }
}

#[test]
fn a_key_that_colour_codes_split_is_masked_in_the_saved_output_too() {
    let place = Place::new();
    let server =
        Server::play([shell(r"printf 'sk-abcd\033[1mefgh-12345\n'; seq 50000"), text("ok")]);
    let mut command = place.treadle(&["run", "go"]);
    command.env("OPENAI_API_KEY", "sk-abcdefgh-12345").model(&server).finish().exited(0);
    let result = &server.request(1).results[0];
    assert_lacks(&(place.read(word_after(result, " in ")) + result), "efgh");
}

#[test]
fn a_cut_names_the_first_line_that_is_missing() {
    let result = run(&Place::new(), "seq 100000");
    let last_shown: u32 =
        result.split("\n[…").next().unwrap().lines().last().unwrap().parse().unwrap();
    assert_eq!(word_after(&result, "read on from line "), (last_shown + 1).to_string());
}

#[test]
fn a_timeout_in_milliseconds_is_named_and_a_check_keeps_its_seconds() {
    let place = Place::new();
    let timed =
        |key: &str, time: u64| place.result("shell", json!({"command": "sleep 60", key: time}));
    assert_in_order(
        &timed("timeout", 1000),
        &["milliseconds", "read as 1 s", "timed out after 1 s"],
    );
    assert_has(&timed("timeout_ms", 50), "timed out after 0.05 s");
    assert_eq!(place.result("shell", json!({"command": "true", "timeout": 1800})), "[exit 0]");
    place.configure(json!({"check_timeout": 3000}));
    let failed =
        place.run(&Server::play([text("ok")]), &["--check=false", "--check-retries=0", "go"]);
    assert_lacks(&failed.exited(3).stderr, "milliseconds");
}

#[test]
fn a_command_starts_in_cwd_and_the_rules_follow_it_there() {
    let place = Place::new();
    place.write("keys/a.txt", "hidden");
    place.write("src/a.txt", "shown\n");
    let within = |folder: &str| ("shell", json!({"command": "cat a.txt", "workdir": folder}));
    let made = ["src", "keys", "srd", "src/a.txt", ".."].map(within);
    let results = place.results_with(&["--deny=read(keys/*.txt)"], made);
    let expected = ["shown\n[exit 0]", "Denied", "Did you mean src?", "not a directory", "outside"];
    results.iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
}

#[test]
fn apply_patch_typed_as_a_command_is_an_edit_to_the_gate() {
    let place = Place::new();
    place.write("src/a", "1\n");
    let patch = |old, new| {
        format!("*** Begin Patch\n*** Update File: a\n@@\n-{old}\n+{new}\n*** End Patch")
    };
    let made = [
        json!({"command": format!("cd src && apply_patch <<'EOF'\n{}\nEOF\n", patch(1, 2))}),
        json!({"command": format!("apply_patch '{}'", patch(2, 3)), "cwd": "src"}),
        json!({"command": format!("apply_patch <<EOF\n{}\nEOF\ntouch b", patch(3, 4))}),
    ];
    let results = place.results(made.clone().map(|arguments| ("shell", arguments)));
    assert_in_order(&results.concat(), &["Changed src/a", "Changed src/a", "Nothing ran"]);
    assert_eq!((place.read("src/a"), place.has("b")), ("3\n".into(), false));
    place.treadle(&["audit", "verify", &place.session()]).finish().exited(0);
    place.write("src/a", "1\n");
    let denied = place.results_with(&["--deny=edit(src/**)"], [("shell", made[0].clone())]);
    assert_has(&denied[0], "Denied by the rule");
}
