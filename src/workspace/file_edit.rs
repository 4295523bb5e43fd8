//! A change to a file, held as data so that it can be shown, approved and journalled before it
//! happens.

use super::diff;
use super::encoding::{Document, Encoding, MAX_FILE_BYTES, visible};
use crate::base::sha256;
use crate::message::FileChange;
use crate::sys::io::read_limited;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct FileEdit {
    /// The file's real path, with every link followed.
    pub path: PathBuf,
    /// The path as the model and clients see it.
    pub shown: String,
    /// The file's old bytes, or `None` if it does not exist.
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// The edit discards the old content unread, so the model must have seen that content.
    pub overwrites: bool,
    /// The permissions to give a file that does not exist yet, if not the usual ones.
    pub mode: Option<u32>,
}

/// Reads a file's bytes, or returns `None` if it does not exist.
pub fn current(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match read_limited(path, MAX_FILE_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn mode_of(path: &Path) -> Option<u32> {
    fs::metadata(path).ok().map(|file| file.mode() & 0o777)
}

impl FileEdit {
    pub fn summary(&self) -> FileChange {
        FileChange {
            path: self.shown.clone(),
            before: self.before.as_deref().map(sha256),
            after: self.after.as_deref().map(sha256),
            bytes: self.after.as_ref().map_or(0, Vec::len),
            mode: if self.after.is_none() { mode_of(&self.path) } else { None },
        }
    }

    /// Returns what the model is told if the file no longer holds `before`.
    pub fn stale(&self) -> String {
        let shown = &self.shown;
        format!("{shown} changed while this call waited. Nothing was written; read it again.")
    }

    /// Formats the change as a unified diff.
    pub fn diff(&self) -> String {
        let name = |side, bytes: &Option<_>| match bytes {
            Some(_) => quoted(format!("{side}/{}", self.shown.trim_start_matches('/'))),
            None => "/dev/null".into(),
        };
        let old_name = name('a', &self.before);
        let new_name = name('b', &self.after);
        let Some([old, new]) = self.documents() else {
            return format!("Binary files {old_name} and {new_name} differ\n");
        };
        let hunks: String =
            diff::hunks(&old.text, &new.text).iter().map(diff::Hunk::to_text).collect();
        format!("--- {old_name}\n+++ {new_name}\n{}", visible(&hunks))
    }

    /// Decodes both sides. A UTF-8 mark stays part of the first line, as it does in git.
    fn documents(&self) -> Option<[Document; 2]> {
        let decode = |bytes: &Option<Vec<u8>>| {
            let mut document = Document::decode(bytes.as_deref().unwrap_or_default())?;
            if document.encoding == Encoding::Utf8WithMark {
                document.encoding = Encoding::Utf8;
                document.text.insert(0, '\u{FEFF}');
            }
            Some(document)
        };
        Some([decode(&self.before)?, decode(&self.after)?])
    }

    pub fn hunks(&self) -> Vec<diff::Hunk> {
        self.documents().map(|[old, new]| diff::hunks(&old.text, &new.text)).unwrap_or_default()
    }

    /// Keeps only the hunks whose indices `chosen` accepts. Returns `None` if no hunk is left.
    pub fn keeping(self, chosen: &dyn Fn(usize) -> bool) -> Option<Self> {
        let (hunks, [old, new]) = (self.hunks(), self.documents()?);
        let kept: Vec<_> = (0..hunks.len()).filter(|at| chosen(*at)).map(|at| &hunks[at]).collect();
        if kept.len() == hunks.len() || kept.is_empty() {
            return (!kept.is_empty()).then_some(self);
        }
        let [old_lines, new_lines]: [Vec<&str>; 2] =
            [&old, &new].map(|it| it.text.split_inclusive('\n').collect());
        let mut text = String::new();
        let mut next = 0;
        for hunk in kept {
            let unchanged = &old_lines[next..hunk.old.start];
            text.extend(unchanged.iter().chain(&new_lines[hunk.new.clone()]).copied());
            next = hunk.old.end;
        }
        text.extend(old_lines[next..].iter().copied());
        Some(Self { after: Some(new.encoding.encode(&text)), ..self })
    }
}

/// Quotes a name for a diff's header, where a raw tab or newline would end it or forge more lines.
pub fn quoted(name: String) -> String {
    if !name.bytes().any(|byte| byte.is_ascii_control()) {
        return name;
    }
    let escape = |c: char| match c {
        '\0'..' ' | '\x7F' | '"' | '\\' => format!("\\{:03o}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", name.chars().map(escape).collect::<String>())
}
