//! Describes how a path changed over a turn, whatever changed it. This is a stored format.

use crate::message::FileChange;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathChange {
    /// A byte that is not UTF-8 is escaped as in `workspace::encoding`.
    pub path: String,
    /// A state is `None` if the path did not exist.
    pub before: Option<PathState>,
    pub after: Option<PathState>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PathState {
    /// The type and permissions are those of `stat`. 0 is a file whose permissions are unknown.
    pub mode: u32,
    /// The hash covers a file's bytes or a link's target, and is empty for anything else.
    pub sha256: String,
    /// The inode is kept for a file with hard links, which only a write in place preserves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inode: Option<u64>,
}

pub const FILE: u32 = libc::S_IFREG;
pub const FOLDER: u32 = libc::S_IFDIR;
pub const LINK: u32 = libc::S_IFLNK;

impl PathState {
    pub fn kind(&self) -> u32 {
        if self.mode == 0 { FILE } else { self.mode & libc::S_IFMT }
    }

    /// Makes the state that the file tools record, which has only a hash.
    pub fn of_hash(hash: &Option<String>) -> Option<Self> {
        hash.clone().map(|sha256| Self { sha256, ..Self::default() })
    }
}

pub fn is_same(a: &Option<PathState>, b: &Option<PathState>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => {
            (a.kind(), &a.sha256) == (b.kind(), &b.sha256)
                && (a.mode == b.mode || a.mode == 0 || b.mode == 0)
        }
        _ => a.is_none() && b.is_none(),
    }
}

impl PathChange {
    /// Converts this to the change of a file. Returns `None` for a folder.
    pub fn of_file(&self) -> Option<FileChange> {
        let [before, after] = [&self.before, &self.after].map(|state| {
            state.as_ref().filter(|state| state.kind() != FOLDER).map(|state| state.sha256.clone())
        });
        if before.is_none() && after.is_none() {
            return None;
        }
        Some(FileChange { path: self.path.clone(), before, after, bytes: 0 })
    }
}

impl From<&FileChange> for PathChange {
    fn from(FileChange { path, before, after, .. }: &FileChange) -> Self {
        Self {
            path: path.clone(),
            before: PathState::of_hash(before),
            after: PathState::of_hash(after),
        }
    }
}
