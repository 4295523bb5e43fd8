//! Hooks in JuCode's form and in Claude Code's.

use super::*;
use crate::serve::{FULL, serve, turn};

fn hooked(hooks: Value) -> Place {
    let place = Place::new();
    place.write(place.state.join("hooks.json"), hooks.to_string());
    place
}

fn inputs(place: &Place) -> Vec<Value> {
    place.read("../inputs").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_event_gets_its_json_in_order() {
    let log = json!([{"command": "cat >> ../inputs; echo said $JUCODE_HOOK_EVENT"}]);
    let events = ["session_start", "user_prompt_submit", "pre_tool_use", "post_tool_use", "stop"];
    let place = hooked(events.iter().map(|event| (*event, log.clone())).collect());
    let server = Server::play([call("bash", json!({"cmd": "echo hi"})), text("ok")]);
    let mut host = serve(&place, &server, &[FULL]);
    host.expect(json!({"type": "info", "message": "hook (session_start): said session_start"}));
    let lines = turn(&mut host, "go");
    assert_eq!(joined(&lines, "info", "message"), "hook (stop): said stop");
    let expected = json!([
        {"event": "session_start", "cwd": place.project, "session_id": place.session()},
        {"event": "user_prompt_submit", "prompt": "go"},
        {"event": "pre_tool_use", "tool": "shell", "arguments": {"command": "echo hi"}},
        {"event": "post_tool_use", "tool": "shell", "output": "hi\n[exit 0]"},
        {"event": "stop"},
    ]);
    assert_fits(&json!(inputs(&place)), expected);
}

#[test]
fn claude_codes_form_matches_and_names_tools_its_way() {
    let guard = json!({"type": "command", "timeout": 30, "command": "cat >> \"$CLAUDE_PROJECT_DIR/../inputs\"; echo not here >&2; exit 2"});
    let place =
        hooked(json!({"hooks": {"PreToolUse": [{"matcher": "Edit|Write", "hooks": [guard]}]}}));
    let tried = trial(&place, &[], &[(write("a"), Denied), (sh("true"), Runs)]);
    assert_has(&tried.told[0], "not here");
    assert_eq!(tried.by[0], json!({"hook": guard["command"]}));
    let expected = json!([{"hook_event_name": "PreToolUse", "tool_name": "Write",
        "tool_input": {"file_path": place.path("a"), "content": "new\n"}}]);
    assert_fits(&json!(inputs(&place)), expected);
}

#[test]
fn a_hook_finds_its_tools_under_jucodes_names() {
    let tools = ["bash, ripgrep", "str_replace", "hashline_edit", "mcp__db__*"];
    let place = hooked(json!({"pre_tool_use": [{"command": "false", "tools": tools}]}));
    place.write("a", "a\n");
    let cases = [
        (sh("true"), Denied),
        (("grep", json!({"pattern": "a"})), Denied),
        (("edit", json!({"path": "a", "old_string": "a", "new_string": "b"})), Denied),
        (read("a"), Runs),
    ];
    trial(&place, &[], &cases);
}

#[test]
fn a_guard_passes_a_call_only_by_succeeding_without_objection() {
    let specific = |decision: &str| {
        format!("echo '{}'", json!({"hookSpecificOutput": {"permissionDecision": decision}}))
    };
    for (command, fate) in [
        ("true", Runs),
        ("echo checked; cat", Runs),
        (&specific("allow"), Runs),
        (&specific("ask"), Asks),
        (&specific("deny"), Denied),
        (&specific("Deny"), Denied),
        (&specific("reject"), Denied),
        (&format!("echo checking; {}", specific("deny")), Denied),
        (r#"printf 'checking\n{\n "decision": "block"\n}\ndone\n'"#, Denied),
        (r#"printf '\357\273\277{"continue": false}\r\n'"#, Denied),
        ("echo \"{'decision': 'block'}\"", Denied),
        ("exit 1", Denied),
        ("no-such-program", Denied),
        ("kill -9 $$", Denied),
    ] {
        let place = hooked(json!({"pre_tool_use": [command]}));
        trial(&place, &[], &[(sh("touch a"), fate)]);
        assert_eq!(place.has("a"), fate == Runs, "{command}");
    }
    trial(&hooked(json!({"PreToolUse": specific("allow")})), &["--safe"], &[(sh("true"), Asks)]);
}

#[test]
fn a_guard_that_hangs_blocks_however_large_its_input() {
    let place = hooked(json!({"pre_tool_use": [{"command": "sleep 600", "timeout": "100ms"}]}));
    let large = ("write", json!({"path": "a", "content": "x".repeat(200_000)}));
    assert_has(&trial(&place, &[], &[(large, Denied)]).told[0], "timed out");
}

#[test]
fn a_blocked_message_reaches_neither_the_model_nor_the_journal() {
    let place =
        hooked(json!({"UserPromptSubmit": "if grep -q payroll; then echo no HR data; exit 1; fi"}));
    let server = Server::play([text("ok")]);
    assert_has(&place.run(&server, &["--ephemeral", "payroll"]).exited(1).stderr, "hook blocked");
    let mut host = serve(&place, &server, &[]);
    assert_has(&joined(&turn(&mut host, "show payroll for May"), "error", "message"), "no HR data");
    turn(&mut host, "hello");
    assert_eq!(server.request(0).users, ["hello"]);
    assert_lacks(&json!(place.journal()).to_string(), "for May");
}

#[test]
fn the_model_hears_an_objection_after_a_call() {
    let place = hooked(json!({"post_tool_use": ["echo fine", "echo lint failed; exit 1"]}));
    let told = trial(&place, &[], &[(write("a"), Runs)]).told;
    assert_eq!(told[0], "Created a (4 bytes).\n[hook: lint failed]");
}

#[test]
fn a_hook_that_does_not_parse_stops_the_start() {
    for (hooks, cause) in [
        (json!({"pre_tool": ["true"]}), "`pre_tool` is not one of"),
        (
            json!({"pre_tool_use": [{"command": "false", "tools": ["bassh"]}]}),
            "did you mean `bash`",
        ),
        (json!({"stop": [{"comand": "true"}]}), "did you mean `command`"),
        (json!({"stop": [{"tools": ["bash"]}]}), "stop: a hook needs a `command`"),
        (json!({"stop": [{"command": "true", "timeout": 0}]}), "stop: timeout: expected a time"),
        (json!({"PreToolUse": [{"hooks": [{"type": "prompt"}]}]}), "type: `prompt` is not one of"),
        (json!({"PreToolUse": [{"matcher": "(", "command": "true"}]}), "PreToolUse: matcher: "),
    ] {
        assert_in_order(&refused(&mut hooked(hooks).treadle(&["run"]), 1), &["hooks.json", cause]);
    }
}

#[test]
fn a_file_guard_sees_each_file_of_a_patch_and_each_of_several_edits() {
    let guard = json!({"matcher": "Edit|Write", "command": "tee -a ../inputs | { ! grep -q '/locked\"'; }"});
    let place = hooked(json!({"PreToolUse": [guard]}));
    place.write("a", "1\n");
    let patch = |last: &str| {
        let files = format!("*** Update File: a\n@@\n-1\n+2\n*** Add File: {last}\n+3");
        sh(&format!("apply_patch <<'EOF'\n*** Begin Patch\n{files}\n*** End Patch\nEOF"))
    };
    let edits = json!({"path": "b", "edits": [{"old": "3", "new": "4"}, {"old": "4", "new": "5"}]});
    trial(&place, &[], &[(patch("locked"), Denied), (patch("b"), Runs), (("edit", edits), Runs)]);
    let edit = |path, new| json!({"tool_name": "Edit", "tool_input": {"file_path": place.path(path), "new_string": new}});
    let write = |path| json!({"tool_name": "Write", "tool_input": {"file_path": place.path(path), "content": "3\n"}});
    let expected = [
        edit("a", "2\n"),
        write("locked"),
        edit("a", "2\n"),
        write("b"),
        edit("b", "4"),
        edit("b", "5"),
    ];
    assert_fits(&json!(inputs(&place)), json!(expected));
}

#[test]
fn what_treadle_lacks_is_named_once_and_no_guard_is_dropped() {
    let place = hooked(json!({
        "Notification": ["touch ran"],
        "Stop": [{"type": "prompt"}, {"command": "touch stopped", "async": true}, {"command": "true", "async": true}],
        "PostToolUse": [{"command": "touch ran", "if": "Bash(git push:*)"}],
        "PreToolUse": [{"command": "sh", "args": ["-c", "echo \"it's off\"; exit 2"], "if": "Bash(git push:*)"}],
    }));
    let tried = trial(&place, &[], &[(sh("true"), Runs), (sh("cd . && git push"), Denied)]);
    assert_has(&tried.told[1], "it's off");
    for named in ["`Notification`", "type prompt", "`async`", "have an `if`"] {
        assert_eq!(tried.run.stderr.matches(named).count(), 1, "{}", tried.run.stderr);
    }
    assert_eq!([place.has("ran"), place.has("stopped")], [false, true]);
}

#[test]
fn a_session_start_matcher_names_the_cause() {
    let logged = |cause| json!({"matcher": cause, "command": "cat >> ../inputs"});
    let place = hooked(json!({"SessionStart": [logged("resume|fork"), logged("compact")]}));
    for flags in [&["go"][..], &["-c", "go"], &["-c", "--fork-session", "go"]] {
        let run = place.run(&Server::play([text("ok")]), flags).exited(0);
        assert_has(&run.stderr, "causes other than");
    }
    assert_fits(&json!(inputs(&place)), json!([{"source": "resume"}, {"source": "fork"}]));
}
