//! Reads what a waiting call's arguments point to, through `/proc`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Result;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// Holds the id of a thread.
#[derive(Clone, Copy)]
pub struct Task(pub u32);

impl Task {
    pub fn entry(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// Returns a field of a file such as `status`.
    pub fn field(self, file: &str, name: &str) -> Option<String> {
        let text = String::from_utf8_lossy(&fs::read(self.entry(file)).ok()?).into_owned();
        text.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().into()))
    }

    pub fn process(self) -> u32 {
        self.field("status", "Tgid:").and_then(|id| id.parse().ok()).unwrap_or(self.0)
    }

    /// Copies memory, as far as it is mapped.
    pub fn read(self, address: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length.min(libc::PATH_MAX as u64) as usize];
        let count = File::open(self.entry("mem"))?.read_at(&mut bytes, address)?;
        bytes.truncate(count);
        Ok(bytes)
    }

    /// Makes absolute a name that ends at its first NUL, and counts from the descriptor `folder`.
    pub fn path(self, folder: i32, name: &[u8]) -> Result<PathBuf> {
        let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
        let name = Path::new(OsStr::from_bytes(name));
        let base = match folder {
            _ if name.is_absolute() => PathBuf::new(),
            libc::AT_FDCWD => self.entry("cwd").read_link()?,
            _ => self.entry(&format!("fd/{folder}")).read_link()?,
        };
        Ok(base.join(name).components().collect())
    }
}
