//! The seccomp rules: what is refused at once, and what the supervisor is asked about.

use super::watch::Mode;
use crate::sys::seccomp::When::{Always, HasAny, Is};
use crate::sys::seccomp::{ALLOW, NOTIFY, REFUSE, Rule};
use crate::sys::syscalls::Call::*;
use libc::{MSG_FASTOPEN, SOCK_SEQPACKET, SOCK_STREAM};

/// An open with none of these flags only reads, and costs nothing.
pub const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
/// These bits of a socket's type are the type itself.
pub const SOCKET_TYPE: i32 = 0xF;

const CONFINING: [Rule; 10] = [
    // io_uring makes sockets without a system call, and socketcall hides its flags in memory.
    (IoUringSetup, Always, REFUSE),
    (Socketcall, Always, REFUSE),
    // TCP Fast Open connects without `connect`.
    (Sendto, HasAny(3, MSG_FASTOPEN), REFUSE),
    (Sendmsg, HasAny(2, MSG_FASTOPEN), REFUSE),
    (Sendmmsg, HasAny(3, MSG_FASTOPEN), REFUSE),
    // A pair is a pipe by another name, unless it is for datagrams, which can be sent anywhere.
    (Socketpair, Is(1, SOCKET_TYPE, SOCK_STREAM), ALLOW),
    (Socketpair, Is(1, SOCKET_TYPE, SOCK_SEQPACKET), ALLOW),
    (Socketpair, Always, REFUSE),
    // With its supervisor dead, a command could otherwise answer its own calls.
    (Seccomp, HasAny(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32), REFUSE),
    // Libraries then open the terminal by its name, which the supervisor can judge.
    (Ioctl, Is(1, -1, libc::TIOCGPTPEER as i32), REFUSE),
];

pub fn watched(mode: Mode) -> Vec<Rule> {
    let mut rules = Vec::new();
    if mode != Mode::Observe {
        rules.extend(CONFINING);
        rules.extend([(Socket, Always, NOTIFY), (Listen, Always, NOTIFY)]);
    }
    rules.push((Open, HasAny(1, WRITING), NOTIFY));
    rules.push((Openat, HasAny(2, WRITING), NOTIFY));
    rules.push((Sendto, HasAny(5, -1), NOTIFY));
    let files = [Openat2, Creat, Truncate, Mkdir, Mkdirat, Unlink, Unlinkat, Rename, Renameat];
    let others = [Link, Linkat, Symlink, Symlinkat, Execve, Execveat, Connect];
    rules.extend(files.into_iter().chain(others).map(|call| (call, Always, NOTIFY)));
    rules
}

/// With nobody to ask, no socket may be made, but internet ones where the network is open.
pub fn unwatched(mode: Mode) -> Vec<Rule> {
    let mut rules = CONFINING.to_vec();
    if mode == Mode::Online {
        let domains = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
        rules.extend(domains.map(|domain| (Socket, Is(0, -1, domain), ALLOW)));
    }
    rules.push((Socket, Always, REFUSE));
    rules
}
