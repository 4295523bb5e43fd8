//! Reports the programs that a command starts and the files that it changes. This only observes:
//! Landlock decides, after the call has gone on. A call that is bound to fail is left out.

use super::filter::WRITING;
use super::shared;
use super::task::Task;
use super::watch::{Mode, Watch};
use crate::journal::views::observed::Act;
use crate::sys::seccomp::{Answer, Notification};
use crate::sys::syscalls::Call;
use libc::{O_CREAT, O_EXCL, O_TRUNC, O_WRONLY};
use std::io::{ErrorKind, Result};
use std::path::{Path, PathBuf};

const CURRENT: u64 = libc::AT_FDCWD as u64;
/// A write to these, or below them, changes no file.
const STREAMS: &str = "/dev/null /dev/zero /dev/full /dev/tty /dev/stdin /dev/stdout /dev/stderr \
    /dev/fd /dev/ptmx /proc/self /proc/thread-self";

/// Returns an answer if the supervisor has made the call itself.
pub fn observe(watch: &Watch, call: &Notification) -> Option<Result<Answer>> {
    let task = Task(call.thread);
    let path = |folder: u64, name: u64| match task.read(name, u64::MAX) {
        Ok(name) => task.path(folder as i32, &name).ok().map(|path| followed(watch, task, path)),
        Err(error) => {
            if error.kind() == ErrorKind::PermissionDenied {
                watch.report(Act::Unseen, &task.field("status", "Name:")?);
            }
            None
        }
    };
    let [a, b, c, d, ..] = call.args;
    match call.call {
        Call::Execve => execute(watch, &path(CURRENT, a)?),
        Call::Execveat => execute(watch, &path(a, b)?),
        Call::Open => open(watch, &path(CURRENT, a)?, b as i32, c),
        Call::Openat => open(watch, &path(a, b)?, c as i32, d),
        Call::Openat2 => {
            let how = task.read(c, 16).ok()?;
            let [flags, mode] =
                [how.first_chunk()?, how.last_chunk()?].map(|it| u64::from_ne_bytes(*it));
            open(watch, &path(a, b)?, flags as i32, mode)
        }
        Call::Creat => open(watch, &path(CURRENT, a)?, O_WRONLY | O_CREAT | O_TRUNC, b),
        Call::Truncate => note(watch, Act::Wrote, path(CURRENT, a)?.canonicalize().ok()?),
        Call::Mkdir => create(watch, &path(CURRENT, a)?),
        Call::Mkdirat => create(watch, &path(a, b)?),
        Call::Symlink => create(watch, &path(CURRENT, b)?),
        Call::Symlinkat => create(watch, &path(b, c)?),
        Call::Link => link(watch, &path(CURRENT, a)?, &path(CURRENT, b)?),
        Call::Linkat => link(watch, &path(a, b)?, &path(c, d)?),
        Call::Unlink => remove(watch, &path(CURRENT, a)?),
        Call::Unlinkat => remove(watch, &path(a, b)?),
        Call::Rename => rename(watch, &path(CURRENT, a)?, &path(CURRENT, b)?),
        Call::Renameat => rename(watch, &path(a, b)?, &path(c, d)?),
        _ => None,
    }
}

/// Follows the name of a standard stream, if that is a terminal which Landlock would refuse.
fn followed(watch: &Watch, task: Task, path: PathBuf) -> PathBuf {
    let descriptor = match path.to_str() {
        _ if watch.mode == Mode::Observe => return path,
        Some("/dev/stdout") => "fd/1",
        Some("/dev/stderr") => "fd/2",
        _ => return path,
    };
    shared::terminal_of(task, descriptor).unwrap_or(path)
}

/// Resolves the links above a path, if its folder exists.
fn located(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn note(watch: &Watch, act: Act, path: PathBuf) -> Option<Result<Answer>> {
    let act = if watch.may_write(&path) { act } else { Act::RefusedWrite };
    watch.report(act, &path.to_string_lossy());
    None
}

fn execute(watch: &Watch, path: &Path) -> Option<Result<Answer>> {
    if path.is_file() {
        watch.report(Act::Started, &path.to_string_lossy());
    }
    None
}

fn open(watch: &Watch, path: &Path, flags: i32, mode: u64) -> Option<Result<Answer>> {
    if flags & WRITING == 0 {
        return None;
    }
    if watch.mode != Mode::Observe
        && let Some(opened) = shared::open(watch, path, flags, mode as u32)
    {
        return Some(opened.map(|file| Answer::Opened(file.into(), flags)));
    }
    if STREAMS.split(' ').any(|stream| path.starts_with(stream)) {
        return None;
    }
    match path.canonicalize() {
        Ok(real) if real.is_dir() || flags & O_EXCL != 0 => None,
        Ok(real) => note(watch, Act::Wrote, real),
        Err(_) if flags & O_CREAT != 0 => note(watch, Act::Wrote, located(path)?),
        Err(_) => None,
    }
}

fn create(watch: &Watch, path: &Path) -> Option<Result<Answer>> {
    if exists(path) { None } else { note(watch, Act::Wrote, located(path)?) }
}

fn link(watch: &Watch, old: &Path, new: &Path) -> Option<Result<Answer>> {
    shared::link(watch, old, new).or_else(|| create(watch, new))
}

fn remove(watch: &Watch, path: &Path) -> Option<Result<Answer>> {
    if !exists(path) {
        return None;
    }
    shared::remove(watch, path).or_else(|| note(watch, Act::Removed, located(path)?))
}

fn rename(watch: &Watch, old: &Path, new: &Path) -> Option<Result<Answer>> {
    let [old, new] = [located(old)?, located(new)?];
    if !exists(&old) {
        return None;
    } else if let Some(done) = shared::rename(watch, &old, &new) {
        return Some(done);
    } else if !watch.may_write(&old) {
        return note(watch, Act::Removed, old);
    } else if watch.may_write(&new) {
        note(watch, Act::Removed, old);
    }
    note(watch, Act::Wrote, new)
}
