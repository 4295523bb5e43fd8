//! Lists the habits of models, by their ids. Encoders ask for a habit, and never look at an id.
//!
//! Old journals rebuild their requests through the first five habits, so their rows may not change.
//! The others reach a request only through the recorded [`super::model::Model`].

use super::catalog::Price;

#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    /// On Messages, the model takes a budget of thinking tokens.
    ThinkingBudget,
    /// The model's thinking is a budget, and its tool results have no images.
    OldGemini,
    /// The model refuses to be asked for its reasoning.
    CannotReason,
    /// On Chat Completions, the model refuses tools unless it is told not to reason.
    ChatToolsForbidEffort,
    /// The model caches a prompt only when asked to.
    CachesOnRequest,
    /// The model's tools work only on Responses.
    NeedsResponses,
    /// On Messages, the model thinks unless it is told not to.
    ThinksUnlessTold,
    /// The model takes only these efforts. The first row that fits decides.
    Efforts(&'static str),
    /// These are its maker's dollars for a million tokens: input, cache read, cache write, output.
    Costs([f64; 4]),
    /// Above this much input, input costs twice as much, and output one and a half times.
    DearerAbove(u64),
}

use Habit::*;

/// A pattern is found anywhere in an id, unless `^` or `$` ties it to the start or the end.
const FAMILIES: [(&str, Habit); 21] = [
    ("claude-3 -4-0 -4-1 -4-2025 -4-5", ThinkingBudget),
    ("gemini-1 gemini-2", OldGemini),
    ("^gpt-3 ^gpt-4", CannotReason),
    ("^gpt-5.6 ^gpt-6", ChatToolsForbidEffort),
    ("claude", CachesOnRequest),
    ("^gpt-6", NeedsResponses),
    ("sonnet-5 opus-5 haiku-5-5", ThinksUnlessTold),
    ("^gpt-3 ^gpt-4 claude-3-5 claude-3-haiku claude-3-opus", Efforts("")),
    ("gemini-2.5-pro", Efforts("minimal low medium high xhigh max")),
    ("-astra gpt-6.1-sol gpt-6.2-sol", Efforts("low medium high xhigh max")),
    ("gpt-5.5", Efforts("none low medium high xhigh max")),
    ("gpt-oss mistral-large", Efforts("low medium high")),
    ("mistral-small mistral-medium", Efforts("none high")),
    ("gemini-3.5-flash", Efforts("minimal low medium high")),
    ("gemini-3", Efforts("low medium high")),
    ("claude-sonnet-5- claude-opus-5- claude-fable", Efforts("low medium high xhigh max")),
    ("claude-sonnet-5 claude-opus-5 claude-haiku-5", Efforts("none low medium high xhigh max")),
    ("claude-sonnet-5-5$", Costs([2.0, 0.1, 2.5, 10.0])),
    ("gpt-5.5$", Costs([5.0, 0.5, 5.0, 30.0])),
    ("gemini-3.5-flash$", Costs([1.5, 0.15, 1.5, 9.0])),
    ("gpt-5.5$", DearerAbove(272_000)),
];

fn habits(id: &str) -> impl Iterator<Item = Habit> {
    let fits = move |pattern: &str| match (pattern.strip_prefix('^'), pattern.strip_suffix('$')) {
        (Some(start), _) => id.starts_with(start),
        (_, Some(end)) => id.ends_with(end),
        _ => id.contains(pattern),
    };
    FAMILIES.iter().filter(move |(patterns, _)| patterns.split(' ').any(fits)).map(|row| row.1)
}

pub fn has(id: &str, habit: Habit) -> bool {
    habits(id).any(|own| own == habit)
}

/// Returns the efforts that a model takes, with spaces between them, if they are known.
pub fn efforts(id: &str) -> Option<&'static str> {
    habits(id).find_map(|habit| if let Efforts(efforts) = habit { Some(efforts) } else { None })
}

pub fn list_price(id: &str) -> Option<Price> {
    habits(id).find_map(|habit| {
        let Costs([input, read, write, output]) = habit else { return None };
        Some(Price { input, output, cache_read: Some(read), cache_write: Some(write) })
    })
}

pub fn is_dearer(id: &str, input_tokens: u64) -> bool {
    habits(id).any(|habit| matches!(habit, DearerAbove(limit) if input_tokens > limit))
}
