use super::*;
use crate::config::Settings;
use crate::config::provider::Provider;
use crate::policy::secrets::Secrets;

/// Longest first. One starts with another, one overlaps itself, and one overlaps the others.
const KEYS: [(&str, &str); 4] =
    [("w", "sk-12345-é-long"), ("x", "12345-é-sk"), ("y", "abababab!"), ("z", "sk-12345")];

fn masked_by_hand(mut text: &str) -> String {
    let mut masked = String::new();
    while let Some(c) = text.chars().next() {
        let key = KEYS.iter().find(|(_, key)| text.starts_with(key));
        masked += &key.map_or(c.into(), |(name, _)| format!("[secret:{name} api_key]"));
        text = &text[key.map_or(c.len_utf8(), |(_, key)| key.len())..];
    }
    masked
}

#[test]
fn a_key_is_masked_wherever_the_chunks_break() {
    let provider = |key: &str| Provider { api_key: Some(key.into()), ..Provider::default() };
    let mut settings = Settings::default();
    KEYS.iter().for_each(|(name, key)| *settings.providers.entry(name) = provider(key));
    let secrets = Secrets::of(&settings);
    let pieces =
        &["sk-12345", "sk", "-", "12345-é-", "-é-long", "-é-", "ab", "abababab", "!", "\n"];
    check(1000, (text_of(pieces, 0..12), chunk_sizes()), |(mut text, sizes)| {
        let expected = masked_by_hand(&text);
        let reader = secrets.reader(Box::new(chunked(text.as_bytes(), &sizes)));
        assert_eq!(io::read_to_string(reader).unwrap(), expected);
        secrets.mask(&mut text);
        assert_eq!(text, expected);
        assert!(KEYS.iter().all(|(_, key)| !text.contains(key)));
    });
}
