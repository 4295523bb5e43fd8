//! `edit`: replace pieces of text, and leave every other byte of the file as it is.

use super::args::{self, Args, PATH, Param, ParamKind, optional, required};
use super::matching::{self, Excerpts, Mismatch};
use super::read::unnumbered;
use super::write::{rewrite, unwritten};
use super::{CallContext, Job, Tool, file_error};
use crate::workspace::encoding::{Document, Encoding};
use crate::workspace::file_edit::FileEdit;
use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::PathBuf;

pub static TOOL: Tool = Tool {
    name: "edit",
    aliases: &["edit_file", "str_replace", "replace", "multi_edit"],
    description: "Replace text in a file. old_string must match exactly once, without line \
        numbers. Give edits for several changes, all or none.",
    params: &[
        PATH,
        REPLACEMENT[0].unless("edits"),
        REPLACEMENT[1].unless("edits"),
        REPLACEMENT[2],
        optional("edits", ParamKind::List(EDIT_SCHEMA)),
    ],
    looks_only: false,
    prepare: |args, env| {
        let path = env.scope.writable(&args.text("path"))?;
        let replacements = replacements(args)?;
        Ok(Job::edit(path, move |path, context| plan(path, &replacements, context)))
    },
};

const REPLACEMENT: [Param; 3] = [
    required("old_string", ParamKind::Text).or(&["old_str", "old_text", "old"]),
    required("new_string", ParamKind::Text).or(&["new_str", "new_text", "new"]),
    optional("replace_all", ParamKind::Flag),
];
const EDIT_SCHEMA: &str = r#"{"type":"object","properties":{"old_string":{"type":"string"},"new_string":{"type":"string"}}}"#;
const MAX_EDITS: usize = 100;

pub(super) struct Replacement {
    pub old: String,
    pub new: String,
    all: bool,
}

impl Replacement {
    fn of(args: &Args) -> Self {
        let all = args.flag("replace_all");
        Self { old: args.text("old_string"), new: args.text("new_string"), all }
    }
}

/// Returns a call's replacements in the order in which they are made.
pub(super) fn replacements(args: &Args) -> Result<Vec<Replacement>, String> {
    let own = Replacement::of(args);
    let mut all = args::each(&args.list("edits")?, MAX_EDITS, |entry| {
        let parsed = Args::parse(&entry.to_text(), &REPLACEMENT).map(|it| Replacement::of(&it));
        parsed.map_err(|cause| format!("In `edits`: {cause}"))
    })?;
    if all.is_empty() {
        return Ok(vec![own]);
    } else if !own.old.is_empty() || !own.new.is_empty() {
        return Err("Give either `edits`, or `old_string` and `new_string`, and not both.".into());
    }
    for replacement in &mut all {
        replacement.all |= own.all;
    }
    Ok(all)
}

fn plan(
    path: PathBuf,
    replacements: &[Replacement],
    context: &CallContext,
) -> Result<FileEdit, String> {
    let shown = context.scope.show(&path);
    let before = context.current(&path)?;
    if before.is_none() && replacements.first().is_some_and(|first| !first.old.is_empty()) {
        return Err(file_error::explain(&context.scope, &path, &ErrorKind::NotFound.into()));
    }
    let old = Document::decode(before.as_deref().unwrap_or_default())
        .ok_or_else(|| format!("{shown} is a binary file, which edit cannot change."))?;
    let mut text = Cow::from(&old.text);
    for (at, replacement) in replacements.iter().enumerate() {
        let explain = |cause| match replacements.len() {
            1 => format!("Nothing changed: {cause}"),
            all => format!(
                "Nothing changed, because of edit {} of {all}: {cause}\n[Any text above is as the \
                 earlier edits would leave it. None was made, so send them all again.]",
                at + 1
            ),
        };
        text = replace(&text, old.encoding, replacement, &shown, context).map_err(explain)?.into();
    }
    rewrite(path, before, &old, &text, context).map_err(unwritten)
}

fn replace(
    text: &str,
    encoding: Encoding,
    Replacement { old, new, all }: &Replacement,
    shown: &str,
    context: &CallContext,
) -> Result<String, String> {
    if old == new {
        return Err("old_string and new_string are the same, so there is nothing to change.".into());
    }
    let [held_old, held_new] = [old, new].map(|text| encoding.hold(text));
    let mismatch = match matching::replace(text, &held_old, &held_new, *all) {
        Ok(text) => return Ok(text),
        Err(mismatch) => mismatch,
    };
    let excerpts = Excerpts::of(text, &context.secrets);
    Err(match (mismatch, context.secrets.marker_added("", &held_old)) {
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
    })
}

/// Returns a sentence that the file's name completes.
fn why_absent(old: &str) -> &'static str {
    match old.lines().next() {
        None => "old_string is empty; give the text to replace, or use write for the whole of",
        Some(line) if unnumbered(line).is_some() => {
            "old_string must not have the NUMBER| prefixes. It was not found in"
        }
        Some(_) => "old_string was not found in",
    }
}
