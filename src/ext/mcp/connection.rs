//! Opens one connection to a server, on any transport and in any revision, and sends requests on
//! it. Every wait has a deadline and ends on cancel.

use super::headers::{self, Mirror};
use super::http::{Http, Message};
use super::pending::{Failure, Kind, PendingRequests, Reply};
use super::stdio::Process;
use crate::api::mcp::{
    BAD_VERSION, HANDSHAKE, META_CAPABILITIES, META_VERSION, STATELESS, introduce,
};
use crate::base::cancel::{Cancel, Cancelled};
use crate::base::json::{self, Node, Raw};
use crate::base::spawn;
use crate::base::text::one_line;
use crate::config::mcp::{MAX_TIMEOUT, Server, Transport};
use crossbeam_channel::{at, select_biased};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The probe gets only this long, since older servers may leave `server/discover` unanswered.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_INPUT_ROUNDS: usize = 8;

pub enum Wire {
    Process(Arc<Process>),
    Http(Arc<Http>),
}

pub struct Connection {
    pub board: Arc<PendingRequests>,
    pub wire: Wire,
    pub timeout: Duration,
}

#[derive(Clone, Copy)]
pub struct McpRequest<'a> {
    pub method: &'a str,
    pub params: &'a Raw,
    pub mirrors: &'a [Mirror],
    /// Each report of progress goes here, and gives the server its timeout anew.
    pub progress: Option<&'a dyn Fn(String)>,
    /// Sending the request twice does no harm.
    pub repeatable: bool,
    /// Without a deadline, the request has the server's timeout from now.
    pub deadline: Option<Instant>,
    pub cancel: &'a Cancel,
}

impl<'a> McpRequest<'a> {
    pub fn new(method: &'a str, params: &'a Raw, cancel: &'a Cancel) -> Self {
        Self {
            method,
            params,
            mirrors: &[],
            progress: None,
            repeatable: true,
            deadline: None,
            cancel,
        }
    }

    pub fn by(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }
}

impl Connection {
    /// Agrees on a revision, and returns what the server says of itself.
    pub fn open(&self, server: &Server, probes: bool, deadline: Instant, cancel: &Cancel) -> Reply {
        if let (Wire::Http(http), Transport::Sse) = (&self.wire, server.transport) {
            http.open_legacy(deadline, cancel)?;
            return self.shake_hands(deadline, cancel);
        }
        let is_bad_version = |reply: &Reply| {
            matches!(reply, Err(Failure { kind: Kind::Refused(BAD_VERSION, _), .. }))
        };
        let discover = |deadline| {
            self.board.table().revision = STATELESS;
            let params = Raw::object(|_| {});
            self.request(McpRequest::new("server/discover", &params, cancel).by(deadline))
        };
        let is_stateless = |reply: &Reply| {
            let lists_stateless = |found: &Raw| {
                let found = found.node();
                found["supportedVersions"].items().iter().any(|version| version.str() == STATELESS)
            };
            reply.as_ref().is_ok_and(lists_stateless)
        };
        if probes {
            let is_local = matches!(self.wire, Wire::Process(_));
            let timeout =
                if is_local { PROBE_TIMEOUT.min(self.timeout / 3) } else { self.timeout / 2 };
            let mut found = discover(Instant::now() + timeout);
            if is_bad_version(&found) {
                found = discover(deadline);
            }
            if is_stateless(&found) {
                return found;
            }
        }
        match (self.shake_hands(deadline, cancel), &self.wire) {
            // The server was only slow to start, and has since read the probe.
            (refused, _) if is_bad_version(&refused) => {
                let found = discover(deadline);
                if is_stateless(&found) { found } else { refused }
            }
            (
                Err(refused @ Failure { kind: Kind::Refused(_, 400 | 404 | 405), .. }),
                Wire::Http(http),
            ) => {
                http.open_legacy(deadline, cancel).map_err(|_| refused)?;
                self.shake_hands(deadline, cancel)
            }
            (other, _) => other,
        }
    }

    fn shake_hands(&self, deadline: Instant, cancel: &Cancel) -> Reply {
        self.board.table().revision = "";
        let params = Raw::object(|params| {
            params.put("protocolVersion", HANDSHAKE[0]).object("capabilities");
            introduce(&mut params.object("clientInfo"));
        });
        let greeting = self.request(McpRequest::new("initialize", &params, cancel).by(deadline))?;
        let chosen = one_line(greeting.node()["protocolVersion"].str(), 40);
        self.board.table().revision =
            HANDSHAKE.into_iter().find(|known| *known == chosen).ok_or_else(|| {
                format!(
                    "it speaks MCP revision `{chosen}`, which Treadle does not; update one of them"
                )
            })?;
        let done = self.message(None, "notifications/initialized", &Node::Null, &[]);
        match &self.wire {
            Wire::Process(process) => process.send(&done.body)?,
            Wire::Http(http) => http.post(&done)?,
        }
        Ok(greeting)
    }

    fn is_stateless(&self) -> bool {
        self.board.table().revision == STATELESS
    }

    /// Subscribes to changes of the lists that the server says may change.
    pub fn subscribe(&self, capabilities: &Node) -> Result<(), String> {
        let mut changing = vec!["tools", "prompts", "resources"];
        changing.retain(|list| capabilities[*list]["listChanged"].flag() == Some(true));
        if changing.is_empty() {
            return Ok(());
        }
        let mut request = None;
        if self.is_stateless() {
            let params = Raw::object(|params| {
                let mut wanted = params.object("notifications");
                for list in &changing {
                    wanted.put(&format!("{list}ListChanged"), &true);
                }
            });
            let id = self.board.open().id;
            request = Some(self.message(Some(id), "subscriptions/listen", &params.node(), &[]));
        }
        match (&self.wire, request) {
            (Wire::Http(http), request) => http.listen(request),
            (Wire::Process(process), Some(request)) => process.send(&request.body),
            (Wire::Process(_), None) => Ok(()),
        }
    }

    fn message(&self, id: Option<u64>, method: &str, params: &Node, mirrors: &[Mirror]) -> Message {
        let is_stateless = self.is_stateless();
        let body = json::object(|message| {
            message.put("jsonrpc", "2.0").put_some("id", id).put("method", method);
            let mut all = message.object("params");
            for (key, value) in params.entries() {
                all.put(key, value);
            }
            let token = if method == "tools/call" { id } else { None };
            if is_stateless && id.is_some() {
                let mut meta = all.object("_meta");
                meta.put_some("progressToken", token)
                    .put(META_VERSION, STATELESS)
                    .object(META_CAPABILITIES);
                introduce(&mut meta.object("io.modelcontextprotocol/clientInfo"));
            } else if let Some(token) = token {
                all.object("_meta").put("progressToken", &token);
            }
        });
        let headers =
            if is_stateless { headers::of_request(method, params, mirrors) } else { Vec::new() };
        Message { body: body.into(), headers }
    }

    /// Sends one request, with the further rounds that the stateless revision may need.
    pub fn request(&self, request: McpRequest) -> Reply {
        let mut params = request.params.clone();
        let mut may_repeat = request.repeatable;
        let needs_input = |result: &Raw| result.node()["resultType"].str() == "input_required";
        for _ in 0..MAX_INPUT_ROUNDS {
            match self.exchange(McpRequest { params: &params, ..request }) {
                Err(Failure { kind: Kind::Broken, .. }) if may_repeat => may_repeat = false,
                Ok(result) if self.is_stateless() && needs_input(&result) => {
                    params = with_input(request.params, &result.node())?;
                }
                reply => return reply,
            }
        }
        Err("it keeps asking for more input".to_owned().into())
    }

    fn exchange(&self, request: McpRequest) -> Reply {
        request.cancel.check()?;
        if let Some(cause) = self.board.cause() {
            return Err(cause);
        }
        let ticket = self.board.open();
        let stop = Cancel::default();
        let started = Instant::now();
        let message =
            self.message(Some(ticket.id), request.method, &request.params.node(), request.mirrors);
        match &self.wire {
            Wire::Process(process) => process.send(&message.body)?,
            Wire::Http(http) => http.request(ticket.id, message, stop.clone())?,
        }
        let mut deadline = request.deadline.unwrap_or(started + self.timeout);
        let failure = loop {
            select_biased! {
                recv(request.cancel.closed()) -> _ => break Cancelled.into(),
                recv(at(deadline)) -> _ => break self.timed_out(request.method),
                recv(ticket.wake_rx) -> _ => {}
                recv(self.board.ended.closed()) -> _ => {}
            }
            let cause = self.board.cause();
            let (reports, reply) = ticket.take();
            if let Some(show) = request.progress {
                deadline = (Instant::now() + self.timeout).min(started + MAX_TIMEOUT);
                for report in reports {
                    show(report);
                }
            }
            if let Some(reply) = reply.or(cause.map(Err)) {
                return reply;
            }
        };
        stop.cancel();
        if !["initialize", "server/discover"].contains(&request.method) {
            self.send_cancel(ticket.id);
        }
        Err(failure)
    }

    fn timed_out(&self, method: &str) -> Failure {
        let words = match &self.wire {
            Wire::Process(process) => process.last_words(),
            Wire::Http(_) => String::new(),
        };
        let seconds = self.timeout.as_secs_f32();
        format!(
            "it did not answer {method} in {seconds} s; raise its timeout_seconds if it is just \
             slow{words}"
        )
        .into()
    }

    /// Tells the server that the request `id` is cancelled, without waiting.
    fn send_cancel(&self, id: u64) {
        let params = Raw::object(|params| _ = params.put("requestId", &id));
        let message = self.message(None, "notifications/cancelled", &params.node(), &[]);
        let _ = match &self.wire {
            Wire::Process(process) => process.send(&message.body),
            // Closing the stream has already told the server.
            Wire::Http(_) if self.is_stateless() => Ok(()),
            Wire::Http(http) => {
                let http = http.clone();
                spawn("mcp cancel", move || drop(http.post(&message))).map(drop)
            }
        };
    }

    /// Closes the connection, and returns once all its work has stopped.
    pub fn close(&self) {
        self.board.end("it was stopped".to_owned().into());
        match &self.wire {
            Wire::Process(process) => process.close(),
            Wire::Http(http) => http.close(),
        }
    }
}

/// Makes the params of a request's next round. No user is asked, so a server's forms are declined.
fn with_input(first: &Raw, result: &Node) -> Result<Raw, String> {
    let requests = result["inputRequests"].entries();
    if let Some((_, other)) =
        requests.iter().find(|(_, request)| request["method"].str() != "elicitation/create")
    {
        let method = one_line(other["method"].str(), 80);
        return Err(format!("it needs {method}, which Treadle does not offer"));
    }
    Ok(Raw::object(|params| {
        for (key, value) in first.node().entries() {
            params.put(key, value);
        }
        params.put_some("requestState", result["requestState"].as_str());
        if !requests.is_empty() {
            let mut responses = params.object("inputResponses");
            for (key, _) in requests {
                responses.object(key).put("action", "decline");
            }
        }
    }))
}
