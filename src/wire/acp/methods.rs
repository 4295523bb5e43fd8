//! The client's requests and notifications, read into commands.

use super::replies::{OnReply, unknown};
use super::session::{Prompt, Session};
use super::{Acp, content, options, stored};
use crate::api::{
    Command, InternalOp, Op, Open, Query, QueryKind, SessionContent, SessionFilter,
    SessionMetadata, Source, Task,
};
use crate::base::VERSION;
use crate::base::json::{Node, Raw};
use crate::config::{Mode, mcp};
use crate::wire::jsonrpc::{
    Endpoint, EngineRequest, Error, INVALID_REQUEST, Received, Responder, Translated, is_whole_id,
    nothing,
};
use crate::wire::params::{BadParam, Filled, Param, params, words};

const LOGIN: &str = "login";

words! {
    Setting { "mode" => Mode, "model" => Model, "effort" => Effort }
}

params! {
    Initialize { _version as "protocolVersion": u64 }
    Authenticate<'a> { method as "methodId": &'a str }
    Workspace<'a> {
        cwd: Absolute<'a>,
        others as "additionalDirectories": Option<Vec<Absolute<'a>>>,
        servers as "mcpServers": Option<Vec<&'a Node<'a>>>,
    }
    List<'a> { cwd: Option<Absolute<'a>>, cursor: Option<&'a str> }
    Named<'a> { id as "sessionId": &'a str }
    SetMode<'a> { mode as "modeId": &'a str }
    SetOption<'a> { setting as "configId": Setting, value: Filled<'a> }
    SendPrompt<'a> { prompt: Vec<&'a Node<'a>> }
}

#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Absolute<'a>(&'a str);

impl<'a> Param<'a> for Absolute<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, BadParam> {
        let path = value.as_str().filter(|path| path.starts_with('/'));
        path.map(Self).ok_or_else(|| "must be an absolute path".into())
    }
}

pub fn request(acp: &mut Acp, request: Received) -> Translated<OnReply> {
    let Received { method, params, responder, commands } = request;
    let named = || Named::read(params).map(|it| it.id);
    let (op, on_reply) = match method {
        "initialize" => return initialize(acp, params).map(EngineRequest::reply),
        // Each new session reads the settings again, so there is nothing left to do.
        "authenticate" if Authenticate::read(params)?.method == LOGIN => {
            return Ok(EngineRequest::reply(nothing()));
        }
        "authenticate" => return Err(format!("methodId must be {LOGIN}").into()),
        "session/new" => return open(acp, params, Source::New, false),
        "session/load" | "session/resume" => {
            let id = named()?;
            if !is_whole_id(id) {
                return Err(unknown(id));
            }
            return open(acp, params, Source::Saved(id.into()), method == "session/load");
        }
        "session/list" => return list(acp, Param::read(params)?),
        "session/close" => match acp.session(named()?) {
            Ok(session) => {
                session.cancel(commands);
                (Op::Close, OnReply::Done)
            }
            Err(_) => return Ok(EngineRequest::reply(nothing())),
        },
        "session/set_mode" => {
            (Op::SetMode(Mode::parse(SetMode::read(params)?.mode)?), OnReply::Done)
        }
        "session/set_config_option" => (set_option(Param::read(params)?)?, OnReply::Configured),
        "session/prompt" => prompt(acp.session(named()?)?, params, responder)?,
        _ => return Err(Acp::unknown_method(method)),
    };
    // Only opening and listing overlap: they may be slow, and must not hold up a cancel.
    Ok(EngineRequest::new(op, on_reply).on(&acp.session(named()?)?.live.id).ordered())
}

pub fn notification(acp: &mut Acp, method: &str, params: &Node, commands: &mut Vec<Command>) {
    for session in &mut acp.sessions {
        let is_meant = match method {
            "session/cancel" => *session.live.id == *params["sessionId"].str(),
            "$/cancel_request" => {
                let mut ids = session.prompts.iter().flat_map(|prompt| &prompt.responder.id);
                ids.any(|id| id.node() == params["requestId"])
            }
            _ => false,
        };
        if is_meant {
            session.cancel(commands);
            let ping = EngineRequest::new(Op::Ping, OnReply::Cancelled(session.live.id.clone()));
            acp.incoming.submit(ping, commands);
        }
    }
}

fn list(acp: &Acp, List { cwd, cursor }: List) -> Translated<OnReply> {
    let skip = cursor.map_or(Ok(0), str::parse::<usize>);
    let skip = skip.map_err(|_| "cursor must be a nextCursor from an earlier list".to_owned())?;
    let cwd = cwd.map(|it| it.0.to_owned());
    let filter = SessionFilter {
        project: cwd.as_ref().map(Into::into),
        content: SessionContent::Turn,
        skip,
        limit: stored::PAGE + 1,
        ..SessionFilter::default()
    };
    let query = Query::new(&acp.base.settings, QueryKind::ListSessions(filter));
    Ok(EngineRequest::new(InternalOp::Query(query), OnReply::List { cwd, skip }))
}

fn set_option(SetOption { setting, value: Filled(value) }: SetOption) -> Result<Op, String> {
    let mut label = SessionMetadata::default();
    match setting {
        Setting::Mode => return Mode::parse(value).map(Op::SetMode),
        Setting::Model => label.model = Some(value.into()),
        // This choice is on offer only while it holds.
        Setting::Effort if value == options::NO_EFFORT => return Ok(Op::Ping),
        Setting::Effort => label.effort = Some(value.into()),
    }
    Ok(InternalOp::Label(label.into()).into())
}

/// The session takes the responder, since the prompt's turn makes the response.
fn prompt(
    session: &mut Session,
    params: &Node,
    responder: &mut Responder,
) -> Result<(Op, OnReply), Error> {
    let input = content::input(&SendPrompt::read(params)?.prompt, &session.live.profile)?;
    let id = responder.id.clone();
    if session.find_prompt(&id).is_some() {
        return Err(Error::new(INVALID_REQUEST, "an open prompt has this id; use a new one"));
    }
    session.prompts.push(Prompt { responder: std::mem::take(responder), ..Prompt::default() });
    let is_view = input.task != Task::Compact && input.message.shown().trim() == "/mcp";
    Ok((if is_view { Op::Ping } else { Op::Send(input) }, OnReply::Prompt(id)))
}

fn initialize(acp: &mut Acp, params: &Node) -> Result<Raw, Error> {
    Initialize::read(params)?;
    let offered = &params["clientCapabilities"];
    let has = |group: &str, name: &str| offered[group][name] == Node::Bool(true);
    acp.base.capabilities.reads_buffers = has("fs", "readTextFile");
    acp.base.capabilities.writes_buffers = has("fs", "writeTextFile");
    acp.shows_notices = !offered["session"]["notices"].is_null();
    const CAPABILITIES: &str = concat!(
        r#"{"loadSession":true,"promptCapabilities":{"image":true,"embeddedContext":true},"#,
        r#""mcpCapabilities":{"http":true,"sse":true},"#,
        r#""sessionCapabilities":{"list":{},"resume":{},"close":{},"additionalDirectories":{}}}"#,
    );
    Ok(Raw::object(|it| {
        it.put("protocolVersion", &1u64);
        it.put("agentCapabilities", &Raw::from_bytes(CAPABILITIES.into()));
        it.object("agentInfo")
            .put("name", "treadle")
            .put("title", "Treadle")
            .put("version", VERSION);
        let mut methods = it.list("authMethods");
        if has("auth", "terminal") {
            let mut login = methods.object();
            login.put("type", "terminal").put("id", LOGIN).put("name", "Give a provider's key");
            login.list("args").push("--login");
        }
    }))
}

fn open(acp: &Acp, params: &Node, source: Source, replays: bool) -> Translated<OnReply> {
    let Workspace { cwd, others, servers } = Param::read(params)?;
    let mut open = Open { source, project: Some(cwd.0.into()), ..acp.base.clone() };
    let mut folders = vec![cwd.0.into()];
    for Absolute(folder) in others.unwrap_or_default() {
        open.changes.push(("add_dirs", folder.into()));
        folders.push(folder.into());
    }
    for entry in servers.unwrap_or_default() {
        let server = mcp::Server::of_client(entry);
        open.mcp_servers.push(server.map_err(|cause| format!("mcpServers: {cause}"))?);
    }
    Ok(EngineRequest::new(open, OnReply::Open { folders, replays }))
}
