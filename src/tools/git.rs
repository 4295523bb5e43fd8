//! Finds git, for the extensions that run it in the user's own repository.

use crate::gate::effect::git::Git;
use crate::gate::{Gate, Origin};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(600);
/// These variables are set when Treadle runs in a git hook. They would point git at another index
/// and other files.
const LOCATING: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

pub fn find(
    gate: Arc<Gate>,
    origin: fn() -> Origin<'static>,
    folder: &Path,
) -> Result<Git, String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut programs = std::env::split_paths(&path).map(|folder| folder.join("git"));
    let found = programs.find(|file| file.is_absolute() && file.is_file());
    let program = found.ok_or("git is not on PATH; install it")?;
    let mut environment = gate.secrets.child_environment();
    environment.retain(|(name, _)| !LOCATING.iter().any(|locating| name == locating));
    Ok(Git { gate, origin, program, folder: folder.into(), environment, timeout: TIMEOUT })
}
