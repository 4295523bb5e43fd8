//! Parses hooks as users write them, in JuCode's form or Claude Code's. The gate runs them.

use super::keys::{exact_text, field, map, name_of, names, one_of, seconds, text, unknown};
use super::rule::{Rule, RuleKind, Target};
use crate::base::json::Node;
use crate::base::text::{nearest, same_name, shell_word};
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

    /// Says whether the event's hooks can stop what is about to happen.
    pub fn guards(self) -> bool {
        matches!(self, Self::UserPromptSubmit | Self::PreToolUse)
    }
}

/// A session starts for one of these causes, which a `session_start` hook's matcher names.
pub const START_CAUSES: [&str; 3] = ["startup", "resume", "fork"];

/// `hooks` comes last, since the inner hooks inherit the other keys.
const KEYS: [&str; 9] =
    ["type", "command", "args", "timeout", "tools", "matcher", "if", "status_message", "hooks"];

#[derive(Default)]
pub struct Parsed {
    pub hooks: Vec<Hook>,
    /// The file has these events, keys and kinds of hook, which Treadle lacks. None is a guard.
    pub left_out: Vec<String>,
}

#[derive(Clone)]
pub struct Hook {
    pub when: HookEvent,
    pub command: String,
    pub timeout: Duration,
    /// `tools` and `matcher` pick the hook's tools. With neither, the hook is for all.
    tools: Vec<String>,
    matcher: Option<Regex>,
    /// The hook is only for the calls that this rule may cover.
    pub condition: Option<Rule>,
    /// The hook comes from the project, so it runs only while the project's files stay trusted.
    pub of_project: bool,
    /// The hook was written for Claude Code, where it may use what only bash has.
    pub is_for_bash: bool,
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
        let condition = self.condition.as_ref().map(|rule| format!(" if {}", rule.text));
        let condition = condition.unwrap_or_default();
        format!("{self} (tools: {tools}{condition}; {} s)", self.timeout.as_secs_f32())
    }

    /// Says whether the hook is for the tool that has these `names`, in Treadle and in other agents.
    pub fn is_for(&self, names: &[&str]) -> bool {
        let wanted = |name: &&str| {
            self.tools.iter().any(|tool| covers(tool, name))
                || self.matcher.as_ref().is_some_and(|matcher| matcher.is_match(name))
        };
        let is_for_all = self.matcher.is_none()
            && (self.tools.is_empty() || self.when == HookEvent::SessionStart);
        names.is_empty() || is_for_all || names.iter().any(wanted)
    }
}

/// As in rules, `mcp__server` and `mcp__server__*` stand for all of that server's tools.
fn covers(listed: &str, tool: &str) -> bool {
    let prefix = listed.strip_suffix('*').map_or(format!("{listed}__"), Into::into);
    same_name(listed, tool) || tool.to_ascii_lowercase().starts_with(&prefix.to_ascii_lowercase())
}

/// Parses events with their hooks, which may be inside an outer `hooks`.
pub fn parse(events: &Node) -> Result<Parsed, String> {
    let mut parsed = Parsed::default();
    parsed.add_events(events)?;
    Ok(parsed)
}

/// Says whether an unknown event may be a guard: one of ours misspelt, or another agent's.
pub(super) fn may_guard(event: &str) -> bool {
    let name = event.to_ascii_lowercase();
    let mut guards = ["pretooluse", "userpromptsubmit"].into_iter();
    let is_like_one = name.contains("tool") || nearest(&name, &mut guards).is_some();
    is_like_one && !name.starts_with("post")
}

impl Parsed {
    fn add_events(&mut self, events: &Node) -> Result<(), String> {
        for (name, entries) in map(events)? {
            if same_name(name, "hooks") {
                self.add_events(entries)?;
            } else if !["$schema", "description"].contains(&&**name) {
                self.add_event(name, entries)?;
            }
        }
        Ok(())
    }

    pub(super) fn add_event(&mut self, name: &str, entries: &Node) -> Result<(), String> {
        let when = match one_of(name, &HookEvent::NAMES) {
            Ok(when) => when,
            Err(cause) if may_guard(name) => return Err(cause),
            Err(_) => {
                self.leave_out(format!("the hook event `{name}`"));
                return Ok(());
            }
        };
        let plain = Hook {
            when,
            command: String::new(),
            timeout: Duration::from_secs(60),
            tools: Vec::new(),
            matcher: None,
            condition: None,
            of_project: false,
            is_for_bash: false,
            plugin_root: None,
        };
        for entry in entries.items() {
            self.add_entry(entry, plain.clone()).map_err(|cause| format!("{name}: {cause}"))?;
        }
        Ok(())
    }

    fn leave_out(&mut self, what: String) {
        if !self.left_out.contains(&what) {
            self.left_out.push(what);
        }
    }

    /// Adds a command, an object with one, or an object with a `matcher` and further `hooks`.
    fn add_entry(&mut self, entry: &Node, mut hook: Hook) -> Result<(), String> {
        if entry.as_str().is_some() {
            self.hooks.push(Hook { command: text(entry)?, ..hook });
            return Ok(());
        }
        let event = name_of(hook.when, &HookEvent::NAMES);
        let kind = entry["type"].as_str().unwrap_or("command");
        if !same_name(kind, "command") && !hook.when.guards() {
            self.leave_out(format!("{event} hooks of the type {kind}"));
            return Ok(());
        } else if !entry["if"].is_null() && !hook.when.guards() {
            self.leave_out(format!("{event} hooks that have an `if`"));
            return Ok(());
        }
        let entries = map(entry)?;
        let mut no_command = String::from("a hook needs a `command`");
        for (at, (key, _)) in entries.iter().enumerate() {
            if entries[..at].iter().any(|(earlier, _)| same_name(earlier, key)) {
                return Err(format!("`{key}` is given twice; keep one"));
            } else if !KEYS.iter().any(|known| same_name(known, key)) {
                self.leave_out(format!("the hook key `{key}`"));
                no_command = unknown(key, &mut KEYS.into_iter());
            }
        }
        let mut has_inner = false;
        for key in KEYS {
            field(entry, key, &mut |value| {
                if key != "hooks" {
                    return hook.set(key, value);
                }
                has_inner = !value.items().is_empty();
                value.items().iter().try_for_each(|inner| self.add_entry(inner, hook.clone()))
            })?;
        }
        if hook.command.is_empty() {
            return if has_inner { Ok(()) } else { Err(no_command) };
        } else if hook.when == HookEvent::SessionStart && !hook.is_for(&START_CAUSES) {
            self.leave_out(format!("{event} hooks for causes other than startup, resume and fork"));
        } else {
            self.hooks.push(hook);
        }
        Ok(())
    }
}

impl Hook {
    fn set(&mut self, key: &str, value: &Node) -> Result<(), String> {
        match key {
            "type" => one_of(&text(value)?, &[("command", ())])?,
            "command" => self.command = text(value)?,
            // With `args`, the command is only a program, and no word is split.
            "args" => {
                self.command = one_word(&self.command);
                for word in value.items() {
                    self.command += &format!(" {}", one_word(&exact_text(word)?));
                }
            }
            "timeout" => self.timeout = seconds(value)?,
            "tools" => {
                self.tools = names(value)?;
                // With a misspelt name, a guard would silently guard nothing.
                for tool in &self.tools {
                    Target::parse(tool)?;
                }
            }
            "matcher" if !matches!(value.to_text().trim(), "" | "*") => {
                let regex = Regex::new(&format!("(?i)^(?:{})$", value.to_text().trim()));
                self.matcher = Some(regex.map_err(|error| error.to_string())?)
            }
            "if" => self.condition = Some(Rule::parse(RuleKind::Ask, &text(value)?, "a hook")?),
            _ => {}
        }
        Ok(())
    }
}

/// Quotes a word for `sh`. Only the variables that hooks are given still expand.
fn one_word(text: &str) -> String {
    ["${CLAUDE_PROJECT_DIR}", "${CLAUDE_PLUGIN_ROOT}"]
        .iter()
        .fold(shell_word(text), |word, variable| {
            word.replace(variable, &format!("'\"{variable}\"'"))
        })
}
