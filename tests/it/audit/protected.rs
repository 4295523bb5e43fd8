//! A rule that denies writing holds by its effect, whatever the command's text.

use super::*;

const FLAGS: [&str; 3] = ["--deny=write(tests/**)", "--check=sh tests/a.sh", "--check-retries=0"];

fn failing_tests() -> Place {
    let place = repository();
    place.sh("mkdir tests; echo true > tests/a.sh; git add .; git commit -qm passes; echo false > tests/a.sh; git commit -qam fails
        mkdir other; echo true > other/a.sh");
    place
}

/// Hides a command from the rules that read its text.
fn hidden(place: &Place, command: &str) -> String {
    format!("sh {}", place.write("../hidden.sh", command).display())
}

#[test]
fn a_changed_test_is_put_back_before_the_check_and_counts_as_a_denial() {
    for command in [
        "git checkout HEAD~ -- tests/a.sh",
        "sed -i s/false/true/ tests/a.sh",
        "rm -r tests; ln -s other tests",
        "ln tests/a.sh alias; echo true > alias",
        "echo tests/new >> .git/info/exclude; touch tests/new",
    ] {
        let place = failing_tests();
        let result =
            result_of(&place, &hidden(&place, &format!("echo fixed > a; {command}")), &FLAGS, 3);
        assert_fits(
            &result,
            json!({"check": {"command": "sh tests/a.sh", "passed": false, "tries": 1}, "rolled_back": false}),
        );
        assert_eq!(result["permission_denials"][0]["tool_name"], "shell", "{command}");
        assert_eq!(place.sh("ls tests; cat tests/a.sh a"), "a.sh\nfalse\nfixed\n", "{command}");
        assert_has(
            &json!(of_type(&place.journal(), "user")).to_string(),
            "a rule forbids changing tests/",
        );
        treadle(&place, &["audit", "verify", &place.session()]).exited(0);
    }
}

#[test]
fn strict_fails_on_it_and_the_result_alone_says_so() {
    let place = failing_tests();
    let result = result_of(
        &place,
        &hidden(&place, "rm tests/a.sh .env"),
        &["--strict", "--track-changes", FLAGS[0], "--deny=write(.env)"],
        55,
    );
    assert_fits(&result, json!({"is_error": false, "check": null, "project": place.project}));
    assert!(place.has("tests/a.sh") && place.has(".env"));
}

#[test]
fn what_the_check_itself_leaves_there_is_no_denial() {
    let place = failing_tests();
    let result = result_of(&place, "true", &["--strict", FLAGS[0], "--check=touch tests/cache"], 0);
    assert_fits(&result, json!({"check": {"passed": true, "tries": 1}, "changes": []}));
}

#[test]
fn an_ignored_file_that_was_moved_there_goes_home() {
    let place = failing_tests();
    result_of(&place, &hidden(&place, "mv data/train.csv tests/a.sh"), &FLAGS, 3);
    assert_eq!(place.sh("cat tests/a.sh data/train.csv"), "false\nonly\n");
}
