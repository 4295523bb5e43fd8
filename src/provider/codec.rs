//! Defines what each API supplies: an encoder for requests and a decoder for stream events.

use super::failure::Failure;
use super::reply_builder::ReplyBuilder;
use super::request::Request;
use crate::base::json::Node;

pub struct Dialect {
    /// Returns the path and the query that follow the base URL, for a model's id.
    pub path: fn(&str) -> (String, &'static str),
    /// This header takes the key. If it is empty, `Authorization: Bearer` does.
    pub key_header: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    pub body: fn(&Request) -> Vec<u8>,
    pub decoder: fn() -> Box<dyn Decoder>,
}

pub trait Decoder {
    fn event(&mut self, event: &Node, builder: &mut ReplyBuilder) -> Result<(), Failure>;

    /// Returns an event's text, if it brings nothing else and would mean the same with other text.
    fn lone_text<'a>(&self, _: &'a Node) -> Option<&'a str> {
        None
    }

    /// Hands over what the decoder still holds, once no more events will come.
    fn finish(&mut self, _: &mut ReplyBuilder) {}
}
