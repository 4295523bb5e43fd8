//! Servers that work: tools, resources and the gate.

use super::*;
use crate::serve::{FULL, message, serve, state};

#[test]
fn every_transport_and_revision_carries_tools_content_and_resources() {
    for kind in KINDS {
        let stage = Stage::new(kind, &[]);
        let last = stage.calling(&[
            "echo",
            "structured",
            "fail",
            "read_resource",
            "grow",
            "grown",
            "picture",
        ]);
        let expected = [
            "echo: hi",
            "Found it\n{\"degrees\":21}",
            "no such row",
            "note://1 | First\nnote://{id}",
            "grow: hi",
            "grown: hi",
            "[audio/wav left out",
        ];
        last.results.iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
        assert_has(&last.results[6], "[resource note://1 | First]");
        assert_has(&last.json.to_string(), "data:image/png;base64,iVBORw0KGgoAAAAN");
        assert_has(&last.json.to_string(), "Mind the gap.");
        assert_eq!(offered(&last).len(), 17, "{kind:?}");
        let journal = stage.journal();
        let failed: Vec<_> = of_type(&journal, "result")
            .iter()
            .map(|it| it["outcome"]["is_error"] == true)
            .collect();
        assert_eq!(failed, [false, false, true, false, false, false, false]);
        assert_eq!(
            (of_type(&journal, "settings").len(), of_type(&journal, "intent").len()),
            (2, 6)
        );
        assert_eq!(heard(&stage, json!({"method": "initialize"})).is_empty(), kind[1] == STATELESS);
        assert_has(
            &stage.result("mcp__db__read_resource", json!({"uri": "note://1"})),
            "Buy thread",
        );
    }
}

#[test]
fn a_server_that_asks_gets_a_pong_and_refusals() {
    for kind in KINDS {
        let answers = Stage::new(kind, &[]).calling(&["ask"]).results.remove(0);
        let parts: &[_] =
            if kind[1] == STATELESS { &["s1", "decline"] } else { &["\"result\":{}", "-32601"] };
        parts.iter().for_each(|part| assert_has(&answers, part));
    }
}

#[test]
fn http_requests_carry_their_revisions_headers() {
    let stage = Stage::new(["http", STATELESS], &[]);
    stage.calling(&["echo"]);
    let headers =
        json!({"mcp-protocol-version": STATELESS, "mcp-method": "tools/call", "mcp-name": "echo"});
    let meta = json!({"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}});
    assert_eq!(heard(&stage, json!({"headers": headers, "params": {"_meta": meta}})).len(), 1);

    let stage = Stage::new(["http", "2025-03-26"], &[]);
    stage.calling(&["echo"]);
    let headers = json!({"mcp-protocol-version": "2025-03-26", "mcp-session-id": "one"});
    assert_eq!(heard(&stage, json!({"headers": headers, "method": "tools/call"})).len(), 1);
    assert_eq!(heard(&stage, json!({"headers": headers, "verb": "DELETE"})).len(), 1);
}

#[test]
fn a_url_without_a_type_falls_back_on_the_older_transport() {
    let mut stage = Stage::new(["sse", "2024-11-05"], &[]);
    stage.set("type", Value::Null);
    assert_eq!(stage.calling(&["echo"]).results, ["echo: hi"]);
}

#[test]
fn names_are_safe_distinct_and_in_order() {
    let place = Place::new();
    place.configure(json!({"mcp_servers": {"my db.v2": local(&["odd-names"])}}));
    let model = Server::play([call("mcp__my_db_v2__files_read", json!({})), text("done")]);
    place.run(&model, &["go"]).exited(0);
    let request = model.request(1);
    let names: Vec<_> =
        offered(&request).iter().map(|it| it.strip_prefix("mcp__my_db_v2__").unwrap()).collect();
    let long = format!("{}_{}", "x".repeat(40), &sha256("x".repeat(128))[..8]);
    assert_eq!(
        names,
        [&format!("a_b_{}", &sha256("a.b")[..8]), "a_b", "files_read", &long, "z", "read_resource"]
    );
    assert_eq!(request.results, ["files/read: "]);
    assert_has(&request.json.to_string(), r#""parameters":{"properties":{},"type":"object"}"#);
}

#[test]
fn a_long_result_is_cut_and_kept_whole_in_a_file() {
    let stage = Stage::new(KINDS[1], &[]);
    let result = stage.calling(&["long"]).results.remove(0);
    let path = result.rsplit_once("the full output is in ").unwrap().1.trim_end_matches(']');
    assert!(result.len() < 30_000);
    assert_eq!(stage.read(path), "line\n".repeat(20_000));
}

#[test]
fn modes_and_rules_judge_each_call_and_trust_only_the_read_only_hint() {
    let stage = Stage::new(KINDS[1], &[]);
    for (flags, expected) in [
        (&["--safe"][..], ["needs approval", "needs approval"]),
        (&["--approval-mode=auto-edit"], ["needs approval", "look: "]),
        (&["--approval-mode=auto"], ["needs approval", "look: "]),
        (&["--plan"], ["There is no tool", "needs approval"]),
        (&["--plan", "--allow=mcp__db"], ["There is no tool", "look: "]),
        (&["--safe", "--allow=mcp__db__echo"], ["echo: ", "needs approval"]),
        (&["--safe", "--allow=mcp__d"], ["needs approval", "needs approval"]),
        (&["--ask=mcp__db__l*"], ["echo: ", "needs approval"]),
        (&["--deny=MCP__db__echo"], ["There is no tool", "look: "]),
        (&["--deny=mcp__db"], ["There is no tool", "There is no tool"]),
    ] {
        let before = heard(&stage, json!({"method": "tools/call"})).len();
        let results =
            stage.results_with(flags, ["mcp__db__echo", "mcp__db__look"].map(|it| (it, json!({}))));
        results.iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
        let ran = expected.iter().filter(|part| part.ends_with(": ")).count();
        assert_eq!(heard(&stage, json!({"method": "tools/call"})).len(), before + ran, "{flags:?}");
    }
}

#[test]
fn a_rule_may_spell_a_tool_as_its_server_does() {
    let stage = Stage::new(KINDS[1], &["odd-names"]);
    let results =
        stage.results_with(&["--deny=mcp__db__files/read"], [("mcp__db__files_read", json!({}))]);
    assert_has(&results[0], "There is no tool");
}

#[test]
fn a_hook_can_block_a_call() {
    let place = Place::new();
    let hook = json!({"command": "echo not today >&2; exit 2", "tools": ["mcp__db"]});
    place.configure(json!({"mcp_servers": {"db": local(&[])}, "hooks": {"pre_tool_use": [hook]}}));
    assert_has(&place.result("mcp__db__echo", json!({})), "not today");
    assert!(heard(&place, json!({"method": "tools/call"})).is_empty());
}

#[test]
fn no_server_starts_unless_its_tools_can_be_offered() {
    let stage = Stage::new(KINDS[1], &[]);
    for flags in ["--tools=core", "--bare"] {
        assert_has(
            &stage.results_with(&[flags], [("mcp__db__echo", json!({}))])[0],
            "There is no tool",
        );
    }
    assert!(!stage.has("heard.jsonl"));
    assert_eq!(stage.results_with(&["--tools=mcp"], [("mcp__db__echo", json!({}))]), ["echo: "]);
}

#[test]
fn progress_is_shown_and_an_interrupt_cancels_the_call() {
    for kind in KINDS {
        let stage = Stage::new(kind, &[]);
        let model = Server::play([
            call("mcp__db__hang", json!({})),
            call("mcp__db__echo", json!({})),
            text("done"),
        ]);
        let mut host = serve(&stage, &model, &[FULL]);
        host.send(message("go"));
        host.until_true("progress", |line| {
            line["type"] == "tool_update" && line.to_string().contains("1/2 halfway")
        });
        host.send(json!({"op": "interrupt"}));
        host.expect(state("interrupted"));
        host.send(message("again"));
        host.expect(json!({"type": "assistant_delta", "delta": "done"}));
        host.close().exited(0);
        assert_eq!(model.request(2).results, ["Interrupted before it finished.", "echo: "]);
        let id = &heard(&stage, json!({"params": {"name": "hang"}}))[0]["id"];
        let told = heard(
            &stage,
            json!({"method": "notifications/cancelled", "params": {"requestId": id}}),
        );
        assert_eq!(told.len(), usize::from(kind != ["http", STATELESS]), "{kind:?}");
    }
}
