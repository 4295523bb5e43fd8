//! Requests that strict servers take: roles, schemas, windows, images, efforts, caches and costs.

use super::*;

#[test]
fn roles_alternate_after_a_turn_cap_a_failure_and_an_image() {
    let (place, look) = (Place::new(), call("read", json!({"path": "a.png"})));
    place.write("a.png", b"\x89PNG\r\n\x1a\n");
    let server = Server::play([call("ls", json!({})), error(401, "no"), look, text("ok")]);
    run(&place, &server, &["--max-turns=1", "go"]).exited(53);
    run(&place, &server, &["-c", "more"]).exited(1);
    succeeds(&place, &server, &["-c", "again"]);
    let request = server.request(3);
    let plain =
        request.json["messages"].as_array().unwrap().iter().filter(|it| it["tool_calls"].is_null());
    let roles: String = plain.map(|it| &string(&it["role"])[..1]).filter(|it| *it != "t").collect();
    assert_eq!(roles, "suauauau");
}

/// Runs with a host tool named `attach`, and returns the lines.
fn with_tool(server: &Server, api: &str, schema: &Value) -> Vec<Value> {
    let place = Place::new();
    place.write(
        "tools.json",
        json!([{"name": "attach", "description": "d", "parameters": schema}]).to_string(),
    );
    let flags = [api, "--tools=ls", "--input-format=stream-json", "--host-tools=tools.json", "go"];
    command(&place, server, &flags).start().until("result")
}

#[test]
fn a_schema_is_mended_for_each_api() {
    let kind = |name| json!({"const": name});
    let first = json!({"properties": {"kind": kind("a"), "tags": {"type": "array"}}, "required": ["kind", "tags"]});
    let pattern = json!({"type": "string", "pattern": "[a-z]+"});
    let second =
        json!({"properties": {"kind": kind("b"), "pattern": pattern}, "required": ["kind"]});
    let schema =
        json!({"type": "object", "oneOf": [first, {"$ref": "#/$defs/b"}], "$defs": {"b": second}});
    for (api, at, items, pattern) in [
        (CHAT, "/tools/1/function/parameters", json!({}), Value::Null),
        (RESPONSES, "/tools/1/parameters", json!({}), json!("[a-z]+")),
        (ANTHROPIC, "/tools/1/input_schema", Value::Null, json!("[a-z]+")),
    ] {
        let server = Server::play([text("ok")]);
        with_tool(&server, api, &schema);
        let request = server.request(0);
        let sent = request.json.pointer(at).unwrap();
        assert_eq!((&sent["oneOf"], &sent["required"]), (&Value::Null, &json!(["kind"])));
        assert_eq!(sent["properties"]["kind"], json!({"anyOf": [kind("a"), kind("b")]}));
        assert_eq!(sent["properties"]["tags"]["items"], items);
        assert_eq!(sent["properties"]["pattern"]["pattern"], pattern);
    }
}

#[test]
fn a_tool_that_is_still_refused_is_left_out_and_named() {
    for (api, said) in [
        (ANTHROPIC, "tools.1.custom.input_schema: no"),
        (RESPONSES, "Invalid schema for function 'host__attach': no"),
        (GEMINI, "tools[0].function_declarations[1].parameters: no"),
    ] {
        let server = Server::play([error(400, said), text("ok")]);
        let lines = with_tool(&server, api, &json!({"type": "object"}));
        assert_has(&joined(&lines, "notice", "text"), "attach is left out");
        assert_eq!(server.request(1).tools, ["ls"]);
    }
}

#[test]
fn more_servers_words_for_an_overflow_compact() {
    for said in [
        "Input is too long for requested model.",
        "The number of tokens to keep from the initial prompt is greater than the context length.",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
    ] {
        let server = Server::play([shell("seq 3000"), error(400, said), text("ok"), text("ok")]);
        succeeds(&Place::new(), &server, &["go"]);
    }
}

#[test]
fn ollamas_window_is_asked_for_and_a_task_that_it_cuts_fails() {
    let loaded = json!({"models": [{"name": "test-model:latest", "context_length": 4096}]});
    let server = Server::with(|_| text("ok")).listing(status(200, &[], &loaded.to_string()));
    let place = Place::new();
    succeeds(&place, &server, &["--provider=ollama", "--context-window=32768", "go"]);
    assert_eq!(of_type(&place.journal(), "settings")[0]["model"]["context_window"], 4096);
    let finished = run(&Place::new(), &server, &["--provider=ollama", &"word ".repeat(5000)]);
    assert_has(&failure(finished, "context_overflow"), "OLLAMA_CONTEXT_LENGTH");
}

#[test]
fn old_images_leave_the_context_and_the_journal_still_verifies() {
    let place = Place::new();
    let look = |n: u8| {
        place.write(format!("{n}.png"), [&b"\x89PNG"[..], &vec![n; 1 << 20]].concat());
        call("read", json!({"path": format!("{n}.png")}))
    };
    let server = Server::play((0..12).map(look).chain([text("ok")]).collect::<Vec<_>>());
    let lines = succeeds(&place, &server, &["go"]);
    assert_has(&joined(&lines, "notice", "text"), "8 MiB");
    let images = |it: &Request| body(it).matches("data:image").count();
    assert_eq!(
        Vec::from_iter(server.requests().iter().map(images)),
        [0, 1, 2, 3, 4, 5, 6, 7, 3, 4, 5, 6, 7]
    );
    place.treadle(&["audit", "verify", &place.session()]).finish().exited(0);
}

#[test]
fn an_effort_that_a_model_lacks_moves_to_the_nearest_with_a_notice() {
    for (api, model, effort, wanted, is_noticed) in [
        (RESPONSES, "gpt-5.5", "minimal", json!({"/reasoning/effort": "low"}), true),
        (RESPONSES, "gpt-4o", "high", json!({"/reasoning": null}), true),
        (CHAT, "mistral-small", "medium", json!({"/reasoning_effort": "high"}), true),
        (CHAT, "gpt-5.6", "high", json!({"/reasoning_effort": "none"}), true),
        (
            GEMINI,
            "gemini-3.8-flash",
            "none",
            json!({"/generationConfig/thinkingConfig/thinkingLevel": "low"}),
            true,
        ),
        (ANTHROPIC, "claude-opus-5-5", "none", json!({"/output_config/effort": "low"}), true),
        (ANTHROPIC, "claude-sonnet-5", "none", json!({"/thinking/type": "disabled"}), false),
    ] {
        let server = Server::play([text("ok")]);
        let lines =
            succeeds(&Place::new(), &server, &[api, "--model", model, "--effort", effort, "go"]);
        assert_sent(&server.request(0), &wanted);
        assert_eq!(joined(&lines, "notice", "text").contains(model), is_noticed, "{model}");
    }
    let server = Server::play([error(400, "Unknown parameter: reasoning_effort"), text("ok")]);
    let lines = succeeds(&Place::new(), &server, &["--effort=high", "go"]);
    assert_has(&joined(&lines, "notice", "text"), "refused the effort");
    assert_sent(&server.request(1), &json!({"/reasoning_effort": null}));
}

#[test]
fn a_gateway_that_refuses_caching_at_the_top_is_asked_on_the_last_block_from_then_on() {
    let refusal = error(400, "cache_control: Extra inputs are not permitted");
    let (place, server) = (Place::new(), Server::play([refusal, text("ok"), text("ok")]));
    succeeds(&place, &server, &[ANTHROPIC, "go"]);
    succeeds(&place, &server, &[ANTHROPIC, "-c", "more"]);
    assert_eq!(body(&server.request(2)).matches("cache_control").count(), 1);
    assert_sent(
        &server.request(2),
        &json!({"/messages/2/content/0/cache_control/type": "ephemeral"}),
    );
}

#[test]
fn openai_and_mistral_get_a_cache_key_and_other_servers_none() {
    let key = |flags| first_request(flags).json["prompt_cache_key"].is_string();
    assert!(key(&["--provider=openai", RESPONSES]) && key(&["--provider=mistral"]));
    assert!(!key(&["--provider=openai"]) && !key(&[RESPONSES]));
}

#[test]
fn a_reported_cost_and_the_requests_id_are_journalled() {
    let choice = json!({"delta": {"content": "ok"}, "finish_reason": "stop"});
    let reply = json!({"choices": [choice], "usage": {"prompt_tokens": 1, "cost": 0.25}});
    let (place, server) = (
        Place::new(),
        Server::play([status(200, &[("x-request-id", "req_1")], &reply.to_string()), text("ok")]),
    );
    let flags = ["--provider=openrouter", "--max-budget-usd=1", "go"];
    succeeds(&place, &server, &flags);
    let wanted = json!({"cost_usd": 0.25, "cost_is_reported": true, "request_id": "req_1"});
    assert_fits(of_type(&place.journal(), "reply")[0], wanted);
    assert_has(&failure(run(&place, &server, &flags), "setup_error"), "reported no cost");
}

#[test]
fn cached_and_long_input_are_priced_as_the_maker_does_or_with_a_notice() {
    for (model, input, cached, cost) in [
        ("claude-sonnet-5-5", 1_000_000, 1_000_000, 0.1),
        ("gpt-5.5", 1_000_000, 0, 4.0),
        ("other", 1_000_000, 1_000_000, 2.0),
    ] {
        let server =
            Server::play([text("ok").using(Usage { input, output: 0, cached: Some(cached) })]);
        let lines = succeeds(&Place::new(), &server, &["--model", model, "--price=2,10", "go"]);
        assert_eq!(lines.last().unwrap()["usage"]["estimated_cost_usd"], cost);
        assert_eq!(joined(&lines, "notice", "text").contains("cached"), model == "other");
    }
}

#[test]
fn mistrals_thinking_goes_back_as_a_chunk() {
    let chunk =
        json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}], "signature": "s"});
    let made = json!([{"id": "abcdefghi", "function": {"name": "ls", "arguments": "{}"}}]);
    let choice =
        json!({"delta": {"content": [chunk], "tool_calls": made}, "finish_reason": "tool_calls"});
    let server = Server::play([events(&[json!({"choices": [choice]})]), text("ok")]);
    succeeds(&Place::new(), &server, &["--provider=mistral", "go"]);
    assert_eq!(server.request(1).json["messages"][2]["content"], json!([chunk]));
}

#[test]
fn a_wait_that_a_message_names_is_kept() {
    for (words, wait) in [("in 0.012s.", 12), ("in 7ms", 7), ("in 0m0.02s", 20)] {
        let server = Server::play([error(429, &format!("Please try again {words}")), text("ok")]);
        assert_eq!(
            of_type(&succeeds(&Place::new(), &server, &["go"]), "retry")[0]["delay_ms"],
            wait
        );
    }
    let server = Server::play([error(429, "Try again in 135 seconds.")]);
    assert_has(&failure(run(&Place::new(), &server, &["go"]), "upstream_error"), "135 s)");
}
