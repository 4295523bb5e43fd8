//! Locates Treadle's own files. Nothing is created until something is written.

use crate::base::sha256;
use crate::base::text::slug;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// `--dir` puts this folder in the place of `TREADLE_HOME`.
pub static GIVEN_HOME: OnceLock<PathBuf> = OnceLock::new();

/// Holds Treadle's two folders. Either may be unknown, since a container may have no home.
#[derive(Clone, Debug, Default)]
pub struct Home {
    pub config: Option<PathBuf>,
    pub state: Option<PathBuf>,
}

fn env_path(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}

pub fn user_home() -> Option<PathBuf> {
    env_path("HOME")
}

/// Returns an XDG base folder. A relative value is ignored, as the specification asks.
pub fn xdg(variable: &str, default: &str) -> Option<PathBuf> {
    let set = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    set.or_else(|| Some(user_home()?.join(default)))
}

impl Home {
    pub fn find() -> Self {
        let own = GIVEN_HOME.get().cloned().or_else(|| env_path("TREADLE_HOME"));
        let folder = |variable, default| {
            own.clone().or_else(|| Some(xdg(variable, default)?.join("treadle")))
        };
        Self {
            config: folder("XDG_CONFIG_HOME", ".config"),
            state: folder("XDG_STATE_HOME", ".local/state"),
        }
    }

    pub fn config(&self) -> Result<&Path, String> {
        let none = "there is no folder for Treadle's settings: set HOME or TREADLE_HOME";
        self.config.as_deref().ok_or_else(|| none.into())
    }

    pub fn config_file(&self) -> Option<PathBuf> {
        Some(self.config.as_ref()?.join("config.json"))
    }

    pub fn is_own_folder(&self, path: &Path) -> bool {
        self.config.as_ref().and_then(|own| own.canonicalize().ok()).is_some_and(|own| own == path)
    }

    /// Returns a project's own folder below `kind`, named so that a person can find it.
    pub fn of_project(&self, kind: &str, project: &Path) -> Result<PathBuf, String> {
        let name = slug(&project.file_name().unwrap_or_default().to_string_lossy());
        Ok(self.state()?.join(kind).join(format!("{name}-{}", &project_key(project)[..12])))
    }

    pub fn state(&self) -> Result<&Path, String> {
        self.state.as_deref().ok_or_else(|| {
            "there is no folder for Treadle's files: set HOME or TREADLE_HOME, or pass --ephemeral".into()
        })
    }
}

/// Returns the name that a project has among Treadle's own files.
pub fn project_key(project: &Path) -> String {
    sha256(project.as_os_str().as_encoded_bytes())[..16].into()
}

/// Expands a leading `~`, which no shell does inside a file or a JSON string.
pub fn expand(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), user_home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// Returns the real path of a folder that must exist.
pub fn folder(path: &Path) -> Result<PathBuf, String> {
    match path.canonicalize() {
        Ok(real) if real.is_dir() => Ok(real),
        Ok(_) => Err(format!("{} is not a folder", path.display())),
        Err(error) => Err(format!("{}: {error}", path.display())),
    }
}

/// Finds the top of the git checkout that holds `folder`, without running git.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}
