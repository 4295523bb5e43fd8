//! Parses hooks as users write them, in JuCode's form or Claude Code's. The gate runs them.

use super::keys::{fields, map, name_of, names, one_of, seconds, text};
use super::rule::Target;
use crate::base::json::Node;
use crate::base::text::same_name;
use regex_lite::Regex;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    Stop,
}

impl HookEvent {
    /// Claude Code's names differ from these only in case and underscores.
    pub const NAMES: [(&str, Self); 5] = [
        ("session_start", Self::SessionStart),
        ("user_prompt_submit", Self::UserPromptSubmit),
        ("pre_tool_use", Self::PreToolUse),
        ("post_tool_use", Self::PostToolUse),
        ("stop", Self::Stop),
    ];
}

#[derive(Clone)]
pub struct Hook {
    pub when: HookEvent,
    pub command: String,
    pub timeout: Duration,
    /// `tools` and `matcher` pick the hook's tools. With neither, the hook is for all.
    tools: Vec<String>,
    matcher: Option<Regex>,
    /// The hook comes from the project, so it runs only while the project's files stay trusted.
    pub of_project: bool,
    /// This folder holds the files of the plugin that the hook comes from.
    pub plugin_root: Option<PathBuf>,
}

impl std::fmt::Display for Hook {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}: {}", name_of(self.when, &HookEvent::NAMES), self.command)
    }
}

impl Hook {
    pub fn in_full(&self) -> String {
        let matcher = self.matcher.as_ref();
        let tools = matcher.map_or_else(|| self.tools.join("|"), |regex| regex.as_str().into());
        let tools = if tools.is_empty() { "all" } else { &tools };
        format!("{self} (tools: {tools}; {} s)", self.timeout.as_secs_f32())
    }

    /// Says whether the hook is for the tool that has these `names`, in Treadle and in other agents.
    pub fn is_for(&self, names: &[&str]) -> bool {
        let wanted = |name: &&str| {
            self.tools.iter().any(|tool| covers(tool, name))
                || self.matcher.as_ref().is_some_and(|matcher| matcher.is_match(name))
        };
        // A patch both edits and writes, so the hooks that guard those tools guard it too.
        let stands_for: &[&str] =
            if names.contains(&"apply_patch") { &["edit", "write", "str_replace"] } else { &[] };
        names.is_empty()
            || (self.tools.is_empty() && self.matcher.is_none())
            || names.iter().chain(stands_for).any(wanted)
    }
}

/// As in rules, `mcp__server` and `mcp__server__*` stand for all of that server's tools.
fn covers(listed: &str, tool: &str) -> bool {
    let prefix = listed.strip_suffix('*').map_or(format!("{listed}__"), Into::into);
    same_name(listed, tool) || tool.to_ascii_lowercase().starts_with(&prefix.to_ascii_lowercase())
}

/// Parses events with their hooks, which may be inside an outer `hooks`.
pub fn parse(events: &Node) -> Result<Vec<Hook>, String> {
    let mut hooks = Vec::new();
    for (name, entries) in map(events)? {
        if same_name(name, "hooks") {
            hooks.extend(parse(entries)?);
        } else if !["$schema", "description"].contains(&&**name) {
            let when = one_of(name, &HookEvent::NAMES)?;
            let plain = Hook {
                when,
                command: String::new(),
                timeout: Duration::from_secs(60),
                tools: Vec::new(),
                matcher: None,
                of_project: false,
                plugin_root: None,
            };
            for entry in entries.items() {
                parse_entry(entry, plain.clone(), &mut hooks)
                    .map_err(|cause| format!("{name}: {cause}"))?;
            }
        }
    }
    Ok(hooks)
}

/// Parses a command, an object with one, or an object with a `matcher` and further `hooks`.
fn parse_entry(entry: &Node, mut hook: Hook, hooks: &mut Vec<Hook>) -> Result<(), String> {
    if entry.as_str().is_some() {
        hooks.push(Hook { command: text(entry)?, ..hook });
        return Ok(());
    }
    // `hooks` comes last, since the inner hooks inherit the other keys.
    let keys = ["type", "command", "timeout", "tools", "matcher", "status_message", "hooks"];
    let before = hooks.len();
    fields(entry, &keys, &mut |key, value| {
        match key {
            "type" => one_of(&text(value)?, &[("command", ())])?,
            "command" => hook.command = text(value)?,
            "timeout" => hook.timeout = seconds(value)?,
            "tools" => {
                hook.tools = names(value)?;
                // With a misspelt name, a guard would silently guard nothing.
                for tool in &hook.tools {
                    Target::parse(tool)?;
                }
            }
            "matcher" if !matches!(value.to_text().trim(), "" | "*") => {
                let regex = Regex::new(&format!("(?i)^(?:{})$", value.to_text().trim()));
                hook.matcher = Some(regex.map_err(|error| error.to_string())?)
            }
            "hooks" => {
                for entry in value.items() {
                    parse_entry(entry, hook.clone(), hooks)?;
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    if !hook.command.is_empty() {
        hooks.push(hook);
    } else if hooks.len() == before {
        return Err("a hook needs a `command`".into());
    }
    Ok(())
}
