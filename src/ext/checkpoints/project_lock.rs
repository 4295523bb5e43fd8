//! Lets one tracked run at a time work on a project. The locks are on the folders themselves, so
//! they hold between users and state folders, and the kernel lets go of them after a crash.

use super::git::checkout_above;
use crate::base::cancel::{Cancel, Cancelled};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

/// Locks the project's checkout, whose index and `HEAD` its subfolders share. The folders above get
/// shared locks, which keep out a run on one of them. Treadle's `own` folders have other locks.
pub fn acquire(
    project: &Path,
    own: &[PathBuf],
    cancel: &Cancel,
    tell: &dyn Fn(String),
) -> Result<Vec<File>, Cancelled> {
    let root = checkout_above(project).unwrap_or(project);
    let folders: Vec<_> = root.ancestors().filter(|it| !own.iter().any(|own| own == it)).collect();
    let mut held = Vec::new();
    for folder in folders.into_iter().rev() {
        let Ok(file) = File::open(folder) else { continue };
        let is_root = folder == root;
        match if is_root { file.try_lock() } else { file.try_lock_shared() } {
            Ok(()) => held.push(file),
            Err(TryLockError::WouldBlock) => {
                tell(format!(
                    "waiting for another run that tracks changes in {}; --worktree runs beside it",
                    folder.display()
                ));
                let wait =
                    move || if is_root { file.lock() } else { file.lock_shared() }.map(|()| file);
                held.extend(cancel.detached(None, wait).into_iter().flatten());
                cancel.check()?;
            }
            Err(TryLockError::Error(error)) if is_root => tell(format!(
                "cannot lock {}: {error}; start no other run there meanwhile",
                root.display()
            )),
            Err(TryLockError::Error(_)) => {}
        }
    }
    Ok(held)
}
