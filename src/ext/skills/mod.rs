//! Skills and custom commands: Markdown files that are listed at the start and read only when
//! used. Nothing of a project's is listed or read without the user's trust.

mod entry;

use crate::api::{Skill, SkillKind, SkillRegistry, TrustedProject};
use crate::base::text::{clip, count};
use crate::config::Settings;
use crate::config::paths::user_home;
use crate::config::plugins::Plugin;
use crate::config::trust::Trust;
use crate::sys::folder::{self, is_absence, is_hidden};
pub use entry::SKILL_FILES;
use entry::can_be_typed;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// In a project and in the home folder. Of two entries with one name, the first is used.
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

impl SkillRegistry {
    pub fn discover(settings: &Settings) -> Self {
        let mut library = Self::default();
        if settings.bare {
            return library;
        }
        let (home, project) = (&settings.home, settings.origin());
        if let (Trust::Given(fingerprint), false) = (&settings.trust, settings.chat) {
            let (home, fingerprint) = (home.clone(), fingerprint.clone());
            let trusted = TrustedProject { home, project: project.into(), fingerprint };
            library.add_folders(project, &FOLDERS, Some(trusted.into()));
        }
        if let Some(config) = &home.config {
            library.add_folders(config, &CONFIG_FOLDERS, None);
        }
        if let Some(user) = user_home() {
            library.add_folders(&user, &FOLDERS, None);
        }
        settings.plugins.iter().for_each(|plugin| library.add_plugin(plugin));
        library
    }

    /// The system prompt's list of skills. Descriptions are shortened before any is left out.
    pub fn skill_index(&self) -> Option<String> {
        let listed = |entry: &&Skill| entry.sort == SkillKind::Skill && !entry.unlisted;
        let skills: Vec<_> = self.entries.iter().filter(listed).collect();
        let share = MAX_INDEX_BYTES.checked_div(skills.len())?;
        let mut index = String::from(
            "Skills hold instructions for particular tasks. When one fits, first load it by calling `skill` with its name.",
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
        &mut self,
        base: &Path,
        folders: &[(SkillKind, &str)],
        trusted: Option<Arc<TrustedProject>>,
    ) {
        for (sort, folder) in folders {
            for (group, path) in self.gather(*sort, &base.join(folder)) {
                let grouped = |it: Skill| Skill { name: format!("{group}{}", it.name), ..it };
                match Skill::read(*sort, &path).map(|entry| entry.map(grouped)) {
                    Ok(Some(entry))
                        if trusted.as_ref().is_some_and(|it| !it.may_link(&path, &entry.path)) =>
                    {
                        let cause = "it links to outside the repository, or to Treadle's own files";
                        self.leave_out(&path, &io::Error::other(cause));
                    }
                    Ok(Some(entry)) if !self.has(&entry) => self.entries.push(Skill {
                        of_project: trusted.is_some(),
                        trusted: trusted.clone(),
                        ..entry
                    }),
                    Ok(_) => {}
                    Err(error) => self.leave_out(&path, &error),
                }
            }
        }
    }

    /// Its entries are named `plugin:entry`, or in a subfolder of `commands`, `plugin:group:entry`.
    fn add_plugin(&mut self, plugin: &Plugin) {
        for (sort, key) in [(SkillKind::Skill, "skills"), (SkillKind::Command, "commands")] {
            for path in plugin.paths(key).into_iter().take(MAX_PER_FOLDER) {
                let commands = plugin.root().join("commands");
                let group = path.parent().and_then(|it| it.strip_prefix(&commands).ok()?.to_str());
                let group = group.map(|it| it.replace(' ', "-")).filter(|it| can_be_typed(it));
                let group = group.map_or(String::new(), |it| it + ":");
                match Skill::read(sort, &path) {
                    Ok(entry) => self.entries.extend(entry.map(|entry| Skill {
                        name: format!("{}:{group}{}", plugin.name, entry.name),
                        plugin_root: Some(plugin.root()),
                        ..entry
                    })),
                    Err(error) => self.leave_out(&path, &error),
                }
            }
        }
    }

    fn has(&self, new: &Skill) -> bool {
        self.entries.iter().any(|entry| entry.sort == new.sort && entry.name == new.name)
    }

    /// Each path with the prefix of its name: the command `git/commit.md` is `git:commit`.
    fn gather(&mut self, sort: SkillKind, folder: &Path) -> Vec<(String, PathBuf)> {
        let mut found = Vec::new();
        for path in self.list(folder) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().replace(' ', "-");
            let is_group = sort == SkillKind::Command && path.is_dir() && can_be_typed(&name);
            if is_group && found.len() < MAX_PER_FOLDER {
                found.extend(self.list(&path).into_iter().map(|it| (format!("{name}:"), it)));
            } else {
                found.push((String::new(), path));
            }
        }
        found
    }

    /// In order of name, without hidden files.
    fn list(&mut self, folder: &Path) -> Vec<PathBuf> {
        let listing = folder::list(folder).inspect_err(|error| {
            if !is_absence(error) {
                self.leave_out(folder, error);
            }
        });
        let paths = listing.iter().flatten().map(|(name, _)| folder.join(name));
        let mut paths: Vec<_> = paths.filter(|path| !is_hidden(path)).collect();
        if paths.len() > MAX_PER_FOLDER {
            let folder = folder.display();
            self.warnings.push(format!("only {MAX_PER_FOLDER} entries of {folder} are used"));
            paths.truncate(MAX_PER_FOLDER);
        }
        paths
    }

    fn leave_out(&mut self, path: &Path, error: &io::Error) {
        self.warnings.push(format!("{} is not used: {error}", path.display()));
    }
}
