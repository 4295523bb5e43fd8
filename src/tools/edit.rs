//! `edit`: replace one piece of text, and leave every other byte of the file as it is.

use super::args::{PATH, ParamKind, optional, required};
use super::matching::{self, Excerpts, Mismatch};
use super::write::{rewrite, unwritten};
use super::{CallContext, Job, Tool, file_error};
use crate::workspace::encoding::Document;
use crate::workspace::file_edit::FileEdit;
use std::io::ErrorKind;
use std::path::PathBuf;

pub static TOOL: Tool = Tool {
    name: "edit",
    aliases: &["edit_file", "str_replace", "replace"],
    description: "Replace text in a file. old_string must match exactly once, without line \
        numbers.",
    params: &[
        PATH,
        required("old_string", ParamKind::Text).or(&["old_str", "old_text", "old"]),
        required("new_string", ParamKind::Text).or(&["new_str", "new_text", "new"]),
        optional("replace_all", ParamKind::Flag),
    ],
    looks_only: false,
    prepare: |args, gate| {
        let path = gate.scope.writable(&args.text("path"))?;
        let old = args.text("old_string");
        let new = args.text("new_string");
        let all = args.flag("replace_all");
        Ok(Job::edit(path, move |path, context| plan(path, &old, &new, all, context)))
    },
};

fn plan(
    path: PathBuf,
    old: &str,
    new: &str,
    all: bool,
    context: &CallContext,
) -> Result<FileEdit, String> {
    let shown = context.scope.show(&path);
    let before = context.current(&path)?;
    if before.is_none() && !old.is_empty() {
        return Err(file_error::explain(&context.scope, &path, &ErrorKind::NotFound.into()));
    }
    let document = Document::decode(before.as_deref().unwrap_or_default())
        .ok_or_else(|| format!("{shown} is a binary file, which edit cannot change."))?;
    if old == new {
        return Err("old_string and new_string are the same, so there is nothing to change.".into());
    }
    let [held_old, held_new] = [old, new].map(|text| document.encoding.hold(text));
    let mismatch = match matching::replace(&document.text, &held_old, &held_new, all) {
        Ok(text) => return rewrite(path, before, &document, &text, context).map_err(unwritten),
        Err(mismatch) => mismatch,
    };
    let excerpts = Excerpts::of(&document.text, &context.secrets);
    let cause = match (mismatch, context.secrets.marker_added("", &held_old)) {
        (Mismatch::TooLarge, _) => format!("{shown} would pass the limit of 16 MiB."),
        (Mismatch::Several(places), _) => format!(
            "old_string matches in more than one place in {shown}. Add nearby text to pick one, \
             or set replace_all. The places:{}",
            excerpts.places(&places)
        ),
        // Quoting the file would show the very text that was not found.
        (Mismatch::Absent, Some(marker)) => format!(
            "{marker} stands for a value hidden from you, so it cannot match. Leave it out of \
             old_string."
        ),
        (Mismatch::Absent, None) => format!("{} {shown}. {}", why_absent(old), excerpts.near(old)),
    };
    Err(format!("Nothing changed: {cause}"))
}

/// Returns a sentence that the file's name completes.
fn why_absent(old: &str) -> &'static str {
    let numbered =
        |line: &str| line.split_once('|').is_some_and(|(number, _)| number.parse::<u64>().is_ok());
    match old.lines().next() {
        None => "old_string is empty; give the text to replace, or use write for the whole of",
        Some(line) if numbered(line) => {
            "old_string must not have the NUMBER| prefixes. It was not found in"
        }
        Some(_) => "old_string was not found in",
    }
}
