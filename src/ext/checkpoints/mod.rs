//! A checkpoint is a copy, in one file, of the project's files that git would not ignore. It can
//! list what has changed since. It runs no git, and holds even if a command removes `.git`.

mod create;
mod extension;
pub mod patch;
mod rollback;
pub mod undo;
pub mod undo_stack;
mod walk;

use crate::base::sha256;
use crate::journal::path_change::{PathChange, PathState, is_same};
use crate::journal::record::Seal;
use crate::sys::io::open_regular;
use crate::workspace::encoding::hold_bytes;
use crate::workspace::ignore::Ignore;
use crate::workspace::path_state::{describe, identity, version};
pub use extension::open;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use walk::{Seen, tour};

pub struct Checkpoint {
    /// This file holds the contents one after another, and then the list of entries.
    pub path: PathBuf,
    project: PathBuf,
    /// The entries are sorted by path. The first is the project itself, whose path is empty.
    entries: Vec<Entry>,
}

struct Entry {
    path: PathBuf,
    /// An ignored, special or unreadable path has no state, and is left alone with all below it.
    state: Option<PathState>,
    offset: u64,
    size: u64,
    /// The stamp is the file's [`version`] or, if the file is left alone, its [`identity`]. A stamp
    /// of 0 proves nothing.
    stamp: i64,
}

impl Checkpoint {
    pub fn open(project: &Path, path: PathBuf, seal: &Seal) -> io::Result<Self> {
        let mut file = open_regular(&path)?;
        let mut listing = Vec::new();
        file.seek(SeekFrom::Start(seal.bytes))?;
        file.read_to_end(&mut listing)?;
        if sha256(&listing) != seal.sha256 {
            return Err(io::Error::other("it is damaged"));
        }
        let entries = listing.split(|byte| *byte == 0).filter_map(Entry::parse).collect();
        Ok(Self { path, project: project.into(), entries })
    }

    fn entry(&self, path: &Path) -> Option<&Entry> {
        self.entries
            .binary_search_by(|it| it.path.as_path().cmp(path))
            .ok()
            .map(|at| &self.entries[at])
    }

    /// Says whether a path, or a folder above it, existed and was left alone.
    pub fn leaves_alone(&self, path: &Path) -> bool {
        path.is_absolute()
            || path.ancestors().any(|above| self.entry(above).is_some_and(|it| it.state.is_none()))
    }

    pub fn content(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        let entry =
            self.entry(path).filter(|it| it.state.is_some()).ok_or(io::ErrorKind::NotFound)?;
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(entry.offset))?;
        Ok(Box::new(file.take(entry.size)))
    }

    /// Lists the changes, sorted by path. The ignore rules are the checkpoint's, or else removing a
    /// `.gitignore` would make all that it hid look new. Before a rollback, `unlocks` opens what
    /// has been made unreadable, which could otherwise be neither seen nor kept.
    pub fn changes(&self, unlocks: bool) -> Vec<PathChange> {
        let project = &self.project;
        let old_rules = |ignore: &mut Ignore, folder: &Path| {
            let file = folder.join(".gitignore");
            let mut rules = Vec::new();
            let file = file.strip_prefix(project).unwrap_or(&file);
            if self.leaves_alone(file) {
                return ignore.enter(folder);
            }
            let _ = self.content(file).and_then(|mut it| it.read_to_end(&mut rules));
            ignore.enter_with(folder, &rules)
        };
        let mut changes = Vec::new();
        let mut entries = self.entries.iter().peekable();
        let mut note = |path: &Path, before: &Option<PathState>, after| {
            if !is_same(before, &after) {
                let path = hold_bytes(path.as_os_str().as_encoded_bytes());
                changes.push(PathChange { path, before: before.clone(), after });
            }
        };
        tour(project, &old_rules, &mut |Seen { full, path, file, is_ignored }| {
            while let Some(gone) = entries.next_if(|it| *it.path < *path) {
                note(&gone.path, &gone.state, None);
            }
            let known = entries.next_if(|it| it.path == path);
            if known.map_or(is_ignored, |it| it.state.is_none()) {
                return false;
            } else if known.is_none_or(|it| it.stamp != version(file)) {
                let before = known.map_or(&None, |it| &it.state);
                let needed = if file.is_dir() { 0o500 } else { 0o400 };
                let is_locked = file.mode() & needed != needed && !file.is_symlink();
                if unlocks && is_locked && before.as_ref().is_none_or(|it| it.mode != file.mode()) {
                    #[allow(
                        clippy::disallowed_methods,
                        reason = "an atomic rollback must read what it is about to take back"
                    )]
                    let _ = fs::set_permissions(
                        full,
                        Permissions::from_mode((file.mode() | needed) & 0o7777),
                    );
                }
                let now = describe(full, file, &mut io::sink()).map(|(state, _)| state);
                let unreadable = PathState { mode: file.mode(), ..PathState::default() };
                note(path, before, Some(now.unwrap_or(unreadable)));
            }
            true
        });
        for gone in entries {
            note(&gone.path, &gone.state, None);
        }
        changes
    }

    /// Finds what was left alone and has since been moved, as pairs of the new path and the old.
    /// The checkpoint has no copy of such a file, so it must not be removed as if it were new.
    pub fn strays(&self) -> Vec<[PathBuf; 2]> {
        let project = &self.project;
        let mut strays = Vec::new();
        let is_gone = |it: &&Entry| {
            it.state.is_none() && fs::symlink_metadata(project.join(&it.path)).is_err()
        };
        let mut gone: Vec<_> = self.entries.iter().filter(is_gone).collect();
        if gone.is_empty() {
            return strays;
        }
        tour(project, &|ignore, folder| ignore.enter_with(folder, b""), &mut |seen| {
            if let Some(known) = self.entry(seen.path) {
                return known.state.is_some() && !gone.is_empty();
            }
            let identity = identity(seen.file);
            let found = gone.iter().position(|it| it.stamp == identity);
            let home = found.map(|at| project.join(&gone.swap_remove(at).path));
            strays.extend(home.map(|home| [seen.full.into(), home]));
            found.is_none() && !gone.is_empty()
        });
        strays
    }
}

impl Entry {
    fn write(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let PathState { mode, sha256, inode } = self.state.clone().unwrap_or_default();
        let Self { offset, size, stamp, .. } = self;
        write!(out, "{mode} {} {offset} {size} {stamp} {sha256} ", inode.unwrap_or(0))?;
        out.extend(self.path.as_os_str().as_encoded_bytes().iter().chain(b"\0"));
        Ok(())
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(7, |byte| *byte == b' ');
        let mut word = || str::from_utf8(fields.next()?).ok();
        let mut number = || word()?.parse::<i128>().ok();
        let [mode, inode, offset, size, stamp] =
            [number()?, number()?, number()?, number()?, number()?];
        let inode = (inode != 0).then_some(inode as u64);
        let state = PathState { mode: mode as u32, inode, sha256: word()?.into() };
        Some(Self {
            path: OsString::from_vec(fields.next()?.into()).into(),
            state: (mode != 0).then_some(state),
            offset: offset as u64,
            size: size as u64,
            stamp: stamp as i64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is a unit test, since the binary would have to wait until the files are old enough to
    /// trust.
    #[test]
    fn folders_that_change_places_are_seen_though_their_files_have_one_time() {
        let [project, state] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let at = |path: &str| project.path().join(path);
        let write = |name: &str| {
            fs::create_dir_all(at(name))
                .and_then(|()| fs::write(at(name).join("x"), name))
                .unwrap();
            crate::workspace::path_state::changed_at(&at(name).join("x").metadata().unwrap())
        };
        // Where the clock is fine enough to tell them apart, there is nothing to go wrong.
        let _ = (0..100).any(|_| write("a") == write("b"));
        let (mut checkpoint, _) =
            Checkpoint::take(project.path(), &[], state.path().join("copy"), &Default::default())
                .unwrap();
        for entry in &mut checkpoint.entries {
            entry.stamp = version(&project.path().join(&entry.path).metadata().unwrap());
        }
        for (from, to) in [("a", "t"), ("b", "a"), ("t", "b")] {
            fs::rename(at(from), at(to)).unwrap();
        }
        let changed: Vec<_> = checkpoint.changes(false).into_iter().map(|it| it.path).collect();
        assert_eq!(changed, ["a/x", "b/x"]);
    }
}
