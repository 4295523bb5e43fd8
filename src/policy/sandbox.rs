//! What the sandbox lets a command touch, and a true account of what it does not stop.

use crate::config::{Sandbox, Settings, import};
use crate::sys::folder::children;
use crate::sys::io::create_private_dir;
use crate::sys::sandbox::{self, Access, Ruleset, SIGNALS_VERSION, TRUNCATION_VERSION};
use crate::workspace::scope::{Scope, real_path};
use std::io;
use std::path::{Path, PathBuf};

const HARMLESS_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// The sandbox of one turn's commands.
pub struct Confinement {
    pub ruleset: Ruleset,
    pub temp: PathBuf,
}

/// Lists Treadle's own folders, and the files of the keys that it knows of.
pub fn private_paths(settings: &Settings) -> Vec<PathBuf> {
    let keys = settings
        .providers
        .iter()
        .map(|(_, provider)| provider)
        .chain([&settings.choice.given])
        .filter_map(|provider| provider.tls.key.clone());
    let own =
        [settings.home.config.clone(), settings.home.config_file(), settings.home.state.clone()];
    own.into_iter()
        .flatten()
        .chain(keys)
        .chain(settings.signing_key.clone())
        .chain(import::desktop_file().map(|file| file.with_file_name("auth.json")))
        .filter_map(|path| real_path(&std::path::absolute(path).ok()?).ok())
        .collect()
}

/// Returns Landlock's version, or the error for a sandbox that was asked for and cannot be had.
pub fn require(settings: &Settings) -> Result<i64, String> {
    sandbox::version().map_err(|error| {
        let way_out = match settings.sandbox_required_by() {
            Some(file) => format!("since {file} requires it"),
            None => "or pass --no-sandbox".into(),
        };
        format!(
            "the sandbox is unavailable here ({error}): \
             use Linux 5.13 or later with Landlock and seccomp enabled, {way_out}"
        )
    })
}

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

impl Confinement {
    #[allow(clippy::disallowed_methods, reason = "these two folders are Treadle's own")]
    pub fn new(settings: &Settings, scope: &Scope, temp: &Path) -> Result<Self, String> {
        require(settings)?;
        let build = || {
            let ruleset = Ruleset::new(settings.sandbox_network)?;
            ruleset.allow(Path::new("/"), Access::List)?;
            allow_reading(&ruleset, Path::new("/"), &private_paths(settings));
            create_private_dir(temp)?;
            ruleset.allow(&real_path(temp)?, Access::Write)?;
            create_private_dir(&scope.spill)?;
            ruleset.allow(&scope.spill, Access::Read)?;
            let in_project =
                if settings.sandbox() == Sandbox::ReadOnly { Access::Read } else { Access::Write };
            for root in [&scope.project].into_iter().chain(&scope.added) {
                ruleset.allow(root, in_project)?;
            }
            for device in HARMLESS_DEVICES {
                // A small root may lack it.
                let _ = ruleset.allow(Path::new(device), Access::Write);
            }
            io::Result::Ok(Self { ruleset, temp: temp.into() })
        };
        build().map_err(|error| format!("cannot set the sandbox up: {error}"))
    }
}

/// Landlock can only allow. To leave one folder out, everything beside the way to it is allowed.
fn allow_reading(ruleset: &Ruleset, path: &Path, private: &[PathBuf]) {
    if !private.iter().any(|hidden| hidden.starts_with(path)) {
        // What cannot be opened stays forbidden.
        let _ = ruleset.allow(path, Access::Read);
    } else if !private.iter().any(|hidden| hidden == path) {
        for child in children(path).iter() {
            allow_reading(ruleset, child, private);
        }
    }
}
