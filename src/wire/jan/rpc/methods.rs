//! Each method: its params, what it asks of the engine, and what makes its response.

use super::{Handshake, NOT_INITIALIZED, Rpc, Session, Then, Turn, busy, nothing, of_kind};
use crate::api::{
    Answer, BranchOp, Busy, ConfigChange, HostTool, Input, InternalOp, Op, Open, SessionId, Source,
};
use crate::base::VERSION;
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use crate::journal::store::new_id;
use crate::wire::jan::events::HOST;
use crate::wire::jan::host_tools;
use crate::wire::jan::input::{Content, Fields, LIMITS, User, Verdict};
use crate::wire::jan::types::PROTOCOL_VERSION;
use crate::wire::jsonrpc::{Error, METHOD_NOT_FOUND, is_whole_id};
use crate::wire::params::{Filled, Param, methods, params, words};
use std::sync::Arc;

const MAX_ARCHIVED: usize = 4096;

pub type Ask = (Option<SessionId>, Op, Then);

words! {
    Permissions { "jan" => Jan, "host" => Host }
}

params! {
    Initialize<'a> closed {
        version as "protocolVersion": u64,
        _client as "clientInfo": ClientInfo<'a>,
        _capabilities as "capabilities": Option<Fields<'a>>,
    }
    ClientInfo<'a> { _name as "name": Filled<'a>, _version as "version": Filled<'a> }
    SessionStart<'a> closed {
        cwd: Filled<'a>,
        model: Option<Filled<'a>>,
        ephemeral: Option<bool>,
        tools: Option<Declarations<'a>>,
        builtins: Option<bool>,
        permissions: Option<Permissions>,
        subagents: Option<bool>,
        system_prompt as "systemPrompt": Option<&'a str>,
    }
    Nothing closed {}
    OfSession<'a> closed { id as "sessionId": &'a str }
    SetTools<'a> closed { id as "sessionId": &'a str, tools: Declarations<'a> }
    SetModel<'a> closed { id as "sessionId": &'a str, model: Filled<'a> }
    TurnStart<'a> closed { id as "sessionId": &'a str, input: Prompt<'a> }
    Steer<'a> closed { id as "sessionId": &'a str, input: Filled<'a> }
    PermissionAnswer<'a> closed { id as "requestId": &'a str, decision: Verdict }
    ToolAnswer<'a> closed {
        id as "requestId": &'a str,
        content: Content<'a>,
        is_error as "isError": Option<bool>,
        details: Option<Fields<'a>>,
    }
}

/// Read apart from the other params, since their errors are of a kind of their own.
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub struct Declarations<'a>(
    #[cfg_attr(test, schemars(with = "Vec<host_tools::Declaration>"))] &'a Node<'a>,
);

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(untagged))]
pub enum Prompt<'a> {
    Content(Content<'a>),
    /// As a line of `stream-json`, which some clients send.
    Line(User<'a>),
}

impl<'a> Param<'a> for Declarations<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, String> {
        Param::read(value).map(Self)
    }
}

impl<'a> Param<'a> for Prompt<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, String> {
        match value["type"].str() {
            "user" => Param::read(value).map(Self::Line),
            _ => Param::read(value).map(Self::Content),
        }
    }
}

methods! {
    &mut Rpc => Result<Ask, Error>;
    "initialize": Initialize = |rpc, it| rpc.initialize(it.version);
    "session/start": SessionStart = |rpc, it| rpc.start_session(it);
    "session/list": Nothing = |_, _| Ok((None, Op::Ping, Then::List));
    "session/resume": OfSession = |rpc, it| rpc.resume(it.id);
    "session/fork": OfSession = |rpc, it| {
        let open = Open { source: Source::Saved(it.id.into()), fork: true, ..rpc.base.clone() };
        Ok((None, open.into(), Then::Fork(rpc.idle(it.id, None)?)))
    };
    "session/archive": OfSession = |rpc, it| {
        let id = rpc.idle(it.id, None)?.id;
        rpc.archived.drain(..rpc.archived.len().saturating_sub(MAX_ARCHIVED));
        rpc.archived.push(id.clone());
        on(&id, Op::Close, Then::Archive(id.clone()))
    };
    "session/reset": OfSession = |rpc, it| {
        on(it.id, InternalOp::Travel(BranchOp::Clear), Then::Tools(rpc.idle(it.id, TURN_ACTIVE)?.id, None))
    };
    "session/tools/get": OfSession = |rpc, it| {
        let view = InternalOp::ViewWith(Box::new(|desk| Ok(Answer::Profile(desk.profile().into()))));
        on(it.id, view, Then::Tools(rpc.known(it.id)?.id, None))
    };
    "session/tools/set": SetTools = |rpc, it| {
        let session = rpc.idle(it.id, TURN_ACTIVE)?;
        let tools = it.tools.checked(session.gated)?;
        let then = Then::Tools(session.id, Some(tools.len() as u64));
        on(it.id, InternalOp::SetTools(tools), then)
    };
    "session/model/set": SetModel = |rpc, it| {
        let change = ConfigChange::Model { id: Some(it.model.0.into()), effort: None, save: false };
        on(it.id, InternalOp::Configure(change), Then::Model(rpc.idle(it.id, TURN_ACTIVE)?.id))
    };
    "turn/start": TurnStart = |rpc, it| rpc.start_turn(it);
    "turn/steer": Steer = |rpc, it| {
        rpc.turn_of(it.id)?;
        on(it.id, Op::Send(Input::text(it.input.0).if_busy(Busy::Join)), Then::Say(Ok(nothing())))
    };
    "turn/interrupt": OfSession = |rpc, it| on(it.id, Op::Interrupt, Then::Interrupt(rpc.turn_of(it.id)?));
    "permission/respond": PermissionAnswer = |rpc, it| {
        Ok((None, it.decision.on(&rpc.events, it.id)?, Then::Say(Ok(nothing()))))
    };
    "tool/respond": ToolAnswer = |rpc, it| {
        let request = rpc.events.number_of(HOST, it.id).map_err(|cause| of_kind("not_pending", cause))?;
        Ok((None, it.content.answering(request, it.is_error, it.details)?, Then::ToolAnswer))
    };
}

const TURN_ACTIVE: Option<&str> = Some("turn_active");

fn on(session: &str, op: impl Into<Op>, then: Then) -> Result<Ask, Error> {
    Ok((Some(session.into()), op.into(), then))
}

pub fn unknown(id: &str) -> Error {
    format!("unknown session `{}`; session/list shows those that are open", clip(id, 80)).into()
}

impl Declarations<'_> {
    fn checked(&self, gated: bool) -> Result<Vec<Arc<HostTool>>, Error> {
        host_tools::declare(self.0, gated).map_err(|cause| of_kind("invalid_tools", cause))
    }
}

impl Rpc {
    pub(super) fn request(&mut self, method: &str, params: &Node) -> Result<Ask, Error> {
        if method != "initialize" && self.handshake != Handshake::Done {
            let advice = "not initialized: send `initialize`, then the notification `initialized`";
            return Err(Error::new(NOT_INITIALIZED, advice));
        }
        let unknown =
            || Error::new(METHOD_NOT_FOUND, format!("unknown method: {}", clip(method, 200)));
        find(method).ok_or_else(unknown)?(self, params)
            .map_err(|cause| format!("{method}: {cause}"))?
    }

    fn initialize(&mut self, version: u64) -> Result<Ask, Error> {
        if version != u64::from(PROTOCOL_VERSION) {
            return Err(format!("protocolVersion must be {PROTOCOL_VERSION}").into());
        }
        self.handshake = Handshake::Answered;
        let result = Raw::object(|it| {
            it.put("protocolVersion", &PROTOCOL_VERSION);
            // The protocol fixes the name.
            it.object("serverInfo")
                .put("name", "jan")
                .put("title", "Treadle")
                .put("version", VERSION);
            it.object("capabilities").put("session", &true).put("turn", &true);
            it.put("input_content_parts", &LIMITS);
        });
        Ok((None, Op::Ping, Then::Say(Ok(result))))
    }

    /// A session that is still being loaded counts, so that a client need not wait for that.
    fn known(&mut self, id: &str) -> Result<Session, Error> {
        let resumes = |then: &Then| matches!(then, Then::Resume(coming) if **coming == *id);
        let is_coming = self.awaiting.iter().any(|(_, (_, then))| resumes(then));
        match self.session(id) {
            Err(_) if is_coming => Ok(Session { id: id.into(), ..Session::default() }),
            found => found.cloned(),
        }
    }

    fn idle(&mut self, id: &str, kind: Option<&str>) -> Result<Session, Error> {
        match self.turn_of(id) {
            Ok(_) => Err(busy(
                kind,
                "the session has a turn running; interrupt it or wait for turn/completed",
            )),
            Err(_) => self.known(id),
        }
    }

    /// The id of the session's running turn.
    fn turn_of(&mut self, id: &str) -> Result<String, Error> {
        self.known(id)?;
        let turn = self.turn.as_ref().filter(|turn| *turn.session == *id);
        Ok(turn.ok_or_else(|| "the session has no turn running".to_owned())?.id.clone())
    }

    fn start_session(&self, given: SessionStart) -> Result<Ask, Error> {
        let gated = given.permissions == Some(Permissions::Host);
        let host_tools = given.tools.map_or(Ok(Vec::new()), |tools| tools.checked(gated))?;
        let changes = [
            ("model", given.model.map(|model| model.0)),
            ("system_prompt", given.system_prompt),
            ("ephemeral", (given.ephemeral == Some(true)).then_some("true")),
            ("subagents", (given.subagents == Some(false)).then_some("false")),
            (
                "tools",
                (given.builtins == Some(false)).then_some(if given.subagents == Some(true) {
                    "agents"
                } else {
                    "none"
                }),
            ),
        ];
        let mut open = Open { project: Some(given.cwd.0.into()), host_tools, ..self.base.clone() };
        open.changes
            .extend(changes.into_iter().filter_map(|(key, value)| Some((key, value?.into()))));
        let session =
            Session { gated, host_tools: open.host_tools.len() as u64, ..Session::default() };
        Ok((None, open.into(), Then::Start(session)))
    }

    fn resume(&mut self, id: &str) -> Result<Ask, Error> {
        if !is_whole_id(id) || self.archived.iter().any(|gone| **gone == *id) {
            return Err(unknown(id));
        }
        let op = match self.session(id) {
            Ok(_) => Op::Ping,
            Err(_) => Open { source: Source::Saved(id.into()), ..self.base.clone() }.into(),
        };
        Ok((None, op, Then::Resume(id.into())))
    }

    fn start_turn(&mut self, given: TurnStart) -> Result<Ask, Error> {
        let session = self.known(given.id)?.id;
        let input = match given.input {
            Prompt::Content(content) => Input::of(content.parts("input")?),
            Prompt::Line(user) => user.input()?,
        };
        if input.is_blank() {
            return Err("input must not be empty".to_owned().into());
        } else if self.turn.is_some() {
            return Err(busy(
                None,
                "a turn is running, and a process has one at a time; wait for turn/completed",
            ));
        }
        self.turn = Some(Turn { id: new_id(), session, interrupts: Vec::new() });
        on(given.id, Op::Send(input.if_busy(Busy::Refuse)), Then::TurnStart)
    }
}
