//! Terminals for commands that must be typed to.

use super::checked;
use std::fs::File;
use std::io::{Error, ErrorKind, Result};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;

/// No program pages its output on a terminal this tall.
const SIZE: libc::winsize =
    libc::winsize { ws_row: 10_000, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };

/// Opens a new terminal. Returns our end, which never blocks, and the program's end.
pub(super) fn open() -> Result<(File, File)> {
    let open_with = |path: &str, flags| {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NOCTTY | flags);
        let explain = |error: Error| format!("no terminal can be made here ({path}: {error})");
        options.open(path).map_err(|error| Error::new(ErrorKind::Unsupported, explain(error)))
    };
    let master = open_with("/dev/ptmx", libc::O_NONBLOCK)?;
    let mut number: libc::c_uint = 0;
    // SAFETY: the descriptor is open, and each request gets the type that it reads or fills.
    unsafe {
        checked(libc::unlockpt(master.as_raw_fd()))?;
        checked(libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &mut number))?;
        checked(libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &SIZE))?;
    }
    Ok((master, open_with(&format!("/dev/pts/{number}"), 0)?))
}

/// Makes standard input the terminal of this process's session, and says whether it is one.
pub(super) fn adopt() -> bool {
    // SAFETY: the request takes an integer.
    unsafe { libc::ioctl(0, libc::TIOCSCTTY, 0) == 0 }
}

/// Lets this process's group read the terminal and get its Ctrl-C. SIGTTOU must be blocked.
pub(super) fn take_foreground() -> Result<()> {
    // SAFETY: both calls take integers.
    checked(unsafe { libc::tcsetpgrp(0, libc::getpgrp()) }).map(drop)
}
