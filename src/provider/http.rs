//! Sends a provider's requests over [`Net`], and words each failure as what to do next.

use super::Client;
use super::failure::Failure;
use crate::base::cancel::{Cancel, Cancelled};
use crate::base::text::one_line;
use crate::config::endpoint::is_claude_on_vertex;
use crate::config::model::{Api, Endpoint};
use crate::config::presets::BEARER;
use crate::gate::Permit;
use crate::gate::effect::network;
use crate::net::client::{Fault, Net, Options, Request};
use crate::net::tls::certificate_advice;
use std::time::Duration;
use ureq::Error;

const MAX_ERROR_BYTES: usize = 64 << 10;
/// Keep-alives alone stretch the idle timeout this many times.
const PATIENCE: u32 = 3;
const REQUEST_ID_HEADERS: [&str; 4] =
    ["request-id", "x-request-id", "x-amzn-requestid", "apim-request-id"];

/// Takes a piece of a body, which is empty at the end.
type Take<'a> = &'a mut dyn FnMut(&[u8]) -> Result<Fed, Failure>;

/// Says what a piece of a body was.
#[derive(PartialEq)]
pub enum Fed {
    Progress,
    KeepAlive,
    Enough,
}

pub struct Http {
    net: Net,
    idle_timeout: Duration,
}

impl Http {
    pub fn new(endpoint: &Endpoint, idle_timeout: Duration) -> Result<Self, String> {
        let &Endpoint { ref policies, ref tls, is_direct, .. } = endpoint;
        let options = Options { policies, tls, idle_timeout, public_only: false, is_direct };
        Ok(Self { net: Net::new(&endpoint.base_url, &options)?, idle_timeout })
    }

    /// Sends `request` with the key and the API's headers. The user's own replace those of the
    /// same name. `request_id` receives the id that the provider gives the request.
    pub fn exchange(
        &self,
        permit: &Permit,
        client: &Client,
        request: Request,
        cancel: &Cancel,
        request_id: &mut String,
        take: Take,
    ) -> Result<(), Failure> {
        let endpoint = &client.endpoint;
        let scheme = if endpoint.key_header == BEARER { "Bearer " } else { "" };
        let key = client.key().map(|key| format!("{scheme}{key}"));
        let mut usual = request.usual.to_vec();
        if endpoint.api == Api::Anthropic && !is_claude_on_vertex(&endpoint.base_url) {
            usual.push(("anthropic-version", "2023-06-01"));
        }
        if let Some(key) = &key {
            usual.push((&endpoint.key_header, key));
        }
        let patience = Some(self.idle_timeout.saturating_mul(PATIENCE));
        let request = Request { usual: &usual, headers: &endpoint.headers, patience, ..request };
        let mut response = network::send(permit, &self.net, request, cancel)
            .map_err(|fault| self.explain(fault))?;
        let id = REQUEST_ID_HEADERS.iter().find_map(|name| response.header(name));
        *request_id = one_line(id.unwrap_or_default(), 128);
        if !response.is_success() {
            let mut body = Vec::new();
            let _ = response.read_into(&mut body, MAX_ERROR_BYTES);
            let header = |name: &str| response.header(name).map(Into::into);
            let body = String::from_utf8_lossy(&body);
            let mut failure = Failure::from_response(response.status, &body, &header);
            if let Some(proxy) = self.net.relay() {
                let host = proxy.host();
                failure.message +=
                    &format!(" This came by way of the proxy {host}; NO_PROXY avoids it.");
            }
            return Err(failure);
        }
        loop {
            let piece = match response.piece() {
                Err(Fault::Cancelled) => return Err(Cancelled.into()),
                Err(fault) => return take(&[]).and(Err(self.explain(fault))),
                Ok(piece) => piece,
            };
            let fed = take(piece)?;
            if fed == Fed::Enough || piece.is_empty() {
                response.finish();
                return Ok(());
            } else if fed == Fed::Progress {
                response.note_progress();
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
            Error::Timeout(ureq::Timeout::RecvBody) => Failure::connection(format!(
                "{host} sent only keep-alives for {PATIENCE} times the idle timeout of {silence} \
                 s. If the model is just slow, raise --idle-timeout."
            )),
            Error::Timeout(_) => Failure::connection(format!(
                "{host} was silent for {silence} s, the idle timeout. If the model is just \
                 slow, raise --idle-timeout."
            )),
            Error::Io(error) => match certificate_advice(&error) {
                Some(advice) => {
                    Failure::fatal(format!("TLS with {host} failed: {error}. {advice}"))
                }
                None => Failure::connection(format!(
                    "the connection to {host} failed: {error}. Check the base URL, and that the \
                     server is running."
                )),
            },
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
