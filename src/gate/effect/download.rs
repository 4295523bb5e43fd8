//! A small document from or to an address that the user gave. No provider's key is sent, and no
//! redirect followed.

use super::{Effect, network};
use crate::base::cancel::Cancel;
use crate::config::Settings;
use crate::config::file::MAX_BYTES;
use crate::config::provider::{TlsFiles, checked_url};
use crate::gate::authorize::{Gate, Origin};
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
    let url = checked_url(url.into())?;
    let net = Net::new(
        &url,
        &Options {
            limits: &settings.limits,
            tls: &TlsFiles::default(),
            idle_timeout: PATIENCE,
            public_only: false,
        },
    )?;
    let bearer = key
        .filter(|key| !key.is_empty())
        .map(|key| ("authorization".into(), format!("Bearer {key}")));
    let (method, usual): (_, &[_]) = if json.is_some() {
        ("POST", &[("content-type", "application/json")])
    } else {
        ("GET", &[])
    };
    let request = Request {
        usual,
        headers: bearer.as_slice(),
        body: json.map(Into::into),
        patience: Some(PATIENCE),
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
