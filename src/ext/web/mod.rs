//! `web_fetch` and `web_search`. They only GET, send no credential or cookie, and reach no address
//! that the policy has not judged.

mod charset;
pub mod html;
#[cfg(test)]
mod properties;

use crate::base::json::Node;
use crate::base::lock;
use crate::base::text::{head, one_line, percent_encode, printable};
use crate::base::url::Url;
use crate::config::hooks::HookEvent;
use crate::message::Outcome;
use crate::net::client::{Net, Options, Request};
use crate::policy::{Action, EffectClass, Verdict};
use crate::tools::args::{Kind, optional, required};
use crate::tools::output::Log;
use crate::tools::{CallContext, Job, Tool};
use std::time::Duration;

const MAX_BODY_BYTES: usize = 2 << 20;
const MAX_ERROR_BYTES: usize = 1000;
const MAX_REDIRECTS: usize = 10;
const PATIENCE: Duration = Duration::from_secs(30);
const RESULTS: u64 = 8;

pub static FETCH: Tool = Tool {
    name: "web_fetch",
    aliases: &["fetch", "fetch_url"],
    description: "Get a web page as text.",
    params: &[required("url", Kind::Text)],
    looks_only: true,
    prepare: |args, _| {
        let url = Url::parse(&args.text("url"))?;
        Ok(Job::run(action(&FETCH, url.to_string()), move |context| fetch(url, context)))
    },
};

pub static SEARCH: Tool = Tool {
    name: "web_search",
    aliases: &["search_web"],
    description: "Search the web.",
    params: &[
        required("query", Kind::Text).or(&["q"]),
        optional("limit", Kind::Count).or(&["count", "max_results", "num_results"]),
    ],
    looks_only: true,
    prepare: |args, _| {
        let (query, limit) = (args.filled("query")?, args.count("limit").unwrap_or(RESULTS));
        Ok(Job::run(action(&SEARCH, query.clone()), move |context| search(&query, limit, context)))
    },
};

fn action(tool: &Tool, subject: String) -> Action {
    Action::Other { tool: tool.name.into(), subject, nature: EffectClass::Reads }
}

struct Answer {
    status: u16,
    /// Of a redirect.
    location: Option<String>,
    /// In lower case.
    content_type: String,
    body: Vec<u8>,
    is_whole: bool,
}

fn get(
    url: &str,
    accept: &str,
    public_only: bool,
    context: &CallContext,
) -> Result<Answer, String> {
    let (limits, idle_timeout) = (&context.settings.limits, context.settings.idle_timeout);
    let net =
        Net::new(url, &Options { limits, tls: &Default::default(), idle_timeout, public_only })?;
    let usual = &[("accept", accept), ("accept-encoding", "identity")];
    let request = Request { usual, patience: Some(PATIENCE), ..Request::new("GET", url) };
    let mut response = net.send(request, &context.cancel)?;
    let (status, mut body) = (response.status, Vec::new());
    let header = |name| response.header(name).unwrap_or_default().to_ascii_lowercase();
    let (content_type, encoding) = (header("content-type"), header("content-encoding"));
    let location = response.header("location").filter(|_| status / 100 == 3).map(String::from);
    if location.is_none() && ["gzip", "br", "deflate", "zstd"].contains(&encoding.as_str()) {
        return Err(format!("The server sent {encoding}, though asked not to compress."));
    }
    let is_whole = location.is_some() || response.read_into(&mut body, MAX_BODY_BYTES)?;
    Ok(Answer { status, location, content_type, body, is_whole })
}

fn fetch(mut url: Url, context: &CallContext) -> Result<Outcome, String> {
    let accept = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";
    for _ in 0..=MAX_REDIRECTS {
        let answer = get(&url.to_string(), accept, !context.settings.web_allow_private, context)?;
        let Some(location) = &answer.location else { return page(&url, &answer, context) };
        let next = url.join(location).map_err(|cause| format!("{url} redirects, but {cause}"))?;
        let call = context.assessor().assess(FETCH.name, action(&FETCH, next.to_string()), "");
        let verdict = lock(&context.policy).judge(&call);
        match verdict {
            Verdict::Allow(_) if !is_guarded(context) => url = next,
            Verdict::Deny(_) => return Err(format!("{url} redirects to {next}, which is denied.")),
            _ => {
                return Ok(Outcome::text(format!(
                    "{url} redirects to {next}, which needs its own approval. To go on, call web_fetch with that URL."
                )));
            }
        }
    }
    Err(format!("Gave up after {MAX_REDIRECTS} redirects, at {url}."))
}

/// A hook sees only calls, so each address must be one.
fn is_guarded(context: &CallContext) -> bool {
    let names: Vec<_> = FETCH.names().chain(["WebFetch"]).collect();
    context
        .settings
        .hooks
        .iter()
        .any(|hook| hook.when == HookEvent::PreToolUse && hook.is_for(&names))
}

fn page(url: &Url, answer: &Answer, context: &CallContext) -> Result<Outcome, String> {
    let Answer { status, content_type, body, is_whole, .. } = answer;
    let kind = content_type.split(';').next().unwrap_or_default().trim();
    let is_html = kind.contains("html") || (kind.is_empty() && body.trim_ascii().starts_with(b"<"));
    let text =
        charset::decode(body, content_type, is_html || kind.contains("xml")).replace("\r\n", "\n");
    let is_media = ["image/", "audio/", "video/", "font/", "application/pdf"]
        .iter()
        .any(|it| kind.starts_with(it));
    if (is_media && !kind.contains("xml")) || (!is_html && head(&text, 8192).contains('\0')) {
        return Err(format!("{url} is not text (HTTP {status}, {}).", one_line(kind, 80)));
    }
    let mut text = if is_html { html::to_text(&text, url) } else { text };
    context.secrets.mask(&mut text);
    let text = printable(text.trim_end());
    if status / 100 != 2 {
        return Err(format!("{url} answered HTTP {status}.\n{}", head(&text, MAX_ERROR_BYTES)));
    }
    let cut = if *is_whole { "" } else { " (only its first 2 MiB)" };
    let text =
        if text.is_empty() { "[The page has no text. It may need JavaScript.]" } else { &text };
    Ok(fitted(format!("{url}{cut}\n\n{text}"), context))
}

/// Keeps the start, and puts the whole where `read` and `grep` can open it.
fn fitted(text: String, context: &CallContext) -> Outcome {
    if text.len() <= context.output_limit() {
        return Outcome::text(text);
    }
    let mut log = Log::new(context);
    log.push(text.as_bytes());
    let whereabouts = log.whereabouts();
    let start = head(&text, context.output_limit().saturating_sub(whereabouts.len() + 64));
    let text = format!("{start}\n[Cut in line {}; {whereabouts}]", start.lines().count());
    Outcome { text, truncated: true, ..Outcome::default() }
}

/// The endpoint is the user's own choice, so it may be private.
fn search(query: &str, limit: u64, context: &CallContext) -> Result<Outcome, String> {
    let endpoint = context.settings.web_search_url.as_deref().unwrap_or_default();
    let (address, own) = endpoint.split_once('?').unwrap_or((endpoint, ""));
    let is_bare = address.trim_end_matches('/').matches('/').count() == 2;
    let address =
        if is_bare { format!("{}/search", address.trim_end_matches('/')) } else { address.into() };
    let is_replaced = |pair: &&str| matches!(pair.split('=').next(), Some("" | "q" | "format"));
    let own: String =
        own.split('&').filter(|pair| !is_replaced(pair)).flat_map(|pair| [pair, "&"]).collect();
    let url = format!("{address}?{own}q={}&format=json", percent_encode(head(query.trim(), 2000)));
    let Answer { status, body, .. } = get(&url, "application/json", false, context)?;
    let body = String::from_utf8_lossy(&body);
    let found = Node::parse(&body).unwrap_or_default();
    let (Node::List(results), 200) = (&found["results"], status) else {
        return Err(format!(
            "The search endpoint gave no list of results (HTTP {status}). The user should check web_search_url, and that the server allows format=json."
        ));
    };
    let entry = |(result, number): (&Node, u64)| {
        let [title, url, content] =
            ["title", "url", "content"].map(|key| one_line(result[key].str(), 500));
        format!("{number}. {title}\n{url}\n{content}").trim_end().to_owned()
    };
    let usable = results.iter().filter(|result| !result["url"].str().is_empty());
    let mut text = usable.zip(1..=limit).map(entry).collect::<Vec<_>>().join("\n\n");
    context.secrets.mask(&mut text);
    Ok(fitted(if text.is_empty() { "No results. Try other words.".into() } else { text }, context))
}
