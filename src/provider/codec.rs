//! Defines the decoder of stream events that each API supplies.

use super::failure::Failure;
use super::reply_builder::ReplyBuilder;
use crate::base::json::Node;

/// Whether an event could be added to the reply.
pub type Decoded = Result<(), Failure>;

pub trait Decoder {
    fn event(&mut self, event: &Node, builder: &mut ReplyBuilder) -> Decoded;

    /// Returns an event's text, if it brings nothing else and would mean the same with other text.
    fn lone_text<'a>(&self, _: &'a Node) -> Option<&'a str> {
        None
    }

    /// Hands over what the decoder still holds, once no more events will come.
    fn finish(&mut self, _: &mut ReplyBuilder) {}
}
