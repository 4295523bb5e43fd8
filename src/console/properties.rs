//! Property tests of the decoding of keys, and of the line editor.

use super::editor::Editor;
use super::keys::{Decoder, Key, MAX_MESSAGE_BYTES};
use super::prose::Prose;
use crate::base::testing::*;
use crate::wire::text::TextFormatter;

fn decoded(bytes: &[u8], size: usize) -> Vec<Key> {
    let mut decoder = Decoder::new(false);
    bytes.chunks(size).flat_map(|chunk| decoder.take(chunk)).collect()
}

#[test]
fn a_paste_is_one_text_however_it_is_cut() {
    const PIECES: &[&str] = &["a", "é", "語", "\n", "\t", "\x04", "\x1b", "[A", "[201", "\x7f"];
    check(2000, (text_of(PIECES, 0..12), 1..9usize), |(text, size)| {
        let keys = decoded(format!("\x1b[200~{text}\x1b[201~\r").as_bytes(), size);
        assert_eq!(keys, [Key::Text(text), Key::Enter]);
    });
}

#[test]
fn a_paste_above_the_limit_is_refused_whole() {
    let paste = format!("\x1b[200~{}\x1b[201~a", "x".repeat(2 * MAX_MESSAGE_BYTES));
    assert_eq!(decoded(paste.as_bytes(), 4096), [Key::TooLong, Key::Text("a".into())]);
}

#[test]
fn any_keys_leave_rows_that_fit_and_hold_no_control_character() {
    const PIECES: &[&str] = &[
        "a",
        " ",
        "語",
        "e\u{301}",
        "\u{9B}",
        "\n",
        "\r",
        "\x1b",
        "[",
        "A",
        "\x1b[A",
        "\x1b[B",
        "\x02",
        "\x06",
        "\x01",
        "\x05",
        "\x7f",
        "\x17",
        "\x15",
        "\x0b",
        "\x1bd",
        "\x1b[3~",
        "\x1b[200~\t\x07\x1b[201~",
        "/login a ",
    ];
    check(3000, (text_of(PIECES, 0..40), 1..6usize), |(typed, size)| {
        let mut editor = Editor::default();
        for key in decoded(typed.as_bytes(), size) {
            if key == Key::Enter {
                drop(editor.take())
            } else {
                editor.key(key)
            }
            let layout = editor.layout(9);
            assert!(layout.cursor.0 < layout.rows.len() && layout.cursor.1 <= 9);
            for row in layout.rows {
                let columns = row.replace('語', "..").replace('\u{301}', "").chars().count();
                assert!(columns <= 9 && !row.contains(char::is_control), "{row:?}");
            }
        }
    });
}

#[test]
fn fuzz_keys() {
    let seeds = ["é\x1b[200~a\r\n\x1b[201~\x1b[1;5D\x1bOA\x1b\r\x12\x1b"];
    fuzz("keys", &seeds, |bytes| decoded(bytes, 5).len());
}

#[test]
fn fuzz_prose() {
    let seeds = ["# Hé **a _b_** `c d`\n- 語 *e\n\n```rs\n  f\n```\n> 1. g\th"];
    fuzz_text("prose", &seeds, |text| {
        let (mut prose, paint) = (Prose::default(), TextFormatter::new());
        prose.push(text, &paint).len() + prose.finish(&paint).len()
    });
}
