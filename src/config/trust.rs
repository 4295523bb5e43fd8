//! Records which projects the user trusts. A shell command can rewrite a project's Treadle files,
//! so trust is given to their bytes, and lapses when they change.

use super::claude::{CLAUDE_SETTINGS, has_guards};
use super::file;
use super::paths::Home;
use crate::base::sha256;
use crate::sys::io::read_limited;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// These paths in a project can make Treadle run something or loosen a rule.
const GOVERNING: [&str; 5] =
    [".treadle", ".agents/skills", ".claude/skills", ".claude/commands", ".mcp.json"];
const MAX_FILES: usize = 5000;
const MAX_FILE_BYTES: usize = 16 << 20;
const DECLINED: &str = "declined\n";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Trust {
    /// The project has no files that need trust, or they are not read.
    #[default]
    NotNeeded,
    /// The user trusts the files that have this fingerprint.
    Given(String),
    Undecided,
    /// The files have changed since the user trusted them.
    Lapsed,
    Declined,
}

/// Each project has a file of its own, so that processes which share a home need no lock.
fn record_path(home: &Home, project: &Path) -> Result<PathBuf, String> {
    Ok(home.state()?.join("trust").join(sha256(project.as_os_str().as_bytes())))
}

fn governing(home: &Home, project: &Path) -> impl Iterator<Item = &'static str> {
    let mut names = GOVERNING.to_vec();
    names.extend(CLAUDE_SETTINGS.into_iter().filter(|name| has_guards(&project.join(name))));
    if names.len() > GOVERNING.len() {
        // The scripts that those hooks run are commonly kept here.
        names.push(".claude/hooks");
    }
    names.into_iter().filter(|name| {
        let path = project.join(name);
        // With TREADLE_HOME=.treadle, that folder is the user's and not the project's.
        path.exists() && !home.is_own_folder(&path)
    })
}

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("cannot read {} to trust it: {error}", path.display())
}

/// Lists each governing file with its hash, as `sha256sum` prints them.
pub fn fingerprint(home: &Home, project: &Path) -> Result<String, String> {
    let mut lines = String::new();
    for name in files(home, project)? {
        let path = project.join(&name);
        let bytes = read_limited(&path, MAX_FILE_BYTES).map_err(unreadable(&path))?;
        lines += &format!("{}  {}\n", sha256(&bytes), name.escape_debug());
    }
    Ok(lines)
}

/// Lists the governing files in order of name, relative to the project.
pub fn files(home: &Home, project: &Path) -> Result<Vec<String>, String> {
    let mut pending: BTreeSet<_> = governing(home, project).map(String::from).collect();
    let mut files = Vec::new();
    for _ in 0..MAX_FILES {
        let Some(name) = pending.pop_first() else { return Ok(files) };
        let path = project.join(&name);
        if path.is_dir() {
            for entry in fs::read_dir(&path).map_err(unreadable(&path))? {
                let inner = entry.map_err(unreadable(&path))?.file_name();
                pending.insert(format!("{name}/{}", inner.display()));
            }
        } else if !(name.contains("/__pycache__/") && name.ends_with(".pyc")) {
            // Python's caches are left out: running a trusted script would end its trust.
            files.push(name);
        }
    }
    Err(format!(
        "{} has more than {MAX_FILES} files in {}, too many to trust",
        project.display(),
        GOVERNING.join(", ")
    ))
}

/// Returns the project's state of trust. `for_this_run` is the `--trust` flag.
pub fn look_up(home: &Home, project: &Path, for_this_run: bool) -> Result<Trust, String> {
    if governing(home, project).next().is_none() {
        return Ok(Trust::NotNeeded);
    } else if for_this_run {
        return fingerprint(home, project).map(Trust::Given);
    }
    Ok(match record_path(home, project).ok().and_then(|path| fs::read_to_string(path).ok()) {
        None => Trust::Undecided,
        Some(recorded) if recorded == DECLINED => Trust::Declined,
        Some(recorded) if fingerprint(home, project).is_ok_and(|now| now == recorded) => {
            Trust::Given(recorded)
        }
        Some(_) => Trust::Lapsed,
    })
}

/// Records a decision on the project's files as they are now, and returns their fingerprint.
pub fn decide(home: &Home, project: &Path, trusted: bool) -> Result<String, String> {
    let path = record_path(home, project)?;
    let record = if trusted { fingerprint(home, project)? } else { DECLINED.into() };
    file::write(&path, record.as_bytes())?;
    Ok(if trusted { record } else { String::new() })
}
