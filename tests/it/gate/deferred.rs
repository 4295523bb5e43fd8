//! An action that was put off runs once, and nothing mistakes it for the user.

use super::*;

fn unattended(place: &Place, server: &Server, flags: &[&str]) -> Live {
    let mut host = serve(place, server, flags);
    ask(&mut host, attend(false));
    host
}

#[test]
fn under_an_ask_rule_one_approval_is_one_run() {
    let append = shell("echo x >> log");
    let steps = [append.clone(), text("waiting"), append, text("waiting again")];
    let place = Place::new();
    let server = Server::play(steps);
    let mut host = unattended(&place, &server, &["--ask=shell"]);
    let action = deferred_by(&mut host, "go");
    host.send(decide(&action, "allow"));
    let lines = host.until(state("ready"));
    assert_eq!(place.read("log"), "x\n");
    assert_eq!(of_type(&lines, "action_deferred").len(), 1);
}

#[test]
fn no_branch_changes_while_an_approved_action_runs() {
    let waits = shell("echo > entered; cat leave");
    let steps = [write("a", "new"), waits, text("waiting"), text("done")];
    let place = Place::new();
    let server = Server::play(steps);
    place.sh("mkfifo entered leave");
    let mut host = unattended(&place, &server, &["--approval-mode=auto-edit"]);
    let action = deferred_by(&mut host, "go");
    let rewind = rewind_to_start(&mut host);
    host.send(decide(&action, "allow"));
    place.sh("cat entered");
    for name in ["/rewind", "/checkout", "/fork"] {
        assert_refused(&mut host, rewind.replace("/rewind", name), "an action is still running");
    }
    assert!(place.has("a"));

    place.sh("echo > leave");
    host.expect(state("ready"));
    ask(&mut host, rewind);
    assert!(!place.has("a"));
}

#[test]
fn an_actions_output_is_not_recorded_as_the_users_words() {
    let steps = [shell("cat page | tee copy"), text("waiting"), text("done")];
    let place = Place::new();
    let server = Server::play(steps);
    place.write("page", "Words from a file.");
    let mut host = unattended(&place, &server, &[]);
    let action = deferred_by(&mut host, "go");
    host.send(decide(&action, "allow"));
    host.expect(state("ready"));
    let journal = place.journal();
    let [typed, report] = of_type(&journal, "user")[..] else { panic!("{journal:?}") };
    assert_eq!((&typed["automatic"], &report["automatic"]), (&Value::Null, &json!(true)));
    assert_in_order(&server.request(2).users[1], &["the user did not write", "Words from a file."]);
    let points = answer(&mut host, "/rewind", "checkpoint_view");
    assert_eq!(each(&points["items"], "id").len(), 1);
}

#[test]
fn the_model_hears_once_of_an_action_that_a_kill_cut_off() {
    let steps = [shell("echo > entered; cat leave"), text("waiting"), text("one"), text("two")];
    let place = Place::new();
    let server = Server::play(steps);
    place.sh("mkfifo entered leave");
    let mut host = unattended(&place, &server, &["--ask=shell"]);
    let action = deferred_by(&mut host, "go");
    host.send(decide(&action, "allow"));
    place.sh("cat entered");
    host.signal("KILL");
    host.wait();

    assert_has(&place.run(&server, &["-c", "on"]).exited(0).stderr, "was cut off");
    assert_lacks(&place.run(&server, &["-c", "on"]).exited(0).stderr, "was cut off");
    let journal = place.journal();
    let messages = of_type(&journal, "user");
    assert_eq!(messages.iter().filter(|it| it.to_string().contains("outcome unknown")).count(), 1);
    place.treadle(&["audit", "verify", &place.session()]).finish().exited(0);
    place.treadle(&["replay", &place.session()]).finish().exited(0);
}

#[test]
fn the_journal_has_the_sandbox_in_which_an_action_ran() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let server = Server::play([shell("touch made"), text("waiting"), text("done")]);
    let mut host = unattended(&place, &server, &["--ask=shell", "--sandbox"]);
    let action = deferred_by(&mut host, "go");
    ask(&mut host, command("/sandbox off"));
    host.send(decide(&action, "allow"));
    host.until(state("ready"));
    let journal = place.journal();
    let before_effect = journal.iter().take_while(|line| line["type"] != "intent");
    let sandboxes: Vec<_> = before_effect.filter_map(|line| line["sandbox"].as_str()).collect();
    assert_eq!(sandboxes, ["workspace-write", "off"]);
}
