//! Running the real git. A repository's hooks and monitor are programs that nobody asked to run, so
//! they are turned off.

use crate::base::cancel::Cancel;
use crate::base::text::one_line;
use crate::sys::process::Launch;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone)]
pub struct Git {
    pub program: PathBuf,
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    pub patience: Duration,
}

impl Git {
    /// What it printed, or why it failed.
    pub fn output(&self, args: &[&str], cancel: &Cancel) -> Result<String, String> {
        let Self { program, folder, environment, patience } = self;
        let quiet = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
        let mut command = vec![program.as_os_str()];
        command.extend(quiet.iter().chain(args).map(OsStr::new));
        let launch = Launch { command: &command, folder, environment, sandbox: None };
        match launch.run(Vec::new(), *patience, cancel) {
            Ok(done) if done.code == 0 => Ok(done.stdout),
            Ok(done) => Err(one_line(&done.stderr, 600)),
            Err(error) => Err(error.to_string()),
        }
    }
}
