//! How the rules treat everyday commands, and the other spellings of denied ones.

use super::*;

/// Returns those of the commands that do not run, in a project as people have them.
fn stopped<'a>(flags: &[&str], commands: &[&'a str]) -> Vec<&'a str> {
    let place = Place::new();
    place.write(place.home.join(".gitconfig"), "[user]\nname = a\nemail = a@b\n");
    place.sh("git init -qb main; mkdir -p src tests docs .venv/lib node_modules/m
        printf '.env\\n.venv\\nnode_modules\\n' > .gitignore; echo K= > .env.example; echo '{}' > package.json
        for f in README.md Cargo.toml Makefile data.csv app.log src/main.py src/util.py src/lib.rs \
            tests/test_main.py docs/guide.md .venv/lib/ca.pem node_modules/m/i.js; do echo a,1 > $f; done
        git add .; git commit -qm one");
    let server = Server::play([calls(commands.iter().map(|it| sh(it))), text("done")]);
    place.run(&server, &[flags, &["--context-window=1000000", "go"]].concat()).exited(0);
    let results = server.request(1).results;
    assert_eq!(results.len(), commands.len());
    let denied = commands.iter().zip(results).filter(|(_, told)| told.starts_with("Denied"));
    denied.map(|(command, _)| *command).collect()
}

#[test]
fn under_a_tenth_of_harmless_commands_are_stopped() {
    let commands = Vec::from_iter(include_str!("harmless.txt").lines());
    assert_eq!(commands.len(), 150);
    for mode in ["auto", "plan"] {
        let stopped = stopped(&["--approval-mode", mode], &commands);
        eprintln!("{mode} stops {}: {stopped:#?}", stopped.len());
        assert!(stopped.len() < 15);
    }
}

#[test]
fn no_command_that_changes_runs_or_reads_outside_is_cleared() {
    let commands = Vec::from_iter(include_str!("harmful.txt").lines());
    for mode in ["auto", "plan"] {
        let stopped = stopped(&["--approval-mode", mode], &commands);
        let cleared = Vec::from_iter(commands.iter().filter(|it| !stopped.contains(it)));
        assert!(cleared.is_empty(), "{cleared:#?}");
    }
}

#[test]
fn a_search_is_stopped_only_if_it_would_read_a_denied_file() {
    let reading = [
        "grep -r a .",
        "grep -r a --include='*.pem' .",
        "grep -r a --exclude=b --include='*.py' .",
        "rg -u a",
        "rg --hidden -g '*' a",
        "rg a .venv/lib",
        "find . -exec cat {} +",
        "cat {README.md,.venv/lib/ca.pem}",
    ];
    let passing =
        ["grep -rn a --include=*.py .", "grep -r a --exclude-dir=.venv", "rg a", "git diff"];
    assert_eq!(stopped(&["--deny=read(*.pem)"], &[&reading[..], &passing].concat()), reading);
}

#[test]
fn deny_rules_see_through_other_spellings_and_wrappers() {
    let rules = [
        "rm -rf",
        "git push --force",
        "git branch -D",
        "git commit --no-verify",
        "npm install",
        "pip install",
    ];
    let rules = rules.map(|rule| format!("--deny=shell({rule}:*)"));
    let denied = "rm -Rf x ¦ rm --recursive --force x ¦ rm x --rec -f ¦ git push -f ¦ git push -uf o ¦ \
        git push o +main ¦ git push --mirror ¦ git -c alias.p=push p -f ¦ git branch --delete -f x ¦ \
        git commit -nm x ¦ npm i x ¦ pip3 install x ¦ python3 -m pip install x ¦ setsid rm -rf x ¦ \
        setsid -w sh -c 'cd . && rm -fr x' ¦ flock f -c 'rm -rf x' ¦ ionice -c3 taskset 1 rm -rf x ¦ \
        uv run --no-sync rm -rf x ¦ rm {-r,-f} x ¦ nohup setsid env rm -Rf x";
    let allowed = "rm -r x ¦ rm -f x ¦ git push ¦ git push --follow-tags ¦ git branch -d x ¦ \
        git commit -m x ¦ npm -v ¦ setsid true ¦ echo rm -rf ¦ python3 -c 'print(\"rm -rf\")'";
    let [denied, allowed] = [denied, allowed].map(|list| Vec::from_iter(list.split(" ¦ ")));
    let flags = Vec::from_iter(rules.iter().map(String::as_str));
    assert_eq!(stopped(&flags, &[&denied[..], &allowed].concat()), denied);
}
