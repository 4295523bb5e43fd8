//! Checks a tiny model's change to a file, and takes back what the task did not ask for.

use super::project::extension;
use super::relevance::{Words, indent};
use crate::base::json::Node;
use crate::base::text::similarity;
use crate::workspace::diff::replacements;
use std::collections::BTreeSet;

const MAX_REMOVED_LINES: usize = 2;
const MAX_ADDED_LINES: usize = 3;

/// Says what a change would break, if anything.
pub fn fault(name: &str, old: &str, new: &str) -> Option<&'static str> {
    let parses = |text| extension(name) != "json" || Node::parse(text).is_ok();
    if parses(old) && !parses(new) {
        Some("it would no longer be valid JSON")
    } else if doubled_keys(new) > doubled_keys(old) {
        Some("a key would be there twice; change its line, and do not add another")
    } else {
        None
    }
}

/// Says whether more than a few lines differ.
pub fn moves_much(old: &str, new: &str) -> bool {
    let [old, new]: [Vec<_>; 2] =
        [old, new].map(|text| text.lines().filter(|line| !line.trim().is_empty()).collect());
    let changes = replacements(&old, &new);
    changes.iter().map(|(removed, _)| removed.len()).sum::<usize>() > MAX_REMOVED_LINES
        || changes.iter().map(|(_, added)| added.len()).sum::<usize>() > MAX_ADDED_LINES
}

/// Counts the keys that stand a second time in one section, or below one less indented line.
fn doubled_keys(text: &str) -> usize {
    let mut parents: Vec<(usize, usize)> = Vec::new();
    let mut section = 0;
    let mut seen = BTreeSet::new();
    let mut doubled = 0;
    for (number, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let depth = indent(line).len();
        parents.retain(|(above, _)| *above < depth);
        if line.starts_with('[') {
            section = number;
        } else if let Some(key) = key_of(line.trim()) {
            doubled += usize::from(!seen.insert((section, parents.last().copied(), key)));
        }
        parents.push((depth, number));
    }
    doubled
}

fn key_of(line: &str) -> Option<&str> {
    let key = match line.strip_prefix("#define ") {
        Some(definition) => definition.split_whitespace().next()?,
        None => line.split_once(['=', ':'])?.0.trim_end().trim_matches('"'),
    };
    key.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)).then_some(key)
}

/// Returns `new` with only its changes that bear most on the task. If `words` is None, all stay.
/// Either way, lines keep the spacing and the commas that a model is apt to lose.
pub fn keep_asked(old: &str, new: &str, words: Option<&Words>) -> String {
    let [old, new]: [Vec<_>; 2] = [old, new].map(|text| text.split_inclusive('\n').collect());
    let [old_words, new_words] =
        [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(|it| it.trim())));
    let mut pieces = Vec::new();
    let mut next = 0;
    for (removed, added) in replacements(&old_words, &new_words) {
        pieces.push((old[next..removed.start].concat(), None));
        next = removed.end;
        split_change(&old[removed], &new[added], &mut pieces);
    }
    pieces.push((old[next..].concat(), None));
    let rank = |(old, new): &Piece| {
        let new = new.as_ref()?;
        let both = format!("{old} {new}");
        let rank = words.map_or(0, |words| words.bearing_on(&both));
        // A line goes only if the task names it.
        let is_lost = new.is_empty() && words.is_some() && rank < 2;
        (!both.trim().is_empty() && !is_lost).then_some(rank)
    };
    let best = pieces.iter().filter_map(rank).max();
    let chosen = pieces.iter().map(|piece| match &piece.1 {
        Some(new) if best.is_some() && rank(piece) == best => new.as_str(),
        _ => &piece.0,
    });
    chosen.collect()
}

/// A piece of old text, and what would take its place.
type Piece = (String, Option<String>);

/// Splits one change into pieces that can be judged apart: a line for a line like it, a line that
/// goes, or lines that come.
fn split_change(old: &[&str], mut new: &[&str], pieces: &mut Vec<Piece>) {
    let is_line_for_line = old.len() == new.len();
    for old in old {
        let is_alike = |new: &&str| is_line_for_line || similarity(old, new) > 0.5;
        let Some(at) = new.iter().position(is_alike) else {
            pieces.push((old.to_string(), Some(String::new())));
            continue;
        };
        let line = new[at].trim_end();
        let lead = if indent(line).is_empty() { indent(old.trim_end()) } else { "" };
        let is_member = old.trim_start().starts_with('"') && old.trim_end().ends_with(',');
        let comma = if is_member && !line.ends_with(',') { "," } else { "" };
        pieces.push((String::new(), Some(new[..at].concat())));
        pieces.push((old.to_string(), Some(format!("{lead}{line}{comma}\n"))));
        new = &new[at + 1..];
    }
    pieces.push((String::new(), Some(new.concat())));
}

/// Says whether a changed file has all that the task quotes, apart from what it had to replace.
pub fn has_quotations(task: &str, old: &str, new: &str) -> bool {
    let mut quoted =
        task.split(['"', '“', '”', '«', '»', '「', '」']).skip(1).step_by(2).map(str::trim);
    quoted.all(|quoted| old.contains(quoted) || new.contains(quoted))
}

#[test]
fn fuzz_soundness() {
    use crate::base::testing::*;

    let old = "[a]\nkey = é\n\"b\": 1,\n  - c: 2\n";
    fuzz_text("soundness", &[old], |new| {
        usize::from(fault("a.ini", old, new).is_some()) + keep_asked(old, new, None).len()
    });
}
