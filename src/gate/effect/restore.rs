//! The steps of putting paths back. A step reaches only what the permit names, and follows no link.

use super::{Effect, Restore, WRONG_PERMIT};
use crate::gate::authorize::Permit;
use crate::sys::attributes;
use crate::sys::io::private_file;
use crate::workspace::scope::real_path;
use std::ffi::CStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::Path;

/// A file is made under this name, beside the path that it is to replace.
pub const STAGED: &str = ".treadle-restore.tmp";

pub enum Step<'a> {
    /// This makes the folders above too.
    MakeFolder,
    RemoveFile,
    RemoveEmptyFolder,
    RemoveTree,
    MoveFrom(&'a Path),
    HardLinkTo(&'a Path),
    SymlinkTo(&'a Path),
    Create(Fill<'a>),
    Overwrite(Fill<'a>),
    SetMode(u32),
    SetOwner([u32; 2]),
    SetAttribute(&'a CStr, Option<&'a [u8]>),
}

pub type Fill<'a> = &'a dyn Fn(&mut File) -> io::Result<()>;

pub fn apply(permit: &Permit, path: &Path, step: Step) -> io::Result<()> {
    check(permit, path, matches!(step, Step::MakeFolder | Step::SetMode(_)))?;
    match step {
        Step::MakeFolder => fs::create_dir_all(path),
        Step::RemoveFile => fs::remove_file(path),
        Step::RemoveEmptyFolder => fs::remove_dir(path),
        Step::RemoveTree => fs::remove_dir_all(path),
        Step::MoveFrom(from) => check(permit, from, false).and_then(|()| fs::rename(from, path)),
        Step::HardLinkTo(other) => fs::hard_link(other, path),
        Step::SymlinkTo(target) => symlink(target, path),
        Step::Create(fill) => fill(&mut private_file().create_new(true).open(path)?),
        Step::Overwrite(fill) => {
            fill(&mut private_file().truncate(true).custom_flags(libc::O_NOFOLLOW).open(path)?)
        }
        Step::SetMode(_) if path.is_symlink() => Ok(()),
        Step::SetMode(mode) => fs::set_permissions(path, Permissions::from_mode(mode & 0o7777)),
        Step::SetOwner([user, group]) => lchown(path, Some(user), Some(group)),
        Step::SetAttribute(name, value) => attributes::set(path, name, value),
    }
}

fn check(permit: &Permit, path: &Path, may_be_above: bool) -> io::Result<()> {
    let Effect::Restore(Restore { paths, .. }) = permit.effect() else {
        return Err(io::Error::other(WRONG_PERMIT));
    };
    let folder = path.parent().unwrap_or(path);
    // In the order of paths, what is below a folder comes right after it.
    let is_above = |above: &Path| {
        paths.range(above.to_owned()..).next().is_some_and(|next| next.starts_with(above))
    };
    if !(paths.contains(path)
        || (may_be_above && is_above(path))
        || (path.ends_with(STAGED) && is_above(folder)))
    {
        return Err(io::Error::other(WRONG_PERMIT));
    }
    if real_path(folder)? != folder {
        return Err(io::Error::other("its folder has become a link"));
    }
    Ok(())
}
