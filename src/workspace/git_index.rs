//! The paths that git tracks, read from its index without running git. Of a split index, it may
//! also name paths that were tracked earlier.

use super::repository_root;
use crate::sys::folder::children;
use crate::sys::io::read_limited;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// For an index, and for its paths once they are spelt out.
const MAX_BYTES: usize = 128 << 20;
const SUBMODULE: u8 = 0o16;

/// In git's order, each with whether it is a submodule.
type Names = Vec<(Vec<u8>, bool)>;

pub struct GitIndex {
    root: PathBuf,
    lists: Vec<Names>,
}

impl GitIndex {
    /// That of the checkout which holds `folder`, if all of it can be read.
    pub fn above(folder: &Path) -> Option<Self> {
        let root = repository_root(folder)?;
        let mut git = root.join(".git");
        // In a worktree or a submodule it is a file that says where the folder is.
        if let Ok(pointer) = read_limited(&git, 8 << 10) {
            git = root.join(OsStr::from_bytes(pointer.strip_prefix(b"gitdir:")?.trim_ascii()));
        }
        let mut files = children(&git);
        files.retain(|it| it.file_stem().is_some_and(|stem| stem == "sharedindex"));
        files.push(git.join("index"));
        let mut lists = Vec::new();
        for file in files {
            let (bytes, before) = (read_limited(&file, MAX_BYTES).ok()?, lists.len());
            // It does not say whether its hashes are SHA-1 or SHA-256.
            lists.extend([20, 32].iter().filter_map(|hash_bytes| parse(&bytes, *hash_bytes)));
            lists.get(before)?;
        }
        Some(Self { root: root.into(), lists })
    }

    /// Whether it names this file, or this folder as a submodule or as the way to a file.
    pub fn has(&self, path: &Path, is_folder: bool) -> bool {
        let Ok(name) = path.strip_prefix(&self.root) else { return false };
        let name = name.as_os_str().as_bytes();
        let inside = [name, b"/"].concat();
        self.lists.iter().any(|names| {
            let first_from = |name| names.get(names.partition_point(|it| &*it.0 < name));
            first_from(name).is_some_and(|it| it.0 == name && it.1 == is_folder)
                || (is_folder && first_from(&inside).is_some_and(|it| it.0.starts_with(&inside)))
        })
    }
}

/// Versions 2 to 4, as gitformat-index(5) has them.
pub fn parse(index: &[u8], hash_bytes: usize) -> Option<Names> {
    let (&[b'D', b'I', b'R', b'C', 0, 0, 0, version @ 2..=4], rest) = index.split_first_chunk()?
    else {
        return None;
    };
    let (count, mut rest) = rest.split_first_chunk()?;
    let (mut names, mut name, mut room) = (Vec::new(), Vec::new(), MAX_BYTES);
    for _ in 0..u32::from_be_bytes(*count) {
        let (entry, flags_at) = (rest, 40 + hash_bytes);
        let flags = u16::from_be_bytes(*entry.get(flags_at..)?.first_chunk()?);
        rest = entry.get(flags_at + if flags & 0x4000 == 0 { 2 } else { 4 }..)?;
        // Version 4 gives only how a name differs from the one before.
        let dropped = if version == 4 { take_number(&mut rest)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let end = memchr::memchr(0, rest)?;
        name.extend_from_slice(&rest[..end]);
        let length = entry.len() - rest.len() + end + 1;
        rest = entry.get(if version == 4 { length } else { length.next_multiple_of(8) }..)?;
        room = room.checked_sub(name.len())?;
        if name.len().min(0xFFF) != usize::from(flags & 0xFFF) {
            return None;
        }
        names.push((name.clone(), entry[26] >> 4 == SUBMODULE));
    }
    Some(names)
}

fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0usize;
    loop {
        let byte = *bytes.split_off_first()?;
        number = number.checked_mul(128)? | usize::from(byte & 127);
        if byte < 128 {
            return Some(number);
        }
        number = number.checked_add(1)?;
    }
}
