//! Treadle's own tools as an MCP server, in both kinds of revision. Each call goes through the
//! engine, so it passes the gate and is journalled. See `docs/mcp.md`.

pub mod http;
mod methods;

use super::jsonrpc::{
    self, Error, INTERNAL_ERROR, INVALID_REQUEST, Incoming, PARSE_ERROR, Responses,
};
use super::transport::lines::BadLine;
use super::{Awaiting, Output, Protocol};
use crate::api::{Answer, Command, CommandError, Event, InternalOp, Op, Open};
use crate::base::json::{Node, Raw};
use crate::base::lock;
use crate::message::ToolSpec;
use methods::{Era, Wanted};
use std::io::PipeWriter;
use std::sync::{Arc, Mutex};

const MAX_BATCH: usize = 64;

pub struct McpServer {
    open: Open,
    /// None until the session is open.
    tools: Option<Vec<ToolSpec>>,
    /// A line for standard output, once it is.
    banner: Option<Raw>,
    awaiting: Awaiting<Owed>,
    /// The tags of calls that the client has cancelled, which get no response.
    withdrawn: Vec<u64>,
    has_shaken_hands: bool,
    is_input_closed: bool,
    exit_code: u8,
}

/// The responses to one line or one POST, which leave together.
#[derive(Default)]
struct Bundle {
    /// Request ids are their own for each HTTP session.
    client: String,
    owed: usize,
    responses: Responses,
    last_error: Option<i32>,
    /// A message was refused before its method was looked at.
    is_malformed: bool,
    /// A POST waits for this to close.
    waiter: Option<PipeWriter>,
}

struct Owed {
    bundle: Arc<Mutex<Bundle>>,
    id: Raw,
    wanted: Result<(Wanted, Era), Error>,
}

/// What a request's HTTP headers say of it.
struct Labels {
    revision: Option<String>,
    method: Option<String>,
    name: Option<String>,
}

impl McpServer {
    /// The settings' `tools` must name each tool that is offered.
    pub fn new(open: Open) -> Self {
        Self {
            open,
            tools: None,
            banner: None,
            awaiting: Awaiting::new(),
            withdrawn: Vec::new(),
            has_shaken_hands: false,
            is_input_closed: false,
            exit_code: 0,
        }
    }

    fn receive(
        &mut self,
        text: Result<&str, BadLine>,
        labels: Option<&Labels>,
        bundle: &Arc<Mutex<Bundle>>,
        commands: &mut Vec<Command>,
    ) {
        let parsed = text.map_err(|bad| bad.to_string());
        let parsed = parsed.and_then(|text| Node::parse(text).map_err(|error| error.to_string()));
        let messages = match &parsed {
            Ok(Node::List(batch)) if (1..=MAX_BATCH).contains(&batch.len()) => {
                lock(bundle).responses.is_batch = true;
                batch
            }
            Ok(one) => std::slice::from_ref(one),
            Err(cause) => {
                let error = Error::new(PARSE_ERROR, format!("parse error: {cause}"));
                return commands.push(self.refuse(bundle, jsonrpc::no_id(), error));
            }
        };
        for message in messages {
            match jsonrpc::classify(message) {
                Ok(Incoming::Request { id, method, params }) => {
                    commands.push(match self.era(method, params, labels) {
                        Ok(era) => {
                            let wanted = self.read(method, params, era).map(|wanted| (wanted, era));
                            self.owe(bundle, id, wanted)
                        }
                        Err(error) => self.refuse(bundle, id, error),
                    })
                }
                Ok(Incoming::Notification { method: "notifications/cancelled", params }) => {
                    let (id, client) = (Raw::of(&params["requestId"]), lock(bundle).client.clone());
                    self.withdraw(
                        &|owed| owed.id == id && lock(&owed.bundle).client == client,
                        commands,
                    );
                }
                Ok(_) => {}
                Err(id) => {
                    let error = Error::new(
                        INVALID_REQUEST,
                        "this is not a JSON-RPC 2.0 message, nor a list of 1 to 64",
                    );
                    commands.push(self.refuse(bundle, id, error));
                }
            }
        }
    }

    fn refuse(&mut self, bundle: &Arc<Mutex<Bundle>>, id: Raw, error: Error) -> Command {
        lock(bundle).is_malformed = true;
        self.owe(bundle, id, Err(error))
    }

    fn owe(
        &mut self,
        bundle: &Arc<Mutex<Bundle>>,
        id: Raw,
        mut wanted: Result<(Wanted, Era), Error>,
    ) -> Command {
        let op = match &mut wanted {
            Ok((Wanted::Call { tool, arguments }, _)) => {
                InternalOp::Call { tool: tool.clone(), arguments: std::mem::take(arguments) }.into()
            }
            _ => Op::Ping,
        };
        lock(bundle).owed += 1;
        Command::new(self.awaiting.tag(Owed { bundle: bundle.clone(), id, wanted }), op)
    }

    fn withdraw(&mut self, is_meant: &dyn Fn(&Owed) -> bool, commands: &mut Vec<Command>) {
        for (tag, owed) in self.awaiting.iter() {
            if matches!(owed.wanted, Ok((Wanted::Call { .. }, _)))
                && is_meant(owed)
                && !self.withdrawn.contains(tag)
            {
                self.withdrawn.push(*tag);
                commands.push(Command::new(0, InternalOp::CancelCall(*tag).into()));
            }
        }
    }

    fn opened(&mut self, result: Result<Answer, CommandError>, out: &mut Output) {
        let said = match result {
            Ok(Answer::Opened(opened)) => {
                self.banner.iter().for_each(|banner| out.line(banner));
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
        said.iter().for_each(|line| out.warn(line));
    }

    /// Calls under way are finished first, so that requests can be piped in.
    fn stop_if_done(&self, commands: &mut Vec<Command>) {
        if self.is_input_closed && self.awaiting.iter().next().is_none() {
            commands.push(Command::new(0, Op::Shutdown));
        }
    }
}

impl Bundle {
    fn add(&mut self, id: &Raw, result: Result<Raw, Error>) {
        self.responses.add(id, result.as_ref());
        self.last_error = result.err().map(|error| error.code);
    }

    fn send_if_whole(&mut self, out: &mut Output) {
        self.owed -= 1;
        if self.owed == 0 && self.waiter.take().is_none() {
            self.responses.send(out);
        }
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

    fn line(&mut self, line: Result<&str, BadLine>, commands: &mut Vec<Command>) {
        if !line.is_ok_and(|line| line.trim().is_empty()) {
            self.receive(line, None, &Arc::default(), commands);
        }
    }

    fn input_closed(&mut self, commands: &mut Vec<Command>) {
        self.is_input_closed = true;
        self.stop_if_done(commands);
    }

    fn answer(&mut self, tag: u64, result: Result<Answer, CommandError>, out: &mut Output) {
        let Some(Owed { bundle, id, wanted }) = self.awaiting.take(tag) else {
            return if self.tools.is_none() {
                self.opened(result, out)
            };
        };
        let mut bundle = lock(&bundle);
        if self.withdrawn.extract_if(.., |it| *it == tag).next().is_none() {
            let answer = result.map_err(|refusal| Error::new(INTERNAL_ERROR, refusal.message));
            bundle
                .add(&id, wanted.and_then(|(wanted, era)| Ok(self.result(&wanted, era, &answer?))));
        }
        bundle.send_if_whole(out);
        self.stop_if_done(&mut out.commands);
    }

    fn event(&mut self, _: &Event, _: &mut Output) {}

    fn exit_code(&self) -> u8 {
        self.exit_code
    }
}
