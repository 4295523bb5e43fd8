//! Long output is cut between characters, with a true count of what is missing.

use crate::base::testing::*;
use crate::base::text::head_and_tail;
use crate::tools::output::HeadTailBuffer;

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
    check(1000, (text(), 0..80usize, 0..20usize, chunk_sizes()), |(text, limit, spare, sizes)| {
        let mut ends = HeadTailBuffer::new(limit + spare);
        chunks(text.as_bytes(), &sizes).into_iter().for_each(|chunk| ends.push(chunk));
        assert_cut_from(&text, &ends.text(limit), limit);
        assert_cut_from(&text, &head_and_tail(&text, limit), limit);
    });
}
