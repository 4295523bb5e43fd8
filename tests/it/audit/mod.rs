//! Proving and undoing runs: verify, replay, exports, the manifest, checks and rollback.

mod atomic;
mod check;
mod commit;
mod exports;
mod kills;
mod manifest;
mod protected;
mod prune;
mod random_rollbacks;
mod released;
mod replay;
mod report;
mod rollback;
mod verify;

use crate::harness::*;
use std::process::Command;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\nnot really";

/// For `treadle_after`: root gives up its right to pass over permissions.
const AS_A_USER: &str =
    r#"[ $(id -u) != 0 ] || exec setpriv --bounding-set=-dac_override,-dac_read_search "$0" "$@""#;

fn calling(tool: &str, arguments: Value) -> Value {
    json!({"calls": [{"name": tool, "arguments": arguments}], "usage": {"input": 100, "output": 7}})
}

fn running(command: &str) -> Value {
    calling("shell", json!({"command": command}))
}

/// `treadle run` on a script, with JSON lines for its output.
fn scripted(place: &Place, script: Value, flags: &[&str]) -> Command {
    let path = place.write(place.root.join("script.json"), script.to_string());
    let mut command = place.treadle(&["run", "--output-format=stream-json", "--provider=script"]);
    command.arg("--model").arg(path).args(flags).arg("go");
    command
}

#[track_caller]
fn treadle(place: &Place, args: &[&str]) -> Finished {
    place.treadle(args).finish()
}

/// A project with one commit, an ignored file and an ignored folder.
fn repository() -> Place {
    let place = Place::new();
    place.write(
        place.home.join(".gitconfig"),
        "[user]\nname = a\nemail = a@b\n[init]\ndefaultBranch = main\n",
    );
    place.sh("git init -q; echo a > a; echo b > b; printf '.env\\ndata/\\n*.log\\n' > .gitignore; git add .; git commit -qm one
        mkdir data; echo only > data/train.csv; echo secret > .env");
    place
}

/// Returns the result of a run in which the model runs `command`, and then answers.
#[track_caller]
fn result_of(place: &Place, command: &str, flags: &[&str], code: i32) -> Value {
    let script = json!([running(command), "Did the chore.\n\nIn detail.", "Done.", "Done."]);
    let result = scripted(place, script, flags).finish().exited(code).last();
    assert_eq!(result["exit_code"], code);
    result
}

/// A saved run: its id, its head, and its lines.
struct Saved {
    id: String,
    head: String,
    lines: Vec<Value>,
}

#[track_caller]
fn saved(finished: Finished) -> Saved {
    let lines = finished.lines();
    let head = string(&lines.last().unwrap()["journal"]["head"]).into();
    Saved { id: string(&lines[0]["session_id"]).into(), head, lines }
}

/// An image, an edit, a denial, a command, a subagent and a record large enough for a blob.
fn eventful(place: &Place, flags: &[&str]) -> Saved {
    place.write(
        "a.txt",
        "old secret-of-the-file\nkeep\n".to_owned() + &"far\n".repeat(9) + "distant\n",
    );
    place.write("shot.png", PNG);
    let script = json!({
        "replies": [
            calling("edit", json!({"path": "a.txt", "old_string": "keep", "new_string": "<b>new</b>"})),
            running("rm a.txt"),
            running("echo '<script>alert(1)</script>'; printf '\\033[2J'"),
            calling("write", json!({"path": "big.txt", "content": "x\n".repeat(40_000)})),
            calling("spawn_agent", json!({"task_name": "helper", "message": "note it"})),
            calling("wait_agent", json!({})),
            "All done.",
        ],
        "agents": {"helper": [running("echo noted > note.txt"), "Noted."]},
    });
    let own = ["--image=shot.png", "--deny=shell(rm:*)", "--price=3,15"];
    saved(scripted(place, script, &[&own, flags].concat()).finish().exited(0))
}

/// Changes a journal's records and makes its chain whole again, as a forger would.
fn forge(place: &Place, id: &str, change: impl FnOnce(&mut Vec<String>)) {
    let path = place.journal_path(id);
    let mut lines: Vec<_> = place.read(&path).lines().map(String::from).collect();
    change(&mut lines);
    let (mut text, mut head) = (String::new(), "0".repeat(64));
    for (at, line) in lines.iter().enumerate() {
        let (start, rest) =
            line[line.find(",\"at\"").unwrap()..].split_once("\"prev\":\"").unwrap();
        let line = format!("{{\"seq\":{}{start}\"prev\":\"{head}{}", at + 1, &rest[64..]);
        head = sha256(&line);
        text += &(line + "\n");
    }
    place.write(path, text);
}

/// Counted from 0.
fn line_with(lines: &[String], part: &str) -> usize {
    lines.iter().position(|line| line.contains(part)).unwrap()
}
