//! The signals that end Treadle. `ctrlc` supplies the thread and the safe wake-up; this adds
//! what it leaves out: which signal came, and respect for `nohup`.

use libc::{SIG_IGN, SIGHUP, SIGINT, SIGTERM, SIGXFSZ, c_int, sighandler_t};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};

static LAST_SIGNAL: AtomicI32 = AtomicI32::new(SIGINT);
static CTRLC_HANDLER: AtomicUsize = AtomicUsize::new(0);

type Handler = extern "C" fn(c_int);

extern "C" fn note_and_wake(signal: c_int) {
    LAST_SIGNAL.store(signal, SeqCst);
    // SAFETY: this is installed only after the address of ctrlc's plain handler is stored.
    let wake = unsafe { std::mem::transmute::<usize, Handler>(CTRLC_HANDLER.load(SeqCst)) };
    wake(signal);
}

extern "C" fn do_nothing(_: c_int) {}

fn handler_of(signal: c_int) -> sighandler_t {
    // SAFETY: all zeros is a valid sigaction, and with no new action the call only fills it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current);
        current.sa_sigaction
    }
}

fn install(signal: c_int, handler: sighandler_t) {
    // SAFETY: each handler given here is SIG_IGN, or touches only atomics and a semaphore.
    unsafe { libc::signal(signal, handler) };
}

/// Calls `notify`, on an ordinary thread, with the number of each SIGINT, SIGTERM and SIGHUP.
pub fn on_termination(notify: impl Fn(i32) + Send + 'static) -> Result<(), String> {
    let nohup = handler_of(SIGHUP) == SIG_IGN;
    ctrlc::set_handler(move || notify(LAST_SIGNAL.load(SeqCst)))
        .map_err(|error| format!("cannot handle signals: {error}"))?;
    CTRLC_HANDLER.store(handler_of(SIGINT), SeqCst);
    let noting = note_and_wake as Handler as sighandler_t;
    install(SIGINT, noting);
    install(SIGTERM, noting);
    install(SIGHUP, if nohup { SIG_IGN } else { noting });
    // A write past `ulimit -f` then fails like one to a full disk. Unlike SIG_IGN, a handler
    // is not handed down to children.
    install(SIGXFSZ, do_nothing as Handler as sighandler_t);
    Ok(())
}
