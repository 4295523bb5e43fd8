//! The methods that need no conversation: tools, settings, commands and memory.

use super::*;

const KEY: &str = "sk-test-0123456789abcdef";

#[test]
fn a_direct_call_passes_the_gate_and_is_journalled() {
    let place = Place::new();
    place.write("sub dir/a.txt", "hello\n");
    let mut client = Client::of(&mut place.treadle(&["ipc", "--deny", "read(*.pem)"]));
    let tools = client.call("tools.list", json!({})).to_string();
    ["\"bash\"", "\"glob\"", "\"todowrite\"", "\"question\""]
        .iter()
        .for_each(|id| assert_has(&tools, id));
    assert!(place.sessions().is_empty());

    let read = |path| json!({"name": "read", "args": {"filePath": path}});
    assert_has(string(&client.call("tools.call", read("sub dir/a.txt"))["output"]), "hello");
    client.fails("tools.call", read("key.pem"), -32603, "Denied by the rule");
    client.fails("tools.call", json!({"name": "lsp"}), -32603, "Tool not found: lsp");
    let run = json!({"name": "bash", "args": {"command": "cat a.txt; touch b; exit 3", "workdir": "sub dir", "timeout": 30_000}});
    let denied = client.ask("tools.call", run.clone());
    let asked = client.decide("deny");
    assert_eq!((asked.get("sessionId"), &asked["args"]["timeout"]), (None, &json!(30_000)));
    client.take(json!({"id": denied, "error": {"code": -32603}}));
    assert!(!place.has("sub dir/b"));
    let allowed = client.ask("tools.call", run);
    client.decide("allow-once");
    assert_eq!(client.result(allowed)["metadata"]["exitCode"], 3);
    assert!(place.has("sub dir/b"));
    assert_eq!(of_type(&place.journal(), "side_call").len(), 5);
    assert_eq!(client.call("session.list", json!({})), json!([]));
}

#[test]
fn a_client_sets_up_a_provider_and_never_sees_a_key() {
    let list =
        status(200, &[], r#"{"data": [{"id": "small", "context_length": 32000}, {"id": "big"}]}"#);
    let (place, server) = (Place::new(), Server::with(|_| text("ok")).listing(list));
    let mut client = Client::of(&mut place.treadle(&["ipc"]));
    client.fails("session.start", json!({}), -32603, "No provider configured");
    assert_eq!(client.call("config.getCurrentModel", json!({})), Value::Null);
    client.fails(
        "config.setApiKey",
        json!({"provider": "mine", "apiKey": KEY}),
        -32602,
        "needs --base-url",
    );
    assert!(place.sessions().is_empty());

    place.configure(
        json!({"providers": {"mine": {"base_url": server.url(), "headers": {"x-token": KEY}}}}),
    );
    client.call("config.setApiKey", json!({"provider": "mine", "apiKey": KEY, "model": "small"}));
    let providers = client.call("providers.list", json!({}));
    assert!(
        providers
            .as_array()
            .unwrap()
            .iter()
            .any(|it| fits(it, &json!({"id": "mine", "hasApiKey": true})))
    );
    let models = client.call("models.list", json!({"providerId": "mine"}));
    assert_fits(&models, json!([{"id": "small", "limit": {"context": 32000}}, {"id": "big"}]));
    for (model, limit) in [("small", 32000), ("other", 0)] {
        assert_eq!(
            client.call("models.contextLimit", json!({"provider": "mine", "model": model})),
            limit
        );
    }
    let session = client.session("build");
    client.turn(&session, "go");
    client.call("config.setCurrentModel", json!({"provider": "mine", "model": "big"}));
    client.call("config.setApiKey", json!({"provider": "mine", "apiKey": format!("{KEY}-2")}));
    client.turn(&session, "go");
    let seen = |it: Request| (it.json["model"].clone(), it.headers["authorization"].clone());
    assert_eq!(
        [0, 1].map(|at| seen(server.request(at))),
        [(json!("small"), format!("Bearer {KEY}")), (json!("big"), format!("Bearer {KEY}-2"))]
    );

    assert_eq!(client.call("config.getLastAgentMode", json!({})), Value::Null);
    client.call("config.setLastAgentMode", json!({"mode": "explore"}));
    client.call("history.append", json!({"text": format!("use\n{KEY}")}));
    assert_lacks(&client.live.close().exited(0).stdout, KEY);
    let mut client = Client::of(&mut place.treadle(&["ipc"]));
    assert_fits(
        &client.call("config.get", json!({})),
        json!({
            "providers": {"mine": {"apiKey": "[hidden]", "model": "big"}},
            "current": {"provider": "mine", "model": "big"}, "lastAgentMode": "explore",
        }),
    );
    assert_eq!(client.call("history.list", json!({})), json!(["use\n[secret:x-token]"]));
}

#[test]
fn commands_and_skills_are_listed_and_a_projects_need_trust() {
    let place = Place::new();
    place.write(
        place.state.join("commands/fix.md"),
        "---\ndescription: Mend\nargument-hint: FILE\n---\nFix $1, then $2",
    );
    place.write(
        ".treadle/skills/deploy/SKILL.md",
        "---\nname: deploy\ndescription: Ship\n---\nSteps",
    );
    let mut client = Client::of(&mut place.treadle(&["ipc"]));
    assert_fits(
        &client.call("commands.list", json!({})),
        json!([{"name": "fix", "description": "Mend", "argHint": "FILE"}, {"name": "init"}]),
    );
    assert_eq!(
        client.call("commands.resolve", json!({"name": "fix", "args": ["a", "b"]}))["prompt"],
        "Fix a, then b"
    );
    client.fails(
        "commands.resolve",
        json!({"name": "deploy"}),
        -32603,
        "Command not found: deploy",
    );
    client.fails("skills.list", json!({"projectPath": "gone"}), -32602, "projectPath");
    assert_eq!(client.call("skills.list", json!({})), json!([]));

    let mut client = Client::of(&mut place.treadle(&["ipc", "--trust"]));
    assert_fits(
        &client.call("skills.list", json!({})),
        json!([{"name": "deploy", "scope": "repo"}]),
    );
}

#[test]
fn notes_are_saved_found_counted_and_deleted() {
    let place = Place::new();
    let mut client = Client::of(&mut place.treadle(&["ipc"]));
    let old = json!({"name": "old way", "description": "", "type": "project", "content": "Release by hand"});
    let new = json!({"name": "new way", "description": "How", "type": "user", "content": "Release with make", "tags": ["ci"], "supersedes": ["old way"]});
    for entry in [&old, &new] {
        client.call("memory.save", json!({"entry": entry}));
    }
    assert_fits(&client.call("memory.list", json!({"type": "user"})), json!([new]));
    assert_fits(&client.call("memory.query", json!({"query": "releases"})), json!([new]));
    assert_eq!(client.call("memory.list", json!({"projectPath": place.home})), json!([]));
    assert_has(
        string(&client.call("memory.buildPrompt", json!({"all": true}))),
        "Release with make",
    );
    let stats = client.call("memory.graph.stats", json!({}));
    assert_fits(
        &stats,
        json!({"nodes": 2, "edges": 1, "clusters": 2, "vectors": 0, "embedder": false}),
    );
    assert_eq!(client.call("memory.graph.rebuild", json!({})), stats);
    assert_eq!(client.call("graph.explore", json!({})), json!({"error": "not-installed"}));
    let named = json!({"name": "old way", "type": "project"});
    assert_fits(&client.call("memory.get", named.clone()), old);
    assert_eq!([(); 2].map(|()| client.call("memory.delete", named.clone())), [true, false]);
    assert_eq!(client.call("memory.get", named), Value::Null);
}

#[test]
fn mcp_servers_are_shown_and_their_tools_called() {
    let place = Place::new();
    place.configure(
        json!({"mcp_servers": {"db": crate::mcp::local(&[]), "gone": {"command": "false"}}}),
    );
    let mut client = Client::of(&mut place.treadle(&["ipc", "--allow", "mcp__db__*"]));
    let called =
        client.call("tools.call", json!({"name": "mcp__db__echo", "args": {"text": "hi"}}));
    assert_has(string(&called["output"]), "hi");
    let status = client.call("mcp.status", json!({"name": "db"}));
    assert_fits(&status, json!([{"type": "local", "enabled": true, "status": "connected"}]));
    assert_has(&status[0]["tools"].to_string(), "mcp__db__echo");
    assert_eq!(client.event("mcp.server.started")["toolCount"], status[0]["toolCount"]);
    assert_eq!(client.event("mcp.server.error")["server"], "gone");
    assert_eq!(client.call("mcp.status", json!({}))[1]["status"], "disconnected");
}
