//! An MCP server that misbehaves on request. It is this test binary, which `start.sh` runs again.
//! It appends what it hears to `heard.jsonl`. On HTTP it first prints its port, and ends with its input.

mod answers;
mod http;

use super::{STATELESS, Value, json};
use crossbeam_channel::{Receiver, Sender, unbounded};
use std::fs::File;
use std::io::{Write, stdin};
use std::process::{Command, exit};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::thread;

type Say<'a> = &'a (dyn Fn(Value) + Sync);

struct Mock {
    /// The transport, the revision and the quirks.
    words: Vec<String>,
    /// The client's replies to the server's own requests.
    replies: (Sender<Value>, Receiver<Value>),
    has_grown: AtomicBool,
    has_forgotten: AtomicBool,
    /// Where the latest GET takes what is sent unasked.
    stream: Mutex<Option<Sender<Value>>>,
    /// A request whose stream was cut.
    resumable: Mutex<Value>,
}

#[test]
#[ignore = "no test, but the server that the others start"]
fn serve() {
    let Ok(words) = std::env::var("MCP_SERVER") else { return };
    let (has_grown, has_forgotten, stream, resumable) = Default::default();
    let words = words.split(' ').map(Into::into).collect();
    let mock = Mock { words, replies: unbounded(), has_grown, has_forgotten, stream, resumable };
    let mock = &*Box::leak(Box::new(mock));
    let mut out = File::options().write(true).open("/dev/fd/3").unwrap();
    if mock.is("stdio") {
        mock.serve_stdio(Box::leak(Box::new(Mutex::new(out))));
    } else {
        out.write_all(format!("{}\n", json!({"port": mock.listen()})).as_bytes()).unwrap();
        stdin().lines().for_each(drop);
    }
    exit(0)
}

fn note(entry: &Value) {
    let mut log = File::options().append(true).create(true).open("heard.jsonl").unwrap();
    log.write_all(format!("{entry}\n").as_bytes()).unwrap();
}

fn framed(mut message: Value) -> String {
    message["jsonrpc"] = json!("2.0");
    message.to_string()
}

impl Mock {
    fn is(&self, word: &str) -> bool {
        self.words.iter().any(|it| it == word)
    }

    fn is_stateless(&self) -> bool {
        self.is(STATELESS)
    }

    fn serve_stdio(&'static self, out: &'static Mutex<File>) {
        let junk = b"Listening\xff...\n\n{\"level\": 30}\n[1]\n{\"id\": 1\n\xef\xbb\xbf";
        let junk = if self.is("junk") { &junk[..] } else { b"" };
        let say = move |message| {
            let line = [junk, framed(message).as_bytes(), b"\r\n"].concat();
            let _ = out.lock().unwrap().write_all(&line);
        };
        let mut child = self.is("stubborn").then(|| {
            let script = "trap '' TERM; exec setsid sleep 120";
            Command::new("sh").args(["-c", script]).spawn().unwrap()
        });
        let pids = [std::process::id()].into_iter().chain(child.as_ref().map(|it| it.id()));
        note(&json!({"pids": pids.collect::<Vec<_>>()}));
        for line in stdin().lines() {
            let message = serde_json::from_str(&line.unwrap()).unwrap();
            note(&message);
            if self.is("mute") {
                eprintln!("waiting for a licence");
            } else {
                thread::spawn(move || self.handle(message, &say));
            }
        }
        note(&json!({"closed": true}));
        if let Some(child) = &mut child {
            child.wait().unwrap();
        }
    }
}
