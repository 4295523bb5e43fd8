//! Tells a model why a path could not be used, and what it may have meant.

use crate::base::text::nearest;
use crate::workspace::scope::Scope;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub fn explain(scope: &Scope, path: &Path, error: &io::Error) -> String {
    let shown = scope.show(path);
    match error.kind() {
        ErrorKind::NotFound => match near_name(path).map(|near| scope.show(&near)) {
            Some(near) if near.is_ascii() => {
                format!("{shown} does not exist. Did you mean {near}?")
            }
            // Escapes show a difference that the eye cannot see, such as NFD.
            Some(near) => {
                let exact = escaped(&near);
                format!("{shown} does not exist. Did you mean {near} (exactly: {exact})?")
            }
            None => format!("{shown} does not exist. If it should, create it with write."),
        },
        ErrorKind::IsADirectory => format!("{shown} is a folder. Give the path of a file."),
        _ => format!("cannot use {shown}: {error}"),
    }
}

fn escaped(name: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(ascii @ ..0x80) => char::from(ascii).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    name.encode_utf16().map(escape).collect()
}

/// Returns the existing entry most like the first part of `path` that is missing.
fn near_name(path: &Path) -> Option<PathBuf> {
    let missing = path.ancestors().take_while(|above| !above.exists()).last()?;
    let folder = missing.parent()?;
    let entries = fs::read_dir(folder).ok()?.flatten().take(10_000);
    let names: Vec<String> =
        entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
    let near =
        nearest(&missing.file_name()?.to_string_lossy(), &mut names.iter().map(String::as_str))?;
    let rest = path.strip_prefix(missing).ok()?;
    Some(folder.join(near).components().chain(rest.components()).collect())
}
