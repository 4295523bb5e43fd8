//! Edits the user's `config.json` in its text, so that comments, order and line endings stay. A
//! file that does not parse is never replaced, and a good one is never made bad.

use super::paths::Home;
use super::provider::Provider;
use super::{Settings, file};
use crate::base::json::{self, Node, Raw};
use crate::base::text::{from_utf16, or_latin1, same_name};
use crate::sys::folder;
use std::ops::Range;
use std::path::Path;

/// The keys of these objects are the user's own names, so `a-b` and `ab` are different.
const USER_KEYED: [&str; 5] = ["subagent_models", "providers", "mcp_servers", "headers", "env"];

type Change<'a> = &'a mut dyn FnMut(&mut Document) -> Result<(), String>;

/// Sets a nested key, or with no value removes it.
pub fn set(home: &Home, path: &[&str], value: Option<&Raw>) -> Result<(), String> {
    update(home, &mut |config| config.set(path, value))
}

/// Makes several changes as one: all are saved, or none.
pub fn update(home: &Home, change: Change) -> Result<(), String> {
    let path = home.config_file().unwrap_or_default();
    let _lock = folder::lock(home.config()?).map_err(file::unwritable(&path))?;
    let bytes = file::read_bytes(&path)?.unwrap_or_default();
    let saved = from_utf16(&bytes).unwrap_or_else(|| or_latin1(&bytes).into_owned());
    let text = saved.trim_start_matches('\u{FEFF}');
    let mut config = Document::parse(&path, text)?;
    let before = config.text.clone();
    let was_valid = config.settings().is_ok();
    let lone = config.unchosen_providers().filter(|names| names.len() == 1);
    change(&mut config)?;
    // A lone provider is in force without being named, and a second must not end that.
    if let Some([lone]) = lone.as_deref()
        && let Some(names @ [_, _, ..]) = config.unchosen_providers().as_deref()
        && names.contains(lone)
    {
        config.choose_provider(lone, lone)?;
    }
    if config.text == before {
        return Ok(());
    }
    file::parse_object(&path, &config.strict)?;
    if was_valid {
        config.settings()?;
    }
    let changed = saved[..saved.len() - text.len()].to_owned() + &config.text;
    // People link this file into a repository of their settings.
    file::write(&path.canonicalize().unwrap_or(path), changed.as_bytes())
}

/// Checks that a config could have `value` at `path`.
pub fn check(path: &[&str], value: &Raw) -> Result<(), String> {
    Settings::default().apply_json(&nested(path, value))
}

pub(super) fn nested<'a>(path: &[&'a str], value: &'a Raw) -> Node<'a> {
    path.iter().rfold(value.node(), |inner, name| Node::Map(vec![((*name).into(), inner)]))
}

/// A document is a JSON object as the user wrote it.
pub struct Document {
    text: String,
    /// This is `text` as strict JSON, with every byte in the same place.
    strict: String,
}

struct Member {
    name: String,
    start: usize,
    value: Range<usize>,
}

impl Document {
    fn parse(path: &Path, text: &str) -> Result<Self, String> {
        let mut document = Self { text: text.into(), strict: file::blank_extras(text.into()) };
        file::parse_object(path, &document.strict)?;
        if document.strict.trim().is_empty() {
            let lead = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            document.splice(text.len()..text.len(), &format!("{lead}{{}}\n"));
        }
        Ok(document)
    }

    /// Returns the settings that this file gives by itself.
    fn settings(&self) -> Result<Settings, String> {
        let mut settings = Settings::default();
        settings.apply_json(&Node::parse(&self.strict).unwrap_or_default())?;
        Ok(settings)
    }

    /// Lists the file's providers, unless it chooses one or has an address at its top.
    fn unchosen_providers(&self) -> Option<Vec<String>> {
        let settings = self.settings().ok()?;
        if settings.choice.provider.is_some() || self.get(&["base_url"]).is_some() {
            return None;
        }
        Some(settings.providers.names())
    }

    /// Says whether the file alone settles which provider is in force.
    pub fn has_provider(&self) -> bool {
        self.unchosen_providers().is_none_or(|names| names.len() == 1)
    }

    pub fn has_chosen(&self, provider: &str) -> bool {
        let chosen = self.settings().ok().and_then(|settings| settings.choice.provider);
        chosen.is_some_and(|chosen| chosen.eq_ignore_ascii_case(provider))
    }

    pub fn get(&self, path: &[&str]) -> Option<Raw> {
        let (range, depth) = self.descend(path);
        if depth < path.len() {
            return None;
        }
        Some(Raw::of(&Node::parse(&self.strict[range]).ok()?))
    }

    pub fn set(&mut self, path: &[&str], value: Option<&Raw>) -> Result<(), String> {
        let Some(value) = value else {
            while self.remove(path) {}
            return Ok(());
        };
        let (range, depth) = self.descend(path);
        match &self.strict[range.clone()] {
            found if depth == path.len() || found == "null" => {
                let text =
                    json::indented(&nested(&path[depth..], value), self.indent_at(range.start));
                self.splice(range, &text);
            }
            found if found.starts_with('{') => {
                self.append(range, path[depth], &nested(&path[depth + 1..], value));
            }
            _ => return Err(format!("`{}` is not an object", path[..depth].join("."))),
        }
        Ok(())
    }

    /// Makes `name` the provider in force. A model, address or key at the top of the file belongs
    /// to the provider chosen so far (`former`, if the file names none), and moves to its entry.
    pub fn choose_provider(&mut self, name: &str, former: &str) -> Result<(), String> {
        let settings =
            self.settings().map_err(|cause| format!("mend config.json first: {cause}"))?;
        let entry = settings.providers.get(settings.choice.provider.as_deref().unwrap_or(""));
        let unnamed = if self.get(&["base_url"]).is_some() { "custom" } else { former };
        let owner = settings.choice.provider.as_deref().unwrap_or(unnamed);
        for key in Provider::KEYS {
            let Some(mut value) = self.get(&[key]) else { continue };
            if key == "model" {
                // The entry has the model without its `provider/` prefix.
                value = Raw::of(&entry.and_then(|entry| entry.model.as_ref()));
            }
            self.set(&["providers", owner, key], Some(&value))?;
            self.set(&[key], None)?;
        }
        self.set(&["provider"], Some(&Raw::of(name)))
    }

    /// Finds the value at the longest prefix of `path` that exists, and that prefix's length.
    fn descend(&self, path: &[&str]) -> (Range<usize>, usize) {
        let mut range = self.skip_space(0)..self.strict.trim_end().len();
        for depth in 0..path.len() {
            let mut members = self.members(range.start);
            match position(&members, &path[..=depth]) {
                Some(at) => range = members.swap_remove(at).value,
                None => return (range, depth),
            }
        }
        (range, path.len())
    }

    /// Lists the members of the object that starts at `open`, if one does.
    fn members(&self, open: usize) -> Vec<Member> {
        let value_at = |at: usize| {
            let start = self.skip_space(at);
            let mut values = serde_json::Deserializer::from_str(&self.strict[start..]).into_iter();
            let value: Node = values.next()?.ok()?;
            Some((value, start..start + values.byte_offset()))
        };
        let mut members = Vec::new();
        let mut at = open;
        while self.strict[at..].starts_with(if at == open { '{' } else { ',' })
            && let Some((name, key)) = value_at(at + 1)
            && let Some((_, value)) = value_at(self.skip_space(key.end) + 1)
        {
            at = self.skip_space(value.end);
            members.push(Member { name: name.str().into(), start: key.start, value });
        }
        members
    }

    fn append(&mut self, object: Range<usize>, name: &str, value: &Node) {
        let last = self.members(object.start).pop();
        let name = json::to_string(name);
        let on_one_line = !self.text[object.clone()].contains('\n');
        if on_one_line && let Some(last) = &last {
            let end = last.value.end;
            return self.splice(end..end, &format!(", {name}: {}", json::to_string(value)));
        }
        let outer = self.indent_at(object.start);
        let indent =
            last.as_ref().map_or(format!("{outer}  "), |last| self.indent_at(last.start).into());
        let closing = if on_one_line { format!("\n{outer}") } else { String::new() };
        // The new member goes after any comment, which is about the member before it.
        let end = self.text[..object.end - 1].trim_end().len();
        let member = format!("\n{indent}{name}: {}{closing}", json::indented(value, &indent));
        self.splice(end..end, &member);
        if let Some(last) = last
            && self.comma_after(last.value.end).is_none()
        {
            self.splice(last.value.end..last.value.end, ",");
        }
    }

    /// Removes the key at `path`, and says whether there was one.
    fn remove(&mut self, path: &[&str]) -> bool {
        let Some((_, parents)) = path.split_last() else { return false };
        let (object, depth) = self.descend(parents);
        if depth < parents.len() {
            return false;
        }
        let members = self.members(object.start);
        let Some(at) = position(&members, path) else { return false };
        let Member { start, value, .. } = &members[at];
        let own_comma = self.comma_after(value.end);
        let earlier_comma =
            members[..at].last().and_then(|member| self.comma_after(member.value.end));
        if let Some(comma) = own_comma {
            self.text.remove(comma);
        }
        let before = self.text[..*start].trim_end_matches([' ', '\t']);
        let after = self.text[value.end..].trim_start_matches(' ');
        let rest_of_line = after.strip_prefix("\r\n").or(after.strip_prefix('\n'));
        let cut = match rest_of_line {
            Some(rest) if before.ends_with('\n') => before.len()..self.text.len() - rest.len(),
            _ => *start..self.text.len() - after.len(),
        };
        self.splice(cut, "");
        if own_comma.is_none()
            && let Some(comma) = earlier_comma
        {
            self.splice(comma..comma + 1, "");
        }
        true
    }

    /// Finds the comma that follows a value, even a trailing one, but none inside a comment.
    fn comma_after(&self, end: usize) -> Option<usize> {
        let text = self.text.as_bytes();
        let strict = self.strict.as_bytes();
        (end..=self.skip_space(end)).find(|at| text[*at] == b',' && strict[*at] != b' ')
    }

    fn skip_space(&self, at: usize) -> usize {
        self.strict.len() - self.strict[at..].trim_start().len()
    }

    fn indent_at(&self, at: usize) -> &str {
        let line = self.text[..at].rsplit('\n').next().unwrap_or("");
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    fn splice(&mut self, range: Range<usize>, new: &str) {
        let ending = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.text.replace_range(range, &new.replace('\n', ending));
        self.strict = file::blank_extras(self.text.clone());
    }
}

/// Finds the member that the last name of `path` means.
fn position(members: &[Member], path: &[&str]) -> Option<usize> {
    let (name, parents) = path.split_last()?;
    let is_user_keyed =
        parents.last().is_some_and(|last| USER_KEYED.iter().any(|key| same_name(key, last)));
    let alike = |member: &Member| {
        if is_user_keyed {
            member.name.eq_ignore_ascii_case(name)
        } else {
            same_name(&member.name, name)
        }
    };
    let exact = members.iter().rposition(|member| member.name == *name);
    exact.or_else(|| members.iter().position(alike))
}
