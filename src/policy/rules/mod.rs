//! Matching rules against tools, paths and commands. A rule that tightens matches whatever it may
//! mean; a rule that allows matches only what it certainly means.

mod commands;
mod places;

use super::Action;
use crate::config::Settings;
use crate::config::rule::{Rule, RuleKind, Target};
use crate::journal::record::DecidedBy;
use crate::workspace::glob::name_matches;
pub use commands::{Fit, escape};
use places::{Place, places};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Rules {
    project: PathBuf,
    all: Vec<(Rule, Vec<Place>)>,
}

/// How a call touches a path.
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
    /// Reads the disk, to follow the links in the rules' own paths.
    pub fn of(settings: &Settings) -> Result<Self, String> {
        Self::compile(&settings.rules, settings)
    }

    pub fn compile(rules: &[Rule], settings: &Settings) -> Result<Self, String> {
        let project = &settings.project;
        let compile = |rule: &Rule| {
            let pattern = rule
                .pattern
                .as_deref()
                .filter(|_| !matches!(rule.target, Target::Shell | Target::Named(_)));
            // Brackets may be part of a name, as in `app/[id]/page.tsx`.
            let literal = pattern
                .filter(|pattern| rule.effect != RuleKind::Allow && pattern.contains('['))
                .map(|pattern| pattern.replace('[', r"\["));
            let bad = |cause| format!("{}: bad rule `{}`: {cause}", rule.source, rule.text);
            let mut all = Vec::new();
            for pattern in pattern.into_iter().chain(literal.as_deref()) {
                all.extend(places(pattern, rule.effect, project).map_err(bad)?);
                if let Some(checkout) = &settings.checkout {
                    // A path in the checkout also means its counterpart, and stays guarded itself.
                    for place in places(pattern, rule.effect, checkout).map_err(bad)? {
                        all.extend(place.moved(checkout, project));
                        all.extend((rule.effect != RuleKind::Allow).then_some(place));
                    }
                }
            }
            Ok((rule.clone(), all))
        };
        Ok(Self {
            project: project.into(),
            all: rules.iter().map(compile).collect::<Result<_, String>>()?,
        })
    }

    fn with(&self, effect: RuleKind) -> impl Iterator<Item = &(Rule, Vec<Place>)> {
        self.all.iter().filter(move |(rule, _)| rule.effect == effect)
    }

    /// The first rule that forbids or questions something and that `wanted` picks.
    pub fn tightening(&self, wanted: &dyn Fn(&Target) -> bool) -> Option<&Rule> {
        self.all
            .iter()
            .map(|(rule, _)| rule)
            .find(|rule| rule.effect != RuleKind::Allow && wanted(&rule.target))
    }

    /// A rule for every call of a tool.
    pub fn on_tool(&self, effect: RuleKind, tool: &str) -> Option<&Rule> {
        let (own, lower) = (Target::parse(tool).ok(), tool.to_ascii_lowercase());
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
        self.with(effect).map(|(rule, _)| rule).find(covers)
    }

    /// A rule for every call of a tool, or for the host that this call reaches.
    pub fn on_call(&self, effect: RuleKind, tool: &str, action: &Action) -> Option<&Rule> {
        let covers = |hosts: &str, host: &str| {
            let below = |parent| host.strip_suffix(parent).is_some_and(|sub| sub.ends_with('.'));
            hosts
                .strip_prefix("*.")
                .map_or(host == hosts || (effect != RuleKind::Allow && below(hosts)), below)
        };
        self.on_tool(effect, tool).or_else(|| {
            let host = action.host()?;
            self.with(effect).map(|(rule, _)| rule).find(|rule| {
                matches!((&rule.target, &rule.pattern), (Target::Named(_), Some(hosts)) if covers(hosts, &host))
            })
        })
    }

    pub fn on_path(
        &self,
        effect: RuleKind,
        tool: &str,
        touch: Access,
        path: &Path,
    ) -> Option<&Rule> {
        self.all_on_path(effect, tool, touch, path).next()
    }

    /// Only a rule that spells `.env` shows that its writer had such a file in mind.
    pub fn allowing_secret(&self, tool: &str, path: &Path) -> Option<&Rule> {
        [Access::Read, Access::Write]
            .into_iter()
            .flat_map(|touch| self.all_on_path(RuleKind::Allow, tool, touch, path))
            .find(|rule| rule.text.contains(".env"))
    }

    /// Changing a file shows its content, so a rule against reading it binds changes too.
    fn all_on_path(
        &self,
        effect: RuleKind,
        tool: &str,
        touch: Access,
        path: &Path,
    ) -> impl Iterator<Item = &Rule> {
        let binds = move |rule: &Rule| match rule.target {
            Target::Reading => {
                touch == Access::Read || (effect != RuleKind::Allow && rule.pattern.is_some())
            }
            Target::Editing => touch == Access::Write,
            Target::FileTool(name) => name == tool,
            _ => false,
        };
        let inside = path.starts_with(&self.project);
        let covers = move |(rule, places): &&(Rule, Vec<Place>)| match rule.pattern {
            Some(_) => places.iter().any(|place| place.covers(path, inside)),
            None => inside || effect != RuleKind::Allow,
        };
        self.with(effect).filter(move |(rule, _)| binds(rule)).filter(covers).map(|(rule, _)| rule)
    }
}
