//! Property tests of JSON, text, times, schemas and URLs.

mod schema;
mod url;

use super::json::Node;
use super::testing::*;
use super::text::complete_len;
use super::time::iso;

#[test]
fn json_with_too_many_values_is_refused() {
    let list = |length: usize| format!("[{}0]", "{},".repeat(length - 1));
    assert_eq!(Node::parse(&list(499_999)).unwrap().items().len(), 499_999);
    assert!(Node::parse(&list(500_000)).unwrap_err().to_string().contains("500,000 values"));
}

#[test]
fn only_an_unfinished_character_is_held_back() {
    check(50, text_of(&["a", "é", "€", "😀", "\n"], 0..60), |text| {
        for end in 0..=text.len() {
            assert_eq!(complete_len(&text.as_bytes()[..end]), text.floor_char_boundary(end));
        }
    });
}

#[test]
fn times_are_spelled_as_the_calendar_has_them() {
    assert_eq!(iso(0), "1970-01-01T00:00:00.000Z");
    assert_eq!(iso(951_868_799_999), "2000-02-29T23:59:59.999Z");
    assert_eq!(iso(4_107_542_400_000), "2100-03-01T00:00:00.000Z");
}
