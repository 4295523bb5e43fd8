//! `grep`: lines by regular expression. The regex engine is small and slow, so a quick search
//! for text that every match must hold picks the lines that it sees.

mod prefilter;
use super::args::{OPTIONAL_PATH, ParamKind, optional, required};
use super::find::glob_finds;
use super::output::Listing;
use super::{CallContext, Job, Tool, file_error};
use crate::base::text::{head, or_latin1};
use crate::message::Outcome;
use crate::sys::io::open_regular;
use crate::tools::masking::masked;
use crate::workspace::encoding::text_stream;
use crate::workspace::glob::Glob;
use crate::workspace::walk::Walk;
use memchr::memmem::Finder;
use memchr::{memchr, memchr_iter, memrchr};
use prefilter::Prefilter;
use regex_lite::Regex;
use std::io::{self, BufReader};
use std::path::Path;

pub static TOOL: Tool = Tool {
    name: "grep",
    aliases: &["search", "ripgrep", "rg"],
    description: "Search file contents with a regular expression.",
    params: &[
        required("pattern", ParamKind::Text).or(&["query", "regex"]),
        OPTIONAL_PATH,
        optional("glob", ParamKind::Text)
            .about("Only files like this, such as *.py")
            .or(&["include"]),
    ],
    looks_only: true,
    prepare: |args, gate| {
        let path = gate.scope.readable(&args.text("path"))?;
        let pattern = args.text("pattern");
        let glob = args.text("glob");
        Ok(Job::read(path, move |path, context| grep(path, &pattern, &glob, context)))
    },
};

const BATCH: usize = 512;
const SHOWN_BYTES: usize = 300;
/// A longer line is searched in pieces.
const MAX_LINE_BYTES: usize = 1 << 20;

fn grep(path: &Path, pattern: &str, glob: &str, context: &CallContext) -> Result<Outcome, String> {
    let explain = |error| file_error::explain(&context.scope, path, &error);
    let (regex, note) = match Regex::new(pattern) {
        Ok(regex) => (regex, String::new()),
        Err(error) => {
            let literal = Regex::new(&regex_lite::escape(pattern))
                .map_err(|error| format!("The pattern cannot be used: {error}."))?;
            let note = format!(
                "[The pattern is not a valid regular expression ({error}), so it was taken \
                     as plain text.]"
            );
            (literal, note)
        }
    };
    let prefilter = Prefilter::of(regex.as_str());
    let mut search =
        Search { regex, prefilter, listing: Listing::new(context), block: Vec::new(), context };
    let mut withheld = "";
    if path.is_dir() {
        let glob = Glob::new(if glob.is_empty() { "*" } else { glob })?;
        let mut walk = Walk::new(path, &context.scope.project).map_err(explain)?.peekable();
        while walk.peek().is_some() && !search.listing.is_full() {
            context.cancel.check()?;
            let batch = walk.by_ref().take(BATCH).filter(|it| it.kind.is_file()).map(|it| it.path);
            let mut files: Vec<_> =
                batch.filter(|file| glob_finds(&glob, file, path, context)).collect();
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
    Ok(search.listing.finish(&[none, &note, withheld]))
}

struct Search<'a> {
    regex: Regex,
    prefilter: Prefilter,
    listing: Listing,
    block: Vec<u8>,
    context: &'a CallContext,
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
        while !self.listing.is_full() && self.context.cancel.check().is_ok() {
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
            line = self.lines(&block[..whole], line, path);
            block.drain(..whole);
            if count == 0 {
                break;
            }
        }
        self.block = block;
        Ok(())
    }

    /// Searches whole lines, the first of which has `number`, and returns the next line's.
    fn lines(&mut self, block: &[u8], mut number: usize, path: &Path) -> usize {
        let folded = self.prefilter.folds.then(|| block.to_ascii_lowercase());
        let searched = folded.as_deref().unwrap_or(block);
        let find = |needle: &Finder, from: usize| {
            needle.find(&searched[from..]).map_or(usize::MAX, |at| from + at)
        };
        let needles = &self.prefilter.needles;
        let mut hits: Vec<_> = needles.iter().map(|needle| find(needle, 0)).collect();
        let mut next = 0;
        let mut counted = 0;
        while next < block.len() && !self.listing.is_full() {
            for (hit, needle) in hits.iter_mut().zip(needles) {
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
            if self.regex.is_match(&text) {
                number += memchr_iter(b'\n', &block[counted..start]).count();
                counted = start;
                let shown = around(&text, &self.regex);
                self.listing.push(&format!("{}:{number}:{shown}", self.context.scope.show(path)));
            }
            next = end + 1;
        }
        number + memchr_iter(b'\n', &block[counted..]).count()
    }
}

/// Cuts a long line down to the part near the match.
fn around(line: &str, regex: &Regex) -> String {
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
