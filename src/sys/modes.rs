//! The modes of the terminal on standard input. They are remembered, so that a crash can put
//! them back.

use super::checked;
use super::io::Standard;
use std::io::{Result, Write};
use std::sync::OnceLock;

/// These are the modes before any change, and the escape sequence that goes with restoring them.
static ORIGINAL: OnceLock<(libc::termios, &str)> = OnceLock::new();

/// Reads the modes for a caller that will change them. [`restore`] will also print `reset`.
pub(super) fn save(reset: &'static str) -> Result<libc::termios> {
    // SAFETY: all zeros is a valid termios, and the call gets a pointer to a whole one.
    let modes = unsafe {
        let mut modes = std::mem::zeroed();
        checked(libc::tcgetattr(0, &mut modes))?;
        modes
    };
    ORIGINAL.get_or_init(|| (modes, reset));
    Ok(modes)
}

/// Sets the modes, and then prints `sequence`. `when` is `TCSANOW` or `TCSAFLUSH`.
pub(super) fn set(when: libc::c_int, modes: &libc::termios, sequence: &str) -> Result<()> {
    // SAFETY: the pointer is to a whole termios.
    checked(unsafe { libc::tcsetattr(0, when, modes) })?;
    { Standard::OUT }.write_all(sequence.as_bytes())
}

/// Puts back the modes that were first saved, if any were, and drops input that is unread.
/// It takes no lock, so a panic hook may call it.
pub fn restore() {
    if let Some((modes, reset)) = ORIGINAL.get() {
        let _ = set(libc::TCSAFLUSH, modes, reset);
    }
}
