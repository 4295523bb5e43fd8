//! Allow, ask and deny rules, on commands and on paths.

use super::*;

#[test]
fn every_part_of_a_command_must_be_allowed() {
    let place = Place::new();
    place.write("f", "a\n");
    let flags = ["--safe", "--allow=shell(git:*)", "--allow=Bash(grep *)", "--allow=SHELL(head:*)"];
    let cases = [
        (sh("grep a f | head"), Runs),
        (sh("git --version 2>&1; cd . && git log"), Runs),
        (sh("git log && touch x"), Asks),
        (sh("git log\ntouch x"), Asks),
        (sh("git log `touch x`"), Asks),
        (sh("git log > x"), Asks),
        (sh("gitk"), Asks),
        (sh("./git log"), Asks),
        (sh("PATH=. git log"), Asks),
    ];
    let by = trial(&place, &flags, &cases).by;
    assert_eq!(by[1], json!({"rule": {"rule": "shell(git:*)", "source": "--allow"}}));
    assert!(!place.has("x"));
}

#[test]
fn an_allow_rule_means_no_more_than_it_says() {
    let place = Place::new();
    let flags = [
        "--safe",
        "--allow=shell(touch one)",
        "--allow=shell(touch \"a b\":*)",
        "--allow=shell(touch c\ntrue d)",
        "--allow=shell(echo run test:*)",
        "--allow=edit(src/**)",
    ];
    place.sh("mkdir src other; ln -s ../other src/link");
    let cases = [
        (sh("touch  'one'"), Runs),
        (sh("touch one two"), Asks),
        (sh("touch 'a b' e"), Runs),
        (sh("touch a b"), Asks),
        (sh("touch c true d"), Asks),
        (sh("echo run test:unit"), Runs),
        (sh("echo run tests"), Asks),
        (write("src/deep/a"), Runs),
        (write("lib/src/a"), Asks),
        (write("src/../a"), Asks),
        (write("src/link/a"), Asks),
    ];
    trial(&place, &flags, &cases);
}

#[test]
fn deny_wins_in_every_mode_and_the_journal_names_its_file() {
    for mode in ["plan", "manual", "auto-edit", "auto", "full-access"] {
        let place = Place::new();
        let file = place.configure(json!({"permissions": {"deny": ["Bash(cat:*)"]}}));
        let flags = ["--approval-mode", mode, "--allow=shell(cat a)", "--ask=shell"];
        let by = trial(&place, &flags, &[(sh("cat a"), Denied)]).by;
        assert_eq!(by[0], json!({"rule": {"rule": "Bash(cat:*)", "source": file}}));
    }
}

#[test]
fn a_denied_command_is_found_in_its_usual_spellings() {
    let place = Place::new();
    place.write("kept/a", "a\n");
    let denied = [
        "rm -rf kept",
        "rm -f -r kept",
        "true && /bin/rm -fr kept",
        "echo $(rm -rf kept)",
        "env A=1 timeout 5 rm -rf kept",
        "echo kept | xargs rm -rf",
        "sh -c 'rm -rf kept'",
        "find . -name kept -exec rm -rf {} +",
        "for d in kept; do rm -rf $d; done",
        "git -C . push origin --force",
    ];
    let mut cases = denied.map(|line| (sh(line), Denied)).to_vec();
    cases.extend(["R=rm; $R -rf kept", "rm $FLAGS kept"].map(|line| (sh(line), Asks)));
    cases.extend(["echo rm -rf kept", "rm -f absent", "git log"].map(|line| (sh(line), Runs)));
    trial(&place, &["--deny=shell(rm -rf:*)", "--deny=shell(git push --force:*)"], &cases);
    assert!(place.has("kept/a"));
}

#[test]
fn an_ask_rule_asks_whatever_allows_the_call() {
    let place = Place::new();
    place.write("notes/a", "hidden\n");
    let cases = [
        (sh("touch f"), Asks),
        (read("notes/a"), Asks),
        (("grep", json!({"pattern": "hid"})), Runs),
    ];
    let flags = ["--allow=*", "--ask=shell(touch:*)", "--ask=read(notes/**)"];
    assert_lacks(&trial(&place, &flags, &cases).told[2], "hidden");
}

#[test]
fn a_rule_on_reading_binds_every_tool_and_the_resolved_path() {
    let place = Place::new();
    place.write("keys/site.pem", "swordfish\n");
    place.write("keys/readme", "about swords\n");
    place.sh("ln -s keys/site.pem plain; git init -q; git add .");
    let edit = json!({"path": "keys/site.pem", "old_string": "sword", "new_string": "x"});
    let mut cases = vec![
        (("grep", json!({"pattern": "sword"})), Runs),
        (("find", json!({"pattern": "*"})), Runs),
        (("ls", json!({"path": "keys"})), Runs),
        (read("keys/../keys/./site.pem"), Denied),
        (read("plain"), Denied),
        (("grep", json!({"pattern": "sword", "path": "plain"})), Denied),
        (("edit", edit), Denied),
        (write("keys/site.pem"), Denied),
    ];
    let commands = [
        "cat keys/site.pem",
        "cd keys && head *",
        "base64 < plain",
        "grep -r sword keys",
        "cp -r keys copy",
        "unknown-program keys/site.pem",
        "find keys -type f -exec cat {} +",
        "git show :keys/site.pem",
        "git grep sword",
    ];
    cases.extend(commands.map(|line| (sh(line), Denied)));
    cases.push((sh("cat $(echo plain)"), Asks));
    let told = trial(&place, &["--deny=Read(*.pem)"], &cases).told;
    for told in &told[..3] {
        assert_has(told, "readme");
        assert_lacks(told, "site.pem");
    }
    assert_lacks(&told.concat(), "swordfish");
}

#[test]
fn a_protected_file_stands_in_gits_way_only_if_git_tracks_it() {
    for (setup, fate) in [
        ("true", Runs),
        ("git add -f .env", Denied),
        ("git add -f .env; git update-index --split-index", Denied),
        ("git add -f .env; git update-index --index-version 4", Denied),
        ("git update-index --index-version 4", Runs),
    ] {
        let place = Place::new();
        place.sh("git init -q; echo A=1 > .env; echo .env > .gitignore; git add .");
        place.sh(setup);
        let cases = [
            (sh("git diff --cached"), fate),
            (sh("git diff .env .gitignore"), Denied),
            (sh("git grep --no-index A"), Denied),
        ];
        trial(&place, &["--approval-mode=auto", "--deny=read(.env)"], &cases);
    }
}

#[test]
fn a_rule_on_editing_binds_commands_that_name_the_file() {
    let place = Place::new();
    place.write("src/a", "old\n");
    place.write("b", "b\n");
    let commands = [
        "echo x >> src/a",
        "echo x | tee src/new",
        "sed -i s/old/new/ src/a",
        "cp b src/a",
        "cp b src",
        "mv b empty/",
        "mv src/a c",
        "cd src; rm a",
    ];
    let mut cases = commands.map(|line| (sh(line), Denied)).to_vec();
    cases.extend([(write("src/a"), Denied), (read("src/a"), Runs), (sh("cp src/a c"), Runs)]);
    place.sh("mkdir -p empty other/src");
    cases.extend(
        ["rm -r src", "mv src c", "cp -r other/. .", "cp -rT other .", "cp -r other/src ."]
            .map(|line| (sh(line), Asks)),
    );
    cases.extend(["cp src/a .", "mkdir -p src"].map(|line| (sh(line), Runs)));
    trial(&place, &["--deny=edit(src/**)", "--deny=edit(empty/**)"], &cases);
    assert_eq!(place.sh("ls src; cat src/a"), "a\nold\n");
}

#[test]
fn a_patch_is_judged_by_every_path_in_it() {
    let place = Place::new();
    place.write("a", "old\n");
    let patch = |body: &str| {
        ("apply_patch", json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")}))
    };
    let cases = [
        (patch("*** Add File: b\n+b\n*** Add File: src/b\n+b"), Denied),
        (patch("*** Update File: a\n*** Move to: src/a\n@@\n-old\n+new"), Denied),
    ];
    trial(&place, &["--tools=apply_patch", "--deny=write(src/**)"], &cases);
    assert_eq!(place.sh("ls"), "a\n");
}

#[test]
fn a_denied_path_may_be_written_in_any_usual_way() {
    let place = Place::new();
    let file = place.write("app/[id]/key.pem", "x\n");
    place.write("free", "x\n");
    let (absolute, doubled) = (format!("{}", file.display()), format!("/{}", file.display()));
    for pattern in [
        "key.pem",
        "app",
        "app/",
        "./app/**",
        "/app/**",
        "**/*.{pem,key}",
        "app/[id]/*",
        "\"*.pem\"",
        " *.pem ",
        "~/../project/app/**",
        &absolute,
        &doubled,
    ] {
        let cases = [(read("app/[id]/key.pem"), Denied), (read("free"), Runs)];
        trial(&place, &[&format!("--deny=read({pattern})")], &cases);
    }
}

#[test]
fn a_rule_that_would_silently_match_nothing_stops_the_start() {
    let place = Place::new();
    for (rule, cause) in [
        ("shel(rm:*)", "did you mean `shell`"),
        ("shell(rm:*", "must end with `)`"),
        ("read()", "brackets are empty"),
        ("read(a),read(b)", "several rules"),
        ("read(*.pem, *.key)", "{a,b}"),
        ("read(*.{pem,key)", "never closed"),
        ("read(key[0-9)", "never closed"),
        ("read($HOME/.ssh/**)", "~/"),
        ("edit(!src/**)", "negated"),
        ("mcp__db__query(drop)", "takes no pattern"),
    ] {
        let file = place.configure(json!({"deny": ["mcp__db__query", rule]}));
        let message = refused(&mut place.treadle(&["run"]), 1);
        assert_in_order(&message, &[file.to_str().unwrap(), "deny", rule, cause]);
        let message = refused(&mut place.treadle(&["run", "--bare", "--allow", rule]), 2);
        assert_in_order(&message, &["--allow", rule, cause]);
    }
}
