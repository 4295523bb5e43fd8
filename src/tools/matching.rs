//! Finds the text that a model means. Both sides are folded to hide differences that it cannot see
//! or keep; a match is then traced back, so that only the file's own bytes there change.

use crate::base::text::{clip, similarity};
use crate::policy::secrets::Secrets;
use crate::workspace::diff::common_ends;
use crate::workspace::encoding::{MAX_FILE_BYTES, stray_byte, uses_crlf, visible, with_crlf};
use std::ops::Range;

const SHOWN_PLACES: usize = 8;
const SHOWN_LINES: usize = 20;

#[derive(Debug, PartialEq)]
pub enum Mismatch {
    Absent,
    /// The first few matches start on these lines, counted from 0.
    Several(Vec<usize>),
    TooLarge,
}

pub fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<String, Mismatch> {
    if old.is_empty() {
        return if text.is_empty() { Ok(new.into()) } else { Err(Mismatch::Absent) };
    }
    for loose in [false, true] {
        let folded = Folded::new(text, loose);
        let wanted = Folded::new(old, loose).text;
        let Some(first) = folded.text.find(&wanted) else { continue };
        if !all {
            // Overlapping matches count too: "aa" is in "aaa" twice.
            let next = |at: &usize| {
                let from = folded.text.ceil_char_boundary(at + 1);
                folded.text[from..].find(&wanted).map(|found| from + found)
            };
            let places: Vec<_> = std::iter::successors(Some(first), next).take(9).collect();
            if places.len() > 1 {
                let lines = places.iter().map(|at| folded.text[..*at].matches('\n').count());
                return Err(Mismatch::Several(lines.collect()));
            }
        }
        let found = folded.text.match_indices(&wanted);
        let spans = found.map(|(at, _)| folded.original(at..at + wanted.len()));
        return splice(text, &mut spans.into_iter(), old, new);
    }
    Err(Mismatch::Absent)
}

fn splice(
    text: &str,
    spans: &mut dyn Iterator<Item = Range<usize>>,
    old: &str,
    new: &str,
) -> Result<String, Mismatch> {
    let old = old.replace("\r\n", "\n");
    let new = new.replace("\r\n", "\n");
    let [old_lines, new_lines]: [Vec<&str>; 2] =
        [&old, &new].map(|text| text.split_inclusive('\n').collect());
    // Lines that were given only as context keep the file's own bytes.
    let (same_start, same_end) = common_ends(&old_lines, &new_lines);
    let changed = new_lines[same_start..new_lines.len() - same_end].concat();
    let changed_crlf = with_crlf(&changed);
    let mostly_crlf = uses_crlf(text);
    let mut result = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        let found: Vec<_> = text[span.clone()].split_inclusive('\n').collect();
        let crlf = if old.contains('\n') { uses_crlf(&text[span.clone()]) } else { mostly_crlf };
        result += &text[done..span.start];
        result.extend(found.iter().take(same_start).copied());
        result += if crlf { &changed_crlf } else { &changed };
        result.extend(found.iter().skip(old_lines.len() - same_end).copied());
        done = span.end;
        if result.len() > MAX_FILE_BYTES {
            return Err(Mismatch::TooLarge);
        }
    }
    Ok(result + &text[done..])
}

pub fn fold(text: &str, loose: bool) -> String {
    Folded::new(text, loose).text
}

/// Holds text with CRLF as LF and stray bytes as Latin-1. Loosely folded, it also has no trailing
/// spaces, and plain quotes, dashes and spaces.
struct Folded {
    text: String,
    /// Folding changed the length of these stretches. Each has its range in `text`, and its end in
    /// the original.
    resized: Vec<(Range<u32>, u32)>,
}

impl Folded {
    fn new(original: &str, loose: bool) -> Self {
        let mut folded = Self { text: String::with_capacity(original.len()), resized: Vec::new() };
        let mut read = 0;
        let mut put = |source: &str, plain: Option<char>| {
            let start = folded.text.len();
            folded.text.extend(plain);
            read += source.len();
            if folded.text.len() - start != source.len() {
                folded.resized.push((start as u32..folded.text.len() as u32, read as u32));
            }
        };
        for line in original.split_inclusive('\n') {
            let body = line.strip_suffix('\n').map(|body| body.strip_suffix('\r').unwrap_or(body));
            let kept = body
                .map_or(line, |body| if loose { body.trim_end_matches([' ', '\t']) } else { body });
            for (at, c) in kept.char_indices() {
                let seen = stray_byte(c).map_or(c, char::from);
                put(&kept[at..at + c.len_utf8()], Some(if loose { plain(seen) } else { seen }));
            }
            if let Some(body) = body {
                put(&body[kept.len()..], None);
                put(&line[body.len()..], Some('\n'));
            }
        }
        folded
    }

    /// Traces `span` back to the original. Dropped spaces at either edge stay outside it.
    fn original(&self, span: Range<usize>) -> Range<usize> {
        let trace = |at: usize, passed: usize| match self.resized[..passed].last() {
            Some((folded, original_end)) => *original_end as usize + at - folded.end as usize,
            None => at,
        };
        let before_start =
            self.resized.partition_point(|(folded, _)| folded.end as usize <= span.start);
        let before_end =
            self.resized.partition_point(|(folded, _)| (folded.start as usize) < span.end);
        trace(span.start, before_start)..trace(span.end, before_end)
    }
}

fn plain(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201B}' => '\'',
        '\u{201C}'..='\u{201F}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{A0}' | '\u{2002}'..='\u{200A}' | '\u{202F}' => ' ',
        other => other,
    }
}

/// Quotes a file's text to a model whose change did not fit.
pub struct Excerpts(String);

impl Excerpts {
    pub fn of(text: &str, secrets: &Secrets) -> Self {
        let mut text = visible(text);
        // Lines are clipped below, and half a secret could no longer be found.
        secrets.mask(&mut text);
        Self(text)
    }

    /// Quotes the lines with these numbers, counted from 0.
    pub fn places(&self, places: &[usize]) -> String {
        let shown = &places[..places.len().min(SHOWN_PLACES)];
        self.quote(&|at| shown.contains(&at)) + if shown == places { "" } else { "\n…" }
    }

    /// Quotes a short file whole, or the lines around the one most like the longest line of `old`.
    pub fn near(&self, old: &str) -> String {
        if self.0.lines().nth(SHOWN_LINES).is_none() {
            return format!("The file is:{}", self.quote(&|_| true));
        }
        let longest = old.lines().enumerate().max_by_key(|(_, line)| line.trim().len());
        let (lead, wanted) = longest.unwrap_or_default();
        let scores = self.0.lines().take(50_000).map(|line| similarity(wanted, line)).enumerate();
        let best = scores.min_by(|a, b| b.1.total_cmp(&a.1)).map_or(0, |best| best.0);
        let start = best.saturating_sub(lead.min(SHOWN_LINES / 2) + 2);
        let near = start..start + (old.lines().count() + 4).min(SHOWN_LINES);
        format!("The nearest text is:{}", self.quote(&|at| near.contains(&at)))
    }

    fn quote(&self, picks: &dyn Fn(usize) -> bool) -> String {
        let picked = self.0.lines().enumerate().filter(|(at, _)| picks(*at));
        picked.map(|(at, line)| format!("\n{}|{}", at + 1, clip(line, 200))).collect()
    }
}
