//! Creates a checkpoint. Each file of a batch has its place in the copy before any is read, so that
//! two threads can share the reading and the hashing.

#![allow(clippy::disallowed_methods, reason = "a checkpoint is in Treadle's own folder")]

use super::checkpoint::Checkpoint;
use super::entry::Entry;
use super::sparse::Sparse;
use super::walk::{Scope, Seen, Walk};
use crate::base::cancel::Cancel;
use crate::base::{copy_and_hash, lock, now_ms};
use crate::gate::Gate;
use crate::journal::views::path_change::{FILE, PathState, Seal};
use crate::sys::io::{create_private_dir, private_file};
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
const BATCH_ENTRIES: usize = 4096;
const ENTRIES_AT_A_TIME: usize = 64;
const BUFFER_BYTES: usize = 256 << 10;

struct Writer<'a> {
    root: &'a Path,
    copy: &'a Path,
    cancel: &'a Cancel,
    /// The entries wait in this file, which has no name, until all the content is written.
    list: BufWriter<File>,
    batch: Vec<Entry>,
    /// The content that has a place so far ends here.
    end: u64,
    files: usize,
}

impl Checkpoint {
    /// Copies the project to `path`, except for Treadle's own folders and its output.
    pub fn of_project(gate: &Gate, path: PathBuf, cancel: &Cancel) -> io::Result<Self> {
        let walk = Walk { protected: Some(gate.rules()), ..Walk::new(&gate.settings.project) };
        Self::take(&walk, gate.private_paths(), path, cancel)
    }

    pub fn of_git(folder: &Path, path: PathBuf, cancel: &Cancel) -> io::Result<Self> {
        Self::take(&Walk { scope: Scope::GitFolder, ..Walk::new(folder) }, &[], path, cancel)
    }

    fn take(walk: &Walk, spared: &[PathBuf], path: PathBuf, cancel: &Cancel) -> io::Result<Self> {
        let Walk { root, scope, .. } = *walk;
        create_private_dir(path.parent().unwrap_or(&path))?;
        let mut file = private_file().read(true).create_new(true).open(&path)?;
        let sealed = Writer::new(root, &path, cancel).and_then(|mut writer| {
            writer.add_all(walk, spared)?;
            writer.seal(&mut file)
        });
        match sealed {
            Ok(seal) => Ok(Self { file, path, seal, root: root.into(), scope }),
            Err(error) => fs::remove_file(&path).and(Err(error)),
        }
    }
}

impl<'a> Writer<'a> {
    fn new(root: &'a Path, copy: &'a Path, cancel: &'a Cancel) -> io::Result<Self> {
        let name = copy.with_added_extension("list");
        let list = BufWriter::new(private_file().read(true).create_new(true).open(&name)?);
        fs::remove_file(name)?;
        Ok(Self { root, copy, cancel, list, batch: Vec::new(), end: 0, files: 0 })
    }

    fn add_all(&mut self, walk: &Walk, spared: &[PathBuf]) -> io::Result<()> {
        let inode = |file: &Metadata| (file.dev(), file.ino());
        let own = self.copy.parent().into_iter().chain(spared.iter().map(PathBuf::as_path));
        let outputs = ["/proc/self/fd/1", "/proc/self/fd/2"].map(Path::new);
        let spared: Vec<_> =
            own.chain(outputs).flat_map(fs::metadata).map(|file| inode(&file)).collect();
        if spared.contains(&inode(&self.root.metadata()?)) {
            return Err(io::Error::other("the project is Treadle's own folder"));
        }
        fs::read_dir(self.root)?;
        walk.run(&mut |seen| {
            self.cancel.check()?;
            if self.batch.len() == BATCH_ENTRIES {
                self.write_batch()?;
            }
            let is_unreadable = || seen.file.is_dir() && fs::read_dir(seen.full).is_err();
            if spared.contains(&inode(seen.file)) || is_unreadable() {
                let stamp = identity(seen.full, seen.file);
                self.batch.push(Entry { path: seen.path.into(), stamp, ..Entry::default() });
                return Ok(false);
            }
            self.plan(&seen);
            Ok(!seen.path.ends_with(".git"))
        })
    }

    /// Adds an entry, without its hash.
    fn plan(&mut self, Seen { full, path, file, is_ignored }: &Seen) {
        let mut entry = Entry::uncopied(path, full, file);
        if !is_ignored && (file.is_dir() || file.is_file() || file.is_symlink()) {
            let is_settled = file.ctime() < (now_ms() / 1000) as i64 - COARSEST_TICK_SECONDS;
            entry.stamp = if is_settled { version(file) } else { 0 };
            entry.state = Some(without_hash(full, file));
            entry.offset = self.end;
            self.end = self.end.saturating_add(entry.size);
        }
        self.batch.push(entry);
    }

    fn write_batch(&mut self) -> io::Result<()> {
        let shares = Mutex::new(self.batch.chunks_mut(ENTRIES_AT_A_TIME));
        let work = || copy_planned(self.root, &shares, self.copy, self.cancel);
        thread::scope(|scope| {
            let second = thread::Builder::new().name("copy".into()).spawn_scoped(scope, work);
            let own = work();
            // Without a second thread, this one has done it all.
            if let Ok(second) = second {
                second.join().unwrap_or(Err(io::ErrorKind::Other.into()))?;
            }
            own
        })?;
        let mut out = BufWriter::new(private_file().open(self.copy)?);
        out.seek(SeekFrom::Start(self.end))?;
        let lacks_hash = |state: &PathState| has_content(state) && state.sha256.is_empty();
        for mut entry in self.batch.drain(..) {
            if entry.state.as_ref().is_some_and(lacks_hash) {
                self.end += append(&self.root.join(&entry.path), &mut entry, self.end, &mut out)?;
            }
            self.files += usize::from(entry.state.as_ref().is_some_and(has_content));
            entry.write(&mut self.list)?;
        }
        out.flush()
    }

    fn seal(mut self, file: &mut File) -> io::Result<Seal> {
        self.write_batch()?;
        self.list.rewind()?;
        file.seek(SeekFrom::Start(self.end))?;
        let (sha256, _) = copy_and_hash(self.list.get_mut(), file)?;
        Ok(Seal { files: self.files, bytes: self.end, sha256 })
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
    root: &Path,
    shares: &Mutex<ChunksMut<Entry>>,
    copy: &Path,
    cancel: &Cancel,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, private_file().open(copy)?);
    let mut at = 0;
    let entries = std::iter::from_fn(|| lock(shares).next()).flatten();
    let mut options = File::options();
    // Each entry was a regular file a moment ago. A link or a pipe that has replaced one is neither
    // followed nor waited for.
    options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY);
    for Entry { path, state, offset, size, has_holes, .. } in entries {
        let Some(PathState { sha256, .. }) = state.as_mut().filter(|state| state.kind() == FILE)
        else {
            continue;
        };
        let Ok(mut file) = options.open(root.join(path)) else { continue };
        if at != *offset {
            out.seek(SeekFrom::Start(*offset))?;
        }
        let target: &mut dyn Write = if *has_holes { &mut Sparse(&mut out) } else { &mut out };
        let (hash, copied) = copy_and_hash(&mut UntilCancelled(&file, cancel).take(*size), target)?;
        at = *offset + copied;
        if copied == *size && matches!(file.read(&mut [0]), Ok(0)) {
            *sha256 = hash;
        }
    }
    out.flush()
}

/// Appends a link, or a file that has changed since it was listed, and returns its size. One that
/// cannot be read is left out.
fn append(path: &Path, entry: &mut Entry, offset: u64, out: &mut dyn Write) -> io::Result<u64> {
    let Ok(file) = fs::symlink_metadata(path) else {
        *entry = Entry { path: entry.path.clone(), ..Entry::default() };
        return Ok(0);
    };
    let (state, size) = describe(path, &file, out)?;
    *entry = Entry::uncopied(&entry.path, path, &file);
    if !state.sha256.is_empty() {
        *entry = Entry { state: Some(state), offset, size, stamp: 0, ..entry.clone() };
    }
    Ok(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is a unit test, since the binary cannot be stopped between the two steps.
    #[test]
    fn files_that_change_between_the_plan_and_the_copy_are_copied_whole() {
        let [project, state] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let root = project.path();
        let path = state.path().join("copy");
        let wanted = [("grows", "much longer"), ("same", "old"), ("shrinks", "o"), ("then", "old")];
        for (name, _) in &wanted {
            fs::write(root.join(name), "old").unwrap();
        }
        let mut file = File::create(&path).unwrap();
        let cancel = Cancel::default();
        let mut writer = Writer::new(root, &path, &cancel).unwrap();
        let walk = Walk::new(root);
        writer.add_all(&walk, &[]).unwrap();
        for (name, text) in &wanted {
            fs::write(root.join(name), text).unwrap();
        }
        let seal = writer.seal(&mut file).unwrap();
        let opened = Checkpoint::open(root, Scope::Project, path, &seal).unwrap();
        let mut listing = opened.listing().unwrap();
        for (name, text) in wanted {
            let entry = listing.find(name.as_ref()).unwrap().unwrap();
            assert_eq!(io::read_to_string(opened.content(&entry)).unwrap(), text);
        }
    }
}
