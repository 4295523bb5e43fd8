//! What the user can choose from: modes, models, efforts and slash commands.

use super::session::Session;
use crate::api::KnownModels;
use crate::base::json::{List, Object, Raw};
use crate::config::Mode;
use crate::config::model::EFFORTS;
use crate::wire::Output;
use crate::wire::jsonrpc::Responder;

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

pub fn model_ids(known: &KnownModels) -> Vec<String> {
    let mut ids = Vec::new();
    for (provider, models) in &known.providers {
        ids.extend(models.iter().map(|model| format!("{provider}/{}", model.id)));
    }
    ids
}

/// Responds to the request that opened the session. Updates follow, since only now can the client
/// place them.
pub fn announce(session: &mut Session, responder: Responder, out: &mut Output) {
    let result = Raw::object(|it| {
        let mut modes = it.put("sessionId", &*session.live.id).object("modes");
        modes.put("currentModeId", session.live.mode.name());
        list_modes(session, "id", &mut modes.list("availableModes"));
        drop(modes);
        put_options(session, it);
    });
    responder.respond(Ok(result), out);
    show_commands(session, out);
    if session.has_title {
        session.show_usage(out);
    }
    if session.shows_notices {
        session.show_warnings(out);
    }
}

fn select(options: &mut List, [id, name, category, current]: [&str; 4], fill: &dyn Fn(&mut List)) {
    let mut option = options.object();
    option.put("type", "select").put("id", id).put("name", name).put("category", category);
    fill(&mut option.put("currentValue", current).list("options"));
}

fn choice(list: &mut List, value: &str) {
    list.object().put("value", value).put("name", value);
}

/// Lists the modes that the system's policy permits.
fn list_modes(session: &Session, key: &str, list: &mut List) {
    for (mode, name, about) in MODES {
        if session.live.profile.settings.permit_mode(mode).is_ok() {
            list.object().put(key, mode.name()).put("name", name).put("description", about);
        }
    }
}

pub fn put_options(session: &Session, result: &mut Object) {
    let options = &mut result.list("configOptions");
    select(options, ["mode", "Mode", "mode", session.live.mode.name()], &|list| {
        list_modes(session, "value", list)
    });
    let Ok(model) = &session.live.profile.model else { return };
    let current = format!("{}/{}", model.provider, model.id);
    select(options, ["model", "Model", "model", &current], &|list| {
        if !session.models.contains(&current) {
            choice(list, &current);
        }
        for id in &session.models {
            choice(list, id);
        }
    });
    let effort = model.effort.as_deref().unwrap_or(NO_EFFORT);
    select(options, ["effort", "Reasoning", "thought_level", effort], &|list| {
        if model.effort.is_none() {
            choice(list, NO_EFFORT);
        }
        for effort in EFFORTS {
            choice(list, effort);
        }
    });
}

pub fn show_options(session: &Session, out: &mut Output) {
    session.update("config_option_update", out, &mut |it| put_options(session, it));
}

pub fn show_commands(session: &Session, out: &mut Output) {
    session.update("available_commands_update", out, &mut |it| {
        let mut commands = it.list("availableCommands");
        let mut offer = |[name, about, hint]: [&str; 3]| {
            let mut command = commands.object();
            command.put("name", name).put("description", about);
            if !hint.is_empty() {
                command.object("input").put("hint", hint);
            }
        };
        for command in BUILT_IN {
            offer(command);
        }
        let is_hidden = |name: &str| BUILT_IN.iter().any(|own| own[0] == name);
        for entry in session.live.profile.skills.entries.iter().filter(|it| !is_hidden(&it.name)) {
            offer([&entry.name, &entry.description, &entry.argument_hint]);
        }
        for prompt in session.live.profile.servers.prompts() {
            offer([&prompt.command, &prompt.description, &prompt.hint()]);
        }
    });
}
