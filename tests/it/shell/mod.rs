//! The `shell` tool, and the promise that nothing it starts is left behind.

mod jobs;
mod output;

use crate::harness::*;
use crate::serve::{FULL, message, serve, state, turn};
use std::path::Path;

fn run(place: &Place, command: &str) -> String {
    place.result("shell", json!({"command": command}))
}

/// The word that follows `mark` in a result.
#[track_caller]
fn word_after<'a>(text: &'a str, mark: &str) -> &'a str {
    assert_has(text, mark);
    text.rsplit_once(mark).unwrap().1.split([' ', ';', ']']).next().unwrap()
}

/// Processes that are hard to end. Each reports its id on a FIFO and keeps it open, so the end
/// of the FIFO is the death of the last. They outlast the harness's patience, but not by much.
struct Brood {
    fifo: Live,
    pids: Vec<Value>,
}

impl Brood {
    const START: &str = r#"
        exec 9> fifo
        live='echo "{\"pid\": $$}" >&9; exec sleep 120'
        sh -c "$live" &
        setsid sh -c "$live" &
        (setsid sh -c "trap '' TERM HUP INT; $live" > /dev/null 2>&1 &)
        sh -c "trap '' TERM HUP INT; $live" &
    "#;

    fn expected_in(place: &Place) -> Self {
        place.sh("mkfifo fifo");
        Self { fifo: place.program("cat").arg("fifo").start(), pids: Vec::new() }
    }

    fn wait_until_born(&mut self) {
        self.pids = (0..4).map(|_| self.fifo.next()["pid"].take()).collect();
        assert_eq!(self.alive(), 4);
    }

    fn alive(&self) -> usize {
        self.pids.iter().filter(|pid| Path::new(&format!("/proc/{pid}")).exists()).count()
    }

    fn wait_until_dead(self) {
        self.fifo.wait().exited(0);
    }
}

#[test]
fn a_result_has_both_streams_and_ends_with_the_exit_code() {
    let place = Place::new();
    for (command, result) in [
        ("true", "[exit 0]"),
        ("echo out; echo err >&2; exit 3", "out\nerr\n[exit 3]"),
        ("printf unended", "unended\n[exit 0]"),
        (r"printf 'a\377b\n'", "a\u{fffd}b\n[exit 0]"),
        ("kill -9 $$", "[exit 137]"),
        // With SIGPIPE ignored, as Rust leaves it, `yes` would complain.
        ("yes | head -n 1", "y\n[exit 0]"),
    ] {
        assert_eq!(run(&place, command), result);
    }
}

#[test]
fn output_is_shown_while_the_command_runs() {
    let command = "echo first; read go < gate; echo second";
    let (place, server) = (Place::new(), Server::play([shell(command), text("ok")]));
    place.sh("mkfifo gate");
    let args = ["run", "--output-format=stream-json", "go"];
    let mut run = place.treadle(&args).model(&server).start();
    assert_eq!(run.expect("tool_output_delta")["delta"], "first\n");
    place.sh("echo > gate");
    assert_eq!(joined(&run.until("tool_result"), "tool_output_delta", "delta"), "second\n");
    run.wait().exited(0);
}

#[test]
fn a_timeout_stops_the_command_and_all_that_it_started() {
    let command = format!("echo early; {} wait", Brood::START);
    let step = call("shell", json!({"command": command, "timeout": 2}));
    let (place, server) = (Place::new(), Server::play([step, silence()]));
    let brood = Brood::expected_in(&place);
    let _run = place.treadle(&["run", "go"]).model(&server).start();
    assert_in_order(&server.request(1).results[0], &["early", "timed out after 2 s"]);
    brood.wait_until_dead();
}

#[test]
fn a_command_reads_an_empty_stdin_and_never_the_protocol() {
    let (place, server) = (Place::new(), Server::play([shell("cat; echo end"), text("ok")]));
    turn(&mut serve(&place, &server, &[FULL]), "go");
    assert_eq!(server.request(1).results, ["end\n[exit 0]"]);
}

#[test]
fn a_command_has_no_terminal_even_when_treadle_has_one() {
    let command = "for fd in 0 1 2; do test -t $fd && echo terminal on $fd; done
        (: < /dev/tty) 2> /dev/null && echo controlling terminal
        echo paged | $PAGER";
    let (place, server) = (Place::new(), Server::play([shell(command), text("ok")]));
    let terminal = Terminal::new();
    terminal.treadle(&place, &["run", "go"]).env("PAGER", "less").model(&server).finish().exited(0);
    assert_eq!(server.request(1).results, ["paged\n[exit 0]"]);
}

#[test]
fn no_provider_key_reaches_a_command() {
    let (place, server) = (Place::new(), Server::play([shell("env > seen"), text("ok")]));
    let variables = [
        ("TREADLE_API_KEY", "sk-secret-one"),
        ("OPENAI_API_KEY", "sk-secret-two"),
        ("JAN_API_KEY", "sk-secret-three"),
        ("TEST_API_KEY", "sk-secret-four"),
        ("ANTHROPIC_API_KEY", "sk-secret-five"),
        ("GEMINI_API_KEY", "sk-secret-six"),
        ("A_COPY", "Bearer sk-secret-one"),
        ("HARMLESS", "kept"),
    ];
    place.treadle(&["run", "go"]).envs(variables).model(&server).finish().exited(0);
    assert_has(&place.read("seen"), "HARMLESS=kept");
    assert_lacks(&place.read("seen"), "sk-secret");
}

#[test]
fn a_bare_sh_is_enough_for_the_tools() {
    let place = Place::new();
    place.sh("mkdir ../bin; ln -s $(command -v sh) ../bin/sh");
    let made = calls([
        ("shell", json!({"command": "echo needle > hay"})),
        ("grep", json!({"pattern": "needle"})),
    ]);
    let server = Server::play([made, text("ok")]);
    let mut command = place.treadle(&["run", "go"]);
    command.env("PATH", place.root.join("bin")).model(&server).finish().exited(0);
    assert_in_order(&server.request(1).results.concat(), &["[exit 0]", "hay", "needle"]);
}

#[test]
fn long_output_keeps_its_head_and_tail_and_the_model_can_read_the_rest() {
    let server = Server::with(|request| match &request.results[..] {
        [] => shell("seq 100000"),
        [cut] => {
            call("read", json!({"path": word_after(cut, " in "), "offset": 50_000, "limit": 1}))
        }
        _ => text("ok"),
    });
    Place::new().run(&server, &["go"]).exited(0);
    let results = server.request(2).results;
    assert_in_order(&results[0], &["1\n2\n3\n", "cut", "\n99999\n100000\n", "[exit 0]"]);
    assert_lacks(&results[0], "\n50000\n");
    assert_has(&results[1], "|50000");
}

#[test]
fn the_spill_file_is_capped_and_no_cut_splits_a_character() {
    let place = Place::new();
    let result = run(&place, r"printf x; yes 日本語 | tr -d '\n' | head -c 27000000; echo END");
    assert_in_order(&result, &["x日本語", "cut", "日本語END\n", "the first ", "[exit 0]"]);
    assert_lacks(&result, "\u{fffd}");
    let size = std::fs::metadata(word_after(&result, " in ")).unwrap().len();
    assert!((1..=20_000_000).contains(&size), "{size}");
}

#[test]
fn a_background_job_can_be_read_and_stopped() {
    let command = format!("read go < gate; echo listening; {} wait", Brood::START);
    let server = Server::with(move |request| match request.number {
        0 => call("shell", json!({"command": command, "background": true})),
        2 => shell(&format!("kill {}", word_after(&request.results[0], "kill "))),
        4 => call("read", json!({"path": word_after(&request.results[0], " is in ")})),
        _ => text("ok"),
    });
    let place = Place::new();
    place.sh("mkfifo gate");
    let (mut brood, mut host) = (Brood::expected_in(&place), serve(&place, &server, &[FULL]));
    turn(&mut host, "start it");
    place.sh("echo > gate");
    brood.wait_until_born();
    turn(&mut host, "stop it");
    brood.wait_until_dead();
    turn(&mut host, "read it");
    assert_has(&server.request(5).results[2], "listening");
}

#[test]
fn a_background_job_stopped_with_kill_9_leaves_nothing_behind() {
    let server = Server::with(|request| match request.number {
        0 => shell(Brood::START),
        2 => shell(&format!("kill -9 {}", word_after(&request.results[0], "kill "))),
        _ => text("ok"),
    });
    let place = Place::new();
    let (mut brood, mut host) = (Brood::expected_in(&place), serve(&place, &server, &[FULL]));
    turn(&mut host, "start it");
    brood.wait_until_born();
    turn(&mut host, "stop it");
    host.close().exited(0);
    brood.wait_until_dead();
}

/// Has the brood started by a command that still runs, or by one that has returned while they
/// hold its pipes open. Then `end` must be the end of them.
fn with_a_brood(end: impl Fn(Live, Brood)) {
    for returns in [false, true] {
        let command = format!("{} {}", Brood::START, if returns { "" } else { "wait" });
        let (place, server) = (Place::new(), Server::play([shell(&command), silence()]));
        let (mut brood, mut host) = (Brood::expected_in(&place), serve(&place, &server, &[FULL]));
        host.send(message("go"));
        if returns {
            assert_in_order(&server.request(1).results[0], &["background", "[exit 0]"]);
        }
        brood.wait_until_born();
        end(host, brood);
    }
}

#[test]
fn no_process_outlives_an_interrupt() {
    with_a_brood(|mut host, brood| {
        host.send(json!({"op": "interrupt"}));
        host.expect(state("interrupted"));
        assert_eq!(brood.alive(), 0);
    });
}

#[test]
fn no_process_outlives_an_exit() {
    with_a_brood(|host, brood| {
        host.close().exited(0);
        assert_eq!(brood.alive(), 0);
    });
}

#[test]
fn no_process_outlives_a_signal() {
    with_a_brood(|host, brood| {
        host.signal("TERM");
        host.wait().exited(143);
        assert_eq!(brood.alive(), 0);
    });
}

#[test]
fn no_process_outlives_kill_9() {
    with_a_brood(|host, brood| {
        host.signal("KILL");
        brood.wait_until_dead();
    });
}

#[test]
fn a_server_left_running_ends_with_the_run() {
    let (place, server) = (Place::new(), Server::play([shell(Brood::START), text("ok").held()]));
    let mut brood = Brood::expected_in(&place);
    let run = place.treadle(&["run", "go"]).model(&server).start();
    server.request(1);
    brood.wait_until_born();
    server.release();
    run.wait().exited(0);
    assert_eq!(brood.alive(), 0);
}

#[test]
fn an_interrupt_gives_each_call_a_result_and_starts_no_more() {
    let steps = [
        calls([
            ("shell", json!({"command": "echo up; sleep 120"})),
            ("shell", json!({"command": "touch made"})),
        ]),
        text("ok"),
    ];
    let (place, server) = (Place::new(), Server::play(steps));
    let mut host = serve(&place, &server, &[FULL]);
    host.send(message("go"));
    host.expect("tool_update");
    host.send(json!({"op": "interrupt"}));
    assert_eq!(of_type(&host.until(state("interrupted")), "tool_output").len(), 2);
    turn(&mut host, "on");
    assert_in_order(&server.request(1).results.concat(), &["up\n", "interrupted", "Not run"]);
    assert!(!place.has("made"));
}
