//! Represents the conversation independently of any API or protocol. These types are stored in
//! journals: a field may be added with a default, and never renamed or removed.

use crate::base::json::Raw;
use crate::base::sha256;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::sync::Arc;

/// No larger image or PDF enters a conversation.
pub const MAX_MEDIA_BYTES: usize = 5 << 20;

/// There are no tokenizer tables; providers' own counts correct this guess.
pub const BYTES_PER_TOKEN: usize = 4;
/// An API's framing adds about this much to each message or call.
const FRAMING_BYTES: usize = 24;

pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

fn is_false(value: &bool) -> bool {
    !value
}

#[derive(Clone, Debug)]
pub enum Message {
    User(UserMessage),
    Reply(Reply),
    Result(CallResult),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UserMessage {
    pub parts: Vec<Part>,
    /// Treadle wrote the message for the model; no person did.
    #[serde(default, skip_serializing_if = "is_false")]
    pub automatic: bool,
    /// This is what the user typed, if the model was given something else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub typed: Option<String>,
    /// `images` and `files` hold the paths of the message's attachments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The message holds instructions, which compaction keeps.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) lasts: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Media(Media),
}

/// Media is an image or a PDF. A journal holds its hash, and the blob store its bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Media {
    pub mime: String,
    pub sha256: String,
    #[serde(skip)]
    pub data: Arc<Vec<u8>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub blocks: Vec<Block>,
    /// The provider gave this word for why the reply ended.
    pub stop_reason: String,
    /// A token limit ended the reply, so its last call may be incomplete.
    #[serde(default, skip_serializing_if = "is_false")]
    pub cut: bool,
    /// The provider wants to be asked again, to go on with the reply.
    #[serde(default, skip_serializing_if = "is_false")]
    pub paused: bool,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// The provider named the cost, which is otherwise worked out from a price.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) cost_is_reported: bool,
    /// The provider knows the request by this id.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) request_id: String,
    /// The provider said this about why it stopped the reply.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) explanation: String,
    /// The server left the calls in the model's text or reasoning, and Treadle read them there.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) calls_from_text: bool,
    /// Treadle composed the reply from the model's answers to separate questions.
    #[serde(default, rename = "composed", skip_serializing_if = "is_false")]
    pub(crate) is_composed: bool,
    /// The provider finished the reply. This is not saved.
    #[serde(skip)]
    pub(crate) is_whole: bool,
    /// The text ends in a call that cannot be read. This is not saved.
    #[serde(skip)]
    pub(crate) has_garbled_call: bool,
    /// The API wants this back with the reply as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Raw>,
    /// This provider, API and model wrote the reply. Opaque data goes back only there.
    pub origin: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(Passage),
    Reasoning(Passage),
    Call(Call),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    /// The API wants this back with the block. A signature is one example.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Raw>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// The arguments are as the model wrote them, and need not be JSON.
    pub arguments: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Raw>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallResult {
    pub call: String,
    pub tool: String,
    pub outcome: Outcome,
}

/// Holds a tool call's result: text and media for the model, and facts for clients.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub text: String,
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Detail>,
    /// This says how a call that is an error has failed. Read it with [`Outcome::failure`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<CallFailure>,
    /// A command was seen to do this. `journal::views::observed` has its form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<Raw>,
    /// The text holds instructions, which compaction keeps.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) lasts: bool,
    /// The tool has cut the text to size itself. This is not saved.
    #[serde(skip)]
    pub(crate) is_fitted: bool,
    /// The user should be told this. It is not saved.
    #[serde(skip)]
    pub(crate) notices: Vec<String>,
    /// A host attached this for its own display. It is neither saved nor shown to the model.
    #[serde(skip)]
    pub host_details: Option<Raw>,
    /// The call named no tool that is on offer. This is not saved.
    #[serde(skip)]
    pub(crate) is_unknown_tool: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallFailure {
    /// The call was denied, or its turn ended before it began.
    NotRun,
    Interrupted,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Detail {
    /// The first `lines` lines of the text are those of the file from line `offset`.
    Read {
        path: String,
        sha256: Option<String>,
        encoding: String,
        offset: u64,
        lines: usize,
        /// The text lacks these lines, or their ends. Each range stops short of its second number.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        left_out: Vec<[u64; 2]>,
    },
    /// The first `entries` lines of the text are names or matches.
    Listed { entries: usize },
    Changed {
        files: Vec<FileChange>,
        diff: String,
        /// If the user chose among the hunks, these are the ids of the applied and of the others.
        #[serde(skip_serializing_if = "Option::is_none")]
        hunks: Option<[Vec<String>; 2]>,
    },
    /// The text opens with `stdout` bytes of standard output, then `stderr` bytes of errors.
    /// Where the two are mixed, all counts as output.
    Ran {
        exit_code: Option<i32>,
        timed_out: bool,
        job: Option<i32>,
        stdout: usize,
        stderr: usize,
        /// Mixed output and errors are also here, each by itself, if the client shows them so.
        #[serde(skip_serializing_if = "Option::is_none")]
        streams: Option<[String; 2]>,
    },
}

/// Holds a file's SHA-256 before and after a change, or `None` where the file did not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
    pub bytes: usize,
    /// A file that is removed had these permissions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) mode: Option<u32>,
}

/// Counts tokens. `None` is "not reported", which is not 0. `input` includes both cache counts, and
/// `output` includes `reasoning`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<u64>,
}

/// Describes a tool as the model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Raw,
}

pub fn text_of(parts: &[Part]) -> String {
    let texts = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::Media(_) => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// Merges `later` into `net`, which lists each file once.
pub fn net_changes(net: &mut Vec<FileChange>, later: &[FileChange]) {
    for new in later {
        match net.iter_mut().find(|old| old.path == new.path) {
            Some(old) => {
                *old = FileChange {
                    before: old.before.take(),
                    mode: old.mode.or(new.mode),
                    ..new.clone()
                }
            }
            None => net.push(new.clone()),
        }
    }
}

impl FileChange {
    pub fn kind(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "modified",
        }
    }
}

impl UserMessage {
    pub fn automatic(text: String) -> Self {
        Self { parts: vec![Part::Text(text)], automatic: true, ..Self::default() }
    }

    pub(crate) fn instructions(text: String) -> Self {
        Self { lasts: true, ..Self::automatic(text) }
    }

    /// Returns the message's text as clients show it.
    pub fn shown(&self) -> String {
        self.typed.clone().unwrap_or_else(|| text_of(&self.parts))
    }
}

impl Message {
    pub fn reply(&self) -> Option<&Reply> {
        if let Self::Reply(reply) = self { Some(reply) } else { None }
    }

    pub fn is_reply(&self) -> bool {
        self.reply().is_some()
    }

    /// Returns the message's text if it holds instructions, such as a skill's.
    pub(crate) fn instructions(&self) -> Option<String> {
        match self {
            Self::User(user) if user.lasts => Some(text_of(&user.parts)),
            Self::Result(result) if result.outcome.lasts => Some(result.outcome.text.clone()),
            _ => None,
        }
    }

    pub fn has_media(&self) -> bool {
        self.media_weight() > 0
    }

    /// Returns the bytes of the message's media. Each counts as at least 256 KiB, since APIs limit
    /// their number too.
    pub(crate) fn media_weight(&self) -> usize {
        let weight = |media: &Media| media.data.len().max(256 << 10);
        match self {
            Self::User(user) => user.parts.iter().filter_map(Part::media).map(weight).sum(),
            Self::Result(result) => result.outcome.media.iter().map(weight).sum(),
            Self::Reply(_) => 0,
        }
    }

    /// Returns the message's size in the context, without media, whose cost is not in their bytes.
    pub fn bytes(&self) -> usize {
        FRAMING_BYTES
            + match self {
                Self::User(user) => {
                    user.parts.iter().filter(|part| part.media().is_none()).map(Part::bytes).sum()
                }
                Self::Reply(reply) => reply.bytes(),
                Self::Result(result) => result.outcome.text.len(),
            }
    }
}

impl Block {
    pub fn is_sealed(&self) -> bool {
        match self {
            Self::Text(passage) | Self::Reasoning(passage) => passage.opaque.is_some(),
            Self::Call(call) => call.opaque.is_some(),
        }
    }
}

impl ToolSpec {
    /// Returns the tool's size in the context.
    pub fn bytes(&self) -> usize {
        self.description.len() + self.parameters.text().len() + 60
    }
}

impl Part {
    pub fn text_mut(&mut self) -> Option<&mut String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Media(media) => media.data.len(),
        }
    }

    pub fn media_mut(&mut self) -> Option<&mut Media> {
        if let Self::Media(media) = self { Some(media) } else { None }
    }

    pub fn media(&self) -> Option<&Media> {
        if let Self::Media(media) = self { Some(media) } else { None }
    }
}

impl Media {
    /// Returns the type that a file's first bytes announce, if it is one that models take.
    pub fn sniff(start: &[u8]) -> Option<&'static str> {
        Some(match start {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xFF, 0xD8, 0xFF, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            [b'%', b'P', b'D', b'F', b'-', ..] => "application/pdf",
            _ => return None,
        })
    }

    pub fn new(mime: &str, data: Vec<u8>) -> Self {
        Self { mime: mime.into(), sha256: sha256(&data), data: Arc::new(data) }
    }

    /// Decodes media. The bytes decide its type, whatever a client calls it.
    pub fn from_base64(text: &str) -> Result<Self, &'static str> {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let data =
            BASE64_STANDARD.decode(text.trim()).ok().filter(|data| data.len() <= MAX_MEDIA_BYTES);
        let media = data.and_then(|data| Some(Self::new(Self::sniff(&data)?, data)));
        media.ok_or("must be the base64 of a PNG, JPEG, GIF, WebP or PDF of at most 5 MiB")
    }

    /// Returns what goes before the base64 in a `data:` URL.
    pub fn url_prefix(&self) -> String {
        format!("data:{};base64,", self.mime)
    }

    pub fn is_image(&self) -> bool {
        self.mime.starts_with("image/")
    }
}

impl Reply {
    pub fn bytes(&self) -> usize {
        let bytes = |block: &Block| match block {
            Block::Text(passage) | Block::Reasoning(passage) => passage.text.len(),
            Block::Call(call) => FRAMING_BYTES + call.arguments.len(),
        };
        self.blocks.iter().map(bytes).sum()
    }

    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter_map(|block| match block {
            Block::Text(passage) => Some(passage.text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.calls().next().is_none() && self.text().trim().is_empty()
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Call(call) => Some(call),
            _ => None,
        })
    }
}

impl Outcome {
    pub(crate) fn failed(failure: CallFailure, text: impl Into<String>) -> Self {
        Self { failure: Some(failure), ..Self::error(text.into()) }
    }

    /// Says how the call failed, if it did.
    #[allow(dead_code, reason = "a build may leave out the protocols that show it")]
    pub(crate) fn failure(&self) -> Option<CallFailure> {
        if !self.is_error {
            return None;
        } else if let Some(Detail::Ran { exit_code: None, timed_out: false, .. }) = self.detail {
            return Some(CallFailure::Interrupted);
        }
        // The journals of 0.1.0 lack the field. These stored openings are their only marks.
        let marks = [
            ("Denied", CallFailure::NotRun),
            ("Not run", CallFailure::NotRun),
            ("Interrupted", CallFailure::Interrupted),
        ];
        let marked =
            marks.iter().find(|(mark, _)| self.detail.is_none() && self.text.starts_with(mark));
        Some(self.failure.or(marked.map(|(_, failure)| *failure)).unwrap_or(CallFailure::Failed))
    }

    pub(crate) fn bytes(&self) -> usize {
        let diff = match &self.detail {
            Some(Detail::Changed { diff, .. }) => diff.len(),
            Some(Detail::Ran { streams: Some([out, errors]), .. }) => out.len() + errors.len(),
            _ => 0,
        };
        let details = self.host_details.as_ref().map_or(0, |details| details.text().len());
        self.text.len()
            + diff
            + details
            + self.media.iter().map(|media| media.data.len()).sum::<usize>()
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: true, ..Self::default() }
    }
}

impl Usage {
    /// Joins two reports field by field; `both` decides where each has a count.
    pub(crate) fn merge(self, other: Self, both: fn(u64, u64) -> u64) -> Self {
        let join = |a: Option<u64>, b: Option<u64>| a.zip(b).map(|(a, b)| both(a, b)).or(a).or(b);
        Self {
            input: join(self.input, other.input),
            output: join(self.output, other.output),
            cache_read: join(self.cache_read, other.cache_read),
            cache_write: join(self.cache_write, other.cache_write),
            reasoning: join(self.reasoning, other.reasoning),
        }
    }

    pub(crate) fn add(&mut self, other: Self) {
        *self = self.merge(other, u64::saturating_add);
    }

    /// Adds input and output, if either was reported.
    pub fn total(&self) -> Option<u64> {
        if self.input.is_none() && self.output.is_none() {
            return None;
        }
        Some(self.input.unwrap_or(0).saturating_add(self.output.unwrap_or(0)))
    }
}

/// Tracks the ids that a session's calls have had, so that a new call gets another.
#[derive(Clone, Default)]
pub struct CallIds {
    pub known: BTreeSet<String>,
    /// The count includes forgotten ids. Ids that Treadle makes are numbered from here.
    pub count: usize,
}
