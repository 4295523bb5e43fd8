//! What the journal and the reports tell an auditor, of one session and of many.

use super::*;

fn show(place: &Place, flags: &[&str]) -> String {
    treadle(place, &[&["audit", "show", &place.session()], flags].concat()).stdout
}

#[test]
fn a_session_records_who_ran_what_on_which_commit() {
    let place = repository();
    result_of(&place, "echo new > c", &["--max-turns=9"], 0);
    result_of(&place, "true", &["--max-turns=9", "-c"], 0);
    let journal = place.journal();
    let [first, second] = of_type(&journal, "settings")[..] else { panic!() };
    let script = place.root.join("script.json");
    let mut manifest =
        place.treadle(&["manifest", "--provider=script", "--max-turns=9", "--model"]);
    let manifest: Value = manifest.arg(script).finish().exited(0).stdout.parse().unwrap();
    let [account, head] = ["echo $(id -un)@$(uname -n)", "git rev-parse HEAD"]
        .map(|it| place.sh(it).trim().to_owned());
    let git = json!({"head": head, "branch": "main", "dirty": false});
    assert_fits(&first["facts"], json!({"account": account, "git": git, "manifest": manifest}));
    assert_eq!(second["facts"]["git"]["dirty"], true);
    let notes = place.sh(&format!("readelf -n {TREADLE}"));
    assert_has(&notes, &format!("Build ID: {}", string(&first["facts"]["build_id"])));
    assert_in_order(
        &show(&place, &[]),
        &[&account, &format!("{head}, clean"), string(&manifest["digest"])],
    );
}

#[test]
fn recording_the_checkout_runs_no_program_of_the_repositorys() {
    let place = repository();
    place.sh("git config filter.x.clean 'touch ran; cat'; git config core.fsmonitor 'touch ran'
        echo '* filter=x' > .gitattributes; echo c > a");
    result_of(&place, "true", &[], 0);
    assert!(!place.has("ran"));
    assert_in_order(
        &show(&place, &[]),
        &[place.sh("git rev-parse HEAD").trim(), "no more is known"],
    );
}

#[test]
fn a_run_that_failed_and_was_rolled_back_says_so_everywhere() {
    let place = repository();
    place.write("q.sql", "-- note\nselect 1\n");
    let script = json!([
        calling("read", json!({"path": "b"})),
        running("sed -i 1d q.sql; echo $0 hidden-$(echo word) > a; echo K=v > .env.local; false"),
        running("rm b"),
        "Done.",
    ]);
    let flags = ["--strict", "--atomic", "--deny=shell(rm:*)", "--secret-env=PIN"];
    scripted(&place, script, &flags).env("PIN", "hidden-word").finish().exited(55);
    let id = place.session();
    let verdict = "FAILED; exit code 55; rolled back (atomic); 1 denied call; 1 failed command";
    let shown = show(&place, &[]);
    assert!(shown.starts_with(&format!("Verdict  {verdict}\nSigned   no")), "{shown}");
    assert_in_order(
        &shown,
        &["Sandbox  off", "4 requests", "Read     b", "1 command ran unobserved", "Z   ✓ read b"],
    );
    assert_in_order(
        &shown,
        &[".env.local is not shown", "[secret:PIN]", "│ --- note", "exit code 55"],
    );
    let page = treadle(&place, &["audit", "export", &id]).exited(0).stdout;
    assert_in_order(&page, &["did not finish well", verdict, "unsigned", "<del>--- note"]);
    assert_lacks(&page, "<del>--- a/");
    treadle(&place, &["audit", "export", &id, "--format=bundle", "-o", "../b.tar"]).exited(0);
    let bundle = String::from_utf8_lossy(&place.bytes("../b.tar")).into_owned();
    assert!(
        bundle.contains("--- note") && !bundle.contains("hidden-word") && !bundle.contains("+K=v")
    );
    treadle(&place, &["replay", "../b.tar"]).exited(55);
    scripted(&place, json!({"replies": ["Done."], "repeat": true}), &["-c"]).finish().exited(0);
    assert_in_order(&show(&place, &[]), &["ok; exit code 0", "1 earlier failed turn"]);
}

#[test]
fn replay_exits_with_the_code_of_a_timeout_or_of_a_failed_commit() {
    let place = repository();
    result_of(&place, "sleep 1000", &["--timeout=2"], 124);
    treadle(&place, &["replay", &place.session()]).exited(124);
    let place = repository();
    place.sh("git config commit.gpgSign true; git config gpg.program false");
    result_of(&place, "echo c > c", &["--commit"], 3);
    treadle(&place, &["replay", &place.session()]).exited(3);
    assert_has(&show(&place, &[]), "FAILED; exit code 3");
}

#[test]
fn the_report_names_the_network_cuts_nothing_when_full_and_guesses_nothing_past_damage() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let long = format!("touch made ../out; seq 3000 # {}end", "x".repeat(400));
    result_of(&place, &long, &["--allow-net=example.test:443"], 0);
    let shown = show(&place, &[]);
    assert_in_order(
        &shown,
        &[
            "network open only to example.test:443",
            "Refused  /",
            "Touched  made",
            "Seen: programs 3",
        ],
    );
    assert_lacks(&shown, "xend");
    assert_in_order(
        &show(&place, &["--full"]),
        &["xend", "│ 1500\n", "│ wrote: made", "In detail."],
    );
    let path = place.journal_path(&place.session());
    place.write(
        &path,
        place.read(&path).replace("\"permission\",\"prev\":\"", "\"permission\",\"prev\":\"0"),
    );
    let shown = show(&place, &[]);
    assert_in_order(
        &shown,
        &["FAILS VERIFICATION", "Verdict  UNKNOWN", "· unknown; its result is unknown"],
    );
    assert_lacks(&shown, "not run");
}

#[test]
fn sessions_are_listed_by_what_they_did_and_verified_together() {
    let place = repository();
    let written = json!([calling("write", json!({"path": "src/x", "content": "x"})), "Done."]);
    let good = saved(scripted(&place, written, &["--price=1,2"]).finish().exited(0)).id;
    let script = json!([running("echo > a"), "Done."]);
    let flags = ["--atomic", "--check=false", "--check-retries=0"];
    let bad = saved(scripted(&place, script, &flags).finish().exited(3)).id;
    let list = |flags: &[&str]| -> Vec<Value> {
        serde_json::from_str(
            &treadle(&place, &[&["threads", "list"], flags].concat()).exited(0).stdout,
        )
        .unwrap()
    };
    let all = list(&[]);
    assert_fits(
        &all[0]["metadata"],
        json!({"outcome": "failed", "exit_code": 3, "rolled_back": true, "files": ["a"]}),
    );
    assert_fits(
        &all[1]["metadata"],
        json!({"outcome": "done", "tokens": {"input": 100}, "files": ["src/x"]}),
    );
    assert!(all[1]["metadata"]["cost_usd"].as_f64() >= Some(0.000114));
    for (flag, ids) in [
        ("--failed", vec![&bad]),
        ("--touched=./src", vec![&good]),
        ("--touched=sr", vec![]),
        ("--since=1h", vec![&bad, &good]),
        ("--since=2020-02-29T10:32:09.460Z", vec![&bad, &good]),
        ("--since=2999-01-01T09:05", vec![]),
    ] {
        assert_eq!(Vec::from_iter(list(&[flag]).iter().map(|it| string(&it["id"]))), ids, "{flag}");
    }
    for bad in ["--since=2021-02-29", "--since=yesterday", "--since=2021"] {
        assert_has(&treadle(&place, &["threads", "list", bad]).exited(2).stderr, "give an age");
    }

    assert_has(
        &treadle(&place, &["audit", "verify", &good, &bad]).exited(0).stdout,
        "2 journals, of which 0 failed",
    );
    let path = place.journal_path(&bad);
    place.write(&path, place.read(&path).replace("echo > a", "echo > b"));
    let verified: Value =
        treadle(&place, &["audit", "verify", "--all", "--json"]).exited(1).stdout.parse().unwrap();
    assert_fits(&verified[0], json!({"journal": bad, "ok": false}));
    assert_fits(&verified[1], json!({"journal": good, "ok": true}));
}
