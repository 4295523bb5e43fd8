//! The schema checker agrees with the `jsonschema` crate, and bounds its work.

use crate::base::json::Node;
use crate::base::schema::{all_faults, faults, unsupported};
use crate::base::testing::*;
use serde_json::{Value, json};
use std::cell::Cell;

const KEYS: &[&str] = &["a", "b", "ab", "é/~"];
const PATTERNS: &[&str] = &[
    "a",
    "^a",
    "b$",
    "^[ab]*$",
    "^.{2}$",
    "\\d",
    "é|😀",
    "^$",
    "^(?!a).",
    "(?<=a)b",
    "^(?=.{1,2}$)(a|b1?)*$",
    "(a*)*1",
    "^(a?){2}b",
    "(?<!é)[^a]$",
];
const TYPES: &[&str] = &["null", "boolean", "integer", "number", "string", "array", "object"];

fn numbers() -> impl Strategy<Value = Value> + Clone {
    let small = json!([-1, 0, -0.0, 0.5, 1, 1.0, 1.5, 2, 3, 3.0, 4.25, 6]);
    let large = json!([9007199254740992u64, 9007199254740993u64, u64::MAX, i64::MIN]);
    let of = |list: Value| select(list.as_array().unwrap().clone());
    prop_oneof![8 => of(small), 1 => of(large)]
}

fn named(values: BoxedStrategy<Value>, keys: &'static [&str]) -> BoxedStrategy<Value> {
    vec((select(keys), values), 0..4).prop_map(Value::from_iter).boxed()
}

fn values() -> BoxedStrategy<Value> {
    let text = text_of(&["a", "b", "é", "😀", "1"], 0..4).prop_map(Value::from);
    let leaves = prop_oneof![select(vec![json!(null), json!(true), json!(false)]), numbers(), text];
    let nest = |inner: BoxedStrategy<Value>| {
        prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::from), named(inner, KEYS)]
    };
    leaves.prop_recursive(3, 10, 3, nest).boxed()
}

type Keyword = BoxedStrategy<(&'static str, Value)>;

fn any_of<T: Into<Value> + std::fmt::Debug + 'static>(
    names: &'static [&str],
    given: impl Strategy<Value = T> + 'static,
) -> Keyword {
    (select(names), given.prop_map(Into::into)).boxed()
}

/// Generates schemas. With `further`, they also have the keywords that only `all_faults` knows.
fn schemas(depth: u32, further: bool, refer: bool) -> BoxedStrategy<Value> {
    let some_of = |names: &'static [&str]| proptest::sample::subsequence(names, 1..4);
    let mut keywords = vec![
        any_of(&["type"], select(TYPES)),
        any_of(&["type"], some_of(TYPES)),
        any_of(&["required"], some_of(KEYS)),
        any_of(&["minItems", "maxItems", "minLength", "maxLength"], 0..4),
        any_of(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], numbers()),
        any_of(&["pattern"], select(PATTERNS)),
        prop_oneof![any_of(&["const"], values()), any_of(&["enum"], vec(values(), 1..6))].boxed(),
    ];
    if further {
        keywords.push(any_of(&["minProperties", "maxProperties"], 0..4));
        keywords.push(any_of(&["uniqueItems"], any::<bool>()));
        keywords.push(any_of(&["multipleOf"], select(vec![json!(0.5), json!(1.5), json!(2)])));
        keywords.extend(refer.then(|| any_of(&["$ref"], Just("#/$defs/a~1b%20c"))));
    }
    if let Some(inner) = depth.checked_sub(1).map(|depth| schemas(depth, further, refer)) {
        keywords.push(any_of(&["properties"], named(inner.clone(), KEYS)));
        keywords.push(any_of(&["items", "additionalProperties"], inner.clone()));
        if further {
            let lists = vec(inner.clone(), 1..4);
            keywords.push(any_of(&["allOf", "anyOf", "oneOf", "prefixItems"], lists));
            keywords.push(any_of(&["patternProperties"], named(inner.clone(), PATTERNS)));
            keywords.push(any_of(&["not", "propertyNames", "if"], inner.clone()));
            keywords.push(any_of(&["if", "then", "else"], inner));
        }
    }
    let objects = vec(proptest::strategy::Union::new(keywords), 0..5).prop_map(Value::from_iter);
    prop_oneof![1 => any::<bool>().prop_map(Value::from), 9 => objects].boxed()
}

fn found(checker: fn(&Node, &Node) -> Vec<String>, schema: &Value, value: &Value) -> Vec<String> {
    let (schema, value) = (schema.to_string(), value.to_string());
    checker(&Node::parse(&schema).unwrap(), &Node::parse(&value).unwrap())
}

#[test]
fn verdicts_agree_with_the_jsonschema_crate() {
    for further in [false, true] {
        let verdicts = [Cell::new(0), Cell::new(0)];
        let cases = (schemas(2, further, true), schemas(1, further, false), vec(values(), 12));
        check(600, cases, |(mut schema, shared, values)| {
            if let Some(schema) = schema.as_object_mut() {
                schema.insert("$defs".into(), json!({"a/b c": shared}));
            }
            let oracle = jsonschema::draft202012::new(&schema).unwrap();
            for value in values {
                let valid = oracle.is_valid(&value);
                let (some, all) =
                    (found(faults, &schema, &value), found(all_faults, &schema, &value));
                assert_eq!(all.is_empty(), valid, "{schema} on {value}: {all:?}");
                assert!(some.is_empty() == valid || (further && !valid), "{schema} on {value}");
                verdicts[usize::from(valid)].update(|count| count + 1);
            }
        });
        assert!(verdicts.iter().all(|count| count.get() > 1500), "one-sided: {verdicts:?}");
    }
}

#[test]
fn a_fault_names_its_place_and_there_are_at_most_ten() {
    let schema = json!({"required": ["speed"], "additionalProperties": false, "properties": {
        "joints": {"minItems": 6, "items": {"type": "integer"}}, "a/b": {"pattern": "("}}});
    let value = json!({"joints": [3.0, "4", 5], "a/b": "x", "mode": 1});
    let expected = [
        "/: missing required property \"speed\"",
        "/joints: expected at least 6 items, got 3",
        "/joints/1: expected integer, got string",
        "/: unexpected property \"mode\"",
    ];
    assert_eq!(found(faults, &schema, &value), expected);
    assert_eq!(found(faults, &json!({"items": false}), &json!(vec![0; 50])).len(), 10);
}

#[test]
fn multiples_are_decimal() {
    for (number, unit, is) in [
        (0.3, 0.1, true),
        (19.99, 0.01, true),
        (0.35, 0.1, false),
        (1e300, 1e-7, true),
        (1e-300, 3.0, false),
        (1e300, 3.0, false),
    ] {
        let faults = found(all_faults, &json!({"multipleOf": unit}), &json!(number));
        assert_eq!(faults.is_empty(), is, "{number} by {unit}");
    }
}

#[test]
fn what_cannot_be_enforced_is_named_and_never_passes() {
    for (schema, named) in [
        (json!({"items": {"contains": {}}}), "contains"),
        (json!({"$ref": "#/x/y", "x": {"y": {"unevaluatedItems": false}}}), "unevaluatedItems"),
        (json!({"$ref": "other.json#/a"}), "$ref"),
        (json!({"$ref": "#/$defs/absent"}), "$ref"),
        (json!({"pattern": "(a)\\1"}), "pattern"),
        (json!({"minimum": 0, "exclusiveMinimum": true}), "exclusiveMinimum"),
        (json!({"type": "text"}), "type"),
        (json!({"properties": {"a": "string"}}), "not a schema"),
    ] {
        let cause = unsupported(&Node::parse(&schema.to_string()).unwrap()).unwrap();
        assert!(cause.contains(named), "{cause}");
        assert_eq!(found(all_faults, &schema, &json!(1)).len(), 1);
    }
    let names_only =
        json!({"properties": {"contains": {"format": "date", "default": {"contains": 1}}}});
    assert_eq!(found(all_faults, &names_only, &json!({"contains": "x"})), [""; 0]);
}

#[test]
fn recursion_works_and_endless_work_fails() {
    let tree = json!({"type": "array", "items": {"$ref": "#"}});
    assert_eq!(
        found(all_faults, &tree, &json!([[], [[1]]])),
        ["/1/0/0: expected array, got integer"]
    );
    let twice =
        |at: usize| json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", at + 1)}); 2]});
    let steps = (0..=60).map(|at| (at.to_string(), if at < 60 { twice(at) } else { json!(true) }));
    let doubling = json!({"$ref": "#/$defs/0", "$defs": Value::from_iter(steps)});
    for schema in [json!({"$ref": "#"}), json!({"not": {"$ref": "#"}}), doubling] {
        assert!(found(all_faults, &schema, &json!(1))[0].contains("too large or too deeply"));
    }
}

#[test]
fn a_schema_with_too_many_references_is_refused() {
    let (places, refs) = (numbered("true", 1001), numbered(r##"{"$ref":"#/x/N"}"##, 1001));
    let schema = format!(r#"{{"x":[{places}],"allOf":[{refs}]}}"#);
    assert!(unsupported(&Node::parse(&schema).unwrap()).unwrap().contains("1,000 places"));
}

#[test]
fn fuzz_schema() {
    let seeds = [
        r##"[{"$defs":{"n":{"anyOf":[{"type":"null"},{"items":{"$ref":"#/$defs/n"},"uniqueItems":true}]}},"$ref":"#/$defs/n"},[[],[null]]]"##,
        r##"[{"properties":{"a":{"pattern":"^(a|é){1,9}$","maxLength":3}},"patternProperties":{"b+":false},"required":["c"],"additionalProperties":{"$ref":"#"}},{"a":"aé","d":{"b":1}}]"##,
        r##"[{"if":{"minimum":1},"then":{"multipleOf":0.5},"else":{"not":{"enum":[0,"a"]}},"oneOf":[{"const":3},{"exclusiveMaximum":9}],"allOf":[true]},3]"##,
        r##"[{"type":["array"],"prefixItems":[{"propertyNames":{"minLength":2}}],"minItems":2},[{"a":1}]]"##,
    ];
    fuzz_text("schema", &seeds, |text| {
        let Ok(pair) = Node::parse(text) else { return 0 };
        let checks = [faults, all_faults];
        checks.iter().map(|check| 1 + check(&pair[0], &pair[1]).concat().len()).sum()
    });
}

#[test]
fn a_pattern_means_what_it_does_in_javascript() {
    let emoji = r"^(\p{Extended_Pictographic}|\p{Emoji_Component})+$";
    for (pattern, fits, misses) in [
        (r"^\S+$", "aé", "a\u{a0}b"),
        (r"^[^\s]+$", "a\u{200b}", "a\u{3000}"),
        (r"^[\s,]$", "\u{feff}", "\u{85}"),
        (r"^[\s\S]$", "\u{10ffff}", ""),
        (r"^.$", "😀", "\r"),
        (r"^a$", "a", "a\n"),
        (r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$", "-1.5", "-."),
        (r"^[\w+\-.[]+\/\u00e9$", "a[-/é", "é/é"),
        (r"\bcat\b", "a cat.", "concat"),
        (r"(?i)^[a-c]{2,}?(?P<rest>[[:digit:]])\z", "aB1", "a1"),
        (emoji, "👍🏽", "👍a"),
    ] {
        let schema = json!({"pattern": pattern});
        assert_eq!(found(all_faults, &schema, &json!(fits)), [""; 0], "{pattern}");
        assert_has_fault(&found(all_faults, &schema, &json!(misses)), pattern);
    }
    // This pattern takes exponential time where matching backtracks.
    let nested = json!({"pattern": "^(a+)+$"});
    assert_has_fault(&found(all_faults, &nested, &json!("a".repeat(200) + "b")), "nested");
}

#[track_caller]
fn assert_has_fault(faults: &[String], case: &str) {
    assert!(faults.concat().contains("expected a match"), "{case}: {faults:?}");
}
