//! Writes what is about to be rolled back as a patch that `git apply` takes, byte for byte.

use crate::gate::effect::restore::Source;
use crate::journal::path_change::{LINK, PathChange, PathState};
use crate::workspace::diff::{Hunk, hunks};
use crate::workspace::encoding::{Encoding, MAX_FILE_BYTES, hold_bytes};
use crate::workspace::file_edit::quoted;
use crate::workspace::path_state::{content, has_content, path_of};
use std::io::{self, Read, Write};
use std::path::Path;

/// Writes the patch. `keep` stores each new file that is too large for it, and says where.
pub fn write_patch(
    project: &Path,
    changes: &[PathChange],
    source: Source,
    keep: &dyn Fn(&Path) -> io::Result<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    for change in changes {
        let path = project.join(path_of(&change.path));
        let [old, new] = [&change.before, &change.after].map(|state| {
            state.as_ref().filter(|state| has_content(state) && !state.sha256.is_empty())
        });
        if old.is_none() && new.is_none() {
            continue;
        }
        let old_text = if old.is_some() { text(source(change)?)? } else { Some(String::new()) };
        let new_text = if new.is_some() { text(content(&path)?)? } else { Some(String::new()) };
        let section = match old_text.zip(new_text) {
            None => {
                let fate = if new.is_some() { keep(&path)? } else { "removed".into() };
                format!("# Too large for a patch: {}, {fate}\n", quoted(change.path.clone()))
            }
            // Git writes a change of type as a removal and a creation.
            Some((before, after))
                if old.zip(new).is_some_and(|(old, new)| old.kind() != new.kind()) =>
            {
                section(change, [old, None], &before, "")
                    + &section(change, [None, new], "", &after)
            }
            Some((before, after)) => section(change, [old, new], &before, &after),
        };
        out.write_all(&Encoding::Utf8.encode(&section))?;
    }
    out.flush()
}

fn text(content: Box<dyn Read>) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    content.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= MAX_FILE_BYTES).then(|| hold_bytes(&bytes)))
}

fn section(
    change: &PathChange,
    states: [Option<&PathState>; 2],
    before: &str,
    after: &str,
) -> String {
    let [a, b] =
        ['a', 'b'].map(|side| quoted(format!("{side}/{}", change.path.trim_start_matches('/'))));
    let git_mode = |state: &PathState| match state.kind() {
        LINK => "120000",
        _ if state.mode & 0o100 != 0 => "100755",
        _ => "100644",
    };
    let known = states.iter().flatten().all(|state| state.mode != 0);
    let (modes, from, to) = match states.map(|state| state.map(git_mode)) {
        [None, Some(new)] => (format!("new file mode {new}\n"), "/dev/null", &*b),
        [Some(old), None] => (format!("deleted file mode {old}\n"), &*a, "/dev/null"),
        [Some(old), Some(new)] if old != new && known => {
            (format!("old mode {old}\nnew mode {new}\n"), &*a, &*b)
        }
        _ if before == after => return String::new(),
        _ => (String::new(), &*a, &*b),
    };
    let body: String = hunks(before, after).iter().map(Hunk::to_text).collect();
    let names = if body.is_empty() { String::new() } else { format!("--- {from}\n+++ {to}\n") };
    format!("diff --git {a} {b}\n{modes}{names}{body}")
}
