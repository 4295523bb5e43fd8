//! `ls`: one folder, ignored and hidden entries included.

use super::args::OPTIONAL_PATH;
use super::output::Listing;
use super::{CallContext, Job, Tool, file_error};
use crate::base::text::count;
use crate::message::Outcome;
use crate::sys::folder::list;
use std::path::Path;

pub static TOOL: Tool = Tool {
    name: "ls",
    aliases: &["list", "list_dir", "list_files", "list_directory"],
    description: "List a folder.",
    params: &[OPTIONAL_PATH],
    looks_only: true,
    prepare: |args, env| {
        let path = env.scope.readable(&args.text("path"))?;
        Ok(Job::read(path, |path, context| ls(path, context, false)))
    },
};

pub(super) fn ls(path: &Path, context: &CallContext, counted: bool) -> Result<Outcome, String> {
    let shown = context.scope.show(path);
    if path.is_file() {
        return Err(format!("{shown} is a file. Use read to see it."));
    }
    let mut listing = Listing::new(context);
    let entries = list(path).map_err(|error| file_error::explain(&context.scope, path, &error))?;
    for (name, kind) in entries {
        if !context.may_show("ls", &path.join(&name), false) {
            continue;
        }
        let is_folder = kind.is_dir() || (kind.is_symlink() && path.join(&name).is_dir());
        listing.push(&format!("{}{}", name.to_string_lossy(), if is_folder { "/" } else { "" }));
        if listing.is_full() {
            break;
        }
    }
    let note = match listing.entries {
        0 => format!("{shown} is empty."),
        entries if counted && !listing.is_full() => {
            format!("[{shown} is a folder with {}]", count(entries, "item"))
        }
        _ => String::new(),
    };
    Ok(listing.finish(&[&note]))
}
