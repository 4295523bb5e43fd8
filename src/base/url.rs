//! Web addresses in one spelling, so that the host which is judged is the host which is reached.

use super::text::{clip, percent_encode};
use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

const MAX_BYTES: usize = 8 << 10;

#[derive(Clone, Debug)]
pub struct Url {
    scheme: &'static str,
    /// The host is in lower case, without a final dot. An IPv6 address has its brackets.
    pub host: String,
    port: Option<u16>,
    /// The path includes the query.
    path: String,
}

impl Url {
    /// Parses an HTTP or HTTPS URL. Text with no scheme is taken as HTTPS.
    pub fn parse(text: &str) -> Result<Self, String> {
        let bad = |cause: &str| format!("{:?} is not a usable URL: {cause}", clip(text, 200));
        let text = without_fragment(text);
        let (scheme, rest) = split_scheme(text).unwrap_or(("https", text));
        let scheme = ["http", "https"].into_iter().find(|known| known.eq_ignore_ascii_case(scheme));
        let scheme = scheme.ok_or_else(|| bad("it must start with http:// or https://"))?;
        let (authority, path) = split_authority(rest);
        if authority.contains('@') {
            return Err("a URL with a user or a password is not used; leave them out".into());
        } else if text.len() > MAX_BYTES {
            return Err(bad("it is longer than 8 KiB"));
        }
        let with_port = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
        let port = with_port.map(|(_, port)| port.parse()).transpose();
        let host = checked_host(with_port.map_or(authority, |(host, _)| host));
        Ok(Self {
            scheme,
            host: host
                .ok_or_else(|| bad("give its host in ASCII, as a name or a plain address"))?,
            port: port.map_err(|_| bad("its port is not a number"))?,
            path: tidy_path(path),
        })
    }

    /// Returns where a link or a redirect on this page leads.
    pub fn join(&self, link: &str) -> Result<Self, String> {
        Self::parse(&resolve(&self.to_string(), link))
    }
}

/// Makes a link that may be relative into a whole URL. It keeps the spelling of `base`, and checks
/// nothing.
pub fn resolve(base: &str, link: &str) -> String {
    let base = without_fragment(base);
    let link = without_fragment(link);
    let (scheme, rest) = split_scheme(base).unwrap_or(("https", base));
    let (authority, target) = split_authority(rest);
    let page = target.split('?').next().unwrap_or_default();
    let start = match link.as_bytes() {
        _ if split_scheme(link).is_some() => return link.into(),
        [b'/', b'/', ..] => return format!("{scheme}:{link}"),
        [b'/', ..] => "",
        [b'?', ..] => page,
        [] => target,
        _ if page.is_empty() => "/",
        _ => page.trim_end_matches(|c| c != '/'),
    };
    format!("{scheme}://{authority}{start}{link}")
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        write!(f, "{}://{}{port}{}", self.scheme, self.host, self.path)
    }
}

fn without_fragment(text: &str) -> &str {
    text.trim().split('#').next().unwrap_or_default()
}

/// Splits what follows the scheme into the authority, and the path with its query.
fn split_authority(rest: &str) -> (&str, &str) {
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()))
}

/// Splits off the scheme, if there is one. `host:8080` has none.
fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once(':').filter(|(scheme, rest)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
            && !rest.starts_with(|c: char| c.is_ascii_digit())
    })
}

/// Returns the host in its one spelling. It refuses `0x7f.1` and `2130706433`, which resolvers take
/// as addresses and no rule would recognise.
pub fn checked_host(host: &str) -> Option<String> {
    if let Some(address) = host.strip_prefix('[') {
        let address: Ipv6Addr = address.strip_suffix(']')?.parse().ok()?;
        return Some(address.to_ipv4_mapped().map_or(format!("[{address}]"), |v4| v4.to_string()));
    }
    let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
    let is_plain = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let last = host.rsplit('.').next()?;
    let is_numeric = last.starts_with("0x") || last.bytes().all(|byte| byte.is_ascii_digit());
    let fits =
        if is_numeric { host.parse::<Ipv4Addr>().is_ok() } else { host.split('.').all(is_plain) };
    fits.then_some(host)
}

/// Resolves `.` and `..`, and escapes what may not be in a request line.
fn tidy_path(written: &str) -> String {
    let (path, query) = written.split_at(written.find('?').unwrap_or(written.len()));
    let mut kept = Vec::new();
    for part in path.split('/').skip(1) {
        match part {
            "." => {}
            ".." => drop(kept.pop()),
            part => kept.push(part),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    let mut tidy = String::new();
    for c in format!("/{}{query}", kept.join("/")).chars() {
        if c.is_ascii_graphic() && !"\"<>\\^`{|}".contains(c) {
            tidy.push(c);
        } else {
            tidy += &percent_encode(c.encode_utf8(&mut [0; 4]));
        }
    }
    tidy
}
