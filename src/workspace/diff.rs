//! Compares lines by Myers' algorithm, and gives unified hunks that `git apply` accepts.

use std::ops::Range;

const CONTEXT: usize = 3;
/// With more differing lines than this, the whole stretch counts as replaced. That is still a
/// correct diff, and it bounds time and memory.
const MAX_DISTANCE: usize = 1000;

pub struct Hunk {
    /// The hunk covers these lines of each side, counted from 0.
    pub old: Range<usize>,
    pub new: Range<usize>,
    /// Each line of the body starts with a space, `-` or `+`.
    pub body: String,
}

impl Hunk {
    pub fn header(&self) -> String {
        let side = |lines: &Range<usize>| {
            format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
        };
        format!("@@ -{} +{} @@", side(&self.old), side(&self.new))
    }

    pub fn to_text(&self) -> String {
        format!("{}\n{}", self.header(), self.body)
    }

    fn push(&mut self, sign: char, lines: &[&str]) {
        for line in lines {
            self.body.push(sign);
            self.body.push_str(line);
            if !line.ends_with('\n') {
                self.body.push_str("\n\\ No newline at end of file\n");
            }
        }
        self.old.end += if sign == '+' { 0 } else { lines.len() };
        self.new.end += if sign == '-' { 0 } else { lines.len() };
    }
}

/// Pairs a stretch of old lines with the new lines that take its place.
type Replacement = (Range<usize>, Range<usize>);

pub fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let [old, new]: [Vec<&str>; 2] = [old, new].map(|text| text.split_inclusive('\n').collect());
    let mut hunks = Vec::new();
    for group in replacements(&old, &new).chunk_by(|a, b| b.0.start - a.0.end <= 2 * CONTEXT) {
        let lead = group[0].0.start.min(CONTEXT);
        let old_start = group[0].0.start - lead;
        let new_start = group[0].1.start - lead;
        let mut hunk =
            Hunk { old: old_start..old_start, new: new_start..new_start, body: String::new() };
        for (removed, added) in group {
            hunk.push(' ', &old[hunk.old.end..removed.start]);
            hunk.push('-', &old[removed.clone()]);
            hunk.push('+', &new[added.clone()]);
        }
        hunk.push(' ', &old[hunk.old.end..old.len().min(hunk.old.end + CONTEXT)]);
        hunks.push(hunk);
    }
    hunks
}

/// Counts the items that two lists share at their start, and then at their end.
pub fn common_ends(a: &[&str], b: &[&str]) -> (usize, usize) {
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let end =
        a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    (start, end)
}

pub fn replacements(old: &[&str], new: &[&str]) -> Vec<Replacement> {
    let (start, end) = common_ends(old, new);
    let old = &old[start..old.len() - end];
    let new = &new[start..new.len() - end];
    let steps = shortest_path(old, new).unwrap_or_else(|| vec![(0..old.len(), 0..new.len())]);
    let mut merged: Vec<Replacement> = Vec::new();
    for (removed, added) in steps {
        let removed = removed.start + start..removed.end + start;
        let added = added.start + start..added.end + start;
        match merged.last_mut() {
            Some(last) if last.0.end == removed.start => {
                last.0.end = removed.end;
                last.1.end = added.end;
            }
            _ => merged.push((removed, added)),
        }
    }
    merged
}

/// Finds the fewest single-line removals and additions that turn `old` into `new`, in order.
fn shortest_path(old: &[&str], new: &[&str]) -> Option<Vec<Replacement>> {
    // `rounds[d][r]` is how far into `old` a path gets with `d` steps, of which `r` are removals.
    let mut rounds: Vec<Vec<u32>> = Vec::new();
    // `origin` says where a path stood before its last step, and whether that step is a removal.
    let origin =
        |before: &[u32], r: usize| match (r.checked_sub(1).map(|r| before[r]), before.get(r)) {
            (Some(left), above) if above.is_none_or(|above| left >= *above) => {
                (left as usize, true)
            }
            (_, above) => (above.map_or(0, |above| *above as usize), false),
        };
    for d in 0..=MAX_DISTANCE {
        let mut round = Vec::with_capacity(d + 1);
        for mut r in 0..=d {
            let (from, removal) = rounds.last().map_or((0, false), |before| origin(before, r));
            let mut x = from + usize::from(removal);
            while x < old.len() && new.get(x + d - 2 * r) == Some(&old[x]) {
                x += 1;
            }
            if x >= old.len() && x + d - 2 * r >= new.len() {
                let mut steps = Vec::new();
                for (d, before) in rounds.iter().enumerate().rev() {
                    let (x, removal) = origin(before, r);
                    r -= usize::from(removal);
                    let y = x + d - 2 * r;
                    steps.push(if removal { (x..x + 1, y..y) } else { (x..x, y..y + 1) });
                }
                steps.reverse();
                return Some(steps);
            }
            round.push(x as u32);
        }
        rounds.push(round);
    }
    None
}
