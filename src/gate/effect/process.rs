//! Starting a program. It runs under the supervisor, so dropping its handle leaves no process behind.

use super::{Effect, Program, WRONG_PERMIT};
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::config::Sandbox;
use crate::gate::authorize::{Gate, Permit};
use crate::policy::sandbox::Confinement;
use crate::sys::process::Launch;
pub use crate::sys::process::{Finished, Step, Stopper, Supervised, find_program};
use crate::sys::supervisor::CHECKPOINT_VARIABLE;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

const MAX_CAPTURED_BYTES: usize = 1 << 20;
/// Nobody is there to answer a pager, an editor or a password prompt.
const UNATTENDED: [(&str, &str); 7] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("TERM", "dumb"),
];

/// Returns Bash where there is one, since that is what models write.
pub fn shell_program() -> &'static Path {
    static FOUND: OnceLock<PathBuf> = OnceLock::new();
    FOUND.get_or_init(|| {
        ["bash", "sh"].iter().find_map(|name| find_program(name.as_ref())).unwrap_or("sh".into())
    })
}

/// Runs the permitted program on `input`. Whatever it leaves running is ended.
pub fn run(
    permit: Permit,
    input: Vec<u8>,
    timeout: Duration,
    cancel: &Cancel,
) -> io::Result<Finished> {
    launch(&permit, |launch| launch.run(input, MAX_CAPTURED_BYTES, timeout, cancel))
}

/// Starts the permitted program with `stdin` as its standard input.
pub fn start(permit: Permit, stdin: OwnedFd) -> io::Result<Supervised> {
    launch(&permit, |launch| launch.start_reading(stdin))
}

pub(super) fn launch<T>(
    permit: &Permit,
    start: impl FnOnce(Launch) -> io::Result<T>,
) -> io::Result<T> {
    let Effect::Spawn(Program { command, folder, environment, .. }) = permit.effect() else {
        return Err(io::Error::other(WRONG_PERMIT));
    };
    let command: Vec<_> = command.iter().map(OsString::as_os_str).collect();
    start(Launch { command: &command, folder, environment, sandbox: None })
}

/// Starts the permitted command. If there is a sandbox, only a permit to escalate gets it outside.
pub fn start_shell(permit: Permit, gate: &Gate) -> Result<Supervised, String> {
    let Effect::Shell { command, escalate } = permit.effect() else {
        return Err(WRONG_PERMIT.into());
    };
    let mut environment = gate.secrets.child_environment();
    // These would make a command do other than what its text, which the gate judged, says.
    environment.retain(|(name, _)| name != "CDPATH" && name != "BASH_ENV");
    for (name, value) in UNATTENDED {
        set_variable(&mut environment, name, value.as_ref());
    }
    if let Some(path) = &*lock(&gate.session.checkpoint_path) {
        set_variable(&mut environment, CHECKPOINT_VARIABLE, path.as_os_str());
    }
    let mut sandbox = None;
    if escalate.is_none() && gate.settings.sandbox() != Sandbox::Off {
        let set_up = || Confinement::new(&gate.settings, &gate.scope, &gate.session.temp);
        let confinement = gate.sandbox.get_or_init(set_up).as_ref()?;
        set_variable(&mut environment, "TMPDIR", confinement.temp.as_os_str());
        sandbox = Some(&confinement.ruleset);
    }
    let command = [shell_program().as_os_str(), "-c".as_ref(), command.as_ref()];
    let launch = Launch {
        command: &command,
        folder: &gate.scope.project,
        environment: &environment,
        sandbox,
    };
    launch.start().map_err(|error| format!("cannot start a shell: {error}"))
}

pub fn set_variable(environment: &mut Vec<(OsString, OsString)>, name: &str, value: &OsStr) {
    environment.retain(|(old, _)| old != name);
    environment.push((name.into(), value.into()));
}
