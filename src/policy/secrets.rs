//! Keeps keys out of child processes' environments and out of the conversation.

use crate::base::{json, lock};
use crate::config::model::key_variable;
use crate::config::presets::PRESETS;
use crate::config::{Settings, env};
use crate::workspace::glob::name_matches;
use memchr::memmem;
use std::cmp::Reverse;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

/// Shorter values are placeholders such as `none`, and masking them would garble ordinary text.
const MIN_LENGTH: usize = 8;

/// A header or query parameter with one of these in its name holds a secret.
const CREDENTIAL_WORDS: [&str; 6] = ["auth", "key", "token", "secret", "cookie", "password"];

/// These are the latest keys from key commands. Every session masks them, whichever one asked.
static ISSUED: Mutex<Vec<String>> = Mutex::new(Vec::new());
const MAX_ISSUED: usize = 256;
const ISSUED_MARKER: &str = "[secret:api_key_command]";

pub fn add_issued(key: &str) {
    let mut issued = lock(&ISSUED);
    if key.len() >= MIN_LENGTH {
        issued.retain(|known| known != key);
        issued.truncate(MAX_ISSUED - 1);
        issued.insert(0, key.into());
    }
}

#[derive(Default)]
pub struct Secrets {
    variables: Vec<String>,
    /// Each value is paired with the marker that replaces it.
    values: Vec<(String, String)>,
}

/// Names the environment variables that hold a key, or that the user has declared secret.
fn secret_variables(settings: &Settings) -> Vec<String> {
    let mut names: Vec<_> = PRESETS.iter().map(|preset| key_variable(preset.name)).collect();
    names.extend(settings.providers.iter().map(|(name, _)| key_variable(name)));
    names.extend(settings.choice.provider.as_deref().map(key_variable));
    names.extend(["treadle", "jan", "custom"].map(key_variable));
    names.extend(PRESETS.iter().map(|preset| preset.key_variable.into()));
    names.extend(PRESETS.iter().map(|preset| preset.token_variable.into()));
    names.extend(settings.providers.iter().filter_map(|(_, entry)| entry.api_key_env.clone()));
    let upper = |text: &str| text.to_ascii_uppercase().into_bytes();
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if settings.secret_env.iter().any(|pattern| name_matches(&upper(pattern), &upper(&name))) {
            names.push(name);
        }
    }
    names
}

impl Secrets {
    pub fn of(settings: &Settings) -> Self {
        let mut secrets = Self { variables: secret_variables(settings), values: Vec::new() };
        for name in secrets.variables.clone() {
            secrets.add(&name, env(&name).as_deref());
        }
        secrets.add("api_key", settings.choice.given.api_key.as_deref());
        for (name, provider) in settings.providers.iter() {
            secrets.add(format!("{name} api_key").trim(), provider.api_key.as_deref());
        }
        for name in settings.known_providers() {
            if let Ok(endpoint) = settings.endpoint(&name) {
                secrets.add_credentials(&endpoint.headers, &endpoint.query);
            }
        }
        for server in settings.mcp_servers() {
            let query = server.target.split_once('?').map_or("", |(_, query)| query);
            secrets.add_credentials(&server.headers, query);
            // `KEY_FILE` and its like only say where a secret is.
            let values = server.env.iter().filter(|(_, value)| !value.starts_with('/'));
            secrets.add_credentials(&values.cloned().collect::<Vec<_>>(), "");
        }
        secrets
    }

    fn add_credentials(&mut self, named: &[(String, String)], query: &str) {
        let query = query.split(['?', '&']).filter_map(|pair| pair.split_once('='));
        for (name, value) in named.iter().map(|(name, value)| (&**name, &**value)).chain(query) {
            if CREDENTIAL_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word)) {
                self.add(name, value.rsplit(' ').next());
            }
        }
    }

    fn add(&mut self, name: &str, value: Option<&str>) {
        let Some(value) = value.filter(|value| value.len() >= MIN_LENGTH) else { return };
        // A secret may also appear inside a JSON string or, if it is a PEM key, a line at a time.
        let quoted = json::to_string(value);
        let lines =
            value.lines().filter(|line| line.len() >= 2 * MIN_LENGTH && !line.starts_with("-----"));
        for form in [value, &quoted[1..quoted.len() - 1]].into_iter().chain(lines) {
            if self.values.iter().all(|(known, _)| known != form) {
                self.values.push((form.into(), format!("[secret:{name}]")));
            }
        }
    }

    /// Returns Treadle's environment without the variables that are named as secrets or hold one.
    pub fn child_environment(&self) -> Vec<(OsString, OsString)> {
        let harmless = |(name, value): &(OsString, OsString)| {
            !self.variables.iter().any(|secret| name == secret.as_str())
                && self.first_in(value.as_bytes()).is_none()
        };
        std::env::vars_os().filter(harmless).collect()
    }

    pub fn mask(&self, text: &mut String) {
        if self.first_in(text.as_bytes()).is_some() {
            let mut masked = Vec::new();
            self.replace(text.as_bytes(), text.len(), &mut masked);
            *text = String::from_utf8_lossy(&masked).into();
        }
    }

    /// Finds a marker that `new` has more of than `old`. Writing it would destroy the real value.
    pub fn marker_added<'a>(&'a self, old: &str, new: &str) -> Option<&'a str> {
        let mut markers =
            self.values.iter().map(|(_, marker)| marker.as_str()).chain([ISSUED_MARKER]);
        markers.find(|marker| new.matches(marker).count() > old.matches(marker).count())
    }

    /// Returns the start, the length and the marker of the first secret.
    fn first_in(&self, bytes: &[u8]) -> Option<(usize, usize, &str)> {
        if bytes.len() < MIN_LENGTH {
            return None;
        }
        let issued = lock(&ISSUED);
        let own = self.values.iter().map(|(value, marker)| (value, marker.as_str()));
        let all = own.chain(issued.iter().map(|key| (key, ISSUED_MARKER)));
        let found =
            all.filter(|(value, _)| value.len() <= bytes.len()).filter_map(|(value, marker)| {
                Some((memmem::find(bytes, value.as_bytes())?, value.len(), marker))
            });
        found.min_by_key(|(at, length, _)| (*at, Reverse(*length)))
    }

    /// Copies `bytes` up to `end`, masked. Returns how far it got, since a secret may pass `end`.
    pub fn replace(&self, bytes: &[u8], end: usize, out: &mut Vec<u8>) -> usize {
        let mut done = 0;
        while let Some((at, length, marker)) =
            self.first_in(&bytes[done..]).filter(|(at, ..)| done + at < end)
        {
            out.extend_from_slice(&bytes[done..done + at]);
            out.extend_from_slice(marker.as_bytes());
            done += at + length;
        }
        out.extend_from_slice(&bytes[done..end.max(done)]);
        end.max(done)
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && lock(&ISSUED).is_empty()
    }

    /// Returns where the tail of `bytes` starts that more input could turn into a secret.
    pub fn undecided_from(&self, bytes: &[u8]) -> usize {
        let mut from = bytes.len();
        for (value, _) in &self.values {
            from = from.min(start_of_prefix(bytes, value.as_bytes()));
        }
        for key in lock(&ISSUED).iter() {
            from = from.min(start_of_prefix(bytes, key.as_bytes()));
        }
        from
    }
}

/// Returns where the longest tail of `bytes` starts that is a part of `value` from its start.
fn start_of_prefix(bytes: &[u8], value: &[u8]) -> usize {
    let mut at = bytes.len().saturating_sub(value.len() - 1);
    while at < bytes.len() && (bytes[at] != value[0] || !value.starts_with(&bytes[at..])) {
        at += 1;
    }
    at
}
