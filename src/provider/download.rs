//! A small document from or to an address that the user gave. No provider's key is sent, and no
//! redirect followed.

use crate::base::cancel::Cancel;
use crate::config::Settings;
use crate::config::file::MAX_BYTES;
use crate::config::provider::{TlsFiles, checked_url};
use crate::net::client::{Net, Options, Request};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(60);

pub fn get(settings: &Settings, url: &str, cancel: &Cancel) -> Result<Vec<u8>, String> {
    exchange(settings, url, None, None, cancel)
}

/// Posts `json` if there is any. `key` is one that was given for this address.
pub fn exchange(
    settings: &Settings,
    url: &str,
    key: Option<&str>,
    json: Option<Vec<u8>>,
    cancel: &Cancel,
) -> Result<Vec<u8>, String> {
    let (url, limits, tls) = (checked_url(url.into())?, &settings.limits, &TlsFiles::default());
    let net = Net::new(&url, &Options { limits, tls, idle_timeout: PATIENCE, public_only: false })?;
    let bearer = key
        .filter(|key| !key.is_empty())
        .map(|key| ("authorization".into(), format!("Bearer {key}")));
    let (method, usual): (_, &[_]) = if json.is_some() {
        ("POST", &[("content-type", "application/json")])
    } else {
        ("GET", &[])
    };
    let (headers, body) = (bearer.as_slice(), json.map(Into::into));
    let request =
        Request { usual, headers, body, patience: Some(PATIENCE), ..Request::new(method, &url) };
    let (mut response, mut body) = (net.send(request, cancel)?, Vec::new());
    let status = response.status;
    match status {
        200..300 if response.read_into(&mut body, MAX_BYTES)? => Ok(body),
        200..300 => Err(format!("{url} is larger than the limit of 4 MiB")),
        300..400 => Err(format!("{url} has moved; give its new address")),
        _ => Err(format!("{url} answered {status}; check the address")),
    }
}
