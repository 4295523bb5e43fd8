//! The process that stands between Treadle and each command: this binary again, as a
//! subreaper. It must never exit while a process below it lives.
//!
//! It is started as `treadle __supervise SANDBOX FOLDER N ORDERS… PROGRAM ARGS…` with a socket on
//! descriptor 3. With N orders it watches the program, and reports on 4. If SANDBOX is `confined`,
//! 5 has the program's Landlock rules. A terminal on descriptor 0 becomes the program's own.
//! When the program ends it writes two bytes to the socket, the exit code and whether other processes
//! are left, and it exits once none is.
//! End of file on the socket, which the kernel delivers even after `kill -9`, or a
//! termination signal makes it end everything below.

use super::io::readable;
use super::{checked, pty};
use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGTTOU, c_int, pid_t};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Error, Read, Result, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

pub(super) const MARK: &str = "__supervise";
/// This variable names a file that the supervisor keeps locked, and stamps once its processes are
/// gone. After `kill -9` that is the only record of how long they could change files.
pub const CHECKPOINT_VARIABLE: &str = "TREADLE_WITNESS";
const CONTROL: c_int = 3;
const REPORT: c_int = 4;
const RULESET: c_int = 5;
pub(super) const CONFINED: &str = "confined";
/// Programs have this long to act on SIGTERM, so that git and its like can remove their lock files.
const GRACE: Duration = Duration::from_millis(200);
/// After this time, what is left is beyond SIGKILL: another user's, or stuck in the kernel.
const GIVE_UP: Duration = Duration::from_secs(2);

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Sets up the watching of a command, from its orders and the pipe for its reports.
type Watch = fn(&[OsString], File, &mut Command) -> Result<()>;

/// Becomes a supervisor and never returns, if this process was started as one.
pub fn enter_if_asked(watch: Watch) {
    let mut args = std::env::args_os();
    let own_name = args.next().unwrap_or_default();
    if args.next().is_some_and(|first| first == MARK) {
        let failed =
            supervise(args, watch).inspect_err(|error| eprintln!("treadle: {error}")).is_err();
        std::process::exit(failed.into());
    }
    PROGRAM.get_or_init(|| {
        // The link works even after an upgrade has replaced the file.
        let link = PathBuf::from("/proc/self/exe");
        if link.is_symlink() {
            link
        } else {
            super::process::find_program(&own_name).unwrap_or(link)
        }
    });
}

pub(super) fn program() -> Result<&'static PathBuf> {
    PROGRAM.get().ok_or_else(|| Error::other("call treadle::init() first in main"))
}

fn supervise(mut args: impl Iterator<Item = OsString>, watch: Watch) -> Result<()> {
    // SAFETY: the calls take integers. Descriptor 3 is checked to be open, and nothing else in
    // this new process owns it.
    let mut control = unsafe {
        checked(libc::fcntl(CONTROL, libc::F_SETFD, libc::FD_CLOEXEC))?;
        // A new session has no terminal, and is spared when Treadle's process group is killed.
        libc::setsid();
        checked(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1))?;
        libc::signal(SIGCHLD, libc::SIG_DFL);
        // It stays open until the exit, so that an error is printed before its end is seen.
        std::mem::ManuallyDrop::new(File::from_raw_fd(CONTROL))
    };
    let [sandbox, folder, count] = [(); 3].map(|()| args.next().unwrap_or_default());
    let count = count.to_string_lossy().parse().map_err(Error::other)?;
    let orders: Vec<_> = args.by_ref().take(count).collect();
    let program = args.next().unwrap_or_default();
    let signals = receive_signals()?;
    let has_terminal = pty::adopt();
    let mut command = Command::new(&program);
    command.args(args).current_dir(folder).process_group(0).env_remove(CHECKPOINT_VARIABLE);
    let checkpoint = std::env::var_os(CHECKPOINT_VARIABLE).and_then(|path| File::open(path).ok());
    if let Some(file) = &checkpoint {
        let _ = file.lock_shared();
    }
    if count > 0 {
        // SAFETY: descriptor 4 is checked to be open, and nothing else in this process owns it.
        let report = unsafe {
            checked(libc::fcntl(REPORT, libc::F_SETFD, libc::FD_CLOEXEC))?;
            File::from_raw_fd(REPORT)
        };
        watch(&orders, report, &mut command)?;
    }
    // SAFETY: the child makes only system calls before exec.
    unsafe { command.pre_exec(move || prepare_child(sandbox == CONFINED, has_terminal)) };
    let child = command.spawn().map_err(|error| {
        Error::other(format!("cannot start {}: {error}", program.to_string_lossy()))
    })?;
    let mut tree = Tree { leader: child.id() as pid_t, exit_code: None, signals };
    for standard in 0..3 {
        // SAFETY: this process uses none of them again, and readers must see their end.
        unsafe { libc::close(standard) };
    }
    let mut ending = false;
    while !ending {
        let [hung_up, signalled] = readable([CONTROL, tree.signals.as_raw_fd()], None);
        ending = hung_up || (signalled && tree.take_signal() != SIGCHLD);
        if ending {
            tree.end_all();
        }
        ending |= !tree.reap();
        if ending && let Some(file) = &checkpoint {
            let _ = file.set_modified(SystemTime::now());
        }
        if let Some(code) = tree.exit_code.take() {
            let _ = control.write_all(&[code, u8::from(!ending)]);
        }
    }
    Ok(())
}

fn signal_set(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set, and each number is that of a signal.
    unsafe {
        let mut set = std::mem::zeroed();
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn block_only(signals: &[c_int]) -> Result<()> {
    let set = signal_set(signals);
    // SAFETY: the set is valid.
    checked(unsafe { libc::sigprocmask(libc::SIG_SETMASK, &set, std::ptr::null_mut()) }).map(drop)
}

fn receive_signals() -> Result<File> {
    let signals = [SIGCHLD, SIGTERM, SIGINT, SIGHUP];
    block_only(&signals)?;
    // SAFETY: the set is valid, and the descriptor that signalfd returns is new.
    unsafe {
        let descriptor = checked(libc::signalfd(-1, &signal_set(&signals), libc::SFD_CLOEXEC))?;
        Ok(File::from_raw_fd(descriptor))
    }
}

/// Runs in the child before `exec`. Only the child is confined, so the supervisor is out of reach.
fn prepare_child(confined: bool, has_terminal: bool) -> Result<()> {
    if has_terminal {
        block_only(&[SIGTTOU])?;
        pty::take_foreground()?;
    }
    block_only(&[])?;
    if confined {
        super::landlock::enter(RULESET)?;
        // SAFETY: nothing in this process uses the descriptor again. Left open, it would let the
        // program add to the rules of later commands.
        checked(unsafe { libc::close(RULESET) })?;
    }
    Ok(())
}

struct Tree {
    leader: pid_t,
    exit_code: Option<u8>,
    signals: File,
}

impl Tree {
    fn take_signal(&mut self) -> c_int {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        let _ = self.signals.read(&mut info);
        c_int::from_ne_bytes([info[0], info[1], info[2], info[3]])
    }

    /// Collects the children that have ended, and says whether any still run.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: `status` is writable.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                pid if pid == self.leader && libc::WIFEXITED(status) => {
                    self.exit_code = Some(libc::WEXITSTATUS(status) as u8);
                }
                pid if pid == self.leader => {
                    self.exit_code = Some(128 + libc::WTERMSIG(status) as u8)
                }
                1.. => {}
                none => return none == 0,
            }
        }
    }

    fn end_all(&mut self) {
        let start = Instant::now();
        self.signal_all(&[SIGTERM, SIGCONT]);
        while self.wait_for_child(start + GRACE) {}
        // Each death hands that process's children to this one, so none is missed.
        while self.reap() && start.elapsed() < GIVE_UP {
            self.signal_all(&[SIGKILL]);
            self.wait_for_child(start + GIVE_UP);
        }
    }

    /// Waits for a child to end. It returns false if none is left, or if none ends in time.
    fn wait_for_child(&mut self, until: Instant) -> bool {
        self.reap()
            && Instant::now() < until
            && readable([self.signals.as_raw_fd()], Some(until))[0]
            && self.take_signal() != 0
    }

    fn signal_all(&self, signals: &[c_int]) {
        let all = processes();
        let mut below = vec![std::process::id() as pid_t];
        let mut next = 0;
        while next <= all.len()
            && let Some(&parent) = below.get(next)
        {
            below.extend(all.iter().filter(|p| p.parent == parent).map(|p| p.pid));
            next += 1;
        }
        // Without /proc, the command's process group is all that can be reached.
        let targets = if all.is_empty() { &[-self.leader] } else { &below[1..] };
        for &signal in signals {
            for &pid in targets {
                kill(pid, signal);
            }
        }
    }
}

pub(super) struct Process {
    pub pid: pid_t,
    parent: pid_t,
    pub session: pid_t,
}

pub(super) fn processes() -> Vec<Process> {
    let describe = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name in brackets may hold anything, so fields are counted from its end.
        let after_name = str::from_utf8(&stat[memchr::memrchr(b')', &stat)?..]).ok()?;
        let field = |index| after_name.split(' ').nth(index)?.parse().ok();
        Some(Process { pid, parent: field(2)?, session: field(4)? })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(describe).collect()
}

pub(super) fn kill(pid: pid_t, signal: c_int) {
    // SAFETY: the call takes integers. A process that is already gone is no error here.
    unsafe { libc::kill(pid, signal) };
}
