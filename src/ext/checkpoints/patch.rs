//! Writes changes as a patch that `git apply` takes, byte for byte.

use super::copy::Checkpoint;
use super::copy::survey::Change;
use crate::journal::blobs::Blobs;
use crate::journal::views::path_change::{LINK, PathState};
use crate::workspace::diff::{Hunk, hunks};
use crate::workspace::encoding::{Encoding, MAX_FILE_BYTES, hold_bytes};
use crate::workspace::file_edit::quoted;
use crate::workspace::path_state::{content, has_content, held};
use crate::workspace::repository_root;
use std::io::{self, Read, Write};
use std::path::Path;

/// Knows where the paths below `root` have their old content.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub root: &'a Path,
    pub checkpoint: Option<&'a Checkpoint>,
    pub blobs: Option<&'a Blobs>,
}

impl<'a> Source<'a> {
    pub fn open(&self, change: &Change) -> io::Result<Box<dyn Read + 'a>> {
        if let Some((checkpoint, entry)) = self.checkpoint.zip(change.entry.as_ref()) {
            return Ok(Box::new(checkpoint.content(entry)));
        }
        let stored = self.blobs.zip(change.record.before.as_ref());
        match stored.map(|(blobs, old)| blobs.open(&old.sha256)) {
            Some(Ok(file)) => Ok(Box::new(file)),
            _ => Err(io::Error::other(format!(
                "this session has no copy of the old {}; if it is a fork, undo its original",
                change.record.path
            ))),
        }
    }
}

/// Writes the patch. `keep` stores each new path that a patch cannot hold, and says where.
pub fn write_patch(
    source: Source,
    changes: &[Change],
    keep: &dyn Fn(&Path) -> io::Result<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    // Git reads a patch's paths from the top of the checkout, wherever it is run.
    let top = repository_root(source.root).unwrap_or(source.root);
    for change in changes {
        let path = change.path(source.root);
        let name = held(path.strip_prefix(top).unwrap_or(&path));
        let aside = |why: &str| {
            let fate = if change.record.after.is_some() { keep(&path)? } else { "removed".into() };
            io::Result::Ok(format!("# {why}: {}, {}\n", quoted(name.clone()), quoted(fate)))
        };
        let [old, new] = [&change.record.before, &change.record.after].map(|state| {
            state.as_ref().filter(|state| has_content(state) && !state.sha256.is_empty())
        });
        let section = if Path::new(&name).iter().any(|part| part == ".git") {
            aside("Git's own")?
        } else {
            let old_text =
                if old.is_some() { text(source.open(change)?)? } else { Some(String::new()) };
            let new_text = if new.is_some() { text(content(&path)?)? } else { Some(String::new()) };
            match old_text.zip(new_text) {
                None => aside("Too large for a patch")?,
                // Git writes a change of type as a removal and a creation.
                Some((before, after))
                    if old.zip(new).is_some_and(|(old, new)| old.kind() != new.kind()) =>
                {
                    section(&name, [old, None], &before, "")
                        + &section(&name, [None, new], "", &after)
                }
                Some((before, after)) => section(&name, [old, new], &before, &after),
            }
        };
        out.write_all(&Encoding::Utf8.encode(&section))?;
    }
    out.flush()
}

/// Returns a change as people read it, if it is to a text file that is not too large.
pub fn readable_diff(source: Source, change: &Change) -> Option<String> {
    let mut patch = Vec::new();
    let too_large = |_: &Path| Err(io::ErrorKind::FileTooLarge.into());
    write_patch(source, std::slice::from_ref(change), &too_large, &mut patch).ok()?;
    if patch.len() > 1 << 20 || patch.contains(&0) {
        None
    } else {
        Some(String::from_utf8_lossy(&patch).into())
    }
}

fn text(content: impl Read) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    content.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= MAX_FILE_BYTES).then(|| hold_bytes(&bytes)))
}

fn section(name: &str, states: [Option<&PathState>; 2], before: &str, after: &str) -> String {
    let [a, b] = ['a', 'b'].map(|side| quoted(format!("{side}/{}", name.trim_start_matches('/'))));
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
