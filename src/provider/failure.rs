//! Classifies a failed request: retry, compact, or stop and tell the user what to do. Providers'
//! own wording is matched here and nowhere else.

use crate::base::cancel::Cancelled;
use crate::base::json::Node;
use crate::base::text::one_line;
use crate::journal::views::payloads::DroppedContent;
use std::time::Duration;

#[derive(Debug)]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
    /// The provider asked for this wait before the next try.
    pub wait: Option<Duration>,
    /// The HTTP response had this status, if that was no success.
    pub status: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Cancelled,
    /// The connection failed, which may pass.
    Connection,
    /// The provider failed in a way that may pass.
    Passing,
    /// The model wrote something unusable, which a try or two more may mend.
    Fumbled,
    /// The request does not fit the model's window, whose size the provider may have named.
    /// It may be the room reserved for output that does not fit.
    Overflow {
        window: Option<u64>,
        blames_output: bool,
    },
    /// The provider will not take something in the history.
    Refused(DroppedContent),
    /// The provider will not take a tool's schema. It gave the tool's index, or else perhaps its
    /// name.
    ToolRefused(Option<usize>),
    EffortRefused,
    /// The provider will not take `cache_control` at the top of a request.
    CacheControlRefused,
    /// The provider will not take the key.
    Unauthorised,
    /// The reply is whole, and is neither an answer nor a call.
    Unanswered(Unanswered),
    Fatal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unanswered {
    Empty,
    /// The reply reached the output limit while the model was still thinking.
    OutputSpent,
    GarbledCall,
}

const NO_CREDIT: [&str; 4] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "_spend_limit_exceeded",
    "_spend_limit_reached",
];
const BLOCKED: [&str; 5] = [
    "policy_violation",
    "bio_policy",
    "data_residency_mismatch",
    "invalid_prompt",
    "content_filter",
];
const SCHEMA_SIGNS: [&str; 6] = [
    "invalid_function_parameters",
    "invalid schema for function",
    "input_schema",
    "function_declarations[",
    "json schema conversion failed",
    "].function.parameters",
];
/// A refusal of a schema names the tool's index after one of these phrases.
const BEFORE_TOOL: [&str; 3] = ["function_declarations[", "tools[", "tools."];
const EFFORT_SIGNS: [&str; 6] = [
    "reasoning_effort",
    "reasoning.effort",
    "output_config",
    "thinking level",
    "support thinking",
    "thinking.type",
];
const OVERFLOW: [&str; 23] = [
    "input is too long",
    "too many input tokens",
    "greater than the context length",
    "context length of only",
    "longer than the context length",
    "exceeds the context length",
    "maximum prompt length is",
    "longer than the model's context length",
    "max_new_tokens",
    "exceed context limit",
    "maximum allowed number of output",
    "max_tokens is too large",
    "' is too large",
    "context_length_exceeded",
    "exceed_context_size",
    "request_too_large",
    "prompt is too long",
    "prompt too long",
    "maximum context length",
    "exceeds the context window",
    "exceeds the maximum number of tokens",
    "reduce the length of the messages",
    "no user query found",
];
const OUTPUT_SIGNS: [&str; 4] =
    ["max_tokens", "max_completion_tokens", "output tokens", "in the completion"];
const REASONING_SIGNS: [&str; 5] =
    ["encrypted_content", "encrypted content", "'rs_", "signature", "thinking block"];
const MEDIA_SIGNS: [&str; 5] = ["image", "multimodal", "modal", "vision", "pdf"];
/// An overflow message names the window after one of these phrases.
const BEFORE_WINDOW: [&str; 7] = [
    "context length of only ",
    "maximum prompt length is ",
    "model's context length (",
    "maximum context length is ",
    "tokens > ",
    "maximum number of tokens allowed (",
    "for model with ",
];
/// This table gives a status to errors inside a 200, which have none of their own.
const STATUS_OF_TYPE: [(&str, u16); 7] = [
    ("rate_limit", 429),
    ("authentication", 401),
    ("invalid_api_key", 401),
    ("permission", 403),
    ("not_found", 404),
    ("billing", 402),
    ("invalid_", 400),
];

impl From<Cancelled> for Failure {
    fn from(_: Cancelled) -> Self {
        Self::new(Kind::Cancelled, String::new())
    }
}

/// Says whether a stream event reports an error.
pub fn is_error(event: &Node) -> bool {
    let error = &event["error"];
    !error.entries().is_empty()
        || !error.str().is_empty()
        || event["type"].or(&event["object"]).str() == "error"
}

impl Failure {
    pub fn new(kind: Kind, message: String) -> Self {
        Self { kind, message, wait: None, status: None }
    }

    pub fn fatal(message: String) -> Self {
        Self::new(Kind::Fatal, message)
    }

    pub fn passing(message: String) -> Self {
        Self::new(Kind::Passing, message)
    }

    pub fn connection(message: String) -> Self {
        Self::new(Kind::Connection, message)
    }

    pub fn in_stream(event: &Node) -> Self {
        Self::classify(None, event)
    }

    /// Classifies a response that is not a success. `header` looks up one of its headers.
    pub fn from_response(status: u16, body: &str, header: &dyn Fn(&str) -> Option<String>) -> Self {
        let body = Node::parse(body).unwrap_or(Node::Text(body.into()));
        let mut failure = Self::classify(Some(status), &body[0]);
        failure.wait = super::retry::asked_wait(header).or(failure.wait);
        failure.kind = match (failure.kind, header("x-should-retry").as_deref()) {
            (Kind::Passing, Some("false")) => Kind::Fatal,
            (Kind::Fatal, Some("true")) => Kind::Passing,
            // OpenRouter answers 402 with a wait while earlier requests still hold the credit.
            (Kind::Fatal, _) if status == 402 && failure.wait.is_some() => Kind::Passing,
            (kind, _) => kind,
        };
        failure
    }

    fn classify(http_status: Option<u16>, body: &Node) -> Self {
        let error = body["error"].or(body);
        let explanation =
            error["message"].or(&error["detail"]).or(&body["message"]).or(error).to_text();
        let codes =
            [&error["type"], &error["code"], &error["status"], &error["details"]["error_code"]];
        let codes = codes.map(Node::to_text).join(" ").to_ascii_lowercase();
        let everything = body.to_text().to_ascii_lowercase();
        let own_code = error["code"].count().or(error["status"].count());
        let own_status = own_code.filter(|code| (400..600).contains(code));
        let typed_status =
            STATUS_OF_TYPE.iter().find(|(name, _)| codes.contains(name)).map(|row| row.1);
        let status =
            http_status.or(own_status.map(|code| code as u16)).or(typed_status).unwrap_or(500);
        let rate_limited = status == 429 || codes.contains("rate_limit");
        let says = |signs: &[&str]| signs.iter().any(|sign| everything.contains(sign));
        // "vision" is also in "revision" and "provisioned".
        let mut words = everything.split(|c: char| !c.is_ascii_alphabetic());
        let about_media = words.any(|word| MEDIA_SIGNS.iter().any(|sign| word.starts_with(sign)));
        let details = error["details"].items();
        let mut violations = details.iter().flat_map(|detail| detail["violations"].items());

        let (kind, advice) = if NO_CREDIT.iter().any(|sign| codes.contains(sign)) || status == 402 {
            (Kind::Fatal, "Add credit or raise the spending limit with the provider.")
        } else if BLOCKED.iter().any(|sign| codes.contains(sign)) {
            (Kind::Fatal, "The provider's policy blocks this request; reword it in a new session.")
        } else if violations.any(|violation| violation["quotaId"].str().contains("PerDay")) {
            (Kind::Fatal, "The daily quota is used up; wait for tomorrow or choose another model.")
        } else if status == 413 || (!rate_limited && says(&OVERFLOW)) {
            // A 413 about rate limits exceeds a whole minute's budget, so waiting cannot help.
            let window =
                error["n_ctx"].count().or_else(|| number_after(&BEFORE_WINDOW, &everything));
            let advice = "Shorten the message, or use a model with a larger window.";
            (Kind::Overflow { window, blames_output: says(&OUTPUT_SIGNS) }, advice)
        } else if rate_limited {
            (Kind::Passing, "Wait, or raise the rate limit with the provider.")
        } else if matches!(status, 400 | 422 | 500) && says(&SCHEMA_SIGNS) {
            let index = number_after(&BEFORE_TOOL, &everything).map(|index| index as usize);
            (Kind::ToolRefused(index), "Mend the tool's schema, or leave it out with --deny.")
        } else if status == 400 && says(&["cache_control"]) {
            (Kind::CacheControlRefused, advice_for(status))
        } else if matches!(status, 400 | 422) && says(&EFFORT_SIGNS) {
            (Kind::EffortRefused, "Choose another --effort or --api-type.")
        } else if matches!(status, 400 | 404) && says(&REASONING_SIGNS) {
            let advice = "Start a new session, or choose another model.";
            (Kind::Refused(DroppedContent::Reasoning), advice)
        } else if (matches!(status, 400 | 422) && about_media) || says(&["image input"]) {
            let advice = "Choose a model that takes images, or leave them out.";
            (Kind::Refused(DroppedContent::Media), advice)
        } else if matches!(status, 408 | 409 | 500..) || codes.contains("tool_use_failed") {
            (Kind::Passing, "Try again later.")
        } else if matches!(status, 401 | 403) || says(&["api_key_invalid"]) {
            // Gemini answers a bad key with 400.
            (
                Kind::Unauthorised,
                "Check the API key (TREADLE_API_KEY, api_key_env or api_key_command) and what it may use.",
            )
        } else {
            (Kind::Fatal, advice_for(status))
        };
        let lead = http_status.map_or("the provider failed during its reply".into(), |code| {
            format!("the provider answered {code}")
        });
        let explanation = one_line(&explanation, 600);
        let colon = if explanation.is_empty() { "" } else { ": " };
        let message = format!("{lead}{colon}{}. {advice}", explanation.trim_end_matches('.'));
        let mut delays = details.iter().map(|detail| detail["retryDelay"].str());
        let delay = delays.find_map(|delay| delay.strip_suffix('s')?.parse().ok());
        let delay = delay.or_else(|| super::retry::wait_in_words(&everything));
        let wait = delay.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Self { kind, message, status: http_status, wait }
    }
}

fn advice_for(status: u16) -> &'static str {
    match status {
        300..=399 => {
            "Redirects are not followed, so that the key stays where it belongs; set the base URL \
             to the new address."
        }
        404 | 405 => "Check the model's name, the base URL and the API type.",
        407 => "Put the proxy's user and password in its URL.",
        _ => "Check that the model and the API type suit this server.",
    }
}

fn number_after(leads: &[&str], message: &str) -> Option<u64> {
    leads.iter().find_map(|lead| {
        let after = message.split_once(lead)?.1.chars().filter(|c| *c != ',');
        after.take_while(char::is_ascii_digit).collect::<String>().parse().ok()
    })
}
