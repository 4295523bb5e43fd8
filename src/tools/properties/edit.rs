//! `edit` and `write` change the bytes that they are asked to, and no others.

use super::Project;
use crate::base::testing::*;
use crate::workspace::encoding::Document;
use serde_json::json;

/// Generates text around an edit. It never holds `<`, which marks the text to replace, and as
/// Latin-1 it never spells a UTF-8 character, which no reader could tell from one.
const AROUND: &[&str] = &["a", " ", "\t", "\n", "\r\n", "  \n", "\rb", "é", "b\u{A0}"];
const WIDE: &[&str] = &["", "’", "—", "😀", "\u{10FFFF}", "\u{10FF41}"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Saved {
    Utf8,
    Utf8WithMark,
    Latin1,
    Utf16Le,
    Utf16Be,
}

impl Saved {
    fn bytes(self, text: &str) -> Vec<u8> {
        let marked = format!("\u{FEFF}{text}");
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8WithMark => marked.into(),
            // The comment makes sure that the file is not plain ASCII.
            Self::Latin1 => format!("#é {text}").chars().map(|c| c.try_into().unwrap()).collect(),
            Self::Utf16Le => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Generates an encoding, and a character beyond Latin-1 if the encoding has such.
fn saved() -> impl Strategy<Value = (Saved, &'static str)> {
    use Saved::*;
    (select(&[Utf8, Utf8WithMark, Latin1, Utf16Le, Utf16Be]), select(WIDE))
        .prop_map(|(saved, wide)| (saved, if saved == Latin1 { "" } else { wide }))
}

fn edit(old: &str, new: &str, all: bool) -> serde_json::Value {
    json!({"old_string": old, "new_string": new, "replace_all": all})
}

#[test]
fn decoding_and_then_encoding_gives_the_same_bytes() {
    let marks = select(vec![&b""[..], b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"]);
    let pieces: &[&[u8]] = &[
        b"a",
        b"\r\n",
        b"\xE9",
        b"\xC3",
        b"\xA9",
        b"\xEF\xBB\xBF",
        b"\xF4\x8F\xBF\xBF",
        b"\xF4\x8F\xBD\x81",
        b"\xDB\xFF\xDF\x41",
        b"\xED\xA0\x80",
        b"\0",
    ];
    check(2000, (marks, bytes_of(pieces, 0..8)), |(mark, body)| {
        let bytes = [mark, &body].concat();
        match Document::decode(&bytes) {
            Some(document) => assert_eq!(document.encoding.encode(&document.text), bytes),
            None => assert!(mark.len() == 2 || body.contains(&0), "text was taken for binary"),
        }
    });
}

#[test]
fn an_edit_changes_the_bytes_of_its_matches_and_no_others() {
    let project = Project::new();
    let inner = || text_of(&["a", " ", "\t", "\n", "é"], 0..5);
    let spelling = (select(&["\n", "\r\n"]), select(&["", " ", "\t "]));
    let values = (saved(), vec(text_of(AROUND, 0..8), 2..5), inner(), inner(), spelling);
    check(600, values, |((saved, wide), around, old, new, (ending, unseen))| {
        let (old, new) = (format!("<{old}{wide}\n>"), format!("({new}{wide}\n)"));
        let file = |span: &str| saved.bytes(&format!("{wide}{}{wide}", around.join(span)));
        let before = file(&old.replace('\n', &format!("{unseen}{ending}")));
        let after = project.call("edit", &before, edit(&old, &new, around.len() > 2)).unwrap();
        assert_eq!(after, file(&new.replace('\n', ending)));
    });
}

#[test]
fn lines_given_only_as_context_keep_their_own_bytes() {
    let project = Project::new();
    let line = (text_of(&["a", "\tb", "“c”", "–"], 0..3), select(&["\n", "\r\n", " \n", "\t\r\n"]));
    let lines = || {
        vec(line.clone(), 0..3).prop_map(|lines| -> [String; 2] {
            let real = lines.iter().map(|(text, ending)| format!("{text}{ending}")).collect();
            let typed = |text: &str| text.replace(['“', '”'], "\"").replace('–', "-") + "\n";
            [real, lines.iter().map(|(text, _)| typed(text)).collect()]
        })
    };
    check(300, (lines(), lines()), |([above, typed_above], [below, typed_below])| {
        let file = |middle| format!("top \r\nfirst\n{above}{middle}{below}end ").into_bytes();
        let typed = |middle| format!("first\n{typed_above}{middle}{typed_below}");
        let after = project.call("edit", &file("<\n"), edit(&typed("<\n"), &typed(""), false));
        assert_eq!(after, Ok(file("")));
    });
}

#[test]
fn on_plain_text_an_edit_is_a_replacement_of_the_only_match() {
    let project = Project::new();
    let text = |count| text_of(&["a", "b", "é", "\n"], count);
    check(600, (text(0..12), text(1..4), text(0..4), any::<bool>()), |(file, old, new, all)| {
        let places = file.char_indices().filter(|(at, _)| file[*at..].starts_with(&old)).count();
        let allowed = old != new && (places == 1 || (all && places > 1));
        let after = project.call("edit", file.as_bytes(), edit(&old, &new, all));
        assert_eq!(after.ok(), allowed.then(|| file.replace(&old, &new).into_bytes()));
    });
}

#[test]
fn write_keeps_the_encoding_and_the_line_endings() {
    let project = Project::new();
    let content = text_of(&["a", "\t", "\n", "é"], 0..8);
    check(200, (saved(), content, select(&["\n", "\r\n"])), |((saved, wide), content, ending)| {
        let content = content + wide;
        let comment = if saved == Saved::Latin1 { "#é " } else { "" };
        let args = json!({"content": format!("{comment}{content}")});
        let after = project.call("write", &saved.bytes(&format!("old{ending}")), args);
        assert_eq!(after, Ok(saved.bytes(&content.replace('\n', ending))));
    });
}

#[test]
fn a_file_with_too_many_lines_is_not_changed() {
    let edit = json!({"old_string": "a", "new_string": "b"});
    let refusal = Project::new().call("edit", &[b'\n'; 1_000_001], edit).unwrap_err();
    assert!(refusal.contains("1,000,000 lines"), "{refusal}");
}
