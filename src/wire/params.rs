//! What clients send, read into types at the door. One declaration gives the reader, its error
//! messages and the published schema, at a fraction of the size of derived deserializers.

use crate::base::json::Node;
use crate::base::text::clip;
use std::fmt;

/// Says what is wrong with a value, as in `input[0].text must be a string`.
pub struct BadParam {
    /// The keys and indices lead to the value. Each key has a dot before it.
    path: String,
    problem: String,
}

impl BadParam {
    /// Puts a key before the path.
    pub fn within(self, key: &str) -> Self {
        Self { path: format!(".{key}{}", self.path), ..self }
    }
}

impl From<String> for BadParam {
    fn from(problem: String) -> Self {
        Self { path: String::new(), problem }
    }
}

impl From<&str> for BadParam {
    fn from(problem: &str) -> Self {
        problem.to_owned().into()
    }
}

impl From<BadParam> for String {
    fn from(bad: BadParam) -> Self {
        bad.to_string()
    }
}

impl fmt::Display for BadParam {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.path.strip_prefix('.').unwrap_or(&self.path) {
            "" => f.write_str(&self.problem),
            path => write!(f, "{path} {}", self.problem),
        }
    }
}

pub trait Param<'a>: Sized {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam>;
}

fn must_be<T>(found: Option<T>, what: &str) -> Result<T, BadParam> {
    found.ok_or_else(|| demand(what))
}

fn demand(what: &str) -> BadParam {
    format!("must be {what}").into()
}

impl<'a> Param<'a> for &'a Node<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        must_be(Some(value).filter(|value| !value.is_null()), "given")
    }
}

impl<'a> Param<'a> for &'a str {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        must_be(value.as_str(), "a string")
    }
}

/// A string that is not blank.
#[derive(Clone, Copy)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub struct Filled<'a>(#[cfg_attr(test, schemars(length(min = 1)))] pub &'a str);

impl<'a> Param<'a> for Filled<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        let text = value.as_str().filter(|text| !text.trim().is_empty());
        must_be(text.map(Self), "a non-empty string")
    }
}

impl Param<'_> for bool {
    fn read(value: &Node) -> Result<Self, BadParam> {
        must_be(if let Node::Bool(value) = value { Some(*value) } else { None }, "true or false")
    }
}

impl Param<'_> for i64 {
    fn read(value: &Node) -> Result<Self, BadParam> {
        let number =
            value.number().filter(|it| matches!(value, Node::Number(_)) && it.fract() == 0.0);
        must_be(number.map(|number| number as i64), "a whole number")
    }
}

impl Param<'_> for u64 {
    fn read(value: &Node) -> Result<Self, BadParam> {
        must_be(i64::read(value)?.try_into().ok(), "0 or more")
    }
}

impl<'a, T: Param<'a>> Param<'a> for Option<T> {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        (!value.is_null()).then(|| T::read(value)).transpose()
    }
}

impl<'a, T: Param<'a>> Param<'a> for Vec<T> {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        let Node::List(items) = value else { return must_be(None, "a list") };
        let mut all = Vec::with_capacity(items.len());
        for item in items {
            let at_index =
                |bad: BadParam| BadParam { path: format!("[{}]{}", all.len(), bad.path), ..bad };
            all.push(T::read(item).map_err(at_index)?);
        }
        Ok(all)
    }
}

/// Reads one field. It is out of line, so that the binary holds it for each type and not for each field.
#[inline(never)]
pub fn field<'a, T: Param<'a>>(object: &'a Node<'a>, key: &str) -> Result<T, BadParam> {
    T::read(&object[key]).map_err(|bad| bad.within(key))
}

/// Returns the value's place among `words`.
pub fn which(value: &Node, words: &[&str]) -> Result<usize, BadParam> {
    let found = words.iter().position(|word| Some(*word) == value.as_str());
    found.ok_or_else(|| demand(&format!("one of {}", words.join(", "))))
}

/// Absent params count as an empty object. With `only`, any other key is refused.
pub fn check_object(value: &Node, only: Option<&[&str]>) -> Result<(), BadParam> {
    must_be(matches!(value, Node::Map(_) | Node::Null).then_some(()), "an object")?;
    let is_unknown = |key: &str| only.is_some_and(|known| !known.contains(&key));
    let unknown = value.entries().iter().find(|(key, _)| is_unknown(key));
    match unknown {
        Some((key, _)) => Err(BadParam::from("is not a known field").within(&clip(key, 80))),
        None => Ok(()),
    }
}

/// Declares structs that are read from objects. `name as "key"` gives a field's name on the wire,
/// and `closed` after a struct's name refuses other keys.
macro_rules! params {
    ($($(#[$doc:meta])* $name:ident $(<$life:lifetime>)? $($closed:ident)? {
        $($(#[$field_doc:meta])* $field:ident $(as $key:literal)?: $type:ty),* $(,)?
    })*) => {$(
        $(#[$doc])*
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $(#[cfg_attr(test, schemars(deny_unknown_fields))] #[doc = stringify!($closed)])?
        pub struct $name $(<$life>)? {
            $($(#[$field_doc])* $(#[cfg_attr(test, schemars(rename = $key))])? pub $field: $type),*
        }

        impl<'a> $crate::wire::params::Param<'a> for $name $(<$life>)? {
            fn read(value: &'a $crate::base::json::Node<'a>) -> Result<Self, $crate::wire::params::BadParam> {
                use $crate::wire::params as p;
                let keys: &[&str] = &[$([$($key,)? stringify!($field)][0]),*];
                let is_closed = !stringify!($($closed)?).is_empty();
                p::check_object(value, is_closed.then_some(keys))?;
                Ok(Self {$($field: p::field(value, [$($key,)? stringify!($field)][0])?),*})
            }
        }
    )*};
}

/// Declares enums that are read from one of several words. With `for`, each variant means the one
/// of the same name in that type.
macro_rules! words {
    ($name:ident for $type:ident { $($word:literal => $variant:ident),* $(,)? }) => {
        words! { $name { $($word => $variant),* } }

        impl $name {
            pub const MEANINGS: &[(&str, $type)] = &[$(($word, $type::$variant)),*];

            pub fn meaning(self) -> $type {
                Self::MEANINGS[self as usize].1
            }
        }
    };
    ($($name:ident { $($word:literal => $variant:ident),* $(,)? })*) => {$(
        #[derive(Clone, Copy, PartialEq)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub enum $name {
            $(#[cfg_attr(test, schemars(rename = $word))] $variant),*
        }

        impl $crate::wire::params::Param<'_> for $name {
            fn read(value: &$crate::base::json::Node) -> Result<Self, $crate::wire::params::BadParam> {
                $crate::wire::params::which(value, &[$($word),*]).map(|at| [$(Self::$variant),*][at])
            }
        }
    )*};
}

/// Declares `METHODS`, with a row for each: its name, its params, for the schema its result, and
/// a closure from the host and the params to what is made of them.
macro_rules! methods {
    ($host:ty => $made:ty; $($name:literal: $params:ident $(-> $result:ty)? = $run:expr;)*) => {
        type Method = fn($host, &$crate::base::json::Node) -> Result<$made, $crate::wire::params::BadParam>;

        const METHODS: &[(&str, Method)] = &[$(($name, |host, params| {
            let run: fn($host, $params) -> $made = $run;
            Ok(run(host, $crate::wire::params::Param::read(params)?))
        })),*];

        /// Finds a method, which fails if its params do not fit.
        pub(super) fn find(name: &str) -> Option<Method> {
            METHODS.iter().find(|row| row.0 == name).map(|row| row.1)
        }

        #[cfg(test)]
        pub fn schemas(types: &mut $crate::wire::schemas::Types) -> Vec<(String, serde_json::Value)> {
            vec![$({
                let schema = types.taken::<$params>();
                $(let schema = serde_json::json!({"params": schema, "result": types.sent::<$result>()});)?
                ($name.into(), schema)
            }),*]
        }
    };
}

pub(crate) use methods;
pub(crate) use params;
pub(crate) use words;
