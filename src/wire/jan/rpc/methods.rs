//! Each method: its params, what it asks of the engine, and what makes its response.

use super::session::{Session, Turn};
use super::{Handshake, OnReply, Rpc, busy, of_kind};
use crate::api::{
    BranchOp, Busy, ConfigChange, HostTool, Input, InternalOp, Op, Open, Source, View, new_id,
};
use crate::base::VERSION;
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use crate::wire::jan::events::HOST;
use crate::wire::jan::host_tools;
use crate::wire::jan::input::{Content, Fields, LIMITS, User, Verdict};
use crate::wire::jan::types::PROTOCOL_VERSION;
use crate::wire::jsonrpc::{EngineRequest, Error, Translated, is_whole_id};
use crate::wire::params::{BadParam, Filled, Param, methods, params, words};
use std::sync::Arc;

const MAX_ARCHIVED: usize = 4096;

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

/// Declarations are read apart from the other params, since their errors are of a kind of their own.
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub struct Declarations<'a>(
    #[cfg_attr(test, schemars(with = "Vec<host_tools::Declaration>"))] &'a Node<'a>,
);

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(untagged))]
pub enum Prompt<'a> {
    Content(Content<'a>),
    /// Some clients send a line of `stream-json`.
    Line(User<'a>),
}

impl<'a> Param<'a> for Declarations<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        Param::read(value).map(Self)
    }
}

impl<'a> Param<'a> for Prompt<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        match value["type"].str() {
            "user" => Param::read(value).map(Self::Line),
            _ => Param::read(value).map(Self::Content),
        }
    }
}

methods! {
    &mut Rpc => Translated<OnReply>;
    "initialize": Initialize = |rpc, it| initialize(rpc, it.version);
    "session/start": SessionStart = |rpc, it| start_session(rpc, it);
    "session/list": Nothing = |_, _| Ok(EngineRequest::new(Op::Ping, OnReply::List));
    "session/resume": OfSession = |rpc, it| resume(rpc, it.id);
    "session/fork": OfSession = |rpc, it| {
        let open = Open { source: Source::Saved(it.id.into()), fork: true, ..rpc.base.clone() };
        Ok(EngineRequest::new(open, OnReply::Fork(rpc.idle(it.id, None)?)))
    };
    "session/archive": OfSession = |rpc, it| {
        let id = rpc.idle(it.id, None)?.id;
        rpc.archived.drain(..rpc.archived.len().saturating_sub(MAX_ARCHIVED));
        rpc.archived.push(id.clone());
        on(&id, Op::Close, OnReply::Archive)
    };
    "session/reset": OfSession = |rpc, it| {
        on(&rpc.idle(it.id, TURN_ACTIVE)?.id, InternalOp::Branch(BranchOp::Clear), OnReply::Tools(None))
    };
    "session/tools/get": OfSession = |rpc, it| {
        let view = InternalOp::View(View::Profile { await_servers: false });
        on(&rpc.known(it.id)?.id, view, OnReply::Tools(None))
    };
    "session/tools/set": SetTools = |rpc, it| {
        let tools = it.tools.checked(rpc.idle(it.id, TURN_ACTIVE)?.gated)?;
        let on_reply = OnReply::Tools(Some(tools.len() as u64));
        on(it.id, InternalOp::SetTools(tools), on_reply)
    };
    "session/model/set": SetModel = |rpc, it| {
        let change = ConfigChange::Model { id: Some(it.model.0.into()), effort: None, save: false };
        on(&rpc.idle(it.id, TURN_ACTIVE)?.id, InternalOp::Configure(change), OnReply::Model)
    };
    "turn/start": TurnStart = start_turn;
    "turn/steer": Steer = |rpc, it| {
        rpc.turn_of(it.id)?;
        on(it.id, Op::Send(Input::text(it.input.0).if_busy(Busy::Join)), OnReply::Done)
    };
    "turn/interrupt": OfSession = |rpc, it| on(it.id, Op::Interrupt, OnReply::Interrupt(rpc.turn_of(it.id)?));
    "permission/respond": PermissionAnswer = |rpc, it| {
        Ok(EngineRequest::new(it.decision.on(&rpc.events, it.id)?, OnReply::Done))
    };
    "tool/respond": ToolAnswer = |rpc, it| {
        let request = rpc.events.number_of(HOST, it.id).map_err(|cause| of_kind("not_pending", cause))?;
        Ok(EngineRequest::new(it.content.answering(request, it.is_error, it.details)?, OnReply::ToolAnswer))
    };
}

const TURN_ACTIVE: Option<&str> = Some("turn_active");

fn on(session: &str, op: impl Into<Op>, on_reply: OnReply) -> Translated<OnReply> {
    Ok(EngineRequest::new(op, on_reply).on(session))
}

pub fn unknown(id: &str) -> Error {
    format!("unknown session `{}`; session/list shows those that are open", clip(id, 80)).into()
}

impl Declarations<'_> {
    fn checked(&self, gated: bool) -> Result<Vec<Arc<HostTool>>, Error> {
        host_tools::declare(self.0, gated).map_err(|cause| of_kind("invalid_tools", cause))
    }
}

fn initialize(rpc: &mut Rpc, version: u64) -> Translated<OnReply> {
    if version != u64::from(PROTOCOL_VERSION) {
        return Err(format!("protocolVersion must be {PROTOCOL_VERSION}").into());
    }
    rpc.handshake = Handshake::Answered;
    let result = Raw::object(|it| {
        it.put("protocolVersion", &PROTOCOL_VERSION);
        // The protocol fixes the name.
        it.object("serverInfo").put("name", "jan").put("title", "Treadle").put("version", VERSION);
        it.object("capabilities").put("session", &true).put("turn", &true);
        it.put("input_content_parts", &LIMITS);
    });
    Ok(EngineRequest::reply(result))
}

fn start_session(rpc: &Rpc, given: SessionStart) -> Translated<OnReply> {
    let gated = given.permissions == Some(Permissions::Host);
    let host_tools = given.tools.map_or(Ok(Vec::new()), |tools| tools.checked(gated))?;
    let kept_tools = if given.subagents == Some(true) { "agents" } else { "none" };
    let changes = [
        ("model", given.model.map(|model| model.0)),
        ("system_prompt", given.system_prompt),
        ("ephemeral", (given.ephemeral == Some(true)).then_some("true")),
        ("subagents", (given.subagents == Some(false)).then_some("false")),
        ("tools", (given.builtins == Some(false)).then_some(kept_tools)),
    ];
    let mut open = Open { project: Some(given.cwd.0.into()), host_tools, ..rpc.base.clone() };
    open.changes.extend(changes.into_iter().filter_map(|(key, value)| Some((key, value?.into()))));
    let session = Session { gated, host_tools: open.host_tools.len() as u64, ..Session::default() };
    Ok(EngineRequest::new(open, OnReply::Start(session)))
}

fn resume(rpc: &mut Rpc, id: &str) -> Translated<OnReply> {
    if !is_whole_id(id) || rpc.archived.iter().any(|gone| **gone == *id) {
        return Err(unknown(id));
    }
    let op = match rpc.session(id) {
        Ok(_) => Op::Ping,
        Err(_) => Open { source: Source::Saved(id.into()), ..rpc.base.clone() }.into(),
    };
    Ok(EngineRequest::new(op, OnReply::Resume(id.into())))
}

fn start_turn(rpc: &mut Rpc, given: TurnStart) -> Translated<OnReply> {
    let session = rpc.known(given.id)?.id;
    let input = match given.input {
        Prompt::Content(content) => Input::of(content.parts("input")?),
        Prompt::Line(user) => user.input()?,
    };
    if input.is_blank() {
        return Err("input must not be empty".to_owned().into());
    } else if rpc.turn.is_some() {
        let advice = "a turn is running, and a process has one at a time; wait for turn/completed";
        return Err(busy(None, advice));
    }
    rpc.turn = Some(Turn { id: new_id(), session, interrupts: Vec::new() });
    on(given.id, Op::Send(input.if_busy(Busy::Refuse)), OnReply::TurnStart)
}
