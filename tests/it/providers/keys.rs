//! The addresses and keys that people already have, key commands, and the clouds.

use super::*;

const COUNTING: &str = "--api-key-command=echo x >> runs; echo token-$(wc -l < runs)-0123456789";

fn with_variables(place: &Place, flags: &[&str], variables: &[(&str, &str)]) -> Finished {
    place.treadle(&["run", "go"]).args(flags).envs(variables.iter().copied()).finish()
}

#[test]
fn the_makers_variables_give_the_address_and_a_bearer_token() {
    for (flags, address, secret, path, header) in [
        (&[][..], "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "/v1/messages", "authorization"),
        (&[], "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/v1/messages", "x-api-key"),
        (&[], "OPENAI_BASE_URL", "OPENAI_API_KEY", "/v1/chat/completions", "authorization"),
        (
            &["--model=gpt-6-astra"],
            "OPENAI_BASE_URL",
            "OPENAI_API_KEY",
            "/v1/responses",
            "authorization",
        ),
        (
            &[],
            "GOOGLE_GEMINI_BASE_URL",
            "GEMINI_API_KEY",
            "/v1beta/models/gemini",
            "x-goog-api-key",
        ),
        (
            &["--model=d"],
            "AZURE_OPENAI_ENDPOINT",
            "AZURE_OPENAI_AD_TOKEN",
            "/openai/v1/responses",
            "authorization",
        ),
        (
            &[],
            "ANTHROPIC_BEDROCK_BASE_URL",
            "AWS_BEARER_TOKEN_BEDROCK",
            "/anthropic/v1/messages",
            "authorization",
        ),
        (
            &["--model=openai.gpt-5.5"],
            "ANTHROPIC_BEDROCK_BASE_URL",
            "AWS_BEARER_TOKEN_BEDROCK",
            "/openai/v1/responses",
            "authorization",
        ),
        (
            &["--model=d"],
            "ANTHROPIC_FOUNDRY_BASE_URL",
            "ANTHROPIC_FOUNDRY_API_KEY",
            "/anthropic/v1/messages",
            "x-api-key",
        ),
        (
            &[],
            "GOOGLE_VERTEX_BASE_URL",
            "VERTEX_API_KEY",
            "/v1beta1/projects/p/locations/global/publishers/google/models/gemini",
            "authorization",
        ),
    ] {
        let (place, server) = (Place::new(), Server::play([shell("env"), text("ok")]));
        // Were the variable ignored, the request would go to this server, and to no real one.
        let elsewhere = Server::play([]);
        let names = ["anthropic", "openai", "gemini", "azure", "bedrock", "foundry", "vertex"];
        let name = names.iter().rfind(|name| address.contains(&name.to_uppercase())).unwrap();
        place.configure(json!({"providers": {*name: {"base_url": elsewhere.url()}}}));
        let url = format!("http://{}", server.address);
        let variables =
            [(address, &*url), (secret, "made-up-0123456789"), ("GOOGLE_CLOUD_PROJECT", "p")];
        with_variables(&place, flags, &variables).exited(0);
        let request = server.request(1);
        assert!(request.path.starts_with(path), "{address}: {}", request.path);
        assert_has(&request.headers[header], "made-up");
        assert_lacks(body(&request), "made-up");
    }
}

#[test]
fn a_clouds_address_is_made_of_its_variables() {
    let project = ("GOOGLE_CLOUD_PROJECT", "p");
    for (model, variables, wanted) in [
        (
            "bedrock/m",
            &[("AWS_REGION", "eu-west-1")][..],
            "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1",
        ),
        ("bedrock/m", &[], "needs AWS_REGION or AWS_DEFAULT_REGION"),
        ("bedrock/m", &[("AWS_REGION", "a.example/")], "one plain word"),
        (
            "vertex/claude-x",
            &[project],
            "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/anthropic",
        ),
        (
            "vertex/gemini-x",
            &[project, ("CLOUD_ML_REGION", "eu")],
            "https://aiplatform.eu.rep.googleapis.com/v1beta1/",
        ),
        (
            "vertex/gemini-x",
            &[project, ("GOOGLE_CLOUD_LOCATION", "us-east5")],
            "https://us-east5-aiplatform.googleapis.com/",
        ),
        (
            "foundry/d",
            &[("ANTHROPIC_FOUNDRY_RESOURCE", "r")],
            "https://r.services.ai.azure.com/anthropic/v1",
        ),
        ("ollama/m", &[("OLLAMA_HOST", "0.0.0.0")], "http://0.0.0.0:11434/v1"),
        ("ollama/m", &[("OLLAMA_HOST", "box:1")], "http://box:1/v1"),
        ("lmstudio/m", &[], "http://127.0.0.1:1234/v1"),
    ] {
        let place = Place::new();
        let shown = place
            .treadle(&["status", "--api-key=k", "--model", model])
            .envs(variables.iter().copied())
            .finish();
        assert_has(&(shown.stdout + &shown.stderr), wanted);
    }
}

#[test]
fn a_provider_of_the_users_own_keeps_its_api_though_a_cloud_now_has_its_name() {
    assert_eq!(first_request(&["--provider=bedrock"]).path, "/v1/chat/completions");
}

#[test]
fn a_key_command_runs_once_and_again_on_age_or_once_on_a_401_and_each_key_is_masked() {
    let leak = shell("echo token-1-0123456789 token-2-0123456789 | sed s/x/x/");
    let (place, server) =
        (Place::new(), Server::play([call("ls", json!({})), error(401, "old"), leak, text("ok")]));
    let lines = succeeds(&place, &server, &[COUNTING, "--retries=0", "go"]);
    let keys = Vec::from_iter(
        server.requests().iter().map(|it| it.headers["authorization"][7..14].to_owned()),
    );
    assert_eq!(keys, ["token-1", "token-1", "token-2", "token-2"]);
    assert_lacks(&json!([lines, place.journal()]).to_string(), "token-1-0");
    assert_lacks(body(&server.request(3)), "token-2-0");
    assert_eq!(of_type(&place.journal(), "settings").len(), 1);

    let (place, server) = (Place::new(), Server::play([call("ls", json!({})), text("ok")]));
    succeeds(
        &place,
        &server,
        &[COUNTING, "--api-key-max-age=0.000001", "--api-key-header=X-Key", "go"],
    );
    assert_ne!(server.request(0).headers["x-key"], server.request(1).headers["x-key"]);

    let server = Server::with(|_| error(401, "no"));
    failure(run(&Place::new(), &server, &[COUNTING, "go"]), "upstream_error");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_key_command_that_fails_says_why_and_nothing_is_sent() {
    for (line, words) in [
        ("echo log in >&2; exit 3", "3 log in"),
        ("true", "one word"),
        ("tail -f /dev/null", "api_key_command"),
    ] {
        let server = Server::play([]);
        let flags = ["--api-key-command", line, "--idle-timeout=1", "--context-window=99999", "go"];
        assert_has(&failure(run(&Place::new(), &server, &flags), "upstream_error"), words);
    }
}

#[test]
fn an_untrusted_projects_key_command_does_not_run() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    place.write(".treadle/config.json", r#"{"api_key_command": "touch ran; echo k"}"#);
    succeeds(&place, &server, &["go"]);
    assert!(!place.has("ran"));
    succeeds(&place, &server, &["--trust", "go"]);
    assert!(place.has("ran"));
}
