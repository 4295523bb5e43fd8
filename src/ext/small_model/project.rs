//! What a task names in the project, and reading those files for a small model. Only the project's
//! own state is consulted, so the task may be in any language.

use crate::config::hooks::HookEvent;
use crate::gate::Gate;
use crate::sys::io::read_limited;
use crate::workspace::encoding::{Document, visible};
use crate::workspace::walk::Walk;
use std::os::unix::fs::MetadataExt;

const MAX_NAMES: usize = 200;
const MAX_FILES: usize = 2000;
const MAX_FILE_BYTES: usize = 4 << 20;
const ARCHIVES: [&str; 6] = [".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip"];

/// All paths are as the model sees them.
#[derive(Default)]
pub struct Named {
    pub files: Vec<String>,
    pub folders: Vec<String>,
    /// These words look like files' names, and no file has them.
    pub new: Vec<String>,
    /// If no file is named, these are the ones whose extension is a word of the task.
    pub of_kind: Vec<String>,
    /// These are the first of all the project's files.
    pub all: Vec<String>,
    /// Every file that the task is about has these permissions.
    pub mode: u32,
}

/// Returns the words of a task that could be paths. Other scripts may touch them with no space.
pub fn path_words(task: &str) -> impl Iterator<Item = &str> {
    let is_latin = |c: char| c.is_alphanumeric() && c < '\u{250}';
    let words = task.split(move |c| !is_latin(c) && !"._-/".contains(c));
    let trimmed = words.map(|word| word.trim_end_matches(['.', '/']).trim_start_matches("./"));
    trimmed.filter(|word| !word.is_empty()).take(MAX_NAMES)
}

pub fn extension(path: &str) -> &str {
    base_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_archive(path: &str) -> bool {
    ARCHIVES.iter().any(|ending| path.ends_with(ending))
}

/// Reads a text file, if that needs no approval and no hook could object.
pub fn read_text(gate: &Gate, name: &str) -> Option<String> {
    let path = gate.scope.readable(name).ok()?;
    let is_guarded = gate.settings.hooks.iter().any(|hook| hook.when == HookEvent::PreToolUse);
    if is_guarded || is_archive(name) || !gate.may_show("read", &path, true) {
        return None;
    }
    let mut text = visible(&Document::decode(&read_limited(&path, MAX_FILE_BYTES).ok()?)?.text);
    gate.secrets.mask(&mut text);
    Some(text.replace("\r\n", "\n"))
}

impl Named {
    pub fn in_task(task: &str, gate: &Gate) -> Self {
        let project = &gate.scope.project;
        let walk = Walk::new(project, project).into_iter().flatten().take(MAX_FILES);
        let files = walk.filter(|it| it.kind.is_file() && gate.may_show("ls", &it.path, false));
        let mut named =
            Self { all: files.map(|it| gate.scope.show(&it.path)).collect(), ..Self::default() };
        for word in named.words_of(task) {
            named.add(&word, gate);
        }
        // Of two files with one name, the task means the one in the folder that it names.
        for (file, folder) in named.files.iter_mut().zip(named.folders.first()) {
            let inside = format!("{folder}/{file}");
            if named.all.contains(&inside) {
                *file = inside;
            }
        }
        // A value in a file, such as a host, can look like a name.
        let texts: Vec<_> = named.files.iter().filter_map(|file| read_text(gate, file)).collect();
        named.new.retain(|word| !texts.iter().any(|text| text.contains(word)));
        if named.files.is_empty() {
            let is_kind = |file: &&String| {
                path_words(task)
                    .any(|word| word.trim_start_matches('.').eq_ignore_ascii_case(extension(file)))
            };
            let is_inside = |file: &&String| {
                named.folders.is_empty()
                    || named.folders.iter().any(|it| file.starts_with(&format!("{it}/")))
            };
            named.of_kind = named.all.iter().filter(is_kind).filter(is_inside).cloned().collect();
            if named.of_kind.is_empty() {
                // The folder is where they are to go.
                named.of_kind = named.all.iter().filter(is_kind).cloned().collect();
            }
            let kinds = &named.of_kind;
            named.new.retain(|word| !kinds.iter().any(|file| file.ends_with(word)));
        }
        let found = named.pool().iter().filter_map(|file| project.join(file).metadata().ok());
        named.mode = found.fold(0o7777, |shared, file| shared & file.mode());
        named
    }

    /// Returns the task's words, of which a file's name is one even if it has spaces or other scripts.
    fn words_of(&self, task: &str) -> Vec<String> {
        let is_odd = |name: &&str| path_words(name).next() != Some(name) && name.contains('.');
        let odd = self.all.iter().flat_map(|file| [file, base_name(file)]).filter(is_odd);
        let longest = odd.filter(|name| task.contains(name)).max_by_key(|name| name.len());
        let Some((name, (before, after))) = longest.and_then(|it| Some((it, task.split_once(it)?)))
        else {
            return path_words(task).map(String::from).collect();
        };
        let mut words = self.words_of(before);
        words.push(name.into());
        words.extend(self.words_of(after));
        words
    }

    fn add(&mut self, word: &str, gate: &Gate) {
        let Ok(path) = gate.scope.readable(word) else { return };
        // People name a file without its folder, and in any letter case.
        let mut alike = self.all.iter().filter(|file| base_name(file).eq_ignore_ascii_case(word));
        let (list, name) = if path.is_dir() {
            (&mut self.folders, gate.scope.show(&path))
        } else if path.exists() {
            (&mut self.files, gate.scope.show(&path))
        } else if let (Some(only), None) = (alike.next(), alike.next()) {
            (&mut self.files, only.clone())
        } else if word.contains('.')
            && word.len() > 3
            && !word.starts_with(|c: char| c.is_ascii_digit())
        {
            (&mut self.new, word.into())
        } else {
            return;
        };
        if !list.contains(&name) {
            list.push(name);
        }
    }

    /// Returns the files that the task is about, or else all.
    pub fn pool(&self) -> &[String] {
        [&self.files, &self.of_kind].into_iter().find(|it| !it.is_empty()).unwrap_or(&self.all)
    }

    /// Returns the task without the names of its files, which say nothing of a line in them.
    pub fn rest_of(&self, task: &str) -> String {
        let names = self.files.iter().flat_map(|file| [file, base_name(file)]);
        names
            .chain(self.new.iter().map(String::as_str))
            .fold(task.into(), |task, name| task.replace(name, "|"))
    }
}
