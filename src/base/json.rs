//! JSON beyond derived types: a forgiving view for what servers and models send, and a
//! writer that builds a document in place, in the order in which it is written.

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::ops::Index;

/// A value takes two bytes to write and dozens to hold, so a limit on bytes is not enough.
const MAX_VALUES: usize = 500_000;
/// Past this many values, lists and maps give their spare room back.
const ROOMY_VALUES: usize = 1000;

/// A node is a parsed value that borrows its text and keeps key order. No lookup fails: what is
/// absent or of another type reads as empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Node<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(serde_json::Number),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<(Cow<'a, str>, Node<'a>)>),
}

/// Puts `\ufffd` in place of each escape of a surrogate that lacks its other half.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = Cow::from(json);
    let mut at = 0;
    while let Some(found) = json.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        match (unit(at), unit(at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at += 10,
            (Some(0xD800..=0xDFFF), _) => mended.to_mut().replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
        at += 2;
    }
    mended
}

impl<'a> Node<'a> {
    /// Half of a surrogate pair, as when JavaScript has cut a string, is read as U+FFFD.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text).or_else(|error| match without_lone_surrogates(text) {
            Cow::Borrowed(_) => Err(error),
            Cow::Owned(mended) => serde_json::from_str(&mended).map(Node::into_owned),
        })
    }

    fn into_owned(self) -> Node<'static> {
        let owned = |text: Cow<str>| Cow::Owned(text.into_owned());
        match self {
            Self::Null => Node::Null,
            Self::Bool(value) => Node::Bool(value),
            Self::Number(value) => Node::Number(value),
            Self::Text(text) => Node::Text(owned(text)),
            Self::List(items) => Node::List(items.into_iter().map(Self::into_owned).collect()),
            Self::Map(entries) => Node::Map(
                entries.into_iter().map(|(key, it)| (owned(key), it.into_owned())).collect(),
            ),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn str(&self) -> &str {
        self.as_str().unwrap_or("")
    }

    /// Returns a string as it is, null as nothing, and anything else as JSON.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Text(text) => text.as_ref().into(),
            other => to_string(other).into(),
        }
    }

    /// Returns a finite number, also if it came in quotes.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => number.as_f64(),
            other => other.str().trim().parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    /// Returns the number if it is whole and not negative.
    pub fn count(&self) -> Option<u64> {
        self.number().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|n| n as u64)
    }

    pub fn flag(&self) -> Option<bool> {
        match self.to_text().trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// Returns the items of a list. Any other value but null counts as a list of one.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Null => &[],
            Self::List(items) => items,
            other => std::slice::from_ref(other),
        }
    }

    pub fn entries(&self) -> &[(Cow<'a, str>, Self)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    /// Returns this value, or `other` if this one is null.
    pub fn or<'s>(&'s self, other: &'s Self) -> &'s Self {
        if self.is_null() { other } else { self }
    }
}

impl<'a> Index<&str> for Node<'a> {
    type Output = Node<'a>;

    fn index(&self, key: &str) -> &Self {
        self.entries().iter().rfind(|(name, _)| name == key).map_or(&Node::Null, |entry| &entry.1)
    }
}

impl<'a> Index<usize> for Node<'a> {
    type Output = Node<'a>;

    fn index(&self, at: usize) -> &Self {
        self.items().get(at).unwrap_or(&Node::Null)
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(value) => value.serialize(out),
            Self::Number(value) => value.serialize(out),
            Self::Text(value) => value.serialize(out),
            Self::List(items) => items.serialize(out),
            Self::Map(entries) => out.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl<'de> Deserialize<'de> for Node<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        NodeVisitor(&Cell::new(0)).deserialize(input)
    }
}

/// The visitor holds the count of a document's values so far.
#[derive(Clone, Copy)]
struct NodeVisitor<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for NodeVisitor<'_> {
    type Value = Node<'de>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Node<'de>, D::Error> {
        if self.0.replace(self.0.get() + 1) == MAX_VALUES {
            return Err(Error::custom("it passes the limit of 500,000 values and keys"));
        }
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for NodeVisitor<'_> {
    type Value = Node<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Node<'de>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'de>, E> {
        Ok(Node::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node<'de>, E> {
        Ok(serde_json::Number::from_f64(value).map_or(Node::Null, Node::Number))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Node<'de>, E> {
        Ok(Node::Text(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node<'de>, E> {
        Ok(Node::Text(value.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        if self.0.get() > ROOMY_VALUES {
            items.shrink_to_fit();
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node<'de>, A::Error> {
        let mut entries = Vec::with_capacity(8);
        while let Some((Node::Text(key), value)) = map.next_entry_seed(self, self)? {
            entries.push((key, value));
        }
        if self.0.get() > ROOMY_VALUES {
            entries.shrink_to_fit();
        }
        Ok(Node::Map(entries))
    }
}

/// This is JSON text that is stored and sent byte for byte.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct Raw(Box<RawValue>);

impl Raw {
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Self::from_text(to_string(value))
    }

    /// Returns the object that `fill` writes.
    pub fn object(fill: impl FnOnce(&mut Object)) -> Self {
        Self::from_bytes(object(fill))
    }

    /// Keeps `bytes` if they are JSON, and is null otherwise.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self::from_text(String::from_utf8(bytes).unwrap_or_default())
    }

    /// Keeps `text` if it is JSON, and is null otherwise.
    pub fn from_text(text: String) -> Self {
        Self(RawValue::from_string(text).unwrap_or_default())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn node(&self) -> Node<'_> {
        Node::parse(self.text()).unwrap_or_default()
    }
}

impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

pub fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    // Writing to memory fails only for a map with keys that are not text, or a path that is
    // not UTF-8. No type here has either.
    serde_json::to_writer(out, value).expect("the value has a JSON form");
}

/// Writes a string as [`write`] does, and several times quicker if it is short and plain.
pub fn write_text(out: &mut Vec<u8>, text: &str) {
    let needs_escape = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\');
    if text.len() > 64 || text.as_bytes().iter().any(needs_escape) {
        return write(out, text);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

pub fn to_string(value: &(impl Serialize + ?Sized)) -> String {
    let mut out = Vec::new();
    write(&mut out, value);
    String::from_utf8(out).unwrap_or_default()
}

/// Returns a value for people to read, an entry a line. Lines after the first start with `indent`.
pub fn indented(value: &Node, indent: &str) -> String {
    // JSON escapes the line ends in strings, so each one here is the printer's.
    serde_json::to_string_pretty(value).unwrap_or_default().replace('\n', &format!("\n{indent}"))
}

/// Returns the name that a plain enum's value has in JSON.
pub fn word(value: &impl Serialize) -> String {
    to_string(value).trim_matches('"').into()
}

/// Returns the bytes of the object that `fill` writes.
pub fn object(fill: impl FnOnce(&mut Object)) -> Vec<u8> {
    let mut out = Vec::new();
    fill(&mut Object::open(&mut out));
    out
}

/// Returns the bytes of the list that `fill` writes.
pub fn list(fill: impl FnOnce(&mut List)) -> Vec<u8> {
    let mut out = vec![b'['];
    fill(&mut List(&mut out));
    out
}

/// This is an object that is being written. Dropping it writes the closing brace.
pub struct Object<'a>(&'a mut Vec<u8>);

/// This is a list that is being written. Dropping it writes the closing bracket.
pub struct List<'a>(&'a mut Vec<u8>);

fn separate(out: &mut Vec<u8>) -> &mut Vec<u8> {
    if !matches!(out.last(), Some(b'{' | b'[')) {
        out.push(b',');
    }
    out
}

impl<'a> Object<'a> {
    pub fn open(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self(out)
    }

    /// Goes on with the object that `out` ends in.
    pub fn reopen(out: &'a mut Vec<u8>) -> Self {
        out.pop();
        Self(out)
    }

    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        write_text(separate(self.0), key);
        self.0.push(b':');
        self.0
    }

    pub fn put(&mut self, key: &str, value: &(impl Serialize + ?Sized)) -> &mut Self {
        write(self.key(key), value);
        self
    }

    pub fn put_text(&mut self, key: &str, text: &str) -> &mut Self {
        write_text(self.key(key), text);
        self
    }

    /// Leaves the key out if there is no value.
    pub fn put_some(&mut self, key: &str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.put(key, &value),
            None => self,
        }
    }

    /// Writes `prefix` and the base64 of `bytes` as one string, without a copy of either.
    pub fn put_base64(&mut self, key: &str, prefix: &str, bytes: &[u8]) -> &mut Self {
        use base64::Engine;
        let out = self.key(key);
        write(out, prefix);
        let start = out.len() - 1;
        out.reserve_exact(bytes.len() / 3 * 4 + 4096);
        out.resize(start + bytes.len().div_ceil(3) * 4, 0);
        let _ = base64::prelude::BASE64_STANDARD.encode_slice(bytes, &mut out[start..]);
        out.push(b'"');
        self
    }

    pub fn object(&mut self, key: &str) -> Object<'_> {
        Object::open(self.key(key))
    }

    pub fn list(&mut self, key: &str) -> List<'_> {
        self.key(key).push(b'[');
        List(self.0)
    }
}

impl List<'_> {
    pub fn push(&mut self, value: &(impl Serialize + ?Sized)) {
        write(separate(self.0), value);
    }

    pub fn object(&mut self) -> Object<'_> {
        Object::open(separate(self.0))
    }

    /// Goes on with the list's last item, if that is an object.
    pub fn last_object(&mut self) -> Option<Object<'_>> {
        self.0.ends_with(b"}").then(|| Object::reopen(self.0))
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        self.0.push(b'}');
    }
}

impl Drop for List<'_> {
    fn drop(&mut self) {
        self.0.push(b']');
    }
}
