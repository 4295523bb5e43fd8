//! Signing a journal's head with `ssh-keygen`, so that stock OpenSSH can check it.

use super::authorize::{Gate, Origin, Permit};
use super::effect::{Effect, Program, process};
use crate::base::cancel::Cancel;
use crate::config::Settings;
use crate::journal::record::Record;
use crate::journal::writer::JournalWriter;
use crate::sys::io::replace_private;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub const NAMESPACE: &str = "treadle-journal";
/// This is long enough to touch a hardware key.
const TIMEOUT: Duration = Duration::from_secs(30);

pub fn signature_of(journal: &Path) -> PathBuf {
    journal.with_added_extension("sig")
}

pub fn permit_ssh_keygen(gate: &Gate, args: &[&OsStr]) -> Result<Permit, String> {
    let mut command = vec![OsString::from("ssh-keygen"), "-Y".into()];
    command.extend(args.iter().map(OsString::from));
    let environment = std::env::vars_os().collect();
    let program = Program { command, unexpanded: None, folder: ".".into(), environment };
    Ok(gate.authorize(Origin::Operator("signing"), Effect::Spawn(program))?)
}

/// Runs `ssh-keygen -Y` on the message that is signed, which is the head and a newline.
pub fn ssh_keygen(permit: Permit, head: &str) -> Result<String, String> {
    match process::run(permit, format!("{head}\n").into(), TIMEOUT, &Cancel::default()) {
        Ok(finished) if finished.code == 0 => Ok(finished.stdout),
        Ok(finished) => Err(format!("ssh-keygen says: {}", finished.stderr.trim())),
        Err(error) => Err(format!("ssh-keygen, of OpenSSH 8.2 or later, is needed: {error}")),
    }
}

/// Signs whatever was recorded since the last signature, if there is a key.
pub fn sign(settings: &Settings, journal: &Arc<JournalWriter>) -> Result<(), String> {
    if settings.signing_key.is_none() || !journal.is_unsigned() {
        return Ok(());
    }
    record_and_sign(&Gate::on_journal(settings, journal), None)
}

/// Syncs `last` as the journal's last record and, if there is a key, signs it.
#[allow(clippy::disallowed_methods, reason = "the signature is a file of the journal's")]
pub fn record_and_sign(gate: &Gate, last: Option<&Record>) -> Result<(), String> {
    let journal = &gate.session.journal;
    let Some(key) = &gate.settings.signing_key else {
        return last.map_or(Ok(()), |record| journal.record_durably(record));
    };
    let _hold = journal.hold()?;
    let args = ["sign", "-q", "-n", NAMESPACE, "-f"].map(OsStr::new);
    let permit = permit_ssh_keygen(gate, &[&args[..], &[key.as_os_str()]].concat())?;
    if let Some(record) = last {
        journal.record_durably(record)?;
    }
    let Some(head) = journal.file_head() else { return Ok(()) };
    journal.note_signed(&head);
    let failed = |cause: String| format!("cannot sign the journal with {}: {cause}", key.display());
    let signature = ssh_keygen(permit, &head.hash).map_err(failed)?;
    replace_private(&signature_of(&head.path), signature.as_bytes())
        .map_err(|error| failed(error.to_string()))
}
