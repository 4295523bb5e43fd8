//! Streams that no document describes. Whatever comes in, what goes back must be regular, which
//! the server checks.

use super::*;

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn stop() -> Value {
    json!({"choices": [{"finish_reason": "stop"}]})
}

/// The calls that succeed when `first` is the model's first reply.
#[track_caller]
fn calls_run(api: &str, first: Step) -> Value {
    let (place, server) = (Place::new(), Server::play([first, text("ok")]));
    place.sh("touch a b");
    let lines = succeeds(&place, &server, &[api, "go"]);
    let made = calls_made(&lines).into_iter();
    made.filter(|(_, result)| result["is_error"] == false).map(|(call, _)| call).collect()
}

fn reads(paths: &[&str]) -> Value {
    paths.iter().map(|path| json!(["read", {"path": path}])).collect()
}

/// Pieces of calls on Chat, each as `[index, id, name, arguments]`.
fn pieces(pieces: &Value) -> Step {
    let chunk = |it: &Value| {
        let function = json!({"name": it[2], "arguments": it[3]});
        delta(json!({"tool_calls": [{"index": it[0], "id": it[1], "function": function}]}))
    };
    events(&Vec::from_iter(pieces.as_array().unwrap().iter().map(chunk).chain([stop()])))
}

const A: &str = r#"{"path":"a"}"#;
const B: &str = r#"{"path":"b"}"#;
const OPEN: &str = r#"{"path":"#;

#[test]
fn odd_indexes_and_ids_still_give_two_calls() {
    let (end_a, end_b) = (r#""a"}"#, r#""b"}"#);
    for odd in [
        json!([[1, "x", "read", A], [2, "y", "read", B]]),
        json!([[-1, "x", "read", A], [-1, "y", "read", B]]),
        json!([["0", 7, "read", OPEN], ["0", null, null, end_a], [1.0, 8, "read", B]]),
        json!([[4_000_000_000_u64, "x", "read", A], [1e30, "y", "read", B]]),
        json!([[0, "x", "read", A], [1, "x", "read", B]]),
        json!([[0, "x", "read", A], [0, "x", "read", B]]),
        json!([[null, null, "read", A], [null, null, "read", B]]),
        json!([[0, "", "read", A], [0, "", "read", ""], [0, "", "", B]]),
        json!([[0, "é ü", "read", A], [1, "x".repeat(300), "read", B]]),
        json!([
            [0, "x", "read", OPEN],
            [1, "y", "read", OPEN],
            [0, "", "", end_a],
            [1, "", "", end_b]
        ]),
        json!([
            [0, "x", "read", OPEN],
            [0, "y", "read", OPEN],
            [0, "x", "", end_a],
            [0, "y", "", end_b]
        ]),
        json!([[0, "x", "read", OPEN], [1, null, null, end_a], [2, "y", "read", B]]),
        json!([[0, "x", "read", OPEN], [0, "new", null, end_a], [1, "y", "read", B]]),
        json!([[0, null, null, OPEN], [0, "x", "read", end_a], [1, "y", "read", B]]),
        json!([[0, "x", "read", A], [0, "x", "read", A], [1, "y", "read", B], [2, null, "", ""]]),
        json!([[0, "x", "read", {"path": "a"}], [1, "y", "read", {"path": "b"}]]),
    ] {
        assert_eq!(calls_run(CHAT, pieces(&odd)), reads(&["a", "b"]), "{odd}");
    }
}

#[test]
fn junk_around_a_name_or_arguments_is_shed() {
    let quoted = json!(A).to_string();
    for (name, arguments) in [
        (" read\n", A),
        ("functions.read", A),
        ("default_api:read", A),
        ("read<|channel|>commentary", A),
        ("<tool_call>read", A),
        ("read", "```json\n{\"path\":\"a\"}\n```"),
        ("read", "{\"path\":\"a\"}</tool_call><|im_end|>"),
        ("read", "{}{\"path\":\"a\"}"),
        ("read", &quoted),
    ] {
        let step = pieces(&json!([[0, "x", name, arguments]]));
        assert_eq!(calls_run(CHAT, step), reads(&["a"]), "{name} {arguments}");
    }
}

#[test]
fn a_call_whose_meaning_is_in_doubt_does_not_run() {
    let (two, early) = (A.to_owned() + B, r#"{"path":"a"}, "limit": 1}"#);
    for (name, arguments) in [("read", &*two), ("read", early), ("", A), ("🦀", A), ("9", A)] {
        let step = pieces(&json!([[0, "x", name, arguments]]));
        assert_eq!(calls_run(CHAT, step), json!([]), "{name} {arguments}");
    }
}

#[test]
fn odd_calls_run_on_the_other_apis_too() {
    let item =
        |arguments: Value| json!({"type": "function_call", "name": "read", "arguments": arguments});
    let added = json!({"type": "response.output_item.added", "item": item(json!(""))});
    let piece = json!({"type": "response.function_call_arguments.delta", "delta": A});
    let completed = |output| json!({"type": "response.completed", "response": {"output": output}});
    let block = |input| {
        let block = json!({"type": "tool_use", "name": "read", "input": input});
        json!({"type": "content_block_start", "content_block": block})
    };
    let json_delta =
        json!({"type": "content_block_delta", "index": 3, "delta": {"partial_json": A}});
    let end = json!({"type": "message_stop"});
    let part = |call| {
        json!({"candidates": [{"content": {"parts": [{"functionCall": call, "thoughtSignature": "s"}]},
            "finishReason": "FUNCTION_CALL"}]})
    };
    for (api, odd) in [
        (RESPONSES, vec![added.clone(), piece.clone(), completed(json!([]))]),
        (RESPONSES, vec![added, piece, completed(json!([item(json!(A))]))]),
        (RESPONSES, vec![completed(json!([{"type": "novel"}, item(json!({"path": "a"}))]))]),
        (ANTHROPIC, vec![block(json!({"path": "a"})), end.clone()]),
        (ANTHROPIC, vec![block(json!(A)), end.clone()]),
        (ANTHROPIC, vec![block(json!({})), json!({"type": "novel"}), json_delta, end]),
        (GEMINI, vec![part(json!({"name": "default_api:read", "args": {"path": "a"}}))]),
        (GEMINI, vec![part(json!({"name": "read", "args": A, "id": 7}))]),
    ] {
        assert_eq!(calls_run(api, events(&odd)), reads(&["a"]), "{odd:?}");
    }
}

#[test]
fn reasoning_in_think_tags_is_no_part_of_the_answer_or_the_history() {
    for (chunks, reasoning, answer) in [
        (&["<think>Hm.</think>\n\nok"][..], "Hm.", "ok"),
        (&["\n<th", "ink>a < b<", "/thi", "nk>", "\n", "ok"], "a < b", "ok"),
        (&["</think>\n\n", "ok"], "", "ok"),
        (&["<th", "ing>"], "", "<thing>"),
        (&["Write <think>x</think>"], "", "Write <think>x</think>"),
        (&["<"], "", "<"),
    ] {
        let chunks = chunks.iter().map(|it| delta(json!({"content": it}))).chain([stop()]);
        let server = Server::play([events(&Vec::from_iter(chunks)), text("ok")]);
        let place = Place::new();
        let lines = run(&place, &server, &["go"]).exited(0).lines();
        assert_eq!(joined(&lines, "reasoning", "text"), reasoning);
        assert_eq!(joined(&lines, "token", "text"), answer);
        assert_eq!(joined(&lines, "result", "result"), answer);
        succeeds(&place, &server, &["-c", "more"]);
        assert_eq!(server.request(1).replies, [answer]);
    }
}

#[test]
fn stray_markers_and_odd_types_do_not_spoil_an_answer() {
    let (ok, stop) = (delta(json!({"content": "ok"})), stop());
    let nulls = delta(json!({"content": null, "tool_calls": null, "reasoning": null, "role": 1}));
    let counts = json!({"usage": {"prompt_tokens": "12", "completion_tokens": -1}, "error": null});
    let again = json!({"choices": [{"message": {"content": "ok"}, "finish_reason": "eos"}]});
    for stream in [
        format!("\u{feff}id: 1\nretry: 5\nevent: message\ndata: {ok}\n\ndata: {stop}"),
        format!("data: {ok}\rdata: {stop}\rdata: [DONE]\r"),
        format!(
            "data: ping\n\ndata: null\n\ndata: 7\n\ndata: []\n\ndata: {ok}\n\ndata: [DONE]\n\n"
        ),
        format!("data: {ok}\n\ndata: [DONE]\n\ndata: [DONE]\n\ndata: {ok}\n\ndata: {{junk\n\n"),
        format!("data: {nulls}\n\ndata: {counts}\n\ndata: {ok}\n\ndata: {stop}\n\n"),
        format!(
            "data: {{\"choices\":\ndata: [{{\"delta\":{{\"content\":\"ok\"}}}}]}}\n\ndata: {stop}\n\n"
        ),
        format!("data: {ok}\n\ndata: {again}\n\n"),
    ] {
        succeeds(&Place::new(), &Server::play([sse([stream])]), &["go"]);
    }
}

#[test]
fn plain_json_in_place_of_a_stream_is_a_reply() {
    let function = json!({"name": "read", "arguments": A});
    let message = json!({"content": null, "tool_calls": [{"id": "x", "function": function}]});
    let item = json!({"type": "function_call", "call_id": "x", "name": "read", "arguments": A});
    let block = json!({"type": "tool_use", "id": "x", "name": "read", "input": {"path": "a"}});
    let part =
        json!({"functionCall": {"name": "read", "args": {"path": "a"}}, "thoughtSignature": "s"});
    let whole = [
        json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]}),
        json!({"object": "response", "status": "completed", "error": null, "output": [item]}),
        json!({"type": "message", "content": [block], "stop_reason": "tool_use"}),
        json!([{"candidates": [{"content": {"parts": [part]}}]}, {"candidates": [{"finishReason": "STOP"}]}]),
    ];
    for (api, whole) in APIS.into_iter().zip(whole) {
        assert_eq!(calls_run(api, status(200, &[], &format!("{whole:#}"))), reads(&["a"]), "{api}");
    }
}

#[test]
fn a_web_page_in_place_of_a_stream_points_at_the_base_url() {
    let server = Server::play([status(200, &[], "<html>\n<title>Sign in</title>\n</html>")]);
    let message = failure(run(&Place::new(), &server, &["go"]), "upstream_error");
    assert_in_order(&message, &["Sign in", "base URL"]);
}

#[test]
fn a_reply_that_a_filter_ended_says_so() {
    let details = json!({"incomplete_details": {"reason": "content_filter"}});
    let ends = [
        (json!({"choices": [{"finish_reason": "content_filter"}]}), "content_filter"),
        (json!({"type": "response.incomplete", "response": details}), "content_filter"),
        (json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}), "refusal"),
        (json!({"candidates": [{"finishReason": "SAFETY"}]}), "SAFETY"),
    ];
    for (api, (end, reason)) in APIS.into_iter().zip(ends) {
        let server = Server::play([events(&[end])]);
        assert_has(&Place::new().run(&server, &[api, "go"]).exited(1).stderr, reason);
    }
    let server = Server::play([events(&[json!({"promptFeedback": {"blockReason": "OTHER"}})])]);
    assert_has(&failure(run(&Place::new(), &server, &[GEMINI, "go"]), "upstream_error"), "OTHER");
}
