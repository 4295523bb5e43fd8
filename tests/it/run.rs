//! `treadle run`: its output, flags and exit codes.

use crate::harness::*;

const JSON: &str = "--output-format=json";
const STREAM: &str = "--output-format=stream-json";
const CORE: [&str; 8] = ["read", "write", "edit", "shell", "grep", "find", "ls", "job"];

/// A model that reads a file, changes it, runs it and answers.
fn fixer(place: &Place) -> Server {
    place.write("greet.sh", "echo helo\n");
    Server::play([
        call("read", json!({"path": "greet.sh"})).saying("Let me look."),
        call("edit", json!({"path": "greet.sh", "old_string": "helo", "new_string": "hello"})),
        shell("sh greet.sh"),
        text("It is fixed."),
    ])
}

#[test]
fn text_has_the_answer_on_stdout_and_the_work_on_stderr() {
    let place = Place::new();
    let server = fixer(&place);
    let run = place.run(&server, &["fix it"]).exited(0);
    assert_eq!(run.stdout, "It is fixed.\n");
    let work = ["read greet.sh", "\n", "edit greet.sh", "\n", "shell sh greet.sh", "\n"];
    assert_in_order(&run.stderr, &work);
    let summary = run.stderr.lines().last().unwrap();
    assert_in_order(summary, &["4 turns", "3 tool calls", &place.session()[..8]]);
    assert_lacks(&run.stderr, "\x1b");
    assert_eq!(place.read("greet.sh"), "echo hello\n");
    assert_eq!(server.request(3).results[2], "hello\n[exit 0]");
}

#[test]
fn json_is_only_the_result() {
    let place = Place::new();
    let run = place.run(&fixer(&place), &[JSON, "fix it"]).exited(0);
    let usage = json!({"prompt_tokens": 40, "completion_tokens": 20, "total_tokens": 60});
    let result = json!({
        "type": "result", "protocol_version": 1, "is_error": false, "result": "It is fixed.",
        "stop_reason": "stop", "session_id": place.session()[..8], "model": "test-model",
        "num_turns": 4, "usage": usage,
    });
    assert_fits(&run.lines().into(), json!([result]));
    assert!(run.last().get("error").is_none() && run.last()["usage"]["cached_tokens"].is_null());
}

#[test]
fn a_result_has_its_fields_in_the_published_order() {
    let server = Server::play([status(401, &[], r#"{"error":{"message":"bad key"}}"#)]);
    let run = Place::new().run(&server, &[JSON, "go"]).exited(1);
    let fields = "type protocol_version is_error result stop_reason error session_id model \
                  duration_ms num_turns usage";
    let keys: Vec<_> = fields.split(' ').map(|field| format!("\"{field}\":")).collect();
    assert_in_order(&run.stdout, &keys.iter().map(String::as_str).collect::<Vec<_>>());
    let failed =
        json!({"is_error": true, "stop_reason": "error", "error": {"code": "upstream_error"}});
    assert_fits(&run.last(), failed);
    assert_has(string(&run.last()["error"]["message"]), "bad key");
}

#[test]
fn stream_json_opens_with_init_and_reports_each_step() {
    let place = Place::new();
    let arguments = json!({"command": "echo hi"});
    let server = Server::play([call("shell", arguments.clone()), text("All done.")]);
    let lines = place.run(&server, &[STREAM, "--tools=core", "go"]).exited(0).lines();
    let mut order = types(&lines);
    order.retain(|kind| !["request_provenance", "tool_details"].contains(kind));
    order.dedup();
    let expected = "init step tool_call_started tool_call_args_delta turn_usage tool_call \
                    tool_output_delta tool_result step token turn_usage done result";
    assert_eq!(order.join(" "), expected);
    let init = json!({
        "protocol_version": 1, "session_id": place.session(), "model": "test-model",
        "cwd": place.project, "tools": CORE, "input_kinds": [], "input_content_parts": null,
    });
    for (kind, all) in [
        ("init", json!([init])),
        ("step", json!([{"index": 1, "max": 0}, {"index": 2, "max": 0}])),
        ("tool_call", json!([{"id": "call_1", "name": "shell", "args": arguments}])),
        ("tool_result", json!([{"id": "call_1", "content": "hi\n[exit 0]", "is_error": false}])),
        ("done", json!([{"stop_reason": "stop", "usage": {"total_tokens": 15}}])),
    ] {
        assert_fits(&json!(of_type(&lines, kind)), all);
    }
    assert_eq!(joined(&lines, "tool_call_args_delta", "delta"), arguments.to_string());
    assert_eq!(joined(&lines, "token", "text"), "All done.");
}

#[test]
fn bad_arguments_exit_2_and_say_what_is_wrong() {
    let (place, server) = (Place::new(), Server::play([]));
    for (args, hint) in [
        (&[][..], "task"),
        (&[" "], "empty"),
        (&["-"], "empty"),
        (&["two", "tasks"], "one task"),
        (&["--max-trns=1", "go"], "--max-turns"),
        (&["--max-turns=-1", "go"], "--max-turns"),
        (&["--timeout=soon", "go"], "--timeout"),
        (&["--output-format=xml", "go"], "stream-json"),
        (&["--tools=read,fly", "go"], "fly"),
        (&["--project=nowhere", "go"], "nowhere"),
        (&["--fork-session", "go"], "--resume"),
        (&["go", "--model"], "--model"),
    ] {
        let run = place.run(&server, args).exited(2);
        assert_has(&run.stderr, hint);
        assert_eq!(run.stdout, "");
    }
    assert_has(&place.treadle(&["serv"]).finish().exited(2).stderr, "`serve`");
    assert!(!place.state.exists());
}

#[test]
fn help_and_version_need_no_model() {
    let printed = |args| Place::new().treadle(args).finish().exited(0).stdout;
    assert_in_order(&printed(&["--help"]), &["run", "serve"]);
    assert_has(&printed(&["run", "--help"]), "--output-format");
    assert_has(&printed(&["--version"]), env!("CARGO_PKG_VERSION"));
}

#[test]
fn with_no_model_the_only_output_is_a_setup_error_with_three_remedies() {
    let place = Place::new();
    let remedies = ["_API_KEY", "TREADLE_BASE_URL", "--provider"];
    for format in [JSON, STREAM] {
        let run = place.treadle(&["run", format, "go"]).finish().exited(1);
        let result = json!({"type": "result", "error": {"code": "setup_error"}, "session_id": null, "model": ""});
        assert_fits(&run.lines().into(), json!([result]));
        assert_in_order(string(&run.last()["error"]["message"]), &remedies);
    }
    let run = place.treadle(&["run", "go"]).finish().exited(1);
    assert_in_order(&run.stderr, &remedies);
    assert_eq!((run.stdout, place.sessions()), (String::new(), vec![]));
}

#[test]
fn a_dash_reads_the_task_from_stdin() {
    let (place, server) = (Place::new(), Server::play([text("ok")]));
    let mut run = place.treadle(&["run", "-"]).model(&server).start();
    run.send_bytes("first line\nsecond line\n");
    run.close().exited(0);
    assert_eq!(server.request(0).users, ["first line\nsecond line"]);
}

#[test]
fn stdin_is_neither_awaited_nor_consumed() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    place.treadle(&["run", "go"]).model(&server).start().wait().exited(0);
    let line = r#"echo left over | { "$0" run go; cat; }"#;
    let run = place.program("sh").args(["-c", line, TREADLE]).model(&server).finish();
    assert_eq!(run.exited(0).stdout, "ok\nleft over\n");
}

#[test]
fn project_chooses_where_tools_work() {
    let place = Place::new();
    place.write("../other/only-here", "");
    let results =
        place.results_with(&["--project=../other"], [("shell", json!({"command": "ls"}))]);
    assert_eq!(results, ["only-here\n[exit 0]"]);
}

#[test]
fn timeout_exits_124_whatever_is_being_waited_for() {
    let place = Place::new();
    for (step, task) in [(silence(), "go"), (shell("sleep 120"), "go"), (silence(), "-")] {
        let server = Server::play([step]);
        let run = place.treadle(&["run", "--timeout=0.3", task]).model(&server).start().wait();
        assert_has(&run.exited(124).stderr, "--timeout");
    }
}

#[test]
fn the_turn_cap_exits_53_with_the_partial_answer_and_can_be_resumed() {
    let (place, look) = (Place::new(), call("ls", json!({})));
    let server = Server::play([look.clone(), look.saying("So far."), text("Finished.")]);
    let result = place.run(&server, &[JSON, "--max-turns=2", "go"]).exited(53).last();
    assert_fits(&result, json!({"is_error": true, "result": "So far.", "num_turns": 2}));
    assert_has(string(&result["error"]["message"]), "reached the 2-turn limit");
    assert_eq!(place.run(&server, &["-c", "--max-turns=1", "on"]).exited(0).stdout, "Finished.\n");
}

#[test]
fn a_subagent_has_a_turn_cap_of_its_own_and_its_calls_and_failure_are_shown() {
    let place = Place::new();
    let spawn = json!({"name": "spawn_agent", "arguments": {"task_name": "busy", "message": "go"}});
    let write = |n| json!({"calls": [{"name": "write", "arguments": {"path": "n", "content": format!("{n}")}}]});
    let busy: Vec<_> = (1..=201).map(write).collect();
    let replies = json!([{"calls": [spawn, {"name": "wait_agent"}]}, "Done."]);
    place.write("s.json", json!({"replies": replies, "agents": {"busy": busy}}).to_string());
    let args = ["run", "--provider=script", "--model=s.json", "--ephemeral", "--max-turns=2", "go"];
    let run = place.treadle(&args).finish().exited(0);
    assert_eq!((&*run.stdout, &*place.read("n")), ("Done.\n", "200"));
    assert_in_order(&run.stderr, &["busy: ✓ write n", "busy failed: it was not done in 200 turns"]);
}

#[test]
fn tools_limits_what_is_offered_and_what_runs() {
    for (list, offered) in [("core", &CORE[..]), ("read,ls", &["read", "ls"]), ("none", &[])] {
        let (place, server) = (Place::new(), Server::play([shell("touch made"), text("ok")]));
        place.run(&server, &["--tools", list, "go"]).exited(0);
        assert_eq!(server.request(0).tools, offered);
        assert_eq!(place.has("made"), list == "core");
    }
}

#[test]
fn safe_with_nobody_to_ask_denies_at_once_and_lists_the_denials() {
    let place = Place::new();
    place.write("notes", "readable");
    let made = calls([
        ("shell", json!({"command": "touch ran"})),
        ("write", json!({"path": "written", "content": "x"})),
        ("read", json!({"path": "notes"})),
    ]);
    let server = Server::play([made, text("ok")]);
    let run = place.treadle(&["run", STREAM, "--safe", "go"]).model(&server).start().wait();
    let (lines, denied) = (run.exited(0).lines(), json!({"decision": "deny"}));
    assert_fits(&json!(of_type(&lines, "permission_decision")), json!([denied, denied]));
    let listed = json!([{"tool_name": "shell"}, {"tool_name": "write"}]);
    assert_fits(&lines.last().unwrap()["permission_denials"], listed);
    assert_in_order(&server.request(1).results.concat(), &["Denied", "Denied", "readable"]);
    assert!(!place.has("ran") && !place.has("written"));
}

#[test]
fn a_signal_closes_the_socket_and_leaves_a_session_that_resumes() {
    for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let (place, server) = (Place::new(), Server::play([text("Half").stall(), text("Whole")]));
        // A test runner under `nohup` hands down an ignored SIGHUP, which Treadle respects.
        if signal == "HUP" && place.sh("sh -c 'kill -HUP $$; echo ignored' || :") == "ignored\n" {
            continue;
        }
        let mut run = place.treadle(&["run", STREAM, "first"]).model(&server).start();
        run.expect("token");
        run.signal(signal);
        assert_fits(&run.wait().exited(code).last(), json!({"stop_reason": "aborted"}));
        server.wait_closed(1);
        assert_eq!(place.run(&server, &["-c", "second"]).exited(0).stdout, "Whole\n");
        assert_eq!(server.request(1).users, ["first", "second"]);
    }
}

#[test]
fn a_closed_stdout_ends_the_run_quietly() {
    for format in ["--output-format=text", JSON, STREAM] {
        let (place, server) = (Place::new(), Server::play([silence()]));
        let (reader, writer) = std::io::pipe().unwrap();
        let run = place.treadle(&["run", format, "go"]).model(&server).start_writing_to(writer);
        server.request(0);
        drop(reader);
        assert_eq!(run.wait().exited(141).stderr, "");
    }
}

#[test]
fn an_answer_that_cannot_be_written_is_no_success() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    for format in ["--output-format=text", JSON, STREAM] {
        let args = ["run", format, "go"];
        let run = place.treadle_after("exec >/dev/full", &args).model(&server).finish();
        assert_ne!(run.code, Some(0), "{format}");
    }
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    for (no_color, coloured) in [("", true), ("1", false)] {
        let (place, mut terminal) = (Place::new(), Terminal::new());
        let server = Server::play([shell("true"), text("The answer.\x1b[2J")]);
        let mut command = terminal.treadle(&place, &["run", "go"]);
        let run = command.env("NO_COLOR", no_color).model(&server).start();
        let shown = terminal.read_to_end();
        run.wait().exited(0);
        assert_in_order(&shown, &["shell", "The answer.", "2 turns"]);
        assert_eq!(shown.contains('\x1b'), coloured, "{shown:?}");
        assert_lacks(&shown, "\x1b[2J");
    }
}

#[test]
fn safe_asks_the_person_at_the_terminal_and_ctrl_c_ends_the_run() {
    let (place, mut terminal) = (Place::new(), Terminal::new());
    let answers = [("yes", "y\n"), ("no", "\n"), ("stopped", "\x03")];
    let server = Server::play(answers.map(|(file, _)| shell(&format!("touch {file}"))));
    let run = terminal.treadle(&place, &["run", "--safe", "go"]).model(&server).start();
    for (file, keys) in answers {
        assert_has(&terminal.read_until("[N]o? "), &format!("touch {file}"));
        terminal.type_in(keys);
    }
    assert_has(&terminal.read_to_end(), "--resume=");
    run.wait().exited(130);
    assert_eq!(place.sh("ls"), "yes\n");
}

#[test]
fn a_checklist_is_titled_by_its_steps() {
    let plan = json!({"plan": [{"step": "Look"}, {"step": "Fix"}]});
    let server = Server::play([call("update_plan", plan), text("ok")]);
    assert_has(&Place::new().run(&server, &["go"]).exited(0).stderr, "update_plan Look; Fix");
}

#[test]
fn standard_input_is_attached_only_on_request_and_else_gets_a_hint() {
    let place = Place::new();
    place.write("log", "\x1b[31merror\x1b[0m: no space\r\n");
    let server = Server::play([text("ok"), text("ok"), text("ok")]);
    let run = |from: &str, flags: &[&str]| {
        let mut command = place.treadle_after(&format!("exec < {from}"), &["run", "explain"]);
        command.args(flags).model(&server).finish()
    };
    assert_lacks(&run("log", &["--stdin"]).exited(0).stderr, "--stdin");
    assert_in_order(&server.request(0).users.concat(), &["explain", "\nerror: no space\n"]);
    assert_eq!(run("log", &[]).exited(0).stderr.matches("pass --stdin").count(), 1);
    assert_eq!(server.request(1).users, ["explain"]);
    assert_lacks(&run("/dev/null", &[]).exited(0).stderr, "--stdin");
    place.write("binary", "a\0b");
    assert_has(&run("binary", &["--stdin"]).exited(2).stderr, "not text");
    assert_has(&place.run(&server, &["--stdin", "-"]).exited(2).stderr, "--stdin needs");
}

#[test]
fn a_long_attachment_keeps_its_ends_and_the_model_can_read_the_rest() {
    let place = Place::new();
    place.sh("seq 300000 > log");
    let server = Server::with(|request| {
        let task = request.users.concat();
        let path = task.rsplit_once(" in ").unwrap().1.trim_end_matches(']');
        match request.number {
            0 => call("grep", json!({"pattern": "^150000$", "path": path})),
            _ => text("ok"),
        }
    });
    let mut command = place.treadle_after("exec < log", &["run", "--stdin", "explain"]);
    command.model(&server).finish().exited(0);
    assert_in_order(&server.request(0).users.concat(), &["\n1\n2\n", "cut", "\n300000\n"]);
    assert_has(&server.request(1).results[0], ":150000:150000");
}

#[test]
fn an_empty_schema_file_is_refused() {
    let place = Place::new();
    place.write("s.json", "\u{FEFF}\r\n");
    let run = place.run(&Server::play([]), &["--output-schema=s.json", "go"]);
    assert_has(&run.exited(2).stderr, "s.json is empty");
}
