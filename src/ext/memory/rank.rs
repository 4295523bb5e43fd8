//! Orders notes by the keywords that they share with a query. No model is asked.

use super::Note;
use crate::base::text::head;

const MAX_QUERY_BYTES: usize = 4000;
const MAX_TERMS: usize = 64;
const COMMON: &str = "a about all also an and any are as at be but by can could did do does for \
 from had has have how i if in is it its me my no not of on or our please s should so t that the \
 their them then there these they this to us was we were what when where which who why will with \
 would you your";

/// A word counts for more in a name or a tag, and the fewer notes have it. A note must have
/// `least_share` of the query's words, or three of them. Equal notes keep their order.
pub fn best(query: &str, notes: Vec<Note>, limit: usize, least_share: f32) -> Vec<Note> {
    let query = head(query, MAX_QUERY_BYTES).to_lowercase();
    let mut terms = Vec::new();
    for word in words(&query).filter(|word| !COMMON.split(' ').any(|common| common == *word)) {
        if terms.len() < MAX_TERMS && !terms.contains(&stem(word)) {
            terms.push(stem(word));
        }
    }
    let weights: Vec<_> = notes.iter().map(|note| weights(note, &terms)).collect();
    let holders = |at: usize| weights.iter().filter(|row| row[at] > 0.0).count().max(1);
    let rarity: Vec<_> = (0..terms.len()).map(|at| (holders(at) as f32).sqrt().recip()).collect();
    let needed = (terms.len() as f32 * least_share).clamp(1.0, 3.0);
    let mut ranked: Vec<(f32, Note)> = Vec::new();
    for (note, row) in notes.into_iter().zip(&weights) {
        if row.iter().filter(|weight| **weight > 0.0).count() as f32 >= needed {
            let score = row.iter().zip(&rarity).map(|(weight, rarity)| weight * rarity).sum();
            ranked.insert(ranked.partition_point(|other| other.0 >= score), (score, note));
        }
    }
    ranked.into_iter().take(limit).map(|(_, note)| note).collect()
}

/// Returns, for each term, the weight of the heaviest field that has it.
fn weights(note: &Note, terms: &[&str]) -> Vec<f32> {
    let mut row = vec![0.0; terms.len()];
    let fields = [(&note.content, 1.0), (&note.description, 1.5), (&note.name, 2.0)];
    for (text, weight) in fields.into_iter().chain(note.tags.iter().map(|tag| (tag, 2.0))) {
        for word in words(&text.to_lowercase()).map(stem) {
            if let Some(at) = terms.iter().position(|term| *term == word) {
                row[at] = weight;
            }
        }
    }
    row
}

/// In the scripts that are written without spaces, each character is a word.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    let stands_alone = |c| matches!(c, '\u{E00}'..='\u{EFF}' | '\u{3040}'..='\u{9FFF}');
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let end =
            text.find(|c: char| !c.is_alphanumeric() || stands_alone(c)).unwrap_or(text.len());
        let (word, rest) = text.split_at(end.max(text.chars().next()?.len_utf8()));
        text = rest;
        Some(word)
    })
}

/// Strips common endings, so that `release`, `releases` and `released` are one word.
fn stem(word: &str) -> &str {
    ["s", "ing", "ed", "e", "s", "y", "i"].iter().fold(word, |word, ending| {
        word.strip_suffix(ending).filter(|stem| stem.len() >= 3).unwrap_or(word)
    })
}
