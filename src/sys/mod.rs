//! Every call that Rust's standard library does not offer, and so all of the `unsafe` code.
//! Nothing here knows about sessions, tools or protocols.

#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("unsupported: Treadle needs Linux, whose subreapers end what a command starts");

pub mod charset;
#[cfg(feature = "ipc")]
pub mod date;
pub mod echo;
pub mod folder;
pub mod io;
pub mod process;
pub mod sandbox;
pub mod signal;
pub mod supervisor;
#[cfg(feature = "console")]
pub mod terminal;
#[cfg(feature = "app-server")]
pub mod watch;

use std::io::{Error, Result};

/// Turns C's "negative means errno" into a `Result`.
fn checked<T: Default + PartialOrd>(value: T) -> Result<T> {
    if value < T::default() { Err(Error::last_os_error()) } else { Ok(value) }
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    // SAFETY: the buffer is N writable bytes. Requests of up to 256 bytes are filled whole,
    // and fail only if a signal arrives before the kernel's pool is ready.
    while checked(unsafe { libc::getrandom(bytes.as_mut_ptr().cast(), N, 0) })
        .is_err_and(|error| error.kind() == std::io::ErrorKind::Interrupted)
    {}
    bytes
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
