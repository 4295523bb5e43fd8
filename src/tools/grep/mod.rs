//! `grep`: lines by regular expression. The regex engine is small and slow, so a quick search
//! for text that every match must hold picks the lines that it sees.

mod prefilter;
mod query;

use super::args::{OPTIONAL_PATH, ParamKind, optional, required};
use super::find::glob_finds;
use super::output::Listing;
use super::{CallContext, Job, Tool, file_error};
use crate::base::text::{head, or_latin1};
use crate::message::Outcome;
use crate::sys::io::open_regular;
use crate::tools::masking::masked;
use crate::workspace::encoding::text_stream;
use crate::workspace::walk::Walk;
use memchr::memmem::Finder;
use memchr::{memchr, memchr_iter, memrchr};
use prefilter::Prefilter;
use query::Query;
use regex_lite::Regex;
use std::collections::VecDeque;
use std::io::{self, BufReader};
use std::path::Path;

pub static TOOL: Tool = Tool {
    name: "grep",
    aliases: &["search", "ripgrep", "rg"],
    description: "Search file contents with a regular expression.",
    params: &[
        required("pattern", ParamKind::Text).or(&["query", "regex"]),
        OPTIONAL_PATH,
        optional("glob", ParamKind::Text).about("Only files like *.py").or(&["include"]),
        optional("context", ParamKind::Count).or(&["-C", "context_lines"]),
        optional("ignore_case", ParamKind::Flag).or(&["-i", "case_insensitive"]),
        optional("files_only", ParamKind::Flag).or(&["-l", "files_with_matches"]),
        optional("before", ParamKind::Count).or(&["-B", "before_context"]).unlisted(),
        optional("after", ParamKind::Count).or(&["-A", "after_context"]).unlisted(),
        optional("case_sensitive", ParamKind::Flag).unlisted(),
        optional("literal", ParamKind::Flag).or(&["-F", "fixed_strings"]).unlisted(),
        optional("limit", ParamKind::Count).or(&["head_limit", "max_results"]).unlisted(),
        optional("output_mode", ParamKind::Text).unlisted(),
        // Lines always have their numbers.
        optional("line_numbers", ParamKind::Flag).or(&["-n"]).unlisted(),
    ],
    looks_only: true,
    prepare: |args, env| {
        let path = env.scope.readable(&args.text("path"))?;
        let query = Query::of(args)?;
        Ok(Job::read(path, move |path, context| grep(path, query, context)))
    },
};

const BATCH: usize = 512;
const SHOWN_BYTES: usize = 300;
/// A longer line is searched in pieces.
const MAX_LINE_BYTES: usize = 1 << 20;

fn grep(path: &Path, query: Query, context: &CallContext) -> Result<Outcome, String> {
    let explain = |error| file_error::explain(&context.scope, path, &error);
    let mut listing = Listing::new(context);
    listing.limit = listing.limit.min(query.limit);
    let mut search = Search {
        query: &query,
        prefilter: Prefilter::of(query.regex.as_str()),
        listing,
        block: Vec::new(),
        around: Around::default(),
        context,
    };
    let mut withheld = "";
    if path.is_dir() {
        let walk = Walk::new(path, &context.scope.project).map_err(explain)?;
        let mut walk = walk.with_tracked().peekable();
        while walk.peek().is_some() && !search.listing.is_full() {
            context.cancel.check()?;
            let batch = walk.by_ref().take(BATCH).filter(|it| it.kind.is_file()).map(|it| it.path);
            let mut files: Vec<_> =
                batch.filter(|file| glob_finds(&query.glob, file, path, context)).collect();
            if files.extract_if(.., |file| !context.may_show("grep", file, true)).count() > 0 {
                withheld = "[Files that the permission rules protect were not searched.]";
            }
            search.prefilter.retain_candidates(&mut files);
            // One unreadable file is no reason to lose the rest.
            for file in files.iter() {
                let _ = search.file(file);
            }
        }
        context.cancel.check()?;
    } else {
        search.file(path).map_err(explain)?;
    }
    let none = if search.listing.is_empty() {
        "No matches. Binary files, and files that git ignores, are left out."
    } else {
        ""
    };
    Ok(search.listing.finish(&[none, &query.note, withheld]))
}

struct Search<'a> {
    query: &'a Query,
    prefilter: Prefilter,
    listing: Listing,
    block: Vec<u8>,
    around: Around,
    context: &'a CallContext,
}

/// Follows the lines around the matches in one file.
#[derive(Default)]
struct Around {
    /// These lines are not shown, unless a match follows them.
    earlier: VecDeque<String>,
    last_match: Option<usize>,
}

impl Search<'_> {
    fn file(&mut self, path: &Path) -> io::Result<()> {
        let file = BufReader::with_capacity(64 << 10, open_regular(path)?);
        let Some((_, stream)) = text_stream(file)? else { return Ok(()) };
        // The text is masked first, so that a search cannot spell out a secret letter by letter.
        let mut stream = masked(&self.context.secrets, stream);
        let mut block = std::mem::take(&mut self.block);
        let mut line = 1;
        block.clear();
        self.around = Around::default();
        while !self.is_done() && self.context.cancel.check().is_ok() {
            let chunk = stream.fill_buf()?;
            let count = chunk.len();
            let last_newline = memrchr(b'\n', chunk);
            block.extend_from_slice(chunk);
            stream.consume(count);
            let whole = match last_newline {
                Some(at) => block.len() - count + at + 1,
                None if count == 0 || block.len() > MAX_LINE_BYTES => block.len(),
                None => continue,
            };
            line = match (self.query.before, self.query.after) {
                (0, 0) => self.lines(&block[..whole], line, path),
                _ => self.lines_with_context(&block[..whole], line, path),
            };
            block.drain(..whole);
            if count == 0 {
                break;
            }
        }
        self.block = block;
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.listing.is_full() || (self.query.files_only && self.around.last_match.is_some())
    }

    /// Lists a match as `PATH:NUMBER:text`, and a line near one as `NUMBER-text`.
    fn show(&mut self, path: Option<&Path>, number: usize, text: &str) {
        let text = near_match(text, &self.query.regex);
        self.listing.push(&match path.map(|path| self.context.scope.show(path)) {
            Some(path) if self.query.files_only => path,
            Some(path) => format!("{path}:{number}:{text}"),
            None => format!("{number}-{text}"),
        });
    }

    /// Does as [`Self::lines`] does, but looks at every line.
    fn lines_with_context(&mut self, block: &[u8], first: usize, path: &Path) -> usize {
        let Query { regex, before, after, .. } = self.query;
        for (text, number) in or_latin1(block).lines().zip(first..) {
            let shown_to = self.around.last_match.map(|last| last + after);
            if self.is_done() {
                break;
            } else if regex.is_match(text) {
                let earlier = std::mem::take(&mut self.around.earlier);
                let start = number - earlier.len();
                if !self.listing.is_empty() && shown_to.is_none_or(|end| end + 1 < start) {
                    self.listing.push("--");
                }
                for (text, number) in earlier.iter().zip(start..) {
                    self.show(None, number, text);
                }
                self.show(Some(path), number, text);
                self.around.last_match = Some(number);
            } else if shown_to.is_some_and(|end| number <= end) {
                self.show(None, number, text);
            } else {
                self.around.earlier.push_back(head(text, SHOWN_BYTES + 4).into());
                if self.around.earlier.len() > *before {
                    self.around.earlier.pop_front();
                }
            }
        }
        first + memchr_iter(b'\n', block).count()
    }

    /// Searches whole lines, the first of which has `number`, and returns the next line's.
    fn lines(&mut self, block: &[u8], mut number: usize, path: &Path) -> usize {
        let folded = self.prefilter.folds.then(|| block.to_ascii_lowercase());
        let searched = folded.as_deref().unwrap_or(block);
        let find = |needle: &Finder, from: usize| {
            needle.find(&searched[from..]).map_or(usize::MAX, |at| from + at)
        };
        let mut hits: Vec<_> =
            self.prefilter.needles.iter().map(|needle| find(needle, 0)).collect();
        let mut next = 0;
        let mut counted = 0;
        while next < block.len() && !self.is_done() {
            for (hit, needle) in hits.iter_mut().zip(&self.prefilter.needles) {
                if *hit < next {
                    *hit = find(needle, next);
                }
            }
            let hit = hits.iter().copied().min().unwrap_or(next);
            let Some(after) = block.get(hit..) else { break };
            let start = memrchr(b'\n', &block[..hit]).map_or(0, |at| at + 1);
            let end = memchr(b'\n', after).map_or(block.len(), |at| hit + at);
            let text =
                or_latin1(block[start..end].strip_suffix(b"\r").unwrap_or(&block[start..end]));
            if self.query.regex.is_match(&text) {
                number += memchr_iter(b'\n', &block[counted..start]).count();
                counted = start;
                self.show(Some(path), number, &text);
                self.around.last_match = Some(number);
            }
            next = end + 1;
        }
        number + memchr_iter(b'\n', &block[counted..]).count()
    }
}

/// Cuts a long line down to the part near the match.
fn near_match(line: &str, regex: &Regex) -> String {
    let from = if line.len() > SHOWN_BYTES {
        let at = regex.find(line).map_or(0, |found| found.start());
        line.floor_char_boundary(at.saturating_sub(SHOWN_BYTES / 3))
    } else {
        0
    };
    let kept = head(&line[from..], SHOWN_BYTES);
    let mark = |cut: bool| if cut { "…" } else { "" };
    format!("{}{kept}{}", mark(from > 0), mark(from + kept.len() < line.len()))
}
