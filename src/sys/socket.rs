//! Calls on sockets of any kind, and the kernel's answer to who listens where.

use super::checked;
use libc::{c_int, socklen_t};
use std::fs::File;
use std::io::{Read, Result, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

/// The loopback interface has this index in every network namespace.
const LOOPBACK: c_int = 1;

pub struct Socket(pub File);

/// Describes a bound Unix socket.
pub struct UnixName {
    pub kind: c_int,
    /// This is an abstract name with its leading NUL, or else the low half of its file's inode.
    pub name: Vec<u8>,
}

/// Has the kernel probe a connection that has been quiet for `seconds`, and give it up if four
/// probes in as many seconds again go unanswered.
pub fn keep_alive(socket: &impl AsRawFd, seconds: c_int) -> Result<()> {
    let socket = socket.as_raw_fd();
    set_option(socket, libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, seconds)?;
    set_option(socket, libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, seconds / 4)?;
    set_option(socket, libc::IPPROTO_TCP, libc::TCP_KEEPCNT, 4)?;
    set_option(socket, libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1)
}

fn set_option(socket: RawFd, level: c_int, name: c_int, value: c_int) -> Result<()> {
    let size = size_of::<c_int>() as socklen_t;
    // SAFETY: the pointer and the size are those of `value`.
    checked(unsafe { libc::setsockopt(socket, level, name, (&raw const value).cast(), size) })
        .map(drop)
}

impl Socket {
    pub fn new(domain: c_int, kind: c_int, protocol: c_int) -> Result<Self> {
        // SAFETY: the call takes integers, and the descriptor is new.
        unsafe {
            let socket = checked(libc::socket(domain, kind | libc::SOCK_CLOEXEC, protocol))?;
            Ok(Self(File::from_raw_fd(socket)))
        }
    }

    /// Shares a descriptor of another process. Docker's default profile forbids this.
    pub fn of_process(process: u32, descriptor: RawFd) -> Result<Self> {
        // SAFETY: the calls take integers, and each descriptor is new.
        unsafe {
            let handle = checked(libc::syscall(libc::SYS_pidfd_open, process, 0))?;
            let handle = File::from_raw_fd(handle as RawFd);
            let shared = libc::syscall(libc::SYS_pidfd_getfd, handle.as_raw_fd(), descriptor, 0);
            Ok(Self(File::from_raw_fd(checked(shared)? as RawFd)))
        }
    }

    pub fn option(&self, name: c_int) -> Result<c_int> {
        let mut value: c_int = 0;
        let mut size = size_of::<c_int>() as socklen_t;
        let place = (&raw mut value).cast();
        // SAFETY: the pointer and the size are those of `value`.
        checked(unsafe { libc::getsockopt(self.fd(), libc::SOL_SOCKET, name, place, &mut size) })?;
        Ok(value)
    }

    /// Keeps other machines from reaching the socket. Only `CAP_NET_RAW` can undo this.
    pub fn bind_to_loopback(&self) -> Result<()> {
        let name = libc::SO_BINDTOIFINDEX;
        if self.option(name)? != LOOPBACK {
            set_option(self.fd(), libc::SOL_SOCKET, name, LOOPBACK)?;
        }
        Ok(())
    }

    /// Makes every later send fail. This holds although it reports that there is no connection.
    pub fn mute(&self) {
        // SAFETY: the call takes integers.
        unsafe { libc::shutdown(self.fd(), libc::SHUT_WR) };
    }

    pub fn listen(&self, backlog: c_int) -> Result<()> {
        // SAFETY: the call takes integers.
        checked(unsafe { libc::listen(self.fd(), backlog) }).map(drop)
    }

    /// Connects to an address that is laid out as the kernel takes it.
    pub fn connect(&self, address: &[u8]) -> Result<()> {
        let size = address.len() as socklen_t;
        // SAFETY: the pointer and the size are those of `address`, which the kernel copies.
        checked(unsafe { libc::connect(self.fd(), address.as_ptr().cast(), size) }).map(drop)
    }

    fn fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// Asks the kernel about one socket, as sock_diag(7) describes. Returns the reply's body.
fn diagnose(request: &[u8]) -> Option<Vec<u8>> {
    const BY_FAMILY: [u8; 2] = 20u16.to_ne_bytes();
    let mut kernel =
        Socket::new(libc::AF_NETLINK, libc::SOCK_DGRAM, libc::NETLINK_SOCK_DIAG).ok()?;
    let length = (16 + request.len() as u32).to_ne_bytes();
    let flags = (libc::NLM_F_REQUEST as u16).to_ne_bytes();
    kernel.0.write_all(&[&length[..], &BY_FAMILY, &flags, &[0; 8], request].concat()).ok()?;
    let mut reply = [0; 512];
    let length = kernel.0.read(&mut reply).ok()?;
    if reply[4..6] == BY_FAMILY { reply.get(16..length).map(Vec::from) } else { None }
}

/// Returns the inode of the socket that would take a TCP connection to a loopback address.
pub fn tcp_listener(address: SocketAddr) -> Option<u32> {
    let mut request = [0; 56];
    let (family, ip) = match address.ip() {
        IpAddr::V4(ip) => (libc::AF_INET, ip.octets().to_vec()),
        IpAddr::V6(ip) => (libc::AF_INET6, ip.octets().to_vec()),
    };
    request[..2].copy_from_slice(&[family as u8, libc::IPPROTO_TCP as u8]);
    request[8..10].copy_from_slice(&address.port().to_be_bytes());
    request[12..12 + ip.len()].copy_from_slice(&ip);
    request[44..48].copy_from_slice(&LOOPBACK.to_ne_bytes());
    request[48..].fill(0xFF);
    Some(u32::from_ne_bytes(*diagnose(&request)?.get(68..)?.first_chunk()?))
}

/// Says whether the kernel cannot tell who listens on a port, as when its module is not installed.
pub fn lacks_tcp_diag() -> bool {
    let Ok(probe) = std::net::TcpListener::bind("127.0.0.1:0") else { return false };
    probe.local_addr().is_ok_and(|address| tcp_listener(address).is_none())
}

/// Returns the name of the Unix socket with this inode, if it is still open.
pub fn unix_name(inode: u32) -> Option<UnixName> {
    const SHOW_NAME_AND_FILE: u32 = 0b11;
    let fields = [0, inode, SHOW_NAME_AND_FILE, u32::MAX, u32::MAX].map(u32::to_ne_bytes);
    let reply = diagnose(&[&[libc::AF_UNIX as u8, 0, 0, 0], fields.as_flattened()].concat())?;
    // The first attribute is the name. For a path, the second begins with the file's inode.
    let end = 16 + usize::from(u16::from_ne_bytes(*reply.get(16..)?.first_chunk()?));
    let file = end.next_multiple_of(4) + 4;
    let name = reply.get(if *reply.get(20)? == 0 { 20..end } else { file..file + 4 })?;
    Some(UnixName { kind: reply[1].into(), name: name.into() })
}
