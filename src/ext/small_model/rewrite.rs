//! Changes a file by a separate short request. A tiny model cannot fill in an edit's two strings, but
//! it can copy a few lines with a change, once its reply has been begun for it.

use super::project::{extension, path_words};
use super::relevance::Words;
use super::soundness::{fault, has_quotations, keep_asked, moves_much};
use crate::agent::context::TurnContext;
use crate::agent::extension::TurnResult;
use crate::agent::model::request::auxiliary_reply;
use crate::journal::views::payloads::{Purpose, Question};
use std::ops::Range;

/// A longer file is rewritten only where the task bears on it.
const MAX_WHOLE_BYTES: usize = 1000;
const MAX_PART_BYTES: usize = 2000;
/// Each of three wordings is tried as the model likes it best, and then at random.
const TRIES: usize = 6;
const WORDINGS: usize = 3;

pub struct Rewrite {
    pub name: String,
    /// This is the file's text before any attempt.
    pub original: String,
    task: String,
    /// The check printed this about the file.
    error: String,
    words: Words,
    places: Vec<Range<usize>>,
    tries: usize,
    /// These texts have been offered already.
    offered: Vec<String>,
}

/// Asks for a block of text, and begins the reply with `lead` and the opening of that block.
pub fn ask_for_block(
    turn: &mut TurnContext,
    question: Question,
    lead: &str,
    fence: &str,
    name: &str,
) -> TurnResult<Option<String>> {
    let opening = format!("{lead}{fence}{}\n", extension(name));
    let question =
        Question { opening: Some(opening.clone()), stop: Some(fence.into()), ..question };
    let reply = auxiliary_reply(turn, Purpose::Question(question.into()))?;
    let Some(text) = reply.filter(|reply| !reply.cut).map(|reply| reply.text()) else {
        return Ok(None);
    };
    // One server repeats the opening, and another does not.
    let block = text.strip_prefix(&opening).unwrap_or(&text);
    let block = block.split(fence).next().unwrap_or_default().trim_end();
    Ok((!block.is_empty()).then(|| format!("{block}\n")))
}

/// Returns the number of the first line of `name` that a compiler or a traceback points to.
pub fn line_in_error(name: &str, error: &str) -> Option<usize> {
    error.split(name).skip(1).find_map(|after| {
        let after = after.strip_prefix(':').or(after.strip_prefix("\", line "))?;
        let number = after.trim_start_matches(" line ").split(|c: char| !c.is_ascii_digit()).next();
        number?.parse().ok()
    })
}

impl Rewrite {
    pub fn new(name: &str, original: String, task: &str, words: Words, error: &str) -> Self {
        let lines: Vec<_> = original.split_inclusive('\n').collect();
        let around =
            |line: usize| line.saturating_sub(4).min(lines.len())..(line + 1).min(lines.len());
        let mut places = Vec::new();
        if original.len() <= MAX_WHOLE_BYTES {
            places.push(0..lines.len());
        } else if let Some(line) = line_in_error(name, error) {
            places.push(around(line));
        } else {
            places = words.places(&lines);
        }
        if places.is_empty() {
            // Nothing that the task names is there yet, so it goes at the end.
            places.push(around(lines.len()));
        }
        places.retain(|place| lines[place.clone()].concat().len() <= MAX_PART_BYTES);
        let [name, task, error] = [name, task, error].map(String::from);
        Self { name, original, task, error, words, places, tries: 0, offered: Vec::new() }
    }

    /// Returns a new text for the file that is sound and has not been offered, while tries are left.
    /// Each attempt starts from the original.
    pub fn next_attempt(&mut self, turn: &mut TurnContext) -> TurnResult<Option<String>> {
        let first = self.tries;
        let lines: Vec<_> = self.original.split_inclusive('\n').collect();
        let mut text = self.original.clone();
        for place in self.places.iter().rev() {
            let start = lines[..place.start].concat().len();
            let old = lines[place.clone()].concat();
            for attempt in first..TRIES {
                turn.check_budget()?;
                self.tries = self.tries.max(attempt + 1);
                let Some(new) = self.ask(turn, &old, attempt)? else { continue };
                // What mends an error need share no word with the task.
                let ended = format!("{}\n", old.strip_suffix('\n').unwrap_or(&old));
                let mut new =
                    keep_asked(&ended, &new, self.error.is_empty().then_some(&self.words));
                new.truncate(new.len().saturating_sub(ended.len() - old.len()));
                let changed = [&text[..start], &new, &text[start + old.len()..]].concat();
                if !new.split_whitespace().eq(old.split_whitespace())
                    && self.is_within_task(&old, &new)
                    && fault(&self.name, &text, &changed).is_none()
                    && !self.offered.contains(&changed)
                {
                    text = changed;
                    break;
                }
            }
        }
        self.offered.push(text.clone());
        Ok((text != self.original).then_some(text))
    }

    /// Many lines may change if each has a word of the task, as when something is renamed.
    fn is_within_task(&self, old: &str, new: &str) -> bool {
        let is_renaming = old.lines().count() == new.lines().count()
            && old
                .lines()
                .zip(new.lines())
                .all(|(old, new)| old == new || self.words.bearing_on(old) == 2);
        // Asked for something that is no edit, a model writes a file's name in place of its text.
        let is_name = |word: &str| extension(word).starts_with(char::is_alphabetic);
        let names_a_file = path_words(&self.task).any(|word| is_name(word) && new.contains(word));
        let keeps_nothing = old.split_whitespace().all(|word| !new.contains(word));
        (is_renaming || !moves_much(old, new))
            && !(names_a_file && keeps_nothing && !old.contains('.'))
            && (!self.error.is_empty() || has_quotations(&self.task, &self.original, new))
    }

    fn ask(&self, turn: &mut TurnContext, old: &str, attempt: usize) -> TurnResult<Option<String>> {
        let Self { name, task, error, .. } = self;
        let fence = if old.contains("```") { "````" } else { "```" };
        let quoted = format!("{fence}{}\n{}\n{fence}", extension(name), old.trim_end_matches('\n'));
        let asked =
            if error.is_empty() { task.clone() } else { format!("{task}\n\nThe error:\n{error}") };
        let (role, text, lead) = match attempt % WORDINGS {
            0 => (
                "You edit files. Reply with the whole new file and nothing else.",
                format!("{name}:\n{quoted}\n\n{asked}"),
                String::new(),
            ),
            1 => (
                "You edit files. Make only the change that is asked for, and keep every other line as it is.",
                format!(
                    "Request: {asked}\n\n{name} now:\n{quoted}\n\nRequest: {task}\nWrite the updated {name}."
                ),
                format!("Here is the updated {name}:\n"),
            ),
            _ => (
                "You are a careful programmer.",
                format!("{quoted}\n{asked}"),
                format!("Done. The new content of {name} is:\n"),
            ),
        };
        let question = Question::new(role, text, old.len() / 2 + 60, attempt >= WORDINGS);
        ask_for_block(turn, question, &lead, fence, name)
    }
}
