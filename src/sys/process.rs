//! Starting a program under the supervisor, and following it. Treadle starts programs in no
//! other way, so dropping a [`Supervised`] leaves no process behind.

use super::io::readable;
use super::landlock::Ruleset;
use super::pty;
use super::supervisor::{self, CONFINED, MARK, kill, processes};
use crate::base::cancel::Cancel;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, Error, ErrorKind, PipeReader, Read, Result, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// These reads are enough to empty the pipes, and so few that a process left behind cannot keep
/// a finished command from being reported.
const DRAIN_READS: u32 = 64;

pub struct Launch<'a> {
    /// The command is the program and its arguments.
    pub command: &'a [&'a OsStr],
    pub folder: &'a Path,
    pub environment: &'a [(OsString, OsString)],
    pub sandbox: Option<&'a Ruleset>,
    /// With any of these, the supervisor watches the program. A sandbox needs them.
    pub orders: &'a [OsString],
}

/// What a command's standard streams lead to.
#[derive(Clone, Copy, PartialEq)]
pub enum Streams {
    /// Output and errors have a pipe each. What both hold at one moment has no known order.
    Separate,
    /// Output and errors share a pipe, which keeps their order.
    Joined,
    /// All three are a terminal of the command's own.
    Terminal,
}

/// This is the exit code of a program that ran to its end, and the start of what it printed.
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub struct Supervised {
    pid: libc::pid_t,
    control: Arc<UnixStream>,
    pipes: [Option<PipeReader>; 3],
    /// The supervisor's report is held back here until the output before it has been read.
    report: Option<(Step<'static>, u32)>,
    buffer: Vec<u8>,
    /// What is written here is typed on the program's terminal.
    pub keyboard: Option<File>,
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    /// These bytes came from standard output (0) or standard error (1).
    Output(usize, &'a [u8]),
    /// The supervisor has reported what it saw.
    Report(&'a [u8]),
    /// The program has ended. If others that it started still run, more steps follow.
    Exited {
        code: i32,
        others_left: bool,
    },
    TimeUp,
    /// The program was stopped, or nothing is left of it.
    Gone,
}

/// A stopper ends a supervised program from any thread, without waiting.
pub struct Stopper(Arc<UnixStream>);

impl Stopper {
    pub fn stop(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Launch<'_> {
    /// Starts the program. Unless it gets a terminal, it has nothing on its standard input.
    pub fn start(&self, streams: Streams) -> Result<Supervised> {
        if streams == Streams::Terminal {
            let (master, slave) = pty::open()?;
            let output = OwnedFd::from(master.try_clone()?).into();
            let mut process = self.supervise([slave.as_raw_fd(); 3], output, None)?;
            process.keyboard = Some(master);
            return Ok(process);
        }
        // A root may lack /dev. A pipe with no writer reads as empty too.
        let empty: OwnedFd = match File::open("/dev/null") {
            Ok(null) => null.into(),
            Err(_) => io::pipe()?.0.into(),
        };
        if streams == Streams::Separate {
            return self.start_reading(empty);
        }
        let (output, end) = io::pipe()?;
        self.supervise([empty.as_raw_fd(), end.as_raw_fd(), end.as_raw_fd()], output, None)
    }

    /// Runs the program on `input`. Whatever it leaves running is ended, and whatever it prints
    /// after `limit` bytes is dropped.
    pub fn run(
        &self,
        input: Vec<u8>,
        limit: usize,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Finished> {
        let (stdin, mut feed) = io::pipe()?;
        let mut process = self.start_reading(stdin.into())?;
        // The write ends when the program does, whether or not it has read.
        crate::base::spawn("feed", move || drop(feed.write_all(&input))).map_err(Error::other)?;
        let stopper = process.stopper();
        let deadline = Instant::now() + timeout;
        let mut streams = [Vec::new(), Vec::new()];
        let _stop_on_cancel = cancel.on_cancel(move || stopper.stop());
        loop {
            match process.next(Some(deadline)) {
                Step::Output(stream, bytes) if streams[stream].len() < limit => {
                    streams[stream].extend_from_slice(bytes)
                }
                Step::Output(..) | Step::Report(_) => {}
                Step::Exited { code, .. } => {
                    let [stdout, stderr] =
                        streams.map(|bytes| String::from_utf8_lossy(&bytes).into());
                    return Ok(Finished { code, stdout, stderr });
                }
                Step::TimeUp => {
                    return Err(Error::other(format!(
                        "timed out after {} s",
                        timeout.as_secs_f32()
                    )));
                }
                Step::Gone => return Err(Error::other("it could not be started, or was stopped")),
            }
        }
    }

    pub fn start_reading(&self, stdin: OwnedFd) -> Result<Supervised> {
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = io::pipe()?;
        let standard = [stdin.as_raw_fd(), stdout_end.as_raw_fd(), stderr_end.as_raw_fd()];
        self.supervise(standard, stdout, Some(stderr))
    }

    fn supervise(
        &self,
        standard: [RawFd; 3],
        stdout: PipeReader,
        stderr: Option<PipeReader>,
    ) -> Result<Supervised> {
        let (control, control_end) = UnixStream::pair()?;
        let sandbox = if self.sandbox.is_some() { CONFINED } else { "open" };
        let count = self.orders.len().to_string();
        let mut args = ["treadle", MARK, sandbox].map(OsStr::new).to_vec();
        args.extend([self.folder.as_os_str(), count.as_ref()]);
        args.extend(self.orders.iter().map(OsString::as_os_str));
        let args = args.iter().chain(self.command).map(|arg| arg.as_bytes().to_vec());
        let environment = self
            .environment
            .iter()
            .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
        let mut descriptors = standard.to_vec();
        descriptors.push(control_end.as_raw_fd());
        let report = if self.orders.is_empty() { None } else { Some(io::pipe()?) };
        descriptors.extend(report.as_ref().map(|(_, end)| end.as_raw_fd()));
        if let Some(ruleset) = self.sandbox {
            descriptors.push(ruleset.descriptor.as_raw_fd());
        }
        let pid =
            spawn(supervisor::program()?, args.collect(), environment.collect(), descriptors)?;
        let pipes = [Some(stdout), stderr, report.map(|(reader, _)| reader)];
        Ok(Supervised {
            pid,
            control: Arc::new(control),
            pipes,
            report: None,
            buffer: vec![0; 64 << 10],
            keyboard: None,
        })
    }
}

/// Starts a program with `posix_spawn`. `std::process::Command` can hand over a fourth descriptor
/// only by forking, which gets slower as the heap grows.
fn spawn(
    program: &Path,
    args: Vec<Vec<u8>>,
    environment: Vec<Vec<u8>>,
    descriptors: Vec<RawFd>,
) -> Result<libc::pid_t> {
    let strings = |list: Vec<Vec<u8>>| {
        list.into_iter().map(|s| Ok(CString::new(s)?)).collect::<Result<Vec<_>>>()
    };
    let pointers = |list: &[CString]| {
        list.iter().map(|s| s.as_ptr().cast_mut()).chain([null_mut()]).collect::<Vec<_>>()
    };
    let program = CString::new(program.as_os_str().as_bytes())?;
    let args = strings(args)?;
    let environment = strings(environment)?;
    let argv = pointers(&args);
    let envp = pointers(&environment);
    let mut pid = 0;
    // SAFETY: the actions are initialised before use and destroyed after it. Both lists end in
    // a null pointer, and the strings that they point to outlive the call.
    let error = unsafe {
        let mut actions = std::mem::zeroed();
        let mut error = libc::posix_spawn_file_actions_init(&mut actions);
        for (target, source) in descriptors.into_iter().enumerate() {
            error |= libc::posix_spawn_file_actions_adddup2(&mut actions, source, target as RawFd);
        }
        if error == 0 {
            let path = program.as_ptr();
            error =
                libc::posix_spawn(&mut pid, path, &actions, null(), argv.as_ptr(), envp.as_ptr());
        }
        libc::posix_spawn_file_actions_destroy(&mut actions);
        error
    };
    if error == 0 { Ok(pid) } else { Err(Error::from_raw_os_error(error)) }
}

impl Supervised {
    /// Returns the supervisor's process id. SIGTERM to it ends everything below it.
    pub fn id(&self) -> i32 {
        self.pid
    }

    pub fn stopper(&self) -> Stopper {
        Stopper(self.control.clone())
    }

    /// Waits for the next thing to happen, at most until the given time.
    pub fn next(&mut self, until: Option<Instant>) -> Step<'_> {
        loop {
            let [out, err, seen] =
                self.pipes.each_ref().map(|it| it.as_ref().map_or(-1, AsRawFd::as_raw_fd));
            let ready = if let Some((step, reads)) = &mut self.report {
                let ready = readable([out, err, seen], Some(Instant::now()));
                *reads += 1;
                if ready == [false; 3] || *reads > DRAIN_READS {
                    let step = *step;
                    self.report = None;
                    return step;
                }
                ready
            } else if until.is_some_and(|until| until <= Instant::now()) {
                return Step::TimeUp;
            } else {
                let [out, err, seen, reported] =
                    readable([out, err, seen, self.control.as_raw_fd()], until);
                if reported {
                    self.report = Some((self.read_report(), 0));
                }
                [out, err, seen]
            };
            // Reports and errors first: they are the rarer, and a flood of output must not starve them.
            let Some(stream) = ready.iter().rposition(|ready| *ready) else { continue };
            match self.pipes[stream].as_mut().map(|pipe| pipe.read(&mut self.buffer)) {
                Some(Ok(count @ 1..)) if stream == 2 => return Step::Report(&self.buffer[..count]),
                Some(Ok(count @ 1..)) => return Step::Output(stream, &self.buffer[..count]),
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                _ => self.pipes[stream] = None,
            }
        }
    }

    fn read_report(&self) -> Step<'static> {
        let mut report = [0; 2];
        match (&*self.control).read_exact(&mut report) {
            Ok(()) => Step::Exited { code: report[0].into(), others_left: report[1] != 0 },
            Err(_) => Step::Gone,
        }
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.stopper().stop();
        // The command may have stopped or killed its own supervisor.
        kill(self.pid, libc::SIGCONT);
        let mut status = 0;
        // SAFETY: `status` is writable, and the process is a child that nothing else waits for.
        unsafe { libc::waitpid(self.pid, &mut status, 0) };
        if libc::WIFSIGNALED(status) {
            for process in processes().iter().filter(|process| process.session == self.pid) {
                kill(process.pid, libc::SIGKILL);
            }
        }
    }
}

/// Returns the absolute path at which a shell would find `name`.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return std::path::absolute(name).ok();
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/bin".into()]);
    folders.map(|folder| folder.join(name)).find(|file| file.is_absolute() && file.is_file())
}
