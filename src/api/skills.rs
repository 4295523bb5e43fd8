//! Skills and custom commands, as far as their front matter describes them.

use crate::base::text::same_name;
use crate::config::paths::Home;
use std::path::PathBuf;
use std::sync::Arc;

pub const INIT_ABOUT: &str = "Have the model write or improve the project's AGENTS.md";

/// Returns the message of the built-in command `init`.
pub fn init_prompt(wishes: &str) -> String {
    let task = "Look through this project, and then write AGENTS.md at its root for agents who will \
        work in it: how to build, test and lint it, how it is laid out, and the conventions that \
        the code does not make plain. Keep it short, and say only what you have checked. If the \
        file exists, improve it and keep what still holds.";
    format!("{task}\n\n{wishes}").trim_end().into()
}

#[derive(Clone, Debug, Default)]
pub struct SkillRegistry {
    pub entries: Vec<Skill>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkillKind {
    Skill,
    Command,
}

#[derive(Clone, Debug)]
pub struct Skill {
    pub sort: SkillKind,
    pub name: String,
    pub description: String,
    pub argument_hint: String,
    pub of_project: bool,
    /// With links resolved.
    pub path: PathBuf,
    /// `disable-model-invocation`: the model is not told of it.
    pub unlisted: bool,
    pub trusted: Option<Arc<TrustedProject>>,
    /// The files of the plugin that it comes from.
    pub plugin_root: Option<PathBuf>,
}

/// A project's files as they were when the user trusted them.
#[derive(Debug)]
pub struct TrustedProject {
    pub home: Home,
    pub project: PathBuf,
    pub fingerprint: String,
}

impl SkillRegistry {
    /// Finds the skill, or else the custom command, that `/name` means.
    pub fn invoked(&self, name: &str) -> Option<&Skill> {
        self.find(SkillKind::Skill, name).or_else(|| self.find(SkillKind::Command, name))
    }

    pub fn find(&self, sort: SkillKind, name: &str) -> Option<&Skill> {
        let of_sort = || self.entries.iter().filter(move |entry| entry.sort == sort);
        let exact = of_sort().find(|entry| entry.name == name);
        let without_plugin = |entry: &&Skill| {
            entry.name.split_once(':').is_some_and(|(_, own)| same_name(own, name))
        };
        exact
            .or_else(|| of_sort().find(|entry| same_name(&entry.name, name)))
            .or_else(|| of_sort().find(without_plugin))
    }
}
