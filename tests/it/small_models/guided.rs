//! The guided steps of a tiny model. The server plays its answers to the separate questions.

use crate::harness::*;

fn choose(tool: &str) -> Step {
    call(tool, json!({}))
}

/// Runs a guided task, whose journal must verify and replay. Returns the run and the requests.
fn guided(
    place: &Place,
    args: &[&str],
    steps: impl IntoIterator<Item = Step>,
) -> (Finished, Vec<Request>) {
    let server = Server::play(steps);
    let run = place.run(&server, &[&["--guided"], args].concat());
    place.treadle(&["audit", "verify", &place.session()]).finish().exited(0);
    assert_lacks(&place.treadle(&["replay", &place.session()]).finish().stderr, "diverges");
    (run, server.requests())
}

#[test]
fn only_a_tiny_model_is_guided_by_default() {
    let is_guided = |flags: &[&str], parameters: u64| {
        let listed =
            json!({"data": [{"id": "m", "meta": {"n_ctx": 8192, "n_params": parameters}}]});
        let server = Server::with(|_| text("ok")).listing(status(200, &[], &listed.to_string()));
        let place = Place::new();
        place.run(&server, &[flags, &["go"]].concat()).exited(0);
        !server.request(0).tools.contains(&"shell".into())
    };
    let local = "--provider=llamacpp";
    assert!(is_guided(&[local], 350_000_000));
    assert!(is_guided(&[local, "--context-window=4096"], 350_000_000));
    assert!(is_guided(&["--context-window=8192", "--model=qwen3:0.6b"], 0));
    assert!(!is_guided(&[local], 8_000_000_000));
    assert!(!is_guided(&[local, "--guided=false"], 350_000_000));
    assert!(!is_guided(&["--context-window=8192", "--model=qwen2.5-7b-1m"], 0));
}

#[test]
fn a_rewrite_is_begun_for_the_model_and_only_what_was_asked_reaches_the_file() {
    let place = Place::new();
    place.write("a.ini", "\u{FEFF}[job]\r\ncopies = 2\r\nduplex = on\r\nsize = A4\r\ntray = 2");
    let doubled = text("[job]\ncopies = 2\ncopies = 1\nduplex = on\nsize = A4\ntray = 2\n");
    let sloppy = text("[job]\ncopies = 1\nduplex = off\ntray = 1\n```\nDone!");
    let (run, heard) =
        guided(&place, &["把a.ini里的copies改成1"], [choose("edit_file"), doubled, sloppy]);
    assert_eq!(
        place.read("a.ini"),
        "\u{FEFF}[job]\r\ncopies = 1\r\nduplex = on\r\nsize = A4\r\ntray = 2"
    );
    assert_has(&run.exited(0).stdout, "Changed a.ini");
    assert_eq!((heard.len(), &heard[1].replies[..]), (3, &["```ini\n".to_owned()][..]));
    let journal = place.journal();
    assert!(of_type(&journal, "reply").iter().all(|reply| reply["composed"] == true));
    assert_eq!(of_type(&journal, "intent")[0]["files"][0]["path"], "a.ini");
}

#[test]
fn of_a_long_file_only_the_part_that_the_task_names_is_shown() {
    let place = Place::new();
    let sections = |mailer| -> String {
        let name = |n| if n == 150 { "mailer".into() } else { format!("queue{n}") };
        (0..300)
            .map(|n| format!("[{}]\nworkers = {}\n\n", name(n), if n == 150 { mailer } else { 3 }))
            .collect()
    };
    place.write("q.ini", sections(3));
    let steps = [choose("edit_file"), text("[mailer]\nworkers = 8")];
    let (run, heard) = guided(&place, &["Raise workers to 8 for the mailer in q.ini"], steps);
    run.exited(0);
    assert_lacks(&heard[1].users[0], "queue");
    assert_eq!(place.read("q.ini"), sections(8));
}

#[test]
fn a_guided_change_passes_the_gate() {
    for flag in ["--deny=edit(a.txt)", "--safe", "--plan"] {
        let place = Place::new();
        place.write("a.txt", "one\n");
        let steps = [choose("edit_file"), text("two"), text("No."), text("No.")];
        guided(&place, &[flag, "Make it two in a.txt"], steps).0.exited(0);
        assert_eq!(place.read("a.txt"), "one\n", "{flag}");
    }
    let place = Place::new();
    place.write("key.pem", "private\n");
    let (_, heard) =
        guided(&place, &["--deny=read(*.pem)", "Show key.pem"], [(); 3].map(|()| text("No.")));
    assert!(heard.iter().all(|request| !request.json.to_string().contains("private")));
}

#[test]
fn under_a_check_each_attempt_starts_afresh_and_a_failure_leaves_the_file_as_it_was() {
    const CHECK: &str = "--check=grep -qx 'x = 3' a.c || { echo a.c:1: error; exit 1; }";
    let attempt = |values: &[u32]| {
        let place = Place::new();
        place.write("a.c", "x = 0\n");
        let steps = values.iter().map(|value| text(&format!("x = {value}")));
        let (run, heard) = guided(&place, &[CHECK, "It does not build"], steps);
        assert!(
            heard.iter().all(|it| it.users[0].contains("x = 0") && it.users[0].contains("a.c:1"))
        );
        (run, place.read("a.c"))
    };
    let (run, left) = attempt(&[1, 1, 2, 3]);
    run.exited(0);
    assert_eq!(left, "x = 3\n");
    let (run, left) = attempt(&[1, 2, 4]);
    assert_has(&run.exited(3).stdout, "could not");
    assert_eq!(left, "x = 0\n");
}

#[test]
fn a_command_has_only_paths_that_the_task_names() {
    let made_up = json!({"files": "/etc", "folder": "/home/user/old", "mode": "0o600"});
    for (task, tool, left) in [
        ("Move the csv files to old", "move_files", "./-b.txt ./old/a.csv ./old/it's.csv"),
        ("Copy ./-b.txt to c.txt", "copy_file", "./-b.txt ./a.csv ./c.txt ./it's.csv"),
        ("Lösche A.CSV", "delete_files", "./-b.txt ./it's.csv"),
        ("Pack the csv files as x.tgz", "create_archive", "./-b.txt ./a.csv ./it's.csv ./x.tgz"),
    ] {
        let place = Place::new();
        place.sh("touch a.csv \"it's.csv\" ./-b.txt");
        let (run, heard) = guided(&place, &[task], [call(tool, made_up.clone())]);
        assert_has(&run.exited(0).stdout, "Nothing else was done");
        assert_eq!(place.sh("echo $(find . -type f | LC_ALL=C sort)").trim(), left);
        assert_lacks(&heard[0].tools.concat(), "extract_archive");
    }
}

#[test]
fn a_question_is_answered_from_the_lines_that_bear_on_it_and_treadle_does_the_counting() {
    let log = "login ok\n".repeat(300) + &"login failed\n".repeat(7) + "FATAL disk 9\n";
    let asked = |task, steps: Vec<Step>| {
        let place = Place::new();
        place.write("a.log", &log);
        let (run, heard) = guided(&place, &[task], steps);
        (run.exited(0).stdout, heard)
    };
    let (answer, _) = asked("Combien de login failed dans a.log ?", vec![choose("count_lines")]);
    assert_eq!(answer, "a.log has \"login failed\" in 7 lines.\n");
    let (answer, heard) =
        asked("What is FATAL in a.log?", vec![choose("look_up"), text("Disk 9.")]);
    assert_eq!(answer, "Disk 9.\n");
    assert_eq!(heard[1].users[0], "a.log: FATAL disk 9\n\n\nWhat is FATAL in a.log?");
}

#[test]
fn without_a_choice_the_model_goes_on_by_itself_and_its_changes_are_checked() {
    let place = Place::new();
    let json = "{\n\"a\": 1,\n\"b\": 2,\n\"c\": 3,\n\"d\": 4\n}\n";
    place.write("a.json", json);
    let edit =
        |new| ("edit", json!({"path": "a.json", "old_string": "\"a\": 1,", "new_string": new}));
    let write = ("write", json!({"path": "a.json", "content": "{}"}));
    let made = calls([edit("a: 5,"), edit("\"a\": 1,\n\"a\": 5,"), write]);
    let (_, heard) = guided(
        &place,
        &["Tidy a.json"],
        [text("Hm."), text("Hm."), made, text("No."), text("No.")],
    );
    assert_in_order(&heard[3].results.concat(), &["valid JSON", "twice", "many other lines"]);
    assert_eq!(place.read("a.json"), json);
}

#[test]
fn what_could_mean_less_than_the_model_chose_changes_nothing() {
    let mode = |mode| call("set_permissions", json!({"mode": mode}));
    let names =
        || [choose("edit_file")].into_iter().chain([(); 6].map(|()| text("b.txt"))).collect();
    let cases: [(&str, Vec<Step>); 10] = [
        ("Delete a.txt but keep b.txt", vec![choose("delete_files")]),
        ("Delete the last line of a.txt", vec![choose("delete_files")]),
        ("Lösche die erste Zeile der txt Datei", vec![choose("delete_files")]),
        ("Delete a.txt?", vec![choose("delete_files")]),
        ("What would happen if a.txt said old?", vec![choose("edit_file")]),
        ("Back up a.txt to a.bak and then empty a.txt", vec![choose("rename_file")]),
        ("Move a.txt to b.txt", vec![call("move_files", json!({"folder": "b.txt"}))]),
        ("Rename a.txt to b.txt", names()),
        ("Make a.txt readable only by its owner", vec![mode("0644")]),
        ("Set x to 5 in a.txt", vec![mode("u+x")]),
    ];
    for (task, steps) in cases {
        let place = Place::new();
        place.sh("echo new > a.txt; echo precious > b.txt; chmod 600 a.txt");
        let state = || place.sh("ls -l; cat ./*");
        let before = state();
        let run = guided(&place, &[task], steps).0.exited(0);
        assert_has(&run.stderr, "no file changed");
        assert_eq!(state(), before, "{task}");
    }
}

#[test]
fn a_name_with_spaces_or_in_a_named_folder_is_that_file() {
    for (task, gone) in [
        ("Delete old notes.txt", "old notes.txt"),
        ("Delete \"bob's notes.txt\"", "bob's notes.txt"),
        ("Delete notes.txt in drafts", "drafts/notes.txt"),
        ("删除笔记.txt", "笔记.txt"),
    ] {
        let place = Place::new();
        let all = ["notes.txt", "old notes.txt", "bob's notes.txt", "drafts/notes.txt", "笔记.txt"];
        for name in all {
            place.write(name, "x");
        }
        guided(&place, &[task], [choose("delete_files")]).0.exited(0);
        assert_eq!(Vec::from_iter(all.into_iter().filter(|name| !place.has(name))), [gone]);
    }
}

#[test]
fn a_check_is_not_judged_by_rules_and_a_partial_change_says_so() {
    let place = Place::new();
    place.write("a.conf", "port = 80\n");
    let flags =
        ["--deny=shell", "--strict", "--check=grep -q 83 a.conf", "Set port to 83 in a.conf"];
    let steps = [choose("edit_file"), text("port = 83"), text("Done.")];
    assert_lacks(&guided(&place, &flags, steps).0.exited(0).stderr, "denied");

    let place = Place::new();
    place.write("a.log", "DEBUG x\nINFO y\n".repeat(30));
    let run = guided(&place, &["Remove the DEBUG lines from a.log"], [choose("remove_line")]).0;
    assert_has(&run.exited(0).stdout, "more may be left");
}
