//! From a response's bytes to a draft, for any API: events, the errors among them, and the end.

use super::codec::Decoder;
use super::failure::{self, Failure};
use super::reply_builder::ReplyBuilder;
use super::{dialect, sse};
use crate::base::json::Node;
use crate::base::text::one_line;
use crate::config::model::Api;

pub struct Decoding {
    splitter: sse::Splitter,
    decoder: Box<dyn Decoder>,
    frame: Frame,
}

/// What stood around the text of the last event. Most events differ from the one before only in
/// their text, and parsing each would cost as much as all else in a stream.
#[derive(Default)]
struct Frame {
    before: String,
    after: String,
}

impl Frame {
    /// Text with escapes was copied out of the event, and leaves no frame.
    fn learn(&mut self, event: &str, text: Option<&str>) {
        let start = text.and_then(|it| it.as_ptr().addr().checked_sub(event.as_ptr().addr()));
        let around = start
            .zip(text)
            .and_then(|(start, text)| event.get(..start).zip(event.get(start + text.len()..)));
        let (before, after) = around.unwrap_or_default();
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
        Self {
            splitter: sse::Splitter::default(),
            decoder: (dialect(api).decoder)(),
            frame: Frame::default(),
        }
    }

    pub fn finish(mut self, draft: &mut ReplyBuilder) {
        self.decoder.finish(draft);
    }

    /// Says whether more is wanted. No bytes means the end of the stream.
    pub fn feed(&mut self, bytes: &[u8], draft: &mut ReplyBuilder) -> Result<bool, Failure> {
        let decoded = self.splitter.feed(bytes, &mut |event| {
            if draft.has_ended() {
                return Ok(());
            } else if let Some(text) =
                self.frame.text_in(event.data).filter(|_| event.name.is_empty())
            {
                draft.text(text);
                return draft.check_size();
            }
            match Node::parse(event.data) {
                // Errors come inside a 200 too, and Gemini wraps its own in a list.
                Ok(data) if event.name == "error" || failure::is_error(&data[0]) => {
                    Err(Failure::in_stream(&data[0]))
                }
                Ok(data) => {
                    self.frame.learn(event.data, self.decoder.lone_text(&data));
                    data.items().iter().try_for_each(|item| {
                        self.decoder.event(item, draft)?;
                        draft.check_size()
                    })
                }
                Err(_) if event.data == "[DONE]" => {
                    draft.end();
                    Ok(())
                }
                Err(_) if event.name == "error" => {
                    Err(Failure::in_stream(&Node::Text(event.data.into())))
                }
                Err(_) if bytes.is_empty() && event.data.starts_with('{') => Ok(()),
                // Skipping it could drop part of the answer or of a call.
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
        draft.flush();
        decoded?;
        Ok(!draft.has_ended())
    }
}
