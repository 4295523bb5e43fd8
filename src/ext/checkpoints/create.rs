//! Creates a checkpoint. Each file has its place in the copy before any is read, so that two
//! threads can share the reading and the hashing.

#![allow(clippy::disallowed_methods, reason = "a checkpoint is in Treadle's own folder")]

use super::walk::{Seen, tour};
use super::{Checkpoint, Entry};
use crate::base::cancel::Cancel;
use crate::base::{copy_and_hash, lock, now_ms, sha256};
use crate::journal::path_change::{FILE, FOLDER, PathState};
use crate::journal::record::Seal;
use crate::sys::io::{create_private_dir, private_file};
use crate::workspace::ignore::Ignore;
use crate::workspace::path_state::{describe, has_content, identity, version, without_hash};
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::slice::ChunksMut;
use std::sync::Mutex;
use std::thread;

/// A file that changed this recently may change again within one clock tick, unseen by `stat`.
const COARSEST_TICK_SECONDS: i64 = 2;
const ENTRIES_AT_A_TIME: usize = 64;
const BUFFER_BYTES: usize = 256 << 10;

impl Checkpoint {
    /// Copies the project to `path`, except for `spared` and the files that this process prints to.
    pub fn take(
        project: &Path,
        spared: &[PathBuf],
        path: PathBuf,
        cancel: &Cancel,
    ) -> io::Result<(Self, Seal)> {
        create_private_dir(path.parent().unwrap_or(&path))?;
        let file = private_file().create_new(true).open(&path)?;
        let mut checkpoint = Self { path, project: project.into(), entries: Vec::new() };
        match checkpoint
            .plan(spared, cancel)
            .and_then(|planned| checkpoint.fill(planned, file, cancel))
        {
            Ok(seal) => Ok((checkpoint, seal)),
            Err(error) => fs::remove_file(&checkpoint.path).and(Err(error)),
        }
    }

    /// Lists the entries, without hashes. Returns the room that their files need.
    fn plan(&mut self, spared: &[PathBuf], cancel: &Cancel) -> io::Result<u64> {
        let inode = |file: &Metadata| (file.dev(), file.ino());
        let own = self.path.parent().into_iter().chain(spared.iter().map(PathBuf::as_path));
        let outputs = ["/proc/self/fd/1", "/proc/self/fd/2"].map(Path::new);
        let spared: Vec<_> =
            own.chain(outputs).flat_map(fs::metadata).map(|file| inode(&file)).collect();
        let lately = (now_ms() / 1000) as i64 - COARSEST_TICK_SECONDS;
        let mut offset = 0u64;
        tour(&self.project, &Ignore::enter, &mut |Seen { full, path, file, is_ignored }| {
            let is_kept = !is_ignored
                && !spared.contains(&inode(file))
                && (if file.is_dir() {
                    fs::read_dir(full).is_ok()
                } else {
                    file.is_file() || file.is_symlink()
                });
            let size = if is_kept && file.is_file() { file.len() } else { 0 };
            let stamp = if !is_kept {
                identity(file)
            } else if file.ctime() < lately {
                version(file)
            } else {
                0
            };
            let state = is_kept.then(|| without_hash(file));
            self.entries.push(Entry { path: path.into(), state, offset, size, stamp });
            offset = offset.saturating_add(size);
            is_kept && cancel.check().is_ok()
        });
        cancel.check()?;
        match self.entries.first() {
            Some(Entry { state: Some(_), .. }) => Ok(offset),
            _ => Err(io::Error::other("the project is unreadable, or is Treadle's own folder")),
        }
    }

    fn fill(&mut self, planned: u64, file: File, cancel: &Cancel) -> io::Result<Seal> {
        let shares = Mutex::new(self.entries.chunks_mut(ENTRIES_AT_A_TIME));
        let work = || copy_planned(&self.project, &shares, &self.path, cancel);
        thread::scope(|scope| {
            let second = thread::Builder::new().name("copy".into()).spawn_scoped(scope, work);
            let own = work();
            // Without a second thread, this one has done it all.
            if let Ok(second) = second {
                second.join().unwrap_or(Err(io::ErrorKind::Other.into()))?;
            }
            own
        })?;
        let mut out = BufWriter::new(file);
        let mut end = planned;
        let mut listing = Vec::new();
        out.seek(SeekFrom::Start(end))?;
        for entry in &mut self.entries {
            if entry
                .state
                .as_ref()
                .is_some_and(|state| has_content(state) && state.sha256.is_empty())
            {
                append(&self.project.join(&entry.path), entry, end, &mut out)?;
                end += entry.size;
            }
            entry.write(&mut listing)?;
        }
        out.write_all(&listing)?;
        out.flush()?;
        let files = self
            .entries
            .iter()
            .flat_map(|entry| &entry.state)
            .filter(|state| state.kind() != FOLDER);
        Ok(Seal { files: files.count(), bytes: end, sha256: sha256(&listing) })
    }
}

struct UntilCancelled<'a>(&'a File, &'a Cancel);

impl Read for UntilCancelled<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.check()?;
        self.0.read(buffer)
    }
}

/// Copies the planned files. A file gets its hash only if it can be read and has the planned size.
fn copy_planned(
    project: &Path,
    shares: &Mutex<ChunksMut<Entry>>,
    copy: &Path,
    cancel: &Cancel,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, private_file().open(copy)?);
    let mut at = 0;
    let next_share = || lock(shares).next();
    let mut options = File::options();
    // Each entry was a regular file a moment ago. A link or a pipe that has replaced one is neither
    // followed nor waited for.
    options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY);
    for Entry { path, state, offset, size, .. } in std::iter::from_fn(next_share).flatten() {
        let Some(PathState { sha256, .. }) = state.as_mut().filter(|state| state.kind() == FILE)
        else {
            continue;
        };
        let Ok(mut file) = options.open(project.join(path)) else { continue };
        if at != *offset {
            out.seek(SeekFrom::Start(*offset))?;
        }
        let (hash, copied) =
            copy_and_hash(&mut UntilCancelled(&file, cancel).take(*size), &mut out)?;
        at = *offset + copied;
        if copied == *size && matches!(file.read(&mut [0]), Ok(0)) {
            *sha256 = hash;
        }
    }
    out.flush()
}

/// Appends a link, or a file that has changed since it was listed. Unreadable ones are left out.
fn append(path: &Path, entry: &mut Entry, offset: u64, out: &mut dyn Write) -> io::Result<()> {
    let file = fs::symlink_metadata(path).ok();
    match file.as_ref().map(|file| describe(path, file, out)).transpose()? {
        Some((state, size)) if !state.sha256.is_empty() => {
            entry.state = Some(state);
            entry.offset = offset;
            entry.size = size;
        }
        _ => {
            entry.state = None;
            entry.size = 0;
            entry.stamp = file.as_ref().map_or(0, identity);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is a unit test, since the binary cannot be stopped between the two steps.
    #[test]
    fn files_that_change_between_the_plan_and_the_copy_are_copied_whole() {
        let [project, state] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let project = project.path();
        let path = state.path().join("copy");
        let wanted = [("grows", "much longer"), ("same", "old"), ("shrinks", "o"), ("then", "old")];
        for (name, _) in &wanted {
            fs::write(project.join(name), "old").unwrap();
        }
        let file = File::create(&path).unwrap();
        let mut taken = Checkpoint { path, project: project.into(), entries: Vec::new() };
        let planned = taken.plan(&[], &Cancel::default()).unwrap();
        for (name, text) in &wanted {
            fs::write(project.join(name), text).unwrap();
        }
        let seal = taken.fill(planned, file, &Cancel::default()).unwrap();
        let opened = Checkpoint::open(project, taken.path, &seal).unwrap();
        for (name, text) in wanted {
            assert_eq!(io::read_to_string(opened.content(name.as_ref()).unwrap()).unwrap(), text);
        }
        assert!(opened.changes(false).is_empty());
    }
}
