//! Works out what a turn's commands may touch, and builds their Landlock rules from that.

use super::watch::Mode;
use crate::config::Settings;
use crate::config::keys::name_of;
use crate::config::paths::xdg;
use crate::policy::rules::Rules;
use crate::policy::sandbox::{hidden_paths, require};
use crate::sys::folder::children;
use crate::sys::io::{create_private_dir, read_limited};
use crate::sys::landlock::{Access, Ruleset};
use crate::workspace::git_index::git_folder;
use crate::workspace::scope::{Scope, real_path};
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A command has no terminal but one that it has made, so `/dev/tty` is never the user's.
const HARMLESS_DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];
/// Each of these variables is given a folder of the sandbox's own.
const CACHES: &str = "npm_config_cache YARN_CACHE_FOLDER BUN_INSTALL_CACHE_DIR PIP_CACHE_DIR \
    UV_CACHE_DIR GOCACHE CCACHE_DIR COMPOSER_CACHE_DIR";
/// Cargo and Go also build from what they have downloaded, so they get a folder of their own only
/// if they can download. Each row is a variable, its default, and what to link from there.
const STORES: [(&str, &str, &str); 2] = [
    (
        "CARGO_HOME",
        ".cargo",
        "config config.toml credentials.toml registry/cache registry/index git/db",
    ),
    ("GOPATH", "go", "pkg/mod/cache/download"),
];

pub struct Confinement {
    pub ruleset: Ruleset,
    /// The supervisor gets these, as [`super::watch::Watch::new`] takes them.
    pub orders: Vec<OsString>,
    pub variables: Vec<(&'static str, PathBuf)>,
    /// The entries of these folders were allowed one by one, as they were at these times.
    split: Vec<(PathBuf, Option<SystemTime>)>,
}

/// Lists the folders, other than the sandbox's own, in which commands may write.
pub fn writable(settings: &Settings) -> Vec<PathBuf> {
    if settings.sandbox().is_read_only() {
        return Vec::new();
    }
    let mut folders = [std::slice::from_ref(&settings.project), &settings.add_dirs].concat();
    if let Some([own, common]) = linked_git_folders(&settings.project) {
        let shared =
            ["objects", "refs", "logs", "reftable", "lfs", "rr-cache"].map(|it| common.join(it));
        folders.extend(shared.into_iter().filter(|it| it.is_dir()).chain([own]));
    }
    folders
}

/// Returns a linked worktree's own git folder, and its repository's. A command can rewrite the
/// project's `.git` file, so the folder that it names must lie outside, and point back.
fn linked_git_folders(project: &Path) -> Option<[PathBuf; 2]> {
    let own = git_folder(project).filter(|own| !own.starts_with(project))?;
    let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
    let back = String::from_utf8(read_limited(&own.join("gitdir"), 8 << 10).ok()?).ok()?;
    if own.join(back.trim_end()).parent()?.canonicalize().ok()? != project {
        return None;
    }
    Some([own.clone(), common.into()])
}

impl Confinement {
    /// `private` is the session's own folder.
    pub fn new(
        settings: &Settings,
        rules: &Rules,
        scope: &Scope,
        private: &Path,
    ) -> Result<Self, String> {
        require(settings)?;
        Self::build(settings, &hidden_paths(settings, rules), scope, private)
            .map_err(|error| format!("cannot set the sandbox up: {error}"))
    }

    fn build(
        settings: &Settings,
        hidden: &[PathBuf],
        scope: &Scope,
        private: &Path,
    ) -> io::Result<Self> {
        let private = real_path(private)?;
        let temp = private.join("tmp");
        // What a run on untrusted input has cached is not kept for the next.
        let caches = match settings.home.of_project("caches", settings.origin()) {
            Ok(kept) if !settings.ephemeral && !settings.sandbox().is_strict() => {
                real_path(&std::path::absolute(kept)?)?
            }
            _ => private.join("caches"),
        };
        for folder in [&temp, &caches, &scope.spill] {
            create_private_dir(folder)?;
        }
        let ruleset = Ruleset::new()?;
        ruleset.allow(Path::new("/"), Access::List)?;
        let mut split = Vec::new();
        allow_reading(&ruleset, Path::new("/"), hidden, &mut split);
        for root in [&scope.project, &scope.spill].into_iter().chain(&scope.added) {
            ruleset.allow(root, Access::Read)?;
        }
        let writable = [writable(settings), vec![temp.clone(), caches.clone()]].concat();
        for root in &writable {
            ruleset.allow(root, Access::Write)?;
        }
        for device in HARMLESS_DEVICES {
            // A small root may lack it.
            let _ = ruleset.allow(Path::new(device), Access::Write);
        }
        let mut variables = vec![("TMPDIR", temp)];
        variables.extend(CACHES.split(' ').map(|name| (name, caches.join(name))));
        if !settings.network().is_empty() {
            for (name, default, kept) in STORES {
                let own = caches.join(name);
                if let Some(users) = xdg(name, default).filter(|_| !own.exists()) {
                    for part in kept.split(' ') {
                        link_files(&users.join(part), &own.join(part));
                    }
                }
                variables.push((name, own));
            }
            variables.push(("GOMODCACHE", caches.join("GOPATH/pkg/mod")));
        }
        let mode = if settings.network() == ["*"] { Mode::Online } else { Mode::Offline };
        let [own_git, common_git] = linked_git_folders(&settings.project).unwrap_or_default();
        let common_git = if writable.contains(&own_git) { common_git } else { PathBuf::new() };
        let mut orders = orders(mode, &private, &settings.allow_net, &common_git);
        orders.extend(writable.into_iter().map(OsString::from));
        Ok(Self { ruleset, orders, variables, split })
    }

    /// Says whether a file has appeared that the rules should let commands read.
    pub fn is_stale(&self) -> bool {
        self.split.iter().any(|(folder, time)| changed_at(folder) != *time)
    }
}

fn changed_at(folder: &Path) -> Option<SystemTime> {
    folder.metadata().ok()?.modified().ok()
}

pub fn orders(mode: Mode, registry: &Path, hosts: &[String], common_git: &Path) -> Vec<OsString> {
    vec![
        name_of(mode, &Mode::NAMES).into(),
        registry.into(),
        hosts.join(",").into(),
        common_git.into(),
    ]
}

/// Mirrors a folder with links to its files, which a command can read and replace but not change.
fn link_files(from: &Path, to: &Path) {
    if from.is_file() {
        let _ = create_private_dir(to.parent().unwrap_or(to)).and_then(|()| symlink(from, to));
    } else if !from.is_symlink() {
        for child in children(from) {
            link_files(&child, &to.join(child.file_name().unwrap_or_default()));
        }
    }
}

/// Landlock can only allow. To leave one folder out, everything beside the way to it is allowed.
fn allow_reading(
    ruleset: &Ruleset,
    path: &Path,
    hidden: &[PathBuf],
    split: &mut Vec<(PathBuf, Option<SystemTime>)>,
) {
    if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
        // What cannot be opened stays forbidden.
        let _ = ruleset.allow(path, Access::Read);
    } else if !hidden.iter().any(|hidden| hidden == path) {
        split.push((path.into(), changed_at(path)));
        for child in children(path).iter() {
            allow_reading(ruleset, child, hidden, split);
        }
    }
}
