//! Finds the files that a command's words stand for, as the shell would.

use super::shell::{Form, Part, Word};
use crate::config::env;
use crate::config::paths::expand;
use crate::workspace::glob::name_matches;
use crate::workspace::repository_root;
use crate::workspace::scope::real_path;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// These can make ripgrep read what git ignores.
pub const RIPGREP_FILES: [&str; 2] = [".ignore", ".rgignore"];
const MAX_MATCHES: usize = 10_000;
const MAX_VISITED: usize = 200_000;

/// Joins `name` to `folder` and resolves `.` and `..`, without following links.
pub fn tidy(folder: &Path, name: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in folder.join(expand(name)).components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path
}

/// Lists each path that `word` may name from any of `folders`, as written and with links resolved.
/// Returns `None` if the paths cannot be known.
pub fn paths(word: &Word, folders: Option<&[PathBuf]>) -> Option<Vec<PathBuf>> {
    let root = [PathBuf::from("/")];
    let folders = if expand(&word.text).is_absolute() { &root[..] } else { folders? };
    let mut found = Vec::new();
    for folder in folders {
        match word.form {
            Form::Dynamic => return None,
            Form::Literal => {}
            Form::Glob => found.extend(matches(folder, &expand(&word.text))?),
        }
        // A pattern that matches nothing is passed on as it is.
        found.extend([tidy(folder, &word.text), folder.join(expand(&word.text))]);
    }
    let mut paths = Vec::new();
    for path in found {
        let real = real_path(&path).ok()?;
        if real != path && path.components().all(|part| part != Component::ParentDir) {
            paths.push(path);
        }
        paths.push(real);
        paths.dedup();
    }
    Some(paths)
}

fn matches(folder: &Path, pattern: &Path) -> Option<Vec<PathBuf>> {
    let mut found = vec![folder.to_path_buf()];
    for part in pattern.components() {
        let wanted = part.as_os_str().as_bytes();
        if !wanted.iter().any(|byte| b"*?[\\".contains(byte)) {
            for path in &mut found {
                path.push(part);
            }
            continue;
        }
        // Only a written dot matches a leading one. In some shells `.*` then matches `..` too.
        let fits = |name: &[u8]| {
            (!name.starts_with(b".") || !wanted.starts_with(b"*") && !wanted.starts_with(b"?"))
                && name_matches(wanted, name)
        };
        let children = |path: &PathBuf| {
            let entries = path.read_dir().into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name()).chain(["..".into()]);
            names
                .filter(|name| fits(name.as_bytes()))
                .map(|name| path.join(name))
                .take(MAX_MATCHES + 1)
                .collect::<Vec<_>>()
        };
        found = found.iter().flat_map(children).take(MAX_MATCHES + 1).collect();
        if found.len() > MAX_MATCHES {
            return None;
        }
    }
    Some(found)
}

/// Lists what `part` may change, with all below it, by writing to `word`, which leads to `path`.
/// For example, `cp a .` changes `./a` and not the whole project.
pub fn changed(part: &Part, word: &Word, path: &Path) -> Vec<PathBuf> {
    let renames = |word: &Word| {
        word.form != Form::Literal
            || word.text.starts_with("--")
            || (word.text.starts_with('-') && word.text.contains('T'))
    };
    let inside = |source: &Word| {
        let name = source.text.trim_end_matches('/').rsplit('/').next()?;
        if matches!(name, "" | "." | ".." | "~") { None } else { real_path(&path.join(name)).ok() }
    };
    let into_folder =
        path.is_dir() && !part.trees.contains(word) && !part.words.iter().any(renames);
    let narrower = match part.words.first().map(|program| program.text.as_str()) {
        Some("mkdir" | "touch") => Some(Vec::new()),
        Some("cp" | "mv") if into_folder => part.trees.iter().map(inside).collect(),
        _ => None,
    };
    narrower.unwrap_or(vec![path.into()])
}

/// Says whether ripgrep skips all that git ignores in `folder`, unless that has one of its own files.
pub fn only_git_ignores(folder: &Path) -> bool {
    let has_own = |above: &Path| RIPGREP_FILES.iter().any(|name| above.join(name).exists());
    repository_root(folder).is_some()
        && env("RIPGREP_CONFIG_PATH").is_none()
        && !folder.ancestors().any(has_own)
}

/// Calls `see` on everything below `folder`, ignored or not. Returns false if there was too much.
pub fn visit(folder: &Path, see: &mut dyn FnMut(&Path)) -> bool {
    let mut pending = vec![folder.to_path_buf()];
    let mut seen = 0;
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            seen += 1;
            if seen > MAX_VISITED {
                return false;
            }
            see(&entry.path());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            }
        }
    }
    true
}
