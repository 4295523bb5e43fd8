//! Landlock, for files and signals. It needs no privilege, and nothing can lift it once applied.

use super::checked;
use super::io::open_path;
use super::syscalls::ARCHITECTURES;
use std::io::Result;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::path::Path;

const EXECUTE: u64 = 1 << 0;
const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
const READ_DIR: u64 = 1 << 3;
const MAKE_DEVICES: u64 = 1 << 6 | 1 << 11;
const TRUNCATE: u64 = 1 << 14;
const IOCTL_DEVICE: u64 = 1 << 15;
/// A rule on something other than a folder may have only these rights.
const FILE_RIGHTS: u64 = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEVICE;
const SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS: u64 = 0b11;

/// These are the first versions of Landlock that stop truncation, and signals to outside processes.
pub const TRUNCATION_VERSION: i32 = 3;
pub const SIGNALS_VERSION: i32 = 6;

#[derive(Clone, Copy)]
pub enum Access {
    List,
    Read,
    Write,
}

/// A ruleset forbids all that it does not allow. It is built once, and applied to each command.
pub struct Ruleset {
    pub(super) descriptor: OwnedFd,
    handled: u64,
}

/// Returns the kernel's version of Landlock, or why there can be no sandbox.
pub fn version() -> Result<i32> {
    if ARCHITECTURES.is_empty() {
        return Err(std::io::Error::other("this processor is unsupported"));
    }
    let allow = libc::SECCOMP_RET_ALLOW;
    // SAFETY: both calls only ask. The first reads one integer, and the second takes no pointer.
    unsafe {
        checked(libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_GET_ACTION_AVAIL,
            0,
            &raw const allow,
        ))?;
        checked(libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1) as i32)
    }
}

impl Ruleset {
    pub fn new() -> Result<Self> {
        let version = version()?;
        let rights = match version {
            1 => 13,
            2 => 14,
            3 | 4 => 15,
            _ => 16,
        };
        let scoped =
            if version >= SIGNALS_VERSION { SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS } else { 0 };
        let attributes: [u64; 3] = [(1 << rights) - 1, 0, scoped];
        // SAFETY: the pointer and the size are those of `attributes`, laid out as the kernel's
        // struct is. Each descriptor that comes back is new.
        let descriptor = unsafe {
            let created = libc::syscall(
                libc::SYS_landlock_create_ruleset,
                attributes.as_ptr(),
                size_of_val(&attributes),
                0,
            );
            let created = OwnedFd::from_raw_fd(checked(created)? as RawFd);
            // Above the numbers that a supervisor's other descriptors are moved to before this one.
            OwnedFd::from_raw_fd(checked(libc::fcntl(
                created.as_raw_fd(),
                libc::F_DUPFD_CLOEXEC,
                6,
            ))?)
        };
        Ok(Self { descriptor, handled: attributes[0] })
    }

    /// Allows `access` to a path and all below it. A link gains nothing: its target's rules apply.
    pub fn allow(&self, path: &Path, access: Access) -> Result<()> {
        #[repr(C, packed)]
        struct Beneath(u64, RawFd);

        let target = open_path(path, libc::O_NOFOLLOW)?;
        let rights = match access {
            Access::List => READ_DIR,
            Access::Read => EXECUTE | READ_FILE | READ_DIR,
            Access::Write => !MAKE_DEVICES,
        };
        let possible =
            if target.metadata()?.is_dir() { self.handled } else { self.handled & FILE_RIGHTS };
        let rule = Beneath(rights & possible, target.as_raw_fd());
        // SAFETY: `rule` is laid out as the kernel's struct for rule type 1. Both files are open.
        checked(unsafe {
            libc::syscall(
                libc::SYS_landlock_add_rule,
                self.descriptor.as_raw_fd(),
                1,
                &raw const rule,
                0,
            )
        })
        .map(drop)
    }
}

/// Confines this process and all that it starts. It must have a seccomp filter already.
pub(super) fn enter(ruleset: RawFd) -> Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    // With these, root could undo what keeps its servers on the loopback.
    const NET_ADMIN_AND_RAW: u32 = 1 << 12 | 1 << 13;
    let mut header = [VERSION_3, 0];
    let mut sets = [0u32; 6];
    // SAFETY: the arrays are laid out as the kernel's header and its two triples of sets are.
    unsafe {
        checked(libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0))?;
        checked(libc::syscall(libc::SYS_capget, &raw mut header, &raw mut sets))?;
        for set in &mut sets[..3] {
            *set &= !NET_ADMIN_AND_RAW;
        }
        checked(libc::syscall(libc::SYS_capset, &raw mut header, &raw const sets)).map(drop)
    }
}
