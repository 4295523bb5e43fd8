//! Reads JSON into derived types, one level at a time. `serde_json` would compile a parser into
//! each struct's reader, which for the journal's records comes to about 60 kB more.

use super::json::Node;
use serde::de::value::{MapAccessDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Error, Result};
use std::fmt;

/// Reads the variant `name` of an enum from the JSON of its fields. An error names the field.
pub fn read_variant<'a, T: Deserialize<'a>>(name: &'a str, fields: &'a str) -> Result<T> {
    let variant = Members(vec![(Node::Text(name.into()), Unparsed(fields))], 0);
    T::deserialize(MapAccessDeserializer::new(variant))
}

/// The text of one JSON value.
#[derive(Clone, Copy)]
struct Unparsed<'a>(&'a str);

/// An object's members in order, and how many of them have been read.
struct Members<'a>(Vec<(Node<'a>, Unparsed<'a>)>, usize);

impl<'a> MapAccess<'a> for Members<'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.0
            .get(self.1)
            .map(|(key, _)| seed.deserialize(StrDeserializer::new(key.str())))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value> {
        let (key, value) = &self.0[self.1];
        self.1 += 1;
        seed.deserialize(*value).map_err(|error| in_field(key, error))
    }
}

/// Leaves out the error's position, which counts from the start of the one value.
fn in_field(key: &Node, error: Error) -> Error {
    let text = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    serde::de::Error::custom(format!("{}: {}", key.str(), text.trim_end_matches(&position)))
}

impl<'a> Unparsed<'a> {
    fn parser(&self) -> serde_json::Deserializer<serde_json::de::StrRead<'a>> {
        serde_json::Deserializer::from_str(self.0)
    }

    fn members(&self) -> Result<Members<'a>> {
        let mut parser = self.parser();
        let members = parser.deserialize_map(Members(Vec::new(), 0))?;
        parser.end().map(|()| members)
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> std::result::Result<Self, M::Error> {
        while let Some((key, value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, Unparsed(value.get())));
        }
        Ok(self)
    }
}

impl<'a> IntoDeserializer<'a, Error> for Unparsed<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

type Name = &'static str;

impl<'a> Deserializer<'a> for Unparsed<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.parser().deserialize_any(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.0 == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// A `RawValue` is read in this way.
    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: Name,
        visitor: V,
    ) -> Result<V::Value> {
        self.parser().deserialize_newtype_struct(name, visitor)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let items: Vec<&RawValue> = serde_json::from_str(self.0)?;
        SeqDeserializer::new(items.into_iter().map(|item| Unparsed(item.get())))
            .deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self.members()?)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: Name,
        _: &[Name],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: Name, _: &[Name], visitor: V) -> Result<V::Value> {
        let variant = if self.0.starts_with('"') {
            Members(vec![(Node::parse(self.0)?, Unparsed("null"))], 0)
        } else {
            self.members()?
        };
        if variant.0.len() != 1 {
            return Err(serde::de::Error::custom("a variant has exactly one name"));
        }
        visitor.visit_enum(MapAccessDeserializer::new(variant))
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple_struct identifier
    }
}
