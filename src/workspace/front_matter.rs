//! Reads the `---` block at the top of a Markdown file. People write it by eye, and much of it is
//! not valid YAML, so this takes top-level keys as one line of text each and rejects nothing.

use crate::base::json::Node;
use crate::base::text::same_name;
use std::path::Path;

pub struct Document<'a> {
    /// Each key is paired with the rest of its line and the lines up to the next key.
    fields: Vec<(&'a str, Vec<&'a str>)>,
    pub body: &'a str,
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"))
}

impl<'a> Document<'a> {
    /// Without a closed block that has a key in it, the whole text is the body.
    pub fn parse(text: &'a str) -> Self {
        Self::with_block(text).unwrap_or(Self { fields: Vec::new(), body: text })
    }

    fn with_block(text: &'a str) -> Option<Self> {
        let (_, mut rest) = text.trim_start().split_once('\n').filter(|(top, _)| is_fence(top))?;
        let mut fields: Vec<(&str, Vec<&str>)> = Vec::new();
        let mut key_indent = usize::MAX;
        let mut only_comments = true;
        while !rest.is_empty() {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            rest = after;
            if is_fence(line) || line.trim_end() == "..." {
                let is_block = only_comments || !fields.is_empty();
                return is_block.then_some(Self { fields, body: rest });
            }
            let content = line.trim_start();
            let indent = line.len() - content.len();
            if content.is_empty() || (content.starts_with('#') && indent <= key_indent) {
                continue;
            }
            only_comments = false;
            if indent <= key_indent
                && let Some((key, value)) = key_of(content)
            {
                key_indent = indent;
                fields.push((key, vec![value.trim()]));
            } else if let Some((_, lines)) = fields.last_mut() {
                lines.push(content.trim_end());
            }
        }
        None
    }

    /// Returns a key's value on one line, or "". Letter case, `-` and `_` do not matter in the key.
    pub fn get(&self, key: &str) -> String {
        let text = match self.lines(key) {
            [header, lines @ ..] if opens_block(header) => lines.join(" "),
            lines => unquoted(lines.join(" ").trim_start()).unwrap_or_else(|| {
                lines.iter().map(|line| without_comment(line)).collect::<Vec<_>>().join(" ")
            }),
        };
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Returns a key's values, written as `[a, b]`, as `a, b` or on lines that start with `-`.
    pub fn list(&self, key: &str) -> Vec<String> {
        let lines = self.lines(key);
        if let Ok(Node::List(items)) = Node::parse(&lines.join(" ")) {
            return items.iter().map(|item| item.to_text().into()).collect();
        }
        let items = lines.iter().flat_map(|line| without_comment(line).split(','));
        let bare = items
            .map(|item| item.trim_start_matches("- ").trim_matches(['[', ']', '"', '\'', ' ']));
        bare.filter(|item| !item.is_empty()).map(Into::into).collect()
    }

    fn lines(&self, key: &str) -> &[&'a str] {
        let found = self.fields.iter().find(|(name, _)| same_name(name, key));
        found.map_or(&[], |(_, lines)| lines)
    }
}

fn is_fence(line: &str) -> bool {
    line.starts_with("---") && line.trim_end().bytes().all(|byte| byte == b'-')
}

fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let plain = key.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    (plain && !key.is_empty() && !value.starts_with("//")).then_some((key, value))
}

/// Says whether `header` opens a block scalar, as `>`, `|-` and `>2+` do.
fn opens_block(header: &str) -> bool {
    let marks = without_comment(header).trim_end().strip_prefix(['>', '|']);
    marks.is_some_and(|marks| marks.chars().all(|c| c.is_ascii_digit() || "+-".contains(c)))
}

/// Only a `#` that stands alone begins a comment: `fixes #12` is meant as written.
fn without_comment(line: &str) -> &str {
    if line.starts_with("# ") { "" } else { line.split(" # ").next().unwrap_or(line) }
}

/// Returns what is between the quotes, if they enclose the whole value. Quotes that were left
/// unescaped inside are kept.
fn unquoted(value: &str) -> Option<String> {
    let mut chars = value.chars();
    let quote = chars.next().filter(|c| matches!(c, '"' | '\''))?;
    let mut text = String::new();
    while let Some(c) = chars.next() {
        let after = chars.as_str();
        text.push(match (quote, c) {
            ('\'', '\'') if after.starts_with('\'') => chars.next()?,
            ('"', '\\') if after.starts_with(['"', '\\', '/']) => chars.next()?,
            ('"', '\\') if after.starts_with(['n', 'r', 't', ' ']) => chars.next().map(|_| ' ')?,
            _ if c == quote && (after.is_empty() || after.trim_start().starts_with("# ")) => {
                return Some(text);
            }
            _ => c,
        });
    }
    None
}
