//! The file tools: `read`, `write`, `edit`, `grep`, `find` and `ls`.

mod arguments;
mod changing;
mod confinement;
mod reach;
mod reading;
mod safety;
mod searching;

use crate::harness::*;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

type Call = (&'static str, Value);

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

fn read(path: &str) -> Call {
    ("read", json!({"path": path}))
}

fn page(path: &str, offset: u64, limit: u64) -> Call {
    ("read", json!({"path": path, "offset": offset, "limit": limit}))
}

fn write(path: &str, content: &str) -> Call {
    ("write", json!({"path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> Call {
    ("edit", json!({"path": path, "old_string": old, "new_string": new}))
}

fn grep(pattern: &str, path: &str) -> Call {
    ("grep", json!({"pattern": pattern, "path": path}))
}

fn find(pattern: &str, path: &str) -> Call {
    ("find", json!({"pattern": pattern, "path": path}))
}

fn ls(path: &str) -> Call {
    ("ls", json!({"path": path}))
}

/// Stands for the user, who changes a file between two calls.
fn shell(command: &str) -> Call {
    ("shell", json!({"command": command}))
}

/// What a call's result must be.
enum Expect<'a> {
    Is(&'a str),
    Has(&'a str),
}
use Expect::{Has, Is};

/// Makes the calls in order, in one run, and checks each result.
#[track_caller]
fn check<'a>(place: &Place, rows: impl IntoIterator<Item = (Call, Expect<'a>)>) -> Vec<String> {
    check_with(place.treadle(&["run", "go"]), rows)
}

#[track_caller]
fn check_with<'a>(
    mut command: std::process::Command,
    rows: impl IntoIterator<Item = (Call, Expect<'a>)>,
) -> Vec<String> {
    let (made, expected): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let server = Server::play([calls(made.clone()), text("done")]);
    command.model(&server).finish().exited(0);
    let results = server.request(1).results;
    assert_eq!(results.len(), made.len());
    for (((tool, arguments), expected), result) in made.iter().zip(expected).zip(&results) {
        let (right, wanted) = match expected {
            Is(whole) => (result == whole, whole),
            Has(part) => (result.contains(part), part),
        };
        let arguments = arguments.to_string();
        assert!(right, "{tool} {arguments:.200}: expected {wanted:?}, found:\n{result:.4000}");
    }
    results
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(order).collect()
}

fn numbered(lines: u32) -> String {
    (1..=lines).map(|number| format!("line {number}\n")).collect()
}

fn names(place: &Place, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(place.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn link(place: &Place, name: &str, target: &str) {
    symlink(target, place.path(name)).unwrap();
}

fn set_mode(place: &Place, path: &str, mode: u32) {
    fs::set_permissions(place.path(path), fs::Permissions::from_mode(mode)).unwrap();
}

fn mode(place: &Place, path: &str) -> u32 {
    place.path(path).metadata().unwrap().mode() & 0o7777
}
