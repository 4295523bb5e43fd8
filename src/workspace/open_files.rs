//! Finds the files that programs hold open, as far as `/proc` shows them to this user.

use crate::sys::folder::children;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Holds each open file's path, with whether any program may write to it.
pub struct OpenFiles(BTreeMap<PathBuf, bool>);

impl OpenFiles {
    pub fn of_other_processes() -> Self {
        Self::scan(Some(std::process::id()))
    }

    pub fn of_all_processes() -> Self {
        Self::scan(None)
    }

    fn scan(except: Option<u32>) -> Self {
        let mut open = BTreeMap::new();
        let is_wanted = |process: &PathBuf| {
            let id = process.file_name().and_then(|name| name.to_str()?.parse::<u32>().ok());
            id.is_some() && id != except
        };
        for process in children("/proc".as_ref()).into_iter().filter(is_wanted) {
            for descriptor in children(&process.join("fd")) {
                let Ok(path) = descriptor.read_link() else { continue };
                let Ok(link) = descriptor.symlink_metadata() else { continue };
                *open.entry(path).or_default() |= link.mode() & 0o200 != 0;
            }
        }
        Self(open)
    }

    pub fn is_open(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub fn is_written(&self, path: &Path) -> bool {
        self.0.get(path) == Some(&true)
    }
}
