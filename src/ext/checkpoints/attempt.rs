//! Keeps what a rollback takes back: as a patch, and beside it whatever a patch cannot hold.

#![allow(
    clippy::disallowed_methods,
    reason = "these files are in Treadle's own folders, or where the operator asked for them"
)]

use super::copy::sparse;
use super::copy::survey::Change;
use super::patch::{Source, write_patch};
use crate::journal::store::{Store, new_id};
use crate::sys::folder::list;
use crate::sys::io::{create_private_dir, open_regular, private_file};
use crate::workspace::path_state::has_holes;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

pub struct Attempt {
    /// This names the patch, and the refs that keep the attempt's commits.
    pub id: String,
    path: PathBuf,
    /// The patch moves here if the state folder has no room.
    spare: Option<PathBuf>,
    /// This much of the patch is whole.
    length: u64,
}

/// Returns the path of a file that a session keeps beside its journal.
pub fn own_file(store: Option<&Store>, session: &str, kind: &str, name: &str) -> PathBuf {
    let temporary = || std::env::temp_dir().join(format!("treadle-{session}-{kind}"));
    store.map_or_else(temporary, |store| store.folder_of(kind, session)).join(name)
}

impl Attempt {
    pub fn new(store: Option<&Store>, session: &str) -> Self {
        let id = new_id()[..8].to_owned();
        let place = |store| own_file(store, session, "attempts", &format!("{id}.patch"));
        Self { path: place(store), spare: store.map(|_| place(None)), length: 0, id }
    }

    pub fn patch(&self) -> Option<PathBuf> {
        (self.length > 0).then(|| self.path.clone())
    }

    /// Adds changes to the patch, and returns once they would survive a loss of power.
    pub fn add(&mut self, source: Source, changes: &[Change]) -> Result<(), String> {
        let Err(error) = self.append(source, changes) else { return Ok(()) };
        let cause = format!("cannot keep what is taken back in {}: {error}", self.path.display());
        let Some(spare) = self.spare.take() else { return Err(cause) };
        if self.length > 0 {
            copy_tree(&self.path, &spare).map_err(|_| &cause)?;
            let _ = fs::remove_file(&self.path);
        }
        self.path = spare;
        self.append(source, changes).or(Err(cause))
    }

    fn append(&mut self, source: Source, changes: &[Change]) -> io::Result<()> {
        create_private_dir(&self.path.with_file_name(""))?;
        let file = private_file().append(true).create(true).open(&self.path)?;
        let keep = |path: &Path| Ok(format!("kept as {}", self.keep(path)?.display()));
        let written = write_patch(source, changes, &keep, &mut BufWriter::new(&file))
            .and_then(|()| file.sync_data());
        match written {
            Ok(()) => self.length = file.metadata()?.len(),
            Err(_) => file.set_len(self.length)?,
        }
        if self.length == 0 {
            remove_own(&self.path);
        }
        written
    }

    /// Copies a file or a folder to a new place beside the patch, and returns that.
    pub fn keep(&self, path: &Path) -> io::Result<PathBuf> {
        let copy = self.beside(path);
        copy_tree(path, &copy)
            .inspect_err(|_| drop(fs::remove_dir_all(copy.with_file_name(""))))?;
        Ok(copy)
    }

    /// Does the same with what a file held before.
    pub fn keep_old(&self, path: &Path, content: &mut dyn Read) -> io::Result<PathBuf> {
        let copy = self.beside(path);
        sparse::fill(&mut create(&copy, 0o600)?, content, true).map(|_| copy)
    }

    fn beside(&self, path: &Path) -> PathBuf {
        self.path.with_extension(&new_id()[..8]).join(path.file_name().unwrap_or_default())
    }
}

/// Writes a good run's changes to the file that `--patch` names.
pub fn export(source: Source, changes: &[Change], path: &Path) -> Result<(), String> {
    let staged = path.with_added_extension("partial");
    let refuse = |path: &Path| {
        let cause = format!("{} is too large for a patch; --commit can take it", path.display());
        Err(io::Error::other(cause))
    };
    let write = |target: &Path| {
        write_patch(source, changes, &refuse, &mut BufWriter::new(File::create(target)?))
    };
    let written = if path.is_file() || !path.exists() {
        write(&staged)
            .and_then(|()| fs::rename(&staged, path))
            .inspect_err(|_| drop(fs::remove_file(&staged)))
    } else {
        write(path)
    };
    written.map_err(|error| format!("--patch: cannot write {}: {error}", path.display()))
}

/// Removes one of Treadle's own files, with its folder if that is then empty.
pub fn remove_own(file: &Path) {
    let _ = fs::remove_file(file).and_then(|()| fs::remove_dir(file.with_file_name("")));
}

fn create(path: &Path, mode: u32) -> io::Result<File> {
    create_private_dir(path.parent().unwrap_or(path))?;
    private_file().mode(mode).create_new(true).open(path)
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    create_private_dir(to.parent().unwrap_or(to))?;
    let mut pending = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = pending.pop() {
        let file = from.symlink_metadata()?;
        if file.is_dir() {
            create_private_dir(&to)?;
            pending.extend(
                list(&from)?.into_iter().map(|(name, _)| (from.join(&name), to.join(&name))),
            );
        } else if file.is_symlink() {
            symlink(from.read_link()?, to)?;
        } else if file.is_file() {
            let mut copy = create(&to, file.permissions().mode() & 0o700 | 0o600)?;
            sparse::fill(&mut copy, &mut open_regular(&from)?, has_holes(&file))?;
        }
    }
    Ok(())
}
