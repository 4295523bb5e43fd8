//! `web_fetch` and `web_search`. They only GET, send no credential or cookie, and reach no address
//! that the policy has not judged.

mod charset;
pub mod html;
#[cfg(test)]
mod properties;

use crate::agent::extension::Extension;
use crate::agent::session::SessionHandle;
use crate::agent::toolset::{ToolGroup, Toolset};
use crate::base::json::Node;
use crate::base::text::{head, one_line, percent_encode, printable};
use crate::base::url::Url;
use crate::config::hooks::HookEvent;
use crate::gate::effect::network;
use crate::gate::{Denied, Effect, Origin, Permit};
use crate::message::Outcome;
use crate::net::client::Request;
use crate::tools::output::Log;
use crate::tools::{CallContext, Job, Tool, download, optional};
use std::time::Duration;

const MAX_BODY_BYTES: usize = 2 << 20;
const MAX_ERROR_BYTES: usize = 1000;
const MAX_REDIRECTS: usize = 10;
const TIMEOUT: Duration = Duration::from_secs(30);
const RESULTS: u64 = 8;

pub static FETCH: Tool = Tool {
    prepare: |args, _| {
        let url = Url::parse(&args.text("url"))?;
        Ok(Job::run(Effect::fetch(&url.to_string()), move |permit, context| {
            fetch(permit, url, context)
        }))
    },
    ..optional::WEB_FETCH
};

pub static SEARCH: Tool = Tool {
    prepare: |args, gate| {
        let query = args.filled("query")?;
        let limit = args.count("limit").unwrap_or(RESULTS);
        let url = search_url(gate.settings.web_search_url.as_deref().unwrap_or_default(), &query);
        let effect = Effect::Fetch { url: url.clone(), subject: query };
        Ok(Job::run(effect, move |permit, context| search(permit, &url, limit, context)))
    },
    ..optional::WEB_SEARCH
};

#[derive(Default)]
pub struct Web;

impl Extension for Web {
    fn tools(&self, _: &SessionHandle, toolset: &mut Toolset) {
        if toolset.settings.web {
            toolset.add(&FETCH, ToolGroup::Wanted);
            if toolset.settings.web_search_url.is_some() {
                toolset.add(&SEARCH, ToolGroup::Wanted);
            }
        }
    }
}

struct Answer {
    status: u16,
    /// A redirect leads to this URL.
    location: Option<String>,
    /// The content type is in lower case.
    content_type: String,
    body: Vec<u8>,
    is_whole: bool,
}

fn get(
    permit: Permit,
    url: &str,
    accept: &str,
    public_only: bool,
    context: &CallContext,
) -> Result<Answer, String> {
    let net = download::client(&context.settings, url, context.settings.idle_timeout, public_only)?;
    let usual = &[("accept", accept), ("accept-encoding", "identity")];
    let request = Request { usual, timeout: Some(TIMEOUT), ..Request::new("GET", url) };
    let mut response = network::send(&permit, &net, request, &context.cancel)?;
    let status = response.status;
    let mut body = Vec::new();
    let header = |name| response.header(name).unwrap_or_default().to_ascii_lowercase();
    let content_type = header("content-type");
    let encoding = header("content-encoding");
    let location =
        if status / 100 == 3 { response.header("location").map(String::from) } else { None };
    if location.is_none() && ["gzip", "br", "deflate", "zstd"].contains(&encoding.as_str()) {
        return Err(format!("The server sent {encoding}, though asked not to compress."));
    }
    let is_whole = location.is_some() || response.read_into(&mut body, MAX_BODY_BYTES)?;
    Ok(Answer { status, location, content_type, body, is_whole })
}

fn fetch(mut permit: Permit, mut url: Url, context: &CallContext) -> Result<Outcome, String> {
    let accept = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";
    for _ in 0..=MAX_REDIRECTS {
        let answer =
            get(permit, &url.to_string(), accept, !context.settings.web_allow_private, context)?;
        let Some(location) = &answer.location else { return page(&url, &answer, context) };
        let next = url.join(location).map_err(|cause| format!("{url} redirects, but {cause}"))?;
        let needs_approval = || {
            Outcome::text(format!(
                "{url} redirects to {next}, which needs its own approval. To go on, call \
                 web_fetch with that URL."
            ))
        };
        if is_guarded(context) {
            return Ok(needs_approval());
        }
        let effect = Effect::fetch(&next.to_string());
        permit = match context.authorize(Origin::Extension(FETCH.name), effect) {
            Ok(permit) => permit,
            Err(Denied::Refused(_)) => {
                return Err(format!("{url} redirects to {next}, which is denied."));
            }
            Err(Denied::Unrecorded(cause)) => return Err(cause),
            Err(_) => return Ok(needs_approval()),
        };
        url = next;
    }
    Err(format!("Gave up after {MAX_REDIRECTS} redirects, at {url}."))
}

/// Says whether a hook guards fetches. A hook sees only calls, so each address then needs one.
fn is_guarded(context: &CallContext) -> bool {
    let names: Vec<_> = FETCH.names().chain(["WebFetch"]).collect();
    let hooks = &context.settings.hooks;
    hooks.iter().any(|hook| hook.when == HookEvent::PreToolUse && hook.is_for(&names))
}

fn page(url: &Url, answer: &Answer, context: &CallContext) -> Result<Outcome, String> {
    let Answer { status, content_type, body, is_whole, .. } = answer;
    let kind = content_type.split(';').next().unwrap_or_default().trim();
    let is_html = kind.contains("html") || (kind.is_empty() && body.trim_ascii().starts_with(b"<"));
    let text =
        charset::decode(body, content_type, is_html || kind.contains("xml")).replace("\r\n", "\n");
    let media_kinds = ["image/", "audio/", "video/", "font/", "application/pdf"];
    let is_media = media_kinds.iter().any(|it| kind.starts_with(it));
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

/// Fits `text` to the output limit: keeps its start, and saves all of it for `read` and `grep`.
fn fitted(text: String, context: &CallContext) -> Outcome {
    if text.len() <= context.output_limit() {
        return Outcome::text(text);
    }
    let mut log = Log::new(context, 0);
    log.push(text.as_bytes());
    let whereabouts = log.whereabouts();
    let start = head(&text, context.output_limit().saturating_sub(whereabouts.len() + 64));
    let text = format!("{start}\n[Cut in line {}; {whereabouts}]", start.lines().count());
    Outcome { text, truncated: true, ..Outcome::default() }
}

fn search_url(endpoint: &str, query: &str) -> String {
    let (address, own) = endpoint.split_once('?').unwrap_or((endpoint, ""));
    let is_bare = address.trim_end_matches('/').matches('/').count() == 2;
    let address =
        if is_bare { format!("{}/search", address.trim_end_matches('/')) } else { address.into() };
    let is_replaced = |pair: &&str| matches!(pair.split('=').next(), Some("" | "q" | "format"));
    let own: String =
        own.split('&').filter(|pair| !is_replaced(pair)).flat_map(|pair| [pair, "&"]).collect();
    format!("{address}?{own}q={}&format=json", percent_encode(head(query.trim(), 2000)))
}

/// The endpoint is the user's own choice, so it may be private.
fn search(permit: Permit, url: &str, limit: u64, context: &CallContext) -> Result<Outcome, String> {
    let Answer { status, body, .. } = get(permit, url, "application/json", false, context)?;
    let body = String::from_utf8_lossy(&body);
    let found = Node::parse(&body).unwrap_or_default();
    let (Node::List(results), 200) = (&found["results"], status) else {
        return Err(format!(
            "The search endpoint gave no list of results (HTTP {status}). The user should check \
             web_search_url, and that the server allows format=json."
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
