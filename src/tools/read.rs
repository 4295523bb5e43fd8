//! `read`: one page of a text file, or an image, in bounded memory whatever the file.

use super::args::{Args, PATH, ParamKind, optional};
use super::{CallContext, Job, Tool, file_error};
use crate::base::hex;
use crate::base::text::{complete_len, count, or_latin1};
use crate::message::{Detail, MAX_MEDIA_BYTES, Media, Outcome};
use crate::sys::io::{open_regular, read_limited};
use crate::tools::masking::masked;
use crate::workspace::buffer::{self, Buffer};
use crate::workspace::encoding::{MAX_FILE_BYTES, text_stream};
use sha2::{Digest, Sha256};
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

pub static TOOL: Tool = Tool {
    name: "read",
    aliases: &["read_file", "view", "cat"],
    description: "Read a text file or an image. Lines come as NUMBER|text.",
    params: &[
        PATH,
        optional("offset", ParamKind::Count).about("First line, from 1").or(&["start_line"]),
        optional("limit", ParamKind::Count).about("Number of lines"),
        optional("tail", ParamKind::Count).about("Last N lines"),
        optional("end_line", ParamKind::Count).unlisted(),
    ],
    looks_only: true,
    prepare: |args, env| {
        let path = env.scope.readable(&args.text("path"))?;
        let page = Page::of(args)?;
        Ok(Job::read(path, move |path, context| {
            if path.is_dir() && context.may_show("ls", path, true) {
                return super::ls::ls(path, context, true);
            }
            read(path, page, context)
                .map_err(|error| file_error::explain(&context.scope, path, &error))
        }))
    },
};

#[derive(Clone, Copy)]
struct Page {
    /// With no offset, the page is the end of the file.
    offset: Option<u64>,
    limit: u64,
}

impl Page {
    fn of(args: &Args) -> Result<Self, String> {
        let offset = args.count("offset").unwrap_or(1);
        let limit = match ["limit", "end_line", "tail"].map(|name| args.count(name)) {
            [None, None, Some(limit)] if offset == 1 => return Ok(Self { offset: None, limit }),
            [limit, None, None] => limit.unwrap_or(DEFAULT_LINES),
            [None, Some(last), None] if last >= offset => last - offset + 1,
            _ => return Err("Give either `tail`, or `offset` and `limit`.".into()),
        };
        Ok(Self { offset: Some(offset), limit })
    }
}

/// Returns a line without the number that `read` puts before it, if it has one.
pub fn unnumbered(line: &str) -> Option<&str> {
    let (number, text) = line.split_once('|')?;
    number.trim_start().parse::<u64>().is_ok().then_some(text)
}

const DEFAULT_LINES: u64 = 2000;
const MAX_LINE_BYTES: usize = 2000;

/// Hashes a file as it is read, so that the hash is of the very bytes that the model saw.
struct Hashing {
    file: Box<dyn Read>,
    hash: Option<Sha256>,
}

impl Read for Hashing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if let Some(hash) = &mut self.hash {
            hash.update(&buffer[..count]);
        }
        Ok(count)
    }
}

/// Opens a file as an editor holds it, or else as it is on the disk. Returns its size too.
fn open(path: &Path, context: &CallContext) -> io::Result<(u64, Box<dyn Read>)> {
    if let Some(bytes) = buffer::find(&context.buffers, path).and_then(Buffer::bytes) {
        return Ok((bytes.len() as u64, Box::new(Cursor::new(bytes))));
    }
    let file = open_regular(path)?;
    Ok((file.metadata()?.len(), Box::new(file)))
}

/// Returns the number of the first of the last `limit` lines, or of as many as fit in a result.
fn start_of_tail(path: &Path, limit: u64, context: &CallContext) -> io::Result<u64> {
    let file = BufReader::with_capacity(64 << 10, open(path, context)?.1);
    let Some((_, mut stream)) = text_stream(file)? else { return Ok(1) };
    let room = context.output_limit();
    let mut sizes = VecDeque::new();
    let mut bytes = 0;
    let mut first = 1;
    while let Some(length) = next_line(&mut stream, &mut Vec::new(), 0, context)? {
        // A line is shown with its number, and a long one with a note of its cut.
        let size = if length > MAX_LINE_BYTES { MAX_LINE_BYTES + 60 } else { length + 12 };
        sizes.push_back(size);
        bytes += size;
        while sizes.len() as u64 > limit || (bytes > room && sizes.len() > 1) {
            bytes -= sizes.pop_front().unwrap_or(0);
            first += 1;
        }
    }
    Ok(first)
}

fn read(path: &Path, Page { offset, limit }: Page, context: &CallContext) -> io::Result<Outcome> {
    let shown = context.scope.show(path);
    let offset = offset.map_or_else(|| start_of_tail(path, limit, context), Ok)?;
    let (size, file) = open(path, context)?;
    // A file too large to change needs no hash, and so is not read past the page.
    let to_the_end = size <= MAX_FILE_BYTES as u64;
    let mut file =
        BufReader::with_capacity(64 << 10, Hashing { file, hash: to_the_end.then(Sha256::new) });
    if let Some(mime) = Media::sniff(file.fill_buf()?) {
        let media = Media::new(mime, read_limited(path, MAX_MEDIA_BYTES)?);
        let text = format!("{shown} ({mime}, {size} bytes) is attached.");
        return Ok(Outcome { media: vec![media], ..Outcome::text(text) });
    }
    let Some((encoding, stream)) = text_stream(&mut file)? else {
        return Ok(Outcome::error(format!(
            "{shown} is a binary file of {size} bytes. Inspect it with a shell command."
        )));
    };
    let mut stream = masked(&context.secrets, stream);
    let mut text = String::new();
    let mut line = Vec::new();
    let mut total = 0;
    let mut lines = 0;
    let mut more = false;
    let mut left_out = Vec::new();
    let output_limit = context.output_limit();
    let line_limit = if limit == 1 { output_limit } else { MAX_LINE_BYTES.min(output_limit) };
    while !more || to_the_end {
        let wanted = !more && total + 1 >= offset;
        let keep = if wanted { line_limit } else { 0 };
        let Some(length) = next_line(&mut stream, &mut line, keep, context)? else { break };
        total += 1;
        more |= wanted
            && lines > 0
            && (lines as u64 == limit || text.len() + line.len() > context.output_limit());
        if wanted && !more {
            if length == line.len() {
                text +=
                    &format!("{total}|{}\n", or_latin1(line.strip_suffix(b"\r").unwrap_or(&line)));
            } else {
                let kept = or_latin1(&line[..complete_len(&line)]);
                text += &format!("{total}|{kept}[… line cut; it has {length} bytes]\n");
                left_out.push([total, total + 1]);
            }
            lines += 1;
        }
    }
    drop(stream);
    let next = offset.saturating_add(lines as u64);
    match (lines, total) {
        (0, 0) => text = format!("{shown} is empty."),
        (0, _) => {
            let length = count(total as usize, "line");
            let cause = format!("{shown} has only {length}; offset {offset} is past its end.");
            return Ok(Outcome::error(cause));
        }
        _ if more && to_the_end => {
            let left = count((total + 1 - next) as usize, "line");
            text += &format!("[{left} more; continue with offset {next}]")
        }
        _ if more => text += &format!("[more lines follow; continue with offset {next}]"),
        _ => _ = text.pop(),
    }
    let sha256 = file.into_inner().hash.map(|hash| hex(&hash.finalize()));
    let truncated = more || !left_out.is_empty();
    if offset > 1 {
        left_out.push([1, offset]);
    }
    if more {
        left_out.push([next, total + 1]);
    }
    let encoding = encoding.name().into();
    let detail = Detail::Read { path: shown, sha256, encoding, offset, lines, left_out };
    Ok(Outcome { text, truncated, detail: Some(detail), ..Outcome::default() })
}

/// Puts at most `keep` bytes of the next line into `line`, and returns its whole length.
fn next_line(
    stream: &mut dyn BufRead,
    line: &mut Vec<u8>,
    keep: usize,
    context: &CallContext,
) -> io::Result<Option<usize>> {
    line.clear();
    let mut length = 0;
    loop {
        let chunk = stream.fill_buf()?;
        if chunk.is_empty() {
            return Ok(Some(length).filter(|length| *length > 0));
        }
        let newline = memchr::memchr(b'\n', chunk);
        let end = newline.unwrap_or(chunk.len());
        line.extend_from_slice(&chunk[..end.min(keep - line.len())]);
        length += end;
        stream.consume(end + usize::from(newline.is_some()));
        if newline.is_some() {
            return Ok(Some(length));
        }
        context.cancel.check()?;
    }
}
