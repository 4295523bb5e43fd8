//! `treadle-core`: what it has, what it refuses, and what is not in it at all.

use crate::harness::*;
use crate::serve::{message, state, turn};
use std::process::Command;

fn core(place: &Place, args: &[&str]) -> Command {
    let mut command = place.program(TREADLE_CORE);
    command.args(args);
    command
}

/// Returns those of the modules whose code is in the binary.
fn linked<'a>(binary: &str, modules: &'a [String]) -> Vec<&'a str> {
    let symbols = Command::new("nm").args(["--demangle", binary]).output().unwrap().stdout;
    let symbols = String::from_utf8(symbols).unwrap();
    assert!(symbols.contains("treadle::gate::"), "{binary} has no symbols to read");
    let is_linked = |module: &&str| symbols.contains(&format!("treadle::{module}::"));
    modules.iter().map(String::as_str).filter(is_linked).collect()
}

#[test]
fn no_extension_is_in_it() {
    if lacks_program("nm") {
        return;
    }
    let mut modules = vec!["audit".to_owned()];
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/ext")).unwrap() {
        let entry = entry.unwrap();
        if entry.path().is_dir() {
            modules.push(format!("ext::{}", entry.file_name().display()));
        }
    }
    assert_eq!(linked(TREADLE, &modules), modules);
    assert_eq!(linked(TREADLE_CORE, &modules), [""; 0]);
}

#[test]
fn it_does_a_task_under_rules_hooks_and_a_check_and_treadle_verifies_and_resumes_it() {
    let place = Place::new();
    place.configure(json!({"deny": ["shell(rm:*)"], "hooks": {"stop": "touch hooked"}}));
    let write = ("write", json!({"path": "a.txt", "content": "one"}));
    let remove = ("shell", json!({"command": "rm a.txt"}));
    let server = Server::play([calls([write, remove]), text("done"), text("resumed")]);
    let done = core(&place, &["run", "--check=test -f a.txt", "go"]).model(&server).finish();
    assert_eq!(done.exited(0).stdout, "done\n");
    assert_has(&server.request(1).results[1], "Denied by the rule");
    assert!(place.has("a.txt") && place.has("hooked"));

    assert_eq!(place.run(&server, &["-c", "more"]).exited(0).stdout, "resumed\n");
    assert_eq!(server.request(2).results, server.request(1).results);
    place.treadle(&["audit", "verify", &place.session()]).finish().exited(0);
    place.treadle(&["replay", &place.session()]).finish().exited(0);
}

#[test]
fn it_resumes_a_session_in_which_treadle_used_extensions() {
    let place = Place::new();
    let save = call("memory_save", json!({"name": "n", "description": "d", "content": "c"}));
    let server = Server::play([save, text("saved"), text("resumed")]);
    place.run(&server, &["--memory", "--track-changes", "go"]).exited(0);
    let done = core(&place, &["run", "-c", "more"]).model(&server).finish().exited(0);
    assert_eq!(done.stdout, "resumed\n");
    place.treadle(&["audit", "verify", &place.session()]).finish().exited(0);
}

#[test]
fn a_command_or_flag_that_needs_more_is_refused_by_name_before_any_request() {
    let (place, server) = (Place::new(), Server::play([]));
    place.write("mcp.json", json!({"mcpServers": {"m": {"command": "true"}}}).to_string());
    let help = core(&place, &["run", "--help"]).finish().exited(0).stdout;
    assert_has(&help, "Usage: treadle-core run");
    assert_has(&help, "--check ");
    for (flag, code, named) in [
        ("--atomic", 1, "--atomic"),
        ("--track-changes", 1, "--track-changes"),
        ("--worktree", 1, "--worktree"),
        ("--memory", 1, "--memory"),
        ("--auto-memory", 1, "--auto-memory"),
        ("--web", 1, "--web"),
        ("--small-model", 1, "--small-model"),
        ("--mcp-config=mcp.json", 1, "`mcp`"),
        ("--pin=x", 2, "--pin"),
    ] {
        let refused = core(&place, &["run", flag, "go"]).model(&server).finish().exited(code);
        assert_in_order(&refused.stderr, &[named, "`treadle`"]);
        assert_lacks(&help, flag.split('=').next().unwrap());
    }
    let refused = core(&place, &["run", "--tools=agents", "go"]).model(&server).finish().exited(1);
    assert_has(&refused.stderr, "`agents`");
    assert_has(&core(&place, &["serve", "--listen"]).finish().exited(2).stderr, "without --listen");
    assert_has(&core(&place, &["audit"]).finish().exited(2).stderr, "without the command `audit`");
    assert_has(&core(&place, &["--plan"]).finish().exited(2).stderr, "without the console");
    assert_has(&core(&place, &["serv"]).finish().exited(2).stderr, "Did you mean `serve`?");
    assert!(server.requests().is_empty() && place.sessions().is_empty());
}

#[test]
fn a_setting_that_needs_more_is_refused_by_name() {
    let (place, server) = (Place::new(), Server::play([]));
    for (key, value) in [
        ("atomic", json!(true)),
        ("subagent_models", json!({"m": "fast"})),
        ("mcp_servers", json!({"m": {"command": "true"}})),
    ] {
        place.configure(json!({key: value}));
        let refused = core(&place, &["run", "go"]).model(&server).finish().exited(1);
        assert_has(&refused.stderr, &format!("the setting `{key}`"));
    }
}

#[test]
fn an_op_that_needs_more_is_refused_by_name_and_the_session_goes_on() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    let mut host = core(&place, &["serve"]).model(&server).start();
    host.expect("agent_runs");
    turn(&mut host, "go");
    for (op, extension) in [
        (json!({"op": "set_attended", "attended": false}), "deferred"),
        (json!({"op": "decide_action", "action": "a", "decision": "allow"}), "deferred"),
        (json!({"op": "approve_plan", "id": "p", "decision": "approve"}), "plans"),
        (json!({"op": "mcp_set", "server": {"name": "m", "command": "true"}}), "mcp"),
        (json!({"op": "command", "input": "/goal finish"}), "goals"),
    ] {
        host.send(op);
        assert_has(string(&host.expect("error")["message"]), &format!("`{extension}` extension"));
    }
    host.send(message("again"));
    host.until(state("ready"));
    assert_eq!(server.requests().len(), 2);
}
