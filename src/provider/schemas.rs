//! Mends a host's or an MCP server's schema, where an API would refuse the whole request for it.
//! The tool's owner still checks each call against the schema that it gave.

use crate::base::json::{Node, Raw};
use crate::config::model::Api;

type Entries<'a> = Vec<(std::borrow::Cow<'a, str>, Node<'a>)>;

/// The values of these keys are data, and no schemas.
const DATA: [&str; 4] = ["const", "default", "enum", "examples"];
/// The keys of these maps are names, and their values schemas.
const NAMED: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];

pub fn mend(schema: &mut Raw, api: Api) {
    let given = schema.node();
    let mut mended = given.clone();
    if api != Api::Gemini {
        flatten_root(&given, &mut mended, api);
    }
    if api != Api::Anthropic {
        mend_within(&mut mended, api);
    }
    if mended != given {
        *schema = Raw::of(&mended);
    }
}

/// Merges the root's branches into it. A property stays required only if every call needs it.
fn flatten_root<'a>(root: &Node<'a>, mended: &mut Node<'a>, api: Api) {
    let Node::Map(entries) = mended else { return };
    if api != Api::Anthropic {
        entries.retain(|(key, _)| key != "enum" && key != "not");
    }
    let mut properties = root["properties"].entries().to_vec();
    let mut required = root["required"].items().to_vec();
    let kept = entries.len();
    for keyword in ["allOf", "anyOf", "oneOf"] {
        entries.retain(|(key, _)| key != keyword);
        let branches: Vec<_> = root[keyword].items().iter().map(|it| resolve(root, it)).collect();
        for branch in &branches {
            for (name, property) in branch["properties"].entries() {
                add_property(&mut properties, name, property);
            }
            for name in branch["required"].items() {
                let in_all = branches.iter().all(|it| it["required"].items().contains(name));
                if (in_all || keyword == "allOf") && !required.contains(name) {
                    required.push(name.clone());
                }
            }
        }
    }
    if entries.len() < kept {
        entries.retain(|(key, _)| !["type", "properties", "required"].contains(&&**key));
        entries.push(("type".into(), Node::Text("object".into())));
        entries.push(("properties".into(), Node::Map(properties)));
        entries.push(("required".into(), Node::List(required)));
    }
}

/// Adds a branch's property. One that branches define differently may be any of those.
fn add_property<'a>(properties: &mut Entries<'a>, name: &str, new: &Node<'a>) {
    let Some((_, known)) = properties.iter_mut().find(|(known, _)| known == name) else {
        return properties.push((name.to_owned().into(), new.clone()));
    };
    let mut choices = known["anyOf"].or(known).items().to_vec();
    if known != new && !choices.contains(new) {
        choices.push(new.clone());
        *known = Node::Map(vec![("anyOf".into(), Node::List(choices))]);
    }
}

fn resolve<'s, 'a>(root: &'s Node<'a>, schema: &'s Node<'a>) -> &'s Node<'a> {
    let path = schema["$ref"].str().strip_prefix("#/");
    path.map_or(schema, |path| path.split('/').fold(root, |node, key| &node[key]))
}

fn mend_within(schema: &mut Node, api: Api) {
    let is_array = schema["type"].items().iter().any(|kind| kind.str() == "array");
    let lacks_items = is_array && schema["items"].is_null();
    // llama.cpp makes a grammar of each schema, and cannot of a pattern without anchors.
    let is_loose = |it: &str| api == Api::Chat && !(it.starts_with('^') && it.ends_with('$'));
    match schema {
        Node::List(schemas) => schemas.iter_mut().for_each(|it| mend_within(it, api)),
        Node::Map(entries) => {
            entries.retain(|(key, it)| key != "pattern" || !it.as_str().is_some_and(is_loose));
            if lacks_items {
                entries.push(("items".into(), Node::Map(Vec::new())));
            }
            for (key, value) in entries {
                match value {
                    Node::Map(named) if NAMED.contains(&&**key) => {
                        named.iter_mut().for_each(|(_, it)| mend_within(it, api))
                    }
                    _ if DATA.contains(&&**key) => {}
                    _ => mend_within(value, api),
                }
            }
        }
        _ => {}
    }
}
