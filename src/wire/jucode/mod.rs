//! JuCode's protocol 2, which is what `treadle serve` speaks. See `docs/serve.md`.

mod emitter;
mod ops;
mod serve;
mod tool_calls;
mod turn;
mod types;
mod updates;

pub use serve::Serve;

pub const SCHEMA: &str = include_str!("schema.json");

#[test]
fn schema_is_current() {
    use serde_json::json;
    super::schemas::check("jucode/schema.json", |types| {
        let op = |(name, fields)| json!({"allOf": [fields], "properties": {"op": {"const": name}}, "required": ["op"]});
        let input: Vec<_> = ops::schemas(types).into_iter().map(op).collect();
        json!({
            "title": "treadle serve",
            "x-protocol-version": self::types::PROTOCOL,
            "properties": {"output": types.sent::<self::types::Out>(), "input": {"oneOf": input}},
        })
    });
}
