//! Stores lasting approvals as allow rules, one to a line, in Treadle's own folder. In the project
//! they would be committed, and would count as a change to its trust.

use super::file;
use super::paths::{Home, project_key};
use super::rule::{Rule, RuleKind};
use crate::base::json::{self, Node};
use crate::base::text::from_saved;
use crate::sys::io::{create_private_dir, private_file};
use std::io::Write;
use std::path::{Path, PathBuf};

/// Returns the file of a project's grants or, with no project, of those for all projects.
fn path(home: &Home, project: Option<&Path>) -> Option<PathBuf> {
    let name = project.map_or("always".into(), project_key);
    Some(home.config.as_ref()?.join(format!("grants/{name}.jsonl")))
}

pub fn load(home: &Home, project: &Path) -> Result<Vec<Rule>, String> {
    let mut rules = Vec::new();
    for path in [None, Some(project)].into_iter().filter_map(|project| path(home, project)) {
        let source = path.to_string_lossy();
        let text = from_saved(&file::read_bytes(&path)?.unwrap_or_default());
        for (at, line) in text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let entry = Node::parse(line).map_err(|error| error.to_string());
            let rule =
                entry.and_then(|entry| Rule::parse(RuleKind::Allow, entry["allow"].str(), &source));
            rules.push(rule.map_err(|cause| {
                format!("{source}: line {}: {cause}; mend or remove that line", at + 1)
            })?);
        }
    }
    Ok(rules)
}

pub fn save(home: &Home, project: Option<&Path>, rule: &str) -> Result<(), String> {
    let path = path(home, project).ok_or("there is no config folder to save the approval in")?;
    Rule::parse(RuleKind::Allow, rule, "")?;
    let mut line = json::object(|entry| {
        entry.put("allow", rule).put_some("project", project.map(Path::to_string_lossy));
    });
    line.push(b'\n');
    // An editor may have left the last line without its end.
    let old = file::read_bytes(&path).ok().flatten().unwrap_or_default();
    if old.last().is_some_and(|end| *end != b'\n') {
        line.insert(0, b'\n');
    }
    // A single appending write needs no lock between processes.
    create_private_dir(path.parent().unwrap_or(&path)).map_err(file::unwritable(&path))?;
    let opened = private_file().append(true).create(true).open(&path);
    opened.and_then(|mut file| file.write_all(&line)).map_err(file::unwritable(&path))
}
