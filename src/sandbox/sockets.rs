//! Decides which sockets a command may make and reach. A command can rewrite its memory and swap
//! its descriptors while it waits, so the supervisor connects and listens in its place.

use super::filter::SOCKET_TYPE;
use super::proxy;
use super::task::Task;
use super::watch::{Mode, Watch};
use crate::base::lock;
use crate::config::system::lists_host;
use crate::journal::views::observed::Act;
use crate::sys::folder::{children, list};
use crate::sys::io::open_path;
use crate::sys::seccomp::{Answer, Listener, Notification};
use crate::sys::socket::{Socket, tcp_listener, unix_name};
use crate::sys::syscalls::Call;
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM};
use std::fs;
use std::io::{Error, Result};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

static CAN_SHARE: LazyLock<bool> =
    LazyLock::new(|| Socket::of_process(std::process::id(), 3).is_ok());

enum Address {
    Internet(SocketAddr),
    /// This is a path, or an abstract name after a NUL.
    Unix(Vec<u8>),
    /// No server has such an address.
    Other,
}

/// Parses an address. "Any address" leads to this machine, and is rewritten to its loopback.
fn parse(bytes: &mut [u8]) -> Option<Address> {
    let (ip, end) = match i32::from(u16::from_ne_bytes(*bytes.first_chunk()?)) {
        AF_INET => (IpAddr::from(*bytes.get(4..)?.first_chunk::<4>()?), 8),
        AF_INET6 => (IpAddr::from(*bytes.get(8..)?.first_chunk::<16>()?).to_canonical(), 24),
        AF_UNIX => return Some(Address::Unix(bytes[2..].into())),
        _ => return Some(Address::Other),
    };
    if ip.is_unspecified() {
        bytes[end - 4..end].copy_from_slice(&[if ip.is_ipv4() { 127 } else { 0 }, 0, 0, 1]);
        return parse(bytes);
    }
    Some(Address::Internet(SocketAddr::new(ip, u16::from_be_bytes([bytes[2], bytes[3]]))))
}

fn inode(socket: &Socket) -> Option<u64> {
    Some(socket.0.metadata().ok()?.ino())
}

fn abstract_name(name: &[u8]) -> String {
    String::from_utf8_lossy(name).replace('\0', "@")
}

pub fn create(watch: &Watch, call: &Notification) -> Result<Answer> {
    let [domain, flags, protocol, ..] = call.args.map(|it| it as i32);
    let is_offline = watch.mode == Mode::Offline;
    let is_mute = match (domain, flags & SOCKET_TYPE, protocol) {
        (AF_INET | AF_INET6 | AF_NETLINK, ..) if !is_offline => false,
        (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET, _) | (AF_NETLINK, _, libc::NETLINK_ROUTE) => false,
        (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP) => false,
        // `sendmsg` has its address in memory, where no filter sees it, so UDP must not send at all.
        (AF_INET | AF_INET6, SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => true,
        _ => return Err(Error::from_raw_os_error(libc::EPERM)),
    };
    if *CAN_SHARE && !is_mute {
        return Ok(Answer::Continue);
    }
    let socket = Socket::new(domain, flags, protocol)?;
    if is_mute {
        socket.bind_to_loopback()?;
        socket.mute();
    }
    if !*CAN_SHARE {
        lend(watch, Task(call.thread).process(), Socket(socket.0.try_clone()?));
    }
    Ok(Answer::Opened(socket.0.into(), flags))
}

/// Keeps a socket for its `connect` or `listen`, and lets go of those that have been closed.
fn lend(watch: &Watch, process: u32, socket: Socket) {
    let mut lent = lock(&watch.lent);
    lent.retain(|(process, socket)| {
        let open = children(&Task(*process).entry("fd"));
        open.iter().any(|it| it.metadata().ok().map(|it| it.ino()) == inode(socket))
    });
    lent.push((process, socket));
}

/// Returns the socket that the call is about. There is none if a lent one is in use already.
fn socket_of(watch: &Watch, call: &Notification) -> Result<Option<Socket>> {
    let task = Task(call.thread);
    let descriptor = call.args[0] as i32;
    if *CAN_SHARE {
        return Socket::of_process(task.process(), descriptor).map(Some);
    }
    let wanted = Some(task.entry(&format!("fd/{descriptor}")).metadata()?.ino());
    let lent = lock(&watch.lent);
    let found = lent.iter().find(|(_, socket)| inode(socket) == wanted);
    found.map(|(_, socket)| socket.0.try_clone().map(Socket)).transpose()
}

/// Lets go of a lent stream, whose other end must see it close when the command closes it.
fn release(watch: &Watch, socket: &Socket) {
    if socket.option(libc::SO_TYPE).ok() != Some(SOCK_DGRAM) {
        lock(&watch.lent).retain(|(_, lent)| inode(lent) != inode(socket));
    }
}

pub fn listen(watch: &Watch, call: &Notification) -> Result<Answer> {
    let Some(socket) = socket_of(watch, call)? else { return Ok(Answer::Done) };
    let is_unix = socket.option(libc::SO_DOMAIN)? == AF_UNIX;
    if !is_unix && watch.mode == Mode::Offline {
        socket.bind_to_loopback()?;
    }
    let name = socket.0.metadata()?.ino().to_string();
    watch.register(if is_unix { "unix" } else { "tcp" }, name.as_ref())?;
    socket.listen(call.args[1] as i32)?;
    release(watch, &socket);
    Ok(Answer::Done)
}

/// Reports where a call goes that needs no guard: any under `--observe`, and a datagram.
pub fn observe(watch: &Watch, call: &Notification) -> Result<Answer> {
    let task = Task(call.thread);
    let at = if call.call == Call::Sendto { 4 } else { 1 };
    match parse(&mut task.read(call.args[at], call.args[at + 1]).unwrap_or_default()) {
        Some(Address::Internet(address)) if watch.mode == Mode::Offline => {
            return Err(watch.refuse(&format!("udp {address}")));
        }
        Some(Address::Internet(address)) => watch.report(Act::Reached, &address.to_string()),
        Some(Address::Unix(name)) if name.starts_with(b"\0") => {
            watch.report(Act::Reached, &abstract_name(&name))
        }
        Some(Address::Unix(name)) => {
            if let Ok(path) = task.path(libc::AT_FDCWD, &name).and_then(fs::canonicalize) {
                watch.report(Act::Reached, &path.to_string_lossy());
            }
        }
        _ => {}
    }
    Ok(Answer::Continue)
}

/// Says whether a `connect` names a file that does not exist. The C library makes such calls for
/// each look-up of a user, so they are worth answering at once.
pub fn leads_nowhere(call: &Notification) -> bool {
    let task = Task(call.thread);
    let address = parse(&mut task.read(call.args[1], call.args[2]).unwrap_or_default());
    let Some(Address::Unix(name)) = address else { return false };
    !name.starts_with(b"\0") && task.path(libc::AT_FDCWD, &name).is_ok_and(|it| !it.exists())
}

/// Answers a `connect`. If it went to the proxy, this goes on to serve the connection.
pub fn connect(watch: &Watch, call: &Notification, listener: &Listener) {
    let mut client = None;
    let connected = socket_of(watch, call).and_then(|socket| {
        let socket = socket.ok_or(Error::from_raw_os_error(libc::EISCONN))?;
        let task = Task(call.thread);
        let mut bytes = task.read(call.args[1], call.args[2] as u32 as u64)?;
        match parse(&mut bytes).ok_or(Error::from_raw_os_error(libc::EINVAL))? {
            Address::Internet(address) if proxy::is_at(watch, address) => {
                client = Some(proxy::accept(watch, &socket, &bytes)?);
                release(watch, &socket);
                Ok(())
            }
            Address::Internet(address) => connect_internet(watch, &socket, address, &bytes),
            Address::Unix(name) => connect_unix(watch, &socket, task, &name),
            Address::Other => socket.connect(&bytes),
        }
    });
    listener.answer(call, connected.map(|()| Answer::Done));
    if let Some(client) = client {
        proxy::serve(watch, client);
    }
}

fn reach(watch: &Watch, socket: &Socket, address: &[u8], name: &str) -> Result<()> {
    let connected = socket.connect(address);
    if connected.as_ref().err().is_none_or(|it| it.raw_os_error() == Some(libc::EINPROGRESS)) {
        watch.report(Act::Reached, name);
        release(watch, socket);
    }
    connected
}

fn connect_internet(watch: &Watch, socket: &Socket, to: SocketAddr, bytes: &[u8]) -> Result<()> {
    let is_offline = watch.mode == Mode::Offline;
    let is_local = to.ip().is_loopback();
    if socket.option(libc::SO_TYPE)? == SOCK_DGRAM {
        // This sends nothing. Libraries do it to sort addresses, and to reach a name server.
        if is_offline && (!is_local || to.port() == 53) {
            return Err(watch.refuse(&format!("udp {to}")));
        } else if is_local || to.port() == 0 {
            return socket.connect(bytes);
        }
        return reach(watch, socket, bytes, &format!("udp {to}"));
    }
    if is_offline && !lists_host(&watch.hosts, &proxy::host_of(to.ip()), to.port()) {
        let refused = || watch.refuse(&to.to_string());
        if !is_local {
            return Err(refused());
        }
        let listener = tcp_listener(to).ok_or(Error::from_raw_os_error(libc::ECONNREFUSED))?;
        if !watch.owns("tcp", listener.to_string().as_ref()) {
            return Err(refused());
        }
    }
    reach(watch, socket, bytes, &to.to_string())
}

fn connect_unix(watch: &Watch, socket: &Socket, task: Task, name: &[u8]) -> Result<()> {
    let kind = socket.option(libc::SO_TYPE)?;
    let is_own = |name: &[u8]| {
        let listeners = list(&watch.registered("unix")).unwrap_or_default();
        let mut open = listeners.iter().filter_map(|it| unix_name(it.0.to_str()?.parse().ok()?));
        open.any(|it| it.kind == kind && it.name == name)
    };
    let address = |name: &[u8]| [&(AF_UNIX as u16).to_ne_bytes(), name].concat();
    if name.starts_with(b"\0") {
        // Four bytes could pass for an inode.
        if name.len() == 4 || !is_own(name) {
            return Err(watch.refuse(&abstract_name(name)));
        }
        return reach(watch, socket, &address(name), &abstract_name(name));
    }
    // The file is held open, so that the one which is judged is the one which is reached.
    let path = task.path(libc::AT_FDCWD, name)?;
    let file = open_path(&path, 0)?;
    let held = format!("/proc/self/fd/{}", file.as_raw_fd());
    let real = fs::read_link(&held)?;
    if !watch.may_write(&real) || !is_own(&(file.metadata()?.ino() as u32).to_ne_bytes()) {
        return Err(watch.refuse(&real.to_string_lossy()));
    }
    reach(watch, socket, &address(held.as_bytes()), &real.to_string_lossy())
}
