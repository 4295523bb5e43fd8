//! The published schemas, against which every line that a test reads is checked.

use super::{Value, json};
use jsonschema::Validator;
use std::process::Command;
use std::sync::OnceLock;

/// The argument that selects a protocol, its schema, and where that describes a line of output.
const PUBLISHED: &[(&str, &str, &str)] = &[
    ("run", include_str!("../../../src/wire/jan/schema.json"), "/properties/output"),
    ("replay", include_str!("../../../src/wire/jan/schema.json"), "/properties/output"),
    ("step", include_str!("../../../src/wire/jan/schema.json"), "/properties/output"),
    ("rpc", include_str!("../../../src/wire/jan/rpc/schema.json"), "/output"),
    ("app-server", include_str!("../../../src/wire/mendcode/schema.json"), "/output"),
    ("ipc", include_str!("../../../src/wire/freecode/schema.json"), "/properties/output"),
    ("serve", include_str!("../../../src/wire/jucode/schema.json"), "/properties/output"),
    ("--headless", include_str!("../../../src/wire/jucode/schema.json"), "/properties/output"),
];

static VALIDATORS: [OnceLock<Validator>; PUBLISHED.len()] =
    [const { OnceLock::new() }; PUBLISHED.len()];

#[derive(Clone, Copy)]
pub struct Schema(Option<usize>);

impl Schema {
    pub fn of(command: &Command) -> Self {
        let args: Vec<_> = command.get_args().collect();
        let row = |arg| PUBLISHED.iter().position(|(name, ..)| arg == *name);
        // MCP and Codex have schemas of their own, upstream.
        if args.contains(&"stdio://".as_ref()) {
            return Self(None);
        }
        Self(args.iter().take_while(|arg| **arg != "mcp").find_map(|arg| row(*arg)))
    }

    #[track_caller]
    pub fn check(self, line: &Value) {
        let Some(row) = self.0 else { return };
        let (name, text, pointer) = PUBLISHED[row];
        let validator = VALIDATORS[row].get_or_init(|| {
            let document: Value = serde_json::from_str(text).unwrap();
            let root = json!({"allOf": [document.pointer(pointer)], "$defs": document["$defs"]});
            jsonschema::draft202012::new(&root).unwrap()
        });
        assert!(
            validator.is_valid(line),
            "not in the schema of {name}: {:.2000}",
            line.to_string()
        );
    }
}
