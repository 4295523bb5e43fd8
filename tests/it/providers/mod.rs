//! Any model, and any length of work: the four APIs, presets, retries, context and budgets.

mod apis;
mod context;
mod deviations;
mod keys;
mod limits;
mod llama;
mod network;
mod odd_streams;
mod presets;
mod retries;
mod stops;
mod strict;

use crate::harness::*;
use std::path::PathBuf;
use std::process::Command;

const CHAT: &str = "--api-type=chat";
const RESPONSES: &str = "--api-type=responses";
const ANTHROPIC: &str = "--api-type=anthropic";
const GEMINI: &str = "--api-type=gemini";
const APIS: [&str; 4] = [CHAT, RESPONSES, ANTHROPIC, GEMINI];

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "fixtures", name].iter().collect()
}

/// A response that llama.cpp really sent, less its transfer encoding.
fn capture(name: &str) -> Step {
    let response = std::fs::read_to_string(fixture(&format!("llama/{name}.http"))).unwrap();
    let (head, body) = response.split_once("\n\n").unwrap();
    status(head.split(' ').nth(1).unwrap().parse().unwrap(), &[], body)
}

fn events(data: &[Value]) -> Step {
    sse(data.iter().map(|data| format!("data: {data}\n\n")))
}

fn error(code: u16, message: &str) -> Step {
    status(code, &[], &json!({"error": {"message": message}}).to_string())
}

fn usage(input: usize, output: usize) -> Usage {
    Usage { input, output, cached: None }
}

/// `treadle run` in stream-json, with next to no wait between retries.
fn command(place: &Place, server: &Server, args: &[&str]) -> Command {
    let mut command = place.treadle(&["run", "--output-format=stream-json"]);
    command.args(args).model(server).env("TREADLE_RETRY_WAIT", "1ms");
    command
}

#[track_caller]
fn run(place: &Place, server: &Server, args: &[&str]) -> Finished {
    command(place, server, args).finish()
}

/// The lines of a run that must end with the answer `ok`.
#[track_caller]
fn succeeds(place: &Place, server: &Server, args: &[&str]) -> Vec<Value> {
    let finished = run(place, server, args).exited(0);
    assert_fits(&finished.last(), json!({"is_error": false, "result": "ok"}));
    finished.lines()
}

/// The message of a run that must have failed with this code.
#[track_caller]
fn failure(finished: Finished, code: &str) -> String {
    let result = finished.exited(1).last();
    assert_fits(&result, json!({"is_error": true, "error": {"code": code}}));
    string(&result["error"]["message"]).into()
}

/// What a run with these flags sends first.
#[track_caller]
fn first_request(flags: &[&str]) -> Request {
    let server = Server::play([text("ok")]);
    succeeds(&Place::new(), &server, &[flags, &["go"]].concat());
    server.request(0)
}

/// Each call that the model made, as `[name, arguments]`, with its result.
fn calls_made(lines: &[Value]) -> Vec<(Value, &Value)> {
    let spelled = |call: &Value| json!([call["name"], call["args"]]);
    of_type(lines, "tool_call")
        .into_iter()
        .map(spelled)
        .zip(of_type(lines, "tool_result"))
        .collect()
}

/// Checks a body against JSON pointers and their patterns. Null means that nothing is there.
#[track_caller]
fn assert_sent(request: &Request, wanted: &Value) {
    for (pointer, pattern) in wanted.as_object().into_iter().flatten() {
        let found = request.json.pointer(pointer);
        let holds = found.map_or(pattern.is_null(), |it| !pattern.is_null() && fits(it, pattern));
        let number = request.number;
        assert!(holds, "request {number}: expected {pattern} at {pointer} in\n{}", request.json);
    }
}

fn body(request: &Request) -> &str {
    str::from_utf8(&request.body).unwrap()
}

/// Whether a body has all the bytes of an earlier one, but for the brackets that closed it.
fn extends(later: &Request, earlier: &Request) -> bool {
    body(later).starts_with(body(earlier).trim_end_matches([']', '}']))
}
