//! The client's requests and notifications, read into commands.

use super::{Acp, Opening, Then, content, stored, unknown};
use crate::api::{Command, InternalOp, Op, Open, SessionId, SessionMetadata, Source};
use crate::base::VERSION;
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use crate::config::{Mode, mcp};
use crate::wire::jsonrpc::{Error, METHOD_NOT_FOUND, is_whole_id, no_id, nothing};
use crate::wire::params::{Filled, Param, params, words};

pub type Ask = (Option<SessionId>, Op, Then);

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
    Prompt<'a> { prompt: Vec<&'a Node<'a>> }
}

#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Absolute<'a>(&'a str);

impl<'a> Param<'a> for Absolute<'a> {
    fn read(value: &'a Node<'a>) -> Result<Self, String> {
        let path = value.as_str().filter(|path| path.starts_with('/'));
        path.map(Self).ok_or_else(|| "must be an absolute path".into())
    }
}

fn say(result: Raw) -> Ask {
    (None, Op::Ping, Then::Say(Ok(result)))
}

impl Acp {
    pub(super) fn request(
        &mut self,
        id: &Raw,
        method: &str,
        params: &Node,
        commands: &mut Vec<Command>,
    ) -> Result<Ask, Error> {
        let named = || Named::read(params).map(|it| it.id);
        let (op, then): (_, fn(SessionId) -> Then) = match method {
            "initialize" => return Ok(say(self.initialize(params)?)),
            // Each new session reads the settings again, so there is nothing left to do.
            "authenticate" if Authenticate::read(params)?.method == LOGIN => {
                return Ok(say(nothing()));
            }
            "authenticate" => return Err(format!("methodId must be {LOGIN}").into()),
            "session/new" => return self.open(params, Source::New, false),
            "session/load" | "session/resume" => {
                let saved = Some(named()?).filter(|id| is_whole_id(id));
                let saved = saved.ok_or_else(|| unknown(params["sessionId"].str()))?;
                return self.open(params, Source::Saved(saved.into()), method == "session/load");
            }
            "session/list" => {
                let List { cwd, cursor } = Param::read(params)?;
                let list = stored::list(self.base.settings.clone(), cwd.map(|it| it.0), cursor)?;
                return Ok((None, list.into(), Then::Relay));
            }
            "session/close" => match self.session(named()?) {
                Ok(session) => {
                    session.cancel(commands);
                    (Op::Close, |_| Then::Say(Ok(nothing())))
                }
                Err(_) => return Ok(say(nothing())),
            },
            "session/set_mode" => {
                let mode = Mode::parse(SetMode::read(params)?.mode)?;
                (Op::SetMode(mode), |_| Then::Say(Ok(nothing())))
            }
            "session/set_config_option" => {
                let SetOption { setting, value: Filled(value) } = Param::read(params)?;
                let label = |label: SessionMetadata| InternalOp::Label(label.into()).into();
                let op = match setting {
                    Setting::Mode => Op::SetMode(Mode::parse(value)?),
                    Setting::Model => label(SessionMetadata {
                        model: Some(value.into()),
                        ..SessionMetadata::default()
                    }),
                    // It is on offer only while it holds.
                    Setting::Effort if value == super::options::NO_EFFORT => Op::Ping,
                    Setting::Effort => label(SessionMetadata {
                        effort: Some(value.into()),
                        ..SessionMetadata::default()
                    }),
                };
                (op, Then::Configured)
            }
            "session/prompt" => {
                let session = self.session(named()?)?;
                let input = content::input(&Prompt::read(params)?.prompt, &session.profile)?;
                (session.prompt(id, input)?, Then::Prompt)
            }
            _ => {
                let message = format!("there is no method `{}`", clip(method, 80));
                return Err(Error::new(METHOD_NOT_FOUND, message));
            }
        };
        let session = self.session(named()?)?.id.clone();
        Ok((Some(session.clone()), op, then(session)))
    }

    pub(super) fn note(&mut self, method: &str, params: &Node, commands: &mut Vec<Command>) {
        for session in &mut self.sessions {
            let is_meant = match method {
                "session/cancel" => *session.id == *params["sessionId"].str(),
                "$/cancel_request" => {
                    session.prompts.iter().any(|prompt| prompt.id.node() == params["requestId"])
                }
                _ => false,
            };
            if is_meant {
                session.cancel(commands);
                let then = Then::Cancelled(session.id.clone());
                commands.push(Command::new(self.awaiting.tag((no_id(), then)), Op::Ping));
            }
        }
    }

    fn initialize(&mut self, params: &Node) -> Result<Raw, Error> {
        Initialize::read(params)?;
        let (offered, can) = (&params["clientCapabilities"], &mut self.base.capabilities);
        let has = |group: &str, name: &str| offered[group][name] == Node::Bool(true);
        (can.reads_buffers, can.writes_buffers) =
            (has("fs", "readTextFile"), has("fs", "writeTextFile"));
        self.shows_notices = !offered["session"]["notices"].is_null();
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

    fn open(&self, params: &Node, source: Source, replays: bool) -> Result<Ask, Error> {
        let Workspace { cwd, others, servers } = Param::read(params)?;
        let mut open = Open { source, project: Some(cwd.0.into()), ..self.base.clone() };
        let mut folders = vec![cwd.0.into()];
        for Absolute(folder) in others.unwrap_or_default() {
            open.changes.push(("add_dirs", folder.into()));
            folders.push(folder.into());
        }
        for entry in servers.unwrap_or_default() {
            let server = mcp::Server::of_client(entry);
            open.mcp_servers.push(server.map_err(|cause| format!("mcpServers: {cause}"))?);
        }
        Ok((None, open.into(), Then::Open(Opening { folders, replays })))
    }
}
