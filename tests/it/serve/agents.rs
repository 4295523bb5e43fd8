//! Subagents: their lives as a host sees them, and the limits that they cannot pass.

use super::*;

const WAIT: (&str, Value) = ("wait_agent", Value::Null);

pub fn spawn(name: &str) -> (&'static str, Value) {
    ("spawn_agent", json!({"task_name": name, "message": name}))
}

fn orders(made: impl IntoIterator<Item = (&'static str, Value)>) -> Step {
    calls(
        made.into_iter()
            .map(|(tool, given)| (tool, if given.is_null() { json!({}) } else { given })),
    )
}

/// As [`spawn`], for a script.
fn start(name: &str) -> Value {
    json!({"name": "spawn_agent", "arguments": spawn(name).1})
}

/// Steps for each agent, by its first message. One that has none left hears nothing.
pub fn cast<const N: usize>(parts: [(&'static str, Vec<Step>); N]) -> Server {
    let mut parts = parts.map(|(task, steps)| (task, steps.into_iter()));
    Server::with(move |request| {
        let own = parts.iter_mut().find(|(task, _)| *task == request.users[0]);
        own.and_then(|(_, steps)| steps.next()).unwrap_or_else(silence)
    })
}

fn last_request(server: &Server, task: &str) -> Request {
    server.requests().into_iter().rfind(|request| request.users[0] == task).unwrap()
}

fn runs(host: &mut Live) -> Value {
    answer(host, op("agent_runs"), "agent_runs")["agents"].take()
}

fn transcript(host: &mut Live, path: &str) -> Value {
    answer(host, json!({"op": "subagent_transcript", "agent_id": path}), "subagent_transcript")
}

#[test]
fn a_secret_in_a_subagents_signed_reasoning_is_masked_in_its_transcript() {
    let server = cast([
        ("go", vec![orders([spawn("look"), WAIT]), text("done")]),
        ("look", vec![text("found it").thinking("seal")]),
    ]);
    let (place, flags) =
        (Place::new(), ["serve", FULL, "--secret-env=HUSH", "--api-type=anthropic"]);
    let mut host = place.treadle(&flags).env("HUSH", THOUGHT).model(&server).start();
    host.expect("agent_runs");
    turn(&mut host, "go");
    assert_eq!(transcript(&mut host, "/root/look")["items"][1]["content"], "[secret:HUSH]");
}

#[test]
fn a_subagent_is_listed_readable_and_linked_from_the_journal_also_after_a_restart() {
    let server = cast([
        ("go", vec![orders([spawn("look"), WAIT]), text("done")]),
        ("look", vec![shell("echo seen").thinking("seal"), text("found it")]),
    ]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[FULL]);
    let lines = turn(&mut host, "go");
    let lives = of_type(&lines, "subagent_lifecycle");
    let born = json!({"path": "/root/look", "status": "running", "message": "look", "label": "look",
        "model": "test-model", "tool_use_id": "call_1"});
    assert_fits(lives[0], born);
    assert_fits(lives.last().unwrap(), json!({"status": "completed", "message": "found it"}));
    assert_eq!(each(&json!(of_type(&lines, "tool_start")), "name"), ["spawn_agent", "wait_agent"]);
    assert_eq!(
        (&*joined(&lines, "assistant_delta", "delta"), of_type(&lines, "usage").len()),
        ("done", 4)
    );
    assert_has(&last_request(&server, "go").results[1], "/root/look (completed): found it");
    assert_eq!(last_request(&server, "look").users, ["look"]);

    let id = string(&lines[0]["session"]);
    let journal = place.journal_of(id);
    let link = of_type(&journal, "agent").pop().unwrap();
    let own = place.read(place.journal_path(string(&link["session"])));
    assert_eq!(link["head"], sha256(own.lines().last().unwrap()));
    assert_eq!(verified(&own)[0]["parent"], id);
    assert_eq!(each(&answer(&mut host, "/resume", "resume_view")["items"], "id"), [id]);

    for _ in 0..2 {
        let listed = json!([{"id": "/root/look", "state": "completed", "tokens": 30, "tool_calls": 1,
            "prompt": "look", "result": "found it", "error": null, "type": "subagent"}]);
        assert_fits(&runs(&mut host), listed);
        let items = json!([{"role": "user", "content": "look"}, {"role": "reasoning", "content": THOUGHT},
            {"role": "tool", "name": "bash", "input": r#"{"command":"echo seen"}"#, "running": false},
            {"role": "assistant", "content": "found it"}]);
        assert_fits(&transcript(&mut host, "/root/look")["items"], items);
        assert_has(string(&transcript(&mut host, "/root/none")["error"]), "unknown agent");
        assert_eq!(of_type(&ask(&mut host, "/new"), "agent_runs")[0]["agents"], json!([]));
        host.close().exited(0);
        host = serve(&place, &server, &[]);
        ask(&mut host, format!("/resume {id}"));
    }
}

#[test]
fn a_subagent_asks_the_host_and_hears_messages_while_it_runs_and_after_it_has_ended() {
    let say = |text| ("send_message", json!({"target": "a", "message": text}));
    let listed = ("list_agents", Value::Null);
    let leader = vec![
        orders([spawn("a")]),
        orders([say("also this"), listed, WAIT]).held(),
        orders([say("again"), WAIT]),
        text("done"),
    ];
    let server = cast([("go", leader), ("a", vec![shell("touch made"), text("one"), text("two")])]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[]);
    host.send(message("go"));
    let request = host.expect("approval_request");
    assert_fits(&request, json!({"subagent_id": "/root/a", "summary": "touch made"}));
    server.release();
    host.expect(json!({"type": "tool_start", "name": "wait_agent"}));
    assert_fits(
        &transcript(&mut host, "/root/a")["items"][1],
        json!({"role": "tool", "running": true}),
    );
    assert_fits(&runs(&mut host), json!([{"state": "running", "activity": "shell touch made"}]));
    host.send(approve(string(&request["call_id"]), "allow"));
    host.expect(state("ready"));
    assert!(place.has("made"));
    assert_eq!(last_request(&server, "a").users, ["a", "also this", "again"]);
    let told = last_request(&server, "go").results.join("\n");
    assert_in_order(
        &told,
        &["(running): shell touch made", "(completed): one", "(completed): two"],
    );
}

#[test]
fn subagents_end_with_close_agent_with_the_turn_with_an_interrupt_or_with_an_error() {
    let close = ("close_agent", json!({"target": "/root/closed"}));
    let brief = ("wait_agent", json!({"targets": ["left"], "timeout_ms": 1}));
    let failing = ("wait_agent", json!({"targets": ["failed"]}));
    let first = orders([spawn("closed"), spawn("left"), spawn("failed"), close, brief, failing]);
    let server = cast([
        ("go", vec![first, text("done"), orders([spawn("cut"), WAIT])]),
        ("failed", vec![status(401, &[], "bad key")]),
        ("cut", vec![shell("touch made")]),
    ]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[]);
    turn(&mut host, "go");
    let told = last_request(&server, "go").results.join("\n");
    assert_in_order(&told, &["closed (closed)", "left (running)", "failed (errored)", "bad key"]);
    host.send(message("more"));
    let request = host.expect("approval_request");
    host.send(op("interrupt"));
    host.expect(json!({"type": "model_status", "state": "ready"}));
    let all = runs(&mut host);
    assert_eq!(each(&all, "state"), ["closed", "closed", "errored", "interrupted"]);
    assert_has(string(&all[2]["error"]), "bad key");
    assert_refused(
        &mut host,
        approve(string(&request["call_id"]), "allow"),
        "no approval is pending",
    );
}

#[test]
fn steering_ends_a_wait_and_the_subagent_goes_on() {
    let server = cast([
        ("go", vec![orders([spawn("a"), WAIT]), orders([WAIT]), text("done")]),
        ("a", vec![text("late").held()]),
    ]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[]);
    host.send(message("go"));
    host.expect(json!({"type": "tool_start", "name": "wait_agent"}));
    host.send(message("hurry"));
    host.send(op("steer"));
    host.expect(json!({"type": "user_message", "content": "hurry"}));
    server.release();
    host.expect(state("ready"));
    assert_in_order(
        &last_request(&server, "go").results.join("\n"),
        &["(running)", "(completed): late"],
    );
}

#[test]
fn a_subagent_can_do_no_more_than_its_leader() {
    let reader = ("spawn_agent", json!({"task_name": "a", "message": "a", "read_only": true}));
    for (first, flags, cause) in [
        (spawn("a"), &["--approval-mode=plan"][..], "plan mode"),
        (spawn("a"), &[FULL, "--deny=edit", "--deny=shell(touch *)"], "Denied by the rule"),
        (spawn("a"), &[FULL, "--tools=read,ls,agents"], "There is no tool"),
        (reader, &[FULL], "may only read"),
    ] {
        let wider = ("spawn_agent", json!({"task_name": "b", "message": "b", "read_only": false}));
        let tries = || {
            let made = json!({"path": "x", "content": "x"});
            vec![("write", made), ("shell", json!({"command": "touch y"})), ("ls", Value::Null)]
        };
        let server = cast([
            ("go", vec![orders([first, WAIT]), text("done")]),
            ("a", vec![orders(tries().into_iter().chain([wider, WAIT])), text("no")]),
            ("b", vec![orders(tries()), text("no")]),
        ]);
        let place = Place::new();
        place.write("there", "");
        turn(&mut serve(&place, &server, flags), "go");
        assert_eq!(place.sh("ls"), "there\n");
        for agent in ["a", "b"] {
            let Request { results, tools, .. } = last_request(&server, agent);
            results[..2].iter().for_each(|told| assert_has(told, cause));
            assert_has(&results[2], "there");
            assert!(!tools.iter().any(|tool| tool.ends_with("_goal") || tool == "propose_plan"));
        }
    }
}

#[test]
fn a_stricter_mode_binds_a_running_subagent() {
    let server =
        cast([("go", vec![orders([spawn("a"), WAIT])]), ("a", vec![shell("touch x").held()])]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[FULL]);
    host.send(message("go"));
    host.expect("subagent_lifecycle");
    ask(&mut host, set_mode("manual"));
    server.release();
    assert_eq!(host.expect("approval_request")["subagent_id"], "/root/a");
}

#[test]
fn subagents_draw_on_the_sessions_cost_cap_and_on_the_goals_budget() {
    // Each request costs a dollar, and 15 tokens.
    for (cap, goal) in
        [("--max-budget-usd=3.5", "/goal ship"), ("--max-budget-usd=99", "/goal --tokens 50 ship")]
    {
        let looks = (0..50).map(|at| call("ls", json!({"path": format!("{at}")}))).collect();
        let server = cast([("go", vec![orders([spawn("a"), WAIT])]), ("a", looks)]);
        let place = Place::new();
        let mut host = serve(&place, &server, &["--price=100000,0", cap]);
        host.send(command(goal));
        let lines = turn(&mut host, "go");
        assert_eq!(server.requests().len(), 4);
        assert_eq!(of_type(&lines, "context_usage").pop().unwrap()["cost"], 4.0);
        assert_eq!(of_type(&lines, "goal").pop().unwrap()["goal"]["tokens_used"], 60);
        assert_fits(
            &runs(&mut host),
            json!([{"state": "errored", "error": "the budget is spent"}]),
        );
    }
}

#[test]
fn their_depth_and_their_number_are_bounded() {
    let many: Vec<_> = (0..9).map(|_| spawn("idle")).collect();
    let server = cast([
        ("go", vec![orders([spawn("a"), WAIT]), orders(many), text("done")]),
        ("a", vec![orders([spawn("b"), WAIT]), text("a")]),
        ("b", vec![orders([spawn("c")]), text("b")]),
    ]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[]);
    turn(&mut host, "go");
    assert_has(&last_request(&server, "b").results[0], "There is no tool named spawn_agent");
    assert_has(last_request(&server, "go").results.last().unwrap(), "8 subagents are running");
    let all = runs(&mut host);
    assert_eq!(each(&all, "id")[..4], ["/root/a", "/root/a/b", "/root/idle", "/root/idle_2"]);
    assert_eq!(each(&all, "id").len(), 10);
}

#[test]
fn a_subagent_may_use_only_the_models_that_the_user_has_listed() {
    let on = |model| ("spawn_agent", json!({"task_name": "a", "message": "a", "model": model}));
    let server = cast([
        ("go", vec![orders([on("dear"), on("cheap"), WAIT]), text("done")]),
        ("a", vec![text("ok")]),
    ]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[]);
    for line in
        ["/subagents add dear slow", "/subagents add cheap for searches", "/subagents remove dear"]
    {
        answer(&mut host, line, "status");
    }
    assert_eq!(answer(&mut host, "/subagents", "info")["message"], "cheap: for searches");
    turn(&mut host, "go");
    let leader = last_request(&server, "go");
    assert_has(&leader.system, "cheap: for searches");
    assert_has(&leader.results[0], "may not use dear");
    assert_eq!(last_request(&server, "a").json["model"], "cheap");
}

#[test]
fn the_list_keeps_the_newest_24_and_is_pushed_sparingly() {
    let pair = |at| [start(&format!("t{at}")), json!({"name": "wait_agent"})];
    let looks = vec![json!({"name": "ls"}); 2];
    let script = json!({"replies": [{"calls": (0..26).flat_map(pair).collect::<Vec<_>>()}, "done"],
        "agents": {"*": [{"calls": looks}, "ok"]}});
    let place = Place::new();
    let (mut host, started) = (scripted(&place, script, &[]), std::time::Instant::now());
    let pushed = of_type(&turn(&mut host, "go"), "agent_runs").len();
    assert!((52..=53 + started.elapsed().as_millis() as usize / 500).contains(&pushed), "{pushed}");
    let newest: Vec<_> = (2..26).map(|at| format!("/root/t{at}")).collect();
    assert_eq!(each(&runs(&mut host), "id"), newest);
    assert_eq!(transcript(&mut host, "/root/t2")["items"][3]["content"], "ok");
}

#[test]
fn a_long_transcript_is_cut_to_its_caps() {
    let place = Place::new();
    place.write("big", format!("{}the end\n", "some words\n".repeat(500)));
    let read = |at| json!({"name": "read", "arguments": {"path": "big", "limit": 1000 + at}});
    let list = |at| json!({"name": "ls", "arguments": {"path": format!("{at}")}});
    let reads: Vec<_> = (0..80).map(read).collect();
    let lists: Vec<_> = (0..400).map(list).collect();
    let script = json!({"replies": [{"calls": [start("wide"), start("long"), {"name": "wait_agent"}]}, "done"],
        "agents": {"wide": [{"calls": reads}, "ok"], "long": [{"calls": lists}, "ok"],}});
    let mut host = scripted(&place, script, &[]);
    turn(&mut host, "go");
    for name in ["wide", "long"] {
        let items = transcript(&mut host, &format!("/root/{name}"))["items"].take();
        let said = each(&items, "content");
        assert_eq!(
            [said[0], said[1], said[said.len() - 1]],
            [name, "… earlier steps trimmed", "ok"]
        );
        assert!(said.len() <= 300 && items.to_string().len() <= 256_000);
        assert!(said.len() == 300 || items.to_string().len() > 250_000);
        let output = each(&items, "output")[2];
        assert!(name == "long" || (output.len() <= 4096 && output.contains("the end")), "{output}");
    }
}

#[test]
fn progress_comes_as_a_lifecycle_event() {
    let look = |at| json!({"delay_ms": 100, "calls": [{"name": "ls", "arguments": {"path": format!("{at}")}}]});
    let script = json!({"replies": [{"calls": [start("a"), {"name": "wait_agent"}]}],
        "agents": {"a": (0..100).map(look).collect::<Vec<_>>()}});
    let place = Place::new();
    let mut host = scripted(&place, script, &[]);
    host.send(message("go"));
    host.expect(json!({"type": "subagent_lifecycle", "message": "a"}));
    let progress = host.expect(json!({"type": "subagent_lifecycle", "status": "running"}));
    assert!(string(&progress["message"]).starts_with("ls "), "{progress}");
}

#[test]
fn two_subagents_whose_calls_have_one_id_are_answered_apart() {
    let touch = |name| json!([{"calls": [{"name": "shell", "arguments": {"command": format!("touch {name}")}}]}, "ok"]);
    let script = json!({"replies": [{"calls": [start("a"), start("b"), {"name": "wait_agent"}]}, "done"],
        "agents": {"a": touch("a"), "b": touch("b")}});
    let place = Place::new();
    let mut host = scripted(&place, script, &[]);
    host.send(message("go"));
    for request in [host.expect("approval_request"), host.expect("approval_request")].iter().rev() {
        let decision = if request["subagent_id"] == "/root/a" { "allow" } else { "deny" };
        host.send(approve(string(&request["call_id"]), decision));
    }
    host.expect(state("ready"));
    assert_eq!(place.sh("ls"), "a\n");
}

#[test]
fn a_subagent_that_a_kill_cut_short_is_listed_and_can_be_sent_on() {
    let again = orders([("send_message", json!({"target": "a", "message": "again"})), WAIT]);
    let server = cast([
        ("go", vec![orders([spawn("a"), WAIT]), again, text("done")]),
        ("a", vec![shell("touch made"), text("fine")]),
    ]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[]);
    host.send(message("go"));
    host.expect("approval_request");
    host.signal("KILL");
    host.wait();
    let mut host = serve(&place, &server, &["--continue"]);
    host.expect("transcript");
    assert_fits(&runs(&mut host), json!([{"id": "/root/a", "state": "interrupted"}]));
    turn(&mut host, "more");
    assert_fits(&runs(&mut host), json!([{"state": "completed", "result": "fine"}]));
    assert_has(&last_request(&server, "a").results[0], "Not run");
}
