//! Waiting on descriptors, and opening files without the risk of waiting for ever.

use super::checked;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{Error, ErrorKind, Read, Result, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Instant;

/// Waits until a descriptor has `events` or is closed, or until the time. It skips -1.
fn poll<const N: usize>(fds: [RawFd; N], events: i16, until: Option<Instant>) -> [bool; N] {
    let mut set = fds.map(|fd| libc::pollfd { fd, events, revents: 0 });
    loop {
        let left = until.map(|until| until.saturating_duration_since(Instant::now()));
        let ms = left.map_or(-1, |left| left.as_micros().div_ceil(1000).min(1 << 30) as i32);
        // SAFETY: the pointer and the length are those of `set`.
        match checked(unsafe { libc::poll(set.as_mut_ptr(), N as libc::nfds_t, ms) }) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            _ => return set.map(|entry| entry.revents != 0),
        }
    }
}

pub fn readable<const N: usize>(fds: [RawFd; N], until: Option<Instant>) -> [bool; N] {
    poll(fds, libc::POLLIN, until)
}

/// This is standard input, output or error. It has no buffer, and blocks whatever the parent set.
#[derive(Clone, Copy)]
pub struct Standard(RawFd);

impl Standard {
    pub const IN: Self = Self(0);
    pub const OUT: Self = Self(1);
    pub const ERROR: Self = Self(2);

    /// Says whether a write of this many bytes is sure to return at once.
    pub fn has_room_for(self, bytes: usize) -> bool {
        // A pipe that is ready takes 4 KiB, and a terminal only this.
        bytes <= 256 && poll([self.0], libc::POLLOUT, Some(Instant::now()))[0]
    }

    /// Says whether bytes wait to be read.
    pub fn holds_input(self) -> bool {
        let mut waiting: libc::c_int = 0;
        // SAFETY: this request fills one integer.
        unsafe { libc::ioctl(self.0, libc::FIONREAD, &mut waiting) == 0 && waiting > 0 }
    }

    /// Returns once the other end is gone. For a file, that is never.
    pub fn wait_closed(self) {
        poll([self.0], 0, None);
    }

    fn patiently(self, events: i16, mut call: impl FnMut() -> isize) -> Result<usize> {
        loop {
            match checked(call()) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => poll([self.0], events, None),
                other => return other.map(|count| count as usize),
            };
        }
    }
}

impl Read for Standard {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        // SAFETY: the pointer and the length are those of `buffer`.
        self.patiently(libc::POLLIN, || unsafe {
            libc::read(self.0, buffer.as_mut_ptr().cast(), buffer.len())
        })
    }
}

impl Write for Standard {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        // SAFETY: the pointer and the length are those of `bytes`.
        self.patiently(libc::POLLOUT, || unsafe {
            libc::write(self.0, bytes.as_ptr().cast(), bytes.len())
        })
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Opens a file only to name it, which neither reads it nor waits. `OpenOptions` would drop
/// `O_PATH` on musl, where that counts as an access mode.
pub fn open_path(path: &Path, flags: i32) -> Result<File> {
    let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    let flags = flags | libc::O_PATH | libc::O_CLOEXEC;
    // SAFETY: the name ends in NUL, and the descriptor is new.
    unsafe { Ok(File::from_raw_fd(checked(libc::open(name.as_ptr(), flags))?)) }
}

/// Opens a regular file for reading. A FIFO or a device is refused instead of waited for.
pub fn open_regular(path: &Path) -> Result<File> {
    let file =
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(Error::new(ErrorKind::IsADirectory, "it is a folder")),
        _ => Err(Error::other("it is a pipe, socket or device, not a regular file")),
    }
}

/// Reads a whole regular file, unless it is larger than `limit`.
pub fn read_limited(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let file = open_regular(path)?;
    let size = file.metadata()?.len();
    let mut bytes = Vec::new();
    if size <= limit as u64 {
        bytes.reserve_exact(size as usize);
        file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    }
    if size > limit as u64 || bytes.len() > limit {
        let message = format!("it is larger than the limit of {} KiB", limit >> 10);
        return Err(Error::new(ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}

/// Returns the options for a file that only its owner may read.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.write(true).mode(0o600);
    options
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Puts a private file in place, whole and synced, creating its folder if need be.
pub fn replace_private(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_private_with(path, &mut |file| file.write_all(bytes))
}

pub fn replace_private_with(
    path: &Path,
    fill: &mut dyn FnMut(&mut File) -> Result<()>,
) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_private_dir(folder)?;
    let staged = folder.join(format!(".{:x}.tmp", u64::from_ne_bytes(super::random())));
    let mut file = private_file().create_new(true).open(&staged)?;
    fill(&mut file)
        .and_then(|()| file.sync_data())
        .and_then(|()| std::fs::rename(&staged, path))
        .inspect_err(|_| drop(std::fs::remove_file(&staged)))?;
    File::open(folder)?.sync_all()
}

/// Syncs the file system of `path`: one wait for the disk, in place of one for each of many files.
pub fn sync_filesystem(path: &Path) {
    if let Ok(file) = File::open(path) {
        // SAFETY: the descriptor is open.
        unsafe { libc::syncfs(file.as_raw_fd()) };
    }
}
