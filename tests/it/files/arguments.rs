use super::*;

#[test]
fn the_spellings_of_other_agents_and_of_small_models_are_understood() {
    let place = Place::new();
    place.write("f", "a\nb\nb\n");
    let every = json!({"filePath": "f", "oldText": "b", "new_str": 7, "replaceAll": "true"});
    let rows = [
        ("Read", json!({"file_path": "f", "offset": "3", "limit": 1.0}), Is("3|b")),
        (
            "read_file",
            json!({"path": "f", "offset": null, "limit": "", "x": null, "reason": "why"}),
            Has("1|a\n2|b"),
        ),
        ("Glob", json!({"pattern": "f", "path": null}), Is("f")),
        ("rg", json!({"query": "a", "include": "f"}), Is("f:1:a")),
        ("list_dir", json!(""), Is("f")),
        ("str_replace", every, Has("Changed")),
        ("write_file", json!({"file": "g", "text": "x", "description": "why"}), Has("Created")),
    ];
    check(&place, rows.map(|(tool, arguments, expected)| ((tool, arguments), expected)));
    assert_eq!([place.read("f"), place.read("g")], ["a\n7\n7\n", "x"]);
}

#[test]
fn a_bad_call_changes_nothing_and_is_told_how_to_call_again() {
    let place = Place::new();
    place.write("f", "a");
    let unsure = json!({"path": "f", "old_string": "a", "new_string": "b", "replace_all": "maybe"});
    let rows = [
        ("read", json!({}), "`path` is missing"),
        ("read", json!({"path": ["f"]}), "`path` must be of type string"),
        ("read", json!({"path": "f", "offset": -1}), "`offset` must be of type integer"),
        ("read", json!({"path": "f", "limit": 1.5}), "`limit` must be of type integer"),
        ("write", json!({"path": "f"}), "`content` is missing"),
        ("write", json!({"path": "f", "content": null}), "`content` is missing"),
        ("write", json!({"path": "f", "content": {"a": 1}}), "`content` must be of type string"),
        ("write", json!({"path": "f", "content": "b", "append": true}), "no argument `append`"),
        ("write", json!(r#"{"path": "f", "content": "cut sho"#), "not valid JSON"),
        ("edit", json!({"path": "f", "old_string": "a"}), "`new_string` is missing"),
        ("edit", unsure, "`replace_all` must be of type boolean"),
        ("grep", json!({"path": "."}), "`pattern` is missing"),
        ("grep", json!({"pattern": "a", "multiline": true}), "no argument `multiline`"),
        ("ls", json!({"recursive": true}), "no argument `recursive`"),
        ("read", json!({"path": "f", "file_path": "g"}), "`path` is given twice"),
        ("find", json!(["*"]), "must be a JSON object"),
    ];
    let made = rows.iter().map(|(tool, arguments, why)| ((*tool, arguments.clone()), Has(why)));
    for (result, (tool, ..)) in check(&place, made).iter().zip(&rows) {
        assert_has(result, &format!("Call {tool} again with {{\"pat"));
    }
    assert_eq!(place.read("f"), "a");
}
