//! How a protocol's published schema is made from its types. The binary embeds the committed
//! files, and holds no generator. `make schemas` writes them anew.

use crate::base::json::{Node, Raw};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::path::Path;

/// Types that are sent are described as they are written, and the others as they are read.
pub struct Types {
    sent: SchemaGenerator,
    taken: SchemaGenerator,
}

impl Types {
    pub fn sent<T: JsonSchema>(&mut self) -> Value {
        self.sent.subschema_for::<T>().into()
    }

    pub fn taken<T: JsonSchema>(&mut self) -> Value {
        self.taken.subschema_for::<T>().into()
    }
}

/// Fails if the file at `path`, below `src/wire`, is not the document that `describe` gives.
pub fn check(path: &str, describe: impl FnOnce(&mut Types) -> Value) {
    let settings = SchemaSettings::draft2020_12();
    let mut types = Types { sent: settings.clone().for_serialize().into(), taken: settings.into() };
    let mut document = describe(&mut types);
    let mut definitions = types.sent.take_definitions(true);
    for (name, schema) in types.taken.take_definitions(true) {
        let same_name = definitions.insert(name.clone(), schema.clone());
        assert!(same_name.is_none_or(|other| other == schema), "two types are named {name}");
    }
    document["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    document["$defs"] = definitions.into();
    let text = lines(&mut document, 0) + "\n";
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/wire").join(path);
    if std::env::var_os("TREADLE_WRITE_SCHEMAS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).is_ok_and(|kept| kept == text),
        "{} is stale; run `make schemas`",
        path.display()
    );
}

/// A line for each definition, method or variant, so that changes can be read and the binary stays
/// small. For its size too, comments in the source are left out.
fn lines(value: &mut Value, depth: usize) -> String {
    match value {
        Value::Object(entries) => {
            entries.retain(|key, value| {
                !(matches!(key.as_str(), "description" | "format") && value.is_string())
            });
            entries.sort_keys();
            let joint = if depth < 2 { "\n" } else { "" };
            let entries = entries
                .iter_mut()
                .map(|(key, value)| format!("{joint}{}:{}", json!(key), lines(value, depth + 1)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
        }
        Value::Array(items) => {
            let joint = if depth == 3 && items.iter().all(Value::is_object) { "\n" } else { "" };
            let items = items.iter_mut().map(|item| format!("{joint}{}", lines(item, depth + 1)));
            format!("[{}]", items.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

macro_rules! any_json {
    ($($type:ty),*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                "Any".into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                true.into()
            }
        }
    )*};
}

any_json!(Node<'_>, Raw);
