//! Reads JSON into derived types, one level at a time. `serde_json` would compile a parser into
//! each struct's reader, which for the journal's records comes to about 60 kB more.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserialize, Deserializer, IntoDeserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Error, Result};
use std::fmt;

/// Reads the variant `name` of an enum from the JSON of its fields.
pub fn read_variant<'a, T: Deserialize<'a>>(name: &'a str, fields: &'a str) -> Result<T> {
    T::deserialize(MapAccessDeserializer::new(Members(vec![(name, Unparsed(fields))]).reader()))
}

/// The text of one JSON value.
struct Unparsed<'a>(&'a str);

/// An object's members, in order. No key of a derived type needs an escape.
struct Members<'a>(Vec<(&'a str, Unparsed<'a>)>);

impl<'a> Members<'a> {
    fn reader(self) -> impl MapAccess<'a, Error = Error> {
        MapDeserializer::new(self.0.into_iter())
    }
}

impl<'a> Unparsed<'a> {
    fn parser(&self) -> serde_json::Deserializer<serde_json::de::StrRead<'a>> {
        serde_json::Deserializer::from_str(self.0)
    }

    fn members(&self) -> Result<Members<'a>> {
        let mut parser = self.parser();
        let members = parser.deserialize_map(Members(Vec::new()))?;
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
        visitor.visit_map(self.members()?.reader())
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
            Members(vec![(serde_json::from_str(self.0)?, Unparsed("null"))])
        } else {
            self.members()?
        };
        if variant.0.len() != 1 {
            return Err(serde::de::Error::custom("a variant has exactly one name"));
        }
        visitor.visit_enum(MapAccessDeserializer::new(variant.reader()))
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple_struct identifier
    }
}
