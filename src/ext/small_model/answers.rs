//! Answers a question from the project's text. A tiny model is shown only the lines that bear on it,
//! and is not asked to count.

use super::project::extension;
use super::relevance::{Words, shared_phrase};
use crate::agent::context::TurnContext;
use crate::agent::extension::TurnResult;
use crate::agent::model::request::auxiliary_reply;
use crate::base::text::{clip, count};
use crate::journal::views::payloads::{Purpose, Question};

pub const MAX_WHOLE_BYTES: usize = 1200;

/// Holds a file's name and its text.
pub type Text = (String, String);

pub fn count_lines(task: &str, texts: &[Text]) -> Option<String> {
    let all: String = texts.iter().flat_map(|(_, text)| [text, "\n"]).collect();
    let phrase = shared_phrase(task, &all)?;
    // What stands in only one line is more likely asked about than counted.
    all.lines().filter(|line| line.contains(&phrase)).nth(1)?;
    let mut found = Vec::new();
    for (name, text) in texts {
        let lines = text.lines().filter(|line| line.contains(&phrase)).count();
        if lines > 0 {
            found.push(format!("{name} has \"{phrase}\" in {}.", count(lines, "line")));
        }
    }
    Some(found.join("\n"))
}

pub fn look_up(
    turn: &mut TurnContext,
    task: &str,
    words: &Words,
    texts: &[Text],
) -> TurnResult<Option<String>> {
    let facts = facts(words, texts);
    if facts.is_empty() {
        return Ok(None);
    }
    let role = "Answer the user's question briefly, from the facts given.";
    let question = Question::new(role, format!("{facts}\n\n{task}"), 200, false);
    let reply = auxiliary_reply(turn, Purpose::Question(question.into()))?;
    Ok(reply.map(|reply| reply.text()).filter(|answer| !answer.trim().is_empty()))
}

fn facts(words: &Words, texts: &[Text]) -> String {
    if texts.iter().map(|(_, text)| text.len()).sum::<usize>() < MAX_WHOLE_BYTES {
        return texts.iter().map(|(name, text)| format!("{name}:\n```\n{text}```\n")).collect();
    }
    let mut lines = Vec::new();
    let mut owners = Vec::new();
    for text in texts {
        lines.extend(text.1.lines());
        owners.resize(lines.len(), text);
    }
    let mut facts = String::new();
    for place in words.places(&lines) {
        let (name, text) = owners[place.start];
        if facts.is_empty() && matches!(extension(name), "csv" | "tsv") {
            facts = format!("{name}: {}\n", clip(text.lines().next().unwrap_or_default(), 300));
        }
        facts += &format!("{name}: {}\n", clip(&lines[place].join("\n"), 400));
    }
    facts
}
