//! Input gives the same lines however it is cut into reads.

use crate::base::testing::*;
use crate::wire::transport::lines::{BadLine, Lines, escape_separators};

const LIMIT: usize = 40;

/// Generates a line's bytes without its newline, and what the reader must make of them.
fn line() -> impl Strategy<Value = (Vec<u8>, Result<String, BadLine>)> {
    let text = || text_of(&["a", "{}", " ", "é", "😀", "\u{2028}", "\0", "\rb"], 0..9);
    let good = (select(&["", "\u{FEFF}"]), text(), select(&["", "\r"]))
        .prop_map(|(mark, text, cr)| (format!("{mark}{text}{cr}").into(), Ok(text)));
    let broken = (text(), select(vec![&b"\xFF"[..], b"\xC3", b"\xED\xA0\x80"]))
        .prop_map(|(text, stray)| ([text.as_bytes(), stray].concat(), Err(BadLine::NotUtf8)));
    let long = prop_oneof![LIMIT..LIMIT + 2, LIMIT..LIMIT * 4].prop_map(|length| {
        let text = "x".repeat(length);
        (text.clone().into(), if length > LIMIT { Err(BadLine::TooLong) } else { Ok(text) })
    });
    prop_oneof![3 => good, 1 => broken, 1 => long]
}

#[test]
fn any_chunking_gives_the_same_lines_and_a_bad_line_costs_only_itself() {
    check(500, (vec(line(), 0..8), chunk_sizes(), any::<bool>()), |(lines, sizes, unended)| {
        let (sent, expected): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
        let mut bytes: Vec<u8> = sent.iter().flat_map(|line| [line, &b"\n"[..]].concat()).collect();
        if unended && sent.last().is_some_and(|line| !line.is_empty()) {
            bytes.pop();
        }
        let mut reader = Lines::new(chunked(&bytes, &sizes), LIMIT);
        let read = std::iter::from_fn(|| Some(reader.next_line()?.map(str::to_owned)));
        assert_eq!(read.take(20).collect::<Vec<_>>(), expected);
    });
}

#[test]
fn escaping_separators_leaves_none_and_keeps_the_value() {
    let pieces = &["\u{85}", "\u{2028}", "\u{2029}", "\\", "\"", "é", "è", "…", "a"];
    check(300, text_of(pieces, 0..8), |text| {
        let earlier = "\u{2028}\n";
        let mut bytes = format!("{earlier}{}", serde_json::json!(text)).into_bytes();
        escape_separators(&mut bytes, earlier.len());
        let json = str::from_utf8(&bytes).unwrap().strip_prefix(earlier).unwrap();
        assert!(!json.contains(['\u{85}', '\u{2028}', '\u{2029}']));
        assert_eq!(serde_json::from_str::<String>(json).unwrap(), text);
    });
}
