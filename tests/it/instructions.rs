//! The system prompt: the environment, and the instruction files.

use crate::harness::*;

/// The system prompt and the warnings of a run that starts in `folder`.
fn prompt_in(place: &Place, folder: &str) -> (String, String) {
    let server = Server::play([text("ok")]);
    let mut command = place.treadle(&["run", "go"]);
    let run = command.current_dir(place.path(folder)).model(&server).finish().exited(0);
    (server.request(0).system, run.stderr)
}

#[test]
fn the_prompt_says_where_the_model_is() {
    let place = Place::new();
    place.write("src/main.c", "");
    let (prompt, _) = prompt_in(&place, ".");
    assert_in_order(&prompt, &[place.project.to_str().unwrap(), "linux", "src/main.c"]);
}

#[test]
fn the_users_file_comes_first_then_the_root_down_to_the_working_folder() {
    let place = Place::new();
    place.sh("git init -q");
    for (folder, rule) in [
        ("../state", "<user>"),
        ("..", "<not: above>"),
        (".", "<root>"),
        ("a", "<middle>"),
        ("a/b", "<working>"),
        ("a/b/c", "<not: below>"),
        ("z", "<not: beside>"),
    ] {
        place.write(format!("{folder}/AGENTS.md"), rule);
    }
    let (prompt, _) = prompt_in(&place, "a/b");
    assert_in_order(&prompt, &["<user>", "<root>", "<middle>", "<working>"]);
    assert_lacks(&prompt, "<not: ");
}

#[test]
fn claude_md_is_used_only_where_there_is_no_agents_md() {
    let place = Place::new();
    place.write("CLAUDE.md", "<claude>");
    assert_has(&prompt_in(&place, ".").0, "<claude>");
    place.write("AGENTS.md", "<agents>");
    let (prompt, _) = prompt_in(&place, ".");
    assert_has(&prompt, "<agents>");
    assert_lacks(&prompt, "<claude>");
}

#[test]
fn a_cut_is_announced_to_both_the_model_and_the_user() {
    let place = Place::new();
    place.write("AGENTS.md", format!("<start>:{}<end>", "日本語".repeat(100_000)));
    let (prompt, warnings) = prompt_in(&place, ".");
    assert_in_order(&prompt, &["<start>", "日本語", "is cut"]);
    assert_lacks(&prompt, "\u{fffd}");
    assert_lacks(&prompt, "<end>");
    assert_in_order(&warnings, &["AGENTS.md", "is cut"]);
}

#[test]
fn a_file_that_cannot_be_used_is_skipped_with_a_warning() {
    for make in ["mkfifo AGENTS.md", "echo '<private>' > ../key; ln -s ../key AGENTS.md"] {
        let place = Place::new();
        place.sh(make);
        let (prompt, warnings) = prompt_in(&place, ".");
        assert_lacks(&prompt, "<private>");
        assert_has(&warnings, "AGENTS.md is not used");
    }
}

#[test]
fn imports_are_followed_inside_the_repository_and_under_the_rules() {
    let place = Place::new();
    place.sh("git init -q; ln -s ../outside.md link.md");
    place.write("AGENTS.md", "<agents>");
    place.write(
        ".claude/CLAUDE.md",
        "See @../docs/a.md, ask @sam.\r\n`@../code.md`\r\n```\r\n@../code.md\r\n```\r\n@../AGENTS.md",
    );
    place.write(
        "docs/a.md",
        "<a> @b.md @a.md @../link.md @../../outside.md @../.env @no.md @gone.md",
    );
    place.write("docs/b.md", "\u{FEFF}<b>");
    for name in ["code.md", "../outside.md", ".env", "docs/no.md"] {
        place.write(name, "<not>");
    }
    place.configure(json!({"deny": "read(no.md)"}));
    let (prompt, warnings) = prompt_in(&place, ".");
    assert_in_order(&prompt, &["<agents>", "ask @sam", "<a>", "<b>"]);
    assert_eq!([prompt.matches("<agents>").count(), prompt.matches("<not>").count()], [1, 0]);
    assert_in_order(
        &warnings,
        &["outside.md is not used", ".env is not", "no.md is not", "gone.md is not"],
    );
    assert_lacks(&warnings, "sam");
}

#[test]
fn claude_codes_other_files_and_ways_to_write_an_import_count() {
    let place = Place::new();
    place.write("AGENTS.md", "<agents>");
    place.write("CLAUDE.md", "@AGENTS.md <extra> **@a.md** @my\\ b.md#part <!-- @not.md -->");
    for name in ["a.md", "my b.md", "not.md", "CLAUDE.local.md", ".claude/rules/c/style.md"] {
        place.write(name, format!("<{name}>"));
    }
    let (prompt, _) = prompt_in(&place, ".");
    assert_in_order(
        &prompt,
        &["<agents>", "<extra>", "<a.md>", "<my b.md>", "local.md>", "style.md>"],
    );
    assert_lacks(&prompt, "<not.md>");
}

#[test]
fn a_folders_instructions_come_once_when_work_enters_it() {
    let place = Place::new();
    place.sh("git init -q; echo vendor > .gitignore");
    for folder in ["a", "a/b", "c", "d", "vendor/x"] {
        place.write(format!("{folder}/AGENTS.md"), format!("<{folder}>"));
        place.write(format!("{folder}/f"), "");
    }
    let read = |path: &str| call("read", json!({"path": path}));
    let steps = [
        read("a/b/f"),
        read("a/f"),
        shell("cat c/f vendor/x/f"),
        text("ok"),
        read("c/f"),
        text("ok"),
    ];
    let server = Server::play(steps);
    place.run(&server, &["go"]).exited(0);
    place.run(&server, &["-c", "on"]).exited(0);
    assert_in_order(&server.request(1).users.concat(), &["go", "<a>", "<a/b>"]);
    let last = server.request(5);
    assert_eq!(last.users.concat().matches('<').count(), 3);
    assert_has(&last.users[3], "<c>");
    assert_eq!(last.system, server.request(0).system);
    place.treadle(&["replay", &place.session()]).finish().exited(0);
}

#[test]
fn a_loaded_skill_and_a_folders_instructions_outlive_a_summary() {
    let place = Place::new();
    place.write(
        "../state/skills/s/SKILL.md",
        format!("House rules\n<skill>{}", " more".repeat(100)),
    );
    place.write("pkg/AGENTS.md", "<folder>");
    let server = Server::with(|request| match request.number {
        _ if request.tools.is_empty() => text("Notes."),
        0 => call("skill", json!({"name": "s"})),
        1 => call("ls", json!({"path": "pkg"})),
        number @ ..30 => {
            shell(&format!("seq {number} 1500")).saying(&"Thinking. ".repeat(400)).using(None)
        }
        _ => text("ok"),
    });
    place.run(&server, &["--context-window=20000", "go"]).exited(0);
    let requests = server.requests();
    assert!(requests.iter().filter(|request| request.tools.is_empty()).count() > 1);
    for request in requests[2..].iter().filter(|request| !request.tools.is_empty()) {
        let body = request.json.to_string();
        assert_eq!(
            ["<skill>", "<folder>"].map(|it| body.matches(it).count()),
            [1, 1],
            "{}",
            request.number
        );
    }
    place.treadle(&["audit", "verify", &place.session()]).finish().exited(0);
}

#[test]
fn the_model_is_told_its_situation_and_later_changes_leave_the_prompt_as_it_was() {
    let place = Place::new();
    place.sh("git init -qb topic; echo 1 > 'é a'; git add .; git -c user.name=t -c user.email=t@t commit -qm1
        echo 2 > 'é a'; touch new key.pem");
    let server = Server::play([text("ok"), text("ok"), text("ok"), text("ok")]);
    let run = |task, zone| {
        let mut command = place.treadle(&["run", "--check=test -f new", "--deny=read(*.pem)"]);
        command.args(task).env("TZ", zone).model(&server).finish().exited(0);
    };
    let today = |zone| place.sh(&format!("TZ={zone} date +%F")).trim().to_owned();
    run(&["one"][..], "WEST+12");
    let first = server.request(0).system;
    let date = today("WEST+12");
    assert_in_order(
        &first,
        &["git history", "Nobody attends", "test -f new", &date, "topic", "M é a, ?? new, 1 more"],
    );
    assert_lacks(&first, "sandbox");
    assert_has(&json!(of_type(&place.journal(), "settings")).to_string(), "M é a");
    place.sh("git checkout -qb other; touch newer");
    run(&["-c", "two"], "EAST-14");
    run(&["-c", "three"], "EAST-14");
    let last = server.request(2);
    assert_eq!(last.system, first);
    let update = format!("[Today is {}. The git branch is other.]", today("EAST-14"));
    assert_eq!(last.users, ["one", &update, "two", "three"]);
    if !lacks_landlock() {
        let mut host = crate::serve::serve(&place, &server, &["--allow-net=a.test:443"]);
        crate::serve::turn(&mut host, "go");
        assert_in_order(
            &server.request(3).system,
            &["A user attends", "$TMPDIR", "only a.test:443"],
        );
    }
}
