//! Waiting for a file to change, with inotify.

use super::checked;
use std::ffi::CString;
use std::fs::File;
use std::io::{ErrorKind, Read, Result};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub struct Watch(File);

impl Watch {
    pub fn on(path: &Path) -> Result<Self> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // Removing a file that is held open shows only as a change of its attributes.
        let changes = libc::IN_MODIFY | libc::IN_ATTRIB;
        // SAFETY: the descriptor is new and has no other owner, and the path ends in a NUL.
        unsafe {
            let events = File::from_raw_fd(checked(libc::inotify_init1(libc::IN_CLOEXEC))?);
            checked(libc::inotify_add_watch(events.as_raw_fd(), path.as_ptr(), changes))?;
            Ok(Self(events))
        }
    }

    /// Returns true once the file has changed since the last call, or false once stdout is closed.
    pub fn wait(&self) -> Result<bool> {
        let mut set = [(self.0.as_raw_fd(), libc::POLLIN), (libc::STDOUT_FILENO, 0)]
            .map(|(fd, events)| libc::pollfd { fd, events, revents: 0 });
        // SAFETY: the pointer and the length are those of `set`.
        match checked(unsafe { libc::poll(set.as_mut_ptr(), 2, -1) }) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(true),
            Err(error) => Err(error),
            Ok(_) if set[1].revents != 0 => Ok(false),
            Ok(_) => (&self.0).read(&mut [0; 4096]).map(|_| true),
        }
    }
}
