//! Saved sessions in FreeCode's shapes: the rows of a list, and a conversation's messages.

use super::names;
use super::on_reply::Portion;
use super::session::Session;
use super::types::{
    History, Interrupted, Live, Message, Part, ProposedPlan, SessionMeta, Usage, mode_name,
};
use crate::api::{Entry, Item, Plan, SavedSession, SessionInfo, SessionStatus, Transcript};
use crate::base::{json, now_ms};
use crate::frontend::{diff_of, reasoning};
use crate::message::{self, CallFailure, Media, Outcome};
use base64::prelude::{BASE64_STANDARD, Engine};

const CARRY_ON: &str = "Your last turn was interrupted. Carry on from where it stopped.";

/// What only the protocol knows of the sessions in a list.
pub struct Marks<'a> {
    pub open: &'a [Session],
    /// The session that `session.switch` named last.
    pub current: Option<&'a str>,
}

impl Marks<'_> {
    pub fn meta(&self, info: SessionInfo) -> SessionMeta {
        let open = self.open.iter().find(|it| it.info.id == info.id);
        let running = open.is_some_and(|it| it.is_busy).then_some(true);
        let is_asking = open.is_some_and(|it| !it.live.requests.is_empty());
        let waiting = (is_asking || info.awaits_review).then_some(true);
        let current = (self.current == Some(&info.id)).then_some(true);
        SessionMeta { running, waiting, current, ..meta(info) }
    }
}

pub fn meta(info: SessionInfo) -> SessionMeta {
    let (provider, model) = match info.label.model.as_deref().and_then(|it| it.split_once('/')) {
        Some(labelled) if info.model.is_empty() => labelled,
        _ => (&*info.provider, &*info.model),
    };
    let title = info.title();
    SessionMeta {
        title: if title.is_empty() { format!("Session {}", info.id) } else { title.into() },
        provider: provider.into(),
        model: (!model.is_empty()).then(|| model.into()),
        status: match SessionStatus::of(&info) {
            SessionStatus::Active => "active",
            SessionStatus::Interrupted => "interrupted",
            SessionStatus::Archived => "archived",
            SessionStatus::Deleted => "deleted",
        },
        id: info.id,
        project_path: info.project,
        created_at: info.created_at,
        updated_at: info.updated_at,
        last_turn_at: info.updated_at,
        turn_count: info.turns,
        parent_id: info.forked_from,
        ..SessionMeta::default()
    }
}

pub fn interrupted(last_turn: SavedSession) -> Interrupted {
    let message_id = messages(&last_turn.transcript).pop().map(|it| it.id).unwrap_or_default();
    Interrupted { session_id: last_turn.info.id, message_id }
}

pub fn plain_history(SavedSession { info, transcript, .. }: &SavedSession) -> History {
    History {
        session_id: info.id.clone(),
        messages: messages(transcript),
        has_older: transcript.has_older,
        usage: None,
        live: None,
        last_agent_mode: info.mode.map(|mode| mode_name(mode, None)),
    }
}

/// Adds what a client needs to go on with one of Treadle's own sessions.
pub fn history(saved: &SavedSession, portion: Portion, live: Live) -> History {
    let mut history = plain_history(saved);
    if saved.info.unfinished && portion != Portion::Older {
        if let Some(last) = history.messages.last_mut() {
            last.interrupted = Some(true);
        }
        if portion == Portion::Resume {
            history.messages.push(said(saved.info.last_seq + 1, now_ms(), "user", CARRY_ON.into()));
        }
    }
    let mut all = message::Usage::default();
    let mut last = all;
    for entry in saved.transcript.turns.back().into_iter().flatten() {
        if let Item::Reply(reply) = &entry.item {
            last = reply.usage;
            all.add(last);
        }
    }
    History { usage: Usage::of(all, last), live: Some(live), ..history }
}

fn said(seq: u64, timestamp: u64, role: &'static str, content: String) -> Message {
    let parts = if content.is_empty() { Vec::new() } else { vec![Part::Text { content }] };
    Message { id: seq.to_string(), role, parts, timestamp, ..Message::default() }
}

/// An image that the engine has not loaded is only named.
fn image(Media { mime, data, .. }: &Media) -> Part {
    if data.is_empty() {
        return Part::Text { content: format!("[{mime}]") };
    }
    Part::Image { data: BASE64_STANDARD.encode(&**data), media_type: mime.clone() }
}

fn messages(transcript: &Transcript) -> Vec<Message> {
    let mut all = Vec::<Message>::new();
    for Entry { seq, at, item } in transcript.entries() {
        match (item, all.last_mut()) {
            (Item::User(user), _) if !user.automatic => {
                let mut message = said(*seq, *at, "user", user.shown());
                message.parts.extend(user.parts.iter().filter_map(message::Part::media).map(image));
                all.push(message);
            }
            (Item::Reply(reply), _) => {
                let thinking = Some(reasoning(reply)).filter(|text| !text.is_empty());
                all.push(Message { thinking, ..said(*seq, *at, "assistant", reply.text()) });
            }
            (Item::Call(call, outcome), Some(last)) => last.parts.push(Part::Tool {
                tool: names::shown(call),
                tool_call_id: call.id.clone(),
                result: outcome.as_ref().map(|it| it.text.clone()),
                success: outcome.as_ref().map(|it| !it.is_error),
                diff: outcome.as_ref().and_then(diff_of).map(Into::into),
                denied: outcome
                    .as_ref()
                    .and_then(Outcome::failure)
                    .and_then(|failure| (failure == CallFailure::NotRun).then_some(true)),
            }),
            (Item::Plan(plan), Some(last)) => {
                let Plan { id, title, markdown: content, status } = (**plan).clone();
                last.plan = Some(ProposedPlan { id, title, content, status: json::word(&status) });
            }
            (Item::End { outcome, error }, Some(last)) => {
                last.interrupted = last.interrupted.or((outcome == "interrupted").then_some(true));
                last.error = last.error.take().or(error.clone());
            }
            _ => {}
        }
    }
    all
}
