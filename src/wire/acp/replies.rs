//! What the engine's answers mean for the client's requests. Opening a session takes several.

use super::approvals::{self, NOT_FOUND};
use super::session::Session;
use super::{Acp, options, stored, turn};
use crate::api::{
    Answer, CommandError, ErrorKind, InternalOp, Op, Query, QueryKind, QueryResult, Refresh,
    SessionId, View, Window,
};
use crate::base::json::Raw;
use crate::base::text::clip;
use crate::wire::Output;
use crate::wire::jsonrpc::{Answered, EngineRequest, Error, Responder, Translated, nothing};

const AUTH_REQUIRED: i32 = -32000;

pub enum OnReply {
    /// The result is empty, unless the engine refuses.
    Done,
    List {
        cwd: Option<String>,
        skip: usize,
    },
    /// The engine has opened a session. Only `session/load` replays it.
    Open {
        folders: Vec<String>,
        replays: bool,
    },
    /// The client's folder has been resolved, or the session's known models have been listed.
    Survey {
        session: Box<Session>,
        replays: bool,
    },
    Replay,
    Configured,
    /// A provider has been asked for its models. No request waits for this.
    Listed(SessionId),
    /// This ends a prompt that has no turn to interrupt. No request waits for it.
    Cancelled(SessionId),
    /// The engine has taken or refused the prompt with this id.
    Prompt(Option<Raw>),
}

impl OnReply {
    pub fn is_opening(&self) -> bool {
        matches!(self, Self::Open { .. } | Self::Survey { .. } | Self::Replay)
    }
}

fn refused(CommandError { reason, message, .. }: CommandError) -> Error {
    match reason {
        ErrorKind::UnknownSession => Error::new(NOT_FOUND, message),
        ErrorKind::Failed | ErrorKind::Busy => Error::internal(message),
        _ => message.into(),
    }
}

pub fn unknown(id: &str) -> Error {
    let advice = "use session/new, or session/load with an id from session/list";
    Error::new(NOT_FOUND, format!("there is no session `{}` here; {advice}", clip(id, 80)))
}

pub fn settle(acp: &mut Acp, call: Answered<OnReply>, out: &mut Output) -> Translated<OnReply> {
    let Answered { responder, session, on_reply, result } = call;
    let id = session.unwrap_or_default();
    match (on_reply, result.map_err(refused)) {
        // The prompt holds the responder, so no error from here reaches the client.
        (OnReply::Prompt(prompt), result) => {
            let session = acp.session(&id)?;
            match (session.find_prompt(&prompt), result) {
                (Some(at), Ok(answer)) => turn::taken(session, at, &answer, out),
                (Some(at), Err(error)) => {
                    session.prompts.remove(at).responder.respond(Err(error), out)
                }
                (None, _) => {}
            }
        }
        (OnReply::Survey { session, .. }, Err(error)) => {
            return Err(discard(acp, &session, error, out));
        }
        (_, Err(error)) => return Err(error),
        (OnReply::Open { folders, replays }, Ok(Answer::Opened(opened))) => {
            // An ephemeral session has no record to replay.
            let replays = replays && opened.saved;
            let folder = folders.first().map(Into::into).unwrap_or_default();
            let session = Box::new(Session::new(*opened, folders, acp.shows_notices));
            if let Err(cause) = &session.live.profile.model {
                return Err(discard(acp, &session, Error::new(AUTH_REQUIRED, cause), out));
            }
            let resolve = query(&session, QueryKind::ResolveFolder(folder));
            return Ok(EngineRequest::new(resolve, OnReply::Survey { session, replays }));
        }
        (OnReply::Replay, Ok(Answer::Page(page))) => {
            stored::replay(acp.session(&id)?, &page, out);
            match page.turns.back().and_then(|turn| turn.front()) {
                Some(last) if page.has_newer => return Ok(replay_after(&id, last.seq)),
                _ => announce(acp, &id, std::mem::take(responder), out),
            }
        }
        (OnReply::Configured, Ok(answer)) => {
            let session = acp.session(&id)?;
            if let Answer::Profile(profile) = answer {
                session.take_on(*profile);
            }
            return Ok(EngineRequest::reply(Raw::object(|it| options::put_options(session, it))));
        }
        (OnReply::Cancelled(id), _) => approvals::end_review(acp.session(&id)?, out),
        (on_reply, Ok(Answer::Queried(result))) => {
            return queried(acp, responder, on_reply, *result, out);
        }
        _ => {}
    }
    Ok(EngineRequest::reply(nothing()))
}

fn queried(
    acp: &mut Acp,
    responder: &mut Responder,
    on_reply: OnReply,
    result: QueryResult,
    out: &mut Output,
) -> Translated<OnReply> {
    match (on_reply, result) {
        (OnReply::List { cwd, skip }, QueryResult::Sessions(found)) => {
            return Ok(EngineRequest::reply(stored::list(&found, cwd.as_ref(), skip)));
        }
        (OnReply::Survey { session, replays }, QueryResult::Folder(folder)) => {
            let origin = session.live.profile.settings.origin();
            if folder != origin {
                let advice =
                    format!("that session belongs to {}; give that as cwd", origin.display());
                return Err(discard(acp, &session, advice.into(), out));
            }
            let list = list_models(&session, Refresh::Never);
            return Ok(EngineRequest::new(list, OnReply::Survey { session, replays }));
        }
        (OnReply::Survey { mut session, replays }, QueryResult::Models(known)) => {
            let id = session.live.id.clone();
            session.models = options::model_ids(&known);
            if acp.session(&id).is_err() {
                acp.sessions.push(*session);
            }
            if replays {
                return Ok(replay_after(&id, 0));
            }
            announce(acp, &id, std::mem::take(responder), out);
        }
        (OnReply::Listed(id), QueryResult::Models(known)) => {
            let session = acp.session(&id)?;
            let models = options::model_ids(&known);
            if session.models != models {
                session.models = models;
                options::show_options(session, out);
            }
        }
        _ => {}
    }
    Ok(EngineRequest::reply(nothing()))
}

fn query(session: &Session, kind: QueryKind) -> InternalOp {
    InternalOp::Query(Query::new(&session.live.profile.settings, kind))
}

fn list_models(session: &Session, refresh: Refresh) -> InternalOp {
    query(session, QueryKind::ListModels { provider: None, session: None, refresh })
}

fn replay_after(session: &str, seq: u64) -> EngineRequest<OnReply> {
    let page = InternalOp::View(View::Transcript(Window { after: Some(seq), ..Window::LATEST }));
    EngineRequest::new(page, OnReply::Replay).on(session)
}

/// Hands a session to the client. For the first one, the provider is then asked for its models.
fn announce(acp: &mut Acp, id: &SessionId, responder: Responder, out: &mut Output) {
    let Ok(session) = acp.session(id) else { return responder.respond(Err(unknown(id)), out) };
    options::announce(session, responder, out);
    let fetch =
        EngineRequest::new(list_models(session, Refresh::Always), OnReply::Listed(id.clone()));
    if !std::mem::replace(&mut acp.has_listed, true) {
        acp.incoming.submit(fetch, &mut out.commands);
    }
}

/// Closes a session that cannot be handed to the client, unless the client has it already.
fn discard(acp: &mut Acp, session: &Session, error: Error, out: &mut Output) -> Error {
    if acp.session(&session.live.id).is_err() {
        out.commands.push(session.command(Op::Close));
    }
    error
}
