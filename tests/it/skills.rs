//! Skills: the index in the prompt, the `skill` tool, trust, and front matter as people write it.

use crate::harness::*;

fn skill(name: &str) -> (&'static str, Value) {
    ("skill", json!({"name": name}))
}

fn add(place: &Place, folder: &str, name: &str, about: &str) {
    let text = format!("---\nname: {name}\ndescription: {about}\n---\nBody of {about}.\n");
    place.write(format!("{folder}/{name}/SKILL.md"), text);
}

/// The first request, and what Treadle told the user.
fn started(place: &Place, flags: &[&str]) -> (Request, String) {
    let server = Server::play([text("hi")]);
    let run = place.run(&server, &[flags, &["go"]].concat()).exited(0);
    (server.request(0), run.stderr)
}

#[test]
fn skills_are_listed_from_every_folder_and_loaded_on_demand() {
    let place = Place::new();
    assert!(!started(&place, &[]).0.tools.contains(&"skill".into()));
    let own = [".treadle/skills", ".agents/skills", ".claude/skills"];
    let folders = own.map(String::from).into_iter().chain(["../state/skills".into()]);
    for (at, folder) in folders.chain(own.map(|folder| format!("../home/{folder}"))).enumerate() {
        add(&place, &folder, &format!("s{at}"), &format!("about {at}"));
        add(&place, &folder, "shared", &format!("shared {at}"));
    }
    let system = started(&place, &["--trust"]).0.system;
    (0..7).for_each(|at| assert_has(&system, &format!("- s{at}: about {at}")));
    assert_eq!((system.matches("- shared:").count(), system.matches("Body of").count()), (1, 0));
    let results = place.results_with(&["--trust", "--safe"], ["S6", "shared", "../s0"].map(skill));
    assert_in_order(&results[0], &["home/.claude/skills/s6", "Body of about 6."]);
    assert_has(&results[1], "Body of shared 0.");
    assert_has(&results[2], "no such skill");
    assert_lacks(&started(&place, &["--bare"]).0.system, "about");
}

#[test]
fn a_projects_skills_need_trust_which_ends_when_they_change() {
    let place = Place::new();
    add(&place, ".claude/skills", "theirs", "from the project");
    add(&place, "../home/.agents/skills", "mine", "from home");
    let (request, stderr) = started(&place, &[]);
    assert_lacks(&request.system, "from the project");
    assert_has(&stderr, "treadle trust");
    assert_has(&place.results([skill("theirs")])[0], "no such skill");
    place.treadle(&["trust"]).finish().exited(0);
    let change = ("shell", json!({"command": "echo more >>.claude/skills/theirs/SKILL.md"}));
    let results = place.results([skill("theirs"), change, skill("theirs"), skill("mine")]);
    assert_has(&results[0], "Body of from the project.");
    assert_has(&results[2], "changed since they were trusted");
    assert_has(&results[3], "Body of from home.");
}

#[test]
fn a_task_can_be_a_command_also_from_a_subfolder() {
    let place = Place::new();
    place.write("../home/.claude/commands/git/commit.md", "Commit $1.");
    for (task, sent) in [("/git:commit all", "Commit all."), ("/tmp is full", "/tmp is full")] {
        let server = Server::play([text("hi")]);
        place.run(&server, &[task]).exited(0);
        assert_eq!(server.request(0).users, [sent]);
    }
}

#[test]
fn front_matter_is_read_as_people_write_it() {
    let place = Place::new();
    let rows = [
        ("---\ndescription: Use when: a, b # why\n---\nBODY", "Use when: a, b"),
        ("\u{FEFF}---\r\nDescription: \"Say \\\"hi\\\"\"\r\n---\r\nBODY\r\n", "Say \"hi\""),
        ("\n---  \ndescription: >-\n  one\n\n  two: x\nlicense: MIT\n---\nBODY", "one two: x"),
        (
            "---\nmetadata:\n  description: inner\ndescription: 'it''s\n  long'\n---\nBODY",
            "it's long",
        ),
        (
            "---\nname: Not A Name!\ndescription:\tfixes #12\nallowed-tools: [Read]\n...\nBODY",
            "fixes #12",
        ),
        ("---\rdescription: old Mac\r---\rBODY\r", "old Mac"),
        ("# A title\n\nBODY", "A title"),
    ];
    let folder = |at: usize| format!("../home/.agents/skills/s{at}");
    for (at, (text, _)) in rows.iter().enumerate() {
        place.write(format!("{}/SKILL.md", folder(at)), text);
    }
    let wide = "\u{FEFF}---\ndescription: é\n---\nBODY".encode_utf16().flat_map(u16::to_le_bytes);
    place.write(format!("{}/skill.md", folder(7)), wide.collect::<Vec<_>>());
    let system = started(&place, &[]).0.system + "\n";
    let results = place.results((0..8).map(|at| skill(&format!("s{at}"))));
    for (at, about) in rows.iter().map(|row| row.1).chain(["é"]).enumerate() {
        assert_has(&system, &format!("- s{at}: {about}\n"));
        assert!(results[at].ends_with("\nBODY") && !results[at].contains("---"), "{}", results[at]);
    }
}

#[test]
fn an_unusable_or_unlisted_skill_is_left_out_and_the_others_work() {
    let place = Place::new();
    add(&place, "../state/skills", "good", "fine");
    place.write("../state/skills/large/SKILL.md", "x".repeat(300 << 10));
    place.write("../state/skills/empty/SKILL.md", "");
    place.write(
        "../state/skills/manual/SKILL.md",
        "---\ndisable-model-invocation: true\n---\nOnly typed",
    );
    place.sh("mkdir ../state/skills/pipe; mkfifo ../state/skills/pipe/SKILL.md");
    let (request, stderr) = started(&place, &[]);
    assert_in_order(&stderr, &["empty is not used", "large is not used", "pipe is not used"]);
    assert_has(&request.system, "- good: fine");
    assert_lacks(&request.system, "manual");
    assert_has(&place.results([skill("manual")])[0], "no such skill");
}

#[test]
fn many_skills_share_a_bounded_index() {
    let place = Place::new();
    (0..200)
        .for_each(|at| add(&place, "../state/skills", &format!("s{at:03}"), &"word ".repeat(150)));
    let system = started(&place, &[]).0.system;
    assert!(system.len() < 10_000 && system.contains("more skills not shown"), "{system}");
    assert_has(&place.results([skill("s199")])[0], "Body of word");
}

#[test]
fn a_skills_own_folder_can_be_read_and_not_written_even_in_the_sandbox() {
    let place = Place::new();
    add(&place, "../state/skills", "mine", "mine");
    place.configure(json!({}));
    let steps = place.write(place.state.join("skills/mine/steps.md"), "step one");
    let change = ("write", json!({"path": steps, "content": "x"}));
    let results = place.results_with(
        &["--sandbox"],
        [read(&steps), change, read(&place.state.join("config.json"))],
    );
    assert_has(&results[0], "step one");
    results[1..].iter().for_each(|result| assert_has(result, "outside the project"));
}

fn read(path: &std::path::Path) -> (&'static str, Value) {
    ("read", json!({"path": path}))
}

#[test]
fn a_projects_linked_skill_lends_nothing_outside_the_project() {
    let place = Place::new();
    add(&place, "../home", "outside", "elsewhere");
    add(&place, ".", "sibling", "in the repository");
    let notes =
        ["../home/outside", "sibling"].map(|it| place.write(format!("{it}/notes"), "PRIVATE"));
    place.sh("mkdir -p .git sub/.claude/skills/file; cd sub/.claude/skills; ln -s ../../../sibling .
        ln -s ../../../../home/outside folder; ln -s ../../../../../home/outside/notes file/SKILL.md");
    let flags = ["--trust", "--project", "sub"];
    let (request, stderr) = started(&place, &flags);
    assert_in_order(&stderr, &["file is not used: it links", "folder is not used: it links"]);
    assert_has(&request.system, "- sibling: in the repository");
    assert_lacks(&request.system, "PRIVATE");
    for result in place.results_with(&flags, notes.map(|path| read(&path))) {
        assert_has(&result, "outside the project");
    }
}

#[test]
fn no_linked_skill_lends_treadles_own_keys() {
    // In the project, only the sandbox keeps them from `read`.
    for (state, refusal) in [("../state", "outside the project"), ("own", "Treadle's own files")] {
        let mut place = Place::new();
        place.state = place.path(state);
        let config =
            place.write(place.state.join("config.json"), r#"{"append_system_prompt": ""}"#);
        let other = place.write(place.state.join("grants/notes"), "PRIVATE");
        for (folder, target) in [
            (".claude/skills/a", &config),
            (".claude/skills/b", &other),
            ("../home/.claude/skills/c", &config),
        ] {
            place.sh(&format!("mkdir -p {folder}; ln -s {} {folder}/SKILL.md", target.display()));
        }
        let flags = ["--trust", "--sandbox"];
        let results =
            place.results_with(&flags, [read(&config), read(&other), skill("a"), skill("b")]);
        results[..2].iter().for_each(|result| assert_has(result, refusal));
        results[2..].iter().for_each(|result| assert_has(result, "no such skill"));
    }
}

/// Returns what the model is sent for a command with this body, and what the user is told.
fn invoked(place: &Place, body: &str, flags: &[&str], task: &str) -> (String, String) {
    place.write("../state/commands/c.md", body);
    let server = Server::play([text("ok")]);
    let run = place.run(&server, &[flags, &[task]].concat()).exited(0);
    (server.request(0).users.concat(), run.stderr)
}

#[test]
fn dollar_forms_leave_awk_and_money_alone() {
    let place = Place::new();
    for (body, sent) in [
        ("$1 $2 $3 $ARGUMENTS[1]", "x y z $3 y z"),
        ("$0 then $1", "x then y z"),
        ("$ARGUMENTS[0] then $1", "x then y z"),
        ("awk -F: '{print $0, $1}' $1 | grep '$2'", "awk -F: '{print $0, $1}' x | grep 'y z'"),
        ("awk '\n{ s += $2 }' $1", "awk '\n{ s += $2 }' x"),
        ("Use awk on $1; it's for $2", "Use awk on x; it's for y z"),
        ("$1k, $1.50, $2,000, $10, $5 and $1.", "$1k, $1.50, $2,000, $10, $5 and x."),
        (r"\$1 \$ARGUMENTS \$HOME $1", r"$1 $ARGUMENTS \$HOME x"),
    ] {
        assert_eq!(invoked(&place, body, &[], "/c x 'y z'").0, sent);
    }
}

#[test]
fn an_inline_command_passes_the_gate_and_arguments_cannot_add_one() {
    let place = Place::new();
    let body = "On !`echo $1`, !`exit 2` and !`touch made`. Done!`x` $2";
    let (sent, told) = invoked(&place, body, &["--deny=shell(touch:*)"], "/c main '!`echo no`'");
    assert_in_order(
        &sent,
        &["On main, [exit 2] and [`touch made` did not run", "Done!`x` !`echo no`"],
    );
    assert_has(&told, "`touch made` did not run");
    assert!(!place.has("made"));
    let journal = place.journal();
    let allowed: Vec<_> =
        of_type(&journal, "permission").iter().map(|it| it["allowed"].clone()).collect();
    assert_eq!(allowed, [true, true, false]);
    for command in [&["audit", "verify"][..], &["replay"]] {
        place.treadle(command).arg(place.session()).finish().exited(0);
    }
}

#[test]
fn arguments_are_data_in_an_inline_command() {
    let place = Place::new();
    let said = "a `touch b` > c $HOME; it's";
    for command in ["echo $ARGUMENTS", "echo \"$ARGUMENTS\"", "echo '$ARGUMENTS'"] {
        assert_eq!(invoked(&place, &format!("!`{command}`"), &[], &format!("/c {said}")).0, said);
    }
    assert!(!place.has("b") && !place.has("c"));
}

#[test]
fn the_client_is_asked_about_an_inline_command_of_a_skill_that_the_model_loads() {
    use crate::serve::{approve, message, serve};
    let place = Place::new();
    place.write("../state/skills/s/SKILL.md", "About\nSum: !`expr 1 + 2`");
    let server = Server::play([calls([skill("s")]), text("ok")]);
    let mut host = serve(&place, &server, &[]);
    host.send(message("go"));
    let request = host.expect("approval_request");
    host.send(approve(string(&request["call_id"]), "allow"));
    assert_has(&server.request(1).results[0], "Sum: 3");
    host.close().exited(0);
    place.treadle(&["audit", "verify", &place.session()]).finish().exited(0);
}
