//! Completes the last word of a line as a path. It may start with `@`.

use crate::config::paths::expand;
use crate::sys::folder;
use std::path::Path;

/// Returns what comes before the path that a line ends in, and that path.
pub fn split(line: &str) -> (&str, &str) {
    let word = line.rsplit(char::is_whitespace).next().unwrap_or_default();
    line.split_at(line.len() - word.strip_prefix('@').unwrap_or(word).len())
}

/// Lists what `typed` could become. A folder ends in a slash, and a file in a space.
pub fn paths(project: &Path, typed: &str) -> Vec<String> {
    let (parent, start) = typed.split_at(typed.rfind('/').map_or(0, |at| at + 1));
    let place = project.join(expand(parent));
    let mut found = Vec::new();
    for (name, _) in folder::list(&place).unwrap_or_default() {
        let Some(name) = name.to_str().filter(|name| name.starts_with(start)) else { continue };
        if !(start.is_empty() && name.starts_with('.')) {
            let end = if place.join(name).is_dir() { '/' } else { ' ' };
            found.push(format!("{parent}{name}{end}"));
        }
    }
    found
}

pub fn shared_start(choices: Vec<String>) -> Option<String> {
    choices.into_iter().reduce(|a, b| {
        a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|it| it.0).collect()
    })
}
