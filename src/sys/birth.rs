//! When a file was made, in nanoseconds since 1970. On musl, `Metadata::created` never knows.

use super::checked;
use std::ffi::{CStr, CString};
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;

const STATX_BTIME: u32 = 0x800;

/// This is the kernel's `struct statx`, which is the same on every processor.
#[derive(Default)]
#[repr(C)]
struct Statx {
    mask: u32,
    _before: [u32; 19],
    birth_seconds: i64,
    birth_nanoseconds: u32,
    _after: [u64; 20],
}

fn birth(folder: RawFd, name: &CStr, flags: i32) -> Option<i64> {
    let mut found = Statx::default();
    // SAFETY: the name ends in NUL, and the struct has the 256 bytes that the kernel fills in.
    let result = unsafe {
        libc::syscall(libc::SYS_statx, folder, name.as_ptr(), flags, STATX_BTIME, &raw mut found)
    };
    checked(result).ok().filter(|_| found.mask & STATX_BTIME != 0)?;
    found.birth_seconds.checked_mul(1_000_000_000)?.checked_add(found.birth_nanoseconds.into())
}

/// A link is not followed. Some file systems keep no such time.
pub fn at(path: &Path) -> Option<i64> {
    let name = CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
    birth(libc::AT_FDCWD, &name, libc::AT_SYMLINK_NOFOLLOW)
}

pub fn of(file: &File) -> Option<i64> {
    birth(file.as_raw_fd(), c"", libc::AT_EMPTY_PATH)
}

#[test]
fn it_agrees_with_the_standard_library() {
    assert_eq!(size_of::<Statx>(), 256);
    let file = tempfile::NamedTempFile::new().unwrap();
    let created = file.as_file().metadata().unwrap().created().ok();
    let wanted =
        created.map(|it| it.duration_since(std::time::UNIX_EPOCH).unwrap().as_nanos() as i64);
    assert_eq!((at(file.path()), of(file.as_file())), (wanted, wanted));
}
