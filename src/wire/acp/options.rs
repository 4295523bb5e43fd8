//! What the user can choose from: modes, models, efforts and slash commands.

use super::session::Session;
use crate::api::{Answer, ErrorKind, InternalOp};
use crate::base::json::{self, List, Object, Raw};
use crate::config::model::EFFORTS;
use crate::config::{Mode, Settings, paths};
use crate::engine::service::models::{known_models, refresh_models};
use crate::wire::Output;
use std::path::Path;
use std::sync::Arc;

pub const NO_EFFORT: &str = "default";

const MODES: [(Mode, &str, &str); 5] = [
    (Mode::Plan, "Plan", "Change nothing, and propose a plan"),
    (Mode::Manual, "Manual", "Ask before each change and command"),
    (Mode::AutoEdit, "Auto-edit", "Change files, and ask before commands"),
    (Mode::Auto, "Auto", "Also run commands that only read"),
    (Mode::FullAccess, "Full access", "Run everything that no rule denies"),
];

const BUILT_IN: [[&str; 3]; 2] = [
    ["compact", "Summarise the older part of the conversation", "what to keep"],
    ["mcp", "Show the MCP servers", ""],
];

/// Checks that the session is from the client's folder, and lists the models known so far.
pub fn survey(folder: String) -> InternalOp {
    InternalOp::ViewWith(Box::new(move |desk| {
        let origin = desk.config.settings.origin();
        if paths::folder(Path::new(&folder))? != origin {
            let advice = format!("that session belongs to {}; give that as cwd", origin.display());
            return Err(ErrorKind::Invalid.because(advice));
        }
        Ok(models(&desk.config.settings))
    }))
}

/// Asks the provider first. A view would keep the journal locked for as long as that takes.
pub fn fetch_models(settings: Arc<Settings>) -> InternalOp {
    InternalOp::Job(Box::new(move |cancel| {
        if !settings.bare {
            refresh_models(&settings, &settings.provider_in_force()?, true, cancel)?;
        }
        Ok(models(&settings))
    }))
}

fn models(settings: &Settings) -> Answer {
    Answer::Bytes(json::list(|ids| {
        for provider in settings.known_providers() {
            let known = known_models(settings, &provider);
            known.iter().for_each(|model| ids.push(&format!("{provider}/{}", model.id)));
        }
    }))
}

fn select(options: &mut List, [id, name, category, current]: [&str; 4], fill: &dyn Fn(&mut List)) {
    let mut option = options.object();
    option.put("type", "select").put("id", id).put("name", name).put("category", category);
    fill(&mut option.put("currentValue", current).list("options"));
}

fn choice(list: &mut List, value: &str) {
    list.object().put("value", value).put("name", value);
}

impl Session {
    /// Those that the system's policy permits.
    fn list_modes(&self, key: &str, list: &mut List) {
        for (mode, name, about) in MODES {
            if self.profile.settings.permit_mode(mode).is_ok() {
                list.object().put(key, mode.name()).put("name", name).put("description", about);
            }
        }
    }

    pub fn put_modes(&self, result: &mut Object) {
        let mut modes = result.object("modes");
        self.list_modes(
            "id",
            &mut modes.put("currentModeId", self.mode.name()).list("availableModes"),
        );
    }

    pub fn put_options(&self, result: &mut Object) {
        let options = &mut result.list("configOptions");
        select(options, ["mode", "Mode", "mode", self.mode.name()], &|list| {
            self.list_modes("value", list)
        });
        let Ok(model) = &self.profile.model else { return };
        let (current, known) = (format!("{}/{}", model.provider, model.id), self.models.node());
        select(options, ["model", "Model", "model", &current], &|list| {
            if !known.items().iter().any(|id| id.str() == current) {
                choice(list, &current);
            }
            known.items().iter().for_each(|id| choice(list, id.str()));
        });
        let effort = model.effort.as_deref().unwrap_or(NO_EFFORT);
        select(options, ["effort", "Reasoning", "thought_level", effort], &|list| {
            let unset = model.effort.is_none().then_some(NO_EFFORT);
            unset.into_iter().chain(EFFORTS).for_each(|effort| choice(list, effort));
        });
    }

    pub fn show_options(&self, out: &mut Output) {
        self.update("config_option_update", out, &mut |it| self.put_options(it));
    }

    pub fn offer(&mut self, models: Vec<u8>, out: &mut Output) {
        if self.models.text().as_bytes() != models {
            self.models = Raw::from_bytes(models);
            self.show_options(out);
        }
    }

    pub fn show_commands(&self, out: &mut Output) {
        self.update("available_commands_update", out, &mut |it| {
            let mut commands = it.list("availableCommands");
            let mut offer = |[name, about, hint]: [&str; 3]| {
                let mut command = commands.object();
                command.put("name", name).put("description", about);
                if !hint.is_empty() {
                    command.object("input").put("hint", hint);
                }
            };
            BUILT_IN.into_iter().for_each(&mut offer);
            let is_hidden = |name: &str| BUILT_IN.iter().any(|own| own[0] == name);
            for entry in self.profile.skills.entries.iter().filter(|it| !is_hidden(&it.name)) {
                offer([&entry.name, &entry.description, &entry.argument_hint]);
            }
            for prompt in self.profile.servers.prompts() {
                offer([&prompt.command, &prompt.description, &prompt.hint()]);
            }
        });
    }
}
