//! Worked examples. A small model follows an exchange that it has seen, and not advice about one.
//! It also imitates them where they do not fit, so a message gets only those of its kind.

use super::text::{quoted, says_any};
use crate::journal::views::payloads::Example;
use crate::message::Call;

/// An example is a request, a tool, its arguments, its result, and the answer.
type Shown = [&'static str; 5];

const SEARCH: Shown = [
    "What mentions tax?",
    "shell",
    r#"{"command":"grep -rn tax ."}"#,
    "./v.go:3:tax := 5\n[exit 0]",
    "v.go mentions tax.",
];
const COUNT: Shown = [
    "How long is r.csv?",
    "shell",
    r#"{"command":"wc -l r.csv"}"#,
    "7 r.csv\n[exit 0]",
    "It has 7 lines.",
];
const RUN: Shown = [
    "What does t.py give?",
    "shell",
    r#"{"command":"python3 t.py"}"#,
    "512\n[exit 0]",
    "It prints 512.",
];
const APPEND: Shown = [
    "Put six after the last line of n.txt.",
    "shell",
    r#"{"command":"echo 'six' >> n.txt"}"#,
    "[exit 0]",
    "I added six to n.txt.",
];
const COPY: Shown = [
    "Back p.txt up as q.txt.",
    "shell",
    r#"{"command":"cp p.txt q.txt"}"#,
    "[exit 0]",
    "I copied p.txt to q.txt.",
];
const CREATE: Shown = [
    "Start k.json with a size of 2.",
    "write",
    r#"{"path":"k.json","content":"{\"size\": 2}"}"#,
    "Created k.json.",
    "I created k.json.",
];
/// This script is shown with the request that names it, or else the model would learn to read a
/// script and not run it.
const SCRIPT: [&str; 2] = ["t.py", "print(2**9)"];

pub fn for_task(task: &str, names_a_new_file: bool) -> Vec<Example> {
    let says = |phrases: &[&str]| says_any(task, phrases);
    let fitting: &[Shown] = if task.contains('`') {
        // The task spells out its command or its code.
        &[]
    } else if says(&["create", "write"]) {
        if names_a_new_file { &[CREATE] } else { &[] }
    } else if says(&["count", "how many", "execute", "output", "run"]) {
        // After an example of a chore, the model would say what it did and not what it found.
        &[SEARCH, COUNT, RUN]
    } else if says(&["append", "copy", "duplicate", "join", "move"])
        || says(&["find", "search", "where", "which file"])
    {
        &[COPY, SEARCH, APPEND, RUN]
    } else {
        &[]
    };
    fitting.iter().zip(1..).map(example).collect()
}

fn example((&[request, tool, arguments, result, answer], number): (&Shown, u8)) -> Example {
    let [name, text] = SCRIPT;
    let file = if request.contains(name) { quoted(name, text) } else { String::new() };
    Example {
        request: format!("{file}Example: {request}"),
        call: Call {
            id: format!("example_{number}"),
            name: tool.into(),
            arguments: arguments.into(),
            opaque: None,
        },
        result: result.into(),
        answer: answer.into(),
    }
}
