//! What the journal says that a command did.

use super::*;

fn observed(place: &Place) -> Vec<Value> {
    of_type(&place.journal(), "result").iter().map(|it| it["outcome"]["observed"].clone()).collect()
}

#[test]
fn programs_files_and_addresses_are_recorded_with_or_without_the_sandbox() {
    if lacks_landlock() {
        return;
    }
    for flag in ["--sandbox", "--observe"] {
        let place = Place::new();
        place.write("old", "");
        place.write(
            "tool",
            "#!/bin/sh\nmkdir -p d/e; cd d; echo > e/f; mv e/f g; ln -s g h; rm -f ../old none",
        );
        place.sh("chmod +x tool");
        let talk = "s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname()); print(s.getsockname()[1])";
        let made = [sh("./tool; cat d/g > /dev/null; nowhere; touch ../out"), python(talk)];
        let told = told(&place, &[flag], made);
        let [files, network] = &observed(&place)[..] else { panic!() };
        let programs = files["programs"].as_array().unwrap().iter();
        let mut names = Vec::from_iter(programs.map(|it| string(it).rsplit('/').next().unwrap()));
        names.sort_unstable();
        assert_eq!(names, ["bash", "cat", "ln", "mkdir", "mv", "rm", "tool", "touch"]);
        let outside = json!(place.root.join("out"));
        let mut wrote = json!(["d", "d/e", "d/e/f", "d/g", "d/h"]);
        if flag == "--sandbox" {
            assert_eq!(files["refused_writes"], json!([outside]));
        } else {
            wrote.as_array_mut().unwrap().insert(0, outside);
        }
        assert_fits(files, json!({"wrote": wrote, "removed": ["d/e/f", "old"]}));
        let port = told[1].lines().next().unwrap();
        assert_eq!(network["reached"], json!([format!("127.0.0.1:{port}")]));
        // Only a closed network proves that a server on this machine was the command's own.
        let shown = place.treadle(&["audit", "show", &place.session()]).finish().stdout;
        assert_eq!(shown.contains(&format!("Local    127.0.0.1:{port}")), flag == "--observe");
    }
    let place = Place::new();
    told(&place, &[], [sh("touch a")]);
    assert_eq!(observed(&place), [Value::Null]);
}

#[test]
fn the_record_is_bounded_masked_and_kept_through_a_timeout() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let mut run = place.treadle(&["run", "--sandbox", "--secret-env=PIN"]);
    let stuck = json!({"command": "touch hidden-$(echo word); sleep 1000", "timeout": 2});
    let cases = [(sh("touch $(seq 1200)"), Runs), (("shell", stuck), Runs)];
    trial_of(&place, run.env("PIN", "hidden-word"), &cases);
    let [many, cut] = &observed(&place)[..] else { panic!() };
    assert_eq!(
        (many["wrote"].as_array().unwrap().len(), &many["wrote_omitted"]),
        (1000, &json!(200))
    );
    assert_eq!(cut["wrote"], json!(["[secret:PIN]"]));
    let listed = place.treadle(&["threads", "list", "--touched=1200"]).finish().stdout;
    assert_eq!(listed.parse::<Value>().unwrap()[0]["metadata"]["files_cut"], true);
}

#[test]
fn what_a_job_does_later_is_recorded_before_the_turn_ends() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    place.sh("mkfifo go");
    let job = sh("(cat go; touch late; kill $(cat reader)) &");
    let wait = sh("sleep 1000 & echo $! > reader; echo > go; wait");
    let server = Server::play([calls([job, wait, sh("true")]), text("ok")]);
    place.run(&server, &["--observe", "go"]).exited(0);
    let journal = place.journal();
    let [.., seen, end] = &journal[..] else { panic!() };
    assert_eq!(end["type"], "end");
    assert_fits(seen, json!({"type": "observed", "observed": {"wrote": ["late"]}}));
}
