//! Which files below a folder a recursive program reads.

use super::options::Arguments;
use crate::workspace::glob::name_matches;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// By default a program reads every file, and follows no link.
#[derive(Debug, Default)]
pub struct Search {
    /// If there are any of these patterns, a file's name must match one.
    names: Vec<String>,
    skipped_folders: Vec<String>,
    pub skips_ignored: bool,
    pub follows_links: bool,
}

impl Search {
    pub(super) fn of_grep(parsed: &Arguments) -> Self {
        let texts = |names| Vec::from_iter(parsed.values(names).into_iter().map(|word| word.text));
        let mut search = Self { follows_links: parsed.has("R"), ..Self::default() };
        // After an `--exclude`, a file that matches nothing is read.
        if !parsed.uncertain && !parsed.unlisted && !parsed.has("exclude") {
            search.names = texts("include");
            search.skipped_folders = texts("exclude-dir");
        }
        search
    }

    /// `below` is a path from the folder that is searched.
    pub fn reads(&self, below: &Path) -> bool {
        let fits = |patterns: &[String], path: &Path| {
            let name = path.file_name().unwrap_or_default().as_bytes();
            patterns.iter().any(|pattern| name_matches(pattern.as_bytes(), name))
        };
        let is_plain = self.names.iter().all(|it| !it.contains(['[', '\\', '/']));
        (self.names.is_empty() || !is_plain || fits(&self.names, below))
            && !below.ancestors().skip(1).any(|folder| fits(&self.skipped_folders, folder))
    }
}
