//! Folds a session's records into the model's context. The fold uses no clock, no disk and only
//! recorded settings, so a resumed session is exactly the one that was left.

use crate::base::text::head_and_tail;
use crate::journal::blobs::Blobs;
use crate::journal::record::{Record, RequestSettings};
use crate::journal::views::payloads::{Compaction, DroppedContent, Example};
use crate::message::{
    BYTES_PER_TOKEN, Block, Call, CallIds, CallResult, Detail, FileChange, Message, Outcome, Part,
    Passage, Reply, ToolSpec, UserMessage, estimate_tokens,
};
use std::collections::BTreeMap;

/// Masking leaves a result this short as it is.
pub const MASKED_ABOVE: usize = 200;
/// Once there are more ids than this, those of calls that have left the context are forgotten.
const MAX_CALL_IDS: usize = 500;
const MEDIA_GONE: &str = "[An image or PDF was here. It is no longer available.]";
const MEDIA_CROWDED_OUT: &str = " [Newer ones took its room. Read fewer at once, if you need it.]";

#[derive(Clone, Default)]
pub struct History {
    pub setup: Option<Box<RequestSettings>>,
    /// Examples are made up, so they are kept where no summary or client can take them for work.
    pub examples: Vec<Message>,
    /// These messages are the context of the next request.
    pub messages: Vec<Message>,
    /// These calls of the last reply have no result yet.
    pub open_calls: Vec<OpenCall>,
    pub seen: BTreeMap<String, SeenFile>,
    /// The model takes these jobs to be running.
    pub jobs: Vec<i32>,
    /// The user has attached these files, so the model may read them wherever they are.
    pub attached: Vec<String>,
    pub call_ids: CallIds,
    /// This counts the requests of the conversation itself, and not those for summaries.
    pub requests: u64,
    pub cost_usd: f64,
    /// This grows with each record that may change a request elsewhere than at its end.
    pub revision: u64,
    message_bytes: usize,
    /// This pairs the provider's last count of the context with `message_bytes` at that time.
    reported: Option<(u64, usize)>,
}

/// Says what the model knows of a file.
#[derive(Clone)]
pub struct SeenFile {
    /// The file had this hash when the model last read or changed it.
    pub sha256: String,
    /// The model has not read these ranges of lines.
    pub unread: Vec<[u64; 2]>,
}

#[derive(Clone)]
pub struct OpenCall {
    pub call: Call,
    /// Once there is an intent, the call may have had its effect.
    pub intent: Option<Vec<FileChange>>,
    /// A client was asked to approve the call, and no answer is recorded.
    pub waiting: bool,
}

/// Says how full the context is, and what the whole session has cost.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ContextUsage {
    pub tokens: u64,
    /// The messages take about this many of the tokens.
    pub in_messages: u64,
    pub cost_usd: f64,
}

impl History {
    /// Updates the counts that hold across all branches.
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

    /// Returns this history without its conversation.
    pub fn emptied(&self) -> Self {
        let Self { requests, cost_usd, revision, .. } = *self;
        let call_ids = self.call_ids.clone();
        Self {
            setup: self.setup.clone(),
            call_ids,
            requests,
            cost_usd,
            revision,
            ..Self::default()
        }
    }

    fn update_call(&mut self, id: &str, mut update: impl FnMut(&mut OpenCall)) {
        for open in self.open_calls.iter_mut().filter(|open| open.call.id == id) {
            update(open);
        }
    }

    pub fn apply(&mut self, record: Record) {
        use Record::{Checkout, Clear, Compaction, Examples, Forget, Settings};
        if let Settings(_)
        | Examples { .. }
        | Checkout { .. }
        | Compaction(_)
        | Forget { .. }
        | Clear {} = record
        {
            self.revision += 1;
        }
        match record {
            Record::Settings(setup) => {
                if let Some(old) = &self.setup
                    && (old.prompt != setup.prompt || old.tools != setup.tools)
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
                let open =
                    |call: &Call| OpenCall { call: call.clone(), intent: None, waiting: false };
                self.open_calls = reply.calls().map(open).collect();
                let usage = reply.usage;
                self.push(Message::Reply(reply));
                if usage.input > Some(0)
                    && let Some(tokens) = usage.total()
                {
                    self.reported = Some((tokens, self.message_bytes));
                }
            }
            Record::Asked { call } => self.update_call(&call, |open| open.waiting = true),
            Record::Permission { call, .. } => self.update_call(&call, |open| open.waiting = false),
            Record::Intent { call, files } => {
                self.update_call(&call, |open| open.intent = Some(files.clone()))
            }
            Record::Result(mut result) => {
                result.outcome.observed = None;
                self.open_calls.retain(|open| open.call.id != result.call);
                self.note_seen(result.outcome.detail.as_ref());
                if let Some(Detail::Ran { job: Some(job), .. }) = result.outcome.detail {
                    self.jobs.push(job);
                }
                self.push(Message::Result(result));
            }
            Record::JobEnded { job, .. } => self.jobs.retain(|running| *running != job),
            Record::Compaction(compaction) => self.compact(compaction),
            Record::Forget { what, keep } => {
                for message in self.messages.iter_mut().rev().skip(keep.unwrap_or(0)) {
                    let is_crowded_out = keep.is_some() && message.has_media();
                    forget(message, what);
                    if is_crowded_out && let Message::Result(result) = message {
                        result.outcome.text += MEDIA_CROWDED_OUT;
                    }
                }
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

    /// Returns the newest instructions that fit in `room` bytes, oldest first, with their places.
    fn instructions_within(&self, mut room: usize) -> Vec<(usize, String)> {
        let mut kept: Vec<(usize, String)> = Vec::new();
        for (at, message) in self.messages.iter().enumerate().rev() {
            if let Some(text) = message.instructions()
                && text.len() <= room
                && kept.iter().all(|(_, newer)| *newer != text)
            {
                room -= text.len();
                kept.insert(0, (at, text));
            }
        }
        kept
    }

    fn compact(&mut self, Compaction { keep, summary, clip, instructions }: Compaction) {
        let older = self.messages.len().saturating_sub(keep);
        let instructions = self.instructions_within(instructions);
        for (at, message) in self.messages.iter_mut().enumerate() {
            if at < older && matches!(message, Message::Result(_)) {
                forget(message, DroppedContent::Media);
            }
            let Message::Result(result) = message else { continue };
            let text = &result.outcome.text;
            result.outcome.text = match clip {
                _ if instructions.iter().any(|(place, _)| *place == at) => continue,
                _ if at < older && text.len() > MASKED_ABOVE => {
                    format!("[{} bytes of old output removed to save room]", text.len())
                }
                Some(clip) if at >= older && text.len() > clip => head_and_tail(text, clip).into(),
                _ => continue,
            };
            result.outcome.detail = None;
            result.outcome.lasts = false;
        }
        if let Some(summary) = summary {
            let carried = instructions.into_iter().filter(|(at, _)| *at < older);
            let carried = carried.map(|(_, text)| UserMessage::instructions(text));
            let opening = carried.chain([UserMessage::automatic(summary)]).map(Message::User);
            self.messages = opening.chain(self.messages.drain(older..)).collect();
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

    /// Drops what no longer holds once something before the end of the conversation has changed.
    fn note_rewrite(&mut self) {
        self.examples.clear();
        // Claude's thinking is signed together with everything before it.
        let signed =
            |reply: &Reply| reply.origin.contains("/anthropic/") || reply.origin.contains("claude");
        for message in &mut self.messages {
            if message.reply().is_some_and(signed) {
                forget(message, DroppedContent::Reasoning);
            }
        }
        self.message_bytes = self.messages.iter().map(Message::bytes).sum();
        self.reported = None;
    }

    fn note_seen(&mut self, detail: Option<&Detail>) {
        match detail {
            Some(Detail::Read { path, sha256: Some(hash), left_out, .. }) => {
                let unread = match self.seen.get(path) {
                    Some(seen) if seen.sha256 == *hash => overlaps(&seen.unread, left_out),
                    _ => left_out.clone(),
                };
                self.seen.insert(path.clone(), SeenFile { sha256: hash.clone(), unread });
            }
            Some(Detail::Changed { files, .. }) => {
                for FileChange { path, before, after, .. } in files {
                    let seen = self.seen.remove(path).filter(|_| before.is_some());
                    let Some(sha256) = after.clone() else { continue };
                    let seen = match seen {
                        None => SeenFile { sha256, unread: Vec::new() },
                        // Editing a file does not show the model what someone else changed in it.
                        Some(seen) if Some(&seen.sha256) != before.as_ref() => seen,
                        // The lines have moved, so which of them are unread is no longer known.
                        Some(seen) if !seen.unread.is_empty() => {
                            SeenFile { sha256, unread: vec![[1, u64::from(u32::MAX)]] }
                        }
                        Some(seen) => SeenFile { sha256, ..seen },
                    };
                    self.seen.insert(path.clone(), seen);
                }
            }
            _ => {}
        }
    }

    /// Returns the size of the system prompt, the tools and the examples.
    pub fn fixed_bytes(&self) -> usize {
        let Some(settings) = &self.setup else { return 0 };
        let prompt = settings.prompt.iter().map(|section| section.text.len());
        let tools = settings.tools.iter().map(ToolSpec::bytes);
        prompt.chain(tools).chain(self.examples.iter().map(Message::bytes)).sum()
    }

    /// Estimates the context's tokens from its bytes alone. Images do not count.
    pub fn estimate(&self) -> u64 {
        estimate_tokens(self.fixed_bytes() + self.message_bytes)
    }

    /// Returns what the provider last reported, plus an estimate of what was added since.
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

    /// Returns the size to act on. A report far below the estimate means the server cut the prompt.
    pub fn tokens(&self) -> u64 {
        self.context_usage().tokens.max(self.estimate() / 4 * 3)
    }

    /// Returns how many bytes of this conversation make `tokens`.
    pub fn bytes_for(&self, tokens: u64) -> usize {
        let density = (self.estimate() as f64 / self.tokens().max(1) as f64).min(1.0);
        (tokens as f64 * BYTES_PER_TOKEN as f64 * density) as usize
    }

    /// Returns the text of the paused replies that the next one continues.
    pub fn paused_text(&self) -> String {
        let newest_first = self.messages.iter().rev();
        let paused = newest_first.map_while(|message| message.reply().filter(|reply| reply.paused));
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
        let newest = self.messages.last();
        newest.is_some_and(|message| matches!(message, Message::User(_)) && message.has_media())
    }

    /// Fetches the bytes of the media that are still in context.
    pub(in crate::journal) fn load_media(&mut self, blobs: &Blobs) -> Result<(), String> {
        for message in &mut self.messages {
            match message {
                Message::User(user) => {
                    blobs.load(&mut user.parts.iter_mut().filter_map(Part::media_mut))?;
                }
                Message::Result(result) => blobs.load(&mut result.outcome.media.iter_mut())?,
                Message::Reply(_) => {}
            }
        }
        Ok(())
    }
}

fn as_messages(Example { request, call, result, answer }: Example) -> [Message; 4] {
    let reply = |block| Message::Reply(Reply { blocks: vec![block], ..Reply::default() });
    let outcome = Outcome::text(result);
    let result = CallResult { call: call.id.clone(), tool: call.name.clone(), outcome };
    [
        Message::User(UserMessage::automatic(request)),
        reply(Block::Call(call)),
        Message::Result(result),
        reply(Block::Text(Passage { text: answer, opaque: None })),
    ]
}

fn forget(message: &mut Message, what: DroppedContent) {
    match (what, message) {
        // A reply with no origin has its opaque data sent to no model.
        (DroppedContent::Reasoning, Message::Reply(reply)) => reply.origin.clear(),
        (DroppedContent::Media, Message::User(user)) => {
            for part in user.parts.iter_mut().filter(|part| part.media().is_some()) {
                *part = Part::Text(MEDIA_GONE.into());
            }
        }
        (DroppedContent::Media, Message::Result(result)) if !result.outcome.media.is_empty() => {
            result.outcome.media.clear();
            result.outcome.text += &format!("\n{MEDIA_GONE}");
        }
        _ => {}
    }
}

/// Returns the ranges that both lists cover.
fn overlaps(these: &[[u64; 2]], those: &[[u64; 2]]) -> Vec<[u64; 2]> {
    let mut common = Vec::new();
    for this in these {
        let cut = those.iter().map(|that| [this[0].max(that[0]), this[1].min(that[1])]);
        common.extend(cut.filter(|[start, end]| start < end));
    }
    common
}
