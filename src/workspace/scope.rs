//! Limits file tools to the folders that they may use. A path is judged by where it really leads,
//! with every link followed, and tools then use only that real path.

use crate::base::lock;
use crate::base::text::clip;
use crate::config::paths::expand;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

const MAX_PATH: usize = 4096;
const MAX_LINKS: u32 = 40;

pub struct Scope {
    pub project: PathBuf,
    pub added: Vec<PathBuf>,
    /// Long output is kept here. It can be read and not written.
    pub spill: PathBuf,
    /// Attached files and the folders of skills can be read too.
    pub extra_readable: Mutex<Vec<PathBuf>>,
}

impl Scope {
    pub fn readable(&self, path: &str) -> Result<PathBuf, String> {
        self.resolve(path, true)
    }

    /// Says whether a real path can be read.
    pub fn holds(&self, path: &Path) -> bool {
        self.owns(path) || self.is_extra_readable(path)
    }

    pub fn is_extra_readable(&self, path: &Path) -> bool {
        lock(&self.extra_readable).iter().chain([&self.spill]).any(|root| path.starts_with(root))
    }

    fn owns(&self, path: &Path) -> bool {
        self.added.iter().chain([&self.project]).any(|root| path.starts_with(root))
    }

    pub fn writable(&self, path: &str) -> Result<PathBuf, String> {
        // Resolving drops the slash, which would make a file where a folder was meant.
        if path.ends_with('/') {
            return Err(format!(
                "{} names a folder. Give a file's path; its folders are made as needed.",
                clip(path, 200)
            ));
        }
        self.resolve(path, false)
    }

    fn resolve(&self, path: &str, to_read: bool) -> Result<PathBuf, String> {
        if path.len() > MAX_PATH || path.contains('\0') {
            return Err(format!("{:?} is not a usable path", clip(path, 80)));
        }
        let real = real_path(&self.project.join(expand(path)))
            .map_err(|error| format!("{path}: {error}"))?;
        if self.owns(&real) || (to_read && self.holds(&real)) {
            return Ok(real);
        }
        // Small models make a root up, and would copy the project's real one into every call.
        let top: PathBuf = Path::new(path).components().take(2).collect();
        if Path::new(path).is_absolute() && !top.exists() {
            let inside = path.trim_start_matches("/path/to").trim_start_matches('/');
            return Err(format!(
                "{path} is outside the project. Call again with a relative path, such as {inside}"
            ));
        }
        let leads = if Path::new(path) == real {
            String::new()
        } else {
            format!(" (it leads to {})", real.display())
        };
        Err(format!(
            "{path} is outside the project{leads}. Use a path relative to {}; the user can allow \
             another folder with --add-dir.",
            self.project.display()
        ))
    }

    /// Returns a path as people and models should see it: relative if it is in the project.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.project) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            inside => inside.unwrap_or(path).to_string_lossy().into(),
        }
    }
}

/// Works like `canonicalize`, but the path, or the target of a link in it, need not exist yet.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    follow(&mut real, path, &mut 0)?;
    Ok(real)
}

fn follow(real: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            part => {
                real.push(part);
                if let Ok(target) = fs::read_link(&real) {
                    *links += 1;
                    if *links > MAX_LINKS {
                        return Err(io::Error::other("its symbolic links form a loop"));
                    }
                    real.pop();
                    follow(real, &target, links)?;
                }
            }
        }
    }
    Ok(())
}
