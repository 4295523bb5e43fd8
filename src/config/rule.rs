//! Permission rules as users write them: `shell(git status:*)`, `read(*.pem)`, `mcp__server__tool`.
//! This is only their syntax; `policy` matches them.

use super::keys::name_of;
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
    /// Whatever shows a file's content or name.
    Reading,
    /// Whatever changes a file.
    Editing,
    /// One tool that takes a path.
    FileTool(&'static str),
    /// Any other tool, by its lower-case name, which may have wildcards.
    Named(String),
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub effect: RuleKind,
    pub target: Target,
    /// What is in the brackets; for [`WEB_FETCH`], what follows `domain:`.
    pub pattern: Option<String>,
    /// As written, and where: a file's path or a flag.
    pub text: String,
    pub source: String,
}

static TARGETS: [(&str, Target); 17] = [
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
];

/// Its rules may name hosts, as `domain:HOST` or `domain:*.HOST`.
pub const WEB_FETCH: &str = "web_fetch";

/// Treadle's tools that take neither a path nor a command.
const OTHER_TOOLS: &[&str] = &[
    "spawn_agent",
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
    "skill",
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
        let lower = name.to_ascii_lowercase();
        let is_outside_tool = ["mcp__", "host__"]
            .iter()
            .any(|prefix| lower.len() > prefix.len() && lower.starts_with(prefix));
        let own = OTHER_TOOLS
            .iter()
            .find(|own| same_name(own, name))
            .map(|own| Self::Named((*own).into()));
        let known = TARGETS.iter().find(|(known, _)| same_name(known, name));
        match known.map(|(_, target)| target.clone()).or(own) {
            Some(target) => Ok(target),
            // An MCP tool's name has `_` where its server has one of these.
            None if is_outside_tool && !lower.contains([' ', ',']) => {
                Ok(Self::Named(lower.replace(['.', '/', ':'], "_")))
            }
            None => {
                let near = nearest(
                    name,
                    &mut TARGETS.iter().map(|row| row.0).chain(OTHER_TOOLS.iter().copied()),
                );
                let advice = near.map_or(
                    "write a rule such as shell(git status:*), read(*.pem) or edit(src/**)".into(),
                    |near| format!("did you mean `{near}`?"),
                );
                Err(format!("there is no tool `{}`; {advice}", clip(name, 60)))
            }
        }
    }
}

impl Rule {
    pub fn parse(effect: RuleKind, text: &str, source: &str) -> Result<Self, String> {
        let bad = |cause: &str| format!("bad rule `{}`: {cause}", clip(text, 120));
        let (name, pattern) = match text.split_once('(') {
            _ if text.len() > MAX_RULE_BYTES => return Err(bad("it is longer than 128 KiB")),
            Some((name, rest)) => (
                name,
                Some(rest.strip_suffix(')').ok_or_else(|| bad("it must end with `)`"))?.trim()),
            ),
            None => (text, None),
        };
        let target = Target::parse(name.trim()).map_err(|cause| bad(&cause))?;
        let of_path = target != Target::Shell;
        let pattern = pattern.map(|pattern| if of_path { unquoted(pattern) } else { pattern });
        let pattern = pattern.filter(|pattern| !matches!(*pattern, "*" | ":*"));
        let rule = |pattern| Self {
            effect,
            target: target.clone(),
            pattern,
            text: text.into(),
            source: source.into(),
        };
        let mistake = pattern.filter(|_| of_path).and_then(path_mistake);
        match (pattern, &target) {
            (Some(""), _) => Err(bad("its brackets are empty; leave them out to mean every call")),
            (Some(pattern), Target::Named(tool)) if tool == WEB_FETCH => domain(pattern)
                .map(|hosts| rule(Some(hosts).filter(|hosts| hosts != "*")))
                .ok_or_else(|| bad("write web_fetch(domain:HOST) or web_fetch(domain:*.HOST)")),
            (Some(_), Target::Every | Target::Named(_)) => {
                Err(bad("this tool takes no pattern; leave the brackets out"))
            }
            (Some(pattern), _) if holds_another_rule(pattern) => {
                Err(bad("it holds several rules; give each by itself"))
            }
            _ if mistake.is_some() => Err(bad(mistake.unwrap_or_default())),
            // Text copied from a page has no-break spaces, and the rule would silently guard nothing.
            (Some(pattern), Target::Shell)
                if effect != RuleKind::Allow && pattern.contains(NO_BREAK) =>
            {
                Self::parse(effect, &text.replace(NO_BREAK, " "), source)
            }
            _ => Ok(rule(pattern.map(Into::into))),
        }
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {} ({})", name_of(self.effect, &RuleKind::NAMES), self.text, self.source)
    }
}

/// As in `read(a),read(b)`, which would otherwise be one rule that matches nothing.
fn holds_another_rule(pattern: &str) -> bool {
    let next_name = |rest: &str| {
        rest.trim_start_matches([',', ' '])
            .split_once('(')
            .is_some_and(|(name, _)| Target::parse(name).is_ok())
    };
    pattern.split(')').skip(1).any(next_name)
}

/// The hosts of a `domain:` pattern, spelt as a URL's are.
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

/// What would make a path pattern match other than its writer meant, which is mostly nothing.
fn path_mistake(pattern: &str) -> Option<&'static str> {
    let (mut bytes, mut braces, mut in_class) = (pattern.bytes(), 0u32, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'[' | b']' => in_class = byte == b'[',
            b'{' if !in_class => braces += 1,
            b'}' => braces = braces.saturating_sub(1),
            b',' if braces == 0 && !in_class => {
                return Some(r"write several paths as {a,b}, and a comma in a name as \,");
            }
            _ => {}
        }
    }
    match pattern.bytes().next() {
        Some(b'$') => Some(
            r"variables are not expanded; write the home folder as ~/, and a dollar in a name as \$",
        ),
        Some(b'!') => Some("a pattern cannot be negated; list what is meant"),
        _ => (braces > 0 || in_class).then_some("a `[` or `{` in it is never closed"),
    }
}
