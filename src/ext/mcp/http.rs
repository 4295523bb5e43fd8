//! Talks to a server at a URL, over streamable HTTP or the older SSE, whose replies all come on one
//! stream. Headers go to that URL's origin and nowhere else.

use super::pending::{Failure, Kind, PendingRequests};
use crate::api::mcp::STATELESS;
use crate::base::cancel::Cancel;
use crate::base::json::Node;
use crate::base::text::one_line;
use crate::base::url::resolve;
use crate::base::{lock, spawn};
use crate::config::mcp::{MAX_TIMEOUT, Server};
use crate::gate::effect::network;
use crate::gate::{Effect, Gate, Origin, Permit};
use crate::net::client::{Fault, Net, Request, Response};
use crate::provider::sse::{Event, Splitter};
use crate::tools::download;
use crossbeam_channel::{at, select};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// Ending the server's session may hold up the exit this long.
const FAREWELL: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(1);
/// A stream of notifications is given up after this many that each ended within a minute.
const MAX_SHORT_STREAMS: u32 = 5;

pub struct Http {
    board: Arc<PendingRequests>,
    net: Net,
    permit: Permit,
    server: Server,
    session: Mutex<Option<String>>,
    /// The older transport takes messages at this URL.
    endpoint: OnceLock<String>,
}

#[derive(Clone, Default)]
pub struct Message {
    pub body: Arc<Vec<u8>>,
    pub headers: Vec<(String, String)>,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { kind: Kind::Broken, message: fault.into() }
    }
}

impl Http {
    pub fn new(server: &Server, gate: &Gate, board: Arc<PendingRequests>) -> Result<Self, String> {
        // Callers keep their own time, and a stream of notifications may be silent for long.
        let idle_timeout = 24 * MAX_TIMEOUT;
        let net = download::client(&gate.settings, &server.target, idle_timeout, false)?;
        let permit = gate.authorize(Origin::Operator("mcp"), Effect::fetch(&server.target))?;
        Ok(Self {
            board,
            net,
            permit,
            server: server.clone(),
            session: Mutex::default(),
            endpoint: OnceLock::new(),
        })
    }

    fn send<'a>(
        &'a self,
        method: &str,
        message: &Message,
        timeout: Option<Duration>,
        cancel: &'a Cancel,
    ) -> Result<Response<'a>, Failure> {
        let session = lock(&self.session).clone();
        let revision = self.board.table().revision;
        let is_post = method == "POST";
        let accept =
            if is_post { "application/json, text/event-stream" } else { "text/event-stream" };
        let usual = [
            ("accept", accept),
            ("content-type", if is_post { "application/json" } else { "" }),
            ("mcp-protocol-version", revision),
            ("mcp-session-id", session.as_deref().unwrap_or("")),
        ];
        let request = Request {
            usual: &usual.into_iter().filter(|(_, value)| !value.is_empty()).collect::<Vec<_>>(),
            headers: &[&self.server.headers[..], &message.headers].concat(),
            body: is_post.then(|| message.body.clone()),
            timeout,
            ..Request::new(method, self.endpoint.get().unwrap_or(&self.server.target))
        };
        let response = network::send(&self.permit, &self.net, request, cancel)?;
        if !response.is_success() {
            return Err(refusal(response, session.is_some() && is_post));
        } else if session.is_none() && revision != STATELESS {
            *lock(&self.session) = response.header("mcp-session-id").map(Into::into);
        }
        Ok(response)
    }

    /// Sends a message that gets no reply, and waits until the server has accepted it.
    pub fn post(&self, message: &Message) -> Result<(), Failure> {
        self.send("POST", message, Some(self.server.timeout), &self.board.ended)
            .map(Response::finish)
    }

    /// Sends a request on a thread of its own, which `stop` ends. The reply goes to `pending`.
    pub fn request(
        self: &Arc<Self>,
        id: u64,
        message: Message,
        stop: Cancel,
    ) -> Result<(), String> {
        let http = self.clone();
        let work = move || {
            let closer = stop.clone();
            let _stop_at_the_end = http.board.ended.on_cancel(move || closer.cancel());
            match http.exchange(id, &message, &stop) {
                Err(failure) if failure.kind == Kind::Expired => {
                    // Other open requests may have been acted on, so only this one is safe to
                    // repeat.
                    http.board.end_after(id, failure);
                }
                Err(failure) => http.board.settle(Some(id), Err(failure)),
                Ok(()) => {}
            }
        };
        spawn("mcp request", work).map(drop)
    }

    fn exchange(&self, id: u64, message: &Message, stop: &Cancel) -> Result<(), Failure> {
        let mut response = self.send("POST", message, None, stop)?;
        if self.endpoint.get().is_some() || response.status == 202 {
            response.finish();
            return Ok(());
        }
        let mut events = Splitter::default();
        loop {
            let read = self.read(response, &mut events, &mut |_| self.board.is_waiting(id));
            let is_resumable =
                !events.last_id.is_empty() && self.board.table().revision != STATELESS;
            match read {
                _ if !self.board.is_waiting(id) => return Ok(()),
                Err(failure) if failure.kind != Kind::Broken || !is_resumable => {
                    return Err(failure);
                }
                Ok(()) if !is_resumable => {
                    let message =
                        "its HTTP response ended without a reply; check that the URL is that of \
                         an MCP server"
                            .into();
                    return Err(Failure { kind: Kind::Broken, message });
                }
                _ => stop.sleep(pause(&events))?,
            }
            response = self.resume(&mut events, stop)?;
        }
    }

    /// Opens a stream, from after the last event of the one that `events` has seen.
    fn resume<'a>(
        &'a self,
        events: &mut Splitter,
        stop: &'a Cancel,
    ) -> Result<Response<'a>, Failure> {
        events.restart();
        let last =
            (!events.last_id.is_empty()).then(|| ("last-event-id".into(), events.last_id.clone()));
        let message = Message { headers: last.into_iter().collect(), ..Message::default() };
        self.send("GET", &message, None, stop)
    }

    /// Hands a body's messages to `pending`, until it ends or `goes_on` returns false after an
    /// event.
    fn read(
        &self,
        mut response: Response,
        events: &mut Splitter,
        goes_on: &mut dyn FnMut(&Event) -> bool,
    ) -> Result<(), Failure> {
        let mut is_wanted = true;
        while is_wanted {
            let piece = response.piece()?;
            let mut take = |event: Event| {
                let mut answer = |body: Vec<u8>| {
                    _ = self.post(&Message { body: body.into(), headers: Vec::new() })
                };
                self.board.receive(event.data, &mut answer);
                is_wanted &= goes_on(&event);
                Ok(())
            };
            events.feed(piece, &mut take).map_err(|_| Failure::too_large())?;
            is_wanted &= !piece.is_empty();
        }
        response.finish();
        Ok(())
    }

    /// Follows what the server sends unasked: by GET, or by posting `subscription`.
    pub fn listen(self: &Arc<Self>, subscription: Option<Message>) -> Result<(), String> {
        let http = self.clone();
        let work = move || {
            let ended = &http.board.ended;
            let mut events = Splitter::default();
            let mut short = 0;
            while short < MAX_SHORT_STREAMS {
                let opened = match &subscription {
                    Some(message) => http.send("POST", message, None, ended),
                    None => http.resume(&mut events, ended),
                };
                let (response, since) = match opened {
                    Err(failure) if failure.kind == Kind::Broken && short > 0 => {
                        return http.board.end(failure);
                    }
                    Ok(response) if is_event_stream(&response) => (response, Instant::now()),
                    _ => return,
                };
                // Something may have changed while no stream was open.
                if short > 0 {
                    (http.board.on_list_changed)();
                }
                let _ = http.read(response, &mut events, &mut |_| true);
                events.restart();
                short = if since.elapsed() > 60 * RETRY { 1 } else { short + 1 };
                if ended.sleep(pause(&events) * short).is_err() {
                    return;
                }
            }
        };
        if self.endpoint.get().is_some() { Ok(()) } else { spawn("mcp listener", work).map(drop) }
    }

    /// Opens the one stream of the older transport, and waits for it to say where messages go.
    pub fn open_legacy(
        self: &Arc<Self>,
        deadline: Instant,
        cancel: &Cancel,
    ) -> Result<(), Failure> {
        let http = self.clone();
        let known = Cancel::default();
        let told = known.clone();
        let work = move || {
            let mut note = |event: &Event| {
                if event.name == "endpoint" {
                    http.endpoint.get_or_init(|| resolve(&http.server.target, event.data));
                    told.cancel();
                }
                true
            };
            let mut events = Splitter::default();
            let opened = http.resume(&mut events, &http.board.ended);
            let read = opened.and_then(|it| http.read(it, &mut events, &mut note));
            http.board.end(read.err().unwrap_or_else(|| "it closed its stream".to_owned().into()));
        };
        spawn("mcp listener", work)?;
        select! {
            recv(known.closed()) -> _ => {}
            recv(self.board.ended.closed()) -> _ => {}
            recv(cancel.closed()) -> _ => {}
            recv(at(deadline)) -> _ => {}
        }
        let silent = || "its stream named no endpoint in time".to_owned().into();
        self.endpoint.get().map(drop).ok_or_else(|| self.board.cause().unwrap_or_else(silent))
    }

    pub fn close(&self) {
        if lock(&self.session).is_some() && self.endpoint.get().is_none() {
            let _ = self.send("DELETE", &Message::default(), Some(FAREWELL), &Cancel::default());
        }
    }
}

/// Returns the wait that the server asked for before a stream is opened again.
fn pause(events: &Splitter) -> Duration {
    events.retry_ms.map_or(RETRY, Duration::from_millis).clamp(RETRY / 20, 30 * RETRY)
}

fn refusal(mut response: Response, has_session: bool) -> Failure {
    let status = response.status;
    let mut body = Vec::new();
    let _ = response.read_into(&mut body, 64 << 10);
    let body = String::from_utf8_lossy(&body);
    let said = Node::parse(&body).unwrap_or_default();
    let message = match status {
        404 if has_session => {
            return Failure { kind: Kind::Expired, message: "it has ended the session".into() };
        }
        401 | 403 => "give it a token in bearer_token or headers; Treadle has no OAuth".into(),
        300..=399 => {
            let place = response.header("location").and_then(|url| url.split('?').next());
            let place = one_line(place.unwrap_or("another URL"), 300);
            format!("it has moved to {place}; give that URL")
        }
        _ if !said["error"]["code"].is_null() => return Failure::of_error(&said["error"], status),
        _ => one_line(&body, 300),
    };
    Failure { kind: Kind::Refused(0, status), message: format!("HTTP {status}: {message}") }
}

fn is_event_stream(response: &Response) -> bool {
    response.header("content-type").is_some_and(|it| it.contains("event-stream"))
}
