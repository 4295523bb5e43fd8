//! A rollback removes no only copy, brings git's state back, and names what it leaves.

use super::atomic::picture;
use super::*;
use std::os::unix::fs::MetadataExt;

const GIT_STATE: &str = "git status --porcelain --branch; git rev-parse HEAD; git stash list --format='%H %gs'
    git for-each-ref refs/heads refs/tags; git ls-files --stage; cat .git/config; ls .git | grep MERGE; true";

/// Returns the result of an atomic run that fails after `command`.
#[track_caller]
fn failing(place: &Place, command: &str) -> Value {
    scripted(place, json!([running(command)]), &["--atomic"]).finish().exited(1).last()
}

fn named(result: &Value) -> Vec<&str> {
    result["not_restored"].as_array().into_iter().flatten().map(|it| string(&it["path"])).collect()
}

/// Checks that a failed run, and `undo` after a good one, each leave `probe` as it was.
#[track_caller]
fn comes_back(setup: &str, command: &str, probe: &str) {
    for undoes in [false, true] {
        let place = repository();
        place.sh(setup);
        let state = || (picture(&place), place.sh(GIT_STATE), place.sh(probe));
        let before = state();
        if undoes {
            result_of(&place, command, &["--track-changes"], 0);
            assert_ne!(state(), before, "{command} did nothing");
            assert_eq!(treadle(&place, &["undo"]).exited(0).stderr, "", "{command}");
        } else {
            let result = failing(&place, command);
            assert_eq!(
                (&result["rolled_back"], named(&result)),
                (&json!(true), vec![]),
                "{command}"
            );
        }
        assert_eq!(state(), before, "{command}, undo: {undoes}");
        treadle(&place, &["audit", "verify", &place.session()]).exited(0);
    }
}

#[test]
fn ignored_files_that_were_moved_come_back() {
    for command in [
        "mkdir fixtures; mv data/* fixtures",
        "mv data/train.csv a",
        "mv data/train.csv data/test.csv",
        "mv data old; mv old/train.csv old/x",
        "mv .env .env.bak; echo template > .env",
        "mv .git history; git init -q; echo new > a; git add a; git commit -qm new",
    ] {
        comes_back("true", command, "true");
    }
}

#[test]
fn what_is_destroyed_is_named_on_stderr_in_the_result_and_in_the_journal() {
    let place = repository();
    place.sh("mkdir data/many; for n in $(seq 30); do echo > data/many/$n; done; echo 1 > x.log");
    let script = place.write(
        "../script.json",
        json!([running("rm -r .env data; echo 2 >> x.log; echo > y.log")]).to_string(),
    );
    let args = ["run", "--atomic", "--output-format=json", "--provider=script", "go", "--model"];
    let done = place.treadle(&args).arg(script).finish().exited(1);
    let result = done.last();
    for path in [".env", "data", "x.log", "y.log"] {
        assert!(named(&result).contains(&path), "{result}");
        assert_has(&done.stderr, path);
    }
    assert_has(&done.stderr, "23 more differences");
    assert_eq!(of_type(&place.journal(), "undone")[0]["not_restored"], result["not_restored"]);
}

#[test]
fn a_file_that_was_moved_in_from_outside_is_left_and_named() {
    let place = repository();
    place.sh("echo mine > ../theirs; until [ a -nt ../theirs ]; do touch a; done");
    assert_eq!(named(&failing(&place, "mv ../theirs .; mv a renamed")), ["theirs"]);
    assert!(place.has("theirs") && place.has("a") && !place.has("renamed"));
    place.sh("mv theirs ..");
    let result = failing(&place, "mv ../theirs a");
    let (_, copy) = string(&result["not_restored"][0]["reason"]).split_once(" is now ").unwrap();
    assert_eq!([place.read("a"), place.read(copy)], ["a\n", "mine\n"]);
}

#[test]
fn a_project_that_is_ignored_from_above_is_covered() {
    for rule in ["*", "/project/**", "project"] {
        let place = Place::new();
        place.sh(&format!("git init -q ..; echo '{rule}' > ../.gitignore; echo a > a"));
        failing(&place, "echo broken > a; touch new");
        assert_eq!(place.sh("ls; cat a"), "a\na\n", "{rule}");
    }
}

#[test]
fn gits_state_comes_back() {
    let work = "git branch other; git tag v1; echo s > a; git stash -q; echo t > a; git stash -q; echo staged > b; git add b; echo mine >> b";
    for command in [
        "git commit -qam agent",
        "git checkout -qb feature; git commit -qam agent; git tag -a v2 -m two",
        "git stash -q; git checkout -q --detach",
        "git stash drop -q 'stash@{1}'",
        "git stash clear; git branch -qD other; git branch other/x; git tag -d v1; git pack-refs --all",
        "git reset -q --hard; git config core.pager x",
        "git commit -qam x; git checkout -q other; echo y > b; git commit -qam y; git merge main; true",
        "git checkout -q --orphan fresh",
    ] {
        comes_back(work, command, "true");
    }
}

#[test]
fn the_runs_commits_stay_under_a_ref_of_treadles() {
    let place = repository();
    failing(&place, "echo x > a; git commit -qam agent; echo y > a; git stash -q");
    let kept = place.sh("git reflog expire --expire=now --all; git gc -q --prune=now; git log --format=%s --glob='refs/treadle/*'");
    assert!(kept.lines().any(|it| it == "agent") && kept.contains("WIP on main"), "{kept}");
    assert_eq!(place.sh("git log --format=%s --branches"), "one\n");
}

#[test]
fn nested_repositories_come_back_and_a_clone_leaves_no_husk() {
    let nested = "git clone -q . ../up; git clone -q . sub; git -c protocol.file.allow=always submodule -q add ../up mod";
    let probe = "for r in sub mod; do git -C $r status --porcelain --branch; git -C $r rev-parse HEAD; done; ls -A";
    for command in [
        "cd sub; echo x > a; git commit -qam x",
        "cd mod; git checkout -qb x",
        "git clone -q . vendor; touch vendor/x.log",
        "mv sub sub2",
    ] {
        comes_back(nested, command, probe);
    }
    let place = repository();
    place.sh(nested);
    assert_eq!(named(&failing(&place, "rm -rf sub mod")), ["sub/.git"]);
    assert_eq!(place.sh("cat sub/a; git -C mod status --porcelain"), "a\n");
}

#[test]
fn undo_spares_commits_that_were_made_since() {
    let place = repository();
    result_of(&place, "echo x > a; git commit -qam agent", &["--track-changes"], 0);
    place.sh("git commit -q --allow-empty -m mine");
    assert_has(&treadle(&place, &["undo"]).exited(1).stderr, "run: .git/refs/heads/main.");
    assert_has(&treadle(&place, &["undo", "--force"]).exited(0).stdout, "kept under refs/treadle/");
    assert_eq!(
        place.sh("git log --format=%s; git log --format=%s --all | grep mine"),
        "one\nmine\n"
    );
}

#[test]
fn a_file_comes_back_with_all_that_it_was() {
    comes_back(
        "ln a h; ln b data/h",
        "sed -i s/a/z/ a; rm b",
        "stat -c %h a h b; [ a -ef h ] && echo one; true",
    );
    comes_back("ln a h", "rm a h", "[ a -ef h ] && echo one; true");
    comes_back("ln a h", "cp a t; mv t a", "true");
    comes_back(
        "truncate -s 8M img",
        "echo x | dd of=img conv=notrunc",
        "echo $(( $(du -k img | cut -f1) / 1024 ))",
    );
    comes_back("true", "rm a; mkdir a; touch a/x.log", "true");
    if Place::new().root.metadata().unwrap().uid() == 0 {
        comes_back(
            "mkdir d; echo > d/f; ln -s f d/l; chown -Rh 12:34 d; chmod 4755 d/f",
            "rm -r d; chown 5 a",
            "stat -c '%u %g %a' a d d/* 2>&1; true",
        );
    }
}

#[test]
fn extended_attributes_come_back() {
    if !lacks_program("setfattr") {
        let setup = "mkdir d; setfattr -n user.k -v 'v 1' a d; chmod 444 a";
        comes_back(
            setup,
            "rm -f a; rmdir d; setfattr -n user.new -v x b",
            "getfattr -d a b d 2>&1; true",
        );
    }
}

#[test]
fn a_hard_link_to_the_outside_that_cannot_be_mended_is_named() {
    let place = repository();
    place.sh("ln a ../store");
    assert_eq!(named(&failing(&place, "sed -i s/a/z/ a")), ["a"]);
    assert_eq!(place.read("a"), "a\n");
}

#[test]
fn a_file_that_is_open_elsewhere_stays_under_its_program() {
    let place = repository();
    let _writer = std::fs::File::options().append(true).open(place.path("a")).unwrap();
    let reader = std::fs::File::open(place.path("b")).unwrap();
    let result = failing(&place, "echo more >> a; echo more >> b");
    assert_eq!((named(&result), place.read("a")), (vec!["a"], "a\nmore\n".into()));
    let (_, old) = string(&result["not_restored"][0]["reason"]).split_once(" is in ").unwrap();
    assert_eq!(place.read(old), "a\n");
    assert_eq!(std::io::read_to_string(reader).unwrap(), "b\n");
}

#[test]
fn a_second_run_waits_says_so_and_heeds_its_timeout() {
    let place = repository();
    place.sh("mkdir sub; mkfifo ../entered ../leave");
    let first = scripted(
        &place,
        json!([running("echo first > a; echo > ../entered; cat ../leave")]),
        &["--atomic"],
    )
    .start();
    place.sh("cat ../entered");
    let second = |flag: &str| {
        let script = place.write(
            "../second.json",
            json!([running("echo second > $(git rev-parse --show-toplevel)/a"), "ok"]).to_string(),
        );
        let mut command = place.treadle(&[
            "run",
            "--atomic",
            flag,
            "--output-format=stream-json",
            "--provider=script",
            "go",
            "--model",
        ]);
        command.arg(script).current_dir(place.path("sub"));
        command
    };
    assert_eq!(second("--timeout=0.3").finish().exited(124).last()["exit_code"], 124);
    second("--worktree").finish().exited(0);
    let mut waiting = second("--strict").start();
    waiting.until_true("the notice", |line| line.to_string().contains("waiting for another run"));
    place.sh("echo > ../leave");
    assert_eq!(named(&first.wait().exited(1).last()), [""; 0]);
    waiting.wait().exited(0);
    assert_eq!(place.read("a"), "second\n");
    assert_eq!(place.sh("git branch --list 'treadle/*' | wc -l").trim(), "1");
}

#[test]
fn undo_without_an_id_goes_back_through_the_projects_runs() {
    let place = repository();
    result_of(&place, "echo 1 >> a", &["--track-changes"], 0);
    result_of(&place, "echo 2 >> a", &["--track-changes"], 0);
    result_of(&place, "true", &["--track-changes"], 0);
    for left in ["a\n1\n", "a\n"] {
        treadle(&place, &["undo"]).exited(0);
        assert_eq!(place.read("a"), left);
    }
    assert_has(&treadle(&place, &["undo"]).exited(1).stderr, "has changes left to undo");
}

#[test]
fn undo_gives_a_private_file_its_mode_again() {
    let place = repository();
    place.sh("chmod 600 a");
    let remove = calling(
        "apply_patch",
        json!({"patch": "*** Begin Patch\n*** Delete File: a\n*** End Patch"}),
    );
    scripted(&place, json!([remove, "ok"]), &["--tools=apply_patch"]).finish().exited(0);
    treadle(&place, &["undo"]).exited(0);
    assert_eq!(place.sh("stat -c %a a"), "600\n");
}

#[test]
fn changes_beyond_one_batch_are_rolled_back_and_undone() {
    comes_back(
        "mkdir d; cd d; seq 1200 | xargs touch",
        "rm -r d; echo > d; mkdir e; cd e; seq 1200 | xargs touch",
        "true",
    );
}

#[test]
fn the_patch_applies_in_a_project_that_is_a_subfolder() {
    let place = repository();
    place.sh("mkdir sub; echo old > sub/f");
    let mut run = scripted(&place, json!([running("echo new > f")]), &["--atomic"]);
    let result = run.current_dir(place.path("sub")).finish().exited(1).last();
    assert_eq!(
        place.sh(&format!("cd sub; cat f; git apply {}; cat f", string(&result["attempt"]))),
        "old\nnew\n"
    );
}

#[test]
fn a_run_that_removes_the_state_folder_is_rolled_back_and_reports_no_journal() {
    let place = repository();
    let script = json!([running("echo broken > a; git commit -qam x; rm -r data/state"), "ok"]);
    let mut run = scripted(&place, script, &["--atomic"]);
    let result = run.env("TREADLE_HOME", place.path("data/state")).finish().exited(1).last();
    assert_fits(&result, json!({"journal": null, "rolled_back": true, "session_id": null}));
    assert_has(string(&result["error"]["message"]), "has been removed");
    assert_eq!(place.sh("cat a; git log --format=%s"), "a\none\n");
}

#[test]
fn rewind_says_what_commands_have_left() {
    use crate::serve::{FULL, answer, ask, command, each, serve, turn};
    for (flag, said) in
        [("--strict", "were not tracked"), ("--track-changes", "takes it back: made")]
    {
        let place = Place::new();
        let server = Server::play([shell("touch made"), text("done")]);
        let mut host = serve(&place, &server, &[FULL, flag]);
        turn(&mut host, "go");
        let points = answer(&mut host, "/rewind", "checkpoint_view");
        let lines =
            ask(&mut host, command(&format!("/rewind {}", each(&points["items"], "id")[0])));
        assert_has(&json!(lines).to_string(), said);
    }
}

#[test]
fn without_a_patch_nothing_goes_that_may_be_an_only_copy() {
    let no_room = "touch $TREADLE_HOME/attempts; rmdir $TMPDIR; touch $TMPDIR";
    for (command, stays) in [
        ("cp data/train.csv new; echo other > data/train.csv", true),
        ("cp data/train.csv new; rm -r data", true),
        ("cp -p ../old new; rm ../old", true),
        ("echo junk > new", false),
    ] {
        let place = repository();
        place.sh("touch -d yesterday ../old");
        let result = failing(&place, &format!("{command}; rm a; {no_room}"));
        assert_eq!(
            (place.has("new"), named(&result).contains(&"new")),
            (stays, stays),
            "{command}"
        );
        assert_eq!((&result["rolled_back"], place.read("a")), (&json!(!stays), "a\n".into()));
    }
}

#[test]
fn losses_in_gits_own_folder_are_named() {
    for (setup, command, name) in [
        ("git worktree add -q --detach ../wt", "git worktree remove ../wt", ".git/worktrees/wt"),
        ("echo s > a; git add a", "git reset -q --hard; git gc -q --prune=now", ".git/index"),
        (
            "git clone -q --bare . ../up; git remote add up ../up",
            "git push -q up main",
            ".git/refs/remotes/up/main",
        ),
    ] {
        let place = repository();
        place.sh(setup);
        assert_eq!(named(&failing(&place, command)), [name]);
    }
}

#[test]
fn undo_spares_a_new_repository_that_has_been_worked_in() {
    let place = repository();
    result_of(&place, "git clone -q . vendor", &["--track-changes"], 0);
    place.sh("until [ ../t -nt $(ls $TREADLE_HOME/sessions/*l) ]; do touch ../t; done; git -C vendor commit -q --allow-empty -m mine");
    assert_has(&treadle(&place, &["undo"]).exited(1).stderr, "run: vendor/.git.");
}
