//! Commands on a terminal, the `job` tool, and the news of a job's end.

use super::*;

type Made = (&'static str, Value);

/// Its prompt is ready before the call returns, so no test depends on how fast it starts.
const ASKER: &str = r#"while printf 'say> '; read -r line; do echo "got $line"; done; exit 7"#;

fn on_terminal(command: &str) -> Made {
    ("shell", json!({"command": command, "pty": true, "timeout": 50}))
}

fn typed(input: &str, until: &str) -> Made {
    ("job", json!({"input": input, "until": until}))
}

#[test]
fn a_program_is_typed_to_and_its_exit_is_seen() {
    let place = Place::new();
    let results = place.results([
        on_terminal(ASKER),
        ("job", json!({"input": "one\n", "timeout": 50})),
        typed("say> two\n", "say> "),
        ("job", json!({})),
        ("job", json!({"input": "\u{4}", "until": "never"})),
    ]);
    let id = word_after(&results[0], "[job ");
    assert_eq!(results[0], format!("say> \n[job {id} is running]"));
    assert_eq!(results[1], format!("one\ngot one\nsay> \n[job {id} is running]"));
    assert_has(&results[2], "got say> two");
    assert_in_order(&results[3], &[id, "while printf", "is running"]);
    assert_has(&results[4], "has ended with exit 7; `until` has not matched");
    let journal = place.journal();
    assert_eq!(of_type(&journal, "intent").len(), 4, "the start and each input");
    assert_eq!(of_type(&journal, "job_ended")[0]["exit_code"], 7);
    assert_eq!(of_type(&journal, "user").len(), 1, "the result has told the model of the end");
    for command in [&["audit", "verify"][..], &["replay"]] {
        place.treadle(command).arg(place.session()).finish().exited(0);
    }
}

#[test]
fn the_terminal_is_the_commands_own_also_in_the_sandbox() {
    let command =
        "test -t 0 && test -t 2 && echo a > /dev/tty && echo b > /dev/stderr && echo c > $(tty)";
    for flags in [&[][..], &["--sandbox"]] {
        if flags.is_empty() || !lacks_landlock() {
            assert_eq!(
                Place::new().results_with(flags, [on_terminal(command)]),
                ["a\nb\nc\n[exit 0]"]
            );
        }
    }
}

#[test]
fn ctrl_c_reaches_the_program_and_stop_ends_all_that_it_started() {
    let place = Place::new();
    let command =
        "trap 'echo caught' INT; echo $$ > pid; printf 'up '; while :; do read -r line; done";
    let results = place.results([
        on_terminal(command),
        typed("\u{3}", "caught"),
        ("job", json!({"stop": true})),
        ("shell", json!({"command": "kill -0 $(cat pid)"})),
        typed("late\n", "x"),
    ]);
    assert_in_order(
        &results.concat(),
        &["caught", "running]", "was stopped", "No such process", "`id` is missing"],
    );
}

#[test]
fn a_wait_ends_at_a_pattern_in_a_flood_at_the_exit_or_at_its_time() {
    let place = Place::new();
    let command = "printf 'go? '; read -r a; seq 300000; read -r b; exit 3";
    let results = place.results([
        on_terminal(command),
        ("job", json!({"timeout_ms": 20, "until": "nothing"})),
        typed("\n", "^150000$"),
        ("job", json!({"input": "\n", "until": "nothing"})),
    ]);
    assert_has(&results[1], "is running after 0.02 s; `until` has not matched; no new output");
    assert_in_order(&results[2], &["\n1\n2\n", "cut", "read on from line", "is running]"]);
    assert_has(&results[3], "has ended with exit 3");
}

#[test]
fn a_prompt_that_ends_like_the_start_of_a_key_is_shown_whole_and_the_key_is_not() {
    let command = "stty -echo; printf 'go? '; read a; printf 'ask'; read a; printf ', sk'; read a; echo -secret-12345";
    let made = [on_terminal(command), typed("\n", "ask"), typed("\n", "sk"), typed("\n", "never")];
    let (place, server) = (Place::new(), Server::play([calls(made), text("ok")]));
    let mut run = place.treadle(&["run", "go"]);
    run.env("OPENAI_API_KEY", "sk-secret-12345").model(&server).finish().exited(0);
    let results = server.request(1).results;
    assert!(
        results[1].starts_with("ask\n[job") && results[2].starts_with(", sk\n[job"),
        "{results:?}"
    );
    assert_lacks(&results[3], "12345");
}

#[test]
fn the_first_wait_counts_what_the_start_has_shown() {
    let start = ("shell", json!({"command": "echo using libgdb; sleep 120 &"}));
    let wait = |until, ms| ("job", json!({"until": until, "timeout_ms": ms}));
    let results = Place::new().results([start.clone(), wait("using", 50_000), wait("using", 20)]);
    assert_eq!(
        Vec::from_iter(results.iter().map(|it| it.contains("not matched"))),
        [false, false, true]
    );
    assert_has(&Place::new().results([start, wait("(gdb)", 20)])[1], "not matched");
}

#[test]
fn input_that_cannot_arrive_whole_is_refused() {
    let place = Place::new();
    let plain = ("shell", json!({"command": "sleep 120", "background": true}));
    assert_has(&place.results([plain, typed("a\n", "a")])[1], "has no terminal");
    let results = place.results([
        on_terminal(ASKER),
        typed(&"x".repeat(5000), "x"),
        ("job", json!({"id": 1})),
        ("job", json!({"input": "half", "timeout_ms": 20})),
    ]);
    assert_in_order(
        &results.concat(),
        &["Nothing was typed", "no job 1", "Enter has not been typed"],
    );
}

#[test]
fn input_passes_the_gate() {
    let allowed = "--allow=shell(cat)";
    let cat = ("shell", json!({"command": "cat", "pty": true, "timeout_ms": 20}));
    let told = |flags: &[&str], inputs: &[&str]| {
        let inputs = inputs.iter().map(|it| ("job", json!({"input": it, "timeout_ms": 20})));
        let results = Place::new().results_with(flags, [cat.clone()].into_iter().chain(inputs));
        results[1..].iter().map(|it| it.starts_with("Denied")).collect::<Vec<_>>()
    };
    // A rule for the same words as a command does not allow them as input.
    assert_eq!(told(&["--approval-mode=auto", allowed], &["cat\n"]), [true]);
    assert_eq!(told(&["--approval-mode=auto", allowed, "--allow=job"], &["ls\n"]), [false]);
    let inputs = ["rm x\n", "print(*p)\n", "r", "m x\n"];
    assert_eq!(told(&["--deny=shell(rm:*)"], &inputs), [true, false, false, true]);
}

#[test]
fn a_guard_for_commands_sees_what_is_typed() {
    let place = Place::new();
    let guard = json!({"matcher": "Bash", "command": "! grep -q '\"command\":\"reboot'"});
    place.configure(json!({"hooks": {"PreToolUse": [guard]}}));
    let results =
        place.results([on_terminal(ASKER), typed("reboot\n", "got"), typed("ls\n", "got")]);
    assert_in_order(&results.concat(), &["a hook blocked", "got ls"]);
}

#[test]
fn the_user_hears_at_once_that_a_job_has_died_and_the_model_at_its_next_step() {
    let command = "read go < gate; echo segfault >&2; exit 139";
    let start = call("shell", json!({"command": command, "background": true}));
    let (place, server) = (Place::new(), Server::play([start, text("ok"), text("ok"), text("ok")]));
    place.sh("mkfifo gate");
    let mut host = serve(&place, &server, &[FULL]);
    turn(&mut host, "start it");
    place.sh("echo > gate");
    assert_has(string(&host.expect("info")["message"]), "has ended with exit 139");
    turn(&mut host, "well?");
    turn(&mut host, "again");
    let users = server.request(3).users;
    assert_eq!(users.len(), 4);
    assert_in_order(&users[1], &["read go", "has ended with exit 139", "segfault"]);
}

#[test]
fn after_a_resume_both_hear_once_that_the_old_jobs_are_gone() {
    let place = Place::new();
    place.result("shell", json!({"command": "sleep 120", "background": true}));
    let server = Server::play([text("ok"), text("ok")]);
    assert_has(&place.run(&server, &["-c", "two"]).exited(0).stderr, "is gone");
    assert_lacks(&place.run(&server, &["-c", "three"]).exited(0).stderr, "is gone");
    assert_eq!(server.request(1).users.concat().matches("is gone").count(), 1);
}
