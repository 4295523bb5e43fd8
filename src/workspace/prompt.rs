//! The system prompt: a few sentences, a summary of the environment, and the user's and the
//! project's instructions. It holds no clock, so that providers can cache it.

use super::repository_root;
use super::scope::real_path;
use super::walk::Walk;
use crate::base::text::{from_saved, one_line};
use crate::config::Settings;
use crate::config::model::Model;
use crate::journal::record::Section;
use crate::sys::io::open_regular;
use std::io::Read;
use std::path::{Path, PathBuf};

const CODING_ROLE: &str = "You are Treadle, a coding agent. Do the user's task by calling tools. \
Read a file before you edit it, check your work, then answer briefly with what you found or did.";
const CHAT_ROLE: &str = "You are Treadle, an assistant for conversation and research. Answer plainly. Look up on the \
     web what you are not sure of, and name your sources.";
/// These are the sources of the first two sections.
pub const ROLE: &str = "role";
pub const ENVIRONMENT: &str = "environment";
const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_INSTRUCTION_BYTES: usize = 64 << 10;
const MAX_LISTING_BYTES: usize = 600;

/// Says whether the rules let the model see a path's name or, if the flag is set, its content.
type Visible<'a> = &'a dyn Fn(&Path, bool) -> bool;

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
    let Prompt { sections, warnings, .. } = instructions(settings, visible);
    prompt.sections.extend(sections);
    Prompt { warnings, ..prompt }
}

/// Returns the user's instructions, and then the project's from its root down.
pub fn instructions(settings: &Settings, visible: Visible) -> Prompt {
    let mut prompt = Prompt::default();
    if settings.bare {
        return prompt;
    }
    if let Some(path) = settings.home.config.as_deref().and_then(instruction_file) {
        prompt.add_instructions(&path);
    }
    if settings.chat {
        return prompt;
    }
    let top = repository_root(&settings.project).unwrap_or(&settings.project);
    let working =
        std::env::current_dir().ok().filter(|folder| folder.starts_with(&settings.project));
    let folders = working.as_ref().unwrap_or(&settings.project).ancestors();
    let folders: Vec<_> = folders.take_while(|folder| folder.starts_with(top)).collect();
    for path in folders.into_iter().rev().filter_map(instruction_file) {
        // A cloned repository could otherwise have any file on the machine sent to the provider.
        if real_path(&path).is_ok_and(|real| real.starts_with(top) && visible(&real, true)) {
            prompt.add_instructions(&path);
        } else {
            prompt.warnings.push(format!(
                "{} is not used: it is, or links to, a file that the model may not read",
                path.display()
            ));
        }
    }
    prompt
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
        "Paths are relative to the project folder{folder}.{git} OS: {os}. Shell: {shell}.\nFiles: \
         {files}"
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

/// Finds the folder's `AGENTS.md`, else its `CLAUDE.md`, in any letter case.
fn instruction_file(folder: &Path) -> Option<PathBuf> {
    let names = || folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    INSTRUCTION_FILES.iter().find_map(|wanted| {
        let exact = Some(folder.join(wanted)).filter(|path| path.exists());
        exact.or_else(|| {
            let alike = names().filter(|name| name.eq_ignore_ascii_case(wanted));
            alike.min().map(|name| folder.join(name))
        })
    })
}

impl Prompt {
    pub fn add(&mut self, source: &str, text: String) {
        self.sections.push(Section { source: source.into(), text });
    }

    fn add_instructions(&mut self, path: &Path) {
        let source = path.to_string_lossy().into_owned();
        let mut bytes = Vec::new();
        let read = open_regular(path)
            .and_then(|file| file.take(MAX_INSTRUCTION_BYTES as u64 + 1).read_to_end(&mut bytes));
        if let Err(error) = read {
            return self.warnings.push(format!("{source} is not used: {error}"));
        }
        let mut note = String::new();
        if bytes.len() > MAX_INSTRUCTION_BYTES {
            bytes.truncate(MAX_INSTRUCTION_BYTES);
            let cut = format!("cut after its first {} KiB", MAX_INSTRUCTION_BYTES >> 10);
            self.warnings
                .push(format!("{source} is {cut}; shorten it so that the model sees all of it"));
            note = format!("\n[This file is {cut}. Read it for the rest.]");
        }
        let text = from_saved(&bytes);
        if !text.trim().is_empty() {
            self.add(&source, format!("Instructions from {source}:\n{}{note}", text.trim()));
        }
    }
}
