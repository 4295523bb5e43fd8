//! The system policy holds limits that an operator sets and that no flag, variable, file or client
//! can loosen. A policy that cannot be read stops the start.

use super::keys::{fields, flag, names, text, texts};
use super::rule::{Rule, RuleKind, Target};
use super::{Mode, Sandbox, Settings, env, file};
use crate::base::json::Node;
use crate::base::text::same_name;
use crate::base::url::checked_host;
use std::path::Path;
use ureq::http::Uri;

const SYSTEM_FILE: &str = "/etc/treadle/policy.json";
/// This variable names a further policy, which adds to the system's and replaces nothing.
const FURTHER_FILE: &str = "TREADLE_POLICY";
const KEYS: [&str; 12] = [
    "$schema",
    "deny",
    "ask",
    "max_mode",
    "sandbox",
    "sandbox_network",
    "allow_net",
    "add_dirs",
    "require_journal",
    "keep_sessions",
    "allowed_hosts",
    "secret_env",
];

/// Holds one policy file's limits. Its rules and secret names join those of the settings.
#[derive(Clone, Default, PartialEq)]
pub struct SystemPolicy {
    pub file: String,
    pub max_mode: Option<Mode>,
    pub sandbox: Sandbox,
    sandbox_network: bool,
    allow_net: Vec<String>,
    add_dirs: bool,
    pub require_journal: bool,
    pub keep_sessions: bool,
    /// Each entry is `host` or `*.suffix`, with or without `:port`.
    pub allowed_hosts: Option<Vec<String>>,
}

impl SystemPolicy {
    fn lets_commands_reach(&self, entry: &str) -> bool {
        let (host, port) = split_port(entry);
        let port = port.and_then(|port| port.parse().ok()).unwrap_or(0);
        self.sandbox == Sandbox::Off
            || self.sandbox_network
            || lists_host(&self.allow_net, host, port)
    }

    /// Says whether `rule` exceeds `max_mode`: allowing every command or edit amounts to a higher mode.
    fn is_lifted_by(&self, rule: &Rule) -> bool {
        let amounts_to = match rule.target {
            _ if rule.kind != RuleKind::Allow || rule.pattern.is_some() => return false,
            Target::Every | Target::Shell => Mode::FullAccess,
            Target::Editing => Mode::AutoEdit,
            _ => return false,
        };
        self.max_mode.is_some_and(|max| amounts_to > max)
    }
}

impl Settings {
    /// Applies the policy files. Loading calls this last, so that they have the final word.
    pub(super) fn apply_system_policy(&mut self) -> Result<(), String> {
        // A link that leads nowhere is a policy that was meant to be there.
        self.apply_policy_file(SYSTEM_FILE, Path::new(SYSTEM_FILE).is_symlink())?;
        if let Some(path) = env(FURTHER_FILE) {
            self.apply_policy_file(&path, true)?;
        }
        if let Some(mode) = self.mode {
            self.permit_mode(mode)?;
        }
        let objector =
            |host: &String| self.policies.iter().find(|it| !it.lets_commands_reach(host));
        if let Some((host, policy)) = self.allow_net.iter().find_map(|it| Some((it, objector(it)?)))
        {
            let file = &policy.file;
            return Err(format!(
                "{file}: allow_net: this policy does not let commands reach {host}; drop it from --allow-net or the setting"
            ));
        }
        if self.allow_net.is_empty() && !self.sandbox_network {
            let listed = self.policies.iter().flat_map(|it| &it.allow_net);
            self.allow_net = listed.filter(|it| objector(it).is_none()).cloned().collect();
        }
        Ok(())
    }

    fn apply_policy_file(&mut self, path: &str, required: bool) -> Result<(), String> {
        let text = match file::read(Path::new(path))? {
            Some(text) => text,
            None if required => return Err(format!("the policy {path} does not exist")),
            None => return Ok(()),
        };
        let root = file::parse(Path::new(path), &text)?;
        self.source = path.into();
        self.apply_policy(&root).map_err(|cause| format!("{path}: {cause}"))
    }

    fn apply_policy(&mut self, root: &Node) -> Result<(), String> {
        let mut policy = SystemPolicy { file: self.source.clone(), ..SystemPolicy::default() };
        fields(root, &KEYS, &mut |key, value| match key {
            "deny" => self.add_rules(RuleKind::Deny, value),
            "ask" => self.add_rules(RuleKind::Ask, value),
            "secret_env" => names(value).map(|names| self.secret_env.extend(names)),
            "max_mode" => Mode::parse(&text(value)?).map(|mode| policy.max_mode = Some(mode)),
            "sandbox" => Sandbox::Off.with(value).map(|level| policy.sandbox = level),
            "sandbox_network" => flag(value).map(|on| policy.sandbox_network = on),
            "allow_net" => reachable_hosts(value).map(|hosts| policy.allow_net = hosts),
            "add_dirs" => flag(value).map(|on| policy.add_dirs = on),
            "require_journal" => flag(value).map(|on| policy.require_journal = on),
            "keep_sessions" => flag(value).map(|on| policy.keep_sessions = on),
            "allowed_hosts" => hosts(value).map(|hosts| policy.allowed_hosts = Some(hosts)),
            _ => Ok(()),
        })?;
        if root.entries().iter().any(|(key, value)| same_name(key, "allow_net") && !value.is_null())
        {
            policy.sandbox = policy.sandbox.and(Sandbox::WorkspaceWrite);
        }
        let confined = policy.sandbox != Sandbox::Off;
        if confined && self.sandbox == Some(Sandbox::Off) {
            return Err("sandbox: this policy requires the sandbox, so it cannot be turned off; drop --no-sandbox or the setting".into());
        } else if confined && self.sandbox_network && !policy.sandbox_network {
            return Err("sandbox_network: this policy gives the sandbox no network; drop --sandbox-network or the setting".into());
        } else if confined && !self.add_dirs.is_empty() && !policy.add_dirs {
            return Err("add_dirs: this policy keeps the sandbox to the project; drop --add-dir or the setting".into());
        } else if let Some(rule) = self.rules.iter().find(|rule| policy.is_lifted_by(rule)) {
            return Err(format!(
                "max_mode: the rule `{rule}` would lift this policy's highest mode; name the commands or paths to allow"
            ));
        } else if policy.require_journal && self.ephemeral {
            return Err(
                "require_journal: this policy requires a journal; drop --ephemeral or the setting"
                    .into(),
            );
        } else if policy.keep_sessions && self.max_state_size > 0 {
            return Err("keep_sessions: this policy lets no session be pruned by itself; drop --max-state-size or the setting".into());
        }
        if confined {
            self.sandbox = Some(self.sandbox().and(policy.sandbox));
        }
        self.policies.push(policy);
        Ok(())
    }

    pub(crate) fn permit_mode(&self, mode: Mode) -> Result<(), String> {
        for policy in &self.policies {
            if let Some(max) = policy.max_mode
                && mode > max
            {
                return Err(format!(
                    "{}: max_mode: this policy allows no mode above {}, so {} cannot be used",
                    policy.file,
                    max.name(),
                    mode.name()
                ));
            }
        }
        Ok(())
    }

    /// Returns the mode to start in. A protocol's `default` is lowered to what the policies allow.
    pub(crate) fn mode_or(&self, default: Mode) -> Mode {
        self.mode.unwrap_or_else(|| {
            self.policies.iter().filter_map(|policy| policy.max_mode).fold(default, Mode::min)
        })
    }

    /// Returns the file of the policy that requires the sandbox, if one does.
    pub(crate) fn sandbox_required_by(&self) -> Option<&str> {
        let policy = self.policies.iter().find(|policy| policy.sandbox != Sandbox::Off)?;
        Some(&policy.file)
    }
}

fn hosts(value: &Node) -> Result<Vec<String>, String> {
    let hosts = texts(value)?;
    for host in &hosts {
        if host.trim_start_matches("*.").contains(['/', '*', ' ', '@']) {
            return Err(format!(
                "`{host}` is not a host; write api.example.com, *.example.com or 10.0.0.5:8080"
            ));
        }
    }
    Ok(hosts.iter().map(|host| host.to_ascii_lowercase()).collect())
}

fn split_port(entry: &str) -> (&str, Option<&str>) {
    match entry.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port)),
        _ => (entry, None),
    }
}

/// Parses the entries of `allow_net` into their one spelling.
pub fn reachable_hosts(value: &Node) -> Result<Vec<String>, String> {
    let mut entries = Vec::new();
    for entry in names(value)? {
        let bad = || {
            format!(
                "`{entry}` is not a host; write example.com, *.example.com:443 or 127.0.0.1:5432"
            )
        };
        let (host, port) = split_port(&entry);
        let port = port.map(str::parse::<u16>).transpose().map_err(|_| bad())?;
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let (wildcard, host) = host.split_at(if host.starts_with("*.") { 2 } else { 0 });
        let host = checked_host(host).or(checked_host(&format!("[{host}]"))).ok_or_else(bad)?;
        if host == "localhost" {
            entries.extend([format!("127.0.0.1{port}"), format!("[::1]{port}")]);
        }
        entries.push(format!("{wildcard}{host}{port}"));
    }
    Ok(entries)
}

/// Says whether an entry covers a host, which is in lower case, and in brackets if it is IPv6.
pub fn lists_host(entries: &[String], host: &str, port: u16) -> bool {
    let names = [&format!("{host}:{port}"), host.trim_matches(['[', ']']), host];
    entries.iter().any(|entry| match entry.strip_prefix('*') {
        Some(suffix) => names.iter().any(|name| name.ends_with(suffix)),
        None => names.contains(&entry.as_str()),
    })
}

/// Refuses an address that a policy does not list. Every connection passes here, a proxy's too.
pub fn permit_host(policies: &[SystemPolicy], address: &Uri) -> Result<(), String> {
    let host = address.host().unwrap_or_default().to_ascii_lowercase();
    let port =
        address.port_u16().unwrap_or(if address.scheme_str() == Some("https") { 443 } else { 80 });
    for policy in policies {
        if policy.allowed_hosts.as_ref().is_some_and(|hosts| !lists_host(hosts, &host, port)) {
            return Err(format!(
                "{}: allowed_hosts: this policy does not let Treadle contact {host}:{port}; use a listed host",
                policy.file
            ));
        }
    }
    Ok(())
}
