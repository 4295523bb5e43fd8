//! Makes room in the context. Old tool output is masked first. If that is not enough, the older
//! messages are summarised, by the model if it can and without it if not, so compaction always
//! ends.

use super::context::TurnContext;
use super::extension::TurnResult;
use super::model::request::auxiliary_request;
use super::model::request_body::transcript;
use crate::api::{Compaction as Progress, Ending, Kind};
use crate::base::lock;
use crate::base::text::{clip, head_and_tail};
use crate::journal::record::Record;
use crate::journal::views::history::MASKED_ABOVE;
use crate::journal::views::payloads::{Compaction, DroppedContent, Purpose};
use crate::message::{Message, estimate_tokens, text_of};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trigger {
    /// The context has reached its threshold.
    Routine,
    /// The context must shrink, whatever its size seems to be.
    Forced,
    /// The user wants a summary.
    Asked,
}

/// However little room there is, the newest reply and its results may keep this much.
const MIN_KEPT_BYTES: usize = 1000;

/// The context holds this many bytes of images at most. Each request carries them all.
const MAX_MEDIA_WEIGHT: usize = 8 << 20;

const SUMMARY_LEAD: &str =
    "[The earlier conversation was compacted to save room. Carry on with the task.]";

pub(super) fn compact_if_needed(turn: &mut TurnContext) -> TurnResult {
    drop_old_media(turn)?;
    let history = turn.history();
    // Where the fixed part alone nears the threshold, compacting at every step would gain nothing.
    let is_due = turn.model()?.context_limit().is_some_and(|limit| {
        history.tokens() >= limit && estimate_tokens(history.fixed_bytes()) < limit / 5 * 4
    });
    if note_token_limit(turn)? {
        compact(turn, Trigger::Forced, None)?;
    } else if is_due {
        compact(turn, Trigger::Routine, None)?;
    }
    Ok(())
}

/// Takes the oldest images out of a context that has too many. Those that the model has seen go
/// down to half the limit, so that this is seldom due. What the user has just sent always stays.
pub(super) fn drop_old_media(turn: &mut TurnContext) -> TurnResult {
    let messages = &turn.history().messages;
    if messages.iter().map(Message::media_weight).sum::<usize>() <= MAX_MEDIA_WEIGHT {
        return Ok(());
    }
    let mut weight = 0;
    let mut is_seen = false;
    let too_much = messages.iter().rev().position(|message| {
        is_seen |= message.is_reply();
        let is_first = weight == 0 || matches!(message, Message::User(_));
        weight += message.media_weight();
        let limit = if is_seen { MAX_MEDIA_WEIGHT / 2 } else { MAX_MEDIA_WEIGHT };
        message.has_media() && weight > limit && (is_seen || !is_first)
    });
    if too_much.is_some() {
        turn.record(Record::Forget { what: DroppedContent::Media, keep: too_much })?;
        turn.warn_once(
            "the context holds 8 MiB of images at most, so the oldest have left it".into(),
        );
    }
    Ok(())
}

/// Returns true, once, when the session has passed its advisory token limit.
pub(super) fn note_token_limit(turn: &mut TurnContext) -> TurnResult<bool> {
    let limit = if turn.is_main() { turn.settings().max_session_tokens } else { 0 };
    let Some(tokens) = lock(&turn.session().shared.spending).newly_past(limit) else {
        return Ok(false);
    };
    let text = format!(
        "the session has used {tokens} tokens, past its limit of {limit}; the context is \
         compacted and the run goes on"
    );
    turn.record_notice(text)?;
    Ok(true)
}

/// Compacts because the user asks. `focus` says what the summary should keep.
pub(super) fn on_request(turn: &mut TurnContext, mut focus: String) -> TurnResult<Ending> {
    turn.env.secrets.mask(&mut focus);
    let focus = Some(clip(focus.trim(), 2000).into_owned()).filter(|focus| !focus.is_empty());
    if !compact(turn, Trigger::Asked, focus)? {
        turn.emit(Kind::Compaction(Progress::Skipped));
    }
    Ok(Ending::Done("compacted".into()))
}

/// Compacts the context, and says whether there was anything to remove.
pub(super) fn compact(
    turn: &mut TurnContext,
    trigger: Trigger,
    focus: Option<String>,
) -> TurnResult<bool> {
    let history = turn.history();
    let messages = &history.messages;
    let tokens_before = history.tokens();
    if trigger == Trigger::Asked && !messages.iter().any(Message::is_reply) {
        return Ok(false);
    }
    // This is the room for messages, in bytes. Where usage or an overflow has shown the estimate to
    // be low, there is that much less.
    let mut room = turn.model()?.context_window.map_or(usize::MAX, |window| {
        history.bytes_for(window).saturating_sub(history.fixed_bytes())
    });
    if trigger != Trigger::Routine {
        room = room.min(bytes_of(messages, None));
    }
    let room = room.max(MASKED_ABOVE);
    let Some(mut plan) = plan(messages, room, trigger) else { return Ok(false) };
    let (older, kept) = messages.split_at(messages.len() - plan.keep);
    let after_masking = bytes_of(older, Some(MASKED_ABOVE)) + bytes_of(kept, plan.clip);
    turn.emit(Kind::Compaction(Progress::Started));
    // The threshold is at three quarters. Masking must get well below it, or compaction is soon due
    // again.
    if (trigger == Trigger::Asked || after_masking > room / 8 * 3) && !older.is_empty() {
        let requests = requests_in(older, room / 8);
        let notes = summarise(turn, plan.keep, room, focus)
            .inspect_err(|_| turn.emit(Kind::Compaction(Progress::Abandoned)))?;
        plan.summary = Some(format!("{SUMMARY_LEAD}\n{requests}\nProgress so far:\n{notes}"));
    }
    turn.record(Record::Compaction(plan))?;
    let tokens_after = turn.history().tokens();
    turn.emit(Kind::Compaction(Progress::Ended { tokens_before, tokens_after }));
    if turn.session().shared.capabilities.history {
        turn.emit(Kind::Rewritten(turn.history().messages.clone()));
    }
    Ok(true)
}

fn summarise(
    turn: &mut TurnContext,
    keep: usize,
    room: usize,
    focus: Option<String>,
) -> TurnResult<String> {
    let note_bytes = (room / 8).clamp(500, 24_000);
    let purpose = Purpose::Summary {
        keep,
        transcript_bytes: (room / 2).clamp(2000, 400_000),
        max_tokens: estimate_tokens(note_bytes),
        focus,
    };
    let mut notes = auxiliary_request(turn, purpose)?.unwrap_or_default();
    turn.env.secrets.mask(&mut notes);
    if notes.trim().is_empty() {
        let messages = &turn.history().messages;
        notes = transcript(&messages[..messages.len() - keep], note_bytes);
    }
    Ok(head_and_tail(notes.trim(), note_bytes * 2).into())
}

/// Chooses the messages that stay as they are: the most recent that fit in a quarter of the room.
fn plan(messages: &[Message], room: usize, trigger: Trigger) -> Option<Compaction> {
    let budget = room / 4;
    let mut bytes = 0;
    let mut keep = 0;
    let mut clip = None;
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
                keep = count + 1;
                clip = Some((budget.max(MIN_KEPT_BYTES) / count.max(1)).max(MASKED_ABOVE));
            }
            _ => break,
        }
    }
    let kept = &messages[messages.len() - keep..];
    let reducible = bytes_of(messages, None) - bytes_of(kept, clip);
    let worthwhile = if trigger == Trigger::Routine { room / 5 } else { 1 };
    (reducible >= worthwhile).then_some(Compaction {
        keep,
        summary: None,
        clip,
        instructions: room / 4,
    })
}

/// Returns the size that `messages` have once each result is cut to `clip`.
fn bytes_of(messages: &[Message], clip: Option<usize>) -> usize {
    let bytes = |message: &Message| match (message, clip) {
        (Message::Result(result), Some(clip)) if !result.outcome.lasts => message.bytes().min(clip),
        _ => message.bytes(),
    };
    messages.iter().map(bytes).sum()
}

/// Returns what the user asked, in their own words, which no summary is trusted to keep. The
/// requests that an earlier summary carried come first.
fn requests_in(messages: &[Message], bytes: usize) -> String {
    let mut requests = String::new();
    for message in messages {
        let Message::User(user) = message else { continue };
        let text = text_of(&user.parts);
        let summary = text.strip_prefix(SUMMARY_LEAD);
        match summary.and_then(|rest| rest.rsplit_once("\nProgress so far:\n")) {
            Some((earlier, _)) if user.automatic => requests += earlier.trim_start(),
            _ if user.automatic => {}
            // A command's own text is kept apart, as instructions.
            _ if user.lasts && text.len() > bytes => {
                requests += &format!("The user said: {}\n", user.shown())
            }
            _ => requests += &format!("The user said: {text}\n"),
        }
    }
    head_and_tail(&requests, bytes.max(1000)).into()
}
