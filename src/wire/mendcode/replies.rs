//! What the engine's answers mean for the host's requests, and the errors that it is sent.

use super::codex::{self, replies::Step};
use super::thread::LiveThread;
use super::types::{Notification, ThreadPage, Turn, TurnAccepted};
use super::{AppServer, results};
use crate::api::{Answer, CommandError, ErrorDetail, ErrorKind, Op, Opened};
use crate::base::json::Raw;
use crate::wire::Output;
use crate::wire::jsonrpc::{Answered, EngineRequest, Error, Responder, Translated, nothing};

const UNKNOWN_THREAD: i32 = -32004;
const REFUSED: i32 = -32010;

pub enum OnReply {
    /// The response is a query's result, or else empty.
    Respond,
    Read {
        with_turns: bool,
    },
    /// The thread was opened for the sake of the request behind this one.
    Attach,
    Show {
        sets_policy: bool,
    },
    ShowFork,
    /// An open thread has its new policy, and is now to be shown.
    Rejoin,
    Archived,
    Sent,
    Interrupted {
        was_named: bool,
    },
    Codex(Step),
}

impl OnReply {
    /// Says whether the command opens the thread that it names.
    pub fn opens(&self) -> bool {
        matches!(self, Self::Attach | Self::Show { .. } | Self::Codex(Step::Opened { .. }))
    }
}

fn backend(code: &str, message: String) -> Error {
    Error::new(REFUSED, message).with_data(|data| _ = data.put("code", code))
}

pub fn unknown_thread(id: &str) -> Error {
    let message = format!("unknown thread {id}; thread/list shows those that there are");
    Error::new(UNKNOWN_THREAD, message).with_data(|data| _ = data.put("code", "unknown_session"))
}

pub fn not_that_turn() -> Error {
    backend("target_mismatch", "that turn is not running".into())
}

fn refused(refusal: &CommandError, thread: &str, on_reply: &OnReply) -> Error {
    let message = refusal.message.clone();
    match (refusal.reason, refusal.detail, on_reply) {
        (ErrorKind::UnknownSession, ..) => unknown_thread(thread),
        (ErrorKind::Idle, _, OnReply::Interrupted { was_named: true }) => not_that_turn(),
        (ErrorKind::Invalid | ErrorKind::Idle, ..) => message.into(),
        (ErrorKind::Busy, ..) | (_, Some(ErrorDetail::SessionInUse), _) => backend("busy", message),
        (_, Some(ErrorDetail::Internal), _) => Error::internal(message),
        (.., OnReply::Sent) => backend("invalid_command", message),
        _ => backend("internal", message),
    }
}

pub fn settle(
    server: &mut AppServer,
    Answered { responder, session, on_reply, result }: Answered<OnReply>,
    out: &mut Output,
) -> Translated<OnReply> {
    let id = session.unwrap_or_default();
    match (on_reply, result) {
        (on_reply, Err(refusal)) => {
            let is_unknown = refusal.reason == ErrorKind::UnknownSession;
            let cause = match &server.unopened {
                Some((thread, cause)) if is_unknown && *thread == id => cause,
                _ => &refusal,
            };
            let error = refused(cause, &id, &on_reply);
            if on_reply.opens() {
                server.unopened = Some((id, refusal));
            }
            return Err(error);
        }
        (OnReply::Codex(step), Ok(answer)) => {
            return codex::replies::settle(server, responder, &id, (step, answer), out);
        }
        (on_reply, Ok(Answer::Opened(opened))) => {
            admit(server, std::mem::take(responder), &opened, on_reply, out)
        }
        (OnReply::Rejoin, _) => {
            let sets_policy = !server.thread(&id).is_some_and(|it| it.is_attached);
            return Ok(EngineRequest::new(server.saved(&id), OnReply::Show { sets_policy }).on(&id));
        }
        // No method closes a thread, so this is what frees its journal and its processes.
        (OnReply::Archived, _)
            if !server.incoming.has_any_on(&id)
                && server.thread(&id).is_some_and(|it| it.is_own && it.turn.is_none()) =>
        {
            return Ok(EngineRequest::reply_after(Op::Close, nothing()).on(&id));
        }
        (on_reply, Ok(Answer::Queried(result))) => {
            let with_turns = matches!(on_reply, OnReply::Read { with_turns: true });
            return Ok(EngineRequest::reply(results::format(&result, with_turns, &server.threads)));
        }
        (on_reply, Ok(answer)) => match (on_reply, answer, server.thread(&id)) {
            (OnReply::Sent, Answer::Sent { ticket, queued }, Some(thread)) => {
                let turn = (!queued).then(|| Turn::new(thread.turn_id.clone(), "inProgress"));
                let queue_id = thread.numbered("que", ticket);
                return Ok(EngineRequest::reply(Raw::of(&TurnAccepted { queue_id, queued, turn })));
            }
            (OnReply::Interrupted { .. }, _, Some(LiveThread { turn: Some(turn), .. })) => {
                turn.is_cancelling = true
            }
            (OnReply::Attach, _, Some(thread)) if !thread.is_attached => {
                thread.is_attached = true;
                thread.ask_again(out);
            }
            _ => {}
        },
    }
    Ok(EngineRequest::reply(nothing()))
}

/// Attaches the host to a thread that it has opened, and shows the thread if it asked for that.
fn admit(
    server: &mut AppServer,
    responder: Responder,
    opened: &Opened,
    on_reply: OnReply,
    out: &mut Output,
) {
    for notice in &opened.profile.notices {
        out.warn(notice);
    }
    let live = server.enter(opened, true);
    let was_attached = std::mem::replace(&mut live.is_attached, true);
    if responder.id.is_some() {
        let info = if opened.saved { &opened.listing } else { &live.info };
        let thread = results::thread(info, Some(live));
        let page = ThreadPage { thread, turns: None, older: None, newer: None };
        responder.respond(Ok(Raw::of(&page)), out);
        live.say(&Notification::ThreadStarted { thread: &page.thread }, out);
    }
    if let OnReply::Show { sets_policy: true } = on_reply {
        live.say_policy(out);
    }
    if !was_attached {
        live.ask_again(out);
    }
}
