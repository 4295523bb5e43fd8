//! `serve`'s `mcp_*` ops, `/mcp`, and prompts as slash commands.

use super::*;
use crate::serve::{FULL, message, serve, state};

fn command(input: &str) -> Value {
    json!({"op": "command", "input": input})
}

fn listed(state: &str) -> Value {
    json!({"type": "mcp_servers", "servers": [{"name": "db", "transport": "stdio", "state": state}]})
}

fn info(host: &mut Live, input: &str) -> String {
    host.send(command(input));
    string(&host.expect("info")["message"]).into()
}

/// Reads the three events of a server that has connected.
#[track_caller]
fn connected(host: &mut Live) -> [Value; 2] {
    host.expect(json!({"type": "info", "message": "MCP server db connected: 16 tools"}));
    let events = [host.next(), host.next()];
    assert_fits(&json!(events), json!([listed("connected"), {"type": "command_list"}]));
    events
}

#[test]
fn servers_are_set_toggled_reloaded_and_removed_in_a_running_session() {
    let place = Place::new();
    let model = Server::play([call("mcp__db__echo", json!({})), text("one"), text("two")]);
    let (mut host, mut entry) = (serve(&place, &model, &[FULL]), local(&[]));
    assert_has(&info(&mut host, "/mcp"), "no MCP server");
    (entry["name"], entry["transport"], entry["oauth"]) =
        (json!("db"), json!("stdio"), Value::Null);
    host.send(json!({"op": "mcp_set", "server": entry}));
    let [servers, _] = connected(&mut host);
    assert_fits(
        &servers["servers"][0]["tools"][0],
        json!({"name": "ask", "description": "Does ask"}),
    );
    assert_has(&place.read(place.state.join("config.json")), "start.sh");
    assert_has(&info(&mut host, "/mcp tools db"), "mcp__db__echo: Does echo");
    host.send(message("go"));
    host.expect(state("ready"));
    assert_eq!(model.request(1).results, ["echo: "]);

    host.send(command("/mcp reload db"));
    connected(&mut host);
    assert_eq!(heard(&place, json!({"method": "initialize"})).len(), 2);
    host.send(json!({"op": "mcp_toggle", "name": "db", "enabled": false}));
    host.expect(state("MCP server db disabled"));
    assert_fits(&host.next(), listed("disabled"));
    assert_nothing_runs(&place);
    host.send(message("again"));
    host.expect(state("ready"));
    assert!(offered(&model.request(2)).is_empty());

    host.send(command("/mcp enable db"));
    connected(&mut host);
    host.send(json!({"op": "mcp_list"}));
    host.expect(listed("connected"));
    host.send(json!({"op": "mcp_remove", "name": "db"}));
    host.expect(json!({"type": "mcp_servers", "servers": []}));
    assert_nothing_runs(&place);
    for (op, cause) in [
        (json!({"op": "mcp_remove", "name": "db"}), "unknown MCP server: db"),
        (json!({"op": "mcp_toggle", "name": "db", "enabled": true}), "unknown MCP server: db"),
        (json!({"op": "mcp_set", "server": {"command": "x"}}), "server.name must be"),
        (json!({"op": "mcp_set", "server": {"name": "a b", "command": "x"}}), "only letters"),
        (json!({"op": "mcp_set", "server": {"name": "a"}}), "needs a command or a url"),
        (command("/mcp reload db"), "unknown MCP server: db"),
        (command("/mcp tools db"), "unknown MCP server: db"),
        (command("/mcp enable"), "usage: /mcp"),
    ] {
        host.send(op);
        assert_has(string(&host.expect("error")["message"]), cause);
    }
}

#[test]
fn a_failed_server_shows_its_last_words() {
    let (place, model) = (Place::new(), Server::play([]));
    place.configure(json!({"mcp_servers": {"db": {"command": "sh", "args": ["-c", "echo no key >&2; exit 1"]}}}));
    let failed = serve(&place, &model, &[]).expect(listed("failed"));
    assert_in_order(string(&failed["servers"][0]["error"]), &["code 1", "no key"]);
}

#[test]
fn trusting_a_project_starts_its_servers_and_taking_that_back_ends_them() {
    let (place, model) = (Place::new(), Server::play([]));
    place.write(".mcp.json", json!({"mcpServers": {"db": local(&[])}}).to_string());
    let mut host = serve(&place, &model, &[]);
    host.send(command("/trust yes"));
    connected(&mut host);
    host.send(command("/trust no"));
    host.expect(json!({"type": "mcp_servers", "servers": []}));
    assert_nothing_runs(&place);
}

#[test]
fn a_prompt_is_a_slash_command_even_before_its_server_has_connected() {
    let (stage, model) = (Stage::new(KINDS[0], &[]), Server::with(|_| text("done")));
    let mut host = serve(&stage, &model, &[]);
    host.send(command("/mcp__db__review a.rs the error paths"));
    let [_, commands] = connected(&mut host);
    let expected =
        json!({"command": "/mcp__db__review", "marker": "MCP", "args": "<file> [focus]"});
    assert_fits(commands["commands"].as_array().unwrap().last().unwrap(), expected);
    host.expect(state("ready"));
    host.send(command("/mcp__db__review focus=speed 'my file.rs'"));
    host.expect(state("ready"));
    let sent = [
        r#"{"file":"a.rs","focus":"the error paths"}"#,
        r#"{"file":"my file.rs","focus":"speed"}"#,
    ];
    assert_eq!(model.request(1).users, sent.map(|it| format!("Review {it}")));
    for (line, cause) in [
        ("/mcp__db__other", "unknown command"),
        ("/mcp__db__review", "usage: /mcp__db__review <file>"),
    ] {
        host.send(command(line));
        assert_has(string(&host.expect("error")["message"]), cause);
    }
}
