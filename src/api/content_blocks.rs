//! MCP's content blocks, which ACP shares, as text and media. What no model takes is named, not sent.

use crate::base::json::Node;
use crate::base::text::one_line;
use crate::message::{MAX_MEDIA_BYTES, Media, Part};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

/// Adds one block of a result or a prompt.
pub fn add(block: &Node, parts: &mut Vec<Part>) {
    match block["type"].str() {
        "text" => parts.push(Part::Text(block["text"].to_text().into())),
        "image" | "audio" => add_binary(&block["data"], block, parts),
        "resource" => add_resource(&block["resource"], parts),
        "resource_link" => parts.push(Part::Text(format!("[resource {}]", describe(block)))),
        _ => parts.push(Part::Text(block.to_text().into())),
    }
}

pub fn add_resource(resource: &Node, parts: &mut Vec<Part>) {
    parts.push(Part::Text(format!("[resource {}]", one_line(resource["uri"].str(), 2000))));
    match resource["text"].as_str() {
        Some(text) => parts.push(Part::Text(text.into())),
        None => add_binary(&resource["blob"], resource, parts),
    }
}

/// The bytes decide what it is, since a model API refuses an image that is not of its stated type.
fn add_binary(encoded: &Node, owner: &Node, parts: &mut Vec<Part>) {
    let encoded = encoded.str().replace(['\r', '\n', '='], "");
    let has_room = parts.iter().filter_map(Part::media).count() < MAX_MEDIA;
    let stated = one_line(owner["mimeType"].as_str().unwrap_or("data"), 80);
    let left_out = |why: &str| Part::Text(format!("[{stated} left out: {why}]"));
    parts.push(
        match BASE64_STANDARD_NO_PAD.decode(encoded).map(|data| (Media::sniff(&data), data)) {
            Err(_) => left_out("it is not valid base64"),
            Ok((Some(_), data)) if data.len() > MAX_MEDIA_BYTES => {
                left_out("it is larger than 5 MiB")
            }
            Ok((Some(_), _)) if !has_room => left_out("there are more than 8"),
            Ok((Some(mime), data)) => Part::Media(Media::new(mime, data)),
            Ok((None, data)) => match String::from_utf8(data) {
                Ok(text) if owner["type"].is_null() && !text.contains('\0') => Part::Text(text),
                _ => left_out("it is not text, a PNG, JPEG, GIF, WebP or PDF"),
            },
        },
    );
}

/// A resource or a template, on one line.
pub fn describe(entry: &Node) -> String {
    let fields = [entry["uri"].or(&entry["uriTemplate"]), &entry["name"], &entry["description"]];
    let given = fields.iter().filter_map(|field| field.as_str()).map(|text| one_line(text, 2000));
    given.collect::<Vec<_>>().join(" | ")
}
const MAX_MEDIA: usize = 8;
