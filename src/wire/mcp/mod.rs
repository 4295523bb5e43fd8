//! Treadle's own tools as an MCP server, in both kinds of revision. Each call goes through the
//! engine, so it passes the gate and is journalled. See `docs/mcp.md`.

pub mod http;
mod methods;
mod revision;

use super::jsonrpc::{
    Answered, Dialect, Endpoint, EngineRequest, Error, Incoming, PARSE_ERROR, Received, Responder,
    Translated, Unreadable,
};
use super::{Output, Protocol};
use crate::api::{Answer, Command, CommandError, Event, InternalOp, Op, Open};
use crate::base::json::{Node, Raw};
use crate::base::text::clip;
use crate::message::ToolSpec;
use methods::Method;
use revision::{Post, Revision};

pub struct McpServer {
    open: Open,
    /// There are no tools until the session is open.
    tools: Option<Vec<ToolSpec>>,
    /// This line goes to standard output once the session is open.
    banner: Option<Raw>,
    incoming: Incoming<OnReply>,
    /// The HTTP request whose body is being read, if the server listens on HTTP.
    post: Option<Post>,
    has_shaken_hands: bool,
    exit_code: u8,
}

pub struct OnReply {
    method: Method,
    revision: Revision,
    /// Each HTTP session has request ids of its own.
    client: Option<String>,
}

impl McpServer {
    /// The settings' `tools` must name each tool that is offered.
    pub fn new(open: Open) -> Self {
        Self {
            open,
            tools: None,
            banner: None,
            incoming: Incoming::new(),
            post: None,
            has_shaken_hands: false,
            exit_code: 0,
        }
    }

    fn client(&self) -> Option<String> {
        self.post.as_ref().map(|post| post.client.clone())
    }

    /// Interrupts the tool calls that are meant, which then get no response.
    fn cancel(
        &mut self,
        is_meant: &dyn Fn(&Responder, &OnReply) -> bool,
        commands: &mut Vec<Command>,
    ) {
        for tag in self.incoming.cancel(&|by, it| it.method == Method::Call && is_meant(by, it)) {
            commands.push(Command::new(0, InternalOp::CancelCall(tag).into()));
        }
    }

    fn opened(&mut self, result: Result<Answer, CommandError>, out: &mut Output) {
        let said = match result {
            Ok(Answer::Opened(opened)) => {
                if let Some(banner) = &self.banner {
                    out.line(banner);
                }
                self.tools = Some(opened.profile.tools);
                opened.profile.notices
            }
            Ok(_) => return,
            Err(refusal) => {
                self.exit_code = 1;
                out.commands.push(Command::new(0, Op::Shutdown));
                vec![refusal.message]
            }
        };
        for line in &said {
            out.warn(line);
        }
    }
}

impl Endpoint for McpServer {
    type OnReply = OnReply;

    const DIALECT: Dialect = Dialect {
        max_batch: 64,
        skips_blank_lines: true,
        invalid_request: "this is not a JSON-RPC 2.0 message, nor a list of 1 to 64",
        unknown_method: |method| format!("method not found: {}", clip(method, 200)),
        ..Dialect::PLAIN
    };

    fn incoming(&mut self) -> &mut Incoming<OnReply> {
        &mut self.incoming
    }

    fn request(&mut self, Received { method, params, .. }: Received) -> Translated<OnReply> {
        let revision = Revision::of(method, params, self.post.as_ref(), self.has_shaken_hands);
        if let Some(post) = &mut self.post {
            post.has_bad_revision = revision.is_err();
        }
        let revision = revision?;
        let offered = self.open.settings.tools.as_deref().unwrap_or_default();
        let read = methods::read(method, params, revision, offered)?;
        let (method, op) = read.ok_or_else(|| Self::unknown_method(method))?;
        self.has_shaken_hands |= matches!(method, Method::Initialize(_));
        Ok(EngineRequest::new(op, OnReply { method, revision, client: self.client() }))
    }

    fn settle(&mut self, call: Answered<OnReply>, _: &mut Output) -> Translated<OnReply> {
        let OnReply { method, revision, .. } = call.on_reply;
        let answer = call.result.map_err(|refusal| Error::internal(refusal.message))?;
        let tools = self.tools.as_deref().unwrap_or_default();
        Ok(EngineRequest::reply(methods::result(method, revision, &answer, tools)))
    }

    fn notification(&mut self, method: &str, params: &Node, commands: &mut Vec<Command>) {
        if method == "notifications/cancelled" {
            let id = Some(Raw::of(&params["requestId"]));
            let client = self.client();
            self.cancel(&|by, it| by.id == id && it.client == client, commands);
        }
    }

    fn unreadable(&mut self, cause: Unreadable, _: &mut Vec<Command>) -> Option<Error> {
        Some(Error::new(PARSE_ERROR, format!("parse error: {cause}")))
    }
}

impl Protocol for McpServer {
    fn name(&self) -> &'static str {
        "mcp"
    }

    fn start(&mut self, out: &mut Output) {
        out.commands.push(Command::new(0, self.open.clone().into()));
    }

    fn reads_input(&self) -> bool {
        self.tools.is_some()
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        self.incoming.has_ended = true;
        // Calls under way are finished first, so that requests can be piped in.
        self.incoming.stop_if(self.incoming.is_empty(), commands);
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        if tag == 0 && self.tools.is_none() {
            self.opened(result, out);
        } else {
            self.receive_answer(tag, result, out);
        }
        self.incoming.stop_if(self.incoming.is_empty(), &mut out.commands);
    }

    fn event(&mut self, _: &Event, _: &mut Output) {}

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}
