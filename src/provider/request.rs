//! Holds the input of a request, and what the encoders of all APIs share.

use crate::base::json::{Node, Object, Raw};
use crate::base::sha256;
use crate::config::model::{Api, Model};
use crate::message::{Media, Message, Reply, ToolSpec};

/// Gemini takes this in place of a signature, on a call that another model made.
pub(super) const UNSIGNED: &str = "skip_thought_signature_validator";
const DEFAULT_OUTPUT_TOKENS: u64 = 32_000;

/// Holds everything that a request's body is made from.
pub struct Request<'a> {
    pub model: &'a Model,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
}

impl<'a> Request<'a> {
    /// Returns the messages without the empty replies, which strict APIs refuse.
    pub(super) fn turns(&self) -> Vec<&'a Message> {
        self.messages
            .iter()
            .filter(|message| !message.reply().is_some_and(Reply::is_blank))
            .collect()
    }

    /// Returns the key that leads requests with the same opening to the same cache.
    pub(super) fn cache_key(&self) -> Option<String> {
        let dialect = self.model.dialect.as_ref()?;
        dialect.sends_cache_key.then(|| sha256(self.system.as_bytes())[..32].into())
    }
}

pub(super) fn write_tool(entry: &mut Object, tool: &ToolSpec, schema_key: &str) {
    entry.put("name", &tool.name).put("description", &tool.description);
    entry.put(schema_key, &tool.parameters);
}

pub(super) fn write_data_url(part: &mut Object, key: &str, media: &Media) {
    part.put_base64(key, &media.url_prefix(), &media.data);
}

/// Returns the limit on output that a request carries. Only Anthropic's API must be given one.
pub fn output_limit(model: &Model) -> Option<u64> {
    if model.max_output_tokens.is_some() || model.api != Api::Anthropic {
        return model.max_output_tokens;
    }
    let room = model.context_window.map_or(u64::MAX, |window| (window / 4).max(1));
    Some(model.output_capacity.unwrap_or(u64::MAX).min(room).min(DEFAULT_OUTPUT_TOKENS))
}

/// Returns opaque data for the model that made it, and null for any other, which would refuse it.
pub(super) fn own_opaque(opaque: &Option<Raw>, is_own: bool) -> Node<'_> {
    match opaque {
        Some(opaque) if is_own => opaque.node(),
        _ => Node::Null,
    }
}

/// Converts an effort to a budget of tokens, for the models that take one.
pub(super) fn thinking_tokens(effort: &str) -> u64 {
    match effort {
        "none" => 0,
        "minimal" => 1024,
        "low" => 2048,
        "medium" => 8192,
        "high" => 16_384,
        _ => 24_576,
    }
}
