//! Long output is cut between characters, with a true count of what is missing.

use crate::base::testing::*;
use crate::base::text::head_and_tail;
use crate::config::Settings;
use crate::policy::secrets::Secrets;
use crate::tools::output::HeadTailBuffer;
use crate::tools::plain_text::PlainText;

fn text() -> impl Strategy<Value = String> {
    text_of(&["a", "é", "€", "😀", "😀😀😀", "\n"], 0..60)
}

/// `shown` is all of `text`, or its two ends around a true count of what is missing.
fn assert_cut_from(text: &str, shown: &str, limit: usize) {
    if text.len() <= limit {
        return assert_eq!(shown, text);
    }
    let (start, rest) = shown.split_once("[… ").unwrap();
    let (cut, end) = rest.split_once(" bytes cut …]\n").unwrap();
    let start_length = text.len() - cut.parse::<usize>().unwrap() - end.len();
    assert!([&text[..start_length], &format!("{}\n", &text[..start_length])].contains(&start));
    assert!(text.ends_with(end));
    assert!(start_length + end.len() <= limit);
    assert!(start_length.min(end.len()) + 3 >= limit / 4, "too little was kept");
}

#[test]
fn long_output_keeps_its_ends_and_is_never_cut_inside_a_character() {
    check(1000, (text(), 0..80usize, chunk_sizes()), |(text, limit, sizes)| {
        let mut ends = HeadTailBuffer::new(limit);
        chunks(text.as_bytes(), &sizes).into_iter().for_each(|chunk| ends.push(chunk));
        assert_cut_from(&text, &ends.text(), limit);
        assert_cut_from(&text, &head_and_tail(&text, limit), limit);
    });
}

#[test]
fn plain_text_is_the_same_however_it_arrives_and_has_no_control_codes() {
    const PIECES: &[&str] =
        &["a", "é", "\n", "\r", "\r\n", "\x08", "\x1b[31m", "\x1b[2K", "\x1b]0;t\x07", "\x1b(B"];
    let secrets = Secrets::of(&Settings::default());
    let plain = |pieces: Vec<&[u8]>| {
        let (mut text, mut out) = (PlainText::default(), Vec::new());
        pieces.into_iter().for_each(|piece| text.push(&secrets, piece, &mut out));
        text.finish(&secrets, &mut out);
        String::from_utf8(out).unwrap()
    };
    check(1000, (text_of(PIECES, 0..30), chunk_sizes()), |(printed, sizes)| {
        let whole = plain(vec![printed.as_bytes()]);
        assert_eq!(plain(chunks(printed.as_bytes(), &sizes)), whole);
        assert!(whole.chars().all(|c| "aé\n".contains(c)), "{whole:?}");
        assert_eq!(whole.matches('\n').count(), printed.matches('\n').count());
    });
}
