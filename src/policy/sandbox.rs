//! What the sandbox lets a command touch.

use crate::config::{Sandbox, Settings, import};
use crate::sys::folder::children;
use crate::sys::io::create_private_dir;
use crate::sys::sandbox::{self, Access, Ruleset};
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
