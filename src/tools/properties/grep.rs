//! `grep` finds what its regular expression matches.

use super::Project;
use crate::base::testing::*;
use regex_lite::Regex;
use serde_json::json;

fn pattern() -> impl Strategy<Value = String> {
    let atom = prop_oneof![
        3 => select(&["a", "b", "ab", "c"]),
        2 => select(&[
            "A", "é", ".", " ", "^", "$", "|", "]", "}", "\\.", "\\|", "\\(", "\\\\", "\\b", "\\<",
            "\\w", "\\s", "\\x61", "[ab]", "[^a]", "[]a]", "[a\\]]", "[|(]", "[[:alpha:]]", "(?i)",
            "(a|c)", "(?:bc)", "(a(b)|)", "(?i:a)", "\\b{end}",
        ]),
    ];
    let repeats = text_of(&["?", "*", "+", "+", "{0}", "{2}", "{0,1}"], 1..4);
    let item = (atom, prop_oneof![2 => Just(String::new()), 1 => repeats]);
    vec(item.prop_map(|(atom, repeats)| format!("{atom}{repeats}")), 1..4)
        .prop_map(|items| items.concat())
}

fn assert_same_as_trying_each_line(project: &Project, pattern: &str, text: &str, bytes: &[u8]) {
    let regex = Regex::new(pattern).or_else(|_| Regex::new(&regex_lite::escape(pattern))).unwrap();
    let matching = text.lines().zip(1..).filter(|(line, _)| regex.is_match(line));
    let expected: Vec<_> = matching.map(|(line, number)| format!("f:{number}:{line}")).collect();
    let result = project.call("grep", bytes, json!({"pattern": pattern})).unwrap();
    let found = str::from_utf8(&result).unwrap().lines().filter(|line| line.starts_with("f:"));
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[test]
fn grep_finds_what_trying_the_pattern_on_every_line_does() {
    let project = Project::new();
    let pattern = || {
        (select(&["", "", "(?i)"]), pattern()).prop_map(|(flags, rest)| format!("{flags}{rest}"))
    };
    let pieces = &["a", "a", "b", "b", "c", "A", "é", " ", ".", "|", "(", "]", "\n", "\n", "\r\n"];
    check(1500, (pattern(), text_of(pieces, 0..40), any::<bool>()), |(pattern, text, latin1)| {
        let bytes: Vec<u8> =
            if latin1 { text.chars().map(|c| c as u8).collect() } else { text.clone().into() };
        assert_same_as_trying_each_line(&project, &pattern, &text, &bytes);
    });
}

#[test]
fn lines_and_their_numbers_survive_the_edge_of_a_read() {
    let project = Project::new();
    for short_by in 0..24 {
        let text = "x\n".repeat(100) + &"y".repeat((64 << 10) - 200 - short_by);
        let text = text + "\nneedle é\r\n\nneedle\nlast needle";
        assert_same_as_trying_each_line(&project, "needle( é)?$", &text, text.as_bytes());
    }
}
