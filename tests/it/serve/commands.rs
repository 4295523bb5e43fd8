//! The slash commands about the model, the context and the set-up.

use super::*;

const SKILL: &str = "---\nname: tidy\ndescription: Tidies up\n---\nSort every list.\n";

fn listing(ids: &[&str]) -> Step {
    let models: Vec<_> = ids.iter().map(|id| json!({"id": id, "context_length": 64000})).collect();
    status(200, &[], &json!({"data": models}).to_string())
}

fn models(host: &mut Live) -> Value {
    host.send(command("/model"));
    host.expect("model_view")
}

fn config(place: &Place) -> Value {
    place.read(place.state.join("config.json")).parse().unwrap()
}

#[test]
fn every_op_of_the_schema_and_every_listed_command_is_known() {
    let place = Place::new();
    let schema: Value =
        place.treadle(&["serve", "--schema"]).finish().exited(0).stdout.parse().unwrap();
    let server = Server::play([]);
    let mut host = place.treadle(&["serve"]).model(&server).start();
    let listed = host.expect("command_list")["commands"].take();
    let help = joined(&ask(&mut host, "/"), "info", "message");
    assert_eq!(answer(&mut host, "/help", "info")["message"], help);
    let ops = schema["properties"]["input"]["oneOf"].as_array().unwrap().iter();
    let ops = ops.map(|it| op(string(&it["properties"]["op"]["const"])));
    let commands = each(&listed, "command").into_iter().inspect(|name| assert_has(&help, name));
    for sent in ops.chain(commands.map(command)) {
        if ![op("shutdown"), command("/quit"), command("/init")].contains(&sent) {
            assert_lacks(&joined(&ask(&mut host, sent), "error", "message"), "unknown");
        }
    }
    for hidden in ["/config", "/approve", "/checkout", "/fork", "/delete", "/stats"] {
        assert_lacks(&help, hidden);
    }
}

#[test]
fn the_model_list_follows_a_choice_that_was_sent_in_the_same_write() {
    let (place, server) = (Place::new(), Server::play([]).listing(listing(&["test-model"])));
    let mut host = serve(&place, &server, &[]);
    host.send_bytes(format!("{}\n{}\n", command("/effort high"), command("/model")));
    assert_fits(&host.expect("model_view"), json!({"active_effort": "high"}));
}

#[test]
fn the_model_list_gains_what_is_newly_listed_and_drops_nothing() {
    let (place, server) = (Place::new(), Server::play([]).listing(listing(&["test-model", "old"])));
    let mut host = serve(&place, &server, &["--effort=low"]);
    let expected = json!([{"model": "test-model", "active": true}, {"model": "old", "active": false, "context_window": 64000}]);
    assert_fits(&models(&mut host), json!({"models": expected, "active_effort": "low"}));
    let server = server.listing(listing(&["new"]));
    assert_eq!(each(&models(&mut host)["models"], "model"), ["new", "test-model", "old"]);
    let _server = server.listing(status(500, &[], "down"));
    assert_eq!(each(&models(&mut host)["models"], "model").len(), 3);
}

#[test]
fn a_model_and_an_effort_are_chosen_used_and_saved() {
    let (place, server) =
        (Place::new(), Server::with(|_| text("ok")).listing(listing(&["a", "b"])));
    place.configure(
        json!({"provider": "own", "providers": {"own": {"base_url": server.url(), "model": "a"}}}),
    );
    let start = || {
        let mut host = place.treadle(&["serve"]).start();
        host.expect("agent_runs");
        host
    };
    let mut host = start();
    for (line, model, effort) in [
        ("/model b high", "b", "high"),
        ("/model low", "b", "low"),
        ("/effort", "b", "medium"),
        ("/model own/unlisted", "unlisted", "medium"),
        ("/effort max", "unlisted", "max"),
        ("/effort", "unlisted", "none"),
        ("/model b high", "b", "high"),
    ] {
        assert_fits(
            &answer(&mut host, line, "model_status"),
            json!({"model": model, "reasoning_effort": effort}),
        );
    }
    let saved = config(&place);
    assert_refused(&mut host, "/model slip", "unknown model: slip");
    assert_refused(&mut host, "/model a heroic", "heroic");
    assert_refused(&mut host, "/effort heroic", "heroic");
    assert_eq!(config(&place), saved);
    ask(&mut host, "/new");
    for host in [&mut host, &mut start()] {
        turn(host, "go");
        assert_fits(
            &server.requests().pop().unwrap().json,
            json!({"model": "b", "reasoning_effort": "high"}),
        );
    }
}

#[test]
fn login_lists_the_providers_and_saves_only_a_key_that_works() {
    let server = Server::play([status(401, &[], "bad key sk-wrong-1234"), text("Hi"), text("ok")]);
    let place = Place::new();
    let mut host = serve(&place, &server, &[]);
    let providers = answer(&mut host, "/login", "login_picker")["providers"].take();
    assert_fits(&providers[0], json!({"id": "test", "active": true}));
    assert!(
        providers
            .as_array()
            .unwrap()
            .iter()
            .any(|it| fits(it, &json!({"id": "openai", "wants_key": true})))
    );
    answer(&mut host, "/login list", "login_picker");
    answer(&mut host, "/login test", "info");
    assert_refused(&mut host, "/login test sk-wrong-1234", "the key was not saved");
    assert_eq!(types(&ask(&mut host, "/login test sk-right-1234")), ["info", "model_status"]);
    turn(&mut host, "go");
    assert_eq!(server.request(2).headers["authorization"], "Bearer sk-right-1234");
    assert_eq!(config(&place)["providers"]["test"]["api_key"], "sk-right-1234");
    for line in ["/doctor", "/config"] {
        assert_in_order(
            string(&answer(&mut host, line, "info")["message"]),
            &["test/test-model", "with a key", "manual"],
        );
    }
    assert_lacks(&host.close().stdout, "-1234");
}

#[test]
fn compact_summarises_the_older_messages_and_the_transcript_keeps_them() {
    let long = "word ".repeat(400);
    let steps = [text(&long), text("short"), silence(), text("The gist."), text("ok")];
    let (place, server) = (Place::new(), Server::play(steps));
    let mut host = serve(&place, &server, &[]);
    let compact = |host: &mut Live| {
        host.send(command("/compact the names"));
        host.until(state("ready"))
    };
    assert_eq!(outline(&compact(&mut host)), "info <ready>");
    turn(&mut host, "one");
    turn(&mut host, "two");
    host.send(command("/compact"));
    server.request(2);
    host.send(op("interrupt"));
    let cut = host.until(json!({"type": "status", "message": "interrupted"}));
    assert_eq!(outline(&cut), "<compacting> compaction_start compaction_failed info <interrupted>");
    let lines = compact(&mut host);
    assert_eq!(
        outline(&lines),
        "<compacting> compaction_start compaction_progress compaction_end <ready>"
    );
    assert_eq!(lines[0]["type"], "context_usage");
    assert_has(&server.request(3).users[0], "the names");
    turn(&mut host, "three");
    let request = server.request(4);
    assert!(request.users[0].contains("The gist.") && !request.replies.contains(&long));
    let items = answer(&mut host, "/transcript", "transcript")["items"].take();
    assert_eq!(each(&items, "content"), ["one", &long, "two", "short", "three", "ok"]);
}

#[test]
fn an_overflow_compacts_and_a_passing_failure_is_retried() {
    let overflow =
        status(400, &[], r#"{"error":{"code":"context_length_exceeded","message":"too long"}}"#);
    let steps = [
        text(&"word ".repeat(400)),
        overflow,
        text("The gist."),
        status(503, &[], "busy"),
        text("ok").thinking("s"),
    ];
    let (place, server) = (Place::new(), Server::play(steps));
    place.configure(json!({"retry_wait": 0.001}));
    let mut host = serve(&place, &server, &[]);
    turn(&mut host, "one");
    let lines = turn(&mut host, "two");
    let expected = "user_message <streaming> connecting info compaction_start compaction_progress \
        compaction_end connecting retrying connecting thinking_start reasoning_delta assistant_start \
        assistant_delta usage <ready>";
    assert_eq!(outline(&lines), expected);
    assert_fits(of_type(&lines, "retrying")[0], json!({"attempt": 1, "max_attempts": 4}));
    assert_eq!(joined(&lines, "reasoning_delta", "delta"), THOUGHT);
}

#[test]
fn the_context_is_broken_down_by_what_fills_it() {
    let (place, server) = (Place::new(), Server::play([text("ok")]));
    let notes = place.write("AGENTS.md", "Be kind. ".repeat(100));
    let mut host = serve(&place, &server, &["--context-window=100000"]);
    turn(&mut host, &"word ".repeat(400));
    let parts = answer(&mut host, op("context_usage"), "context_breakdown");
    assert_fits(&parts, json!({"max": 100_000, "memory_files": [{"path": notes}]}));
    let sum = |kinds: &[&str]| -> u64 {
        let all = parts["categories"].as_array().unwrap().iter();
        all.filter(|it| kinds.contains(&string(&it["kind"])))
            .map(|it| it["tokens"].as_u64().unwrap())
            .sum()
    };
    assert_eq!(
        [sum(&["used"]), sum(&["buffer"]), sum(&["used", "free"])],
        [parts["total"].as_u64().unwrap(), 25_000, 75_000]
    );
    for line in ["/context", "/stats"] {
        let lines = ask(&mut host, line);
        assert_fits(
            &json!(lines),
            json!([{"type": "info"}, {"type": "context_usage", "tokens": parts["total"]}]),
        );
        assert_in_order(string(&lines[0]["message"]), &["Tools", "Memory files", "Messages"]);
    }
    let mut host = place.treadle(&["serve"]).start();
    host.send(op("context_usage"));
    assert_has(string(&host.expect("context_breakdown")["error"]), "no model");
}

#[test]
fn trust_is_asked_for_and_brings_in_the_projects_commands_and_skills() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    place.write(".treadle/commands/greet.md", "Greet $ARGUMENTS warmly.");
    place.write(".agents/skills/tidy/SKILL.md", SKILL);
    place.write(place.state.join("commands/own.md"), "Mine.");
    place.sh("git init -q ..");
    let mut host = serve(&place, &server, &[]);
    assert_fits(
        &host.next(),
        json!({"type": "trust_prompt", "cwd": place.project, "repo_root": place.root}),
    );
    host.expect("info");
    assert_eq!(types(&ask(&mut host, "/trust")), ["info", "trust_prompt"]);
    assert_refused(&mut host, "/greet Ann", "unknown command: /greet");
    assert_refused(&mut host, "/trust perhaps", "usage");
    for (word, status, folder, markers) in [
        ("yes", "trusted", &place.project, "CMD PROJ SKILL"),
        ("no", "untrusted", &place.project, "CMD"),
        ("repo", "trusted", &place.root, "CMD PROJ SKILL"),
    ] {
        let lines = ask(&mut host, format!("/trust {word}"));
        assert_fits(&json!(lines), json!([state(&format!("{status} {}", folder.display())), {}]));
        let mut found = each(&lines[1]["commands"], "marker");
        found.sort();
        assert_eq!(found.join(" ").trim(), markers);
    }
    assert_has(string(&answer(&mut host, "/skills", "info")["message"]), "/tidy: Tidies up");
    assert_refused(&mut host, "/pin none", "unknown skill");
    host.send(command("/pin tidy"));
    assert_eq!(types(&host.until("context_usage")), ["status", "context_usage"]);
    host.send(command("/greet Ann"));
    assert_eq!(host.next()["content"], "/greet Ann");
    assert_eq!(server.request(0).users, ["Greet Ann warmly."]);
    assert_has(&server.request(0).system, "Sort every list.");
    assert_eq!(types(&ask(&mut serve(&place, &server, &[]), "/trust")), ["info"]);
}

#[test]
fn the_sandbox_is_shown_and_set() {
    let (place, server) = (Place::new(), Server::play([shell("touch made"), text("ok")]));
    let mut host = serve(&place, &server, &[FULL]);
    assert_eq!(answer(&mut host, "/sandbox", "info")["message"], "sandbox: off");
    assert_refused(&mut host, "/sandbox tight", "tight");
    host.send(command("/sandbox read-only"));
    assert!(string(&host.expect("info")["message"]).starts_with("sandbox: read-only"));
    turn(&mut host, "go");
    assert!(!place.has("made"));
    host.send(command("/sandbox full-access"));
    assert_eq!(host.expect("info")["message"], "sandbox: off");
}

#[test]
fn a_session_that_another_process_is_running_cannot_be_resumed() {
    let (place, server) = (Place::new(), Server::play([silence()]));
    let mut other = serve(&place, &server, &[]);
    answer(&mut other, "/resume", "info");
    other.send(json!({"op": "user_message", "content": "one"}));
    server.request(0);
    assert_refused(
        &mut serve(&place, &server, &[]),
        format!("/resume {}", place.session()),
        "in use",
    );
}

#[test]
fn a_window_that_a_turn_learns_is_reported() {
    let server = Server::play([text("ok")]).listing(listing(&["test-model"]));
    let place = Place::new();
    let mut host = serve(&place, &server, &["--provider=llamacpp"]);
    host.send(message("go"));
    host.expect(json!({"type": "model_status", "context_window": 64_000, "context_limit": 48_000}));
}

#[test]
fn skills_are_installed_switched_off_and_uninstalled() {
    let (place, server) = (Place::new(), Server::play([]));
    place.write("../kit/skills/tidy/SKILL.md", SKILL);
    place
        .sh("cd ../kit; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a");
    let mut host = serve(&place, &server, &[]);
    let install = format!("install file://{}/kit", place.root.display());
    for (words, is_listed) in [
        (&*install, true),
        ("disable kit", false),
        ("enable kit", true),
        ("update kit", true),
        ("uninstall kit", false),
    ] {
        host.send(command(&format!("/skills {words}")));
        let lines = host.until_true("an answer", |line| line["type"] != "status");
        assert_eq!(types(&lines), ["status", "command_list"], "{lines:?}");
        assert_eq!(lines[1].to_string().contains("tidy"), is_listed, "{words}");
    }
}

#[test]
fn a_script_streams_a_turn_and_a_plan_as_a_model_would() {
    let plan = json!({"name": "propose_plan", "arguments": {"title": "T", "plan": "Do it."}});
    let place = Place::new();
    let mut host = scripted(
        &place,
        json!([{"reasoning": "Hm.", "text": "So.", "calls": [plan]}]),
        &["--plan"],
    );
    let expected = "user_message <streaming> connecting thinking_start reasoning_delta assistant_start \
        assistant_delta plan_draft tool_start proposed_plan tool_output <ready>";
    let lines = turn(&mut host, "go");
    assert_eq!(outline(&lines), expected);
    assert_eq!(of_type(&lines, "plan_draft")[0]["id"], of_type(&lines, "proposed_plan")[0]["id"]);
}
