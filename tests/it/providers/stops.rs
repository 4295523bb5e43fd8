//! A turn ends well only on a known good stop with an answer.

use super::*;

fn chat(delta: Value, finish: &str) -> Step {
    events(&[json!({"choices": [{"delta": delta, "finish_reason": finish}]})])
}

fn claude(content: Value, stop: &str) -> Step {
    let details = json!({"category": "cyber", "explanation": "WHY"});
    events(&[
        json!({"type": "message", "content": content, "stop_reason": stop, "stop_details": details}),
    ])
}

#[test]
fn a_refusal_or_an_unknown_stop_fails_the_turn_runs_no_call_and_is_not_retried() {
    let touch = json!({"command": "touch ran"});
    let function = json!({"name": "shell", "arguments": touch.to_string()});
    let two = json!([{"index": 0, "function": function}, {"index": 1, "function": function}]);
    let using = json!({"type": "tool_use", "id": "a", "name": "shell", "input": touch});
    let gemini = |reason| {
        let parts = json!([{"functionCall": {"name": "shell", "args": touch}}]);
        let candidate =
            json!({"content": {"parts": parts}, "finishReason": reason, "finishMessage": "WHY"});
        events(&[json!({"candidates": [candidate]})])
    };
    let declined = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "WHY"}]}]);
    let blocked = json!({"code": "misalignment_policy_violation", "message": "WHY"});
    let failed = json!({"type": "response.failed", "response": {"id": "resp_1", "error": blocked}});
    for (api, step, words) in [
        (CHAT, chat(json!({"tool_calls": two}), "content_filter"), &["content_filter"][..]),
        (CHAT, chat(json!({"refusal": "WHY"}), "stop"), &["refused", "WHY"]),
        (CHAT, chat(json!({"content": "Half", "tool_calls": two}), "abort"), &["abort"]),
        (ANTHROPIC, claude(json!([using, using]), "refusal"), &["refused", "WHY", "cyber"]),
        (GEMINI, gemini("MODEL_ARMOR"), &["MODEL_ARMOR", "WHY"]),
        (GEMINI, gemini("TOO_MANY_TOOL_CALLS"), &["TOO_MANY_TOOL_CALLS", "WHY"]),
        (RESPONSES, events(&[json!({"status": "completed", "output": declined})]), &["WHY"]),
        (RESPONSES, events(&[failed]), &["WHY", "policy", "resp_1"]),
        (
            RESPONSES,
            status(403, &[("x-request-id", "req_1")], &json!({"error": blocked}).to_string()),
            &["WHY", "policy", "req_1"],
        ),
    ] {
        let (place, server) = (Place::new(), Server::play([step, text("ok")]));
        assert_in_order(&failure(run(&place, &server, &[api, "go"]), "upstream_error"), words);
        assert!(!place.has("ran") && server.requests().len() == 1, "{words:?}");
        succeeds(&place, &server, &[api, "-c", "more"]);
        place.treadle(&["audit", "verify", &place.session()]).finish().exited(0);
        place.treadle(&["replay", &place.session()]).finish().exited(0);
    }
}

#[test]
fn an_empty_reply_is_asked_again_twice_and_then_fails() {
    for api in APIS {
        let (place, server) = (Place::new(), Server::play([text(""), text(" "), text("ok")]));
        let lines = succeeds(&place, &server, &[api, "go"]);
        assert_eq!(of_type(&lines, "retry").len(), 2);
        assert_has(&server.request(1).users.concat(), "empty");
        place.treadle(&["replay", &place.session()]).finish().exited(0);
        let server = Server::with(|_| text(""));
        assert_has(&failure(run(&Place::new(), &server, &[api, "go"]), "upstream_error"), "empty");
        assert_eq!(server.requests().len(), 3);
    }
}

#[test]
fn a_limit_spent_on_thinking_is_raised_and_in_the_end_fails() {
    let thinking = json!([{"type": "thinking", "thinking": "Hm", "signature": "s"}]);
    let (place, server) =
        (Place::new(), Server::with(move |_| claude(thinking.clone(), "max_tokens")));
    let models = json!([{"id": "test-model", "max_output_tokens": 128_000}]);
    place.configure(json!({"providers": {"test": {"models": models}}}));
    assert_has(
        &failure(run(&place, &server, &[ANTHROPIC, "go"]), "upstream_error"),
        "output limit",
    );
    assert_eq!([0, 1].map(|n| server.request(n).json["max_tokens"].clone()), [32_000, 64_000]);
}

#[test]
fn a_window_that_fills_in_a_reply_is_compacted() {
    let full = claude(json!([{"type": "text", "text": "Half"}]), "model_context_window_exceeded");
    let (place, server) =
        (Place::new(), Server::play([shell("seq 3000"), full, text("ok"), text("ok")]));
    succeeds(&place, &server, &[ANTHROPIC, "go"]);
    assert_eq!(of_type(&place.journal(), "compaction").len(), 1);
    assert_lacks(body(&server.requests().pop().unwrap()), "Half");
}

#[test]
fn a_call_that_repeats_with_the_same_result_is_nudged_and_then_stopped() {
    let steps = [call("ls", json!({})), shell("true")];
    let server = Server::with(move |request| steps[request.number % 2].clone());
    assert_has(&failure(run(&Place::new(), &server, &["go"]), "error"), "same result");
    let results = server.requests().pop().unwrap().results;
    assert_lacks(&results[..4].concat(), "repeated");
    assert_has(&results[4], "repeated this same call 3 times");
}

#[test]
fn polling_and_looking_again_after_something_new_are_no_repeats() {
    let job = call("shell", json!({"command": "exec tail -f /dev/null", "background": true}));
    let rounds = |step: &dyn Fn(usize) -> Vec<Step>| (0..22).flat_map(step).collect::<Vec<_>>();
    for mut steps in [
        [vec![job], rounds(&|_| vec![shell("true")])].concat(),
        rounds(&|_| vec![shell("sleep 0; true")]),
        rounds(&|n| vec![shell(&format!("echo {n} > a")), shell("true")]),
    ] {
        steps.push(text("ok"));
        let server = Server::play(steps);
        succeeds(&Place::new(), &server, &["go"]);
        assert_lacks(&server.requests().pop().unwrap().results.concat(), "repeated");
    }
}

const JSON_CALL: &str = r#"{"name": "write", "arguments": {"path": "a", "content": "[1]"}}"#;
const XML_CALL: &str = "<function=write>\n<parameter=path>\na\n</parameter>\n\
 <parameter=content>\n[1]\n</parameter>\n</function>";

#[test]
fn a_call_left_in_the_text_runs_and_its_marks_are_never_shown() {
    let arguments = r#"{"path": "a", "content": "[1]"}"#;
    let channels = "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>commentary";
    for (step, shown) in [
        (text(&format!("<tool_call>\n{JSON_CALL}\n</tool_call>")), ""),
        (text(&format!("I will.\n<tool_call>\n{XML_CALL}\n</tool_call>\n")), "I will.\n"),
        (text(&format!("{XML_CALL}\n</tool_call>")), ""),
        (text(&format!("[TOOL_CALLS][{JSON_CALL}]")), ""),
        (text(&format!("I will.[TOOL_CALLS]write[ARGS]{arguments}")), "I will."),
        (
            text(&format!(
                "{channels} to=functions.write <|constrain|>json<|message|>{arguments}<|call|>"
            )),
            "",
        ),
        (text(&format!("```json\n{JSON_CALL}\n```")), ""),
        (text(JSON_CALL), ""),
        (text(&XML_CALL.replace('\n', "\r\n")), ""),
        (text(&format!("好的。<tool_call>{JSON_CALL}</tool_call><|im_end|>")), "好的。"),
        (
            chat(
                json!({"reasoning_content": format!("Hm.\n<tool_call>{XML_CALL}</tool_call>")}),
                "stop",
            ),
            "",
        ),
    ] {
        let (place, server) = (Place::new(), Server::play([step, text("ok")]));
        let lines = succeeds(&place, &server, &["go"]);
        assert_eq!(place.read("a"), "[1]");
        assert_eq!(joined(&lines, "token", "text"), format!("{shown}ok"));
        assert_eq!(of_type(&place.journal(), "reply")[0]["calls_from_text"], true);
    }
}

#[test]
fn a_call_from_the_text_passes_the_gate_and_one_that_is_cut_or_garbled_is_asked_for_again() {
    let whole = format!("<tool_call>{JSON_CALL}</tool_call>");
    for (step, flag, told) in [
        (text(&whole), "--deny=write", "Denied"),
        (text(&whole).limited(), "--max-turns=9", "nothing ran"),
        (text(&whole[..40]), "--max-turns=9", "nothing ran"),
        (text(&format!("{whole}\n{}", &whole[..40])), "--max-turns=9", "nothing ran"),
        (chat(json!({"content": "I will."}), "tool_calls"), "--max-turns=9", "nothing ran"),
    ] {
        let (place, server) = (Place::new(), Server::play([step, text("ok")]));
        succeeds(&place, &server, &[flag, "go"]);
        assert!(!place.has("a"));
        assert_has(body(&server.request(1)), told);
    }
}

#[test]
fn a_call_that_an_answer_quotes_never_runs() {
    let tagged = format!("<tool_call>{JSON_CALL}</tool_call>");
    for answer in [
        format!("Models write\n```\n{tagged}\n```"),
        format!("Models write `{tagged}`"),
        format!("````md\n```\n{tagged}"),
        format!("```\n~~~\n{tagged}"),
        format!("Models write {tagged}"),
        format!("The log has this.\n> {tagged}"),
        format!("Like this:\n\n    {tagged}"),
        format!("{tagged}\nThat is the format."),
        format!("Like this:\n```json\n{JSON_CALL}\n```"),
        format!("{JSON_CALL}\nThat is the format."),
        JSON_CALL.replace("write", "other"),
        "The tag `</think>` ends it.".into(),
    ] {
        let place = Place::new();
        let lines = run(&place, &Server::play([text(&answer)]), &["go"]).exited(0).lines();
        assert_eq!(joined(&lines, "token", "text"), answer);
        assert_eq!(lines.last().unwrap()["result"], answer);
        assert_eq!(
            joined(&lines, "notice", "text").contains("quotation"),
            answer.contains("<tool")
        );
        assert!(!place.has("a"));
    }
}

#[test]
fn reasoning_and_channel_marks_stay_out_of_the_answer() {
    for said in [
        "Two and two.\n</think>\n\nok",
        "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>ok<|return|>",
    ] {
        succeeds(&Place::new(), &Server::play([text(said)]), &["go"]);
    }
}
