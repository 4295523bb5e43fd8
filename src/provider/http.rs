//! Sends a provider's requests over [`Net`], and words each failure as what to do next.

use super::failure::{Failure, Kind};
use crate::base::cancel::{Cancel, Cancelled};
use crate::config::model::Endpoint;
use crate::gate::Permit;
use crate::gate::effect::network;
use crate::net::client::{Fault, Net, Options, Request};
use std::sync::Arc;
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

    pub fn post(
        &self,
        permit: &Permit,
        url: &str,
        headers: &[(String, String)],
        body: Arc<Vec<u8>>,
        cancel: &Cancel,
        take: Take,
    ) -> Result<(), Failure> {
        let usual = &[("content-type", "application/json"), ("accept", "text/event-stream")];
        let request = Request { usual, headers, body: Some(body), ..Request::new("POST", url) };
        self.exchange(permit, request, cancel, take)
    }

    /// Sends a GET request. `timeout` covers the whole exchange.
    pub fn get(
        &self,
        permit: &Permit,
        url: &str,
        headers: &[(String, String)],
        timeout: Duration,
        cancel: &Cancel,
        take: Take,
    ) -> Result<(), Failure> {
        let usual = &[("accept", "application/json")];
        let timeout = Some(timeout);
        self.exchange(
            permit,
            Request { usual, headers, timeout, ..Request::new("GET", url) },
            cancel,
            take,
        )
    }

    fn exchange(
        &self,
        permit: &Permit,
        request: Request,
        cancel: &Cancel,
        take: Take,
    ) -> Result<(), Failure> {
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
        let (kind, message) = match error {
            Error::Timeout(ureq::Timeout::Connect | ureq::Timeout::Global) => (
                Kind::Connection,
                format!("reaching {host} timed out. Check the base URL and the network."),
            ),
            Error::Timeout(_) => (
                Kind::Connection,
                format!(
                    "{host} was silent for {silence} s, the idle timeout. If the model is just \
                     slow, raise --idle-timeout."
                ),
            ),
            Error::Io(error) if crate::net::tls::is_about_a_certificate(&error) => (
                Kind::Fatal,
                format!(
                    "TLS with {host} failed: {error}. Set SSL_CERT_FILE or ca_file for a private \
                     authority, and client_cert if the server wants one."
                ),
            ),
            Error::Io(error) => (
                Kind::Connection,
                format!(
                    "the connection to {host} failed: {error}. Check the base URL, and that the \
                     server is running."
                ),
            ),
            // ureq gives the proxy's status only inside this text.
            Error::ConnectProxyFailed(cause) if cause.contains("responded 4") => (
                Kind::Fatal,
                format!(
                    "cannot reach {host}: {cause}. Check the proxy's user and password, or set \
                     NO_PROXY."
                ),
            ),
            Error::Http(_) | Error::BadUri(_) => (
                Kind::Fatal,
                format!(
                    "cannot make a request to {host}: {error}. Check the base URL and the model's \
                     name."
                ),
            ),
            other => (
                Kind::Connection,
                format!(
                    "the request to {host} failed: {other}. Check the base URL and the network."
                ),
            ),
        };
        Failure::new(kind, message)
    }
}
