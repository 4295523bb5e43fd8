//! Listing and locking folders.

use super::io::create_private_dir;
use std::ffi::OsString;
use std::fs::{self, File, FileType};
use std::io::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};

/// Returns a folder's entries in order of name.
pub fn list(folder: &Path) -> Result<Vec<(OsString, FileType)>> {
    let described = |entry: fs::DirEntry| Some((entry.file_name(), entry.file_type().ok()?));
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(described).collect();
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

/// Returns the paths of a folder's entries. A folder that cannot be read has none.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    list(folder).unwrap_or_default().iter().map(|(name, _)| folder.join(name)).collect()
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Locks a folder, which it creates if need be, and waits for other processes. A file that is
/// replaced cannot hold a lock, so its folder does.
pub fn lock(folder: &Path) -> Result<File> {
    let file = create_private_dir(folder).and_then(|()| File::open(folder))?;
    file.lock().map(|()| file)
}

/// Says whether the error says that there is nothing at the path.
pub fn is_absence(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
