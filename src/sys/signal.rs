//! The signals that end Treadle. A handler writes each one's number to a socket, and an ordinary
//! thread reads it there.

use libc::{SIG_IGN, SIGHUP, SIGINT, SIGTERM, SIGXFSZ, c_int, sighandler_t};
use std::io::Read;
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// The handler writes to this descriptor, which is never closed.
static WAKE_FD: AtomicI32 = AtomicI32::new(-1);

extern "C" fn forward(signal: c_int) {
    let number = signal as u8;
    // SAFETY: a handler may call `send`, which reads one byte and does not wait. The code that
    // was interrupted gets its errno back.
    unsafe {
        let errno = *libc::__errno_location();
        libc::send(WAKE_FD.load(SeqCst), (&raw const number).cast(), 1, libc::MSG_DONTWAIT);
        *libc::__errno_location() = errno;
    }
}

extern "C" fn do_nothing(_: c_int) {}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid sigaction, and with no new action the call only fills it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current);
        current.sa_sigaction == SIG_IGN
    }
}

fn install(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: both handlers in this file are safe to run at any moment.
    unsafe { libc::signal(signal, handler as sighandler_t) };
}

/// Calls `notify`, on an ordinary thread, with the number of each SIGINT, SIGTERM and SIGHUP.
/// Under `nohup`, SIGHUP stays ignored.
pub fn on_termination(notify: impl Fn(i32) + Send + 'static) -> Result<(), String> {
    let (mut reader, writer) =
        UnixStream::pair().map_err(|error| format!("cannot handle signals: {error}"))?;
    crate::base::spawn("signals", move || {
        let mut number = [0];
        while reader.read_exact(&mut number).is_ok() {
            notify(number[0].into());
        }
    })?;
    WAKE_FD.store(writer.into_raw_fd(), SeqCst);
    install(SIGINT, forward);
    install(SIGTERM, forward);
    if !is_ignored(SIGHUP) {
        install(SIGHUP, forward);
    }
    // A write past `ulimit -f` then fails like one to a full disk. Unlike SIG_IGN, a handler
    // is not handed down to children.
    install(SIGXFSZ, do_nothing);
    Ok(())
}
