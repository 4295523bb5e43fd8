//! Gets a step's reply, from the model or from a recording. Only a whole reply, or the text of one
//! that the user interrupted, enters the history.

pub mod encoder;
mod redact;
mod repair;
pub mod request;
pub mod request_body;

use super::context::TurnContext;
use super::extension::{Hooks, TurnResult};
use crate::api::{Ending, Kind, Replied};
use crate::config::model::Model;
use crate::journal::record::Record;
use crate::message::{Block, Call, Outcome, Reply};
use crate::provider::failure::{self, Failure};
use crate::provider::text_calls::has_call_mark;
use repair::Repairs;

/// A recording that takes the place of the model and the tools.
pub trait Playback {
    /// Gives the recorded ending as an `Err`, if the turn ended here.
    fn check_end(&mut self, turn: &mut TurnContext) -> TurnResult;

    fn reply(&mut self, turn: &mut TurnContext) -> TurnResult<Reply>;

    fn result(&mut self, turn: &mut TurnContext, call: &Call) -> TurnResult<Outcome>;
}

/// Says how a step's reply ended.
pub(super) struct StepEnd {
    pub stop_reason: String,
    pub cut: bool,
    pub paused: bool,
}

/// Returns the turn's model, once it is known to be usable.
pub(super) fn connect(turn: &mut TurnContext) -> TurnResult<Model> {
    let connected = turn.conversation.connect_and_ask(&turn.env, &turn.agent.cancel);
    let mut model = connected.map_err(Ending::setup_failure)?;
    if let Some(notice) = model.settle() {
        turn.warn_once(notice);
    }
    let has_cost = model.price.is_some() || model.preset().reports_cost;
    if turn.settings().max_budget_usd.is_some() && !has_cost {
        return Err(Ending::setup_failure(format!(
            "--max-budget-usd needs a price for {}/{}, and none is known; give one with --price \
             INPUT,OUTPUT (dollars for a million tokens) or under `models` in the config",
            model.provider, model.id
        )));
    }
    Ok(model)
}

/// Asks the model until there is a whole reply, or no repair is left.
pub(super) fn ask(turn: &mut TurnContext, hooks: &mut Hooks) -> TurnResult<Reply> {
    for hook in hooks.iter_mut() {
        if let Some(reply) = hook.compose_reply(turn)? {
            turn.agent.emit_whole(&reply);
            return Ok(reply);
        }
    }
    let mut repairs = Repairs::default();
    loop {
        let (mut reply, streamed) = request::with_retries(turn, hooks, None)?;
        let checked = if streamed.is_ok() { check_window(turn)? } else { streamed };
        let Err(failure) = checked else { return hold_to_cap(turn, reply) };
        turn.summary.answer = turn.history().paused_text() + &reply.text();
        if failure.kind == failure::Kind::Cancelled && !reply.text().trim().is_empty() {
            reply.blocks.retain(|block| matches!(block, Block::Text(_)));
            turn.record(Record::Reply(Reply { stop_reason: "interrupted".into(), ..reply }))?;
        } else if reply.is_whole {
            repairs.discard(turn, reply)?;
        }
        if !repairs.repair(turn, &failure)? {
            return Err(failure.into());
        }
        turn.check_budget()?;
    }
}

/// Refuses a reply whose cost is unknown, if there is a cap on spending.
fn hold_to_cap(turn: &mut TurnContext, reply: Reply) -> TurnResult<Reply> {
    if turn.settings().max_budget_usd.is_some() && reply.cost_usd.is_none() {
        turn.record(Record::Aside(reply))?;
        let cause = "the provider reported no cost, so --max-budget-usd needs --price INPUT,OUTPUT";
        return Err(Ending::setup_failure(cause.into()));
    }
    Ok(reply)
}

/// Fails a reply to a request that the server has cut to its window. It may have named that window
/// only now that it has loaded the model.
fn check_window(turn: &mut TurnContext) -> TurnResult<Result<(), Failure>> {
    if turn.model()?.preset().loaded_models.is_empty() {
        return Ok(Ok(()));
    }
    let model = turn.model()?.clone();
    if let Some(window) = turn.conversation.ask_for_window(&model, &turn.env, &turn.agent.cancel) {
        repair::learn_window(turn, window)?;
    }
    let passed = turn.conversation.loaded_window.filter(|it| turn.history().estimate() > *it);
    let Some(window) = passed else { return Ok(Ok(())) };
    let message = format!(
        "the request is larger than the server's window of {window} tokens, so it was truncated. \
         Shorten the message, or raise the window (OLLAMA_CONTEXT_LENGTH)."
    );
    Ok(Err(Failure::new(failure::Kind::Overflow { window: None, blames_output: false }, message)))
}

/// Records a whole reply, and tells the client of it.
pub(super) fn keep_reply(
    turn: &mut TurnContext,
    hooks: &mut Hooks,
    reply: Reply,
) -> TurnResult<StepEnd> {
    let Reply { usage, cost_usd, cut, paused, .. } = reply;
    let stop_reason = reply.stop_reason.clone();
    turn.summary.answer = turn.history().paused_text() + &reply.text();
    turn.summary.last_usage = usage;
    warn_of_silent_cut(turn, usage.input)?;
    warn_of_rough_cost(turn, &reply)?;
    if reply.calls().next().is_none() && has_call_mark(&turn.summary.answer) {
        let notice = "the answer has a tool call's marks in it; that was taken for a quotation";
        turn.emit(Kind::Notice(notice.into()));
    }
    let seq = turn.record(Record::Reply(reply))?;
    for hook in hooks.iter_mut() {
        hook.reply_recorded(turn);
    }
    let has_calls = !turn.history().open_calls.is_empty();
    let model = turn.model()?;
    turn.emit(Kind::Replied(Box::new(Replied {
        seq,
        model: format!("{}/{}", model.provider, model.id),
        usage,
        cost_usd,
        has_calls,
        context: turn.session().context_usage(),
        window: model.context_window.zip(model.context_limit()),
    })));
    if cut && !has_calls {
        turn.emit(Kind::Notice(format!(
            "the answer is incomplete: the provider cut it short ({stop_reason})"
        )));
    }
    Ok(StepEnd { stop_reason, cut, paused })
}

fn warn_of_rough_cost(turn: &mut TurnContext, reply: &Reply) -> TurnResult {
    let lacks_cache_price = turn.model()?.price.is_some_and(|price| price.cache_read.is_none());
    if lacks_cache_price && reply.usage.cache_read > Some(0) && !reply.cost_is_reported {
        let notice = "cached tokens are counted at the full price of input; --price \
                      INPUT,OUTPUT,READ,WRITE gives them their own";
        turn.warn_once(notice.into());
    }
    Ok(())
}

/// Warns if the prompt seems truncated. Ollama cuts a long one to its window, and reports success.
fn warn_of_silent_cut(turn: &mut TurnContext, reported: Option<u64>) -> TurnResult {
    let Some(read) = reported else { return Ok(()) };
    let is_short = read.saturating_mul(2).saturating_add(1000) < turn.history().estimate();
    if is_short && (!turn.model()?.preset().loaded_models.is_empty() || read >= 1000) {
        turn.warn_once(
            "the server read far fewer tokens than were sent, so it has probably truncated the \
             prompt; raise its window (OLLAMA_CONTEXT_LENGTH) and set --context-window to match"
                .into(),
        );
    }
    Ok(())
}
