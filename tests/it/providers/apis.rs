//! What must hold on each of the four APIs, and how each one spells it.

use super::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";
const PNG_64: &str = "iVBORw0KGgo=";
const PDF: &[u8] = b"%PDF-1.4\n";
const PDF_64: &str = "JVBERi0xLjQK";

#[test]
fn a_tool_loop_runs_and_each_request_extends_the_last_even_across_a_resume() {
    for api in APIS {
        let write = call("write", json!({"path": "a", "content": "é\n"})).saying("Writing it.");
        let look = calls([("read", json!({"path": "a"})), ("read", json!({"path": "missing"}))]);
        let steps = [write.thinking("seal"), look, text("ok"), shell("cat a"), text("ok")];
        let (place, server) = (Place::new(), Server::play(steps));
        let lines = succeeds(&place, &server, &[api, "one"]);
        assert_eq!(joined(&lines, "token", "text"), "Writing it.ok");
        assert_has(&joined(&lines, "tool_call_args_delta", "delta"), r#"{"path":"missing"}"#);
        // The cap leaves a result as the last message, which the next task follows.
        run(&place, &server, &[api, "-c", "--max-turns=1", "two"]).exited(53);
        succeeds(&place, &server, &[api, "-c", "three"]);
        let last = server.request(4);
        assert_eq!(last.users, ["one", "two", "three"]);
        assert_eq!(last.replies, ["Writing it.", "ok"]);
        assert_in_order(&last.results.join("\n"), &["Created a", "1|é", "missing", "é"]);
        assert!(!last.system.is_empty() && last.tools.contains(&"shell".into()));
        let requests = server.requests();
        assert!(requests.windows(2).all(|pair| extends(&pair[1], &pair[0])), "{api}");
        let sent: Vec<_> = requests.iter().map(|it| json!({"sha256": sha256(&it.body)})).collect();
        assert_fits(&json!(of_type(&place.journal(), "request")), json!(sent));
    }
}

#[test]
fn each_api_has_its_own_path_and_header_for_the_key() {
    let ways = [
        ("/v1/chat/completions", "authorization", "Bearer sk-0123456789"),
        ("/v1/responses", "authorization", "Bearer sk-0123456789"),
        ("/v1/messages", "x-api-key", "sk-0123456789"),
        ("/v1/models/test-model:streamGenerateContent?alt=sse", "x-goog-api-key", "sk-0123456789"),
    ];
    for (api, (path, header, value)) in APIS.into_iter().zip(ways) {
        let request = first_request(&[api, "--api-key=sk-0123456789\n"]);
        assert_eq!((&*request.path, &*request.headers[header]), (path, value));
        assert_eq!(request.headers.values().filter(|it| it.contains("sk-0")).count(), 1);
    }
}

/// An image and a PDF as an API's parts.
fn media(api: &str) -> [Value; 2] {
    let png = format!("data:image/png;base64,{PNG_64}");
    let pdf = format!("data:application/pdf;base64,{PDF_64}");
    let source = |mime, data| json!({"type": "base64", "media_type": mime, "data": data});
    match api {
        CHAT => [
            json!({"type": "image_url", "image_url": {"url": png}}),
            json!({"type": "file", "file": {"file_data": pdf}}),
        ],
        RESPONSES => [
            json!({"type": "input_image", "image_url": png}),
            json!({"type": "input_file", "file_data": pdf}),
        ],
        ANTHROPIC => [
            json!({"type": "image", "source": source("image/png", PNG_64)}),
            json!({"type": "document", "source": source("application/pdf", PDF_64)}),
        ],
        _ => [("image/png", PNG_64), ("application/pdf", PDF_64)]
            .map(|(mime, data)| json!({"inlineData": {"mimeType": mime, "data": data}})),
    }
}

fn place_with_media() -> Place {
    let place = Place::new();
    place.write("a.png", PNG);
    place.write("b.pdf", PDF);
    place
}

#[test]
fn the_users_image_and_pdf_follow_the_task_and_outlive_a_resume() {
    let holders =
        ["/messages/1/content", "/input/0/content", "/messages/0/content", "/contents/0/parts"];
    for (api, holder) in APIS.into_iter().zip(holders) {
        let (place, server) = (place_with_media(), Server::with(|_| text("ok")));
        let flags = [api, "--provider=openai"];
        succeeds(
            &place,
            &server,
            &[&flags[..], &["--image=a.png", "--image=b.pdf", "go"]].concat(),
        );
        place.sh("rm a.png b.pdf");
        succeeds(&place, &server, &[&flags[..], &["-c", "again"]].concat());
        let [image, pdf] = media(api);
        let wanted = json!({holder: [{"text": "go"}, image, pdf]});
        server.requests().iter().for_each(|request| assert_sent(request, &wanted));
    }
}

#[test]
fn a_results_image_or_pdf_goes_where_its_api_takes_it() {
    let wanted = |api: &str, model: &str| {
        let [image, pdf] = media(api);
        let answer = json!({"functionResponse": {"name": "read"}});
        match api {
            CHAT => json!({"/messages/6": {"role": "user", "content": [
                {"text": "From tool call call_1:"}, image, {"text": "From tool call call_2:"}, pdf]}}),
            RESPONSES => json!({"/input/3/output/1": image, "/input/4/output/1": pdf}),
            ANTHROPIC => {
                json!({"/messages/2/content": [{"content": [{}, image]}, {"content": [{}, pdf]}]})
            }
            _ if model.contains("2.5") => json!({"/contents/2/parts": [answer, answer, image, pdf],
                "/contents/2/parts/0/functionResponse/parts": null}),
            _ => json!({"/contents/2/parts": [
                {"functionResponse": {"parts": [image]}}, {"functionResponse": {"parts": [pdf]}}]}),
        }
    };
    let old_gemini = (GEMINI, "--model=gemini-2.5-pro");
    for (api, model) in APIS.map(|api| (api, "--model=m")).into_iter().chain([old_gemini]) {
        let look = calls(["a.png", "b.pdf"].map(|path| ("read", json!({"path": path}))));
        let server = Server::play([look, call("ls", json!({})), text("ok")]);
        succeeds(&place_with_media(), &server, &[api, model, "--provider=openai", "go"]);
        assert_sent(&server.request(1), &wanted(api, model));
        assert!(extends(&server.request(2), &server.request(1)));
    }
}

#[test]
fn a_server_that_takes_no_pdf_is_sent_a_note_in_its_place() {
    let server = Server::play([text("ok")]);
    succeeds(&place_with_media(), &server, &["--image=b.pdf", "go"]);
    assert_has(&server.request(0).users[0], "PDF");
    assert_lacks(body(&server.request(0)), PDF_64);
}

#[test]
fn a_model_without_vision_fails_on_the_users_image_and_goes_on_without_a_results() {
    let place = place_with_media();
    let server = Server::with(|request| match request.results.len() {
        _ if body(request).contains(PNG_64) => error(500, "image input is not supported"),
        0 => call("read", json!({"path": "a.png"})),
        _ => text("ok"),
    });
    let message = failure(run(&place, &server, &["--image=a.png", "go"]), "upstream_error");
    assert_has(&message, "image input is not supported");
    assert_has(&joined(&succeeds(&place, &server, &["-c", "read it"]), "notice", "text"), "images");
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn an_error_about_something_else_does_not_cost_the_conversation_its_images() {
    let server = Server::play([error(400, "This revision is not provisioned"), text("ok")]);
    let place = place_with_media();
    let message = failure(run(&place, &server, &["--image=a.png", "go"]), "upstream_error");
    assert_lacks(&message, "images");
    succeeds(&place, &server, &["-c", "again"]);
    assert_has(body(&server.request(1)), PNG_64);
}

#[test]
fn effort_and_the_output_limit_are_spelled_for_each_api_and_left_out_if_unset() {
    const LEVEL: &str = "/generationConfig/thinkingConfig";
    let (high, limit, old_claude) =
        ("--effort=high", "--max-output-tokens=2000", "--model=claude-haiku-4-5");
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let cases: [(&[&str], Value); 15] = [
        (&[CHAT], json!({"/reasoning_effort": null, "/max_tokens": null})),
        (&[CHAT, high, limit], json!({"/reasoning_effort": "high", "/max_tokens": 2000})),
        (&[RESPONSES], json!({"/reasoning": null, "/include": ["reasoning.encrypted_content"]})),
        (&[RESPONSES, high], json!({"/reasoning": {"effort": "high", "summary": "auto"}})),
        (&[RESPONSES, "--max-output-tokens=1"], json!({"/max_output_tokens": 16})),
        (
            &[ANTHROPIC, limit],
            json!({"/thinking": null, "/output_config": null, "/max_tokens": 2000}),
        ),
        (&[ANTHROPIC, high], json!({"/thinking": adaptive, "/output_config/effort": "high"})),
        (&[ANTHROPIC, "--effort=none"], json!({"/thinking": null})),
        (
            &[ANTHROPIC, high, limit, old_claude],
            json!({"/thinking/type": "enabled", "/output_config": null}),
        ),
        (
            &[ANTHROPIC, high, "--context-window=4096", old_claude],
            json!({"/thinking": null, "/max_tokens": 1024}),
        ),
        (&[GEMINI], json!({"/generationConfig": null})),
        (&[GEMINI, limit], json!({"/generationConfig/maxOutputTokens": 2000, LEVEL: null})),
        (&[GEMINI, high], json!({LEVEL: {"includeThoughts": true, "thinkingLevel": "high"}})),
        (&[GEMINI, "--effort=xhigh"], json!({LEVEL: {"thinkingLevel": "high"}})),
        (
            &[GEMINI, "--effort=none", "--model=gemini-2.5-flash"],
            json!({LEVEL: {"thinkingBudget": 0}}),
        ),
    ];
    cases.iter().for_each(|(flags, wanted)| assert_sent(&first_request(flags), wanted));
}

#[test]
fn opaque_reasoning_goes_back_in_place_and_only_to_the_model_that_made_it() {
    let thinking = |seal| json!({"type": "thinking", "thinking": THOUGHT, "signature": seal});
    let placed = [
        json!({"/messages/2/reasoning_details/0/data": "seal-1", "/messages/4/reasoning_details/0/data": "seal-2"}),
        json!({"/input/1": {"id": "rs_1", "encrypted_content": "seal-1"}, "/input/4/encrypted_content": "seal-2"}),
        json!({"/messages/1/content/0": thinking("seal-1"), "/messages/3/content/0": thinking("seal-2")}),
        json!({"/contents/1/parts": [{"functionCall": {}, "thoughtSignature": "seal-1"}],
            "/contents/3/parts": [{"text": "ok"}, {"text": "", "thoughtSignature": "seal-2"}]}),
    ];
    for (api, placed) in APIS.into_iter().zip(placed) {
        let server = Server::with(|request| match request.number {
            0 => call("ls", json!({})).thinking("seal-1"),
            1 => text("ok").thinking("seal-2"),
            _ => text("ok"),
        });
        let place = Place::new();
        let lines = succeeds(&place, &server, &[api, "go"]);
        assert_eq!(joined(&lines, "reasoning", "text"), THOUGHT.repeat(2));
        let other_api = if api == CHAT { ANTHROPIC } else { CHAT };
        for change in [other_api, "--model=other", "--provider=other"] {
            succeeds(&place, &server, &[api, change, "-c", "go"]);
            let request = server.requests().pop().unwrap();
            ["seal-", THOUGHT].iter().for_each(|private| assert_lacks(body(&request), private));
        }
        succeeds(&place, &server, &[api, "-c", "go"]);
        assert_sent(&server.request(5), &placed);
    }
}

#[test]
fn redacted_thinking_a_phase_and_a_calls_own_id_are_replayed() {
    let redacted = json!({"type": "redacted_thinking", "data": "blob"});
    let start = |block: Value| json!({"type": "content_block_start", "content_block": block});
    let ls = json!({"type": "tool_use", "id": "x", "name": "ls"});
    let output = json!([{"type": "message", "phase": "commentary", "content": [{"text": "So."}]},
        {"type": "function_call", "call_id": "x", "name": "ls"}]);
    let part = json!({"functionCall": {"name": "ls", "id": "x"}, "thoughtSignature": "s"});
    let extra = json!({"google": {"thought_signature": "s"}});
    let signed = json!({"tool_calls": [{"function": {"name": "ls"}, "extra_content": extra}]});
    let cases = [
        (
            vec![json!({"choices": [{"delta": signed, "finish_reason": "stop"}]})],
            json!({"/messages/2/tool_calls/0/extra_content": extra}),
        ),
        (
            vec![json!({"type": "response.completed", "response": {"output": output}})],
            json!({"/input/1/phase": "commentary"}),
        ),
        (
            vec![
                start(redacted.clone()),
                start(json!({"type": "thinking", "signature": "s"})),
                start(ls),
                json!({"type": "message_stop"}),
            ],
            json!({"/messages/1/content": [redacted, {"thinking": "", "signature": "s"}, {"id": "x"}]}),
        ),
        (
            vec![json!({"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]})],
            json!({"/contents/1/parts/0": part, "/contents/2/parts/0/functionResponse/id": "x"}),
        ),
    ];
    for (api, (stream, wanted)) in APIS.into_iter().zip(cases) {
        let server = Server::play([events(&stream), text("ok")]);
        succeeds(&Place::new(), &server, &[api, "go"]);
        assert_sent(&server.request(1), &wanted);
    }
}

#[test]
fn a_paused_reply_is_asked_for_again_and_makes_one_answer() {
    let block =
        json!({"type": "content_block_start", "content_block": {"type": "text", "text": "o"}});
    let pause = json!({"type": "message_delta", "delta": {"stop_reason": "pause_turn"}});
    let candidate = json!({"content": {"parts": [{"text": "o"}]}, "finishReason": "CONTINUATION",
        "continuationToken": "next"});
    for (api, stream, wanted) in [
        (ANTHROPIC, vec![block, pause], json!({"/messages/1/content/0/text": "o"})),
        (GEMINI, vec![json!({"candidates": [candidate]})], json!({"/continuationToken": "next"})),
    ] {
        let server = Server::play([events(&stream), text("k")]);
        succeeds(&Place::new(), &server, &[api, "go"]);
        assert_sent(&server.request(1), &wanted);
    }
}

#[test]
fn caching_is_asked_for_only_where_it_is_not_automatic() {
    let claude = ["--provider=openrouter", "--model=anthropic/claude-sonnet-5"];
    for flags in [&[ANTHROPIC][..], &claude] {
        assert_sent(&first_request(flags), &json!({"/cache_control/type": "ephemeral"}));
    }
    for flag in [CHAT, RESPONSES, GEMINI, claude[0]] {
        assert_lacks(body(&first_request(&[flag])), "cache_control");
    }
}

#[test]
fn usage_is_summed_and_not_reported_stays_apart_from_zero() {
    for api in APIS {
        for cached in [None, Some(0), Some(60)] {
            let each = Usage { input: 100, output: 20, cached };
            let steps =
                [call("ls", json!({})).thinking("seal"), text("ok")].map(|it| it.using(each));
            let lines = succeeds(&Place::new(), &Server::play(steps), &[api, "go"]);
            let sum = &lines.last().unwrap()["usage"];
            assert_fits(
                sum,
                json!({"prompt_tokens": 200, "completion_tokens": 40, "total_tokens": 240}),
            );
            assert_eq!(sum["cached_tokens"], json!(cached.map(|each| each * 2)), "{api}");
            assert_eq!(sum["cache_write_tokens"], Value::Null);
        }
        let lines = succeeds(&Place::new(), &Server::play([text("ok").using(None)]), &[api, "go"]);
        assert_eq!(
            of_type(&lines, "turn_usage")[0]["usage"]["prompt_tokens"],
            Value::Null,
            "{api}"
        );
    }
}

#[test]
fn cache_counts_are_found_wherever_a_provider_puts_them() {
    let details = json!({"cached_tokens": 60, "cache_write_tokens": 30});
    let stop = json!([{"finish_reason": "stop"}]);
    let anthropic = json!({"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30});
    let responses = json!({"usage": {"input_tokens": 100, "input_tokens_details": details}});
    let chat = json!({"prompt_tokens": 100, "prompt_tokens_details": details});
    let deepseek = json!({"prompt_tokens": 100, "prompt_cache_hit_tokens": 60});
    for (api, event, written) in [
        (CHAT, json!({"choices": stop, "usage": chat}), Some(30)),
        (CHAT, json!({"choices": stop, "x_groq": {"usage": chat}}), Some(30)),
        (CHAT, json!({"choices": stop, "usage": deepseek}), None),
        (RESPONSES, json!({"type": "response.completed", "response": responses}), Some(30)),
        (
            ANTHROPIC,
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": anthropic}),
            Some(30),
        ),
    ] {
        let result =
            run(&Place::new(), &Server::play([events(&[event])]), &[api, "--retries=0", "go"])
                .last();
        assert_fits(&result["usage"], json!({"prompt_tokens": 100, "cached_tokens": 60}));
        assert_eq!(result["usage"]["cache_write_tokens"], json!(written));
    }
}

#[test]
fn one_session_can_go_from_any_api_to_any_other() {
    let server = Server::with(|request| match request.number % 2 {
        0 => calls([("ls", json!({})), ("read", json!({"path": "a.png"}))]).thinking("seal"),
        _ => text("ok").thinking("seal"),
    });
    let place = place_with_media();
    // Every ordered pair is next to each other once.
    let route = [0, 1, 0, 2, 0, 3, 1, 2, 1, 3, 2, 3, 0];
    for (turn, api) in route.into_iter().enumerate() {
        let task: &[_] = if turn == 0 { &["go"] } else { &["-c", "go"] };
        succeeds(&place, &server, &[&[APIS[api]], task].concat());
        let request = server.requests().pop().unwrap();
        assert_eq!((request.results.len(), request.replies.len()), (2 * turn + 2, turn));
        assert_eq!(body(&request).matches(PNG_64).count(), turn + 1);
    }
}
