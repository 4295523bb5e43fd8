//! Reads a task's words, and quotes files for a small model.

use crate::base::text::count;

const MAX_NAMES: usize = 32;

pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-/".contains(c));
    let has_extension = |word: &&str| {
        word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic))
    };
    words.map(|word| word.trim_end_matches('.')).filter(has_extension).take(MAX_NAMES)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

pub fn says_any(text: &str, phrases: &[&str]) -> bool {
    let spaced = format!(" {} ", words(text).collect::<Vec<_>>().join(" ").to_lowercase());
    phrases.iter().any(|phrase| spaced.contains(&format!(" {phrase} ")))
}

pub fn quoted(name: &str, text: &str) -> String {
    let lines = count(text.lines().count(), "line");
    format!("{name} ({lines}):\n```\n{}\n```\n", text.trim_end_matches('\n'))
}

/// Says whether a sentence, or a step in one, opens with "edit NAME" or the like.
pub fn orders_edit(task: &str, name: &str) -> bool {
    let task = format!(". {}", task.to_lowercase().replace(['`', '\n'], " "));
    let opens = |verb: &str| {
        let leads = [".", "then", "please"];
        leads.iter().any(|lead| task.contains(&format!("{lead} {verb} {}", name.to_lowercase())))
    };
    ["edit", "change", "fix", "update"].into_iter().any(opens)
}
