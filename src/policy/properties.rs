//! Property tests of the masking of keys, and of rules for domains.

use crate::base::testing::*;
use crate::config::Settings;
use crate::config::provider::Provider;
use crate::policy::secrets::Secrets;

/// The longest key is first. One starts with another, one overlaps itself, and one the others.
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
        let reader =
            crate::tools::masking::masked(&secrets, Box::new(chunked(text.as_bytes(), &sizes)));
        assert_eq!(std::io::read_to_string(reader).unwrap(), expected);
        secrets.mask(&mut text);
        assert_eq!(text, expected);
        assert!(KEYS.iter().all(|(_, key)| !text.contains(key)));
    });
}

#[test]
fn a_domain_rule_that_tightens_also_covers_subdomains() {
    use crate::config::rule::{Rule, RuleKind};
    use crate::policy::{Action, EffectClass, rules::Rules};
    for (hosts, url, allowed, denied) in [
        ("A.test.", "a.test:81/x", true, true),
        ("a.test", "www.a.test", false, true),
        ("a.test", "xa.test/a.test", false, false),
        ("*.a.test", "b.c.a.test", true, true),
        ("*.a.test", "a.test", false, false),
        ("*", "b.test", true, true),
    ] {
        let action = Action::Other {
            tool: "web_fetch".into(),
            subject: url.into(),
            class: EffectClass::Reads,
        };
        let covers = |effect| {
            let rule = Rule::parse(effect, &format!("web_fetch(domain:{hosts})"), "").unwrap();
            Rules::of(&crate::Settings { rules: vec![rule].into(), ..Default::default() })
                .unwrap()
                .on_call(effect, "web_fetch", &action)
                .is_some()
        };
        assert_eq!(
            [RuleKind::Allow, RuleKind::Deny].map(covers),
            [allowed, denied],
            "{hosts} {url}"
        );
    }
}
