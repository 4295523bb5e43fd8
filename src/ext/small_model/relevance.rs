//! Finds the part of a long text that a task is about, by the words that they share. A word counts
//! for more the fewer lines have it.

use std::ops::Range;

pub const MAX_PLACES: usize = 10;
const MAX_BLOCK_LINES: usize = 6;
/// The words of this many lines count together, as a section's name does with its keys.
const NEARBY_LINES: usize = 4;
const MAX_PHRASE_WORDS: usize = 8;
const MAX_WORDS: usize = 64;

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Returns where each word is. A change between ASCII and another script ends a word too.
fn spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        let goes_on = is_letter(previous) && (previous < '\u{250}') == (c < '\u{250}');
        match spans.last_mut() {
            Some(span) if is_letter(c) && goes_on => span.end = at + c.len_utf8(),
            _ if is_letter(c) => spans.push(at..at + c.len_utf8()),
            _ => {}
        }
        previous = c;
    }
    spans
}

/// Holds a task's words. A set of them is a number with a bit for each.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(task: &str) -> Self {
        let mut words = Vec::new();
        for word in spans(task).into_iter().map(|span| task[span].to_lowercase()) {
            if words.len() < MAX_WORDS && !words.contains(&word) {
                words.push(word);
            }
        }
        Self(words)
    }

    /// Returns the set of those that a line has, also as parts of a name with underscores.
    fn found_in(&self, line: &str) -> u64 {
        let line = line.to_lowercase();
        let mut set = 0;
        for name in spans(&line).into_iter().map(|span| &line[span]) {
            for (at, word) in self.0.iter().enumerate() {
                set |= u64::from(name == word || name.split('_').any(|part| part == word)) << at;
            }
        }
        set
    }

    fn members(&self, set: u64) -> impl Iterator<Item = (usize, &String)> {
        self.0.iter().enumerate().filter(move |(at, _)| set >> at & 1 == 1)
    }

    /// Ranks a text: 2 if it has one of the words, 1 if that is only a number, and else 0.
    pub fn bearing_on(&self, text: &str) -> u8 {
        let rank = |(_, word): (_, &String)| if word.parse::<u64>().is_ok() { 1 } else { 2 };
        self.members(self.found_in(text)).map(rank).max().unwrap_or(0)
    }

    /// Says whether a text has one of the words that is too long to be there by chance.
    pub fn names_part_of(&self, text: &str) -> bool {
        text.lines().any(|line| self.members(self.found_in(line)).any(|(_, word)| word.len() > 3))
    }

    /// Returns the line that fits best, and any that fit as well, each with the lines that belong
    /// to it. The ranges are in order, and do not overlap.
    pub fn places(&self, lines: &[&str]) -> Vec<Range<usize>> {
        let sets: Vec<_> = lines.iter().map(|line| self.found_in(line)).collect();
        let weigh = |(at, word): (usize, &String)| {
            let having = sets.iter().filter(|set| *set >> at & 1 == 1).count();
            let rarity = ((lines.len() + 1) * 16 / having.max(1)).ilog2().saturating_sub(3);
            rarity * if word.len() < 3 || word.parse::<u64>().is_ok() { 1 } else { 3 }
        };
        let weights: Vec<_> = self.0.iter().enumerate().map(weigh).collect();
        let weight = |set: u64| self.members(set).map(|(at, _)| weights[at]).sum::<u32>();
        let score = |at: &usize| {
            let nearby = sets[*at..].iter().take(NEARBY_LINES).fold(0, |all, set| all | set);
            weight(sets[*at]) + weight(nearby)
        };
        let Some(best) = (0..lines.len()).rev().filter(|at| sets[*at] != 0).max_by_key(score)
        else {
            return Vec::new();
        };
        let mut places: Vec<Range<usize>> = Vec::new();
        for at in 0..lines.len() {
            let is_free = places.last().is_none_or(|place| place.end <= at);
            let heads_a_block = block(lines, at).len() > 1;
            // A key that others share is told apart only by the words near it.
            let fits = sets[at] & sets[best] == sets[best]
                && (!heads_a_block || score(&at) >= score(&best));
            if is_free && fits && places.len() < MAX_PLACES {
                places.push(block(lines, at));
            }
        }
        places
    }
}

pub fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// Returns a line with those that are indented below it, or with its section if it heads one.
fn block(lines: &[&str], first: usize) -> Range<usize> {
    let head = lines[first];
    let is_heading = head.starts_with("# ")
        || head.starts_with("##")
        || (head.starts_with('[') && head.trim_end().ends_with(']'));
    let belongs = |line: &&&str| {
        !line.trim().is_empty()
            && (indent(line).len() > indent(head).len() || (is_heading && !line.starts_with('[')))
    };
    first
        ..first
            + 1
            + lines[first + 1..].iter().take(MAX_BLOCK_LINES - 1).take_while(belongs).count()
}

/// Returns the longest run of the task's words that a text has too, as the text spells it.
pub fn shared_phrase(task: &str, text: &str) -> Option<String> {
    let words = spans(task);
    let lower = text.to_ascii_lowercase();
    let mut longest: Option<(usize, &str)> = None;
    for (at, first) in words.iter().enumerate().take(MAX_WORDS) {
        for last in words[at..].iter().take(MAX_PHRASE_WORDS) {
            let phrase = &task[first.start..last.end];
            let find = |text: &str, phrase: &str| {
                let stands_alone = |start: &usize| {
                    !text[..*start].ends_with(|c: char| c.is_ascii_alphanumeric())
                        && !text[start + phrase.len()..]
                            .starts_with(|c: char| c.is_ascii_alphanumeric())
                };
                text.match_indices(phrase).map(|(start, _)| start).find(stands_alone)
            };
            let exact = find(text, phrase);
            let Some(start) = exact.or_else(|| find(&lower, &phrase.to_ascii_lowercase())) else {
                break;
            };
            let rank = phrase.len() * if exact.is_some() { 2 } else { 1 };
            if longest.is_none_or(|(best, _)| rank > best) {
                longest = Some((rank, &text[start..start + phrase.len()]));
            }
        }
    }
    longest.map(|(_, phrase)| phrase.into())
}
