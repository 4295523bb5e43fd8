//! Places hunks in a text. A hunk that fits several places is refused, never guessed at, and every
//! line that it does not remove keeps the file's own bytes.

use super::Hunk;
use crate::workspace::encoding::uses_crlf;
use std::collections::BinaryHeap;

/// Says why a hunk cannot be applied.
#[derive(Debug, PartialEq)]
pub enum Misfit {
    Absent,
    /// The hunk could start on any of these lines, counted from 0.
    Several(Vec<usize>),
    /// The hunk removes a line that an earlier hunk has removed.
    Overlaps,
}

/// Hides differences that a model cannot see, and more of them if `loose`. It keeps every line.
pub type Fold = fn(text: &str, loose: bool) -> String;

/// Returns the text after the hunks, or the index of the one that does not fit.
pub fn apply(text: &str, hunks: &[Hunk], fold: Fold) -> Result<String, (usize, Misfit)> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let folded = [false, true].map(|loose| fold(text, loose));
    let views = folded.each_ref().map(|text| text.split_terminator('\n').collect());
    let mut finder = Finder { views, fold, done: 0, drift: 0 };
    let usual_ending = if uses_crlf(text) { "\r\n" } else { "\n" };
    let mut removed = vec![false; lines.len()];
    let mut added = BinaryHeap::new();
    for (index, hunk) in hunks.iter().enumerate() {
        let mut at = finder.place(hunk).map_err(|misfit| (index, misfit))?;
        let found = lines[at..at + hunk.old().count()].concat();
        // A hunk that has the file's endings right is trusted with those of its new lines.
        let ending = if !found.contains('\n') {
            text.contains('\n').then_some(usual_ending)
        } else if hunk.old().collect::<String>() == found {
            None
        } else {
            Some(if uses_crlf(&found) { "\r\n" } else { "\n" })
        };
        for (sign, line) in &hunk.lines {
            match (sign, ending.zip(without_ending(line))) {
                ('+', Some((ending, body))) => {
                    added.push((at, added.len(), format!("{body}{ending}")))
                }
                ('+', None) => added.push((at, added.len(), line.clone())),
                ('-', _) if removed[at] => return Err((index, Misfit::Overlaps)),
                ('-', _) => removed[at] = true,
                _ => {}
            }
            if *sign != '+' {
                at += 1;
            }
            if *sign != ' ' {
                finder.done = at;
            }
        }
    }
    let added = added.into_sorted_vec();
    let mut added = added.iter().peekable();
    let mut result = String::with_capacity(text.len());
    let mut push = |line: &str| {
        if !result.is_empty() && !result.ends_with('\n') {
            result += usual_ending;
        }
        result += line;
    };
    let kept = lines.iter().zip(&removed).map(|(line, removed)| (!removed).then_some(line));
    for (at, line) in kept.chain([None]).enumerate() {
        while let Some((.., line)) = added.next_if(|(before, ..)| *before == at) {
            push(line);
        }
        if let Some(line) = line {
            push(line);
        }
    }
    // A file without a final newline stays so, unless the patch speaks of it.
    let mut all = hunks.iter().flat_map(|hunk| &hunk.lines);
    if !text.is_empty() && !text.ends_with('\n') && all.all(|(_, line)| line.ends_with('\n')) {
        result.truncate(without_ending(&result).map_or(result.len(), str::len));
    }
    Ok(result)
}

fn without_ending(line: &str) -> Option<&str> {
    line.strip_suffix("\r\n").or(line.strip_suffix('\n'))
}

struct Finder<'a> {
    /// The views are the file's lines, folded strictly and then loosely.
    views: [Vec<&'a str>; 2],
    fold: Fold,
    /// The last change ended before this line.
    done: usize,
    /// The last hunk was this many lines away from where its header said.
    drift: isize,
}

impl Finder<'_> {
    fn place(&mut self, hunk: &Hunk) -> Result<usize, Misfit> {
        let old: String = hunk.old().collect();
        let length = hunk.old().count();
        let end = self.views[0].len();
        let mut places = Vec::new();
        for (view, loose) in self.views.iter().zip([false, true]) {
            let folded = (self.fold)(&old, loose);
            let wanted: Vec<_> = folded.split_terminator('\n').collect();
            places.extend((0..=end).filter(|at| view[*at..].starts_with(&wanted)));
            places.retain(|at| at + length <= end);
            if !places.is_empty() {
                break;
            }
        }
        let drifted = hunk.stated.map(|at| at.saturating_add_signed(self.drift));
        let at_end = if hunk.at_end { end.checked_sub(length) } else { None };
        let named = [at_end, drifted, hunk.stated];
        if let Some(at) = named.into_iter().flatten().find(|at| places.binary_search(at).is_ok()) {
            places = vec![at];
        } else {
            // Hunks come in order as a rule, but not always.
            if places.last() >= Some(&self.done) {
                places.retain(|at| *at >= self.done);
            }
            match self.below_anchors(hunk, &places, length == 0) {
                below if !below.is_empty() => places = below,
                _ if length > 0 => {}
                _ if hunk.anchors.is_empty() => places = vec![end],
                _ => places.clear(),
            }
        }
        let [at] = places[..] else {
            return Err(if places.is_empty() { Misfit::Absent } else { Misfit::Several(places) });
        };
        self.drift = hunk.stated.map_or(0, |stated| at.wrapping_sub(stated) as isize);
        Ok(at)
    }

    /// Finds the first of `places` under each occurrence of the hunk's anchors. A hunk may repeat
    /// its last anchor as its own first line, unless it `only_adds`.
    fn below_anchors(&self, hunk: &Hunk, places: &[usize], only_adds: bool) -> Vec<usize> {
        let first_from = |sorted: &[usize], line: usize| {
            sorted.get(sorted.partition_point(|at| *at < line)).copied()
        };
        let mut starts = Vec::new();
        for (depth, anchor) in hunk.anchors.iter().enumerate() {
            let anchor = (self.fold)(anchor, true);
            let view = &self.views[1];
            let mut found: Vec<_> =
                (0..view.len()).filter(|at| view[*at].contains(&anchor)).collect();
            if found.iter().any(|at| view[*at].trim() == anchor) {
                found.retain(|at| view[*at].trim() == anchor);
            }
            starts = match depth {
                0 => found,
                _ => starts.iter().filter_map(|above| first_from(&found, above + 1)).collect(),
            };
        }
        let below = starts.iter().filter_map(|at| first_from(places, at + usize::from(only_adds)));
        let mut below: Vec<_> = below.collect();
        below.dedup();
        below
    }
}
