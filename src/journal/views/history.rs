//! What a session's records add up to. It is a pure fold: no clock, no disk, no settings but
//! those recorded, so a resumed session is exactly the one that was left.

use crate::base::text::head_and_tail;
use crate::journal::blobs::Blobs;
use crate::journal::record::{Compaction, DroppedContent, Example, Record, RequestSettings};
use crate::message::{
    BYTES_PER_TOKEN, Block, Call, CallIds, CallResult, Detail, FileChange, Message, Outcome, Part,
    Passage, Reply, ToolSpec, UserMessage, estimate_tokens,
};
use std::collections::BTreeMap;

/// Masking leaves a result this short as it is.
pub const MASKED_ABOVE: usize = 200;
/// With more than this, the ids of calls that have left the context are forgotten.
const MAX_CALL_IDS: usize = 500;
const MEDIA_GONE: &str = "[An image or PDF was here. It is no longer available.]";

#[derive(Clone, Default)]
pub struct History {
    pub setup: Option<Box<RequestSettings>>,
    /// Made up, and so kept apart: no summary or client may take them for work that was done.
    pub examples: Vec<Message>,
    /// The context of the next request.
    pub messages: Vec<Message>,
    /// Calls of the last reply that have no result yet.
    pub open_calls: Vec<OpenCall>,
    /// Each file's hash when the model last knew all of its content.
    pub seen: BTreeMap<String, String>,
    /// The files that the user has attached, which the model may read wherever they are.
    pub attached: Vec<String>,
    pub call_ids: CallIds,
    /// Requests made for the conversation itself, so not for summaries.
    pub requests: u64,
    pub cost_usd: f64,
    message_bytes: usize,
    /// The context's size as the provider last reported it, and `message_bytes` at that time.
    reported: Option<(u64, usize)>,
}

#[derive(Clone)]
pub struct OpenCall {
    pub call: Call,
    /// Once there is an intent, the call may have had its effect.
    pub intent: Option<Vec<FileChange>>,
    /// It was put to a client, and no answer is recorded.
    pub waiting: bool,
}

/// How full the context is, and what the whole session has cost.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ContextUsage {
    pub tokens: u64,
    /// An estimate of the messages' share.
    pub in_messages: u64,
    pub cost_usd: f64,
}

impl History {
    /// What holds across all branches.
    pub(in crate::journal) fn count(&mut self, record: &Record) {
        match record {
            Record::Request { purpose, .. } => self.requests += u64::from(purpose.is_none()),
            Record::Reply(reply) | Record::Aside(reply) => {
                self.call_ids.known.extend(reply.calls().map(|call| call.id.clone()));
                self.call_ids.count += reply.calls().count();
                self.cost_usd += reply.cost_usd.unwrap_or(0.0);
            }
            _ => {}
        }
    }

    /// Without its conversation.
    pub fn emptied(&self) -> Self {
        let Self { requests, cost_usd, .. } = *self;
        Self {
            setup: self.setup.clone(),
            call_ids: self.call_ids.clone(),
            requests,
            cost_usd,
            ..Self::default()
        }
    }

    fn open_call(&mut self, id: &str) -> impl Iterator<Item = &mut OpenCall> {
        self.open_calls.iter_mut().filter(move |open| open.call.id == id)
    }

    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Settings(setup) => {
                if self
                    .setup
                    .as_ref()
                    .is_some_and(|old| old.prompt != setup.prompt || old.tools != setup.tools)
                {
                    self.note_rewrite();
                }
                self.setup = Some(setup);
            }
            Record::Examples { exchanges } => {
                self.examples = exchanges.into_iter().flat_map(as_messages).collect()
            }
            Record::Checkout { .. } => self.examples.clear(),
            Record::User(message) => {
                self.attached.extend(message.files.iter().cloned());
                self.push(Message::User(message));
            }
            Record::Reply(reply) => {
                self.open_calls = reply
                    .calls()
                    .map(|call| OpenCall { call: call.clone(), intent: None, waiting: false })
                    .collect();
                let tokens = reply
                    .usage
                    .total()
                    .filter(|_| reply.usage.input.is_some_and(|input| input > 0));
                self.push(Message::Reply(reply));
                self.reported = tokens.map(|tokens| (tokens, self.message_bytes)).or(self.reported);
            }
            Record::Asked { call } => self.open_call(&call).for_each(|open| open.waiting = true),
            Record::Permission { call, .. } => {
                self.open_call(&call).for_each(|open| open.waiting = false)
            }
            Record::Intent { call, files } => {
                self.open_call(&call).for_each(|open| open.intent = Some(files.clone()))
            }
            Record::Result(result) => {
                self.open_calls.retain(|open| open.call.id != result.call);
                self.note_seen(result.outcome.detail.as_ref());
                self.push(Message::Result(result));
            }
            Record::Compaction(compaction) => self.compact(compaction),
            Record::Forget { what } => {
                self.messages.iter_mut().for_each(|message| forget(message, what));
                self.note_rewrite();
            }
            Record::Clear {} => {
                *self = self.emptied();
                self.forget_call_ids();
            }
            _ => {}
        }
    }

    fn push(&mut self, message: Message) {
        self.message_bytes += message.bytes();
        self.messages.push(message);
    }

    fn compact(&mut self, Compaction { keep, summary, clip }: Compaction) {
        let older = self.messages.len().saturating_sub(keep);
        for (at, message) in self.messages.iter_mut().enumerate() {
            if at < older && matches!(message, Message::Result(_)) {
                forget(message, DroppedContent::Media);
            }
            let Message::Result(result) = message else { continue };
            let text = &result.outcome.text;
            result.outcome.text = match clip {
                _ if at < older && text.len() > MASKED_ABOVE => {
                    format!("[{} bytes of old output removed to save room]", text.len())
                }
                Some(clip) if at >= older && text.len() > clip => head_and_tail(text, clip).into(),
                _ => continue,
            };
            result.outcome.detail = None;
        }
        if let Some(summary) = summary {
            self.messages.drain(..older);
            self.messages.insert(0, Message::User(UserMessage::automatic(summary)));
            self.forget_call_ids();
        }
        self.note_rewrite();
    }

    fn forget_call_ids(&mut self) {
        if self.call_ids.known.len() > MAX_CALL_IDS {
            let calls = self.messages.iter().filter_map(Message::reply).flat_map(Reply::calls);
            self.call_ids.known.clear();
            self.call_ids.known.extend(calls.map(|call| call.id.clone()));
        }
    }

    /// Something before the end of the conversation has changed.
    fn note_rewrite(&mut self) {
        self.examples.clear();
        // Claude's thinking is signed together with everything before it.
        let signed =
            |reply: &Reply| reply.origin.contains("/anthropic/") || reply.origin.contains("claude");
        let replies =
            self.messages.iter_mut().filter(|message| message.reply().is_some_and(signed));
        replies.for_each(|message| forget(message, DroppedContent::Reasoning));
        (self.message_bytes, self.reported) =
            (self.messages.iter().map(Message::bytes).sum(), None);
    }

    fn note_seen(&mut self, detail: Option<&Detail>) {
        match detail {
            Some(Detail::Read { path, sha256: Some(hash), .. }) => {
                self.seen.insert(path.clone(), hash.clone());
            }
            Some(Detail::Changed { files, .. }) => {
                for FileChange { path, before, after, .. } in files {
                    // An edit to a file that someone else changed does not show the model their change.
                    let knew = before.is_none()
                        || self.seen.get(path).is_none_or(|seen| Some(seen) == before.as_ref());
                    match after {
                        Some(after) if knew => drop(self.seen.insert(path.clone(), after.clone())),
                        Some(_) => {}
                        None => drop(self.seen.remove(path)),
                    }
                }
            }
            _ => {}
        }
    }

    /// The size of the system prompt, the tools and the examples.
    pub fn fixed_bytes(&self) -> usize {
        self.setup.as_ref().map_or(0, |setup| {
            let tools = setup
                .tools
                .iter()
                .map(ToolSpec::bytes)
                .chain(self.examples.iter().map(Message::bytes));
            setup.prompt.iter().map(|section| section.text.len()).chain(tools).sum()
        })
    }

    /// The context's size from its bytes alone. Images do not count.
    pub fn estimate(&self) -> u64 {
        estimate_tokens(self.fixed_bytes() + self.message_bytes)
    }

    /// What the provider last reported, and an estimate of what has been added since.
    pub fn context_usage(&self) -> ContextUsage {
        let since = |(tokens, bytes): (u64, usize)| {
            tokens.saturating_add(estimate_tokens(self.message_bytes - bytes))
        };
        ContextUsage {
            tokens: self.reported.map_or_else(|| self.estimate(), since),
            in_messages: estimate_tokens(self.message_bytes),
            cost_usd: self.cost_usd,
        }
    }

    /// The size to act on. A report far below the estimate is of a prompt that the server cut.
    pub fn tokens(&self) -> u64 {
        self.context_usage().tokens.max(self.estimate() / 4 * 3)
    }

    /// How many bytes of this conversation make `tokens`.
    pub fn bytes_for(&self, tokens: u64) -> usize {
        let density = (self.estimate() as f64 / self.tokens().max(1) as f64).min(1.0);
        (tokens as f64 * BYTES_PER_TOKEN as f64 * density) as usize
    }

    /// The text of the paused replies that the next one continues.
    pub fn paused_text(&self) -> String {
        let paused = self
            .messages
            .iter()
            .rev()
            .map_while(|message| message.reply().filter(|reply| reply.paused));
        paused.fold(String::new(), |later, reply| reply.text() + &later)
    }

    pub fn holds(&self, what: DroppedContent) -> bool {
        self.messages.iter().any(|message| match (what, message) {
            (DroppedContent::Media, message) => message.has_media(),
            (DroppedContent::Reasoning, Message::Reply(reply)) => {
                !reply.origin.is_empty()
                    && (reply.opaque.is_some() || reply.blocks.iter().any(Block::is_sealed))
            }
            (DroppedContent::Reasoning, _) => false,
        })
    }

    pub fn newest_message_has_user_media(&self) -> bool {
        self.messages
            .last()
            .is_some_and(|message| matches!(message, Message::User(_)) && message.has_media())
    }

    /// Fetches the bytes of the media that are still in context.
    pub(in crate::journal) fn load_media(&mut self, blobs: &Blobs) -> Result<(), String> {
        self.messages.iter_mut().try_for_each(|message| match message {
            Message::User(user) => {
                blobs.load(&mut user.parts.iter_mut().filter_map(Part::media_mut))
            }
            Message::Result(result) => blobs.load(&mut result.outcome.media.iter_mut()),
            Message::Reply(_) => Ok(()),
        })
    }
}

fn as_messages(Example { request, call, result, answer }: Example) -> [Message; 4] {
    let reply = |block| Message::Reply(Reply { blocks: vec![block], ..Reply::default() });
    let (id, tool, outcome) = (call.id.clone(), call.name.clone(), Outcome::text(result));
    [
        Message::User(UserMessage::automatic(request)),
        reply(Block::Call(call)),
        Message::Result(CallResult { call: id, tool, outcome }),
        reply(Block::Text(Passage { text: answer, opaque: None })),
    ]
}

fn forget(message: &mut Message, what: DroppedContent) {
    match (what, message) {
        // With no origin, no model is sent its opaque data.
        (DroppedContent::Reasoning, Message::Reply(reply)) => reply.origin.clear(),
        (DroppedContent::Media, Message::User(user)) => {
            user.parts
                .iter_mut()
                .filter(|part| part.media().is_some())
                .for_each(|part| *part = Part::Text(MEDIA_GONE.into()));
        }
        (DroppedContent::Media, Message::Result(result)) if !result.outcome.media.is_empty() => {
            result.outcome.media.clear();
            result.outcome.text += &format!("\n{MEDIA_GONE}");
        }
        _ => {}
    }
}
