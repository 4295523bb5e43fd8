//! The guides in `docs/guides`, whose commands run as they are written.

use crate::harness::*;

const REPORT: &str = "df > report.txt";

/// Runs all of a guide's `sh` blocks as one script, with the built binaries on its `PATH`.
fn follow(place: &Place, guide: &str, server: &Server) -> Finished {
    let page = place.read(format!("{}/docs/guides/{guide}.md", env!("CARGO_MANIFEST_DIR")));
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let script = place.write("../guide.sh", blocks.collect::<String>());
    let built = std::path::Path::new(TREADLE).parent().unwrap();
    let path = format!("{}:{}", built.display(), std::env::var("PATH").unwrap());
    place.program("sh").arg("-eu").arg(script).env("PATH", path).model(server).finish()
}

fn failing_project() -> Place {
    let place = Place::new();
    place.write("Makefile", "test:\n\tsh tests/answer.sh\n");
    place.write("tests/answer.sh", "grep -qx 42 answer\n");
    place.write("answer", "41\n");
    place.sh("git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm one
        git init -q --bare ../origin; git remote add origin ../origin");
    place
}

fn listed(server: Server) -> Server {
    server.listing(status(200, &[], r#"{"data":[{"id":"other"}]}"#))
}

#[test]
fn the_ci_guide_pushes_a_fix() {
    if lacks_landlock() || lacks_program("make") {
        return;
    }
    let place = failing_project();
    let server = listed(Server::play([shell("echo 42 > answer"), text("Correct the answer")]));
    follow(&place, "ci", &server).exited(0);
    assert_eq!(place.sh("git -C ../origin show $(git branch --show-current):answer"), "42\n");
}

#[test]
fn the_ci_guide_pushes_nothing_if_the_model_changes_the_test() {
    if lacks_landlock() || lacks_program("make") {
        return;
    }
    let place = failing_project();
    let cheat = shell("echo 40 > answer; python3 -c 'open(\"tests/answer.sh\", \"w\")'");
    let server = listed(Server::play([cheat, text("Done"), text("Done"), text("Done")]));
    follow(&place, "ci", &server).exited(3);
    assert_eq!(place.sh("git status --porcelain; git -C ../origin branch"), "");
}

#[test]
fn the_device_guide_installs_the_core_and_resumes_its_task() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    // `make dist-check` tries the real tarballs. This one has their layout.
    let launcher = format!("#!/bin/sh\ntouch ~/launched\nexec '{TREADLE_CORE}' \"$@\"\n");
    place.write("treadle-0-armv7-linux/bin/treadle-core", launcher);
    place.sh("name=treadle-0-armv7-linux; chmod +x $name/bin/*; tar czf $name.tar.gz $name
        rm -r $name; sha256sum $name.tar.gz > SHA256SUMS");
    let server = Server::play([shell(REPORT), text("Written"), text("It is complete")]);
    let ran = follow(&place, "device", &server).exited(0);
    assert_in_order(&ran.stdout, &["OK", "Written", "Mounted on", "It is complete"]);
    assert!(place.has(place.home.join("launched")));
}

#[test]
fn the_audit_guide_verifies_a_signed_bundle() {
    if lacks_landlock() || lacks_program("jq") || lacks_program("ssh-keygen") {
        return;
    }
    let place = Place::new();
    let server = Server::play([shell(REPORT), text("Written")]);
    let ran = follow(&place, "audit", &server).exited(0);
    assert_in_order(&ran.stdout, &["operator", "report.txt", "Written"]);
    assert_has(&ran.stdout, "Build");
}
