//! Writing a project's files. Whatever goes wrong, each file ends up wholly old or wholly new.

use super::{Effect, WRONG_PERMIT};
use crate::base::sha256;
use crate::gate::authorize::Permit;
use crate::message::FileChange;
use crate::sys::attributes;
use crate::sys::io::private_file;
use crate::workspace::file_edit::{FileEdit, current, mode_of};
use crate::workspace::scope::real_path;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

/// Makes all of the permitted edits, or none. `session` names the temporary files.
pub fn commit(permit: Permit, session: &str) -> Result<(), String> {
    let Effect::WriteFiles(changes) = permit.effect() else { return Err(WRONG_PERMIT.into()) };
    for change @ FileEdit { path, before, .. } in changes {
        // An approval can take minutes.
        if real_path(path).ok().as_ref() != Some(path)
            || current(path).ok().as_ref() != Some(before)
        {
            return Err(change.stale());
        }
    }
    let modes: Vec<_> = changes.iter().map(|change| mode_of(&change.path)).collect();
    for (done, FileEdit { path, shown, before, after, mode, .. }) in changes.iter().enumerate() {
        let Err(error) = put(path, before.as_deref(), after.as_deref(), *mode, session) else {
            continue;
        };
        let mut stuck = Vec::new();
        for (made, mode) in changes[..done].iter().zip(modes) {
            let undone =
                put(&made.path, made.after.as_deref(), made.before.as_deref(), mode, session);
            if undone.is_err() {
                stuck.push(made.shown.as_str());
            }
        }
        // A write in place can fail, and then fail to put the old bytes back.
        if current(path).is_ok_and(|now| now != *before) {
            stuck.push(shown);
        }
        let state = match stuck[..] {
            [] => "Nothing was changed.".into(),
            _ => format!("These were changed and could not be put back: {}.", stuck.join(", ")),
        };
        return Err(format!("cannot write {shown}: {error}. {state}"));
    }
    Ok(())
}

/// Names the temporary file of a write. Recovery can work its name out again.
fn staging_path(path: &Path, session: &str) -> PathBuf {
    let tag = sha256(&[session.as_bytes(), path.as_os_str().as_bytes()].concat());
    path.with_file_name(format!(".treadle-{}.tmp", &tag[..12]))
}

/// Returns where the old bytes are saved if the file's own folder takes no new file.
fn spare_path(staged: &Path) -> PathBuf {
    std::env::temp_dir().join(staged.file_name().unwrap_or_default())
}

/// Tidies up after a crash during `change`. If a write in place was torn, this returns where
/// the old bytes are.
pub fn recover(path: &Path, change: &FileChange, session: &str) -> Option<PathBuf> {
    let hash = |path: &Path| current(path).ok().flatten().as_deref().map(sha256);
    let staged = staging_path(path, session);
    let now = hash(path);
    let torn = now != change.before && now != change.after && change.before.is_some();
    for backup in [spare_path(&staged), staged] {
        if torn && hash(&backup) == change.before {
            return Some(backup);
        }
        let _ = fs::remove_file(backup);
    }
    None
}

fn put(
    path: &Path,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
    mode: Option<u32>,
    session: &str,
) -> io::Result<()> {
    let Some(new) = new else { return fs::remove_file(path) };
    let staged = staging_path(path, session);
    let Some(old) = old else {
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|it| !it.exists()).collect();
        let created = fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| by_rename(path, &staged, new, None, mode));
        if created.is_err() {
            for folder in missing {
                let _ = fs::remove_dir(folder);
            }
        }
        return created;
    };
    // Opening it also refuses a read-only file, which a rename would replace regardless.
    let original = File::options().write(true).open(path)?;
    if original.metadata()?.nlink() == 1 && attributes::read(path).is_empty() {
        use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
        match by_rename(path, &staged, new, Some(&original), None) {
            // A bind mount, a closed folder, or an owner that a new file cannot be given.
            Err(error)
                if matches!(
                    error.kind(),
                    ResourceBusy | CrossesDevices | PermissionDenied | ReadOnlyFilesystem
                ) => {}
            other => return other,
        }
    }
    in_place(&original, &staged, old, new)
}

fn by_rename(
    path: &Path,
    staged: &Path,
    bytes: &[u8],
    original: Option<&File>,
    mode: Option<u32>,
) -> io::Result<()> {
    let mut options =
        if original.is_some() || mode.is_some() { private_file() } else { File::options() };
    let mut file = options.write(true).create_new(true).open(staged)?;
    let mut finish = || {
        file.write_all(bytes)?;
        if let Some(original) = original.map(File::metadata).transpose()? {
            let own = file.metadata()?;
            if (own.uid(), own.gid()) != (original.uid(), original.gid()) {
                fchown(&file, Some(original.uid()), Some(original.gid()))?;
            }
            file.set_permissions(original.permissions())?;
        } else if let Some(mode) = mode {
            file.set_permissions(fs::Permissions::from_mode(mode))?;
        }
        file.sync_all()?;
        fs::rename(staged, path)
    };
    finish().inspect_err(|_| drop(fs::remove_file(staged)))
}

fn in_place(file: &File, staged: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    let save = |path: PathBuf| {
        let mut backup = private_file().create_new(true).open(&path)?;
        let saved = backup.write_all(old).and_then(|()| backup.sync_data());
        saved.inspect_err(|_| drop(fs::remove_file(&path))).map(|()| path)
    };
    let backup = save(staged.into()).or_else(|_| save(spare_path(staged)))?;
    let fill = |bytes: &[u8]| {
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_data()
    };
    let written = fill(new);
    if let Err(error) = &written
        && fill(old).is_err()
    {
        return Err(io::Error::other(format!(
            "{error}; its old content is in {}",
            backup.display()
        )));
    }
    let _ = fs::remove_file(backup);
    written
}
