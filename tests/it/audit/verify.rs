use super::*;

#[track_caller]
fn failure(place: &Place, args: &[&str]) -> String {
    let finished = treadle(place, &[&["audit", "verify"], args].concat()).exited(1);
    assert_eq!(finished.stdout, "");
    finished.stderr
}

#[test]
fn a_run_verifies_by_id_and_by_file_against_the_head_in_its_result() {
    let place = Place::new();
    let Saved { id, head, .. } = eventful(&place, &[]);
    let path = place.journal_path(&id);
    assert_eq!(head, sha256(place.read(&path).lines().last().unwrap()));
    for name in [&id[..8], path.to_str().unwrap()] {
        let said =
            treadle(&place, &["audit", "verify", name, "--head", &head.to_uppercase()]).exited(0);
        assert_has(
            &said.stdout,
            "9 requests rebuilt to the recorded hash; 4 effects with a recorded permission; 1 subagent journal",
        );
        assert_has(&said.stdout, &head);
    }
    assert_has(&failure(&place, &[&id, "--head", &"0".repeat(64)]), "not the head given");
    treadle(&place, &["audit", "verify", &id, "--head", &head[..8]]).exited(2);
    scripted(&place, json!({"replies": ["more"], "repeat": true}), &["-c"]).finish().exited(0);
    assert_has(&failure(&place, &[&id, "--head", &head]), "vouches for nothing after it");
}

#[test]
fn a_forger_who_mends_the_chain_is_caught_by_what_the_lines_say() {
    type Forgery = fn(&mut Vec<String>);
    let forgeries: [(Forgery, &str); 4] = [
        (
            |lines| drop(lines.remove(line_with(lines, r#""allowed":true"#))),
            "line 6: the call call_t0 has an effect and no recorded permission",
        ),
        (
            |lines| drop(lines.remove(line_with(lines, r#""type":"intent""#))),
            "line 7: the call call_t0 ran with no recorded",
        ),
        (
            |lines| lines[2] = lines[2].replace(r#""go""#, r#""stop""#),
            "line 4: the request rebuilt",
        ),
        (
            |lines| lines[0] = lines[0].replace(r#""format":1"#, r#""format":2"#),
            "line 1: it has format 2",
        ),
    ];
    for (forgery, expected) in forgeries {
        let place = Place::new();
        let id = eventful(&place, &[]).id;
        forge(&place, &id, forgery);
        let before = place.bytes(place.journal_path(&id));
        assert_has(&failure(&place, &[&id]), expected);
        assert_eq!(place.bytes(place.journal_path(&id)), before);
    }
}

#[test]
fn each_blob_and_each_subagents_journal_is_checked() {
    let place = Place::new();
    let id = eventful(&place, &[]).id;
    let blobs: Vec<_> =
        place.state.join("blobs").read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    assert!(blobs.len() >= 3, "an image, a snapshot and a record");
    for blob in blobs {
        let bytes = place.bytes(&blob);
        place.write(&blob, [&bytes[..], b" "].concat());
        assert_has(&failure(&place, &[&id]), "does not match its hash");
        std::fs::remove_file(&blob).unwrap();
        assert_has(&failure(&place, &[&id]), "cannot read the blob");
        treadle(&place, &["audit", "verify", &id, "--chain-only"]).exited(0);
        place.write(&blob, bytes);
    }
    let agent = place.sessions().into_iter().find(|it| *it != id).unwrap();
    forge(&place, &agent, |lines| drop(lines.pop()));
    assert_has(&failure(&place, &[&id]), "has the recorded hash");
    std::fs::remove_file(place.journal_path(&agent)).unwrap();
    assert_has(&failure(&place, &[&id]), "its subagent's journal fails");
}

#[test]
fn requests_of_another_version_are_passed_over_with_a_note() {
    let place = Place::new();
    let id = eventful(&place, &[]).id;
    forge(&place, &id, |lines| {
        lines[1] =
            lines[1].replace(env!("CARGO_PKG_VERSION"), "0.0.1").replace("You are", "Thou art")
    });
    let said = treadle(&place, &["audit", "verify", &id]).exited(0);
    assert_has(&said.stderr, "version 0.0.1 built its requests differently");
    assert_has(&said.stdout, "4 effects");
}

#[test]
fn request_prints_the_bytes_that_the_server_got_through_retries_and_compaction() {
    let place = Place::new();
    place.write("long.txt", "some words\n".repeat(600));
    let server = Server::with(|request| match request.number {
        1 => status(500, &[], "oops"),
        _ if request.tools.is_empty() => text("A summary."),
        0..12 => {
            call("read", json!({"path": "long.txt"})).saying(&"Reading. ".repeat(150)).using(None)
        }
        _ => text("Done."),
    });
    place.run(&server, &["--context-window=4000", "--retry-wait=1ms", "go"]).exited(0);
    let (id, requests) = (place.session(), server.requests());
    assert!(requests.iter().any(|it| it.tools.is_empty()), "no summary was asked for");
    for request in &requests {
        let printed =
            treadle(&place, &["audit", "request", &id, &(request.number + 1).to_string()]);
        assert_eq!(printed.exited(0).stdout.as_bytes(), request.body);
    }
    let beyond = treadle(&place, &["audit", "request", &id, "99"]).exited(1);
    assert_has(&beyond.stderr, &format!("the session has {}", requests.len()));
    treadle(&place, &["audit", "verify", &id]).exited(0);
    assert_eq!(treadle(&place, &["replay", &id]).exited(0).stdout, "Done.\n");
}

#[test]
fn a_signed_head_is_checked_by_treadle_and_by_stock_openssh() {
    if lacks_program("ssh-keygen") {
        return;
    }
    let place = Place::new();
    place.sh("cd ..; for who in ci other; do ssh-keygen -qt ed25519 -N '' -f $who; echo $who $(cat $who.pub) > $who.allowed; done");
    let Saved { id, head, .. } = eventful(&place, &["--signing-key=../ci"]);
    let check = |signers| treadle(&place, &["audit", "verify", &id, "--signers", signers]);
    assert_has(&check("../ci.allowed").exited(0).stdout, "signed by ci");
    assert_has(&check("../other.allowed").exited(1).stderr, "no signer");
    let signature = format!("{}.sig", place.journal_path(&id).display());
    place.sh(&format!("echo {head} | ssh-keygen -Y verify -f ../ci.allowed -I ci -n treadle-journal -s {signature}"));
    treadle(&place, &["audit", "export", &id, "--format=bundle", "-o", "run.tar"]).exited(0);
    treadle(&place, &["audit", "verify", "run.tar", "--signers=../ci.allowed"]).exited(0);
    forge(&place, &id, |lines| drop(lines.pop()));
    assert_has(&check("../ci.allowed").exited(1).stderr, "not of this journal's head");

    // A run that cannot be signed has failed, and an atomic one is taken back.
    let flags = ["--signing-key=../ci.allowed", "--atomic"];
    let failed = scripted(&place, json!([running("touch made"), "ok"]), &flags).finish().exited(1);
    assert_has(string(&failed.last()["error"]["message"]), "cannot sign");
    assert!(!place.has("made"));
}

#[test]
fn the_script_in_the_manual_checks_a_chain_without_treadle() {
    let (place, manual) = (Place::new(), include_str!("../../../docs/audit.md"));
    let Saved { id, head, .. } = eventful(&place, &[]);
    place.write(
        "../chain.sh",
        manual
            .split_once("```sh\n# chain")
            .unwrap()
            .1
            .split_once("```")
            .unwrap()
            .0
            .split_once('\n')
            .unwrap()
            .1,
    );
    let (path, script) = (place.journal_path(&id), place.path("../chain.sh"));
    let run = || place.program("sh").args([&script, &path]).finish();
    assert_eq!(run().exited(0).stdout.trim(), head);
    place.write(&path, place.read(&path).replace("All done", "All gone"));
    run().exited(1);
}

#[test]
fn the_format_1_journal_verifies_replays_and_resumes() {
    let (place, kept) = (Place::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1"));
    place.sh(&format!("cp -R {kept} $TREADLE_HOME"));
    let about = place.read(place.state.join("HEAD"));
    let (id, head) = about.trim().split_once(' ').unwrap();
    assert_eq!(treadle(&place, &["audit", "verify", id, "--head", head]).exited(0).stderr, "");
    assert_eq!(treadle(&place, &["replay", id]).exited(0).stdout, "Fixed.\n");
    let server = Server::play([text("Again.")]);
    place.run(&server, &[&format!("--resume={id}"), "more"]).exited(0);
    assert_eq!(server.request(0).replies.last().unwrap(), "Fixed.");
    assert_eq!(server.request(0).results.len(), 5);
}
