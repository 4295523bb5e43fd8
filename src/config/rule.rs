//! Parses permission rules, such as `shell(git status:*)`, `read(*.pem)` and `mcp__server__tool`.
//! This is only their syntax; `policy` matches them.

use super::keys::{name_of, one_of};
use crate::base::text::{clip, nearest, same_name};
use crate::base::url::checked_host;

const MAX_RULE_BYTES: usize = 128 << 10;
const NO_BREAK: [char; 4] = ['\u{A0}', '\u{2007}', '\u{202F}', '\u{3000}'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RuleKind {
    Allow,
    Ask,
    Deny,
}

impl RuleKind {
    pub const NAMES: [(&str, Self); 3] =
        [("allow", Self::Allow), ("ask", Self::Ask), ("deny", Self::Deny)];
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Every,
    Shell,
    /// The rule binds whatever shows a file's content or name.
    Reading,
    /// The rule binds whatever changes a file.
    Editing,
    /// The rule binds one tool that takes a path.
    FileTool(&'static str),
    /// The rule binds any other tool, by a lower-case name that may have wildcards.
    Named(String),
    /// The rule is for something of Claude Code's that Treadle does not have, so it binds nothing.
    Lacking,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub kind: RuleKind,
    pub target: Target,
    /// The pattern is what the brackets hold or, for [`WEB_FETCH`], what follows `domain:`.
    pub pattern: Option<String>,
    /// `text` is the rule as it was written, and `source` is the file or flag that gave it.
    pub text: String,
    pub source: String,
}

static TARGETS: [(&str, Target); 22] = [
    ("*", Target::Every),
    ("shell", Target::Shell),
    ("bash", Target::Shell),
    ("exec_command", Target::Shell),
    ("read", Target::Reading),
    ("edit", Target::Editing),
    ("write", Target::Editing),
    ("apply_patch", Target::Editing),
    ("str_replace", Target::Editing),
    ("hashline_edit", Target::Editing),
    ("multi_edit", Target::Editing),
    ("notebook_edit", Target::Editing),
    ("grep", Target::FileTool("grep")),
    ("ripgrep", Target::FileTool("grep")),
    ("find", Target::FileTool("find")),
    ("glob", Target::FileTool("find")),
    ("ls", Target::FileTool("ls")),
    ("notebook_read", Target::Reading),
    ("power_shell", Target::Lacking),
    ("slash_command", Target::Lacking),
    ("enter_plan_mode", Target::Lacking),
    ("tool_search", Target::Lacking),
];

/// Rules for this tool may name hosts, as `domain:HOST` or `domain:*.HOST`.
pub const WEB_FETCH: &str = "web_fetch";

pub const JOB: &str = "job";
const SPAWN_AGENT: &str = "spawn_agent";
const SKILL: &str = "skill";

/// Each row has Claude Code's name for a tool, and ours.
const OTHER_NAMES: [(&str, &str); 7] = [
    ("task", SPAWN_AGENT),
    ("agent", SPAWN_AGENT),
    ("todo_write", "update_plan"),
    ("exit_plan_mode", "propose_plan"),
    ("ask_user_question", "ask_user"),
    ("bash_output", JOB),
    ("kill_shell", JOB),
];

/// These tools take neither a path nor a command.
const OTHER_TOOLS: &[&str] = &[
    JOB,
    SPAWN_AGENT,
    "wait_agent",
    "list_agents",
    "send_message",
    "close_agent",
    "update_plan",
    "propose_plan",
    "ask_user",
    "get_goal",
    "create_goal",
    "update_goal",
    SKILL,
    "memory_list",
    "memory_read",
    "memory_write",
    "memory_recall",
    WEB_FETCH,
    "web_search",
];

impl Target {
    /// A misspelt name is an error, since a deny rule with one would silently deny nothing.
    pub fn parse(name: &str) -> Result<Self, String> {
        if let Some((_, target)) = TARGETS.iter().find(|(known, _)| same_name(known, name)) {
            return Ok(target.clone());
        }
        let name = one_of(name, &OTHER_NAMES).unwrap_or(name);
        if let Some(own) = OTHER_TOOLS.iter().find(|own| same_name(own, name)) {
            return Ok(Self::Named((*own).into()));
        }
        let lower = name.to_ascii_lowercase();
        let external = lower.strip_prefix("mcp__").or(lower.strip_prefix("host__"));
        if external.is_some_and(|rest| !rest.is_empty() && !rest.contains([' ', ','])) {
            // An MCP tool's name has `_` where its server's name has one of these characters.
            return Ok(Self::Named(lower.replace(['.', '/', ':'], "_")));
        }
        let advice = match Self::nearest(name) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "write a rule such as shell(git status:*), read(*.pem) or edit(src/**)".into(),
        };
        Err(format!("there is no tool `{}`; {advice}", clip(name, 60)))
    }

    /// Says whether `name` has the letters of a tool's name, give or take one.
    pub(super) fn is_misspelt(name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        let lacks = |a: &str, b: &str| a.chars().filter(|c| *c != '_' && !b.contains(*c)).count();
        Self::nearest(&name).is_some_and(|near| lacks(near, &name) <= 1 && lacks(&name, near) <= 1)
    }

    fn nearest(name: &str) -> Option<&'static str> {
        let mut known = TARGETS.iter().map(|(name, _)| *name).chain(OTHER_TOOLS.iter().copied());
        nearest(name, &mut known)
    }
}

impl Rule {
    pub fn parse(kind: RuleKind, text: &str, source: &str) -> Result<Self, String> {
        let bad = |cause: &str| format!("bad rule `{}`: {cause}", clip(text, 120));
        if text.len() > MAX_RULE_BYTES {
            return Err(bad("it is longer than 128 KiB"));
        }
        let (name, brackets) = match text.split_once('(') {
            Some((name, rest)) => (name, rest.strip_suffix(')')),
            None => (text, Some("*")),
        };
        let written = brackets.ok_or_else(|| bad("it must end with `)`"))?.trim();
        let mut target = Target::parse(name.trim()).map_err(|cause| bad(&cause))?;
        // The pattern names a kind of subagent, and Treadle has no kinds.
        if target == Target::Named(SPAWN_AGENT.into()) && written != "*" {
            target = Target::Lacking;
        }
        let pattern = parse_pattern(written, &target).map_err(bad)?;
        // Text copied from a page has no-break spaces, and the rule would silently guard nothing.
        if target == Target::Shell && kind != RuleKind::Allow && written.contains(NO_BREAK) {
            return Self::parse(kind, &text.replace(NO_BREAK, " "), source);
        }
        Ok(Self { kind, target, pattern, text: text.into(), source: source.into() })
    }
}

/// Checks what a rule has in its brackets. Returns `None` if that covers every call.
fn parse_pattern(written: &str, target: &Target) -> Result<Option<String>, &'static str> {
    let pattern = if *target == Target::Shell { written } else { unquoted(written) };
    match (pattern, target) {
        ("*" | ":*", _) => Ok(None),
        ("", _) => Err("its brackets are empty; leave them out to mean every call"),
        (_, Target::Named(tool)) if tool == WEB_FETCH => match domain(pattern) {
            Some(hosts) if hosts == "*" => Ok(None),
            Some(hosts) => Ok(Some(hosts)),
            None => Err("write web_fetch(domain:HOST) or web_fetch(domain:*.HOST)"),
        },
        // What follows a skill's name stands for its arguments.
        (_, Target::Named(tool)) if tool == SKILL => {
            Ok(Some(pattern.trim_end_matches(" *").trim_end_matches(":*").into()))
        }
        (_, Target::Every | Target::Named(_)) => {
            Err("this tool takes no pattern; leave the brackets out")
        }
        _ if holds_another_rule(pattern) => Err("it holds several rules; give each by itself"),
        (_, Target::Shell | Target::Lacking) => Ok(Some(pattern.into())),
        _ => check_path(pattern).map(|()| Some(pattern.into())),
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {} ({})", name_of(self.kind, &RuleKind::NAMES), self.text, self.source)
    }
}

/// Detects `read(a),read(b)`, which would otherwise be one rule that matches nothing.
fn holds_another_rule(pattern: &str) -> bool {
    let next_name = |rest: &str| {
        rest.trim_start_matches([',', ' '])
            .split_once('(')
            .is_some_and(|(name, _)| Target::parse(name).is_ok())
    };
    pattern.split(')').skip(1).any(next_name)
}

/// Returns the hosts of a `domain:` pattern, spelt as they are in a URL.
fn domain(pattern: &str) -> Option<String> {
    let hosts = pattern.split_once(':').filter(|(key, _)| same_name(key, "domain"))?.1.trim();
    match hosts.strip_prefix("*.") {
        Some(parent) => Some(format!("*.{}", checked_host(parent)?)),
        None if hosts == "*" => Some(hosts.into()),
        None => checked_host(hosts),
    }
}

fn unquoted(text: &str) -> &str {
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or_else(|| within('\'')).unwrap_or(text)
}

/// Refuses a path pattern that would not match what its writer meant.
fn check_path(pattern: &str) -> Result<(), &'static str> {
    let mut bytes = pattern.bytes();
    let mut braces = 0u32;
    let mut in_class = false;
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next();
            }
            b'[' | b']' => in_class = byte == b'[',
            b'{' if !in_class => braces += 1,
            b'}' => braces = braces.saturating_sub(1),
            b',' if braces == 0 && !in_class => {
                return Err(r"write several paths as {a,b}, and a comma in a name as \,");
            }
            _ => {}
        }
    }
    match pattern.bytes().next() {
        Some(b'$') => Err(
            r"variables are not expanded; write the home folder as ~/, and a dollar in a name as \$",
        ),
        Some(b'!') => Err("a pattern cannot be negated; list what is meant"),
        _ if braces > 0 || in_class => Err("a `[` or `{` in it is never closed"),
        _ => Ok(()),
    }
}
