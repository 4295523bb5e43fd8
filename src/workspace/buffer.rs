//! A file as an editor holds it, saved or not. Editors hide a file's mark and its line endings,
//! and put them back when they save; tools see the bytes that saving would give.

use super::encoding::{uses_crlf, with_crlf};
use std::path::{Path, PathBuf};

const MARK: char = '\u{FEFF}';

#[derive(Clone, PartialEq)]
pub struct Buffer {
    pub path: PathBuf,
    /// The file's text on the disk, or `None` if there is no such file yet.
    pub saved: Option<String>,
    /// The buffer's text, as the editor gave it.
    pub text: String,
}

pub fn find<'a>(buffers: &'a [Buffer], path: &Path) -> Option<&'a Buffer> {
    buffers.iter().find(|buffer| buffer.path == path)
}

impl Buffer {
    fn on_disk(&self) -> &str {
        self.saved.as_deref().unwrap_or_default()
    }

    fn hides_mark(&self) -> bool {
        self.on_disk().starts_with(MARK) && !self.text.starts_with(MARK)
    }

    /// Converts a file's text to the form in which the editor shows it.
    pub fn shown(&self, text: &str) -> String {
        let text = if self.hides_mark() { text.strip_prefix(MARK).unwrap_or(text) } else { text };
        let hides_cr = self.on_disk().contains('\r') && !self.text.contains('\r');
        if hides_cr { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
    }

    pub fn is_saved(&self) -> bool {
        self.shown(self.on_disk()) == self.text
    }

    /// Returns what the file would hold, if it were saved now.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        if self.is_saved() {
            return self.saved.clone().map(Into::into);
        }
        let restores_cr = uses_crlf(self.on_disk()) && !self.text.contains('\r');
        let mut text = if restores_cr { with_crlf(&self.text) } else { self.text.clone() };
        if self.hides_mark() {
            text.insert(0, MARK);
        }
        Some(text.into())
    }
}
