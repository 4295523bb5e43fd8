//! Expands skills and custom commands outside a session.

use crate::api::SkillKind;
use crate::base::text::clip;
use crate::config::Settings;
use crate::ext::skills;

/// Expands `/name`. A custom command wins over a skill of the same name.
pub fn expand(settings: &Settings, name: &str, arguments: &str) -> Result<String, String> {
    let registry = skills::discover(settings);
    let found = registry.find(SkillKind::Command, name).or(registry.find(SkillKind::Skill, name));
    if found.is_none() && name == "init" {
        return Ok(crate::api::init_prompt(arguments));
    }
    let found = found.ok_or_else(|| format!("Command not found: {}", clip(name, 200)))?;
    skills::expand(found, arguments)
}
