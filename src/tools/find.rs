//! `find`: files by name.

use super::args::{OPTIONAL_PATH, ParamKind, required};
use super::output::Listing;
use super::{CallContext, Job, Tool, file_error};
use crate::base::text::count;
use crate::message::Outcome;
use crate::sys::io::open_regular;
use crate::workspace::encoding::is_binary;
use crate::workspace::glob::Glob;
use crate::workspace::walk::Walk;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub static TOOL: Tool = Tool {
    name: "find",
    aliases: &["glob", "find_files"],
    description: "Find files by name.",
    params: &[
        required("pattern", ParamKind::Text)
            .about("A glob, such as *.py or src/**/*.rs")
            .or(&["glob", "name"]),
        OPTIONAL_PATH,
    ],
    looks_only: true,
    prepare: |args, env| {
        let folder = env.scope.readable(&args.text("path"))?;
        let pattern = args.text("pattern");
        Ok(Job::read(folder, move |folder, context| find(folder, &pattern, context)))
    },
};

/// Says whether `glob` matches `path` from the folder searched, from the project, or in full.
pub(super) fn glob_finds(glob: &Glob, path: &Path, folder: &Path, context: &CallContext) -> bool {
    let from = |base: &Path| {
        path.strip_prefix(base).is_ok_and(|rest| glob.matches(rest.as_os_str().as_bytes()))
    };
    from(folder)
        || (folder != context.scope.project && from(&context.scope.project))
        || from(Path::new(""))
}

fn find(folder: &Path, pattern: &str, context: &CallContext) -> Result<Outcome, String> {
    let glob = Glob::new(pattern.trim_end_matches('/'))?;
    let walk = Walk::new(folder, &context.scope.project)
        .map_err(|error| file_error::explain(&context.scope, folder, &error))?;
    // `*.png` asks for binaries by name; `*` and `src/**` do not.
    let open_ended = pattern.ends_with('*');
    let mut listing = Listing::new(context);
    let mut binaries = 0;
    for entry in walk.with_tracked() {
        context.cancel.check()?;
        let is_match = glob_finds(&glob, &entry.path, folder, context);
        if !is_match || !context.may_show("find", &entry.path, false) {
            continue;
        } else if open_ended && entry.kind.is_file() && starts_binary(&entry.path) {
            binaries += 1;
        } else {
            let slash = if entry.kind.is_dir() { "/" } else { "" };
            listing.push(&(context.scope.show(&entry.path) + slash));
        }
        if listing.is_full() {
            break;
        }
    }
    let note = match binaries {
        0 if listing.is_empty() => {
            format!("No file matches {pattern}. Files that git ignores are left out.")
        }
        0 => String::new(),
        _ => {
            format!("[{} left out; name an extension to see them]", count(binaries, "binary file"))
        }
    };
    Ok(listing.finish(&[&note]))
}

fn starts_binary(path: &Path) -> bool {
    let mut start = [0; 8000];
    let read = open_regular(path).and_then(|mut file| file.read(&mut start));
    read.is_ok_and(|count| is_binary(&start[..count]))
}
