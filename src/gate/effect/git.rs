//! Running the real git for the operator. A repository's hooks and monitor are programs that nobody
//! asked to run, so they are turned off.

use super::{Effect, Program, process};
use crate::base::cancel::Cancel;
use crate::base::text::one_line;
use crate::gate::authorize::{Gate, Origin, Permit};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const MAX_OUTPUT_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub struct Git {
    pub gate: Arc<Gate>,
    /// Says what git runs for.
    pub origin: fn() -> Origin<'static>,
    pub program: PathBuf,
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    pub timeout: Duration,
}

impl Git {
    pub fn at(&self, folder: &Path) -> Self {
        Self { folder: folder.into(), ..self.clone() }
    }

    pub fn with_index(&self, index: &Path) -> Self {
        let mut git = self.clone();
        git.environment.push(("GIT_INDEX_FILE".into(), index.into()));
        git
    }

    /// Returns the output without its last newline, or an error that names the command.
    pub fn run(&self, args: &[&str], cancel: &Cancel) -> Result<String, String> {
        self.feed(args, Vec::new(), cancel)
    }

    /// Does the same with `input` as standard input.
    pub fn feed(&self, args: &[&str], input: Vec<u8>, cancel: &Cancel) -> Result<String, String> {
        let output = self.authorize(args).and_then(|permit| self.output(permit, input, cancel));
        let failed = |cause| format!("`git {}` failed ({cause})", args.first().unwrap_or(&""));
        Ok(output.map_err(failed)?.trim_end_matches('\n').into())
    }

    pub fn authorize(&self, args: &[&str]) -> Result<Permit, String> {
        let quiet = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
        let mut command = vec![self.program.clone().into_os_string()];
        command.extend(quiet.iter().chain(args).map(OsString::from));
        let program = Program {
            command,
            unexpanded: None,
            folder: self.folder.clone(),
            environment: self.environment.clone(),
        };
        Ok(self.gate.authorize((self.origin)(), Effect::Spawn(program))?)
    }

    /// Returns what git printed, or why it failed.
    pub fn output(
        &self,
        permit: Permit,
        input: Vec<u8>,
        cancel: &Cancel,
    ) -> Result<String, String> {
        match process::launch(&permit, |git| git.run(input, MAX_OUTPUT_BYTES, self.timeout, cancel))
        {
            Ok(done) if done.stdout.len() >= MAX_OUTPUT_BYTES => {
                Err("it printed over 64 MiB".into())
            }
            Ok(done) if done.code == 0 => Ok(done.stdout),
            Ok(done) => Err(one_line(&done.stderr, 600)),
            Err(error) => Err(error.to_string()),
        }
    }
}
