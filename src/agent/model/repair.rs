//! Changes a request that the provider refused, so that it may succeed. Every repair is journalled
//! before it is used.

use crate::agent::compaction::{Trigger, compact};
use crate::agent::context::TurnContext;
use crate::agent::extension::TurnResult;
use crate::api::Kind;
use crate::journal::record::Record;
use crate::journal::views::payloads::DroppedContent;
use crate::provider::failure::{self, Failure};
use crate::provider::output_limit;

const MIN_OUTPUT_TOKENS: u64 = 256;

/// The repairs that one step has tried. Each has a limit, so that a step always ends.
#[derive(Default)]
pub(super) struct Repairs {
    output_lowered: u32,
    compacted: bool,
    dropped: Vec<DroppedContent>,
}

impl Repairs {
    /// Makes a repair for `failure`, and says whether there was one to make.
    pub fn repair(&mut self, turn: &mut TurnContext, failure: &Failure) -> TurnResult<bool> {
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
            _ => Ok(false),
        }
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
        turn.record(Record::Forget { what })?;
        let what =
            if what == DroppedContent::Media { "images and PDFs" } else { "saved reasoning" };
        turn.emit(Kind::Notice(format!(
            "the provider refused the conversation's {what}; leaving that out from now on"
        )));
        Ok(true)
    }
}

/// Adopts the window that an overflow names, if it is smaller than the one assumed.
fn learn_window(turn: &mut TurnContext, window: u64) -> TurnResult {
    let mut settings = turn.request_settings()?.clone();
    if window > 0 && settings.model.context_window.is_none_or(|assumed| window < assumed) {
        settings.model.context_window = Some(window);
        turn.conversation.learned_window = Some((settings.model.origin(), window));
    }
    turn.record_settings(settings)
}
