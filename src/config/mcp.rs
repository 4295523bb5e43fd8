//! Parses an MCP server's entry as users write it. Nothing here starts or contacts a server.

use super::keys::{check_names, field, flag, map, name_of, one_of, seconds, text};
use super::provider::{add_headers, checked_url};
use super::{env, paths};
use crate::base::json::{Node, Raw};
use crate::base::sha256;
use crate::base::text::{clip, head};
use std::path::PathBuf;
use std::time::Duration;

/// Keys are read in this order. The switches come first, so that they hold for a faulty entry.
const KEYS: [&str; 16] = [
    "enabled",
    "active",
    "disabled",
    "name",
    "oauth",
    "type",
    "transport",
    "command",
    "args",
    "env",
    "cwd",
    "server_url",
    "url",
    "headers",
    "bearer_token",
    "timeout_seconds",
];
pub(super) const INCOMPLETE: &str = "an MCP server needs a command or a url";
const MAX_LABEL_BYTES: usize = 32;
pub const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Transport {
    #[default]
    Stdio,
    Http,
    Sse,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Author {
    /// The entry is in Treadle's own config, where a mistake stops the start.
    #[default]
    User,
    /// Other agents read the file too. Their keys are skipped, and a mistake fails one server.
    Shared,
    /// A protocol's client gave the entry, and its values are taken as they are.
    Client,
}

#[derive(Clone, Default, PartialEq)]
pub struct Server {
    pub name: String,
    pub transport: Transport,
    /// The target is the command or the URL. Variables are expanded here and in the fields below.
    pub target: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
    pub headers: Vec<(String, String)>,
    /// The timeout applies to connecting, and to a call that shows no progress.
    pub timeout: Duration,
    /// Users are shown the command and its arguments, or the URL without its query, unexpanded.
    pub shown: Vec<String>,
    /// The fault says why the server cannot be started.
    pub fault: Option<String>,
    pub source: String,
    pub(super) enabled: Option<bool>,
    pub(super) author: Author,
}

/// Describes a change to a server in the user's own config.
pub enum Edit {
    /// Saves the entry. If it does not say whether it is enabled, an existing server stays as it
    /// was, and a new one gets the given state.
    Set(Raw, bool),
    Remove,
    Enable(bool),
}

impl Transport {
    pub const NAMES: [(&str, Self); 5] = [
        ("stdio", Self::Stdio),
        ("http", Self::Http),
        ("sse", Self::Sse),
        ("streamable-http", Self::Http),
        ("local", Self::Stdio),
    ];

    pub fn name(self) -> &'static str {
        name_of(self, &Self::NAMES)
    }
}

impl Server {
    /// Parses an entry that has its `name` in it, as ACP's clients send them.
    #[cfg(feature = "acp")]
    pub fn of_client(entry: &Node) -> Result<Self, String> {
        let name = text(&entry["name"]).map_err(|cause| format!("name: {cause}"))?;
        Self::parse(&name, entry, Author::Client, "the client")
    }

    pub(super) fn parse(
        name: &str,
        entry: &Node,
        author: Author,
        source: &str,
    ) -> Result<Self, String> {
        let mut server = Self {
            name: name.into(),
            source: source.into(),
            author,
            timeout: Duration::from_secs(60),
            ..Self::default()
        };
        match server.read(entry) {
            Err(cause) if author == Author::Shared => {
                server.fault = Some(format!("{}: {cause}", server.source))
            }
            read => read.map_err(|cause| format!("{}: {cause}", clip(&server.name, 80)))?,
        }
        Ok(server)
    }

    fn read(&mut self, entry: &Node) -> Result<(), String> {
        if self.author == Author::User {
            check_names(entry, &KEYS)?;
        } else {
            map(entry)?;
        }
        let mut declared = None;
        let mut is_remote = false;
        for key in KEYS {
            field(entry, key, &mut |value| {
                match key {
                    "type" | "transport" => {
                        declared = Some(one_of(&text(value)?, &Transport::NAMES)?)
                    }
                    "command" | "url" | "server_url" if value == &Node::Text("".into()) => {}
                    "url" | "server_url" if declared == Some(Transport::Stdio) => {}
                    "url" | "server_url" => {
                        let url = text(value)?;
                        self.target = self.expand(&url);
                        is_remote = true;
                        self.shown = vec![url.split('?').next().unwrap_or_default().into()];
                    }
                    other => self.set(other, value)?,
                }
                Ok(())
            })?;
        }
        self.transport =
            declared.unwrap_or(if is_remote { Transport::Http } else { Transport::Stdio });
        let is_switch = entry.entries().len() == 1 && self.enabled.is_some();
        if is_remote && self.fault.is_none() {
            self.target = checked_url(std::mem::take(&mut self.target))?;
        } else if !is_remote && self.transport != Transport::Stdio {
            return Err("url is missing".into());
        } else if self.shown.is_empty() && !is_switch {
            self.fault = Some(format!("{}: {INCOMPLETE}", self.source));
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: &Node) -> Result<(), String> {
        match key {
            "command" => {
                let command = text(value)?;
                self.target = paths::expand(&self.expand(&command)).to_string_lossy().into();
                self.shown = vec![command];
            }
            "args" => {
                for arg in value.items().iter().map(Node::to_text) {
                    let expanded = self.expand(&arg);
                    self.args.push(expanded);
                    if !self.shown.is_empty() {
                        self.shown.push(arg.into());
                    }
                }
            }
            "env" => self.env = self.pairs(value)?,
            "cwd" => self.cwd = paths::expand(&self.expand(&text(value)?)),
            "headers" => {
                let pairs = self.pairs(value)?.into_iter();
                let pairs = pairs.map(|(name, value)| (name.into(), Node::Text(value.into())));
                add_headers(&mut self.headers, &Node::Map(pairs.collect()))?;
            }
            "bearer_token" => {
                let bearer = Node::Text(self.expand(&format!("Bearer {}", text(value)?)).into());
                add_headers(&mut self.headers, &Node::Map(vec![("authorization".into(), bearer)]))?;
            }
            "timeout_seconds" => {
                let least = Duration::from_secs(1);
                let is_too_low = value.number().is_some_and(|given| given <= 0.0);
                let given = if is_too_low { least } else { seconds(value)? };
                self.timeout = given.clamp(least, MAX_TIMEOUT);
            }
            "enabled" | "active" => self.enabled = Some(flag(value)?),
            "disabled" => self.enabled = Some(!flag(value)?),
            _ => {}
        }
        Ok(())
    }

    /// Reads pairs from an object, or from a list of objects with a `name` and a `value`.
    fn pairs(&mut self, given: &Node) -> Result<Vec<(String, String)>, String> {
        let pairs: Vec<_> = match given {
            Node::List(items) => {
                items.iter().map(|item| (item["name"].str(), &item["value"])).collect()
            }
            object => map(object)?.iter().map(|(name, value)| (&**name, value)).collect(),
        };
        let mut expanded = Vec::new();
        for (name, value) in pairs {
            if name.is_empty() || name.contains('=') {
                return Err("a name must not be empty or have `=` in it".into());
            }
            expanded.push((name.into(), self.expand(&value.to_text())));
        }
        Ok(expanded)
    }

    /// Expands each `${NAME}` and `${NAME:-default}`. An unset variable fails this server alone.
    fn expand(&mut self, mut rest: &str) -> String {
        let mut done = String::new();
        while self.author != Author::Client
            && let Some((before, after)) = rest.split_once("${")
            && let Some((inner, after)) = after.split_once('}')
        {
            let with_default = inner.split_once(":-");
            let name = with_default.map_or(inner, |(name, _)| name);
            let name = name.strip_prefix("env:").unwrap_or(name);
            let value = env(name).or(with_default.map(|(_, default)| default.into()));
            if value.is_none() {
                let name = clip(name, 80);
                let source = &self.source;
                self.fault = Some(format!("{source} needs the variable {name}, which is not set"));
            }
            done = done + before + &value.unwrap_or_default();
            rest = after;
        }
        done + rest
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    /// Says whether the entry only turns on or off a server that a project or a plugin defines.
    pub(super) fn is_switch(&self) -> bool {
        self.shown.is_empty() && self.fault.is_none()
    }

    /// Returns the server's name as it stands in its tools' names. A label never has `__` in it, so
    /// that a rule for one server cannot cover another.
    pub fn label(&self) -> String {
        label_of(&self.name)
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.label().eq_ignore_ascii_case(&label_of(name))
    }
}

fn label_of(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let label = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if name.is_ascii() && (1..=MAX_LABEL_BYTES).contains(&label.len()) {
        return label;
    }
    format!("{}{}", head(&label, MAX_LABEL_BYTES - 6), &sha256(name.as_bytes())[..6])
}
