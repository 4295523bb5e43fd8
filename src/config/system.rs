//! The system-wide policy: limits that an operator sets and that no flag, variable, file or
//! client can loosen. A policy that cannot be read stops the start.

use super::keys::{fields, flag, names, text, texts};
use super::rule::{Rule, RuleKind, Target};
use super::{Mode, Sandbox, Settings, env, file};
use crate::base::json::Node;
use std::path::Path;
use ureq::http::Uri;

const SYSTEM_FILE: &str = "/etc/treadle/policy.json";
/// Names a further policy, for one job or container. It adds to the system's and replaces nothing.
const FURTHER_FILE: &str = "TREADLE_POLICY";
const KEYS: [&str; 10] = [
    "$schema",
    "deny",
    "ask",
    "max_mode",
    "sandbox",
    "sandbox_network",
    "add_dirs",
    "require_journal",
    "allowed_hosts",
    "secret_env",
];

/// One policy file. Its rules and secret names join those of the settings.
#[derive(Clone, Default, PartialEq)]
pub struct SystemPolicy {
    pub file: String,
    pub max_mode: Option<Mode>,
    pub sandbox: Sandbox,
    sandbox_network: bool,
    add_dirs: bool,
    pub require_journal: bool,
    /// `host`, `*.suffix`, either with `:port`.
    pub allowed_hosts: Option<Vec<String>>,
}

impl SystemPolicy {
    /// Allowing every command or every change is a higher mode by another name.
    fn is_lifted_by(&self, rule: &Rule) -> bool {
        let amounts_to = match rule.target {
            _ if rule.effect != RuleKind::Allow || rule.pattern.is_some() => return false,
            Target::Every | Target::Shell => Mode::FullAccess,
            Target::Editing => Mode::AutoEdit,
            _ => return false,
        };
        self.max_mode.is_some_and(|max| amounts_to > max)
    }
}

impl Settings {
    /// Called last, so that it has the final word.
    pub(super) fn apply_system_policy(&mut self) -> Result<(), String> {
        for (path, optional) in [(Some(SYSTEM_FILE.into()), true), (env(FURTHER_FILE), false)] {
            let Some(path) = path else { continue };
            match file::read(Path::new(&path))? {
                Some(source) => {
                    let root = file::parse(Path::new(&path), &source)?;
                    self.source = path.clone();
                    self.apply_limits(&root).map_err(|cause| format!("{path}: {cause}"))?;
                }
                // A link that leads nowhere is a policy that was meant to be there.
                None if optional && !Path::new(&path).is_symlink() => {}
                None => return Err(format!("the policy {path} does not exist")),
            }
        }
        self.mode.map_or(Ok(()), |mode| self.permit_mode(mode))
    }

    fn apply_limits(&mut self, root: &Node) -> Result<(), String> {
        let mut limits = SystemPolicy { file: self.source.clone(), ..SystemPolicy::default() };
        fields(root, &KEYS, &mut |key, value| match key {
            "deny" => self.add_rules(RuleKind::Deny, value),
            "ask" => self.add_rules(RuleKind::Ask, value),
            "secret_env" => names(value).map(|names| self.secret_env.extend(names)),
            "max_mode" => Mode::parse(&text(value)?).map(|mode| limits.max_mode = Some(mode)),
            "sandbox" => Sandbox::Off.with(value).map(|level| limits.sandbox = level),
            "sandbox_network" => flag(value).map(|on| limits.sandbox_network = on),
            "add_dirs" => flag(value).map(|on| limits.add_dirs = on),
            "require_journal" => flag(value).map(|on| limits.require_journal = on),
            "allowed_hosts" => hosts(value).map(|hosts| limits.allowed_hosts = Some(hosts)),
            _ => Ok(()),
        })?;
        let confined = limits.sandbox != Sandbox::Off;
        if confined && self.sandbox == Some(Sandbox::Off) {
            return Err("sandbox: this policy requires the sandbox, so it cannot be turned off; drop --no-sandbox or the setting".into());
        } else if confined && self.sandbox_network && !limits.sandbox_network {
            return Err("sandbox_network: this policy gives the sandbox no network; drop --sandbox-network or the setting".into());
        } else if confined && !self.add_dirs.is_empty() && !limits.add_dirs {
            return Err("add_dirs: this policy keeps the sandbox to the project; drop --add-dir or the setting".into());
        } else if let Some(rule) = self.rules.iter().find(|rule| limits.is_lifted_by(rule)) {
            return Err(format!(
                "max_mode: the rule `{rule}` would lift this policy's highest mode; name the commands or paths to allow"
            ));
        } else if limits.require_journal && self.ephemeral {
            return Err(
                "require_journal: this policy requires a journal; drop --ephemeral or the setting"
                    .into(),
            );
        }
        self.sandbox = self.sandbox.max(confined.then_some(limits.sandbox));
        self.limits.push(limits);
        Ok(())
    }

    pub(crate) fn permit_mode(&self, mode: Mode) -> Result<(), String> {
        let exceeded = self
            .limits
            .iter()
            .find_map(|limits| Some((limits.max_mode.filter(|max| mode > *max)?, &limits.file)));
        exceeded.map_or(Ok(()), |(max, file)| {
            Err(format!(
                "{file}: max_mode: this policy allows no mode above {}, so {} cannot be used",
                max.name(),
                mode.name()
            ))
        })
    }

    /// The mode to start in. A protocol's default is lowered to what the policy allows.
    pub(crate) fn mode_or(&self, default: Mode) -> Mode {
        self.mode.unwrap_or_else(|| {
            self.limits.iter().filter_map(|limits| limits.max_mode).fold(default, Mode::min)
        })
    }

    /// The policy that requires the sandbox, if one does.
    pub(crate) fn sandbox_required_by(&self) -> Option<&str> {
        self.limits
            .iter()
            .find(|limits| limits.sandbox != Sandbox::Off)
            .map(|limits| limits.file.as_str())
    }
}

fn hosts(value: &Node) -> Result<Vec<String>, String> {
    let checked = |host: String| match host.trim_start_matches("*.").contains(['/', '*', ' ', '@'])
    {
        true => Err(format!(
            "`{host}` is not a host; write api.example.com, *.example.com or 10.0.0.5:8080"
        )),
        false => Ok(host.to_ascii_lowercase()),
    };
    texts(value)?.into_iter().map(checked).collect()
}

/// Refuses an address that a policy does not list. Every connection passes here, a proxy's too.
pub fn permit_host(policies: &[SystemPolicy], address: &Uri) -> Result<(), String> {
    let host = address.host().unwrap_or_default().to_ascii_lowercase();
    let port =
        address.port_u16().unwrap_or(if address.scheme_str() == Some("https") { 443 } else { 80 });
    let names = [format!("{host}:{port}"), host.trim_matches(['[', ']']).into(), host];
    let covers = |entry: &String| {
        names.iter().any(|name| {
            entry.strip_prefix('*').map_or(name == entry, |suffix| name.ends_with(suffix))
        })
    };
    match policies
        .iter()
        .find(|limits| limits.allowed_hosts.as_ref().is_some_and(|hosts| !hosts.iter().any(covers)))
    {
        Some(limits) => Err(format!(
            "{}: allowed_hosts: this policy does not let Treadle contact {}; use a listed host",
            limits.file, names[0]
        )),
        None => Ok(()),
    }
}
