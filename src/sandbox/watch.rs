//! What a supervisor knows of its command's sandbox, and how it reports.

use crate::base::text::head;
use crate::config::keys::one_of;
use crate::journal::views::observed::Act;
use crate::sys::io::create_private_dir;
use crate::sys::socket::Socket;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Error, ErrorKind, Result, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// A pipe takes a write of this size whole, even from several threads.
const MAX_REPORT_BYTES: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Nothing is refused.
    Observe,
    /// The command reaches the session's own servers, and the listed hosts.
    Offline,
    /// The command reaches any host, but only the session's own Unix sockets.
    Online,
}

pub struct Watch {
    pub mode: Mode,
    /// The session's supervisors note here what is its own. No command can write to it.
    registry: PathBuf,
    pub hosts: Vec<String>,
    /// The project is a linked worktree of the repository that has this folder, unless it is empty.
    pub common_git: PathBuf,
    writable: Vec<PathBuf>,
    pub proxy: Option<TcpListener>,
    /// Each socket that was made for the command is kept with its process, until it is in use.
    pub lent: Mutex<Vec<(u32, Socket)>>,
    report: File,
}

impl Mode {
    pub const NAMES: [(&str, Self); 3] =
        [("observe", Self::Observe), ("offline", Self::Offline), ("online", Self::Online)];
}

impl Watch {
    /// `orders` are the mode, the registry, the hosts with commas, git's folder and the writable folders.
    pub fn new(orders: &[OsString], report: File) -> Result<Self> {
        let [mode, registry, hosts, common_git, writable @ ..] = orders else {
            return Err(ErrorKind::InvalidInput.into());
        };
        Ok(Self {
            mode: one_of(&mode.to_string_lossy(), &Mode::NAMES).map_err(Error::other)?,
            registry: registry.into(),
            hosts: hosts.to_string_lossy().split_terminator(',').map(String::from).collect(),
            common_git: common_git.into(),
            writable: writable.iter().map(PathBuf::from).collect(),
            proxy: None,
            lent: Mutex::default(),
            report,
        })
    }

    pub fn report(&self, act: Act, subject: &str) {
        let entry = [&[act as u8 + 1], head(subject, MAX_REPORT_BYTES).as_bytes(), b"\0"];
        let _ = (&self.report).write_all(&entry.concat());
    }

    /// Reports an address as refused, and returns the error for the command.
    pub fn refuse(&self, address: &str) -> Error {
        self.report(Act::RefusedAddress, address);
        Error::from_raw_os_error(libc::EPERM)
    }

    pub fn may_write(&self, path: &Path) -> bool {
        self.mode == Mode::Observe || self.writable.iter().any(|root| path.starts_with(root))
    }

    /// Returns the folder that has a file for each of the session's things of this kind.
    pub fn registered(&self, kind: &str) -> PathBuf {
        self.registry.join(kind)
    }

    pub fn register(&self, kind: &str, name: &OsStr) -> Result<()> {
        create_private_dir(&self.registered(kind))?;
        File::create(self.registered(kind).join(name)).map(drop)
    }

    pub fn owns(&self, kind: &str, name: &OsStr) -> bool {
        self.registered(kind).join(name).exists()
    }
}
