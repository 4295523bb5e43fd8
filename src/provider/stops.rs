//! Judges a reply by how it stopped. Only a known good stop with an answer or a call counts.

use super::failure::{Failure, Kind, Unanswered};
use crate::base::text::one_line;
use crate::message::Reply;

const GOOD: &str = "stop end_turn stop_sequence completed complete eos eos_token end";
const CALLING: &str = "tool_calls tool_call tool_use function_call";
const OUTPUT_LIMIT: &str = "length max_tokens max_output_tokens";
const FULL_WINDOW: &str = "model_context_window_exceeded model_length";
const REFUSED: &str = "refusal content_filter safety recitation blocklist prohibited_content spii \
 language model_armor escalation image_safety image_prohibited_content image_recitation";

fn is_among(reasons: &str, reason: &str) -> bool {
    reasons.split(' ').any(|known| known.eq_ignore_ascii_case(reason))
}

pub(super) fn is_good(reason: &str) -> bool {
    is_among(GOOD, reason) || is_among(CALLING, reason)
}

/// Says whether a whole reply may enter the conversation. `continues` says that the model has
/// already given text which this reply goes on from.
pub fn judge(reply: &Reply, continues: bool) -> Result<(), Failure> {
    let reason = &reply.stop_reason;
    let unanswered = |how, cause: &str| {
        let message = format!("the model {cause}. Reword the task, or choose another model.");
        Err(Failure::new(Kind::Unanswered(how), message))
    };
    if reply.paused {
        return Ok(());
    } else if is_among(FULL_WINDOW, reason) {
        let message = "the model's window filled in the middle of its reply. Shorten the message, \
                       or use a model with a larger window.";
        let kind = Kind::Overflow { window: None, blames_output: false };
        return Err(Failure::new(kind, message.into()));
    } else if reply.cut && !is_among(OUTPUT_LIMIT, reason) {
        return Err(refusal(reply));
    } else if reply.has_garbled_call || (is_among(CALLING, reason) && reply.calls().count() == 0) {
        return unanswered(Unanswered::GarbledCall, "wrote a tool call that cannot be read");
    } else if reply.is_blank() && reply.cut {
        return unanswered(Unanswered::OutputSpent, "spent its output limit before any answer");
    } else if reply.is_blank() && !continues {
        return unanswered(Unanswered::Empty, "gave an empty reply");
    }
    Ok(())
}

fn refusal(reply: &Reply) -> Failure {
    let reason = one_line(&reply.stop_reason, 64);
    let explanation = one_line(&reply.explanation, 600);
    let colon = if explanation.is_empty() { "" } else { ": " };
    let why = format!("({reason}){colon}{}", explanation.trim_end_matches('.'));
    Failure::fatal(if is_among(REFUSED, &reason) {
        format!(
            "the model or its provider refused to go on {why}. Reword the task in a new session, \
             since this one may be refused again."
        )
    } else {
        format!(
            "the provider stopped the reply for a reason that is no success {why}. Try again, or \
             choose another model."
        )
    })
}
