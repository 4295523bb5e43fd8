//! The options that save a model its steps, and the changes that would do damage unseen.

use super::*;

#[test]
fn grep_has_context_case_and_files_only_under_other_agents_names_too() {
    let place = Place::new();
    place.write("a", "1\nHit\n3\nhit\n5\n6\n7\n8\nhit\n");
    place.write("b", "ÜBER hit\r\nend\r\n");
    let with = |mut options: Value| {
        options["pattern"] = options.get("pattern").cloned().unwrap_or("hit".into());
        ("grep", options)
    };
    check(
        &place,
        [
            (
                with(json!({"context": 1, "-i": true})),
                Is("1-1\na:2:Hit\n3-3\na:4:hit\n5-5\n--\n8-8\na:9:hit\n--\nb:1:ÜBER hit\n2-end"),
            ),
            (with(json!({"-B": 1, "path": "a", "-n": true})), Is("3-3\na:4:hit\n--\n8-8\na:9:hit")),
            (with(json!({"files_only": true, "context": 2})), Is("a\nb")),
            (with(json!({"output_mode": "files_with_matches", "pattern": "3"})), Is("a")),
            (with(json!({"pattern": "über", "case_sensitive": false})), Is("b:1:ÜBER hit")),
            (with(json!({"pattern": "h.t", "literal": true})), Has("No matches")),
            (with(json!({"head_limit": 1})), Is("a:4:hit\n[stopped at 1 line; narrow the search]")),
            (with(json!({"output_mode": "count"})), Has("no output_mode `count`")),
            (with(json!({"glob": "!b", "multiline": false})), Has("is one pattern")),
            (with(json!({"pattern": r"3\nhit"})), Has("within one line")),
            (with(json!({"pattern": r"^5[^\n]*"})), Is("a:5:5")),
        ],
    );
}

#[test]
fn context_is_the_same_as_greps_across_the_blocks_of_a_large_file() {
    let place = Place::new();
    place.write("f", numbered(30_000));
    let results = place.result("grep", json!({"pattern": "[05]00[26]$|^line 66..$", "context": 2}));
    assert_eq!(results + "\n", place.sh("grep -HnE -C2 '[05]00[26]$|^line 66..$' f | sed s/^f-//"));
}

#[test]
fn the_tail_of_a_file_ends_with_its_last_line_however_much_is_asked_for() {
    let place = Place::new();
    place.write("f", numbered(50_000));
    place.write("short", "a\nb");
    let tail = |path, lines| ("read", json!({"path": path, "tail": lines}));
    let results = check(
        &place,
        [
            (tail("f", 2), Is("49999|line 49999\n50000|line 50000")),
            (tail("short", 9), Is("1|a\n2|b")),
            (("read", json!({"path": "short", "start_line": 2, "end_line": 2})), Is("2|b")),
            (("read", json!({"path": "f", "tail": 2, "offset": 5})), Has("Give either")),
            (tail("f", 40_000), Has("49000|")),
        ],
    );
    assert!(results[4].ends_with("50000|line 50000"));
}

#[test]
fn several_edits_are_made_in_order_and_all_or_none() {
    let place = Place::new();
    place.write("f", "a\r\nb\r\nb\r\n");
    let edits = |edits: Value| ("edit", json!({"path": "f", "edits": edits}));
    let pair = |old: &str, new: &str| json!({"old_string": old, "new_string": new});
    let every = json!({"oldText": "b", "newText": "", "replace_all": true});
    check(
        &place,
        [
            (edits(json!([pair("a", "x"), pair("b", "y")])), Has("because of edit 2 of 2")),
            (edits(json!([pair("a", "x"), {"old_string": "x"}])), Has("`new_string` is missing")),
            (
                (
                    "edit",
                    json!({"path": "f", "old_string": "a", "new_string": "z", "edits": [pair("a", "x")]}),
                ),
                Has("not both"),
            ),
            (edits(json!([pair("a", "x"), pair("x", "x\ny"), every])), Has("Changed f.")),
        ],
    );
    assert_eq!(place.read("f"), "x\r\ny\r\n\r\n\r\n");
}

#[test]
fn text_that_a_legacy_encoding_may_not_hold_is_refused() {
    let place = Place::new();
    // These are Shift JIS, Windows-1251, GBK with a pair that is valid UTF-8, EUC-KR and Latin-1.
    let files: [(&str, &[u8]); 5] = [
        ("sjis", b"\x93\xFA\x96\x7B\x8C\xEA a"),
        ("cyrillic", b"\xEF\xF0\xE8\xE2\xE5\xF2 a"),
        ("gbk", b"\xD6\xD0\xCE\xC4\xC3\xA9 a"),
        ("korean", b"// \xB0\xAA a"),
        ("latin", b"caf\xE9 a"),
    ];
    for (name, bytes) in files {
        place.write(name, bytes);
        let mut refused = vec![edit(name, " a", " 新"), write(name, "→")];
        if name != "latin" {
            refused.push(edit(name, " a", " é"));
        }
        check(&place, refused.into_iter().map(|call| (call, Has("may not hold"))));
        check(&place, [(edit(name, " a", " b"), Has("Changed"))]);
        assert_eq!(place.bytes(name), [&bytes[..bytes.len() - 1], b"b"].concat());
    }
}

#[test]
fn a_file_is_replaced_only_once_all_of_it_has_been_read() {
    let place = Place::new();
    place.write("f", numbered(9));
    place.write("wide", format!("a\n{}\n", "x".repeat(3000)));
    let refused = |line| (write("f", "new"), Has(line));
    check(
        &place,
        [
            (page("f", 4, 9), Has("9|")),
            refused("read on from line 1."),
            (page("f", 1, 2), Has("2|")),
            refused("read on from line 3."),
            (edit("f", "line 1", "one"), Has("Changed")),
            refused("only a part"),
            (page("f", 1, 5), Has("5|")),
            (page("f", 6, 5), Has("9|")),
            (write("f", "new"), Has("Changed")),
            (read("wide"), Has("line cut")),
            (write("wide", "new"), Has("from line 2.")),
            (page("wide", 2, 1), Has("xxx")),
            (write("wide", "new"), Has("Changed")),
        ],
    );
}

#[test]
fn reads_line_numbers_are_kept_out_of_files_but_a_table_may_have_its_own() {
    let place = Place::new();
    place.write("f", "a = 1\nb = 2\n");
    place.write("table", "1|ann\n2|bo\n");
    let server = Server::play([
        calls([read("f"), read("table")]),
        calls([
            write("f", "1|a = 3\n2|b = 4\n"),
            write("copy", "# copied\n1|a = 1\n"),
            edit("f", "b = 2", "2|b = 2\n3|c = 3"),
            write("table", "1|1|ann\n2|2|cy\n"),
            write("table", "1|ann\n2|bo\n3|cy\n"),
            write("new-table", "1|di\n2|ed\n"),
        ]),
        text("done"),
    ]);
    place.run(&server, &["go"]).exited(0);
    let refused: Vec<_> =
        server.request(2).results[2..].iter().map(|it| it.contains("NUMBER|")).collect();
    assert_eq!(refused, [true, true, true, true, false, false]);
}

#[test]
fn searches_see_the_files_that_git_sees() {
    let place = Place::new();
    place.write("../home/.gitconfig", "[includeIf \"gitdir:project/\"]\r\n\tpath = work.inc\r\n");
    place.write("../home/work.inc", "[Core]\n excludesFile = \"~/my ignore\" ; mine\n");
    place.write("../home/my ignore", "*.secret\n");
    place.write("../home/.config/git/ignore", "*.replaced\n");
    place.write(".gitignore", "build/\n*.log\n");
    for name in ["build/kept", "kept.log"] {
        place.write(name, "hit");
    }
    place.sh("git init -q; git add -f .; git -c user.name=t -c user.email=t@t commit -qm1
        git worktree add -q ../tree; echo '*.local' > .git/info/exclude
        for top in . ../tree; do
            for name in a.secret a.replaced a.local a.log build/made plain; do echo hit > $top/$name; done
        done");
    for folder in [".", "../tree"] {
        let expected = place.sh(&format!(
            "cd {folder}; git ls-files -co --exclude-standard | grep -v gitignore | sort"
        ));
        let mut command = place.treadle(&["run", "go"]);
        command.current_dir(place.path(folder));
        let search = ("grep", json!({"pattern": "hit", "files_only": true}));
        check_with(
            command,
            [(search, Is(expected.trim_end())), (find("kept*", "."), Is("build/kept\nkept.log"))],
        );
        assert_eq!(expected, "a.replaced\nbuild/kept\nkept.log\nplain\n");
    }
}
