//! Matches rules against tools, paths and commands. An ask or deny rule matches whatever it may
//! mean; an allow rule matches only what it certainly means.

mod commands;
mod patterns;

use super::Action;
use crate::config::Settings;
use crate::config::rule::{Rule, RuleKind, Target};
use crate::journal::record::DecidedBy;
use crate::workspace::glob::name_matches;
pub use commands::{Fit, escape};
use patterns::{PathPattern, patterns_of};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Rules {
    project: PathBuf,
    all: Vec<(Rule, Vec<PathPattern>)>,
}

/// Whether a call reads a path or writes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    Write,
}

impl From<&Rule> for DecidedBy {
    fn from(rule: &Rule) -> Self {
        Self::Rule { rule: rule.text.clone(), source: rule.source.clone() }
    }
}

impl Rules {
    /// Compiles the settings' rules. This reads the disk, to follow the links in their paths.
    pub fn of(settings: &Settings) -> Result<Self, String> {
        Self::compile(&settings.rules, settings)
    }

    pub fn compile(rules: &[Rule], settings: &Settings) -> Result<Self, String> {
        let mut all = Vec::new();
        for rule in rules {
            let bad = |cause| format!("{}: bad rule `{}`: {cause}", rule.source, rule.text);
            all.push((rule.clone(), patterns_of(rule, settings).map_err(bad)?));
        }
        Ok(Self { project: settings.project.clone(), all })
    }

    fn of_kind(&self, kind: RuleKind) -> impl Iterator<Item = &(Rule, Vec<PathPattern>)> {
        self.all.iter().filter(move |(rule, _)| rule.kind == kind)
    }

    /// Finds the first ask or deny rule whose target `wanted` accepts.
    pub fn tightening(&self, wanted: &dyn Fn(&Target) -> bool) -> Option<&Rule> {
        self.all
            .iter()
            .map(|(rule, _)| rule)
            .find(|rule| rule.kind != RuleKind::Allow && wanted(&rule.target))
    }

    /// Finds a rule that covers every call of `tool`.
    pub fn on_tool(&self, kind: RuleKind, tool: &str) -> Option<&Rule> {
        let own = Target::parse(tool).ok();
        let lower = tool.to_ascii_lowercase();
        let covers = |rule: &&Rule| match &rule.target {
            _ if rule.pattern.is_some() => false,
            Target::Every => true,
            // `mcp__server` stands for all of that server's tools.
            Target::Named(name) => {
                name_matches(name.as_bytes(), lower.as_bytes())
                    || (name.matches("__").count() == 1 && lower.starts_with(&format!("{name}__")))
            }
            target => own.as_ref() == Some(target),
        };
        self.of_kind(kind).map(|(rule, _)| rule).find(covers)
    }

    /// Finds a rule that covers every call of `tool`, or the host or the skill that this call names.
    pub fn on_call(&self, kind: RuleKind, tool: &str, action: &Action) -> Option<&Rule> {
        let covers = |pattern: &str| {
            let Some(host) = action.host() else {
                let Action::Other { subject, .. } = action else { return false };
                let name = subject.trim().trim_start_matches('/').to_lowercase();
                return name_matches(pattern.to_lowercase().as_bytes(), name.as_bytes());
            };
            let below = |parent| host.strip_suffix(parent).is_some_and(|sub| sub.ends_with('.'));
            match pattern.strip_prefix("*.") {
                Some(parent) => below(parent),
                None => host == pattern || (kind != RuleKind::Allow && below(pattern)),
            }
        };
        self.on_tool(kind, tool).or_else(|| {
            self.of_kind(kind).map(|(rule, _)| rule).find(|rule| {
                matches!(&rule.target, Target::Named(name) if name == tool)
                    && rule.pattern.as_deref().is_some_and(covers)
            })
        })
    }

    pub fn on_path(
        &self,
        kind: RuleKind,
        tool: &str,
        access: Access,
        path: &Path,
    ) -> Option<&Rule> {
        self.all_on_path(kind, tool, access, path).next()
    }

    /// Lists what the deny rules on reading cover outside the project, as far as it has a place.
    pub fn denied_outside(&self) -> Vec<PathBuf> {
        let reading = self.of_kind(RuleKind::Deny).filter(|it| it.0.target == Target::Reading);
        reading.flat_map(|it| &it.1).flat_map(|it| it.paths_outside(&self.project)).collect()
    }

    pub fn protects(&self, path: &Path) -> bool {
        self.on_path(RuleKind::Deny, "", Access::Write, path).is_some()
    }

    /// Finds a rule that allows a secret file. Only one that spells `.env` shows that intent.
    pub fn allowing_secret(&self, tool: &str, path: &Path) -> Option<&Rule> {
        [Access::Read, Access::Write]
            .into_iter()
            .flat_map(|access| self.all_on_path(RuleKind::Allow, tool, access, path))
            .find(|rule| rule.text.contains(".env"))
    }

    /// Lists the rules on `path`. An edit shows a file, so a rule against reading binds it too.
    fn all_on_path(
        &self,
        kind: RuleKind,
        tool: &str,
        access: Access,
        path: &Path,
    ) -> impl Iterator<Item = &Rule> {
        let binds = move |rule: &Rule| match rule.target {
            Target::Reading => {
                access == Access::Read || (kind != RuleKind::Allow && rule.pattern.is_some())
            }
            Target::Editing => access == Access::Write,
            Target::FileTool(name) => name == tool,
            _ => false,
        };
        let inside = path.starts_with(&self.project);
        let covers = move |(rule, patterns): &&(Rule, Vec<PathPattern>)| match rule.pattern {
            Some(_) => patterns.iter().any(|place| place.covers(path, inside)),
            None => inside || kind != RuleKind::Allow,
        };
        self.of_kind(kind).filter(move |(rule, _)| binds(rule)).filter(covers).map(|(rule, _)| rule)
    }
}
