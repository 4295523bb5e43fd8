//! Changes a request that the provider refused, so that it may succeed. Every repair is journalled
//! before it is used.

use crate::agent::compaction::{Trigger, compact};
use crate::agent::context::TurnContext;
use crate::agent::extension::TurnResult;
use crate::api::Kind;
use crate::journal::record::Record;
use crate::journal::views::payloads::DroppedContent;
use crate::message::Reply;
use crate::provider::failure::{self, Failure, Unanswered};
use crate::provider::output_limit;
use crate::tools::registry::OfferedTool;
use std::time::Duration;

const MIN_OUTPUT_TOKENS: u64 = 256;
const MAX_NUDGES: u64 = 2;

/// The repairs that one step has tried. Each has a limit, so that a step always ends.
#[derive(Default)]
pub(super) struct Repairs {
    output_lowered: u32,
    compacted: bool,
    dropped: Vec<DroppedContent>,
    nudges: u64,
    /// Clients have been shown text of a reply that will not be kept.
    must_retract: bool,
}

impl Repairs {
    /// Records a whole reply that cannot enter the conversation.
    pub fn discard(&mut self, turn: &mut TurnContext, reply: Reply) -> TurnResult {
        self.must_retract = !reply.is_blank();
        turn.summary.answer.clear();
        turn.record(Record::Aside(reply)).map(drop)
    }

    /// Makes a repair for `failure`, and says whether there was one to make.
    pub fn repair(&mut self, turn: &mut TurnContext, failure: &Failure) -> TurnResult<bool> {
        let is_repaired = self.mend(turn, failure)?;
        let is_nudge = matches!(failure.kind, failure::Kind::Unanswered(_));
        if is_repaired && (std::mem::take(&mut self.must_retract) || is_nudge) {
            let (attempt, allowed) = if is_nudge { (self.nudges, MAX_NUDGES) } else { (1, 1) };
            // The advice after the first sentence is for when Treadle gives up.
            let cause = failure.message.split(". ").next().unwrap_or_default().into();
            turn.emit(Kind::Retrying { attempt, allowed, wait: Duration::ZERO, cause });
        }
        Ok(is_repaired)
    }

    fn mend(&mut self, turn: &mut TurnContext, failure: &Failure) -> TurnResult<bool> {
        match failure.kind {
            failure::Kind::Overflow { window, blames_output } => {
                if let Some(window) = window {
                    learn_window(turn, window)?;
                }
                // Once lowered, the limit is at most a quarter of a known window, so the rest is
                // full.
                let output_first = blames_output && (window.is_none() || self.output_lowered == 0);
                Ok((output_first && self.lower_output(turn)?)
                    || self.compact_once(turn)?
                    || (blames_output && self.lower_output(turn)?))
            }
            failure::Kind::Refused(DroppedContent::Media)
                if turn.history().newest_message_has_user_media() =>
            {
                // The user must hear that their image was refused, and the session must get past
                // it.
                self.drop_content(turn, DroppedContent::Media)?;
                Ok(false)
            }
            failure::Kind::Refused(what) => self.drop_content(turn, what),
            failure::Kind::ToolRefused(index) => leave_out_tool(turn, index, &failure.message),
            failure::Kind::EffortRefused => drop_effort(turn),
            failure::Kind::CacheControlRefused => mark_blocks(turn),
            failure::Kind::Unanswered(how) => self.nudge(turn, how),
            _ => Ok(false),
        }
    }

    /// Asks again in other words, since the same request would often get the same reply.
    fn nudge(&mut self, turn: &mut TurnContext, how: Unanswered) -> TurnResult<bool> {
        if self.nudges >= MAX_NUDGES.min(turn.settings().retries) {
            return Ok(false);
        }
        self.nudges += 1;
        let nudge = match how {
            Unanswered::Empty => {
                "[Your reply was empty. Go on with the task, or give your answer.]"
            }
            Unanswered::GarbledCall => {
                "[Your tool call was cut short or malformed, so nothing ran. Make it again.]"
            }
            Unanswered::OutputSpent => {
                raise_output(turn)?;
                "[Your reply reached the output limit before any answer. Think less, and answer.]"
            }
        };
        turn.inject_message(nudge.into())?;
        Ok(true)
    }

    fn lower_output(&mut self, turn: &mut TurnContext) -> TurnResult<bool> {
        let mut settings = turn.request_settings()?.clone();
        let limit = output_limit(&settings.model).unwrap_or(0);
        if limit <= MIN_OUTPUT_TOKENS || self.output_lowered >= 3 {
            return Ok(false);
        }
        let quarter = settings.model.context_window.map_or(u64::MAX, |window| window / 4);
        settings.model.max_output_tokens = Some((limit / 2).min(quarter).max(MIN_OUTPUT_TOKENS));
        self.output_lowered += 1;
        turn.record_settings(settings)?;
        Ok(true)
    }

    fn compact_once(&mut self, turn: &mut TurnContext) -> TurnResult<bool> {
        if std::mem::replace(&mut self.compacted, true) {
            return Ok(false);
        }
        let notice = "the request did not fit the model's window; compacting and trying again";
        turn.emit(Kind::Notice(notice.into()));
        // Images are not counted, so they can be what does not fit.
        Ok(compact(turn, Trigger::Forced, None)?
            || self.drop_content(turn, DroppedContent::Media)?)
    }

    fn drop_content(&mut self, turn: &mut TurnContext, what: DroppedContent) -> TurnResult<bool> {
        if self.dropped.contains(&what) || !turn.history().holds(what) {
            return Ok(false);
        }
        self.dropped.push(what);
        turn.record(Record::Forget { what, keep: None })?;
        let what =
            if what == DroppedContent::Media { "images and PDFs" } else { "saved reasoning" };
        turn.emit(Kind::Notice(format!(
            "the provider refused the conversation's {what}; leaving that out from now on"
        )));
        Ok(true)
    }
}

/// Doubles a limit on output that Treadle chose, as far as the model and its window allow.
fn raise_output(turn: &mut TurnContext) -> TurnResult {
    let mut settings = turn.request_settings()?.clone();
    let model = &mut settings.model;
    if let (None, Some(limit)) = (model.max_output_tokens, output_limit(model)) {
        let room = model.context_window.map_or(u64::MAX, |window| window / 4);
        let most = model.output_capacity.unwrap_or(limit).min(room);
        model.max_output_tokens = Some((limit * 2).min(most)).filter(|raised| *raised > limit);
    }
    turn.record_settings(settings)
}

/// Takes a host's or a server's tool off the offer, for the rest of the session.
fn leave_out_tool(turn: &mut TurnContext, index: Option<usize>, cause: &str) -> TurnResult<bool> {
    let words = || cause.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
    let is_outside = |tool: &&OfferedTool| matches!(tool, OfferedTool::External(_));
    let mut outside = turn.tools.iter().filter(is_outside);
    let named = outside.find(|tool| words().any(|word| word == tool.name()));
    let Some(tool) = index.and_then(|at| turn.tools.get(at)).or(named).filter(is_outside) else {
        return Ok(false);
    };
    let name = tool.name().to_owned();
    let mut text = format!("the tool {name} is left out, since {cause}");
    turn.env.secrets.mask(&mut text);
    turn.record_notice(text)?;
    turn.conversation.refused_tools.push(name);
    turn.refresh_tools()?;
    Ok(true)
}

fn drop_effort(turn: &mut TurnContext) -> TurnResult<bool> {
    let mut settings = turn.request_settings()?.clone();
    let Some(effort) = settings.model.effort.take() else { return Ok(false) };
    turn.record_settings(settings)?;
    turn.warn_once(format!(
        "the provider refused the effort `{effort}`; using the model's default"
    ));
    Ok(true)
}

fn mark_blocks(turn: &mut TurnContext) -> TurnResult<bool> {
    let mut settings = turn.request_settings()?.clone();
    let Some(dialect) = settings.model.dialect.as_mut().filter(|it| !it.marks_blocks) else {
        return Ok(false);
    };
    dialect.marks_blocks = true;
    turn.record_settings(settings)?;
    Ok(true)
}

/// Adopts a window that the server names, if it is smaller than the one assumed.
pub(super) fn learn_window(turn: &mut TurnContext, window: u64) -> TurnResult {
    let mut settings = turn.request_settings()?.clone();
    if window > 0 && settings.model.context_window.is_none_or(|assumed| window < assumed) {
        settings.model.context_window = Some(window);
        turn.conversation.learned_window = Some((settings.model.origin(), window));
    }
    turn.record_settings(settings)
}
