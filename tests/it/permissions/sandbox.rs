//! What the kernel keeps a command from doing.

use super::*;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixListener;

fn succeeded(told: &[String]) -> Vec<bool> {
    told.iter().map(|told| told.ends_with("[exit 0]")).collect()
}

#[test]
fn commands_write_only_in_the_project_and_a_private_folder() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    place.write("../outside/old", "old\n");
    place.sh("mkdir ../added; ln -s ../outside link");
    let working = [
        "mkdir -p a/b && echo x > a/b/c && rm -r a/b && git init -q && git add .",
        "echo x > \"$TMPDIR/t\" && cat \"$TMPDIR/t\" >/dev/null && echo x >/dev/stderr",
        "touch ../added/new",
        "cat ../outside/old",
    ];
    let blocked = [
        "touch ../outside/new",
        "echo x >> link/old",
        "rm ../outside/old",
        "mv ../outside/old .",
        "ln ../outside/old hard",
        "touch ~/new",
        "touch \"$TMPDIR/../new\"",
    ];
    let cases: Vec<_> = working.iter().chain(&blocked).map(|line| (sh(line), Runs)).collect();
    let told = trial(&place, &["--sandbox", "--add-dir=../added"], &cases).told;
    assert_eq!(succeeded(&told), [&[true; 4][..], &[false; 7]].concat(), "{told:#?}");
    assert_in_order(&told[4], &["the sandbox refused writing /", "/outside/new. Temporary"]);
    assert_eq!(place.sh("ls ../outside; cat link/old; ls ../tmp; ls ../home"), "old\nold\n");
}

#[test]
fn a_pipe_beside_the_state_folder_holds_up_no_command() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    place.sh("mkfifo ../pipe");
    assert_eq!(succeeded(&trial(&place, &["--sandbox"], &[(sh("true"), Runs)]).told), [true]);
}

#[test]
fn read_only_binds_commands_and_file_tools() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    place.configure(json!({"sandbox": "read-only"}));
    let cases = [(sh("touch a"), Runs), (sh("touch \"$TMPDIR/a\""), Runs), (write("b"), Denied)];
    let tried = trial(&place, &["--sandbox"], &cases);
    assert_eq!(succeeded(&tried.told), [false, true, false]);
    assert_eq!(tried.by[2], json!({"guard": "the sandbox is read-only"}));
    assert_eq!(place.sh("ls"), "");
    trial(&place, &["--no-sandbox"], &[(sh("touch a"), Runs), (write("b"), Runs)]);
    assert_eq!(place.sh("ls"), "a\nb\n");
}

#[test]
fn the_network_is_closed_unless_granted() {
    if lacks_landlock() {
        return;
    }
    for (flags, reached) in [(&["--sandbox"][..], 0), (&["--sandbox", "--sandbox-network"], 1)] {
        let (place, other) = (Place::new(), Server::with(|_| text("hello")));
        let client =
            format!("{TREADLE} run --bare --ephemeral --retries=0 --base-url={} hi", other.url());
        let told = trial(&place, flags, &[(sh(&client), Runs)]).told;
        assert_eq!(other.requests().len(), reached, "{told:?}");
        assert_has(&told[0], ["not permitted", "hello"][reached]);
    }
}

#[test]
fn a_unix_socket_is_closed_even_with_the_network() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let (listener, (heard, lines)) =
        (UnixListener::bind(place.path("socket")).unwrap(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        let mut client = BufReader::new(listener.accept().unwrap().0).lines();
        heard.send(client.next().unwrap().unwrap())
    });
    let cases = [(sh("git credential-cache --socket=\"$PWD/socket\" exit"), Runs)];
    let told = trial(&place, &["--sandbox", "--sandbox-network"], &cases).told;
    assert_has(&told[0], "not permitted");
    assert!(lines.try_recv().is_err());
    trial(&place, &[], &cases);
    assert_eq!(lines.recv_timeout(PATIENCE).unwrap(), "action=exit");
}

#[test]
fn treadles_keys_and_journals_are_out_of_reach() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    place.configure(json!({"retries": 3}));
    let cases = [
        (sh("cat ../state/config.json"), Runs),
        (sh("cat ../state/sessions/*"), Runs),
        (sh("rm ../state/sessions/*"), Runs),
        (sh("seq 100000"), Runs),
        (sh("tail -n 1 ../state/output/*/1.txt"), Runs),
    ];
    let tried = trial(&place, &["--sandbox"], &cases);
    assert_eq!(succeeded(&tried.told), [false, false, false, true, true], "{:#?}", tried.told);
    assert_eq!(tried.run.stderr, "");

    let cases = [
        (read("state/config.json"), Denied),
        (write("state/hooks.json"), Denied),
        (("grep", json!({"pattern": "retries"})), Runs),
    ];
    let inside = trial(&place, &["--sandbox", "--project=.."], &cases);
    assert_lacks(&inside.told[2], "config.json");
    assert_has(&inside.run.stderr, "cannot keep commands from Treadle's keys and journals");
}

#[test]
fn a_confined_command_runs_unasked_outside_manual_and_plan() {
    if lacks_landlock() {
        return;
    }
    for (mode, fate) in [("plan", Denied), ("manual", Asks), ("auto-edit", Runs), ("auto", Runs)] {
        let place = Place::new();
        place.write(".env", "A=1\n");
        let cases = [(sh("touch a"), fate), (sh("cat .env"), Asks), (sh("rm .env"), Denied)];
        trial(&place, &["--sandbox", "--approval-mode", mode, "--deny=shell(rm:*)"], &cases);
    }
}

#[test]
fn leaving_the_sandbox_takes_a_justification_and_a_permission() {
    if lacks_landlock() {
        return;
    }
    for (flags, fate) in [
        (&["--allow=shell"][..], Asks),
        (&["--allow-escalation"], Runs),
        (&["--allow-escalation", "--approval-mode=auto"], Asks),
        (&["--allow-escalation", "--plan"], Denied),
    ] {
        let place = Place::new();
        trial(&place, &[flags, &["--sandbox"]].concat(), &[(escalate("touch ../out"), fate)]);
        assert_eq!(place.has("../out"), fate == Runs);
    }
    let place = Place::new();
    let silent = ("shell", json!({"command": "touch ../out", "escalate": true}));
    let told = place.results_with(&["--sandbox", "--allow-escalation"], [silent]);
    assert_has(&told[0], "needs a `justification`");

    let (place, mut terminal) = (Place::new(), Terminal::new());
    let server = Server::play([calls([escalate("touch ../out"), sh("touch ../next")]), text("ok")]);
    let run = terminal.treadle(&place, &["run", "--sandbox", "go"]).model(&server).start();
    assert_has(&terminal.read_until("[N]o? "), "leave the sandbox: it has to");
    terminal.type_in("y\n");
    terminal.read_to_end();
    run.wait().exited(0);
    assert_eq!([place.has("../out"), place.has("../next")], [true, false]);
}

#[test]
fn a_sandbox_that_cannot_be_had_is_an_error() {
    if lacks_strace() {
        return;
    }
    let place = Place::new();
    let mut run = place.program("strace");
    run.args(["-f", "-o", "../trace", "-e", "inject=landlock_create_ruleset:error=ENOSYS"]);
    let message = refused(run.args([TREADLE, "run", "--sandbox"]), 1);
    assert_in_order(&message, &["the sandbox is unavailable", "--no-sandbox"]);
}

#[test]
fn leaving_is_offered_only_where_somebody_can_allow_it() {
    if lacks_landlock() {
        return;
    }
    for (flag, is_offered) in [("--strict", false), ("--allow-escalation", true)] {
        let server = Server::play([shell("touch ../tmp/out"), text("ok")]);
        let run = Place::new().run(&server, &["--sandbox", flag, "go"]).exited(0);
        assert_eq!(server.request(0).json.to_string().contains("escalate"), is_offered);
        assert_eq!(server.request(1).results[0].contains("escalate"), is_offered);
        assert_in_order(&run.stderr, &["the sandbox refused writing /", "; --add-dir /"]);
    }
}

#[test]
fn terminals_and_shared_memory_work_and_those_of_others_stay_closed() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let theirs = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let name = theirs.path().display();
    let mut terminal = place.program("script");
    terminal.args(["-qec", "tty > ../named; cat > /dev/null", "/dev/null"]);
    place.sh("mkfifo ../named");
    let _terminal = terminal.start();
    place.sh("cat ../named > ../tty");
    let made = [
        python(
            "m, s = os.openpty(); os.write(os.open(os.ttyname(s), os.O_WRONLY), b'42'); print(os.read(m, 2))",
        ),
        sh("script -qec 'echo hello > /dev/tty' /dev/null"),
        python("import multiprocessing as m; print(m.Pool(2).map(abs, [-42]))"),
        sh(&format!("echo mine > {name}.own")),
        sh(&format!("echo too >> {name}.own; cat {name}.own")),
        sh(&format!("echo x > {name} || rm {name} || ln {name} {name}.link")),
        sh("echo x > $(cat ../tty)"),
    ];
    let told = told(&place, &["--sandbox"], made);
    assert_eq!(succeeded(&told), [true, true, true, true, true, false, false], "{told:#?}");
    assert_in_order(
        &told.concat(),
        &[
            "b'42'",
            "hello",
            "[42]",
            "mine\ntoo\n",
            "refused writing /dev/shm/",
            "refused writing /dev/pts/",
        ],
    );
    assert_eq!(place.sh(&format!("ls -s {name}*")), format!("0 {name}\n"));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_32_bit_program_runs_and_is_confined_like_any_other() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    // It creates a file, asks for a datagram socket of Unix, and exits with the error's number.
    place.write(
        "p.s",
        ".globl _start\n_start: mov $8,%eax; mov $name,%ebx; mov $0600,%ecx; int $0x80
        mov $359,%eax; mov $1,%ebx; mov $2,%ecx; mov $0,%edx; int $0x80
        neg %eax; mov %eax,%ebx; mov $1,%eax; int $0x80\nname: .asciz \"made\"\n",
    );
    place.sh("cc -m32 -nostdlib -static p.s -o p");
    assert_eq!(told(&place, &["--sandbox"], [sh("./p")]), ["[exit 1]"]);
    assert_eq!(
        of_type(&place.journal(), "result")[0]["outcome"]["observed"]["wrote"],
        json!(["made"])
    );
}

#[test]
fn git_works_in_a_linked_worktree_and_its_pointer_cannot_be_turned_elsewhere() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    place.write(place.home.join(".gitconfig"), "[user]\nname = a\nemail = a@b\n");
    place.sh("git init -q; git commit -q --allow-empty -m one; git tag old; git pack-refs; git worktree add -q ../tree; git worktree add -q ../other");
    let flags = ["--sandbox", "--project=../tree"];
    let made = [
        sh(
            "echo a > a; git add a && git commit -qm two && git checkout -qb next && git tag -d old",
        ),
        sh("git config core.fsmonitor x || touch $(git rev-parse --git-common-dir)/hooks/x"),
        sh("sed -i s/tree$/other/ .git"),
    ];
    assert_eq!(succeeded(&told(&place, &flags, made)), [true, false, true]);
    assert_eq!(place.sh("git log -1 --format=%s next; git tag"), "two\n");
    assert_eq!(succeeded(&told(&place, &flags, [sh("git add a")])), [false]);
}

#[test]
fn the_kernel_enforces_deny_rules_outside_and_strict_hides_credentials() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let files =
        ["../vault/a/b", "../keys/x.pem", "../keys/x.txt", "../home/.ssh/id", "../home/.netrc"];
    for file in files {
        place.write(file, "seen\n");
    }
    place.write(
        "look.sh",
        format!("for f in {}; do cat $f || echo no; done 2>/dev/null; env", files.join(" ")),
    );
    let root = place.root.display();
    let rules =
        [format!("--deny=read(/{root}/vault/**)"), format!("--deny=read(/{root}/keys/*.pem)")];
    for (level, home) in [("--sandbox", "seen\nseen\n"), ("--sandbox=strict", "no\nno\n")] {
        let mut run = place.treadle(&["run", level, &rules[0], &rules[1]]);
        run.envs([
            ("GH_TOKEN", "t"),
            ("PGPASSWORD", "p"),
            ("MYSQL_PWD", "p"),
            ("DB", "pg://u:p@h/d"),
            ("GIT_AUTHOR_NAME", "a"),
        ]);
        let told = trial_of(&place, &mut run, &[(sh("sh look.sh"), Runs)]).told.concat();
        assert!(told.starts_with(&format!("no\nno\nseen\n{home}")), "{told}");
        assert_has(&told, "GIT_AUTHOR_NAME=a");
        for variable in ["GH_TOKEN=", "PGPASSWORD=", "MYSQL_PWD=", "DB=pg"] {
            assert_eq!(told.contains(variable), level == "--sandbox", "{variable}");
        }
    }
}

#[test]
fn caches_can_be_written_are_kept_for_the_project_and_are_not_the_users() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    place.write("../home/.cargo/registry/cache/r/a.crate", "theirs\n");
    let fill = "mkdir -p $PIP_CACHE_DIR; echo x >> $PIP_CACHE_DIR/f; wc -l < $PIP_CACHE_DIR/f";
    for (level, lines) in [("--sandbox", "1"), ("--sandbox", "2"), ("--sandbox=strict", "1")] {
        assert_eq!(told(&place, &[level], [sh(fill)]), [format!("{lines}\n[exit 0]")]);
    }
    let poison = "cd $CARGO_HOME/registry/cache/r; cat a.crate; echo bad > a.crate; rm a.crate; echo own > a.crate";
    let told = told(&place, &["--allow-net=example.test"], [sh(poison)]).concat();
    assert!(told.starts_with("theirs\n") && told.ends_with("[exit 0]"), "{told}");
    assert_eq!(place.read("../home/.cargo/registry/cache/r/a.crate"), "theirs\n");
}

#[test]
fn inside_another_sandbox_it_closes_every_socket_and_says_so() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let serve = json!({"name": "shell", "arguments": {"command": "python3 -c 'import socket; socket.socket()'"}});
    place.write("script.json", json!([{"calls": [serve]}, "done"]).to_string());
    let inner = format!("{TREADLE} run --bare --ephemeral --provider=script --model=script.json");
    let made = [
        sh(&format!("{inner} --sandbox go")),
        sh(&format!("{inner} --observe go")),
        sh(&format!("{TREADLE} status --bare --sandbox")),
    ];
    let told = told(&place, &["--observe"], made);
    assert_in_order(&told[0], &["commands go unobserved", "✗ shell", "[exit 0]"]);
    assert_in_order(&told[1], &["commands cannot be observed here", "[exit 1]"]);
    assert_in_order(&told[2], &["\"missing\"", "seccomp gives no listener"]);
}

#[test]
fn a_file_that_appears_beside_a_hidden_one_can_be_read_by_the_next_command() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let server = Server::play([shell("true"), shell("cat ../new").held(), text("ok")]);
    let run = place.treadle(&["run", "--sandbox", "go"]).model(&server).start();
    server.request(1);
    place.write("../new", "new\n");
    server.release();
    run.wait().exited(0);
    assert_eq!(server.request(2).results[1], "new\n[exit 0]");
}

#[test]
fn a_session_that_goes_on_without_its_sandbox_says_so() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let server = Server::with(|_| text("ok"));
    place.run(&server, &["one"]).exited(0);
    place.run(&server, &["-c", "--sandbox=strict", "two"]).exited(0);
    assert_has(&place.run(&server, &["-c", "three"]).exited(0).stderr, "--sandbox=strict keeps it");
    let shown = place.treadle(&["audit", "show", &place.session()]).finish().stdout;
    assert_has(&shown, "Sandbox  off; then strict, network closed; then off\n");
}
