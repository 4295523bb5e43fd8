//! A true account, for users and auditors, of what the sandbox does not stop.

use crate::config::Settings;
use crate::policy::sandbox::private_paths;
use crate::sys::sandbox::{SIGNALS_VERSION, TRUNCATION_VERSION};
use std::path::PathBuf;

/// Says what a user would expect of the sandbox that it cannot do with these settings and kernel.
pub fn warnings(settings: &Settings, version: i64) -> Vec<String> {
    let reachable = |path: &&PathBuf| {
        [&settings.project].into_iter().chain(&settings.add_dirs).any(|root| path.starts_with(root))
    };
    let mut warnings = Vec::new();
    if let Some(path) = private_paths(settings).iter().find(reachable) {
        warnings.push(format!(
            "the sandbox cannot keep commands from Treadle's keys and journals, \
             because {} is inside the project; move it with TREADLE_HOME",
            path.display()
        ));
    }
    if version < TRUNCATION_VERSION {
        let gap = "this kernel's Landlock does not stop a command from truncating files";
        warnings.push(format!("{gap} outside the project; Linux 6.2 does"));
    }
    warnings
}

/// Lists what a confined command can still do.
pub fn not_stopped(version: i64) -> Vec<&'static str> {
    let mut gaps =
        vec!["reading files other than Treadle's own", "changing modes, owners and times of files"];
    if version < TRUNCATION_VERSION {
        gaps.push("truncating files");
    }
    if version < SIGNALS_VERSION {
        gaps.push("signalling other processes");
    }
    gaps
}
