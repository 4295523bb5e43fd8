//! Reads one skill or command: its front matter, and its text with the arguments put in.

use super::template::{RunInline, fill};
use crate::api::{Skill, SkillKind, TrustedProject};
use crate::base::text::{from_saved, one_line};
use crate::config::plugins::{SKILL_FILES, with_root};
use crate::config::trust;
use crate::sys::folder::is_absence;
use crate::sys::io::read_limited;
use crate::workspace::encoding::read_start;
use crate::workspace::front_matter::{Document, is_markdown};
use crate::workspace::repository_root;
use std::io;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: usize = 256 << 10;
const MAX_FRONT_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 1024;

/// Says whether a link may be followed. The user trusts a list of names, which does not show where
/// a link leads.
pub fn may_link(trusted: &TrustedProject, named: &Path, real: &Path) -> bool {
    let TrustedProject { home, project, .. } = trusted;
    let mut own =
        [&home.config, &home.state].into_iter().flatten().flat_map(|it| it.canonicalize());
    real.starts_with(named)
        || (real.starts_with(repository_root(project).unwrap_or(project))
            && !own.any(|own| {
                real.starts_with(&own) && (own == *project || !project.starts_with(&own))
            }))
}

/// Reads the skill's folder or the command's file at `path`. Anything else gives `None`.
pub(super) fn read(sort: SkillKind, path: &Path) -> io::Result<Option<Skill>> {
    let (file, own_name) = match sort {
        SkillKind::Skill => {
            let present = |file: &PathBuf| !file.symlink_metadata().is_err_and(|e| is_absence(&e));
            (SKILL_FILES.iter().map(|name| path.join(name)).find(present), path.file_name())
        }
        SkillKind::Command => (is_markdown(path).then(|| path.into()), path.file_stem()),
    };
    let (Some(file), Some(own_name)) = (file, own_name) else { return Ok(None) };
    let text = opening(&file)?;
    let document = Document::parse(&text);
    let own_name = own_name.to_string_lossy().replace(' ', "-");
    // A command's `name` is commonly a title, and people type the file's name.
    let stated = (sort == SkillKind::Skill).then(|| document.get("name"));
    let name = stated.into_iter().chain([own_name]).find(|name| can_be_typed(name));
    let mut description = document.get("description");
    if description.is_empty() {
        let mut lines = document.body.lines().map(|line| line.trim_matches(['#', '-', ' ']));
        description = lines.find(|line| !line.is_empty()).unwrap_or_default().into();
    }
    if description.is_empty() {
        return Err(io::Error::other("it is empty"));
    }
    Ok(Some(Skill {
        sort,
        name: name.ok_or_else(|| {
            io::Error::other("its name must be up to 64 letters, digits and `-_.:`")
        })?,
        description: one_line(&description, MAX_DESCRIPTION_BYTES),
        argument_hint: one_line(&document.get("argument-hint"), 200),
        of_project: false,
        path: file.canonicalize()?,
        unlisted: document.get("disable-model-invocation").eq_ignore_ascii_case("true"),
        trusted: None,
        plugin_root: None,
    }))
}

/// Returns the folder of a skill, if the model may read it. No link leads out of a project or a
/// plugin.
pub fn folder_of(skill: &Skill) -> Option<&Path> {
    if skill.sort != SkillKind::Skill {
        return None;
    }
    let folder = skill.path.parent()?;
    let bounds = skill.trusted.as_ref().map(|it| &it.project).or(skill.plugin_root.as_ref());
    let holds = |root: &PathBuf| root.canonicalize().is_ok_and(|root| folder.starts_with(root));
    bounds.is_none_or(holds).then_some(folder)
}

/// Returns the body as it is now, with the arguments put in. Its inline commands stay as they are.
pub fn expand(skill: &Skill, arguments: &str) -> Result<String, String> {
    expand_with(skill, arguments, &mut |command| format!("!`{command}`"))
}

/// Does the same, with what `run` returns in place of each inline command.
pub fn expand_with(skill: &Skill, arguments: &str, run: RunInline) -> Result<String, String> {
    let Skill { name, path, .. } = skill;
    let bytes = read_limited(path, MAX_FILE_BYTES)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if let Some(TrustedProject { home, project, fingerprint }) = skill.trusted.as_deref()
        && trust::fingerprint(home, project)? != *fingerprint
    {
        return Err(format!(
            "{name} is not used: the project's Treadle files have changed since they were trusted"
        ));
    }
    let numbered = skill.sort == SkillKind::Command;
    let mut text = from_saved(&bytes);
    if let Some(root) = &skill.plugin_root {
        text = with_root(&text, &root.to_string_lossy());
    }
    let body = fill(Document::parse(&text).body.trim(), arguments.trim(), numbered, run);
    let folder = path.parent().unwrap_or(path).display();
    Ok(match skill.sort {
        SkillKind::Skill => format!("Skill {name}. Its files are in {folder}\n\n{body}"),
        SkillKind::Command => body,
    })
}

/// Reads as much of a file as front matter may take up.
fn opening(path: &Path) -> io::Result<String> {
    let (text, file) = read_start(path, MAX_FRONT_BYTES)?;
    if file.len() > MAX_FILE_BYTES as u64 {
        let limit = MAX_FILE_BYTES >> 10;
        return Err(io::Error::other(format!("it is larger than the limit of {limit} KiB")));
    }
    if text.contains('\0') { Err(io::Error::other("it is not text")) } else { Ok(text) }
}

pub fn can_be_typed(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
}
