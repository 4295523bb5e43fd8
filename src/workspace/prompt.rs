//! The system prompt: a few sentences, a summary of the environment, and the user's and the
//! project's instructions. It holds no clock, so that providers can cache it.

use super::instructions::{Instructions, Visible};
use super::repository_root;
use super::walk::Walk;
use crate::base::text::one_line;
use crate::config::Settings;
use crate::config::model::Model;
use crate::journal::record::Section;
use std::path::Path;

const CODING_ROLE: &str = "You are Treadle, a coding agent. Do the user's task by calling tools. \
Look before you change, keep to the task, and verify your work. Leave the user's uncommitted changes \
and git history alone unless asked. Then say briefly what you found or did, and what is unverified.";
const SHELL_HABITS: &str = "Each command starts afresh (no cd or variable lasts) with no input; \
output and errors come mixed, as plain text.";
const CHAT_ROLE: &str = "You are Treadle, an assistant for conversation and research. Answer plainly. Look up on the \
     web what you are not sure of, and name your sources.";
/// These are the sources of the first two sections.
pub const ROLE: &str = "role";
pub const ENVIRONMENT: &str = "environment";
const MAX_LISTING_BYTES: usize = 600;

#[derive(Default)]
pub struct Prompt {
    pub sections: Vec<Section>,
    pub warnings: Vec<String>,
    /// The tool through which the model hands in a plan, if it has one.
    pub plan_tool: Option<&'static str>,
}

/// Builds the sections that every prompt has. `earlier` is the prompt so far in this project. Its
/// file listing is kept, since a new one would cost the provider's cache of the whole conversation.
pub fn build(
    settings: &Settings,
    model: &Model,
    shell: &Path,
    earlier: &[Section],
    visible: Visible,
) -> Prompt {
    let mut prompt = Prompt::default();
    prompt.add(ROLE, if settings.chat { CHAT_ROLE } else { CODING_ROLE }.into());
    match earlier.iter().find(|section| section.source == ENVIRONMENT) {
        Some(kept) => prompt.sections.push(kept.clone()),
        None => prompt.add(ENVIRONMENT, environment(settings, model, shell, visible)),
    }
    if !settings.add_dirs.is_empty() {
        let folders: Vec<_> =
            settings.add_dirs.iter().map(|folder| folder.to_string_lossy()).collect();
        prompt.add("folders", format!("You may also use: {}", folders.join(", ")));
    }
    let Instructions { sections, warnings, .. } = Instructions::at_start(settings, visible);
    prompt.sections.extend(sections);
    Prompt { warnings, ..prompt }
}

fn environment(settings: &Settings, model: &Model, shell: &Path, visible: Visible) -> String {
    let project = &settings.project;
    let git = if repository_root(project).is_some() { " It is a git checkout." } else { "" };
    let shell = shell.file_name().unwrap_or_default().to_string_lossy();
    // Small models copy the folder's path into every call, and get it wrong.
    let folder =
        if settings.is_small(model) { String::new() } else { format!(", {}", project.display()) };
    let os = std::env::consts::OS;
    let files = listing(project, visible).unwrap_or("none".into());
    format!(
        "Paths are relative to the project folder{folder}.{git} OS: {os}. Shell: {shell}. \
         {SHELL_HABITS}\nFiles: {files}"
    )
}

/// Lists every file of a small project, or the top level of a larger one.
pub fn listing(project: &Path, visible: Visible) -> Option<String> {
    let mut text = String::new();
    for depth in [usize::MAX, 1] {
        text.clear();
        let walk = Walk::new(project, project).into_iter().flat_map(|walk| walk.down_to(depth));
        let mut entries = walk
            .take(MAX_LISTING_BYTES)
            .filter(|entry| (depth == 1 || !entry.kind.is_dir()) && visible(&entry.path, false));
        let fits = entries.all(|entry| {
            let name = entry.path.strip_prefix(project).unwrap_or(&entry.path).to_string_lossy();
            let slash = if entry.kind.is_dir() { "/" } else { "" };
            text += &format!("{}{slash}, ", one_line(&name, 100));
            text.len() < MAX_LISTING_BYTES
        });
        if fits && !text.is_empty() {
            return Some(text.trim_end_matches(", ").into());
        }
    }
    (!text.is_empty()).then(|| text + "…")
}

impl Prompt {
    pub fn add(&mut self, source: &str, text: String) {
        self.sections.push(Section { source: source.into(), text });
    }
}
