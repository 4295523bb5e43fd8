//! Talks to models. Each API is two pure functions: from a conversation to a request, and from
//! stream events to a [`ReplyBuilder`]. Only `http` touches a socket, and nothing here writes the
//! journal or runs a tool.

mod anthropic;
mod arguments;
mod chat;
mod codec;
pub mod decoding;
pub mod failure;
mod gemini;
mod http;
mod key;
mod listing;
#[cfg(test)]
mod properties;
pub mod provenance;
pub mod reply_builder;
mod request;
mod responses;
pub mod retry;
pub mod schemas;
pub mod script;
pub mod sse;
pub mod stops;
pub mod text_calls;

use crate::base::cancel::Cancel;
use crate::base::text::percent_encode;
use crate::config::endpoint::is_claude_on_vertex;
use crate::config::model::{Api, Endpoint, SCRIPT};
use crate::gate::{Effect, Permit};
use crate::net::client;
use decoding::Decoding;
use failure::{Failure, Kind};
use http::Fed;
use reply_builder::ReplyBuilder;
pub use request::{Request, output_limit};
use std::sync::Arc;
use std::time::Duration;

impl Request<'_> {
    pub fn body(&self) -> Vec<u8> {
        match self.model.api {
            Api::Chat => chat::encode::body(self),
            Api::Responses => responses::encode::body(self),
            Api::Anthropic => anthropic::encode::body(self),
            Api::Gemini => gemini::encode::body(self),
        }
    }
}

/// A link to a provider, which keeps one connection alive between requests.
pub struct Client {
    pub endpoint: Endpoint,
    transport: Transport,
    issued: Option<key::IssuedKey>,
}

enum Transport {
    Http(Box<http::Http>),
    Script(script::Script),
}

impl Client {
    /// Makes a client, which reads the files it needs and opens no connection yet. A script's
    /// `model` is its file.
    pub fn new(endpoint: Endpoint, model: &str, idle_timeout: Duration) -> Result<Self, String> {
        let transport = match endpoint.provider.as_str() {
            SCRIPT => Transport::Script(script::Script::load(model)?),
            _ => Transport::Http(http::Http::new(&endpoint, idle_timeout)?.into()),
        };
        Ok(Self { endpoint, transport, issued: None })
    }

    /// Says whether this client can serve `model` at `endpoint`. A script serves only itself.
    pub fn leads_to(&self, endpoint: &Endpoint, model: &str) -> bool {
        self.endpoint == *endpoint
            && !matches!(&self.transport, Transport::Script(script) if script.path != model)
    }

    /// From now on a script plays the replies that it has for this subagent.
    pub fn speak_for(&mut self, agent: &str) {
        if let Transport::Script(script) = &mut self.transport {
            script.speak_for(agent);
        }
    }

    /// Returns the effect that a request to this provider is.
    pub fn effect(&self) -> Effect {
        Effect::fetch(&self.endpoint.base_url)
    }

    fn url(&self, path: &str, query: &str) -> String {
        let own = self.endpoint.query.trim_start_matches('?').split('&');
        let mut pairs: Vec<_> = own.filter(|pair| *pair != query).chain([query]).collect();
        pairs.retain(|pair| !pair.is_empty());
        let mark = if pairs.is_empty() { "" } else { "?" };
        format!("{}{path}{mark}{}", self.endpoint.base_url, pairs.join("&"))
    }

    /// Sends `body` and streams the reply into `draft`. `position` counts the conversation's
    /// earlier requests, and is none for a request outside it.
    pub fn stream(
        &self,
        permit: Permit,
        model: &str,
        body: Arc<Vec<u8>>,
        position: Option<u64>,
        draft: &mut ReplyBuilder,
        cancel: &Cancel,
    ) -> Result<(), Failure> {
        let id = percent_encode(model.trim_start_matches("models/"));
        let url = match self.endpoint.api {
            Api::Chat => self.url("/chat/completions", ""),
            Api::Responses => self.url("/responses", ""),
            Api::Anthropic if is_claude_on_vertex(&self.endpoint.base_url) => {
                self.url(&format!("/models/{}:streamRawPredict", id.replace("%40", "@")), "")
            }
            Api::Anthropic => self.url("/messages", ""),
            Api::Gemini => self.url(&format!("/models/{id}:streamGenerateContent"), "alt=sse"),
        };
        let streamed = match &self.transport {
            Transport::Script(script) => script.play(position, draft, cancel),
            Transport::Http(http) => {
                if self.endpoint.api == Api::Chat {
                    draft.expect_marks();
                }
                let mut decoding = Decoding::new(self.endpoint.api);
                let request = client::Request {
                    usual: &[("content-type", "application/json"), ("accept", "text/event-stream")],
                    body: Some(body),
                    ..client::Request::new("POST", &url)
                };
                let mut feed = |bytes: &[u8]| {
                    let before = draft.size();
                    Ok(match decoding.feed(bytes, draft)? {
                        false => Fed::Enough,
                        true if draft.size() == before => Fed::KeepAlive,
                        true => Fed::Progress,
                    })
                };
                let mut id = String::new();
                let streamed = http.exchange(&permit, self, request, cancel, &mut id, &mut feed);
                decoding.finish(draft);
                draft.identify(id);
                streamed
            }
        };
        // A cancelled socket can read as a clean end.
        cancel.check()?;
        match streamed {
            // Only the usage can be missing once the stop reason is in.
            Err(failure) if failure.kind == Kind::Connection && draft.is_complete() => Ok(()),
            Ok(()) if !draft.is_complete() => {
                Err(Failure::connection("the stream ended before the reply was complete".into()))
            }
            other => other,
        }
    }
}
