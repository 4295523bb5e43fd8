//! Lists and expands skills and custom commands outside a session.

use crate::api::{Skill, SkillKind, SkillRegistry};
use crate::base::text::clip;
use crate::config::Settings;

pub fn list(settings: &Settings) -> Vec<Skill> {
    SkillRegistry::discover(settings).entries
}

/// A custom command wins over a skill of the same name.
pub fn expand(settings: &Settings, name: &str, arguments: &str) -> Result<String, String> {
    let registry = SkillRegistry::discover(settings);
    let found = registry.find(SkillKind::Command, name).or(registry.find(SkillKind::Skill, name));
    found.ok_or_else(|| format!("Command not found: {}", clip(name, 200)))?.expand(arguments)
}
