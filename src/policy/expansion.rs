//! The files that a command's words stand for, found as the shell would find them.

use super::shell::{Form, Part, Word};
use crate::config::paths::expand;
use crate::workspace::glob::name_matches;
use crate::workspace::scope::real_path;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

const MAX_MATCHES: usize = 10_000;
const MAX_VISITED: usize = 200_000;

/// `name` from `folder`, with `.` and `..` worked out and no link followed.
pub fn tidy(folder: &Path, name: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in folder.join(expand(name)).components() {
        if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
    }
    path
}

/// Each path that `word` may name from any of `folders`, as written and as it really leads.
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
        paths.extend(
            (real != path && path.components().all(|part| part != Component::ParentDir))
                .then_some(path),
        );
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
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        // Only a written dot matches a leading one. In some shells `.*` then matches `..` too.
        let fits = |name: &[u8]| {
            (!name.starts_with(b".") || !wanted.starts_with(b"*") && !wanted.starts_with(b"?"))
                && name_matches(wanted, name)
        };
        let children = |path: &PathBuf| {
            let names = path
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.file_name())
                .chain(["..".into()]);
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

/// What `part` may change, with all below it, when it writes to `word`, which leads to `path`.
/// `cp a .` changes `./a` and not the whole project.
pub fn changed(part: &Part, word: &Word, path: &Path) -> Vec<PathBuf> {
    let renames = |word: &Word| {
        word.form != Form::Literal
            || word.text.starts_with("--")
            || (word.text.starts_with('-') && word.text.contains('T'))
    };
    let inside = |source: &Word| {
        let name = source.text.trim_end_matches('/').rsplit('/').next()?;
        real_path(&path.join(name)).ok().filter(|_| !["", ".", "..", "~"].contains(&name))
    };
    let into_folder =
        path.is_dir() && !part.trees.contains(word) && !part.words.iter().any(renames);
    match part.words.first().map(|program| program.text.as_str()) {
        Some("mkdir" | "touch") => Some(Vec::new()),
        Some("cp" | "mv") if into_folder => part.trees.iter().map(inside).collect(),
        _ => None,
    }
    .unwrap_or(vec![path.into()])
}

/// Shows `see` everything below a folder, ignored or not. False if there was too much to see.
pub fn visit(folder: &Path, see: &mut dyn FnMut(&Path)) -> bool {
    let (mut pending, mut seen) = (vec![folder.to_path_buf()], 0);
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            seen += 1;
            if seen > MAX_VISITED {
                return false;
            }
            see(&entry.path());
            pending.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
        }
    }
    true
}
