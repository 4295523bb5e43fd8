//! The journal: what it records, going on from it, and recovering it.

use crate::harness::*;
use crate::serve::{FULL, message, serve, turn};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::collections::BTreeSet;

fn agreeable() -> Server {
    Server::with(|_| text("ok"))
}

/// Runs a task, and returns the user messages that the model was sent.
#[track_caller]
fn heard(place: &Place, args: &[&str]) -> Vec<String> {
    let server = agreeable();
    place.run(&server, args).exited(0);
    server.request(0).users
}

#[test]
fn the_journal_records_each_step_and_the_hash_of_each_request() {
    let place = Place::new();
    place.write("a", "old");
    let edit = call("edit", json!({"path": "a", "old_string": "old", "new_string": "new"}));
    let server = Server::play([edit, text("Done now.")]);
    place.run(&server, &["--api-key=sk-0123456789", "go"]).exited(0);
    let journal = place.journal();
    let expected = "session settings user request reply permission intent result request reply end";
    assert_eq!(types(&journal).join(" "), expected);
    let sent = server.requests().into_iter().map(|it| json!({"sha256": sha256(&it.body)}));
    assert_fits(&json!(of_type(&journal, "request")), sent.collect());
    assert_fits(&journal[5], json!({"allowed": true, "by": {"mode": "full-access"}}));
    assert_fits(&journal[6]["files"], json!([{"before": sha256("old"), "after": sha256("new")}]));
    assert_lacks(&json!(journal).to_string(), "sk-0123456789");
}

#[test]
fn files_are_0600_and_folders_0700_whatever_the_umask() {
    let place = Place::new();
    place.write("a", "old");
    let edit = call("edit", json!({"path": "a", "old_string": "old", "new_string": "new"}));
    let server = Server::play([edit, shell("seq 100000"), text("ok")]);
    place.treadle_after("umask 0", &["run", "go"]).model(&server).finish().exited(0);
    let private = place.sh("find ../state -type f -perm 600 | sort");
    assert_in_order(&private, &["/blobs/", "/output/", "/sessions/"]);
    assert_eq!(place.sh("find ../state -type f ! -perm 600 -o -type d ! -perm 700"), "");
}

#[test]
fn a_large_value_is_stored_once_by_its_hash_and_comes_back() {
    let (place, task) = (Place::new(), "long ".repeat(20_000));
    heard(&place, &[&task]);
    heard(&place, &["-c", &task]);
    assert_eq!(heard(&place, &["-c", "short"]), [&task, &task, "short"]);
    assert_lacks(&json!(place.journal()).to_string(), "long long");
    let name = place.sh("ls ../state/blobs");
    assert_eq!(sha256(place.bytes(format!("../state/blobs/{}", name.trim()))), name.trim());
}

#[test]
fn resume_takes_an_id_prefix_or_the_latest_session_of_the_project() {
    let place = Place::new();
    heard(&place, &["old"]);
    let old = place.session();
    // File times can be too coarse to tell two quick runs apart.
    place.sh("touch -t 202001010000 ../state/sessions/*");
    heard(&place, &["new"]);
    heard(&place, &["--project=../home", "elsewhere"]);
    assert_eq!(heard(&place, &["-c", "a"]), ["new", "a"]);
    assert_eq!(heard(&place, &["--resume", "b"]), ["new", "a", "b"]);
    assert_eq!(heard(&place, &[&format!("--resume={}", &old[..8]), "c"]), ["old", "c"]);
    assert_eq!(place.sessions().len(), 3);
    assert_eq!(of_type(&place.journal_of(&old), "user").len(), 2);
}

#[test]
fn resuming_what_does_not_exist_fails_and_starts_nothing() {
    let (place, server) = (Place::new(), Server::play([]));
    place.write(place.state.join("outside.jsonl"), "");
    for (flag, cause) in [
        ("-c", "no saved session"),
        ("--resume=abc", "unknown session"),
        ("--resume=../outside", "unknown session"),
    ] {
        assert_has(&place.run(&server, &[flag, "go"]).exited(1).stderr, cause);
    }
    assert!(place.sessions().is_empty());
}

#[test]
fn a_fork_goes_on_under_a_new_id_and_leaves_the_original() {
    let place = Place::new();
    heard(&place, &["one"]);
    let original = place.session();
    let before = place.read(place.journal_path(&original));
    assert_eq!(heard(&place, &["-c", "--fork-session", "two"]), ["one", "two"]);
    assert_eq!(place.read(place.journal_path(&original)), before);
    let fork = place.sessions().into_iter().find(|id| *id != original).unwrap();
    assert_eq!(heard(&place, &[&format!("--resume={fork}"), "three"]), ["one", "two", "three"]);
    assert_eq!(joined(&place.journal_of(&fork), "fork", "from"), original);
}

#[test]
fn ephemeral_saves_nothing_and_needs_no_home() {
    let place = Place::new();
    for unset in [&[][..], &["HOME", "TREADLE_HOME"]] {
        let server = Server::play([shell("seq 100000"), text("ok")]);
        let mut command = place.treadle(&["run", "--ephemeral", "--output-format=json", "go"]);
        unset.iter().for_each(|name| _ = command.env_remove(name));
        let result = command.model(&server).finish().exited(0).last();
        assert_fits(&result, json!({"result": "ok", "session_id": null}));
        assert_eq!(place.sh("cd ..; find . | sort"), ".\n./home\n./project\n./tmp\n");
    }
}

#[test]
fn a_session_has_one_writer_and_its_lock_dies_with_it() {
    let place = Place::new();
    let server = Server::play([shell("sleep 120 &"), text("ok")]);
    let mut host = serve(&place, &server, &[FULL]);
    turn(&mut host, "one");
    let resume = format!("--resume={}", place.session());
    let refused = place.run(&server, &[&resume, "two"]).exited(1);
    assert_in_order(&refused.stderr, &["in use", "--fork-session"]);
    assert_in_order(&heard(&place, &[&resume, "--fork-session", "two"]).concat(), &["one", "two"]);
    host.signal("KILL");
    host.wait();
    let heard = heard(&place, &[&resume, "three"]).concat();
    assert_in_order(&heard, &["one", "three"]);
    assert_lacks(&heard, "two");
}

#[test]
fn a_call_running_at_a_kill_has_an_unknown_outcome_and_is_not_run_again() {
    let made = calls([
        ("shell", json!({"command": "echo ran >> log; echo started; sleep 120"})),
        ("shell", json!({"command": "echo second >> log"})),
    ]);
    let (place, server) = (Place::new(), Server::play([made, text("ok")]));
    let mut host = serve(&place, &server, &[FULL]);
    host.send(message("go"));
    host.expect("tool_update");
    host.signal("KILL");
    assert_eq!(host.wait().code, None);
    assert_eq!(place.journal().last().unwrap()["type"], "intent");
    place.run(&server, &["-c", "on"]).exited(0);
    let results = server.request(1).results;
    assert_has(&results[0], "outcome unknown");
    assert_has(&results[1], "Not run");
    assert_eq!(place.read("log"), "ran\n");
}

#[test]
fn a_torn_last_line_is_set_aside_and_kept() {
    let (place, torn) = (Place::new(), r#"{"seq":7,"at":1,"ty"#);
    heard(&place, &["one"]);
    let path = place.journal_path(&place.session());
    place.write(&path, place.read(&path) + torn);
    assert_eq!(heard(&place, &["-c", "two"]), ["one", "two"]);
    assert_eq!(joined(&place.journal(), "torn", "sha256"), sha256(torn));
    assert_eq!(place.read(place.state.join("blobs").join(sha256(torn))), torn);
}

#[test]
fn a_journal_cut_at_any_byte_resumes_with_a_valid_history_and_repeats_nothing() {
    let place = Place::new();
    let append = || ("shell", json!({"command": "echo é >> log"}));
    let first = calls([append(), ("read", json!({"path": "log"})), append()]).saying("日本語");
    let second = call("write", json!({"path": "new", "content": "x"}));
    place.run(&Server::play([first, second, text("Done.")]), &["go"]).exited(0);
    place.sh("rm log new");
    let (id, server) = (place.session(), agreeable());
    let path = place.journal_path(&id);
    let whole = place.read(&path);

    let ends = whole.match_indices('\n').flat_map(|(at, _)| [at, at + 1]);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let anywhere = (0..40).map(|_| random.next_u32() as usize % whole.len());
    let inside_a_character = whole.find('本').unwrap() + 1;
    for cut in ends.chain(anywhere).chain([0, 1, inside_a_character]).collect::<BTreeSet<_>>() {
        println!("cut at {cut}");
        let left = &whole.as_bytes()[..cut];
        place.write(&path, left);
        place.run(&server, &[&format!("--resume={id}"), "on"]).exited(0);
        let kept = &whole[..left.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1)];
        assert!(place.read(&path).starts_with(kept));
        place.journal();
        let in_doubt = kept.lines().last().is_some_and(|it| it.contains(r#""type":"intent""#));
        let results = server.requests().pop().unwrap().results;
        let unknown = results.iter().filter(|result| result.contains("outcome unknown"));
        assert_eq!(unknown.count(), usize::from(in_doubt));
        assert!(!place.has("log") && !place.has("new"));
    }
}

#[test]
fn a_damaged_journal_is_refused_and_left_untouched() {
    let (place, server) = (Place::new(), Server::play([]));
    heard(&place, &["original"]);
    let id = place.session();
    let whole = place.read(place.journal_path(&id));
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    for (damaged, cause) in [
        (whole.replace("original", "tampered"), "line 4"),
        (whole.replace("original", "tampered") + "{\"torn", "line 4"),
        (whole.replace(lines[2], ""), "line 3"),
        (whole.replace(lines[2], "not JSON\n"), "line 3"),
        (whole.replace(lines[0], ""), "line 1"),
        (whole.replace(r#""format":1"#, r#""format":99"#), "format 99"),
    ] {
        let path = place.write(place.journal_path(&id), &damaged);
        let run = place.run(&server, &[&format!("--resume={id}"), "go"]).exited(1);
        assert_in_order(&run.stderr, &[path.to_str().unwrap(), cause]);
        assert_eq!(place.read(path), damaged);
    }
}

#[test]
fn with_nowhere_to_write_the_journal_nothing_is_sent() {
    let (place, server) = (Place::new(), Server::play([]));
    place.write(&place.state, "a file in the folder's place");
    assert_in_order(&place.run(&server, &["go"]).exited(1).stderr, &["journal", "--ephemeral"]);
}

#[test]
fn a_call_has_its_effect_only_if_its_intent_could_be_written() {
    let attempt = |setup: &str, padding: usize| {
        let (place, server) = (Place::new(), Server::play([shell("mkdir made"), text("ok")]));
        let task = "x".repeat(1 + padding);
        let run = place.treadle_after(setup, &["run", &task]).model(&server).finish();
        (place, run)
    };
    let (place, _) = attempt("", 0);
    let whole = place.read(place.journal_path(&place.session()));
    for (failing, made) in
        [("reply", false), ("permission", false), ("intent", false), ("result", true)]
    {
        // A longer task moves this record onto the limit, which is set in blocks of 512 bytes.
        let at = whole.find(&format!(r#""type":"{failing}""#)).unwrap();
        let blocks = at.div_ceil(512);
        let (place, run) = attempt(&format!("ulimit -f {blocks}"), blocks * 512 - at);
        assert_has(&run.exited(1).stderr, "cannot write the journal");
        assert_eq!(place.has("made"), made, "{failing}");
        assert_eq!(types(&place.journal()).contains(&"intent"), made, "{failing}");
    }
}

#[test]
fn a_hundred_runs_share_one_home() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok").held()));
    // It is large enough for a blob, which every run then stores under the same name.
    let task = "x".repeat(70_000);
    let start = |_| place.treadle(&["run", &task]).model(&server).start();
    let runs: Vec<_> = (0..100).map(start).collect();
    server.request(99);
    runs.iter().for_each(|_| server.release());
    runs.into_iter().for_each(|run| assert_eq!(run.wait().exited(0).stdout, "ok\n"));
    let ended = |id: &&String| place.journal_of(id).last().unwrap()["outcome"] == "done";
    assert_eq!(place.sessions().iter().filter(ended).count(), 100);
}
