//! What Jan's clients send on either channel, read into what it asks of the engine. Images are
//! checked against the caps before they are decoded, and a URL is never fetched.

use super::events::{Events, HOST, PERMISSION};
use super::types::ContentLimits;
use crate::api::{Busy, Decision, Input, InternalOp, Op, Response};
use crate::base::json::{Node, Raw};
use crate::message::{MAX_MEDIA_BYTES, Media, Outcome, Part, text_of};
use crate::wire::params::{BadParam, Filled, Param, params, words};
use crate::wire::transport::lines::MAX_LINE_BYTES;
use base64::prelude::{BASE64_STANDARD, Engine};

pub const KINDS: [&str; 4] = ["user", "abort", "permission", "tool_result"];

pub const LIMITS: ContentLimits = ContentLimits {
    mime_types: &["image/png", "image/jpeg", "image/gif", "image/webp"],
    max_image_bytes: MAX_MEDIA_BYTES,
    max_message_image_bytes: 2 * MAX_MEDIA_BYTES,
    max_images: 8,
    max_line_bytes: MAX_LINE_BYTES,
    max_echo_bytes: 4096,
};

words! {
    Verdict for Decision { "allow_once" => AllowOnce, "allow_always" => AllowSession, "deny" => Deny }
}

params! {
    User<'a> { text: Option<Filled<'a>>, content: Option<Vec<ContentPart<'a>>> }
    Permission<'a> { request_id: &'a str, decision: Verdict }
    ToolResult<'a> { request_id: &'a str, content: Content<'a>, is_error: Option<bool>, details: Option<Fields<'a>> }
    TextPart<'a> { text: &'a str }
    ImagePart<'a> { image_url: ImageUrl<'a> }
    ImageUrl<'a> { url: &'a str }
}

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(tag = "type", rename_all = "snake_case"))]
pub enum InputLine<'a> {
    User(User<'a>),
    Abort,
    Permission(Permission<'a>),
    ToolResult(ToolResult<'a>),
}

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(tag = "type", rename_all = "snake_case"))]
pub enum ContentPart<'a> {
    Text(TextPart<'a>),
    ImageUrl(ImagePart<'a>),
}

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(untagged))]
pub enum Content<'a> {
    Text(&'a str),
    Parts(Vec<ContentPart<'a>>),
}

/// An object with any keys.
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, extend("type" = "object")))]
pub struct Fields<'a>(pub &'a Node<'a>);

impl<'a> Param<'a> for InputLine<'a> {
    fn read(line: &'a Node<'a>) -> Result<Self, BadParam> {
        match line["type"].str() {
            "user" => Param::read(line).map(Self::User),
            "abort" => Ok(Self::Abort),
            "permission" => Param::read(line).map(Self::Permission),
            "tool_result" => Param::read(line).map(Self::ToolResult),
            _ => Err(format!("a line must be an object whose type is one of {}", KINDS.join(", "))
                .into()),
        }
    }
}

impl<'a> Param<'a> for ContentPart<'a> {
    fn read(part: &'a Node<'a>) -> Result<Self, BadParam> {
        match part["type"].str() {
            "text" => Param::read(part).map(Self::Text),
            "image_url" => Param::read(part).map(Self::ImageUrl),
            _ => Err("must be an object whose type is text or image_url".into()),
        }
    }
}

impl<'a> Param<'a> for Content<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        match value {
            Node::Text(text) => Ok(Self::Text(text)),
            Node::List(_) => Param::read(value).map(Self::Parts),
            _ => Err("must be a string or a list of parts".into()),
        }
    }
}

impl<'a> Param<'a> for Fields<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        let is_object = matches!(value, Node::Map(_));
        if is_object { Ok(Self(value)) } else { Err("must be an object".into()) }
    }
}

impl InputLine<'_> {
    pub fn op(self, events: &Events) -> Result<Op, String> {
        match self {
            Self::User(user) => Ok(Op::Send(user.input()?.if_busy(Busy::Join))),
            Self::Abort => Ok(Op::Interrupt),
            Self::Permission(line) => line.decision.on(events, line.request_id),
            Self::ToolResult(line) => {
                let request = events.number_of(HOST, line.request_id)?;
                line.content.answering(request, line.is_error, line.details)
            }
        }
    }
}

impl User<'_> {
    pub fn input(self) -> Result<Input, String> {
        match (self.text, self.content) {
            (Some(Filled(text)), None) => Ok(Input::text(text)),
            (None, Some(parts)) => Content::Parts(parts).parts("content").map(Input::of),
            _ => Err("a user message must have either text or content, and not both".into()),
        }
    }
}

impl Verdict {
    pub fn on(self, events: &Events, request_id: &str) -> Result<Op, String> {
        let decision = self.meaning();
        Ok(Op::Decide { request: events.number_of(PERMISSION, request_id)?, decision })
    }
}

impl Content<'_> {
    /// `field` is what an error calls the content.
    pub fn parts(self, field: &str) -> Result<Vec<Part>, String> {
        let given = match self {
            Self::Text(text) => return Ok(vec![Part::Text(text.into())]),
            Self::Parts(given) => given,
        };
        let mut parts = Vec::new();
        let mut images = 0;
        let mut bytes = 0;
        for (at, part) in given.into_iter().enumerate() {
            parts.push(match part {
                ContentPart::Text(part) => Part::Text(part.text.into()),
                ContentPart::ImageUrl(_) if images == LIMITS.max_images => {
                    return Err(format!("{field} must hold at most {images} images"));
                }
                ContentPart::ImageUrl(part) => {
                    let image = decode(part.image_url.url, LIMITS.max_message_image_bytes - bytes)
                        .map_err(|problem| format!("{field}[{at}].image_url.url {problem}"))?;
                    images += 1;
                    bytes += image.data.len();
                    Part::Media(image)
                }
            });
        }
        Ok(parts)
    }

    /// Makes the op that gives this content as the result of a host's tool.
    pub fn answering(
        self,
        request: u64,
        is_error: Option<bool>,
        details: Option<Fields>,
    ) -> Result<Op, String> {
        let parts = self.parts("content")?;
        let text = text_of(&parts);
        let media: Vec<_> = parts.iter().filter_map(Part::media).cloned().collect();
        let outcome = Outcome {
            text: if text.is_empty() && !media.is_empty() { "(image)".into() } else { text },
            is_error: is_error == Some(true),
            media,
            host_details: details.map(|details| Raw::of(details.0)),
            ..Outcome::default()
        };
        Ok(InternalOp::Respond { request, response: Response::Result(outcome.into()) }.into())
    }
}

/// `room` is what the message's earlier images have left.
fn decode(url: &str, room: usize) -> Result<Media, String> {
    let split = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (given, encoded) =
        split.ok_or("must be a base64 data: URL, as in data:image/png;base64,…")?;
    let mime = LIMITS.mime_types.iter().find(|known| known.eq_ignore_ascii_case(given));
    let mime =
        mime.ok_or_else(|| format!("must have one of the types {}", LIMITS.mime_types.join(", ")))?;
    match encoded.trim_end_matches('=').len() * 3 / 4 {
        size if size > LIMITS.max_image_bytes => {
            Err("must hold at most 5 MiB; scale the image down".into())
        }
        size if size > room => Err("must keep the message's images within 10 MiB in all".into()),
        0 => Err("must hold an image, and is empty".into()),
        _ => match BASE64_STANDARD.decode(encoded) {
            Ok(data) => Ok(Media::new(mime, data)),
            Err(_) => Err("must hold valid base64, padded and with no line breaks".into()),
        },
    }
}
