//! What starts a turn: most often a message from the user.

use crate::config::paths::expand;
use crate::journal::views::payloads::SessionMetadata;
use crate::message::{MAX_MEDIA_BYTES, Media, Part, UserMessage};
use crate::sys::io::read_limited;
use std::path::Path;

#[derive(Clone, Debug, Default)]
pub struct Input {
    pub(crate) task: Task,
    pub(crate) message: UserMessage,
    pub(crate) if_busy: Busy,
    /// Paths of images, which the engine reads when it takes the input.
    pub(crate) unread: Vec<String>,
    /// This text was piped in, to go with the message.
    pub(crate) piped: Option<String>,
    /// An image that cannot be used is left out with a notice, and does not refuse the message.
    pub(crate) lenient: bool,
    /// Taken on first, if the input starts a turn at once. One that has to wait loses it.
    pub(crate) label: Option<Box<SessionMetadata>>,
    /// These settings are changed with the label, and are not saved.
    pub(crate) changes: Vec<(&'static str, String)>,
    /// The label is taken on even so.
    pub(crate) always_labels: bool,
    /// Clients are shown the message although the user did not write it.
    pub(crate) is_report: bool,
    /// Given by the engine. It names the input in events.
    pub(crate) ticket: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Task {
    #[default]
    Message,
    /// A message of the form `/name arguments`, for a skill, a custom command or an MCP prompt.
    Invocation,
    /// Goes on with the history as it is.
    Continue,
    /// The message, if any, says what the summary should keep.
    Compact,
}

/// What becomes of an input while a turn is running.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Busy {
    #[default]
    Queue,
    Refuse,
    /// It joins that turn, which does not end before it has read it. With no turn it is refused.
    Join,
}

impl Input {
    /// One input, or all that wait together, may be this large.
    pub(crate) const MAX_BYTES: usize = 32 << 20;

    pub fn text(text: impl Into<String>) -> Self {
        Self::of(vec![Part::Text(text.into())])
    }

    pub(crate) fn of(parts: Vec<Part>) -> Self {
        Self { message: UserMessage { parts, ..UserMessage::default() }, ..Self::default() }
    }

    pub(crate) fn automatic(text: String) -> Self {
        Self { message: UserMessage::automatic(text), ..Self::default() }
    }

    pub(crate) fn doing(self, task: Task) -> Self {
        Self { task, ..self }
    }

    pub(crate) fn if_busy(self, if_busy: Busy) -> Self {
        Self { if_busy, ..self }
    }

    /// Adds an image or a PDF from a file.
    pub fn attach(&mut self, path: &Path) -> Result<(), String> {
        let data = read_limited(path, MAX_MEDIA_BYTES)
            .map_err(|error| format!("{}: {error}", path.display()))?;
        let mime = Media::sniff(&data).ok_or_else(|| {
            format!("{}: it is not a PNG, JPEG, GIF, WebP or PDF", path.display())
        })?;
        self.message.parts.push(Part::Media(Media::new(mime, data)));
        self.message.images.push(path.to_string_lossy().into());
        Ok(())
    }

    /// Returns why each image that was left out was.
    pub(crate) fn read_images(&mut self, project: &Path) -> Result<Vec<String>, String> {
        let mut skipped = Vec::new();
        for path in std::mem::take(&mut self.unread) {
            let attached = match self.bytes() > Self::MAX_BYTES {
                true => Err(format!("{path}: the message would pass the limit of 32 MiB")),
                false => self.attach(&project.join(expand(&path))),
            };
            match attached {
                Err(cause) if self.lenient => skipped.push(format!("skipped attachment {cause}")),
                other => other?,
            }
        }
        Ok(skipped)
    }

    pub(crate) fn is_blank(&self) -> bool {
        let is_blank = |part: &Part| matches!(part, Part::Text(text) if text.trim().is_empty());
        self.message.parts.iter().all(is_blank) && self.message.files.is_empty()
    }

    pub(crate) fn has_media(&self) -> bool {
        self.message.parts.iter().any(|part| part.media().is_some())
    }

    pub(crate) fn bytes(&self) -> usize {
        let paths = self.message.files.iter().map(|path| path.len() + 64);
        self.message.parts.iter().map(Part::bytes).chain(paths).sum()
    }
}
