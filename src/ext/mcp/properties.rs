//! Property tests of tools' names, and of the splitting of a server's lines.

use super::capabilities::safe_names;
use super::lines::Splitter;
use crate::base::testing::*;
use std::collections::BTreeSet;

#[test]
fn any_names_become_safe_and_stay_distinct() {
    let long = "0123456789012345678901234567890123456789";
    let name = (text_of(&["a", "A", ".", "_", "-", "é", " "], 1..4), 0..3usize)
        .prop_map(|(end, times)| long.repeat(times) + &end);
    check(300, vec(name, 1..12), |names| {
        let own: BTreeSet<_> = names.into_iter().collect();
        let safe: BTreeSet<_> = safe_names("mcp__db__", own.clone())
            .into_iter()
            .map(|it| it.1.to_lowercase())
            .collect();
        assert_eq!(safe.len(), own.len());
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        assert!(
            safe.iter().all(|it| it.starts_with("mcp__db__")
                && it.len() <= 64
                && it.bytes().all(is_plain))
        );
    });
}

#[test]
fn a_line_that_is_too_long_is_blamed_on_its_own_request() {
    const LIMIT: usize = 300;
    check(300, (vec((0..2 * LIMIT, any::<bool>()), 1..6), chunk_sizes()), |(shapes, sizes)| {
        let line = |(id, &(length, id_first)): (usize, &(usize, bool))| {
            let result = format!(
                r#""result":{{"id":99,"text":"{}","list":[{{"id":98}}]}}"#,
                "x".repeat(length)
            );
            match id_first {
                true => format!("{{\"jsonrpc\": \"2.0\", \"id\": {id}, {result}}}\n"),
                false => format!("{{{result},\"jsonrpc\":\"2.0\",\"id\":{id}}}\r\n"),
            }
        };
        let lines: Vec<_> = shapes.iter().enumerate().map(line).collect();
        let mut splitter = Splitter::new(LIMIT);
        let mut found = Vec::new();
        for chunk in chunks(lines.concat().as_bytes(), &sizes) {
            splitter.feed(chunk, &mut |line| found.push(line.map(<[u8]>::to_vec)));
        }
        let expected = (0..)
            .zip(lines)
            .map(|(id, it)| if it.len() > LIMIT { Err(Some(id)) } else { Ok(it.into_bytes()) });
        assert_eq!(found, expected.collect::<Vec<_>>());
    });
}
