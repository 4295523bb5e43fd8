//! Sends a provider's requests over [`Net`], and words each failure as what to do next.

use super::failure::Failure;
use crate::base::cancel::{Cancel, Cancelled};
use crate::config::model::{Api, Endpoint};
use crate::config::presets;
use crate::gate::Permit;
use crate::gate::effect::network;
use crate::net::client::{Fault, Net, Options, Request};
use std::time::Duration;
use ureq::Error;

const MAX_ERROR_BYTES: usize = 64 << 10;

/// Takes a piece of a body, which is empty at the end, and says whether it wants more.
type Take<'a> = &'a mut dyn FnMut(&[u8]) -> Result<bool, Failure>;

pub struct Http {
    net: Net,
    idle_timeout: Duration,
}

impl Http {
    pub fn new(endpoint: &Endpoint, idle_timeout: Duration) -> Result<Self, String> {
        let Endpoint { base_url, policies, tls, .. } = endpoint;
        let net = Net::new(base_url, &Options { policies, tls, idle_timeout, public_only: false })?;
        Ok(Self { net, idle_timeout })
    }

    /// Sends `request` with the key and the API's headers. The user's own replace those of the
    /// same name.
    pub fn exchange(
        &self,
        permit: &Permit,
        endpoint: &Endpoint,
        request: Request,
        cancel: &Cancel,
        take: Take,
    ) -> Result<(), Failure> {
        let key = endpoint.key.as_ref().map(|key| key_header(endpoint, key));
        let mut usual = request.usual.to_vec();
        if endpoint.api == Api::Anthropic {
            usual.push(("anthropic-version", "2023-06-01"));
        }
        if let Some((name, value)) = &key {
            usual.push((name, value));
        }
        let request = Request { usual: &usual, headers: &endpoint.headers, ..request };
        let mut response = network::send(permit, &self.net, request, cancel)
            .map_err(|fault| self.explain(fault))?;
        if !response.is_success() {
            let mut body = Vec::new();
            let _ = response.read_into(&mut body, MAX_ERROR_BYTES);
            let header = |name: &str| response.header(name).map(Into::into);
            let body = String::from_utf8_lossy(&body);
            return Err(Failure::from_response(response.status, &body, &header));
        }
        loop {
            let piece = match response.piece() {
                Err(Fault::Cancelled) => return Err(Cancelled.into()),
                Err(fault) => return take(&[]).and(Err(self.explain(fault))),
                Ok(piece) => piece,
            };
            if !take(piece)? || piece.is_empty() {
                response.finish();
                return Ok(());
            }
        }
    }

    fn explain(&self, fault: Fault) -> Failure {
        let Fault::Failed { host, error } = fault else { return Cancelled.into() };
        let silence = self.idle_timeout.as_secs_f32();
        match error {
            Error::Timeout(ureq::Timeout::Connect | ureq::Timeout::Global) => Failure::connection(
                format!("reaching {host} timed out. Check the base URL and the network."),
            ),
            Error::Timeout(_) => Failure::connection(format!(
                "{host} was silent for {silence} s, the idle timeout. If the model is just \
                 slow, raise --idle-timeout."
            )),
            Error::Io(error) if crate::net::tls::is_about_a_certificate(&error) => {
                Failure::fatal(format!(
                    "TLS with {host} failed: {error}. Set SSL_CERT_FILE or ca_file for a private \
                     authority, and client_cert if the server wants one."
                ))
            }
            Error::Io(error) => Failure::connection(format!(
                "the connection to {host} failed: {error}. Check the base URL, and that the \
                 server is running."
            )),
            // ureq gives the proxy's status only inside this text.
            Error::ConnectProxyFailed(cause) if cause.contains("responded 4") => {
                Failure::fatal(format!(
                    "cannot reach {host}: {cause}. Check the proxy's user and password, or set \
                     NO_PROXY."
                ))
            }
            Error::Http(_) | Error::BadUri(_) => Failure::fatal(format!(
                "cannot make a request to {host}: {error}. Check the base URL and the model's \
                 name."
            )),
            other => Failure::connection(format!(
                "the request to {host} failed: {other}. Check the base URL and the network."
            )),
        }
    }
}

fn key_header(endpoint: &Endpoint, key: &str) -> (&'static str, String) {
    match (endpoint.api, presets::habits(&endpoint.provider, &endpoint.base_url).key_header) {
        (Api::Anthropic, _) => ("x-api-key", key.into()),
        (Api::Gemini, _) => ("x-goog-api-key", key.into()),
        (Api::Chat | Api::Responses, "") => ("authorization", format!("Bearer {key}")),
        (Api::Chat | Api::Responses, name) => (name, key.into()),
    }
}
