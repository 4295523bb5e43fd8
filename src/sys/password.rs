//! Typing a secret at a terminal. The terminal is never left silent, not even by Ctrl-C.

use super::modes;
use std::io::Result;

/// While this guard lives, standard input shows nothing that is typed, and the interrupt key ends
/// a line instead of the process.
pub struct EchoOff(libc::termios);

impl EchoOff {
    pub fn begin() -> Result<Self> {
        let usual = modes::save("")?;
        let mut quiet = usual;
        quiet.c_lflag &= !(libc::ECHO | libc::ISIG);
        quiet.c_cc[libc::VEOL] = usual.c_cc[libc::VINTR];
        modes::set(libc::TCSANOW, &quiet, "")?;
        Ok(Self(usual))
    }

    pub fn interrupt_key(&self) -> u8 {
        self.0.c_cc[libc::VINTR]
    }
}

impl Drop for EchoOff {
    fn drop(&mut self) {
        // Flushing keeps the rest of a paste from the shell.
        let _ = modes::set(libc::TCSAFLUSH, &self.0, "");
    }
}
