//! Finds the user's and the project's instruction files, and the files that they import.

use super::front_matter::is_markdown;
use super::ignore::Ignore;
use super::repository_root;
use super::scope::real_path;
use crate::base::text::from_saved;
use crate::config::Settings;
use crate::config::paths::expand;
use crate::journal::record::Section;
use crate::sys::folder::children;
use crate::sys::io::{open_regular, read_limited};
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: usize = 64 << 10;
const MAX_IMPORT_DEPTH: usize = 5;
const MAX_IMPORTED_BYTES: usize = 256 << 10;

/// Says whether the rules let the model see a path's name or, if the flag is set, its content.
pub type Visible<'a> = &'a dyn Fn(&Path, bool) -> bool;

pub struct Instructions<'a> {
    pub sections: Vec<Section>,
    pub warnings: Vec<String>,
    visible: Visible<'a>,
    /// A cloned repository could otherwise have any file on the machine sent to the provider.
    top: &'a Path,
    /// These real paths have been read, so that none is given twice.
    read: Vec<PathBuf>,
    imported_bytes: usize,
}

/// Follows the folders of the project that a turn's calls have used.
#[derive(Default)]
pub struct EnteredFolders {
    all: BTreeSet<PathBuf>,
    /// Nobody has looked for instructions in these yet. A folder comes before those inside it.
    pub new: Vec<PathBuf>,
}

impl EnteredFolders {
    pub fn note(&mut self, project: &Path, path: &Path) {
        let Ok(inside) = path.strip_prefix(project) else { return };
        let mut folder = project.to_path_buf();
        for name in inside {
            folder.push(name);
            if (folder != path || path.is_dir()) && self.all.insert(folder.clone()) {
                self.new.push(folder.clone());
            }
        }
    }
}

/// Returns the folder that Treadle was started in, or the project's if that is elsewhere.
fn working_folder(settings: &Settings) -> PathBuf {
    let current = std::env::current_dir().ok();
    current.filter(|it| it.starts_with(&settings.project)).unwrap_or(settings.project.clone())
}

impl<'a> Instructions<'a> {
    fn none(settings: &'a Settings, visible: Visible<'a>) -> Self {
        Self {
            sections: Vec::new(),
            warnings: Vec::new(),
            visible,
            top: repository_root(&settings.project).unwrap_or(&settings.project),
            read: Vec::new(),
            imported_bytes: 0,
        }
    }

    /// Reads the user's instructions, and then the project's from its root to the working folder.
    pub fn at_start(settings: &'a Settings, visible: Visible<'a>) -> Self {
        let mut found = Self::none(settings, visible);
        if settings.bare {
            return found;
        }
        if let Some(folder) = &settings.home.config {
            let bounds = real_path(folder).unwrap_or_default();
            for path in files_in(folder) {
                found.add(&path, &bounds, 0);
            }
        }
        if !settings.chat {
            let working = working_folder(settings);
            let folders: Vec<_> =
                working.ancestors().take_while(|it| it.starts_with(found.top)).collect();
            for folder in folders.into_iter().rev() {
                found.add_folder(folder);
            }
        }
        found
    }

    /// Reads the instructions of a folder of the project's, unless the start has covered it. One
    /// that git ignores holds other people's code.
    pub fn of_folder(settings: &'a Settings, visible: Visible<'a>, folder: &Path) -> Self {
        let mut found = Self::none(settings, visible);
        if !settings.bare
            && !settings.chat
            && !working_folder(settings).starts_with(folder)
            && !files_in(folder).is_empty()
            && !Ignore::above(folder, &settings.project).hide_all_of(folder)
        {
            found.add_folder(folder);
        }
        found
    }

    fn add_folder(&mut self, folder: &Path) {
        for path in files_in(folder) {
            if self.may_read(&path, self.top) {
                // There may be any number of rule files, so they share the imports' limit.
                let is_rule =
                    path.parent().is_some_and(|it| it != folder && !it.ends_with(".claude"));
                self.add(&path, self.top, usize::from(is_rule));
            }
        }
    }

    /// Warns of a file that lies outside `bounds`, or that the rules keep from the model.
    fn may_read(&mut self, path: &Path, bounds: &Path) -> bool {
        let is_secret = |real: &Path| {
            real.iter().any(|it| it == ".git" || it.as_encoded_bytes().starts_with(b".env"))
        };
        let may_read = real_path(path).is_ok_and(|real| {
            real.strip_prefix(bounds).is_ok_and(|inside| !is_secret(inside))
                && (bounds != self.top || (self.visible)(&real, true))
        });
        if !may_read {
            self.leave_out(path, "it is, or links to, a file that the model may not read");
        }
        may_read
    }

    fn leave_out(&mut self, path: &Path, cause: &str) {
        self.warnings.push(format!("{} is not used: {cause}", path.display()));
    }

    fn add(&mut self, path: &Path, bounds: &Path, depth: usize) {
        let real = real_path(path).unwrap_or(path.into());
        if self.read.contains(&real) {
            return;
        } else if depth > MAX_IMPORT_DEPTH
            || (depth > 0 && self.imported_bytes > MAX_IMPORTED_BYTES)
        {
            return self.leave_out(path, "imports may be five deep, and have 256 KiB in all");
        }
        self.read.push(real);
        let source = path.to_string_lossy().into_owned();
        let mut bytes = Vec::new();
        let read = open_regular(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        if let Err(error) = read {
            return self.leave_out(path, &error.to_string());
        }
        let mut note = String::new();
        if bytes.len() > MAX_FILE_BYTES {
            bytes.truncate(MAX_FILE_BYTES);
            let cut = format!("cut after its first {} KiB", MAX_FILE_BYTES >> 10);
            self.warnings
                .push(format!("{source} is {cut}; shorten it so that the model sees all of it"));
            note = format!("\n[This file is {cut}. Read it for the rest.]");
        }
        let text = from_saved(&bytes);
        if text.contains('\0') {
            return self.leave_out(path, "it is not text");
        } else if depth > 0 {
            self.imported_bytes += text.len();
        }
        if !text.trim().is_empty() {
            let text = format!("Instructions from {source}:\n{}{note}", text.trim());
            self.sections.push(Section { source, text });
        }
        for name in imports(&text) {
            let named = path.with_file_name("").join(expand(&name));
            let named = real_path(&named).unwrap_or(named);
            // Most words with an `@` are people or packages, and no file has their name.
            if !named.is_file() && name.ends_with(".md") {
                self.leave_out(
                    &named,
                    &format!("{} imports it, but it is no file", path.display()),
                );
            } else if named.is_file() && self.may_read(&named, bounds) {
                self.add(&named, bounds, depth + 1);
            }
        }
    }
}

/// Lists a folder's instruction files. Beside an `AGENTS.md`, a `CLAUDE.md` is commonly a copy, and
/// counts only if it imports that file, to add to it.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let agents = find(folder, "AGENTS.md");
    let adds = |path: &PathBuf| {
        let text = from_saved(&read_limited(path, MAX_FILE_BYTES).unwrap_or_default());
        imports(&text).iter().any(|name| name.ends_with("AGENTS.md"))
    };
    let claude = find(folder, "CLAUDE.md").filter(|path| agents.is_none() || adds(path));
    let local = Some(folder.join("CLAUDE.local.md")).filter(|path| path.exists());
    let own = folder.join(".claude");
    let mut files: Vec<_> =
        [agents, claude, find(&own, "CLAUDE.md"), local].into_iter().flatten().collect();
    let rules = children(&own.join("rules"))
        .into_iter()
        .flat_map(|path| [vec![path.clone()], children(&path)].concat());
    files.extend(rules.filter(|path| is_markdown(path)));
    files
}

/// Finds a file by its name in any letter case.
fn find(folder: &Path, wanted: &str) -> Option<PathBuf> {
    Some(folder.join(wanted)).filter(|path| path.exists()).or_else(|| {
        let names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name());
        names.filter(|name| name.eq_ignore_ascii_case(wanted)).min().map(|name| folder.join(name))
    })
}

/// Lists the `@path` words of a Markdown text that stand outside its code and its comments.
fn imports(text: &str) -> Vec<String> {
    let mut pieces = text.split("<!--");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    shown.extend(pieces.map(|piece| piece.split_once("-->").map_or(piece, |(_, after)| after)));
    let mut names = Vec::new();
    let mut is_fenced = false;
    // A space in a name is written with a backslash.
    for line in shown.replace("\\ ", "\0").lines().map(str::trim_start) {
        if line.starts_with("```") || line.starts_with("~~~") {
            is_fenced = !is_fenced;
        } else if !is_fenced {
            for word in line.split('`').step_by(2).flat_map(str::split_whitespace) {
                let Some(path) = word.trim_start_matches(['(', '*', '_']).strip_prefix('@') else {
                    continue;
                };
                let path = path.split('#').next().unwrap_or(path);
                names.push(
                    path.trim_end_matches(['.', ',', ';', ':', ')', '*', '_']).replace('\0', " "),
                );
            }
        }
    }
    names
}
