//! Gets a short-lived key from the user's command, and renews it.

use super::Client;
use super::failure::Failure;
use crate::base::cancel::Cancel;
use crate::base::text::one_line;
use crate::base::{now_ms, sha256};
use crate::gate::effect::Program;
use crate::gate::effect::process::{self, Finished};
use crate::gate::{Effect, Gate, Origin};
use crate::policy::secrets;
use std::ffi::OsString;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct IssuedKey {
    value: String,
    /// This is by the wall clock, which runs on while the machine sleeps.
    issued_at: u64,
}

impl Client {
    pub(super) fn key(&self) -> Option<&str> {
        self.issued.as_ref().map(|key| key.value.as_str()).or(self.endpoint.key.as_deref())
    }

    /// Drops a key from the command if `failure` refuses it, and says whether it did.
    pub fn drop_refused_key(&mut self, failure: &Failure) -> bool {
        failure.kind == super::failure::Kind::Unauthorised && self.issued.take().is_some()
    }

    /// Runs the key command, if there is one and its last key is too old.
    pub fn renew_key(&mut self, gate: &Gate, cancel: &Cancel) -> Result<(), Failure> {
        let Some((command, max_age)) = &self.endpoint.key_command else { return Ok(()) };
        let age = |key: &IssuedKey| Duration::from_millis(now_ms().abs_diff(key.issued_at));
        if self.issued.as_ref().is_some_and(|key| age(key) < *max_age) {
            return Ok(());
        }
        let issued = run(command, TIMEOUT.min(gate.settings.idle_timeout), gate, cancel);
        cancel.check()?;
        let advice = "It must print the key alone; try it in a shell.";
        let value = issued.map_err(|cause| {
            Failure::fatal(format!("api_key_command failed: {cause}. {advice}"))
        })?;
        secrets::add_issued(&value);
        self.issued = Some(IssuedKey { value, issued_at: now_ms() });
        Ok(())
    }
}

fn run(command: &str, timeout: Duration, gate: &Gate, cancel: &Cancel) -> Result<String, String> {
    let program = Program {
        command: ["sh", "-c", command].map(OsString::from).into(),
        // Its text may hold a secret, so the journal has the hash that the manifest has.
        unexpanded: Some(vec![format!("sha256:{}", sha256(command.as_bytes()))]),
        folder: gate.settings.project.clone(),
        // It may need a secret to get the key with.
        environment: std::env::vars_os().collect(),
    };
    let permit = gate.authorize(Origin::Operator("api_key_command"), Effect::Spawn(program))?;
    let Finished { code, stdout, stderr } =
        process::run(permit, Vec::new(), timeout, cancel).map_err(|error| error.to_string())?;
    let key = stdout.trim_start_matches('\u{FEFF}').trim();
    if code != 0 {
        return Err(one_line(&format!("it exited with {code} {stderr}"), 400));
    } else if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("its output is not one word".into());
    }
    Ok(key.into())
}
