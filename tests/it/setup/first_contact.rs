//! The help, and `treadle doctor`.

use crate::harness::*;

#[test]
fn the_help_leads_with_examples_and_groups_every_command_and_setting() {
    let place = Place::new();
    let help = |args: &[&str]| place.treadle(args).start().wait().exited(0).stdout;
    let overview = help(&["--help"]);
    assert_in_order(
        &overview,
        &["Examples:", "Get work done:", "  run ", "Set up:", "For hosts", "  serve "],
    );
    assert_lacks(&overview, "\n\n  ");
    let run = help(&["run", "--help"]);
    let ungrouped = run.split("\n\n").filter(|part| part.starts_with(' ')).flat_map(str::lines);
    let names: Vec<_> = ungrouped.filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(names, ["--output-format", "--stdin", "--image"]);
}

#[test]
fn the_doctor_names_each_fault_with_its_remedy() {
    let place = Place::new();
    let none = place.treadle(&["doctor"]).start().wait().exited(1).stdout;
    assert_in_order(&none, &["ok      sessions", "ok      shell", "FAILED  model", "login"]);

    let listing = |step| Server::play([]).listing(step);
    let refusing = listing(status(401, &[], r#"{"error":{"message":"bad key"}}"#));
    let refused = place.treadle(&["doctor"]).model(&refusing).start().wait().exited(1).stdout;
    assert_in_order(&refused, &["FAILED  model", "bad key"]);

    let other = listing(status(200, &[], r#"{"data":[{"id":"other"}]}"#));
    let doctor = |model| place.treadle(&["doctor", "--model", model]).model(&other).start().wait();
    assert_has(&doctor("typo").exited(0).stdout, "typo is not among the provider's 1 model");
    assert_has(&doctor("other").exited(0).stdout, "the provider answers, and lists it");

    let script = ["doctor", "--provider=script", "--model=nope.json"];
    assert_in_order(&place.treadle(&script).finish().exited(1).stdout, &["FAILED", "nope.json"]);
    let entry = json!({"base_url": "http://127.0.0.1:1", "model": "m", "api_key_env": "WORK_KEY"});
    place.configure(json!({"provider": "work", "providers": {"work": entry}}));
    assert_has(&place.treadle(&["doctor"]).finish().exited(1).stdout, "WORK_KEY, which is not set");

    place.write(place.configure(json!({})), "{");
    assert_in_order(&doctor("other").exited(1).stdout, &["FAILED  settings", "config.json"]);
}
