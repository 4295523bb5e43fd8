//! Talks to models. Each API is a [`Dialect`]: two pure functions, from a conversation to a request
//! and from stream events to a [`ReplyBuilder`]. Only `http` touches a socket, and nothing here
//! writes the journal or runs a tool.

mod anthropic;
mod arguments;
mod chat;
mod codec;
pub mod decoding;
pub mod failure;
mod gemini;
mod http;
mod listing;
#[cfg(test)]
mod properties;
pub mod provenance;
pub mod reply_builder;
mod request;
mod responses;
pub mod retry;
mod script;
pub mod sse;

use crate::base::cancel::Cancel;
use crate::config::model::{Api, Endpoint, SCRIPT};
use crate::config::presets;
use crate::gate::{Effect, Permit};
use codec::Dialect;
use decoding::Decoding;
use failure::Failure;
use reply_builder::ReplyBuilder;
pub use request::{Request, output_limit};
use std::sync::Arc;
use std::time::Duration;

fn dialect(api: Api) -> &'static Dialect {
    match api {
        Api::Chat => &chat::DIALECT,
        Api::Responses => &responses::DIALECT,
        Api::Anthropic => &anthropic::DIALECT,
        Api::Gemini => &gemini::DIALECT,
    }
}

impl Request<'_> {
    pub fn body(&self) -> Vec<u8> {
        (dialect(self.model.api).body)(self)
    }
}

/// A link to a provider, which keeps one connection alive between requests.
pub struct Client {
    pub endpoint: Endpoint,
    transport: Transport,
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
        Ok(Self { endpoint, transport })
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
        let pairs: Vec<_> = own
            .filter(|pair| *pair != query)
            .chain([query])
            .filter(|pair| !pair.is_empty())
            .collect();
        format!(
            "{}{path}{}{}",
            self.endpoint.base_url,
            if pairs.is_empty() { "" } else { "?" },
            pairs.join("&")
        )
    }

    /// Returns a request's headers. The user's own replace those of the same name.
    fn headers(&self) -> Vec<(String, String)> {
        let Endpoint { provider, api, base_url, key, headers: own, .. } = &self.endpoint;
        let names = [dialect(*api).key_header, presets::habits(provider, base_url).key_header];
        let key = key.as_ref().map(|key| match names.into_iter().find(|name| !name.is_empty()) {
            Some(name) => (name.to_owned(), key.clone()),
            None => ("authorization".into(), format!("Bearer {key}")),
        });
        let usual = dialect(*api)
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .chain(key);
        usual
            .filter(|(name, _)| own.iter().all(|(replaced, _)| replaced != name))
            .chain(own.iter().cloned())
            .collect()
    }

    /// Sends `body` and streams the reply into `draft`. `position` counts the conversation's
    /// earlier requests, and is none for a request outside it.
    pub fn stream(
        &mut self,
        permit: Permit,
        model: &str,
        body: Arc<Vec<u8>>,
        position: Option<u64>,
        draft: &mut ReplyBuilder,
        cancel: &Cancel,
    ) -> Result<(), Failure> {
        let dialect = dialect(self.endpoint.api);
        let (path, query) = (dialect.path)(model);
        let url = self.url(&path, query);
        let headers = self.headers();
        let streamed = match &mut self.transport {
            Transport::Script(script) => script.play(position, draft, cancel),
            Transport::Http(http) => {
                let mut decoding = Decoding::new(self.endpoint.api);
                let streamed = http.post(&permit, &url, &headers, body, cancel, &mut |bytes| {
                    decoding.feed(bytes, draft)
                });
                decoding.finish(draft);
                streamed
            }
        };
        // A cancelled socket can read as a clean end.
        cancel.check()?;
        match streamed {
            // Only the usage can be missing once the stop reason is in.
            Err(failure) if failure.is_connection() && draft.is_complete() => Ok(()),
            Ok(()) if !draft.is_complete() => Err(Failure::cut_off()),
            other => other,
        }
    }
}
