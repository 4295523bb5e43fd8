//! The terminal that the console edits its line on: its modes and its size.

use super::modes;
use std::io::Result;

const MARK_PASTES: &str = "\x1b[?2004h";
const UNMARK_PASTES: &str = "\x1b[?2004l";

/// A `Terminal` holds the modes that the terminal was found in.
#[derive(Clone, Copy)]
pub struct Terminal(libc::termios);

impl Terminal {
    pub fn find() -> Result<Self> {
        modes::save(UNMARK_PASTES).map(Self)
    }

    /// Enters raw mode: keys come one by one and without echo, Ctrl-C among them, and a paste
    /// comes between marks.
    pub fn take(&self) {
        let mut raw = self.0;
        raw.c_lflag &= !(libc::ECHO | libc::ICANON | libc::ISIG | libc::IEXTEN);
        raw.c_iflag &= !(libc::ICRNL | libc::IXON);
        raw.c_cc[libc::VMIN] = 1;
        raw.c_cc[libc::VTIME] = 0;
        let _ = modes::set(libc::TCSANOW, &raw, MARK_PASTES);
    }

    pub fn give_back(&self) {
        let _ = modes::set(libc::TCSANOW, &self.0, UNMARK_PASTES);
    }

    /// Does what Ctrl-Z does, and returns when the shell brings the job back.
    pub fn suspend(&self) {
        self.give_back();
        // SAFETY: it takes an integer.
        unsafe { libc::raise(libc::SIGTSTP) };
        self.take();
    }
}

/// Returns the columns and rows, or 80 by 24 for a serial line, which knows neither.
pub fn size() -> (usize, usize) {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request fills one winsize.
    unsafe { libc::ioctl(1, libc::TIOCGWINSZ, &mut size) };
    if size.ws_col == 0 { (80, 24) } else { (size.ws_col.into(), size.ws_row.into()) }
}
