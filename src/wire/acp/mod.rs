//! The Agent Client Protocol, version 1: many sessions, for an editor. Every request gets one
//! response, and a prompt's comes after the last update of its turn. See `docs/acp.md`.

mod asking;
mod cards;
mod content;
mod methods;
mod options;
mod session;
mod stored;
mod turn;

use super::jsonrpc::{self, Error, Incoming, no_id, nothing};
use super::transport::lines::BadLine;
use super::{Awaiting, Output, Protocol};
use crate::api::{
    Answer, Command, CommandError, ErrorKind, Event, InternalOp, Kind, Op, Open, SessionId, Window,
};
use crate::base::json::Raw;
use crate::base::text::clip;
use crate::config::Mode;
use session::Session;

const AUTH_REQUIRED: i32 = -32000;
const NOT_FOUND: i32 = -32002;

pub struct Acp {
    /// What every session starts from.
    base: Open,
    shows_notices: bool,
    sessions: Vec<Session>,
    awaiting: Awaiting<(Raw, Then)>,
    /// A provider has been asked for its models.
    has_listed: bool,
    input_closed: bool,
}

/// What makes the response to a request, once the engine has answered.
enum Then {
    Say(Result<Raw, Error>),
    /// The answer is the result.
    Relay,
    // The three steps of opening a session. Only `session/load` has the last.
    Open(Opening),
    Survey(Box<Session>, Opening),
    Replay(SessionId),
    Configured(SessionId),
    /// No request waits for it.
    Listed(SessionId),
    /// Nor for this. It ends a prompt that has no turn to interrupt.
    Cancelled(SessionId),
    /// The prompt's turn makes the response, unless it is refused.
    Prompt(SessionId),
}

struct Opening {
    /// The client's working folder, then its other ones, as it spells them.
    folders: Vec<String>,
    replays: bool,
}

fn refused(CommandError { reason, message, .. }: CommandError) -> Error {
    match reason {
        ErrorKind::UnknownSession => Error::new(NOT_FOUND, message),
        ErrorKind::Failed | ErrorKind::Busy => Error::new(jsonrpc::INTERNAL_ERROR, message),
        _ => message.into(),
    }
}

fn unknown(id: &str) -> Error {
    let advice = "use session/new, or session/load with an id from session/list";
    Error::new(NOT_FOUND, format!("there is no session `{}` here; {advice}", clip(id, 80)))
}

fn command(session: &SessionId, tag: u64, op: Op) -> Command {
    Command { session: Some(session.clone()), ..Command::new(tag, op) }
}

impl Acp {
    pub fn new(mut base: Open) -> Self {
        let can = &mut base.capabilities;
        (can.plans, can.restores, can.resets_mode) = (true, true, true);
        (base.answers, base.default_mode) = (true, Mode::Manual);
        Self {
            base,
            shows_notices: false,
            sessions: Vec::new(),
            awaiting: Awaiting::new(),
            has_listed: false,
            input_closed: false,
        }
    }

    fn session(&mut self, id: &str) -> Result<&mut Session, Error> {
        self.sessions.iter_mut().find(|session| *session.id == *id).ok_or_else(|| unknown(id))
    }

    /// A request's id and what it comes to. Other messages lead straight to commands.
    fn read(
        &mut self,
        line: Result<&str, BadLine>,
        commands: &mut Vec<Command>,
    ) -> Option<(Raw, Result<methods::Ask, Error>)> {
        let message = match jsonrpc::parse(line) {
            Ok(message) => message,
            Err(error) => {
                self.sessions.iter_mut().for_each(|it| it.give_up_on_files(&error, commands));
                return Some((no_id(), Err(error)));
            }
        };
        match jsonrpc::classify(&message) {
            Ok(Incoming::Request { id, method, params }) => {
                let ask = self.request(&id, method, params, commands);
                return Some((id, ask));
            }
            Ok(Incoming::Notification { method, params }) => self.note(method, params, commands),
            Ok(Incoming::Response { id, result }) => {
                let result = result.ok_or(&message["error"]);
                if let Some((id, ask)) =
                    self.sessions.iter_mut().find_map(|it| it.reply(id, result, commands))
                {
                    return Some((id, Ok(ask)));
                }
            }
            Err(id) => {
                let shape = "a message must be one object with a method, or a response";
                return Some((id, Err(Error::new(jsonrpc::INVALID_REQUEST, shape))));
            }
        }
        None
    }

    /// A further step towards the response to `id`.
    fn go_on(
        &mut self,
        id: &Raw,
        session: SessionId,
        view: InternalOp,
        then: Then,
        out: &mut Output,
    ) {
        let tag = self.awaiting.tag((id.clone(), then));
        out.commands.push(Command::overlapping(tag, Some(session), view.into()));
    }

    fn replay_after(&mut self, id: &Raw, session: SessionId, seq: u64, out: &mut Output) {
        let page = InternalOp::ViewWith(Box::new(move |desk| {
            // An ephemeral session has no record to replay.
            let is_saved = desk.shared.journal.head().is_some();
            let page =
                is_saved.then(|| desk.transcript(Window { after: Some(seq), ..Window::LATEST }));
            Ok(Answer::Page(page.transpose()?.unwrap_or_default().into()))
        }));
        self.go_on(id, session.clone(), page, Then::Replay(session), out);
    }

    /// The session is ready for prompts.
    fn announce(&mut self, id: &Raw, session: SessionId, out: &mut Output) -> Result<(), Error> {
        let open = self.session(&session)?;
        open.announce(id, out);
        let fetch = options::fetch_models(open.profile.settings.clone());
        if !std::mem::replace(&mut self.has_listed, true) {
            self.go_on(id, session.clone(), fetch, Then::Listed(session), out);
        }
        Ok(())
    }

    /// Responds, or takes the next step. An `Err` is the response.
    fn proceed(
        &mut self,
        id: &Raw,
        then: Then,
        answer: Answer,
        out: &mut Output,
    ) -> Result<(), Error> {
        match (then, answer) {
            (Then::Say(result), _) => out.respond(id, result),
            (Then::Relay, Answer::Bytes(result)) => out.respond(id, Ok(Raw::from_bytes(result))),
            (Then::Open(opening), Answer::Opened(opened)) => {
                let session = Box::new(Session::new(*opened, &opening.folders, self.shows_notices));
                let survey = options::survey(opening.folders.first().cloned().unwrap_or_default());
                match &session.profile.model {
                    Err(cause) => {
                        self.discard(&session.id, out);
                        return Err(Error::new(AUTH_REQUIRED, cause));
                    }
                    Ok(_) => self.go_on(
                        id,
                        session.id.clone(),
                        survey,
                        Then::Survey(session, opening),
                        out,
                    ),
                }
            }
            (Then::Survey(mut session, opening), Answer::Bytes(models)) => {
                let own = session.id.clone();
                session.models = Raw::from_bytes(models);
                if self.session(&own).is_err() {
                    self.sessions.push(*session);
                }
                match opening.replays {
                    true => self.replay_after(id, own, 0, out),
                    false => self.announce(id, own, out)?,
                }
            }
            (Then::Replay(own), Answer::Page(page)) => {
                stored::replay(self.session(&own)?, &page, out);
                match page.turns.back().and_then(|turn| turn.front()).filter(|_| page.has_newer) {
                    Some(last) => self.replay_after(id, own, last.seq, out),
                    None => self.announce(id, own, out)?,
                }
            }
            (Then::Configured(own), answer) => {
                let session = self.session(&own)?;
                if let Answer::Profile(profile) = answer {
                    session.take_on(*profile);
                }
                out.respond(id, Ok(Raw::object(|it| session.put_options(it))));
            }
            (Then::Listed(own), Answer::Bytes(models)) => {
                if let Ok(session) = self.session(&own) {
                    session.offer(models, out);
                }
            }
            (Then::Cancelled(own), _) => {
                self.session(&own).into_iter().for_each(|it| it.end_review(out))
            }
            (Then::Prompt(own), answer) => self.session(&own)?.taken(id, &answer, out),
            _ => out.respond(id, Ok(nothing())),
        }
        Ok(())
    }

    /// Closes a session that could not be handed to the client, unless it has it already.
    fn discard(&mut self, id: &SessionId, out: &mut Output) {
        out.commands.extend(self.session(id).is_err().then(|| command(id, 0, Op::Close)));
    }

    /// A session that is on its way in is answered first, so that piped requests work.
    fn leave_if_due(&mut self, commands: &mut Vec<Command>) {
        let is_opening = |(_, (_, then)): &(u64, (Raw, Then))| {
            matches!(then, Then::Open(_) | Then::Survey(..) | Then::Replay(_))
        };
        if self.input_closed && !self.awaiting.iter().any(is_opening) {
            self.input_closed = false;
            commands.push(Command::new(0, Op::Shutdown));
        }
    }
}

impl Protocol for Acp {
    fn name(&self) -> &'static str {
        "acp"
    }

    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        let Some((id, ask)) = self.read(line, commands) else { return };
        let (session, op, then) =
            ask.unwrap_or_else(|error| (None, Op::Ping, Then::Say(Err(error))));
        // These may be slow, and must not hold up another session's cancel.
        let ordered = !matches!(then, Then::Open(_) | Then::Relay);
        let tag = self.awaiting.tag((id, then));
        commands.push(Command { ordered, ..Command::overlapping(tag, session, op) });
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        self.input_closed = true;
        self.leave_if_due(commands);
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        let Some((id, then)) = self.awaiting.take(tag) else { return };
        match (&then, &result) {
            (Then::Listed(_), Err(_)) => return,
            (Then::Survey(session, _), Err(_)) => self.discard(&session.id, out),
            (Then::Prompt(own), Err(_)) => self
                .session(own)
                .into_iter()
                .for_each(|it| it.prompts.retain(|prompt| prompt.id != id)),
            _ => {}
        }
        let done = result.map_err(refused).and_then(|answer| self.proceed(&id, then, answer, out));
        done.unwrap_or_else(|error| out.respond(&id, Err(error)));
        self.leave_if_due(&mut out.commands);
    }

    fn event(&mut self, Event { session, kind }: &Event, out: &mut Output) {
        let is_meant = |it: &Session| session.as_ref().is_none_or(|id| *id == it.id);
        match kind {
            Kind::Closed | Kind::Stopped(_) => {
                self.sessions.extract_if(.., |it| is_meant(it)).for_each(|it| it.close(out))
            }
            _ => match (self.sessions.iter_mut().find(|it| is_meant(it)), kind) {
                (Some(session), _) => session.event(kind, out),
                (None, Kind::Notice(text)) => out.warn(text),
                _ => {}
            },
        }
    }
}
