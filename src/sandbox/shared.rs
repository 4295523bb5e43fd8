//! Terminals, shared memory and git's packed refs. Landlock could only open their whole folders,
//! with what others keep there, so the supervisor acts on just these files for a command.

use super::task::Task;
use super::watch::{Mode, Watch};
use crate::journal::views::observed::Act;
use crate::sys::folder::list;
use crate::sys::seccomp::Answer;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{ErrorKind, Result};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const MEMORY: &str = "/dev/shm";
/// Git needs these to delete any ref, even in a linked worktree.
const PACKED_REFS: [&str; 3] = ["packed-refs", "packed-refs.lock", "packed-refs.new"];

/// Opens the path if it is the session's own, or about to be.
pub fn open(watch: &Watch, path: &Path, flags: i32, mode: u32) -> Option<Result<File>> {
    let open_with = |more: i32| {
        let access = flags & libc::O_ACCMODE;
        let mut options = File::options();
        options.read(access != libc::O_WRONLY).write(access != libc::O_RDONLY).mode(mode);
        options.custom_flags(flags | libc::O_NOCTTY | more).open(path)
    };
    if path == "/dev/ptmx" || path == "/dev/pts/ptmx" {
        return Some(open_with(0).and_then(|master| register_terminal(watch, master)));
    } else if path.parent()? == "/dev/pts" && watch.owns("pts", &terminal_name(path)?) {
        return Some(open_with(0));
    } else if is_packed_refs(watch, path) {
        return Some(open_with(libc::O_NOFOLLOW));
    }
    let name = memory_name(watch, path)?;
    let opened = if watch.owns("shm", name) {
        open_with(libc::O_NOFOLLOW)
    } else if flags & libc::O_CREAT != 0 && path.symlink_metadata().is_err() {
        open_with(libc::O_EXCL).and_then(|file| watch.register("shm", name).map(|()| file))
    } else {
        return None;
    };
    Some(opened.inspect(|_| watch.report(Act::Wrote, &path.to_string_lossy())))
}

fn is_packed_refs(watch: &Watch, path: &Path) -> bool {
    PACKED_REFS.iter().any(|name| path == watch.common_git.join(name))
}

/// The kernel reuses a terminal's number, so its name here also has the time when it was made.
fn terminal_name(path: &Path) -> Option<OsString> {
    let node = path.symlink_metadata().ok()?;
    Some(format!("{}-{}-{}", node.ino(), node.ctime(), node.ctime_nsec()).into())
}

fn register_terminal(watch: &Watch, master: File) -> Result<File> {
    let about = format!("fdinfo/{}", master.as_raw_fd());
    let number = Task(std::process::id()).field(&about, "tty-index:").unwrap_or_default();
    let name = terminal_name(&Path::new("/dev/pts").join(number)).ok_or(ErrorKind::NotFound)?;
    watch.register("pts", &name).map(|()| master)
}

/// Lets a command open again the terminal that it was started on, if it was.
pub fn register_own_terminal(watch: &Watch) -> Result<()> {
    match terminal_of(Task(std::process::id()), "fd/0").and_then(|path| terminal_name(&path)) {
        Some(name) => watch.register("pts", &name),
        None => Ok(()),
    }
}

pub fn terminal_of(task: Task, descriptor: &str) -> Option<PathBuf> {
    task.entry(descriptor).read_link().ok().filter(|path| path.starts_with("/dev/pts"))
}

fn memory_name<'a>(watch: &Watch, path: &'a Path) -> Option<&'a OsStr> {
    if watch.mode != Mode::Observe && path.parent()? == MEMORY { path.file_name() } else { None }
}

/// A named semaphore is made under another name, and then linked.
pub fn link(watch: &Watch, old: &Path, new: &Path) -> Option<Result<Answer>> {
    let name = memory_name(watch, new)?;
    if !watch.owns("shm", memory_name(watch, old)?) {
        return None;
    }
    Some(fs::hard_link(old, new).and_then(|()| watch.register("shm", name)).map(|()| Answer::Done))
}

pub fn remove(watch: &Watch, path: &Path) -> Option<Result<Answer>> {
    if !is_packed_refs(watch, path) {
        fs::remove_file(watch.registered("shm").join(memory_name(watch, path)?)).ok()?;
    }
    watch.report(Act::Removed, &path.to_string_lossy());
    Some(fs::remove_file(path).map(|()| Answer::Done))
}

pub fn rename(watch: &Watch, old: &Path, new: &Path) -> Option<Result<Answer>> {
    if !is_packed_refs(watch, old) || !is_packed_refs(watch, new) {
        return None;
    }
    watch.report(Act::Wrote, &new.to_string_lossy());
    Some(fs::rename(old, new).map(|()| Answer::Done))
}

/// Removes a session's private folder, and the shared memory that its commands left.
pub fn remove_session_folder(folder: &Path) {
    for (name, _) in list(&folder.join("shm")).unwrap_or_default() {
        let _ = fs::remove_file(Path::new(MEMORY).join(name));
    }
    let _ = fs::remove_dir_all(folder);
}
