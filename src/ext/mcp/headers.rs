//! Makes the HTTP headers that repeat parts of a request in the stateless revision, for proxies to
//! route by. No value can end a header's line.

use crate::api::mcp::WRAPPING;
use crate::base::json::Node;
use base64::prelude::{BASE64_STANDARD, Engine};

const MARK: &str = "x-mcp-header";

/// Names an argument that is repeated in a header.
pub struct Mirror {
    header: String,
    path: Vec<String>,
}

pub fn encode(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~')) && value.trim() == value;
    if is_plain && !value.starts_with(WRAPPING[0]) {
        value.into()
    } else {
        WRAPPING.join(&BASE64_STANDARD.encode(value))
    }
}

/// Finds the arguments that a tool's schema marks. A tool with a bad mark must not be used.
pub fn mirrors(schema: &Node) -> Result<Vec<Mirror>, String> {
    let mut found = Vec::new();
    visit(schema, Some(&[]), &mut found)?;
    Ok(found)
}

/// Collects marks. `path` is `None` once the way here has led through anything but `properties`.
fn visit(schema: &Node, path: Option<&[String]>, found: &mut Vec<Mirror>) -> Result<(), String> {
    for (key, value) in schema.entries() {
        match &**key {
            MARK => {
                let header = format!("mcp-param-{}", value.str().to_ascii_lowercase());
                let is_sound = ["string", "integer", "boolean"].contains(&schema["type"].str())
                    && !value.str().is_empty()
                    && header.parse::<ureq::http::HeaderName>().is_ok()
                    && found.iter().all(|earlier| earlier.header != header);
                match path {
                    Some(path) if is_sound && !path.is_empty() => {
                        found.push(Mirror { header, path: path.into() });
                    }
                    _ => return Err("it has a bad x-mcp-header".into()),
                }
            }
            "default" | "examples" | "const" | "enum" => {}
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                let parent = if key == "properties" { path } else { None };
                for (name, inner) in value.entries() {
                    let path = parent.map(|parent| [parent, &[name.to_string()]].concat());
                    visit(inner, path.as_deref(), found)?;
                }
            }
            _ => {
                for inner in value.items() {
                    visit(inner, None, found)?;
                }
            }
        }
    }
    Ok(())
}

pub fn of_request(method: &str, params: &Node, mirrors: &[Mirror]) -> Vec<(String, String)> {
    let mut headers = vec![("mcp-method".into(), method.into())];
    if let Some(name) = params["name"].or(&params["uri"]).as_str() {
        headers.push(("mcp-name".into(), encode(name)));
    }
    for Mirror { header, path } in mirrors {
        let value = path.iter().fold(&params["arguments"], |value, key| &value[key.as_str()]);
        if !matches!(value, Node::Null | Node::List(_) | Node::Map(_)) {
            headers.push((header.clone(), encode(&value.to_text())));
        }
    }
    headers
}
