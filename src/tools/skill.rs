//! `skill`: the body of a skill that the system prompt lists.

use super::args::{Kind, required};
use super::{Job, Tool};
use crate::api::SkillKind;
use crate::message::Outcome;
use crate::policy::{Action, EffectClass};

pub static TOOL: Tool = Tool {
    name: "skill",
    aliases: &["skill_read", "load_skill", "use_skill"],
    description: "Load a skill's instructions.",
    params: &[required("name", Kind::Text).or(&["skill"])],
    looks_only: true,
    prepare: |args, _| {
        let name = args.text("name");
        let action = Action::Other {
            tool: TOOL.name.into(),
            subject: name.clone(),
            nature: EffectClass::Free,
        };
        Ok(Job::run(action, move |context| {
            let skill =
                context.library.find(SkillKind::Skill, name.trim()).filter(|it| !it.unlisted);
            let skill =
                skill.ok_or("There is no such skill. Use a name from your instructions.")?;
            Ok(Outcome::text(skill.expand("")?))
        }))
    },
};
