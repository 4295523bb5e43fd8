//! A project's settings for Claude Code, and its names in rules.

use super::*;

const SETTINGS: &str = ".claude/settings.json";

#[test]
fn deny_and_ask_rules_hold_without_trust_and_the_rest_is_named_once() {
    let place = Place::new();
    place.write("a.pem", "");
    let permissions = json!({
        "allow": ["Bash(touch:*)"],
        "ask": ["Bash(git push *)"],
        "deny": ["Read(./a.pem)", "Agent(Explore)", "CronCreate"],
    });
    let settings =
        json!({"permissions": permissions, "env": {"A": "1"}, "hooks": {"Stop": ["touch ran"]}});
    place.write(SETTINGS, format!("\u{FEFF}{settings}\r\n"));
    place.write(
        ".claude/settings.local.json",
        json!({"permissions": {"deny": ["Edit(/b)"]}}).to_string(),
    );
    let cases = [
        (read("a.pem"), Denied),
        (sh("git push"), Asks),
        (write("b"), Denied),
        (write(SETTINGS), Asks),
        (write("c"), Runs),
    ];
    let told = trial(&place, &[], &cases).run.stderr;
    for named in ["permissions.allow", "Agent(Explore)", "CronCreate", "`env`", "Stop hooks"] {
        assert_eq!(told.matches(named).count(), 1, "{told}");
    }
    trial(&place, &["--safe", "--trust"], &[(sh("touch d"), Asks)]);
    trial(&place, &["--bare"], &[(read("a.pem"), Runs)]);
    assert!(!place.has("ran"));
}

#[test]
fn a_rule_that_would_guard_nothing_by_mistake_stops_the_start() {
    for text in [
        r#"{"permissions": {"deny": ["Raed(.env)"]}}"#,
        r#"{"permissions": {"deny": ["Read(a"]}}"#,
        "{",
    ] {
        let place = Place::new();
        place.write(SETTINGS, text);
        assert_has(&refused(&mut place.treadle(&["run"]), 1), SETTINGS);
    }
}

#[test]
fn its_guard_hooks_run_once_trusted_and_are_never_skipped_unasked() {
    let place = Place::new();
    let guard = json!({"matcher": "Write", "hooks": [{"type": "command", "command": "[[ -n a ]] || exit 0; sh .claude/hooks/guard"}]});
    place.write(SETTINGS, json!({"hooks": {"PreToolUse": [guard]}}).to_string());
    place.write(".claude/hooks/guard", "exit 2");
    let stopped = || assert_has(&refused(&mut place.treadle(&["run"]), 1), "has guard hooks");
    stopped();
    place.treadle(&["trust"]).finish().exited(0);
    trial(&place, &[], &[(write("a"), Denied)]);
    place.write(".claude/hooks/guard", "exit 0");
    stopped();
    place.treadle(&["trust", "--revoke"]).finish().exited(0);
    assert_has(&trial(&place, &[], &[(write("a"), Runs)]).run.stderr, "PreToolUse hooks");
}

#[test]
fn rules_take_claude_codes_names_for_tools() {
    let place = Place::new();
    for name in ["commit", "review"] {
        place.write(format!("../state/skills/{name}/SKILL.md"), "About");
    }
    let flags = ["--deny=Task", "--deny=TodoWrite", "--deny=Skill(commit *)", "--deny=Agent(Plan)"];
    let skill = |name| ("skill", json!({"name": name}));
    let cases = [
        (("spawn_agent", json!({"task_name": "a", "message": "b"})), Denied),
        (("update_plan", json!({"plan": []})), Denied),
        (skill("commit"), Denied),
        (skill("/Commit"), Denied),
        (skill("review"), Runs),
    ];
    assert_has(&trial(&place, &flags, &cases).run.stderr, "does not use the rule Agent(Plan)");
}

#[test]
fn the_repositorys_rules_hold_in_a_subfolder_with_their_own_paths() {
    let place = Place::new();
    place.sh("git init -q; mkdir -p pkg/keys; touch pkg/keys/a pkg/b");
    let deny = ["Bash(touch:*)", "Read(./pkg/keys/**)", "Read(./b)", "NotebookEdit"];
    place.write(SETTINGS, json!({"permissions": {"deny": deny}}).to_string());
    let cases = [
        (sh("touch c"), Denied),
        (read("keys/a"), Denied),
        (read("b"), Runs),
        (write("n.ipynb"), Denied),
        (write("n.py"), Runs),
    ];
    trial_of(&place, place.treadle(&["run"]).current_dir(place.path("pkg")), &cases);
}
