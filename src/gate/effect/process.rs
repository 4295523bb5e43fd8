//! Starting a program. It runs under the supervisor, so dropping its handle leaves no process behind.

use super::{Effect, Program, WRONG_PERMIT};
use crate::base::cancel::Cancel;
use crate::base::lock;
use crate::config::Sandbox;
use crate::gate::authorize::{Gate, Permit};
use crate::policy::sandbox::is_credential;
use crate::sandbox::Mode;
use crate::sandbox::confinement::{self, Confinement};
use crate::sys::process::Launch;
pub use crate::sys::process::{Finished, Step, Stopper, Streams, Supervised, find_program};
use crate::sys::supervisor::CHECKPOINT_VARIABLE;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const MAX_CAPTURED_BYTES: usize = 1 << 20;
const PROXIES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];
/// Nobody is there to answer a pager, an editor or a password prompt. Python would hold its output
/// back until after its errors, and redraw its prompt at each key.
const UNATTENDED: [(&str, &str); 9] = [
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHON_BASIC_REPL", "1"),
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
    start(Launch { command: &command, folder, environment, sandbox: None, orders: &[] })
}

/// Starts the permitted command. If there is a sandbox, only a permit to escalate gets it outside.
pub fn start_shell(permit: Permit, gate: &Gate, streams: Streams) -> Result<Supervised, String> {
    let Effect::Shell { command, escalate, folder } = permit.effect() else {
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
    let level = gate.settings.sandbox();
    let mut confinement = None;
    let mut orders = Vec::new();
    if escalate.is_none() && level != Sandbox::Off {
        let confinement = confinement.insert(confinement_of(gate)?);
        // The supervisor needs the user's proxy, and gives the command its own in its place.
        let has_proxy = !gate.settings.allow_net.is_empty();
        let is_replaced =
            |name: &OsStr| has_proxy && PROXIES.iter().any(|it| name.eq_ignore_ascii_case(it));
        if level.is_strict() {
            environment.retain(|(name, value)| is_replaced(name) || !is_credential(name, value));
        }
        for (name, folder) in &confinement.variables {
            set_variable(&mut environment, name, folder.as_os_str());
        }
        orders.clone_from(&confinement.orders);
    } else if gate.settings.observe {
        orders = confinement::orders(Mode::Observe, Path::new(""), &[], Path::new(""));
    }
    let command = [shell_program().as_os_str(), "-c".as_ref(), command.as_ref()];
    let launch = Launch {
        command: &command,
        folder: folder.as_ref().unwrap_or(&gate.scope.project),
        environment: &environment,
        sandbox: confinement.as_ref().map(|it| &it.ruleset),
        orders: &orders,
    };
    launch.start(streams).map_err(|error| format!("cannot start a shell: {error}"))
}

/// Types the permitted input. The Enter key sends a carriage return.
pub fn type_input(permit: Permit, mut keyboard: &File) -> Result<(), String> {
    let Effect::Input(input) = permit.effect() else { return Err(WRONG_PERMIT.into()) };
    let keys = input.text.replace('\n', "\r");
    keyboard.write_all(keys.as_bytes()).map_err(|error| {
        format!("Not all of the input was typed, since the job is not reading it ({error}).")
    })
}

fn confinement_of(gate: &Gate) -> Result<Arc<Confinement>, String> {
    let rules = gate.rules();
    let mut made = lock(&gate.sandbox);
    if let Some((old, confinement)) = &*made
        && Arc::ptr_eq(old, &rules)
        && !confinement.is_stale()
    {
        return Ok(confinement.clone());
    }
    let confinement = Confinement::new(&gate.settings, &rules, &gate.scope, &gate.session.temp)?;
    Ok(made.insert((rules, confinement.into())).1.clone())
}

pub fn set_variable(environment: &mut Vec<(OsString, OsString)>, name: &str, value: &OsStr) {
    environment.retain(|(old, _)| old != name);
    environment.push((name.into(), value.into()));
}
