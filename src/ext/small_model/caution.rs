//! Reasons not to do what a tiny model has chosen. It cannot tell "delete a.txt" from "delete a line
//! of a.txt", nor a question from a request, so the form of the task must leave no such doubt.

use super::action::Action;
use super::project::{Named, base_name, extension, path_words};

/// A task that deletes a file may have this many characters besides its name.
const MAX_DELETE_CHARS: usize = 24;
const MAX_DELETE_WORDS: usize = 3;

/// Returns why an action that changes something is not taken.
pub fn doubt(action: Action, task: &str, named: &Named) -> Option<&'static str> {
    let task = task.trim();
    let is_one_sentence = !task.contains(". ") && !task.contains("? ") && !task.contains('。');
    if is_one_sentence && task.ends_with(['?', '？', '؟']) {
        return Some("this is a question. To have it done, say so without a question mark");
    }
    match action {
        Action::Delete if !is_plain_removal(task, named) => Some(
            "it is not clear that whole files are to go. To delete one, say only `delete NAME`; \
             to remove a line, quote it",
        ),
        Action::Rename if named.files.iter().any(|it| times_named(task, it) > 1) => {
            Some("the task has more than one step. Give them one at a time")
        }
        _ => None,
    }
}

fn times_named(task: &str, file: &str) -> usize {
    path_words(task).filter(|word| base_name(word) == base_name(file)).count()
}

/// Says whether the task has little in it but one file's name, or spells an ending such as `.tmp`.
fn is_plain_removal(task: &str, named: &Named) -> bool {
    let rest = named.rest_of(task);
    let words = rest.split_whitespace().filter(|word| word.contains(char::is_alphanumeric));
    let is_short = words.count() <= MAX_DELETE_WORDS && rest.chars().count() <= MAX_DELETE_CHARS;
    match &named.files[..] {
        [] => named.of_kind.iter().all(|file| task.contains(&format!(".{}", extension(file)))),
        [_] => is_short,
        _ => false,
    }
}

/// Says whether a mode that the model has made up is safe for a file that has the mode `old`. It may
/// let no one else read or write, and may make only a program runnable.
pub fn is_modest(mode: &str, old: u32, is_program: bool) -> bool {
    let (shares, runs) = match u32::from_str_radix(mode, 8) {
        Ok(new) => (new & !old & 0o7066 != 0, new & !old & 0o111 != 0),
        Err(_) => {
            let mut grants = mode.split(',').filter_map(|clause| clause.split_once(['+', '=']));
            let shares = grants.clone().any(|(who, what)| who != "u" && what.contains(['r', 'w']));
            (shares, grants.any(|(_, what)| what.contains('x')))
        }
    };
    !shares && (is_program || !runs)
}
