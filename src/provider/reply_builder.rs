//! Builds a reply while it streams in. Decoders say what arrived; whatever holds for every API
//! (unique ids, clean names, `<think>` tags, running usage totals) is done here, once.

use super::arguments::{clean_name, repair};
use super::failure::Failure;
use super::stops;
use super::text_calls::{self, Reading, Screen};
use crate::api::Delta;
use crate::base::json::Raw;
use crate::message::{Block, Call, CallIds, Passage, Reply, ToolSpec, Usage};

const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_BLOCKS: usize = 4096;
const REFUSAL: &str = "refusal";

/// Tracks the `<think>` tags in which local models open their text with reasoning.
#[derive(PartialEq)]
enum Think {
    Undecided,
    Inside,
    JustClosed,
    Outside,
}

pub struct ReplyBuilder<'a> {
    reply: Reply,
    used_ids: &'a CallIds,
    show: &'a mut dyn FnMut(&mut Vec<Delta>),
    pending: Vec<Delta>,
    began: bool,
    ended: bool,
    bytes: usize,
    think: Think,
    /// The last passage takes no more text.
    closed: bool,
    /// This text is held back, since it may be the start of a tag.
    held: String,
    /// This is there if the server may leave the model's own marks in the text.
    screen: Option<Screen>,
}

/// Identifies one call of the reply that is being built.
#[derive(Clone, Copy)]
pub struct CallSlot(usize);

impl<'a> ReplyBuilder<'a> {
    /// `show` takes the deltas of one read from the network together.
    pub fn new(used_ids: &'a CallIds, show: &'a mut dyn FnMut(&mut Vec<Delta>)) -> Self {
        Self {
            reply: Reply::default(),
            used_ids,
            show,
            pending: Vec::new(),
            began: false,
            ended: false,
            bytes: 0,
            think: Think::Undecided,
            closed: false,
            held: String::new(),
            screen: None,
        }
    }

    pub fn expect_marks(&mut self) {
        self.screen = Some(Screen::default());
    }

    pub fn text(&mut self, text: &str) {
        if self.think == Think::Outside {
            return self.push_text(text);
        }
        let mut held = std::mem::take(&mut self.held) + text;
        if self.think == Think::Undecided {
            let start = held.trim_start();
            // Where the model's template opened the tag, only its end comes.
            if start.starts_with("<think>") || start.starts_with("</think>") {
                held = start.strip_prefix("<think>").unwrap_or(start).into();
                self.think = Think::Inside;
            } else if held.len() < 64
                && ["<think>", "</think>"].iter().any(|tag| tag.starts_with(start))
            {
                self.held = held;
                return;
            } else {
                self.think = Think::Outside;
            }
        }
        if self.think == Think::Inside {
            let Some((inside, after)) = held.split_once("</think>") else {
                let tag = held.rfind('<').filter(|at| "</think>".starts_with(&held[*at..]));
                self.held = held.split_off(tag.unwrap_or(held.len()));
                return self.reasoning(&held);
            };
            self.reasoning(inside);
            held = after.into();
            self.think = Think::JustClosed;
        }
        let text = if self.think == Think::JustClosed { held.trim_start() } else { &held };
        if !text.is_empty() {
            self.think = Think::Outside;
            self.push_text(text);
        }
    }

    fn push_text(&mut self, text: &str) {
        self.bytes += text.len();
        let shown = self.screen.as_mut().map_or_else(|| text.into(), |screen| screen.pass(text));
        self.show_text(shown);
    }

    fn show_text(&mut self, text: String) {
        if !text.is_empty() {
            self.passage(false).text.push_str(&text);
            self.pending.push(Delta::Text(text));
        }
    }

    pub fn reasoning(&mut self, text: &str) {
        if !text.is_empty() {
            self.passage(true).text.push_str(text);
            self.bytes += text.len();
            self.pending.push(Delta::Reasoning(text.into()));
        }
    }

    /// Returns the open passage of this kind. Another kind of block, or opaque data, closes one.
    fn passage(&mut self, reasoning: bool) -> &mut Passage {
        let open = match self.reply.blocks.last() {
            Some(Block::Text(last)) => !reasoning && last.opaque.is_none(),
            Some(Block::Reasoning(last)) => reasoning && last.opaque.is_none(),
            _ => false,
        };
        if std::mem::take(&mut self.closed) || !open {
            let block = if reasoning { Block::Reasoning } else { Block::Text };
            self.reply.blocks.push(block(Passage::default()));
        }
        match self.reply.blocks.last_mut() {
            Some(Block::Text(passage) | Block::Reasoning(passage)) => passage,
            _ => unreachable!("a passage is last"),
        }
    }

    pub fn close_passage(&mut self) {
        self.release_held();
        self.closed = true;
    }

    /// Attaches what the API wants back to the text just given, which may have been none.
    pub fn seal_text(&mut self, opaque: Raw) {
        self.release_held();
        self.bytes += opaque.text().len();
        self.passage(false).opaque = Some(opaque);
    }

    pub fn seal_reasoning(&mut self, opaque: Raw) {
        self.bytes += opaque.text().len();
        self.passage(true).opaque = Some(opaque);
    }

    pub fn seal_reply(&mut self, opaque: Raw) {
        self.reply.opaque = Some(opaque);
    }

    /// Counts what a decoder holds for itself towards the reply's limit.
    pub fn count_bytes(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    /// Counts something that a decoder keeps and searches, so that there cannot be many.
    pub fn count_part(&mut self) -> Result<(), Failure> {
        self.bytes += MAX_REPLY_BYTES / MAX_BLOCKS;
        self.check_size()
    }

    pub fn open_call(&mut self) -> CallSlot {
        self.release_held();
        // The server reads calls itself, so none in the text is meant.
        self.read_marks(&[]);
        self.reply.blocks.push(Block::Call(Call::default()));
        CallSlot(self.reply.blocks.len() - 1)
    }

    pub fn call(&mut self, slot: CallSlot) -> &mut Call {
        match &mut self.reply.blocks[slot.0] {
            Block::Call(call) => call,
            _ => unreachable!("only open_call makes slots"),
        }
    }

    /// Gives a call its name and id; later ones are ignored. An id that is missing, or used
    /// before in the session, is replaced.
    pub fn name_call(&mut self, slot: CallSlot, id: &str, name: &str) {
        if !self.call(slot).name.is_empty() {
            return;
        }
        let is_free = |id: &String| {
            !self.used_ids.known.contains(id) && self.reply.calls().all(|call| call.id != *id)
        };
        let given = Some(id.to_owned()).filter(|id| {
            (1..=128).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic())
        });
        let numbered = (self.used_ids.count + slot.0..).map(|number| format!("call_t{number}"));
        let id = given.into_iter().chain(numbered).find(is_free).unwrap_or_default();
        let call = self.call(slot);
        call.id = id.clone();
        call.name = clean_name(name);
        let name = call.name.clone();
        let early = std::mem::take(&mut call.arguments);
        self.pending.push(Delta::CallBegan { id, name });
        self.arguments(slot, &early);
    }

    pub fn arguments(&mut self, slot: CallSlot, text: &str) {
        let call = self.call(slot);
        call.arguments.push_str(text);
        let id = call.id.clone();
        self.bytes += text.len();
        if !text.is_empty() && !id.is_empty() {
            self.pending.push(Delta::CallArguments { id, text: text.into() });
        }
    }

    /// Takes the whole arguments, which a server repeats when a call is finished.
    pub fn settle_arguments(&mut self, slot: CallSlot, whole: &str) {
        match whole.strip_prefix(&self.call(slot).arguments) {
            Some(rest) => self.arguments(slot, rest),
            None if whole.is_empty() || whole == "{}" => {}
            None => self.call(slot).arguments = whole.into(),
        }
    }

    pub fn seal_call(&mut self, slot: CallSlot, opaque: Raw) {
        self.bytes += opaque.text().len();
        self.call(slot).opaque = Some(opaque);
    }

    /// Reports are running totals, so the last value of each field stands.
    pub fn usage(&mut self, usage: Usage) {
        self.reply.usage = self.reply.usage.merge(usage, |_, newer| newer);
    }

    pub fn identify(&mut self, request_id: String) {
        self.reply.request_id = request_id;
    }

    pub fn cost(&mut self, usd: f64) {
        self.reply.cost_usd = Some(usd);
        self.reply.cost_is_reported = true;
    }

    /// Records why the reply stopped. A refusal stands, whatever reason follows it.
    pub fn stop(&mut self, reason: &str) {
        if self.reply.stop_reason != REFUSAL {
            self.reply.stop_reason = crate::base::text::head(reason, 64).into();
            self.reply.cut = !stops::is_good(reason);
        }
    }

    /// Adds to what the provider says about why it stopped the reply.
    pub fn explain(&mut self, text: &str) {
        self.bytes += text.len();
        self.reply.explanation += text;
    }

    /// Takes the words with which the model declines, if there are any.
    pub fn refuse(&mut self, text: &str) {
        if !text.is_empty() {
            self.explain(text);
            self.stop(REFUSAL);
        }
    }

    /// Records that the provider wants to be asked again, to go on with this reply.
    pub fn pause(&mut self, reason: &str) {
        self.reply.stop_reason = reason.into();
        self.reply.paused = true;
    }

    /// Records that the API's own end marker has come.
    pub fn end(&mut self) {
        self.ended = true;
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn is_complete(&self) -> bool {
        self.ended || !self.reply.stop_reason.is_empty()
    }

    /// This grows with all that the model writes, and not with keep-alives.
    pub fn size(&self) -> usize {
        self.bytes + self.held.len() + self.reply.blocks.len()
    }

    pub fn check_size(&self) -> Result<(), Failure> {
        if self.bytes > MAX_REPLY_BYTES || self.reply.blocks.len() > MAX_BLOCKS {
            let cause = "the reply passed the limit of 16 MiB or 4,096 parts; the model may be stuck in a \
                 loop";
            return Err(Failure::fatal(cause.into()));
        }
        Ok(())
    }

    pub fn flush(&mut self) {
        if !self.began {
            self.began = true;
            self.pending.insert(0, Delta::Began);
        }
        if !self.pending.is_empty() {
            (self.show)(&mut self.pending);
            self.pending.clear();
        }
    }

    fn release_held(&mut self) {
        let held = std::mem::take(&mut self.held);
        if self.think == Think::Inside { self.reasoning(&held) } else { self.push_text(&held) }
    }

    /// Sorts the text into reasoning, answer and calls to `tools`, and shows what was held back.
    fn read_marks(&mut self, tools: &[ToolSpec]) {
        let Some(screen) = self.screen.take() else { return };
        let shown = self.reply.text();
        let mut reading = text_calls::read(&(shown.clone() + &screen.release()), tools);
        let unshown = reading.answer.strip_prefix(&shown).map(String::from);
        if unshown.is_none() {
            self.reply.blocks.retain(|block| !matches!(block, Block::Text(_)));
        }
        self.reasoning(&reading.reasoning);
        self.show_text(unshown.unwrap_or(reading.answer));
        if reading.calls.is_empty()
            && self.reply.is_blank()
            && let Some(Block::Reasoning(thought)) =
                self.reply.blocks.iter_mut().rfind(|block| matches!(block, Block::Reasoning(_)))
            && let Reading { answer, calls, .. } = text_calls::read(&thought.text, tools)
            && !calls.is_empty()
        {
            thought.text = answer;
            reading.calls = calls;
        }
        // A call that a limit has cut short may have been followed by anything.
        self.reply.has_garbled_call =
            reading.is_garbled || (self.reply.cut && !reading.calls.is_empty());
        for (name, arguments) in reading.calls.iter().take(MAX_BLOCKS) {
            self.reply.calls_from_text = true;
            let slot = self.open_call();
            self.name_call(slot, "", name);
            self.arguments(slot, arguments);
        }
    }

    /// Returns the reply as far as it came. `tools` are those that its request offered.
    pub fn finish(mut self, tools: &[ToolSpec]) -> Reply {
        self.release_held();
        self.read_marks(tools);
        for slot in (0..self.reply.blocks.len()).map(CallSlot) {
            if matches!(self.reply.blocks[slot.0], Block::Call(_)) {
                self.name_call(slot, "", "unnamed");
                let cut_here = self.reply.cut && slot.0 + 1 == self.reply.blocks.len();
                let call = self.call(slot);
                // Arguments that a limit cut short must not be made to look whole.
                if !cut_here {
                    call.arguments = repair(&call.arguments).into_owned();
                }
            }
        }
        if !self.pending.is_empty() {
            self.flush();
        }
        if self.reply.stop_reason.is_empty() {
            self.reply.stop_reason = "stop".into();
        }
        self.reply
    }
}
