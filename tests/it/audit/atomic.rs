use super::*;

const PROJECT: &str = r#"
mkdir -p src/deep empty build private; chmod 700 private
printf 'one\r\ntwo' > src/a.txt; printf '\0\1\377' > src/deep/data.bin; echo run > tool; chmod 755 tool
ln -s src/a.txt link; echo shared > hard1; ln hard1 hard2; echo odd > "$(printf 'caf\351 x')"
echo file > flip; printf 'build\n*.log\n' > .gitignore; echo output > build/out; echo old > old.log"#;

const HAVOC: &str = r#"
echo more >> src/a.txt; printf '\0\2' > src/deep/data.bin; chmod 644 tool; rm link; ln -s tool link
echo more >> hard1; rm caf*; rm flip; mkdir flip; echo in > flip/inner; rmdir empty; chmod 755 private
mkdir -p new/dir; echo new > new/dir/file; : > new/blank; echo new > .gitignore"#;

/// Every path's type, mode, link count, target and bytes.
pub fn picture(place: &Place) -> String {
    let list = "find . -name .git -prune -o";
    let command = format!(
        "({list} -type d -printf '%p %m\\n' -o -printf '%p %y %m %n %l\\n'; {list} -type f -exec cksum {{}} +) | sort | cat -v"
    );
    place.sh(&command)
}

fn prepared() -> (Place, String) {
    let place = Place::new();
    place.sh(PROJECT);
    let before = picture(&place);
    (place, before)
}

#[test]
fn a_failed_run_leaves_the_project_as_it_was_and_its_attempt_as_a_patch() {
    let (place, before) = prepared();
    let failed = scripted(
        &place,
        json!([running(HAVOC), "ok"]),
        &["--atomic", "--check=false", "--check-retries=0"],
    );
    let result = { failed }.finish().exited(3).last();
    assert_eq!(picture(&place), before);
    assert_eq!(result["changes"], json!([]));
    treadle(&place, &["audit", "verify", &place.session()]).exited(0);
    assert_has(&treadle(&place, &["undo", &place.session()]).exited(1).stderr, "no changes left");

    let wanted = prepared().0;
    wanted.sh(HAVOC);
    place.sh(&format!("git apply {}", string(&result["attempt"])));
    let files = |place: &Place| {
        place.sh("(find . -type l -printf '%p %l\\n'; find . -type f -perm -100; find . -type f -exec cksum {} +) | sort | cat -v")
    };
    assert_eq!(files(&place), files(&wanted));
}

#[test]
fn uncommitted_work_returns_and_the_index_is_untouched() {
    let (place, _) = prepared();
    place.sh("git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm x; echo staged >> tool; git add tool; echo mine >> tool; echo mine > untracked");
    let (before, index) = (picture(&place), place.bytes(".git/index"));
    scripted(
        &place,
        json!([running("git show HEAD:tool > tool; rm -r untracked src")]),
        &["--atomic"],
    )
    .finish()
    .exited(1);
    assert_eq!((picture(&place), place.bytes(".git/index")), (before.clone(), index));
    scripted(&place, json!([running("rm -rf .git .gitignore src")]), &["--atomic"])
        .finish()
        .exited(1);
    assert_eq!(picture(&place), before);
}

#[test]
fn a_tracked_file_returns_though_it_matches_an_ignore_rule() {
    let commit = "git -c user.name=a -c user.email=a@b commit -qm x";
    for (init, then) in [
        ("", "true"),
        ("--object-format=sha256", "git add -N hard1"),
        ("", "git update-index --index-version 4"),
        ("", "git update-index --split-index; echo >> old.log; git add -f old.log"),
        ("--separate-git-dir=../git", "true"),
    ] {
        let (place, _) = prepared();
        place.sh(&format!(
            "mkdir -p build/in sub; echo a > build/in/kept; echo b > build/in/other; echo c > sub/a.log
            (cd sub; git init -q; git add a.log; {commit})
            git init -q {init}; git add -f old.log build/in/kept flip; {commit}; {then}"
        ));
        let change = "for f in old.log sub/a.log build/out build/in/other build/new; do echo new > $f; done; rm build/in/kept";
        scripted(&place, json!([running(change)]), &["--atomic"]).finish().exited(1);
        let found =
            place.sh("cat old.log sub/a.log build/in/kept build/out build/in/other build/new");
        let found: Vec<_> = found.split_whitespace().collect();
        assert_eq!(found, ["old", "c", "a", "new", "new", "new"], "{init} {then}");
    }
}

#[test]
fn undo_of_an_edit_keeps_the_files_other_names() {
    let (place, before) = prepared();
    let edit = calling("edit", json!({"path": "hard1", "old_string": "shared", "new_string": "x"}));
    scripted(&place, json!([edit, "ok"]), &[]).finish().exited(0);
    assert_eq!(place.read("hard2"), "x\n");
    treadle(&place, &["undo", &place.session()]).exited(0);
    assert_eq!(picture(&place), before);
}

#[test]
fn every_failing_end_rolls_back_and_no_other() {
    let (change, stall) = (running("echo more >> tool"), json!({"fault": "stall"}));
    let cases = [
        (json!([change, change]), "--max-turns=1", 53),
        (json!([change, stall]), "--timeout=2", 124),
        (json!([change, running("rm tool"), "ok"]), "--strict", 55),
        (json!([change, {"fault": {"status": 401}}]), "--ephemeral", 1),
        (json!([change, "ok"]), "--strict", 0),
    ];
    for (script, flag, code) in cases {
        let (place, before) = prepared();
        scripted(&place, script, &["--atomic", "--deny=shell(rm:*)", flag]).finish().exited(code);
        assert_eq!(picture(&place) == before, code != 0, "{flag}");
    }
}

/// A run that has made havoc and is still writing.
fn under_way(place: &Place) -> Live {
    let command = format!("{HAVOC}; echo started; while :; do echo x >> tool; done");
    let mut live = scripted(place, json!([running(&command)]), &["--atomic"]).start();
    live.until_true("the command's output", |line| line["type"] == "tool_output_delta");
    live
}

#[test]
fn a_signal_rolls_back() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let (place, before) = prepared();
        let live = under_way(&place);
        live.signal(signal);
        live.wait().exited(code);
        assert_eq!(picture(&place), before);
    }
}

#[test]
fn undo_finishes_the_job_after_a_kill_unless_work_was_done_since() {
    for works in [false, true] {
        let (place, before) = prepared();
        let live = under_way(&place);
        let id = place.session();
        assert_has(&treadle(&place, &["undo", &id]).exited(1).stderr, "in use");
        live.signal("KILL");
        live.wait();
        if works {
            // Once the supervisor has let go, and the files' clock has moved on.
            place.sh("c=$(echo $TREADLE_HOME/checkpoints/*/*); flock $c true; until [ src/a.txt -nt $c ]; do echo mine >> src/a.txt; done");
            let now = picture(&place);
            assert_has(
                &treadle(&place, &["undo", &id]).exited(1).stderr,
                "since the run: src/a.txt. Pass --force",
            );
            assert_eq!(picture(&place), now);
        }
        treadle(&place, &[&["undo", &id][..], &["--force"][..usize::from(works)]].concat())
            .exited(0);
        assert_eq!(picture(&place), before);
        assert_eq!(
            place.sh("cat $TREADLE_HOME/attempts/*/*.patch | grep -ac mine || true") != "0\n",
            works
        );
        treadle(&place, &["audit", "verify", &id]).exited(0);
    }
}

#[test]
fn undo_takes_back_a_good_run_at_a_time_and_spares_other_work() {
    let (place, before) = prepared();
    let edit = calling("edit", json!({"path": "tool", "old_string": "run", "new_string": "walk"}));
    let script = json!([running(HAVOC), "ok", edit, "ok"]);
    let id = saved(scripted(&place, script.clone(), &["--track-changes"]).finish().exited(0)).id;
    let between = picture(&place);
    scripted(&place, script, &["-c"]).finish().exited(0);
    place.write("tool", "mine\n");
    assert_has(&treadle(&place, &["undo", &id]).exited(1).stderr, "since the run: tool");
    place.write("tool", "walk\n");
    assert_has(&treadle(&place, &["undo", &id]).exited(0).stdout, "put back 1 file");
    assert_eq!(picture(&place), between);
    place.write("unrelated", "mine");
    treadle(&place, &["undo", &id]).exited(0);
    place.sh("rm unrelated");
    assert_eq!(picture(&place), before);
}

#[test]
fn many_changes_are_undone_from_the_checkpoint_itself() {
    let place = Place::new();
    place.sh("for n in $(seq 250); do echo $n > $n; done");
    let before = picture(&place);
    let id =
        saved(scripted(&place, json!([running("rm *"), "ok"]), &["--atomic"]).finish().exited(0))
            .id;
    treadle(&place, &["audit", "verify", &id]).exited(0);
    treadle(&place, &["undo", &id]).exited(0);
    assert_eq!(picture(&place), before);
}

#[test]
fn a_rollback_never_writes_through_a_link_and_spares_its_own_files() {
    let (place, _) = prepared();
    place.sh("mkdir ../outside; echo theirs > ../outside/a.txt");
    let ignored = calling("write", json!({"path": "old.log", "content": "by a tool"}));
    let script = place.write(
        "../script.json",
        json!([ignored, running("rm -r src; ln -s ../outside src")]).to_string(),
    );
    let mut command = place.treadle_after(
        "exec > result.json",
        &["run", "--atomic", "--output-format=json", "--provider=script", "go", "--model"],
    );
    command.arg(script).env("TREADLE_HOME", place.path(".treadle")).finish().exited(1);
    assert_eq!(
        [place.read("../outside/a.txt"), place.read("src/a.txt"), place.read("old.log")],
        ["theirs\n", "one\r\ntwo", "old\n"]
    );
    assert_has(&place.read("result.json"), "\"attempt\"");
    assert_eq!(place.sh("ls .treadle/sessions | wc -l").trim(), "1");
}

#[test]
fn ignored_files_that_a_command_has_moved_are_moved_back() {
    let moves = running("mv build public; mv old.log notes; mv src lib; mv .git history");
    for script in [json!([moves]), json!([moves, "ok"])] {
        let (place, _) = prepared();
        place.sh("git init -q; echo key > src/.gitignore; echo precious > src/key");
        let before = picture(&place);
        if scripted(&place, script, &["--atomic"]).finish().last()["is_error"] == false {
            treadle(&place, &["undo", &place.session()]).exited(0);
        }
        assert_eq!((picture(&place), place.has(".git/HEAD")), (before, true));
    }
}

#[test]
fn a_rollback_gets_past_read_only_and_unreadable_folders() {
    let (place, _) = prepared();
    place.sh("chmod 555 src");
    let before = picture(&place);
    let locks = "chmod u+w src; rm src/a.txt; echo n > src/n; chmod u-w src; echo n > src/deep/n; \
        mkdir dark; echo hidden > dark/x; chmod 0 dark/x dark src/deep; rm tool; chmod 500 .";
    let script = place.write("../script.json", json!([running(locks)]).to_string());
    let args = ["run", "--atomic", "--output-format=json", "--provider=script", "go", "--model"];
    let result = place.treadle_after(AS_A_USER, &args).arg(script).finish().exited(1).stdout;
    assert_eq!(picture(&place), before, "{result}");
    assert_has(&place.sh("cat $TREADLE_HOME/attempts/*/*.patch; chmod 755 src"), "+hidden");
}

#[test]
fn undo_after_a_kill_spares_an_old_folder_that_was_moved_in_since() {
    let (place, _) = prepared();
    place.sh("mkdir ../mine; echo work > ../mine/work; until [ tool -nt ../mine/work ]; do touch tool; done");
    let live = under_way(&place);
    live.signal("KILL");
    live.wait();
    place.sh("c=$(echo $TREADLE_HOME/checkpoints/*/*); flock $c true; until [ ../t -nt $c ]; do touch ../t; done; mv ../mine .");
    assert_has(&treadle(&place, &["undo", &place.session()]).exited(1).stderr, "run: mine/work.");
}

#[test]
fn undo_needs_its_project_and_passes_over_a_run_that_changed_nothing() {
    let place = Place::new();
    let write = calling("write", json!({"path": "new", "content": "x"}));
    for flags in [&[][..], &["-c"]] {
        scripted(&place, json!([write, "ok", write, "ok"]), flags).finish().exited(0);
    }
    treadle(&place, &["undo", ""]).exited(2);
    let (project, away, id) = (place.path(""), place.root.join("away"), place.session());
    std::fs::rename(&project, &away).unwrap();
    let refused = place.treadle(&["undo", &id]).current_dir(&away).finish().exited(1);
    assert_has(&refused.stderr, "is gone");
    std::fs::rename(away, project).unwrap();
    assert_has(&treadle(&place, &["undo", &id]).exited(0).stdout, "put back 1 file");
}

#[test]
fn a_timeout_does_not_wait_for_the_checkpoint() {
    let place = Place::new();
    place.sh("truncate -s 16G sparse");
    scripted(&place, json!(["ok"]), &["--atomic", "--timeout=0.5"]).finish().exited(124);
    let kept = "cd $TREADLE_HOME; find . -type f -size +1M; cat sessions/* | grep checkpoint; true";
    assert_eq!(place.sh(kept), "");
}
