//! Puts paths back, in the order of their names. It can be run again after a crash.

use super::copy::survey::Change;
use super::copy::{Entry, Scope, sparse};
use super::patch::Source;
use crate::base::copy_and_hash;
use crate::gate::Permit;
use crate::gate::effect::restore::{STAGED, Step, apply};
use crate::journal::views::path_change::{FILE, LINK, PathState};
use crate::sys::attributes;
use crate::workspace::path_state::{attributes_of, identity, state_at, without_hash};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

pub struct Restorer<'a> {
    pub source: Source<'a>,
    /// For each old inode with several names, this has a path at which that file is now.
    shared: Option<BTreeMap<u64, PathBuf>>,
    /// These files were made anew, and had this many names.
    pub remade: Vec<(PathBuf, u64)>,
    /// These paths are back, but for their owner or attributes.
    pub imperfect: Vec<(PathBuf, io::Error)>,
}

impl<'a> Restorer<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, shared: None, remade: Vec::new(), imperfect: Vec::new() }
    }

    /// Makes the path what it was. Whatever of another kind stood there has been removed.
    /// A file that `is_open` elsewhere is written in place.
    pub fn put_back(&mut self, permit: &Permit, change: &Change, is_open: bool) -> io::Result<()> {
        let Some(old) = &change.record.before else { return Ok(()) };
        let path = &change.path(self.source.root);
        if old.is_folder() {
            return apply(permit, path, Step::MakeFolder);
        }
        let folder = path.parent().unwrap_or(path);
        if !folder.is_dir() {
            apply(permit, folder, Step::MakeFolder)?;
        }
        let staged = &folder.join(STAGED);
        if staged.symlink_metadata().is_ok() {
            apply(permit, staged, Step::RemoveFile)?;
        }
        let done = match old.kind() {
            LINK => self.put_link(permit, change),
            _ => self.put_file(permit, change, is_open),
        };
        done.inspect_err(|_| drop(apply(permit, staged, Step::RemoveFile)))
    }

    fn put_link(&mut self, permit: &Permit, change: &Change) -> io::Result<()> {
        let path = &change.path(self.source.root);
        let staged = &path.with_file_name(STAGED);
        let mut target = Vec::new();
        self.copy_old(change, &mut target)?;
        apply(permit, staged, Step::SymlinkTo(OsStr::from_bytes(&target).as_ref()))?;
        apply(permit, path, Step::MoveFrom(staged))?;
        self.describe(permit, path, &change.record.before.clone().unwrap_or_default())
    }

    fn put_file(&mut self, permit: &Permit, change: &Change, is_open: bool) -> io::Result<()> {
        let path = &change.path(self.source.root);
        let staged = &path.with_file_name(STAGED);
        let now = path.symlink_metadata().ok().filter(Metadata::is_file);
        let mut old = change.record.before.clone().unwrap_or_default();
        if old.owner.is_none() {
            // A file tool records little but the hash, since it keeps all else of a file.
            let present = now.as_ref().map(|file| without_hash(path, file)).unwrap_or_default();
            let known = [old.mode, present.mode].into_iter().find(|mode| *mode != 0);
            let mode = known.unwrap_or(FILE | 0o644);
            let inode = if old.mode == 0 { present.inode } else { old.inode };
            old = PathState { mode, inode, sha256: old.sha256, ..present };
        }
        let mut is_in_place = now.as_ref().is_some_and(|file| {
            old.inode == Some(file.ino()) || (file.nlink() == 1 && old.inode.is_none() && is_open)
        });
        if !is_in_place && let Some(other) = self.other_name(&old, path)? {
            apply(permit, staged, Step::HardLinkTo(&other))?;
            apply(permit, path, Step::MoveFrom(staged))?;
            // Where both are names of one file already, a move does nothing.
            let _ = apply(permit, staged, Step::RemoveFile);
            is_in_place = true;
        }
        let source = self.source;
        let fill = &|file: &mut File| fill(source, change, file);
        if !is_in_place {
            let error = match apply(permit, staged, Step::Create(fill)) {
                Ok(()) => {
                    apply(permit, staged, Step::SetMode(old.mode))?;
                    apply(permit, path, Step::MoveFrom(staged))?;
                    self.note_remade(change, path);
                    return self.describe(permit, path, &old);
                }
                Err(error) => error,
            };
            let _ = apply(permit, staged, Step::RemoveFile);
            // The folder takes no new file, or the disk no second copy.
            match (error.kind(), &now) {
                (ErrorKind::PermissionDenied, Some(_)) => {}
                (ErrorKind::StorageFull | ErrorKind::QuotaExceeded, Some(now))
                    if now.len() >= self.copy_old(change, &mut io::sink())? => {}
                _ => return Err(error),
            }
        }
        if state_at(path).is_none_or(|now| now.sha256 != old.sha256) {
            self.copy_old(change, &mut io::sink())?;
            let _ = apply(permit, path, Step::SetMode(0o600));
            apply(permit, path, Step::Overwrite(fill))?;
        }
        self.describe(permit, path, &old)
    }

    /// Gives a path its owner, attributes and mode. A new owner clears the others, so it is first.
    pub fn describe(&mut self, permit: &Permit, path: &Path, old: &PathState) -> io::Result<()> {
        let file = path.symlink_metadata()?;
        let mut done = Ok(());
        let mut has_mode = file.mode() == old.mode;
        if let Some(owner) = old.owner {
            if owner != [file.uid(), file.gid()] {
                done = apply(permit, path, Step::SetOwner(owner));
                has_mode = false;
            }
            let wanted = attributes_of(old);
            let present = attributes::read(path);
            if wanted != present {
                // Setting an attribute takes the right to write.
                let _ = apply(permit, path, Step::SetMode(old.mode | 0o200));
                for (name, _) in present.iter().chain(&wanted) {
                    let value = wanted.iter().find(|it| it.0 == *name).map(|it| &it.1[..]);
                    done = done.and(apply(permit, path, Step::SetAttribute(name, value)));
                }
                has_mode = false;
            }
        }
        if let Err(error) = done {
            self.imperfect.push((path.into(), error));
        }
        if has_mode { Ok(()) } else { apply(permit, path, Step::SetMode(old.mode)) }
    }

    /// Returns the size of the old content, or an error if that is not what was saved.
    fn copy_old(&self, change: &Change, out: &mut dyn Write) -> io::Result<u64> {
        let (hash, size) = copy_and_hash(&mut self.source.open(change)?, out)?;
        check_hash(change, &hash).map(|()| size)
    }

    /// Finds another path at which a file with several names still is.
    fn other_name(&mut self, old: &PathState, path: &Path) -> io::Result<Option<PathBuf>> {
        let (Some(inode), Some(checkpoint)) = (old.inode, self.source.checkpoint) else {
            return Ok(None);
        };
        if self.shared.is_none() {
            let mut shared = BTreeMap::new();
            let mut listing = checkpoint.listing()?;
            while let Some(entry @ Entry { links, .. }) = listing.next()? {
                let other = checkpoint.root.join(&entry.path);
                let is_it = |file: Metadata| {
                    file.is_file()
                        && file.ino() == entry.inode
                        && (entry.state.is_some() || identity(&other, &file) == entry.stamp)
                };
                if links > 1 && other.symlink_metadata().is_ok_and(is_it) {
                    shared.insert(entry.inode, other);
                }
            }
            self.shared = Some(shared);
        }
        let other = self.shared.as_ref().and_then(|it| it.get(&inode));
        Ok(other.filter(|other| *other != path).cloned())
    }

    fn note_remade(&mut self, change: &Change, path: &Path) {
        if let (Some(shared), Some(entry @ Entry { links: 2.., .. })) =
            (&mut self.shared, &change.entry)
        {
            shared.insert(entry.inode, path.into());
            self.remade.push((path.into(), entry.links));
        }
    }
}

#[allow(clippy::disallowed_methods, reason = "the file was opened under a permit")]
fn fill(source: Source, change: &Change, file: &mut File) -> io::Result<()> {
    let has_holes = change.entry.as_ref().is_some_and(|entry| entry.has_holes);
    check_hash(change, &sparse::fill(file, &mut source.open(change)?, has_holes)?)?;
    // Git judges its index by that file's time. A project's files get new times, so that a build
    // does not take the attempt's outputs for theirs.
    match (source.checkpoint, &change.entry) {
        (Some(checkpoint), Some(entry)) if checkpoint.scope == Scope::GitFolder => {
            file.set_modified(UNIX_EPOCH + Duration::from_nanos(entry.modified as u64))
        }
        _ => Ok(()),
    }
}

fn check_hash(change: &Change, hash: &str) -> io::Result<()> {
    if change.record.before.as_ref().is_some_and(|old| old.sha256 == hash) {
        return Ok(());
    }
    Err(io::Error::other("its saved copy is damaged"))
}
