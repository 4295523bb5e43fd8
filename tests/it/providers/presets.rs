//! Choosing a provider, and each one's habits. Every preset that is sent a task has the test
//! server as its base URL.

use super::*;

const KEY: &str = "sk-0123456789";

fn origin(server: &Server) -> String {
    format!("http://{}", server.address)
}

/// The request of a run that has only these flags, variables and config.
#[track_caller]
fn sent(place: &Place, server: &Server, flags: &[&str], variables: &[(&str, &str)]) -> Request {
    let mut command = place.treadle(&["run", "go"]);
    command.args(flags).envs(variables.iter().copied()).finish().exited(0);
    server.requests().pop().unwrap()
}

#[test]
fn each_preset_speaks_its_api_in_its_own_way() {
    let chat = "/v1/chat/completions";
    let usual = json!({"/max_tokens": 99, "/reasoning_effort": "low", "/stream_options/include_usage": true});
    let openai = json!({"/max_completion_tokens": 99, "/max_tokens": null});
    for (name, path, header, wanted) in [
        ("openai", chat, "authorization", openai),
        ("azure", "/openai/v1/responses", "api-key", json!({"/max_output_tokens": 99})),
        ("anthropic", "/v1/messages", "x-api-key", json!({"/max_tokens": 99})),
        (
            "gemini",
            "/v1beta/models/a%2Fb:streamGenerateContent?alt=sse",
            "x-goog-api-key",
            json!({}),
        ),
        (
            "openrouter",
            chat,
            "authorization",
            json!({"/reasoning/effort": "low", "/reasoning_effort": null}),
        ),
        (
            "deepseek",
            chat,
            "authorization",
            json!({"/thinking/type": "enabled", "/max_tokens": 99}),
        ),
        ("mistral", chat, "authorization", json!({"/stream_options": null, "/max_tokens": 99})),
        ("groq", chat, "authorization", usual.clone()),
        ("tokamak", chat, "authorization", usual.clone()),
        ("ollama", chat, "authorization", usual.clone()),
        ("llamacpp", chat, "authorization", usual.clone()),
        ("vllm", chat, "authorization", usual),
    ] {
        let server = Server::play([text("ok")]);
        let (model, key) = (format!("--model={name}/a/b"), name.to_uppercase() + "_API_KEY");
        let flags =
            [&model, "--base-url", &origin(&server), "--effort=low", "--max-output-tokens=99"];
        let request =
            sent(&Place::new(), &server, &flags, &[(&key, KEY), ("XAI_API_KEY", "other")]);
        assert_eq!(request.path, path);
        assert!(request.headers[header].ends_with(KEY), "{name}");
        assert!(name == "gemini" || request.json["model"] == "a/b", "{name}");
        assert_sent(&request, &wanted);
    }
}

#[test]
fn deepseek_is_told_when_not_to_think() {
    let request = first_request(&["--provider=deepseek", "--effort=none"]);
    assert_sent(&request, &json!({"/thinking/type": "disabled", "/reasoning_effort": null}));
}

#[test]
fn mistral_gets_ids_of_nine_and_no_user_message_right_after_a_result() {
    let (place, server) = (Place::new(), Server::play([call("ls", json!({})), text("ok")]));
    run(&place, &server, &["--max-turns=1", "go"]).exited(53);
    succeeds(&place, &server, &["--provider=mistral", "-c", "more"]);
    let messages = &server.request(1).json["messages"];
    let roles = ["system", "user", "assistant", "tool", "assistant", "user"];
    assert_fits(messages, roles.iter().map(|role| json!({"role": role})).collect());
    let id = string(&messages[3]["tool_call_id"]);
    assert!(id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()), "{id}");
}

#[test]
fn a_base_url_may_be_written_as_people_write_it() {
    let gemini = "/v1beta/models/m:streamGenerateContent?alt=sse";
    let deployment = "/openai/deployments/d/chat/completions?api-version=1";
    for (provider, written, path) in [
        ("own", "", "/v1/chat/completions"),
        ("own", "/", "/v1/chat/completions"),
        ("own", "/v1//\n", "/v1/chat/completions"),
        ("own", "/api/v4", "/api/v4/chat/completions"),
        ("own", "/v1/chat/completions/", "/v1/chat/completions"),
        ("own", "/chat/completions", "/chat/completions"),
        ("own", "/v1/responses", "/v1/responses"),
        ("own", "/v1/messages", "/v1/messages"),
        ("own", "/v1/models", "/v1/chat/completions"),
        ("own", gemini, gemini),
        ("anthropic", "/v1/", "/v1/messages"),
        ("anthropic", "/gateway", "/gateway/v1/messages"),
        ("gemini", "/v1beta/", gemini),
        ("gemini", "/v1beta/models", gemini),
        ("gemini", "/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("azure", "/openai/v1/", "/openai/v1/responses"),
        ("azure", "/openai", "/openai/v1/responses"),
        ("azure", "/openai/deployments/d", "/openai/deployments/d/chat/completions"),
        ("azure", deployment, deployment),
    ] {
        let server = Server::play([text("ok")]);
        let flags =
            ["--provider", provider, "--model=m", "--base-url", &(origin(&server) + written)];
        assert_eq!(sent(&Place::new(), &server, &flags, &[]).path, path);
    }
}

/// `serve` says which model it has before it opens any connection, and is sent no task.
fn chosen(variables: &[(&str, &str)]) -> Vec<Value> {
    Place::new().treadle(&["serve"]).envs(variables.iter().copied()).finish().lines()
}

#[test]
fn a_lone_key_selects_its_provider() {
    for name in ["openai", "anthropic", "gemini", "openrouter", "deepseek", "groq", "mistral"] {
        let lines = chosen(&[(&(name.to_uppercase() + "_API_KEY"), KEY), ("VLLM_API_KEY", "")]);
        assert_fits(of_type(&lines, "model_status")[0], json!({"provider": name}));
    }
    for (key, url, header) in [
        ("TOKAMAK_API_KEY", "TOKAMAK_BASE_URL", "authorization"),
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "api-key"),
    ] {
        let server = Server::play([text("ok")]);
        let variables = [(key, KEY), (url, &origin(&server))];
        assert_has(&sent(&Place::new(), &server, &["--model=m"], &variables).headers[header], KEY);
    }
}

#[test]
fn two_keys_or_a_missing_one_are_a_question_not_a_guess() {
    let lines = chosen(&[("OPENAI_API_KEY", KEY), ("GROQ_API_KEY", KEY)]);
    assert_in_order(&joined(&lines, "info", "message"), &["openai", "groq", "--provider"]);
    let lines = chosen(&[("OPENAI_API_KEY", KEY), ("TREADLE_MODEL", "anthropic/claude")]);
    assert_has(&joined(&lines, "info", "message"), "ANTHROPIC_API_KEY");
}

#[test]
fn a_providers_key_does_not_go_to_a_base_url_that_names_no_provider() {
    let server = Server::play([text("ok")]);
    let flags = ["--model=Qwen/Qwen3", "--base-url", &server.url()];
    let request = sent(&Place::new(), &server, &flags, &[("OPENAI_API_KEY", KEY)]);
    assert_eq!(request.json["model"], "Qwen/Qwen3");
    assert_eq!(request.headers.get("authorization"), None);
}

#[test]
fn a_models_prefix_changes_provider_and_takes_no_key_along() {
    let (place, [router, direct]) = (Place::new(), [(); 2].map(|()| Server::with(|_| text("ok"))));
    let providers =
        json!({"openrouter": {"base_url": router.url()}, "anthropic": {"base_url": direct.url()}});
    place.configure(json!({"provider": "openrouter", "api_key": KEY, "providers": providers}));
    let model = "--model=anthropic/claude";
    let request = sent(&place, &direct, &[model], &[]);
    assert_eq!(
        (&request.json["model"], request.headers.get("x-api-key")),
        (&json!("claude"), None)
    );
    // With the router named beside it, or its key in force, the id is one of the router's own.
    sent(&place, &router, &[model, "--provider=openrouter"], &[]);
    sent(
        &place,
        &router,
        &[model],
        &[("TREADLE_PROVIDER", "openrouter"), ("TREADLE_API_KEY", KEY)],
    );
    assert_eq!((direct.requests().len(), router.requests().len()), (1, 2));
    assert!(router.requests().iter().all(|request| request.json["model"] == "anthropic/claude"));
}
