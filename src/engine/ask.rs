//! Requests to the model, with their retries and repairs. Only a whole reply, or the text of one
//! that the user interrupted, enters the history, and every repair is journalled before it is used.

use super::compaction::{Need, SUMMARY_ROLE, summary_request, transcript};
use super::drafting::Drafting;
use super::masking::Masking;
use super::turn::{Turn, setup_failure};
use crate::api::{Compaction, Delta, Ending, Fault, Kind, Provenance, Replied};
use crate::base::sha256;
use crate::config::model::Model;
use crate::ext::memory::EXTRACT;
use crate::journal::record::{DroppedContent, Purpose, Record};
use crate::journal::views::history::History;
use crate::message::{Block, Message, Reply, UserMessage, estimate_tokens};
use crate::provider::failure::{self, Failure};
use crate::provider::reply_builder::ReplyBuilder;
use crate::provider::{Request, output_limit, retry};
use std::sync::Arc;

const MIN_OUTPUT_TOKENS: u64 = 256;
const NOTES_FROM_BYTES: usize = 8000;
const MAX_NOTE_TOKENS: u64 = 500;

/// How a reply ended.
pub(crate) struct Stop {
    pub stop_reason: String,
    pub cut: bool,
    pub paused: bool,
}

/// The repairs that one step has tried. Each has a limit, so that a step always ends.
#[derive(Default)]
struct Repairs {
    output_lowered: u32,
    compacted: bool,
    forgot: Vec<DroppedContent>,
}

/// A request's bytes. They depend on the history alone, which is what lets a journal prove them.
pub fn request_body(history: &History, purpose: Option<&Purpose>) -> Option<Vec<u8>> {
    let (setup, messages) = (history.setup.as_ref()?, &history.messages[..]);
    let all_but = |last: usize| messages.split_at_checked(messages.len().checked_sub(last)?);
    let (text, max_tokens) = match purpose {
        None => {
            let examples = &history.examples[..];
            let joined = (!examples.is_empty()).then(|| [examples, messages].concat());
            let (model, system, tools) = (&setup.model, &setup.system_prompt(), &setup.tools);
            let messages = joined.as_deref().unwrap_or(messages);
            return Some(Request { model, system, tools, messages }.body());
        }
        Some(Purpose::Summary { keep, transcript_bytes, max_tokens, focus }) => {
            (summary_request(all_but(*keep)?.0, *transcript_bytes, focus.as_deref()), *max_tokens)
        }
        Some(Purpose::Memory { recent }) => (
            format!("{}\n\n{EXTRACT}", transcript(all_but(*recent)?.1, NOTES_FROM_BYTES)),
            MAX_NOTE_TOKENS,
        ),
    };
    let max_tokens =
        setup.model.max_output_tokens.map_or(max_tokens, |limit| limit.min(max_tokens));
    let model = Model { max_output_tokens: Some(max_tokens), effort: None, ..setup.model.clone() };
    let messages = &[Message::User(UserMessage::automatic(text))];
    Some(Request { model: &model, system: SUMMARY_ROLE, tools: &[], messages }.body())
}

impl Turn<'_> {
    pub(crate) fn ask_model(&mut self) -> Result<Stop, Ending> {
        if self.is_replay() {
            return self.recorded_reply();
        }
        let mut repairs = Repairs::default();
        loop {
            let (mut reply, streamed) = self.request(None)?;
            self.summary.answer = self.history().paused_text() + &reply.text();
            match streamed {
                Ok(()) => return self.keep(reply),
                Err(failure)
                    if failure.kind == failure::Kind::Cancelled
                        && !reply.text().trim().is_empty() =>
                {
                    reply.blocks.retain(|block| matches!(block, Block::Text(_)));
                    self.record(Record::Reply(Reply {
                        stop_reason: "interrupted".into(),
                        ..reply
                    }))?;
                    return Err(failure.into());
                }
                Err(failure) if self.repair(&failure, &mut repairs)? => self.check_budget()?,
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    /// A request outside the conversation. A failure gives no text, and ends the turn only if it
    /// was an interrupt.
    pub(crate) fn ask_aside(&mut self, purpose: Purpose) -> Result<Option<String>, Ending> {
        let (reply, streamed) = self.request(Some(purpose))?;
        self.link.cancel.check()?;
        let text = streamed.is_ok().then(|| reply.text());
        self.record(Record::Aside(reply))?;
        Ok(text)
    }

    /// Sends a request until it succeeds or may not be tried again. Returns the last reply as far
    /// as it came, and whether it is whole.
    fn request(
        &mut self,
        purpose: Option<Purpose>,
    ) -> Result<(Reply, Result<(), Failure>), Ending> {
        let body = Arc::new(request_body(self.history(), purpose.as_ref()).ok_or_else(no_model)?);
        // A summary has a fallback, which is better than a long wait.
        let allowed =
            self.link.config.settings.retries.min(if purpose.is_some() { 1 } else { u64::MAX });
        let mut attempt = 0;
        loop {
            attempt += 1;
            let (reply, streamed) = self.send(&body, purpose.clone())?;
            let (wait, mut cause) = match streamed.map_err(|failure| {
                retry::wait_before(attempt, allowed, self.link.config.settings.retry_wait, failure)
            }) {
                Ok(()) => return Ok((reply, Ok(()))),
                Err(Err(failure)) => return Ok((reply, Err(failure))),
                Err(Ok(retry)) => retry,
            };
            self.check_budget()?;
            self.bench.secrets.mask(&mut cause);
            self.link.emit(Kind::Retrying { attempt, allowed, wait, cause });
            self.link.cancel.sleep(wait)?;
        }
    }

    pub(crate) fn announce_request(
        &mut self,
        body: &[u8],
        purpose: Option<Purpose>,
    ) -> Result<(), Ending> {
        let (sha256, aside, model) = (sha256(body), purpose.is_some(), self.model()?);
        let messages = if aside { &[] } else { &self.history().messages[..] };
        let describe = || Provenance::of(model, body, sha256.clone(), messages).into();
        let provenance = self.link.shared.capabilities.provenance.then(describe);
        self.record(Record::Request { sha256, bytes: body.len(), purpose })?;
        self.link.emit(Kind::Requesting { aside, provenance });
        Ok(())
    }

    fn send(
        &mut self,
        body: &Arc<Vec<u8>>,
        purpose: Option<Purpose>,
    ) -> Result<(Reply, Result<(), Failure>), Ending> {
        let (earlier, aside, model) =
            (self.history().requests, purpose.is_some(), self.model()?.clone());
        let tokens = if aside { estimate_tokens(body.len()) } else { self.history().tokens() };
        let (link, is_summary) = (self.link, matches!(purpose, Some(Purpose::Summary { .. })));
        self.announce_request(body, purpose)?;
        log::info!("request {} of session {}: {} bytes", earlier + 1, link.shared.id, body.len());
        let client = self.session.client.as_mut().ok_or_else(no_model)?;
        let (mut masking, mut drafting, mut written) =
            (Masking::new(&link.config.secrets), Drafting::default(), 0);
        let drafts = self.tools.iter().any(|tool| tool.name() == "propose_plan");
        let mut show = |deltas: &mut Vec<Delta>| {
            masking.deltas(deltas);
            if !aside {
                let plans: Vec<_> = deltas
                    .iter()
                    .filter(|_| drafts)
                    .filter_map(|it| drafting.follow(&link.shared.id, it))
                    .collect();
                link.emit_deltas(deltas);
                return plans.into_iter().for_each(|plan| link.emit(plan));
            }
            let grown: usize = deltas
                .drain(..)
                .map(|it| if let Delta::Text(text) = it { text.len() } else { 0 })
                .sum();
            written += grown;
            if is_summary && grown > 0 {
                link.emit(Kind::Compaction(Compaction::Writing(estimate_tokens(written))));
            }
        };
        let mut draft = ReplyBuilder::new(&self.session.journal.history().call_ids, &mut show);
        let streamed = client.stream(
            &model.id,
            body.clone(),
            (!aside).then_some(earlier),
            &mut draft,
            &self.link.cancel,
        );
        let mut reply = Reply { origin: model.origin(), ..draft.finish() };
        if let Some(held) = masking.finish(&mut reply).filter(|_| !aside) {
            link.emit(Kind::Delta(held));
        }
        reply.cost_usd = self.spend(&model, &reply, tokens);
        Ok((reply, streamed))
    }

    /// Changes what will be sent so that it may succeed, and says whether it could.
    fn repair(&mut self, failure: &Failure, tried: &mut Repairs) -> Result<bool, Ending> {
        let mut model = self.model()?.clone();
        match failure.kind {
            failure::Kind::Overflow { window, blames_output } => {
                if let Some(window) = window.filter(|real| {
                    *real > 0 && model.context_window.is_none_or(|assumed| *real < assumed)
                }) {
                    (model.context_window, self.session.learned_window) =
                        (Some(window), Some((model.origin(), window)));
                }
                self.adjust_model(model)?;
                // Once lowered, the limit is at most a quarter of a known window, so the rest is full.
                let output_first = blames_output && (window.is_none() || tried.output_lowered == 0);
                Ok(output_first && self.lower_output(tried)?
                    || self.compact_once(tried)?
                    || blames_output && self.lower_output(tried)?)
            }
            failure::Kind::Refused(DroppedContent::Media)
                if self.history().newest_message_has_user_media() =>
            {
                // The user must hear that their image was refused; the session must not stay stuck on it.
                self.forget(DroppedContent::Media, tried).map(|_| false)
            }
            failure::Kind::Refused(what) => self.forget(what, tried),
            _ => Ok(false),
        }
    }

    fn lower_output(&mut self, tried: &mut Repairs) -> Result<bool, Ending> {
        let mut model = self.model()?.clone();
        let limit = output_limit(&model).filter(|limit| *limit > MIN_OUTPUT_TOKENS);
        let Some(limit) = limit.filter(|_| tried.output_lowered < 3) else { return Ok(false) };
        let quarter = model.context_window.map_or(u64::MAX, |window| window / 4);
        model.max_output_tokens = Some((limit / 2).min(quarter).max(MIN_OUTPUT_TOKENS));
        tried.output_lowered += 1;
        self.adjust_model(model).map(|()| true)
    }

    fn compact_once(&mut self, tried: &mut Repairs) -> Result<bool, Ending> {
        if std::mem::replace(&mut tried.compacted, true) {
            return Ok(false);
        }
        let notice = "the request did not fit the model's window; compacting and trying again";
        self.link.emit(Kind::Notice(notice.into()));
        // Images are not counted, so they can be what does not fit.
        Ok(self.compact(Need::Forced, None)? || self.forget(DroppedContent::Media, tried)?)
    }

    fn forget(&mut self, what: DroppedContent, tried: &mut Repairs) -> Result<bool, Ending> {
        if tried.forgot.contains(&what) || !self.history().holds(what) {
            return Ok(false);
        }
        tried.forgot.push(what);
        self.record(Record::Forget { what })?;
        let what =
            if what == DroppedContent::Media { "images and PDFs" } else { "saved reasoning" };
        self.link.emit(Kind::Notice(format!(
            "the provider refused the conversation's {what}; leaving that out from now on"
        )));
        Ok(true)
    }

    pub(crate) fn keep(&mut self, reply: Reply) -> Result<Stop, Ending> {
        let stop =
            Stop { stop_reason: reply.stop_reason.clone(), cut: reply.cut, paused: reply.paused };
        self.summary.last_usage = reply.usage;
        self.warn_of_silent_cut(reply.usage.input)?;
        let (usage, cost_usd) = (reply.usage, reply.cost_usd);
        let seq = self.record_at(Record::Reply(reply))?;
        self.report_activity(None);
        let has_calls = !self.history().open_calls.is_empty();
        let model = self.model()?;
        let window = model.context_window.zip(model.context_limit());
        let (model, context) =
            (format!("{}/{}", model.provider, model.id), self.link.context_usage());
        self.link.emit(Kind::Replied(
            Replied { seq, model, usage, cost_usd, has_calls, context, window }.into(),
        ));
        if stop.cut && !has_calls {
            self.link.emit(Kind::Notice(format!(
                "the answer is incomplete: the provider cut it short ({})",
                stop.stop_reason
            )));
        }
        Ok(stop)
    }

    /// Ollama cuts a long prompt to its window, and reports success.
    fn warn_of_silent_cut(&mut self, reported: Option<u64>) -> Result<(), Ending> {
        let (sent, is_ollama) = (self.history().estimate(), self.model()?.provider == "ollama");
        if reported.is_some_and(|read| {
            read.saturating_mul(2).saturating_add(1000) < sent && (is_ollama || read >= 1000)
        }) {
            self.warn_once("the server read far fewer tokens than were sent, so it has probably truncated the prompt; raise its window (OLLAMA_CONTEXT_LENGTH) and set --context-window to match".into());
        }
        Ok(())
    }
}

pub(crate) fn no_model() -> Ending {
    setup_failure("no model is connected".into())
}

impl From<Failure> for Ending {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            failure::Kind::Cancelled => Self::default(),
            failure::Kind::Overflow { .. } => Self::Failed(Fault::Overflow, failure.message),
            _ => Self::Failed(Fault::Upstream, failure.message),
        }
    }
}
