//! A tool's parameters, declared once for its schema, its checks and its error messages.

use crate::base::json::{Node, Raw};
use crate::base::text::{clip, same_name};
use std::borrow::Cow;

/// Other agents' tools take these arguments, which only say what a call is for.
const REMARKS: [&str; 8] = [
    "description",
    "explanation",
    "justification",
    "reason",
    "title",
    "summary",
    "comment",
    "thought",
];

/// These switches of theirs are always off here.
const OFF_ANYWAY: [&str; 5] =
    ["append", "multiline", "recursive", "login", "dangerously_disable_sandbox"];

#[derive(Clone, Copy, PartialEq)]
pub enum ParamKind {
    Text,
    Count,
    Flag,
    /// The text is the schema of the list's items.
    List(&'static str),
}

#[derive(Clone, Copy)]
pub struct Param {
    name: &'static str,
    kind: ParamKind,
    pub required: bool,
    about: &'static str,
    aliases: &'static [&'static str],
    /// The model is told of the parameter.
    is_listed: bool,
    /// A required parameter may be left out if this other one is given.
    unless: &'static str,
}

pub const fn required(name: &'static str, kind: ParamKind) -> Param {
    Param { name, kind, required: true, about: "", aliases: &[], is_listed: true, unless: "" }
}

pub const fn optional(name: &'static str, kind: ParamKind) -> Param {
    Param { required: false, ..required(name, kind) }
}

pub const PATH: Param = required("path", ParamKind::Text).or(&[
    "file_path",
    "file",
    "filename",
    "dir",
    "directory",
    "folder",
]);
pub const OPTIONAL_PATH: Param = Param { required: false, ..PATH };

impl Param {
    pub const fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }

    /// Adds the names that other agents use. Letter case and underscores never matter.
    pub const fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn unlisted(self) -> Self {
        Self { is_listed: false, ..self }
    }

    pub const fn unless(self, other: &'static str) -> Self {
        Self { unless: other, ..self }
    }

    fn answers_to(&self, key: &str) -> bool {
        [self.name].iter().chain(self.aliases).any(|name| same_name(name, key))
    }

    fn type_name(&self) -> &'static str {
        match self.kind {
            ParamKind::Text => "string",
            ParamKind::Count => "integer",
            ParamKind::Flag => "boolean",
            ParamKind::List(_) => "array",
        }
    }

    fn accepts(&self, value: &Node) -> bool {
        match self.kind {
            ParamKind::Text => matches!(value, Node::Text(_) | Node::Number(_)),
            ParamKind::Count => value.count().is_some(),
            ParamKind::Flag => value.flag().is_some(),
            ParamKind::List(_) => true,
        }
    }
}

pub fn schema(params: &[Param]) -> Raw {
    Raw::object(|schema| {
        let mut properties = schema.put("type", "object").object("properties");
        for param in params.iter().filter(|param| param.is_listed) {
            let mut property = properties.object(param.name);
            property.put("type", param.type_name());
            if let ParamKind::List(items) = param.kind {
                property.put_some("items", Node::parse(items).ok());
            }
            if !param.about.is_empty() {
                property.put("description", param.about);
            }
        }
        drop(properties);
        let has_stand_in = |param: &Param| params.iter().any(|other| other.name == param.unless);
        let required = params.iter().filter(|param| param.required && !has_stand_in(param));
        let required = required.map(|param| param.name);
        schema.put("required", &required.collect::<Vec<_>>());
    })
}

pub fn usage(tool: &str, params: &[Param]) -> String {
    let describe = |param: &Param| {
        let note = if param.required { "" } else { " (optional)" };
        format!("\"{}\": {}{note}", param.name, param.type_name())
    };
    let params: Vec<_> = params.iter().filter(|param| param.is_listed).map(describe).collect();
    format!("Call {tool} again with {{{}}}.", params.join(", "))
}

/// Returns the value of the argument that says what a call of `tool` is about.
pub fn subject(arguments: &str, tool: &str, first: Option<&Param>) -> String {
    let is_subject = |key: &str| first.is_some_and(|param| param.answers_to(key));
    let given = Node::parse(arguments).unwrap_or_default();
    let found = given.entries().iter().rfind(|(key, value)| is_subject(key) && !value.is_null());
    let Some((_, value)) = found else { return String::new() };
    // Questions and steps are known by their words, not by their JSON.
    let words = value.items().iter().filter_map(|it| it["question"].or(&it["step"]).as_str());
    let words = words.collect::<Vec<_>>().join("; ");
    if words.is_empty() || !matches!(tool, "ask_user" | "update_plan") {
        value.to_text().into()
    } else {
        words
    }
}

/// Holds arguments that fit a tool's parameters, under their declared names.
pub struct Args<'a>(pub(super) Node<'a>);

type ReadEntry<T> = fn(&Node) -> Result<T, String>;

impl<'a> Args<'a> {
    pub fn parse(text: &'a str, params: &[Param]) -> Result<Self, String> {
        let parsed = Node::parse(text)
            .map_err(|error| format!("The arguments are not valid JSON ({error})."))?;
        let Node::Map(given) = parsed else {
            return Err("The arguments must be a JSON object.".into());
        };
        let mut entries: Vec<(Cow<str>, Node)> = Vec::new();
        let mut unknown = None;
        for (key, value) in given {
            let Some(param) = params.iter().find(|param| param.answers_to(&key)) else {
                // Ignoring `append` or `multiline` would do something other than what was meant.
                let is_remark = REMARKS.iter().any(|remark| same_name(remark, &key));
                let is_default = value.flag() == Some(false)
                    && OFF_ANYWAY.iter().any(|name| same_name(name, &key));
                if !is_remark && !is_default && !value.to_text().is_empty() {
                    unknown.get_or_insert(key);
                }
                continue;
            };
            // Some models fill every optional argument with an empty value.
            if value.is_null() || (!param.required && value.as_str() == Some("")) {
                continue;
            } else if !param.accepts(&value) {
                let name = param.name;
                let kind = param.type_name();
                let found = value.to_text();
                let range = if param.kind == ParamKind::Count { ", from 0 up" } else { "" };
                let found = clip(&found, 60);
                return Err(format!("`{name}` must be of type {kind}{range}, not {found}."));
            }
            if entries.iter().any(|(name, earlier)| name == param.name && *earlier != value) {
                return Err(format!("`{}` is given twice, with different values.", param.name));
            }
            entries.push((param.name.into(), value));
        }
        let args = Self(Node::Map(entries));
        let is_missing = |param: &&Param| {
            param.required
                && args.0[param.name].is_null()
                && args.0[param.unless].items().is_empty()
        };
        match (params.iter().find(is_missing), unknown) {
            (Some(missing), _) => Err(format!("`{}` is missing.", missing.name)),
            (None, Some(key)) => Err(format!("There is no argument `{}`.", clip(&key, 60))),
            (None, None) => Ok(args),
        }
    }

    /// Returns an argument as text, which is empty if the argument is absent.
    pub fn text(&self, name: &str) -> String {
        self.0[name].to_text().into()
    }

    pub fn given(&self, name: &str) -> Option<String> {
        (!self.0[name].is_null()).then(|| self.text(name))
    }

    pub fn filled(&self, name: &str) -> Result<String, String> {
        let text = Some(self.text(name)).filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| format!("`{name}` is empty. Call again with it filled in."))
    }

    /// Some models send a list as JSON inside a string, or one item without brackets.
    pub fn list(&self, name: &str) -> Result<Node<'_>, String> {
        match self.0[name].as_str().filter(|text| text.trim_start().starts_with('[')) {
            Some(text) => Node::parse(text)
                .map_err(|error| format!("`{name}` is not a valid list ({error}).")),
            None => Ok(self.0[name].clone()),
        }
    }

    /// Returns a number. Zero counts as absent.
    pub fn count(&self, name: &str) -> Option<u64> {
        self.0[name].count().filter(|count| *count > 0)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0[name].flag() == Some(true)
    }
}

/// Cuts a short text of the model's, such as a title, to a line's length.
pub fn line(text: &str) -> String {
    clip(text.trim(), 1000).into()
}

/// Reads each entry of a list that may have `limit` of them.
pub fn each<T>(list: &Node, limit: usize, read: ReadEntry<T>) -> Result<Vec<T>, String> {
    if list.items().len() > limit {
        return Err(format!("That is too many entries. Send at most {limit}."));
    }
    list.items().iter().map(read).collect()
}

/// Returns an entry's text: what is under `key`, or the entry itself if it is a string.
pub fn text_in(entry: &Node, key: &str) -> Result<String, String> {
    let text = entry[key].or(&entry["content"]).or(entry).as_str().map(line);
    text.filter(|text| !text.is_empty()).ok_or_else(|| format!("Each entry needs a `{key}`."))
}
