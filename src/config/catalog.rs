//! Describes single models, from the user's config or from a provider's saved list.

use super::api::EFFORTS;
use super::file;
use super::keys::{amount, check_names, field, fields, flag, one_of, text, tokens};
use super::paths::Home;
use crate::base::json::{self, Node};
use crate::message::Usage;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ModelInfo {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// The model takes a budget of thinking tokens, not a level of effort.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_budget: Option<bool>,
    /// The model takes only these efforts, which have spaces between them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub efforts: Option<String>,
    /// On Messages, this type of thinking turns it off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_off: Option<String>,
    /// The server has said that the model has this many parameters.
    #[serde(skip)]
    pub parameters: Option<u64>,
}

/// Prices are US dollars for a million tokens. Cached tokens cost as input does unless priced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

impl Price {
    /// Parses an object, or `INPUT,OUTPUT`.
    pub fn parse(object: &Node) -> Result<Self, String> {
        const KEYS: [&str; 4] = ["input", "output", "cache_read", "cache_write"];
        if let Some(text) = object.as_str() {
            let amounts = text.split(',').map(|usd| Node::Text(usd.into()));
            let entries = KEYS.into_iter().map(Into::into).zip(amounts);
            return Self::parse(&Node::Map(entries.collect()));
        }
        check_names(object, &KEYS)?;
        let mut found = [None; 4];
        for (key, slot) in KEYS.iter().zip(&mut found) {
            field(object, key, &mut |value| amount(value).map(|usd| *slot = Some(usd)))?;
        }
        match found {
            [Some(input), Some(output), cache_read, cache_write] => {
                Ok(Self { input, output, cache_read, cache_write })
            }
            _ => Err("it needs `input` and `output`, in dollars for a million tokens".into()),
        }
    }

    /// Converts from dollars a token, as lists give them. A router with no fixed price gives -1.
    pub fn per_million(usd: &Node) -> Option<f64> {
        usd.number().filter(|usd| *usd >= 0.0).map(|usd| (usd * 1e12).round() / 1e6)
    }

    pub fn listed(input: &Node, output: &Node) -> Option<Self> {
        let input = Self::per_million(input)?;
        Some(Self { input, output: Self::per_million(output)?, ..Self::default() })
    }

    /// Prices cached tokens, where this price does not, in the same proportion as `other`.
    pub fn with_cache_rates_of(self, other: &Self) -> Self {
        let scaled = |usd: Option<f64>| usd.map(|usd| usd * self.input / other.input);
        let cache_read = self.cache_read.or(scaled(other.cache_read));
        Self { cache_read, cache_write: self.cache_write.or(scaled(other.cache_write)), ..self }
    }

    pub fn of(&self, usage: &Usage) -> f64 {
        let [input, output, read, written] =
            [usage.input, usage.output, usage.cache_read, usage.cache_write]
                .map(|tokens| tokens.unwrap_or(0) as f64);
        let cached = read * self.cache_read.unwrap_or(self.input)
            + written * self.cache_write.unwrap_or(self.input);
        ((input - read - written).max(0.0) * self.input + cached + output * self.output) / 1e6
    }
}

impl ModelInfo {
    /// Parses an id, or an object that has one.
    pub fn parse(entry: &Node) -> Result<Self, String> {
        let mut info = Self::default();
        if entry.as_str().is_some() {
            return Ok(Self { id: text(entry)?, ..info });
        }
        let keys = [
            "id",
            "context_window",
            "max_output_tokens",
            "price",
            "thinking_budget",
            "efforts",
            "thinking_off",
        ];
        fields(entry, &keys, &mut |key, value| {
            match key {
                "id" => info.id = text(value)?,
                "context_window" => info.context_window = tokens(value)?,
                "max_output_tokens" => info.max_output_tokens = tokens(value)?,
                "price" => info.price = Some(Price::parse(value)?),
                "efforts" => info.efforts = Some(efforts(value)?),
                "thinking_off" => info.thinking_off = Some(text(value)?),
                _ => info.thinking_budget = Some(flag(value)?),
            }
            Ok(())
        })?;
        if info.id.is_empty() { Err("a model needs an `id`".into()) } else { Ok(info) }
    }

    pub fn over(self, lower: &Self) -> Self {
        Self {
            id: self.id,
            context_window: self.context_window.or(lower.context_window),
            max_output_tokens: self.max_output_tokens.or(lower.max_output_tokens),
            price: self.price.or(lower.price),
            thinking_budget: self.thinking_budget.or(lower.thinking_budget),
            efforts: self.efforts.or_else(|| lower.efforts.clone()),
            thinking_off: self.thinking_off.or_else(|| lower.thinking_off.clone()),
            parameters: self.parameters.or(lower.parameters),
        }
    }
}

/// Parses a list of efforts, or their names in one string.
fn efforts(value: &Node) -> Result<String, String> {
    let mut found = Vec::new();
    for item in value.items() {
        for name in item.to_text().split([' ', ',']).filter(|name| !name.is_empty()) {
            found.push(one_of(name, &EFFORTS.map(|name| (name, name)))?);
        }
    }
    Ok(found.join(" "))
}

fn saved_path(home: &Home, provider: &str) -> Result<PathBuf, String> {
    Ok(home.state()?.join(format!("models/{provider}.json")))
}

/// Reads the list last fetched from `base_url`. It is a cache, so a damaged one counts as none.
pub fn saved(home: &Home, provider: &str, base_url: &str) -> Vec<ModelInfo> {
    let Ok(Some(text)) = saved_path(home, provider).and_then(|path| file::read(&path)) else {
        return Vec::new();
    };
    let list = Node::parse(&text).unwrap_or_default();
    if list["base_url"].str() != base_url {
        return Vec::new();
    }
    list["models"].items().iter().filter_map(|entry| ModelInfo::parse(entry).ok()).collect()
}

pub fn save(
    home: &Home,
    provider: &str,
    base_url: &str,
    models: &[ModelInfo],
) -> Result<(), String> {
    let list = json::object(|list| _ = list.put("base_url", base_url).put("models", models));
    file::write(&saved_path(home, provider)?, &list)
}
