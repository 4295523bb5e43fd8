use super::*;

fn prune(place: &Place, flags: &[&str]) -> Value {
    serde_json::from_str(&treadle(place, &[&["threads", "prune"], flags].concat()).exited(0).stdout)
        .unwrap()
}

fn age(place: &Place, id: &str, year: u32) {
    place.sh(&format!("touch -t {year}01010000 {}", place.journal_path(id).display()));
}

fn blobs(place: &Place) -> usize {
    place.state.join("blobs").read_dir().unwrap().count()
}

#[test]
fn pruning_by_age_removes_old_sessions_and_only_the_blobs_that_nothing_needs() {
    let place = Place::new();
    let old = eventful(&place, &[]).id;
    place.write("other.txt", "one");
    let edit =
        calling("edit", json!({"path": "other.txt", "old_string": "one", "new_string": "two"}));
    let new =
        saved(scripted(&place, json!([edit, "ok"]), &["--image=shot.png"]).finish().exited(0)).id;
    age(&place, &old, 2020);
    assert_fits(&prune(&place, &[]), json!({"sessions": [], "blobs": 0}));
    let (planned, before) = (prune(&place, &["--older-than=30d", "--dry-run"]), blobs(&place));
    assert_eq!((place.sessions().len(), planned["sessions"].as_array().unwrap().len()), (3, 2));
    assert_fits(
        &prune(&place, &["--older-than=30d"]),
        json!({"blobs": before - 2, "bytes": planned["bytes"]}),
    );
    assert_eq!((place.session(), blobs(&place)), (new.clone(), 2));
    treadle(&place, &["audit", "verify", &new]).exited(0);
    treadle(&place, &["undo", &new]).exited(0);
    treadle(&place, &["threads", "prune", "--older-than=30"]).exited(2);
}

#[test]
fn a_fork_keeps_its_originals_subagents_and_a_damaged_journal_its_blobs() {
    let place = Place::new();
    let original = eventful(&place, &[]).id;
    let script = json!({"replies": ["ok"], "repeat": true});
    let fork = saved(scripted(&place, script, &["-c", "--fork-session"]).finish().exited(0)).id;
    treadle(&place, &["threads", "delete", &original]).exited(0);
    treadle(&place, &["audit", "verify", &fork]).exited(0);
    place.write(
        place.journal_path(&fork),
        place.read(place.journal_path(&fork)).replace("\"seq\"", "oops"),
    );
    assert_eq!(prune(&place, &[])["blobs"], 0);
}

#[test]
fn pruning_by_size_keeps_the_newest_and_whatever_is_open() {
    let place = Place::new();
    let ids = [2021, 2022].map(|year| {
        let id = saved(scripted(&place, json!(["x".repeat(50_000)]), &[]).finish().exited(0)).id;
        age(&place, &id, year);
        id
    });
    assert_eq!(prune(&place, &["--max-size=80KiB"])["sessions"], json!([ids[0]]));
    let mut live = scripted(&place, json!([{"fault": "stall"}]), &[]).start();
    let open = live.until("step")[0]["session_id"].clone();
    assert_eq!(prune(&place, &["--max-size=0"])["sessions"], json!([ids[1]]));
    assert_eq!(place.session(), open);
}

#[test]
fn nothing_is_removed_on_a_doubtful_request_or_unseen() {
    let place = Place::new();
    let id = eventful(&place, &[]).id;
    treadle(&place, &["threads", "delete", &id, "--dry-run"]).exited(2);
    treadle(&place, &["threads", "prune", "--project=..", "--older-than=0s"]).exited(2);
    treadle(&place, &["threads", "prune", "--older-than=0M"]).exited(2);
    place.treadle(&["audit", "export", &id, "-o"]).arg(place.journal_path(&id)).finish().exited(2);
    place.sh("chmod 0 $TREADLE_HOME/sessions");
    let blind = place.treadle_after(AS_A_USER, &["threads", "prune"]).finish();
    place.sh("chmod 700 $TREADLE_HOME/sessions");
    assert_has(&blind.exited(1).stderr, "nothing was pruned");
    treadle(&place, &["audit", "verify", &id]).exited(0);
}

fn state_bytes(place: &Place) -> u64 {
    let used = place.sh(&format!("du -sk {} | cut -f1", place.state.display()));
    used.trim().parse::<u64>().unwrap() << 10
}

#[test]
fn a_bounded_state_folder_loses_its_oldest_sessions_and_their_blobs() {
    let place = Place::new();
    let mut ids = Vec::new();
    for year in 2001..2009 {
        // Each reply is large enough to be stored as a blob.
        let script = json!([year.to_string().repeat(20_000)]);
        ids.push(saved(scripted(&place, script, &["--max-state-size=300K"]).finish().exited(0)).id);
        assert!(state_bytes(&place) <= 300 << 10, "{} bytes", state_bytes(&place));
        age(&place, &ids[ids.len() - 1], year);
    }
    let kept = place.sessions();
    assert!(kept.len() >= 2 && ids[8 - kept.len()..].iter().all(|id| kept.contains(id)));
    let journals: String = kept.iter().map(|id| place.read(place.journal_path(id))).collect();
    assert_has(&journals, r#""origin":"prune""#);
    assert_has(&journals, &ids[7 - kept.len()]);
    for id in &kept {
        treadle(&place, &["audit", "verify", id]).exited(0);
        treadle(&place, &["replay", id]).exited(0);
    }
}

#[test]
fn the_bound_spares_open_sessions_and_says_when_it_cannot_be_kept() {
    let place = Place::new();
    let mut live = scripted(&place, json!([{"fault": "stall"}]), &[]).start();
    let open = live.until("step")[0]["session_id"].as_str().unwrap().to_owned();
    let ran =
        scripted(&place, json!(["x".repeat(70_000)]), &["--max-state-size=64K"]).finish().exited(0);
    assert_has(&format!("{}{}", ran.stdout, ran.stderr), "is larger than max_state_size");
    assert!(place.sessions().len() == 2 && place.sessions().contains(&open));
    let bad = scripted(&place, json!([]), &["--max-state-size=lots"]).finish().exited(2);
    assert_has(&bad.stderr, "give a size such as");
    let bad = scripted(&place, json!([]), &["--max-state-size=4"]).finish().exited(2);
    assert_has(&bad.stderr, "at least 64K");
}

#[test]
fn the_bound_counts_the_whole_block_of_a_small_journal() {
    let place = Place::new();
    for _ in 0..30 {
        let flags = ["--max-state-size=64K", "--tools=none", "--system-prompt=p"];
        scripted(&place, json!(["ok"]), &flags).finish().exited(0);
        assert!(state_bytes(&place) <= 68 << 10, "{} bytes", state_bytes(&place));
    }
}

#[test]
fn neither_a_checkpoint_nor_a_cache_costs_the_history_and_a_killed_run_can_be_undone() {
    let place = repository();
    place.write("large", "x".repeat(600_000));
    let run = |script, flag| scripted(&place, script, &["--max-state-size=400K", flag]);
    let first = saved(run(json!(["ok"]), "--atomic").finish().exited(0)).id;
    place.write(place.state.join("caches/large"), "x".repeat(600_000));
    run(json!(["ok"]), "--atomic").finish().exited(0);
    assert!(place.sessions().contains(&first));

    let mut live = run(json!([running("rm large"), {"fault": "stall"}]), "--atomic").start();
    let killed = live.until("tool_result")[0]["session_id"].as_str().unwrap().to_owned();
    live.signal("KILL");
    live.wait();
    run(json!(["x".repeat(500_000)]), "--bare").finish().exited(0);
    assert!(!place.sessions().contains(&first));
    treadle(&place, &["undo", &killed]).exited(0);
    assert!(place.has("large"));
}
