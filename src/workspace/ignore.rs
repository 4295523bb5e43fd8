//! Applies git's ignore rules without running git.

use super::git_config::excludes_file;
use super::git_index::{common_folder, git_folder};
use super::glob::{name_matches, path_matches};
use super::repository_root;
use crate::base::text::from_saved;
use crate::sys::io::read_limited;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const MAX_FILE_BYTES: usize = 1 << 20;

/// Holds the rules in force in one folder, weakest first.
#[derive(Default)]
pub struct Ignore(Vec<Rule>);

struct Rule {
    pattern: String,
    /// This many bytes of a path are the folder that the rule came from, with its slash.
    base: usize,
    anchored: bool,
    only_folders: bool,
    negated: bool,
}

impl Ignore {
    /// Loads the rules that reach `folder` from above: the user's, the repository's, and those of
    /// each folder between. Outside a repository, the search for them stops at `project`.
    pub fn above(folder: &Path, project: &Path) -> Self {
        let mut rules = Self::default();
        let repository = repository_root(folder);
        if let Some(root) = repository {
            let shared = git_folder(root).map(|git| common_folder(&git).join("info/exclude"));
            for file in [excludes_file(root), shared].into_iter().flatten() {
                rules.load(&file, root);
            }
        }
        let top = repository.unwrap_or(project);
        let between: Vec<_> =
            folder.ancestors().skip(1).take_while(|above| above.starts_with(top)).collect();
        for above in between.into_iter().rev() {
            rules.enter(above);
        }
        rules
    }

    /// Says whether the rules so far hide a file of any name in `folder`, or a folder on the way.
    pub fn hide_all_of(&self, folder: &Path) -> bool {
        let top = repository_root(folder).unwrap_or(folder);
        let mut way = folder.ancestors().take_while(|above| *above != top);
        self.hides(&folder.join("\u{1}"), false) || way.any(|above| self.hides(above, true))
    }

    /// Adds a folder's own rules. The result is for [`Ignore::leave`].
    pub fn enter(&mut self, folder: &Path) -> usize {
        self.load(&folder.join(".gitignore"), folder)
    }

    /// Enters a folder as [`Ignore::enter`] does, with `rules` in place of its file.
    pub fn enter_with(&mut self, folder: &Path, rules: &[u8]) -> usize {
        let before = self.0.len();
        let base = folder.join("").as_os_str().len();
        self.0.extend(from_saved(rules).lines().filter_map(|line| Rule::parse(line, base)));
        before
    }

    pub fn leave(&mut self, entered: usize) {
        self.0.truncate(entered);
    }

    fn load(&mut self, file: &Path, folder: &Path) -> usize {
        self.enter_with(folder, &read_limited(file, MAX_FILE_BYTES).unwrap_or_default())
    }

    /// Says whether git ignores `path`, which is absolute and lies in the folder entered last.
    pub fn hides(&self, path: &Path, is_folder: bool) -> bool {
        let name = path.file_name().unwrap_or_default().as_bytes();
        let applies = |rule: &&Rule| {
            if rule.only_folders && !is_folder {
                false
            } else if rule.anchored {
                let below = path.as_os_str().as_bytes().get(rule.base..).unwrap_or_default();
                path_matches(rule.pattern.as_bytes(), below)
            } else {
                name_matches(rule.pattern.as_bytes(), name)
            }
        };
        name == b".git" || self.0.iter().rfind(applies).is_some_and(|rule| !rule.negated)
    }
}

impl Rule {
    fn parse(line: &str, base: usize) -> Option<Self> {
        let trimmed = line.trim_end_matches(' ');
        let escapes_a_space =
            trimmed.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
        let line = line.get(..trimmed.len() + usize::from(escapes_a_space))?;
        let positive = line.strip_prefix('!');
        let pattern = positive.unwrap_or(line);
        let folder = pattern.strip_suffix('/');
        let pattern = folder.unwrap_or(pattern);
        if pattern.is_empty() || line.starts_with('#') {
            return None;
        }
        Some(Self {
            pattern: pattern.strip_prefix('/').unwrap_or(pattern).into(),
            base,
            anchored: pattern.contains('/'),
            only_folders: folder.is_some(),
            negated: positive.is_some(),
        })
    }
}
