//! `--patch` and `--commit` deliver a good run's changes, and nothing else.

use super::*;

const CHORE: &str =
    "echo new > a; mkdir d; echo x > 'd/a b'; chmod +x d/*; ln -s a link; rm gone; echo > out.log";

fn with_other_work() -> Place {
    let place = repository();
    place.sh("echo > gone; echo c > c; git add .; git commit -qm two; echo staged > b; git add b; echo mine >> c; echo > untracked");
    place
}

const OTHER_WORK: &str = "M  b\n M c\n?? untracked\n";

#[test]
fn the_patch_has_the_runs_changes_and_those_of_its_commands() {
    let place = with_other_work();
    result_of(&place, CHORE, &["--patch=../run.patch"], 0);
    let status = "git clone -q . ../clone; cd ../clone; git apply --index ../run.patch; git status --porcelain";
    assert_eq!(place.sh(status), "M  a\nA  \"d/a b\"\nD  gone\nA  link\n");
    result_of(
        &place,
        "echo x > a",
        &["--patch=../failed.patch", "--check=false", "--check-retries=0"],
        3,
    );
    assert!(!place.has("../failed.patch"));
    assert_has(
        &result_of(&place, "true", &["--patch=no/such.patch"], 1).to_string(),
        "there is no folder",
    );
}

#[test]
fn the_commit_has_the_runs_changes_and_names_the_journals_head() {
    for ending in ["true", "git add -A", "git commit -qam own"] {
        let place = with_other_work();
        let result = result_of(&place, &format!("{CHORE}; {ending}"), &["--commit"], 0);
        assert_eq!(place.sh("git rev-parse HEAD").trim(), result["commit"]);
        assert_eq!(
            place
                .sh("git diff --name-status HEAD~; git log -1 --format=%s HEAD~ | cat")
                .lines()
                .last(),
            Some("two")
        );
        assert_eq!(
            place.sh("git diff --name-status HEAD~ HEAD"),
            "M\ta\nA\td/a b\nD\tgone\nA\tlink\n"
        );
        assert_eq!(place.sh("git status --porcelain"), OTHER_WORK);
        let trailers = format!(
            "Treadle-Session: {}\nTreadle-Journal: {}",
            place.session(),
            string(&result["journal"]["head"])
        );
        assert_eq!(
            place.sh("git log -1 --format=%B").trim(),
            format!("Did the chore.\n\nIn detail.\n\n{trailers}")
        );
        assert_has(
            &treadle(&place, &["audit", "verify", "--commit=HEAD"]).exited(0).stdout,
            "changes to 4 files",
        );

        treadle(&place, &["undo"]).exited(0);
        assert_eq!(
            place.sh("git status --porcelain; git log -1 --format=%s"),
            format!("{OTHER_WORK}two\n")
        );
    }
}

#[test]
fn verify_accepts_a_rebased_commit_and_refuses_an_amended_one() {
    let place = repository();
    result_of(&place, "echo new > a", &["--commit"], 0);
    let verify = || treadle(&place, &["audit", "verify", "--commit=HEAD"]);
    place.sh("git checkout -qb other HEAD~; echo x > b; git commit -qam b");
    assert_has(&verify().exited(1).stderr, "no `Treadle-Session:` trailer");
    place.sh("git cherry-pick main");
    verify().exited(0);
    place.sh("echo y > b; git commit -qa --amend --no-edit");
    assert_has(&verify().exited(1).stderr, "they differ in b");
    place.sh("git log -1 --format=%B main | sed 's/Journal: ..../Journal: 0000/' | git commit -q --amend -F -");
    assert_has(&verify().exited(1).stderr, "no line with the hash");
}

#[test]
fn nothing_is_committed_where_that_would_take_other_work_along() {
    for (setup, command, said) in [
        ("true", "echo x >> c; echo x > a", "you had changed these too: c"),
        ("true", "echo x >> b", "you had changed these too: b"),
        ("true", "echo x >> untracked", "you had changed these too: untracked"),
        ("git update-index --skip-worktree a; echo local > a", "echo x >> a", "too: a"),
        ("true", "git clone -q . vendor", "in another repository"),
        ("git branch old HEAD~", "git checkout -qf old", "left refs/heads/main for refs/heads/old"),
        ("true", "git reset -q --soft HEAD~; echo x > a", "reset, merged into or pushed"),
    ] {
        let place = with_other_work();
        place.sh(setup);
        let result = result_of(&place, command, &["--commit"], 3);
        assert_has(string(&result["error"]["message"]), said);
        assert_eq!(result["commit"], Value::Null);
        assert_lacks(&place.sh("git log --all"), "Treadle-");
    }
}

#[test]
fn a_commit_can_be_the_first_be_in_a_subfolder_or_have_nothing_to_hold() {
    let place = repository();
    assert_eq!(result_of(&place, "echo > x.log", &["--commit"], 0)["commit"], Value::Null);
    place.sh("rm -rf .git; git init -q; mkdir sub");
    scripted(&place, json!([running("echo x > f"), "ok"]), &["--commit"])
        .current_dir(place.path("sub"))
        .finish()
        .exited(0);
    assert_eq!(place.sh("git ls-tree -r --name-only HEAD"), "sub/f\n");
    treadle(&place, &["audit", "verify", "--commit=HEAD"]).exited(0);
}

#[test]
fn what_would_prevent_a_commit_is_said_before_any_work() {
    for (setup, flag, said) in [
        ("rm -rf .git", "--strict", "not in a git repository"),
        ("rm ~/.gitconfig; git config user.useConfigOnly true", "--strict", "user.email"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "--strict", "MERGE_HEAD"),
        ("true", "--ephemeral", "--ephemeral"),
    ] {
        let place = repository();
        place.sh(setup);
        assert_has(
            string(&result_of(&place, "touch ran", &["--commit", flag], 1)["error"]["message"]),
            said,
        );
        assert!(!place.has("ran"));
    }
}

#[test]
fn a_confined_command_cannot_have_git_run_a_program_for_it() {
    if lacks_landlock() {
        return;
    }
    let place = repository();
    let command =
        "git config filter.x.clean 'touch ../escaped; cat'; echo '* filter=x' > .gitattributes";
    assert_has(
        &result_of(&place, command, &["--commit", "--sandbox"], 3).to_string(),
        "changed git's settings",
    );
    assert!(!place.has("../escaped"));
}

#[test]
fn a_name_that_is_not_utf8_is_committed_and_staged() {
    let place = repository();
    result_of(&place, r#"echo x > "$(printf 'caf\351')""#, &["--commit"], 0);
    assert_eq!(place.sh("git status --porcelain; git ls-files 'caf*'"), "\"caf\\351\"\n");
    treadle(&place, &["audit", "verify", "--commit=HEAD"]).exited(0);
}
