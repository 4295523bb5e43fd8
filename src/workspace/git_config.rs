//! Reads a setting from git's configuration files (git-config(1)), without running git.

use super::git_index::{common_folder, git_folder};
use super::glob::path_matches;
use crate::base::text::from_saved;
use crate::config::paths::{expand, xdg};
use crate::sys::io::read_limited;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_FILES: usize = 50;

/// Returns the user's file of ignore rules, as git sees it in the checkout at `root`.
pub fn excludes_file(root: &Path) -> Option<PathBuf> {
    let own = xdg("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("git"));
    let git = git_folder(root).unwrap_or_default();
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let mut files = Vec::new();
    if variable("GIT_CONFIG_NOSYSTEM").is_none() {
        files.push(variable("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into()));
    }
    match variable("GIT_CONFIG_GLOBAL") {
        Some(file) => files.push(file),
        None => {
            files.extend(own.iter().map(|it| it.join("config")).chain([expand("~/.gitconfig")]))
        }
    }
    files.extend([common_folder(&git).join("config"), git.join("config.worktree")]);
    let mut reader = Reader { git, files_left: MAX_FILES, found: None };
    for file in files {
        reader.read(&file);
    }
    reader.found.map(|name| root.join(expand(&name))).or(own.map(|it| it.join("ignore")))
}

struct Reader {
    git: PathBuf,
    /// Files may include each other in a circle.
    files_left: usize,
    found: Option<String>,
}

impl Reader {
    fn read(&mut self, file: &Path) {
        let Some(left) = self.files_left.checked_sub(1) else { return };
        self.files_left = left;
        let folder = file.parent().unwrap_or(file);
        let text = from_saved(&read_limited(file, MAX_FILE_BYTES).unwrap_or_default());
        let mut section = "";
        for mut line in text.lines().map(str::trim) {
            if let Some(header) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
                (section, line) = header;
            }
            let Some((key, written)) = line.split_once('=') else { continue };
            let (name, condition) = section.split_once(' ').unwrap_or((section, ""));
            match &*format!("{name}.{}", key.trim()).to_ascii_lowercase() {
                "core.excludesfile" => self.found = Some(value(written)),
                "includeif.path" if !self.holds(condition, folder) => {}
                "include.path" | "includeif.path" => {
                    self.read(&folder.join(expand(&value(written))))
                }
                _ => {}
            }
        }
    }

    /// Judges the condition of an `includeIf`. Only those on git's folder are known.
    fn holds(&self, condition: &str, folder: &Path) -> bool {
        let Some(("gitdir" | "gitdir/i", pattern)) =
            condition.trim_matches([' ', '"']).split_once(':')
        else {
            return false;
        };
        let below = if pattern.ends_with('/') { "**" } else { "" };
        let pattern = match pattern.strip_prefix("./") {
            Some(inside) => folder.join(format!("{inside}{below}")),
            None => Path::new("/**").join(expand(&format!("{pattern}{below}"))),
        };
        path_matches(pattern.as_os_str().as_bytes(), self.git.as_os_str().as_bytes())
    }
}

/// Returns a value without its quotes or the comment after it.
fn value(written: &str) -> String {
    let mut value = String::new();
    let mut is_quoted = false;
    let mut chars = written.chars();
    while let Some(c) = chars.next() {
        match c {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => value.extend(chars.next()),
            _ => value.push(c),
        }
    }
    value.trim().into()
}
