//! What is about to be rolled back, as a patch that `git apply` takes, byte for byte.

use super::restore::Source;
use super::{content, has_content, path_of};
use crate::journal::path_change::{LINK, PathChange, PathState};
use crate::workspace::diff::{Hunk, hunks};
use crate::workspace::encoding::{Encoding, MAX_FILE_BYTES, hold_bytes};
use crate::workspace::file_edit::quoted;
use std::io::{self, Read, Write};
use std::path::Path;

/// `keep` is given each new file that is too large for a patch, and says where it has put it.
pub fn write_patch(
    project: &Path,
    shifts: &[PathChange],
    source: Source,
    keep: &dyn Fn(&Path) -> io::Result<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    for shift in shifts {
        let path = project.join(path_of(&shift.path));
        let [old, new] = [&shift.before, &shift.after]
            .map(|state| state.as_ref().filter(|it| has_content(it) && !it.sha256.is_empty()));
        let old_text = old.map_or(Ok(Some(String::new())), |_| text(source(shift)?))?;
        let new_text = new.map_or(Ok(Some(String::new())), |_| text(content(&path)?))?;
        let section = match old_text.zip(new_text) {
            _ if old.or(new).is_none() => continue,
            None => {
                let fate = new.map_or(Ok("removed".into()), |_| keep(&path))?;
                format!("# Too large for a patch: {}, {fate}\n", quoted(shift.path.clone()))
            }
            // Git writes a change of type as a removal and a creation.
            Some((was, is)) if old.zip(new).is_some_and(|(old, new)| old.kind() != new.kind()) => {
                section(shift, [old, None], &was, "") + &section(shift, [None, new], "", &is)
            }
            Some((was, is)) => section(shift, [old, new], &was, &is),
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

fn section(shift: &PathChange, states: [Option<&PathState>; 2], was: &str, is: &str) -> String {
    let [a, b] =
        ['a', 'b'].map(|side| quoted(format!("{side}/{}", shift.path.trim_start_matches('/'))));
    let git_mode = |state: &PathState| match state.kind() {
        LINK => "120000",
        _ if state.mode & 0o100 != 0 => "100755",
        _ => "100644",
    };
    let known = states.iter().flatten().all(|it| it.mode != 0);
    let (modes, from, to) = match states.map(|state| state.map(git_mode)) {
        [None, Some(new)] => (format!("new file mode {new}\n"), "/dev/null", &*b),
        [Some(old), None] => (format!("deleted file mode {old}\n"), &*a, "/dev/null"),
        [Some(old), Some(new)] if old != new && known => {
            (format!("old mode {old}\nnew mode {new}\n"), &*a, &*b)
        }
        _ if was == is => return String::new(),
        _ => (String::new(), &*a, &*b),
    };
    let body: String = hunks(was, is).iter().map(Hunk::to_text).collect();
    let names = if body.is_empty() { String::new() } else { format!("--- {from}\n+++ {to}\n") };
    format!("diff --git {a} {b}\n{modes}{names}{body}")
}
