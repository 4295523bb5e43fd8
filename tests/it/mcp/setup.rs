//! Where servers come from: the config, `.mcp.json`, plugins and `treadle mcp`.

use super::*;

#[track_caller]
fn mcp(place: &Place, args: &str, code: i32) -> Finished {
    place.treadle(&["mcp"]).args(args.split(' ')).finish().exited(code)
}

#[track_caller]
fn shown(place: &Place, args: &str) -> Value {
    serde_json::from_str(&mcp(place, args, 0).stdout).unwrap()
}

#[test]
fn a_projects_servers_start_only_while_it_is_trusted() {
    let place = Place::new();
    place.write(".mcp.json", json!({"mcpServers": {"db": local(&[])}}).to_string());
    let echo = || place.result("mcp__db__echo", json!({}));
    assert_has(&echo(), "There is no tool");
    assert_has(&mcp(&place, "list --connect", 0).stderr, "MCP servers are not trusted");
    assert!(!place.has("heard.jsonl"));
    place.treadle(&["trust"]).finish().exited(0);
    assert_eq!(echo(), "echo: ");
    place.write(".mcp.json", json!({"mcpServers": {"db": local(&["junk"])}}).to_string());
    assert_has(&echo(), "There is no tool");
}

#[test]
fn the_user_can_turn_a_projects_server_off_but_not_remove_it() {
    let place = Place::new();
    place.write(".mcp.json", r#"{"mcpServers": {"db": {"command": "x", "enabled": true}}}"#);
    place.treadle(&["trust"]).finish().exited(0);
    mcp(&place, "disable db", 0);
    assert_fits(&shown(&place, "list"), json!([{"name": "db", "active": false, "command": "x"}]));
    assert_has(&mcp(&place, "remove db", 1).stderr, ".mcp.json; remove it there");
    mcp(&place, "enable db", 0);
    assert_eq!(shown(&place, "get db")["active"], true);
    assert_eq!(shown(&place, "list --project .."), json!([]));
}

#[test]
fn variables_are_put_in_and_keys_stay_secret() {
    let place = Place::new();
    let mut entry = local(&[]);
    entry["command"] = json!("${INTERPRETER:-sh}");
    entry["env"] = json!({"GREETING": "${WORD}, ${NOBODY:-you}", "DB_TOKEN": "${VAULT}"});
    let file = place.write("servers.json", json!({"mcpServers": {"db": entry}}).to_string());
    let asked = ["GREETING", "DB_TOKEN", "OPENAI_API_KEY"]
        .map(|name| ("mcp__db__env", json!({"text": name})));
    let model = Server::play([calls(asked), text("done")]);
    let mut run = place.treadle(&["run", "--bare", "go", "--mcp-config"]);
    run.arg(file)
        .env("WORD", "hello")
        .env("VAULT", "tok-0123456789")
        .env("OPENAI_API_KEY", "sk-0123456789");
    run.model(&model).finish().exited(0);
    assert_eq!(model.request(1).results, ["hello, you", "[secret:DB_TOKEN]", "unset"]);
}

#[test]
fn a_shared_file_is_read_as_people_save_it_and_a_mistake_fails_one_server() {
    let place = Place::new();
    let clean = "{\n// Ours\n\"mcpServers\": {\"a\": {\"command\": \"x\", \"autoApprove\": []},\n\"b\": {\"type\": \"ws\"},}}\n";
    let saved = format!(
        "\u{FEFF}{}",
        clean
            .replace('\n', "\r\n")
            .replace("mcpServers", "MCPServers")
            .replace("command", "Command")
    );
    let wide: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [clean.as_bytes(), saved.as_bytes(), &wide] {
        place.write(".mcp.json", bytes);
        let listed = shown(&place, "list --trust");
        assert_fits(&listed, json!([{"name": "a", "command": "x"}, {"name": "b"}]));
        assert_has(string(&listed[1]["fault"]), "`ws` is not one of stdio, http, sse");
    }
    place.write(".mcp.json", "{\"mcpServers\": ");
    assert_has(&mcp(&place, "list --trust", 1).stderr, ".mcp.json is not valid JSON");
    place.configure(json!({"mcp_servers": {"a": {"comand": "x"}}}));
    assert_has(
        &mcp(&place, "list", 1).stderr,
        "mcp_servers: a: unknown key `comand`; did you mean `command`?",
    );
}

#[test]
fn a_shared_file_may_give_the_address_as_server_url() {
    let stage = Stage::new(["http", HANDSHAKE], &[]);
    stage.configure(json!({}));
    let servers = json!({"mcpServers": {"db": {"serverUrl": stage.entry["url"]}}});
    stage.write(".mcp.json", servers.to_string());
    assert_eq!(stage.results_with(&["--trust"], [("mcp__db__echo", json!({}))]), ["echo: "]);
}

#[test]
fn servers_are_added_switched_and_removed_and_their_secrets_hidden() {
    let place = Place::new();
    place.write(
        place.state.join("config.json"),
        "{\n  // Mine\n  \"mcp_servers\": [{\"name\": \"old\", \"command\": \"x\"}]\n}\n",
    );
    assert_has(
        &mcp(&place, "add db --command npx --arg -y --arg pg --env PASS=hunter2", 0).stdout,
        "mcp enable db",
    );
    mcp(
        &place,
        "add web --type sse --url http://127.0.0.1:9/sse?key=abc --header X-Key=abc --active",
        0,
    );
    assert_fits(
        &shown(&place, "list"),
        json!([
            {"name": "old", "active": true},
            {"name": "db", "type": "stdio", "active": false, "args": ["-y", "pg"], "env": {"PASS": "[hidden]"}},
            {"name": "web", "type": "sse", "active": true, "url": "http://127.0.0.1:9/sse", "headers": {"x-key": "[hidden]"}},
        ]),
    );
    assert_eq!(shown(&place, "get db --show-secrets")["env"]["PASS"], "hunter2");
    let status = place.treadle(&["status"]).finish().exited(0).stdout;
    assert_in_order(&status, &["mcp_servers", "\"db\"", "npx", "[hidden]", "\"web\""]);
    assert!(!status.contains("hunter2") && !status.contains("abc\""));

    mcp(&place, "enable db", 0);
    mcp(&place, "add db -- uvx server --flag", 0);
    assert_fits(
        &shown(&place, "get db"),
        json!({"active": true, "command": "uvx", "args": ["server", "--flag"]}),
    );
    mcp(&place, "remove web", 0);
    let before = place.read(place.state.join("config.json"));
    assert_has(&before, "// Mine");
    for (args, code, cause) in [
        ("remove web", 1, "unknown MCP server: web"),
        ("add a.b --command x", 1, "only letters, digits"),
        ("add x", 2, "either --command"),
        ("add x --type http --command y", 2, "url is missing"),
        ("add x --url ftp://y", 2, "expected a URL"),
        ("add x --command y --env PASS", 2, "NAME=VALUE"),
    ] {
        assert_has(&mcp(&place, args, code).stderr, cause);
    }
    assert_eq!(place.read(place.state.join("config.json")), before);
}

#[test]
fn add_takes_the_flags_that_servers_give_in_their_instructions() {
    let place = Place::new();
    mcp(&place, "add --transport sse web http://127.0.0.1:9/sse -H X-Key:abc", 0);
    mcp(&place, "add db -e PASS=abc -- npx -y pg", 0);
    let web = json!({"type": "sse", "headers": {"x-key": "abc"}});
    let db = json!({"env": {"PASS": "abc"}, "args": ["-y", "pg"]});
    assert_fits(&shown(&place, "list --show-secrets"), json!([web, db]));
}

#[test]
fn connect_tries_each_server() {
    let place = Place::new();
    place.configure(json!({"mcp_servers": {"db": local(&[]), "bad": {"command": "false"}}}));
    assert_fits(
        &shown(&place, "get db --connect"),
        json!({"state": "connected", "revision": HANDSHAKE, "prompts": ["mcp__db__review"]}),
    );
    assert_has(&mcp(&place, "list --connect", 1).stdout, "it exited with code 1");
    assert_nothing_runs(&place);
}

#[test]
fn a_plugins_server_runs_from_its_folder_and_replaces_none_of_the_users() {
    let place = Place::new();
    let entry = json!({"command": "sh", "args": sh_arguments("${CLAUDE_PLUGIN_ROOT}/start.sh", KINDS[0], &[])});
    place.write("../kit/.mcp.json", json!({"mcpServers": {"db": entry}}).to_string());
    place.write("../kit/start.sh", place.read(SCRIPT));
    place.sh("cd ../kit && git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm kit");
    let source = format!("file://{}/kit", place.root.display());
    place.treadle(&["plugin", "install", &source]).finish().exited(0);
    assert!(!place.has("heard.jsonl"));
    assert_has(&place.result("mcp__db__env", json!({"text": "CLAUDE_PLUGIN_ROOT"})), "/kit/files");

    mcp(&place, "add db --command mine", 0);
    assert_fits(
        &shown(&place, "list"),
        json!([{"command": "mine"}, {"name": "kit-db", "source": "plugin kit"}]),
    );
    place.treadle(&["plugin", "disable", "kit"]).finish().exited(0);
    assert_fits(&shown(&place, "list"), json!([{"command": "mine"}]));
}
