//! Every call that Rust's standard library does not offer, and so all of the `unsafe` code.
//! Nothing here knows about sessions, tools or protocols.

#![allow(unsafe_code)]
#![allow(clippy::disallowed_methods, reason = "the calls that need a permit are built from these")]

#[cfg(not(target_os = "linux"))]
compile_error!("unsupported: Treadle needs Linux, whose subreapers end what a command starts");

pub mod attributes;
pub mod birth;
pub mod charset;
pub mod date;
pub mod folder;
pub mod io;
pub mod landlock;
pub mod machine;
pub mod modes;
pub mod password;
pub mod process;
mod pty;
pub mod seccomp;
pub mod signal;
pub mod socket;
pub mod supervisor;
pub mod syscalls;
#[cfg(feature = "console")]
pub mod terminal;
#[cfg(feature = "app-server")]
pub mod watch;

use std::io::{Error, ErrorKind, Result};

/// Turns C's "negative means errno" into a `Result`.
fn checked<T: Default + PartialOrd>(value: T) -> Result<T> {
    if value < T::default() { Err(Error::last_os_error()) } else { Ok(value) }
}

/// Returns `N` bytes from the kernel's generator, or an error unless every one of them arrived.
pub fn try_random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    loop {
        // SAFETY: the buffer is N writable bytes. This is the raw call, because std declares
        // libc's function weak, and a static link can then replace it with nothing.
        let filled = unsafe { libc::syscall(libc::SYS_getrandom, bytes.as_mut_ptr(), N, 0) };
        let cause = match checked(filled) {
            Ok(count) if count as usize == N => return Ok(bytes),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok(count) => format!("{count} of {N} bytes arrived"),
            Err(error) => error.to_string(),
        };
        return Err(Error::other(format!("the getrandom system call failed: {cause}")));
    }
}

/// Returns random bytes for an id or a file's name. It panics if the kernel gives none, since
/// ids that repeat would mix up sessions.
pub fn random<const N: usize>() -> [u8; N] {
    try_random().unwrap_or_else(|error| {
        // A static binary's panic prints nothing.
        #[cfg(target_env = "musl")]
        eprintln!("treadle: {error}");
        panic!("{error}")
    })
}

/// Keeps glibc's allocator small: one arena for all threads, and large blocks given back.
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: mallopt takes two integers and may be called at any time.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}
