use super::*;

/// Each row is a file's bytes, a call on it, and the bytes that it must then have.
#[track_caller]
fn check_bytes(rows: &[(&[u8], Call, &[u8])]) {
    let place = Place::new();
    let made = rows.iter().map(|(before, call, _)| {
        place.write(string(&call.1["path"]), before);
        (call.clone(), Has("Changed"))
    });
    check(&place, made);
    for (_, (_, arguments), after) in rows {
        let found = place.bytes(string(&arguments["path"]));
        assert_eq!(found.escape_ascii().to_string(), after.escape_ascii().to_string());
    }
}

#[test]
fn an_edit_changes_only_the_bytes_asked_for() {
    let (le, be) = (|text| utf16(text, u16::to_le_bytes), |text| utf16(text, u16::to_be_bytes));
    let every = json!({"path": "all", "old_string": "a", "new_string": "aa", "replace_all": true});
    check_bytes(&[
        (b"a\r\nb\r\nc\r\n", edit("crlf", "a\nb", "a\nx\ny"), b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb\r\n", edit("crlf-one-line", "b", "x\ny"), b"a\r\nx\r\ny\r\n"),
        (b"a\nb\n", edit("lf", "a\r\nb", "x\r\ny"), b"x\ny\n"),
        (b"a\nb\r\nc\nd", edit("mixed", "c", "x"), b"a\nb\r\nx\nd"),
        (b"\xEF\xBB\xBFa\n", edit("marked", "a", "b"), b"\xEF\xBB\xBFb\n"),
        (b"# caf\xE9\na\n", edit("latin1", "\na", "\nb"), b"# caf\xE9\nb\n"),
        (b"caf\xE9\n", edit("latin1-span", "café", "thé"), b"th\xE9\n"),
        (b"\xC3\xA9 \xFF x", edit("stray", "x", "é"), b"\xC3\xA9 \xFF \xC3\xA9"),
        (&le("é\r\na\r\n"), edit("le", "a", "😀\nb"), &le("é\r\n😀\r\nb\r\n")),
        (&be("é\na"), edit("be", "a", "b"), &be("é\nb")),
        (b"all:\n\tcc\n", edit("Makefile", "\tcc", "\tcc\n\tld"), b"all:\n\tcc\n\tld\n"),
        (b"k  \na \t\nb  \n", edit("spaces", "a\nb", "x\ny"), b"k  \nx\ny  \n"),
        ("“k” ‘a’ —".as_bytes(), edit("quotes", "'a'", "b"), "“k” b —".as_bytes()),
        ("‘a’ 'a'".as_bytes(), edit("exact-first", "'a'", "b"), "‘a’ b".as_bytes()),
        (b"a.*", edit("plain", ".*", "$0\\1"), b"a$0\\1"),
        (b"a b a", ("edit", every), b"aa b aa"),
    ]);
}

#[test]
fn an_overwritten_file_keeps_its_mark_encoding_and_line_endings() {
    let le = |text| utf16(text, u16::to_le_bytes);
    check_bytes(&[
        (b"\xEF\xBB\xBFa\n", write("marked", "b\n"), b"\xEF\xBB\xBFb\n"),
        (b"\xEF\xBB\xBFa\n", write("marked-twice", "\u{FEFF}b\n"), b"\xEF\xBB\xBFb\n"),
        (b"a\r\n", write("crlf", "b\nc\r\n"), b"b\r\nc\r\n"),
        (&le("a\r\n"), write("le", "é\n"), &le("é\r\n")),
        (b"\xE9", write("latin1", "è"), b"\xE8"),
        (b"\0\r\n", write("binary", "a\n"), b"a\n"),
        (b"a", write("emptied", ""), b""),
    ]);
}

#[test]
fn a_new_file_gets_its_folders_its_exact_bytes_and_the_usual_mode() {
    let (place, content) = (Place::new(), "a\r\n\tb\n\u{10FFFF} ");
    check_with(
        place.treadle_after("umask 027", &["run", "go"]),
        [
            (write("x/y/f", content), Is("Created x/y/f (11 bytes).")),
            (write("x/y/f", content), Has("already had this content")),
            (edit("g", "", "new"), Has("Created g")),
            (write("x", "a"), Has("is a folder")),
            (write("folder/", ""), Has("names a folder")),
            (write("g/below", "a"), Has("Not a directory")),
        ],
    );
    assert_eq!([place.read("x/y/f"), place.read("g")], [content, "new"]);
    assert_eq!([mode(&place, "x/y"), mode(&place, "x/y/f")], [0o750, 0o640]);
    assert_eq!(names(&place, "."), ["g", "x"]);
}

#[test]
fn an_edit_that_fails_changes_nothing_and_shows_the_places_or_the_nearest_text() {
    let place = Place::new();
    let content = format!("x = 1\n{}let total = sum(items);\nx = 1\naaa\n", numbered(60));
    place.write("f", &content);
    place.write("binary", "a\0");
    let results = check(
        &place,
        [
            (edit("f", "let total = sum(item);", "y"), Has("\n62|let total = sum(items);")),
            (edit("f", "x = 1", "y"), Has("set replace_all. The places:\n1|x = 1\n63|x = 1")),
            (edit("f", "aa", "y"), Has("more than one place")),
            (edit("f", "64|aaa", "y"), Has("must not have the NUMBER| prefixes")),
            (edit("f", "", "y"), Has("old_string is empty")),
            (edit("f", "aaa", "aaa"), Has("are the same")),
            (edit("absent", "a", "b"), Has("does not exist")),
            (edit("binary", "a", "b"), Has("binary file")),
        ],
    );
    assert_lacks(&results[0], "line 30");
    assert_eq!([place.read("f"), place.read("binary")], [&content, "a\0"]);
    assert!(!place.has("absent"));
}

#[test]
fn edits_in_one_reply_build_on_each_other_and_show_what_changed() {
    let place = Place::new();
    place.write("f", "a\nb\n");
    check(
        &place,
        [
            (edit("f", "a", "c"), Is("Changed f.\n@@ -1,2 +1,2 @@\n-a\n+c\n b")),
            (edit("f", "c\nb", "d"), Has("Changed f.")),
            (read("f"), Is("1|d")),
        ],
    );
}
