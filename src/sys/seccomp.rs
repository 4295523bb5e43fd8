//! Seccomp filters, and the listener to which a filter hands the calls that it cannot judge.

use super::checked;
use super::syscalls::{ARCHITECTURES, Call, NUMBERS};
use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, seccomp_data};
use std::io::{Error, ErrorKind, Result};
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

pub const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
pub const NOTIFY: u32 = libc::SECCOMP_RET_USER_NOTIF;
pub const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
/// The calls of the x32 ABI begin here.
const X32_CALLS: u32 = 0x4000_0000;

/// A rule is a call, a condition and an action. The first that fits decides, and else `ALLOW`.
pub type Rule = (Call, When, u32);

/// A condition begins with the position of an argument, and a mask for it.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    Is(usize, i32, i32),
    HasAny(usize, i32),
}

pub struct Listener(OwnedFd);

/// A thread waits in this call until it is answered.
#[derive(Clone, Copy)]
pub struct Notification {
    id: u64,
    pub thread: u32,
    pub call: Call,
    pub args: [u64; 6],
}

pub enum Answer {
    /// The kernel makes the call, and reads its memory anew, so this grants nothing by itself.
    Continue,
    Done,
    /// The call returns this descriptor, with the `O_CLOEXEC` of these flags.
    Opened(OwnedFd, i32),
}

fn compile(rules: &[Rule], for_unknown: u32) -> Vec<libc::sock_filter> {
    let jump = |code: u32, k, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let step = |code, k| jump(code, k, 0, 0);
    let load = |offset: usize| step(BPF_LD | BPF_ABS, offset as u32);
    let load_number = load(offset_of!(seccomp_data, nr));
    let mut program = vec![load(offset_of!(seccomp_data, arch))];
    for &(architecture, column) in ARCHITECTURES {
        let mut part =
            vec![load_number, jump(BPF_JMP | BPF_JGE, X32_CALLS, 0, 1), step(BPF_RET, for_unknown)];
        for &(call, when, action) in rules {
            let test = |argument: usize, mask: i32, value: i32, if_equal: u8| {
                vec![
                    load(offset_of!(seccomp_data, args) + argument * size_of::<u64>()),
                    step(BPF_ALU | BPF_AND, mask as u32),
                    jump(BPF_JMP | BPF_JEQ, value as u32, if_equal, 1 - if_equal),
                    step(BPF_RET, action),
                    load_number,
                ]
            };
            let body = match when {
                When::Always => vec![step(BPF_RET, action)],
                When::Is(argument, mask, value) => test(argument, mask, value, 0),
                When::HasAny(argument, mask) => test(argument, mask, 0, 1),
            };
            for (_, numbers) in NUMBERS.iter().filter(|it| it.0 == call && it.1[column] != 0) {
                part.push(jump(BPF_JMP | BPF_JEQ, numbers[column].into(), 0, body.len() as u8));
                part.extend(&body);
            }
        }
        part.push(step(BPF_RET, ALLOW));
        program.push(jump(BPF_JMP | BPF_JEQ, architecture, 1, 0));
        program.push(step(BPF_JMP, part.len() as u32));
        program.extend(part);
    }
    program.push(step(BPF_RET, for_unknown));
    program
}

/// Binds this thread, and all that it starts, to the rules.
pub fn install(rules: &[Rule], for_unknown: u32, flags: libc::c_ulong) -> Result<RawFd> {
    let mut filter = compile(rules, for_unknown);
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the calls take integers, and a pointer to a program that outlives them.
    unsafe {
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
        checked(libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) as RawFd)
    }
}

impl Listener {
    /// Installs the rules. It fails below a filter that has a listener, as in another sandbox.
    pub fn install(rules: &[Rule], for_unknown: u32) -> Result<Self> {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // From Linux 5.19, a signal need not restart a call that is being answered.
        let patient = flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let listener =
            install(rules, for_unknown, patient).or_else(|_| install(rules, for_unknown, flags))?;
        // SAFETY: the descriptor is new, and the request takes an integer. From Linux 6.6 it
        // makes both sides take turns on one processor, which is quicker.
        unsafe {
            libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, 1usize);
            Ok(Self(OwnedFd::from_raw_fd(listener)))
        }
    }

    pub fn receive(&self) -> Result<Notification> {
        // SAFETY: all zeros is a valid notification, and the request fills in one.
        let libc::seccomp_notif { id, pid, data, .. } = unsafe {
            let mut received = std::mem::zeroed();
            let request = libc::SECCOMP_IOCTL_NOTIF_RECV;
            checked(libc::ioctl(self.0.as_raw_fd(), request, &raw mut received))?;
            received
        };
        let column = ARCHITECTURES.iter().find(|it| it.0 == data.arch).map_or(0, |it| it.1);
        let row = NUMBERS.iter().find(|it| i32::from(it.1[column]) == data.nr);
        let call = row.ok_or(ErrorKind::Unsupported)?.0;
        Ok(Notification { id, thread: pid, call, args: data.args })
    }

    /// Lets the thread go on. One that has died meanwhile needs no answer.
    pub fn answer(&self, &Notification { id, .. }: &Notification, answer: Result<Answer>) {
        let mut response = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        let listener = self.0.as_raw_fd();
        match answer {
            Ok(Answer::Done) => {}
            Ok(Answer::Continue) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Answer::Opened(file, flags)) => {
                let srcfd = file.as_raw_fd() as u32;
                let newfd_flags = (flags & libc::O_CLOEXEC) as u32;
                let add = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
                // SAFETY: the request reads one such struct.
                match unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &add) } {
                    ..0 => response.error = -errno(&Error::last_os_error()),
                    added => response.val = added.into(),
                }
            }
            Err(error) => response.error = -errno(&error),
        }
        // SAFETY: the request reads one such struct.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }
}

fn errno(error: &Error) -> i32 {
    error.raw_os_error().unwrap_or(libc::EPERM)
}
