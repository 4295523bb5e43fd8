//! Fills a command's or a skill's body in: its `$` forms, and its inline commands. The body is read
//! once, so nothing in the arguments or in a command's output is filled in again.

use crate::base::text::{shell_word, tail};

pub type RunInline<'a> = &'a mut dyn FnMut(&str) -> String;

const ALL: &str = "ARGUMENTS";
/// The start of an awk program is sought this far back, which keeps the time linear.
const MAX_AWK_BYTES: usize = 4096;

enum Placeholder {
    All,
    /// `$ARGUMENTS[N]` always counts from zero.
    Indexed(usize),
    /// `$N` counts from zero only in a body that shows that it does.
    Numbered(usize),
}

struct Filler<'a> {
    arguments: &'a str,
    words: Vec<&'a str>,
    /// `$N` stands for the first word if N is this. In a skill it stands for none.
    first: Option<usize>,
    has_placed: bool,
}

/// Arguments that have no place in the body follow it. `$N` is filled in only if `numbered`.
pub fn fill(body: &str, arguments: &str, numbered: bool, run: RunInline) -> String {
    let is_first = |it| matches!(it, Some((Placeholder::Indexed(0) | Placeholder::Numbered(0), _)));
    let from_zero = body.match_indices('$').any(|(at, _)| is_first(placeholder(body, at)));
    let first = numbered.then_some(usize::from(!from_zero));
    let mut filler = Filler { arguments, words: words(arguments), first, has_placed: false };
    let mut text = String::new();
    let mut rest = body;
    while let Some((before, command, after)) = next_command(rest) {
        text += &filler.fill(before, false);
        text += &run(&filler.fill(command, true));
        rest = after;
    }
    text += &filler.fill(rest, false);
    if filler.has_placed || arguments.is_empty() { text } else { format!("{text}\n\n{arguments}") }
}

/// Splits a text around the first ``!`command` `` that opens a word.
fn next_command(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("!`").find_map(|(at, _)| {
        let before = &text[..at];
        let (command, after) = text[at + 2..].split_once('`')?;
        let opens_word = before.chars().next_back().is_none_or(char::is_whitespace);
        (opens_word && !command.trim().is_empty()).then_some((before, command, after))
    })
}

impl<'a> Filler<'a> {
    fn fill(&mut self, body: &str, is_command: bool) -> String {
        let mut text = String::new();
        let mut copied = 0;
        for (at, _) in body.match_indices('$') {
            if is_escaped(body, at) {
                text += &body[copied..at - 1];
                copied = at;
            } else if let Some((placeholder, length)) = placeholder(body, at)
                && let Some(value) = self.value(placeholder)
            {
                text += &body[copied..at];
                text += &if is_command { as_data(value, &body[..at]) } else { value.into() };
                copied = at + length;
                self.has_placed = true;
            }
        }
        text + &body[copied..]
    }

    /// A `$N` with no word for it stays, since it may be a price.
    fn value(&self, placeholder: Placeholder) -> Option<&'a str> {
        match placeholder {
            Placeholder::All => Some(self.arguments),
            Placeholder::Indexed(index) => Some(self.words.get(index).copied().unwrap_or_default()),
            Placeholder::Numbered(number) => {
                self.words.get(number.checked_sub(self.first?)?).copied()
            }
        }
    }
}

/// Quotes a value for the place that follows `before` in a command, so that it cannot run.
fn as_data(value: &str, before: &str) -> String {
    let mut quote = None;
    let mut chars = before.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => drop(chars.next()),
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
    }
    match quote {
        Some(_) if shell_word(value) == value => value.into(),
        Some(quote) => format!("{quote}{}{quote}", shell_word(value)),
        None => words(value).into_iter().map(shell_word).collect::<Vec<_>>().join(" "),
    }
}

/// A backslash keeps what would otherwise be filled in. Any other belongs to the text.
fn is_escaped(body: &str, at: usize) -> bool {
    let name = &body[at + 1..];
    body[..at].ends_with('\\')
        && (name.starts_with(ALL) || name.starts_with(|c: char| c.is_ascii_digit()))
}

/// Reads the placeholder that the `$` at `at` begins, if it does, and gives its length.
fn placeholder(body: &str, at: usize) -> Option<(Placeholder, usize)> {
    let name = &body[at + 1..];
    if is_escaped(body, at) {
        return None;
    } else if let Some(rest) = name.strip_prefix(ALL) {
        let indexed = rest.strip_prefix('[').and_then(|rest| {
            let digits = rest.split_once(']')?.0;
            Some((Placeholder::Indexed(digits.parse().ok()?), ALL.len() + digits.len() + 3))
        });
        return indexed.or(Some((Placeholder::All, ALL.len() + 1)));
    }
    match name.as_bytes() {
        // These are sums of money, such as $10, $1k, $1.50 and $2,000.
        [_, b'0'..=b'9' | b'k' | b'K' | b'M', ..] | [_, b'.' | b',', b'0'..=b'9', ..] => None,
        [digit @ b'0'..=b'9', ..] if !is_in_awk(tail(&body[..at], MAX_AWK_BYTES)) => {
            Some((Placeholder::Numbered(usize::from(digit - b'0')), 2))
        }
        _ => None,
    }
}

/// Says whether a text ends inside the quoted program of an awk or perl command.
fn is_in_awk(before: &str) -> bool {
    let Some(start) = before.rfind("awk ").max(before.rfind("perl ")) else { return false };
    let command = &before[start..];
    let mut unquoted = command.split('\'').step_by(2);
    let has_ended = unquoted.any(|words| words.contains(['`', '\n', '|', ';']));
    !has_ended && command.matches('\'').count() % 2 == 1
}

/// Splits `text` at white space, except within quotes that open a word and are closed.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while !text.is_empty() {
        let quoted = |quote| text.strip_prefix(quote)?.split_once(quote);
        let split = quoted('"').or_else(|| quoted('\''));
        let (word, rest) = split.or(text.split_once(char::is_whitespace)).unwrap_or((text, ""));
        words.push(word);
        text = rest.trim_start();
    }
    words
}

#[test]
fn fuzz_template() {
    use crate::base::testing::*;

    let seeds = ["é $1 \\$2 $ARGUMENTS[0] ${1} $5.00 awk '{print $1}' !`echo \"$ARGUMENTS\"` $@"];
    fuzz_text("template", &seeds, |body| fill(body, "a 'b é'", true, &mut |_| "x".into()).len());
}
