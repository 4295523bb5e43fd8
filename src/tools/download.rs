//! Fetches or posts a small document at an address that the user gave. It sends no provider's key
//! and follows no redirect.

use crate::base::cancel::Cancel;
use crate::config::Settings;
use crate::config::file::MAX_BYTES;
use crate::config::provider::{TlsFiles, checked_url};
use crate::gate::effect::{Effect, network};
use crate::gate::{Gate, Origin};
use crate::net::client::{Net, Options, Request};
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Makes a client that obeys the host policy, and uses no provider's certificates.
pub fn client(
    settings: &Settings,
    url: &str,
    idle_timeout: Duration,
    public_only: bool,
) -> Result<Net, String> {
    let tls = &TlsFiles::default();
    let policies = &settings.policies;
    Net::new(url, &Options { policies, tls, idle_timeout, public_only, is_direct: false })
}

/// Posts `json` if there is any. `key` is one that was given for this address.
pub fn exchange(
    settings: &Settings,
    url: &str,
    key: Option<&str>,
    json: Option<Vec<u8>>,
    cancel: &Cancel,
) -> Result<Vec<u8>, String> {
    let url = checked_url(url.into())?;
    let net = client(settings, &url, TIMEOUT, false)?;
    let key = key.filter(|key| !key.is_empty());
    let bearer = key.map(|key| ("authorization".into(), format!("Bearer {key}")));
    let (method, usual): (_, &[_]) = if json.is_some() {
        ("POST", &[("content-type", "application/json")])
    } else {
        ("GET", &[])
    };
    let request = Request {
        usual,
        headers: bearer.as_slice(),
        body: json.map(Into::into),
        timeout: Some(TIMEOUT),
        ..Request::new(method, &url)
    };
    let gate = Gate::without_session(settings);
    let permit = gate.authorize(Origin::Operator("download"), Effect::fetch(&url))?;
    let mut response = network::send(&permit, &net, request, cancel)?;
    let mut body = Vec::new();
    let status = response.status;
    match status {
        200..300 if response.read_into(&mut body, MAX_BYTES)? => Ok(body),
        200..300 => Err(format!("{url} is larger than the limit of 4 MiB")),
        300..400 => Err(format!("{url} has moved; give its new address")),
        _ => Err(format!("{url} answered {status}; check the address")),
    }
}
