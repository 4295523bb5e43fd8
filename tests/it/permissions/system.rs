//! The operator's policy, which nothing loosens, and the hosts that a run contacts.

use super::*;
use crate::serve::state;

fn under(place: &Place, policy: &Value, args: &[&str]) -> Command {
    let mut command = place.treadle(args);
    command.env("TREADLE_POLICY", place.write(place.root.join("policy.json"), policy.to_string()));
    command
}

#[test]
fn its_rules_and_secrets_hold_against_flags_and_bare() {
    let place = Place::new();
    let policy = json!({"deny": ["shell(touch:*)"], "ask": ["edit"], "secret_env": ["PIN"]});
    let mut run = under(&place, &policy, &["run", "--bare", "--allow=*"]);
    let cases = [(sh("touch a"), Denied), (write("b"), Asks), (sh("echo \"<$PIN>\""), Runs)];
    let tried = trial_of(&place, run.env("PIN", "1234"), &cases);
    assert_eq!(tried.by[0]["rule"]["source"], json!(place.root.join("policy.json")));
    assert_has(&tried.told[2], "<>");
}

#[test]
fn a_flag_or_variable_that_would_loosen_it_stops_the_start() {
    let place = Place::new();
    for (policy, flag, key) in [
        (json!({"max_mode": "auto"}), "--approval-mode=full-access", "max_mode"),
        (json!({"max_mode": "plan"}), "--safe", "max_mode"),
        (json!({"max_mode": "auto"}), "--allow=*", "max_mode"),
        (json!({"max_mode": "auto"}), "--allow=Bash(*)", "max_mode"),
        (json!({"max_mode": "manual"}), "--allow=edit", "max_mode"),
        (json!({"sandbox": true}), "--no-sandbox", "sandbox"),
        (json!({"sandbox": true}), "--sandbox-network", "sandbox_network"),
        (json!({"sandbox": true}), "--add-dir=..", "add_dirs"),
        (json!({"require_journal": true}), "--ephemeral", "require_journal"),
        (json!({"keep_sessions": true}), "--max-state-size=1M", "keep_sessions"),
        (json!({"allowed_hosts": ["*.example.com", "127.0.0.1:1"]}), "--bare", "allowed_hosts"),
        (json!({"allowed_hosts": []}), "--bare", "allowed_hosts"),
    ] {
        let message = refused(&mut under(&place, &policy, &["run", flag]), 1);
        assert_has(&message, &format!("policy.json: {key}: "));
    }
    let mut run = under(&place, &json!({"sandbox": "read-only"}), &["run"]);
    assert_has(&refused(run.env("TREADLE_SANDBOX", "off"), 1), "requires the sandbox");
}

#[test]
fn the_highest_mode_lowers_a_default_and_binds_a_client() {
    let (place, policy) =
        (Place::new(), json!({"max_mode": "auto-edit", "allowed_hosts": ["127.0.0.1"]}));
    let cases = [(write("a"), Runs), (sh("touch b"), Asks), (sh("true"), Runs)];
    trial_of(&place, &mut under(&place, &policy, &["run", "--allow=shell(true)"]), &cases);

    let mut host = under(&place, &policy, &["serve"]).model(&Server::play([])).start();
    host.send(json!({"op": "set_approval_mode", "mode": "full-access"}));
    assert_has(string(&host.expect("error")["message"]), "max_mode");
    host.send(json!({"op": "set_approval_mode", "mode": "auto-edit"}));
    host.expect(state("approval mode: auto-edit"));
}

#[test]
fn a_required_sandbox_can_be_neither_widened_nor_left() {
    if lacks_landlock() {
        return;
    }
    let (place, policy) = (Place::new(), json!({"sandbox": "read-only", "add_dirs": true}));
    let flags = ["run", "--sandbox=workspace-write", "--allow-escalation", "--add-dir=../home"];
    let server =
        Server::play([calls([sh("touch a"), escalate("touch b"), write("c")]), text("ok")]);
    under(&place, &policy, &flags).arg("go").model(&server).finish().exited(0);
    assert_lacks(&server.request(0).json.to_string(), "escalate");
    assert_eq!(place.sh("ls"), "");
}

#[test]
fn a_policy_that_cannot_be_read_stops_the_start() {
    let place = Place::new();
    let file = place.root.join("policy.json");
    let start = || refused(place.treadle(&["run", "--bare"]).env("TREADLE_POLICY", &file), 1);
    assert_has(&start(), "does not exist");
    for (policy, cause) in [
        ("", "not valid JSON"),
        ("{\"deny\": [\"shell\"", "not valid JSON"),
        ("[]", "expected an object"),
        (r#"{"denny": []}"#, "did you mean `deny`"),
        (r#"{"allow": ["shell"]}"#, "unknown key `allow`"),
        (r#"{"deny": ["shell"], "Deny": []}"#, "given twice"),
        (r#"{"deny": ["read(a"]}"#, "deny: bad rule"),
        (r#"{"max_mode": "safe"}"#, "max_mode: `safe` is not one of"),
        (
            r#"{"allowed_hosts": ["https://a.example"]}"#,
            "allowed_hosts: `https://a.example` is not",
        ),
    ] {
        place.write(&file, policy);
        assert_in_order(&start(), &["policy.json", cause]);
    }
}

#[test]
fn a_redirect_leads_to_no_other_host() {
    let other = Server::play([]);
    let server = Server::play([status(
        307,
        &[("location", &format!("{}/chat/completions", other.url()))],
        "",
    )]);
    Place::new().run(&server, &["go"]).exited(1);
    assert_eq!(other.connections(), 0);
}

#[test]
fn a_run_connects_to_the_configured_endpoint_only() {
    if lacks_strace() {
        return;
    }
    let (place, server) =
        (Place::new(), Server::play([calls([write("a"), read("a")]), text("ok")]));
    let mut run = place.program("strace");
    run.args(["-f", "-o", "../trace", "-s", "0", "-e", "trace=%network", TREADLE, "run", "go"]);
    run.model(&server).finish().exited(0);
    let trace = place.read("../trace");
    let addressed: Vec<_> = trace.lines().filter(|line| line.contains("sa_family=")).collect();
    assert!(addressed.iter().any(|line| line.contains(" connect(")), "{trace}");
    let endpoint = format!("htons({}), sin_addr=inet_addr(\"127.0.0.1\")", server.address.port());
    for line in addressed.iter().filter(|line| !line.contains("getsockname")) {
        assert_has(line, &endpoint);
    }
}
