//! What may run, and on whose word. Guards are tried only on files and servers that a test makes.

mod claude;
mod everyday;
mod grants;
mod hooks;
mod modes;
mod observed;
mod rules;
mod sandbox;
mod secrets;
mod sockets;
mod system;
mod trust;

use crate::harness::*;
use Fate::*;
use std::process::Command;

type Made = (&'static str, Value);

/// What became of a call in a run with nobody to ask.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Runs,
    Asks,
    Denied,
}

fn sh(command: &str) -> Made {
    ("shell", json!({"command": command}))
}

fn read(path: &str) -> Made {
    ("read", json!({"path": path}))
}

fn write(path: &str) -> Made {
    ("write", json!({"path": path, "content": "new\n"}))
}

fn escalate(command: &str) -> Made {
    ("shell", json!({"command": command, "escalate": true, "justification": "it has to"}))
}

struct Trial {
    /// For each call: what the model was told, and the journal's cause.
    told: Vec<String>,
    by: Vec<Value>,
    run: Finished,
}

#[track_caller]
fn trial(place: &Place, flags: &[&str], cases: &[(Made, Fate)]) -> Trial {
    trial_of(place, place.treadle(&["run"]).args(flags), cases)
}

/// The model makes the calls in one reply, and each must meet its fate.
#[track_caller]
fn trial_of(place: &Place, run: &mut Command, cases: &[(Made, Fate)]) -> Trial {
    let server = Server::play([calls(cases.iter().map(|case| case.0.clone())), text("done")]);
    let run = run.args(["--output-format=json", "go"]).model(&server).finish().exited(0);
    let (result, told) = (run.last(), server.request(1).results);
    let id = place.sessions().into_iter().find(|id| id.starts_with(string(&result["session_id"])));
    let journal = place.journal_of(&id.unwrap());
    let decisions = of_type(&journal, "permission");
    assert_eq!(decisions.len(), cases.len(), "one decision a call: {told:#?}");
    let mut wrong = String::new();
    for (((made, expected), decision), told) in cases.iter().zip(&decisions).zip(&told) {
        let fate = match decision["by"].get("nobody") {
            _ if decision["allowed"] == true => Runs,
            Some(_) => Asks,
            None => Denied,
        };
        if fate != *expected || told.starts_with("Denied") == (fate == Runs) {
            wrong += &format!("{} {}: {fate:?}, not {expected:?}: {told}\n", made.0, made.1);
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    let listed = result["permission_denials"].as_array().map_or(0, Vec::len);
    assert_eq!(listed, cases.iter().filter(|case| case.1 != Runs).count());
    Trial { told, by: decisions.iter().map(|decision| decision["by"].clone()).collect(), run }
}

/// Returns a call that runs a Python program, which has `socket` and `os` at hand.
fn python(program: &str) -> Made {
    sh(&format!("python3 - <<'END'\nimport os\nfrom socket import *\n{program}\nEND"))
}

/// Runs calls that all get past the rules, and returns what the model was told of each.
#[track_caller]
fn told(place: &Place, flags: &[&str], made: impl IntoIterator<Item = Made>) -> Vec<String> {
    trial(place, flags, &Vec::from_iter(made.into_iter().map(|made| (made, Runs)))).told
}

/// The run must end before it contacts the model. Returns its message.
#[track_caller]
fn refused(run: &mut Command, code: i32) -> String {
    let server = Server::play([]);
    let message = run.arg("go").model(&server).finish().exited(code).stderr;
    assert_eq!(server.connections(), 0);
    message
}
