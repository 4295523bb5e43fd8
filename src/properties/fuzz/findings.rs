//! Inputs that once caused a panic, or took time or memory out of proportion.

use crate::base::json::Node;
use crate::base::schema::unsupported;
use crate::config::model::Api;
use crate::properties::Project;
use crate::provider::decoding::Decoding;
use crate::provider::reply_builder::ReplyBuilder;
use crate::workspace::glob::{Glob, name_matches};
use crate::workspace::patch;
use serde_json::json;

/// Copies of `item`, each with its own number in place of `N`.
fn numbered(item: &str, count: usize) -> String {
    Vec::from_iter((0..count).map(|number| item.replace('N', &number.to_string()))).join(",")
}

#[test]
fn json_with_too_many_values_is_refused() {
    let list = |length: usize| format!("[{}0]", "{},".repeat(length - 1));
    assert_eq!(Node::parse(&list(499_999)).unwrap().items().len(), 499_999);
    assert!(Node::parse(&list(500_000)).unwrap_err().to_string().contains("500,000 values"));
}

#[test]
fn a_long_pattern_is_refused_before_its_braces_multiply_it() {
    let pattern = format!("{{{}}}{}", ",".repeat(50_000), "a".repeat(50_000));
    assert!(Glob::new(&pattern).err().unwrap().contains("4 KiB"));
}

#[test]
fn the_end_of_a_named_class_is_looked_for_only_nearby() {
    assert!(name_matches(b"[[:xdigit:]]", b"f"));
    assert!(name_matches(b"[[:a]-and-far-on:]", b"a-and-far-on:]"));
}

#[test]
fn decoding_stops_at_the_limit_of_parts_inside_an_event() {
    let detail = r#"{"choices":[{"delta":{"reasoning_details":[ITEMS]}}]}"#;
    for (api, event, item) in [
        (
            Api::Chat,
            r#"{"choices":[{"delta":{"tool_calls":[ITEMS]}}]}"#,
            r#"{"index":N,"name":"a"}"#,
        ),
        (Api::Chat, detail, r#"{"id":"N","a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1}"#),
        (Api::Anthropic, r#"{"type":"message","content":[ITEMS]}"#, r#"{"type":"tool_use"}"#),
    ] {
        let event = format!("data: {}\n\n", event.replace("ITEMS", &numbered(item, 4200)));
        let (used_ids, mut shown) = (Default::default(), 0);
        let mut show = |deltas: &mut Vec<_>| shown += deltas.len();
        let fed =
            Decoding::new(api).feed(event.as_bytes(), &mut ReplyBuilder::new(&used_ids, &mut show));
        assert!(fed.unwrap_err().message.contains("4,096 parts") && shown < 4100, "{item}");
    }
}

#[test]
fn a_patch_with_too_many_hunks_is_refused() {
    let parse = |hunks| patch::parse(&format!("--- f\n+++ f\n{}", "@@\n-a\n+b\n".repeat(hunks)));
    assert_eq!(parse(2000).unwrap()[0].hunks.len(), 2000);
    assert!(parse(2001).err().unwrap().contains("2,000 hunks"));
}

#[test]
fn a_file_with_too_many_lines_is_not_changed() {
    let edit = json!({"old_string": "a", "new_string": "b"});
    let refusal = Project::new().call("edit", &[b'\n'; 1_000_001], edit).unwrap_err();
    assert!(refusal.contains("1,000,000 lines"), "{refusal}");
}

#[test]
fn a_schema_with_too_many_references_is_refused() {
    let (places, refs) = (numbered("true", 1001), numbered(r##"{"$ref":"#/x/N"}"##, 1001));
    let schema = format!(r#"{{"x":[{places}],"allOf":[{refs}]}}"#);
    assert!(unsupported(&Node::parse(&schema).unwrap()).unwrap().contains("1,000 places"));
}

#[test]
fn settings_with_too_many_keys_are_refused() {
    let object = format!("{{{}}}", numbered(r#""kN":{}"#, 1001));
    let object = Node::parse(&object).unwrap();
    assert!(crate::config::keys::map(&object).unwrap_err().contains("1,000 keys"));
}

#[test]
fn a_summary_frees_the_ids_of_old_calls_and_their_numbers_are_not_used_again() {
    use crate::journal::record::{Compaction, Record};
    use crate::journal::views::history::History;
    let mut history = History::default();
    history.call_ids.known.extend((0..501).map(|number| format!("call_t{number}")));
    history.call_ids.count = 501;
    let summary = Some("so far".into());
    history.apply(Record::Compaction(Compaction { keep: 0, summary, clip: None }));
    assert!(history.call_ids.known.is_empty());
    let mut show = |_: &mut Vec<_>| {};
    let mut draft = ReplyBuilder::new(&history.call_ids, &mut show);
    draft.open_call();
    assert_eq!(draft.finish().calls().next().unwrap().id, "call_t501");
}
