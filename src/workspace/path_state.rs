//! Describes what is at a path, and makes the stamps by which a file is recognised later.

use super::encoding::{Encoding, hold_bytes};
use crate::base::copy_and_hash;
use crate::journal::views::path_change::{FILE, LINK, PathState};
use crate::sys::attributes::{self, Attributes};
use crate::sys::birth;
use crate::sys::io::open_regular;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::ffi::{CString, OsString};
use std::fs::{self, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub fn path_of(held: &str) -> PathBuf {
    OsString::from_vec(Encoding::Utf8.encode(held)).into()
}

pub fn held(path: &Path) -> String {
    hold_bytes(path.as_os_str().as_encoded_bytes())
}

pub fn modified_at(file: &Metadata) -> i64 {
    file.mtime().wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec())
}

pub fn changed_at(file: &Metadata) -> i64 {
    file.ctime().wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec())
}

/// Returns a stamp that changes whenever the file does. It includes the inode, because files that
/// were made together have one time, and keep it when their folders change places.
pub fn version(file: &Metadata) -> i64 {
    changed_at(file) ^ file.ino().reverse_bits() as i64
}

/// Returns a stamp that survives a move. It includes the birth time, because inodes are reused.
pub fn identity(path: &Path, file: &Metadata) -> i64 {
    birth::at(path).unwrap_or(modified_at(file)) ^ file.ino().reverse_bits() as i64
}

/// Opens a file's bytes, or a link's target.
pub fn content(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(match fs::read_link(path) {
        Ok(target) => Box::new(io::Cursor::new(target.into_os_string().into_vec())),
        Err(_) => Box::new(open_regular(path)?),
    })
}

pub fn has_holes(file: &Metadata) -> bool {
    file.is_file() && file.blocks() * 512 + 4096 <= file.len()
}

pub fn without_hash(path: &Path, file: &Metadata) -> PathState {
    let encoded = |(name, value): &(CString, Vec<u8>)| {
        format!("{}:{};", BASE64_STANDARD.encode(name.as_bytes()), BASE64_STANDARD.encode(value))
    };
    PathState {
        mode: file.mode(),
        sha256: String::new(),
        inode: (file.is_file() && file.nlink() > 1).then(|| file.ino()),
        owner: Some([file.uid(), file.gid()]),
        attributes: attributes::read(path).iter().map(encoded).collect(),
    }
}

pub fn attributes_of(state: &PathState) -> Attributes {
    let decode = |text| BASE64_STANDARD.decode(text).ok();
    let decoded = |(name, value)| Some((CString::new(decode(name)?).ok()?, decode(value)?));
    state.attributes.split(';').filter_map(|pair| decoded(pair.split_once(':')?)).collect()
}

/// Describes what is at a path, and copies its content to `copy`. Only the copying can fail.
pub fn describe(
    path: &Path,
    file: &Metadata,
    copy: &mut dyn Write,
) -> io::Result<(PathState, u64)> {
    let (sha256, size) = match (file.is_file() || file.is_symlink()).then(|| content(path)) {
        Some(Ok(mut content)) => copy_and_hash(&mut content, copy)?,
        _ => Default::default(),
    };
    Ok((PathState { sha256, ..without_hash(path, file) }, size))
}

/// Describes what is at a path now. A path behind a link that has replaced a folder holds nothing.
pub fn state_at(path: &Path) -> Option<PathState> {
    let folder = path.parent().filter(|it| it.canonicalize().is_ok_and(|real| real == *it));
    let file = folder.and(fs::symlink_metadata(path).ok())?;
    Some(describe(path, &file, &mut io::sink()).ok()?.0)
}

pub fn has_content(state: &PathState) -> bool {
    matches!(state.kind(), FILE | LINK)
}
