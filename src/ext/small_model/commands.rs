//! Turns a chosen action into a command. A tiny model makes paths up, so each is one that the task
//! names. With none, there is no command.

use super::action::{Action, interpreter};
use super::caution::is_modest;
use super::project::{Named, base_name, extension, is_archive, path_words};
use crate::base::json::Node;
use crate::base::text::shell_word;

/// No path is taken for an option.
fn word(path: &str) -> String {
    shell_word(&if path.starts_with('-') { format!("./{path}") } else { path.into() })
}

fn words<'a>(paths: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let words: Vec<_> = paths.into_iter().map(|path| word(path)).collect();
    (!words.is_empty()).then(|| words.join(" "))
}

/// `phrase` is what the task shares with the text of the first file.
pub fn command(
    action: Action,
    arguments: &Node,
    task: &str,
    named: &Named,
    phrase: Option<String>,
) -> Option<String> {
    let chosen = || named.files.iter().chain(&named.of_kind);
    let first = named.files.first().map(|path| word(path));
    let new = named.new.first().map(|path| word(path));
    let archive = named.pool().iter().find(|path| is_archive(path));
    Some(match action {
        Action::Rename => format!("mv -n {} {}", first?, new?),
        Action::Copy => {
            format!("cp -n {} {}", first?, new.or_else(|| words(named.folders.last()))?)
        }
        Action::SaveLines => format!("grep -Fe {} {} > {}", shell_word(&phrase?), first?, new?),
        Action::Move => {
            let folder = word(destination(arguments, task, named)?);
            format!("mkdir -p {folder} && mv -n {} {folder}", words(chosen())?)
        }
        Action::SetMode => format!("chmod {} {}", mode(arguments, task, named)?, words(chosen())?),
        Action::Pack => {
            let name = named.new.iter().find(|name| is_archive(name))?;
            let sources = words(chosen()).or_else(|| words(&named.folders))?;
            let packer = if name.ends_with(".zip") { "python3 -m zipfile -c" } else { "tar -caf" };
            format!("{packer} {} {sources}", word(name))
        }
        Action::Extract => {
            let name = word(archive?);
            let folder = named.folders.last().map_or(".".into(), |it| word(it));
            if archive?.ends_with(".zip") {
                format!("unzip -n {name} -d {folder}")
            } else {
                format!("tar -xkf {name} -C {folder}")
            }
        }
        Action::ListArchive if archive?.ends_with(".zip") => {
            format!("unzip -Z1 {}", word(archive?))
        }
        Action::ListArchive => format!("tar -tf {}", word(archive?)),
        Action::Run => {
            let mut scripts = named.pool().iter().filter(|path| interpreter(path).is_some());
            let (Some(script), None) = (scripts.next(), scripts.next()) else { return None };
            format!("{} {}", interpreter(script)?, word(script))
        }
        // As a patch, a removal can be undone.
        Action::Delete if chosen().all(|path| !path.contains('\n')) => {
            let lines: String = chosen().map(|path| format!("*** Delete File: {path}\n")).collect();
            chosen().next()?;
            format!("apply_patch <<'EOF'\n*** Begin Patch\n{lines}*** End Patch\nEOF")
        }
        _ => return None,
    })
}

/// Returns the folder that the model gave, if the task has it, or else the last that the task names.
fn destination<'a>(arguments: &Node, task: &'a str, named: &'a Named) -> Option<&'a str> {
    let given = base_name(arguments["folder"].str().trim_end_matches('/'));
    let in_task = path_words(task).find(|word| base_name(word) == given);
    let folder = in_task.or(named.folders.last().map(String::as_str));
    folder.filter(|folder| named.files.iter().all(|file| file != folder))
}

/// Returns the mode that the task spells out, or else the model's if that is safe.
fn mode(arguments: &Node, task: &str, named: &Named) -> Option<String> {
    let is_octal = |mode: &&str| matches!(mode.len(), 3 | 4) && mode.chars().all(|c| c.is_digit(8));
    let is_symbolic = |mode: &&str| {
        mode.contains(['+', '-', '=']) && mode.chars().all(|c| "ugoa+-=rwx,".contains(c))
    };
    let given = arguments["mode"].to_text();
    let given = Some(given.trim_start_matches("0o")).filter(|it| is_octal(it) || is_symbolic(it));
    let is_program = |path: &String| interpreter(path).is_some() || extension(path).is_empty();
    let given =
        given.filter(|mode| is_modest(mode, named.mode, named.pool().iter().all(is_program)));
    path_words(task).find(is_octal).or(given).map(String::from)
}
