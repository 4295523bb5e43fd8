//! Globs and ignore rules match what they match in git.

use crate::base::testing::*;
use crate::workspace::glob::{Glob, name_matches};
use crate::workspace::ignore::Ignore;
use crate::workspace::walk::Walk;
use std::collections::BTreeSet;
use std::fs;

const FOLDERS: [&str; 6] = ["", "a/", "b/", "a/a/", "a/b/", "a/b/a/"];
const FILES: [&str; 11] = ["ab", "ba", "c", "a.x", ".b", "B1", "é", "c ", "#c", "!c", "[*]"];

/// Generates a pattern of up to three parts between slashes.
fn pattern() -> impl Strategy<Value = String> {
    let rare = &[
        "a",
        "b",
        "c",
        ".x",
        "é",
        "?",
        "*",
        "[ab]",
        "[!a]",
        "[^/]",
        "[a-c]",
        "[c-a]",
        "[]a]",
        "[a-]",
        "[[:upper:]]",
        "[[:digit:]a]",
        "\\[",
        "\\*",
        "\\#",
        "\\!",
        "\\ ",
        "#",
        "[",
    ];
    let part = prop_oneof![
        select(&["a", "b", "c", "*", "**"]).prop_map(String::from),
        // Versions of git disagree about `**` that follows a letter.
        (text_of(rare, 1..3), select(&["", "*"])).prop_map(|(a, b)| (a + b).replace("**", "*")),
    ];
    prop_oneof![vec(part.clone(), 1), vec(part, 2..4)].prop_map(|parts| parts.join("/"))
}

fn rules() -> impl Strategy<Value = String> {
    let start = select(&["", "", "/", "!", "!/"]);
    let end = select(&["\n", "\n", "/\n", "  \n", "\r\n"]);
    let rule = (start, pattern(), end).prop_map(|(start, body, end)| [start, &body, end].concat());
    vec(rule, 0..5).prop_map(|rules| rules.concat())
}

fn repository() -> (TempDir, BTreeSet<String>) {
    let root = TempDir::new().unwrap();
    git(root.path(), &["init", "--quiet"]);
    fs::create_dir_all(root.path().join(".git/info")).unwrap();
    let mut files = BTreeSet::new();
    for folder in FOLDERS {
        fs::create_dir_all(root.path().join(folder)).unwrap();
        files.extend(FILES.map(|name| format!("{folder}{name}")));
    }
    for file in &files {
        fs::write(root.path().join(file), "").unwrap();
    }
    (root, files)
}

fn listed_by_git(root: &Path, option: &str) -> BTreeSet<String> {
    let listed = git(root, &["ls-files", "-z", "--others", option]);
    listed.split_terminator('\0').map(String::from).collect()
}

#[test]
fn a_walk_lists_the_files_that_git_does_not_ignore() {
    let (root, _) = repository();
    let root = root.path();
    // These outrank the user's own ignore file, which the walk reads and this git does not.
    let sources = [(".git/info/exclude", "!*\n"), (".gitignore", ""), ("a/.gitignore", "\u{FEFF}")];
    check(200, [rules(), rules(), rules()], |rules| {
        for ((file, start), rules) in sources.iter().zip(rules) {
            let _ = fs::remove_file(root.join(file));
            fs::write(root.join(file), format!("{start}{rules}")).unwrap();
        }
        let walked = |folder: &str| -> BTreeSet<String> {
            let files = Walk::new(&root.join(folder), root).unwrap().filter(|it| it.kind.is_file());
            files.map(|it| it.path.strip_prefix(root).unwrap().to_str().unwrap().into()).collect()
        };
        let mut expected = listed_by_git(root, "--exclude-standard");
        assert_eq!(walked(""), expected);
        expected.retain(|file| file.starts_with("a/b/"));
        // An ignored folder is searched if it is asked for by name, which git has no answer to.
        if !expected.is_empty() {
            assert_eq!(walked("a/b"), expected);
        }
    });
}

#[test]
fn a_glob_matches_what_the_same_pattern_does_in_git() {
    let (root, files) = repository();
    check(150, pattern(), |pattern| {
        let glob = Glob::new(&pattern).unwrap();
        // Git also leaves out whatever lies in a folder that matches.
        let matches = |path: &Path| {
            !path.as_os_str().is_empty() && glob.matches(path.as_os_str().as_encoded_bytes())
        };
        let mut others = files.clone();
        others.retain(|file| !Path::new(file).ancestors().any(matches));
        assert_eq!(others, listed_by_git(root.path(), &format!("--exclude={pattern}")));
    });
}

#[test]
fn braces_match_what_any_of_their_choices_does() {
    let part = || text_of(&["a", "b", "*", "/", "?"], 0..3);
    let paths = vec(text_of(&["a", "b", "a/", "b/"], 1..4), 10);
    check(200, ([part(), part(), part(), part(), part()], paths), |([a, b, c, d, e], paths)| {
        let braces = Glob::new(&format!("{a}{{{b},{{{c},{d}}}}}{e}")).unwrap();
        let choices = [b, c, d].map(|choice| Glob::new(&format!("{a}{choice}{e}")).unwrap());
        for path in paths.iter().map(String::as_bytes) {
            assert_eq!(braces.matches(path), choices.iter().any(|glob| glob.matches(path)));
        }
    });
}

#[test]
fn a_long_pattern_is_refused_before_its_braces_multiply_it() {
    let pattern = format!("{{{}}}{}", ",".repeat(50_000), "a".repeat(50_000));
    assert!(Glob::new(&pattern).err().unwrap().contains("4 KiB"));
}

#[test]
fn the_end_of_a_named_class_is_looked_for_only_nearby() {
    assert!(name_matches(b"[[:xdigit:]]", b"f"));
    assert!(name_matches(b"[[:a]-and-far-on:]", b"a-and-far-on:]"));
}

const PATTERNS: [&str; 4] = [
    "**/*.{rs,{c,h}}",
    "./src/[!a-c]?\\*/**",
    "*[[:alpha:]]]*a*b",
    "# c\n/a/\n!*.o\\ \na/**/b \r\n",
];

const PATHS: [&str; 3] = ["src/main.rs", "a/é/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/b", "[*]"];

#[test]
fn fuzz_glob() {
    fuzz_text("glob", &PATTERNS, |pattern| {
        let matches = |glob: Glob| PATHS.iter().filter(|it| glob.matches(it.as_bytes())).count();
        Glob::new(pattern).map_or(0, matches)
    });
}

#[test]
fn fuzz_ignore() {
    fuzz("ignore", &PATTERNS, |bytes| {
        let mut rules = Ignore::default();
        let folder = Path::new("/project");
        rules.enter_with(folder, bytes);
        PATHS.iter().filter(|path| rules.hides(&folder.join(path), true)).count()
    });
}
