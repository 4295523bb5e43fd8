//! The window: how it is learnt, and how a conversation is kept inside it.

use super::*;

const SMALL: &str = "--context-window=4096";
const TASK: &str = "Find the launch code.";
const NOTES: &str = "The code is 4217.";

fn overflow() -> Step {
    capture("overflow-chat-stream")
}

fn is_summary(request: &Request) -> bool {
    request.tools.is_empty()
}

/// A model with a window of 4,096 tokens, which are shorter than Treadle's estimate has them.
/// It gives `round` for so many rounds, and then says `ok`.
fn small_model(
    rounds: usize,
    round: impl Fn(usize) -> Step + Send + 'static,
    summary: Step,
) -> Server {
    let mut done = 0;
    Server::with(move |request| match request.body.len() * 2 / 7 {
        4097.. => overflow(),
        _ if is_summary(request) => summary.clone(),
        tokens => {
            done += 1;
            if done <= rounds { round(done) } else { text("ok") }.using(usage(tokens, 5))
        }
    })
}

/// A round that is mostly tool output.
fn reading(round: usize) -> Step {
    call("read", json!({"path": "long.txt", "offset": 1 + round % 100}))
}

/// A round that is mostly the model's own words, which masking cannot shrink.
fn talking(round: usize) -> Step {
    call("read", json!({"path": "."})).saying(&format!("Round {round}: {}", "blah".repeat(300)))
}

fn project() -> Place {
    let place = Place::new();
    place.write("long.txt", "A line of the file, of no great interest.\n".repeat(2000));
    place
}

fn compactions(place: &Place) -> Vec<Value> {
    of_type(&place.journal(), "compaction").into_iter().cloned().collect()
}

/// The model as the journal last recorded it.
fn recorded_model(place: &Place) -> Value {
    of_type(&place.journal(), "settings").pop().unwrap()["model"].clone()
}

#[test]
fn the_window_comes_from_the_model_list_in_any_of_its_shapes() {
    let listed =
        |key: &str| json!({"data": [{"id": "x", key: 1}, {"id": "test-model", key: 4096}]});
    let keys = [
        "context_length",
        "context_window",
        "max_model_len",
        "max_context_length",
        "max_input_tokens",
    ];
    let gemini = json!({"models": [{"name": "models/test-model", "inputTokenLimit": 4096}]});
    let lists = keys.map(listed).into_iter().chain([gemini]);
    for list in lists.map(|list| status(200, &[], &list.to_string())).chain([capture("models")]) {
        let (place, server) = (Place::new(), Server::play([talking(1), text("ok")]).listing(list));
        succeeds(&place, &server, &["--guided=false", "go"]);
        assert_eq!(recorded_model(&place)["context_window"], 4096);
        assert_eq!(server.listings(), 1);
    }
}

#[test]
fn a_configured_window_needs_no_list_and_a_missing_list_does_no_harm() {
    let (place, server) = (Place::new(), Server::play([text("ok")]).listing(capture("models")));
    let models = json!([{"id": "test-model", "context_window": 9000}]);
    place.configure(json!({"providers": {"test": {"models": models}}}));
    succeeds(&place, &server, &["go"]);
    assert_eq!((&recorded_model(&place)["context_window"], server.listings()), (&json!(9000), 0));
    for list in [error(404, "No"), error(500, "No"), status(200, &[], "<html>"), bytes("")] {
        let lines = succeeds(&Place::new(), &Server::play([text("ok")]).listing(list), &["go"]);
        assert!(of_type(&lines, "notice").is_empty());
    }
}

#[test]
fn every_providers_overflow_is_met_by_compacting_and_may_teach_the_window() {
    let openai = json!({"code": "context_length_exceeded", "message": "Your input is too big."});
    let streamed = json!({"type": "response.failed", "response": {"error": openai}});
    for (api, refusal, window) in [
        (CHAT, overflow(), Some(4096)),
        (CHAT, status(400, &[], &json!({"error": openai}).to_string()), None),
        (CHAT, error(400, "This model's maximum context length is 4,096 tokens."), Some(4096)),
        (CHAT, error(400, "Too large for model with 4096 maximum context length"), Some(4096)),
        (CHAT, error(400, "Please reduce the length of the messages or completion."), None),
        (CHAT, error(400, "prompt too long; exceeded max context length by 9 tokens"), None),
        (CHAT, error(500, "no user query found in messages"), None),
        (RESPONSES, events(&[streamed]), None),
        (ANTHROPIC, error(400, "prompt is too long: 9000 tokens > 4096 maximum"), Some(4096)),
        (ANTHROPIC, status(413, &[], ""), None),
        (
            GEMINI,
            error(
                400,
                "The input token count (9000) exceeds the maximum number of tokens allowed (4096).",
            ),
            Some(4096),
        ),
    ] {
        let (place, server) =
            (project(), Server::play([reading(1), reading(2), refusal, text("ok")]));
        let lines = succeeds(&place, &server, &[api, TASK]);
        assert!(of_type(&lines, "retry").is_empty());
        assert!(server.request(3).body.len() < server.request(2).body.len() / 2);
        assert_eq!(recorded_model(&place)["context_window"], json!(window));
    }
}

#[test]
fn a_second_overflow_ends_the_run_and_the_session_can_go_on() {
    let server = Server::play([reading(1), reading(2), overflow(), overflow(), text("ok")]);
    let place = project();
    assert_has(&failure(run(&place, &server, &[TASK]), "context_overflow"), "4096 tokens");
    assert_eq!(server.requests().len(), 4);
    succeeds(&place, &server, &["-c", "again"]);
    assert_eq!(recorded_model(&place)["context_window"], 4096);
}

#[test]
fn a_task_larger_than_the_window_fails_and_does_not_wedge_the_session() {
    let (place, server) = (Place::new(), small_model(0, talking, text(NOTES)));
    failure(run(&place, &server, &[&"word ".repeat(9000)]), "context_overflow");
    assert_eq!(server.requests().len(), 1);
    succeeds(&place, &server, &["-c", "Never mind."]);
}

#[test]
fn a_full_window_is_compacted_before_the_output_limit_is_lowered_again() {
    let full =
        || error(400, "This model's maximum context length is 32768 tokens. Lower max_tokens.");
    let server = Server::play([reading(1), reading(2), full(), full(), text("ok")]);
    succeeds(&project(), &server, &["--max-output-tokens=32000", TASK]);
    assert_eq!(server.request(4).json["max_tokens"], 8192);
    assert!(server.request(4).body.len() < server.request(3).body.len() / 2);
}

#[test]
fn an_output_limit_above_the_models_own_is_halved_until_it_is_taken() {
    let server = Server::with(|request| match request.json["max_tokens"].as_u64() {
        Some(..=4096) => text("ok"),
        _ => error(
            400,
            "max_tokens: 32000 > 4096, which is the maximum allowed number of output tokens",
        ),
    });
    succeeds(&Place::new(), &server, &[ANTHROPIC, "go"]);
}

#[test]
fn tool_output_scales_with_the_window() {
    let read = |window| project().results_with(&[window], [("read", json!({"path": "long.txt"}))]);
    let sizes = [SMALL, "--context-window=32000"].map(|window| read(window)[0].len());
    assert!(sizes[0] < 2500 && sizes[1] > 4 * sizes[0], "{sizes:?}");
}

#[test]
fn a_window_learnt_from_an_overflow_limits_the_next_result() {
    let server = Server::play([reading(1), overflow(), reading(2), text("ok")]);
    succeeds(&project(), &server, &[TASK]);
    assert!(server.request(3).results.last().unwrap().len() < 2500);
}

#[test]
fn a_small_window_gets_the_core_tools() {
    assert_eq!(
        first_request(&["--context-window=16384", "--system-prompt=x"]).tools,
        first_request(&["--tools=core"]).tools
    );
}

#[test]
fn old_tool_output_is_masked_first_and_no_summary_is_asked_for() {
    let (place, server) = (project(), small_model(5, reading, text(NOTES)));
    assert_has(&joined(&succeeds(&place, &server, &[SMALL, TASK]), "notice", "text"), "compacted");
    assert_eq!(server.requests().len(), 6);
    let Request { users, results, .. } = server.request(5);
    assert!(matches!(&users[..], [only] if only.ends_with(TASK)) && results.len() == 5);
    assert_has(&results[0], "removed");
    assert_has(&results[4], "A line of the file");
}

#[test]
fn what_masking_cannot_shrink_is_summarised_and_a_resume_starts_from_there() {
    for api in APIS {
        let (place, server) = (project(), small_model(8, talking, text(NOTES)));
        let lines = succeeds(&place, &server, &[api, SMALL, TASK]);
        assert_lacks(&joined(&lines, "token", "text"), NOTES);
        let asked = server.requests().into_iter().find(is_summary).unwrap();
        assert_in_order(&asked.users[0], &[TASK, "Round 1:"]);
        let last = server.requests().pop().unwrap();
        assert_in_order(&last.users[0], &[TASK, NOTES]);
        assert_lacks(body(&last), "Round 1:");
        assert_has(body(&last), "Round 8:");
        succeeds(&place, &server, &[api, SMALL, "-c", "more"]);
        assert!(extends(&server.requests().pop().unwrap(), &last));
    }
}

#[test]
fn without_a_usable_summary_the_run_goes_on_from_notes_made_without_the_model() {
    for summary in [
        error(500, "No"),
        error(400, "No"),
        overflow(),
        text(" "),
        shell("touch made"),
        text("Ha").cut(),
    ] {
        let (place, server) = (project(), small_model(8, talking, summary));
        succeeds(&place, &server, &[SMALL, TASK]);
        assert_in_order(&server.requests().pop().unwrap().users[0], &[TASK, "Agent used read"]);
        assert!(!place.has("made"));
    }
}

#[test]
fn an_interrupted_summary_leaves_the_history_as_it_was() {
    let (place, server) = (
        project(),
        Server::with(|request| match is_summary(request) {
            true => silence(),
            false => {
                talking(request.number).using(usage(if request.number < 7 { 10 } else { 4000 }, 5))
            }
        }),
    );
    let child = command(&place, &server, &[SMALL, TASK]).start();
    assert!(is_summary(&server.request(8)));
    child.signal("INT");
    child.wait().exited(130);
    assert_eq!(compactions(&place), [] as [Value; 0]);
}

#[test]
fn an_image_does_not_count_towards_the_window() {
    let (place, server) =
        (project(), Server::play([reading(1), reading(2), text("ok")].map(|it| it.using(None))));
    place.write("big.png", [&b"\x89PNG"[..], &[0; 100_000]].concat());
    succeeds(&place, &server, &[SMALL, "--image=big.png", TASK]);
    assert_eq!(compactions(&place), [] as [Value; 0]);
}

#[test]
fn claudes_thinking_does_not_outlive_a_compaction() {
    let server =
        small_model(5, |round| reading(round).thinking(&format!("seal-{round}")), text(NOTES));
    succeeds(&project(), &server, &[ANTHROPIC, SMALL, TASK]);
    let requests = server.requests();
    let first_after = requests.windows(2).find(|pair| !extends(&pair[1], &pair[0])).unwrap();
    assert_has(body(&first_after[0]), "seal-1");
    assert_lacks(body(&first_after[1]), "seal-");
}

#[test]
fn a_long_session_compacts_again_and_again_and_only_appends_in_between() {
    let round =
        |n: usize| if n.is_multiple_of(3) { talking(n) } else { reading(n) }.thinking("seal");
    for (api, rounds) in APIS.into_iter().zip([1000, 150, 150, 150]) {
        let (place, server) = (project(), small_model(rounds, round, text(NOTES)));
        // With no window given, the first overflow teaches it.
        let lines = succeeds(&place, &server, &[api, TASK]);
        assert_eq!(joined(&lines, "notice", "text").matches("did not fit").count(), 1, "{api}");
        let (mut requests, mut last) = (server.requests().into_iter(), None);
        for record in place.journal() {
            if record["type"] == "compaction" {
                last = None;
            } else if record["type"] == "request" {
                let request = requests.next().unwrap();
                assert_eq!(record["sha256"], sha256(&request.body));
                if !is_summary(&request) {
                    assert!(last.is_none_or(|last| extends(&request, &last)), "{api}: {record}");
                    assert_eq!(request.users[0].matches(TASK).count(), 1);
                    last = Some(request);
                }
            }
        }
        let all = compactions(&place);
        let summaries = all.iter().filter(|it| it["summary"].is_string()).count();
        assert!(summaries >= 10 && all.len() <= rounds / 2, "{summaries} of {}", all.len());
    }
}
