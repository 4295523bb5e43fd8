//! Property tests of reading and editing a settings file.

use crate::base::json::Node;
use crate::base::json::Raw;
use crate::base::testing::*;
use crate::config::paths::Home;
use crate::config::{edit, file};
use serde_json::{Value, json};

fn value() -> impl Strategy<Value = Value> {
    let text = text_of(&["a", "//", "/*", "*/", "#", ",}", ",]", "\"", "\\", "\n", "😀"], 0..4);
    let leaf = prop_oneof![
        text.clone().prop_map(Value::from),
        select([json!(-1.5), json!(null)].to_vec())
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec((text.clone(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// Returns the tokens of `value`, with a comma after every item, the last included.
fn tokens(value: &Value) -> Vec<String> {
    let item = |value| [tokens(value), vec![",".into()]].concat();
    let entry = |(key, value)| [vec![json!(key).to_string(), ":".into()], item(value)].concat();
    let (open, inside, close) = match value {
        Value::Array(items) => ("[", items.iter().flat_map(item).collect(), "]"),
        Value::Object(entries) => ("{", entries.iter().flat_map(entry).collect(), "}"),
        plain => return vec![plain.to_string()],
    };
    [vec![open.into()], inside, vec![close.into()]].concat()
}

fn read(folder: &TempDir, bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new_in(folder).unwrap();
    std::io::Write::write_all(&mut file.as_file(), bytes).unwrap();
    file::read(file.path()).unwrap().unwrap()
}

#[test]
fn comments_trailing_commas_and_encodings_do_not_change_the_value() {
    let folder = TempDir::new().unwrap();
    let gaps = &[" ", "\n", "\r\n", "// \"é, /*\n", "# ]\r\n", "/* \" // \n, */", "/**/", "/*/*/"];
    check(400, (value(), vec(text_of(gaps, 0..3), 1..6), 0..4), |(value, gaps, encoding)| {
        let spaced = gaps.iter().cycle().zip(tokens(&value));
        let text =
            spaced.map(|(gap, token)| format!("{gap}{token}")).collect::<String>() + "// end";
        let marked = format!("\u{FEFF}{text}");
        let bytes: Vec<u8> = match encoding {
            0 => text.clone().into(),
            1 => marked.into(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        let strict = read(&folder, &bytes);
        assert_eq!(json!(file::parse("f".as_ref(), &strict).unwrap()), value);
    });
}

#[test]
fn even_in_a_broken_file_every_position_stays_for_the_error_to_name() {
    let folder = TempDir::new().unwrap();
    let pieces = &["\"", "\\", "/", "*", "#", ",", "]", "}", "\n", "é", "1"];
    check(600, text_of(pieces, 0..14), |text| {
        let strict = read(&folder, text.as_bytes());
        assert_eq!(strict.len(), text.len());
        let kept =
            |(old, new)| old == new || (new == b' ' && old != b'\n') || (old, new) == (b',', b'\t');
        assert!(text.bytes().zip(strict.bytes()).all(kept));
    });
}

#[test]
fn an_edit_changes_one_key_and_keeps_the_comments_and_line_endings() {
    let folder = TempDir::new().unwrap();
    let (home, path) = (
        Home { config: Some(folder.path().into()), state: None },
        folder.path().join("config.json"),
    );
    let gaps = vec(text_of(&["", " ", "\t", "\n", "// é, }\n", "/* \", */"], 0..3), 1..6);
    let keys = vec(select(["a", "B", "c", "new"].to_vec()), 1..3);
    let cases = (gaps, keys, proptest::option::of(value()), any::<[bool; 2]>());
    check(300, cases, |(gaps, keys, new, [crlf, trailing_commas])| {
        let mut expected = json!({"a": {"a": [1], "b": 2, "c": "x"}, "b": {}, "c": {"c": 1.5}});
        let mut tokens = tokens(&expected);
        if !trailing_commas {
            tokens.dedup_by(|next, comma| {
                comma == "," && "]}".contains(&**next) && {
                    *comma = next.clone();
                    true
                }
            });
        }
        let text: String = gaps.iter().cycle().zip(tokens).map(|(gap, it)| it + gap).collect();
        let text =
            format!("\u{FEFF}// top\n{text}").replace('\n', if crlf { "\r\n" } else { "\n" });
        let _ = std::fs::remove_file(&path);
        std::fs::write(&path, &text).unwrap();
        edit::set(&home, &keys, new.as_ref().map(Raw::of).as_ref()).unwrap();

        let (mut place, mut replaced) = (&mut expected, Value::Null);
        for (at, key) in keys.iter().enumerate() {
            let key = Some(key.to_lowercase())
                .filter(|it| place.get(it).is_some())
                .unwrap_or(key.to_string());
            match &new {
                Some(new) if at + 1 == keys.len() => {
                    replaced = std::mem::replace(&mut place[&key], new.clone());
                }
                None if at + 1 == keys.len() || place.get(&key).is_none() => {
                    replaced = place.as_object_mut().unwrap().remove(&key).unwrap_or_default();
                    break;
                }
                _ => place = &mut place[&key],
            }
        }
        let (edited, strict) =
            (std::fs::read_to_string(&path).unwrap(), file::read(&path).unwrap().unwrap());
        assert_eq!(json!(file::parse(&path, &strict).unwrap()), expected);
        assert!(edited.starts_with("\u{FEFF}// top"));
        assert_eq!(
            edited.matches("\r\n").count(),
            edited.matches('\n').count() * usize::from(crlf)
        );
        // Only comments within the member that was replaced or removed may go.
        if replaced.is_null() {
            assert_eq!(edited.matches("// é, }").count(), text.matches("// é, }").count());
        }
    });
}

#[test]
fn settings_with_too_many_keys_are_refused() {
    let object = format!("{{{}}}", numbered(r#""kN":{}"#, 1001));
    let object = Node::parse(&object).unwrap();
    assert!(crate::config::keys::map(&object).unwrap_err().contains("1,000 keys"));
}
