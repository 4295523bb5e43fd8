//! `edit`: replace one piece of text, and leave every other byte of the file as it is.

use super::args::{PATH_ALIASES, ParamKind, optional, required};
use super::matching::{self, Excerpts, Mismatch};
use super::write::rewrite;
use super::{CallContext, Job, Tool};
use crate::tools::file_error;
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
        required("path", ParamKind::Text).or(PATH_ALIASES),
        required("old_string", ParamKind::Text).or(&["old_str", "old_text", "old"]),
        required("new_string", ParamKind::Text).or(&["new_str", "new_text", "new"]),
        optional("replace_all", ParamKind::Flag),
    ],
    looks_only: false,
    prepare: |args, gate| {
        let path = gate.scope.writable(&args.text("path"))?;
        let edit = Edit {
            old: args.text("old_string"),
            new: args.text("new_string"),
            all: args.flag("replace_all"),
        };
        Ok(Job::Edit(
            vec![path.clone()],
            Box::new(move |context| Ok(vec![edit.plan(path, context)?])),
        ))
    },
};

struct Edit {
    old: String,
    new: String,
    all: bool,
}

impl Edit {
    fn plan(&self, path: PathBuf, context: &CallContext) -> Result<FileEdit, String> {
        let shown = context.scope.show(&path);
        let explain = |error| file_error::explain(&context.scope, &path, &error);
        let before = context.current(&path).map_err(explain)?;
        if before.is_none() && !self.old.is_empty() {
            return Err(explain(ErrorKind::NotFound.into()));
        }
        let document = Document::decode(before.as_deref().unwrap_or_default());
        let document = document
            .ok_or_else(|| format!("{shown} is a binary file, which edit cannot change."))?;
        if self.old == self.new {
            return Err(
                "old_string and new_string are the same, so there is nothing to change.".into()
            );
        }
        let [old, new] = [&self.old, &self.new].map(|text| document.encoding.hold(text));
        let hidden = context.secrets.marker_added("", &old);
        match matching::replace(&document.text, &old, &new, self.all) {
            Ok(text) => {
                rewrite(path, before, &document, &text, context).map_err(super::write::unwritten)
            }
            // Quoting the file would show the very text that was not found.
            Err(Mismatch::Absent) if hidden.is_some() => {
                let marker = hidden.unwrap_or_default();
                Err(format!(
                    "Nothing changed: {marker} stands for a value hidden from you, so it cannot \
                     match. Leave it out of old_string."
                ))
            }
            Err(mismatch) => Err(self.explain(
                &mismatch,
                &shown,
                &Excerpts::of(&document.text, &context.secrets),
            )),
        }
    }

    fn explain(&self, mismatch: &Mismatch, shown: &str, excerpts: &Excerpts) -> String {
        match mismatch {
            Mismatch::TooLarge => {
                format!("Nothing changed: {shown} would pass the limit of 16 MiB.")
            }
            Mismatch::Several(places) => format!(
                "Nothing changed: old_string matches in more than one place in {shown}. Add \
                 nearby text to pick one, or set replace_all. The places:{}",
                excerpts.places(places)
            ),
            Mismatch::Absent => {
                let numbered = |line: &str| {
                    line.split_once('|').is_some_and(|(number, _)| number.parse::<u64>().is_ok())
                };
                let cause = match self.old.lines().next() {
                    None => {
                        "old_string is empty; give the text to replace, or use write for the \
                         whole of"
                    }
                    Some(line) if numbered(line) => {
                        "old_string must not have the NUMBER| prefixes. It was not found in"
                    }
                    Some(_) => "old_string was not found in",
                };
                format!("Nothing changed: {cause} {shown}. {}", excerpts.near(&self.old))
            }
        }
    }
}
