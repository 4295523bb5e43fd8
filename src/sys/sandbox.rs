//! Landlock for files and signals, and seccomp for sockets. Neither needs a privilege or a helper
//! program, and nothing can lift either once it is applied.

use super::checked;
use libc::seccomp_data;
use std::fs::File;
use std::io::Result;
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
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
pub const TRUNCATION_VERSION: i64 = 3;
pub const SIGNALS_VERSION: i64 = 6;

#[derive(Clone, Copy)]
pub enum Access {
    List,
    Read,
    Write,
}

/// A ruleset forbids all that it does not allow. It is built once, and applied to each command.
pub struct Ruleset {
    pub(super) descriptor: OwnedFd,
    pub(super) network: bool,
    handled: u64,
}

/// Returns the kernel's version of Landlock, or why there can be no sandbox.
pub fn version() -> Result<i64> {
    if ARCHITECTURE == 0 {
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
        checked(libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1))
    }
}

impl Ruleset {
    pub fn new(network: bool) -> Result<Self> {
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
                5,
            ))?)
        };
        Ok(Self { descriptor, network, handled: attributes[0] })
    }

    /// Allows `access` to a path and all below it. A link gains nothing: its target's rules apply.
    pub fn allow(&self, path: &Path, access: Access) -> Result<()> {
        #[repr(C, packed)]
        struct Beneath(u64, RawFd);

        let target =
            File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path)?;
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

/// This is seccomp's name for the processor, or 0 for one that the filter was not written for.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") {
    0xC000_003E
} else if cfg!(target_arch = "aarch64") {
    0xC000_00B7
} else {
    0
};

/// Confines this process and all that it starts.
pub(super) fn enter(ruleset: RawFd, network: bool) -> Result<()> {
    let mut filter = socket_filter(network);
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the calls take integers, and a pointer to a program that outlives them.
    unsafe {
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
        checked(libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0))?;
        checked(libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            0,
            &raw const program,
        ))
        .map(drop)
    }
}

/// Builds the seccomp filter.
/// Landlock stops neither UDP nor Unix sockets, through which a command could reach a daemon that
/// acts for it. So no socket may be made, but internet ones where the network is granted.
fn socket_filter(network: bool) -> [libc::sock_filter; 17] {
    const ALLOW: u8 = 15;
    const REFUSE: u8 = 16;
    const X32_CALLS: u32 = 0x4000_0000;
    let step = |code: u32, k: u32| libc::sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let load = |offset: usize| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32);
    // Jumps are written as "at this line, if so go to that line, else to that one".
    let jump = |at: u8, test: u32, k: u32, yes: u8, no: u8| libc::sock_filter {
        jt: yes - at - 1,
        jf: no - at - 1,
        ..step(libc::BPF_JMP | test, k)
    };
    let equal = |at, k, yes, no| jump(at, libc::BPF_JEQ, k, yes, no);
    let if_network = if network { ALLOW } else { REFUSE };
    [
        load(offset_of!(seccomp_data, arch)),
        equal(1, ARCHITECTURE, 2, REFUSE),
        load(offset_of!(seccomp_data, nr)),
        jump(3, libc::BPF_JGE, X32_CALLS, REFUSE, 4),
        // io_uring makes sockets without a system call.
        equal(4, libc::SYS_io_uring_setup as u32, REFUSE, 5),
        equal(5, libc::SYS_socket as u32, 6, 10),
        load(offset_of!(seccomp_data, args)),
        equal(7, libc::AF_INET as u32, if_network, 8),
        equal(8, libc::AF_INET6 as u32, if_network, 9),
        equal(9, libc::AF_NETLINK as u32, if_network, REFUSE),
        equal(10, libc::SYS_socketpair as u32, 11, ALLOW),
        // A pair is a pipe by another name, unless it is for datagrams, which can be sent anywhere.
        load(offset_of!(seccomp_data, args) + size_of::<u64>()),
        step(libc::BPF_ALU | libc::BPF_AND, 0xF),
        equal(13, libc::SOCK_STREAM as u32, ALLOW, 14),
        equal(14, libc::SOCK_SEQPACKET as u32, ALLOW, REFUSE),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW),
        step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
    ]
}
