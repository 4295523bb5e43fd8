//! Describes what a turn changed, whatever changed it. This is a stored format.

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
    /// The user and the group. Where they are unknown, so are the attributes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<[u32; 2]>,
    /// Each extended attribute is `NAME:VALUE;`, with both in Base64.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub attributes: String,
}

/// A checkpoint's list, which has this hash, follows `bytes` of content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seal {
    pub files: usize,
    pub bytes: u64,
    pub sha256: String,
}

/// A git repository as a turn found it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedRepository {
    pub checkout: String,
    /// Git's own folder had this path and this identity.
    pub folder: String,
    pub identity: i64,
    /// The index, the settings and the like are in a checkpoint with this seal.
    pub seal: Seal,
    /// Each pair is a name and a value: of a ref, of `HEAD`, or of `index` for what is staged.
    pub refs: Vec<[String; 2]>,
}

/// What a turn changed besides the files that its checkpoint has.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OtherChanges {
    pub uncopied: Vec<Leftover>,
    /// Ignored files were moved, and can be moved back.
    pub has_moves: bool,
    pub repositories: Vec<RepositoryChanges>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RepositoryChanges {
    pub checkout: String,
    /// These have new values. That of a deleted ref is empty, and so is that of a branch which
    /// is about to get the planned commit.
    pub refs: Vec<[String; 2]>,
    /// These paths are in git's own folder.
    pub files: Vec<PathChange>,
}

/// Something that a rollback cannot put back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leftover {
    pub path: String,
    pub reason: String,
}

/// The commit that `--commit` is about to make.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedCommit {
    /// This is a branch's full name, or `HEAD` if that is detached.
    pub branch: String,
    pub tree: String,
    /// Each is a line of `git diff-tree --raw`, with a tab before its path.
    pub files: Vec<String>,
}

pub const FILE: u32 = libc::S_IFREG;
pub const FOLDER: u32 = libc::S_IFDIR;
pub const LINK: u32 = libc::S_IFLNK;

impl PathState {
    pub fn kind(&self) -> u32 {
        if self.mode == 0 { FILE } else { self.mode & libc::S_IFMT }
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == FOLDER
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
                && ((a.owner, &a.attributes) == (b.owner, &b.attributes)
                    || a.owner.and(b.owner).is_none())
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
        Some(FileChange { path: self.path.clone(), before, after, bytes: 0, mode: None })
    }
}

impl From<&FileChange> for PathChange {
    fn from(FileChange { path, before, after, mode, .. }: &FileChange) -> Self {
        let mode = mode.map_or(0, |mode| FILE | mode);
        let before = PathState::of_hash(before).map(|state| PathState { mode, ..state });
        Self { path: path.clone(), before, after: PathState::of_hash(after) }
    }
}

impl RepositoryChanges {
    pub fn value_of(&self, name: &str) -> Option<&String> {
        self.refs.iter().find(|[it, _]| it == name).map(|[_, value]| value)
    }
}

impl OtherChanges {
    pub fn is_empty(&self) -> bool {
        self.uncopied.is_empty() && !self.can_be_undone()
    }

    pub fn can_be_undone(&self) -> bool {
        self.has_moves || !self.repositories.is_empty()
    }
}
