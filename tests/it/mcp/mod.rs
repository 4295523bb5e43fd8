//! MCP: the client against a mock server on each transport, its set-up, and `treadle mcp serve`.

mod calls;
mod faults;
mod jucode;
mod server;
#[cfg(feature = "mcp-serve")]
mod serving;
mod setup;

use crate::harness::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/server/start.sh");
const STATELESS: &str = "2026-07-28";
const HANDSHAKE: &str = "2025-11-25";
const KINDS: [[&str; 2]; 5] = [
    ["stdio", STATELESS],
    ["stdio", HANDSHAKE],
    ["http", STATELESS],
    ["http", HANDSHAKE],
    ["sse", "2024-11-05"],
];

/// What `sh` is given to start the server.
fn sh_arguments(script: &str, kind: [&str; 2], quirks: &[&str]) -> Vec<String> {
    let binary = std::env::current_exe().unwrap();
    [script, binary.to_str().unwrap()]
        .iter()
        .chain(&kind)
        .chain(quirks)
        .map(|it| it.to_string())
        .collect()
}

/// The entry of a well-behaved server on stdio.
pub fn local(quirks: &[&str]) -> Value {
    json!({"command": "sh", "args": sh_arguments(SCRIPT, KINDS[1], quirks)})
}

/// A place whose config has the server `db`.
struct Stage {
    place: Place,
    entry: Value,
    _listener: Option<Live>,
}

impl Stage {
    fn new([transport, revision]: [&str; 2], quirks: &[&str]) -> Self {
        let (place, args) = (Place::new(), sh_arguments(SCRIPT, [transport, revision], quirks));
        let mut listener = (transport != "stdio").then(|| place.program("sh").args(&args).start());
        let entry = match listener.as_mut().map(|it| it.next()["port"].take()) {
            Some(port) => json!({"type": transport, "url": format!("http://127.0.0.1:{port}/mcp")}),
            None => json!({"command": "sh", "args": args}),
        };
        place.configure(json!({"mcp_servers": {"db": entry}}));
        Self { place, entry, _listener: listener }
    }

    fn set(&mut self, key: &str, value: Value) {
        self.entry[key] = value;
        self.configure(json!({"mcp_servers": {"db": self.entry}}));
    }

    /// The model calls these tools of `db`, one a reply. Returns its last request.
    #[track_caller]
    fn calling(&self, tools: &[&str]) -> Request {
        let steps =
            tools.iter().map(|tool| call(&format!("mcp__db__{tool}"), json!({"text": "hi"})));
        let model = Server::play(steps.chain([text("done")]).collect::<Vec<_>>());
        self.run(&model, &["go"]).exited(0);
        model.request(tools.len())
    }
}

impl std::ops::Deref for Stage {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}

/// What the server has noted that [`fits`].
fn heard(place: &Place, pattern: Value) -> Vec<Value> {
    let log = std::fs::read_to_string(place.path("heard.jsonl")).unwrap_or_default();
    let entries = log.lines().filter_map(|line| serde_json::from_str(line).ok());
    entries.filter(|entry| fits(entry, &pattern)).collect()
}

#[track_caller]
fn assert_nothing_runs(place: &Place) {
    let entries = heard(place, json!({}));
    let pids: Vec<_> =
        entries.iter().filter_map(|entry| entry["pids"].as_array()).flatten().collect();
    assert!(!pids.is_empty());
    assert!(pids.iter().all(|pid| !place.has(format!("/proc/{pid}"))), "one of {pids:?} is left");
}

/// The names of the MCP tools in a request.
fn offered(request: &Request) -> Vec<&str> {
    request.tools.iter().map(String::as_str).filter(|name| name.starts_with("mcp__")).collect()
}
