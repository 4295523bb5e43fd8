//! Reads a project's settings for Claude Code. Only what tightens is taken: deny and ask rules, and
//! the hooks that guard. Everything else is named in one warning.

use super::hooks::{self, Parsed};
use super::keys::{map, one_of, texts};
use super::rule::{Rule, RuleKind, Target};
use super::trust::Trust;
use super::{Settings, file};
use crate::base::json::Node;
use std::path::Path;
use std::sync::Arc;

pub const CLAUDE_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// Says whether the file has hooks that Treadle would run, and so needs the user's trust.
pub(super) fn has_guards(path: &Path) -> bool {
    let text = file::read(path).ok().flatten().unwrap_or_default();
    let root = Node::parse(&text).unwrap_or_default();
    let events = root["hooks"].entries();
    events.iter().any(|(event, entries)| hooks::may_guard(event) && !entries.items().is_empty())
}

/// Makes a rule's relative path count from `folder`.
fn anchor(rule: &mut Rule, folder: &Path) {
    if let (Target::Reading | Target::Editing | Target::FileTool(_), Some(path)) =
        (&rule.target, &mut rule.pattern)
        && path.trim_end_matches('/').contains('/')
        && !["//", "~", "**/"].iter().any(|start| path.starts_with(start))
    {
        let inside = path.trim_start_matches("./").trim_start_matches('/');
        *path = format!("/{}/{inside}", folder.display());
    }
}

impl Settings {
    /// Applies a file of `folder`, which is the project or the top of its repository.
    pub(super) fn apply_claude_settings(
        &mut self,
        root: &Node,
        folder: &Path,
    ) -> Result<(), String> {
        let mut parsed = Parsed::default();
        let first_rule = self.rules.len();
        let is_own = folder == self.project;
        for (key, value) in map(root)? {
            let applied = match &**key {
                "$schema" => Ok(()),
                "permissions" => self.add_claude_rules(value, &mut parsed.left_out),
                "hooks" if is_own => self.add_claude_guards(value, &mut parsed),
                _ => {
                    parsed.left_out.push(format!("`{key}`"));
                    Ok(())
                }
            };
            applied.map_err(|cause| format!("{key}: {cause}"))?;
        }
        for mut hook in parsed.hooks {
            hook.of_project = true;
            hook.is_for_bash = true;
            self.hooks.push(hook);
        }
        if !is_own {
            for rule in &mut Arc::make_mut(&mut self.rules)[first_rule..] {
                anchor(rule, folder);
            }
        }
        if !parsed.left_out.is_empty() {
            self.warn_of_lack(&parsed.left_out.join(", "));
        }
        Ok(())
    }

    fn add_claude_rules(&mut self, lists: &Node, left_out: &mut Vec<String>) -> Result<(), String> {
        for (key, list) in map(lists)? {
            let Ok(kind @ (RuleKind::Deny | RuleKind::Ask)) = one_of(key, &RuleKind::NAMES) else {
                if !list.items().is_empty() {
                    left_out.push(format!("`permissions.{key}`"));
                }
                continue;
            };
            for text in texts(list)? {
                let tool = text.split('(').next().unwrap_or_default().trim();
                // Bare, these two would stand for every file, as they do in Treadle's own settings.
                let is_for_notebooks = ["NotebookEdit", "NotebookRead"].contains(&&*text);
                let meant =
                    if is_for_notebooks { format!("{text}(*.ipynb)") } else { text.clone() };
                match Rule::parse(kind, &meant, &self.source) {
                    Ok(rule) if rule.target != Target::Lacking => {
                        Arc::make_mut(&mut self.rules).push(rule)
                    }
                    // A rule that is wrong for one of our tools was meant to guard something.
                    Err(cause) if Target::parse(tool).is_ok() || Target::is_misspelt(tool) => {
                        return Err(cause);
                    }
                    _ => left_out.push(format!("the rule {text}")),
                }
            }
        }
        Ok(())
    }

    fn add_claude_guards(&mut self, events: &Node, parsed: &mut Parsed) -> Result<(), String> {
        for (event, entries) in map(events)?.iter().filter(|it| !it.1.items().is_empty()) {
            if !hooks::may_guard(event) || self.trust == Trust::Declined {
                parsed.left_out.push(format!("its {event} hooks"));
            } else if let Trust::Given(_) = self.trust {
                parsed.add_event(event, entries)?;
            } else {
                self.untrusted_guards = Some(self.source.clone());
            }
        }
        Ok(())
    }
}
