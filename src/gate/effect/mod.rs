//! Effects as values, and the functions that carry them out. Each function needs a permit.

#![allow(clippy::disallowed_methods, reason = "these functions are what a permit unlocks")]

use crate::journal::record::RecordedEffect;
use crate::policy::assess::Assessment;
use crate::policy::secrets::Secrets;
use crate::policy::{Action, EffectClass, JobInput};
use crate::workspace::encoding::hold_bytes;
use crate::workspace::file_edit::FileEdit;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use ureq::http::Uri;

pub mod files;
pub mod git;
pub mod network;
pub mod process;
pub mod restore;

const WRONG_PERMIT: &str = "internal error: the permit is for another effect";

pub enum Effect {
    Read(PathBuf),
    WriteFiles(Vec<FileEdit>),
    Restore(Restore),
    /// A command of the model's or of `--check`. `escalate` is its reason for leaving the sandbox.
    Shell {
        command: String,
        escalate: Option<String>,
        folder: Option<PathBuf>,
    },
    Input(Box<JobInput>),
    Spawn(Program),
    /// Requests to the origin of `url`. Rules and approvals see `subject`.
    Fetch {
        url: String,
        subject: String,
    },
    /// Something that another party does, or that changes only Treadle's own state.
    External {
        subject: String,
        class: EffectClass,
    },
}

/// A program that runs outside the sandbox.
pub struct Program {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The command as its settings spell it, if the variables in it may hold keys.
    pub unexpanded: Option<Vec<String>>,
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
}

/// Paths to put back as they were. The folders above them may change too.
pub struct Restore {
    pub project: PathBuf,
    pub paths: BTreeSet<PathBuf>,
}

impl Effect {
    pub fn fetch(url: &str) -> Self {
        Self::Fetch { url: url.into(), subject: url.into() }
    }

    /// Returns the effect in the terms that rules judge, as a call of `tool`.
    pub fn action(&self, tool: &str) -> Action {
        let other = |subject: &str, class| Action::Other {
            tool: tool.into(),
            subject: subject.into(),
            class,
        };
        match self {
            Self::Read(path) => Action::Read(path.clone()),
            Self::WriteFiles(edits) => {
                Action::Write(edits.iter().map(|edit| edit.path.clone()).collect())
            }
            Self::Shell { command, escalate, folder } => Action::Shell {
                command: command.clone(),
                escalate: escalate.clone(),
                folder: folder.clone(),
            },
            Self::Input(input) => Action::Input(input.clone()),
            Self::Fetch { subject, .. } => other(subject, EffectClass::Reads),
            Self::External { subject, class } => other(subject, *class),
            // No tool does these. If one did, it would ask in every mode.
            Self::Restore(_) | Self::Spawn(_) => other("", EffectClass::Actuator),
        }
    }

    /// Says whether the assessment of a call covers all that this effect does.
    pub(super) fn is_within(&self, call: &Assessment) -> bool {
        match (self, &call.action) {
            (Self::WriteFiles(edits), Action::Write(paths)) => {
                edits.iter().all(|edit| paths.contains(&edit.path))
            }
            _ => self.action(&call.tool) == call.action,
        }
    }

    pub(super) fn only_looks(&self) -> bool {
        match self {
            Self::Read(_) => true,
            Self::WriteFiles(edits) => edits.is_empty(),
            Self::External { class, .. } => class.only_looks(),
            _ => false,
        }
    }

    pub(super) fn recorded(&self, secrets: &Secrets) -> RecordedEffect {
        let masked = |text: &str| {
            let mut text = text.to_owned();
            secrets.mask(&mut text);
            text
        };
        match self {
            Self::Spawn(Program { command, unexpanded, folder, .. }) => RecordedEffect::Spawn {
                command: match unexpanded {
                    Some(words) => words.iter().map(|word| masked(word)).collect(),
                    None => command.iter().map(|word| masked(&word.to_string_lossy())).collect(),
                },
                folder: folder.to_string_lossy().into(),
            },
            Self::Fetch { url, .. } => RecordedEffect::Fetch { address: masked(&origin_of(url)) },
            Self::Restore(Restore { project, paths }) => RecordedEffect::Restore {
                project: project.to_string_lossy().into(),
                paths: paths
                    .iter()
                    .map(|path| path.strip_prefix(project).unwrap_or(path))
                    .map(|path| hold_bytes(path.as_os_str().as_encoded_bytes()))
                    .collect(),
            },
            Self::Shell { command: subject, .. } | Self::External { subject, .. } => {
                RecordedEffect::Other { subject: masked(subject) }
            }
            Self::Read(_) | Self::WriteFiles(_) | Self::Input(_) => {
                RecordedEffect::Other { subject: masked(&self.action("").as_rules().join(", ")) }
            }
        }
    }
}

/// Returns a URL's scheme, host and port.
fn origin_of(url: &str) -> String {
    let uri: Uri = url.parse().unwrap_or_default();
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default())
}
