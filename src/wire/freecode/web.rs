//! The same methods on `POST /api`, the events on `GET /events`, and the page that uses them.

use super::Ipc;
use super::emitter::Subscribers;
use crate::api::{Open, SessionId};
use crate::base::json::Node;
use crate::base::lock;
use crate::base::text::BOM;
use crate::engine::Engine;
use crate::wire::jsonrpc::{self, Endpoint, Error, PARSE_ERROR};
use crate::wire::transport::http::feed::Feed;
use crate::wire::transport::http::{Exchange, Refused, Server};
use crate::wire::transport::stdio::{self, Listener, SharedProtocol};
use std::sync::{Arc, Mutex};

const UNAUTHORIZED: i32 = -32001;
const JSON: &str = "Content-Type: application/json\r\n";

/// The page can load and reach nothing but this server, and no string can become markup in it.
const POLICY: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
connect-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
require-trusted-types-for 'script'; trusted-types 'none'\r\n";

const FILES: [(&str, &str, &str); 5] = [
    ("/", "text/html", include_str!("page/index.html")),
    ("/page.css", "text/css", include_str!("page/page.css")),
    ("/page.js", "text/javascript", include_str!("page/page.js")),
    ("/text.js", "text/javascript", include_str!("page/text.js")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
];

const _: () = {
    let mut at = 0;
    let mut bytes = 0;
    while at < FILES.len() {
        (at, bytes) = (at + 1, bytes + FILES[at].2.len());
    }
    assert!(bytes <= 40_000, "the page is larger than 40 kB");
};

struct Site {
    ipc: Arc<Mutex<Ipc>>,
    feed: Arc<Feed>,
    engine: Engine,
}

impl Subscribers for Arc<Feed> {
    fn publish(&self, session: Option<SessionId>, event: &[u8]) {
        Feed::publish(self, session, event);
    }

    fn last(&self) -> u64 {
        Feed::last(self)
    }
}

pub fn listen(server: Server, template: Open) -> Listener {
    let mut ipc = Ipc::new(template, false);
    let feed = Arc::new(Feed::default());
    ipc.sink.subscribers = Some(Box::new(feed.clone()));
    ipc.template.capabilities.plans = true;
    let ipc = Arc::new(Mutex::new(ipc));
    let protocol = ipc.clone();
    let start = move |engine| {
        let site = Site { ipc, feed, engine };
        server.start(Box::new(move |exchange| site.route(exchange)))
    };
    Listener { protocol, start: Box::new(start) }
}

fn fail(exchange: &Exchange, status: u16, headers: &str, error: &Error) {
    let mut body = Vec::new();
    jsonrpc::write_response(&mut body, &jsonrpc::no_id(), Err(error));
    exchange.respond(status, &format!("{JSON}{headers}"), &body);
}

impl Site {
    fn route(&self, exchange: &mut Exchange) -> Result<(), Refused> {
        match (&*exchange.method, &*exchange.path) {
            (_, "/api" | "/events") if !exchange.has_token => {
                let error = Error::new(UNAUTHORIZED, "Unauthorized");
                fail(exchange, 401, "WWW-Authenticate: Bearer\r\n", &error);
            }
            ("POST", "/api") => return self.call(exchange),
            ("GET", "/events") => return self.subscribe(exchange),
            (_, "/api") => exchange.respond(405, "Allow: POST\r\n", b""),
            ("GET" | "HEAD", path) if path != "/events" => {
                let file = FILES.iter().find(|file| file.0 == path);
                let (_, kind, text) = file.ok_or(Refused(404, "there is no such page"))?;
                let headers = format!("Content-Type: {kind}; charset=utf-8\r\n{POLICY}");
                exchange.respond(200, &headers, text.as_bytes());
            }
            _ => exchange.respond(405, "Allow: GET\r\n", b""),
        }
        Ok(())
    }

    fn call(&self, exchange: &mut Exchange) -> Result<(), Refused> {
        let body = exchange.body()?;
        let (batch, done) = jsonrpc::awaited_batch().map_err(|_| Refused::NO_FILES)?;
        let mut commands = Vec::new();
        let text =
            str::from_utf8(body.strip_prefix(BOM).unwrap_or(&body)).map_err(|it| it.to_string());
        match text.and_then(|text| Node::parse(text).map_err(|it| it.to_string())) {
            Ok(message) => lock(&self.ipc).receive(Ok(message), &batch, &mut commands),
            Err(cause) => {
                fail(exchange, 400, "", &Error::new(PARSE_ERROR, format!("Parse error: {cause}")));
                return Ok(());
            }
        }
        drop(body);
        stdio::send(&(self.ipc.clone() as SharedProtocol), &self.engine, &mut commands);
        let response = jsonrpc::wait_for(&batch, done).json;
        exchange.respond(if response.is_empty() { 204 } else { 200 }, JSON, &response);
        Ok(())
    }

    fn subscribe(&self, exchange: &Exchange) -> Result<(), Refused> {
        let session = exchange.query("sessionId").filter(|id| !id.is_empty());
        let session = session.ok_or(Refused(400, "give a sessionId, or * for every session"))?;
        let header = exchange.header("last-event-id").map(Into::into);
        let seen = header.or_else(|| exchange.query("lastEventId"));
        let seen = seen.filter(|seen| !seen.is_empty()).map(|seen| seen.parse()).transpose();
        let seen = seen.map_err(|_| Refused(400, "Last-Event-ID must be the id of an event"))?;
        let gap = |from, to| format!(r#"{{"type":"stream_gap","from":{from},"to":{to}}}"#);
        // It ends only when the client has gone.
        let _ = self.feed.follow(exchange, &(session != "*").then(|| session.into()), seen, gap);
        Ok(())
    }
}
