//! Sends one request to the model, with its retries.

use super::encoder::Body;
use super::redact::DeltaMasker;
use crate::agent::context::{TurnContext, no_model};
use crate::agent::conversation::Conversation;
use crate::agent::extension::{Hooks, TurnResult};
use crate::api::{Compaction, Delta, Ending, Fault, Kind, Provenance};
use crate::base::cancel::Cancelled;
use crate::gate::Origin;
use crate::journal::record::Record;
use crate::journal::views::payloads::Purpose;
use crate::message::{Reply, estimate_tokens};
use crate::provider::failure::{self, Failure};
use crate::provider::reply_builder::ReplyBuilder;
use crate::provider::{retry, stops};

/// A reply as far as it came, and whether it is whole.
type Streamed = (Reply, Result<(), Failure>);

/// Makes a request outside the conversation. A failure gives no text, and ends the turn only if it
/// was an interrupt.
pub fn auxiliary_request(turn: &mut TurnContext, purpose: Purpose) -> TurnResult<Option<String>> {
    Ok(auxiliary_reply(turn, purpose)?.map(|reply| reply.text()))
}

/// Does the same, and gives the whole reply.
pub fn auxiliary_reply(turn: &mut TurnContext, purpose: Purpose) -> TurnResult<Option<Reply>> {
    let (reply, streamed) = with_retries(turn, &mut [], Some(purpose))?;
    turn.agent.cancel.check()?;
    turn.record(Record::Aside(reply.clone()))?;
    Ok(streamed.ok().map(|()| reply))
}

/// Sends a request until it succeeds or may not be tried again.
pub(super) fn with_retries(
    turn: &mut TurnContext,
    hooks: &mut Hooks,
    purpose: Option<Purpose>,
) -> TurnResult<Streamed> {
    let body = turn.request_body(purpose.as_ref()).ok_or_else(no_model)?;
    let settings = turn.settings();
    // A summary has a fallback, which is better than a long wait.
    let allowed = if purpose.is_some() { settings.retries.min(1) } else { settings.retries };
    let mut attempt = 0;
    let mut has_renewed_key = false;
    loop {
        let (reply, streamed) = send(turn, hooks, &body, purpose.clone())?;
        let Err(failure) = streamed else { return Ok((reply, Ok(()))) };
        let client = turn.conversation.client.as_mut().ok_or_else(no_model)?;
        if client.drop_refused_key(&failure) && !std::mem::replace(&mut has_renewed_key, true) {
            continue;
        }
        attempt += 1;
        let (wait, mut cause) =
            match retry::wait_before(attempt, allowed, settings.retry_wait, failure) {
                Ok(retry) => retry,
                Err(failure) => return Ok((reply, Err(failure))),
            };
        turn.check_budget()?;
        turn.env.secrets.mask(&mut cause);
        turn.emit(Kind::Retrying { attempt, allowed, wait, cause });
        turn.agent.cancel.sleep(wait)?;
    }
}

/// Returns the record of a request, and the event that announces it.
pub fn describe_request(
    turn: &TurnContext,
    Body { bytes, sha256 }: &Body,
    purpose: Option<Purpose>,
) -> TurnResult<(Record, Kind)> {
    let aside = purpose.is_some();
    let mut provenance = None;
    if turn.session().shared.capabilities.provenance {
        let messages = if aside { &[] } else { &turn.history().messages[..] };
        provenance = Some(Provenance::of(turn.model()?, bytes, sha256.clone(), messages).into());
    }
    let record = Record::Request { sha256: sha256.clone(), bytes: bytes.len(), purpose };
    Ok((record, Kind::Requesting { aside, provenance }))
}

fn send(
    turn: &mut TurnContext,
    hooks: &mut Hooks,
    body: &Body,
    purpose: Option<Purpose>,
) -> TurnResult<Streamed> {
    let agent = turn.agent;
    let bytes = &body.bytes;
    let model = turn.model()?.clone();
    let earlier = turn.history().requests;
    let is_auxiliary = purpose.is_some();
    let is_summary = matches!(purpose, Some(Purpose::Summary { .. }));
    let tokens = if is_auxiliary { estimate_tokens(bytes.len()) } else { turn.history().tokens() };
    let (record, event) = describe_request(turn, body, purpose)?;
    let Conversation { client, journal, .. } = &mut *turn.conversation;
    let client = client.as_mut().ok_or_else(no_model)?;
    if let Err(failure) = client.renew_key(&turn.env, &agent.cancel) {
        return Ok((Reply::default(), Err(failure)));
    }
    let permit = turn.env.authorize(Origin::Request(journal, record.into()), client.effect());
    let permit = permit.map_err(|denied| Ending::journal_failure(denied.into()))?;
    agent.emit(event);
    let session = &agent.session.shared.id;
    log::info!("request {} of session {session}: {} bytes", earlier + 1, bytes.len());

    let mut masker = DeltaMasker::new(&agent.session.config.secrets);
    let mut written = 0;
    let mut show = |deltas: &mut Vec<Delta>| {
        masker.deltas(deltas);
        if !is_auxiliary {
            let mut events = Vec::new();
            for hook in hooks.iter_mut() {
                hook.read_deltas(deltas, &mut events);
            }
            agent.emit_deltas(deltas);
            for event in events {
                agent.emit(event);
            }
            return;
        }
        let text_bytes = |delta| if let Delta::Text(text) = delta { text.len() } else { 0 };
        let grown: usize = deltas.drain(..).map(text_bytes).sum();
        written += grown;
        if is_summary && grown > 0 {
            agent.emit(Kind::Compaction(Compaction::Writing(estimate_tokens(written))));
        }
    };
    let mut builder = ReplyBuilder::new(&journal.history().call_ids, &mut show);
    let position = if is_auxiliary { None } else { Some(earlier) };
    let streamed =
        client.stream(permit, &model.id, bytes.clone(), position, &mut builder, &agent.cancel);
    let setup = journal.history().setup.as_ref().filter(|_| !is_auxiliary);
    let tools = setup.map_or(&[][..], |setup| &setup.tools);
    let mut reply = Reply { origin: model.origin(), ..builder.finish(tools) };
    if let Some(held) = masker.finish(&mut reply)
        && !is_auxiliary
    {
        agent.emit(Kind::Delta(held));
    }
    reply.cost_usd = turn.spend(&reply, tokens);
    reply.is_whole = streamed.is_ok();
    let continues = !turn.history().paused_text().is_empty();
    let mut judged = streamed.and_then(|()| stops::judge(&reply, continues));
    if let Err(failure) = &mut judged
        && !reply.request_id.is_empty()
    {
        failure.message += &format!(" (request {})", reply.request_id);
    }
    Ok((reply, judged))
}

impl From<Failure> for Ending {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            failure::Kind::Cancelled => Cancelled.into(),
            failure::Kind::Overflow { .. } => Self::Failed(Fault::Overflow, failure.message),
            _ => Self::Failed(Fault::Upstream, failure.message),
        }
    }
}
