//! What the engine's answers mean for the client's calls, some of which take several steps.

use super::on_reply::{OnReply, Portion, Sent};
use super::types::{Accepted, AgentMode, Current, Out, Removed, SessionRef};
use super::{Ipc, SideSession, documents, queries, results, stored};
use crate::api::{
    Answer, CommandError, ErrorKind, Op, Open, QueryKind, QueryResult, SessionMetadata, Window,
};
use crate::base::json::{self, Node, Raw};
use crate::base::text::clip;
use crate::wire::Output;
use crate::wire::jsonrpc::{Answered, Endpoint, EngineRequest, Error, Responder, Translated};

const ALREADY_RESOLVED: i32 = -32002;
const MAX_ARCHIVED: usize = 4096;

fn refused(CommandError { reason, message, .. }: CommandError, session: Option<&str>) -> Error {
    match (reason, session) {
        (ErrorKind::UnknownSession, Some(id)) => {
            Error::internal(format!("Session not found: {}", clip(id, 200)))
        }
        (ErrorKind::NotPending, _) => Error::new(ALREADY_RESOLVED, "Request already resolved"),
        (ErrorKind::Invalid, _) => message.into(),
        _ => Error::internal(message),
    }
}

fn side_opened(ipc: &mut Ipc, result: Result<Answer, CommandError>, out: &mut Output) {
    let SideSession::Wanted(waiting) = &mut ipc.side else { return };
    let waiting = std::mem::take(waiting);
    if let Ok(Answer::Opened(opened)) = &result {
        ipc.side = SideSession::Open(opened.id.clone());
        ipc.enter(opened, true, &mut out.commands);
    }
    for request in waiting {
        match &result {
            Ok(_) => ipc.submit(request, &mut out.commands),
            Err(refusal) => request.responder.respond(Err(Error::internal(&refusal.message)), out),
        }
    }
}

pub fn settle(ipc: &mut Ipc, call: Answered<OnReply>, out: &mut Output) -> Translated<OnReply> {
    let Answered { responder, session, on_reply, result } = call;
    if let OnReply::SideOpened = on_reply {
        side_opened(ipc, result, out);
        return Ok(EngineRequest::reply(Raw::of(&())));
    }
    let answer = result.map_err(|refusal| refused(refusal, session.as_deref()))?;
    let id = session.unwrap_or_default();
    if let Answer::Opened(opened) = &answer {
        ipc.enter(opened, true, &mut out.commands);
        for content in &opened.profile.notices {
            let notice = Out::Notice { level: "warn", content, retry: None };
            ipc.sink.say(Some(&opened.id), &notice, out);
        }
    }
    let close = |id: &str, result| Ok(EngineRequest::reply_after(Op::Close, result).on(id));
    Ok(EngineRequest::reply(match (on_reply, answer) {
        (OnReply::Sent(sent), Answer::Sent { ticket, queued }) => {
            if !queued {
                take_on(ipc, &id, &sent);
                let waiter =
                    if sent.waits { std::mem::take(responder) } else { Responder::default() };
                ipc.waiters.push((ticket, waiter));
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
            return Ok(queries::read(ipc, &opened.id, Window::LATEST, Portion::Resume));
        }
        // An ephemeral session would be lost if it were closed.
        (OnReply::Forked, Answer::Opened(opened)) if !opened.saved => Raw::of(&*opened.id),
        (OnReply::Forked, Answer::Opened(opened)) => {
            return close(&opened.id, Raw::of(&*opened.id));
        }
        (OnReply::Deleted, _) => return close(&id, Raw::of(&())),
        (OnReply::Archived, Answer::Profile(profile))
            if !profile.settings.ephemeral
                && !ipc.incoming.has_any_on(&id)
                && ipc.session(&id).is_some_and(|it| it.is_own && !it.is_busy) =>
        {
            ipc.archived.drain(..ipc.archived.len().saturating_sub(MAX_ARCHIVED));
            ipc.archived.push((id.clone(), profile.mode));
            return close(&id, Raw::of(&()));
        }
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
        (OnReply::Configured(current), _) => {
            ipc.current = current.or(ipc.current.take());
            ipc.revision += 1;
            Raw::of(&())
        }
        (OnReply::Switched, _) => {
            ipc.marked = Some(id);
            Raw::of(&())
        }
        (on_reply, Answer::Queried(result)) => return queried(ipc, on_reply, *result),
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

fn queried(ipc: &Ipc, on_reply: OnReply, result: QueryResult) -> Translated<OnReply> {
    let marks = stored::Marks { open: &ipc.sessions, current: ipc.marked.as_deref() };
    Ok(EngineRequest::reply(match (on_reply, result) {
        (OnReply::Start(mode), QueryResult::Start { project, model }) => {
            let label = SessionMetadata {
                mode: mode.map(AgentMode::mode),
                model,
                // Saying that it is not archived tells it from a session that only ran tools.
                archived: Some(false),
                ..SessionMetadata::default()
            };
            let open = Open { project: Some(project), label: Some(label), ..ipc.fresh() };
            return Ok(EngineRequest::new(open, OnReply::Started(mode)));
        }
        (OnReply::Read(portion), QueryResult::Session(saved)) => {
            Raw::of(&stored::history(&saved, portion, ipc.live(&saved.info.id)))
        }
        (OnReply::FoundInterrupted, QueryResult::Sessions(mut found)) => {
            let Some(session) = found.pop() else { return Ok(EngineRequest::reply(Raw::of(&()))) };
            let window = Some(Window { turns: 1, ..Window::LATEST });
            let read = QueryKind::ReadSession { id: session.id, window, with_images: false };
            return Ok(ipc.query(None, read, OnReply::Interrupted));
        }
        (OnReply::Upload { url, key }, QueryResult::Export(export)) => {
            let json = json::to_string(&documents::export(export, &marks)).into();
            let upload = QueryKind::UploadSession { url: url.clone(), key, json };
            return Ok(ipc.query(None, upload, OnReply::Uploaded(url)));
        }
        // The result is the address that the server names, or else its own.
        (OnReply::Uploaded(url), QueryResult::Text(answer)) => {
            Raw::of(Node::parse(&answer).unwrap_or_default()["url"].as_str().unwrap_or(&url))
        }
        (OnReply::Downloaded { gives_ref }, QueryResult::Text(document)) => {
            let session = documents::read(&document).map_err(|cause| {
                Error::internal(format!("that is not an exported session: {cause}"))
            })?;
            let on_reply = if gives_ref { OnReply::SessionRef } else { OnReply::Respond };
            let import = QueryKind::ImportSession(session.into());
            return Ok(ipc.query(None, import, on_reply));
        }
        (on_reply, result) => results::format(result, &on_reply, &marks),
    }))
}
