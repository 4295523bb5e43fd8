//! `--worktree`, with real git.

use crate::harness::*;
use std::path::PathBuf;

/// All that git and the disk say of a checkout, apart from ignored files.
const STATE: &str = "git rev-parse HEAD; git status --porcelain; git diff; git diff --cached; cat new.txt; readlink link";
const COMMIT: &str = "git commit -qam x";

/// With a staged, an unstaged, a deleted, an untracked and an ignored file.
fn repository() -> Place {
    let place = Place::new();
    place.write("../home/.gitconfig", "[user]\nname = t\nemail = t@localhost\n");
    place.sh(&format!(
        "git init -q; mkdir sub; for f in a b c sub/d; do echo 1 >$f; done; echo '*.log' >.gitignore; git add .; {COMMIT}
        echo 2 >>a; git add a; echo 3 >>a; chmod +x b; rm c; echo new >new.txt; ln -s a link; echo x >old.log"
    ));
    place
}

fn worktrees(place: &Place) -> Vec<PathBuf> {
    let listed = place.sh("git worktree list --porcelain");
    listed
        .lines()
        .filter_map(|line| line.strip_prefix("worktree "))
        .skip(1)
        .map(Into::into)
        .collect()
}

/// The model runs one command. Returns its result and Treadle's standard error.
fn run(place: &Place, flags: &[&str], command: &str) -> (String, String) {
    let server = Server::play([shell(command), text("done")]);
    let run = place.run(&server, &[flags, &["go"]].concat()).exited(0);
    (server.request(1).results.pop().unwrap(), run.stderr)
}

#[test]
fn it_starts_as_the_users_checkout_is_and_goes_if_unchanged() {
    let place = repository();
    place.sh("for h in post-checkout post-index-change reference-transaction; do
        printf '#!/bin/sh\ntouch %s/hooked.log' $PWD >.git/hooks/$h; done");
    let (before, index) = (place.sh(STATE), place.bytes(".git/index"));
    place.sh("chmod +x .git/hooks/*");
    let (seen, stderr) = run(
        &place,
        &["--worktree"],
        &format!("pwd; git() {{ command git -c core.hooksPath=x \"$@\"; }}; {STATE}"),
    );
    assert_in_order(&seen, &[place.state.join("worktrees").to_str().unwrap(), &before]);
    assert_lacks(&stderr, "work is in");
    assert!(place.bytes(".git/index") == index && !place.has("hooked.log"));
    assert_eq!(
        (place.sh(STATE), place.sh("git branch --list 'treadle/*'")),
        (before, String::new())
    );
    assert_eq!(place.state.join("worktrees").read_dir().unwrap().count(), 0);
}

#[test]
fn any_kind_of_work_keeps_it_and_the_user_is_told_where() {
    let place = repository();
    let before = place.sh(STATE);
    let aside = "git switch -qc side; git commit -q --allow-empty -m y --only; git switch -q -";
    let staged_only = "echo z >z; git add z; rm z";
    for (kept, work) in ["echo 9 >b", "echo 1 >built.log", "rm new.txt", COMMIT, aside, staged_only]
        .into_iter()
        .enumerate()
    {
        let (seen, stderr) = run(&place, &["--worktree"], &format!("pwd; {work}"));
        assert_has(&seen, "[exit 0]");
        assert_in_order(&stderr, &["work is in", seen.lines().next().unwrap(), "treadle/"]);
        assert_eq!(worktrees(&place).len(), kept + 1, "{work}");
    }
    assert_eq!(place.sh(STATE), before);
}

#[test]
fn resuming_goes_on_there_and_a_fork_gets_a_copy() {
    let place = repository();
    let made = [("write", json!({"path": "mine", "content": "first\n"}))];
    place.results_with(&["--worktree", "--approval-mode", "auto-edit"], made);
    let (id, own) = (place.session(), worktrees(&place).remove(0));
    assert_has(&run(&place, &["-c"], "cat mine").0, "first");
    assert_has(
        &run(&place, &["-c", "--fork-session"], "echo second >>mine; cat mine").0,
        "first\nsecond",
    );
    assert_eq!((place.read(own.join("mine")), worktrees(&place).len()), ("first\n".into(), 2));
    assert_has(&run(&place, &[&format!("--resume={id}"), "--no-worktree"], "cat old.log").0, "x\n");
    assert!(!place.has("mine"));
}

#[test]
fn a_session_whose_worktree_was_removed_resumes_in_a_new_one() {
    let place = repository();
    let first = run(&place, &["--worktree"], "pwd").0;
    assert_eq!(run(&place, &["-c"], "pwd; touch mine").0, first);
    assert!(!place.has("mine"));
    // Deleted by hand, behind git's back.
    std::fs::remove_dir_all(worktrees(&place).remove(0)).unwrap();
    assert_eq!(run(&place, &["-c"], "pwd").0, first);
}

#[test]
fn the_flag_beats_the_setting_and_a_project_may_be_a_subfolder() {
    let place = repository();
    place.configure(json!({"worktree": true}));
    assert_in_order(
        &run(&place, &["--project", "sub"], "pwd; ls").0,
        &["/worktrees/", "/sub\nd\n"],
    );
    assert_has(&run(&place, &["--no-worktree"], "pwd").0, place.project.to_str().unwrap());
}

#[test]
fn rules_trust_and_notes_are_those_of_the_project() {
    let place = repository();
    place.write(".git/info/exclude", ".treadle\n");
    place.write(".treadle/config.json", json!({"hooks": {"pre_tool_use": ["true"]}}).to_string());
    place.write(".treadle/Ann's notes", "A fingerprint has this name with an escape in it.");
    place.treadle(&["trust"]).finish().exited(0);
    place.results_with(&["--memory"], [("memory_write", json!({"name": "n", "content": "kept"}))]);
    let deny = format!("read({})", place.path("new.txt").display());
    let made = [("memory_read", json!({"name": "n"})), ("read", json!({"path": "new.txt"}))];
    let results = place.results_with(&["--worktree", "--deny", &deny], made);
    assert_has(&results[0], "kept");
    assert_has(&results[1], &deny);
}

#[test]
fn a_state_folder_inside_the_repository_is_not_copied() {
    for ignored in ["", "own\n"] {
        let mut place = repository();
        place.state = place.path("own");
        place.configure(json!({"worktree": true}));
        place.write(".git/info/exclude", ignored);
        assert_eq!(run(&place, &[], "echo *").0, "a b link new.txt sub\n[exit 0]");
    }
}

#[test]
fn what_is_missing_is_named_and_the_model_is_not_asked() {
    let (place, server) = (Place::new(), Server::play([]));
    let refusal = |path: &str| {
        let mut command = place.treadle(&["run", "--worktree", "go"]);
        let run = command.env("PATH", path).model(&server).finish().exited(1);
        assert_has(&run.stderr, "--no-worktree");
        run.stderr
    };
    let path = std::env::var("PATH").unwrap();
    assert_has(&refusal(&path), "not in a git repository");
    place.sh("git init -q");
    assert_has(&refusal(&path), "no commit yet");
    assert_has(&refusal(place.home.to_str().unwrap()), "git is not on PATH");
}

#[test]
fn stream_json_names_the_worktree_and_still_ends_with_its_result() {
    let (place, server) = (repository(), Server::play([shell("touch mine"), text("done")]));
    let run = place.run(&server, &["--worktree", "--output-format", "stream-json", "go"]).exited(0);
    let lines: Vec<Value> = run.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(lines[0]["cwd"], json!(worktrees(&place)[0]));
    assert_eq!(lines.last().unwrap()["type"], "result");
    assert_has(&run.stderr, "work is in");
}
