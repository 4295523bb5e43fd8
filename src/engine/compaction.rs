//! Making room in the context. Old tool output is masked first; if that is not enough, the older
//! messages are summarised, by the model if it can and without it if not. So it always ends.

use super::turn::Turn;
use crate::api::{Compaction as Progress, Ending, Kind};
use crate::base::text::{clip, head_and_tail};
use crate::journal::record::{Compaction, Purpose, Record};
use crate::journal::views::history::MASKED_ABOVE;
use crate::message::{BYTES_PER_TOKEN, Message, estimate_tokens, text_of};
use crate::tools::label;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    /// The context has reached its threshold.
    Routine,
    /// The context must shrink, whatever its size seems to be.
    Forced,
    /// The user wants a summary.
    Asked,
}

/// However little room there is, the newest reply and its results may keep this much.
const MIN_KEPT_BYTES: usize = 1000;

pub const SUMMARY_ROLE: &str = "You write the notes from which a coding agent resumes its work.";
const SUMMARY_REQUEST: &str = "Above is the agent's work so far. In plain sentences, list what the user asked for, \
what has been done, the facts found (keep exact names, paths and values), and what is left to do.";
const SUMMARY_LEAD: &str =
    "[The earlier conversation was compacted to save room. Carry on with the task.]";

impl Turn<'_> {
    pub(crate) fn make_room(&mut self) -> Result<(), Ending> {
        let (history, limit) = (self.history(), self.model()?.context_limit());
        // Where the fixed part alone nears the threshold, compacting at every step would gain nothing.
        let is_due = limit.is_some_and(|limit| {
            history.tokens() >= limit && estimate_tokens(history.fixed_bytes()) < limit / 5 * 4
        });
        if self.note_token_limit()? {
            self.compact(Need::Forced, None)?;
        } else if is_due {
            self.compact(Need::Routine, None)?;
        }
        Ok(())
    }

    pub(crate) fn compact_on_request(&mut self, mut focus: String) -> Result<Ending, Ending> {
        self.bench.secrets.mask(&mut focus);
        let focus = Some(clip(focus.trim(), 2000).into_owned()).filter(|it| !it.is_empty());
        if !self.compact(Need::Asked, focus)? {
            self.link.emit(Kind::Compaction(Progress::Skipped));
        }
        Ok(Ending::Done("compacted".into()))
    }

    /// Says whether there was anything to take out.
    pub(crate) fn compact(&mut self, need: Need, focus: Option<String>) -> Result<bool, Ending> {
        let (history, window) = (self.history(), self.model()?.context_window);
        let (messages, tokens_before) = (&history.messages, history.tokens());
        let total: usize = messages.iter().map(Message::bytes).sum();
        // The room for messages, in bytes. Where the estimate has been shown to be low, by usage
        // or by an overflow, there is that much less.
        let in_window = window.map_or(usize::MAX, |window| {
            history.bytes_for(window).saturating_sub(history.fixed_bytes())
        });
        let room =
            if need == Need::Routine { in_window } else { in_window.min(total) }.max(MASKED_ABOVE);
        let has_news = need != Need::Asked || messages.iter().any(Message::is_reply);
        let Some(mut plan) = plan(messages, room, need).filter(|_| has_news) else {
            return Ok(false);
        };
        let (older, kept) = messages.split_at(messages.len() - plan.keep);
        let after_masking =
            older.iter().map(|it| bytes_if_clipped(it, Some(MASKED_ABOVE))).sum::<usize>()
                + kept.iter().map(|it| bytes_if_clipped(it, plan.clip)).sum::<usize>();
        // The threshold is at three quarters. Masking must get well below it, or it is soon due again.
        let summarise = (need == Need::Asked || after_masking > room / 8 * 3) && !older.is_empty();
        self.link.emit(Kind::Compaction(Progress::Started));
        if summarise {
            let requests = requests_in(older, room / 8);
            let notes = self
                .summarise(plan.keep, room, focus)
                .inspect_err(|_| self.link.emit(Kind::Compaction(Progress::Abandoned)))?;
            plan.summary = Some(format!("{SUMMARY_LEAD}\n{requests}\nProgress so far:\n{notes}"));
        }
        self.record(Record::Compaction(plan))?;
        self.link.emit(Kind::Compaction(Progress::Ended {
            tokens_before,
            tokens_after: self.history().tokens(),
        }));
        if self.link.shared.capabilities.history {
            self.link.emit(Kind::Rewritten(self.history().messages.clone()));
        }
        Ok(true)
    }

    fn summarise(
        &mut self,
        keep: usize,
        room: usize,
        focus: Option<String>,
    ) -> Result<String, Ending> {
        let note_bytes = (room / 8).clamp(500, 24_000);
        let purpose = Purpose::Summary {
            keep,
            transcript_bytes: (room / 2).clamp(2000, 400_000),
            max_tokens: estimate_tokens(note_bytes),
            focus,
        };
        let mut notes = self.ask_aside(purpose)?.unwrap_or_default();
        self.bench.secrets.mask(&mut notes);
        if notes.trim().is_empty() {
            let messages = &self.history().messages;
            notes = transcript(&messages[..messages.len() - keep], note_bytes);
        }
        Ok(head_and_tail(notes.trim(), note_bytes * 2).into())
    }
}

/// Which messages stay as they are: the most recent that fit in a quarter of the room.
fn plan(messages: &[Message], room: usize, need: Need) -> Option<Compaction> {
    let (budget, mut bytes, mut keep, mut clip) = (room / 4, 0, 0, None);
    for (count, message) in messages.iter().rev().enumerate() {
        bytes += message.bytes();
        let is_newest_unit = keep == 0;
        match message {
            Message::Result(_) => {}
            _ if bytes <= budget => keep = count + 1,
            // What the user has just said is never summarised, whatever its size.
            Message::User(_) if is_newest_unit => keep = count + 1,
            Message::Reply(_)
                if is_newest_unit && message.bytes() <= budget.max(MIN_KEPT_BYTES) =>
            {
                (keep, clip) = (
                    count + 1,
                    Some((budget.max(MIN_KEPT_BYTES) / count.max(1)).max(MASKED_ABOVE)),
                );
            }
            _ => break,
        }
    }
    let (older, kept) = messages.split_at(messages.len() - keep);
    let clipped: usize =
        kept.iter().map(|message| message.bytes() - bytes_if_clipped(message, clip)).sum();
    let reducible = older.iter().map(Message::bytes).sum::<usize>() + clipped;
    let worthwhile = if need == Need::Routine { room / 5 } else { 1 };
    (reducible >= worthwhile).then_some(Compaction { keep, summary: None, clip })
}

fn bytes_if_clipped(message: &Message, clip: Option<usize>) -> usize {
    if let (Message::Result(_), Some(clip)) = (message, clip) {
        message.bytes().min(clip)
    } else {
        message.bytes()
    }
}

/// What the user asked, in their own words, which no summary is trusted to keep. The requests
/// that an earlier summary carried come first.
fn requests_in(messages: &[Message], bytes: usize) -> String {
    let mut requests = String::new();
    for message in messages {
        let Message::User(user) = message else { continue };
        let text = text_of(&user.parts);
        match text
            .strip_prefix(SUMMARY_LEAD)
            .and_then(|rest| rest.rsplit_once("\nProgress so far:\n"))
        {
            Some((earlier, _)) if user.automatic => requests += earlier.trim_start(),
            _ if user.automatic => {}
            _ => requests += &format!("The user said: {text}\n"),
        }
    }
    head_and_tail(&requests, bytes.max(1000)).into()
}

/// The message that asks for a summary of `messages`.
pub fn summary_request(messages: &[Message], bytes: usize, focus: Option<&str>) -> String {
    let focus = focus.map(|it| format!(" The user adds: {it}")).unwrap_or_default();
    format!("{}\n\n{SUMMARY_REQUEST}{focus}", transcript(messages, bytes))
}

/// Messages as plain lines, within about `bytes`: each gets an equal share, and then the middle goes.
pub fn transcript(messages: &[Message], bytes: usize) -> String {
    let share = (bytes / messages.len().max(1)).max(40 * BYTES_PER_TOKEN);
    let mut text = String::new();
    for message in messages {
        match message {
            Message::User(user) => {
                let said = text_of(&user.parts);
                let notes = said.rsplit_once("\nProgress so far:\n").filter(|_| user.automatic);
                let (who, said) = notes.map_or(("User", &*said), |(_, notes)| ("Earlier", notes));
                text += &format!("{who}: {}\n", head_and_tail(said, share.max(bytes / 4)));
            }
            Message::Reply(reply) => {
                let said = reply.text();
                if !said.trim().is_empty() {
                    text += &format!("Agent: {}\n", head_and_tail(said.trim(), share));
                }
                reply.calls().map(label).for_each(|call| {
                    text += &format!("Agent used {}: {}\n", call.tool, clip(&call.subject, share))
                });
            }
            Message::Result(result) => {
                text += &format!("Result: {}\n", head_and_tail(&result.outcome.text, share))
            }
        }
    }
    head_and_tail(&text, bytes).into()
}
