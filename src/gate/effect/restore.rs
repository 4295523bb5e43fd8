//! Putting paths back as they were. It can be run again after a crash, and never follows a link.

use super::{Effect, Restore, WRONG_PERMIT, files};
use crate::base::copy_and_hash;
use crate::gate::authorize::Permit;
use crate::journal::path_change::{FOLDER, LINK, PathChange, PathState};
use crate::sys::io::{private_file, sync_filesystem};
use crate::workspace::file_edit::{self, FileEdit};
use crate::workspace::path_state::{has_content, path_of, state_at};
use crate::workspace::scope::real_path;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::Path;

/// A function that opens what a path held before.
pub type Source<'a> = &'a dyn Fn(&PathChange) -> io::Result<Box<dyn Read>>;

pub const STAGED: &str = ".treadle-restore.tmp";

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode & 0o7777))
}

fn folder(state: &Option<PathState>) -> Option<PathState> {
    state.clone().filter(|it| it.kind() == FOLDER)
}

/// Carries out the permitted restore. Returns what could not be put back, and why.
pub fn restore(permit: Permit, source: Source) -> Vec<String> {
    let Effect::Restore(Restore { project, changes, strays }) = permit.effect() else {
        return vec![WRONG_PERMIT.into()];
    };
    let mut failures = Vec::new();
    let mut locked = Vec::new();
    let mut pending = Vec::new();
    let mut check = |path: &Path, done: io::Result<()>| {
        let shown = path.strip_prefix(project).unwrap_or(path).display();
        if let Err(error) = done {
            failures.push(format!("{shown} ({error})"));
        }
    };
    let path_of = |change: &PathChange| project.join(path_of(&change.path));
    for (change, path) in changes.iter().map(|it| (it, path_of(it))) {
        // A read-only folder that has not changed itself is opened for the while.
        if let Some(above) = path.parent().filter(|it| it.starts_with(project))
            && let Some(now) = folder(&state_at(above)).filter(|it| it.mode & 0o300 != 0o300)
            && set_mode(above, now.mode | 0o700).is_ok()
        {
            locked.push((above.to_owned(), now.mode));
        }
        if let Some(now) = folder(&change.after) {
            check(&path, set_mode(&path, now.mode | 0o700));
        }
    }
    for [now, home] in strays {
        // If its place is taken, the patch has it.
        let _ = make_room(home).and_then(|_| fs::rename(now, home));
    }
    for (change, path) in changes.iter().rev().map(|it| (it, path_of(it))) {
        let is_unread = |it: &PathState| has_content(it) && it.sha256.is_empty();
        let cleared = if change.after.as_ref().is_some_and(is_unread) && path.exists() {
            Err(io::Error::other("it cannot be read, so the patch lacks it"))
        } else {
            clear(&path, change)
        };
        match cleared {
            Err(error) if error.kind() != ErrorKind::NotFound => check(&path, Err(error)),
            _ => pending.push(change),
        }
    }
    // A second try helps on a full disk, where a file may need the room that a later one gives up.
    pending.reverse();
    pending.retain(|it| put_back(&path_of(it), it, source).is_err());
    for it in &pending {
        check(&path_of(it), put_back(&path_of(it), it, source));
    }
    for (path, mode) in locked.iter().rev() {
        check(path, set_mode(path, *mode));
    }
    for (change, path) in changes.iter().rev().map(|it| (it, path_of(it))) {
        if let Some(old) = folder(&change.before)
            && folder(&state_at(&path)).is_some()
        {
            check(&path, set_mode(&path, old.mode));
        }
    }
    sync_filesystem(project);
    failures
}

/// Returns the path's folder, which then exists.
fn make_room(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    if real_path(folder)? != folder {
        return Err(io::Error::other("its folder has become a link"));
    }
    fs::create_dir_all(folder).map(|()| folder)
}

fn clear(path: &Path, PathChange { before, after, .. }: &PathChange) -> io::Result<()> {
    match after.as_ref().map(PathState::kind) {
        now if now == before.as_ref().map(PathState::kind) => Ok(()),
        None => Ok(()),
        Some(FOLDER) => match fs::remove_dir(path) {
            // What is left in it is ignored, and so is not ours to remove.
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty && before.is_none() => {
                Ok(())
            }
            removed => removed,
        },
        Some(_) => fs::remove_file(path),
    }
}

fn put_back(path: &Path, change: &PathChange, source: Source) -> io::Result<()> {
    let Some(old) = &change.before else { return Ok(()) };
    let folder = make_room(path)?;
    if old.kind() == FOLDER {
        return fs::create_dir_all(path);
    }
    let fill = |out: &mut dyn Write| match copy_and_hash(&mut source(change)?, out)? {
        (hash, size) if hash == old.sha256 => Ok(size),
        _ => Err(io::Error::other("its saved copy is damaged")),
    };
    let now = fs::symlink_metadata(path).ok();
    let staged = folder.join(STAGED);
    let _ = fs::remove_file(&staged);
    if old.kind() == LINK {
        let mut target = Vec::new();
        fill(&mut target)?;
        return symlink(OsString::from_vec(target), &staged)
            .and_then(|()| fs::rename(&staged, path));
    }
    // Only a file tool's record lacks the mode. What follows copes with a read-only file too.
    if old.mode == 0 && put_back_as_a_tool(path, &fill).is_some() {
        return Ok(());
    }
    let now = now.filter(|it| it.is_file());
    let mode = if old.mode == 0 { now.as_ref().map_or(0o644, |it| it.mode()) } else { old.mode };
    let replace = || {
        let mut file = private_file().create_new(true).open(&staged)?;
        if let Some(now) = &now {
            let _ = lchown(&staged, Some(now.uid()), Some(now.gid()));
        }
        fill(&mut file)
            .and_then(|_| set_mode(&staged, mode))
            .and_then(|()| fs::rename(&staged, path))
    };
    let is_shared = now.as_ref().is_some_and(|it| old.inode == Some(it.ino()));
    if !is_shared {
        let Err(error) = replace() else { return Ok(()) };
        let _ = fs::remove_file(&staged);
        match (error.kind(), &now) {
            (ErrorKind::PermissionDenied, Some(_)) => {}
            (ErrorKind::StorageFull | ErrorKind::QuotaExceeded, Some(now))
                if now.len() >= fill(&mut io::sink())? => {}
            _ => return Err(error),
        }
    }
    // The file has other names, or there is no room for a second one, so it is written in place.
    fill(&mut io::sink())?;
    set_mode(path, 0o600)?;
    fill(&mut File::create(path)?).and(set_mode(path, mode))
}

/// Writes as the file tools do, which keeps a file's other names, owner and attributes.
fn put_back_as_a_tool(path: &Path, fill: &dyn Fn(&mut dyn Write) -> io::Result<u64>) -> Option<()> {
    let mut old = Vec::new();
    let before = fill(&mut old).and_then(|_| file_edit::current(path)).ok()?;
    let change = FileEdit {
        path: path.into(),
        before,
        after: Some(old),
        mode: Some(0o644),
        ..FileEdit::default()
    };
    files::write_all(&[change], "undo").ok()
}
