//! `write`: a whole file, in the encoding and line endings that the old one had.

use super::args::{PATH, ParamKind, required};
use super::{CallContext, Job, Tool};
use crate::base::text::clip;
use crate::workspace::encoding::{Document, Encoding, MAX_FILE_BYTES, uses_crlf, with_crlf};
use crate::workspace::file_edit::FileEdit;
use std::path::PathBuf;

pub static TOOL: Tool = Tool {
    name: "write",
    aliases: &["write_file", "create_file"],
    description: "Create a file, or replace all of its content.",
    params: &[PATH, required("content", ParamKind::Text).or(&["contents", "text", "file_text"])],
    looks_only: false,
    prepare: |args, env| {
        let path = env.scope.writable(&args.text("path"))?;
        let content = args.text("content");
        Ok(Job::edit(path, move |path, context| {
            let before = context.current(&path)?;
            overwrite(path, before, &content, context).map_err(unwritten)
        }))
    },
};

pub(super) fn unwritten(cause: String) -> String {
    format!("Nothing was written: {cause}")
}

/// Returns the edit that replaces all of `before` with `content`.
pub(super) fn overwrite(
    path: PathBuf,
    before: Option<Vec<u8>>,
    content: &str,
    context: &CallContext,
) -> Result<FileEdit, String> {
    let old = before.as_deref().and_then(Document::decode).unwrap_or_default();
    let is_utf8 = old.encoding == Encoding::Utf8;
    let content = if is_utf8 { content } else { content.trim_start_matches('\u{FEFF}') };
    let content = old.encoding.hold(content);
    let text = if uses_crlf(&old.text) { with_crlf(&content) } else { content.into() };
    Ok(FileEdit { overwrites: true, ..rewrite(path, before, &old, &text, context)? })
}

/// Returns the edit that gives a file the text `new`, in the encoding of `old`.
pub(super) fn rewrite(
    path: PathBuf,
    before: Option<Vec<u8>>,
    old: &Document,
    new: &str,
    context: &CallContext,
) -> Result<FileEdit, String> {
    let shown = context.scope.show(&path);
    if let Some(marker) = context.secrets.marker_added(&old.text, new) {
        return Err(format!(
            "{marker} stands for a value hidden from you, and writing it would destroy that \
             value. Change only other parts of {shown}."
        ));
    }
    if let Some(text) = old.cannot_hold(new) {
        return Err(format!(
            "{shown} is not UTF-8, and its own encoding may not hold `{}`. Keep to ASCII, or first \
             convert the file with iconv if the user wants that.",
            clip(&text, 60)
        ));
    }
    let after = old.encoding.encode(new);
    if after.len() > MAX_FILE_BYTES {
        return Err(format!("{shown} would pass the limit of 16 MiB. Use a shell command."));
    }
    Ok(FileEdit { path, shown, before, after: Some(after), ..FileEdit::default() })
}
