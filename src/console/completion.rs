//! Completes the last word of a line as a path. It may start with `@`.

use crate::config::paths::expand;
use crate::sys::folder;
use std::path::Path;

/// These are written with a backslash in a path, as a shell's completion does.
const SPECIAL: &str = " '\"`$&;|<>()*?\\";

/// Returns what comes before the path that a line ends in, and that path.
pub fn split(line: &str) -> (&str, &str) {
    let is_gap =
        |at: usize, c: char| (c.is_whitespace() || c == '(') && !line[..at].ends_with('\\');
    let gap = line.char_indices().rfind(|&(at, c)| is_gap(at, c));
    let word = &line[gap.map_or(0, |(at, c)| at + c.len_utf8())..];
    line.split_at(line.len() - word.strip_prefix('@').unwrap_or(word).len())
}

fn escape(name: &str) -> String {
    name.chars().flat_map(|c| SPECIAL.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Lists what `typed` could become. A folder ends in a slash, and a file in a space.
pub fn paths(project: &Path, typed: &str) -> Vec<String> {
    let (parent, start) = typed.split_at(typed.rfind('/').map_or(0, |at| at + 1));
    let place = project.join(expand(&parent.replace('\\', "")));
    let mut found = Vec::new();
    for (name, _) in folder::list(&place).unwrap_or_default() {
        let Some(name) = name.to_str().filter(|name| escape(name).starts_with(start)) else {
            continue;
        };
        if !(start.is_empty() && name.starts_with('.')) {
            let end = if place.join(name).is_dir() { '/' } else { ' ' };
            found.push(format!("{parent}{}{end}", escape(name)));
        }
    }
    found
}

pub fn shared_start(choices: Vec<String>) -> Option<String> {
    choices.into_iter().reduce(|a, b| {
        a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|it| it.0).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_a_space_is_completed_as_a_shell_would() {
        let project = tempfile::tempdir().unwrap();
        std::fs::create_dir(project.path().join("my docs")).unwrap();
        std::fs::write(project.path().join("my docs/a (1).txt"), "").unwrap();
        assert_eq!(paths(project.path(), "my"), [r"my\ docs/"]);
        let (before, typed) = split(r"see (@my\ docs/a");
        assert_eq!(before, "see (@");
        assert_eq!(paths(project.path(), typed), [r"my\ docs/a\ \(1\).txt "]);
    }
}
