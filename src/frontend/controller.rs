//! A client that works in one session at a time, as `serve` and the console do. It turns what the
//! user asks for into the engine's commands, and the engine's answers into updates to show.

use super::command::{OnReply, UserCommand};
use super::parts::Awaiting;
use super::session::LiveSession;
use super::update::Update;
use super::{replies, slash};
use crate::api::{
    Answer, Command, CommandError, ConfigChange, Decision, Input, InternalOp, Kind, Op, Open,
    Opened, Query, QueryKind, Refresh, Request, Response, SessionFilter, Source, View,
};
use crate::base::text::clip;
use crate::config::model::EFFORTS;
use std::sync::Arc;

const MAX_IMAGES: usize = 32;
const MAX_LISTED_SESSIONS: usize = 200;

pub struct Controller {
    /// There is none until the first session has been opened.
    pub session: Option<LiveSession>,
    /// The open approvals, oldest first, each with the id by which the user answers it.
    pub approvals: Vec<(String, Arc<Request>)>,
    /// Every session is opened from this.
    template: Open,
    /// The images that go with the next message.
    images: Vec<String>,
    shown: Shown,
    pending: Awaiting<OnReply>,
}

/// What the user has been shown of a session, which a switch to another one must clear.
#[derive(Default)]
struct Shown {
    goal: bool,
    checklist: bool,
    agents: bool,
}

impl Controller {
    /// Returns the controller, and the command that opens its first session.
    pub fn new(template: Open) -> (Self, Command) {
        let open = UserCommand::Engine(template.clone().into(), OnReply::Start);
        let mut controller = Self {
            session: None,
            approvals: Vec::new(),
            template,
            images: Vec::new(),
            shown: Shown::default(),
            pending: Awaiting::new(),
        };
        let command = controller.submit(Ok(open));
        (controller, command)
    }

    /// Says whether the engine has yet to answer a command.
    #[cfg(feature = "console")]
    pub fn is_waiting(&self) -> bool {
        !self.pending.open.is_empty()
    }

    pub fn parse_slash(&self, line: &str) -> Result<UserCommand, String> {
        slash::parse(line, &self.live()?.profile.skills)
    }

    /// Even an error goes through the engine, as a ping, so that it keeps its place.
    pub fn submit(&mut self, command: Result<UserCommand, String>) -> Command {
        let resolved = command.and_then(|command| self.resolve(command));
        let (op, on_reply) = resolved.unwrap_or_else(|cause| (Op::Ping, OnReply::Error(cause)));
        // These two may wait on the network.
        let ordered = !matches!(on_reply, OnReply::Models(_) | OnReply::PluginChanged);
        Command { ordered, ..Command::new(self.pending.tag(on_reply), op) }
    }

    /// Follows one event of the current session.
    pub fn apply(&mut self, kind: &Kind) {
        let Some(session) = &mut self.session else { return };
        session.apply(kind);
        match kind {
            Kind::Asked(request) if request.approval().is_some() => {
                // A subagent's model may have chosen an id that another call has.
                let mut id = request.call.id.clone();
                if self.approvals.iter().any(|(open, _)| *open == id) {
                    id = format!("{id}-{}", request.number);
                }
                self.approvals.push((id, request.clone()));
            }
            Kind::Settled { request, .. } => {
                self.approvals.retain(|(_, open)| open.number != request.number)
            }
            Kind::Goal(_) => self.shown.goal = true,
            Kind::Checklist(_) => self.shown.checklist = true,
            Kind::Agents { .. } => self.shown.agents = true,
            _ => {}
        }
    }

    /// Returns what to show for an answer, and adds to `commands` what must follow it.
    pub fn answered(
        &mut self,
        tag: u64,
        result: Result<Answer, CommandError>,
        commands: &mut Vec<Command>,
    ) -> Vec<Update> {
        let Some(on_reply) = self.pending.take(tag) else { return Vec::new() };
        let answer = match (result, &on_reply) {
            (Ok(Answer::Opened(opened)), _) => return self.enter(*opened, &on_reply),
            (Ok(answer), _) => answer,
            (Err(error), OnReply::Start) => return vec![Update::CannotStart(error.message)],
            (Err(error), _) => {
                if let OnReply::Image(path) = &on_reply {
                    self.images.retain(|kept| kept != path);
                }
                return vec![Update::Error(error.message)];
            }
        };
        let Some(session) = &mut self.session else { return Vec::new() };
        let (updates, next) = replies::interpret(on_reply, answer, session);
        if let Some(next) = next {
            commands.push(self.submit(Ok(next)));
        }
        updates
    }

    fn live(&self) -> Result<&LiveSession, String> {
        self.session.as_ref().ok_or_else(|| "no session is open".into())
    }

    fn resolve(&mut self, command: UserCommand) -> Result<(Op, OnReply), String> {
        let next = match command {
            UserCommand::Engine(op, on_reply) => return Ok((op, on_reply)),
            UserCommand::Message { text, images, files } => {
                let mut input = Input { lenient: true, ..Input::text(text) };
                input.unread = self.images.drain(..).chain(images).collect();
                input.message.files = files;
                UserCommand::plain(Op::Send(input))
            }
            UserCommand::AttachImage(_) if self.images.len() >= MAX_IMAGES => {
                return Err(format!(
                    "{MAX_IMAGES} images are attached already; send a message first"
                ));
            }
            UserCommand::AttachImage(path) => {
                // The path is kept at once, for a message that follows in the same write.
                self.images.push(path.clone());
                UserCommand::view(View::CheckImage(path.clone()), OnReply::Image(path))
            }
            UserCommand::Approve { call_id, decision, hunks } => {
                UserCommand::plain(self.approve(&call_id, decision, hunks)?)
            }
            UserCommand::Switch(source) => self.switch(source)?,
            UserCommand::NextEffort => {
                let effort = self.live()?.model().and_then(|model| model.effort.as_deref());
                let now = EFFORTS.iter().position(|known| Some(*known) == effort);
                let next = now.map_or(2, |at| (at + 1) % EFFORTS.len());
                UserCommand::choose_model(None, Some(EFFORTS[next]))
            }
            UserCommand::Trust { trusted, whole_repository } => {
                let profile = &self.live()?.profile;
                let folder = match &profile.repository {
                    Some(root) if whole_repository => root.into(),
                    _ => profile.settings.origin().to_string_lossy(),
                };
                let status = format!("{} {folder}", if trusted { "trusted" } else { "untrusted" });
                let change = ConfigChange::Trust { trusted, whole_repository };
                UserCommand::configure(change, OnReply::CommandsChanged(Some(status)))
            }
            UserCommand::ListSessions => {
                let project = Some(self.live()?.profile.settings.origin().into());
                let limit = MAX_LISTED_SESSIONS;
                let filter = SessionFilter { project, limit, ..SessionFilter::default() };
                UserCommand::Query(QueryKind::ListSessions(filter), OnReply::Answer)
            }
            UserCommand::ListModels => {
                let session = self.live()?;
                let provider = session.model().map(|model| model.provider.clone());
                let on_reply = OnReply::Models(session.profile.settings.clone());
                let kind =
                    QueryKind::ListModels { provider, session: None, refresh: Refresh::Always };
                UserCommand::Query(kind, on_reply)
            }
            UserCommand::Query(kind, on_reply) => {
                let query = Query::new(&self.live()?.profile.settings, kind);
                UserCommand::Engine(InternalOp::Query(query).into(), on_reply)
            }
        };
        self.resolve(next)
    }

    fn approve(
        &self,
        call_id: &str,
        decision: Decision,
        hunks: Option<Vec<String>>,
    ) -> Result<Op, String> {
        let Some((_, request)) = self.approvals.iter().find(|(id, _)| id == call_id) else {
            return Err(format!("no approval is pending for call {}", clip(call_id, 200)));
        };
        let request = request.number;
        match hunks {
            None => Ok(Op::Decide { request, decision }),
            Some(ids) if decision == Decision::AllowOnce => {
                Ok(InternalOp::Respond { request, response: Response::Hunks(ids) }.into())
            }
            Some(_) => Err("approve: hunks go with neither `always` nor `deny`".into()),
        }
    }

    fn switch(&self, source: Source) -> Result<UserCommand, String> {
        let own = &self.live()?.id;
        let is_switching =
            self.pending.open.iter().any(|it| matches!(it.1, OnReply::Switched { .. }));
        if !is_switching && matches!(&source, Source::Saved(id) if own.starts_with(id)) {
            return Ok(UserCommand::show(OnReply::Status(format!("already on session {own}"))));
        }
        let on_reply = OnReply::Switched { is_new: source == Source::New };
        let open = Open { source, fork: false, replace: true, ..self.template.clone() };
        Ok(UserCommand::Engine(open.into(), on_reply))
    }

    /// Makes a session the current one, and returns what the user is told on coming to it.
    fn enter(&mut self, opened: Opened, on_reply: &OnReply) -> Vec<Update> {
        let session = self.session.insert(LiveSession::new(&opened));
        self.approvals.clear();
        let Opened { id, profile, state, transcript, .. } = opened;
        let now = Shown {
            goal: state.goal.is_some(),
            checklist: !state.checklist.is_empty(),
            agents: !state.agents.is_empty(),
        };
        let before = std::mem::replace(&mut self.shown, now);
        let mut updates = Vec::new();
        let mut warnings = Vec::new();
        if let OnReply::Switched { is_new } = *on_reply {
            let status = format!("{} session {id}", if is_new { "new" } else { "resumed" });
            updates =
                vec![Update::Transcript(transcript), Update::Switched, Update::Status(status)];
            if before.agents || self.shown.agents {
                updates.push(Update::Agents(state.agents));
            }
            if before.goal {
                updates.push(Update::Goal(None));
            }
            if before.checklist {
                updates.push(Update::Checklist(Vec::new()));
            }
        } else {
            updates.extend([Update::Started, Update::Agents(state.agents)]);
            if session.awaits_trust() {
                updates.push(Update::TrustPrompt);
            }
            if !transcript.turns.is_empty() {
                updates.push(Update::Transcript(transcript));
            }
            warnings.extend(profile.model.err().into_iter().chain(profile.notices));
        }
        if self.shown.goal {
            updates.push(Update::Goal(state.goal));
        }
        if self.shown.checklist {
            updates.push(Update::Checklist(state.checklist));
        }
        updates.extend(state.deferred.into_iter().map(Update::Deferred));
        updates.extend(warnings.into_iter().map(Update::Info));
        updates
    }
}
