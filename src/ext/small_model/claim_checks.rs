//! Questions a small model that stops, if the files on the disk contradict its answer.

use super::hints::{SmallModelHints, last_changed, short_text};
use super::text::{says_any, words};
use crate::agent::context::TurnContext;
use crate::base::text::clip;
use crate::message::Message;
use std::path::Path;

const MAX_WORDS: usize = 200;
const SKIPPED: &str =
    "You skipped a step. Call the edit tool now. After that, repeat the later steps.";
const CLAIMS: [&str; 13] = [
    "added", "changed", "copied", "created", "deleted", "fixed", "moved", "removed", "renamed",
    "replaced", "saved", "updated", "written",
];

pub fn doubt(hints: &SmallModelHints, turn: &TurnContext) -> Option<String> {
    skipped_edit(hints, turn)
        .or_else(|| missing_file(hints, turn))
        .or_else(|| half_replaced(hints, turn))
        .or_else(|| gave_up(turn))
        .or_else(|| idle_claim(turn))
}

fn claims_work(turn: &TurnContext) -> bool {
    says_any(&turn.summary.answer, &CLAIMS)
}

fn skipped_edit(hints: &SmallModelHints, turn: &TurnContext) -> Option<String> {
    let is_untouched = |(name, at): &(String, i64)| {
        turn.env.scope.readable(name).is_ok_and(|path| last_changed(&path) == Some(*at))
    };
    hints.to_edit.iter().any(is_untouched).then(|| SKIPPED.into())
}

fn missing_file(hints: &SmallModelHints, turn: &TurnContext) -> Option<String> {
    let answer = turn.summary.answer.to_lowercase();
    let name = hints.awaited.iter().find(|name| {
        // People name a file without its folder.
        let is_elsewhere = turn.history().seen.keys().any(|it| Path::new(it).ends_with(name));
        answer.contains(&name.to_lowercase())
            && !is_elsewhere
            && turn.env.scope.readable(name).is_ok_and(|path| !path.exists())
    })?;
    claims_work(turn).then(|| format!("{name} does not exist yet. Create {name} now."))
}

/// Notices that one of the task's words has taken another's place, but not everywhere.
fn half_replaced(hints: &SmallModelHints, turn: &TurnContext) -> Option<String> {
    let task = &hints.task;
    let is_thorough = says_any(task, &["everywhere", "rename", "replace all", "replace every"]);
    if !is_thorough {
        return None;
    }
    hints.shown.iter().find_map(|(name, before)| {
        let now = short_text(&turn.env, name)?;
        let times = |text: &str, word: &str| words(text).filter(|it| *it == word).count();
        let gained = |word| times(&now, word) as isize - times(before, word) as isize;
        let named: Vec<_> = words(task).take(MAX_WORDS).map(|it| (it, gained(it))).collect();
        let is_replaced = |gain: isize| gain < 0 && named.iter().any(|other| other.1 == -gain);
        let (word, _) = named.iter().find(|it| is_replaced(it.1) && times(&now, it.0) > 0)?;
        let line = now.lines().find(|line| times(line, word) > 0)?;
        Some(format!("This line of {name} still has {word}. Edit it too:\n{}", clip(line, 200)))
    })
}

fn gave_up(turn: &TurnContext) -> Option<String> {
    let Message::Result(last) = turn.history().messages.iter().nth_back(1)? else {
        return None;
    };
    // A command that fails may be the very answer.
    let is_mistake = last.outcome.detail.is_none() || says_any(&turn.summary.answer, &["sorry"]);
    let nudge = "Your last tool call failed. Try again in another way.";
    (last.outcome.is_error && is_mistake).then(|| nudge.into())
}

fn idle_claim(turn: &TurnContext) -> Option<String> {
    let nudge = "No file has been changed yet. If the task needs a change, make it now with write; if \
         not, repeat your answer.";
    (claims_work(turn) && !turn.has_acted()).then(|| nudge.into())
}
