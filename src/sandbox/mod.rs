//! Confines commands, and observes what they do. Landlock guards files. The command's supervisor
//! guards sockets: a seccomp filter hands it the calls, and it makes those that it allows itself,
//! from its own copy of their arguments. All but `confinement` runs in the supervisor.

#![allow(clippy::disallowed_methods, reason = "this acts for a command that has its permit")]

pub mod confinement;
mod files;
mod filter;
mod proxy;
mod shared;
mod sockets;
mod task;
mod watch;

use crate::base::spawn;
use crate::sys::machine;
use crate::sys::seccomp::{self, ALLOW, Answer, Listener, Notification, REFUSE};
use crate::sys::syscalls::Call;
pub use shared::remove_session_folder;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Error, Result};
use std::process::Command;
use std::sync::OnceLock;
pub use watch::Mode;
use watch::Watch;

/// Sets a supervisor up to watch `command`. `orders` are those of [`Watch::new`].
pub fn start(orders: &[OsString], report: File, command: &mut Command) -> Result<()> {
    static LISTENER: OnceLock<Listener> = OnceLock::new();
    let mut watch = Watch::new(orders, report)?;
    if !watch.hosts.is_empty() {
        watch.proxy = Some(proxy::listen(command)?);
    }
    let mode = watch.mode;
    if mode != Mode::Observe {
        shared::register_own_terminal(&watch)?;
    }
    let watch = &*Box::leak(Box::new(watch));
    // The thread starts first, so that the filter does not bind it.
    spawn("watch", move || serve(watch, LISTENER.wait())).map_err(Error::other)?;
    let for_unknown = if mode == Mode::Observe { ALLOW } else { REFUSE };
    match Listener::install(&filter::watched(mode), for_unknown) {
        Ok(listener) => drop(LISTENER.set(listener)),
        Err(error) if mode == Mode::Observe => return Err(error),
        Err(_) => drop(seccomp::install(&filter::unwatched(mode), REFUSE, 0)?),
    }
    Ok(())
}

fn serve(watch: &'static Watch, listener: &'static Listener) {
    loop {
        match listener.receive() {
            Ok(call @ Notification { call: Call::Connect, .. }) if watch.mode != Mode::Observe => {
                if sockets::leads_nowhere(&call) {
                    listener.answer(&call, Err(Error::from_raw_os_error(libc::ENOENT)));
                    continue;
                }
                // A connection can take minutes, and other calls must not wait for it.
                let connect = move || sockets::connect(watch, &call, listener);
                if spawn("connect", connect).is_err() {
                    listener.answer(&call, Err(Error::from_raw_os_error(libc::EAGAIN)));
                }
            }
            Ok(call) => listener.answer(&call, judge(watch, &call)),
            // The thread was killed, or got a signal, before its call was taken.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
            Err(_) => return,
        }
    }
}

fn judge(watch: &Watch, call: &Notification) -> Result<Answer> {
    match call.call {
        Call::Socket => sockets::create(watch, call),
        Call::Listen => sockets::listen(watch, call),
        Call::Connect | Call::Sendto => sockets::observe(watch, call),
        _ => files::observe(watch, call).unwrap_or(Ok(Answer::Continue)),
    }
}

/// Says why no supervisor could watch a command here, if none could.
pub fn cannot_watch() -> Option<String> {
    static REFUSAL: OnceLock<Option<Error>> = OnceLock::new();
    // A filter binds only its own thread, which then ends.
    let probe = || _ = REFUSAL.get_or_init(|| Listener::install(&[], ALLOW).err());
    spawn("probe", probe).ok()?.join().ok()?;
    if let Some(error) = REFUSAL.get()? {
        return Some(format!("seccomp gives no listener ({error}), as inside another sandbox"));
    }
    let scope = machine::kernel_fact("yama/ptrace_scope");
    if scope == "3" || (scope == "2" && machine::user_id() != 0) {
        return Some(format!("kernel.yama.ptrace_scope is {scope}, and must be at most 1"));
    }
    None
}
