//! Journals that version 0.1.0 wrote on each API open in this build, and give their requests' bytes.

use super::*;
use std::path::{Path, PathBuf};

/// Makes a copy of the fixture the state folder. Returns the session's id, its head, and the
/// files that hold its requests, in order.
fn install(place: &Place, api: &str) -> (String, String, Vec<PathBuf>) {
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/released-0.1.0").join(api);
    place.program("cp").arg("-R").args([&kept, &place.state]).finish().exited(0);
    let about = place.read(kept.join("HEAD"));
    let (id, head) = about.trim().split_once(' ').unwrap();
    let count = kept.join("requests").read_dir().unwrap().count();
    let requests = (1..=count).map(|number| kept.join(format!("requests/{number}.json")));
    (id.into(), head.into(), requests.collect())
}

fn verifies_replays_and_gives_its_requests(api: &str) {
    let place = Place::new();
    let (id, head, requests) = install(&place, api);
    let records = place.journal();
    let api = if api == "examples" { "chat" } else { api };
    assert_fits(
        of_type(&records, "settings")[0],
        json!({"version": "0.1.0", "model": {"api": api}}),
    );
    assert_eq!(of_type(&records, "request").len(), requests.len());

    let verified = treadle(&place, &["audit", "verify", &id, "--head", &head]).exited(0);
    assert_has(&verified.stdout, &format!("; {} requests rebuilt", requests.len()));
    assert_eq!(verified.stderr, "");
    assert_eq!(treadle(&place, &["replay", &id]).exited(0).stdout, "The log is fine.\n");
    for (at, request) in requests.iter().enumerate() {
        let rebuilt = treadle(&place, &["audit", "request", &id, &(at + 1).to_string()]).exited(0);
        assert_eq!(rebuilt.stdout, place.read(request), "{}", request.display());
    }
}

#[test]
fn chat() {
    verifies_replays_and_gives_its_requests("chat");
}

#[test]
fn made_up_exchanges() {
    verifies_replays_and_gives_its_requests("examples");
}

#[test]
fn responses() {
    verifies_replays_and_gives_its_requests("responses");
}

#[test]
fn anthropic() {
    verifies_replays_and_gives_its_requests("anthropic");
}

#[test]
fn gemini() {
    verifies_replays_and_gives_its_requests("gemini");
}

#[test]
fn a_forged_one_fails_as_it_did_in_its_own_version() {
    let place = Place::new();
    let (id, ..) = install(&place, "chat");
    forge(&place, &id, |lines| {
        let at = line_with(lines, "Fix the greeting");
        lines[at] = lines[at].replace("Fix the greeting", "Do nothing");
    });
    let failed = treadle(&place, &["audit", "verify", &id]).exited(1);
    assert_has(&failed.stderr, "does not have the recorded hash");
}
