//! Parses the output of `strace` with [`FLAGS`]. Every string and path is then in hexadecimal, so
//! none can hold a quote or a bracket.

use std::collections::HashMap;

pub const FLAGS: [&str; 6] = ["-f", "-qq", "-y", "-xx", "-s1000000", "--signal=none"];

pub struct Syscall {
    pub thread: u32,
    pub name: String,
    /// The arguments are as `strace` printed them.
    pub arguments: String,
    pub result: String,
    /// These are lines of the trace. They differ if another thread's call came in between.
    pub began: usize,
    pub ended: usize,
}

/// Returns the calls that ended, in the order in which they began.
pub fn parse(trace: &str) -> Vec<Syscall> {
    let mut unfinished = HashMap::new();
    let mut calls = Vec::new();
    for (ended, line) in trace.lines().enumerate() {
        let (thread, text) = line.split_once(' ').unwrap();
        let text = text.trim_start();
        if let Some(start) = text.strip_suffix(" <unfinished ...>") {
            unfinished.insert(thread, (ended, start));
            continue;
        }
        let (began, whole) = match text.split_once(" resumed>") {
            Some((_, rest)) => {
                let (began, start) = unfinished.remove(thread).unwrap();
                (began, format!("{start}{rest}"))
            }
            None => (ended, text.to_owned()),
        };
        // A thread that is killed in a call leaves no result.
        let Some((call, result)) = whole.rsplit_once(" = ") else { continue };
        let (name, arguments) = call.split_once('(').unwrap();
        calls.push(Syscall {
            thread: thread.parse().unwrap(),
            name: name.into(),
            arguments: arguments.into(),
            result: result.into(),
            began,
            ended,
        });
    }
    calls.sort_by_key(|call| call.began);
    calls
}

impl Syscall {
    pub fn failed(&self) -> bool {
        self.result.starts_with("-1")
    }

    /// Returns the quoted arguments.
    pub fn strings(&self) -> Vec<String> {
        self.arguments.split('"').skip(1).step_by(2).map(decode).collect()
    }

    /// Returns the path of the first descriptor among the arguments.
    pub fn descriptor(&self) -> Option<String> {
        Some(decode(self.between("<", ">")?))
    }

    pub fn between(&self, start: &str, end: &str) -> Option<&str> {
        Some(self.arguments.split_once(start)?.1.split_once(end)?.0)
    }
}

/// Some versions leave addresses and the names of sockets in plain text.
fn decode(text: &str) -> String {
    if !text.starts_with("\\x") {
        return text.into();
    }
    let pairs = text.split("\\x").skip(1);
    let bytes: Vec<u8> = pairs.map(|pair| u8::from_str_radix(pair, 16).unwrap()).collect();
    String::from_utf8_lossy(&bytes).into()
}
