//! Decodes a response's bytes into a reply, for any API: its events, its errors and its end.

use super::codec::Decoder;
use super::failure::{self, Failure};
use super::reply_builder::ReplyBuilder;
use super::{anthropic, chat, gemini, responses, sse};
use crate::base::json::Node;
use crate::base::text::one_line;
use crate::config::model::Api;

pub struct Decoding {
    splitter: sse::Splitter,
    decoder: Box<dyn Decoder>,
    frame: Frame,
}

/// Remembers the JSON around the text of the last event. Most events differ from the one before
/// only in their text, and parsing each would cost as much as all else in a stream.
#[derive(Default)]
struct Frame {
    before: String,
    after: String,
}

impl Frame {
    /// Learns the frame around `text`. Text with escapes is a copy, and leaves no frame.
    fn learn(&mut self, event: &str, text: Option<&str>) {
        let start = text.and_then(|text| text.as_ptr().addr().checked_sub(event.as_ptr().addr()));
        let around =
            |(start, text): (usize, &str)| event.get(..start).zip(event.get(start + text.len()..));
        let (before, after) = start.zip(text).and_then(around).unwrap_or_default();
        before.clone_into(&mut self.before);
        after.clone_into(&mut self.after);
    }

    fn text_in<'a>(&self, event: &'a str) -> Option<&'a str> {
        let text = event.strip_prefix(&self.before)?.strip_suffix(&self.after)?;
        let is_plain = text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
        (is_plain && !self.before.is_empty()).then_some(text)
    }
}

impl Decoding {
    pub fn new(api: Api) -> Self {
        let decoder: Box<dyn Decoder> = match api {
            Api::Chat => Box::<chat::decode::Stream>::default(),
            Api::Responses => Box::<responses::decode::Stream>::default(),
            Api::Anthropic => Box::<anthropic::decode::Stream>::default(),
            Api::Gemini => Box::<gemini::decode::Stream>::default(),
        };
        Self { splitter: sse::Splitter::default(), decoder, frame: Frame::default() }
    }

    pub fn finish(mut self, builder: &mut ReplyBuilder) {
        self.decoder.finish(builder);
    }

    /// Decodes `bytes`, and says whether more are wanted. No bytes means the end of the stream.
    pub fn feed(&mut self, bytes: &[u8], builder: &mut ReplyBuilder) -> Result<bool, Failure> {
        let decoded = self.splitter.feed(bytes, &mut |event| {
            if builder.has_ended() {
                return Ok(());
            }
            if event.name.is_empty()
                && let Some(text) = self.frame.text_in(event.data)
            {
                builder.text(text);
                return builder.check_size();
            }
            match Node::parse(event.data) {
                // Errors come inside a 200 too, and Gemini wraps its own in a list.
                Ok(data) if event.name == "error" || failure::is_error(&data[0]) => {
                    Err(Failure::in_stream(&data[0]))
                }
                Ok(data) => {
                    self.frame.learn(event.data, self.decoder.lone_text(&data));
                    for item in data.items() {
                        self.decoder.event(item, builder)?;
                        builder.check_size()?;
                    }
                    Ok(())
                }
                Err(_) if event.data == "[DONE]" => {
                    builder.end();
                    Ok(())
                }
                Err(_) if event.name == "error" => {
                    Err(Failure::in_stream(&Node::Text(event.data.into())))
                }
                Err(_) if bytes.is_empty() && event.data.starts_with('{') => Ok(()),
                // Skipping a broken event could drop part of the answer or of a call.
                Err(error) if event.data.starts_with('{') => Err(Failure::passing(format!(
                    "the provider sent an event that is not JSON ({error})"
                ))),
                Err(_) if event.name == sse::NOT_A_STREAM => Err(Failure::fatal(format!(
                    "the server sent no model reply but this: {}. Check the base URL.",
                    one_line(event.data, 200)
                ))),
                Err(_) => Ok(()),
            }
        });
        builder.flush();
        decoded?;
        Ok(!builder.has_ended())
    }
}
