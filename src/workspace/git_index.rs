//! Reads the paths that git tracks from its index, without running git. A split index may also name
//! paths that were tracked earlier.

use super::repository_root;
use crate::base::hex;
use crate::sys::folder::children;
use crate::sys::io::{open_regular, read_limited};
use sha2::{Digest, Sha256};
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// This limit holds for an index, and for its paths once they are spelt out.
const MAX_BYTES: usize = 128 << 20;
const MAX_NAME_BYTES: u64 = 64 << 10;
const SUBMODULE: u8 = 0o16;

/// Names are in git's order, each with whether it is a submodule.
type Names = Vec<(Vec<u8>, bool)>;
type OnEntry<'a> = &'a mut dyn FnMut(&[u8], &[u8]);

pub struct GitIndex {
    root: PathBuf,
    lists: Vec<Names>,
}

impl GitIndex {
    /// Reads the index of the checkout that holds `folder`, if all of it can be read. The result
    /// knows only what is in that folder.
    pub fn above(folder: &Path) -> Option<Self> {
        let root = repository_root(folder)?;
        let git = git_folder(root)?;
        let inside = folder.strip_prefix(root).ok()?.as_os_str().as_bytes();
        let mut files = children(&git);
        files.retain(|file| file.file_stem().is_some_and(|stem| stem == "sharedindex"));
        files.push(git.join("index"));
        let mut lists = Vec::new();
        for file in files {
            let before = lists.len();
            let read = |hash_bytes| {
                parse(&mut BufReader::new(open_regular(&file).ok()?), hash_bytes, inside)
            };
            // An index does not say whether its hashes are SHA-1 or SHA-256.
            lists.extend([20, 32].into_iter().filter_map(read));
            if lists.len() == before {
                return None;
            }
        }
        Some(Self { root: root.into(), lists })
    }

    /// Says whether the index names this file, or this folder as a submodule or as a file's parent.
    pub fn has(&self, path: &Path, is_folder: bool) -> bool {
        let Ok(name) = path.strip_prefix(&self.root) else { return false };
        let name = name.as_os_str().as_bytes();
        let inside = [name, b"/"].concat();
        self.lists.iter().any(|names| {
            let first_from = |name| names.get(names.partition_point(|entry| &*entry.0 < name));
            first_from(name).is_some_and(|entry| entry.0 == name && entry.1 == is_folder)
                || (is_folder
                    && first_from(&inside).is_some_and(|entry| entry.0.starts_with(&inside)))
        })
    }
}

/// Returns git's own folder for the checkout at `root`.
pub fn git_folder(root: &Path) -> Option<PathBuf> {
    let mut git = root.join(".git");
    // In a worktree or a submodule, `.git` is a file that says where the folder is.
    if let Ok(pointer) = read_limited(&git, 8 << 10) {
        git = root.join(OsStr::from_bytes(pointer.strip_prefix(b"gitdir:")?.trim_ascii()));
    }
    git.canonicalize().ok()
}

/// Returns the folder that the worktree with git's folder `git` shares with the others.
pub fn common_folder(git: &Path) -> PathBuf {
    let pointer = read_limited(&git.join("commondir"), 8 << 10).unwrap_or_default();
    git.join(OsStr::from_bytes(pointer.trim_ascii()))
}

/// Hashes what is staged in the git folder `git`. The times that git caches there do not count.
pub fn staged_digest(git: &Path) -> String {
    let digest = |hash_bytes| {
        let mut hash = Sha256::new();
        let mut index = BufReader::new(open_regular(&git.join("index")).ok()?);
        visit(&mut index, hash_bytes, &mut |name, staged| {
            hash.update([staged, name, b"\0"].concat())
        })?;
        Some(hex(&hash.finalize()))
    };
    digest(20).or_else(|| digest(32)).unwrap_or_default()
}

/// Parses an index, and keeps the names under `prefix`.
pub fn parse(index: &mut dyn BufRead, hash_bytes: usize, prefix: &[u8]) -> Option<Names> {
    let mut names = Vec::new();
    visit(index, hash_bytes, &mut |name, staged| {
        if name.starts_with(prefix) {
            names.push((name.to_vec(), staged[2] >> 4 == SUBMODULE));
        }
    })?;
    Some(names)
}

/// Reads an index of version 2 to 4 (gitformat-index(5)). `entry` gets each name, and what is
/// staged under it: the mode, the object's id and the flags.
fn visit(index: &mut dyn BufRead, hash_bytes: usize, entry: OnEntry) -> Option<()> {
    let index = &mut index.take(MAX_BYTES as u64);
    let [b'D', b'I', b'R', b'C', 0, 0, 0, version @ 2..=4, count @ ..] = take::<12>(index)? else {
        return None;
    };
    let mut name = Vec::new();
    let mut room = MAX_BYTES;
    for _ in 0..u32::from_be_bytes(count) {
        let start = index.limit();
        let status = take::<40>(index)?;
        let mut staged = status[24..28].to_vec();
        index.take(hash_bytes as u64).read_to_end(&mut staged).ok()?;
        let flags = u16::from_be_bytes(take(index)?);
        staged.extend(flags.to_be_bytes());
        if flags & 0x4000 != 0 {
            staged.extend(take::<2>(index)?);
        }
        // Version 4 gives only how a name differs from the one before.
        let dropped = if version == 4 { take_number(index)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        index.take(MAX_NAME_BYTES).read_until(0, &mut name).ok()?;
        name.pop_if(|last| *last == 0)?;
        let length = (start - index.limit()) as usize;
        let padding = if version == 4 { 0 } else { length.next_multiple_of(8) - length };
        index.read_exact(&mut [0; 8][..padding]).ok()?;
        room = room.checked_sub(name.len())?;
        if name.len().min(0xFFF) != usize::from(flags & 0xFFF) {
            return None;
        }
        entry(&name, &staged);
    }
    Some(())
}

fn take<const N: usize>(input: &mut dyn Read) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).ok().map(|()| bytes)
}

fn take_number(input: &mut dyn Read) -> Option<usize> {
    let mut number = 0usize;
    loop {
        let [byte] = take(input)?;
        number = number.checked_mul(128)? | usize::from(byte & 127);
        if byte < 128 {
            return Some(number);
        }
        number = number.checked_add(1)?;
    }
}
