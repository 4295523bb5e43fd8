//! A true account, for users and auditors, of what the sandbox cannot do.

use crate::config::{Sandbox, Settings};
use crate::policy::rules::Rules;
use crate::policy::sandbox::{hidden_paths, private_paths, require};
use crate::sandbox::cannot_watch;
use crate::sys::landlock::{SIGNALS_VERSION, TRUNCATION_VERSION};
use crate::sys::socket::lacks_tcp_diag;
use std::path::PathBuf;

/// Says what a user would expect of the sandbox that it cannot do with these settings and kernel.
/// It fails if there can be no sandbox, or no observation, where one was asked for.
pub fn warnings(settings: &Settings) -> Result<Vec<String>, String> {
    let mut warnings = Vec::new();
    if settings.observe
        && let Some(cause) = cannot_watch()
    {
        return Err(format!(
            "commands cannot be observed here: {cause}; drop --observe or the setting"
        ));
    } else if settings.sandbox() == Sandbox::Off {
        if !settings.allow_net.is_empty() {
            warnings.push("the sandbox is off, so allow_net limits nothing".into());
        }
        return Ok(warnings);
    }
    let version = require(settings)?;
    let reachable = |path: &&PathBuf| {
        [&settings.project].into_iter().chain(&settings.add_dirs).any(|root| path.starts_with(root))
    };
    if let Some(path) = private_paths(settings).iter().find(reachable) {
        warnings.push(format!(
            "the sandbox cannot keep commands from Treadle's keys and journals, \
             because {} is inside the project; move it with TREADLE_HOME",
            path.display()
        ));
    } else if let Some(path) = hidden_paths(settings, &Rules::of(settings)?)
        .iter()
        .filter(|it| it.exists())
        .find(reachable)
    {
        let path = path.display();
        warnings.push(format!(
            "the sandbox cannot hide {path}, which is in a folder that commands may use"
        ));
    }
    if version < TRUNCATION_VERSION {
        let gap = "this kernel's Landlock does not stop a command from truncating files";
        warnings.push(format!("{gap} outside the project; Linux 6.2 does"));
    }
    if let Some(cause) = cannot_watch() {
        let lost = "servers of their own, allow_net, terminals and shared memory";
        warnings.push(format!("commands go unobserved, and without {lost}: {cause}"));
    } else if !settings.sandbox_network && lacks_tcp_diag() {
        let gap = "commands cannot reach the servers that they start";
        warnings.push(format!("{gap}; the kernel needs its modules tcp_diag and unix_diag"));
    }
    Ok(warnings)
}

/// Lists what a confined command can still do.
pub fn not_stopped(version: i32) -> Vec<&'static str> {
    let mut gaps =
        vec!["reading files that are not hidden", "changing modes, owners and times of files"];
    if version < TRUNCATION_VERSION {
        gaps.push("truncating files");
    }
    if version < SIGNALS_VERSION {
        gaps.push("signalling other processes");
    }
    gaps
}
