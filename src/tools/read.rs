//! `read`: one page of a text file, or an image, in bounded memory whatever the file.

use super::args::{PATH, ParamKind, optional};
use super::{CallContext, Job, Tool, file_error};
use crate::base::hex;
use crate::base::text::{complete_len, count, or_latin1};
use crate::message::{Detail, MAX_MEDIA_BYTES, Media, Outcome};
use crate::sys::io::{open_regular, read_limited};
use crate::tools::masking::masked;
use crate::workspace::buffer::{self, Buffer};
use crate::workspace::encoding::{MAX_FILE_BYTES, text_stream};
use sha2::{Digest, Sha256};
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
    ],
    looks_only: true,
    prepare: |args, gate| {
        let path = gate.scope.readable(&args.text("path"))?;
        let offset = args.count("offset").unwrap_or(1);
        let limit = args.count("limit").unwrap_or(DEFAULT_LINES);
        Ok(Job::read(path, move |path, context| {
            if path.is_dir() && context.may_show("ls", path, true) {
                return super::ls::ls(path, context, true);
            }
            read(path, offset, limit, context)
                .map_err(|error| file_error::explain(&context.scope, path, &error))
        }))
    },
};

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

fn read(path: &Path, offset: u64, limit: u64, context: &CallContext) -> io::Result<Outcome> {
    let shown = context.scope.show(path);
    let (size, file): (_, Box<dyn Read>) =
        match buffer::find(&context.buffers, path).and_then(Buffer::bytes) {
            Some(bytes) => (bytes.len() as u64, Box::new(Cursor::new(bytes))),
            None => {
                let file = open_regular(path)?;
                (file.metadata()?.len(), Box::new(file))
            }
        };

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
    let mut clipped = false;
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
                clipped = true;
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
    let detail =
        Detail::Read { path: shown, sha256, encoding: encoding.name().into(), offset, lines };
    Ok(Outcome { text, truncated: more || clipped, detail: Some(detail), ..Outcome::default() })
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
