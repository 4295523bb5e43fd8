//! One path in a checkpoint's list. This is a stored format.

use crate::journal::views::path_change::PathState;
use crate::workspace::path_state::{has_holes, identity, modified_at};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
pub struct Entry {
    /// The path is relative to the checkpoint's root, whose own is empty.
    pub path: PathBuf,
    /// An ignored, special or unreadable path is not copied, and has no state.
    pub state: Option<PathState>,
    pub offset: u64,
    pub size: u64,
    /// The stamp is a copied file's `version`, and otherwise its [`identity`]. 0 proves nothing.
    pub stamp: i64,
    /// This and the fields below are 0 in a list of version 0.1.0, and for a path that is spared.
    pub inode: u64,
    /// A file has this many names.
    pub links: u64,
    pub modified: i64,
    pub has_holes: bool,
    /// This changes with the mode and the owner.
    pub access: u64,
}

impl Entry {
    pub fn uncopied(path: &Path, full: &Path, file: &Metadata) -> Self {
        // Git's folder is not listed, so only its time can show a change.
        let is_dated = !file.is_dir() || path.ends_with(".git");
        Self {
            path: path.into(),
            size: if file.is_file() { file.len() } else { 0 },
            stamp: identity(full, file),
            inode: file.ino(),
            links: if file.is_file() { file.nlink() } else { 0 },
            modified: if is_dated { modified_at(file) } else { 0 },
            has_holes: has_holes(file),
            access: u64::from(file.mode())
                ^ u64::from(file.uid()) << 16
                ^ u64::from(file.gid()) << 32,
            ..Self::default()
        }
    }

    /// Says whether `file` is still what was listed and not copied, as far as `stat` can tell.
    pub fn is_unchanged(&self, full: &Path, file: &Metadata) -> bool {
        let facts = |it: &Self| (it.stamp, it.size, it.modified, it.access);
        facts(self) == facts(&Self::uncopied(&self.path, full, file))
    }

    /// Says whether `file` has lost its holes, or is no longer one with the same other names.
    pub fn has_other_form(&self, file: &Metadata) -> bool {
        let is_relinked = self.inode != file.ino() && (self.links > 1 || file.nlink() > 1);
        self.links > 0 && file.is_file() && (is_relinked || (self.has_holes && !has_holes(file)))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let PathState { mode, sha256, inode: shared, owner, attributes } =
            self.state.clone().unwrap_or_default();
        let Self { offset, size, stamp, inode, links, modified, access, .. } = self;
        let [user, group] = owner.unwrap_or_default();
        let holes = u8::from(self.has_holes);
        write!(out, "{mode} {} {offset} {size} {stamp} {sha256},", shared.unwrap_or(0))?;
        write!(out, "{attributes},{user},{group},{inode},{links},{modified},{holes},{access} ")?;
        out.write_all(self.path.as_os_str().as_encoded_bytes())?;
        out.write_all(b"\0")
    }

    pub fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(7, |byte| *byte == b' ');
        let mut word = || str::from_utf8(fields.next()?).ok();
        let mut number = || word()?.parse::<i128>().ok();
        let [mode, shared, offset, size, stamp] =
            [number()?, number()?, number()?, number()?, number()?];
        // In version 0.1.0 this word is the hash alone.
        let mut parts = word()?.split(',');
        let [sha256, attributes] = [(); 2].map(|()| parts.next().unwrap_or_default().to_owned());
        let [user, group, inode, links, modified, holes, access] =
            [(); 7].map(|()| parts.next()?.parse::<i128>().ok());
        let state = PathState {
            mode: mode as u32,
            sha256,
            inode: (shared != 0).then_some(shared as u64),
            owner: user.zip(group).map(|(user, group)| [user as u32, group as u32]),
            attributes,
        };
        Some(Self {
            path: OsString::from_vec(fields.next()?.into()).into(),
            state: (mode != 0).then_some(state),
            offset: offset as u64,
            size: size as u64,
            stamp: stamp as i64,
            inode: inode.unwrap_or(0) as u64,
            links: links.unwrap_or(0) as u64,
            modified: modified.unwrap_or(0) as i64,
            has_holes: holes == Some(1),
            access: access.unwrap_or(0) as u64,
        })
    }
}

#[cfg(test)]
#[test]
fn an_entry_of_version_0_1_0_is_read() {
    let entry = Entry::parse(b"33188 77 10 4 -5 abcd a file, with a comma").unwrap();
    let state = entry.state.unwrap();
    assert_eq!(
        (state.mode, state.inode, &*state.sha256, state.owner),
        (0o100644, Some(77), "abcd", None)
    );
    assert_eq!((entry.offset, entry.size, entry.stamp, entry.inode), (10, 4, -5, 0));
    assert_eq!(entry.path, Path::new("a file, with a comma"));
}
