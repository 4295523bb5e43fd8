//! Signing a journal's head with `ssh-keygen`, so that stock OpenSSH can check it.

use crate::base::cancel::Cancel;
use crate::config::Settings;
use crate::journal::writer::JournalWriter;
use crate::sys::io::replace_private;
use crate::sys::process::Launch;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const NAMESPACE: &str = "treadle-journal";
/// Long enough to touch a hardware key.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn signature_of(journal: &Path) -> PathBuf {
    journal.with_added_extension("sig")
}

/// Runs `ssh-keygen -Y` on the message that is signed: the head and a newline.
pub fn ssh_keygen(args: &[&OsStr], head: &str) -> Result<String, String> {
    let command = [&["ssh-keygen".as_ref(), "-Y".as_ref()], args].concat();
    let environment: Vec<_> = std::env::vars_os().collect();
    let launch = Launch {
        command: &command,
        folder: ".".as_ref(),
        environment: &environment,
        sandbox: None,
    };
    match launch.run(format!("{head}\n").into(), PATIENCE, &Cancel::default()) {
        Ok(finished) if finished.code == 0 => Ok(finished.stdout),
        Ok(finished) => Err(format!("ssh-keygen says: {}", finished.stderr.trim())),
        Err(error) => Err(format!("ssh-keygen, of OpenSSH 8.2 or later, is needed: {error}")),
    }
}

/// Does nothing without a key, or if the head has been signed already.
pub fn sign(settings: &Settings, ledger: &JournalWriter) -> Result<(), String> {
    let Some((key, head)) = settings.signing_key.as_ref().zip(ledger.head()) else { return Ok(()) };
    if !ledger.take_unsigned() {
        return Ok(());
    }
    let args = ["sign", "-q", "-n", NAMESPACE, "-f"].map(OsStr::new);
    ssh_keygen(&[&args[..], &[key.as_os_str()]].concat(), &head.hash)
        .and_then(|it| {
            replace_private(&signature_of(&head.path), it.as_bytes())
                .map_err(|error| error.to_string())
        })
        .map_err(|cause| format!("cannot sign the journal with {}: {cause}", key.display()))
}
