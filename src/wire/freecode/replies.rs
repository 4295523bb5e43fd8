//! What the engine's answers mean for the client's calls, some of which take several steps.

use super::on_reply::{OnReply, Portion, Sent, Shape};
use super::types::{Accepted, AgentMode, Current, Out, Removed, SessionRef};
use super::{Ipc, SideSession, documents, queries, results, stored};
use crate::api::{
    Answer, CommandError, ErrorKind, Op, Open, QueryKind, QueryResult, SessionId, SessionMetadata,
    Window,
};
use crate::base::json::{self, Node, Raw};
use crate::base::text::clip;
use crate::wire::Output;
use crate::wire::jsonrpc::{
    Endpoint, EngineRequest, Error, INTERNAL_ERROR, INVALID_PARAMS, PendingCall, Responder,
};

const ALREADY_RESOLVED: i32 = -32002;

/// What is left to do for a call.
#[allow(clippy::large_enum_variant, reason = "a step is only returned, and never stored")]
enum Step {
    Respond(Raw),
    Ask(EngineRequest<OnReply>),
    /// The response waits for the end of the turn with this ticket.
    AwaitTurn(u64),
}

fn refused(CommandError { reason, message, .. }: CommandError, session: Option<&str>) -> Error {
    match (reason, session) {
        (ErrorKind::UnknownSession, Some(id)) => {
            Error::new(INTERNAL_ERROR, format!("Session not found: {}", clip(id, 200)))
        }
        (ErrorKind::NotPending, _) => Error::new(ALREADY_RESOLVED, "Request already resolved"),
        (ErrorKind::Invalid, _) => Error::new(INVALID_PARAMS, message),
        _ => Error::new(INTERNAL_ERROR, message),
    }
}

pub fn settle(
    ipc: &mut Ipc,
    PendingCall { responder, session, on_reply }: PendingCall<OnReply>,
    result: Result<Answer, CommandError>,
    out: &mut Output,
) {
    let step = match (on_reply, result) {
        (OnReply::SideOpened, result) => return side_opened(ipc, result, out),
        (_, Err(refusal)) => Err(refused(refusal, session.as_deref())),
        (on_reply, Ok(Answer::Queried(result))) => queried(ipc, session, on_reply, *result),
        (on_reply, Ok(answer)) => proceed(ipc, session.unwrap_or_default(), on_reply, answer, out),
    };
    match step {
        Ok(Step::Respond(result)) => responder.respond(Ok(result), out),
        Ok(Step::Ask(next)) => ipc.submit(responder, next, &mut out.commands),
        Ok(Step::AwaitTurn(ticket)) => ipc.waiters.push((ticket, responder)),
        Err(error) => responder.respond(Err(error), out),
    }
}

fn side_opened(ipc: &mut Ipc, result: Result<Answer, CommandError>, out: &mut Output) {
    let SideSession::Wanted(waiting) = &mut ipc.side else { return };
    let waiting = std::mem::take(waiting);
    if let Ok(Answer::Opened(opened)) = &result {
        ipc.side = SideSession::Open(opened.id.clone());
        ipc.enter(opened, true, &mut out.commands);
    }
    for (responder, request) in waiting {
        match &result {
            Ok(_) => ipc.submit(responder, request, &mut out.commands),
            Err(refusal) => {
                responder.respond(Err(Error::new(INTERNAL_ERROR, &refusal.message)), out)
            }
        }
    }
}

fn proceed(
    ipc: &mut Ipc,
    id: SessionId,
    on_reply: OnReply,
    answer: Answer,
    out: &mut Output,
) -> Result<Step, Error> {
    if let Answer::Opened(opened) = &answer {
        ipc.enter(opened, true, &mut out.commands);
        for content in &opened.profile.notices {
            let notice = Out::Notice { level: "warn", content, retry: None };
            ipc.sink.say(Some(&opened.id), &notice, out);
        }
    }
    let close =
        |id: &str, result| Ok(Step::Ask(EngineRequest::reply_after(Op::Close, result).on(id)));
    Ok(Step::Respond(match (on_reply, answer) {
        (OnReply::Sent(sent), Answer::Sent { ticket, queued }) => {
            if !queued {
                take_on(ipc, &id, &sent);
                if sent.waits {
                    return Ok(Step::AwaitTurn(ticket));
                }
                ipc.waiters.push((ticket, Responder::default()));
            }
            Raw::of(&Accepted { queued, id: ticket.to_string() })
        }
        (OnReply::Started(mode), Answer::Opened(opened)) => {
            if let Some(session) = ipc.session_mut(&opened.id) {
                session.chose = mode;
            }
            Raw::of(&SessionRef { session_id: opened.id.to_string() })
        }
        (OnReply::Resumed, Answer::Opened(opened)) => {
            return Ok(Step::Ask(queries::read(ipc, &opened.id, Window::LATEST, Portion::Resume)));
        }
        // An ephemeral session would be lost if it were closed.
        (OnReply::Forked, Answer::Opened(opened)) if !opened.saved => Raw::of(&*opened.id),
        (OnReply::Forked, Answer::Opened(opened)) => {
            return close(&opened.id, Raw::of(&*opened.id));
        }
        (OnReply::Deleted, _) => return close(&id, Raw::of(&())),
        (OnReply::Dequeued(queued), answer) => {
            let removed = matches!(answer, Answer::Unqueued(_));
            if !removed {
                ipc.sink.say(Some(&id), &Out::Dequeued { id: &queued }, out);
            }
            Raw::of(&Removed { removed })
        }
        (OnReply::Called(call), Answer::Called(outcome)) => results::called(&call, &outcome)?,
        (OnReply::Tools, Answer::Profile(profile)) => results::tools(&profile),
        (OnReply::Servers(name), Answer::Profile(profile)) => results::servers(&profile, name),
        (OnReply::Configured(current), _) => configured(ipc, current),
        _ => Raw::of(&()),
    }))
}

fn take_on(ipc: &mut Ipc, id: &str, sent: &Sent) {
    let Some(session) = ipc.session_mut(id) else { return };
    session.revision = sent.revision;
    session.chose = sent.mode.or(session.chose);
    if let Some(Current { provider, model }) = &sent.model {
        session.info.provider.clone_from(provider);
        session.info.model.clone_from(model);
    }
}

fn configured(ipc: &mut Ipc, current: Option<Current>) -> Raw {
    ipc.current = current.or(ipc.current.take());
    ipc.revision += 1;
    Raw::of(&())
}

fn queried(
    ipc: &mut Ipc,
    id: Option<SessionId>,
    on_reply: OnReply,
    result: QueryResult,
) -> Result<Step, Error> {
    let marks = stored::Marks { open: &ipc.sessions, current: ipc.marked.as_deref() };
    Ok(Step::Respond(match (on_reply, result) {
        (OnReply::Start(mode), QueryResult::Start { project, model }) => {
            let label = SessionMetadata {
                mode: mode.map(AgentMode::mode),
                model,
                // Saying that it is not archived tells it from a session that only ran tools.
                archived: Some(false),
                ..SessionMetadata::default()
            };
            let open = Open { project: Some(project), label: Some(label), ..ipc.fresh() };
            return Ok(Step::Ask(EngineRequest::new(open, OnReply::Started(mode))));
        }
        (OnReply::Read { portion }, QueryResult::Session(saved)) => {
            Raw::of(&stored::history(&saved, portion, ipc.live(&saved.info.id)))
        }
        (OnReply::Switched, _) => {
            ipc.marked = id;
            Raw::of(&())
        }
        (OnReply::Configured(current), _) => configured(ipc, current),
        (OnReply::FoundInterrupted, QueryResult::Sessions(mut found)) => {
            let Some(session) = found.pop() else { return Ok(Step::Respond(Raw::of(&()))) };
            let window = Some(Window { turns: 1, ..Window::LATEST });
            let read = QueryKind::ReadSession { id: session.id, window, with_images: false };
            return Ok(Step::Ask(ipc.query(None, read, OnReply::Show(Shape::Interrupted))));
        }
        (OnReply::Upload { url, key }, QueryResult::Export(export)) => {
            let json = json::to_string(&documents::export(export, &marks)).into();
            let upload = QueryKind::UploadSession { url: url.clone(), key, json };
            return Ok(Step::Ask(ipc.query(None, upload, OnReply::Uploaded(url))));
        }
        // The result is the address that the server names, or else its own.
        (OnReply::Uploaded(url), QueryResult::Text(answer)) => {
            Raw::of(Node::parse(&answer).unwrap_or_default()["url"].as_str().unwrap_or(&url))
        }
        (OnReply::Downloaded { gives_ref }, QueryResult::Text(document)) => {
            let session = documents::read(&document).map_err(|cause| {
                Error::new(INTERNAL_ERROR, format!("that is not an exported session: {cause}"))
            })?;
            let shape = if gives_ref { Shape::SessionRef } else { Shape::Usual };
            let import = QueryKind::ImportSession(session.into());
            return Ok(Step::Ask(ipc.query(None, import, OnReply::Show(shape))));
        }
        (OnReply::Show(shape), result) => results::format(result, shape, &marks),
        (_, result) => results::format(result, Shape::Usual, &marks),
    }))
}
