//! Skills and custom commands: Markdown files that are listed at the start and read only when
//! used. Nothing of a project's is listed or read without the user's trust.

mod entry;
mod extension;
mod template;

use crate::api::{Skill, SkillKind, SkillRegistry, TrustedProject};
use crate::base::text::{clip, count};
use crate::config::Settings;
use crate::config::paths::user_home;
use crate::config::plugins::Plugin;
use crate::config::trust::Trust;
use crate::sys::folder::{self, is_absence, is_hidden};
use entry::can_be_typed;
pub use entry::expand;
pub use extension::Skills;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// These folders are searched in a project and in the home folder. Of two entries with one name,
/// the first is used.
const FOLDERS: [(SkillKind, &str); 5] = [
    (SkillKind::Skill, ".treadle/skills"),
    (SkillKind::Skill, ".agents/skills"),
    (SkillKind::Skill, ".claude/skills"),
    (SkillKind::Command, ".treadle/commands"),
    (SkillKind::Command, ".claude/commands"),
];
const CONFIG_FOLDERS: [(SkillKind, &str); 2] =
    [(SkillKind::Skill, "skills"), (SkillKind::Command, "commands")];
const MAX_PER_FOLDER: usize = 500;
const MAX_INDEX_BYTES: usize = 8 << 10;

pub fn discover(settings: &Settings) -> SkillRegistry {
    let mut registry = SkillRegistry::default();
    if settings.bare {
        return registry;
    }
    let home = &settings.home;
    let project = settings.origin();
    if let Trust::Given(fingerprint) = &settings.trust
        && !settings.chat
    {
        let trusted = TrustedProject {
            home: home.clone(),
            project: project.into(),
            fingerprint: fingerprint.clone(),
        };
        add_folders(&mut registry, project, &FOLDERS, Some(trusted.into()));
    }
    if let Some(config) = &home.config {
        add_folders(&mut registry, config, &CONFIG_FOLDERS, None);
    }
    if let Some(user) = user_home() {
        add_folders(&mut registry, &user, &FOLDERS, None);
    }
    for plugin in &settings.plugins {
        add_plugin(&mut registry, plugin);
    }
    registry
}

/// Returns the system prompt's list of skills. Descriptions are shortened before any is left out.
pub fn skill_index(registry: &SkillRegistry) -> Option<String> {
    let listed = |entry: &&Skill| entry.sort == SkillKind::Skill && !entry.unlisted;
    let skills: Vec<_> = registry.entries.iter().filter(listed).collect();
    let share = MAX_INDEX_BYTES.checked_div(skills.len())?;
    let mut index = String::from(
        "Skills hold instructions for particular tasks. When one fits, first load it by calling \
         `skill` with its name.",
    );
    for (shown, skill) in skills.iter().enumerate() {
        if index.len() > MAX_INDEX_BYTES {
            let left = count(skills.len() - shown, "more skill");
            return Some(format!("{index}\n[This list is cut: {left} not shown.]"));
        }
        let room = share.saturating_sub(skill.name.len() + 12).max(80);
        index += &format!("\n- {}: {}", skill.name, clip(&skill.description, room));
    }
    Some(index)
}

fn add_folders(
    registry: &mut SkillRegistry,
    base: &Path,
    folders: &[(SkillKind, &str)],
    trusted: Option<Arc<TrustedProject>>,
) {
    for (sort, folder) in folders {
        for (group, path) in gather(registry, *sort, &base.join(folder)) {
            let Some(mut entry) = read(registry, *sort, &path) else { continue };
            entry.name.insert_str(0, &group);
            entry.of_project = trusted.is_some();
            entry.trusted = trusted.clone();
            if trusted.as_ref().is_some_and(|it| !entry::may_link(it, &path, &entry.path)) {
                let cause = "it links to outside the repository, or to Treadle's own files";
                leave_out(registry, &path, &io::Error::other(cause));
            } else if !registry.entries.iter().any(|it| it.sort == *sort && it.name == entry.name) {
                registry.entries.push(entry);
            }
        }
    }
}

/// A plugin's entries are named `plugin:entry`, or in a subfolder of `commands`,
/// `plugin:group:entry`.
fn add_plugin(registry: &mut SkillRegistry, plugin: &Plugin) {
    for (sort, key) in [(SkillKind::Skill, "skills"), (SkillKind::Command, "commands")] {
        for path in plugin.paths(key).into_iter().take(MAX_PER_FOLDER) {
            let commands = plugin.root().join("commands");
            let group = path.parent().and_then(|it| it.strip_prefix(&commands).ok()?.to_str());
            let group = group.map(|it| it.replace(' ', "-")).filter(|it| can_be_typed(it));
            let group = group.map_or(String::new(), |it| it + ":");
            let Some(entry) = read(registry, sort, &path) else { continue };
            let name = format!("{}:{group}{}", plugin.name, entry.name);
            registry.entries.push(Skill { name, plugin_root: Some(plugin.root()), ..entry });
        }
    }
}

/// Reads an entry, and warns of one that cannot be used.
fn read(registry: &mut SkillRegistry, sort: SkillKind, path: &Path) -> Option<Skill> {
    entry::read(sort, path).inspect_err(|error| leave_out(registry, path, error)).ok()?
}

/// Returns each path with the prefix of its name: the command `git/commit.md` is `git:commit`.
fn gather(registry: &mut SkillRegistry, sort: SkillKind, folder: &Path) -> Vec<(String, PathBuf)> {
    let mut found = Vec::new();
    for path in list(registry, folder) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace(' ', "-");
        let is_group = sort == SkillKind::Command && path.is_dir() && can_be_typed(&name);
        if is_group && found.len() < MAX_PER_FOLDER {
            found.extend(list(registry, &path).into_iter().map(|it| (format!("{name}:"), it)));
        } else {
            found.push((String::new(), path));
        }
    }
    found
}

/// Lists a folder in order of name, without hidden files.
fn list(registry: &mut SkillRegistry, folder: &Path) -> Vec<PathBuf> {
    let listing = folder::list(folder).inspect_err(|error| {
        if !is_absence(error) {
            leave_out(registry, folder, error);
        }
    });
    let paths = listing.iter().flatten().map(|(name, _)| folder.join(name));
    let mut paths: Vec<_> = paths.filter(|path| !is_hidden(path)).collect();
    if paths.len() > MAX_PER_FOLDER {
        let folder = folder.display();
        registry.warnings.push(format!("only {MAX_PER_FOLDER} entries of {folder} are used"));
        paths.truncate(MAX_PER_FOLDER);
    }
    paths
}

fn leave_out(registry: &mut SkillRegistry, path: &Path, error: &io::Error) {
    registry.warnings.push(format!("{} is not used: {error}", path.display()));
}
