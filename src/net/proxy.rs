//! Chooses the proxy for an address. ureq's own choice is not used: it lets `HTTP_PROXY` capture
//! HTTPS, ignores CIDR, and goes direct when it cannot use the proxy.

use crate::config::env;
use std::net::IpAddr;
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

/// Reads a variable in lower case and then in upper, as curl does. Returns its value and name.
fn either_case(name: &str) -> Option<(String, String)> {
    [name.to_ascii_lowercase(), name.to_ascii_uppercase()]
        .into_iter()
        .find_map(|name| Some((env(&name)?, name)))
}

pub fn choose(target: &Uri) -> Result<Option<Proxy>, String> {
    let scheme = target.scheme_str().unwrap_or("http");
    let Some((url, variable)) =
        either_case(&format!("{scheme}_proxy")).or_else(|| either_case("all_proxy"))
    else {
        return Ok(None);
    };
    let port = target.port_u16().unwrap_or(if scheme == "https" { 443 } else { 80 });
    let exceptions = either_case("no_proxy").unwrap_or_default().0.to_ascii_lowercase();
    let host = target.host().unwrap_or("").trim_matches(['[', ']', '.']).to_ascii_lowercase();
    if exceptions.split([',', ' ', ';']).any(|entry| is_excepted(entry.trim(), &host, port)) {
        return Ok(None);
    }
    // The URL may hold a password, so it is not shown.
    match Proxy::new(&url) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some(proxy))
        }
        _ => Err(format!(
            "{variable} is not a proxy that Treadle supports: give an http:// or https:// URL (SOCKS is unsupported), or put {host} in NO_PROXY"
        )),
    }
}

/// Says whether one entry of `NO_PROXY` covers a host.
fn is_excepted(entry: &str, host: &str, port: u16) -> bool {
    if let Some((network, bits)) = entry.split_once('/') {
        return in_network(host, network.trim_matches(['[', ']']), bits).unwrap_or(false);
    }
    let with_port =
        entry.rsplit_once(':').filter(|(name, _)| !name.contains(':') || name.ends_with(']'));
    if with_port.is_some_and(|(_, wanted)| wanted.parse() != Ok(port)) {
        return false;
    }
    let name = with_port.map_or(entry, |(name, _)| name);
    let suffix = name.trim_start_matches('*').trim_matches(['[', ']', '.']);
    match host.parse::<IpAddr>() {
        _ if name == "*" => true,
        Ok(address) => suffix.parse() == Ok(address),
        Err(_) => {
            !suffix.is_empty()
                && host
                    .strip_suffix(suffix)
                    .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
    }
}

fn in_network(host: &str, network: &str, bits: &str) -> Option<bool> {
    let (differing, width): (u128, u32) = match (host.parse().ok()?, network.parse().ok()?) {
        (IpAddr::V4(a), IpAddr::V4(b)) => ((a.to_bits() ^ b.to_bits()).into(), 32),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits(), 128),
        _ => return None,
    };
    Some(differing.checked_shr(width.checked_sub(bits.parse().ok()?)?).unwrap_or(0) == 0)
}
