//! The server on streamable HTTP and on the older SSE. A response ends when its connection does.

use super::{Mock, Value, framed, json, note};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

const EVENTS: &str = "text/event-stream";

/// The message, if any, with the request's `verb`, `path` and `headers` among its keys.
fn read_request(socket: &TcpStream) -> Option<Value> {
    let (mut input, mut headers) = (BufReader::new(socket), json!({}));
    let mut lines = input.by_ref().lines().map_while(Result::ok);
    let first = lines.next()?;
    for line in lines.take_while(|line| !line.is_empty()) {
        let (name, value) = line.split_once(':')?;
        headers[name.to_ascii_lowercase()] = json!(value.trim());
    }
    let mut body = vec![0; headers["content-length"].as_str().unwrap_or("0").parse().unwrap()];
    input.read_exact(&mut body).ok()?;
    let mut request = serde_json::from_slice(&body).unwrap_or(json!({}));
    let mut words = first.split(' ');
    (request["verb"], request["path"]) = (json!(words.next()), json!(words.next()));
    request["headers"] = headers;
    Some(request)
}

impl Mock {
    /// Returns the port.
    pub(super) fn listen(&'static self) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                thread::spawn(move || read_request(&socket).map(|it| self.respond(it, &socket)));
            }
        });
        port
    }

    fn session(&self) -> &str {
        if self.has_forgotten.load(SeqCst) { "two" } else { "one" }
    }

    fn refusal(&self, request: &Value) -> Option<u16> {
        let headers = &request["headers"];
        if self.is("locked") && headers["authorization"] != "Bearer open-sesame-123" {
            Some(401)
        } else if self.is("moved") {
            Some(307)
        } else if headers["mcp-session-id"].as_str().is_some_and(|id| id != self.session()) {
            Some(404)
        } else {
            (self.is("sse") && request["verb"] == "POST" && request["path"] == "/mcp")
                .then_some(405)
        }
    }

    fn respond(&'static self, request: Value, mut socket: &TcpStream) {
        let write = move |text: &str| _ = { socket }.write_all(text.as_bytes());
        let event = |message| write(&format!("data: {}\n\n", framed(message)));
        let begin = |status: u16, kind: &str| {
            let mut head = format!("HTTP/1.0 {status} -\r\nContent-Type: {kind}\r\n");
            if self.is("http") && !self.is_stateless() {
                head += &format!("Mcp-Session-Id: {}\r\n", self.session());
            }
            write(&(head + "Location: /moved\r\n\r\n"));
        };
        note(&request);
        let name = request["params"]["name"].as_str();
        if let Some(status) = self.refusal(&request) {
            begin(status, EVENTS);
        } else if request["verb"] == "DELETE" {
            begin(200, EVENTS);
        } else if request["headers"]["last-event-id"] == "e1" {
            begin(200, EVENTS);
            self.handle(self.resumable.lock().unwrap().take(), &event);
        } else if request["verb"] == "GET" {
            let (sender, unasked) = crossbeam_channel::unbounded();
            *self.stream.lock().unwrap() = Some(sender);
            begin(200, EVENTS);
            write(if self.is("sse") {
                "event: endpoint\ndata: messages?session=1\n\n"
            } else {
                ""
            });
            unasked.iter().for_each(event);
        } else if self.is("sse") || request["id"].is_null() || request["method"].is_null() {
            begin(202, EVENTS);
            let stream = self.stream.lock().unwrap().clone();
            let say = move |message| _ = stream.as_ref().map(|it| it.send(message));
            thread::spawn(move || self.handle(request, &say));
        } else if name.is_none() && request["method"] != "subscriptions/listen" {
            begin(200, "application/json");
            self.handle(request, &|message| write(&framed(message)));
        } else if name == Some("cut") {
            *self.resumable.lock().unwrap() = request;
            begin(200, EVENTS);
            write("id: e1\nretry: 50\ndata:\n\n");
        } else {
            let stays_open = matches!(name, None | Some("hang"));
            begin(200, EVENTS);
            self.handle(request, &event);
            if stays_open {
                let _ = io::copy(&mut socket, &mut io::sink());
            }
        }
    }
}
